"""The trees that the search edits.

In them a shape of the catalogue is one call, whose arguments are the shape's argument and then its
constants. So a shape is extended like any other node, and keeps its names until it is written out.
"""

import math
import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import count

import numpy as np

from pspunn.formula.catalogue import SHAPES
from pspunn.formula.program import Features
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
    add,
    base_and_exponent,
    call,
    children,
    columns_of,
    constants_of,
    evaluate,
    factors_of,
    multiply,
    nodes,
    power,
    substitute,
    terms_of,
    with_children,
)

WAVES = ("sin", "cos")
_serial_numbers = count()  # only so that names differ; no result depends on them


def new_constant(value: float = math.nan) -> Constant:
    """Return a constant that no tree has yet."""
    return Constant(f"#{next(_serial_numbers)}", float(value))


def is_shape(node: Node) -> bool:
    """Tell whether `node` is a call of one of the catalogue's shapes."""
    return type(node) is Call and node.name in SHAPES


def has_shape(tree: Node) -> bool:
    """Tell whether a shape is anywhere in `tree`."""
    return is_shape(tree) or any(map(has_shape, children(tree)))


def shape_call(name: str, argument: Node, values: dict[str, float]) -> Node:
    """Return a shape of `argument`, with new constants."""
    shape = call(
        name,
        argument,
        *(new_constant(values.get(each, math.nan)) for each in SHAPES[name].constants),
    )
    return written_out(shape) if name == "power" and type(argument) is not Column else shape


def written_out(tree: Node) -> Node:
    """Replace each shape by its formula."""
    parts = children(tree)
    if not parts:
        return tree
    written = [written_out(part) for part in parts]
    if type(tree) is Call and (shape := SHAPES.get(tree.name)):
        return shape.tree(written[0], dict(zip(shape.constants, written[1:], strict=True)))
    is_same = all(new is old for new, old in zip(written, parts, strict=True))
    return tree if is_same else with_children(tree, written)


def named(tree: Node) -> Node:
    """Write out `tree`, with its field's name for each constant of a shape, and else c1, c2..."""
    values, names = constants_of(tree), dict[str, str]()
    shapes = [node for node in nodes(tree) if type(node) is Call and is_shape(node)]
    stems = [
        (argument.name, stem)
        for shape in shapes
        for argument, stem in zip(shape.arguments[1:], SHAPES[shape.name].constants, strict=True)
        if type(argument) is Constant
    ]
    usual = [stem for _, stem in stems]
    for old, stem in [*stems, *((name, "") for name in constants_of(written_out(tree)))]:
        if old not in names:
            joint = "_" if stem[-1:].isdigit() else ""
            choices = (f"{stem or 'c'}{joint}{number}" for number in count(1))
            used = set(names.values())
            is_free = usual.count(stem) == 1 and stem not in used
            names[old] = stem if is_free else next(each for each in choices if each not in used)
    renamed: dict[str | int, Node] = {old: Constant(new, values[old]) for old, new in names.items()}
    return written_out(substitute(tree, renamed))


def has_standard_names(tree: Node) -> bool:
    """Tell whether `named` found a shape in `tree`."""
    return not all(re.fullmatch(r"c\d+", name) for name in constants_of(tree))


def outline(tree: Node) -> str:
    """Return a text that is the same for trees of one form, whatever their order and constants."""
    if type(tree) is Constant:
        return "c"
    if type(tree) is Column:
        return f"x{tree.index}"
    if type(tree) is Number:
        return f"{tree.value:.6g}"
    parts = [outline(part) for part in children(tree)]
    if type(tree) is Call:
        return f"{tree.name}({','.join(parts)})"
    if type(tree) is Power:
        return f"({'^'.join(parts)})"
    return f"({('+' if type(tree) is Sum else '*').join(sorted(parts))})"


def replaced(tree: Node, old: Node, new: Node) -> Node:
    """Return `tree` with `new` in place of the very object `old`."""
    if tree is old:
        return new
    parts = children(tree)
    changed = [replaced(part, old, new) for part in parts]
    is_same = all(one is other for one, other in zip(changed, parts, strict=True))
    return tree if is_same else with_children(tree, changed)


def exponents_in(tree: Node) -> set[str]:
    """Return the constants that are an exponent in `tree`, or in one of its shapes."""
    names: set[str] = set()
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        waiting += children(node)
        if type(node) is Power and type(node.exponent) is Constant:
            names.add(node.exponent.name)
        elif type(node) is Call and is_shape(node):
            constants = zip(node.arguments[1:], SHAPES[node.name].constants, strict=True)
            own = exponents_of_shape(node.name)
            names |= {
                each.name for each, name in constants if name in own and type(each) is Constant
            }
    return names


@cache
def exponents_of_shape(name: str) -> set[str]:
    """Return the names of a standard shape's constants that are exponents."""
    return exponents_in(SHAPES[name].template)


def scaling_of(term: Node) -> Node | None:
    """Return the factor that holds a term's scale inside it: a shape, or a plain sum."""
    holders = [factor for factor in factors_of(term) if type(factor) is Sum or is_shape(factor)]
    return next(filter(has_shape, holders), holders[0] if holders else None)


@cache
def _proportional(name: str) -> list[bool]:
    shape = SHAPES[name]
    return [constant not in shape.nonlinear for constant in shape.constants]


class Freeing:
    """Rewrites a tree with a constant of its own in every place that a fit may change.

    Each term gets one coefficient, but for the first of a sum whose scale is held outside it. No
    object is in two places of the result, so that a place can be named by its object.

    Parameters
    ----------
    features : Features
        The rows, whose signs decide how a power can be written.
    whole_only : collection of int
        Columns that take no exponent but a whole one: tests, and those less an origin.
    exponents : bool
        Whether exact exponents are freed too.
    """

    def __init__(self, features: Features, whole_only: Collection[int], exponents: bool) -> None:
        self._features, self._whole_only, self._exponents = features, whole_only, exponents

    def __call__(self, tree: Node, scale: float = 1.0) -> Node:
        """Return `tree` times `scale`, freed."""
        return add(*(self._term(term, scale) for term in terms_of(tree)))

    def product(self, node: Node) -> Node:
        """Return a product freed, but with no coefficient."""
        size, factors = self._factors(factors_of(node))
        return multiply(size, *factors)

    def _term(self, term: Node, scale: float) -> Node:
        holder = scaling_of(term)
        if type(holder) is Sum and self._of_a_test(holder):
            holder = None
        size, factors = self._factors(each for each in factors_of(term) if each is not holder)
        if holder is None:
            return multiply(new_constant(size * scale), *factors)
        if type(holder) is Call:
            return multiply(*factors, self._shape(holder, size * scale))
        return multiply(*factors, self(holder, size * scale))

    def _shape(self, shape: Call, scale: float) -> Node:
        argument, *constants = shape.arguments
        if type(argument) is Column:
            argument = Column(argument.index)
        else:  # the shape's constants hold the argument's scale
            size, argument = self._pinned(argument, shape.name)
            argument = multiply(new_constant(size), argument) if size != 1 else argument
        scales = (scale if flag else 1.0 for flag in _proportional(shape.name))
        freed = (
            each if each == ZERO else self(each, size)
            for each, size in zip(constants, scales, strict=True)
        )
        return call(shape.name, argument, *freed)

    def _pinned(self, node: Node, owner: str = "") -> tuple[float, Node]:
        """Return a sum's scale, and the sum without it."""
        first, *others = terms_of(node)
        size, factors = self._within(owner)._factors(factors_of(first))
        scale = abs(size) or 1.0
        head = multiply(size / scale, *factors) if factors else Number(size / scale)
        return scale, add(head, *(self._within(owner)._term(each, 1 / scale) for each in others))

    def _within(self, owner: str) -> "Freeing":
        # The least change of an exponent inside a wave loses count of its cycles.
        is_wave = owner in WAVES or owner.endswith("sine")
        return Freeing(self._features, self._whole_only, False) if is_wave else self

    def _factors(self, factors: Iterable[Node]) -> tuple[float, list[Node]]:
        """Return the product of the constant factors, and the others freed."""
        size, freed = 1.0, []
        for factor in self._gathered(factors):
            base, exponent = base_and_exponent(factor)
            value = exponent.value if isinstance(exponent, Number | Constant) else 1.0
            if isinstance(base, Number | Constant) and not columns_of(exponent):
                size *= _real_power(base.value, value)
                continue
            if type(base) in (Call, Sum) and not columns_of(base):
                size *= _real_power(evaluate(written_out(base), np.zeros((1, 0)))[0], value)
                continue
            if type(base) in (Call, Constant, Sum) and (step := self._of_a_test(factor)):
                size *= step[0]
                freed.append(step[1])
                continue
            if type(base) is Call and base.name == "exp" and exponent is not ONE:
                freed.append(call("exp", self(base.arguments[0], value)))
                continue
            if type(base) in (Sum, Product):
                scale, base = self._pinned(base)
                size *= _real_power(scale, value)
            elif type(base) is Call and is_shape(base):
                base = self._shape(base, 1.0)
            elif type(base) is Call:
                base = self._call(base)
            elif type(base) is Column:
                base = Column(base.index)
            freed.append(self._power(base, exponent, value))
        return size, freed

    def _gathered(self, factors: Iterable[Node]) -> list[Node]:
        """Return factors with one power of each positive column, even of one inside a bracket."""
        powers: dict[Node, list[tuple[float, bool]]] = {}
        others = []
        for factor in factors:
            base, outer = base_and_exponent(factor)
            parts = [base_and_exponent(part) for part in factors_of(base)]
            exponents = [each for _, each in parts if isinstance(each, Number | Constant)]
            is_plain = all(
                type(each) is Column and self._features(each).min() > 0 for each, _ in parts
            )
            if is_plain and len(exponents) == len(parts) and isinstance(outer, Number | Constant):
                for (column, _), inner in zip(parts, exponents, strict=True):
                    is_fitted = Constant in (type(inner), type(outer))
                    powers.setdefault(column, []).append((inner.value * outer.value, is_fitted))
            else:
                others.append(factor)
        for column, shares in reversed(powers.items()):
            total = sum(value for value, _ in shares)
            is_fitted = any(flag for _, flag in shares)
            others.insert(0, power(column, new_constant(total) if is_fitted else total))
        return others

    def _of_a_test(self, factor: Node) -> tuple[float, Node] | None:
        """Return a positive function of one test as its value at 0, and a ratio to the test."""
        index, *others = columns_of(factor) or [-1]
        if others or index not in self._whole_only or self._features(Column(index)).max() != 1:
            return None
        off, on = evaluate(written_out(factor), np.outer([0.0, 1.0], np.ones(index + 1)))
        if not 0 < on / off < math.inf or not np.isin(self._features(Column(index)), (0, 1)).all():
            return None
        return off, call("exp", multiply(new_constant(math.log(on / off)), Column(index)))

    def _call(self, node: Call) -> Node:
        argument, *others = node.arguments
        if node.name == "max" and type(argument) is Column and type(others[0]) is Constant:
            return call("max", Column(argument.index), new_constant(others[0].value))
        if node.name in ("abs", "sign") or (node.name == "log" and type(argument) is Column):
            return Call(node.name, node.arguments)
        return call(node.name, self._within(node.name)(argument), *others)

    def _power(self, base: Node, exponent: Node, value: float) -> Node:
        if type(exponent) is Constant:
            return Power(base, new_constant(value))
        is_fixed = type(base) is Column and base.index in self._whole_only
        is_fixed |= type(base) is Call and (base.name not in ("abs", "max"))
        if is_fixed or not self._exponents or (exponent is ONE and type(base) is not Column):
            return power(base, exponent)
        if type(base) is not Column:
            is_positive = evaluate(written_out(base), self._features.inputs).min() > 0
            return Power(base, new_constant(value) if is_positive else exponent)
        if self._features(base).min() >= 0:
            return Power(base, new_constant(value))
        size = Power(call("abs", base), new_constant(value))
        return multiply(call("sign", base), size) if value % 2 else size


def _real_power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        return math.nan
