"""Searching a large table on a sample of its rows, and refitting what is found on all of them."""

from dataclasses import replace

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, assess
from pspunn.learner.budget import Budget
from pspunn.learner.noise import fit_noise
from pspunn.learner.objective import Objective
from pspunn.learner.solver import fit_weights, refine
from pspunn.model.arrays import Floats


def subsample(data: Objective, rng: np.random.Generator) -> Objective:
    """Return `data`, or about `SEARCH_ROWS` of its rows. Heavy rows and rare classes are kept."""
    loss, weights = data.loss, data.loss.row_weights
    if len(weights) <= tuning.SEARCH_ROWS:
        return data
    chances = tuning.SEARCH_ROWS * weights / weights.sum()
    strata = loss.strata()
    fewest = min(tuning.FEWEST_OF_A_CLASS, tuning.SEARCH_ROWS / (strata.max() + 1))
    chances *= np.maximum(fewest / np.bincount(strata, chances)[strata], 1)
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
    if candidate.is_law:
        objective = replace(objective, loss=fit_noise(data.loss, fit.outputs[0]).loss)
        fit = fit_weights(objective, candidate.model)
    if not budget.expired:
        fit = refine(objective, fit, tuning.REFIT_STEPS, free=candidate.free)
    free = candidate.free & (fit.model.exponents != 0)
    return assess(objective, fit, free, data.loss.row_weights)
