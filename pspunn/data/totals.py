"""Totals and averages in a table's last rows."""

import re

import numpy as np

from pspunn.data.columns import Distinct, read_numbers
from pspunn.data.header import Record
from pspunn.data.spelling import is_word, parse_number
from pspunn.data.table import RawColumn, RawTable
from pspunn.errors import InputError
from pspunn.text import match_key

_FEWEST_ROWS_FOR_ONE_SIGN = 10  # in fewer, a total's label or sum alone may be chance
_SUMMARY = re.compile(
    r"(?i)((?P<total>(grand )?(total[se]?|totaal|sum|summe|somme|suma|gesamt|合计|合計|итого))"
    r"|mean|average|avg|median|min(imum)?|max(imum)?|count|variance|mittelwert"
    r"|sd|std|std?\.? ?dev\.?|standard (deviation|error)):?"
)


def drop_totals(table: RawTable, rows: list[Record], number_columns: set[int]) -> None:
    """Take off the last of `rows`, as long as their labels say that they sum the table up."""
    labels = [next(filter(is_word, cells), "") for _, cells in rows]
    in_block, end = False, len(table.rows)
    while rows:
        (number, cells), label = rows.pop(), labels.pop()
        if number != table.rows[-1] and len(table.rows) == end:
            return
        table.rows = table.rows[table.rows <= number]  # without the blank rows above a total
        is_long, summary = len(table.rows) > _FEWEST_ROWS_FOR_ONE_SIGN, _SUMMARY.fullmatch(label)
        numbers = [
            table.columns[i] for i, c in enumerate(cells) if i in number_columns and parse_number(c)
        ]
        if not summary:
            if is_long and len(numbers) > 1 and all(_sums_up(table, c, True) for c in numbers):
                table.notes.append(f"Row {number} is read as data. Remove it if it is a total.")
            return
        distinct = Distinct.of(table, table.columns[cells.index(label)])
        others = {match_key(distinct.texts[code]) for code in np.unique(distinct.codes[:-1])}
        if match_key(label) in others:
            return  # a category such as "average"
        # A label may be a name, as Max or SD is, unless it stands among numbers or in a block.
        is_total = bool(summary["total"])
        in_block = in_block or bool(labels and _SUMMARY.fullmatch(labels[-1]))
        among_numbers = (cells.index(label) in number_columns or others == {""}) and len(cells) > 1
        agrees = (is_long and (is_total or in_block)) or all(
            _sums_up(table, c, is_total) for c in numbers
        )
        if not (among_numbers or (numbers and agrees)):
            table.notes.append(
                f"Row {number}, {label!r}, is read as data. Remove it if it is a summary."
            )
            return
        table.notes.append(f"Skipped row {number}: a total or an average.")
        table.rows, in_block = table.rows[:-1], not is_total


def _sums_up(table: RawTable, column: RawColumn, is_total: bool) -> bool:
    """Tell whether a column's last value is the total, or the mean, of two or more above it."""
    try:
        values = read_numbers(table, column, notes=[])
    except InputError:
        return False
    last, above = values[-1], values[:-1][~np.isnan(values[:-1])]
    # A mean is often shown with few digits.
    rounding = (
        0 if is_total else 0.5 * 0.1 ** len(np.format_float_positional(last).partition(".")[2])
    )
    summary = above.sum() / (1 if is_total else len(above) or 1)
    return bool(np.count_nonzero(above) > 1 and np.isclose(last, summary, rtol=1e-3, atol=rounding))
