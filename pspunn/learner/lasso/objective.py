"""The penalised loss of a product-unit model, and its derivatives."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import batches
from pspunn.learner.lasso.losses import Slopes, TrainingLoss

# Far above any useful unit, and low enough for a sum of squares to stay finite.
MAX_LOG_UNIT = 60.0

# Which exponents: the unit of each, and its input.
Entries = tuple[Integers, Integers]
Rows = slice | Integers


def entries_of(chosen: Booleans) -> Entries:
    """Return the places of the exponents that are `chosen`."""
    units, inputs = np.nonzero(chosen)
    return units, inputs


class Layer(NamedTuple):
    """A hidden layer over standardised logarithms, with its output weights.

    Attributes
    ----------
    exponents : ndarray of shape (n_units, n_inputs)
    weights : ndarray of shape (n_outputs, n_units + 1)
        The last column is the bias.
    n_linear : int
        1 under a log link, where the first unit is a power law: its logarithm is added to the
        output. It is always there, and its weight stays zero. Else 0.
    """

    exponents: Floats
    weights: Floats
    n_linear: int = 0

    @property
    def amplitudes(self) -> Floats:
        """What each unit is multiplied by: (n_outputs, n_units)."""
        amplitudes = self.weights[:, :-1].copy()
        amplitudes[:, : self.n_linear] = 1
        return amplitudes

    @property
    def entries(self) -> Entries:
        """The exponents that are not zero."""
        return entries_of(self.exponents != 0)

    @property
    def n_exponents(self) -> int:
        """The number of exponents that are not zero."""
        return int(np.count_nonzero(self.exponents))

    def with_unit(self, exponents: Floats) -> "Layer":
        """Add a unit with weights of zero."""
        weights = np.insert(self.weights, -1, 0, axis=1)
        return Layer(np.vstack([self.exponents, exponents]), weights, self.n_linear)

    def without_unit(self, unit: int) -> "Layer":
        """Remove a unit. The bias takes over its value at the centre of the data."""
        weights = np.delete(self.weights, unit, axis=1)
        weights[:, -1] += self.weights[:, unit]
        return Layer(np.delete(self.exponents, unit, axis=0), weights, self.n_linear)

    def without_constant_units(self) -> "Layer":
        """Remove the units that have no exponent left."""
        model = self
        for unit in np.flatnonzero(~self.exponents.any(axis=1))[::-1]:
            model = model if unit < self.n_linear else model.without_unit(unit)
        return model


class Fit(NamedTuple):
    """A model with its units (n_units + 1, n_rows), outputs (n_outputs, n_rows) and objective."""

    model: Layer
    units: Floats
    outputs: Floats
    value: float


@dataclass(frozen=True, eq=False)
class Penalty:
    """``lasso * sum |a| + stiffness / 2 * sum a ** 2 + ridge / 2 * sum w ** 2``.

    The exponents are `a`, and the units' weights `w`. Where an input's entry in `directions` is 1
    or -1, every unit must rise or fall with it.
    """

    lasso: float = 0.0
    ridge: float = 0.0
    stiffness: float = 0.0
    directions: Floats | None = None

    def signs(self, model: Layer) -> Floats:
        """Return the sign that each exponent must have, or 0 where it may have either."""
        if self.directions is None:
            return np.zeros(model.exponents.shape)
        return np.sign(model.amplitudes[0])[:, None] * self.directions

    def value(self, model: Layer) -> float:
        """Return what `model` costs."""
        return float(
            self.lasso * np.abs(model.exponents).sum()
            + self.stiffness / 2 * (model.exponents**2).sum()
            + self.ridge / 2 * (model.weights[:, :-1] ** 2).sum()
        )


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss plus a penalty.

    `logs` has shape (n_inputs, n_rows). Derivatives list the chosen exponents first, and then
    the weights, output by output.
    """

    logs: Floats
    loss: TrainingLoss
    penalty: Penalty = field(default_factory=Penalty)

    def constant_fit(self) -> Fit:
        """Return the best model with no units."""
        count = int(self.loss.has_log_link)
        weights = np.pad(self.loss.best_constant()[:, None], ((0, 0), (count, 0)))
        exponents = np.zeros((count, len(self.logs)))
        return self.evaluate(Layer(exponents, weights, count))

    def units(self, exponents: Floats, n_linear: int = 0) -> Floats:
        """Return each unit on each row, and then a row of ones. A linear unit's row is zero."""
        units = np.zeros((len(exponents) + 1, self.logs.shape[1]))
        used = np.flatnonzero(exponents.any(axis=0))
        if 2 * len(used) < len(self.logs):
            np.matmul(exponents[:, used], self.logs[used], out=units[:-1])
        else:
            np.matmul(exponents, self.logs, out=units[:-1])
        np.exp(units.clip(-MAX_LOG_UNIT, MAX_LOG_UNIT, out=units), out=units)
        units[:n_linear] = 0
        return units

    def offset(self, model: Layer) -> Floats | float:
        """Return the linear unit's part of the output."""
        return model.exponents[0] @ self.logs if model.n_linear else 0.0

    def evaluate(self, model: Layer, units: Floats | None = None) -> Fit:
        """Return the fit of `model`. Pass its `units` if they are known."""
        if self.penalty.directions is not None:
            is_allowed = model.exponents * self.penalty.signs(model) >= 0
            if not is_allowed.all():
                model, units = model._replace(exponents=model.exponents * is_allowed), None
        if units is None:
            units = self.units(model.exponents, model.n_linear)
        outputs = model.weights @ units + self.offset(model)
        return Fit(model, units, outputs, self.loss.value(outputs) + self.penalty.value(model))

    def ridges(self, model: Layer) -> Floats:
        """Return the ridge on each unit's weights, and then on the bias."""
        ridges = np.full(model.weights.shape[1], self.penalty.ridge)
        ridges[-1] = 0.0
        return ridges

    def exponent_gradient(self, fit: Fit, slopes: Slopes) -> Floats:
        """Return the gradient by every exponent, without the lasso's: (n_units, n_inputs)."""
        by_log_unit = fit.model.amplitudes.T @ slopes.gradient
        by_log_unit[fit.model.n_linear :] *= fit.units[fit.model.n_linear : -1]
        return by_log_unit @ self.logs.T + self.penalty.stiffness * fit.model.exponents

    def weight_gradient(self, fit: Fit, slopes: Slopes) -> Floats:
        """Return the objective's gradient by the weights, flattened."""
        return (slopes.gradient @ fit.units.T + self.ridges(fit.model) * fit.model.weights).ravel()

    def hessian(self, fit: Fit, slopes: Slopes, entries: Entries) -> Floats:
        """Return the objective's Gauss-Newton matrix for `entries` and the weights."""
        weights, amplitudes = fit.model.weights, fit.model.amplitudes
        n_entries, width = len(entries[0]), weights.shape[1]
        size = n_entries + weights.size
        hessian = np.zeros((size, size))
        for rows in batches(self.logs.shape[1], size):
            features = self._features(fit, entries, rows)
            by_row = features.T if len(weights) == 1 else np.ascontiguousarray(features.T)
            for output, curvature in enumerate(slopes.diagonal[:, rows]):
                curved = slice(None) if len(weights) == 1 else (curvature > 0).nonzero()[0]
                scaled = by_row[curved]
                scaled *= np.sqrt(curvature[curved])[:, None]
                block, gains = scaled.T @ scaled, amplitudes[output, entries[0]]
                block[:n_entries] *= gains[:, None]
                block[:, :n_entries] *= gains
                own = slice(n_entries + output * width, n_entries + (output + 1) * width)
                hessian[:n_entries, :n_entries] += block[:n_entries, :n_entries]
                hessian[own, :n_entries] += block[n_entries:, :n_entries]
                hessian[:n_entries, own] += block[:n_entries, n_entries:]
                hessian[own, own] += block[n_entries:, n_entries:]
            if slopes.coupling is not None:
                coupling = slopes.coupling[:, rows]
                curved = np.flatnonzero(coupling.any(axis=0))
                coupled = _along(
                    features.take(curved, axis=1),
                    amplitudes,
                    entries,
                    coupling.take(curved, axis=1),
                )
                hessian -= coupled @ coupled.T
        hessian.ravel()[:: size + 1] += np.concatenate(
            [np.full(n_entries, self.penalty.stiffness), *[self.ridges(fit.model)] * len(weights)]
        )
        return hessian

    def eliminated(
        self, fit: Fit, slopes: Slopes, entries: Entries
    ) -> "tuple[Elimination, Floats]":
        """Return the Gauss-Newton matrix without the weights, and its exponents' diagonal."""
        hessian, count = self.hessian(fit, slopes, entries), len(entries[0])
        n_blocks = len(fit.outputs) if slopes.coupling is None else 1
        return Elimination(hessian, count, n_blocks), hessian.diagonal()[:count]

    def jacobian(self, fit: Fit, entries: Entries, contrasts: Floats, rows: Rows) -> Floats:
        """Return the derivatives of a combination of outputs: (n_parameters, n_rows)."""
        features = self._features(fit, entries, rows)
        return _along(features, fit.model.amplitudes, entries, contrasts[:, rows])

    def _features(self, fit: Fit, entries: Entries, rows: Rows) -> Floats:
        """Return the derivative of its unit by each entry, and then the units."""
        units = fit.units[:, rows]
        if not len(entries[0]):
            return units.copy()
        # One gather and products in place: a second array of this size would double the time.
        features = self.logs[:, rows][np.append(entries[1], np.zeros(len(units), np.intp))]
        ends = np.searchsorted(entries[0], np.arange(len(units))).tolist()
        for unit in range(fit.model.n_linear, len(units) - 1):
            features[ends[unit] : ends[unit + 1]] *= units[unit]
        features[len(entries[0]) :] = units
        return features


def inverse_root(matrix: Floats) -> Floats:
    """Return R such that ``R.T @ R`` inverts `matrix`, after the least ridge that allows it."""
    if not len(matrix):  # LAPACK would complain on stdout
        return matrix
    diagonal = np.abs(matrix.diagonal())
    for jitter in (1e-12, 1e-9, 1e-6, 1e-3):
        factor, failed = lapack.dpotrf(matrix + np.diag(jitter * (diagonal + 1e-3)), lower=True)
        if not failed:
            return lapack.dtrtri(factor, lower=True)[0]
    return np.diag(1 / np.sqrt(diagonal + 1))


class Elimination:
    """A Gauss-Newton matrix whose weights are eliminated, which leaves a problem in the exponents.

    Attributes
    ----------
    cross : ndarray of shape (n_weights, n_entries)
        The second derivatives by the whitened weights and the exponents.
    reduced : ndarray of shape (n_entries, n_entries)
    """

    def __init__(self, hessian: Floats, n_entries: int, n_blocks: int) -> None:
        width = (len(hessian) - n_entries) // n_blocks
        blocks = (slice(start, start + width) for start in range(n_entries, len(hessian), width))
        self.roots = np.array([inverse_root(hessian[block, block]) for block in blocks])
        self.cross = self.whitened(hessian[n_entries:, :n_entries])
        self.reduced = hessian[:n_entries, :n_entries] - self.cross.T @ self.cross

    def whitened(self, by_weights: Floats) -> Floats:
        """Return derivatives by the weights, in terms in which their curvature is the identity."""
        blocks = by_weights.reshape(*self.roots.shape[:2], by_weights[0].size)
        return (self.roots @ blocks).reshape(by_weights.shape)

    def weights(self, whitened: Floats) -> Floats:
        """Return the change of the weights for one of the whitened weights."""
        return (whitened.reshape(len(self.roots), 1, -1) @ self.roots).ravel()


def _along(features: Floats, amplitudes: Floats, entries: Entries, contrasts: Floats) -> Floats:
    n_entries, n_rows = len(entries[0]), features.shape[1]
    result = np.empty((n_entries + amplitudes.size + len(amplitudes), n_rows))
    np.multiply(
        features[:n_entries], (amplitudes.T @ contrasts)[entries[0]], out=result[:n_entries]
    )
    by_output = result[n_entries:].reshape(len(amplitudes), amplitudes.shape[1] + 1, n_rows)
    np.multiply(contrasts[:, None], features[n_entries:], out=by_output)
    return result
