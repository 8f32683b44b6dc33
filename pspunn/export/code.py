"""What the exports that compute share: trees translated to code, and that code written out."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, TypeAlias

import numpy as np

from pspunn.errors import InputError, suggestion
from pspunn.formula.bounds import Bounds
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    call,
    children,
    nodes,
)
from pspunn.limits import MAX_CATEGORIES
from pspunn.model.encoding import NumberColumn, TextColumn, category_text
from pspunn.model.fitted import Label, ProductModel
from pspunn.model.formula import all_factors
from pspunn.model.links import probability_trees

_LONGEST_CHAIN = 32  # Python and SQLite parse a + b + ... by recursion, and give up on long ones
# Spreadsheets and databases read these words as booleans. DuckDB reads them all.
_TRUTHS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}


@dataclass(frozen=True, eq=False)
class Filled:
    """A template, in which ``{0}`` stands for the first of its parts. Users' text is a part."""

    template: str
    parts: tuple["Code", ...]

    @cached_property
    def uses(self) -> list["Code"]:
        """Each part, as often as the template holds it."""
        return [self.parts[int(place)] for place in re.findall(r"\{(\d+)}", self.template)]


Code: TypeAlias = str | Filled


def filled(template: str, *parts: Code) -> Filled:
    """Return `template` with its parts."""
    return Filled(template, parts)


class Printer(ABC):
    """Translates a model's trees. A subclass reads the cells, and mends what its language lacks.

    NumPy carries infinity along, so ``1 / (1 + K / x)`` is 0 where x is. Where a later step can
    turn a node's infinity back into a number, the code for that node must not fail.
    """

    #: The key of an operator's `spellings`.
    language: ClassVar[str]
    #: What comes before each further term of a long sum.
    line_break: ClassVar[str] = " "

    def __init__(self, model: ProductModel) -> None:
        self.model, self.columns = model, model.encoding.columns
        inputs = enumerate(model.encoding.inputs)
        self.tests = {index: (0.0, 1.0) for index, source in inputs if source.kind != "number"}
        self.bounds = Bounds(self.tests)
        self._absorbed: set[int] = set()
        self._known: dict[int | Column, tuple[Node, Code]] = {}

    @abstractmethod
    def value(self, position: int, column: NumberColumn) -> Code:
        """Return a column's number as a float, with `column.fill` for a gap."""

    @abstractmethod
    def is_gap(self, position: int) -> Code:
        """Return 1 if a column's cell is a gap, and 0 otherwise."""

    @abstractmethod
    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> Code:
        """Return 1 if a column's cell is a spelling of one of `levels`, and 0 otherwise."""

    @abstractmethod
    def function(self, name: str) -> str:
        """Return what the language calls a function that has no spelling, or ``pow``."""

    def guarded(self, template: str, node: Call | Power) -> str:
        """Return a node's template, changed as need be to give NumPy's value or else none."""
        return template

    def divisor(self, node: Power) -> str:
        """Return what follows a product to divide it by ``{0}``, the base of `node`."""
        return "/ {0}"

    def number(self, value: float) -> str:
        """Write a number, such that dividing by it is never an integer division."""
        return repr(float(value))

    def constant(self, node: Constant) -> str:
        """Write a fitted constant."""
        return self.number(node.value)

    def is_absorbed(self, node: Node) -> bool:
        """Tell whether the result can be finite where `node` is infinite."""
        return id(node) in self._absorbed

    def can_be_zero(self, node: Node) -> bool:
        """Tell whether some inputs might make `node` 0."""
        return self.bounds(node)[0] <= 0 <= self.bounds(node)[1]

    def translate(self, *trees: Node) -> list[Code]:
        """Return the code of each tree. What the trees share, the code shares."""
        for node in reversed([*nodes(*trees)]):
            for place, child in enumerate(children(node)):
                if self.is_absorbed(node) or self._absorbs(node, place):
                    self._absorbed.add(id(child))
        return [*map(self._code, trees)]

    def _absorbs(self, node: Node, place: int) -> bool:
        if isinstance(node, Power):
            return place == 1 or self.bounds(node.exponent)[0] <= 0
        if not isinstance(node, Call):
            return False
        arguments = np.ones((len(node.arguments), 2))
        arguments[place] = -np.inf, np.inf
        with np.errstate(all="ignore"):
            return bool(np.isfinite(OPERATORS[node.name].value(*arguments)).any())

    def _code(self, node: Node) -> Code:
        key = node if isinstance(node, Column) else id(node)
        if key not in self._known:
            self._known[key] = node, self._translated(node)
        return self._known[key][1]

    def _translated(self, node: Node) -> Code:
        match node:
            case Number(value):
                return self.number(value)
            case Constant():
                return self.constant(node)
            case Column(index):
                return self._input(index)
            case Sum(terms):
                signed = (self._term(term) for term in terms)
                pieces = [
                    ("- {0}" if is_negative else "+ {0}", code) for is_negative, code in signed
                ]
                return _chain(pieces, self.line_break if len(pieces) > 3 else " ", "+")
            case Product():
                is_negative, code = self._term(node)
                return filled("-{0}", code) if is_negative else code
            case Call("clip", (u, low, high)) if not _are_in_order(low, high):
                return self.translate(call("min", call("max", u, low), high))[0]
        name = node.name if isinstance(node, Call) else "pow"
        parts = [*map(self._code, children(node))]
        places = ", ".join(f"{{{place}}}" for place in range(len(parts)))
        spellings = OPERATORS[name].spellings if name in OPERATORS else {}
        plain = f"{self.function(spellings.get('name', name))}({places})"
        return filled(self.guarded(spellings.get(self.language, plain), node), *parts)

    def _term(self, node: Node) -> tuple[bool, Code]:
        """Return whether a term is subtracted, and its code, which starts with no sign."""
        is_negative, pieces = False, list[tuple[str, Code]]()
        for factor in all_factors(node):
            template = "* {0}"
            if isinstance(factor, Power) and factor.exponent == Number(-1.0):
                template, factor = self.divisor(factor), factor.base
            code = self._code(factor)
            if isinstance(code, str) and code.startswith("-"):
                is_negative, code = not is_negative, code[1:]
            if code != self.number(1.0):
                is_open = isinstance(factor, Sum | Product)
                pieces.append((template.replace("{0}", "({0})") if is_open else template, code))
        if not pieces or not pieces[0][0].startswith("*"):
            pieces.insert(0, ("* {0}", self.number(1.0)))
        return is_negative, _chain(pieces, " ", "*")

    def _input(self, index: int) -> Code:
        source = self.model.encoding.inputs[index]
        column = self.columns[source.column]
        if source.kind == "gap":
            return self.is_gap(source.column)
        if not isinstance(column, TextColumn):
            return self.value(source.column, column)
        if column.levels[source.level] != column.fill:
            return self.is_among(source.column, column, [column.levels[source.level]])
        # A gap and an unseen category count as this level.
        others, one = [level for level in column.levels if level != column.fill], self.number(1.0)
        if not others:
            return one
        return filled("({0} - {1})", one, self.is_among(source.column, column, others))


def _are_in_order(low: Node, high: Node) -> bool:
    are_numbers = isinstance(low, Number | Constant) and isinstance(high, Number | Constant)
    return are_numbers and low.value <= high.value  # type: ignore[union-attr]


def _chain(pieces: list[tuple[str, Code]], space: str, sign: str) -> Code:
    """Join pieces such as ``("- {0}", code)``. The first one loses its `sign`."""
    if len(pieces) > _LONGEST_CHAIN:
        groups = [pieces[i : i + _LONGEST_CHAIN] for i in range(0, len(pieces), _LONGEST_CHAIN)]
        return _chain([(sign + " ({0})", _chain(g, space, sign)) for g in groups], space, sign)
    templates = [text.replace("{0}", f"{{{i}}}") for i, (text, _) in enumerate(pieces)]
    template = re.sub("^- ", "-", re.sub("^/", "1 /", space.join(templates))).removeprefix(
        f"{sign} "
    )
    return pieces[0][1] if template == "{0}" else filled(template, *(code for _, code in pieces))


class Listing:
    """Writes code out. A part with one of the `names` is written as that name."""

    def __init__(self) -> None:
        self.names: dict[Code, str] = {}

    def write(self, code: Code) -> str:
        """Return the text of `code`."""
        if isinstance(code, str):
            return code
        return self.names.get(code) or code.template.format(*map(self.write, code.parts))

    def steps(
        self,
        roots: Sequence[Code],
        name: Callable[[int], str] = "v{}".format,
        longest: float = math.inf,
        deepest: float = math.inf,
    ) -> list[tuple[Filled, str]]:
        """Name each part that is repeated, too long or too deep, and return it with its text."""
        order, uses = [*parts_of(*roots)], Counter(roots)
        for code in order:
            uses.update(code.uses)
        steps: list[tuple[Filled, str]] = []
        extents: dict[Code, tuple[int, int]] = {}
        for code in order:
            length, depth = extents[code] = _extent(code, extents)
            if code not in self.names and (uses[code] > 1 or length > longest or depth > deepest):
                steps.append((code, self.write(code)))
                self.names[code] = name(len(steps))
            if code in self.names:
                extents[code] = len(self.names[code]), 0
        return steps


def parts_of(*roots: Code) -> Iterator[Filled]:
    """Yield every template under `roots` once, each after its parts."""
    seen: set[Code] = set()

    def visit(code: Code) -> Iterator[Filled]:
        if isinstance(code, Filled) and code not in seen:
            seen.add(code)
            for part in code.uses:
                yield from visit(part)
            yield code

    for root in roots:
        yield from visit(root)


def extent(root: Code) -> tuple[int, int]:
    """Return about how long `root` is with nothing named, which can be vast, and how deep."""
    extents: dict[Code, tuple[int, int]] = {}
    for code in parts_of(root):
        extents[code] = _extent(code, extents)
    return extents.get(root, (0, 0))


def _extent(code: Filled, extents: dict[Code, tuple[int, int]]) -> tuple[int, int]:
    below = [(len(part), 0) if isinstance(part, str) else extents[part] for part in code.uses]
    own = len(code.template) - 3 * len(below)
    return own + sum(length for length, _ in below), 1 + max((d for _, d in below), default=0)


def probability_tree(model: ProductModel, label: Label) -> Node:
    """Return the probability of the class that `label` names."""
    if not model.link:
        raise InputError("The model predicts a number, so it has no probabilities.")
    names = [category_text(each) for each in model.labels]
    if (name := category_text(label)) not in names:
        raise InputError(f"There is no class {name!r}. {suggestion(name, names)}")
    return probability_trees(model.formula.trees, model.link)[names.index(name)]


def result_trees(model: ProductModel) -> tuple[Node, ...]:
    """Return the prediction, or the scores and then the probabilities."""
    trees = model.formula.trees
    return trees + probability_trees(trees, model.link) if model.link else trees


@lru_cache(MAX_CATEGORIES)
def typed(cell: str) -> bool | float | None:
    """Return the boolean or the number that a table with types may hold for a category."""
    if re.fullmatch(r"[+-]?(\d{1,15}\.?\d*|\.\d+)([eE][+-]?\d\d?)?", cell, re.ASCII):
        return float(cell)
    return _TRUTHS.get(cell.lower())
