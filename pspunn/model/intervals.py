"""Prediction intervals, from what a model keeps."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.formula.tree import columns_of, evaluate
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import Model
from pspunn.model.formula import is_limit
from pspunn.model.uncertainty import (
    NORMAL_SCORES,
    Linearised,
    Scatter,
    Stabiliser,
    Uncertainty,
    checked_level,
    stabiliser,
    student,
)

# As shares of a column's training range. New rows of the same kind often pass it by a little.
_NEAR, _FARTHEST = 0.1, 10.0
_ROWS_PER_BATCH = 20_000
_GUESSES = 33  # at a missing value, from the least of its column to the greatest


def predict_with_interval(model: Model[Any], frame: pd.DataFrame, level: float) -> Floats:
    """Return each row's prediction and the two ends of its interval: (n_rows, 3)."""
    level = checked_level(level)
    if model.classes is not None:
        raise InputError(
            "A classifier has no prediction interval. Its probabilities say how sure it is."
        )
    uncertainty, predictions = uncertainty_in(model), model.predict(frame)
    with warnings.catch_warnings(action="ignore"):  # predicting has warned already
        values = model.encoding.read(frame)
    _warn_of_rows_outside(model, values)
    ends = [
        _over_gaps(model, [each[i : i + _ROWS_PER_BATCH] for each in values], level, uncertainty)
        for i in range(0, max(len(frame), 1), _ROWS_PER_BATCH)
    ]
    return np.column_stack([predictions, np.concatenate(ends)])


def _over_gaps(
    model: Model[Any], values: list[Floats], level: float, uncertainty: Uncertainty
) -> Floats:
    """Return the `band`, widened where a row has a gap to cover what the value may have been."""
    ends = band(model, model.encoding.expand(values), level, uncertainty)
    rows = np.flatnonzero(np.logical_or.reduce([np.isnan(values[p]) for p in model.used_columns]))
    if not rows.size or (uncertainty.scatter and uncertainty.scatter.is_earlier):
        return ends
    rng, guesses = np.random.default_rng(0), []
    for column in model.encoding.columns:
        if isinstance(column, NumberColumn):
            known = column.low, column.fill, column.high
            spread = np.interp(np.linspace(0, 2, _GUESSES), (0, 1, 2), known)
        else:
            spread = np.linspace(0, len(column.levels) - 1, _GUESSES).round()
        guesses.append(rng.permutation(spread))  # a Latin hypercube, for a row with several gaps
    for guess in np.transpose(guesses):
        filled = [np.nan_to_num(v[rows], nan=g) for v, g in zip(values, guess, strict=True)]
        ends[rows] = _hull(
            ends[rows], band(model, model.encoding.expand(filled), level, uncertainty)
        )
    return ends


def band(
    model: Model[Any],
    inputs: Floats,
    level: float,
    uncertainty: Uncertainty | None = None,
    repeats: Floats | float = 1.0,
) -> Floats:
    """Return the ends of the prediction interval at each row of encoded inputs: (n_rows, 2).

    It is for the mean of so many `repeats` of the row, on the scale of the loss.
    """
    uncertainty = uncertainty or uncertainty_in(model)
    scatter, own, scale = uncertainty.scatter, uncertainty.formula, stabiliser(model.loss)
    assert scatter is not None
    beyond = _distances_beyond(model, uncertainty, inputs)
    shrinking = np.broadcast_to(repeats, len(inputs)) ** -0.5
    with np.errstate(all="ignore"):
        predictions = model.network.outputs(inputs)[:, 0]
        # Relative errors suit a target that is all negative, too.
        signs = np.ones(len(inputs)) if scale.power else np.copysign(1, predictions)
        sizes = signs * predictions
        noise = np.outer(scatter.sizes(sizes) * shrinking, scatter.ends(level))
        ends = scale.to(sizes)[:, None] + noise * (1 + beyond[:, None])
        if own and not scatter.is_total:
            _, reach = _reach(own, inputs, signs, scale, level)
            ends = _hull(ends, scale.to(sizes)[:, None] + _widened(noise, reach))
        if (rows := np.flatnonzero(beyond)).size and own and not scatter.is_total:
            covering = ends[rows]
            for formula in (own, *uncertainty.rivals):
                values, reach = _reach(formula, inputs[rows], signs[rows], scale, level)
                noise = np.outer(scatter.sizes(values) * shrinking[rows], scatter.ends(level))
                covering = _hull(covering, scale.to(values)[:, None] + _widened(noise, reach))
            # The rivals come in gradually, so that the band has no step at the edge of the data.
            ends[rows] += (covering - ends[rows]) * np.minimum(beyond[rows, None] / _NEAR, 1)
        ends = np.sort(signs[:, None] * scale.back(ends), axis=1)
    if is_limit(tree := model.formula.tree) and tree.name != "at_most":
        floor = evaluate(tree.arguments[1], inputs)[:, None]
        ends = np.where(floor >= 0, np.maximum(ends, 0), ends)
    if scatter.is_nonnegative:
        ends = np.where((beyond < _NEAR)[:, None] | scatter.is_earlier, np.maximum(ends, 0), ends)
    # The way to the scale and back can round a narrow interval past its prediction.
    low, high = np.minimum(ends[:, 0], predictions), np.maximum(ends[:, 1], predictions)
    return np.column_stack([low, high])


def uncertainty_in(model: Model[Any]) -> Uncertainty:
    """Return a regressor's, with a scatter. For a file without one, its stored error has to do."""
    if uncertainty := model.uncertainty:
        if uncertainty.scatter is None:
            raise InputError(
                "The formula has as many constants as there are rows, so nothing shows how large "
                "the noise is. Fit it to more rows to get intervals."
            )
        return uncertainty
    if not model.front or model.loss != "squared":
        raise InputError("This model was saved without intervals. Fit it again to get them.")
    warnings.warn(
        "This model was saved without intervals, so these take its error to be normal and the "
        "same for every row. Fit it again for intervals that follow the noise.",
        stacklevel=2,
    )
    return Uncertainty(
        Scatter(NORMAL_SCORES * abs(model.front[model.selected].error), is_earlier=True)
    )


def _reach(
    formula: Linearised, inputs: Floats, signs: Floats, scale: Stabiliser, level: float
) -> tuple[Floats, Floats]:
    """Return a formula's values, and how far its constants' errors move them on `scale`."""
    from pspunn.formula.fitting import gradient  # numba is slow to import

    values, jacobian = gradient(formula.tree, inputs)
    values = signs * values
    if scale.power != 1:
        values = np.where(values > 0, values, np.nan)
    errors = np.linalg.norm(jacobian @ formula.root, axis=1) * scale.slope(values)
    return values, np.where(np.isfinite(values), errors, np.nan) * student(formula.degrees, level)


def _widened(noise: Floats, reach: Floats) -> Floats:
    return np.hypot(noise, reach[:, None]) * [-1, 1]


def _hull(ends: Floats, others: Floats) -> Floats:
    """Return the intervals that hold both. Where `others` are undefined, they count for nothing."""
    others = np.where(np.isfinite(others), others, ends)
    return np.column_stack([np.fmin(ends, others)[:, 0], np.fmax(ends, others)[:, 1]])


def _distances_beyond(model: Model[Any], uncertainty: Uncertainty, inputs: Floats) -> Floats:
    """Return how many training ranges each row lies outside them, in its farthest column."""
    farthest = np.zeros(len(inputs))
    for index in {*model.used_inputs, *columns_of(*(rival.tree for rival in uncertainty.rivals))}:
        source = model.encoding.inputs[index]
        column = model.encoding.columns[source.column]
        if source.kind == "number" and isinstance(column, NumberColumn):
            is_earlier = uncertainty.scatter is not None and uncertainty.scatter.is_earlier
            measure = _earlier_distances if is_earlier and column.low > 0 else _distances
            farthest = np.maximum(farthest, measure(column, inputs[:, index]))
    return np.minimum(farthest, _FARTHEST)


def _distances(column: NumberColumn, numbers: Floats) -> Floats:
    low, high = column.low, column.high
    with np.errstate(all="ignore"):
        distances = np.maximum(low - numbers, numbers - high) / (high - low)
        if low > 0:  # powers see ratios
            ratios = np.log(low / np.where(numbers > 0, numbers, np.nan)) / np.log(high / low)
            distances = np.fmax(distances, ratios)
    return np.fmax(distances, 0)


def _earlier_distances(column: NumberColumn, numbers: Floats) -> Floats:
    """Return them as a file of version 2 measures them in a positive column: by ratios alone."""
    with np.errstate(all="ignore"):
        low, high, logs = np.log(column.low), np.log(column.high), np.log(np.maximum(numbers, 0))
        return np.fmax(np.maximum(low - logs, logs - high) / (high - low), 0)


def _warn_of_rows_outside(model: Model[Any], values: list[Floats]) -> None:
    is_outside, names = np.zeros(len(values[0]), bool), []
    for position in model.used_columns:
        if isinstance(column := model.encoding.columns[position], NumberColumn):
            is_far = _distances(column, values[position]) > _NEAR
            is_outside |= is_far
            if is_far.any():
                names.append(
                    f"{column.name!r} ({column.text(column.low)} to {column.text(column.high)})"
                )
    if names:
        more = f" and {len(names) - 3} more columns" if len(names) > 3 else ""
        warnings.warn(
            f"{is_outside.sum():,} row(s) lie outside the training range of "
            f"{', '.join(names[:3])}{more}. Their intervals are wider, but cannot allow for a "
            "change that the data do not show.",
            stacklevel=4,  # the caller of an estimator's predict_interval
        )
