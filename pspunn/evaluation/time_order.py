"""Rows whose residuals follow each other in time, and folds that are blocks of time.

A shuffled fold tests each such row between two neighbours that were fitted. Even unrelated random
walks then seem to predict each other.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pspunn.arrays import Floats, Integers
from pspunn.data.training import TrainingTable
from pspunn.evaluation.folds import Fold
from pspunn.evaluation.recipe import predictions_of
from pspunn.model.fitted import Model

_STANDARD_ERRORS = 3.0  # independent rows pass this about once in a thousand tables
_LEAST_AUTOCORRELATION = 0.2  # a neighbour then explains 4% of a residual's variance
_FORGOTTEN = 0.05  # an autocorrelation that no longer matters
_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 30
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class TimeOrder:
    """An order of the rows in which each residual resembles the last.

    Attributes
    ----------
    clock : str
        The column that gives the order. Empty if it is just the order of the file.
    places : ndarray of shape (n_rows,)
        Each row's place in the order. Rows of one time share the first of their places.
    autocorrelation : float
        Of the ranks of neighbouring residuals.
    """

    clock: str
    places: Integers
    autocorrelation: float

    @property
    def memory(self) -> float:
        """The number of rows over which the resemblance fades."""
        return math.log(_FORGOTTEN) / math.log(self.autocorrelation)

    def blocks(self) -> pd.Series:
        """Return for each row a block of time, long enough to be nearly independent of the next."""
        n_rows = len(self.places)
        count = int(np.clip(n_rows / (2 * self.memory), _FEWEST_BLOCKS, _MOST_BLOCKS))
        return pd.Series(self.places * count // n_rows, name=self.clock)

    def folds(self, n_folds: int) -> list[Fold]:
        """Test each of `n_folds` stretches by a fit that also leaves out the rows beside it."""
        n_rows = len(self.places)
        stretch, margin = self.places * n_folds // n_rows, min(self.memory, n_rows / n_folds / 2)
        folds = []
        for test in (np.flatnonzero(stretch == each) for each in np.unique(stretch)):
            start = self.places[test].min()
            is_far = (self.places < start - margin) | (self.places >= start + len(test) + margin)
            folds.append((np.flatnonzero(is_far), test))
        return folds


def time_order(table: TrainingTable, model: Model[Any]) -> TimeOrder | None:
    """Return the order in which the model's residuals follow each other, if they do.

    Without a column of times, the order of the file is tried, unless it is sorted by some column.
    """
    clock = table.roles.get("time", table.roles.get("clock"))
    if "group" in table.roles or (clock is None and _is_sorted(table)):
        return None
    # The replicates of one row of the file share its time.
    rows = np.arange(len(table.y)) if table.rows is None else table.rows
    times = rows if clock is None else clock.to_numpy()
    places = rankdata(np.unique(times, return_inverse=True)[1], "min").astype(np.intp) - 1
    if len(np.unique(places)) < _FEWEST_BLOCKS:
        return None
    ranks = rankdata(_residuals(table, model)[np.argsort(places, kind="stable")], axis=0)
    ranks -= ranks.mean(axis=0)
    autocorrelation = np.sum(ranks[1:] * ranks[:-1]) / (np.sum(ranks**2) or 1)
    if autocorrelation < max(_LEAST_AUTOCORRELATION, _STANDARD_ERRORS / len(ranks) ** 0.5):
        return None
    return TimeOrder("" if clock is None else str(clock.name), places, float(autocorrelation))


def _is_sorted(table: TrainingTable) -> bool:
    for values in (table.y, *(column for _, column in table.X.items())):
        if values.dtype.kind == "O":
            values = pd.Series(pd.factorize(values)[0])  # in order of appearance
        is_monotonic = values.is_monotonic_increasing or values.is_monotonic_decreasing
        if is_monotonic and values.iloc[0] != values.iloc[-1]:
            return True
    return False


def _residuals(table: TrainingTable, model: Model[Any]) -> Floats:
    """Return (n_rows, n_outputs), with 0 for a residual that is undefined or mere rounding."""
    actual, predicted = table.y.to_numpy(), predictions_of(model, table.X)
    if model.labels:
        # Rows of a sure class would follow each other in the size of their tiny residuals.
        return np.nan_to_num(np.round((actual[:, None] == model.classes) - predicted))
    residuals = actual - predicted
    return np.where(np.abs(residuals) > _ROUNDING * np.abs(actual).max(), residuals, 0)[:, None]
