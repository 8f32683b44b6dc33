"""Greedy growth along a falling penalty."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pspunn.learner.assessment import Candidate, assess
from pspunn.learner.budget import Budget
from pspunn.learner.losses import SquaredLoss
from pspunn.learner.objective import Fit, Model, Objective
from pspunn.learner.proposals import propose
from pspunn.learner.selection import cost
from pspunn.learner.solver import fit_weights, refine
from pspunn.model.arrays import Floats

_STAGES, _STAGES_BACK = 22, 4
MAX_STAGES = _STAGES + _STAGES_BACK
_DECAY = 0.6
_PATIENCE = 3  # stages that are clearly worse than the best
_CLEARLY_WORSE = 1.5
_STEPS = 10
_MOST_TRIALS = 4
_FEW_ROWS = 600
# Rows x parameters ** 2 of a step, above which one failed trial ends a stage, and not two.
_COSTLY_STEP = 1e7


class _Mix(NamedTuple):
    """The other penalties, as multiples of the lasso."""

    ridge: float
    stiffness: float


# Weights are cheap beside exponents, so a unit stays almost linear until the data pay to bend it.
_FOR_CLASSES = _Mix(ridge=1 / 120, stiffness=8.0)
_FOR_NUMBERS = _Mix(ridge=1 / 50, stiffness=2.0)

Proposer = Callable[[Objective, Fit, int, np.random.Generator], Floats]
Grower = Callable[[Objective, Fit, Budget], Fit]


def improve(objective: Objective, model: Model, budget: Budget) -> Fit:
    """Fit the weights of a new `model`, and then refine all of it."""
    fit = fit_weights(objective, model)
    return refine(objective, fit, _STEPS, max_exponents=budget.max_exponents)


def grow(objective: Objective, fit: Fit, budget: Budget, proposer: Proposer = propose) -> Fit:
    """Refine `fit`, and add units for as long as they lower the objective.

    A model that is full tries a new unit in place of a random one.
    """
    fit = refine(objective, fit, _STEPS, max_exponents=budget.max_exponents)
    work = objective.logs.shape[1] * (fit.model.n_exponents + fit.model.weights.size) ** 2
    chances = 1 if work > _COSTLY_STEP else 2
    for _ in range(_MOST_TRIALS):
        if not chances or (budget.expired and fit.model.n_exponents):
            break
        start, n_units = fit, len(fit.model.exponents)
        if n_units == budget.max_hidden or fit.model.n_exponents == budget.max_exponents:
            leaving = int(budget.rng.integers(n_units))
            start = fit_weights(objective, fit.model.without_unit(leaving))
        room = budget.max_exponents - start.model.n_exponents
        unit = proposer(objective, start, room, budget.rng)
        trial = improve(objective, start.model.with_unit(unit), budget)
        if trial.value < fit.value:
            fit = trial
        chances -= len(fit.model.exponents) <= n_units
    return fit


def follow_path(data: Objective, budget: Budget, grower: Grower = grow) -> Iterator[Candidate]:
    """Yield a model for each penalty until they get worse, and then simpler ones from the best."""
    objectives = _objectives(data)
    clearly = _CLEARLY_WORSE * _plenty(data)
    model = best = data.constant_fit().model
    least_cost, best_stage, worse = np.inf, 0, 0
    for stage, objective in enumerate(objectives):
        fit = grower(objective, objective.evaluate(model), budget)
        model = fit.model
        if not model.n_exponents:
            continue
        candidate = assess(objective, fit)
        yield candidate
        if (price := cost(candidate)) < least_cost:
            least_cost, best, best_stage, worse = price, model, stage, 0
        worse += price > least_cost + clearly
        swollen = model.n_exponents > 1.3 * best.n_exponents + 40
        if worse == _PATIENCE or swollen or budget.expired:
            break
    # A unit that was hard to find can be easy to keep, with fewer inputs, at a stronger penalty.
    for objective in objectives[:best_stage][::-1][:_STAGES_BACK]:
        if len(best.exponents) < 2 or budget.expired:
            return
        fit = improve(objective, best, budget)
        if (best := fit.model).n_exponents:
            yield assess(objective, fit)


def _plenty(data: Objective) -> float:
    return max(1, float(data.loss.row_weights.sum()) / _FEW_ROWS)


def _objectives(data: Objective) -> list[Objective]:
    """Return the objective of each stage."""
    mix = _FOR_NUMBERS if isinstance(data.loss, SquaredLoss) else _FOR_CLASSES
    # Many rows need less steadying: their units may bend sooner, and use fewer inputs each.
    ridge, stiffness = mix.ridge * _plenty(data), mix.stiffness / _plenty(data)
    # About the strongest penalty at which a unit can pay for itself.
    strongest = 0.05 * float(data.loss.row_weights.sum()) / ridge**0.5
    return [
        replace(data, lasso=lasso, ridge=lasso * ridge, stiffness=lasso * stiffness)
        for lasso in strongest * _DECAY ** np.arange(_STAGES)
    ]
