"""The layout of a formula for reading, which text, LaTeX and MathML share."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pspunn.export.rounding import (
    Leaf,
    is_short,
    multiple_of_pi,
    printed_values,
    rounded,
    simple_fraction,
)
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import (
    ONE,
    ZERO,
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    nodes,
    terms_of,
)
from pspunn.model.encoding import TextColumn
from pspunn.model.fitted import ProductModel
from pspunn.model.formula import Formula, all_factors, is_limit, mapped, product_of

_LARGEST_ROOT = 8  # x^(1/8), but x^0.1
_PI = Constant("pi", math.inf)

# Spaces where a line may break, in a term or before one. `visible` keeps them out of users' text.
BREAK, TERM_BREAK = "\0", "\1"

Term = tuple[str, str]  # a sign, and the rest
Equation = tuple[str, list[Term]]  # the left side, and the terms on the right


class Quotient(NamedTuple):
    """A term as it is written: its sign, and its factors above and below the bar."""

    is_negative: bool
    above: list[Node]
    below: list[Node]


class Notation(ABC):
    """Writes a model as equations and notes. A subclass spells the parts.

    With `names`, constants are written by their names, and otherwise by their rounded values.
    """

    widest: int  # the most characters in brackets or a fraction that no line break may split

    def __init__(self, model: ProductModel, names: bool = False) -> None:
        if names and any("[" in name for name in model.formula.constants):
            from pspunn.formula.equation import as_stated  # it needs numba, which is slow to import

            # Km then stands for all Km[...].
            model = replace(model, network=Formula(as_stated(model.formula.tree)))
        self.model, self.names = model, names
        self.outputs = [k for k, tree in enumerate(model.formula.trees) if tree != ZERO] or [
            len(model.formula.trees) - 1
        ]
        self._taken = {column.name for column in model.encoding.columns}
        self._symbols: dict[Node, str] = {_PI: self.call("pi", [])}

    @abstractmethod
    def number(self, value: float) -> str:
        """Write a number."""

    @abstractmethod
    def name(self, name: str) -> str:
        """Write a column's name."""

    @abstractmethod
    def constant(self, name: str) -> str:
        """Write the name of a constant or of a product, such as ``c2`` or ``h1``."""

    @abstractmethod
    def word(self, text: str) -> str:
        """Write a category or a label."""

    @abstractmethod
    def condition(self, column: str, level: str | None) -> str:
        """Write the 0/1 test for a level of a column, or with None for a gap."""

    @abstractmethod
    def score(self, label: str) -> str:
        """Write the name of a class's score."""

    @abstractmethod
    def logistic(self, label: str) -> str:
        """Write the equation that gives a class's probability from the only score."""

    @abstractmethod
    def power(self, base: str, exponent: Node | Fraction) -> str:
        """Write a base, which has any brackets that it needs, to an exponent."""

    @abstractmethod
    def call(self, function: str, arguments: list[str]) -> str:
        """Write a function of its arguments, or with none the constant pi."""

    @abstractmethod
    def product(self, above: list[Node], below: list[Node]) -> str:
        """Write a quotient. `above` is not empty."""

    @abstractmethod
    def inline(self, mathematics: str) -> str:
        """Set mathematics inside a sentence."""

    def length(self, source: str) -> int:
        """Return about how many characters wide `source` is in print."""
        return len(source)

    def brackets(self, content: str) -> str:
        """Put round brackets around `content`. A line may break inside them if they are long."""
        return f"({content if self.length(content) > self.widest else unbroken(content)})"

    def primed(self, name: str, count: int) -> str:
        """Write a column's name with primes."""
        return self.name(name) + "'" * count

    def line(self, node: Node) -> str:
        """Write a part of the formula on one line."""
        return unbroken(self.write(node))

    def write(self, node: Node) -> str:
        """Write a part of the formula, with a mark wherever a line may break."""
        (sign, first), *rest = self.terms(node)
        return TERM_BREAK.join([sign.strip("+") + first, *map(" ".join, rest)])

    def terms(self, node: Node) -> list[Term]:
        """Write each term of a sum."""
        written: list[Term] = []
        for is_negative, above, below in map(self.quotient, terms_of(node)):
            if _is_lone_sum(above) and not (is_negative or below):  # its coefficient was 1
                written += self.terms(above[0])
            else:
                written.append(("-" if is_negative else "+", self.product(above or [ONE], below)))
        return written

    def quotient(self, node: Node) -> Quotient:
        """Sort a term's factors. Numbers lose their signs, and ones are left out."""
        is_negative, above, below = False, [], []
        factors = all_factors(node)
        for factor in factors:
            if isinstance(factor, Leaf) and (value := self._value(factor)) is not None:
                is_negative ^= value < 0
                over, under = self._spelled(abs(value), factor, len(factors) > 1)
                above += over
                below += under
            elif isinstance(factor, Power) and (exponent := self._fraction(factor.exponent)):
                part = Quotient(False, [Power(factor.base, Number(abs(float(exponent))))], [])
                if abs(exponent) == 1:
                    part = self.quotient(factor.base)
                is_negative ^= part.is_negative
                above += part.above if exponent > 0 else part.below
                below += part.below if exponent > 0 else part.above
            else:
                above.append(factor)
        return Quotient(is_negative, above, below)

    def factor(self, node: Node) -> str:
        """Write one of the factors that `quotient` gives."""
        match node:
            case Number(value):
                return self.number(value)
            case Constant(name):
                return self._symbols.get(node) or self.constant(name)
            case Column(index):
                return self._column(index)
            case Call("equals", (Column(index), Number(value))) if self._is_number(index):
                return f"[{self._column(index)} = {self.signed(value)}]"
            case Call(name, arguments):
                name = OPERATORS[name].spellings.get("name", name)
                return self.call(name, [*map(self.write, arguments)])
            case Power(base, exponent):
                if (fraction := self._fraction(exponent)) == Fraction(1, 2):
                    return self.call("sqrt", [self.write(base)])
                text = self.write(base)
                is_whole = self.is_atom(base) and not text.startswith("-")
                return self.power(text if is_whole else self.brackets(text), fraction or exponent)
        return self.brackets(self.write(node))

    def fraction(self, above: list[Node], below: list[Node], times: str, template: str) -> str:
        """Write a quotient by `template` if it is short, and otherwise on a line that can break."""
        over, under = ([*map(self.factor, side)] for side in (above, below))
        # Above or below a bar, a lone sum needs no brackets.
        bare = tuple(
            unbroken(self.write(side[0]) if _is_lone_sum(side) else f" {times} ".join(texts))
            for side, texts in ((above, over), (below, under))
            if below and self.length("".join(texts)) <= self.widest
        )
        if len(bare) == 2:
            return template % bare
        return f"{BREAK}/ ".join([f"{BREAK}{times} ".join(over), *under])

    def is_atom(self, node: Node) -> bool:
        """Tell whether `node` is written as one name, call or plain number, with any sign."""
        _, above, below = self.quotient(node)
        if below or len(above) != 1:
            return not (below or above)
        if isinstance(above[0], Number):
            return "e" not in decimal(above[0].value)
        return not isinstance(above[0], Sum | Product | Power)

    def equations(self) -> list[Equation]:
        """Return the units that scores share, the target or the scores, and repeated limits."""
        formula, defined = self.model.formula, {}
        trees = [formula.trees[k] for k in self.outputs]
        if len(trees) > 1 and not any(map(is_limit, trees)):
            units = [self._symbol(self.constant(name)) for name in self._unit_names()]
            defined = dict(zip(units, formula.units, strict=True))
            trees = [
                Sum(tuple(product_of([*c, units[j]] if j is not None else c) for c, j in terms))
                for terms in (formula.terms[k] for k in self.outputs)
            ]
        sides = [self._symbols[unit] for unit in defined] + [*map(self._left_side, self.outputs)]
        roots = [*defined.values(), *trees]
        limits = self._repeated_limits(roots)
        roots = [*mapped(roots, lambda n: limits.get(n, n) if _limits_column(n) else n), *limits]
        sides += [self._symbols[symbol] for symbol in limits.values()]
        return [(side, self.terms(root)) for side, root in zip(sides, roots, strict=True)]

    def _value(self, leaf: Leaf) -> float | None:
        """Return the number that is written for `leaf`, or None if its name is."""
        if type(leaf) is Constant and (self.names or leaf in self._symbols):
            return None
        return printed_values(self.model).get(leaf, leaf.value)

    def _fraction(self, exponent: Node) -> Fraction | None:
        """Return an exponent that is written as a whole number or a fraction."""
        if not isinstance(exponent, Leaf) or (value := self._value(exponent)) is None:
            return None
        # A constant that is only near a half keeps its decimals.
        fraction = simple_fraction(value if value % 1 == 0 else exponent.value)
        return fraction if fraction and fraction.denominator <= _LARGEST_ROOT else None

    def _spelled(self, size: float, leaf: Leaf, is_factor: bool) -> tuple[list[Node], list[Node]]:
        """Return a number as factors above and below a bar, such as ``4 * pi / 3``."""
        over, under, k = size, 1.0, 0
        if not is_short(size):
            fraction = simple_fraction(size)
            is_divisor = (
                type(leaf) is Number
                and leaf not in printed_values(self.model)
                and is_short(1 / size, 10)
            )
            if found := multiple_of_pi(size) if "pi" not in self._taken else None:
                over, under, k = *found[0].as_integer_ratio(), found[1]
            elif fraction and (fraction.denominator <= _LARGEST_ROOT or not is_divisor):
                over, under = fraction.as_integer_ratio()
            elif is_divisor:
                over, under = 1.0, rounded(1 / size, 12)
        elif is_factor and type(leaf) is Number and _is_shorter_as_divisor(size):
            over, under = 1.0, 1 / size
        above: list[Node] = [Number(float(over))] if over != 1 else []
        below: list[Node] = [Number(float(under))] if under != 1 else []
        if k:
            (above if k > 0 else below).append(_PI if abs(k) == 1 else Power(_PI, Number(2.0)))
        return above, below

    def _symbol(self, text: str) -> Constant:
        symbol = Constant(text, math.inf)
        self._symbols[symbol] = text
        return symbol

    def _unit_names(self) -> list[str]:
        letters = "h"
        while any(re.fullmatch(rf"{letters}\d+", name) for name in self._taken):
            letters += "h"
        return [f"{letters}{j + 1}" for j in range(self.model.formula.n_hidden)]

    def _repeated_limits(self, roots: list[Node]) -> dict[Node, Node]:
        """Return a primed name for each limit on a column that would be written more than once."""
        written = Counter(map(id, roots))
        uses: Counter[Node] = Counter()
        for node in reversed([*nodes(*roots)]):
            for part in children(node):
                written[id(part)] += written[id(node)]
            if _limits_column(node):
                uses[node] += written[id(node)]
        limits: dict[Node, Node] = {}
        taken = set(self._taken)
        for index, source in enumerate(self.model.encoding.inputs):
            name, count = self.model.encoding.input_name(source), 1
            for limit in (n for n in uses if uses[n] > 1 and children(n)[0] == Column(index)):
                while name + "'" * count in taken:
                    count += 1
                taken.add(name + "'" * count)
                limits[limit] = self._symbol(self.primed(name, count))
        return limits

    def _is_number(self, index: int) -> bool:
        return self.model.encoding.inputs[index].kind == "number"

    def _column(self, index: int) -> str:
        source = self.model.encoding.inputs[index]
        column = self.model.encoding.columns[source.column]
        if source.kind == "gap":
            return self.condition(column.name, None)
        if isinstance(column, TextColumn):
            return self.condition(column.name, column.levels[source.level])
        return self.name(column.name)

    def signed(self, value: float) -> str:
        """Write a number that may be negative."""
        return ("-" if value < 0 else "") + self.number(abs(value))

    def _left_side(self, k: int) -> str:
        if self.model.labels:
            return self.score(str(self.model.labels[k]))
        return self.name(self.model.target)


def _is_shorter_as_divisor(size: float) -> bool:
    """Tell whether to write ``x / 2``, unlike ``1e-6 * x``."""
    return bool(size) and (1 / size).is_integer() and len(decimal(1 / size)) < len(decimal(size))


def _is_lone_sum(factors: list[Node]) -> bool:
    return len(factors) == 1 and type(factors[0]) is Sum


def _limits_column(node: Node) -> bool:
    return is_limit(node) and type(node.arguments[0]) is Column


def unbroken(source: str) -> str:
    """Return `source` with no place to break a line."""
    return source.replace(BREAK, " ").replace(TERM_BREAK, " ")


def break_lines(terms: list[Term], width: int, measure: Callable[[str], int] = len) -> list[str]:
    """Lay out a right side. A term that does not fit begins a line, and goes on after a space."""
    lines: list[str] = []
    (sign, leading), *others = terms
    whole = TERM_BREAK.join([f"= {sign.strip('+')}{leading}", *map(" ".join, others)])
    for term in whole.split(TERM_BREAK):
        first, *rest = term.split(BREAK)
        if lines and measure(" ".join([lines[-1], first, *rest])) <= width and lines[-1][0] != " ":
            lines[-1] += f" {first}"
        else:
            lines.append(first)
        for piece in rest:
            if measure(f"{lines[-1]} {piece}") > width:
                lines.append("")
            lines[-1] += f" {piece}"
    return lines


def decimal(value: float) -> str:
    """Write `value` with the fewest digits that identify it, such as 12, 0.25 or 2.5e-6."""
    plain = np.format_float_positional(value + 0.0, trim="-")
    short = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return plain if value == 0 or 1e-4 <= abs(value) < 1e7 or len(plain) <= len(short) else short


def visible(text: str) -> str:
    """Write control characters and backslashes as escapes, so that texts stay distinct."""
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)


def quoted(text: str, quote: str = '"') -> str:
    """Put `text` between quotes, on one line."""
    escaped = visible(text).replace(quote, f"\\{quote}")
    # The parser reads full-width quotes and backslashes as plain ones.
    return quote + re.sub("[\uff02\uff3c\uff40]", lambda c: ascii(c[0])[1:-1], escaped) + quote
