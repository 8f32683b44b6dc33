"""A fit's error on new rows, estimated from the training rows without refitting."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.bases import Bases
from pspunn.learner.losses import Loss
from pspunn.learner.objective import Fit, Layer, Objective, Rows, batches, entries_of, inverse_root


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    """A fitted model, and how it does on left-out rows.

    Attributes
    ----------
    left_out : ndarray of shape (n_rows,)
        Each row's first output, had the row and its group been left out.
    row_errors : ndarray of shape (n_rows,)
    """

    loss: Loss
    left_out: Floats
    row_errors: Floats

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of exponents."""

    @property
    @abstractmethod
    def n_units(self) -> int:
        """The number of product units."""

    @property
    @abstractmethod
    def charge(self) -> float:
        """The log-likelihood by which the search for it flatters its error."""

    @property
    def error(self) -> float:
        """The mean of the rows' errors."""
        return max(float(np.average(self.row_errors, weights=self.loss.row_weights)), 1e-300)

    @property
    def cost(self) -> float:
        """What the choice between kinds of model minimises, as a negative log-likelihood."""
        total, slope = self.loss.evidence(max(self.error, tuning.PRECISION**2))
        per_exponent = max(self.loss.prior.per_exponent, tuning.LEAST_GAIN * slope)
        return float(total + per_exponent * self.size + self.charge)


@dataclass(frozen=True, eq=False)
class Shrunk(Candidate):
    """A model from the path of penalties.

    Attributes
    ----------
    free : ndarray of bool, in the shape of the exponents
        The exponents that are neither zero nor fixed at a fraction.
    sharpness : float
        The factor on a classifier's scores that calibrates its probabilities.
    """

    objective: Objective
    bases: Bases
    model: Layer
    free: Booleans
    sharpness: float

    @property
    def size(self) -> int:
        """The number of exponents."""
        return self.model.size

    @property
    def n_units(self) -> int:
        """The number of product units."""
        return min(self.size, 1) if self.model.n_linear else len(self.model.exponents)

    @property
    def lasso(self) -> float:
        """The strength of its penalty."""
        return self.objective.penalty.lasso

    @property
    def n_kinks(self) -> int:
        """The number of bends, and tests of a number, in use."""
        used = np.flatnonzero(self.model.exponents.any(axis=0))
        return sum(self.bases.kinks[row] is not None for row in used)

    @property
    def charge(self) -> float:
        """The price of its bends."""
        return self.loss.prior.per_kink * self.n_kinks

    @property
    def path_cost(self) -> float:
        """What the choice along the path minimises: `cost`, and the prior on its penalty."""
        prior, lasso = self.loss.prior, self.lasso / self.loss.dispersion(self.error)
        centre = min(prior.lasso, prior.most_per_row * self.loss.row_weights.sum())
        return self.cost + (prior.strength * np.log(lasso / centre) ** 2 if self.size else 0.0)

    @property
    def scales(self) -> Floats:
        """What each exponent is divided by to give the user's."""
        scales = np.tile(self.bases.spreads, (len(self.model.exponents), 1))
        if numbers := self.loss.as_numbers():
            scales[: self.model.n_linear] /= self.model.gain * numbers.scale
        return scales


def left_out_shifts(
    hessian: Floats,
    jacobian: Callable[[Rows], Floats],
    slope: Floats,
    curvature: Floats,
    groups: Integers | None,
) -> Floats:
    """Return how each row's output would move without its group, by one Newton step.

    `jacobian` gives the derivatives of some rows' outputs: (n_parameters, n_rows). `slope` and
    `curvature` are those of each row's loss by its output.
    """
    root = inverse_root(hessian)
    return _shifts(lambda rows: root @ jacobian(rows), len(root), slope, curvature, groups)


def _shifts(
    whitened: Callable[[Rows], Floats],
    width: int,
    slope: Floats,
    curvature: Floats,
    groups: Integers | None,
) -> Floats:
    shifts = np.empty(len(slope))
    if groups is None:
        for part in batches(len(slope), width):
            variances = np.square(whitened(part)).sum(axis=0)
            leverages = np.minimum(variances * curvature[part], tuning.MOST_LEVERAGE)
            shifts[part] = variances * slope[part] / (1 - leverages)
        return shifts
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        for part in batches(len(members), size * width):
            rows = members[part]
            reach = whitened(rows.ravel()).T.reshape(*rows.shape, -1)
            weighted = (reach * curvature[rows, None] * tuning.MOST_LEVERAGE).mT
            pulls = slope[rows, None]
            # The same step either way, by the Woodbury identity; solve the smaller system.
            if size <= width:
                step = reach.mT @ np.linalg.solve(np.eye(size) - (reach @ weighted).mT, pulls)
            else:
                step = np.linalg.solve(np.eye(width) - weighted @ reach, reach.mT @ pulls)
            shifts[rows] = (reach @ step)[..., 0]
    return shifts


def left_out_outputs(objective: Objective, fit: Fit, free: Booleans) -> Floats:
    """Return each row's outputs had its group been left out, and only `free` exponents moved."""
    loss, entries = objective.loss, entries_of(free)
    contrasts = loss.contrasts(fit.outputs)
    matrix, _ = objective.eliminated(fit, loss.slopes(fit.outputs), entries)
    root, count = inverse_root(matrix.reduced), len(entries[0])

    def whitened(rows: Rows) -> Floats:
        jacobian = objective.jacobian(fit, entries, contrasts, rows)
        jacobian[count:] = matrix.whitened(jacobian[count:])
        jacobian[:count] = root @ (jacobian[:count] - matrix.cross.T @ jacobian[count:])
        return jacobian

    width = count + fit.model.weights.size
    shifts = _shifts(whitened, width, *loss.along_contrasts(fit.outputs), loss.groups)
    return loss.moved(fit.outputs, shifts)


def assess(objective: Objective, fit: Fit, bases: Bases, free: Booleans | None = None) -> Shrunk:
    """Return `fit` as a candidate. By default every non-zero exponent is free."""
    loss = objective.loss
    free = fit.model.exponents != 0 if free is None else free
    outputs = left_out_outputs(objective, fit, free)
    sharpness = float(loss.sharpness(outputs)) if free.any() else 1.0
    errors = loss.row_errors(outputs)
    return Shrunk(loss, outputs[0].copy(), errors, objective, bases, fit.model, free, sharpness)
