"""A formula's constants with their intervals, for the exports that tabulate them."""

import math
from typing import NamedTuple

from pspunn.export.notation import decimal
from pspunn.export.rounding import rounded
from pspunn.model.fitted import ProductModel

LEVEL = 0.95


class ConstantRow(NamedTuple):
    """A constant, with NaN for what is not known of it.

    A rounded number, such as the 2 of ``x^2``, has no name in the formula, and so is described.
    """

    name: str
    is_named: bool
    value: float
    std_error: float = math.nan
    low: float = math.nan
    high: float = math.nan
    note: str = ""


def constant_rows(model: ProductModel) -> list[ConstantRow]:
    """Return each constant of the formula in the order of reading, as `summary` has it.

    Its rounded numbers follow.
    """
    known, constants = {}, model.formula.constants
    if model.uncertainty:
        from pspunn.uncertainty.summary import summary_of  # SciPy is slow to import

        rows = summary_of(model, LEVEL).itertuples()
        known = {
            row.name: (row.estimate, row.std_error, row.low, row.high, row.note) for row in rows
        }
    named = [
        ConstantRow(name, True, *known.pop(name, (value,))) for name, value in constants.items()
    ]
    return named + [ConstantRow(name, False, *cells) for name, cells in known.items()]


def shown_in_interval(value: float, low: float, high: float, fewest: int = 4) -> str:
    """Write `value` with the digits that show the width of its interval to about two."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else str(value)
    digits = fewest
    if value and 0 < high - low < math.inf:
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(high - low)) + 2
    return decimal(rounded(value, min(max(digits, fewest), 15)))
