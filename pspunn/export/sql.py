"""A model as one SQL expression, in what SQLite and DuckDB have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from pspunn.errors import InputError
from pspunn.export.code import (
    Code,
    Listing,
    Printer,
    extent,
    filled,
    parts_of,
    probability_tree,
    typed,
)
from pspunn.export.sql_times import seconds_since_origin
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Call, Power
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn, category_text
from pspunn.model.fitted import Label, ProductModel
from pspunn.model.links import highest
from pspunn.model.times import SECONDS_IN, as_times
from pspunn.text import shown

# Past these a subquery names the shared parts. It comes second, as it cannot be a generated column
# and DuckDB reorders the rows around it. SQLite before 3.46 parses with a stack of 100 entries.
_LONGEST, _DEEPEST, _DEEPEST_STEP = 100_000, 14, 5
_EXACT_WHOLE_NUMBERS = 9e15
_INFINITY, _NAN = "POWER(0e0, -1e0)", "POWER(-1e0, 5e-1)"  # in SQLite the second is NULL


def to_sql(model: ProductModel, probability: Label | None = None) -> str:
    """Return an expression for the prediction. It is NULL where SQLite would misread a column."""
    printer, trees = _Sql(model), model.formula.trees
    names = [*map(_header, model.encoding.columns)]
    counts = Counter(name.encode().lower() for name in names)  # only ASCII letters are folded
    if twins := [names[c] for c in model.used_columns if counts[names[c].encode().lower()] > 1]:
        raise InputError(
            f"SQL cannot tell the column {shown(twins[0])} from one whose name differs only in "
            "case. Rename one of them, and fit again."
        )
    if probability is not None:
        (result,) = printer.translate(probability_tree(model, probability))
    elif len(trees) == 2:
        template = "CASE {0} < {1} WHEN TRUE THEN {3} WHEN FALSE THEN {2} END"
        result = filled(template, *printer.translate(*trees), *map(printer.literal, model.labels))
    elif model.labels:
        best, *scores = printer.translate(highest(trees), *trees)
        cases = (f"WHEN {{{k + 1}}} THEN {{{k + 1 + len(trees)}}}" for k in range(len(trees)))
        labels = map(printer.literal, model.labels)
        result = filled(f"CASE {{0}} {' '.join(cases)} END", best, *scores, *labels)
    else:
        (result,) = printer.translate(*trees)
    guards = [f"WHEN {printer.is_unfit(c)} THEN NULL" for c in model.used_columns]
    length, depth = extent(result)
    is_flat = length <= _LONGEST and depth <= _DEEPEST
    code = Listing().write(result) if is_flat else _subquery(result, names)
    return "\n  ".join(["CASE", *guards, f"ELSE {code}\nEND"]) if guards else f"({code})"


def _subquery(result: Code, columns: list[str]) -> str:
    """Write `result` in stages, each of which adds columns to the one before."""
    prefix, listing = "v", Listing()
    while any(re.fullmatch(rf"{prefix}\d+", name, re.IGNORECASE) for name in columns):
        prefix += "v"
    texts = dict(listing.steps([result], f"{prefix}{{}}".format, deepest=_DEEPEST_STEP))
    stages, stage_of = defaultdict(list), dict[Code, int]()
    for code in parts_of(result):
        stage_of[code] = max((stage_of.get(part, 0) for part in code.uses), default=0)
        if code in texts:
            stage_of[code] += 1
            stages[stage_of[code]].append(f"{texts[code]} AS {listing.names[code]}")
    if not stages:
        return listing.write(result)
    # Unless they are materialized, SQLite puts each step's code back in place of its name.
    tables = [
        f"stage{n} AS MATERIALIZED (SELECT{' *,' if n > 1 else ''}\n    "
        + ",\n    ".join(stages[n])
        + (f"\n  FROM stage{n - 1})" if n > 1 else ")")
        for n in sorted(stages)
    ]
    definitions = ",\n  ".join(tables)
    return f"(WITH {definitions}\n  SELECT {listing.write(result)} FROM stage{len(stages)})"


class _Sql(Printer):
    language = "sql"
    line_break = "\n    "

    def function(self, name: str) -> str:
        return "POWER" if name == "pow" else name.upper()

    def guarded(self, template: str, node: Call | Power) -> str:
        """Give NULL where DuckDB would stop, or would give a NaN that passes for a large number."""
        if isinstance(node, Power):
            least, most = self.bounds(node.exponent)
            is_safe = self.bounds(node.base)[0] >= 0 or (least == most and least % 1 == 0)
            return template if is_safe else f"NULLIF({template}, {_NAN})"
        operator = OPERATORS[node.name]
        if not operator.domain or self.bounds(node.arguments[0])[0] > 0:
            return template
        with np.errstate(all="ignore"):
            is_pole = self.is_absorbed(node) and operator.value(0.0) == -np.inf
        at_zero = f" WHEN {{0}} = 0 THEN -{_INFINITY}" if is_pole else ""
        return f"CASE WHEN {{0}} {operator.domain} THEN {template}{at_zero} END"

    def divisor(self, node: Power) -> str:
        if not self.can_be_zero(node.base):
            return "/ {0}"
        return "* POWER({0}, -1e0)" if self.is_absorbed(node) else "/ NULLIF({0}, 0)"

    def number(self, value: float) -> str:
        # Without an exponent, DuckDB would take it for a DECIMAL, whose products overflow.
        text = repr(float(value))
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def literal(self, value: Label) -> str:
        """Write a label, or a cell's text or number."""
        if isinstance(value, str):
            return _quoted(value, "'")
        return self.number(value) if isinstance(value, float) else str(value).upper()

    def value(self, position: int, column: NumberColumn) -> Code:
        if not column.time:
            return f"COALESCE({self._number(position, column)}, {self.number(column.fill)})"
        is_empty = self._is_empty(position)
        text = f"CASE WHEN {is_empty} THEN '' ELSE UPPER(TRIM({self._text(position)})) END"
        seconds = seconds_since_origin(filled("{0}", text), column.time)
        fill, unit = self.number(column.fill), self.number(SECONDS_IN[column.time.unit])
        return filled("CASE WHEN {0} THEN {1} ELSE {2} / {3} END", is_empty, fill, seconds, unit)

    def is_gap(self, position: int) -> str:
        column, test = self.columns[position], self._is_empty(position)
        if isinstance(column, NumberColumn) and not column.time:
            test = f"{self._number(position, column)} IS NULL"
        return f"CASE WHEN {test} THEN 1e0 ELSE 0e0 END"

    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> str:
        texts, numbers = (
            [cell for level in levels for cell in cells[level]] for cells in _typed_cells(column)
        )
        test = f"{self._text(position)} IN ({self._list(texts)})"
        if numbers:  # a database prints numbers its own way, such as 6.000 or 1.0e-05
            is_other = (
                f"{self._is_text(position)} OR LTRIM({self._text(position)}, '-') GLOB '[a-z]*'"
            )
            number = f"CASE WHEN NOT ({is_other}) THEN CAST({self._text(position)} AS FLOAT8) END"
            test += f" OR {number} IN ({self._list(numbers)})"
        return f"CASE WHEN {test} THEN 1e0 ELSE 0e0 END"

    def is_unfit(self, position: int) -> str:
        """Write a test for what SQLite passes in silence.

        It reads an unknown name in double quotes as a string, and a word as the number 0.
        """
        column, name = self.columns[position], self._name(position)
        spelt = _header(column)
        if isinstance(column, TextColumn) or column.time:
            # A name matches in either case, so a category can be told from its column's name.
            cells = {*getattr(column, "levels", ()), *dict(column.spellings)}
            spelt = spelt.swapcase() if spelt in cells and spelt.isascii() else spelt
            test = f"CAST({_quoted(spelt)} AS TEXT) = {self.literal(spelt)}"
            return "FALSE" if spelt in cells else test
        plain = self._rewritten(position, column) if column.is_rewritten else name
        test = f"{plain} <> CAST({plain} AS FLOAT8)"
        if max(-column.low, column.high) > _EXACT_WHOLE_NUMBERS / 10:
            test += f" AND ABS(CAST({plain} AS FLOAT8)) < {self.number(_EXACT_WHOLE_NUMBERS)}"
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", spelt):  # as a string, it would be a number
            test += f" OR {self._text(position)} = '{spelt}' AND {name} <> {spelt}"
        known = [*column.gap_words, *dict(column.spellings)]
        is_sound = self._is_one_of(position, known)
        is_sound += f" OR NOT {self._is_text(position)}" if column.is_rewritten else ""
        return f"CASE WHEN {is_sound} THEN FALSE ELSE {test} END"

    def _number(self, position: int, column: NumberColumn) -> str:
        """Write a cell's number, or NULL for a gap."""
        cases = [f"WHEN {self._is_empty(position)} THEN NULL"]
        for cell, value in column.spellings:
            if value is not None:
                cases.append(f"WHEN {self._is_one_of(position, [cell])} THEN {self.number(value)}")
        if column.is_rewritten:
            plain = self._rewritten(position, column)
            cases.append(f"WHEN {self._is_text(position)} THEN CAST({plain} AS FLOAT8)")
        number = f"CASE {' '.join(cases)} ELSE CAST({self._name(position)} AS FLOAT8) END"
        for code in column.codes:
            number = f"NULLIF({number}, {self.number(code)})"
        return number

    def _rewritten(self, position: int, column: NumberColumn) -> str:
        text = self._text(position)
        if column.sigma_mark:
            mark = self.literal(column.sigma_mark)
            text = f"SUBSTR({text}, 1, INSTR({text} || {mark}, {mark}) - 1)"
        for pair in column.replacements:
            text = f"REPLACE({text}, {self._list(pair, distinct=False)})"
        return text

    def _list(self, values: Iterable[Label], distinct: bool = True) -> str:
        return ", ".join(map(self.literal, dict.fromkeys(values) if distinct else values))

    def _name(self, position: int) -> str:
        return _quoted(_header(self.columns[position]))

    def _text(self, position: int) -> str:
        return f"CAST({self._name(position)} AS TEXT)"

    def _is_text(self, position: int) -> str:
        return f"(TYPEOF({self._name(position)}) IN ('text', 'VARCHAR'))"

    def _is_one_of(self, position: int, cells: Iterable[str]) -> str:
        return f"COALESCE(TRIM({self._text(position)}), '') IN ({self._list(cells)})"

    def _is_empty(self, position: int) -> str:
        column = self.columns[position]
        if isinstance(column, NumberColumn):
            return self._is_one_of(position, column.gap_words)
        # SQLite imports an empty cell as ''.
        gaps = [cell for cell, level in column.spellings if level is None]
        gaps += [] if "" in column.levels else [""]
        is_null = f"{self._name(position)} IS NULL"
        return f"({is_null} OR {self._text(position)} IN ({self._list(gaps)}))" if gaps else is_null


@lru_cache(maxsize=16)
def _typed_cells(column: TextColumn) -> tuple[dict[str, list[str]], dict[str, list[float]]]:
    """Return the texts and the numbers that each level can become in a column with a type."""
    level_of = {cell: level for level in column.levels for cell in column.cells_of(level)}
    values = {cell: typed(cell.strip()) for cell in level_of}
    are_truths = all(isinstance(value, bool) for value in values.values())  # F may be female
    times = _as_times([*level_of])
    claims: dict[str | float, set[str]] = defaultdict(set)
    for (cell, value), time in zip(values.items(), times, strict=True):
        others: list[str | float] = [time] if time else []
        if isinstance(value, bool):
            others += [str(value).lower(), str(int(value))] if are_truths else []
        elif value is not None:
            others += [category_text(value), repr(value), value]
        for other in (other for other in others if other not in level_of):
            claims[other].add(level_of[cell])
    texts = {level: column.cells_of(level) for level in column.levels}
    numbers: dict[str, list[float]] = {level: [] for level in column.levels}
    for other, (level, *rivals) in claims.items():
        if not rivals:
            (texts if isinstance(other, str) else numbers)[level].append(other)  # type: ignore[arg-type]
    return texts, numbers


def _as_times(cells: list[str]) -> list[str]:
    """Return each cell as DuckDB prints it, if it would take them all for dates or times."""
    forms = (mark.join(f) for f in (("%d", "%m", "%Y"), ("%m", "%d", "%Y")) for mark in "-/.")
    for form in forms:
        if (times := as_times(pd.Series(cells, dtype=object), form)) is not None:
            if times.dtype.kind == "m":
                return [str(time).removeprefix("0 days ") for time in times]
            return times.astype(str).tolist()
    return [""] * len(cells)


def _header(column: EncodedColumn) -> str:
    """Return a column's name in a database. DuckDB drops the spaces around a header."""
    return column.header.strip() or column.name


def _quoted(text: str, quote: str = '"') -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the zero character in {shown(text)}.")
    return quote + text.replace(quote, quote * 2) + quote
