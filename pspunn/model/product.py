"""The product-unit network: what every product-unit model predicts with, prints and stores."""

import math
from dataclasses import dataclass

import numpy as np

from pspunn.model.arrays import Booleans, COrdered, Floats

# The highest cap on a unit's logarithm: e**200 times any fitted weight is still finite.
MAX_LOG_VALUE = 200.0


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each input to a positive base, ``offset + (clip(x, low, high) - origin) / scale``.

    Every field has shape (n_inputs,). The limits keep each base positive and finite.
    """

    low: Floats
    high: Floats
    origin: Floats
    scale: Floats
    offset: Floats

    @classmethod
    def to_paper_range(cls, inputs: Floats) -> "Scaling":
        """Map each column's training range to [1, 3]. A constant column becomes 1."""
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        half_span = (high - low) / 2
        return cls(low, high, low, np.where(half_span > 0, half_span, 1.0), np.ones_like(low))

    def log_bases(self, inputs: Floats) -> Floats:
        """Return the logarithm of every base, in the shape of `inputs`: (n_rows, n_inputs)."""
        bases = np.clip(inputs, self.low, self.high)
        bases -= self.origin
        bases /= self.scale
        bases += self.offset
        return np.log(bases, out=bases)


@dataclass(frozen=True, eq=False)
class ProductNetwork(COrdered):
    """One hidden layer of product units, and linear outputs.

    Attributes
    ----------
    scaling : Scaling
        Gives the bases.
    exponents : ndarray of shape (n_hidden, n_inputs)
    log_shifts : ndarray of shape (n_hidden,)
        Subtracted from each unit's logarithm, so that it cannot overflow on the training rows.
    log_caps : ndarray of shape (n_hidden,)
        The most that each shifted logarithm may be, at most `MAX_LOG_VALUE`.
    weights : ndarray of shape (n_hidden, n_outputs)
    bias : ndarray of shape (n_outputs,)
    """

    scaling: Scaling
    exponents: Floats
    log_shifts: Floats
    log_caps: Floats
    weights: Floats
    bias: Floats

    @property
    def n_hidden(self) -> int:
        """The number of product units."""
        return len(self.exponents)

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on."""
        return (self.exponents != 0).any(axis=0)

    def outputs(self, inputs: Floats) -> Floats:
        """Return ``bias + sum_j w_j prod_i base_i ** u_ji``, the paper's equation 1 (and 4)."""
        logs = self.scaling.log_bases(inputs) @ self.exponents.T - self.log_shifts
        return self.bias + np.exp(np.minimum(logs, self.log_caps)) @ self.weights


@dataclass(frozen=True, eq=False)
class FrontPoint:
    """One model on the size-against-error front.

    Attributes
    ----------
    network : ProductNetwork
    error : float
        Estimated on left-out rows: the Brier score, or the root mean squared error.
    extrapolates : bool
        Whether it follows its formula outside the training range.
    loss : float
        The value of the loss that the search used. By default it is `error`.
    """

    network: ProductNetwork
    error: float
    extrapolates: bool
    loss: float = math.nan

    def __post_init__(self) -> None:
        if math.isnan(self.loss):
            object.__setattr__(self, "loss", self.error)
