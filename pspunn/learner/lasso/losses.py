"""A loss on some rows, as the path needs it. Outputs have shape (n_outputs, n_rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit

from pspunn.arrays import Floats, Integers
from pspunn.formula.losses import Loss
from pspunn.formula.operators import OPERATORS
from pspunn.learner import tuning


class Slopes(NamedTuple):
    """A loss's derivatives by the outputs, each of shape (n_outputs, n_rows).

    A row's second derivative is ``diag(diagonal) - outer(coupling, coupling)``.
    """

    gradient: Floats
    diagonal: Floats
    coupling: Floats | None = None


@dataclass(frozen=True, eq=False)
class TrainingLoss(ABC):
    """A target with its rows' weights and groups. Its value is half a weighted sum of deviances.

    Attributes
    ----------
    weights : ndarray of shape (n_rows,)
        They add up to the number of independent rows that these are worth.
    """

    ridge: ClassVar[float]
    stiffness: ClassVar[float]

    target: NDArray[Any]
    weights: Floats
    groups: Integers | None

    @property
    def is_quadratic(self) -> bool:
        """Whether it is half the squared distance of the outputs from `target`."""
        return False

    @property
    def has_log_link(self) -> bool:
        """Whether the output is the prediction's logarithm, so that effects multiply."""
        return False

    def value(self, outputs: Floats) -> float:
        """Return the loss."""
        return float(self.weights @ self.deviances(outputs)) / 2

    def on(self, y: Floats, weights: Floats, groups: Integers | None) -> Self:
        """Return the loss of other rows, on the same scale."""
        return replace(self, target=y, weights=weights, groups=groups)

    @abstractmethod
    def best_constant(self) -> Floats:
        """Return the biases of a model with no units."""

    @abstractmethod
    def deviances(self, outputs: Floats) -> Floats:
        """Return each row's deviance."""

    @abstractmethod
    def slopes(self, outputs: Floats) -> Slopes:
        """Return the derivatives."""

    def contrasts(self, outputs: Floats) -> Floats:
        """Return the combination of outputs that each row's loss depends on."""
        return np.ones_like(outputs)

    def along_contrasts(self, outputs: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivative of each row's loss by its contrast."""
        slopes = self.slopes(outputs)
        return slopes.gradient[0], slopes.diagonal[0]

    def moved(self, outputs: Floats, shifts: Floats) -> Floats:
        """Return `outputs` with each row's contrast shifted."""
        return outputs + shifts


@dataclass(frozen=True, eq=False)
class RegressionLoss(TrainingLoss):
    """An entry of the table of losses, scaled so that the best constant has a deviance of 1 a row.

    The prediction is `unit` times the output, or under a log link ``unit * exp(scale * output)``.
    `target` is on the outputs' scale if the loss is quadratic, and else in multiples of `unit`.
    """

    ridge, stiffness = tuning.FOR_NUMBERS

    kind: Loss
    unit: float = 1.0
    scale: float = 1.0

    @classmethod
    def of(cls, kind: Loss, y: Floats, weights: Floats, groups: Integers | None) -> Self:
        """Return the loss of the target `y`."""
        largest = float(np.abs(y).max()) or 1.0
        loss = cls(y / largest, weights, groups, kind, largest)
        if loss.is_quadratic and loss.has_log_link:
            loss = replace(loss, target=np.log(y) - np.log(largest))
        constant = np.repeat(loss.best_constant()[:, None], len(y), axis=1)
        deviation = float(np.average(loss.deviances(constant), weights=weights)) ** 0.5
        deviation = deviation if deviation > 1e-14 else 1.0
        if not loss.has_log_link:
            return replace(loss, target=loss.target / deviation, unit=largest * deviation)
        if loss.is_quadratic:
            return replace(loss, target=loss.target / deviation, scale=deviation)
        mean = float(np.average(loss.target, weights=weights))
        target = loss.target / mean
        deviation = (
            float(np.average(kind.deviance(target, np.ones(len(y))), weights=weights)) ** 0.5
        )
        return cls(target, weights, groups, kind, largest * mean, max(deviation, 1e-7))

    @cached_property
    def is_quadratic(self) -> bool:
        return self.kind.variance is None and self.kind.transform == "log" * self.has_log_link

    @property
    def has_log_link(self) -> bool:
        return self.kind.is_positive

    def on(self, y: Floats, weights: Floats, groups: Integers | None) -> Self:
        target = y / self.unit
        if self.is_quadratic and self.has_log_link:
            target = (np.log(y) - np.log(self.unit)) / self.scale
        return replace(self, target=target, weights=weights, groups=groups)

    def predictions(self, outputs: Floats) -> Floats:
        """Return the user's predictions for `outputs`."""
        return self.unit * self._means(outputs)

    def output_range(self) -> tuple[float, float]:
        """Return the least and the greatest output that predict a value of the target."""
        outputs = self.target
        if self.has_log_link and not self.is_quadratic:
            outputs = np.log(outputs[outputs > 0]) / self.scale
        return float(outputs.min()), float(outputs.max())

    def best_constant(self) -> Floats:
        mean = np.average(self.target, weights=self.weights)
        is_linked = self.has_log_link and not self.is_quadratic
        return np.array([np.log(mean) / self.scale if is_linked else mean])

    def deviances(self, outputs: Floats) -> Floats:
        if self.is_quadratic:
            return (outputs[0] - self.target) ** 2
        return self.kind.deviance(self.target, self._means(outputs[0])) / self.scale**2

    def slopes(self, outputs: Floats) -> Slopes:
        if self.is_quadratic:
            return Slopes((outputs - self.target) * self.weights, self.weights[None])
        means = self._means(outputs)
        residuals = means - self.target
        rates = means if self.has_log_link else np.ones_like(means)
        if self.kind.transform:
            operator = OPERATORS[self.kind.transform]
            values = operator.value(means)
            residuals = values - operator.value(self.target)
            rates = rates * operator.derivatives[0](means, values)
        weighted = self.weights * rates / (self.kind.variance(means) if self.kind.variance else 1)
        return Slopes(weighted * residuals / self.scale, weighted * rates)

    def _means(self, outputs: Floats) -> Floats:
        return np.exp((outputs * self.scale).clip(-300, 300)) if self.has_log_link else outputs


@dataclass(frozen=True, eq=False)
class CrossEntropy(TrainingLoss):
    """The softmax loss of class indices. Two classes have one output: the second's log-odds."""

    ridge, stiffness = tuning.FOR_CLASSES

    n_classes: int = 2

    def best_constant(self) -> Floats:
        logs = np.log(np.bincount(self.target, self.weights, self.n_classes) + 1e-9)
        return np.diff(logs) if self.n_classes == 2 else logs - logs.mean()

    def deviances(self, outputs: Floats) -> Floats:
        if self.n_classes == 2:
            odds = outputs[0] * self._signs
            return 2 * (np.log1p(_shares(-np.abs(odds))) - np.minimum(odds, 0))
        gaps = outputs - outputs.max(axis=0)
        return 2 * (np.log(_shares(gaps).sum(axis=0)) - gaps[self._own])

    def slopes(self, outputs: Floats) -> Slopes:
        if self.n_classes == 2:
            chance = expit(outputs)
            return Slopes(
                (chance - self.target) * self.weights, chance * (1 - chance) * self.weights
            )
        chances = _softmax(outputs)
        gradient = chances.copy()
        gradient[self._own] -= 1
        if self.n_classes > tuning.MANY_CLASSES:
            curvature = chances * (1 - chances)
            curvature *= curvature > tuning.NEGLIGIBLE_PROBABILITY
            return Slopes(gradient * self.weights, curvature * self.weights)
        chances *= chances > tuning.NEGLIGIBLE_PROBABILITY
        chances *= chances.max(axis=0) < chances.sum(axis=0)  # one class left: no curvature
        chances /= np.maximum(chances.sum(axis=0), 0.5)
        return Slopes(
            gradient * self.weights, chances * self.weights, chances * np.sqrt(self.weights)
        )

    def contrasts(self, outputs: Floats) -> Floats:
        if self.n_classes == 2:
            return self._signs[None]
        contrasts = -_softmax(self._rivals(outputs))
        contrasts[self._own] = 1
        return contrasts

    def along_contrasts(self, outputs: Floats) -> tuple[Floats, Floats]:
        if self.n_classes == 2:
            odds = outputs[0] * self._signs
        else:
            rivals = self._rivals(outputs)
            highest = rivals.max(axis=0)
            odds = outputs[self._own] - highest - np.log(_shares(rivals - highest).sum(axis=0))
        slope = self.weights * expit(-odds)
        return -slope, slope * expit(odds)

    def moved(self, outputs: Floats, shifts: Floats) -> Floats:
        if self.n_classes == 2:
            return outputs + shifts * self._signs
        outputs = outputs.copy()
        outputs[self._own] += shifts
        return outputs

    def brier_scores(self, outputs: Floats) -> Floats:
        """Return each row's squared error of the probabilities."""
        if self.n_classes == 2:
            return 2 * (expit(outputs[0]) - self.target) ** 2
        residuals = _softmax(outputs)
        residuals[self._own] -= 1
        return (residuals**2).sum(axis=0)

    def inverse_temperature(self, held_out: Floats) -> float:
        """Return the factor on the scores that calibrates their probabilities."""
        return float(
            minimize_scalar(
                lambda factor: self.value(factor * held_out),
                bounds=(0, tuning.MOST_INVERSE_TEMPERATURE),
                options={"xatol": 0.02},
            ).x
        )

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


def _shares(gaps: Floats) -> Floats:
    return np.exp(np.maximum(gaps, -60))  # exp is many times slower where it underflows


def _softmax(outputs: Floats) -> Floats:
    shares = _shares(outputs - outputs.max(axis=0))
    return shares / shares.sum(axis=0)
