"""Making constants again of the numbers that a search may have rounded.

An interval that took the 3/4 of ``c * x^(3/4)`` as exact would be far too narrow for c. But some
numbers are the form itself, and stay: the exponents of a line or a polynomial, the whole exponents
of a curve in one column, such as ``x / (K + x)`` or ``exp(-k * x)``, a division by a bracket, the
1 of ``1 + c * u``, and any number whose change another constant could undo.
"""

from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.tree import (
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
    children,
    columns_of,
    constants_of,
    factors_of,
    multiply,
    nodes,
    power,
    rewrite,
    substitute,
    terms_of,
    with_children,
)
from pspunn.model.formula import inside_limits, is_limit

_ROUNDED = "rounded "  # no formula's text can hold a name with a space
_REDUNDANT = 1e-7  # what is left of a derivative that those of other constants can stand in for
_MOST_ROWS = 1_000


class Unrounded(NamedTuple):
    """A formula with a constant for each rounded number, and each such exponent's base."""

    tree: Node
    bases: dict[str, Node]


def is_rounded(name: str) -> bool:
    """Tell whether `unrounded` made this constant."""
    return name.startswith(_ROUNDED)


def rounded_exponents(tree: Node) -> list[str]:
    """Return the names of the exponents that `unrounded` made."""
    exponents = (node.exponent for node in nodes(tree) if type(node) is Power)
    return [each.name for each in exponents if type(each) is Constant and is_rounded(each.name)]


def unrounded(tree: Node, inputs: Floats) -> Unrounded:
    """Return `tree`, with the same values, but with constants for its rounded numbers."""
    from pspunn.formula.fitting import gradient  # numba is slow to import

    rewriter = _Rewriter(inputs)
    whole = rewriter.sum(tree)
    values = constants_of(whole)
    # The formula's own constants come first, then the numbers from the outside in.
    order = [*constants_of(tree), *sorted(rewriter.ranks, key=rewriter.ranks.__getitem__)]
    slopes = gradient(whole, inputs[:: -(-len(inputs) // _MOST_ROWS)])[1]
    basis, redundant = np.empty((len(slopes), 0)), dict[str | int, Node]()
    for name in order:
        slope = np.nan_to_num(slopes[:, list(values).index(name)])
        slope = slope / (np.linalg.norm(slope) or 1)
        for _ in range(2):  # once loses orthogonality
            slope = slope - basis @ (slope @ basis)
        if (length := np.linalg.norm(slope)) > _REDUNDANT:
            basis = np.column_stack([basis, slope / length])
        elif is_rounded(name):
            redundant[name] = Number(values[name])
    bases = {name: base for name, base in rewriter.bases.items() if name not in redundant}
    return Unrounded(substitute(whole, redundant), bases)


def with_free_shifts(tree: Node, inputs: Floats) -> Unrounded:
    """Return a regularised model with a constant for the 70 of each ``(x + 70)^p``.

    It rounds nothing else. A column of two values has no use for a shift.
    """
    shifts: dict[Node, Node] = {}

    def change(node: Node) -> Node:
        match node:
            case Sum((base, Number(shift))) if type(inside_limits(base)) is Column:
                if node not in shifts and len(np.unique(inputs[:, columns_of(base)])) > 2:
                    shifts[node] = add(base, Constant(f"{_ROUNDED}{len(shifts) + 1}", shift))
                return shifts.get(node, node)
        return node

    return Unrounded(rewrite(tree, change), {})


def _lone_power(term: Node) -> tuple[int, float] | None:
    """Return the column and the exponent of a term such as ``c * x^2``."""
    match [base_and_exponent(factor) for factor in factors_of(term) if columns_of(factor)]:
        case [(base, Number(exponent))] if type(column := inside_limits(base)) is Column:
            return column.index, exponent
    return None


class _Rewriter:
    def __init__(self, inputs: Floats) -> None:
        self.ranks: dict[str, int] = {}
        self.bases: dict[str, Node] = {}
        self._value_of = Evaluator(inputs)

    def _amounts(self, node: Node) -> list[int]:
        """Return the columns that `node` reads, but for tests, which only choose a constant."""
        return [index for index in columns_of(node) if not self._is_test(Column(index))]

    def _is_test(self, node: Node) -> bool:
        return bool(np.isin(self._value_of(node), (0, 1)).all())

    def sum(self, node: Node) -> Node:
        terms = terms_of(node)
        lone = [_lone_power(term) if len(terms) > 1 else None for term in terms]
        linear = {pair[0] for pair in lone if pair and pair[1] == 1}
        are_polynomial = [bool(p and p[0] in linear and p[1] > 0 and not p[1] % 1) for p in lone]
        return add(*map(self._term, terms, are_polynomial))

    def _term(self, term: Node, is_polynomial: bool) -> Node:
        factors, size = list(factors_of(term)), 1.0
        if type(factors[0]) is Number:
            size, factors = factors[0].value, factors[1:]
        # A 1 is not printed, so it gives way to any number that is.
        coefficient, new = self._constant(size, 0 if abs(size) != 1 else 3), []
        for factor in factors:
            base, exponent = base_and_exponent(factor)
            own = self._amounts(base)
            is_curve = any(self._amounts(other) == own for other in factors if other is not factor)
            is_plain = type(inside_limits(base)) is Column and not is_curve
            if type(exponent) is Number and (
                is_plain or (len(own) > 1 and abs(exponent.value) != 1)
            ):
                new.append(factor if is_polynomial else self._power(base, exponent.value))
            else:
                new.append(self._inner(factor))
        return multiply(coefficient, *new)

    def _constant(self, value: float, rank: int) -> Constant:
        self.ranks[name := f"{_ROUNDED}{len(self.ranks) + 1}"] = rank
        return Constant(name, value)

    def _power(self, base: Node, exponent: float) -> Node:
        values = self._value_of(base)
        if self._is_test(base) or not (values >= 0 if exponent > 0 else values > 0).all():
            return power(self._inner(base), exponent)
        constant = self._constant(exponent, 1)
        self.bases[constant.name] = base
        return Power(self._inner(base), constant)

    def _inner(self, node: Node) -> Node:
        if type(node) is Number:
            return node if node.value in (-1, 0, 1) else self._constant(node.value, 2)
        match node:
            case Sum((Column() as column, Number(shift)) | (Number(shift), Column() as column)):
                return add(column, self._constant(shift, 2))  # nothing else could move the origin
        if is_limit(node) or (type(node) is Call and node.name == "equals"):
            return with_children(node, [self._inner(node.arguments[0]), *node.arguments[1:]])
        if type(node) in (Sum, Product) and len(self._amounts(node)) > 1:
            return self.sum(node)
        if type(node) is Power and type(node.exponent) is Number:
            if node.exponent.value % 1:
                return self._power(node.base, node.exponent.value)
            return Power(self._inner(node.base), node.exponent)
        return with_children(node, [self._inner(child) for child in children(node)])
