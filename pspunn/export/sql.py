"""A model as one SQL expression, in what SQLite and DuckDB have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pspunn.errors import InputError
from pspunn.export.code import CodePrinter, typed
from pspunn.model.encoding import NumberColumn, TextColumn, category_text
from pspunn.model.expression import Apply, Expression, Variable, nodes
from pspunn.model.fitted import Label, ProductModel
from pspunn.text import shown

# Past these a subquery names the shared parts. It comes second, as it cannot be a generated column
# and DuckDB reorders the rows around it. SQLite before 3.46 parses with a stack of 100 entries.
_MOST_NODES, _DEEPEST = 3000, 24
_EXACT_WHOLE_NUMBERS = 9e15


def to_sql(model: ProductModel, probability: Label | None = None) -> str:
    """Return an expression for the prediction. It is NULL where SQLite would misread a column."""
    printer = _Sql(model.encoding)
    result = printer.result(model, probability)
    used, names = printer.columns(result), [column.name for column in model.encoding.columns]
    counts = Counter(name.encode().lower() for name in names)  # only ASCII letters are folded
    if twins := [names[c] for c in used if counts[names[c].encode().lower()] > 1]:
        raise InputError(
            f"SQL cannot tell the column {shown(twins[0])} from one whose name differs only in "
            "case. Rename one of them, and fit again."
        )
    guards = [f"WHEN {printer.is_unfit(c)} THEN NULL" for c in used]
    size, depth = printer.extent(result)
    is_flat = size <= _MOST_NODES and depth <= _DEEPEST
    code = printer.write(result) if is_flat else printer.subquery(result)
    return "\n  ".join(["CASE", *guards, f"ELSE {code}\nEND"]) if guards else f"({code})"


class _Sql(CodePrinter):
    line_break = "\n    "
    functions: ClassVar[Mapping[str, str]] = {
        **{name: f"{name.upper()}({{0}})" for name in ("exp", "sin", "cos", "abs")},
        "log": "LN({0})",
        "power": "POWER({0}, {1})",
        # SQLite has no LEAST, and DuckDB's MIN is an aggregate.
        "min": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
        "max": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
        "if_less": "CASE WHEN {0} < {1} THEN {2} ELSE {3} END",
        "if_equal": "CASE WHEN {0} = {1} THEN {2} ELSE {3} END",
    }

    def number(self, value: float) -> str:
        # Without an exponent, DuckDB would take it for a DECIMAL, whose products overflow.
        return repr(value) if "e" in repr(value) else f"{value!r}e0".replace(".0e", "e")

    def constant(self, value: Label) -> str:
        if isinstance(value, str):
            return _quoted(value, "'")
        return self.number(value) if isinstance(value, float) else str(value).upper()

    def value(self, position: int, column: NumberColumn) -> str:
        gap = f"WHEN {self._is_empty(position)} THEN {self.number(column.fill)}"
        return f"CASE {gap} ELSE CAST({self._name(position)} AS FLOAT8) END"

    def is_gap(self, position: int) -> str:
        return f"CASE WHEN {self._is_empty(position)} THEN 1e0 ELSE 0e0 END"

    def is_among(self, position: int, levels: Sequence[str]) -> str:
        column = self.encoding.columns[position]
        assert isinstance(column, TextColumn)
        others = [t for level in levels for t in _casts(level, column) if t not in column.levels]
        texts = ", ".join(map(self.constant, [*levels, *others]))
        return f"CASE WHEN {self._text(position)} IN ({texts}) THEN 1e0 ELSE 0e0 END"

    def is_unfit(self, position: int) -> str:
        """Write a test for what SQLite passes in silence.

        It reads an unknown name in double quotes as a string, and a word as the number 0.
        """
        column, name = self.encoding.columns[position], self._name(position)
        if isinstance(column, TextColumn):
            # A name matches in either case, so a category can be told from its column's name.
            spelt = column.name
            if spelt in column.levels and spelt.isascii():
                spelt = spelt.swapcase()
            if spelt in column.levels:
                return "FALSE"
            return f"CAST({_quoted(spelt)} AS TEXT) = {self.constant(spelt)}"
        number = f"CAST({name} AS FLOAT8)"
        test = f"{name} <> {number}"
        if max(-column.low, column.high) > _EXACT_WHOLE_NUMBERS / 10:
            test += f" AND ABS({number}) < {self.number(_EXACT_WHOLE_NUMBERS)}"
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", column.name):  # as a string, it would be a number
            test += f" OR {self._text(position)} = '{column.name}' AND {name} <> {column.name}"
        return f"CASE WHEN {self._is_empty(position)} THEN FALSE ELSE {test} END"

    def parts(self, node: Expression) -> list[Expression]:
        match node:
            case Apply("min", (Apply("max", (x, float())), float())):
                return [x] if isinstance(x, Variable) else [x] * 3
        return super().parts(node)

    def write(self, node: Expression) -> str:
        match node:
            # A clip, which the templates would write with four copies of its argument.
            case Apply("min", (Apply("max", (x, float(low))), float(high))) if (
                node not in self.names and low <= high
            ):
                value, gap = self.write(x), ""
                source = self.encoding.inputs[x.input] if isinstance(x, Variable) else None
                if source and source.kind == "number" and x not in self.names:
                    fill = min(max(float(self.encoding.columns[source.column].fill), low), high)
                    value = f"CAST({self._name(source.column)} AS FLOAT8)"
                    gap = f"WHEN {self._is_empty(source.column)} THEN {self.number(fill)} "
                least, most = self.number(low), self.number(high)
                return (
                    f"CASE {gap}WHEN {value} < {least} THEN {least} "
                    f"WHEN {value} > {most} THEN {most} ELSE {value} END"
                )
        return super().write(node)

    def subquery(self, result: Expression) -> str:
        """Write `result` in stages, each of which adds columns to the one before."""
        prefix = "v"
        while any(re.fullmatch(rf"{prefix}\d+", c.name, re.I) for c in self.encoding.columns):
            prefix += "v"
        code = dict(self.steps([result], f"{prefix}{{}}".format))
        stages, stage_of = defaultdict(list), dict[Expression, int]()
        for node in nodes(result):
            stage_of[node] = max((stage_of.get(part, 0) for part in self.parts(node)), default=0)
            if (name := self.names.get(node, "")) in code:
                stage_of[node] += 1
                stages[stage_of[node]].append(f"{code[name]} AS {name}")
        if not stages:
            return self.write(result)
        # Unless they are materialized, SQLite puts each step's code back in place of its name.
        tables = [
            f"stage{n} AS MATERIALIZED (SELECT{' *,' * (n > 1)}\n    "
            + ",\n    ".join(stages[n])
            + f"\n  FROM stage{n - 1}" * (n > 1)
            + ")"
            for n in sorted(stages)
        ]
        definitions = ",\n  ".join(tables)
        return f"(WITH {definitions}\n  SELECT {self.write(result)} FROM stage{len(stages)})"

    def _name(self, position: int) -> str:
        return _quoted(self.encoding.columns[position].name)

    def _text(self, position: int) -> str:
        return f"CAST({self._name(position)} AS TEXT)"

    def _is_empty(self, position: int) -> str:
        column = self.encoding.columns[position]
        if isinstance(column, TextColumn) and "" in column.levels:
            return f"{self._name(position)} IS NULL"
        # SQLite imports an empty cell as '', and DuckDB has a NaN beside NULL.
        gaps = "= ''" if isinstance(column, TextColumn) else "IN ('', 'nan', '-nan')"
        return f"COALESCE({self._text(position)}, '') {gaps}"


def _casts(level: str, column: TextColumn) -> list[str]:
    """Return the texts that a category becomes by way of a column of numbers or booleans."""
    value = typed(level)
    if isinstance(value, bool):
        are_all = all(isinstance(typed(other), bool) for other in column.levels)  # F may be female
        return [str(value).lower(), str(int(value))] * are_all
    return [] if value is None else list(dict.fromkeys([category_text(value), repr(value)]))


def _quoted(text: str, quote: str = '"') -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the zero character in {shown(text)}.")
    return quote + text.replace(quote, quote * 2) + quote
