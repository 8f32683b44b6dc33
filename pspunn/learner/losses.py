"""The losses. Outputs have shape (n_outputs, n_rows), and each loss is a weighted sum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit

from pspunn.learner import tuning
from pspunn.model.arrays import Floats, Integers


class Slopes(NamedTuple):
    """A loss's derivatives by the outputs, each of shape (n_outputs, n_rows).

    A row's second derivative is ``diag(diagonal) - outer(coupling, coupling)``.
    """

    gradient: Floats
    diagonal: Floats
    coupling: Floats | None = None


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """A target with its rows' weights, and all that the search asks about it."""

    prior: ClassVar[tuning.Prior] = tuning.FOR_NUMBERS
    # Half the squared distance to `target`, so that one linear solve gives the best weights.
    is_quadratic: ClassVar[bool] = False

    target: NDArray[Any]
    row_weights: Floats
    scale: float = 1.0

    def subset(self, rows: Integers, row_weights: Floats) -> Self:
        """Return the loss of some rows, with new weights."""
        return replace(self, target=self.target[rows], row_weights=row_weights)

    def is_constant(self) -> bool:
        """Tell whether the target varies by no more than rounding error."""
        return bool(np.ptp(self.target) <= 1e-13 * np.abs(self.target).max())

    @abstractmethod
    def best_constant(self) -> Floats:
        """Return the biases of a model with no units."""

    @abstractmethod
    def value(self, outputs: Floats) -> float:
        """Return the loss."""

    @abstractmethod
    def slopes(self, outputs: Floats) -> Slopes:
        """Return the derivatives."""

    @abstractmethod
    def left_out(self, outputs: Floats, variances: Floats) -> Floats:
        """Return each row's outputs without its own pull, given its contrast's variance."""

    @abstractmethod
    def row_errors(self, outputs: Floats) -> Floats:
        """Return each row's error, by which models are compared."""

    def contrasts(self, outputs: Floats) -> Floats:
        """Return the combination of outputs that each row's loss depends on."""
        return np.ones_like(outputs)

    def strata(self) -> Integers:
        """Return each row's kind. A sample of the rows keeps some of every kind."""
        return np.zeros(len(self.target), np.intp)

    def sharpness(self, outputs: Floats) -> float:
        """Return the factor that calibrates left-out `outputs`."""
        return 1.0

    def dispersion(self, error: float) -> float:
        """Return the unit in which the loss is a log-likelihood, given the mean error."""
        return error

    def evidence(self, error: float) -> tuple[float, float]:
        """Return a mean error as a negative log-likelihood, and its slope by the error's log."""
        half = self.row_weights.sum() / 2
        return half * np.log(error), half

    def reported(self, error: float) -> float:
        """Return a mean error as users know it."""
        return error**0.5 * self.scale

    def in_users_terms(self, weights: Floats) -> Floats:
        """Return the network's weights for the search's, both with a column for each output."""
        return weights * self.scale


class SquaredLoss(Loss):
    """Half the squared error."""

    is_quadratic = True

    def best_constant(self) -> Floats:
        return np.array([np.average(self.target, weights=self.row_weights)])

    def value(self, outputs: Floats) -> float:
        return float(self.row_weights @ (outputs[0] - self.target) ** 2) / 2

    def slopes(self, outputs: Floats) -> Slopes:
        return Slopes((outputs - self.target) * self.row_weights, self.row_weights[None])

    def left_out(self, outputs: Floats, variances: Floats) -> Floats:
        leverage = np.minimum(variances * self.row_weights, tuning.MOST_LEVERAGE)
        return self.target + (outputs - self.target) / (1 - leverage)

    def row_errors(self, outputs: Floats) -> Floats:
        return (outputs[0] - self.target) ** 2


@dataclass(frozen=True, eq=False)
class CrossEntropy(Loss):
    """The softmax loss of class indices. Two classes have one output: the second's log-odds."""

    prior = tuning.FOR_CLASSES

    n_classes: int = 2

    def best_constant(self) -> Floats:
        logs = np.log(np.bincount(self.target, self.row_weights, self.n_classes) + 1e-9)
        return np.diff(logs) if self.n_classes == 2 else logs - logs.mean()

    def value(self, outputs: Floats) -> float:
        if self.n_classes == 2:
            return float(self.row_weights @ _log_loss(outputs[0] * self._signs))
        gaps = outputs - outputs.max(axis=0)
        own = gaps[self._own]
        return float(self.row_weights @ (np.log(_shares(gaps).sum(axis=0)) - own))

    def slopes(self, outputs: Floats) -> Slopes:
        if self.n_classes == 2:
            chance = expit(outputs)
            return Slopes(
                (chance - self.target) * self.row_weights, chance * (1 - chance) * self.row_weights
            )
        chances = _softmax(outputs)
        gradient = chances.copy()
        gradient[self._own] -= 1
        chances *= chances > tuning.NEGLIGIBLE_PROBABILITY
        chances *= chances.max(axis=0) < chances.sum(axis=0)  # one class left: no curvature
        chances /= np.maximum(chances.sum(axis=0), 0.5)
        return Slopes(
            gradient * self.row_weights,
            chances * self.row_weights,
            chances * np.sqrt(self.row_weights),
        )

    def contrasts(self, outputs: Floats) -> Floats:
        if self.n_classes == 2:
            return self._signs[None]
        contrasts = -_softmax(self._rivals(outputs))
        contrasts[self._own] = 1
        return contrasts

    def left_out(self, outputs: Floats, variances: Floats) -> Floats:
        if self.n_classes == 2:
            odds = outputs[0] * self._signs
        else:
            odds = outputs[self._own] - np.logaddexp.reduce(self._rivals(outputs), axis=0)
        pull = variances * self.row_weights * expit(-odds)
        fall = pull / (1 - np.minimum(pull * expit(odds), tuning.MOST_LEVERAGE))
        if self.n_classes == 2:
            return outputs - fall * self._signs
        outputs = outputs.copy()
        outputs[self._own] -= fall
        return outputs

    def row_errors(self, outputs: Floats) -> Floats:
        # The Brier score, which one wild row cannot dominate as it can log-loss.
        if self.n_classes == 2:
            return 2 * (expit(outputs[0]) - self.target) ** 2
        misses = _softmax(outputs)
        misses[self._own] -= 1
        return (misses**2).sum(axis=0)

    def strata(self) -> Integers:
        return self.target

    def sharpness(self, outputs: Floats) -> float:
        return minimize_scalar(
            lambda factor: self.value(factor * outputs),
            bounds=tuning.SHARPNESS_RANGE,
            options={"xatol": tuning.SHARPNESS_TOLERANCE},
        ).x

    def dispersion(self, error: float) -> float:
        return 1.0

    def evidence(self, error: float) -> tuple[float, float]:
        total = self.row_weights.sum() * error
        return total, total

    def reported(self, error: float) -> float:
        return error

    def in_users_terms(self, weights: Floats) -> Floats:
        return np.pad(weights, ((0, 0), (1, 0))) if self.n_classes == 2 else weights

    @property
    def _signs(self) -> Floats:
        return 2.0 * self.target - 1

    @property
    def _own(self) -> tuple[Integers, Integers]:
        return self.target, np.arange(len(self.target))

    def _rivals(self, outputs: Floats) -> Floats:
        rivals = outputs.copy()
        rivals[self._own] = -np.inf
        return rivals


def _log_loss(odds: Floats) -> Floats:
    return np.log1p(_shares(-np.abs(odds))) - np.minimum(odds, 0)


def _shares(gaps: Floats) -> Floats:
    return np.exp(np.maximum(gaps, -60))  # exp is many times slower where it underflows


def _softmax(outputs: Floats) -> Floats:
    shares = _shares(outputs - outputs.max(axis=0))
    return shares / shares.sum(axis=0)
