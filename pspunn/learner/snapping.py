"""Simpler versions of a model: exponents moved to fractions by Wald tests, or cut away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.learner import tuning
from pspunn.learner.assessment import Shrunk, assess
from pspunn.learner.objective import Fit, Layer, Objective, inverse_root
from pspunn.learner.proposals import trimmed
from pspunn.learner.solver import fit_weights, refine


def snap(
    objective: Objective, fit: Fit, spreads: Floats, is_switch: Booleans, each: float, total: float
) -> tuple[Layer, Booleans]:
    """Return `fit`'s model with some exponents at fractions, and which exponents are still free.

    A move may raise the objective by `each`, and all of them by `total`. The other parameters
    follow each move. `spreads` turns a standardised exponent into the user's. That of a base
    which `is_switch` is read as a ratio, so only zero is simple.
    """
    entries = fit.model.entries
    scales = spreads[entries]
    count = len(scales)
    root = inverse_root(objective.hessian(fit, objective.loss.slopes(fit.outputs), entries))
    spread = root.T[:count] @ root
    values = np.concatenate([fit.model.exponents[entries], fit.model.weights.ravel()])
    free = np.ones(count, bool)
    # A unit keeps its largest exponent, or it would become a second bias.
    sizes = np.abs(fit.model.exponents)
    spare = sizes[entries] < sizes.max(axis=1, initial=0)[entries[0]]
    is_power = ~is_switch[entries[1]]
    for denominator in tuning.DENOMINATORS:
        while True:
            current = values[:count]
            aims = np.round(current / scales * denominator) / denominator * scales
            moves = aims - current
            variances = np.maximum(spread.diagonal(), 1e-300)
            near = free & np.where(
                aims, is_power & (np.abs(moves) < tuning.LONGEST_SNAP * np.abs(current)), spare
            )
            costs = np.where(near, moves**2 / 2, np.inf) / variances
            if not costs.min(initial=np.inf) < min(each, total):
                break
            chosen = costs.argmin()
            total -= costs[chosen]
            response = spread[chosen] / variances[chosen]
            response[:count] *= free
            values += response * moves[chosen]
            values[chosen] = aims[chosen]
            spread -= np.outer(spread[:, chosen], response)
            free[chosen] = False
    exponents = np.zeros_like(fit.model.exponents)
    exponents[entries] = values[:count]
    movable = np.zeros_like(exponents, bool)
    movable[entries] = free
    weights = values[count:].reshape(fit.model.weights.shape)
    return Layer(exponents, weights, fit.model.gain), movable


def snapped(candidate: Shrunk) -> Shrunk:
    """Move a model's exponents to fractions, if that leaves its fit as good."""
    objective = candidate.objective
    fit = objective.evaluate(candidate.model)
    unit = objective.loss.dispersion(candidate.error)
    total = tuning.SNAP_TOTAL * unit
    scales, is_switch = candidate.scales, candidate.bases.two_valued
    model, free = snap(objective, fit, scales, is_switch, tuning.SNAP_EACH * unit, total)
    if free.sum() == fit.model.n_exponents:
        return candidate
    trial = refine(objective, objective.evaluate(model), tuning.SNAP_STEPS, free=free)
    if trial.value > fit.value + total or trial.model.without_constant_units() is not trial.model:
        return candidate
    return replace(candidate, model=trial.model, free=free & (trial.model.exponents != 0))


def abridged(candidate: Shrunk) -> Iterator[Shrunk]:
    """Yield a model cut down to its largest one, two and three exponents."""
    model, objective = candidate.model, candidate.objective
    objective = replace(objective, penalty=objective.penalty.divided(tuning.ABRIDGED_PENALTY))
    for size in range(1, min(model.n_exponents, tuning.MOST_ABRIDGED + 1)):
        exponents = trimmed(model.exponents.reshape(1, -1), size).reshape(model.exponents.shape)
        short = model._replace(exponents=exponents).without_constant_units()
        start = fit_weights(objective, short)
        fit = refine(objective, start, tuning.ABRIDGED_STEPS, free=short.exponents != 0)
        if fit.model.n_exponents == size:
            yield assess(objective, fit, candidate.bases)
