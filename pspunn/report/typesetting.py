"""Fitting a table to a line without shrinking its type, and writing it as LaTeX.

Headers and text are wrapped. If that is not enough, the columns go on in further panels, each of
which repeats those that name the rows. Widths are in ems of Computer Modern.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pspunn import text
from pspunn.report.document import ReportTable, holds_numbers

_JOURNAL_COLUMN = 28.0  # 240 pt at \footnotesize, whose letters are 8.5 pt to the em
_ONE_COLUMN_PAGE = 40.0  # a long table cannot be used in two columns; an article's line is 345 pt
_GAP = 0.72  # between columns
_NARROWEST_PROSE = 9.0
_MOST_LINES_ON_A_PAGE = 48
_WIDTHS = {
    **dict.fromkeys("iljI.,:;!'[]", 0.29),
    **dict.fromkeys(" -f", 0.34),
    **dict.fromkeys("rst()", 0.4),
    **dict.fromkeys("abdhnpquvxyk", 0.56),
    **dict.fromkeys("mw%+=<>±", 0.84),
    **dict.fromkeys("MW", 1.03),
}


@dataclass(frozen=True)
class Column:
    """A column of a panel: its place in the table, and the lines of its header and each cell."""

    index: int
    is_numeric: bool
    lines: Sequence[Sequence[str]]


def _width(words: str) -> float:
    return sum(_WIDTHS.get(each, 0.76 if each.isupper() else 0.5) for each in words)


def _pieces(cell: str, is_numeric: bool) -> list[str]:
    """Cut a cell where a line may break. An interval stays whole."""
    return re.split(r"(?<= )(?=\()|(?<=: )" if is_numeric else r"(?<= )|(?<=[a-z]-)(?=\w)", cell)


def _wrapped(pieces: Sequence[str], width: float) -> list[str]:
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if _width((lines[-1] + piece).strip()) <= width:
            lines[-1] += piece
        else:
            lines.append(piece)
    return [line.strip() for line in lines]


def panels(table: ReportTable, line: float) -> list[list[Column]]:
    """Return the fewest panels that each fit in `line` ems."""
    cells = table.frame.to_numpy().T.tolist()
    numeric = [holds_numbers(column) for column in cells]
    pieces = [
        [_pieces(header, False), *(_pieces(cell, is_numeric) for cell in column)]
        for header, column, is_numeric in zip(table.frame.columns, cells, numeric, strict=True)
    ]
    bold = [1.15 if any(c == i for _, c in table.bold) else 1.0 for i in range(len(cells))]
    full = np.array([max(_width("".join(cell)) for cell in column) for column in pieces]) * bold
    least = np.array([max(_width(p.strip()) for cell in c for p in cell) for c in pieces]) * bold
    bodies = np.array([max((_width("".join(c)) for c in p[1:]), default=0) for p in pieces])
    is_prose = (bodies > 2 * _NARROWEST_PROSE) & ~np.array(numeric)
    least[is_prose] = least[is_prose].clip(_NARROWEST_PROSE)

    keys, others = np.split(np.arange(len(cells)), [table.n_keys])
    for n_panels in range(1, max(len(others), 1) + 1):
        groups = [np.concatenate([keys, some]) for some in np.array_split(others, n_panels)]
        spare = [line - least[group].sum() - _GAP * (len(group) - 1) for group in groups]
        if min(spare) >= 0:
            break
    found = []
    for group, room in zip(groups, spare, strict=True):
        # A wrapped cell costs a line in every row, so cells get the room before headers do.
        widths = least.copy()
        for wanted in (bodies * bold, full):
            lacking = (wanted - widths).clip(0)
            for place, i in enumerate(sorted(group, key=lacking.__getitem__)):
                given = min(lacking[i], max(room, 0) / (len(group) - place))
                widths[i] += given
                room -= given
        found.append(
            [
                Column(i, numeric[i], [_wrapped(c, widths[i] / bold[i] + 1e-9) for c in pieces[i]])
                for i in group.tolist()
            ]
        )
    return found


def _latex_cell(lines: Sequence[str], column: Column, *, is_header: bool, is_bold: bool) -> str:
    typeset = [re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text.latex(line)) for line in lines]
    if is_bold:
        typeset = [rf"\textbf{{{line}}}" for line in typeset]
    if len(typeset) == 1:
        return typeset[0]
    form = f"[{'b' if is_header else 't'}]{{@{{}}{'r' if column.is_numeric else 'l'}@{{}}}}"
    return rf"\begin{{tabular}}{form}" + r"\\".join(typeset) + r"\end{tabular}"


def _latex_rows(table: ReportTable, panel: Sequence[Column]) -> list[str]:
    """Return the header, then each row."""
    return [
        " & ".join(
            _latex_cell(
                c.lines[row], c, is_header=row == 0, is_bold=(row - 1, c.index) in table.bold
            )
            for c in panel
        )
        + r" \\"
        for row in range(len(table.frame) + 1)
    ]


def _layout(panel: Sequence[Column]) -> str:
    return f"@{{}}{''.join('r' if column.is_numeric else 'l' for column in panel)}@{{}}"


def table_latex(table: ReportTable) -> str:
    """Return a table to input into a paper: a float as wide as a column, or a long table."""
    title = re.sub(r"^Table \d\. ", "", table.title)  # LaTeX numbers tables itself
    caption = text.latex(f"{title}. {table.note}".strip())
    caption = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    small = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    for line, environment in ((_JOURNAL_COLUMN, "table"), (_ONE_COLUMN_PAGE, "table*")):
        found = panels(table, line)
        heights = (np.max([list(map(len, c.lines)) for c in panel], axis=0) for panel in found)
        if sum(height.sum() + 2 for height in heights) > _MOST_LINES_ON_A_PAGE:
            continue
        lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{{environment}}}[htbp]"]
        lines += [rf"\centering{small}", caption]
        for panel in found:
            header, *rows = _latex_rows(table, panel)
            lines += [rf"\begin{{tabular}}{{{_layout(panel)}}}", r"\toprule", header, r"\midrule"]
            lines += [*rows, r"\bottomrule", r"\end{tabular}\par\medskip"]
        return "\n".join([*lines, rf"\end{{{environment}}}"]) + "\n"

    lines = [r"% Needs \usepackage{booktabs,longtable}", f"{{{small}"]
    for panel in found:
        header, *rows = _latex_rows(table, panel)
        head = [r"\toprule", header, r"\midrule"]
        if panel is found[0]:
            lines += [rf"\begin{{longtable}}{{{_layout(panel)}}}", rf"{caption} \\"]
        else:  # it continues the same table
            lines += [r"\addtocounter{table}{-1}", rf"\begin{{longtable}}{{{_layout(panel)}}}"]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", *rows, r"\bottomrule"]
        lines.append(r"\end{longtable}")
    return "\n".join([*lines, "}"]) + "\n"
