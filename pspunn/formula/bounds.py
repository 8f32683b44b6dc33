"""Interval arithmetic: two numbers between which a tree's value lies."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Call, Column, Constant, Node, Number, Power, Sum, children

Span: TypeAlias = tuple[float, float]

_ANY: Span = (-math.inf, math.inf)


class Bounds:
    """Gives a span that holds every value of a node, where the inputs are within `spans`.

    An input without a span may be any number. Rows on which the node is undefined do not count.
    """

    def __init__(self, spans: Mapping[int, Span]) -> None:
        self._spans = spans
        self._known: dict[int, tuple[Node, Span]] = {}  # the node is kept so that its id stays

    def __call__(self, node: Node) -> Span:
        """Return the least and the greatest value, or a wider span."""
        if isinstance(node, Number | Constant):
            return node.value, node.value
        if isinstance(node, Column):
            return self._spans.get(node.index, _ANY)
        if id(node) not in self._known:
            with np.errstate(all="ignore"):
                ends = np.array(_ends(node, [self(child) for child in children(node)]), float)
            span = _ANY if np.isnan(ends).any() else (float(ends.min()), float(ends.max()))
            self._known[id(node)] = node, span
        return self._known[id(node)][1]


def _ends(node: Node, spans: list[Span]) -> list[float]:
    """Return values among which are the least and the greatest, or NaN if they are not known."""
    low, high = spans[0]
    if isinstance(node, Sum):
        return [sum(ends) for ends in zip(*spans, strict=True)]
    if isinstance(node, Call):
        operator = OPERATORS[node.name]
        if not operator.direction:
            return [*operator.span]
        spans[0] = (max(low, 0.0), max(high, 0.0)) if operator.domain else (low, high)
        return [operator.value(*ends) for ends in zip(*spans, strict=True)]
    if isinstance(node, Power):
        least, most = spans[1]
        if low < 0 and least < most:
            return [math.nan]
        # A power is monotonic on either side of zero.
        bases = [max(low, 0.0), max(high, 0.0)] if least % 1 else [low, high]
        if bases[0] < 0 <= high:
            bases += [-0.0, 0.0]
        return [np.power(base, exponent) for base in bases for exponent in spans[1]]
    ends = [1.0]
    for span in spans:
        ends = [a * b if a and b else 0.0 for a in (min(ends), max(ends)) for b in span]
    return ends
