"""The two losses. Outputs have shape (n_outputs, n_rows), and each loss is a weighted sum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pspunn.model.arrays import Floats, Integers

# Smaller probabilities add next to no curvature, and leaving them out saves most of the work.
_NEGLIGIBLE_PROBABILITY = 1e-3
_MOST_LEVERAGE = 0.99


class Slopes(NamedTuple):
    """A loss's derivatives by the outputs, each of shape (n_outputs, n_rows).

    A row's second derivative is ``diag(diagonal) - outer(coupling, coupling)``.
    """

    gradient: Floats
    diagonal: Floats
    coupling: Floats | None = None


@dataclass(frozen=True, eq=False)
class SquaredLoss:
    """Half the squared error."""

    target: Floats
    row_weights: Floats

    def subset(self, rows: Integers, row_weights: Floats) -> "SquaredLoss":
        """Return the loss of some rows, with new weights."""
        return SquaredLoss(self.target[rows], row_weights)

    def is_constant(self) -> bool:
        """Tell whether the target varies by no more than rounding error."""
        return bool(np.ptp(self.target) <= 1e-13 * np.abs(self.target).max())

    def best_constant(self) -> Floats:
        """Return the bias of a model with no units."""
        return np.array([np.average(self.target, weights=self.row_weights)])

    def value(self, outputs: Floats) -> float:
        """Return the loss."""
        return float(self.row_weights @ (outputs[0] - self.target) ** 2) / 2

    def slopes(self, outputs: Floats) -> Slopes:
        """Return the derivatives."""
        return Slopes((outputs - self.target) * self.row_weights, self.row_weights[None])

    def contrasts(self, outputs: Floats) -> Floats:
        """Return the combination of outputs that each row's loss depends on."""
        return np.ones_like(outputs)

    def left_out(self, outputs: Floats, variances: Floats) -> Floats:
        """Return each row's outputs without its own pull, given its contrast's variance."""
        leverage = np.minimum(variances * self.row_weights, _MOST_LEVERAGE)
        return self.target + (outputs - self.target) / (1 - leverage)

    def row_errors(self, outputs: Floats) -> Floats:
        """Return each row's squared error."""
        return (outputs[0] - self.target) ** 2


@dataclass(frozen=True, eq=False)
class CrossEntropy:
    """The softmax loss. Two classes have one output: the second class's log-odds."""

    labels: Integers
    n_classes: int
    row_weights: Floats

    def subset(self, rows: Integers, row_weights: Floats) -> "CrossEntropy":
        """Return the loss of some rows, with new weights."""
        return CrossEntropy(self.labels[rows], self.n_classes, row_weights)

    def is_constant(self) -> bool:
        """Tell whether all rows are of one class."""
        return not np.ptp(self.labels)

    def best_constant(self) -> Floats:
        """Return the biases of a model with no units."""
        logs = np.log(np.bincount(self.labels, self.row_weights, self.n_classes) + 1e-9)
        return np.diff(logs) if self.n_classes == 2 else logs - logs.mean()

    def value(self, outputs: Floats) -> float:
        """Return the loss."""
        if self.n_classes == 2:
            return float(self.row_weights @ _log_loss(outputs[0] * self._signs))
        gaps = outputs - outputs.max(axis=0)
        own = gaps[self._own]
        return float(self.row_weights @ (np.log(_shares(gaps).sum(axis=0)) - own))

    def slopes(self, outputs: Floats) -> Slopes:
        """Return the derivatives."""
        if self.n_classes == 2:
            chance = expit(outputs)
            return Slopes(
                (chance - self.labels) * self.row_weights, chance * (1 - chance) * self.row_weights
            )
        chances = _softmax(outputs)
        gradient = chances.copy()
        gradient[self._own] -= 1
        chances *= chances > _NEGLIGIBLE_PROBABILITY
        chances *= chances.max(axis=0) < chances.sum(axis=0)  # one class left: no curvature
        chances /= np.maximum(chances.sum(axis=0), 0.5)
        return Slopes(
            gradient * self.row_weights,
            chances * self.row_weights,
            chances * np.sqrt(self.row_weights),
        )

    def contrasts(self, outputs: Floats) -> Floats:
        """Return the derivative of each row's log-odds for its own class."""
        if self.n_classes == 2:
            return self._signs[None]
        contrasts = -_softmax(self._rivals(outputs))
        contrasts[self._own] = 1
        return contrasts

    def left_out(self, outputs: Floats, variances: Floats) -> Floats:
        """Return each row's outputs without its own pull, given its contrast's variance."""
        if self.n_classes == 2:
            odds = outputs[0] * self._signs
        else:
            odds = outputs[self._own] - np.logaddexp.reduce(self._rivals(outputs), axis=0)
        pull = variances * self.row_weights * expit(-odds)
        fall = pull / (1 - np.minimum(pull * expit(odds), _MOST_LEVERAGE))
        if self.n_classes == 2:
            return outputs - fall * self._signs
        outputs = outputs.copy()
        outputs[self._own] -= fall
        return outputs

    def row_errors(self, outputs: Floats) -> Floats:
        """Return each row's Brier score, which one wild row cannot dominate as it can log-loss."""
        if self.n_classes == 2:
            return 2 * (expit(outputs[0]) - self.labels) ** 2
        misses = _softmax(outputs)
        misses[self._own] -= 1
        return (misses**2).sum(axis=0)

    @property
    def _signs(self) -> Floats:
        return 2.0 * self.labels - 1

    @property
    def _own(self) -> tuple[Integers, Integers]:
        return self.labels, np.arange(len(self.labels))

    def _rivals(self, outputs: Floats) -> Floats:
        rivals = outputs.copy()
        rivals[self._own] = -np.inf
        return rivals


Loss = SquaredLoss | CrossEntropy


def _log_loss(odds: Floats) -> Floats:
    return np.log1p(_shares(-np.abs(odds))) - np.minimum(odds, 0)


def _shares(gaps: Floats) -> Floats:
    return np.exp(np.maximum(gaps, -60))  # exp is many times slower where it underflows


def _softmax(outputs: Floats) -> Floats:
    shares = _shares(outputs - outputs.max(axis=0))
    return shares / shares.sum(axis=0)
