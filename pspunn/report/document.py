"""The parts of a report, and their Markdown, CSV and LaTeX forms.

Every string in a part is plain text. It is escaped here, once, for the format in hand.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from pspunn import text

_MOST_ROWS_ON_A_PAGE = 42
_MOST_ROWS_IN_THE_REPORT = 64
_NUMBER_OR_GAP = re.compile(r"(< )?[+-]?\d|(n/a|failed|-)$|\*\d")


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    title: str
    level: int = 2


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
    """

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    numbers: pd.DataFrame | None = None
    printed: bool = False
    inline: bool = True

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


Part = Heading | ReportTable | Picture | str


def report_markdown(parts: Sequence[Part]) -> str:
    """Return report.md."""
    return "\n\n".join(_part_markdown(part) for part in parts if part != "") + "\n"


def _part_markdown(part: Part) -> str:
    if isinstance(part, Heading):
        return f"{'#' * part.level} {text.markdown(part.title)}"
    if isinstance(part, Picture):
        path = f"figures/{part.name}"
        links = f"[PDF]({path}.pdf)" + f", [CSV]({path}.csv)" * (part.numbers is not None)
        return f"![{part.name}]({path}.png)\n\n{text.markdown(part.caption)} ({links})"
    if isinstance(part, ReportTable):
        path = f"tables/{part.name}"
        links = f"[CSV]({path}.csv), [LaTeX]({path}.tex)"
        if part.is_shown:
            return table_markdown(part, f" ({links})").rstrip()
        return f"{text.markdown(part.title)}: [Markdown]({path}.md), {links}."
    return text.markdown(part)


def _columns(table: ReportTable) -> list[list[str]]:
    return table.frame.to_numpy().T.tolist()


def holds_numbers(column: Sequence[str]) -> bool:
    """Tell whether a column's cells are numbers, which are set flush right."""
    return all(map(_NUMBER_OR_GAP.match, column))


def _lines(table: ReportTable, escape: Callable[[str], str], separator: str) -> list[str]:
    rows = [table.frame.columns, *table.frame.to_numpy()]
    return [separator.join(escape(cell) for cell in row) for row in rows]


def table_markdown(table: ReportTable, links: str = "") -> str:
    """Return a table with its title and note."""
    header, *rows = _lines(table, text.markdown, " | ")
    rule = " | ".join("--:" if holds_numbers(column) else ":--" for column in _columns(table))
    body = "\n".join(f"| {line} |" for line in (header, rule, *rows))
    title = f"**{text.markdown(table.title).strip()}**{links}"
    return f"{title}\n\n{body}\n\n{text.markdown(table.note)}".rstrip() + "\n"


def table_csv(table: ReportTable) -> str:
    """Return a table for a spreadsheet or a program."""
    return frame_csv(table.frame if table.numbers is None else table.numbers)


def frame_csv(frame: pd.DataFrame) -> str:
    """Return numbers and text as CSV, with no cell that a spreadsheet would run."""
    safe = frame.map(lambda cell: text.spreadsheet_cell(cell) if isinstance(cell, str) else cell)
    header = [text.spreadsheet_cell(name) for name in frame.columns]
    return safe.to_csv(index=False, header=header, float_format="%.10g", lineterminator="\n")


def _latex_cell(cell: str) -> str:
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text.latex(cell))


def _latex_alignment(column: Sequence[str], long_table: bool) -> str:
    # A long table cannot be scaled to the line, so its text wraps sooner.
    characters, share = (24, 0.16) if long_table else (70, 0.5)
    if max(map(len, column), default=0) > characters:
        return rf"p{{{share}\linewidth}}"
    return "r" if holds_numbers(column) else "l"


def table_latex(table: ReportTable) -> str:
    """Return a table to input into a paper: a float that fits the line, or a long table."""
    header, *rows = (rf"{line} \\" for line in _lines(table, _latex_cell, " & "))
    long_table = len(rows) > _MOST_ROWS_ON_A_PAGE
    layout = "".join(_latex_alignment(column, long_table) for column in _columns(table))
    # LaTeX numbers tables itself.
    title = re.sub(r"^Table \d\. ", "", table.title)
    caption = text.latex(f"{title}. {table.note}".strip())
    caption = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", header, r"\midrule"]
    if long_table:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{layout}}}",
            rf"{caption} \\",
            *(*head, r"\endfirsthead", *head, r"\endhead", *rows, r"\bottomrule"),
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]",
            r"\centering\small",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
            *(*head, *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
