"""Input scaling for the networks that sum their inputs."""

from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Floats

_MOST_DEVIATIONS = 1e6  # keeps the outputs finite for any finite input


@dataclass(frozen=True, eq=False)
class Standardisation:
    """Maps each input to ``(x - mean) * gain``. A constant input has a gain of 0."""

    mean: Floats
    gain: Floats

    @classmethod
    def fit(cls, inputs: Floats) -> "Standardisation":
        """Give each column of the training inputs a mean of 0 and a variance of 1."""
        deviation = inputs.std(axis=0)
        varies = (np.ptp(inputs, axis=0) > 0) & (deviation > 0)
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(inputs.mean(axis=0), gain)

    @classmethod
    def to_paper_range(cls, inputs: Floats) -> "Standardisation":
        """Map each column's training range to [1, 3], as PSPUNN does."""
        half_span = np.ptp(inputs, axis=0) / 2
        varies = half_span > np.finfo(float).tiny
        gain = np.divide(1, half_span, out=np.zeros_like(half_span), where=varies)
        return cls(inputs.min(axis=0) - half_span, gain)

    def apply(self, inputs: Floats) -> Floats:
        """Standardise a matrix of shape (n_rows, n_inputs)."""
        with np.errstate(over="ignore"):
            return np.clip((inputs - self.mean) * self.gain, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
