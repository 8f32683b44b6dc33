"""The losses. Outputs have shape (n_outputs, n_rows), and each loss is a weighted sum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, kl_div

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.learner import tuning


class Slopes(NamedTuple):
    """A loss's derivatives by the outputs, each of shape (n_outputs, n_rows).

    A row's second derivative is ``diag(diagonal) - outer(coupling, coupling)``.
    """

    gradient: Floats
    diagonal: Floats
    coupling: Floats | None = None


class Noise(NamedTuple):
    """A loss as least squares: ``sum (roots * (value - target)) ** 2``, perhaps of logarithms.

    Attributes
    ----------
    offset : float
        Added to ``rows * log(mean square)``, it gives a deviance that compares across noises.
    deviance : float
        That of the predictions for which this noise was chosen.
    least_variance : float
        Smaller residuals are rounding error.
    """

    target: Floats
    roots: Floats
    is_log: bool
    offset: float
    deviance: float
    least_variance: float


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """A target with its rows' weights and groups, and all that the search asks about it."""

    prior: ClassVar[tuning.Prior] = tuning.FOR_NUMBERS
    # Half the squared distance to `target`, so that one linear solve gives the best weights.
    is_quadratic: ClassVar[bool] = False
    # The outputs are the prediction's logarithm, so a sum of outputs is a product of factors.
    has_log_link: ClassVar[bool] = False

    target: NDArray[Any]
    row_weights: Floats
    groups: Integers | None = None

    def subset(self, rows: Integers, row_weights: Floats) -> Self:
        """Return the loss of some rows, with new weights."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, target=self.target[rows], row_weights=row_weights, groups=groups)

    def is_constant(self) -> bool:
        """Tell whether the target varies by no more than rounding error."""
        return bool(np.ptp(self.target) <= 1e-13 * np.abs(self.target).max())

    def as_numbers(self) -> "NumericLoss | None":
        """Return this loss if a law can be fitted under it."""
        return None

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
    def row_errors(self, outputs: Floats) -> Floats:
        """Return each row's error, by which models are compared."""

    @abstractmethod
    def in_users_terms(self, weights: Floats) -> Floats:
        """Return the network's weights for the search's, both with a column for each output."""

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
        return error


@dataclass(frozen=True, eq=False)
class NumericLoss(Loss):
    """The loss of a number.

    Attributes
    ----------
    unit : float
        The user's target is `unit` times `values`, and times any common factor.
    scale : float
        What an output of 1 stands for, under a log link.
    exposure : ndarray of shape (n_rows,)
        The size of the common factor that the target was divided by, over `typical_exposure`.
    """

    name: ClassVar[str]
    measure: ClassVar[str]  # what `reported` gives
    needs: ClassVar[str] = ""  # of the target, in words
    exposure_power: ClassVar[int]  # a row's error grows as this power of its exposure

    unit: float = 1.0
    scale: float = 1.0
    exposure: Floats | None = None
    typical_exposure: float = 1.0

    @classmethod
    def of(
        cls, y: Floats, row_weights: Floats, groups: Integers | None, common: Floats | None
    ) -> Self:
        """Return the loss of `y`, for a model that is to be multiplied by `common`."""
        if common is None:
            return cls(y / (unit := _spread(y)), row_weights, groups, unit)
        typical = _spread(np.append(common, -common))
        exposure = np.abs(common) / typical
        y = np.divide(y, common, out=np.zeros(len(y)), where=common != 0)
        unit = _spread(y, exposure**2)
        return cls(y / unit, row_weights, groups, unit, 1.0, exposure, typical)

    def subset(self, rows: Integers, row_weights: Floats) -> Self:
        exposure = None if self.exposure is None else self.exposure[rows]
        return replace(super().subset(rows, row_weights), exposure=exposure)

    @cached_property
    def emphasis(self) -> Floats | float:
        """What turns each row's error into that of the user's target."""
        return 1.0 if self.exposure is None else self.exposure**self.exposure_power

    @cached_property
    def weights(self) -> Floats:
        """The weight of each row's error."""
        return self.row_weights * self.emphasis

    @staticmethod
    def refused(y: Floats) -> Booleans:
        """Return the rows whose target this loss cannot take."""
        return np.zeros(len(y), bool)

    @property
    def values(self) -> Floats:
        """The target, before any link."""
        return self.target

    @cached_property
    def least_value(self) -> float:
        """What a prediction that a log link cannot take counts as."""
        return tuning.FLOOR_SHARE * float(np.min(self.values, where=self.values > 0, initial=1))

    def as_numbers(self) -> Self:
        return self

    def predictions(self, outputs: Floats) -> Floats:
        """Undo the link."""
        return np.exp((outputs * self.scale).clip(-600, 300)) if self.has_log_link else outputs

    def outputs_of(self, predictions: Floats) -> Floats:
        """Apply the link."""
        if not self.has_log_link:
            return predictions
        return np.log(np.where(predictions > 0, predictions, self.least_value)) / self.scale

    def best_constant(self) -> Floats:
        return np.array([np.average(self.target, weights=self.weights)])

    def in_users_terms(self, weights: Floats) -> Floats:
        return weights * self.unit

    def log_stretch(self) -> float:
        """Return what makes `evidence` a likelihood of `values`, to compare it across losses."""
        return 0.0

    @abstractmethod
    def noise(self, predictions: Floats) -> Noise:
        """Return the likeliest noise of `predictions` that this loss allows."""


class SquaredLoss(NumericLoss):
    """Half the squared error. It predicts the mean."""

    name, measure, exposure_power = "squared", "root mean squared error", 2
    is_quadratic = True

    def value(self, outputs: Floats) -> float:
        return float(self.weights @ (outputs[0] - self.target) ** 2) / 2

    def slopes(self, outputs: Floats) -> Slopes:
        return Slopes((outputs - self.target) * self.weights, self.weights[None])

    def row_errors(self, outputs: Floats) -> Floats:
        return (outputs[0] - self.target) ** 2 * self.emphasis

    def reported(self, error: float) -> float:
        return error**0.5 * self.unit * self.typical_exposure

    def noise(self, predictions: Floats) -> Noise:
        # A row's variance is constant, or in proportion to prediction ** 2 + a floor.
        counts, total = self.row_weights, self.row_weights.sum()
        exposure = 1.0 if self.exposure is None else self.exposure
        predictions = np.nan_to_num(predictions).clip(-1e100, 1e100) * exposure
        target, squares = self.target * exposure, predictions**2
        mean_square = squares @ counts / total + 1e-200
        # A target that spans many decades needs a floor as low as its smallest value.
        smallest = np.min(target**2, where=target != 0, initial=mean_square)
        floors = np.array([*tuning.NOISE_FLOORS, max(smallest / mean_square, 1e-100)])
        shapes = np.vstack([np.ones(len(squares)), squares / mean_square + floors[:, None]])
        least = tuning.PRECISION**2 * (target**2 / shapes @ counts / total) + 1e-300
        variances = ((predictions - target) ** 2 / shapes) @ counts / total + least
        offsets = np.log(shapes) @ counts
        offsets[1:] += np.log(total)  # the floor is one more number
        deviances = total * np.log(variances) + offsets
        best = deviances.argmin()
        roots = np.sqrt(counts / shapes[best]) * exposure
        return Noise(self.target, roots, False, offsets[best], deviances[best], least[best])


class RelativeLoss(SquaredLoss):
    """Half the squared error of logarithms. It predicts the median."""

    name, measure, exposure_power = "relative", "root mean squared log ratio", 0
    needs = "above 0"
    has_log_link = True

    @classmethod
    def of(
        cls, y: Floats, row_weights: Floats, groups: Integers | None, common: Floats | None
    ) -> Self:
        plain = super().of(y, row_weights, groups, common)
        logs = np.log(np.maximum(plain.target, 1e-300))
        scale = float(logs.std()) if np.ptp(logs) > 1e-12 else 1.0
        return replace(plain, target=logs / scale, scale=scale)

    @staticmethod
    def refused(y: Floats) -> Booleans:
        return y <= 0

    @cached_property
    def values(self) -> Floats:
        return self.predictions(self.target)

    def reported(self, error: float) -> float:
        return error**0.5 * self.scale

    def log_stretch(self) -> float:
        return self._log_values + float(self.row_weights.sum() * np.log(self.scale))

    @cached_property
    def _log_values(self) -> float:
        exposure = 1.0 if self.exposure is None else self.exposure
        return float(self.row_weights @ (self.target * self.scale + np.log(exposure)))

    def noise(self, predictions: Floats) -> Noise:
        counts, logs, least = self.row_weights, self.target * self.scale, tuning.PRECISION**2
        offset, deviance = 2 * self._log_values, np.inf
        if (predictions > 0).all():
            variance = np.average((np.log(predictions) - logs) ** 2, weights=counts) + least
            deviance = counts.sum() * np.log(variance) + offset
        return Noise(logs, np.sqrt(counts), True, offset, deviance, least)


class PoissonLoss(NumericLoss):
    """Half the Poisson deviance, for counts, whose variance grows with their mean."""

    name, measure, exposure_power = "poisson", "mean Poisson deviance", 1
    needs = "at least 0"
    has_log_link = True

    @staticmethod
    def refused(y: Floats) -> Booleans:
        return y < 0

    def best_constant(self) -> Floats:
        return self.outputs_of(super().best_constant())

    def value(self, outputs: Floats) -> float:
        return float(self.row_weights @ self.row_errors(outputs)) / 2

    def slopes(self, outputs: Floats) -> Slopes:
        means = self.predictions(outputs)
        return Slopes((means - self.target) * self.weights, means * self.weights)

    def row_errors(self, outputs: Floats) -> Floats:
        return 2 * np.maximum(kl_div(self.target, self.predictions(outputs[0])), 0) * self.emphasis

    def reported(self, error: float) -> float:
        return error * self.unit * self.typical_exposure

    def noise(self, predictions: Floats) -> Noise:
        counts, least = self.row_weights, tuning.PRECISION**2
        means = np.fmax(predictions, self.least_value / 100)
        pearson = (means - self.target) ** 2 / means * self.emphasis
        deviance, squares = (
            counts.sum() * np.log(np.average(errors, weights=counts) + least)
            for errors in (self.row_errors(np.log(means)[None]), pearson)
        )
        return Noise(
            self.target, np.sqrt(self.weights / means), False, deviance - squares, deviance, least
        )


# By the name that users give. "auto" chooses among those of `AUTO_LOSSES` that the target allows.
LOSSES: dict[str, type[NumericLoss]] = {
    loss.name: loss for loss in (SquaredLoss, RelativeLoss, PoissonLoss)
}
AUTO_LOSSES = ("squared", "relative")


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
        if self.n_classes > tuning.MANY_CLASSES:
            curvature = chances * (1 - chances)
            curvature *= curvature > tuning.NEGLIGIBLE_CURVATURE
            return Slopes(gradient * self.row_weights, curvature * self.row_weights)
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

    def along_contrasts(self, outputs: Floats) -> tuple[Floats, Floats]:
        if self.n_classes == 2:
            odds = outputs[0] * self._signs
        else:
            odds = outputs[self._own] - np.logaddexp.reduce(self._rivals(outputs), axis=0)
        pull = self.row_weights * expit(-odds)
        return -pull, pull * expit(odds)

    def moved(self, outputs: Floats, shifts: Floats) -> Floats:
        if self.n_classes == 2:
            return outputs + shifts * self._signs
        outputs = outputs.copy()
        outputs[self._own] += shifts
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


def _spread(values: Floats, weights: Floats | None = None) -> float:
    """Return the standard deviation without overflow, or the size of values that do not vary."""
    largest = float(np.abs(values).max()) or 1.0
    centred = values / largest - np.average(values / largest, weights=weights)
    spread = float(np.average(centred**2, weights=weights)) ** 0.5
    return largest * (spread if spread > 1e-14 else 1.0)


def _log_loss(odds: Floats) -> Floats:
    return np.log1p(_shares(-np.abs(odds))) - np.minimum(odds, 0)


def _shares(gaps: Floats) -> Floats:
    return np.exp(np.maximum(gaps, -60))  # exp is many times slower where it underflows


def _softmax(outputs: Floats) -> Floats:
    shares = _shares(outputs - outputs.max(axis=0))
    return shares / shares.sum(axis=0)
