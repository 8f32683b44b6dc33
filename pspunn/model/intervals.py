"""Prediction intervals, from what a model keeps. They need nothing but NumPy."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import Model
from pspunn.model.uncertainty import NORMAL_SCORES, RULERS, Scatter, checked_level

# As shares of a column's training range. New rows of the same kind often pass it by a little.
_NEAR, _FARTHEST = 0.1, 10.0


def predict_with_interval(model: Model[Any], frame: pd.DataFrame, level: float) -> Floats:
    """Return each row's prediction and the two ends of its interval: (n_rows, 3)."""
    level = checked_level(level)
    if model.classes is not None:
        raise InputError(
            "A classifier has no prediction interval. Its probabilities say how sure it is."
        )
    predictions = model.predict(frame)
    return np.column_stack(
        [predictions, band(model, predictions, level, 1 + _beyond(model, frame))]
    )


def band(model: Model[Any], predictions: Floats, level: float, widening: Any = 1.0) -> Floats:
    """Return the ends of the interval about each prediction: (n_rows, 2)."""
    scatter, ruler, middles = scatter_in(model), RULERS[model.loss], predictions[:, None]
    with np.errstate(over="ignore"):
        misses = np.outer(scatter.sizes(predictions) * widening, scatter.ends(level))
        ends = ruler.back(ruler.to(middles) + misses)
    if getattr(model.network, "floor", -1) >= 0:  # the target was never negative
        ends = np.maximum(ends, 0)
    # The way to the ruler and back can round a narrow interval past its prediction.
    return np.column_stack([np.fmin(ends[:, 0], predictions), np.fmax(ends[:, 1], predictions)])


def scatter_in(model: Model[Any]) -> Scatter:
    """Return a regressor's scatter. For a file without one, its stored error has to do."""
    if model.uncertainty:
        return model.uncertainty.scatter
    if not model.front or model.loss != "squared":
        raise InputError("This model was saved without intervals. Fit it again to get them.")
    warnings.warn(
        "This model was saved without intervals, so these take its error to be normal and the "
        "same for every row. Fit it again for intervals that follow the noise.",
        stacklevel=2,
    )
    return Scatter(NORMAL_SCORES * abs(model.front[model.selected].error))


def _beyond(model: Model[Any], frame: pd.DataFrame) -> Floats:
    """Return how many training ranges each row lies outside them, and warn if that is much."""
    with warnings.catch_warnings(action="ignore"):  # predicting has warned already
        values = model.encoding.read(frame)
    farthest, names = np.zeros(len(frame)), []
    for position in model.expected_ranges():
        column, numbers = model.encoding.columns[position], values[position]
        assert isinstance(column, NumberColumn)
        low, high = column.low, column.high
        with np.errstate(all="ignore"):
            if low > 0:  # powers see ratios
                low, high, numbers = np.log(low), np.log(high), np.log(np.maximum(numbers, 0))
            distances = np.fmax(np.maximum(low - numbers, numbers - high) / (high - low), 0)
        farthest = np.maximum(farthest, distances)
        if (distances > _NEAR).any():
            names.append(f"{column.name!r} ({column.low:g} to {column.high:g})")
    if names:
        more = f" and {len(names) - 3} more columns" if len(names) > 3 else ""
        warnings.warn(
            f"{np.sum(farthest > _NEAR):,} row(s) lie outside the training range of "
            f"{', '.join(names[:3])}{more}. Their intervals are widened, but may no longer hold.",
            stacklevel=4,  # the caller of an estimator's predict_interval
        )
    return np.minimum(farthest, _FARTHEST)
