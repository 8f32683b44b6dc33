"""The last changes to a formula: its sign, and names for its constants that no column has."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.fitting import linear_constants
from pspunn.formula.simplify import in_reading_order
from pspunn.formula.tree import (
    Column,
    Constant,
    Evaluator,
    Node,
    Product,
    Sum,
    call,
    children,
    constants_of,
    evaluate,
    multiply,
    nodes,
    terms_of,
)
from pspunn.model.formula import is_limit, limited, mapped


def negated(tree: Node, inputs: Floats) -> Node:
    """Return minus `tree`, by the signs of its constants where that is possible."""
    linear = set() if is_limit(tree) else set(linear_constants(tree))
    (turned,) = mapped(
        [tree],
        lambda n: Constant(n.name, -n.value) if type(n) is Constant and n.name in linear else n,
    )
    if linear and np.array_equal(evaluate(turned, inputs), -evaluate(tree, inputs)):
        return _ordered(turned)
    uses = Counter(
        part.name for node in nodes(tree) for part in children(node) if type(part) is Constant
    )

    def minus(node: Node) -> Node:
        if is_limit(node):
            # A limit's own ends are what it gives for the most extreme values.
            ends = np.array([[-np.inf], [np.inf]])
            low, high = Evaluator(ends)(call(node.name, Column(0), *node.arguments[1:])).tolist()
            return limited(minus(node.arguments[0]), -high, -low)
        if type(node) is Sum:
            return Sum(tuple(map(minus, node.terms)))
        if type(node) is Constant and uses[node.name] <= 1:
            return Constant(node.name, -node.value)
        if type(node) is Product and (
            type(first := node.factors[0]) is Constant or is_limit(first)
        ):
            return multiply(minus(first), *node.factors[1:])
        return multiply(-1.0, node)

    return _ordered(minus(tree))


def _ordered(tree: Node) -> Node:
    """Put what is subtracted last, unless that would flatten a table of categories into terms."""
    return tree if any(type(term) is Sum for term in terms_of(tree)) else in_reading_order(tree)


def renamed(trees: Sequence[Node], taken: Collection[str]) -> tuple[Node, ...]:
    """Add underscores to the name of each constant that is also a column's."""
    names = constants_of(*trees)
    changes = {}
    for name in names.keys() & taken:
        changes[name] = name
        while changes[name] in taken or changes[name] in names:
            changes[name] += "_"
    if not changes:
        return tuple(trees)
    return mapped(
        trees,
        lambda n: Constant(changes.get(n.name, n.name), n.value) if type(n) is Constant else n,
    )
