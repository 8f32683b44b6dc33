"""The Cascade-Correlation network of Fahlman and Lebiere (1990)."""

from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, COrdered, Floats
from pspunn.networks.standardisation import Standardisation


def centred_logistic(sums: Floats) -> Floats:
    """Return ``logistic(sums) - 0.5``."""
    return np.tanh(sums / 2) / 2


def first_sources(standardised: Floats, n_hidden: int) -> Floats:
    """Return a row for the bias and one for each input, then empty rows for the hidden units."""
    n_rows, n_inputs = standardised.shape
    sources = np.empty((1 + n_inputs + n_hidden, n_rows))
    sources[0] = 1
    sources[1 : 1 + n_inputs] = standardised.T
    return sources


@dataclass(frozen=True, eq=False)
class CascadeNetwork(COrdered):
    """Hidden units in a chain. The sources are the bias, the inputs and the hidden units.

    Attributes
    ----------
    standardisation : Standardisation
    hidden_weights : ndarray of shape (n_hidden, n_sources)
        Each unit's weights; zero from its own source onwards.
    output_weights : ndarray of shape (n_sources, n_outputs)
    sigmoid_outputs : bool
    """

    standardisation: Standardisation
    hidden_weights: Floats
    output_weights: Floats
    sigmoid_outputs: bool

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return len(self.hidden_weights)

    @property
    def n_weights(self) -> int:
        """The number of weights and biases. A constant input has none."""
        n_first = 1 + int(self.used_inputs.sum())
        n_into_hidden = sum(range(n_first, n_first + self.n_hidden))
        return n_into_hidden + (n_first + self.n_hidden) * self.output_weights.shape[1]

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on."""
        return self.standardisation.gain != 0

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs)."""
        sources = first_sources(self.standardisation.apply(inputs), self.n_hidden)
        for n_feeding, weights in enumerate(self.hidden_weights, start=1 + inputs.shape[1]):
            sources[n_feeding] = centred_logistic(weights[:n_feeding] @ sources[:n_feeding])
        sums = sources.T @ self.output_weights
        return centred_logistic(sums) if self.sigmoid_outputs else sums
