"""Whether a target's noise is constant or grows with the target, judged by likelihood."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pspunn.learner.losses import Loss
from pspunn.model.arrays import Floats

# A row's variance is in proportion to prediction ** 2 + floor * mean(prediction ** 2).
_FLOORS = np.array([1e-5, 1e-3, 1e-2, 1e-1, 1.0])
_LOWEST_FLOOR = 1e-100
# Residuals below this share of the target's size are rounding error.
_PRECISION = 1e-9


class Noise(NamedTuple):
    """A loss whose residuals have unit variance, and the deviance that they leave."""

    loss: Loss
    deviance: float


def fit_noise(loss: Loss, predictions: Floats) -> Noise:
    """Return the likeliest noise for the residuals of `predictions`."""
    counts, total = loss.row_weights, loss.row_weights.sum()
    squares = predictions**2
    mean_square = squares @ counts / total + 1e-300
    # A target that spans many decades needs a floor as low as its smallest value.
    smallest = np.min(loss.target**2, where=loss.target != 0, initial=mean_square)
    floors = np.append(_FLOORS * mean_square, max(smallest, _LOWEST_FLOOR * mean_square))
    shapes = squares + floors[:, None]
    shapes = np.vstack([np.ones(len(squares)), shapes / shapes.mean(axis=1, keepdims=True)])
    least = _PRECISION**2 * (loss.target**2 @ counts / total)
    variances = ((predictions - loss.target) ** 2 / shapes) @ counts / total + least
    deviances = total * np.log(variances) + np.log(shapes) @ counts
    deviances[1:] += np.log(total)  # the floor is one more parameter
    best = deviances.argmin()
    weights = counts / (shapes[best] * variances[best])
    return Noise(replace(loss, row_weights=weights), float(deviances[best]))
