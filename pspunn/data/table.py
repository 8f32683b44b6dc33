"""A table as found in a file, before its columns have types."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from pspunn.data.cells import Decimal, clean, match_key, parse_number, shown
from pspunn.errors import InputError, suggestion
from pspunn.model.arrays import Floats, Integers

Kind = Literal["text", "number"]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written. What is None is worked out from the file.

    Attributes
    ----------
    encoding : str, optional
        The name of a text encoding. It is never guessed: the default is UTF-8.
    separator : str, optional
        One character, ``tab`` or ``space`` (any run of spaces and tabs).
    decimal : {".", ","}, optional
    header : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    sheet : str, optional
        The name of a workbook's sheet, or its position from 1.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and self.header < 0:
            raise InputError("--header must be a row number from 1, or 0 for no header.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(
                f"--separator must be one character, 'tab' or 'space', not {self.separator!r}."
            )

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        return self.separator and _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)


@dataclass(frozen=True)
class Wanted:
    """What the caller knows about the table, which helps to find it in a file.

    Attributes
    ----------
    names : tuple of str
        Names that its header should hold.
    headerless : bool
        Whether a first row of words is data when nothing else tells.
    """

    names: tuple[str, ...] = ()
    headerless: bool = False

    @property
    def keys(self) -> set[str]:
        """The match keys of the names that no data cell could be mistaken for."""
        return {match_key(name) for name in self.names if parse_number(clean(name)) is None}


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Its cells are made on demand, so that one column at a time is in memory.

    Attributes
    ----------
    name : str
        Unique in the table.
    written_name : str
        As in the header; empty if it has none.
    load : callable
        Returns the cells as text, or as an array if the file stores them as numbers.
    declared : {"text", "number"} or None
        What the file itself says that the column holds.
    """

    name: str
    written_name: str
    load: Callable[[], list[str] | np.ndarray[Any, Any]]
    declared: Kind | None = None


@dataclass(eq=False)
class Table:
    """Named columns of equal length.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    columns : list of Column
    rows : ndarray of shape (n_rows,)
        The number of each data row as an editor or a spreadsheet shows it.
    has_header : bool
    notes : list of str
        Sentences for the user on each choice made so far.
    decimal : Decimal
    units : dict
        By column name, the unit that the cells of a column read so far were written with.
    """

    source: str
    columns: list[Column]
    rows: Integers
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    decimal: Decimal = field(default_factory=Decimal)
    units: dict[str, str] = field(default_factory=dict)

    def cells(self, column: Column) -> list[str] | Floats:
        """Return the column's cells in the table's rows."""
        return column.load()[: len(self.rows)]

    def texts(self, column: Column) -> list[str]:
        """Return the column's cells as text."""
        cells = self.cells(column)
        if isinstance(cells, list):
            return cells
        return ["" if text == "nan" else text.removesuffix(".0") for text in map(str, cells)]

    def error_at(self, index: int, column: Column, problem: str) -> InputError:
        """Return an error about the cell of `column` in the data row at `index`."""
        place = f"{self.source}, row {self.rows[index]}, column {shown(column.name)}"
        return InputError(f"{place}: {problem}")

    def named(self, name: str, among: Iterable[Column] | None = None) -> list[Column]:
        """Return the column of this name, or else those that differ in case or spaces alone."""
        columns = self.columns if among is None else list(among)
        cleaned, key = clean(name), match_key(name)
        return [column for column in columns if column.name == cleaned] or [
            column for column in columns if match_key(column.name) == key
        ]

    def find(self, reference: str) -> Column:
        """Return the column that a user means by a name, a position from 1, or ``last``."""
        if found := self.named(reference):
            if len(found) > 1:
                choices = " or ".join(shown(column.name) for column in found)
                raise InputError(f"{reference!r} could be the column {choices}. Spell it exactly.")
            return found[0]
        width = len(self.columns)
        position = {"first": 1, "last": width}.get(match_key(reference), 0)
        if reference.strip().isdecimal() and len(reference) < 10:
            position = int(reference)
        if 1 <= position <= width:
            return self.columns[position - 1]
        if self.has_header and width == 1:
            advice = (
                f"Its only column is {shown(self.columns[0].name)}. If it should have more, check "
                "--separator, and that no whole row is in quotation marks."
            )
        elif self.has_header:
            advice = suggestion(reference, (column.name for column in self.columns))
        else:
            advice = (
                f"It seems to have no header: give a position from 1 to {width}, or the row of "
                "names with --header."
            )
        raise InputError(f"{self.source} has no column {reference!r}. {advice}")


def positional_name(index: int) -> str:
    """Return the name of a column that has none of its own."""
    return f"col{index + 1}"


def unique_names(written: Sequence[str]) -> list[str]:
    """Name every column. The second and third ``x`` become ``x (2)`` and ``x (3)``."""
    names: list[str] = []
    taken = set(written)
    copies: Counter[str] = Counter()
    for index, own in enumerate(written):
        stem = own or positional_name(index)
        copies[stem] += 1
        name = stem
        if copies[stem] > 1 or (not own and stem in taken):
            while (name := f"{stem} ({max(copies[stem], 2)})") in taken:
                copies[stem] += 1
        taken.add(name)
        names.append(name)
    return names
