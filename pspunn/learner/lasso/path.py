"""Greedy growth of a network along a falling penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.lasso.bases import Bases
from pspunn.learner.lasso.held_out import held_out_outputs
from pspunn.learner.lasso.losses import RegressionLoss, TrainingLoss
from pspunn.learner.lasso.objective import Fit, Layer, Objective, Penalty
from pspunn.learner.lasso.pruning import pruned
from pspunn.learner.lasso.solver import fit_weights, refine
from pspunn.learner.lasso.units import propose


@dataclass(frozen=True, eq=False)
class Stage:
    """A model of the path.

    Attributes
    ----------
    bases : Bases
        Those that `model` uses.
    outputs, held_out : ndarray of shape (n_outputs, n_rows)
        Each row's outputs, as they are and had the row and its group been held out.
    leverage : float
        The mean share of a row's output that the row itself decides.
    """

    bases: Bases
    model: Layer
    penalty: Penalty
    loss: TrainingLoss
    outputs: Floats
    held_out: Floats
    leverage: float

    @classmethod
    def of(
        cls, objective: Objective, fit: Fit, bases: Bases, parent: "Stage | None" = None
    ) -> "Stage":
        """Drop the units and bases that a fit does not use, and hold each row out.

        Every row helps to choose what is pruned from a `parent`, so one Newton step would flatter
        the rest. Holding a row out is then taken to move its output as far as the parent's.
        """
        if (model := fit.model.without_constant_units()) is not fit.model:
            fit = objective.evaluate(model)
        used = np.flatnonzero(fit.model.exponents.any(axis=0))
        model, penalty = (
            fit.model._replace(exponents=fit.model.exponents[:, used]),
            objective.penalty,
        )
        if penalty.directions is not None:
            penalty = replace(penalty, directions=penalty.directions[used])
        if parent is None:
            held_out, leverage = held_out_outputs(objective, fit)
        else:
            held_out, leverage = fit.outputs + parent.held_out - parent.outputs, parent.leverage
        return cls(
            bases.only(used), model, penalty, objective.loss, fit.outputs, held_out, leverage
        )

    @property
    def n_shrunk(self) -> int:
        """The number of exponents, and of the breakpoints and shifts in their bases."""
        shaped = (base.kind in ("max", "min") or base.shift != 0 for base in self.bases.members)
        return self.model.n_exponents + sum(shaped)

    def refitted(self, inputs: Floats, loss: TrainingLoss, steps: int) -> "Stage":
        """Fit the same exponents to other rows, under the same penalty."""
        objective = Objective(self.bases.standardised(inputs), loss, self.penalty)
        fit = refine(
            objective, objective.evaluate(self.model), steps, free=self.model.exponents != 0
        )
        return Stage.of(objective, fit, self.bases)

    def smaller(self, inputs: Floats) -> Iterator["Stage"]:
        """Yield ever smaller versions of the model, down to one exponent."""
        objective = Objective(self.bases.standardised(inputs), self.loss, self.penalty)
        fit = objective.evaluate(self.model)
        while (size := fit.model.n_exponents) > 1:
            fit = pruned(objective, fit, min(round(size * tuning.KEPT_SHARE), size - 1))
            if fit.model.n_exponents:
                yield Stage.of(objective, fit, self.bases, self)


def follow_path(
    inputs: Floats,
    bases: Bases,
    loss: TrainingLoss,
    directions: Floats,
    budget: Budget,
    length: Callable[[Stage], float],
) -> Iterator[Stage]:
    """Yield a model for each penalty until they stop improving.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    directions : ndarray of shape (n_inputs,)
        1 or -1 where every unit must rise or fall with the input, and 0 elsewhere.
    length : callable
        Gives a model's description length.
    """
    penalties = _penalties(loss, directions[bases.inputs] if directions.any() else None)
    logs, ease = bases.standardised(inputs), np.ones(len(bases.members))
    objective = Objective(logs, loss)
    model = objective.constant_fit().model
    least, n_worse = np.inf, 0
    for penalty in penalties:
        objective, eased = replace(objective, penalty=penalty), bases.eased(ease)
        fit = _grown(objective, objective.evaluate(model), budget)
        if not (model := fit.model).n_exponents:
            continue
        stage = Stage.of(objective, fit, eased)
        # Where the rows mostly fit themselves, one Newton step cannot tell how they are predicted.
        if stage.leverage > 1 / 2 and least < np.inf:
            break
        yield stage
        if (nats := length(stage)) < least:
            least, n_worse = nats, 0
        # A stage that adds nothing tells nothing, since the next may afford a new unit.
        n_worse += nats > least + 1
        if n_worse == tuning.PATIENCE or budget.expired:
            break
        if isinstance(loss, RegressionLoss):
            # No column's penalty rises: that of an idle one stays while the others' falls.
            before = ease
            ease = np.maximum(_relevance(objective, fit, bases, stage), before * tuning.DECAY)
            model = model._replace(exponents=model.exponents * before / ease)
            objective = replace(objective, logs=logs * ease[:, None])


def _penalties(loss: TrainingLoss, directions: Floats | None) -> list[Penalty]:
    n_rows = float(loss.weights.sum())
    plenty = max(1, n_rows / tuning.FEW_ROWS)
    ridge, stiffness = loss.ridge * plenty, loss.stiffness / plenty
    lassos = tuning.STRONGEST_LASSO * n_rows / ridge**0.5 * tuning.DECAY ** np.arange(tuning.STAGES)
    return [Penalty(lasso, lasso * ridge, lasso * stiffness, directions) for lasso in lassos]


def _refined(objective: Objective, fit: Fit, budget: Budget) -> Fit:
    return refine(objective, fit, tuning.STEPS, max_exponents=budget.max_exponents)


def _grown(objective: Objective, fit: Fit, budget: Budget) -> Fit:
    """Refine `fit`, and add units for as long as they lower the objective.

    It may about double, which bounds the time of a stage that only fits noise. A model that is
    full tries a new unit in place of a random one.
    """
    fit, first = _refined(objective, fit, budget), fit.model.n_linear
    # Under a log link, a unit is a factor exp(u).
    for _ in range(len(fit.model.exponents) + 1 if budget.has_factors or not first else 0):
        if budget.expired and fit.model.n_exponents:
            break
        start, n_units = fit, len(fit.model.exponents)
        is_full = n_units - first >= budget.max_hidden
        if n_units > first and (is_full or fit.model.n_exponents >= budget.max_exponents):
            leaving = int(budget.rng.integers(first, n_units))
            start = fit_weights(objective, fit.model.without_unit(leaving))
        if (room := budget.max_exponents - start.model.n_exponents) < 1:
            break
        unit = propose(objective, start, room, budget.rng)
        trial = fit_weights(objective, start.model.with_unit(unit))
        trial = _refined(objective, trial, budget)
        fit = trial if trial.value < fit.value else fit
        if len(fit.model.exponents) <= n_units:
            break
    return fit


def _relevance(objective: Objective, fit: Fit, bases: Bases, stage: Stage) -> Floats:
    """Return how cheap each base is at the next stage, from 0 to 1, as in the adaptive lasso.

    That is its column's effect over the largest one's. The less the model explains, the less its
    word counts, and the nearer all are to 1.
    """
    model, inputs = fit.model, bases.inputs
    units = fit.units[:-1].copy()
    units[: model.n_linear] = 1
    effects = np.zeros(inputs.max() + 1)
    for index in np.unique(stage.bases.inputs):
        own = np.flatnonzero(inputs == index)
        effects[index] = (
            model.amplitudes @ (units * (model.exponents[:, own] @ objective.logs[own]))
        ).std()
    loss = objective.loss
    unexplained = min(np.average(loss.deviances(stage.held_out), weights=loss.weights) + 1e-6, 1.0)
    return unexplained + (1 - unexplained) * effects[inputs] / (effects.max() or 1.0)
