"""Outliers: isolated values, so far from all others that they alone would decide the formula.

Far values that lie together are data. They may be neighbours along another column, as in a second
regime, or belong to one rare class.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, stdtrit

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.errors import GrossValueWarning, Message, Parameter, Row
from pspunn.formula.fitting import Fit, Observations
from pspunn.formula.tree import columns_of, evaluate
from pspunn.learner import tuning
from pspunn.learner.training import canonical_order, canonical_sign
from pspunn.model.missing_codes import missing_codes

_DEVIATIONS_PER_MEDIAN = 1.4826  # of absolute values, for normal noise
_FEWEST_ON_A_CURVE = 6  # rows: the two ends, a spike, and three that show what is usual


class Outlier(NamedTuple):
    """A suspect value. `input` is None for the target."""

    row: int
    input: int | None


def coded_targets(y: Floats) -> list[Outlier]:
    """Return the targets that are a code for "missing", such as -999."""
    return [Outlier(row, None) for row in np.flatnonzero(np.isin(y, missing_codes(y))).tolist()]


def suspects(inputs: Floats, y: Floats, weights: Floats, has_classes: bool) -> list[Outlier]:
    """Return the isolated values of rows in random order, at most one a row."""
    most, found = _most(len(y)), dict[int, int]()
    for index, values in enumerate(inputs.T if len(y) > tuning.FEWEST_ROWS else ()):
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
        varying = np.flatnonzero(np.ptp(inputs, axis=0))
        few = inputs[np.ix_(rest, varying[: min(len(rest) // 3, tuning.MOST_HINGED)])]
        # A row that is known to be imprecise may be far off.
        shares = np.sqrt(np.minimum(weights[rest] / np.median(weights), 1))
        for residuals in _misses(few, y[rest], most):
            if (rows := _standing_out(residuals * shares, most)).size:
                rows = rest[rows][~_lie_together(rest[rows], residuals[rows] > 0, inputs)]
                outliers += [Outlier(row, None) for row in _without_blanks(rows, inputs, y)]
                break
    return sorted(outliers, key=lambda each: each.row)


def left_by_model(inputs: Floats, y: Floats, residuals: Floats, least: float) -> list[Outlier]:
    """Return the isolated rows that a fitted model misses by far more than all others.

    A line or a power law cannot show these on a curve. Residuals under `least` are rounding.
    """
    if len(residuals) <= tuning.FEWEST_ROWS:
        return []
    residuals = residuals - np.median(residuals)
    deviation = _DEVIATIONS_PER_MEDIAN * np.median(np.abs(residuals)) + least
    rows = _standing_out(residuals / deviation, _most(len(residuals)))
    rows = rows[~_lie_together(rows, residuals[rows] > 0, inputs)]
    return [Outlier(row, None) for row in _without_blanks(rows, inputs, y)]


def of_stated(first: Fit, refit: Callable[[Observations], Fit]) -> tuple[Fit, list[Outlier]]:
    """Return the fit of a stated formula without its outliers, and those. `first` has all rows."""
    rows, used = first.observations, list(columns_of(first.tree))
    inputs, y = rows.inputs[:, used], rows.target
    if first.loss.is_share:  # a share cannot be far off
        return first, []
    # The fit may have bent to a slip, so its residuals are not the only witness.
    found = left_by_model(inputs, y, first.residuals, _rounding(first))
    found += [Outlier(row, None) for row in lone_extreme(inputs, y) if first.is_pinned[row]]
    # Neither the order of the rows nor the target's sign may decide what is suspect.
    signed, weights = y * canonical_sign(y), rows.row_weights
    order = np.random.default_rng(0).permutation(canonical_order(inputs, signed, weights))
    shuffled = suspects(inputs[order], signed[order], weights[order], False)
    found += [each._replace(row=int(order[each.row])) for each in shuffled]
    found = list({each.row: each for each in found}.values())
    while found and len(y) - len(found) > len(first.names):
        places = np.array([each.row for each in found])
        rest = refit(rows.take(np.delete(np.arange(len(y)), places)))
        if not rest.deviance < np.inf:
            break
        if (is_missed := _are_missed(rest, rows.take(places))).all():
            return rest, [Outlier(row, i if i is None else used[i]) for row, i in sorted(found)]
        found = [each for each, is_far in zip(found, is_missed, strict=True) if is_far]
    return first, []


def _are_missed(rest: Fit, new: Observations) -> Booleans:
    """Mark the new rows that neither noise nor the errors of the constants can explain."""
    predictions, sizes = evaluate(rest.tree, new.inputs), np.abs(rest.residuals)
    misses = np.sqrt(rest.loss.deviance(new.target, predictions) * new.row_weights)
    freedom = len(sizes) - len(rest.names)
    spreads = np.sqrt(1 + rest.leverages_of(new))
    deviations = spreads * (np.sqrt(rest.deviance / freedom) + _rounding(rest))
    if not rest.loss.is_positive:  # the noise may grow with the value
        share = _DEVIATIONS_PER_MEDIAN * np.nanmedian(sizes / np.abs(rest.predictions))
        deviations = np.fmax(deviations, share * np.abs(predictions))
    by_chance = -stdtrit(freedom, tuning.CHANCE / 2 / len(sizes))
    is_far = misses > max(tuning.OUTLIER_DEVIATIONS, by_chance) * deviations
    return is_far & (misses > tuning.OUTLIER_LEAD * spreads * sizes.max())


def _rounding(best: Fit) -> float:
    return 1e-6 * float(np.abs(best.predictions * best.roots).max()) + 1e-300


def lone_extreme(inputs: Floats, y: Floats) -> list[int]:
    """Return the row, if any, whose target is further from the others than they are spread."""
    if len(np.unique(y)) <= tuning.FEWEST_ROWS:  # fewer cannot tell it from a steep end
        return []
    row = np.abs(y - np.median(y)).argmax(axis=0, keepdims=True)
    return _without_blanks(row, inputs, y) if np.ptp(y) > 2 * np.ptp(np.delete(y, row)) else []


def _without_blanks(rows: Integers, inputs: Floats, y: Floats) -> list[int]:
    """Drop a reading near 0 at a time or a dose of 0: a curve may rise from there at any speed."""
    starts_at_zero = (inputs.min(axis=0) == 0) & (np.mean(inputs == 0, axis=0) < 1 / 4)
    is_at_start = (inputs[rows][:, starts_at_zero & (inputs.max(axis=0) != 1)] == 0).any(axis=1)
    return rows[~(is_at_start & (np.abs(y[rows]) < np.median(np.abs(y))))].tolist()


def _most(n_rows: int) -> int:
    return max(1, int(tuning.OUTLIER_SHARE * n_rows))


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
    found = [np.zeros(0, np.intp)]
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
        if is_far.any() and len(np.unique(ordered[:-most])) >= tuning.FEWEST_ROWS:
            found.append(rows[len(rows) - most + is_far.argmax() :])
    return np.concatenate(found)


def _misses(inputs: Floats, y: Floats, most: int) -> Iterator[Floats]:
    """Yield the target's residuals, in deviations, from each simple view of the rows in turn."""
    n_values = len(np.unique(y))
    if len(y) > tuning.FEWEST_ROWS <= n_values:
        yield _from_a_law(inputs, y, most)
    # Among many rows, the fitted model does not bend to one, and so shows it.
    is_few = _FEWEST_ON_A_CURVE <= len(y) <= tuning.FEW_ROWS
    for values in inputs.T if is_few and n_values >= min(tuning.FEWEST_ROWS, len(y)) else ():
        for target in (y, np.log(y)) if y.min() > 0 else (y,):
            yield _from_neighbours(values, target, most)


def _from_neighbours(values: Floats, y: Floats, most: int) -> Floats:
    """Return how far the `most` sharpest spikes of a curve are from their neighbours' line.

    No other row can stand out, as a curve may bend sharply: each counts as the worst of the rest.
    """
    order = np.argsort(values, kind="stable")
    x, y, inner = values[order], y[order], np.arange(1, len(y) - 1)
    heights = np.abs(y[inner] - np.median([y[:-2], y[inner], y[2:]], axis=0))
    spikes = np.argsort(-heights, kind="stable")[: min(most, np.count_nonzero(heights))]
    usable = np.delete(np.arange(len(y)), inner[spikes])
    left = usable[np.searchsorted(usable, inner) - 1]
    right = usable[np.searchsorted(usable, inner, "right")]
    spans = x[right] - x[left]
    along = np.divide(x[inner] - x[left], spans, np.full(len(inner), 0.5), where=spans > 0)
    misses = y[inner] - y[left] - along * (y[right] - y[left])
    residuals = np.full(len(y), np.abs(np.delete(misses, spikes)).max())
    if residuals[0] < np.ptp(y[usable[1:-1]]) / 2:  # or the rest is mere scatter, and no curve
        residuals[order[inner[spikes]]] = misses[spikes]
    return residuals / (_DEVIATIONS_PER_MEDIAN * np.median(np.abs(misses)) + 1e-6 * np.ptp(y))


def _from_a_law(inputs: Floats, y: Floats, most: int) -> Floats:
    """Return the residuals of a robust line or power law, whichever fits better."""
    residuals, deviation = _robust_residuals(inputs, y)
    # A mistaken sign or zero must not hide that all other values are positive.
    if np.count_nonzero(y <= 0) <= most:
        logs = np.where(inputs.min(axis=0) > 0, np.log(np.maximum(inputs, 1e-300)), inputs)
        kept, of_logs = y > 0, np.zeros(len(y))
        of_logs[kept], ratio = _robust_residuals(logs[kept], np.log(y[kept]))
        # Such a value is off by at least the whole of any positive prediction.
        off = np.maximum(np.abs(residuals[~kept]), 1 / ratio)
        of_logs[~kept] = -off * (off > tuning.OUTLIER_DEVIATIONS)
        if np.log(ratio) + np.log(y[kept]).mean() < np.log(deviation):
            residuals = of_logs
    return residuals


def _standing_out(residuals: Floats, most: int) -> Integers:
    """Return up to `most` rows whose residuals, in deviations, are far beyond all others."""
    order = np.argsort(-np.abs(residuals), kind="stable")[: most + 1]
    sizes = np.abs(residuals[order])
    # The further the next row lies, the heavier the tail, and the wider its gaps by nature.
    leads = sizes[1:].clip(tuning.OUTLIER_LEAD, 10 * tuning.OUTLIER_LEAD)
    is_cut = (sizes[:-1] > tuning.OUTLIER_DEVIATIONS) & (sizes[:-1] > leads * sizes[1:])
    return order[: np.flatnonzero(is_cut)[-1] + 1 if is_cut.any() else 0]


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


def as_table(values: Sequence[tuple[int, str, float]]) -> pd.DataFrame:
    """Return outliers as an estimator's `gross_values_` gives them."""
    return pd.DataFrame(list(values), columns=["row", "column", "value"])


def outlier_warning(values: Sequence[tuple[int, str, float]], index: pd.Index) -> Warning:
    """Say that rows were left out for these values, each given as (position, column, value)."""
    named = [
        Message("; " if place else "", f"{value:g} in {name!r} at ", Row(row, index[row]))
        for place, (row, name, value) in enumerate(values[:3])
    ]
    more = f"; and {len(values) - 3} more" if len(values) > 3 else ""
    return GrossValueWarning(
        Message(
            f"Left out {len(values)} row(s) with an outlier, far from what the others suggest: ",
            *named,
            f"{more}. Correct them, or pass ",
            Parameter("gross_values", "keep"),
            " to count them.",
        )
    )
