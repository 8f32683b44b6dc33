"""What the residuals show of the noise: whether it is uneven, and whether it drifts.

A few dozen residuals cannot show each row's variance, least of all on the rows that decide a
constant, to which the fit clings. So a number of simple models of the noise are averaged, each by
its restricted likelihood (REML), which allows for that. Where they disagree, intervals widen.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.special import softmax

from pspunn.arrays import Floats, Integers
from pspunn.formula.drifting import (
    drift_models,
    restricted_likelihood,
    runs,
    whitened,
    with_residuals,
)
from pspunn.formula.fitting import Fit
from pspunn.formula.tree import columns_of
from pspunn.model.uncertainty import Stabiliser

# The chances, before the rows are seen, that the noise is even, that it goes with a power of the
# prediction or of the weights, and that it changes along something else.
_EVEN, _WITH_A_POWER, _OTHERWISE = 0.5, 0.35, 0.15
_STILL_EVEN = 0.4  # the chance that keeps the textbook's intervals, in nine even samples of ten
_POWERS = np.array([-0.5, 0, 0.25, 0.5, 0.75, 1, 1, 1.25])  # proportional noise is the commonest
_CHANCE_SHARES = np.array([0.5, 1])  # of the spread of the weights
_LOG_RATIOS = np.array([-2.4, -1.6, -0.8, 0.8, 1.6, 2.4])  # of the noise from one end to the other
_MOST_TRENDS = 3
_LEAST_SIZE = 1e-4  # of the largest prediction
_DRIFTING = 0.2  # the chance, before the rows are seen
_NEGLIGIBLE = 1e-3


class Noise(NamedTuple):
    """The noise of a fit's weighted residuals.

    Attributes
    ----------
    variances : ndarray of shape (n_rows,)
    doubts : ndarray of shape (n_constants,)
        The variance, among the models of the noise, of the logarithm of a constant's variance.
    projected : ndarray of shape (rank, rank) or None
        If the noise drifts, its covariance along the columns of the fit's basis.
    """

    variances: Floats
    doubts: Floats
    projected: Floats | None = None


def uneven_noise(
    fit: Fit, basis: Floats, moves: Floats, usual: Floats, scale: Stabiliser
) -> Noise | None:
    """Return the noise, unless its variances may well be in proportion to the `usual` ones."""
    rows = runs(len(usual))
    both = with_residuals(basis, fit.residuals, rows)
    if len(both) <= both.shape[1]:  # one degree of freedom shows a size, and no shape
        return None
    shapes, priors = zip(*_shapes(fit, usual, scale), strict=True)
    fits = [
        restricted_likelihood(both / sizes[rows, None], np.log(sizes[rows]).sum())
        for sizes in (np.sqrt(usual) * np.exp(times * logs) for logs, times in shapes)
    ]
    likelihoods, scales = np.array(fits).T
    chances = softmax(likelihoods + np.log(priors))
    if not chances[0] <= _STILL_EVEN:
        return None
    likely, influences = np.flatnonzero(chances > _NEGLIGIBLE), np.square(basis @ moves.T)
    variances, of_constants = np.zeros(len(usual)), []
    for index in likely:
        logs, times = shapes[index]
        own = scales[index] * usual * np.exp(2 * times * logs)
        variances += chances[index] / chances[likely].sum() * own
        of_constants.append(own @ influences)
    return Noise(variances, _doubts(np.array(of_constants), chances[likely]))


def drifting_noise(fit: Fit, basis: Floats, moves: Floats, variances: Floats) -> Noise | None:
    """Return the noise if it more likely drifts than not. Its size goes with `variances`."""
    sizes, models, fits = np.sqrt(variances), [], []
    scaled, residuals = basis / (sizes * _echo(fit, variances))[:, None], fit.residuals / sizes
    for places in _orders(fit):
        rows = np.argsort(places, kind="stable")[runs(len(places))]
        both = with_residuals(scaled, residuals, rows)
        if len(both) <= both.shape[1]:
            return None
        independent, steps = restricted_likelihood(both, 0.0)[0], np.diff(places[rows])
        for memory, white in drift_models(places.max()):
            likelihood, scale = restricted_likelihood(
                *whitened(both, np.exp(-steps / memory), white)
            )
            models.append((places, math.exp(-1 / memory), white))
            fits.append((likelihood - independent, scale))
    if not models:
        return None
    likelihoods, scales = np.array(fits).T
    if not np.mean(np.exp(np.minimum(likelihoods, 100))) * _DRIFTING > 1 - _DRIFTING:
        return None
    chances, scaled = softmax(likelihoods), basis * sizes[:, None]
    likely = np.flatnonzero(chances > _NEGLIGIBLE)
    chances = chances[likely] / chances[likely].sum()
    projected = np.array([scales[index] * _projected(scaled, *models[index]) for index in likely])
    of_constants = np.maximum(((moves @ projected) * moves).sum(axis=2), 1e-300)
    # A few long memories would decide the mean, and the degrees of freedom already allow for them.
    typical = np.median(np.exp(chances @ np.log(of_constants)) / (chances @ of_constants))
    weights = typical * chances
    doubts = _doubts(of_constants, chances)
    return Noise(
        variances * (weights @ scales[likely]), doubts, np.tensordot(weights, projected, 1)
    )


def _shapes(
    fit: Fit, usual: Floats, scale: Stabiliser
) -> Iterator[tuple[tuple[Floats, float], float]]:
    """Yield the logarithm of the noise's size, as two factors, with its chance. The first is 0."""
    sizes = np.abs(fit.predictions) / (np.abs(fit.predictions).max() or 1)
    yield (sizes, 0.0), _EVEN
    # What the loss has already allowed for is taken off.
    powers = _POWERS[1 - scale.power != _POWERS] - (1 - scale.power)
    floors, rows = (sizes.min() / 4, np.quantile(sizes, 0.3)), fit.observations
    families = [(np.log(np.hypot(sizes, max(each, _LEAST_SIZE))), powers) for each in floors]
    if np.ptp(precisions := np.log(rows.row_weights / usual)):
        # Errors from a few replicates are small or large by chance, which these powers undo.
        families += [((precisions - precisions.mean()) / 2, _CHANCE_SHARES)] * len(floors)
    for logs, exponents in families:
        for power in exponents:
            yield (logs, power), _WITH_A_POWER / len(families) / len(exponents)
    misses = _ranks(np.abs(fit.residuals) / np.sqrt(usual))
    causes = [rows.row_weights, *(rows.inputs[:, index] for index in columns_of(fit.tree))]
    trends, count = list[Floats](), 0
    for trend in (each for cause in causes for each in _trends(cause)):
        trends = sorted([*trends, trend], key=lambda each: -abs(each @ misses) / each.std())
        trends, count = trends[:_MOST_TRENDS], count + 1
    for trend, ratio in product(trends, _LOG_RATIOS):
        yield (trend, ratio), _OTHERWISE / count / len(_LOG_RATIOS)


def _trends(values: Floats) -> Iterator[Floats]:
    """Yield ways to go along some values, each 1 long: upwards, and from the middle outwards."""
    ranks = _ranks(values)
    for trend in (ranks, np.abs(ranks))[: len(np.unique(ranks)) - 1]:
        yield (trend - trend.mean()) / np.ptp(trend)


def _ranks(values: Floats) -> Floats:
    """Return ranks about 0. Equal values share their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which] - len(values) / 2


def _echo(fit: Fit, variances: Floats) -> Floats:
    """Return the factor of the square-root weights that is the noise itself, as in 1 / target.

    With it in the basis, a change of the constants could cancel the noise, and leave a mere drift.
    Survey weights are in the `variances` too, so dividing by those has already taken them out.
    """
    rows = fit.observations
    if rows.weights is None:
        return np.ones(len(rows.target))
    with np.errstate(all="ignore"):
        factors = [rows.target / fit.predictions, fit.predictions, rows.weights / variances]
        noise, sizes, weights = np.nan_to_num(np.log(np.abs(factors)), posinf=0, neginf=0)
    slope = np.linalg.lstsq(np.column_stack([noise, sizes, np.ones(len(sizes))]), weights)[0][0]
    return np.exp(np.clip(slope * noise / 2, -10, 10))


def _orders(fit: Fit) -> list[Integers]:
    """Return the different orders that the rows were given, and that of a curve's one column."""
    rows, orders = fit.observations, list[Integers]()
    columns = [rows.inputs[:, index] for index in columns_of(fit.tree)]
    amounts = [values for values in columns if not np.isin(values, (0, 1)).all()]
    given = [each for each in (rows.times, rows.sequence) if each is not None]
    for values in (*given, *(amounts if len(amounts) == 1 else ())):
        places = np.unique(values, return_inverse=True)[1]
        is_old = any((places == old).all() or (places == old.max() - old).all() for old in orders)
        if places.max() > 1 and not is_old:
            orders.append(places)
    return orders


def _projected(basis: Floats, places: Integers, link: float, white: float) -> Floats:
    """Return the covariance along `basis` of drifting noise whose variance is 1."""
    totals = np.array([np.bincount(places, column) for column in basis.T]).T
    band = np.array([np.ones(len(totals)), np.full(len(totals), -link)])
    earlier = totals.T @ dtbtrs(band, totals, uplo="L")[0]
    return white * basis.T @ basis + (1 - white) * (earlier + earlier.T - totals.T @ totals)


def _doubts(variances: Floats, chances: Floats) -> Floats:
    logs = np.log(np.maximum(variances, 1e-300))
    return np.average((logs - np.average(logs, 0, chances)) ** 2, 0, chances)
