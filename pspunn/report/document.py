"""The parts of a report, and their Markdown and CSV forms.

Every string in a part is plain text. It is escaped here, once, for the format in hand.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from pspunn import text

_MOST_ROWS_IN_THE_REPORT = 64
_NUMBER_OR_GAP = re.compile(r"(< )?[+-]?\d|(n/a|failed|-)$|\*\d")


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    title: str
    level: int = 2

    @property
    def anchor(self) -> str:
        """What a link to it ends in, by GitHub's rule for Markdown."""
        return re.sub(r"[^\w -]", "", text.one_line(self.title).lower()).replace(" ", "-")


@dataclass(frozen=True)
class Contents:
    """Links to these sections."""

    headings: Sequence[Heading]


@dataclass(frozen=True)
class Bullets:
    """A list, each of whose items is a few words in bold and then the rest."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class ReportTable:
    """A table, saved under tables/ as `name`.

    Attributes
    ----------
    frame : DataFrame
        Display strings.
    numbers : DataFrame, optional
        What the CSV file holds in place of `frame`: one unrounded number to a cell.
    printed : bool
        Whether it is worth showing in a terminal.
    inline : bool
        Whether report.md shows it, or only links to it, as it does to any very long table.
    bold : collection of (int, int)
        The row and column of each cell to set in bold.
    """

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    numbers: pd.DataFrame | None = None
    printed: bool = False
    inline: bool = True
    bold: Collection[tuple[int, int]] = ()

    @property
    def n_keys(self) -> int:
        """How many of the first columns it takes to tell the rows apart."""
        rows = self.frame.to_numpy().tolist()
        return next((n for n in (1, 2, 3) if len({tuple(r[:n]) for r in rows}) == len(rows)), 1)

    @property
    def is_shown(self) -> bool:
        """Whether the report has it in full view."""
        return self.inline and len(self.frame) <= _MOST_ROWS_IN_THE_REPORT


@dataclass(frozen=True)
class Picture:
    """A figure, saved under figures/ as `name`, beside the `numbers` that it shows.

    It is drawn late, to keep one in memory at once.
    """

    name: str
    caption: str
    draw: Callable[[], Figure]
    numbers: pd.DataFrame | None = None


Part = Heading | Contents | Bullets | ReportTable | Picture | str


def report_markdown(parts: Sequence[Part]) -> str:
    """Return report.md."""
    return "\n\n".join(_part_markdown(part) for part in parts if part != "") + "\n"


def _part_markdown(part: Part) -> str:
    if isinstance(part, Heading):
        return f"{'#' * part.level} {text.markdown(part.title)}"
    if isinstance(part, Contents):
        links = (f"[{text.markdown(each.title)}](#{each.anchor})" for each in part.headings)
        return f"Contents: {' · '.join(links)}"
    if isinstance(part, Bullets):
        return "\n".join(
            f"- **{text.markdown(a)}** {text.markdown(b)}".rstrip() for a, b in part.items
        )
    if isinstance(part, Picture):
        return f"![{part.name}](figures/{part.name}.png)\n\n{text.markdown(part.caption)}"
    if isinstance(part, ReportTable):
        if part.is_shown:
            return table_markdown(part).rstrip()
        return f"{text.markdown(part.title)}: [a table of its own](tables/{part.name}.md)."
    return text.markdown(part)


def holds_numbers(column: Sequence[str]) -> bool:
    """Tell whether a column's cells are numbers, which are set flush right."""
    return all(map(_NUMBER_OR_GAP.match, column))


def table_markdown(table: ReportTable) -> str:
    """Return a table with its title and note."""
    cells = table.frame.to_numpy()
    rows = [[text.markdown(cell) for cell in row] for row in cells]
    for row, column in table.bold:
        rows[row][column] = f"**{rows[row][column]}**"
    header = [text.markdown(name) for name in table.frame.columns]
    rule = ["--:" if holds_numbers(column) else ":--" for column in cells.T]
    body = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
    title = f"**{text.markdown(table.title).strip()}**"
    return f"{title}\n\n{body}\n\n{text.markdown(table.note)}".rstrip() + "\n"


def table_csv(table: ReportTable) -> str:
    """Return a table for a spreadsheet or a program."""
    return frame_csv(table.frame if table.numbers is None else table.numbers)


def frame_csv(frame: pd.DataFrame) -> str:
    """Return numbers and text as CSV, with no cell that a spreadsheet would run."""
    safe = frame.map(lambda cell: text.spreadsheet_cell(cell) if isinstance(cell, str) else cell)
    header = [text.spreadsheet_cell(name) for name in frame.columns]
    return safe.to_csv(index=False, header=header, float_format="%.10g", lineterminator="\n")
