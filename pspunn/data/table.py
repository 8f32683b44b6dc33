"""A table as its source gives it, before each column has one type."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.data.spelling import parse_number
from pspunn.errors import InputError, Message, Option, suggestion
from pspunn.model.encoding import Written
from pspunn.text import clean, listed, match_key, shown

Declared = Literal["category", "text", "real", "integer", "date"]
"""What a source says that a column holds. Unlike categories, text may be spelt unevenly."""

SHARES_OF_LIMIT = {"half": 0.5, "limit": 1.0, "zero": 0.0, "gap": np.nan}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ROWS = re.compile(r"\d{1,9}(-\d{0,9})?")
_POSITION = re.compile(r"first|last|col\d+")
_SEPARATORS = "one character, 'tab' or 'space'"


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written, as `pspunn.read_table` describes. None is found from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | int | None = None
    below_limit: str | None = None
    skip_rows: str | int | Sequence[str | int] | None = None
    missing: str | float | Sequence[str | float] | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        header, mark = 0 if self.header is None else self.header, self.delimiter
        for name, is_valid, wanted in (
            ("decimal", self.decimal in (None, ".", ","), "'.' or ','"),
            ("header", type(header) is int and header >= 0, "a row number from 1, or 0 for none"),
            ("separator", mark is None or (len(mark) == 1 and mark not in '"\r\n'), _SEPARATORS),
            ("below_limit", self.below_limit in (None, *SHARES_OF_LIMIT), listed(SHARES_OF_LIMIT)),
            ("date_order", self.date_order in (None, "dmy", "mdy"), "'dmy' or 'mdy'"),
            ("skip_rows", all(map(_ROWS.fullmatch, _entries(self.skip_rows))), "like 3,10-12,50-"),
        ):
            if not is_valid:
                value = getattr(self, name)
                raise InputError(Message(Option(name), f" must be {wanted}, not {value!r}."))

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        return self.separator and _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    @cached_property
    def _skipped(self) -> list[tuple[int, float]]:
        ranges = (entry.partition("-") for entry in _entries(self.skip_rows))
        return [(int(first), float(last or ("inf" if to else first))) for first, to, last in ranges]

    def skips(self, row: int, n_rows: int = 1) -> bool:
        """Tell whether the user leaves out any of `n_rows` rows, from the number `row` on."""
        return any(first < row + n_rows and row <= last for first, last in self._skipped)

    def skipping(self, *ranges: tuple[int, int | None]) -> Option:
        """Return the option that also skips these ranges of rows. None is the file's end."""
        more = [f"{a}" if a == b else f"{a}-{b or ''}" for a, b in ranges if b is None or a <= b]
        return Option("skip_rows", ",".join([*_entries(self.skip_rows), *more]))

    @cached_property
    def gap_marks(self) -> list[str]:
        """The cells that the user says are missing values."""
        return _entries(self.missing)

    @property
    def codes(self) -> list[float]:
        """Those of the `gap_marks` that are numbers."""
        numbers = pd.to_numeric(self.gap_marks, errors="coerce")
        return [float(number) for number in numbers if np.isfinite(number)]


def _entries(option: object) -> list[str]:
    """Return an option's values. There may be several, in a list or with commas between."""
    values = option if isinstance(option, list | tuple | range) else [option]
    texts = (text for value in values if value is not None for text in str(value).split(","))
    return [clean(text) for text in texts if text.strip()]


@dataclass(frozen=True)
class Wanted:
    """The names that a header should hold, which help to find the table in a file."""

    names: tuple[str, ...] = ()
    headerless: bool = False  # whether a first row of words is data when nothing else tells

    @classmethod
    def target(cls, reference: str, replicates: Iterable[str | int]) -> "Wanted":
        """Want a target, and its replicates, of which an entry may have several with commas."""
        entries = [replicates] if isinstance(replicates, str) else replicates
        return cls((reference, *(name for entry in entries for name in str(entry).split(","))))

    @cached_property
    def keys(self) -> set[str]:
        """The match keys of the names that no data cell could be mistaken for."""
        return {match_key(name) for name in self.names if parse_number(clean(name)) is None}

    @cached_property
    def is_by_name(self) -> bool:
        """Whether the table is known by a name, and not by positions alone."""
        return not all(map(_POSITION.fullmatch, self.keys))

    @cached_property
    def _every_key(self) -> set[str]:
        return set(map(match_key, self.names))

    def count_in(self, cells: Iterable[str]) -> int:
        """Count the names in a row. Those that are numbers count only if it has all of several."""
        found = self._every_key.intersection(map(match_key, cells))
        return len(found if found == self._every_key and len(found) > 1 else found & self.keys)


@dataclass(eq=False)
class RawColumn:
    """A column of text, of typed values, or of both as in a sheet."""

    written_name: str  # empty if it has none
    cells: pd.Series
    declared: Declared | None = None
    aside: str = ""  # why the source does not offer it as an input
    has_position: bool = True  # false for an index
    uncomputed: Sequence[int] = ()  # the rows whose formulas have no value
    header: str = ""  # the name before it was cleaned
    unit: str = ""  # from a row of units below the names
    name: str = ""  # unique in its table


@dataclass(eq=False)
class RawTable:
    """Named columns, and `notes` for the user on each choice made so far."""

    source: str
    columns: list[RawColumn]
    rows: Integers  # the number of each data row as an editor or a spreadsheet shows it
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    options: ReadOptions = field(default_factory=ReadOptions)
    written: dict[str, Written] = field(default_factory=lambda: defaultdict(Written))  # by name
    sigmas: dict[str, Floats] = field(default_factory=dict)  # of columns written as 12.3 ± 0.4
    decimal: str | None = None  # the mark that the user or the format names
    marks_seen: frozenset[str] = frozenset()  # those that numbers near the top prove
    semicolons: bool = False  # which separate cells where people write decimal commas
    reread: Callable[[list[int]], pd.DataFrame] | None = None  # a text file's columns, as text

    def __post_init__(self) -> None:
        # The second and third x become x (2) and x (3).
        taken, copies = {column.written_name for column in self.columns}, Counter[str]()
        for position, column in enumerate(self.columns, start=1):
            column.name = stem = column.written_name or f"col{position}"
            copies[stem] += 1
            if copies[stem] > 1 or (not column.written_name and stem in taken):
                while (name := f"{stem} ({max(copies[stem], 2)})") in taken:
                    copies[stem] += 1
                column.name = name
            taken.add(column.name)
            if column.unit:
                self.written[column.name].unit = column.unit
            if column.header and column.header != column.name == column.written_name:
                self.written[column.name].header = column.header

    def cells(self, column: RawColumn) -> pd.Series:
        """Return a column's cells in the data rows."""
        if column.uncomputed and (found := np.isin(self.rows, column.uncomputed)).any():
            raise self.error_at(
                found.argmax(),
                column,
                "its formula was never computed. Open the workbook in a spreadsheet program, "
                "recalculate it and save it.",
            )
        cells = column.cells.iloc[: len(self.rows)]
        if marks := self.options.gap_marks:
            keys = set(map(match_key, marks))
            if cells.dtype.kind in "iuf":
                return cells.mask(cells.isin(pd.to_numeric(marks, errors="coerce")))
            gaps = [cell for cell in cells.unique() if match_key(str(cell)) in keys]
            self.written[column.name].gaps = tuple(map(str, gaps))
            return cells.mask(cells.isin(gaps))
        return cells

    def restore_text(self, columns: Iterable[RawColumn]) -> None:
        """Give the columns that were parsed as numbers their text back, in one pass."""
        parsed = {column for column in columns if column.cells.dtype.kind in "iuf"}
        if parsed and self.reread:
            indices = [i for i, column in enumerate(self.columns) if column in parsed]
            for index, cells in self.reread(indices).items():
                self.columns[index].cells = cells

    def error_at(self, index: int | np.integer, column: RawColumn, *problem: str) -> InputError:
        """Return an error about the cell of `column` in the data row at `index`."""
        place = f"{self.source}, row {self.rows[index]}, column {shown(column.name)}: "
        return InputError(Message(place, *problem))

    def named(self, name: str, among: Sequence[RawColumn] | None = None) -> list[RawColumn]:
        """Return the column of this name, or else those that differ in case or spaces alone."""
        columns, cleaned, key = (
            self.columns if among is None else among,
            clean(name),
            match_key(name),
        )
        exact = [column for column in columns if column.name == cleaned]
        return exact or [column for column in columns if match_key(column.name) == key]

    def find(self, reference: str) -> RawColumn:
        """Return the column that a user means by a name, a position from 1, or ``last``."""
        if len(found := self.named(reference)) > 1:
            choices = " or ".join(shown(column.name) for column in found)
            raise InputError(f"{reference!r} could be the column {choices}. Spell it exactly.")
        width = sum(column.has_position for column in self.columns)
        position = {"first": 1, "last": width}.get(match_key(reference), 0)
        if reference.strip().isdecimal() and len(reference) < 10:
            position = int(reference)
        if found or 1 <= position <= width:
            return found[0] if found else self.columns[position - 1]
        advice = suggestion(reference, (column.name for column in self.columns))
        if not self.has_header:
            advice = f"It seems to have no header: give a position from 1 to {width}, or the row "
            advice = Message(advice, "of names with ", Option("header"), ".")
        elif width == 1:
            advice = self.advice_on_one_column()
        raise InputError(Message(f"{self.source} has no column {reference!r}. ", advice))

    def advice_on_one_column(self) -> str:
        """Say what may have kept a table of one column from having more."""
        column = self.columns[0]
        problem, cell = f"Its only column is {shown(column.name)}.", str(column.cells.iloc[0])
        marks = [c for c in column.written_name if not c.isalnum() and c in cell and c not in "._-"]
        if not marks or self.reread is None:
            return problem
        if (mark := Counter(marks).most_common(1)[0][0]) in ",;| ":
            return f"{problem} If its rows are in quotation marks, take those off."
        return Message(problem, " If it should have more, pass ", Option("separator", mark), ".")

    def find_all(self, entries: str | Iterable[str | int]) -> list[RawColumn]:
        """Find each entry's column, or its columns if it has commas between them."""
        return [
            self.find(reference)
            for entry in map(str, [entries] if isinstance(entries, str) else entries)
            for reference in ([entry] if self.named(entry) else entry.split(","))
            if reference.strip()
        ]


def check_size(n_rows: int, width: int) -> None:
    """Refuse a table that has, or has so far, too many rows or columns."""
    limits.check_limit(width, limits.MAX_COLUMNS, "columns")
    if n_rows > (most := min(limits.MAX_ROWS, limits.MAX_CELLS // max(width, 1))):
        raise InputError(
            f"Too many rows: the limit is {limits.MAX_ROWS:,} rows and {limits.MAX_CELLS:,} cells, "
            f"which is {most:,} rows of {width:,} columns. Use a sample of the rows."
        )
