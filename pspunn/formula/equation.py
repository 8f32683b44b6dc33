"""A formula that the user states: its shapes from the catalogue, and its constants by category."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from pspunn.errors import InputError
from pspunn.formula.catalogue import SHAPES, Shape
from pspunn.formula.parser import parse
from pspunn.formula.tree import (
    ZERO,
    Column,
    Constant,
    Node,
    Product,
    add,
    constants_of,
    multiply,
    rewrite,
    substitute,
)

_OF_A_CATEGORY = re.compile(r"(\w+)\[(.*)]", re.DOTALL)


class ShapeUse(NamedTuple):
    """A shape in a formula, with the formula's name for each of the shape's constants."""

    shape: Shape
    argument: Node
    names: Mapping[str, str]


class Equation(NamedTuple):
    """A stated formula, whose constants have no values yet."""

    tree: Node
    shapes: tuple[ShapeUse, ...] = ()


def read_equation(text: str, columns: Mapping[str, Node], constants: Collection[str]) -> Equation:
    """Parse a formula that may call the catalogue's shapes. The arguments are as for `parse`.

    A shape's constants have their usual names, and a number too where a name is already in use:
    ``gaussian(x) + gaussian(x)`` has ``centre1`` and ``centre2``.
    """
    uses: list[ShapeUse] = []

    def shape_of(function: str, argument: Node, *given: Node) -> Node:
        shape = SHAPES[function]
        if not given:
            names = {name: f"{name} of shape {len(uses)}" for name in shape.constants}
            given = tuple(map(Constant, names.values()))
        elif len(given) != len(shape.constants):
            whole = ", ".join(("x", *shape.constants))
            raise InputError(f"write {function}(x), or give all its constants: {function}({whole})")
        parts = dict(zip(shape.constants, given, strict=True))
        names = {name: part.name for name, part in parts.items() if type(part) is Constant}
        uses.append(ShapeUse(shape, argument, names))
        return shape.tree(argument, parts)

    tree = parse(text, columns, {name: partial(shape_of, name) for name in SHAPES}, constants)
    usual = {own: name for use in uses for name, own in use.names.items() if " " in own}
    taken = {*columns, *(name for name in constants_of(tree) if name not in usual)}
    counts, final = Counter(usual.values()), {}
    for own, name in usual.items():
        final[own], number = name, 0
        while final[own] in taken or (counts[name] > 1 and not number):
            number += 1
            final[own] = f"{name}{'_' if name[-1].isdigit() else ''}{number}"
        taken.add(final[own])
    renamed: dict[str | int, Node] = {own: Constant(name) for own, name in final.items()}
    shapes = tuple(
        use._replace(names={name: final.get(own, own) for name, own in use.names.items()})
        for use in uses
    )
    return Equation(substitute(tree, renamed) if renamed else tree, shapes)


def in_category(name: str, category: str) -> str:
    """Return the name of one category's value of a constant, such as ``Km[treated]``."""
    return f"{name}[{category}]"


def by_category(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return, for each constant that `in_category` split, its name in each category."""
    found: dict[str, dict[str, str]] = {}
    for name in names:
        if parts := _OF_A_CATEGORY.fullmatch(name):
            found.setdefault(parts[1], {})[parts[2]] = name
    return found


def separated(tree: Node, tests: Mapping[str, Mapping[str, Node]]) -> Node:
    """Give constants a value in each category. `tests` has each one's 0/1 input by category."""
    values = constants_of(tree)
    sums: dict[str | int, Node] = {
        name: add(
            *(
                multiply(Constant(in_category(name, category), values[name]), test)
                for category, test in categories.items()
            )
        )
        for name, categories in tests.items()
    }
    return substitute(tree, sums)


def as_stated(tree: Node) -> Node:
    """Undo `separated`, for reading. Each such constant keeps the value of its first category."""
    separate = by_category(constants_of(tree))
    stems = {name: stem for stem, names in separate.items() for name in names.values()}

    def change(node: Node) -> Node:
        match node:
            case Product((Constant(name, value), Column())) if name in stems:
                is_first = name == next(iter(separate[stems[name]].values()))
                return Constant(stems[name], value) if is_first else ZERO
        return node

    return rewrite(tree, change) if separate else tree
