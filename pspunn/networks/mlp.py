"""A perceptron with one tanh layer, and its place in a particle."""

from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, COrdered, Floats
from pspunn.model.encoding import Encoding, TextColumn
from pspunn.model.links import softmax
from pspunn.networks.standardisation import Standardisation

# Input weights, hidden biases, output weights and output biases, in a particle's order.
Layers = tuple[Floats, Floats, Floats, Floats]


@dataclass(frozen=True, eq=False)
class MLPNetwork(COrdered):
    """Tanh hidden units, and outputs that softmax turns into probabilities.

    Attributes
    ----------
    standardisation : Standardisation
    input_weights : ndarray of shape (n_inputs, n_hidden)
    hidden_bias : ndarray of shape (n_hidden,)
    output_weights : ndarray of shape (n_hidden, n_outputs)
    output_bias : ndarray of shape (n_outputs,)
    """

    standardisation: Standardisation
    input_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return len(self.hidden_bias)

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on."""
        return self.standardisation.gain != 0

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs), before softmax."""
        layers = self.input_weights, self.hidden_bias, self.output_weights, self.output_bias
        return feed_forward(layers, self.standardisation.apply(inputs).T).T


def count_weights(n_inputs: int, n_hidden: int, n_outputs: int) -> int:
    """Return the length of a particle."""
    return (n_inputs + 1) * n_hidden + (n_hidden + 1) * n_outputs


def unpack(particle: Floats, n_inputs: int, n_hidden: int) -> Layers:
    """Split a particle into the network's layers."""
    boundary = (n_inputs + 1) * n_hidden
    first = particle[:boundary].reshape(n_inputs + 1, n_hidden)
    second = particle[boundary:].reshape(n_hidden + 1, -1)
    return first[:-1], first[-1], second[:-1], second[-1]


def feed_forward(layers: Layers, features: Floats) -> Floats:
    """Map (n_features, n_rows) to (n_outputs, n_rows). Long rows make NumPy's loops quick."""
    input_weights, hidden_bias, output_weights, output_bias = layers
    hidden = np.tanh(input_weights.T @ features + hidden_bias[:, None])
    return output_weights.T @ hidden + output_bias[:, None]


def squared_error(outputs: Floats, one_hot: Floats) -> float:
    """Return the probabilities' squared error, summed over outputs and averaged over rows."""
    return float(np.square(softmax(outputs, axis=0) - one_hot).sum() / outputs.shape[1])


def cross_entropy(outputs: Floats, one_hot: Floats) -> float:
    """Return the mean of minus the logarithm of the true class's probability."""
    gaps = outputs - outputs.max(axis=0)
    log_shares = gaps - np.log(np.exp(gaps).sum(axis=0))
    return float(-(log_shares * one_hot).sum() / outputs.shape[1])


ERRORS = {"mse": squared_error, "cross_entropy": cross_entropy}


def effects_coding(encoding: Encoding, inputs: Floats) -> tuple[Standardisation, Floats]:
    """Return how to standardise the numbers, and a matrix from inputs to features.

    A text column of N levels gives N - 1 features: each level's 0/1 minus the last level's.
    """
    standardisation = Standardisation.fit(inputs)
    coding = np.eye(len(encoding.inputs))
    last_levels = []
    for i, source in enumerate(encoding.inputs):
        column = encoding.columns[source.column]
        if source.kind == "level" and isinstance(column, TextColumn):
            standardisation.mean[i], standardisation.gain[i] = 0, 1
            if source.level == len(column.levels) - 1:
                coding[i, i - source.level : i] = -1
                last_levels.append(i)
    return standardisation, np.delete(coding, last_levels, axis=1)
