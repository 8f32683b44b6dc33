"""The formulas in a workbook's cells, for one row of inputs."""

import math
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pspunn.export.code import Code, Listing, filled, result_trees
from pspunn.export.excel import DEEPEST, LONGEST_FORMULA, ExcelPrinter
from pspunn.formula.tree import Constant
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel

_SHORT_PART = 120  # the terms of the longest sum then fit in one formula
# What is amiss with an input, from 0 to 4. A row's check names the worst.
_FINDINGS = (
    "OK",
    "Empty, so the typical value is used",
    "New category, so the most frequent is used",
    "Outside the training range",
    "Not a number",
)


@dataclass(frozen=True)
class RowFormulas:
    """The code for one row of inputs. `working` begins with a finding for each input."""

    working: list[str]
    prediction: str
    probabilities: list[str]
    check: str


class _Printer(ExcelPrinter):
    """Reads a constant by its cell's name, and a category from a cell that holds its place.

    That is its place among the levels from 1, one more for a gap, or 0 for a new category.
    """

    def __init__(self, model: ProductModel, cells: dict[int, str], places: dict[int, str]) -> None:
        super().__init__(model, cells)
        self.places, self.names = places, cell_names(model.formula.constants)

    def constant(self, node: Constant) -> str:
        return self.names[node.name]

    def is_empty(self, position: int) -> str:
        if isinstance(column := self.columns[position], NumberColumn):
            return super().is_empty(position)
        return f"{self.places[position]}={len(column.levels) + 1}"

    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> str:
        place = self.places[position]
        if levels[1:]:  # all but the most frequent
            others = 0, column.levels.index(column.fill) + 1, len(column.levels) + 1
            return f"N(AND({','.join(f'{place}<>{other}' for other in others)}))"
        return f"N({place}={column.levels.index(levels[0]) + 1})"


def cell_names(constants: Iterable[str]) -> dict[str, str]:
    """Return a name that Excel takes for each constant. It ignores case, and c1 is an address."""
    names, taken = {}, {"true", "false", "rc"}
    for constant in constants:
        name = "".join(c if c.isalpha() or c in string.digits else "_" for c in constant)
        name = name.strip("_")[:200]
        name = name if re.match(r"[A-Za-z]{4}|[A-Za-z]{2,3}(_|$)", name) else f"_{name}"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names[constant] = name
    return names


def row_formulas(
    model: ProductModel,
    lists: Mapping[int, tuple[str, str, str]],
    cells: list[str],
    names: str,
    step: Callable[[int], str],
) -> RowFormulas:
    """Return the code over the inputs' `cells` and `names`.

    `lists` has the ranges of each text column's levels, of all its spellings, and of their places.
    `step` gives a cell to work in.
    """
    columns = {position: model.encoding.columns[position] for position in model.used_columns}
    cell_of, count = dict(zip(columns, cells, strict=True)), len(cells)
    places = {position: step(count + i) for i, position in enumerate(lists)}
    printer, working = _Printer(model, cell_of, places), []
    for position, column in columns.items():
        if isinstance(column, NumberColumn):
            number = printer.number_in(position, column)
            low, high = map(printer.number, (column.low, column.high))
            finding = f"IF(MEDIAN({low},{high},{number})={number},0,3)"
        else:
            finding = f"IF({places[position]}=0,2,0)"
        working.append(f"IFERROR(IF({printer.is_empty(position)},1,{finding}),4)")
    for position, (_, texts, numbers) in lists.items():
        # MATCH would ignore case, and take * and ? for wildcards.
        working.append(f'SUMPRODUCT(MAX(EXACT({cell_of[position]}&"",{texts}&"")*{numbers}))')
    codes, n_classes = printer.translate(*result_trees(model)), len(model.labels)
    if n_classes:
        labels = f"Working!$B$2:$B${n_classes + 1}"
        best = _first_highest(codes[:n_classes], range(n_classes))[1]
        codes = [filled("INDEX({0},{1})", labels, best), *codes[n_classes:]]
    for longest in (math.inf, _SHORT_PART):
        listing = Listing()
        named = listing.steps(codes, lambda n: step(len(working) + n - 1), longest, DEEPEST)
        steps, results = [text for _, text in named], [*map(listing.write, codes)]
        # Half the length is kept free for longer addresses.
        if max(map(len, steps + results)) < LONGEST_FORMULA // 2:
            break
    check = '"OK"'
    if count:
        span = f"{step(0)}:{step(count - 1).rpartition('!')[2]}"
        worst = f"INDEX({names},MATCH(MAX({span}),{span},0))"
        check = f'IF(MAX({span})=0,"OK",{worst}&": "&{finding_text(f"MAX({span})")})'
    return RowFormulas(working + steps, results[0], results[1:], check)


def _first_highest(scores: Sequence[Code], among: range) -> tuple[Code, Code]:
    """Return the highest of some scores, and the place from 1 of the first that has it."""
    if len(among) == 1:
        return scores[among[0]], str(among[0] + 1)
    half = len(among) // 2
    (a, first), (b, second) = (
        _first_highest(scores, part) for part in (among[:half], among[half:])
    )
    return filled("MAX({0},{1})", a, b), filled("IF({0}<{1},{2},{3})", a, b, second, first)


def finding_text(number: str) -> str:
    """Write the words for what is amiss with an input, given the code for its number."""
    return f"CHOOSE(1+{number}," + ",".join(f'"{finding}"' for finding in _FINDINGS) + ")"
