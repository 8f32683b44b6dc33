"""Greedy growth along a falling penalty."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.assessment import Shrunk, assess
from pspunn.learner.bases import Bases
from pspunn.learner.budget import Budget
from pspunn.learner.objective import Fit, Layer, Objective, Penalty
from pspunn.learner.proposals import propose
from pspunn.learner.solver import fit_weights, refine

Proposer = Callable[[Objective, Fit, int, np.random.Generator], Floats]
Grower = Callable[[Objective, Fit, Budget], Fit]


def improve(objective: Objective, model: Layer, budget: Budget) -> Fit:
    """Fit the weights of a new `model`, and then refine all of it."""
    fit = fit_weights(objective, model)
    return refine(objective, fit, _steps(fit), max_exponents=budget.max_exponents)


def grow(objective: Objective, fit: Fit, budget: Budget, proposer: Proposer = propose) -> Fit:
    """Refine `fit`, and add units for as long as they lower the objective.

    A model that is full tries a new unit in place of a random one.
    """
    fit = refine(objective, fit, _steps(fit), max_exponents=budget.max_exponents)
    work = objective.logs.shape[1] * (fit.model.n_exponents + fit.model.weights.size) ** 2
    chances, first = 1 if work > tuning.COSTLY_STEP else 2, fit.model.n_linear
    # Under a log link, a unit is a factor exp(u).
    for _ in range(tuning.MOST_TRIALS if budget.has_factors or not first else 0):
        if not chances or (budget.expired and fit.model.n_exponents):
            break
        start, n_units = fit, len(fit.model.exponents)
        is_full = n_units - first == budget.max_hidden
        if n_units > first and (is_full or fit.model.size + first >= budget.max_exponents):
            leaving = int(budget.rng.integers(first, n_units))
            start = fit_weights(objective, fit.model.without_unit(leaving))
        if (room := budget.max_exponents - start.model.size - first) < 1:
            break
        unit = proposer(objective, start, room, budget.rng)
        trial = improve(objective, start.model.with_unit(unit), budget)
        if trial.value < fit.value:
            fit = trial
        chances -= len(fit.model.exponents) <= n_units
    return fit


def follow_path(
    data: Objective,
    bases: Bases,
    budget: Budget,
    grower: Grower = grow,
    start: Shrunk | None = None,
) -> Iterator[Shrunk]:
    """Yield a model for each penalty until they get worse, and then simpler ones from the best.

    `start` is a model of the first of the `bases`, at whose penalty the path then begins.
    """
    objectives = _objectives(data)
    clearly = tuning.CLEARLY_WORSE * _plenty(data)
    gain = tuning.LINEAR_GAIN_BESIDE_UNITS if budget.has_factors else tuning.LINEAR_GAIN
    model = best = data.constant_fit(gain).model
    first = 0
    if start is not None:
        added = len(data.logs) - start.model.exponents.shape[1]
        model = start.model._replace(exponents=np.pad(start.model.exponents, ((0, 0), (0, added))))
        first = sum(each.penalty.lasso > start.lasso for each in objectives)
        first = max(first - tuning.STAGES_BEFORE_BENDS, 0)
    least_cost, best_stage, worse = np.inf, 0, 0
    for stage, objective in enumerate(objectives[first:], first):
        fit = grower(objective, objective.evaluate(model), budget)
        model = fit.model
        if not model.n_exponents:
            continue
        candidate = assess(objective, fit, bases)
        yield candidate
        if (price := candidate.path_cost) < least_cost:
            least_cost, best, best_stage, worse = price, model, stage, 0
        worse += price > least_cost + clearly
        largest = tuning.SWOLLEN_FACTOR * best.n_exponents + tuning.SWOLLEN_EXTRA
        if worse == tuning.PATIENCE or model.n_exponents > largest or budget.expired:
            break
    for objective in objectives[:best_stage][::-1][: tuning.STAGES_BACK]:
        if len(best.exponents) < 2 or budget.expired:
            return
        fit = improve(objective, best, budget)
        if (best := fit.model).n_exponents:
            yield assess(objective, fit, bases)


def _steps(fit: Fit) -> int:
    return tuning.ROUGH_STEPS if len(fit.outputs) > tuning.MANY_CLASSES else tuning.STEPS


def _plenty(data: Objective) -> float:
    return max(1, float(data.loss.row_weights.sum()) / tuning.FEW_ROWS)


def _objectives(data: Objective) -> list[Objective]:
    """Return the objective of each stage."""
    prior = data.loss.prior
    ridge, stiffness = prior.ridge * _plenty(data), prior.stiffness / _plenty(data)
    strongest = tuning.STRONGEST_LASSO * float(data.loss.row_weights.sum()) / ridge**0.5
    directions = data.penalty.directions
    return [
        replace(data, penalty=Penalty(lasso, lasso * ridge, lasso * stiffness, directions))
        for lasso in strongest * tuning.DECAY ** np.arange(tuning.STAGES)
    ]
