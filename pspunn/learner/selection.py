"""The one rule that chooses among all candidates, and the Pareto front of the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import betaln

from pspunn.arrays import Floats
from pspunn.formula import fitting
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Column, Constant, Node, Power, add, constants_of, multiply
from pspunn.learner import tuning
from pspunn.learner.formulas.description import LEAST_CONSTANT, description_length, form_cost
from pspunn.learner.lasso.path import Stage
from pspunn.learner.training import TrainingSet
from pspunn.model.formula import Formula

_ROUNDING = 1e-13  # of the target: a smaller residual is the arithmetic's own


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model of the encoded inputs, with its held-out errors and its description length.

    Attributes
    ----------
    loss : str
        A key of `LOSSES`. Empty for a classifier.
    held_out : ndarray of shape (n_rows,) or None
        A regressor's prediction of each row, had the row and its group been held out.
    error : float
        The mean held-out deviance, or Brier score.
    length : float
        In nats.
    doubt : str
        Why it fails the checks of extrapolation. Empty if it passes them.
    cost : float
        About the nats of the model itself.
    rivals : tuple of Node
        Other formulas that fit as well.
    """

    formula: Formula
    loss: str
    held_out: Floats | None
    error: float
    length: float
    is_regularised: bool
    doubt: str
    cost: float
    rivals: tuple[Node, ...] = ()

    @cached_property
    def size(self) -> int:
        """The number of exponents."""
        return self.formula.n_exponents


class Scorer:
    """Gives description lengths on some rows under one loss, comparable with any other loss's."""

    def __init__(self, rows: TrainingSet, loss: str) -> None:
        self.rows, self.loss, self.weights = rows, loss, rows.weights(loss)
        if rows.n_classes:
            return
        self.observations = rows.observations(loss)
        target, roots = fitting.linearised(self.observations, LOSSES[loss])
        self._null = fitting.fit(Constant("c"), self.observations, loss).deviance
        self._least = float(np.square(_ROUNDING * target * roots).sum()) + 1e-300
        # The logarithm of the Jacobian, from the loss's scale to the target's.
        self._offset = -float(rows.counts @ np.log(roots / np.sqrt(rows.counts) + 1e-300))
        if LOSSES[loss].predicts != "mean":
            self._offset += tuning.MEDIAN_COST * rows.n_rows

    def deviances(self, predictions: Floats) -> Floats:
        """Return each row's deviance, which is infinite where its prediction is not allowed."""
        deviances = LOSSES[self.loss].deviance(self.rows.target, predictions)
        return np.where(np.isnan(deviances), np.inf, deviances)

    def mean(self, row_errors: Floats) -> float:
        """Return the weighted mean of the rows' errors."""
        return float(self.weights @ row_errors) / self.rows.n_rows

    def beats_mean(self, mean_error: float) -> bool:
        """Tell whether an error is below that of the best constant."""
        return mean_error * self.rows.n_rows < self._null

    def is_exact(self, mean_error: float) -> bool:
        """Tell whether so small an error is the arithmetic's own."""
        return mean_error * self.rows.n_rows <= self._least

    def length(self, row_errors: Floats, n_constants: float, cost: float) -> float:
        """Return the description length of a model and of its errors, corrected for its fit."""
        rows, error = self.rows, self.mean(row_errors)
        if 0 < error < np.inf:
            squares = row_errors * self.weights / rows.counts
            error = min(error, _heavy_tailed(squares / error, rows.counts) * error)
        # The length divides by the rows less the constants, which corrected errors do not need.
        total = error * (rows.n_rows - n_constants) + self._least
        length = description_length(rows.n_rows, total, self._null, n_constants, cost)
        return length + self._offset

    def whitened_length(self, residuals: Floats, nats: float, n_constants: int) -> float:
        """Return the nats of whitened residuals, given the `nats` of their covariance."""
        n_rows = self.rows.n_rows
        total = float(residuals @ residuals) + self._least
        length = description_length(n_rows, total, 0.0, n_constants)
        return length + nats * n_rows / len(residuals) + self._offset

    def network_length(self, fitted: Floats, held_out: Floats, stage: Stage) -> float:
        """Return the `length` of a network, from each row's error with and without the row.

        It is coded as its outline, a formula with a term `c * x^a` for each unit.
        """
        model = stage.model
        n_units = np.count_nonzero(model.exponents.any(axis=1))
        has_bias = not (n_units and model.n_linear == len(model.exponents))
        return self._outlined(fitted, held_out, _outline(n_units, has_bias), stage.n_shrunk)

    def power_law_length(self, fitted: Floats, held_out: Floats, n_exponents: int) -> float:
        """Return the `length` of a product of powers, coded as a network of one unit."""
        return self._outlined(fitted, held_out, _outline(1, False), n_exponents)

    def _outlined(self, fitted: Floats, held_out: Floats, outline: Node, n_shrunk: float) -> float:
        n_rows = self.rows.n_rows
        count = len(constants_of(outline)) + tuning.SHRUNK_COST * n_shrunk
        # A row that is missed only when it is held out shows overfitting, and no heavy tail.
        errors = corrected(fitted, held_out)
        if 0 < (mean := self.mean(errors)) < np.inf:
            errors *= self.mean(held_out) / mean
        return self.length(errors, min(count, n_rows - 1), self._cost(outline))

    def could_undercut(self, candidate: Candidate) -> bool:
        """Tell whether a network of one unit would be shorter than a candidate, with its errors."""
        assert candidate.held_out is not None
        outline = _outline(1, False)
        errors, count = self.deviances(candidate.held_out), len(constants_of(outline))
        return self.length(errors, count, self._cost(outline)) < candidate.length

    def _cost(self, outline: Node) -> float:
        # gMDL takes the target's level as given, whereas a formula pays for it.
        return form_cost(outline, self.rows.inputs.shape[1]) + LEAST_CONSTANT

    def classifier_length(self, chances: Floats, stage: Stage) -> float:
        """Return the nats of a network, and of the classes that it gives these held-out chances.

        One more row of no known class keeps every chance above 0. A constant costs a nat.
        """
        n_rows = self.rows.n_rows
        nats = -self.weights @ np.log((n_rows * chances + 1 / self.rows.n_classes) / (n_rows + 1))
        return float(nats + tuning.SHRUNK_COST * stage.n_shrunk)


@cache
def _outline(n_units: int, has_bias: bool) -> Node:
    terms = [
        multiply(Constant(f"c{unit}"), Power(Column(0), Constant(f"a{unit}", 1.0)))
        for unit in range(n_units)
    ]
    return add(*terms, *[Constant("bias")] * has_bias)


def corrected(fitted: Floats, held_out: Floats) -> Floats:
    """Return each row's error corrected for its leverage, from those with and without the row."""
    return np.where(held_out < np.inf, np.sqrt(fitted) * np.sqrt(held_out), np.inf)


def _heavy_tailed(squares: Floats, counts: Floats) -> float:
    """Return the variance of normal residuals that take as many nats as these do under Student's t.

    Under a normal code alone, a term that fits one wild row would seem to pay.
    """
    nu, shares, scale = tuning.TAIL_DEGREES, counts / counts.sum(), 1.0
    for _ in range(tuning.STEPS):  # expectation-maximisation
        scale = shares @ (squares * (nu + 1) / (nu + squares / scale)) + 1e-300
    nats = betaln(0.5, nu / 2) + np.log(nu * scale) / 2
    nats += (nu + 1) / 2 * (shares @ np.log1p(squares / scale / nu))
    return float(np.exp(2 * nats - 1) / (2 * np.pi))


def reported(error: float, loss: str) -> float:
    """Return a mean deviance as users know it: a mean square is given by its root."""
    return float(error**0.5 if loss and LOSSES[loss].variance is None else error)


def shortest(candidates: Iterable[Candidate]) -> Candidate:
    """Return the candidate with the shortest description, and of equals the smallest."""
    return min(candidates, key=lambda each: (each.length, each.size))


def pareto_front(selected: Candidate, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return models of rising size and falling held-out error, with `selected` among them."""
    others = [each for each in candidates if each.loss == selected.loss and each is not selected]
    front: list[Candidate] = []
    for each in sorted([selected, *others], key=lambda each: (each.size, each.error)):
        # No larger than the selected model and yet passed over: its low error was not believed.
        is_doubted = 0 < each.size <= selected.size and each.error <= selected.error
        is_worse = bool(front) and (each.error >= front[-1].error or each.size == front[-1].size)
        if each is selected or not (is_doubted or is_worse or each.size == selected.size):
            front.append(each)
    return front
