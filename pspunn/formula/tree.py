"""A formula as an immutable tree, and its value on rows.

Build a tree with `add`, `multiply`, `power` and `call`, which take plain numbers too. They work out
what is fixed, and otherwise keep the order that they are given. ``a - b`` is a sum whose second
term is a product with -1, and ``a / b`` is a product with a power of -1. A node that is one object
in several places is computed once.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.operators import OPERATORS


@dataclass(frozen=True, slots=True)
class Number:
    """An exact number, such as the 2 of a square. No fit changes it."""

    value: float


@dataclass(frozen=True, slots=True)
class Constant:
    """A fitted number. Those of one name are one constant."""

    name: str
    value: float = math.nan


@dataclass(frozen=True, slots=True)
class Column:
    """One of the encoding's inputs: a number, or 0/1 for a category or a gap."""

    index: int


@dataclass(frozen=True, slots=True)
class Sum:
    """Two or more terms."""

    terms: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Product:
    """Two or more factors. A `Number` among them comes first."""

    factors: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Power:
    """A power. That of a negative base is defined only if the exponent is whole."""

    base: "Node"
    exponent: "Node"


@dataclass(frozen=True, slots=True)
class Call:
    """One of `OPERATORS`, applied to its arguments."""

    name: str
    arguments: tuple["Node", ...]


Node: TypeAlias = Number | Constant | Column | Sum | Product | Power | Call

ZERO, ONE = Number(0.0), Number(1.0)


def as_node(value: Node | float) -> Node:
    """Return a plain number as a `Number`, and a node as it is."""
    return Number(float(value)) if isinstance(value, int | float) else value


def add(*terms: Node | float) -> Node:
    """Return a sum, with its numbers added up where the first of them stood."""
    parts: list[Node] = []
    total, place = 0.0, None
    for term in terms:
        for part in terms_of(as_node(term)):
            if type(part) is Number:
                total += part.value
                place = len(parts) if place is None else place
            else:
                parts.append(part)
    if total or not parts:
        parts.insert(place or 0, Number(total))
    return parts[0] if len(parts) == 1 else Sum(tuple(parts))


def multiply(*factors: Node | float) -> Node:
    """Return a product, with its numbers multiplied together in front."""
    parts: list[Node] = []
    coefficient = 1.0
    for factor in factors:
        for part in factors_of(as_node(factor)):
            if type(part) is Number:
                coefficient *= part.value
            else:
                parts.append(part)
    if not coefficient or not parts:
        return Number(coefficient)
    if coefficient != 1:
        parts.insert(0, Number(coefficient))
    return parts[0] if len(parts) == 1 else Product(tuple(parts))


def power(base: Node | float, exponent: Node | float) -> Node:
    """Return a power."""
    base, exponent = as_node(base), as_node(exponent)
    if type(exponent) is Number:
        if exponent.value in (0, 1):
            return base if exponent.value else ONE
        if type(base) is Number:
            with np.errstate(all="ignore"):
                return Number(float(np.power(base.value, exponent.value)))
    return Power(base, exponent)


def call(name: str, *arguments: Node | float) -> Node:
    """Return a call."""
    return Call(name, tuple(map(as_node, arguments)))


def subtract(left: Node | float, right: Node | float) -> Node:
    """Return a difference."""
    return add(left, multiply(-1.0, right))


def divide(above: Node | float, below: Node | float) -> Node:
    """Return a quotient."""
    return multiply(above, power(below, -1.0))


def terms_of(node: Node) -> tuple[Node, ...]:
    """Return the terms of a sum. Any other node is its own one term."""
    return node.terms if type(node) is Sum else (node,)


def factors_of(node: Node) -> tuple[Node, ...]:
    """Return the factors of a product. Any other node is its own one factor."""
    return node.factors if type(node) is Product else (node,)


def base_and_exponent(node: Node) -> tuple[Node, Node]:
    """Return the parts of a power. Any other node is its own base, to the power 1."""
    return (node.base, node.exponent) if type(node) is Power else (node, ONE)


def children(node: Node) -> tuple[Node, ...]:
    """Return the nodes directly under `node`."""
    if type(node) is Product:
        return node.factors
    if type(node) is Power:
        return node.base, node.exponent
    if type(node) is Sum:
        return node.terms
    return node.arguments if type(node) is Call else ()


def with_children(node: Node, parts: Sequence[Node]) -> Node:
    """Return a node of the same kind with other children."""
    if type(node) is Product:
        return multiply(*parts)
    if type(node) is Power:
        return power(*parts)
    if type(node) is Sum:
        return add(*parts)
    return Call(node.name, tuple(parts)) if type(node) is Call else node


def nodes(*roots: Node) -> Iterator[Node]:
    """Return every node under `roots`, each after its children. A shared object comes once."""
    found: dict[int, Node] = {}

    def visit(node: Node) -> None:
        for child in children(node):
            if id(child) not in found:
                visit(child)
        found[id(node)] = node

    for root in roots:
        visit(root)
    return iter(found.values())


def rewrite(tree: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every node, from the leaves up. What was shared stays shared."""
    done: dict[int, Node] = {}

    def visit(node: Node) -> Node:
        if (known := done.get(id(node))) is None:
            parts = children(node)
            rebuilt = with_children(node, [visit(part) for part in parts]) if parts else node
            known = done[id(node)] = change(rebuilt)
        return known

    return visit(tree)


def substitute(tree: Node, replacements: Mapping[str | int, Node]) -> Node:
    """Replace constants, given by name, and columns, given by index."""

    def change(node: Node) -> Node:
        if type(node) is Constant:
            return replacements.get(node.name, node)
        return replacements.get(node.index, node) if type(node) is Column else node

    return rewrite(tree, change)


def constants_of(*roots: Node) -> dict[str, float]:
    """Return the value of each constant by name, in the order of reading."""
    return {node.name: node.value for node in nodes(*roots) if type(node) is Constant}


def with_constants(tree: Node, values: Mapping[str, float]) -> Node:
    """Return `tree` with other values for some of its constants."""
    return substitute(tree, {name: Constant(name, float(value)) for name, value in values.items()})


def constant_uses(tree: Node) -> Counter[str]:
    """Count the places where each constant stands in an operation."""
    parts = (part for node in nodes(tree) for part in children(node))
    return Counter(part.name for part in parts if type(part) is Constant)


def columns_of(*roots: Node) -> list[int]:
    """Return the inputs that `roots` read, in order."""
    return sorted({node.index for node in nodes(*roots) if type(node) is Column})


class Evaluator:
    """Gives the value of nodes on each row of (n_rows, n_inputs), computing each node once.

    A value is NaN or infinite where its node is undefined.
    """

    def __init__(self, inputs: Floats) -> None:
        self._inputs = inputs
        self._known: dict[int, tuple[Node, Any]] = {}  # the node is kept so that its id stays

    def __call__(self, node: Node) -> Floats:
        """Return a read-only array of shape (n_rows,)."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(node), len(self._inputs))

    def _value(self, node: Node) -> Any:
        if isinstance(node, Column):
            return self._inputs[:, node.index]
        if isinstance(node, Number | Constant):
            return np.float64(node.value)
        if id(node) not in self._known:
            parts = [self._value(child) for child in children(node)]
            if isinstance(node, Call):
                value = OPERATORS[node.name].value(*parts)
            elif isinstance(node, Power):
                value = parts[0] ** parts[1]
            else:
                value = sum(parts) if isinstance(node, Sum) else math.prod(parts)
            self._known[id(node)] = node, value
        return self._known[id(node)][1]


def evaluate(tree: Node, inputs: Floats) -> Floats:
    """Map (n_rows, n_inputs) to (n_rows,), which is NaN or infinite where `tree` is undefined."""
    return Evaluator(inputs)(tree).copy()
