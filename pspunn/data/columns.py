"""Reading a column as numbers, categories or dates. Only text is ever guessed about."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.data import spelling
from pspunn.data.rewriting import record_rewriting
from pspunn.data.spelling import Number, cell_text, is_date, is_gap, is_word, parse_number
from pspunn.data.table import SHARES_OF_LIMIT, RawColumn, RawTable
from pspunn.errors import InputError, Message, Option, one_of
from pspunn.model.column_types import MOST_NUMERIC_CATEGORIES, category_labels, holds_numbers
from pspunn.model.missing_codes import missing_codes
from pspunn.text import clean, listed, match_key, row_list, shown

DATES = "dates or times"
_MOST_WORDS_OFFERED = 8
_MOST_UNITS = 4
_ROWS_GLANCED_AT = 3_000
_CELLS_TRIED_AS_DATES = 300


@dataclass
class Distinct:
    """A column as its different cells, in order of appearance, and each row's index into them."""

    table: RawTable
    column: RawColumn
    values: list[Any]  # typed numbers, and cleaned text for all else
    codes: Integers
    cleaned: dict[str, int]  # the index of each text that had to be cleaned

    @classmethod
    def of(cls, table: RawTable, column: RawColumn, n_rows: int | None = None) -> Self:
        """Find the different cells of a column, or of its first rows."""
        table.restore_text([column])
        codes, found = pd.factorize(table.cells(column).iloc[:n_rows], use_na_sentinel=False)
        values = [
            "" if gap else cell if _is_number(cell) else clean(cell_text(cell))
            for cell, gap in zip(found.tolist(), pd.isna(found), strict=True)
        ]
        merged, distinct = pd.factorize(np.array(values, dtype=object))
        cleaned = {
            cell: index
            for cell, value, index in zip(found.tolist(), values, merged.tolist(), strict=True)
            if isinstance(cell, str) and cell != value
        }
        return cls(table, column, distinct.tolist(), merged[codes], cleaned)

    @cached_property
    def texts(self) -> list[str]:
        """Each cell as text."""
        return list(map(cell_text, self.values))

    @cached_property
    def counts(self) -> Integers:
        """How many rows hold each cell."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def present(self) -> list[int]:
        """The cells that would be no gaps among numbers."""
        return [index for index, text in enumerate(self.texts) if not is_gap(text)]

    @cached_property
    def numbers(self) -> dict[int, Number]:
        """The cells that are numbers. A typed one has its value whatever the decimal mark."""
        read = [parse_number(v) if isinstance(v, str) else Number(v, v, "") for v in self.values]
        return {index: number for index, number in enumerate(read) if number}

    @cached_property
    def limits(self) -> dict[int, tuple[bool, Number | None]]:
        """The cells that say only that the value is beyond a limit, as `parse_limit` reads them."""
        others = (index for index in self.present if index not in self.numbers)
        return {i: limit for i in others if (limit := spelling.parse_limit(self.texts[i]))}

    @cached_property
    def units(self) -> dict[int, str]:
        """The unit of each number but a bare zero, which is zero in any unit."""
        return {i: n.unit for i, n in self.numbers.items() if n.unit or any(n[:2])}

    def refuse(self, index: int, *problem: str) -> InputError:
        """Return an error about the first row that holds the cell at `index`."""
        row = np.argmax(self.codes == index)
        return self.table.error_at(row, self.column, shown(self.texts[index]), " ", *problem)

    def note(self, *words: str | Option) -> None:
        """Tell the user something about the column."""
        self.table.notes.append(Message(f"Column {shown(self.column.name)}", *words))

    def labelled(self, labels: list[str | None]) -> pd.Categorical:
        """Give each row the label of its cell. None is a gap."""
        codes, levels = pd.factorize(np.array(labels, dtype=object), sort=True)
        cells = {text: index for index, text in enumerate(self.texts)} | self.cleaned
        self.table.written[self.column.name].spellings = {
            cell: labels[index] for cell, index in cells.items() if cell not in ("", labels[index])
        }
        return pd.Categorical.from_codes(codes[self.codes], levels)

    def respellings(self, labels: list[str | None]) -> str:
        """List the first few texts whose label is spelt otherwise, as in ``'Red' as 'red'``."""
        pairs = zip(self.texts, labels, strict=True)
        said = [f"{shown(text)} as {shown(new)}" for text, new in pairs if new not in (None, text)]
        return ", ".join(said[:3]) + (", ..." if len(said) > 3 else "")


def _is_number(cell: object) -> bool:
    return not isinstance(cell, str | bool) and isinstance(cell, Real | Decimal)


def as_written(table: RawTable, column: RawColumn) -> pd.Series:
    """Return a column untouched: text as text, and typed numbers and dates as they are."""
    table.restore_text([column])
    cells = table.cells(column)
    if cells.dtype.kind == "f" and (cells.abs().max() < 2**53) and not (cells % 1).any():
        return cells.astype("Int64")  # a sheet has no integers
    if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
        return pd.to_datetime(cells, errors="coerce")
    is_typed = cells.dtype.kind in "biufM" or isinstance(cells.dtype, pd.StringDtype)
    return cells if is_typed else cells.astype(object).map(cell_text, na_action="ignore")


def glance(table: RawTable, column: RawColumn) -> str:
    """Return what a column's first rows show it to hold, if that is dates or free text."""
    if column.declared == "date" or column.cells.dtype.kind in "iuf":
        return DATES if column.declared == "date" else ""
    top = Distinct.of(table, column, _CELLS_TRIED_AS_DATES)
    if column.declared in (None, "text") and _holds_dates(top):
        return DATES
    top, labels = Distinct.of(table, column, _ROWS_GLANCED_AT), set()
    for text in filter(is_word, top.texts if len(top.texts) > limits.MAX_CATEGORIES else ()):
        labels.add(match_key(text))
        if len(labels) > limits.MAX_CATEGORIES:
            return f"more than {limits.MAX_CATEGORIES:,} categories"
    return ""


def read_column(
    table: RawTable, column: RawColumn, *, as_text: bool = False, as_number: bool = False
) -> Floats | pd.Categorical | None:
    """Return a column as the user, its source or its cells say, or None if it holds dates."""
    if as_text or (column.declared in ("category", "text") and not as_number):
        return read_categories(Distinct.of(table, column), as_text or column.declared == "category")
    if column.declared == "date" or (as_number and glance(table, column) == DATES):
        return None
    if as_number or column.declared or column.cells.dtype.kind in "iuf":
        return read_numbers(table, column, table.notes)
    distinct = Distinct.of(table, column)
    texts = [distinct.texts[index] for index in distinct.present]
    code = next((text for text in texts if text[0] == "0" and text[1:].isdecimal()), None)
    few = len(texts) <= MOST_NUMERIC_CATEGORIES
    if code and (few or len(set(map(len, texts))) == 1) and all(map(str.isalnum, texts)):
        why = f" is read as text, as {shown(code)} looks like a code ("
        distinct.note(why, Option("number"), " overrides this).")
    elif _holds_numbers(distinct):
        advice = Message(" If these are categories, pass ", Option("text", column.name), ".")
        most = max(MOST_NUMERIC_CATEGORIES, min(len(distinct.codes) / 2, limits.MAX_CLASSES))
        return _written_numbers(distinct, table.notes, advice if len(texts) <= most else "")
    elif _holds_dates(distinct):
        return None
    else:
        _note_numerals(distinct)
    return read_categories(distinct, exact=False)


def _holds_dates(distinct: Distinct) -> bool:
    sample = distinct.present[:_CELLS_TRIED_AS_DATES]
    dates = [index for index in sample if is_date(distinct.texts[index])]
    return bool(distinct.counts[dates].sum() > distinct.counts[sample].sum() / 2)


def _holds_numbers(distinct: Distinct) -> bool:
    numbers, present, units = distinct.numbers, distinct.present, set(distinct.units.values())
    if len(numbers) + len(distinct.limits) == len(present) and numbers and distinct.limits:
        # 1, 2, 3 and >3 are categories, but 0.4, 1.2 and <0.05 are measurements.
        has_fractions = any((n.with_point or n.with_comma or 0) % 1 for n in numbers.values())
        if has_fractions or distinct.table.options.below_limit:
            return True
    mixed = len(units) > 1 or len(numbers) < len(present)
    few = len(numbers) <= MOST_NUMERIC_CATEGORIES
    if len(units) > _MOST_UNITS or (few and mixed and any(unit.isalpha() for unit in units)):
        # Such as 1st and 2nd, 4 and 5more, or 4WD and FWD.
        numbers = {index: number for index, number in numbers.items() if not number.unit}
    values = [numbers[i][0] or numbers[i][1] or 0 if i in numbers else np.nan for i in present]
    return holds_numbers(np.array(values, float), distinct.counts[present], in_file=True)


def _note_numerals(distinct: Distinct) -> None:
    present, numbers = distinct.present, distinct.numbers
    others = [index for index in present if index not in numbers or numbers[index].unit]
    words = [distinct.texts[index] for index in others]
    if words and 2 * distinct.counts[others].sum() <= distinct.counts[present].sum():
        distinct.note(f" is read as text, as it mixes numbers with {listed(words, 3)}.")
    elif len(words) > MOST_NUMERIC_CATEGORIES and all(re.search(r"(^|\W)\d", w) for w in words):
        why = f" is read as text, as {shown(words[0])} is not a plain number."
        distinct.note(why, " If it holds amounts, write just the numbers.")


def read_numbers(table: RawTable, column: RawColumn, notes: list[str]) -> Floats:
    """Return a column's numbers, with NaN for gaps, or name the first cell that is not one."""
    if (cells := table.cells(column)).dtype.kind in "iuf":
        values = cells.to_numpy(np.float64, na_value=np.nan)
        if not np.isinf(values).any():
            if table.reread and set(table.decimal or table.marks_seen) == {","}:
                _note_mark(notes, ",")
                table.written[column.name].replacements = ((",", "."),)
            return values
    return _written_numbers(Distinct.of(table, column), notes)


def without_codes(
    table: RawTable,
    column: RawColumn,
    values: Floats,
    notes: list[str],
    codes: tuple[float, ...] | None = None,
) -> Floats:
    """Make gaps of the `codes` for "missing", which by default are found from the values."""
    codes = missing_codes(values) if codes is None else codes
    written = table.written[column.name]
    written.codes = tuple(table.options.codes)
    if not codes or not (is_code := np.isin(values, codes)).any():
        return values
    written.codes += codes
    found = " or ".join(f"{code:g}" for code in np.unique(values[is_code]))
    notes.append(
        f"Column {shown(column.name)} has {found} in {row_list(table.rows[is_code].tolist())}. "
        "That is taken for a code for 'missing', and counts as a gap. If it is a real value, "
        "change it very slightly."
    )
    return np.where(is_code, np.nan, values)


def _note_mark(notes: list[str], mark: str) -> None:
    reading = "a decimal comma" if mark == "," else "commas between thousands"
    notes.append(Message(f"Numbers are read with {reading} (see ", Option("decimal"), ")."))


def _written_numbers(distinct: Distinct, notes: list[str], advice: str = "") -> Floats:
    """Convert numbers with separators, signs or units."""
    table, name, numbers = distinct.table, shown(distinct.column.name), distinct.numbers
    if words := [i for i in distinct.present if i not in numbers and i not in distinct.limits]:
        raise distinct.refuse(words[0], "is not a number.", _as_gaps(distinct, words), advice)
    unit, mark = _common_unit(distinct), table.decimal or _decimal_mark(distinct)
    values = np.full(len(distinct.texts), np.nan)
    for index, number in numbers.items():
        if (value := number.value(mark)) is None:
            fault = f"is not a number with {mark!r} as its decimal mark. Correct it."
            raise distinct.refuse(index, fault)
        if abs(value) == np.inf:
            infinite = [i for i, other in numbers.items() if abs(other.value(mark) or 0) == np.inf]
            raise distinct.refuse(index, "is infinite.", _as_gaps(distinct, infinite))
        values[index] = value
    if distinct.limits:
        _fill_beyond_limits(distinct, values, unit, mark, notes)
    written = "".join(text for i in numbers if isinstance(text := distinct.values[i], str))
    if "," in written or ("." in written and mark == ","):
        _note_mark(notes, mark)
    table.written[distinct.column.name].unit = unit
    if re.search(r"±|\+ ?/? ?-|\d\(", written):
        sigmas = np.full(len(values), np.nan)
        for index in numbers:
            if pair := spelling.parse_with_sigma(distinct.texts[index]):
                sigmas[index] = pair[1].value(mark)
        table.sigmas[distinct.column.name] = sigmas[distinct.codes] / (100 if unit == "%" else 1)
        example = shown(distinct.texts[np.isnan(sigmas).argmin()])
        notes.append(f"Column {name}: a cell such as {example} is a value with its sigma.")
    if unit == "%":
        values /= 100
        notes.append(f"Column {name} holds percentages: 50% is read as 0.5.")
    elif unit:
        notes.append(f"Column {name} is read without its unit, {shown(unit)}.")
    if errors := [i for i, text in enumerate(distinct.texts) if text.casefold() in spelling.ERRORS]:
        rows = row_list(table.rows[np.isin(distinct.codes, errors)].tolist())
        notes.append(f"Column {name}: spreadsheet errors count as gaps ({rows}).")
    cells = {v: i for i, v in enumerate(distinct.values) if isinstance(v, str)} | distinct.cleaned
    usual = {cell: values[i] for cell, i in cells.items() if i in numbers}
    special = {cell: values[i] for cell, i in cells.items() if i not in numbers}
    record_rewriting(table.written[distinct.column.name], usual, special, mark)
    table.written[distinct.column.name].unit = unit or distinct.column.unit
    return values[distinct.codes]


def _as_gaps(distinct: Distinct, indices: list[int]) -> str:
    """Advise on cells that are no readings, with an option that settles them if they are few."""
    options, texts = distinct.table.options, [distinct.texts[index] for index in indices]
    if len(texts) > _MOST_WORDS_OFFERED or any("," in text for text in texts):
        return " Correct it or leave the cell empty."
    way = Option("missing", ",".join([*options.gap_marks, *texts]))
    return Message(" Correct it, or to read it as a gap, pass ", way, ".")


def _fill_beyond_limits(
    distinct: Distinct, values: Floats, unit: str, mark: str, notes: list[str]
) -> None:
    """Give cells such as <0.05 the `values` that the user chose, or ask for that choice."""
    choice, allowed = distinct.table.options.below_limit, list(SHARES_OF_LIMIT)
    limits_of = {
        index: limit.value(mark) if limit and limit.unit in ("", unit) else None
        for index, (_, limit) in distinct.limits.items()
    }
    if unknown := [index for index, limit in limits_of.items() if limit is None]:
        allowed = ["zero", "gap"] if all(distinct.limits[i][0] for i in unknown) else ["gap"]
    if choice is None or choice not in allowed:
        ways = one_of(Option("below_limit", way) for way in allowed)
        problem = Message("is beyond a limit of measurement. To say what it counts as, pass ", ways)
        raise distinct.refuse([*unknown, *limits_of][0], problem, ".")
    for index, limit in limits_of.items():
        is_below = distinct.limits[index][0]
        values[index] = (limit or 0) * (
            SHARES_OF_LIMIT[choice] if is_below or choice == "gap" else 1
        )
    readings = [
        f"{shown(distinct.texts[i])} as {'a gap' if choice == 'gap' else format(values[i], 'g')}"
        for i in limits_of
    ]
    rows = row_list(distinct.table.rows[np.isin(distinct.codes, list(limits_of))].tolist())
    notes.append(f"Column {shown(distinct.column.name)}: read {', '.join(readings[:3])} ({rows}).")


def _common_unit(distinct: Distinct) -> str:
    units = distinct.units
    rows_with: Counter[str] = Counter()
    for index, unit in units.items():
        rows_with[unit] += distinct.counts[index]
    common = max(rows_with, key=rows_with.__getitem__, default="")
    for index in (index for index, unit in units.items() if unit != common):
        others = f"which are in {shown(common)}" if common else "which are plain numbers"
        raise distinct.refuse(index, f"differs from the other cells, {others}. Write them alike.")
    return common


def _decimal_mark(distinct: Distinct) -> str:
    """Choose by the column, or else by the rest of the file."""
    table, numbers = distinct.table, distinct.numbers
    if len(proven := spelling.proven_marks(numbers.values())) == 2:
        lead = sum((n.with_comma is None) - (n.with_point is None) for n in numbers.values())
        return "." if lead >= 0 else ","
    doubtful = [i for i, number in numbers.items() if number.with_point != number.with_comma]
    known = proven or table.marks_seen
    # One column such as "1,2" is too little to turn the 1.234 of another into a thousand.
    has_points = any("." in distinct.texts[index] for index in doubtful)
    if len(known) == 1 and (proven or "." in known or table.semicolons or not has_points):
        return next(iter(known))
    # Thousands points leave small numbers bare, as in 950 and 1.200.
    bare = (re.fullmatch(r"-?\d+", distinct.texts[index]) for index in numbers)
    is_plain = not (known or table.semicolons or has_points)
    if is_plain and any(re.fullmatch(r"-?[1-9]\d\d", distinct.texts[i]) for i in numbers):
        return "."  # 1,200 beside 950
    points_in_doubt = bool(known) or (table.semicolons and any(bare))
    for index in doubtful:
        if "," in distinct.texts[index] or points_in_doubt:
            low, high = sorted(filter(None, numbers[index][:2]), key=abs)
            # A mark that the other columns rule out would only lead to another error.
            ways = [Option("decimal", mark) for mark in ",." if table.marks_seen <= {mark}]
            advice = Message("Pass ", one_of(ways), " to name the decimal mark.")
            other = "Write all numbers with the same decimal mark."
            doubt = f"could be {low:g} or {high:g}. "
            raise distinct.refuse(index, doubt, advice if ways else other)
    return "."


def read_categories(distinct: Distinct, exact: bool) -> pd.Categorical:
    """Return a column's categories. Unless `exact`, spellings of one label are merged."""
    texts = distinct.texts
    if exact:
        return distinct.labelled([text or None for text in texts])
    gaps = {text for text in texts if is_gap(text, among_numbers=False)}
    others = [text for text in texts if text not in gaps]
    # Namibia, North America or sodium, among others of their kind.
    for code, pattern in (("NA", "(?!YES|NO$|TRUE|FALSE)[A-Z]{2,5}"), ("Na", "[A-Z][a-z]?")):
        if code in gaps and 2 in map(len, others) and all(re.fullmatch(pattern, t) for t in others):
            gaps.remove(code)
            distinct.note(f": {code!r} is a label, like {listed(others[:2])}.")
    if words := sorted(gaps - {"", "?"}):
        distinct.note(f": {listed(words)} counts as a gap (", Option("text"), " keeps it).")
    usual = category_labels(texts, distinct.counts, in_file=True)
    labels = [None if text in gaps else label for text, label in zip(texts, usual, strict=True)]
    if merged := distinct.respellings(labels):
        distinct.note(f": read {merged} (", Option("text"), " keeps spellings apart).")
    known, totals = set(texts), []
    for index, text in enumerate(texts):
        sums_group = text.endswith(" Total") and text.removesuffix(" Total") in known
        sums_all = text.casefold() in ("total", "grand total") and len(distinct.codes) > 10
        is_once = distinct.counts[index] == 1
        if text.casefold() == "subtotal" or (is_once and (sums_group or sums_all)):
            totals.append(index)
    if totals:
        rows = distinct.table.rows[np.isin(distinct.codes, totals)].tolist()
        skip = distinct.table.options.skipping(*zip(rows, rows, strict=True))
        keep = Option("text", distinct.column.name)
        advice = Message("Pass ", skip, " to leave such rows out, or ", keep, " to keep them.")
        raise distinct.refuse(totals[0], "looks like a row of totals. ", advice)
    return distinct.labelled(labels)
