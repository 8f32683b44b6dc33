"""The order of rows in time, and whether their residuals follow each other in it.

Such rows are less evidence than their number. A row that is held out alone lies between two
neighbours that were fitted, so even unrelated random walks seem to predict each other.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import Observations
from pspunn.model.fitted import Model, predictions_of
from pspunn.model.times import TIME_NAME, as_times, best_clock, mostly_sorted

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
        Of the ranks of successive times' residuals.
    """

    clock: str
    places: Integers
    autocorrelation: float

    @property
    def memory(self) -> float:
        """The number of rows over which the resemblance fades."""
        rows_per_time = len(self.places) / len(np.unique(self.places))
        return rows_per_time * math.log(_FORGOTTEN) / math.log(self.autocorrelation)

    def blocks(self) -> Integers:
        """Return for each row a block of time, long enough to be nearly independent of the next."""
        n_rows = len(self.places)
        count = int(np.clip(n_rows / (2 * self.memory), _FEWEST_BLOCKS, _MOST_BLOCKS))
        return pd.factorize(self.places * count // n_rows)[0]


def clock_of(frame: pd.DataFrame) -> pd.Series | None:
    """Return an index of times, or else a column of dates, or one of times that run in order."""
    index = frame.index
    levels = ((name, index.get_level_values(k).to_series()) for k, name in enumerate(index.names))
    found = best_clock(_times(levels), needs_order=False)
    return best_clock(_times(frame.items())) if found is None else found


def _times(columns: Iterable[tuple[Hashable, pd.Series]]) -> Iterator[pd.Series]:
    for name, column in columns:
        is_named = column.dtype.kind in "iuf" and TIME_NAME.search(str(name))
        if (times := column if is_named else as_times(column)) is not None:
            yield times.rename(name)


def is_sorted(frame: pd.DataFrame, target: Any) -> bool:
    """Tell whether the rows are sorted by some column, so that their order is not that of time."""
    for values in (pd.Series(target), *(column for _, column in frame.items())):
        if values.dtype.kind == "O":
            values = pd.Series(pd.factorize(values)[0])  # in order of appearance
        if _is_in_order(values) and values.iloc[0] != values.iloc[-1]:
            return True
    return False


def are_walks(frame: pd.DataFrame, used: list[int], target: Floats, counts: Booleans) -> bool:
    """Tell whether a target and the `used` columns all move as slowly as random walks, unsorted."""
    # A value that is repeated down a batch of rows is one step, however slowly it seems to move.
    counts = counts & np.r_[True, target[1:] != target[:-1]]
    places = np.arange(counts.sum())
    for values in (target, *(frame.iloc[:, index].to_numpy() for index in used)):
        found = values.dtype.kind in "iuf" and autocorrelation_of(values[counts], places)
        if not (found and TimeOrder("", places, found).memory * 2 * _FEWEST_BLOCKS > len(places)):
            return False
    return bool(used) and not is_sorted(frame[counts], target[counts])


def with_order(rows: Observations, frame: pd.DataFrame, positions: Integers) -> Observations:
    """Return the rows that came from `positions` in `frame`, with their times and sequence."""
    clock = clock_of(frame)
    # Sorting by the target would make any residuals follow each other.
    is_by_target = mostly_sorted(rows.target[np.argsort(positions)])
    times = None if clock is None else _places(clock)[positions]
    return replace(rows, times=times, sequence=None if is_by_target else positions)


def time_order(
    clock: pd.Series | None,
    model: Model[Any],
    frame: pd.DataFrame,
    target: Any,
    is_fitted: Any = True,
) -> TimeOrder | None:
    """Return the order of `clock`, if the model's residuals follow each other in it."""
    if clock is None:
        return None
    places, rows = _places(clock), np.broadcast_to(is_fitted, len(clock))
    if not (found := autocorrelation_of(_residuals(model, frame, target)[rows], places[rows])):
        return None
    return TimeOrder("" if clock.name is None else str(clock.name), places, found)


def autocorrelation_of(residuals: Floats, places: Integers) -> float:
    """Return that of the ranks of successive times' residuals, or 0 unless it is beyond doubt.

    Rows of one time have no order, so their mean stands for them.
    """
    ranks = pd.DataFrame(residuals).groupby(places).mean().rank().to_numpy()
    if len(ranks) < _FEWEST_BLOCKS:
        return 0.0
    ranks = ranks - ranks.mean(axis=0)
    found = float(np.sum(ranks[1:] * ranks[:-1]) / (np.sum(ranks**2) or 1))
    is_clear = found >= max(_LEAST_AUTOCORRELATION, _STANDARD_ERRORS / len(ranks) ** 0.5)
    return found if is_clear else 0.0


def _residuals(model: Model[Any], frame: pd.DataFrame, target: Any) -> Floats:
    """Return (n_rows, n_outputs), with 0 for a residual that is undefined or mere rounding."""
    actual, predicted = np.asarray(target), predictions_of(model, frame)
    if model.labels:
        # Rows of a sure class would follow each other in the size of their tiny residuals.
        return np.nan_to_num(np.round((actual[:, None] == model.classes) - predicted))
    residuals = actual.astype(float) - predicted
    size = np.abs(predicted[np.isfinite(predicted)]).max(initial=0)
    return np.where(np.abs(residuals) > _ROUNDING * size, residuals, 0)[:, None]


def _places(clock: pd.Series) -> Integers:
    return clock.rank(method="min").to_numpy(np.intp) - 1


def _is_in_order(times: pd.Series) -> bool:
    return bool(times.is_monotonic_increasing or times.is_monotonic_decreasing)
