"""Simpler versions of a model: exponents moved to fractions by Wald tests, or cut away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, assess
from pspunn.learner.objective import Entries, Fit, Model, Objective, inverse_root
from pspunn.learner.proposals import trimmed
from pspunn.learner.solver import fit_weights, refine
from pspunn.model.arrays import Booleans, Floats


def covariance(objective: Objective, fit: Fit, entries: Entries | None = None) -> Floats:
    """Return the inverse curvature of `entries` (the non-zero exponents), and then the weights."""
    slopes = objective.loss.slopes(fit.outputs)
    root = inverse_root(objective.hessian(fit, slopes, entries or fit.model.entries))
    return root.T @ root


def snap(
    objective: Objective, fit: Fit, spreads: Floats, each: float, total: float
) -> tuple[Model, Booleans]:
    """Return `fit`'s model with some exponents at fractions, and which exponents are still free.

    A move may raise the objective by `each`, and all of them by `total`. The other parameters
    follow each move. `spreads` turns a standardised exponent into the user's.
    """
    entries = fit.model.entries
    scales = spreads[entries[1]]
    count = len(scales)
    spread = covariance(objective, fit)[:count]
    values = np.concatenate([fit.model.exponents[entries], fit.model.weights.ravel()])
    free = np.ones(count, bool)
    # A unit keeps its largest exponent, or it would become a second bias.
    sizes = np.abs(fit.model.exponents)
    spare = sizes[entries] < sizes.max(axis=1, initial=0)[entries[0]]
    for denominator in tuning.DENOMINATORS:
        while True:
            current = values[:count]
            aims = np.round(current / scales * denominator) / denominator * scales
            moves = aims - current
            variances = np.maximum(spread.diagonal(), 1e-300)
            near = free & np.where(
                aims, np.abs(moves) < tuning.LONGEST_SNAP * np.abs(current), spare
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
    return Model(exponents, values[count:].reshape(fit.model.weights.shape)), movable


def users_exponents(exponents: Floats, spreads: Floats) -> Floats:
    """Undo the standardisation of exponents, without the rounding error that hides a fraction."""
    exponents = exponents / spreads
    twelfths = np.round(exponents * 12) / 12
    return np.where(np.isclose(exponents, twelfths, rtol=1e-12, atol=0), twelfths, exponents)


def is_polynomial(exponents: Floats) -> bool:
    """Tell whether the user's `exponents` are all 0, 1, 2 or 3."""
    return bool(np.isin(exponents, (0, 1, 2, 3)).all())


def snapped(candidate: Candidate, spreads: Floats) -> Candidate:
    """Move a penalised model's exponents to fractions, if that leaves its fit as good."""
    objective = candidate.objective
    fit = objective.evaluate(candidate.model)
    unit = objective.loss.dispersion(candidate.error)
    model, free = snap(objective, fit, spreads, tuning.SNAP_EACH * unit, tuning.SNAP_TOTAL * unit)
    if free.sum() == fit.model.n_exponents:
        return candidate
    trial = refine(objective, objective.evaluate(model), tuning.SNAP_STEPS, free=free)
    if (
        trial.value > fit.value + tuning.SNAP_TOTAL * unit
        or not trial.model.exponents.any(axis=1).all()
    ):
        return candidate
    return replace(candidate, model=trial.model, free=free & (trial.model.exponents != 0))


def abridged(candidate: Candidate) -> Iterator[Candidate]:
    """Yield a penalised model cut down to its largest one, two and three exponents."""
    if candidate.is_law:
        return
    model, objective = candidate.model, candidate.objective
    objective = replace(objective, penalty=objective.penalty.divided(tuning.ABRIDGED_PENALTY))
    for size in range(1, min(model.n_exponents, tuning.MOST_ABRIDGED + 1)):
        exponents = trimmed(model.exponents.reshape(1, -1), size).reshape(model.exponents.shape)
        short = Model(exponents, model.weights).without_constant_units()
        fit = refine(
            objective,
            fit_weights(objective, short),
            tuning.ABRIDGED_STEPS,
            free=short.exponents != 0,
        )
        if fit.model.n_exponents == size:
            yield assess(objective, fit)
