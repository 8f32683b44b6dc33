"""A fitted formula: a tree for each output, its limits, and its terms."""

import itertools
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeGuard

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Evaluator,
    Node,
    Power,
    Product,
    Sum,
    add,
    call,
    children,
    constants_of,
    nodes,
    terms_of,
)
from pspunn.model.encoding import Encoding

_LIMITS = ("clip", "at_least", "at_most")
_LONGEST_MULTIPLIED = 12  # a longer sum, such as that of a column's categories, stays one factor


def limited(node: Node, low: float = -math.inf, high: float = math.inf) -> Node:
    """Hold `node` between two numbers. Unlike a hinge, a limit is reported where it acts."""
    if low == -math.inf:
        return node if high == math.inf else call("at_most", node, float(high))
    if high == math.inf:
        return call("at_least", node, float(low))
    return call("clip", node, float(low), float(high))


def is_limit(node: Node) -> TypeGuard[Call]:
    """Tell whether `limited` made `node`."""
    return type(node) is Call and node.name in _LIMITS


def inside_limits(node: Node) -> Node:
    """Return what a limit holds, or any other node as it is."""
    return inside_limits(node.arguments[0]) if is_limit(node) else node


def mapped(trees: Sequence[Node], change: Callable[[Node], Node]) -> tuple[Node, ...]:
    """Apply `change` to every node from the leaves up, keeping each tree's shape and sharing."""
    done: dict[int, Node] = {}
    for node in nodes(*trees):
        parts = tuple(done[id(child)] for child in children(node))
        rebuilt = node
        if isinstance(node, Sum | Product):
            rebuilt = type(node)(parts)
        elif parts:
            rebuilt = Call(node.name, parts) if isinstance(node, Call) else Power(*parts)
        done[id(node)] = change(rebuilt)
    return tuple(done[id(tree)] for tree in trees)


def numbered(trees: Sequence[Node], taken_names: Collection[str] = ()) -> tuple[Node, ...]:
    """Name the constants c1, c2, ... in the order of reading. Each object gets its own name."""
    names = (name for number in itertools.count(1) if (name := f"c{number}") not in taken_names)
    return mapped(trees, lambda n: Constant(next(names), n.value) if type(n) is Constant else n)


def all_factors(node: Node) -> list[Node]:
    """Return the factors of a product, and of the products among them."""
    if type(node) is not Product:
        return [node]
    return [factor for part in node.factors for factor in all_factors(part)]


def product_of(factors: Sequence[Node]) -> Node:
    """Return a product of one or more factors, each kept whole."""
    return Product(tuple(factors)) if len(factors) > 1 else factors[0]


def typical_inputs(encoding: Encoding) -> Floats:
    """Return each input's training median, and 0 for a test: (n_inputs,)."""
    columns = ((encoding.columns[source.column], source.kind) for source in encoding.inputs)
    return np.array([c.fill if kind == "number" else 0.0 for c, kind in columns], float)


class Term(NamedTuple):
    """The factors of a term that read no column, and which unit the others make, if any."""

    coefficient: list[Node]
    unit: int | None


class Layer(NamedTuple):
    """Outputs as ``intercepts + units @ weights``, before any limit on a whole output."""

    units: list[Node]
    weights: Floats
    intercepts: Floats

    def trees(self, encoding: Encoding) -> tuple[Node, ...]:
        """Return a tree for each output, with its constants named. The trees share the units."""
        trees = []
        for weights, intercept in zip(self.weights.T, self.intercepts.tolist(), strict=True):
            pairs = zip(weights.tolist(), self.units, strict=True)
            terms = [Product((Constant("", weight), unit)) for weight, unit in pairs if weight]
            trees.append(add(*terms, Constant("", intercept) if intercept else 0.0))
        return numbered(trees, {column.name for column in encoding.columns})


class Formula:
    """A tree for each output: one for a regressor, and one for each class of a classifier."""

    def __init__(self, *trees: Node) -> None:
        self.trees = trees

    @property
    def tree(self) -> Node:
        """A regressor's only tree."""
        (tree,) = self.trees
        return tree

    @property
    def constants(self) -> dict[str, float]:
        """The value of each constant by name, in the order of reading."""
        return constants_of(*self.trees)

    @property
    def units(self) -> list[Node]:
        """The terms that read a column, without their coefficients. Outputs may share them."""
        return self._split[0]

    @property
    def terms(self) -> list[list[Term]]:
        """The terms of each output, inside any limit on the whole of it."""
        return self._split[1]

    @property
    def n_hidden(self) -> int:
        """The number of `units`."""
        return len(self.units)

    @property
    def n_exponents(self) -> int:
        """How many times a column stands in the `units`."""
        counts = self._column_counts(self.units)
        return sum(counts[id(unit)] for unit in self.units)

    @cached_property
    def n_nodes(self) -> int:
        """The number of nodes, each of which holds a value for each row while it is evaluated."""
        return sum(1 for _ in nodes(*self.trees))

    @cached_property
    def layer(self) -> Layer:
        """The `units`, with the values of their coefficients."""
        value = Evaluator(np.empty((1, 0)))
        weights = np.zeros((self.n_hidden + 1, len(self.trees)))
        for output, terms in enumerate(self.terms):
            for coefficient, unit in terms:
                size = math.prod(value(factor)[0] for factor in coefficient)
                weights[-1 if unit is None else unit, output] += size
        return Layer(self.units, weights[:-1], weights[-1])

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs), with NaN where a tree is undefined."""
        return _outputs(self.trees, Evaluator(inputs))

    def outputs_and_limited(self, inputs: Floats) -> tuple[Floats, Booleans]:
        """Return `outputs`, and which rows a limit changed."""
        value, is_limited = Evaluator(inputs), np.zeros(len(inputs), bool)
        outputs = _outputs(self.trees, value)
        for limit in self._limits:
            is_limited |= value(limit) != value(limit.arguments[0])
        if (rows := np.flatnonzero(is_limited)).size:  # a limit may act in a term that is zero
            unlimited = _outputs(mapped(self.trees, inside_limits), Evaluator(inputs[rows]))
            is_limited[rows] = (unlimited != outputs[rows]).any(axis=1)
        return outputs, is_limited & ~np.isnan(outputs).any(axis=1)

    @cached_property
    def _limits(self) -> list[Call]:
        return [node for node in nodes(*self.trees) if is_limit(node)]

    @cached_property
    def _split(self) -> tuple[list[Node], list[list[Term]]]:
        counts = self._column_counts(self.trees)
        places: dict[Hashable, int] = {}
        units: list[Node] = []

        def is_monomial(factors: list[Node]) -> bool:
            return all(not counts[id(f)] or _is_power_of_column(f, counts) for f in factors)

        def multiplied_out(term: Node) -> list[list[Node]]:
            """Return a * b and a * c for a * (b + c), so that each has exponents of its own."""
            factors = all_factors(term)
            others = [f for f in factors if type(f) is not Sum or not counts[id(f)]]
            sums = [f for f in factors if type(f) is Sum and counts[id(f)]]
            if len(sums) != 1 or not is_monomial(others):
                return [factors]
            inner = [each for part in sums[0].terms for each in multiplied_out(part)]
            varying = [part for part in sums[0].terms if counts[id(part)]]
            is_shift = len(varying) == 1 and type(varying[0]) is Column
            if is_shift or len(inner) > _LONGEST_MULTIPLIED or not all(map(is_monomial, inner)):
                return [factors]
            return [others + part for part in inner]

        def split(factors: list[Node]) -> Term:
            if not (varying := [factor for factor in factors if counts[id(factor)]]):
                return Term(factors, None)
            key = tuple(factor if type(factor) is Column else id(factor) for factor in varying)
            if key not in places:
                places[key] = len(units)
                units.append(product_of(varying))
            return Term([factor for factor in factors if not counts[id(factor)]], places[key])

        sums = (terms_of(inside_limits(tree)) for tree in self.trees)
        return units, [[split(part) for t in terms for part in multiplied_out(t)] for terms in sums]

    @staticmethod
    def _column_counts(roots: Sequence[Node]) -> dict[int, int]:
        counts: dict[int, int] = {}
        for node in nodes(*roots):
            below = sum(counts[id(child)] for child in children(node))
            counts[id(node)] = 1 if type(node) is Column else below
        return counts


def _is_power_of_column(node: Node, counts: dict[int, int]) -> bool:
    is_power = type(node) is Power or (type(node) is Call and node.name == "sqrt")
    base = children(node)[0] if is_power else node
    return counts[id(node)] == 1 and (
        type(base) is Column or (is_power and _is_power_of_column(base, counts))
    )


def _outputs(trees: Sequence[Node], value: Evaluator) -> Floats:
    outputs = np.column_stack([value(tree) for tree in trees])
    return np.where(np.isfinite(outputs), outputs, np.nan)
