"""The last changes to a formula: its sign, and names for its constants that no column has."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.fitting import linear_constants
from pspunn.formula.simplify import in_reading_order
from pspunn.formula.tree import (
    ONE,
    Call,
    Column,
    Constant,
    Evaluator,
    Node,
    Number,
    Power,
    Product,
    Sum,
    add,
    base_and_exponent,
    call,
    children,
    columns_of,
    constant_uses,
    constants_of,
    evaluate,
    factors_of,
    multiply,
    power,
    terms_of,
    with_children,
)
from pspunn.model.formula import is_limit, limited, mapped

_ODD_FUNCTIONS = ("sin", "tanh")


def negated(tree: Node, inputs: Floats) -> Node:
    """Return minus `tree`, by the signs of its constants where that is possible."""
    linear = set() if is_limit(tree) else set(linear_constants(tree))
    (turned,) = mapped(
        [tree],
        lambda n: Constant(n.name, -n.value) if type(n) is Constant and n.name in linear else n,
    )
    if linear and np.array_equal(evaluate(turned, inputs), -evaluate(tree, inputs)):
        return _ordered(turned)
    uses = constant_uses(tree)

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


def with_plain_signs(tree: Node) -> Node:
    """Return `tree` with no bracket that is all minus, such as that of ``-3 / (-1 - x)``."""
    uses = constant_uses(tree)

    def turned(term: Node) -> Node | None:
        """Return minus a term, if that takes a minus sign away."""
        factors = list(factors_of(term))
        for place, (base, exponent) in enumerate(map(base_and_exponent, factors)):
            is_own = type(base) is not Constant or uses[base.name] == 1
            is_number = is_own and exponent in (ONE, Number(-1.0))
            if is_number and isinstance(base, Number | Constant) and base.value < 0:
                factors[place] = power(replace(base, value=-base.value), exponent)
                return multiply(*factors)
        return None

    def inside_out(factor: Node) -> tuple[Node, float]:
        """Return a factor with its bracket turned, and how often that changed its sign."""
        base, exponent = base_and_exponent(factor)
        is_odd = type(base) is Call and base.name in _ODD_FUNCTIONS
        terms = [turned(term) for term in terms_of(children(base)[0] if is_odd else base)]
        is_bracket = columns_of(base) and None not in terms
        if not is_bracket or type(exponent) is not Number or exponent.value % 1:
            return factor, 0
        inner = add(*filter(None, terms))
        return power(with_children(base, [inner]) if is_odd else inner, exponent), exponent.value

    def change(node: Node) -> Node:
        factors, turns = zip(*map(inside_out, factors_of(node)), strict=True)
        if type(node) not in (Product, Power) or not any(turns):
            return node
        return turned(multiply(*factors)) or node if sum(turns) % 2 else multiply(*factors)

    return mapped([tree], change)[0]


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
