"""A model as one spreadsheet formula."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import ClassVar

import numpy as np

from pspunn.errors import InputError
from pspunn.export.code import CodePrinter, typed
from pspunn.model.encoding import Encoding, NumberColumn, TextColumn
from pspunn.model.expression import Apply, Expression
from pspunn.model.fitted import Label, ProductModel
from pspunn.text import shown

# Excel's limits. A string may hold 255 units of UTF-16, which is at least half as many characters.
LONGEST_FORMULA, _LONGEST_STRING = 8192, 127
DEEPEST = 56  # of 64 levels of functions, with room to read a cell and to choose a label
_SMALLEST, _LARGEST = 2.2251e-308, 9.99999999999999e307
_MISPLACED = "The columns are not where this formula expects them"


def to_excel(model: ProductModel, probability: Label | None = None) -> str:
    """Return a formula for row 2 of a sheet that has the model's columns from A on."""
    columns = model.encoding.columns
    printer = ExcelPrinter(model.encoding, {c: f"${letters(c)}2" for c in range(len(columns))})
    is_contest = probability is None and len(model.labels) > 2
    roots = _units(model) if is_contest else [printer.result(model, probability)]
    size, depth = printer.extent(Apply("add", tuple(roots)))
    if size < LONGEST_FORMULA and depth <= DEEPEST:
        code = _best_label(model, printer, roots) if is_contest else printer.write(roots[0])
        # Another column's cells would pass for numbers or new categories, with no error.
        if model.named_columns and (used := printer.columns(*roots)):
            names = {f"${letters(c)}$1": _trimmed(columns[c].name) for c in used}
            tests = (f"TRIM({cell})={printer.constant(name)}" for cell, name in names.items())
            code = f'IF(AND({",".join(tests)}),{code},"{_MISPLACED}")'
        if len(formula := packed(code)) + len(re.findall("[^\0-\uffff]", code)) <= LONGEST_FORMULA:
            return formula
    raise InputError(
        f"The model does not fit in one cell, where Excel allows {LONGEST_FORMULA:,} characters. "
        "Write a workbook with: pspunn export MODEL --out model.xlsx"
    )


def layout(model: ProductModel) -> str:
    """Return a sentence on where the formula of `to_excel` looks for its inputs."""
    places = [
        f"{shown(model.encoding.columns[c].name)} in {letters(c)}" for c in model.used_columns
    ]
    return "Paste it in row 2, and fill down." + f" It needs {', '.join(places)}." * bool(places)


def _units(model: ProductModel) -> list[Expression]:
    """Return each product unit, or 0 for one that has no weight."""
    alone = np.diag(np.sign(np.abs(model.network.weights).sum(axis=1)))
    network = replace(model.network, weights=alone, bias=np.zeros(len(alone)))
    return list(network.expressions([i.kind != "number" for i in model.encoding.inputs]))


def _best_label(model: ProductModel, printer: "ExcelPrinter", units: list[Expression]) -> str:
    """Write the scores as one array, so that a unit stands twice however many the classes."""
    *weights, bias = (
        "{" + ",".join(map(printer.number, row)) + "}"
        for row in [*model.network.weights.tolist(), model.network.bias.tolist()]
    )
    terms = [f"{w}*{printer.write(u)}" for w, u in zip(weights, units, strict=True) if u != 0]
    scores, labels = "+".join([*terms, bias]), ",".join(map(printer.constant, model.labels))
    return f"CHOOSE(MATCH(MAX({scores}),{scores},0),{labels})"


def _trimmed(name: str) -> str:
    return re.sub(" +", " ", name).strip(" ")


def letters(position: int) -> str:
    """Return the name of a sheet's column, where A is 0."""
    return (letters(position // 26 - 1) if position > 25 else "") + ascii_uppercase[position % 26]


def packed(code: str) -> str:
    """Return code as a cell's formula, without the spaces outside its strings."""
    return "=" + re.sub(r'("[^"]*")| ', r"\1", code)


def stored_as(level: str, column: TextColumn) -> bool | float | None:
    """Return the boolean or the number that a sheet makes of a category that is typed in."""
    value = typed(level)
    if isinstance(value, bool) and level.lower() not in ("true", "false"):
        return None
    if value is None or sum(typed(other) == value for other in column.levels) > 1:
        return None
    return value


class ExcelPrinter(CodePrinter):
    """Prints expressions over `cells`, the address of each column's value by its position."""

    functions: ClassVar[Mapping[str, str]] = {
        **{name: f"{name.upper()}({{0}})" for name in ("exp", "sin", "cos", "abs")},
        "log": "LN({0})",
        "power": "POWER({0},{1})",  # with the operator, -x^2 would be positive
        "min": "MIN({0},{1})",
        "max": "MAX({0},{1})",
        "if_less": "IF({0}<{1},{2},{3})",
        "if_equal": "IF({0}={1},{2},{3})",
    }

    def __init__(self, encoding: Encoding, cells: Mapping[int, str]) -> None:
        super().__init__(encoding)
        self.cells = cells

    @staticmethod
    def number(value: float) -> str:
        """Write the nearest number that Excel takes."""
        size = min(max(abs(value), _SMALLEST), _LARGEST) if value else 0.0
        return "-" * (value < 0) + repr(size).upper().removesuffix(".0")

    def constant(self, value: Label) -> str:
        """Write a label, a name or a category. A control character would break up a paste."""
        if not isinstance(value, str):
            return str(value).upper() if isinstance(value, int) else self.number(value)
        pieces = [
            f"CHAR({ord(control)})" if control else '"' + text.replace('"', '""') + '"'
            for control, text in re.findall(
                rf"([\0-\x1f])|([^\0-\x1f]{{1,{_LONGEST_STRING}}})", value
            )
        ]
        return "&".join(pieces) or '""'

    def value(self, position: int, column: NumberColumn) -> str:
        """Write a cell's number. The signs make a word an error, where MAX would skip it."""
        cell = self.cells[position]
        return f'IF({cell}="",{self.number(column.fill)},--{cell})'

    def is_gap(self, position: int) -> str:
        """Write 1 for an empty cell, and otherwise 0."""
        return f'(1*({self.cells[position]}=""))'

    def is_among(self, position: int, levels: Sequence[str]) -> str:
        """Write 1 for one of `levels`. Unlike EXACT, = ignores case and MATCH sees wildcards."""
        column, tests = self.encoding.columns[position], []
        assert isinstance(column, TextColumn)
        for level in filter(None, levels):  # an empty cell is a gap
            test = f"EXACT({self.cells[position]},{self.constant(level)})"
            value = stored_as(level, column)
            if value is not None and not (isinstance(value, float) and level.isdecimal()):
                test = f"OR({test},EXACT({self.cells[position]},{self.constant(value)}))"
            tests.append(test)
        return f"({'+'.join(tests)})" if tests[1:] else f"N({tests[0]})" if tests else "0"
