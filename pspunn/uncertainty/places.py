"""Where each constant stands in a formula, and which of its exponents a search may have rounded."""

from collections.abc import Sequence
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
    factors_of,
    multiply,
    terms_of,
    with_children,
)
from pspunn.model.formula import inside_limits
from pspunn.model.uncertainty import Place

_ROUNDED = "rounded exponent "  # no formula's text can hold a name with a space


class Freed(NamedTuple):
    """A formula whose rounded exponents are constants again, and the base of each, by its name."""

    tree: Node
    bases: dict[str, Node]


def is_rounded(name: str) -> bool:
    """Tell whether `freed` made this constant."""
    return name.startswith(_ROUNDED)


def freed(tree: Node, inputs: Floats) -> Freed:
    """Turn each exponent that a search may have rounded into a constant.

    An interval that took the 3/4 of ``c * x^(3/4)`` as exact would be far too narrow for c. Some
    whole exponents are the form itself, and stay: those of a line or a polynomial, those in and on
    a bracket, and that of a column which is in its term's bracket too, as in ``x / (K + x)``.
    """
    bases: dict[str, Node] = {}
    value_of = Evaluator(inputs)

    def released(base: Node, exponent: float) -> Node | None:
        values = value_of(base)
        is_test = np.isin(values, (0, 1)).all()
        if is_test or not (values >= 0 if exponent > 0 else values > 0).all():
            return None
        bases[name := f"{_ROUNDED}{len(bases) + 1}"] = base
        return Power(inner(base), Constant(name, exponent))

    def inner(node: Node) -> Node:
        if type(node) is Power and type(node.exponent) is Number and node.exponent.value % 1:
            return released(node.base, node.exponent.value) or Power(
                inner(node.base), node.exponent
            )
        return with_children(node, [inner(child) for child in children(node)])

    def of_a_term(factor: Node, term: Node) -> Node:
        base, exponent = base_and_exponent(factor)
        if type(base) is Column and type(exponent) is Number:
            others = [other for other in factors_of(term) if other is not factor]
            if base.index not in columns_of(*others):
                return released(base, exponent.value) or factor
        return inner(factor)

    terms = terms_of(tree)
    lone = [_lone_power(term) if len(terms) > 1 else None for term in terms]
    linear = {pair[0] for pair in lone if pair and pair[1] == 1}
    new = [
        term
        if pair and pair[0] in linear and pair[1] > 0 and not pair[1] % 1
        else multiply(*(of_a_term(factor, term) for factor in factors_of(term)))
        for term, pair in zip(terms, lone, strict=True)
    ]
    return Freed(add(*new), bases)


def _lone_power(term: Node) -> tuple[int, float] | None:
    """Return the column and the exponent of a term such as ``c * x^2``."""
    match [base_and_exponent(factor) for factor in factors_of(term) if columns_of(factor)]:
        case [(Column(index), Number(exponent))]:
            return index, exponent
    return None


def places_of(tree: Node, input_names: Sequence[str], within: str = "") -> dict[str, Place]:
    """Return the first place of each constant, by its name and in the order of reading."""
    places: dict[str, Place] = {}

    def names(*nodes: Node) -> str:
        return ", ".join(input_names[index] for index in columns_of(*nodes))

    def visit(node: Node, place: Place) -> None:
        match node:
            case Constant(name):
                places.setdefault(name, place)
            case Product(factors):
                for factor in factors:
                    has_role = place.kind in ("exponent", "threshold") and not columns_of(node)
                    visit(
                        factor, place if has_role else place._replace(kind="coefficient", input="")
                    )
            case Power(base, exponent):
                is_ratio = type(base) is Constant and columns_of(exponent)
                visit(
                    base, place._replace(kind="ratio", input=names(exponent)) if is_ratio else place
                )
                visit(exponent, place._replace(kind="exponent", input=names(base)))
            case Sum(terms):
                is_argument = place.kind in ("phase", "threshold")
                inside = Place(place.term, "constant", "", f"bracket with {names(node)}")
                for term in terms:
                    visit(term, place if is_argument else inside)
            case Call(function, arguments):
                kinds = {"sin": "phase", "cos": "phase", "max": "threshold", "min": "threshold"}
                kind = kinds.get(function, "constant")
                tested = names(node) if kind == "threshold" else ""
                for argument in arguments:
                    visit(argument, Place(place.term, kind, tested, f"{function} of {names(node)}"))

    for number, term in enumerate(terms_of(inside_limits(tree)), 1):
        visit(term, Place(number, "constant", "", within))
    return places
