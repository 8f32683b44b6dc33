"""Reading a column as numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pspunn.data.cells import (
    SPREADSHEET_ERRORS,
    Number,
    clean,
    is_gap,
    parse_number,
    proven_marks,
    row_list,
    shown,
)
from pspunn.data.table import Column, Table
from pspunn.errors import InputError
from pspunn.model.arrays import Floats, Integers

_USUAL_GAPS = dict.fromkeys(("", "?", "NA", "N/A", "null", "NULL", "None"), "nan")
_ASK_FOR_MARK = "Pass --decimal , or --decimal . to name the decimal mark."


@dataclass
class Distinct:
    """A column as its different cleaned texts, in order of appearance, and each row's index."""

    texts: list[str]
    codes: Integers

    @classmethod
    def of(cls, cells: list[str]) -> "Distinct":
        """Find the different texts in `cells`."""
        codes, written = pd.factorize(np.array(cells, dtype=object))
        merged, texts = pd.factorize(np.array([clean(text) for text in written], dtype=object))
        return cls(texts.tolist(), merged[codes])

    @cached_property
    def counts(self) -> Integers:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def numbers(self) -> list[Number | None]:
        """Each text as a number, if it is one."""
        return [parse_number(text) for text in self.texts]

    def first_row(self, index: int) -> int:
        """Return the first data row that holds the text at `index`."""
        return int(np.argmax(self.codes == index))


def read_numbers(table: Table, column: Column, notes: list[str], advice: str = "") -> Floats:
    """Return a column's numbers, with NaN for gaps, or name the first cell that is not one."""
    cells = table.cells(column)
    values = plain_numbers(table, cells, notes)
    if values is None:
        values = written_numbers(table, column, Distinct.of(table.texts(column)), notes, advice)
    return values


def plain_numbers(table: Table, cells: list[str] | Floats, notes: list[str]) -> Floats | None:
    """Convert a column of ordinary numbers at once. Return None if it needs a closer look."""
    if not isinstance(cells, list):
        return None if np.isinf(cells).any() else cells.astype(np.float64)
    joined = "\0".join(cells)
    known = {table.decimal.given} if table.decimal.given else table.decimal.seen
    commas = known == {","} and "," in joined
    points_in_doubt = known != {"."} and ("," in known or table.decimal.semicolons)
    if "_" in joined or ("." in joined and (commas or points_in_doubt)):
        return None
    if commas:
        cells = joined.replace(",", ".").split("\0")
    values = _floats(cells)
    if values is None:  # looking every cell up is slow, so it is done only now
        values = _floats(map(_USUAL_GAPS.get, cells, cells))
    if values is None or np.isinf(values).any():
        return None
    if commas:
        _note_mark(notes, ",")
    return values


def _floats(cells: Iterable[str]) -> Floats | None:
    try:
        return np.fromiter(map(float, cells), np.float64)
    except ValueError:
        return None


def written_numbers(
    table: Table, column: Column, distinct: Distinct, notes: list[str], advice: str = ""
) -> Floats:
    """Convert numbers with separators, signs or units, or name the first cell that is not one."""

    def refuse(index: int, problem: str) -> InputError:
        text = shown(distinct.texts[index])
        return table.error_at(distinct.first_row(index), column, f"{text} {problem}".rstrip())

    numbers = {index: number for index, number in enumerate(distinct.numbers) if number}
    for index, text in enumerate(distinct.texts):
        if index not in numbers and not is_gap(text, among_numbers=True):
            raise refuse(index, f"is not a number. Correct it or leave the cell empty. {advice}")
    unit = _common_unit(distinct, numbers, refuse)
    mark = _decimal_mark(table, distinct, numbers, refuse)
    values = np.full(len(distinct.texts), np.nan)
    for index, number in numbers.items():
        value = number.with_point if mark == "." else number.with_comma
        if value is None:
            advice = "Correct it." if table.decimal.given else f"Correct it. {_ASK_FOR_MARK}"
            raise refuse(index, f"is not a number with {mark!r} as its decimal mark. {advice}")
        if np.isinf(value):
            raise refuse(index, "is infinite. Correct it or leave the cell empty.")
        values[index] = value

    signs = "," if mark == "." else ",."
    if any(sign in distinct.texts[index] for index in numbers for sign in signs):
        _note_mark(notes, mark)
    table.units[column.name] = unit
    if unit == "%":
        values /= 100
        notes.append(f"Column {shown(column.name)} holds percentages: 50% is read as 0.5.")
    elif unit:
        notes.append(f"Column {shown(column.name)} is read without its unit, {shown(unit)}.")
    errors = [i for i, text in enumerate(distinct.texts) if text.casefold() in SPREADSHEET_ERRORS]
    if errors:
        rows = row_list(table.rows[np.isin(distinct.codes, errors)])
        notes.append(f"Column {shown(column.name)}: spreadsheet errors count as gaps ({rows}).")
    return values[distinct.codes]


def _note_mark(notes: list[str], mark: str) -> None:
    reading = "a decimal comma" if mark == "," else "commas between thousands"
    if (note := f"Numbers are read with {reading} (see --decimal).") not in notes:
        notes.append(note)


def _common_unit(
    distinct: Distinct, numbers: dict[int, Number], refuse: Callable[[int, str], InputError]
) -> str:
    # Zero is zero in any unit, and is often written without one.
    units = {i: number.unit for i, number in numbers.items() if number.unit or any(number[:2])}
    rows_with: Counter[str] = Counter()
    for index, unit in units.items():
        rows_with[unit] += distinct.counts[index]
    common = max(rows_with, key=rows_with.__getitem__, default="")
    for index, unit in units.items():
        if unit != common:
            others = f"are in {shown(common)}" if common else "are plain numbers"
            raise refuse(index, f"differs from the other cells, which {others}. Write them alike.")
    return common


def _decimal_mark(
    table: Table,
    distinct: Distinct,
    numbers: dict[int, Number],
    refuse: Callable[[int, str], InputError],
) -> str:
    """Choose by the user's word, or else by the column, or else by the rest of the file."""
    if table.decimal.given:
        return table.decimal.given
    proven = proven_marks(numbers.values())
    if len(proven) == 2:
        without_comma = sum(number.with_comma is None for number in numbers.values())
        without_point = sum(number.with_point is None for number in numbers.values())
        return "." if without_comma >= without_point else ","
    doubtful = [i for i, number in numbers.items() if number.with_point != number.with_comma]
    known = proven or table.decimal.seen
    # One column such as "1,2" is too little to turn the 1.234 of another into a thousand.
    has_points = any("." in distinct.texts[index] for index in doubtful)
    if len(known) == 1 and (proven or "." in known or table.decimal.semicolons or not has_points):
        return next(iter(known))
    # Thousands points leave small numbers bare, as in 950 and 1.200.
    has_bare = any(re.fullmatch(r"-?\d+", distinct.texts[index]) for index in numbers)
    points_in_doubt = bool(known) or (table.decimal.semicolons and has_bare)
    for index in doubtful:
        if "," in distinct.texts[index] or points_in_doubt:
            low, high = sorted(filter(None, numbers[index][:2]), key=abs)
            raise refuse(index, f"could be {low:g} or {high:g}. {_ASK_FOR_MARK}")
    return "."
