"""Numbers such as -999 that stand for a missing value."""

import re

import numpy as np

from pspunn.arrays import Floats

USUAL_GAPS = ("", "?", "NA", "N/A", "NaN", "nan", "null", "NULL", "None")  # in a file's numbers

_NINES = re.compile(r"-?9{2,}(\.9+)?")
# Well logs; the ends of 16-bit integers; overloads in SCPI; netCDF's and CMIP's fills.
_OTHER_CODES = (-999.25, -32768, -32767, 32767, 65535, 9.9e37, -9.9e37, 9.91e37, 9.96921e36, 1e20)
# These are gaps in new rows even if training had none. 99 and 999 are too often real.
_USUAL_CODES = (-9999.0, -999.0, 9999.0)
_FAR = 10
_NEIGHBOURS = 5
_FIRST_VALUES = 100


def missing_codes(values: Floats) -> tuple[float, ...]:
    """Return those of `values` that are codes for "missing".

    A code is a customary one, such as -999 or 9999, and lies far from the other values: over twice
    as far from zero as any of its sign, and ten times further from them than the nearest few are
    from each other.
    """
    found: list[float] = []
    for sign in (-1, 1):
        extreme = (np.fmax if sign > 0 else np.fmin).reduce(values) if values.size else 0.0
        near = (v for v in values[:_FIRST_VALUES].tolist() if 2 * sign * v > sign * extreme)
        # An ordinary value near the extreme rules out any code, and saves sorting the column.
        if not _is_customary(extreme) or not all(map(_is_customary, near)):
            continue
        distinct, counts = np.unique(sign * values[~np.isnan(values)], return_counts=True)
        start = len(distinct)
        # One code may hide another, as -9999 hides -999.
        while start > 2 and distinct[start - 1] > 0 and _is_customary(sign * distinct[start - 1]):
            start -= 1
            code, nearest = distinct[start], distinct[max(start - _NEIGHBOURS, 0) : start]
            is_apart = code > 2 * nearest[-1] and code - nearest[-1] > _FAR * np.diff(nearest).max()
            may_be_percentage = sign > 0 and code < 100 and counts[start] == 1
            if (nearest[-1] <= 0 or is_apart) and not may_be_percentage:
                found += (sign * distinct[start:]).tolist()
    return tuple(sorted(set(found)))


def usual_codes_beyond(low: float, high: float) -> tuple[float, ...]:
    """Return the usual codes that a column with this range could hardly hold as values."""
    return tuple(
        code for code in _USUAL_CODES if not _FAR * min(low, 0) <= code <= _FAR * max(high, 0)
    )


def _is_customary(value: float) -> bool:
    # Seven digits are all that single precision keeps.
    text = f"{value:.0f}" if abs(value) < 1e15 and value % 1 == 0 else f"{value:.7g}"
    return bool(_NINES.fullmatch(text)) or any(text == f"{code:.7g}" for code in _OTHER_CODES)
