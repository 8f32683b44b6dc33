"""From a classifier's outputs to class probabilities."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pspunn.arrays import Floats
from pspunn.model.expression import Expression, add, apply, divide, greatest, least, subtract

Link = Literal["softmax", "clip"]

_LARGEST_LOG_ODDS = 700.0  # its exponential is finite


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


def probability_expressions(outputs: Sequence[Expression], link: Link) -> tuple[Expression, ...]:
    """Return `probabilities` as an expression for each class."""
    if link == "softmax" and len(outputs) == 2:  # the logistic function needs each output once
        log_odds = (least(subtract(b, a), _LARGEST_LOG_ODDS) for a, b in (outputs, outputs[::-1]))
        return tuple(divide(1.0, add(1.0, apply("exp", against))) for against in log_odds)
    highest = _highest(outputs)
    gaps = [subtract(output, highest) for output in outputs]
    if link == "softmax":
        shares = [apply("exp", gap) for gap in gaps]
    else:
        lift = divide(subtract(1.0, add(*gaps)), float(len(gaps)))
        shares = [greatest(add(gap, lift), 0.0) for gap in gaps]
    total = add(*shares)
    return tuple(divide(share, total) for share in shares)


def _highest(outputs: Sequence[Expression]) -> Expression:
    half = len(outputs) // 2  # halving keeps the brackets shallow
    return greatest(_highest(outputs[:half]), _highest(outputs[half:])) if half else outputs[0]
