"""Suspects: isolated values that may be slips. `outliers` decides which of them are.

Far values that lie together are data. They may be neighbours along another column, as in a second
regime, or belong to one rare class.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import MOST_LEVERAGE
from pspunn.learner import tuning
from pspunn.learner.slips import MISPLACED, slip_cost, student_cost

_DEVIATIONS_PER_MEDIAN = 1.4826  # of absolute values, for normal noise
_FEWEST_ROWS = 4  # a level, a slip, and two rows to show the noise
_MOST_COSINES = 32  # with more rows than twice that, a fit shows a slip
_DEGREE = 3  # a higher one would bend to a slip in the last row


class Outlier(NamedTuple):
    """A suspect value. `input` is None for the target."""

    row: int
    input: int | None


def suspects(inputs: Floats, y: Floats, weights: Floats, has_classes: bool) -> list[Outlier]:
    """Return the isolated values of rows in random order, at most one a row."""
    most, found = _most(len(y)), dict[int, int]()
    # On fewer rows, only a regression's fit can confirm a far value.
    is_enough = len(y) > (tuning.FEWEST_ROWS if has_classes else _FEWEST_ROWS)
    for index, values in enumerate(inputs.T if is_enough else ()):
        rows = _far_values(values, most)
        if has_classes:
            rows = rows[~_agree_with_class(rows, values, y)]
        else:
            rows = rows[~_lie_together(rows, values[rows] > np.median(values), y[:, None])]
        found |= dict.fromkeys(rows.tolist(), index)
    # So many far values are the table's nature.
    outliers = [Outlier(*each) for each in found.items()] if len(found) <= 2 * most else []
    if not has_classes:
        rest = np.delete(np.arange(len(y)), [each.row for each in outliers])
        varying = np.flatnonzero(np.ptp(inputs, axis=0))[: tuning.MOST_HINGED]
        # A row that is known to be imprecise may be far off.
        shares = np.sqrt(np.minimum(weights[rest] / np.median(weights), 1))
        rows = rest[_far_targets(inputs[np.ix_(rest, varying)], y[rest], shares)]
        outliers += [Outlier(row, None) for row in rows.tolist()]
    return sorted(outliers, key=lambda each: each.row)


def left_by_model(inputs: Floats, residuals: Floats, least: float) -> list[Outlier]:
    """Return the isolated rows that a fitted model misses by far more than all others.

    A line or a power law cannot show these on a curve. Residuals under `least` are rounding.
    """
    if len(residuals) <= tuning.FEWEST_ROWS:
        return []
    residuals = residuals - np.median(residuals)
    deviation = _DEVIATIONS_PER_MEDIAN * np.median(np.abs(residuals)) + least
    return [Outlier(row, None) for row in _far_rows(residuals / deviation, inputs)[0].tolist()]


def _most(n_rows: int) -> int:
    return max(1, int(tuning.OUTLIER_SHARE * n_rows))


def _most_targets(n_rows: int) -> int:
    """Return more than `_most` for a short table, as a fit will test each of these suspects."""
    return max(_most(n_rows), min(n_rows // tuning.FEWEST_ROWS, tuning.BEAM))


def _lie_together(rows: Integers, sides: Booleans, others: Floats) -> Booleans:
    """Mark those of `rows` that, with more on the same side, crowd a stretch of another column."""
    is_together = np.zeros(len(rows), bool)
    for values in others.T if len(rows) > 1 else ():
        ordered = np.sort(values)
        for members in (np.flatnonzero(sides), np.flatnonzero(~sides)):
            members = members[np.argsort(values[rows[members]], kind="stable")]
            starts = np.searchsorted(ordered, values[rows[members]], "left")
            ends = np.searchsorted(ordered, values[rows[members]], "right")
            for more in 2 ** np.arange(int(np.log2(max(len(members) - 1, 0.5))) + 1):
                shares = (ends[more:] - starts[:-more]) / len(values)
                chances = bdtrc(more - 1, len(members) - 1, shares) * (len(members) - more)
                is_crowded = chances * others.shape[1] < tuning.CHANCE
                # On a curve, rows side by side agree however few there are.
                if others.shape[1] == 1:
                    is_crowded |= ends[more:] - starts[:-more] == more + 1
                is_together[members] |= np.convolve(is_crowded, np.ones(more + 1)) > 0
    return is_together


def _agree_with_class(rows: Integers, values: Floats, labels: Floats) -> Booleans:
    """Mark those of `rows` whose class has too many of them for chance, or is extreme there too."""
    agrees = np.zeros(len(rows), bool)
    for label in np.unique(labels[rows]):
        is_own, own = labels[rows] == label, values[labels == label]
        chance = bdtrc(is_own.sum() - 1, len(rows), len(own) / len(labels))
        is_typical = len(own) <= 2 * is_own.sum()
        agrees[is_own] = is_typical or (is_own.sum() > 1 and chance < tuning.CHANCE)
    return agrees


def _far_values(values: Floats, most: int) -> Integers:
    """Return up to `most` rows beyond a gap that dwarfs the range of all other values."""
    order, gap = np.argsort(values, kind="stable"), tuning.OUTLIER_DEVIATIONS
    found, n_usual = [np.zeros(0, np.intp)], min(tuning.FEWEST_ROWS, len(values) - most)
    for rows, side in ((order, 1), (order[::-1], -1)):
        ordered = values[rows] * side
        edges, beyond = ordered[-most - 1 : -1], ordered[-most:]
        is_far = beyond - edges > gap * (edges - ordered[most])
        if values.min() > 0:  # a column that spans decades has wide gaps at its top by nature
            logs = np.log(values[rows]) * side
            span = logs[-most - 1 : -1] - logs[most]
            gaps = logs[-most:] - logs[-most - 1 : -1]
            is_wide = gaps > np.maximum(span, np.log(gap))
            # An even spread from zero has wide gaps at its foot, so there it takes twice as much.
            is_tiny = gaps / 2 > np.maximum(span, np.log(gap))
            is_far = is_far & (is_wide | (span < np.log(2))) | (is_tiny & (side < 0))
        if is_far.any() and len(np.unique(ordered[:-most])) >= n_usual:
            found.append(rows[len(rows) - most + is_far.argmax() :])
    return np.concatenate(found)


def _far_targets(inputs: Floats, y: Floats, shares: Floats) -> Integers:
    """Return the rows whose targets are suspect."""
    rows = agreeing = np.zeros(0, np.intp)
    if len(np.unique(y)) < np.clip(len(y) - 2, _FEWEST_ROWS, tuning.FEWEST_ROWS):
        return rows
    y = y * np.sign(np.median(y) or 1.0)  # for its logarithm
    if (most := _most_targets(len(y))) > 1:
        rows, agreeing = _far_rows(_from_a_law(inputs[:, : len(y) // 3], y, most) * shares, inputs)
    # Among many rows, the fitted model does not bend to one, and so shows it.
    if not rows.size and len(y) <= tuning.FEW_ROWS:
        rows = np.setdiff1d(_off_the_curve(inputs, y / np.abs(y).max(), shares), agreeing)
    return rows


def _off_the_curve(inputs: Floats, y: Floats, shares: Floats) -> Integers:
    """Return the row, if any, that is shorter to describe as a slip than as a point of a curve.

    The curves are polynomials, on plain and logarithmic axes. A line through the neighbours would
    not do, as the first and last rows have them on one side only.
    """
    whole, apart, is_positive = np.inf, np.full(len(y), np.inf), y > 0
    for design in _designs(inputs):
        basis = _basis(design, shares)
        lengths = [_lengths(basis, y, shares, is_log=False)]
        if is_positive.all():
            lengths.append(_lengths(basis, y, shares, is_log=True))
        elif is_positive.sum() == len(y) - 1 >= _FEWEST_ROWS:
            # A mistaken sign or zero must not hide that all other values are positive.
            others = _basis(design[is_positive], shares[is_positive])
            nats = _lengths(others, y[is_positive], shares[is_positive], is_log=True)[0]
            nats += np.log(y[is_positive].min() - y.min())
            if y.min():
                nats = min(nats, _lengths(basis, np.abs(y), shares, is_log=True)[0])
            lengths.append((np.inf, np.where(is_positive, np.inf, slip_cost(nats, len(y)))))
        for with_all, without in lengths:
            whole, apart = min(whole, with_all), np.minimum(apart, without)
    # The search may find a curve that suits the other rows clearly better than these do.
    return np.flatnonzero(apart == apart.min())[: int(apart.min() < whole + tuning.CLEARLY_SHORTER)]


def _designs(inputs: Floats) -> Iterator[Floats]:
    """Yield the rising powers of each column and of all, plain and logarithmic, and cosines."""
    for view in (inputs, _logarithms(inputs)):
        view = (view - view.min(axis=0)) / (np.ptp(view, axis=0) + 1e-300) - 0.5
        for part in [*view.T[:, :, None], *[view] * (view.shape[1] != 1)]:
            yield np.hstack([np.ones((len(view), 1)), *(part ** (k + 1) for k in range(_DEGREE))])
    if inputs.shape[1] == 1:  # a curve may have a peak that no such power follows
        places = np.unique(inputs, return_inverse=True)[1].reshape(-1, 1) + 0.5
        count = min(int(places.max()) // 2 + 1, _MOST_COSINES)
        yield np.cos(np.pi * places / (places.max() + 0.5) * np.arange(count))


def _logarithms(inputs: Floats) -> Floats:
    return np.where(inputs.min(axis=0) > 0, np.log(np.maximum(inputs, 1e-300)), inputs)


def _basis(design: Floats, roots: Floats) -> Floats:
    """Return orthonormal columns for the first ones of `design`, with three rows to spare."""
    design = design[:, : len(design) - 3] * roots[:, None]
    basis, triangle = np.linalg.qr(design)
    is_new = np.abs(np.diag(triangle)) > 1e-9
    return basis if is_new.all() else np.linalg.qr(design[:, is_new])[0]


def _lengths(basis: Floats, y: Floats, roots: Floats, is_log: bool) -> tuple[float, Floats]:
    """Return the nats of the rows, and of them with each as a slip, by the best first columns."""
    n_rows, target = len(y), np.log(y) if is_log else y
    residuals = (target * roots)[:, None] - np.cumsum(basis * (target * roots @ basis), axis=1)
    leverages = np.cumsum(basis**2, axis=1)
    held_out = residuals / np.maximum(1 - leverages, 1e-9)
    counts, totals = np.arange(1, basis.shape[1] + 1), np.square(residuals).sum(axis=0)
    jacobians = target * is_log - np.log(roots)

    def length(totals: Floats, n_rows: int) -> tuple[Floats, Floats]:
        variances = (np.maximum(totals, 0) + 1e-12 * totals[..., :1] + 1e-300) / (n_rows - counts)
        each = 1 + np.log1p(totals[..., :1] / counts / variances) / 2  # as in gMDL
        return n_rows / 2 * np.log(variances) + counts * each, variances

    others, variances = length(totals - residuals * held_out, n_rows - 1)
    misses, spreads = held_out / roots[:, None], np.sqrt(variances / np.fmax(1 - leverages, 1e-9))
    misses = y[:, None] * np.expm1(np.minimum(-misses, 700)) if is_log else misses
    costs = np.log(np.abs(misses)) - jacobians[:, None]
    for factor in (each for each in MISPLACED if each > 0 or not is_log):
        shifts = (-np.log(factor) if is_log else y / factor - y) * roots
        nats = student_cost((held_out + shifts[:, None]) / spreads, n_rows - 1 - counts)
        costs = np.fmin(costs, nats + np.log(spreads * (1 if is_log else abs(factor))))
    apart = others + slip_cost(costs, n_rows)
    is_far = held_out**2 > tuning.OUTLIER_DEVIATIONS**2 * variances
    apart[~is_far | np.isnan(apart)] = np.inf
    # A power that one row has to itself does not explain it.
    whole = length(totals, n_rows)[0][leverages.max(axis=0) < MOST_LEVERAGE].min(initial=np.inf)
    return whole + jacobians.sum(), apart.min(axis=1) + jacobians.sum()


def _from_a_law(inputs: Floats, y: Floats, most: int) -> Floats:
    """Return the residuals of a robust line or power law, whichever fits better."""
    residuals, deviation = _robust_residuals(inputs, y)
    # A mistaken sign or zero must not hide that all other values are positive.
    if np.count_nonzero(y <= 0) <= most:
        kept, of_logs = y > 0, np.zeros(len(y))
        of_logs[kept], ratio = _robust_residuals(_logarithms(inputs)[kept], np.log(y[kept]))
        # Such a value is off by at least the whole of any positive prediction.
        off = np.maximum(np.abs(residuals[~kept]), 1 / ratio)
        of_logs[~kept] = -off * (off > tuning.OUTLIER_DEVIATIONS)
        if np.log(ratio) + np.log(y[kept]).mean() < np.log(deviation):
            residuals = of_logs
    return residuals


def _far_rows(residuals: Floats, inputs: Floats) -> tuple[Integers, Integers]:
    """Return the few rows that are far beyond all others: the isolated, and those that agree.

    The residuals are in deviations.
    """
    order = np.argsort(-np.abs(residuals), kind="stable")[: _most_targets(len(residuals)) + 1]
    sizes = np.abs(residuals[order])
    # The further the next row lies, the heavier the tail, and the wider its gaps by nature.
    leads = sizes[1:].clip(tuning.OUTLIER_LEAD, 10 * tuning.OUTLIER_LEAD)
    is_cut = (sizes[:-1] > tuning.OUTLIER_DEVIATIONS) & (sizes[:-1] > leads * sizes[1:])
    rows = order[: np.flatnonzero(is_cut)[-1] + 1 if is_cut.any() else 0]
    agrees = _lie_together(rows, residuals[rows] > 0, inputs)
    agrees[:1] &= not is_cut[0]  # one that dwarfs its neighbours does not agree with them
    return rows[~agrees], rows[agrees]


def _robust_residuals(inputs: Floats, y: Floats) -> tuple[Floats, float]:
    """Return the residuals of a reweighted linear fit in deviations, and that deviation."""
    centred = inputs - np.median(inputs, axis=0)
    design = np.column_stack([centred / (np.abs(centred).max(axis=0) + 1e-300), np.ones(len(y))])
    y = y - np.median(y)
    least = 1e-6 * np.quantile(np.abs(y), 0.9) + 1e-300
    some, target = design[: tuning.SEARCH_ROWS], y[: tuning.SEARCH_ROWS]
    sizes = np.abs(target)
    for _ in range(tuning.STEPS):
        deviation = _DEVIATIONS_PER_MEDIAN * np.median(sizes) + least
        roots = 1 / np.sqrt(1 + np.square(np.minimum(sizes / (3 * deviation), 1e100)))  # Cauchy's
        slopes = np.linalg.lstsq(some * roots[:, None], target * roots)[0]
        sizes = np.abs(target - some @ slopes)
    deviation = (_DEVIATIONS_PER_MEDIAN * np.median(sizes) + least) / (
        1 - some.shape[1] / (len(some) + 1)
    )
    return (y - design @ slopes) / deviation, float(deviation)
