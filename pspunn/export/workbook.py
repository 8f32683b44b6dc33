"""A model as a workbook that computes with live formulas.

Names, categories and labels are cells that formulas point to, and each constant is a named cell.
"""

import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pspunn.errors import InputError
from pspunn.export.code import result_trees
from pspunn.export.constants import LEVEL, constant_rows
from pspunn.export.excel import letters, packed, stored_as
from pspunn.export.plain import to_text
from pspunn.export.workbook_cells import cell_names, finding_text, row_formulas
from pspunn.extras import import_extra
from pspunn.model.encoding import EncodedColumn, TextColumn
from pspunn.model.fitted import Label, ProductModel
from pspunn.model.formula import Formula
from pspunn.model.times import SECONDS_IN

_MOST_COLUMNS, _LONGEST_TEXT = 16_384, 32_767  # Excel's limits
_MOST_ROWS, _FEWEST_ROWS, _CHARACTERS_OF_ROWS = 1000, 10, 10_000_000
_DAYS_TO_1970 = 25_569
_ROW = "\0"  # stands for the row's number in a formula of the sheet Rows
_INPUT = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#D9D2B8", "align": "right"}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15},
    "heading": {"bold": True, "font_color": "white", "bg_color": "#1F4E79"},
    "heading right": {"bold": True, "font_color": "white", "bg_color": "#1F4E79", "align": "right"},
    "bold": {"bold": True},
    "quiet": {"font_color": "#6B6B6B"},
    "indented": {"indent": 1},
    "heading indented": {"bold": True, "font_color": "white", "bg_color": "#1F4E79", "indent": 1},
    "code": {"font_name": "Consolas", "font_size": 10},
    "number": _INPUT,
    "percentage": {**_INPUT, "num_format": "0.0##%"},  # the model takes 12% as 0.12
    "date": {**_INPUT, "num_format": "yyyy-mm-dd hh:mm:ss"},
    "duration": {**_INPUT, "num_format": "[h]:mm:ss"},
    "category": {**_INPUT, "num_format": "@"},  # or the category 1-2 would become a date
    "prediction": {"bold": True, "bg_color": "#E2EFDA", "align": "right"},
    "large": {"num_format": "#,##0.00"},
    "middling": {"num_format": "0.0000"},
    "probability": {"num_format": "0.00%"},
    "warning": {"font_color": "#9C0006", "bg_color": "#FFC7CE"},
}


def to_workbook(
    model: ProductModel, units: Mapping[Any, str] | None = None, target_unit: str | None = None
) -> bytes:
    """Return an .xlsx file with a calculator for one row, and a sheet for many.

    `units` and `target_unit` are the estimator's parameters.
    """
    xlsxwriter = import_extra("xlsxwriter", "excel", "Writing a workbook")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _Workbook(book, model, units or {}, target_unit or "").write()
    return content.getvalue()


class _Workbook:
    def __init__(
        self, book: Any, model: ProductModel, units: Mapping[Any, str], target_unit: str
    ) -> None:
        self.model, self.target_unit = model, target_unit
        self.titles = [f"Predicted {model.target}", *(f"Probability of {k}" for k in model.labels)]
        self.book, self.trees = book, result_trees(model)
        self.columns = {p: model.encoding.columns[p] for p in model.used_columns}
        self.units = {
            position: getattr(c, "unit", "") or units.get(c.name, units.get(position, ""))
            for position, c in self.columns.items()
        }
        self.styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self.calculator, self.rows, self.constants, self.working = map(
            book.add_worksheet, ("Calculator", "Rows", "Constants", "Working")
        )
        self.lists: dict[int, tuple[str, str, str]] = {}

    def write(self) -> None:
        self._write_lists()
        self._write_constants()
        self._write_calculator()
        self._write_rows()

    def _put(self, sheet: Any, row: int, column: int, value: Label, style: str = "") -> None:
        """Write a value as what it is. XlsxWriter's `write` would make a formula of a text."""
        if not isinstance(value, str):
            sheet.write(row, column, value, self.styles.get(style))
        elif len(value.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            raise InputError(f"A name or a category is too long for a cell: {value[:40]!r}...")
        elif value.startswith("<r>") and value.endswith("</r>"):  # it would pass as markup
            style_or_none = [self.styles[style]] if style else []
            sheet.write_rich_string(row, column, value[0], value[1], value[2:], *style_or_none)
        else:
            sheet.write_string(row, column, value, self.styles.get(style))

    def _write_lists(self) -> None:
        """Write the labels in column B of Working, and then two columns for each list."""
        sheet, at = self.working, 2
        self._put(sheet, 0, 0, "The calculator's steps", "heading")
        self._put(sheet, 0, 1, "Classes" * bool(self.model.labels), "heading")
        for row, label in enumerate(self.model.labels, start=1):
            self._put(sheet, row, 1, label)
        for position, column in self.columns.items():
            if isinstance(column, TextColumn):
                numbers = {level: place for place, level in enumerate([*column.levels, None], 1)}
                cells = [*zip(column.levels, column.levels, strict=True), *column.spellings]
                cells += [] if "" in column.levels else [("", None)]
                entries: list[tuple[int, Label]] = [(numbers[level], c) for c, level in cells]
                typed = [(place, stored_as(str(cell), column)) for place, cell in entries]
                entries += [(place, value) for place, value in typed if value is not None]
                self._put(sheet, 0, at, column.name, "heading")
                self._put(sheet, 0, at + 1, "Number", "heading right")
                for row, (place, entry) in enumerate(entries, start=1):
                    self._put(sheet, row, at, entry)
                    self._put(sheet, row, at + 1, place if entry != "" else numbers[None])
                spans = (at, len(column.levels)), (at, len(entries)), (at + 1, len(entries))
                choices, texts, places = (
                    f"Working!${letters(c)}$2:${letters(c)}${count + 1}" for c, count in spans
                )
                self.lists[position] = choices, texts, places
                at += 2
        sheet.set_column(0, at, 22)

    def _write_constants(self) -> None:
        sheet, rows = self.constants, constant_rows(self.model)
        names, share = cell_names(row.name for row in rows if row.is_named), f"{LEVEL:.0%}"
        headings = (
            "Constant",
            "Cell name",
            "Value",
            "Standard error",
            f"{share} low",
            f"{share} high",
        )
        for at, heading in enumerate([*headings, "Note"]):
            self._put(sheet, 0, at, heading, "heading right" if 1 < at < 6 else "heading")
        for row, (name, is_named, value, *sizes, note) in enumerate(rows, start=1):
            self._put(sheet, row, 0, name)
            self._put(sheet, row, 1, names.get(name, "none"), "quiet")
            self._put(sheet, row, 2, value, "bold" if is_named else "quiet")
            if is_named:
                self.book.define_name(names[name], f"=Constants!$C${row + 1}")
            for at, size in enumerate(sizes, start=3):
                self._put(
                    sheet,
                    row,
                    at,
                    "no limit" if math.isinf(size) else "" if math.isnan(size) else size,
                )
            self._put(sheet, row, 6, note, "indented")
        lines = ["The formula, by these names:", *to_text(self.model, names=True).split("\n")]
        for row, line in enumerate(lines, start=len(rows) + 2):
            self._put(sheet, row, 0, line, "code")
        sheet.set_column(0, 5, _width([row.name for row in rows]))
        sheet.freeze_panes(1, 0)

    def _write_calculator(self) -> None:
        sheet, model, styles = self.calculator, self.model, self.styles
        columns, labels = self.columns.values(), model.labels
        top = 4  # the first input's row, from 0
        below = top + len(columns) + 1
        cells = [f"Calculator!$B${top + i + 1}" for i in range(len(columns))]
        names = f"$A${top + 1}:$A${top + len(columns)}"
        formulas = row_formulas(
            self.model, self.lists, cells, names, lambda i: f"Working!$A${i + 2}"
        )
        for row, code in enumerate(formulas.working, start=1):
            self.working.write_formula(row, 0, _in_file(code), None, "")

        self._put(sheet, 0, 0, f"Calculator for {model.target}", "title")
        advice = "Fill in the yellow cells. For a whole table, use the sheet Rows."
        self._put(sheet, 1, 0, advice, "quiet")
        headings = ["Input", "Value", "Unit", "Training range", "Check"]
        for at, heading in enumerate(headings):
            self._put(sheet, top - 1, at, heading, _heading_style(at))
        for i, (position, column) in enumerate(self.columns.items()):
            row = top + i
            self._put(sheet, row, 0, column.name)
            self._put(sheet, row, 1, _typical(column), _input_style(column))
            self._put(sheet, row, 2, self.units[position], "indented")
            self._put(sheet, row, 3, _range(column), "indented")
            self._validate(sheet, (row, 1, row, 1), position)
            finding = _in_file(finding_text(f"Working!$A${i + 2}"))
            sheet.write_formula(row, 4, finding, styles["indented"], "OK")

        # A preview, and Excel's Protected View, show these stored results and compute nothing.
        fills = [
            c.levels.index(c.fill) if isinstance(c, TextColumn) else c.fill
            for c in model.encoding.columns
        ]
        inputs = model.encoding.expand(list(np.array(fills, float)[:, None]))
        values = ["" if np.isnan(v) else float(v) for v in Formula(*self.trees).outputs(inputs)[0]]
        for at, heading in enumerate(["Result", "Value", "Unit", "", "Check"]):
            self._put(sheet, below, at, heading, _heading_style(at))
        self._put(sheet, below + 1, 0, self.titles[0], "bold")
        self._put(sheet, below + 1, 2, self.target_unit, "indented")
        typical = labels[int(np.argmax(values[: len(labels)]))] if labels else values[0]
        stored = typical if not isinstance(typical, str) or typical.isprintable() else ""
        sheet.write_formula(
            below + 1, 1, _in_file(formulas.prediction), styles["prediction"], stored
        )
        sheet.write_formula(below + 1, 4, _in_file(formulas.check), styles["indented"], "OK")
        self._shorten(sheet, (below + 1, 1, below + 1, 1))
        row = below + 2
        for title, code, share in zip(
            self.titles[1:], formulas.probabilities, values[len(labels) or 1 :], strict=True
        ):
            self._put(sheet, row, 0, title)
            sheet.write_formula(row, 1, _in_file(code), styles["probability"], share)
            row += 1
        for first, last in (top, below - 2), (below + 1, below + 1):
            self._warn(sheet, (first, 4, last, 4), f'AND($E{first + 1}<>"OK",$E{first + 1}<>"")')

        self._put(
            sheet, row + 1, 0, "The formula, rounded. The cells compute with all digits.", "bold"
        )
        for offset, line in enumerate(to_text(model).split("\n"), start=2):
            self._put(sheet, row + offset, 0, line, "code")
        choices = [t for c in columns if isinstance(c, TextColumn) for t in c.levels]
        sheet.set_column(0, 0, _width([*self.titles, *(column.name for column in columns)]))
        sheet.set_column(1, 1, _width([*choices, *labels], 20))
        sheet.set_column(2, 2, _width([*self.units.values(), self.target_unit], 8))
        sheet.set_column(3, 3, _width([*map(_range, columns)], 20))
        sheet.set_column(4, 4, 50)
        sheet.set_selection(top, 1, top, 1)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def _write_rows(self) -> None:
        sheet, model, styles, count = self.rows, self.model, self.styles, len(self.columns)
        titles = [_with_unit(self.titles[0], self.target_unit), *self.titles[1:]]
        check = count + 1 + len(titles)  # after a column for the row's name, and the inputs
        start = check + 2
        cells = [f"${letters(1 + i)}{_ROW}" for i in range(count)]
        formulas = row_formulas(
            self.model,
            self.lists,
            cells,
            f"$B$1:${letters(count)}$1",
            lambda i: f"${letters(start + i)}{_ROW}",
        )
        if start + len(formulas.working) > _MOST_COLUMNS:
            raise InputError(
                f"The model has too many steps for the {_MOST_COLUMNS:,} columns of a sheet. "
                "Export it as Python or C."
            )
        results = [(formulas.prediction, "prediction")]
        results += [(code, "probability") for code in formulas.probabilities]
        results += [(formulas.check, "indented"), ("", "")]
        results += [(code, "quiet") for code in formulas.working]
        is_unused = f"COUNTA($A{_ROW}:${letters(count)}{_ROW})=0"
        row_of = [
            (at, _in_file(f'IF({is_unused},"",{code})'), styles[style])
            for at, (code, style) in enumerate(results, start=count + 1)
            if code
        ]
        length = sum(len(formula) + 200 for _, formula, _ in row_of)
        last = min(max(_CHARACTERS_OF_ROWS // length, _FEWEST_ROWS), _MOST_ROWS)
        for row in range(1, last + 1):
            for at, formula, style in row_of:
                sheet.write_formula(row, at, formula.replace(_ROW, str(row + 1)), style, "")
        # Inputs that are pasted below the last formulas must not pass unnoticed.
        more = "For more rows, copy the row above and paste it over this one and those below."
        self._put(sheet, last + 1, count + 1, more, "quiet")

        self._put(sheet, 0, 0, "Row name (optional)", "heading")
        sheet.set_column(0, 0, 20)
        for at, (position, column) in enumerate(self.columns.items(), start=1):
            heading = _with_unit(column.name, self.units[position])
            self._put(sheet, 0, at, heading, "heading right")
            width = _width(
                [heading, *getattr(column, "levels", ())],
                20 if getattr(column, "time", None) else 10,
            )
            sheet.set_column(at, at, width, styles[_input_style(column)])
            self._validate(sheet, (1, at, last, at), position)
        for at, title in enumerate(titles, start=count + 1):
            self._put(sheet, 0, at, title, "heading right")
            sheet.set_column(at, at, _width([title, *model.labels]))
        self._put(sheet, 0, check, "Check", "heading indented")
        self._put(sheet, 0, start, "Steps", "quiet")
        sheet.set_column(check, check, 50)
        if count:
            self._warn(sheet, (1, 1, last, count), f"N({letters(start)}2)>1")
        cell = f"{letters(check)}2"
        self._warn(sheet, (1, check, last, check), f'AND({cell}<>"OK",{cell}<>"")')
        self._shorten(sheet, (1, count + 1, last, count + 1))
        sheet.freeze_panes(1, 1)

    def _validate(self, sheet: Any, area: tuple[int, ...], position: int) -> None:
        # A list that is written out in the rule could hold no comma, and only 255 characters.
        rule: dict[str, Any] = (
            {"validate": "list", "source": f"={self.lists[position][0]}", "error_type": "warning"}
            if position in self.lists
            else {"validate": "decimal", "criteria": ">", "value": -9e307}
        )
        if getattr(self.columns[position], "time", None):
            return
        advice = (
            "Choose from the list." if position in self.lists else "Type a number, with no unit."
        )
        sheet.data_validation(*area, {**rule, "error_message": advice})

    def _shorten(self, sheet: Any, area: tuple[int, ...]) -> None:
        """Show fewer digits of a number. One format for all would show a small one as 0."""
        for least, style in () if self.model.labels else ((100, "large"), (0.1, "middling")):
            rule = {"criteria": "not between", "minimum": -least, "maximum": least}
            look = {"format": self.styles[style], "stop_if_true": True}
            sheet.conditional_format(*area, {"type": "cell", **rule, **look})

    def _warn(self, sheet: Any, area: tuple[int, ...], test: str) -> None:
        rule = {"type": "formula", "criteria": f"={test}", "format": self.styles["warning"]}
        sheet.conditional_format(*area, rule)


def _in_file(code: str) -> str:
    """Return code as a file holds it, where a function that is newer than 2007 has a prefix."""
    return re.sub(r'("[^"]*")|(NUMBERVALUE\()', lambda f: f[1] or f"_xlfn.{f[2]}", packed(code))


def _typical(column: EncodedColumn) -> Label:
    """Return what a gap counts as, with a date or a duration in a sheet's days."""
    if isinstance(column, TextColumn) or not (time := column.time):
        return column.fill
    days = (time.origin + column.fill * SECONDS_IN[time.unit]) / SECONDS_IN["days"]
    return days + _DAYS_TO_1970 if time.kind == "date" else days


def _input_style(column: EncodedColumn) -> str:
    if isinstance(column, TextColumn):
        return "category"
    if column.time:
        return column.time.kind
    return "percentage" if column.unit == "%" else "number"


def _range(column: EncodedColumn) -> str:
    if isinstance(column, TextColumn):
        return f"one of {len(column.levels):,} listed"
    if column.time:
        return f"{column.time.text(column.low)} to {column.time.text(column.high)}"
    scale, sign = (100, "%") if column.unit == "%" else (1, "")
    return f"{column.low * scale:.10g}{sign} to {column.high * scale:.10g}{sign}"


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _heading_style(column: int) -> str:
    return ("heading", "heading right", "heading indented")[min(column, 2)]


def _width(texts: Sequence[Label], least: int = 16) -> int:
    return min(max([least, *(len(str(text)) + 3 for text in texts)]), 45)
