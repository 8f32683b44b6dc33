"""From the misses on left-out rows to the scatter of new rows about their prediction."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from pspunn.arrays import Floats
from pspunn.model.product import ProductNetwork
from pspunn.model.uncertainty import NORMAL_SCORES, RULERS, Scatter
from pspunn.uncertainty.evidence import Evidence

_MOST_ROWS = 10_000  # pin the coverage of a 90% interval to a third of a percent
_SHAPE_ROWS = 1_000  # plenty for the three numbers of the noise's shape
# On each ruler, from noise that falls as the prediction rises to noise in proportion to it.
_GROWTHS = {
    "squared": (-0.5, -0.25, 0.25, 0.5, 0.75, 1.0),
    "relative": (-0.75, -0.5, -0.3, -0.15, 0.15),
    "poisson": (-0.5, -0.25, 0.15, 0.3, 0.5),
}
_REACHES = (0.02, 0.2, 0.6)  # the share of predictions among which the noise stays level
_PRICE_OF_GROWTH = 2.5  # in log-likelihood: the best of these shapes gains less by chance
_ROWS_FOR_A_TAIL = 5  # with fewer beyond a quantile, the other tail's rows count for more
_TAIL_DEGREES = 4  # real misses have heavier tails than normal ones
_MOST_LEVERAGE = 0.9
_ROUNDING = 1e-9


def scatter_of(evidence: Evidence, loss: str, n_chosen: int) -> Scatter:
    """Return the scatter of a network whose search chose `n_chosen` exponents or units."""
    rows, to = evidence.at_most(_MOST_ROWS), RULERS[loss].to
    misses = to(rows.target) - to(rows.left_out)
    shape = _likeliest_shape(evidence.at_most(_SHAPE_ROWS), loss)
    sizes = shape.sizes(rows.left_out)
    misses, counts = misses / sizes, rows.counts
    worth = counts.sum() / _design_effect(rows, misses)
    quantiles = _quantiles(misses, counts, worth)
    # A left-out row still helped to choose the form. That flatters by about the logarithm of the
    # number of ways to choose so many of the inputs.
    flattery = n_chosen * (1 + np.log(max(rows.inputs.shape[1] / max(n_chosen, 1), 1)))
    quantiles *= 1 + flattery / (worth * len(evidence.target) / len(misses))
    least = _ROUNDING * np.median(np.abs(to(rows.target)) / sizes + (loss == "relative"))
    return replace(shape, quantiles=quantiles + least * NORMAL_SCORES)


def left_out_by_leverage(network: ProductNetwork, inputs: Floats, target: Floats) -> Evidence:
    """Return the evidence for a network that a swarm fitted, which left no row out."""
    rows = Evidence(inputs, target, np.ones(len(target)), None, target).at_most(_MOST_ROWS)
    units = np.column_stack([network.units(rows.inputs), np.ones(len(rows.target))])
    own = np.square(np.linalg.qr(units)[0]).sum(axis=1) * len(rows.target) / len(target)
    leverages = np.minimum(own + network.n_exponents / len(target), _MOST_LEVERAGE)
    misses = rows.target - network.outputs(rows.inputs)[:, 0]
    return replace(rows, left_out=rows.target - misses / (1 - leverages))


def _likeliest_shape(rows: Evidence, loss: str) -> Scatter:
    """Choose how the noise grows, by a Laplace likelihood, which one wild row does not sway."""
    to, counts, total = RULERS[loss].to, rows.counts, rows.counts.sum()
    misses = np.abs(to(rows.target) - to(rows.left_out))
    best, growths = Scatter(NORMAL_SCORES), np.array(_GROWTHS[loss])
    if not misses.any():
        return best
    misses /= misses.max()
    least_cost = total * np.log(misses @ counts) - _PRICE_OF_GROWTH
    for origin in (0.0, float(rows.left_out.min()))[: 1 + (loss == "squared")]:
        distances = np.sort(np.abs(rows.left_out - origin))
        for reach in {float(distances[int(share * len(distances))]) for share in _REACHES} - {0}:
            logs = np.log(Scatter(NORMAL_SCORES, origin, reach, 1.0).sizes(rows.left_out))
            scaled = np.exp(-np.outer(growths, logs)) @ (misses * counts)
            costs = total * np.log(scaled) + growths * (logs @ counts)
            if costs.min() < least_cost:
                least_cost = costs.min()
                best = Scatter(NORMAL_SCORES, origin, reach, float(growths[costs.argmin()]))
    return best


def _design_effect(rows: Evidence, misses: Floats) -> float:
    """Return how many rows are worth one, where those of a group miss alike."""
    if rows.groups is None or not misses.any():
        return 1.0
    pulls = rows.counts * misses / np.abs(misses).max()
    return max(float(np.square(np.bincount(rows.groups, pulls)).sum() / (pulls @ pulls)), 1.0)


def _quantiles(misses: Floats, counts: Floats, worth: float) -> Floats:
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

    either = beyond(np.abs(misses), 2 * tails) * further(tails, ends / 2)
    own = np.where(NORMAL_SCORES > 0, beyond(misses, tails), beyond(-misses, tails))
    trust = tails * worth / (tails * worth + _ROWS_FOR_A_TAIL)
    sizes = np.maximum(trust * own * further(tails, ends) + (1 - trust) * either, 0)
    middle = len(sizes) // 2
    lower, upper = (
        np.maximum.accumulate(half) for half in (sizes[:middle][::-1], sizes[middle + 1 :])
    )
    return np.concatenate([-lower[::-1], [0.0], upper])
