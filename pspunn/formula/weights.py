"""What weights say about the rows: how precise each is, or how many others it stands for."""

import numpy as np

from pspunn.arrays import Floats


def effective_counts(weights: Floats) -> Floats:
    """Scale survey weights to add up to the number of equal rows that they are worth (Kish's)."""
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)


def survey_counts(errors: Floats, weights: Floats | None) -> Floats | None:
    """Return the `effective_counts` of survey weights, or None for precisions.

    Weights are precisions if the unweighted `errors` are likelier under noise of variance 1 /
    weight than under even noise.
    """
    if weights is None or not errors.any() or np.ptp(weights) == 0:
        return None
    squares, shares = np.square(errors / np.abs(errors).max()), weights / weights.sum()
    if np.log(shares @ squares) - np.log(shares).mean() < np.log(squares.sum()):
        return None
    return effective_counts(weights)
