"""Damped Gauss-Newton steps, with the weights eliminated from the step on the exponents."""

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.learner import tuning
from pspunn.learner.lasso.descent import descend
from pspunn.learner.lasso.objective import Entries, Fit, Layer, Objective, entries_of, inverse_root

_FIRST_DAMPING, _DAMPING_FACTOR, _MOST_RETRIES = 1e-3, 8, 8  # Marquardt's schedule
_NO_ENTRIES = (np.zeros(0, np.intp), np.zeros(0, np.intp))


def fit_weights(objective: Objective, model: Layer) -> Fit:
    """Refit the weights alone: exactly for squared error, by a few Newton steps otherwise."""
    fit = _trial(objective, model)
    if objective.loss.is_quadratic:
        return fit
    return refine(objective, fit, 2, free=np.zeros_like(model.exponents, bool))


def refine(
    objective: Objective,
    fit: Fit,
    max_steps: int,
    *,
    free: Booleans | None = None,
    max_exponents: int | None = None,
    tolerance: float = tuning.TOLERANCE,
) -> Fit:
    """Lower the objective from `fit`, until a step gains less than the share `tolerance`.

    If `free` is given, only those exponents move. Otherwise zero exponents enter where their
    gradient outweighs the penalty, up to `max_exponents`, and units that lose all theirs go.
    """
    damping, most = _FIRST_DAMPING, fit.model.n_exponents
    while max_steps:
        slopes, signs = objective.loss.slopes(fit.outputs), objective.penalty.signs(fit.model)
        if free is None or free.any():
            gradient = objective.exponent_gradient(fit, slopes)
            gradient[(fit.model.exponents == 0) & (gradient * signs > 0)] = 0
            entries = _working_set(
                fit.model, gradient, objective.penalty.lasso, free, max_exponents
            )
            slope = gradient[entries]
        else:
            entries, slope = _NO_ENTRIES, np.zeros(0)
        n_entries = len(slope)
        matrix, scales = objective.eliminated(fit, slopes, entries)
        cross, reduced = matrix.cross, matrix.reduced
        weight_slope = matrix.whitened(objective.weight_gradient(fit, slopes))
        scales = np.diag(scales + scales.sum() / max(n_entries, 1) / 100 + 1e-12)
        start = fit.model.exponents[entries]

        for retry in range(_MOST_RETRIES):
            descent = weight_slope * 0.5 ** max(retry - 1 if n_entries else retry, 0)
            moved, lasso = start.copy(), objective.penalty.lasso
            descend(
                reduced + damping * scales, slope - descent @ cross, moved, signs[entries], lasso
            )
            exponents = fit.model.exponents.copy()
            exponents[entries] = moved
            change = matrix.weights(descent + cross @ (moved - start))
            weights = fit.model.weights - change.reshape(fit.model.weights.shape)
            model = Layer(exponents, weights, fit.model.n_linear)
            if free is None:
                model = model.without_constant_units()
            trial = _trial(objective, model)
            if trial.value < fit.value:
                break
            damping = max(damping * _DAMPING_FACTOR, _FIRST_DAMPING / 100)
        else:
            break
        damping /= _DAMPING_FACTOR / 2
        gain, fit = fit.value - trial.value, trial
        # While exponents queue to enter, those that came first have the rows to themselves. One
        # Newton step would then flatter them on held-out rows, so such a step does not count.
        if fit.model.n_exponents > most + _room(most) // 2:
            most = fit.model.n_exponents
            continue
        max_steps, most = max_steps - 1, max(most, fit.model.n_exponents)
        if gain < tolerance * fit.value and not retry:
            break
    return fit


def _trial(objective: Objective, model: Layer) -> Fit:
    """Evaluate `model`, with the best weights where one solve gives them (variable projection)."""
    loss = objective.loss
    if not loss.is_quadratic:
        return objective.evaluate(model)
    units = objective.units(model.exponents, model.n_linear)
    target = loss.target - objective.offset(model)
    weighted = units * loss.slopes(np.zeros((1, 1))).diagonal
    ridges = objective.ridges(model)
    root = inverse_root(weighted @ units.T + np.diag(ridges))
    weights = (root @ (weighted @ target)) @ root
    # A second pass, on the residuals, wins back the digits that the normal equations lose.
    weights += (root @ (weighted @ (target - weights @ units) - ridges * weights)) @ root
    return objective.evaluate(model._replace(weights=weights[None]), units)


def _room(n_exponents: int) -> int:
    """Return how many exponents may enter in one step. That keeps the matrix small."""
    return 8 + n_exponents // 4


def _working_set(
    model: Layer, gradient: Floats, lasso: float, free: Booleans | None, max_exponents: int | None
) -> Entries:
    if free is None:
        free = model.exponents != 0
        room = _room(model.n_exponents)
        if max_exponents is not None:
            room = min(room, max(max_exponents - model.n_exponents, 0))
        excess = np.where(free, 0, np.abs(gradient) - lasso).ravel()
        entering = np.argsort(-excess, kind="stable")[:room]
        free.flat[entering[excess[entering] > 0]] = True
    return entries_of(free)
