"""Starts for the law search that linear regression can find: a power law and polynomials."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from pspunn.learner.losses import Loss, SquaredLoss
from pspunn.learner.objective import Model, Objective
from pspunn.model.arrays import Floats

# With more inputs, their products are too many to try.
_MOST_INPUTS_TO_PAIR = 40
# A column with a smaller share outside the chosen ones adds only rounding error.
_LEAST_NOVELTY = 1e-12


def power_law(logs: Floats, loss: Loss, price: float, most: int) -> Iterator[Model]:
    """Yield the one term that fits the target's logarithm, if the target keeps to one sign."""
    sign = np.sign(loss.target[0])
    if (sign * loss.target <= 0).any():
        return
    log_loss = SquaredLoss(np.log(sign * loss.target), loss.row_weights)
    chosen, coefficients = _stepwise(logs, log_loss, price, most)
    if chosen:
        exponents = np.zeros((1, len(logs)))
        exponents[0, chosen] = coefficients[:-1]
        yield Model(exponents, np.array([[sign * np.exp(coefficients[-1]), 0]]))


def polynomials(
    logs: Floats, loss: Loss, spreads: Floats, price: float, most: int
) -> Iterator[Model]:
    """Yield a short sum of inputs, and then one that may hold their squares and products."""
    terms = np.diag(spreads)
    attempts = [(terms, 0)]
    if len(logs) <= _MOST_INPUTS_TO_PAIR:
        products = map(sum, combinations_with_replacement(terms, 2))
        # A product of shifted inputs explains nothing until the inputs themselves are in.
        attempts.append((np.vstack([terms, *products]), len(logs)))
    for terms, n_given in attempts:
        columns = Objective(logs, loss).units(terms)[:-1]
        chosen, weights = _stepwise(columns, loss, price, most, n_given)
        if chosen:
            yield Model(terms[chosen], weights[None])


def _stepwise(
    columns: Floats, loss: Loss, price: float, most: int, n_given: int = 0
) -> tuple[list[int], Floats]:
    """Return up to `most` columns that each save `price` in deviance, and their coefficients.

    `columns` has shape (n_columns, n_rows), and the search starts from the first `n_given`. The
    last coefficient is the constant.
    """
    roots, n_rows = np.sqrt(loss.row_weights), loss.row_weights.sum()
    target = loss.target * roots
    design = np.vstack([columns * roots, roots])
    norms = np.linalg.norm(design, axis=1)
    design /= norms[:, None]
    noise_floor = _LEAST_NOVELTY**2 * (target @ target)
    worthwhile = np.exp(price / n_rows)  # the factor by which a column must cut the squared error

    # Early choices can be stand-ins for later ones, so overshoot, and then drop the idle ones.
    chosen: list[int] = []
    novel, residuals, latest = design.copy(), target.copy(), -1
    while len(chosen) < min(2 * most + n_given, n_rows / 2):
        direction = novel[latest] / np.linalg.norm(novel[latest])
        novel -= np.outer(novel @ direction, direction)
        residuals -= (residuals @ direction) * direction
        sizes = np.einsum("ij,ij->i", novel, novel)
        if len(given := np.flatnonzero(sizes[:n_given] > _LEAST_NOVELTY)):
            latest = int(given[0])
        else:
            gains = (novel @ residuals) ** 2 / np.where(sizes > _LEAST_NOVELTY, sizes, np.inf)
            latest, error = int(gains.argmax()), float(residuals @ residuals + noise_floor)
            if (error - gains[latest]) * worthwhile >= error:
                break
        chosen.append(latest)
    while True:
        used = design[[*chosen, -1]]
        inverse = np.linalg.pinv(used.T)
        coefficients = inverse @ target
        error = float(np.square(target - coefficients @ used).sum() + noise_floor)
        losses = (coefficients**2 / np.square(inverse).sum(axis=1))[:-1]  # if each were dropped
        if len(chosen) <= most and (error + losses > worthwhile * error).all():
            return chosen, coefficients / norms[[*chosen, -1]]
        del chosen[losses.argmin()]
