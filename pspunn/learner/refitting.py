"""Searching a large table on a sample of its rows, and finishing the models that are found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pspunn.learner.assessment import Candidate, assess
from pspunn.learner.budget import Budget
from pspunn.learner.losses import CrossEntropy, SquaredLoss
from pspunn.learner.noise import fit_noise
from pspunn.learner.objective import Model, Objective
from pspunn.learner.proposals import trimmed
from pspunn.learner.snapping import snap
from pspunn.learner.solver import fit_weights, refine
from pspunn.model.arrays import Floats

SEARCH_ROWS = 6_000
_FEWEST_OF_A_CLASS = 200
_REFIT_STEPS = 4
# The log-likelihood that snapping may cost a penalised model: for one exponent, and for all.
_SNAP_EACH, _SNAP_TOTAL = 0.15, 0.75


def subsample(data: Objective, rng: np.random.Generator) -> Objective:
    """Return `data`, or about `SEARCH_ROWS` of its rows. Heavy rows and rare classes are kept."""
    loss, weights = data.loss, data.loss.row_weights
    if len(weights) <= SEARCH_ROWS:
        return data
    chances = SEARCH_ROWS * weights / weights.sum()
    if isinstance(loss, CrossEntropy):
        fewest = min(_FEWEST_OF_A_CLASS, SEARCH_ROWS / loss.n_classes)
        chances *= np.maximum(fewest / np.bincount(loss.labels, chances)[loss.labels], 1)
    rows = np.flatnonzero(rng.random(len(weights)) < chances)
    kept = weights[rows] / np.minimum(chances[rows], 1)
    return Objective(data.logs.take(rows, axis=1), loss.subset(rows, effective(kept)))


def effective(weights: Floats) -> Floats:
    """Scale `weights` so that they add up to the effective number of rows (Kish's)."""
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)


def refit(candidate: Candidate, data: Objective, budget: Budget) -> Candidate:
    """Fit the free exponents and the weights of `candidate` to all rows, and assess it there."""
    objective = replace(candidate.objective, logs=data.logs, loss=data.loss)
    fit = objective.evaluate(candidate.model)
    if candidate.is_law and isinstance(data.loss, SquaredLoss):
        objective = replace(objective, loss=fit_noise(data.loss, fit.outputs[0]).loss)
        fit = fit_weights(objective, candidate.model)
    if not budget.expired:
        fit = refine(objective, fit, _REFIT_STEPS, free=candidate.free)
    free = candidate.free & (fit.model.exponents != 0)
    return assess(objective, fit, free, data.loss.row_weights)


def snapped(candidate: Candidate, spreads: Floats) -> Candidate:
    """Move a penalised model's exponents to fractions, if that leaves its fit as good."""
    objective = candidate.objective
    fit = objective.evaluate(candidate.model)
    # Squared error is a log-likelihood in units of the noise's variance.
    unit = candidate.error if isinstance(objective.loss, SquaredLoss) else 1.0
    model, free = snap(objective, fit, spreads, _SNAP_EACH * unit, _SNAP_TOTAL * unit)
    if free.sum() == fit.model.n_exponents:
        return candidate
    trial = refine(objective, objective.evaluate(model), 2, free=free)
    if trial.value > fit.value + _SNAP_TOTAL * unit or not trial.model.exponents.any(axis=1).all():
        return candidate
    return replace(candidate, model=trial.model, free=free & (trial.model.exponents != 0))


def abridged(candidate: Candidate) -> Iterator[Candidate]:
    """Yield a penalised model cut down to its largest one, two and three exponents."""
    if candidate.is_law:
        return
    model, objective = candidate.model, candidate.objective
    # So few exponents need little restraint.
    objective = replace(
        objective,
        lasso=objective.lasso / 10,
        ridge=objective.ridge / 10,
        stiffness=objective.stiffness / 10,
    )
    for size in range(1, min(model.n_exponents, 4)):
        exponents = trimmed(model.exponents.reshape(1, -1), size).reshape(model.exponents.shape)
        short = Model(exponents, model.weights).without_constant_units()
        fit = refine(objective, fit_weights(objective, short), 8, free=short.exponents != 0)
        if fit.model.n_exponents == size:
            yield assess(objective, fit)
