"""The penalised loss of a product-unit model, and its derivatives."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pspunn.learner.losses import Loss, Slopes
from pspunn.model.arrays import Booleans, Floats, Integers

# Far above any useful unit, and low enough for a sum of squares to stay finite.
MAX_LOG_UNIT = 60.0
_VALUES_PER_BATCH = 2_000_000
_PINNED = 1e200  # a ridge that holds a weight at zero

# Which exponents: the unit of each, and its input.
Entries = tuple[Integers, Integers]


def entries_of(chosen: Booleans) -> Entries:
    """Return the places of the exponents that are `chosen`."""
    units, inputs = np.nonzero(chosen)
    return units, inputs


class Model(NamedTuple):
    """A model of standardised logarithms.

    Attributes
    ----------
    exponents : ndarray of shape (n_units, n_inputs)
    weights : ndarray of shape (n_outputs, n_units + 1)
        The last column is the bias.
    """

    exponents: Floats
    weights: Floats

    @property
    def entries(self) -> Entries:
        """The exponents that are not zero."""
        return entries_of(self.exponents != 0)

    @property
    def n_exponents(self) -> int:
        """The number of exponents that are not zero."""
        return int(np.count_nonzero(self.exponents))

    def with_unit(self, exponents: Floats) -> "Model":
        """Add a unit with weights of zero."""
        return Model(np.vstack([self.exponents, exponents]), np.insert(self.weights, -1, 0, axis=1))

    def without_unit(self, unit: int) -> "Model":
        """Remove a unit. The bias takes over its value at the centre of the data."""
        weights = np.delete(self.weights, unit, axis=1)
        weights[:, -1] += self.weights[:, unit]
        return Model(np.delete(self.exponents, unit, axis=0), weights)

    def without_constant_units(self) -> "Model":
        """Remove the units that have no exponent left."""
        model = self
        for unit in np.flatnonzero(~self.exponents.any(axis=1))[::-1]:
            model = model.without_unit(unit)
        return model


class Fit(NamedTuple):
    """A model with its units (n_units + 1, n_rows), outputs (n_outputs, n_rows) and objective."""

    model: Model
    units: Floats
    outputs: Floats
    value: float


@dataclass(frozen=True, eq=False)
class Penalty:
    """``lasso * sum |a| + stiffness / 2 * sum a ** 2 + ridge / 2 * sum w ** 2``.

    The exponents are `a`, and the units' weights `w`.
    """

    lasso: float = 0.0
    ridge: float = 0.0
    stiffness: float = 0.0

    def of_units(self, exponents: Floats) -> Floats:
        """Return what each unit's exponents cost."""
        sizes = np.abs(exponents)
        return (sizes * (self.lasso + self.stiffness / 2 * sizes)).sum(axis=1)

    def value(self, model: Model) -> float:
        """Return what `model` costs."""
        return float(
            self.lasso * np.abs(model.exponents).sum()
            + self.stiffness / 2 * (model.exponents**2).sum()
            + self.ridge / 2 * (model.weights[:, :-1] ** 2).sum()
        )

    def divided(self, by: float) -> "Penalty":
        """Return a weaker penalty of the same mix."""
        return replace(
            self, lasso=self.lasso / by, ridge=self.ridge / by, stiffness=self.stiffness / by
        )


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss plus a penalty.

    `logs` has shape (n_inputs, n_rows). Derivatives list the chosen exponents first, and then
    the weights, output by output.
    """

    logs: Floats
    loss: Loss
    penalty: Penalty = field(default_factory=Penalty)
    has_bias: bool = True

    def constant_fit(self) -> Fit:
        """Return the best model with no units."""
        weights = self.loss.best_constant()[:, None]
        return self.evaluate(Model(np.zeros((0, len(self.logs))), weights))

    def units(self, exponents: Floats) -> Floats:
        """Return each unit on each row, and then a row of ones for the bias."""
        units = np.zeros((len(exponents) + 1, self.logs.shape[1]))
        used = np.flatnonzero(exponents.any(axis=0))
        if 2 * len(used) < len(self.logs):
            np.matmul(exponents[:, used], self.logs[used], out=units[:-1])
        else:
            np.matmul(exponents, self.logs, out=units[:-1])
        return np.exp(units.clip(-MAX_LOG_UNIT, MAX_LOG_UNIT, out=units), out=units)

    def evaluate(self, model: Model, units: Floats | None = None) -> Fit:
        """Return the fit of `model`. Pass its `units` if they are known."""
        if units is None:
            units = self.units(model.exponents)
        outputs = model.weights @ units
        return Fit(model, units, outputs, self.loss.value(outputs) + self.penalty.value(model))

    def ridges(self, model: Model) -> Floats:
        """Return the ridge on each unit's weights, and then on the bias."""
        ridges = np.full(model.weights.shape[1], self.penalty.ridge)
        ridges[-1] = 0.0 if self.has_bias else _PINNED
        return ridges

    def exponent_gradient(self, fit: Fit, slopes: Slopes) -> Floats:
        """Return the gradient by every exponent, without the lasso's: (n_units, n_inputs)."""
        by_log_unit = (fit.model.weights[:, :-1].T @ slopes.gradient) * fit.units[:-1]
        return by_log_unit @ self.logs.T + self.penalty.stiffness * fit.model.exponents

    def weight_gradient(self, fit: Fit, slopes: Slopes) -> Floats:
        """Return the objective's gradient by the weights, flattened."""
        return (slopes.gradient @ fit.units.T + self.ridges(fit.model) * fit.model.weights).ravel()

    def hessian(self, fit: Fit, slopes: Slopes, entries: Entries) -> Floats:
        """Return the objective's Gauss-Newton matrix for `entries` and the weights."""
        weights = fit.model.weights
        n_entries, width = len(entries[0]), weights.shape[1]
        size = n_entries + weights.size
        hessian = np.zeros((size, size))
        for rows in self.batches(size):
            features = self._features(fit, entries, rows)
            for output, curvature in enumerate(slopes.diagonal[:, rows]):
                if slopes.coupling is None:
                    scaled = features * np.sqrt(curvature)
                else:
                    curved = np.flatnonzero(curvature)
                    scaled = features.take(curved, axis=1)
                    scaled *= np.sqrt(curvature[curved])
                scaled[:n_entries] *= weights[output, entries[0], None]
                block = scaled @ scaled.T
                own = slice(n_entries + output * width, n_entries + (output + 1) * width)
                hessian[:n_entries, :n_entries] += block[:n_entries, :n_entries]
                hessian[own, :n_entries] += block[n_entries:, :n_entries]
                hessian[:n_entries, own] += block[:n_entries, n_entries:]
                hessian[own, own] += block[n_entries:, n_entries:]
            if slopes.coupling is not None:
                coupling = slopes.coupling[:, rows]
                curved = np.flatnonzero(coupling.any(axis=0))
                coupled = _along(
                    features.take(curved, axis=1), weights, entries, coupling.take(curved, axis=1)
                )
                hessian -= coupled @ coupled.T
        hessian.ravel()[:: size + 1] += np.concatenate(
            [np.full(n_entries, self.penalty.stiffness), *[self.ridges(fit.model)] * len(weights)]
        )
        return hessian

    def jacobian(self, fit: Fit, entries: Entries, contrasts: Floats, rows: slice) -> Floats:
        """Return the derivatives of a combination of outputs: (n_parameters, n_rows)."""
        features = self._features(fit, entries, rows)
        return _along(features, fit.model.weights, entries, contrasts[:, rows])

    def batches(self, width: int) -> list[slice]:
        """Split the rows so that `width` values for each row of a batch take little memory."""
        step = max(256, _VALUES_PER_BATCH // width)
        return [slice(start, start + step) for start in range(0, self.logs.shape[1], step)]

    def _features(self, fit: Fit, entries: Entries, rows: slice) -> Floats:
        """Return the derivative of its unit by each entry, and then the units."""
        units = fit.units[:, rows]
        features = units[np.concatenate([entries[0], np.arange(len(units))])]
        features[: len(entries[0])] *= self.logs[entries[1], rows]
        return features


def inverse_root(matrix: Floats) -> Floats:
    """Return R such that ``R.T @ R`` inverts `matrix`, after the least ridge that allows it."""
    diagonal = np.abs(matrix.diagonal())
    for jitter in (1e-12, 1e-9, 1e-6, 1e-3):
        factor, failed = lapack.dpotrf(matrix + np.diag(jitter * (diagonal + 1e-3)), lower=True)
        if not failed:
            return lapack.dtrtri(factor, lower=True)[0]
    return np.diag(1 / np.sqrt(diagonal + 1))


def _along(features: Floats, weights: Floats, entries: Entries, contrasts: Floats) -> Floats:
    n_entries, n_rows = len(entries[0]), features.shape[1]
    result = np.empty((n_entries + weights.size, n_rows))
    np.multiply(features[:n_entries], (weights.T @ contrasts)[entries[0]], out=result[:n_entries])
    by_output = result[n_entries:].reshape(*weights.shape, n_rows)
    np.multiply(contrasts[:, None], features[n_entries:], out=by_output)
    return result
