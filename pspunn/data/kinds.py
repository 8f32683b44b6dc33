"""Deciding whether a column holds numbers, categories, or nothing to learn from."""

import re
from dataclasses import dataclass

import pandas as pd

from pspunn.data.categories import read_categories
from pspunn.data.cells import clean, is_date, is_gap, listed, shown
from pspunn.data.numbers import Distinct, plain_numbers, written_numbers
from pspunn.data.table import Column, Table
from pspunn.model.arrays import Floats

_LEADING_ZERO = re.compile(r"\0 *(0\d+) *\0")
_HAS_NUMBER = re.compile(r"(^|\W)\d")
_MOST_NUMERIC_CATEGORIES = 10
_MOST_STRAY_WORDS = 20  # different ones
_MOST_UNITS = 4
_STRAY_SHARE = 0.05
_SAMPLE = 2_000


@dataclass(frozen=True)
class Unusable:
    """A column that cannot be an input. The reason follows the words "it holds"."""

    reason: str


def read_column(
    table: Table, column: Column, *, as_text: bool = False, as_number: bool = False
) -> Floats | pd.Categorical | Unusable:
    """Return a column's values, in the type that the user asked for or that its cells suggest."""
    if as_text or (column.declared == "text" and not as_number):
        return read_categories(table, column, Distinct.of(table.texts(column)), as_written=True)
    cells = table.cells(column)
    as_number = as_number or column.declared == "number"
    code = None if as_number else _code_among(cells)
    if code is None and (values := plain_numbers(table, cells, table.notes)) is not None:
        return values
    distinct = Distinct.of(table.texts(column))
    if code is not None:
        table.notes.append(
            f"Column {shown(column.name)} is read as text, as {shown(code)} looks like a code "
            "(--number overrides this)."
        )
    elif as_number or _holds_numbers(distinct):
        advice = "" if as_number else "For a column of categories, use --text."
        return written_numbers(table, column, distinct, table.notes, advice)
    elif _holds_dates(distinct):
        return Unusable("dates or times")
    else:
        _note_numerals(table, column, distinct)
    return read_categories(table, column, distinct, as_written=False)


def _code_among(cells: list[str] | Floats) -> str | None:
    """Return a cell with a leading zero, if the cells are few or as long as each other."""
    if not isinstance(cells, list):
        return None
    found = _LEADING_ZERO.search("\0" + "\0".join(cells) + "\0")
    if found is None:
        return None
    texts = [text for text in map(clean, set(cells)) if not is_gap(text, among_numbers=True)]
    alike = len(texts) <= _MOST_NUMERIC_CATEGORIES or len(set(map(len, texts))) == 1
    return found[1] if alike and all(map(str.isalnum, texts)) else None


def _present(distinct: Distinct) -> list[int]:
    return [i for i, text in enumerate(distinct.texts) if not is_gap(text, among_numbers=True)]


def _note_numerals(table: Table, column: Column, distinct: Distinct) -> None:
    present = _present(distinct)
    words = [i for i in present if (number := distinct.numbers[i]) is None or number.unit]
    if words and 2 * distinct.counts[words].sum() <= distinct.counts[present].sum():
        table.notes.append(
            f"Column {shown(column.name)} is read as text, as it mixes numbers with "
            f"{listed((distinct.texts[index] for index in words), 3)}."
        )
    elif len(words) > _MOST_NUMERIC_CATEGORIES and all(
        _HAS_NUMBER.search(distinct.texts[index]) for index in words
    ):
        table.notes.append(
            f"Column {shown(column.name)} is read as text, as {shown(distinct.texts[words[0]])} "
            "is not a plain number. If it holds amounts, write just the numbers."
        )


def _holds_dates(distinct: Distinct) -> bool:
    sample = _present(distinct)[:_SAMPLE]
    dates = [index for index in sample if is_date(distinct.texts[index])]
    return bool(distinct.counts[dates].sum() > distinct.counts[sample].sum() / 2)


def _holds_numbers(distinct: Distinct) -> bool:
    """Tell numbers, perhaps with stray words, from categories of which some are numerals."""
    present = _present(distinct)
    numbers = {index: number for index in present if (number := distinct.numbers[index])}
    units = {number.unit for number in numbers.values() if number.unit or any(number[:2])}
    mixed = len(units) > 1 or len(numbers) < len(present)
    few = len(numbers) <= _MOST_NUMERIC_CATEGORIES
    if len(units) > _MOST_UNITS or (few and mixed and any(unit.isalpha() for unit in units)):
        # Such as 1st and 2nd, 4 and 5more, or 4WD and FWD.
        numbers = {index: number for index, number in numbers.items() if not number.unit}
    words = [index for index in present if index not in numbers]
    if not numbers or not words:
        return bool(numbers)
    share = distinct.counts[words].sum() / distinct.counts[present].sum()
    if len(words) > _MOST_STRAY_WORDS:
        return bool(share <= 2 * _STRAY_SHARE)
    if len(numbers) > _MOST_NUMERIC_CATEGORIES:
        return len(numbers) > len(words)
    has_fractions = any(value is None or not value.is_integer() for value, _, _ in numbers.values())
    is_rare = share <= _STRAY_SHARE or distinct.counts[words].sum() == 1
    return bool(share < 0.5 and (is_rare or has_fractions))
