"""From a classifier's outputs to class probabilities."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.tree import ZERO, Node, Number, Product, Sum, add, call, divide, subtract

Link = Literal["softmax", "clip"]


def softmax(scores: Floats, axis: int) -> Floats:
    """Return shares in proportion to ``exp(scores)``. SciPy's would slow every command's start."""
    shares = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return shares / shares.sum(axis=axis, keepdims=True)


def probabilities(outputs: Floats, link: Link) -> Floats:
    """Return a row of probabilities for each row of outputs, largest where the output is.

    ``"clip"`` is for outputs fitted to one-hot targets by least squares, which estimate the
    probabilities themselves but can leave [0, 1].
    """
    if link == "softmax":
        return softmax(outputs, axis=1)
    gaps = outputs - outputs.max(axis=1, keepdims=True)  # keeps the largest share positive
    shares = np.maximum(gaps - gaps.mean(axis=1, keepdims=True) + 1 / outputs.shape[1], 0)
    return shares / shares.sum(axis=1, keepdims=True)


def probability_trees(outputs: Sequence[Node], link: Link) -> tuple[Node, ...]:
    """Return `probabilities` as a tree for each class."""
    if link == "softmax" and len(outputs) == 2:  # the logistic function needs each output once
        odds = (call("exp", _difference(b, a)) for a, b in (outputs, outputs[::-1]))
        return tuple(divide(1.0, add(1.0, against)) for against in odds)
    best = highest(outputs)
    gaps = [_difference(output, best) for output in outputs]
    if link == "softmax":
        shares = [call("exp", gap) for gap in gaps]
    else:
        lift = divide(subtract(1.0, Sum(tuple(gaps))), float(len(gaps)))
        shares = [call("max", Sum((gap, lift)), 0.0) for gap in gaps]
    total = add(*shares)
    return tuple(divide(share, total) for share in shares)


def highest(outputs: Sequence[Node]) -> Node:
    """Return the greatest of `outputs`. Halving keeps the tree shallow."""
    half = len(outputs) // 2
    return call("max", highest(outputs[:half]), highest(outputs[half:])) if half else outputs[0]


def _difference(left: Node, right: Node) -> Node:
    """Return a difference that keeps both sides whole, so that an export computes each once."""
    return left if right == ZERO else Sum((left, Product((Number(-1.0), right))))
