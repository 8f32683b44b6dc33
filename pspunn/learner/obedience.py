"""Testing whether a formula keeps to constraints, on rows in the data and far outside them."""

from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from pspunn.arrays import Booleans, Floats
from pspunn.formula.tree import Column, Node, columns_of, evaluate, substitute
from pspunn.learner.constraints import Reduction
from pspunn.model.formula import limited

_ROWS = 16
_DECADES = np.logspace(-6, 6, 25)
_ROUNDING = 1e-9


class Monotony:
    """Sweeps each column that has a direction, with the others at usual and at extreme values.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
        In random order.
    directions : ndarray of shape (n_inputs,)
        1 or -1 where the prediction must rise or fall with the input.
    """

    def __init__(self, inputs: Floats, is_test: Booleans, directions: Floats) -> None:
        self._inputs, self._is_test, self._directions = inputs, is_test, directions
        self._never_negative = np.flatnonzero((inputs.min(axis=0) >= 0) & ~is_test).tolist()

    def upheld(self, tree: Node) -> Node | None:
        """Return `tree` if it has the directions everywhere, and otherwise None.

        If it has them only while some columns that were never negative stay so, as ``a * b`` does,
        those columns are held at zero.
        """
        if not self._directions.any() or self._holds(tree):
            return tree
        held = [index for index in columns_of(tree) if index in self._never_negative]
        if not self._holds(_held_at_zero(tree, held)):
            return None
        for index in list(held):
            if self._holds(_held_at_zero(tree, fewer := [i for i in held if i != index])):
                held = fewer
        return _held_at_zero(tree, held)

    def runs_against(self, tree: Node) -> bool:
        """Tell whether a notable part of the moves of `tree` in the data go the wrong way."""
        rows = self._inputs[: 10 * _ROWS]
        for column in np.flatnonzero(self._directions).tolist():
            grid = np.quantile(self._inputs[:, column], np.linspace(0, 1, 11))
            steps = np.nan_to_num(np.diff(self._swept(tree, rows, column, grid)))
            if -steps[steps < 0].sum() > np.abs(steps).sum() / 20:
                return True
        return False

    def _holds(self, tree: Node) -> bool:
        for column in columns_of(tree):
            if self._directions[column]:
                values = self._swept(tree, self._rows, column, self._grids[column])
                values[~np.isfinite(values)] = np.nan
                highest = np.fmax.accumulate(values, axis=1)
                if (highest - values > _ROUNDING * np.abs(values)).any():
                    return False
        return True

    def _swept(self, tree: Node, rows: Floats, column: int, grid: Floats) -> Floats:
        swept = np.repeat(rows, len(grid), axis=0)
        swept[:, column] = np.tile(grid, len(rows))
        return evaluate(tree, swept).reshape(len(rows), -1) * self._directions[column]

    @cached_property
    def _rows(self) -> Floats:
        rng, inputs = np.random.default_rng(0), self._inputs
        rows = inputs[rng.integers(len(inputs), size=4 * _ROWS)]
        factors = 10 ** rng.uniform(-2, 2, rows.shape)
        factors[2 * _ROWS :] *= rng.choice([-1, 1], factors[2 * _ROWS :].shape)
        factors[:_ROWS] = factors[:, self._is_test] = 1
        return rows * factors

    @cached_property
    def _grids(self) -> dict[int, Floats]:
        grids = {}
        for column in np.flatnonzero(self._directions).tolist():
            values = self._inputs[:, column]
            low, span, size = values.min(), np.ptp(values), np.abs(values).max()
            inside = np.quantile(values, np.linspace(0, 1, 20))
            near = low + span * np.linspace(-2, 3, 50)
            grids[column] = np.unique([0, *inside, *near, *size * _DECADES, *-size * _DECADES])
        return grids


def _held_at_zero(tree: Node, columns: list[int]) -> Node:
    return substitute(tree, {index: limited(Column(index), low=0.0) for index in columns})


def has_symmetries(tree: Node, reduction: Reduction, inputs: Floats) -> bool:
    """Tell whether `tree` scales as the common factor, wherever the products stay the same."""
    rows, tied = inputs[:_ROWS], reduction.is_tied
    products = np.vstack([reduction.products[:, tied], np.zeros(np.count_nonzero(tied))])
    before = evaluate(tree, rows)
    for direction in null_space(products).T:
        logs = np.zeros(len(tied))
        logs[tied] = direction
        after = evaluate(tree, rows * np.exp(logs)) / np.exp(logs @ reduction.common)
        if not np.allclose(after, before, rtol=_ROUNDING, atol=0):
            return False
    return True
