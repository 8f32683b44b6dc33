"""Slips: a few values so far from all others that they alone would decide the formula."""

from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning

_DEVIATIONS_PER_MEDIAN = 1.4826  # of absolute values, for normal noise


class Slip(NamedTuple):
    """A suspect value. `input` is None for the target."""

    row: int
    input: int | None


def suspects(inputs: Floats, y: Floats | None, rng: np.random.Generator) -> list[Slip]:
    """Return the values to set aside, at most one a row. `y` is a regressor's target."""
    if len(inputs) < tuning.FEWEST_ROWS_FOR_SLIPS:
        return []
    most = max(1, int(tuning.SLIP_SHARE * len(inputs)))
    slips = {row: i for i in range(inputs.shape[1]) for row in _far_values(inputs[:, i], most)}
    # So many far values are the table's nature.
    found = [Slip(int(row), i) for row, i in slips.items()] if len(slips) <= 2 * most else []
    found = list({slip.row: slip for slip in found + _codes(inputs, y)}.values())
    if y is not None:
        rest = np.delete(np.arange(len(y)), [slip.row for slip in found])
        varying = np.flatnonzero(np.ptp(inputs, axis=0))
        few = inputs[np.ix_(rest, varying[: min(len(rest) // 3, tuning.MOST_PLAIN_EXPONENTS)])]
        found += [Slip(int(rest[row]), None) for row in _far_targets(few, y[rest], most, rng)]
    return sorted(found, key=lambda slip: slip.row)


def _codes(inputs: Floats, y: Floats | None) -> list[Slip]:
    """Return the far values that stand for a gap, such as -999. They can fill many rows."""
    found: list[Slip] = []
    columns: list[tuple[int | None, Floats]] = list(enumerate(inputs.T))
    for i, values in columns + ([] if y is None else [(None, y)]):
        for code in {values.min(), values.max()}:
            if set(f"{abs(code):.15g}") - {"."} != {"9"}:
                continue
            is_code = values == code
            rest = np.unique(values[~is_code])
            if (
                is_code.mean() <= tuning.CODE_SHARE
                and len(rest) >= tuning.FEWEST_VALUES_FOR_SLIPS
                and np.abs(rest - code).min() > tuning.CODE_GAP * np.ptp(rest)
            ):
                found += [Slip(row, i) for row in np.flatnonzero(is_code).tolist()]
    return found if len({slip.row for slip in found}) <= len(inputs) / 2 else []


def _far_values(values: Floats, most: int) -> Integers:
    """Return up to `most` rows beyond a gap that dwarfs the range of all other values."""
    order = np.argsort(values, kind="stable")
    found = [np.zeros(0, np.intp)]
    for rows, side in ((order, 1), (order[::-1], -1)):
        ordered = values[rows] * side
        edges, beyond = ordered[-most - 1 : -1], ordered[-most:]
        is_far = beyond - edges > tuning.SLIP_GAP * (edges - ordered[most])
        if values.min() > 0:  # a column that spans decades has wide gaps at its top by nature
            logs = np.log(values[rows]) * side
            span = logs[-most - 1 : -1] - logs[most]
            gaps = logs[-most:] - logs[-most - 1 : -1]
            is_wide = gaps > np.maximum(span, np.log(tuning.SLIP_GAP))
            # An even spread from zero has wide gaps at its foot, so there it takes twice as much.
            is_tiny = gaps / 2 > np.maximum(span, np.log(tuning.SLIP_GAP))
            is_far = is_far & (is_wide | (span < np.log(2))) | (is_tiny & (side < 0))
        if is_far.any() and len(np.unique(ordered[:-most])) >= tuning.FEWEST_VALUES_FOR_SLIPS:
            found.append(rows[len(rows) - most + is_far.argmax() :])
    return np.concatenate(found)


def _far_targets(inputs: Floats, y: Floats, most: int, rng: np.random.Generator) -> Integers:
    """Return the rows that stand alone under the better of a robust line and power law."""
    none = np.zeros(0, np.intp)
    if len(np.unique(y)) < tuning.FEWEST_VALUES_FOR_SLIPS:
        return none
    fits = [(*_robust_misses(inputs, y, rng), 0.0)]
    # A code such as -999 or 0 must not hide that all other values are positive.
    if np.count_nonzero(y <= 0) <= most:
        logs = np.where(inputs.min(axis=0) > 0, np.log(np.maximum(inputs, 1e-300)), inputs)
        kept = y > 0
        misses, spread = np.zeros(len(y)), 0.0
        misses[kept], spread = _robust_misses(logs[kept], np.log(y[kept]), rng)
        # Such a value is off by at least the whole of any positive prediction.
        off = np.maximum(fits[0][0][~kept], 1 / spread)
        misses[~kept] = off * (off > tuning.SLIP_DEVIATIONS)
        fits.append((misses, spread, float(np.log(y[kept]).mean())))
    misses = min(fits, key=lambda fit: np.log(fit[1]) + fit[2])[0]
    order = np.argsort(-misses, kind="stable")[: most + 1]
    sizes = misses[order]
    # The further the next row lies, the heavier the tail, and the wider its gaps by nature.
    leads = sizes[1:].clip(tuning.SLIP_LEAD, tuning.WIDEST_LEAD)
    is_cut = (sizes[:-1] > tuning.SLIP_DEVIATIONS) & (sizes[:-1] > leads * sizes[1:])
    return order[: np.flatnonzero(is_cut)[-1] + 1] if is_cut.any() else none


def _robust_misses(inputs: Floats, y: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Return each row's distance from a reweighted linear fit in deviations, and that deviation."""
    centred = inputs - np.median(inputs, axis=0)
    design = np.column_stack([centred / (np.abs(centred).max(axis=0) + 1e-300), np.ones(len(y))])
    y = y - np.median(y)
    least = tuning.PRECISION * 1e3 * np.quantile(np.abs(y), 0.9) + 1e-300
    rows = rng.permutation(len(y))[: tuning.SEARCH_ROWS]
    misses = np.abs(y[rows])
    for _ in range(tuning.ROBUST_STEPS):
        spread = _DEVIATIONS_PER_MEDIAN * np.median(misses) + least
        roots = 1 / np.sqrt(1 + np.square(np.minimum(misses / (3 * spread), 1e100)))  # Cauchy's
        slopes = np.linalg.lstsq(design[rows] * roots[:, None], y[rows] * roots)[0]
        misses = np.abs(y[rows] - design[rows] @ slopes)
    spare = max(1 - design.shape[1] / len(rows), 0.1)
    spread = (_DEVIATIONS_PER_MEDIAN * np.median(misses) + least) / spare
    return np.abs(y - design @ slopes) / spread, float(spread)


def misses(predictions: Floats, y: Floats) -> Floats:
    """Return how far off each prediction is: as a difference, and as the logarithm of a ratio."""
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(np.abs(np.log(predictions / y)), nan=np.inf, posinf=np.inf)
    return np.array([np.abs(predictions - y), ratios])
