"""Rewriting a formula as people write it. Its values and its constants stay as they are."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    add,
    call,
    children,
    columns_of,
    factors_of,
    multiply,
    power,
    rewrite,
    terms_of,
)

Powers = dict[Node, float]  # the exact exponent of each base of a product
Term = tuple[float, Powers]


def simplify(tree: Node, positive: Collection[int] = ()) -> Node:
    """Merge like terms and factors, take out common factors, clear fractions and fold squares.

    `positive` lists the columns that are above 0, which alone may cross a root.
    """

    def change(node: Node) -> Node:
        if type(node) is Power and type(node.base) is Column:
            return node
        if type(node) is Sum:
            return _factored(1.0, {_merged(node): 1.0}, positive)
        if type(node) in (Product, Power):
            return _factored(*_term(node, positive), positive)
        if type(node) is Call and node.name == "exp":
            *exponent, last = factors_of(node.arguments[0])
            if type(last) is Call and last.name == "log" and not columns_of(*exponent):
                return power(last.arguments[0], multiply(*exponent))
        return _turned(node) if type(node) is Call and node.name in ("sin", "cos") else node

    return rewrite(tree, change)


def in_reading_order(tree: Node) -> Node:
    """Order the outermost terms as people do: what is added, a constant, what is subtracted."""

    def place(term: Node) -> tuple[bool, bool]:
        sizes = (each.value for each in factors_of(term) if isinstance(each, Number | Constant))
        return math.prod(sizes) < 0, not columns_of(term)

    return add(*sorted(terms_of(tree), key=place))


def _term(node: Node, positive: Collection[int] = ()) -> Term:
    coefficient, powers = 1.0, dict[Node, float]()
    for factor in factors_of(node):
        if type(factor) is Number:
            coefficient *= factor.value
        elif type(factor) is Power and type(factor.exponent) is Number:
            exponent = factor.exponent.value
            size, inner = _term(factor.base)
            if exponent % 1 and not (
                size > 0 and all(_is_positive(each, positive) for each in inner)
            ):
                size, inner = 1.0, {factor.base: 1.0}
            coefficient *= _raised(size, exponent)
            powers = _times(powers, inner, exponent)
        else:
            powers[factor] = powers.get(factor, 0.0) + 1
    for base in [base for base in powers if type(base) is Call and base.name == "abs"]:
        (inside,) = children(base)
        is_odd = powers.get(sign := call("sign", inside)) == 1
        if powers[base] % 2 == is_odd:
            powers[inside] = powers.get(inside, 0.0) + powers.pop(base)
            powers.pop(sign, None)
    return coefficient, {base: exponent for base, exponent in powers.items() if exponent}


def _raised(base: float, exponent: float) -> float:
    return power(base, exponent).value  # type: ignore[union-attr]


def _times(powers: Powers, other: Powers, exponent: float) -> Powers:
    """Return `powers` times `other` to a power."""
    merged = dict(powers)
    for base, each in other.items():
        merged[base] = merged.get(base, 0.0) + each * exponent
    return {base: each for base, each in merged.items() if abs(each) > 1e-12}


def _product(coefficient: float, powers: Powers) -> Node:
    def place(base: Node) -> tuple[int, int]:
        base = base.base if type(base) is Power else base
        if type(base) is Column:
            return 1, base.index
        return (0 if type(base) is Constant else 2), 0

    return multiply(coefficient, *(power(base, powers[base]) for base in sorted(powers, key=place)))


def _sum(terms: Iterable[Term]) -> Node:
    # A sum begins with a term that is added, if it has one.
    return add(*(_product(*term) for term in sorted(terms, key=lambda term: term[0] < 0)))


def _merged(node: Sum) -> Node:
    """Add up like terms, and write three terms that are a square as one."""
    like: dict[frozenset[tuple[Node, float]], float] = defaultdict(float)
    for coefficient, powers in map(_term, node.terms):
        like[frozenset(powers.items())] += coefficient
    order = {frozenset(powers.items()): powers for _, powers in map(_term, node.terms)}
    squares = []
    for first, second in combinations(order, 2):
        size = like[first]
        if not size or like[second] != size:
            continue
        mean = _times(_times({}, order[first], 0.5), order[second], 0.5)
        middle = frozenset(mean.items())
        common = _common([order[first], order[second]])
        left, right = (_times({}, _times(order[key], common, -1), 0.5) for key in (first, second))
        is_whole = all(exponent % 1 == 0 for exponent in (*left.values(), *right.values()))
        if is_whole and abs(like.get(middle, 0.0)) == abs(2 * size):
            inside = _sum([(1.0, left), (like[middle] / (2 * size), right)])
            squares.append((size, common | {inside: 2.0}))
            like[first] = like[second] = like[middle] = 0.0
    return _sum([*squares, *((like[key], powers) for key, powers in order.items() if like[key])])


def _common(terms: list[Powers]) -> Powers:
    """Return the least power of each base. Dividing by them leaves no fraction and no factor."""
    least = {base: min(each.get(base, 0.0) for each in terms) for term in terms for base in term}
    return {base: exponent for base, exponent in least.items() if exponent}


def _uses(node: Node) -> int:
    return 1 if type(node) in (Column, Constant) else sum(map(_uses, children(node)))


def _factored(coefficient: float, powers: Powers, positive: Collection[int]) -> Node:
    """Move factors and signs into or out of each sum of a product, to leave least to read."""
    for base in [base for base in powers if type(base) is Sum]:
        if (exponent := powers.get(base)) is None:
            continue
        sizes, inner = zip(*map(_term, terms_of(base)), strict=True)
        outer = {other: each for other, each in powers.items() if other != base}
        outer, terms = _rearranged(outer, list(inner), exponent, positive)
        shared = abs(sizes[0]) if len(set(map(abs, sizes))) == 1 else 1.0
        if (
            exponent % 1 == 0
            and min(sizes) < 0
            and (max(sizes) < 0 or coefficient * (exponent % 2) < 0)
        ):
            shared = -shared
        coefficient *= _raised(shared, exponent)
        new = _sum(zip([size / shared for size in sizes], terms, strict=True))
        powers = _times(outer, {new: 1.0}, exponent)
    return _product(coefficient, powers)


def _rearranged(
    outer: Powers, terms: list[Powers], exponent: float, positive: Collection[int]
) -> tuple[Powers, list[Powers]]:
    """Return the shortest way to write `outer` times a power of the sum of `terms`."""
    # A fraction under a fraction is worth one more symbol to be rid of; under a root, not.
    stacked = 0.0 if exponent == 1 else 0.9 if exponent % 1 else 1.1

    def length(way: tuple[Powers, list[Powers]]) -> float:
        outside, inside = way
        if any(
            type(base) is Constant and each < 0 for part in inside for base, each in part.items()
        ):
            return math.inf
        # A bare reciprocal counts twice.
        fractions = sum(end(part.values()) < 0 for part in inside if part for end in (min, max))
        return (
            sum(_uses(base) for part in (outside, *inside) for base in part) + stacked * fractions
        )

    inward = _times({}, outer, -1 / exponent)
    moves = [_common(terms), *terms, inward]
    if exponent % 1:
        moves = [
            {b: each for b, each in move.items() if _is_positive(b, positive)} for move in moves
        ]
    # Of ways that are as short, a plain sum is multiplied out, and anything else is left as it is.
    moves = [*([inward] if exponent == 1 else []), {}, *filter(None, moves)]
    ways = (
        (_times(outer, move, exponent), [_times(each, move, -1) for each in terms])
        for move in moves
    )
    return min(ways, key=length)


def _is_positive(node: Node, positive: Collection[int]) -> bool:
    return type(node) is Column and node.index in positive


def _turned(node: Call) -> Node:
    """Take whole quarter turns out of a sine or a cosine."""
    terms = terms_of(node.arguments[0])
    quarters = sum(term.value for term in terms if type(term) is Number) / (math.pi / 2)
    if not quarters or abs(quarters - round(quarters)) > 1e-9:
        return node
    turns = (round(quarters) + (node.name == "cos")) % 4
    rest = add(*(term for term in terms if type(term) is not Number))
    return multiply(1.0 if turns < 2 else -1.0, call("cos" if turns % 2 else "sin", rest))
