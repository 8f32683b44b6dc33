"""Forms that linear regression can find: a power law, with bends too, and polynomials."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import COEFFICIENT, MAX, POWER
from pspunn.learner.laws.sample import Sample

# A column with a smaller share outside the chosen ones adds only rounding error.
_LEAST_NOVELTY = 1e-12


def starts(sample: Sample) -> Iterator[Form]:
    """Yield the forms that the search starts from, the power law first."""
    most = min(sample.budget.max_exponents, tuning.MOST_LAW_EXPONENTS, int(sample.evidence / 2))
    yield (product := power_law(sample, sample.price / 2, most))
    if sample.budget.has_factors and (sample.losses[0].values > 0).all():
        yield from broken_lines(sample, product)
    count = len(sample.columns.logs)
    most = min(most, sample.budget.max_hidden)
    yield polynomial(sample, np.eye(count), sample.price, most)
    if count <= tuning.MOST_INPUTS_TO_PAIR:
        products = np.array([a + b for a, b in combinations_with_replacement(np.eye(count), 2)])
        products = products[(products[:, sample.columns.is_switch] < 2).all(axis=1)]
    else:
        products = 2 * np.eye(count)[~sample.columns.is_switch]
    # A product of shifted inputs explains nothing until the inputs themselves are in.
    n_given = count * (count <= tuning.MOST_INPUTS_TO_PAIR)
    yield polynomial(sample, np.vstack([np.eye(count), products]), sample.price, most, n_given)


def power_law(sample: Sample, price: float, most: int) -> Form:
    """Return the one term whose exponents, each worth `price`, fit the target's magnitude."""
    columns, loss = sample.columns, sample.losses[0]
    sizes = np.abs(loss.values)
    weights = loss.row_weights * (sizes > 0)
    logs = np.log(np.where(sizes > 0, sizes, 1.0))
    # Where a column's zeros are also the target's, the rest of it is an ordinary positive column.
    usable = np.flatnonzero((columns.logs[:, sizes > 0] > -700).all(axis=1))
    if columns.is_signed.any():  # near a change of sign, the logarithm is mostly noise
        weights = weights * np.minimum(sizes / (np.median(sizes) + 1e-300), 1) ** 2
    chosen, coefficients = stepwise(columns.logs[usable], logs, weights, price, most)
    exponents = np.zeros((1, len(columns.logs)))
    exponents[0, usable[chosen]] = coefficients[:-1]
    exponents[:, columns.is_signed] = np.maximum(np.round(exponents[:, columns.is_signed]), 0)
    level = np.copysign(np.exp(coefficients[-1:].clip(-200, 200)), loss.values.sum())
    return columns.loosened(Form.sum_of(exponents, level))


def broken_lines(sample: Sample, product: Form) -> Iterator[Form]:
    """Yield `product` with the one bend, and the two in a column, that best fit the logarithm."""
    columns, loss = sample.columns, sample.losses[0]
    used, roots = np.flatnonzero(product.exponents[0]), np.sqrt(loss.row_weights)
    known = np.vstack([columns.logs[used], np.ones(len(roots))]) * roots
    target, basis = np.log(loss.values) * roots, np.linalg.qr(known.T)[0]
    target_left = target - basis @ (target @ basis)
    for count in (1, 2):
        best, worthwhile = None, 1 - np.exp(-2 * count * sample.price / sample.evidence)
        most = worthwhile * (target_left @ target_left)
        chosen = np.array(list(combinations(range(tuning.KNEES), count)))
        for column in used[columns.may_bend[used]][: tuning.MOST_ACTIVE]:
            logs = columns.logs[column]
            knees = np.quantile(logs, np.linspace(0.05, 0.95, tuning.KNEES))
            hinges = np.maximum(logs - knees[:, None], 0) * roots
            novel = hinges - (hinges @ basis) @ basis.T
            gram = novel @ novel.T + 1e-9 * len(roots) * np.eye(len(knees))
            pulls = (novel @ target_left)[chosen, None]
            powers = np.linalg.solve(gram[chosen[:, :, None], chosen[:, None]], pulls)
            gains = (powers * pulls).sum(axis=(1, 2))
            if gains.max() > most:
                most, pick = gains.max(), chosen[gains.argmax()]
                best = column, knees[pick], hinges[pick]
        if best is not None:
            column, knees, hinges = best
            numbers = np.linalg.lstsq(np.vstack([hinges, known]).T, target)[0]
            form = product.copy()
            form.exponents[0, used] = numbers[count:-1]
            form.values[0, COEFFICIENT] = np.exp(numbers[-1].clip(-200, 200))
            for knee, power in zip(knees, numbers, strict=False):
                inner = np.eye(1, len(columns.logs), column)[0]
                form = form.with_node(MAX, 0, np.exp(-knee), inner, power)
                form.free[-1, POWER] = True
            yield form


def polynomial(sample: Sample, terms: Floats, price: float, most: int, n_given: int = 0) -> Form:
    """Return a sum of those `terms` that are each worth `price`, and a bias."""
    loss = sample.losses[0]
    values = sample.columns.monomials(terms, len(sample))
    chosen, coefficients = stepwise(values, loss.values, loss.weights, price, most, n_given)
    return Form.sum_of(np.vstack([terms[chosen], np.zeros(terms.shape[1])]), coefficients)


def stepwise(
    columns: Floats, values: Floats, weights: Floats, price: float, most: int, n_given: int = 0
) -> tuple[list[int], Floats]:
    """Return up to `most` columns that each save `price` in deviance, and their coefficients.

    `columns` has shape (n_columns, n_rows), and the search starts from the first `n_given`. The
    last coefficient is the constant.
    """
    roots, n_rows = np.sqrt(weights), weights.sum()
    target = values * roots
    design = np.vstack([columns * roots, roots])
    norms = np.linalg.norm(design, axis=1) + 1e-300
    design /= norms[:, None]
    noise_floor = _LEAST_NOVELTY**2 * (target @ target)
    worthwhile = np.exp(price / n_rows)  # the factor by which a column must cut the squared error

    # Early choices can be stand-ins for later ones, so overshoot, and then drop the idle ones.
    chosen: list[int] = []
    novel, residuals, latest = design.copy(), target.copy(), -1
    while len(chosen) < min(2 * most + n_given, n_rows - 2, len(columns)):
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
