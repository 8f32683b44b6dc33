"""From a classifier's outputs to class probabilities."""

from typing import Literal

import numpy as np

from pspunn.model.arrays import Floats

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
