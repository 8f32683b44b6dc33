"""From the errors on held-out rows to the scatter of new rows about their prediction."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from pspunn.arrays import Floats, Integers
from pspunn.model.uncertainty import NORMAL_SCORES, Scatter, Stabiliser

_SHAPE_ROWS = 1_000  # plenty for the three constants of the noise's shape
# From noise that falls as the prediction rises to noise in proportion to it, by the scale's power.
_GROWTHS = {
    1.0: (-0.5, -0.25, 0.25, 0.5, 0.75, 1.0),
    0.5: (-0.5, -0.25, 0.15, 0.3, 0.5),
    0.0: (-0.75, -0.5, -0.3, -0.15, 0.15),
}
_REACHES = (0.02, 0.2, 0.6)  # the share of predictions among which the noise stays level
_PENALTY_OF_GROWTH = 2.5  # in log-likelihood: the best of these shapes gains less by chance
_ROWS_FOR_A_TAIL = 5  # with fewer beyond a quantile, the other rows count for more
_TAIL_DEGREES = 4  # real errors have heavier tails than normal ones


def _noise_shape(errors: Floats, predictions: Floats, counts: Floats, scale: Stabiliser) -> Scatter:
    """Choose how the noise grows, by a Laplace likelihood, which one wild row does not sway."""
    rows = slice(None, None, -(-len(errors) // _SHAPE_ROWS))
    errors, predictions, counts = np.abs(errors[rows]), predictions[rows], counts[rows]
    best, total = Scatter(NORMAL_SCORES), counts.sum()
    if not errors.any():
        return best
    errors, growths = errors / errors.max(), np.array(_GROWTHS.get(scale.power, _GROWTHS[0.5]))
    least_cost = total * np.log(errors @ counts) - _PENALTY_OF_GROWTH
    # The end nearer to 0, so that negating the target mirrors the result.
    nearest = float(min(predictions.min(), predictions.max(), key=abs))
    for origin in (0.0, nearest) if scale.power == 1 else (0.0,):
        distances = np.sort(np.abs(predictions - origin))
        for reach in {float(distances[int(share * len(distances))]) for share in _REACHES} - {0}:
            logs = np.log(Scatter(NORMAL_SCORES, origin, reach, 1.0).sizes(predictions))
            scaled = np.exp(-np.outer(growths, logs)) @ (errors * counts)
            costs = total * np.log(scaled) + growths * (logs @ counts)
            if costs.min() < least_cost:
                least_cost = costs.min()
                best = Scatter(NORMAL_SCORES, origin, reach, float(growths[costs.argmin()]))
    return best


def scatter_of(
    errors: Floats,
    predictions: Floats,
    scale: Stabiliser,
    counts: Floats | None = None,
    groups: Integers | None = None,
    *,
    optimism: float = 0.0,
    n_constants: int | None = None,
) -> Scatter:
    """Return the scatter of rows that have these errors on `scale`.

    Parameters
    ----------
    counts : ndarray, optional
        Survey weights, which add up to the number of equal rows that they are worth.
    optimism : float
        How many rows' worth of error a search hid, by choosing the form on these same rows.
    n_constants : int, optional
        Given for a formula that was stated beforehand. Where its rows are too few to show a
        quantile, that is Student's, as in a textbook.
    """
    counts = np.ones(len(errors)) if counts is None else counts
    shape = _noise_shape(errors, predictions, counts, scale)
    sizes = shape.sizes(predictions)
    errors = errors / sizes
    worth = counts.sum() / _design_effect(errors, counts, groups)
    degrees = None if n_constants is None else max(worth - n_constants, 1)
    quantiles = _quantiles(errors, counts, worth, degrees) * (1 + optimism / worth)
    rounding = 1e-12 * np.median(np.abs(predictions) * scale.slope(predictions) / sizes)
    return replace(shape, quantiles=quantiles + rounding * NORMAL_SCORES)


def _design_effect(errors: Floats, counts: Floats, groups: Integers | None) -> float:
    """Return how many rows are worth one, where those of a group err alike."""
    if groups is None or not errors.any():
        return 1.0
    shares = counts * errors / np.abs(errors).max()
    return max(float(np.square(np.bincount(groups, shares)).sum() / (shares @ shares)), 1.0)


def _quantiles(errors: Floats, counts: Floats, worth: float, degrees: float | None) -> Floats:
    """Return a quantile for each of `NORMAL_SCORES`, from rows that are `worth` so many."""
    tails = ndtr(-np.abs(NORMAL_SCORES))
    # The i-th of n values has a new one below it with the chance i / (n + 1).
    ends = 1 / (worth + 1)

    def beyond(values: Floats, shares: Floats) -> Floats:
        order = np.argsort(values)
        above = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
        return np.interp(1 - shares, 0.5 + (above - 0.5) * (1 - ends), values[order])

    def further(shares: Floats, last: float) -> Floats:
        """Go on past the last row as Student's t does."""
        degrees, last = np.clip(worth - 1, 1, _TAIL_DEGREES), min(last, 0.25)
        return np.maximum(stdtrit(degrees, shares) / stdtrit(degrees, last), 1)

    if degrees is None:
        either = beyond(np.abs(errors), 2 * tails) * further(tails, ends / 2)
    else:
        either = -stdtrit(degrees, tails) * np.sqrt(np.average(errors**2, weights=counts))
    own = np.where(NORMAL_SCORES > 0, beyond(errors, tails), beyond(-errors, tails))
    trust = tails * worth / (tails * worth + _ROWS_FOR_A_TAIL)
    sizes = np.maximum(trust * own * further(tails, ends) + (1 - trust) * either, 0)
    middle = len(sizes) // 2
    lower, upper = (
        np.maximum.accumulate(half) for half in (sizes[:middle][::-1], sizes[middle + 1 :])
    )
    return np.concatenate([-lower[::-1], [0.0], upper])
