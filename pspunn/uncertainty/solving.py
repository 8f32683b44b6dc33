"""Inverse prediction: the value of one column at which a formula gives a reading.

The interval holds the values whose prediction interval holds the reading, so it covers as often as
that does.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.errors import InputError, suggestion
from pspunn.model.encoding import Input, NumberColumn
from pspunn.model.fitted import Model
from pspunn.model.intervals import band, uncertainty_in
from pspunn.text import listed, shown

OUTSIDE = "outside the range of the data"

_POINTS = 513  # in the range of the data, and as many again if it spans decades
_BEYOND = np.geomspace(1e-3, 1e6, 91)  # in ranges of the data
_ROOT_HALVINGS, _END_HALVINGS = 48, 16  # of the step between two of those points
_POINTS_PER_CALL = 2_048
_READINGS_PER_BATCH = 200


def solutions(
    model: Model[Any],
    column: str,
    readings: Floats,
    frame: pd.DataFrame | None,
    level: float,
    between: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Return `estimate`, `low`, `high` and `note` for each reading.

    `readings` has a column for each replicate, with NaN where there is none. `frame` holds the
    other columns that the formula uses: one row, or one for each reading.
    """
    position, described = _solved_column(model, column)
    readings, repeats = _means(model, readings)
    inputs = _other_inputs(model, position, frame, len(readings))
    solver = _Solver(model, position, described, level, between)
    readings = np.broadcast_to(readings, max(len(readings), len(inputs) * bool(len(readings))))
    inputs = np.broadcast_to(inputs, (len(readings), inputs.shape[1]))
    # The band depends on the number of replicates, which so goes along as a last input.
    inputs = np.column_stack([inputs, np.broadcast_to(repeats, len(readings))])
    numbers, notes = np.full((len(readings), 3), np.nan), []
    with np.errstate(all="ignore"):
        for start in range(0, len(readings), _READINGS_PER_BATCH):
            part = slice(start, start + _READINGS_PER_BATCH)
            numbers[part], more = solver.solve(inputs[part], readings[part])
            notes += more
    table = pd.DataFrame(numbers, columns=["estimate", "low", "high"])
    if time := described.time:
        table = table.where(np.isfinite(table)).apply(lambda part: time.times(part.to_numpy()))
    return table.assign(note=pd.Series(notes, dtype=object))


def _means(model: Model[Any], readings: Floats) -> tuple[Floats, Floats]:
    """Return each row's mean, which is geometric under the relative loss, and its count."""
    table = pd.DataFrame(readings)
    means, counts = table.mean(axis=1).to_numpy(), table.count(axis=1).to_numpy()
    if model.loss == "relative":
        is_signed = (np.sign(table).sum(axis=1).abs() == counts) & (counts > 1)
        with np.errstate(divide="ignore"):
            sizes = np.exp(np.log(table.abs()).mean(axis=1))
        means = np.where(is_signed, np.sign(means) * sizes, means)
    return means, np.maximum(counts, 1.0)


def _solved_column(model: Model[Any], name: str) -> tuple[int, NumberColumn]:
    names = [column.name for column in model.encoding.columns]
    if name not in names:
        raise InputError(f"There is no column {shown(str(name))}. {suggestion(str(name), names)}")
    column = model.encoding.columns[position := names.index(name)]
    if not isinstance(column, NumberColumn):
        raise InputError(f"{shown(name)} holds categories. Only a number can be solved for.")
    if position not in model.used_columns:
        raise InputError(f"The formula does not use {shown(name)}, so it cannot be solved for it.")
    return position, column


def _other_inputs(
    model: Model[Any], position: int, frame: pd.DataFrame | None, n_readings: int
) -> Floats:
    columns = model.encoding.columns
    frame = pd.DataFrame(index=[0]) if frame is None else frame
    needed = [columns[used].name for used in model.used_columns if used != position]
    if lacking := [name for name in needed if name not in frame]:
        raise InputError(f"The formula also uses {listed(lacking)}. Give a value for each reading.")
    if 1 not in (len(frame), n_readings) and len(frame) != n_readings:
        raise InputError(f"There are {n_readings:,} readings, but {len(frame):,} rows beside them.")
    whole = frame[needed].reindex(columns=[column.name for column in columns])
    values = model.encoding.read(whole)
    values[position] = np.zeros(len(frame))  # so that it does not count as a gap
    return model.encoding.expand(values)


class _Solver:
    def __init__(
        self,
        model: Model[Any],
        position: int,
        column: NumberColumn,
        level: float,
        between: tuple[float, float] | None,
    ) -> None:
        self._model, self._column, self._level = model, column, level
        self._index = model.encoding.inputs.index(Input(position, "number"))
        self._uncertainty = uncertainty_in(model)
        low, high = between or (column.low, column.high)
        width = high - low or abs(high) or 1.0
        parts = [np.linspace(low, high, _POINTS), low - width * _BEYOND, high + width * _BEYOND]
        if 0 <= 10 * low < high:
            parts.append(np.geomspace(low or high * 1e-9, high, _POINTS))
        if low > 0:
            parts += [low / (1 + _BEYOND), np.zeros(1)]
        self._grid = np.unique(np.concatenate(parts))
        self._first, self._last = np.searchsorted(self._grid, [low, high])
        self._looks_beyond = between is None

    def solve(self, inputs: Floats, readings: Floats) -> tuple[Floats, list[str]]:
        """Return each reading's solution with its interval, and a note."""
        settings, which = np.unique(inputs, axis=0, return_inverse=True)
        grid, which = self._grid, which.ravel()
        points = self._at(settings, np.tile(grid, (len(settings), 1)))
        curves = self._predict(points).reshape(len(settings), -1)
        rows, roots = self._roots(inputs, readings, curves[which])
        is_inside = (grid[self._first] <= roots) & (roots <= grid[self._last])
        numbers, notes = np.full((len(readings), 3), np.nan), []
        for row, reading in enumerate(readings):
            own, inside = roots[rows == row], roots[(rows == row) & is_inside]
            own = inside if len(inside) else own
            numbers[row, 0] = own[0] if len(own) == 1 else np.nan
            notes.append(self._note(reading, own, curves[which[row]]))
        ends = self._band(points).reshape(len(settings), -1, 2)[which]
        holds = (ends[..., 0] <= readings[:, None]) & (readings[:, None] <= ends[..., 1])
        # Noise can take a reading just past a plateau. It then still sets a limit on one side.
        inside, starts = holds[:, self._first : self._last + 1], numbers[:, 0].copy()
        is_one_stretch = (np.diff(inside.astype(int), prepend=0) > 0).sum(axis=1) == 1
        is_one_stretch[rows] = False
        starts[is_one_stretch] = grid[self._first + inside.argmax(axis=1)][is_one_stretch]
        if (some := np.flatnonzero(np.isfinite(starts))).size:
            for place, side in ((1, -1), (2, 1)):
                given = inputs[some], readings[some], starts[some], holds[some]
                numbers[some, place] = self._end(*given, side)
        return numbers, notes

    def _roots(self, inputs: Floats, readings: Floats, curves: Floats) -> tuple[Integers, Floats]:
        """Return every solution, with its row. Beyond the data, a curve counts until it turns."""
        steps = np.sign(np.diff(curves, axis=1))
        is_open = np.isfinite(curves[:, 1:] + curves[:, :-1])
        for outer in (np.s_[:, self._last :], np.s_[:, self._first - 1 :: -1]):
            goes_on = is_open[outer] & (steps[outer] * steps[outer][:, :1] > 0)
            is_open[outer] = np.logical_and.accumulate(goes_on, axis=1) & self._looks_beyond
        misses = curves - readings[:, None]
        signs = np.sign(misses)
        rows, cells = np.nonzero(is_open & (signs[:, 1:] * signs[:, :-1] < 0))

        def is_before(x: Floats) -> Booleans:
            values = self._predict(self._at(inputs[rows], x)).reshape(x.shape)
            return np.sign(values - readings[rows, None]) == signs[rows, cells, None]

        roots = _boundary(is_before, self._grid[cells], self._grid[cells + 1], _ROOT_HALVINGS)
        # A pole or a step changes the sign too.
        left = np.abs(self._predict(self._at(inputs[rows], roots[:, None])) - readings[rows])
        is_root = left <= 1e-3 * np.abs(misses[rows, cells] - misses[rows, cells + 1])
        is_reached = np.pad(is_open, ((0, 0), (1, 0))) | np.pad(is_open, ((0, 0), (0, 1)))
        exact_rows, exact = np.nonzero(is_reached & (misses == 0))
        return np.r_[rows[is_root], exact_rows], np.r_[roots[is_root], self._grid[exact]]

    def _end(
        self, inputs: Floats, readings: Floats, roots: Floats, holds: Booleans, side: int
    ) -> Floats:
        """Return how far to one side of each root the band still `holds` the reading."""
        grid = self._grid[::side]
        stops = ~holds[:, ::side] & (side * grid > side * roots[:, None])
        stop = stops.argmax(axis=1)
        start = side * np.maximum(side * grid[stop - 1], side * roots)

        def is_held(x: Floats) -> Booleans:
            low, high = self._band(self._at(inputs, x)).T.reshape(2, *x.shape)
            return (low <= readings[:, None]) & (readings[:, None] <= high)

        found = _boundary(is_held, start, grid[stop], _END_HALVINGS)
        return np.where(stops.any(axis=1), found, side * np.inf)

    def _note(self, reading: float, roots: Floats, curve: Floats) -> str:
        if np.isnan(reading):
            return "no reading"
        if len(roots) > 1:
            return f"several solutions: {listed(map(self._shown, np.sort(roots)), 3)}"
        if len(roots):
            return "" if self._column.low <= roots[0] <= self._column.high else OUTSIDE
        with warnings.catch_warnings(action="ignore"):
            least, most = np.nanquantile(curve[self._first : self._last + 1], [0, 1])
        where = "over the range of the data" if self._looks_beyond else "in the range given"
        return f"no solution: {where}, the formula gives {least:.4g} to {most:.4g}"

    def _shown(self, root: float) -> float | str:
        return self._column.text(root) if self._column.time else float(f"{root:.4g}")

    def _at(self, inputs: Floats, values: Floats) -> Floats:
        """Return each row of `inputs` with each of its row of `values` in the solved column."""
        points = np.repeat(inputs, values.shape[1], axis=0)
        points[:, self._index] = values.ravel()
        return points

    def _predict(self, points: Floats) -> Floats:
        return self._model.network.outputs(points[:, :-1])[:, 0]

    def _band(self, points: Floats) -> Floats:
        return band(self._model, points[:, :-1], self._level, self._uncertainty, points[:, -1])


def _boundary(
    holds: Callable[[Floats], Booleans], near: Floats, far: Floats, halvings: int
) -> Floats:
    """Return where `holds`, which is true at `near` and false at `far`, first stops being true.

    `holds` takes many points for each row, as a call costs more than a few hundred points do.
    """
    bits = int(np.clip(np.log2(_POINTS_PER_CALL / max(len(near), 1)), 1, 8))
    rows, shares = np.arange(len(near)), np.linspace(0, 1, 2**bits + 1)
    for _ in range(-(-halvings // bits) if len(near) else 0):
        points = near[:, None] + (far - near)[:, None] * shares
        last = np.logical_and.accumulate(holds(points[:, 1:-1]), axis=1).sum(axis=1)
        near, far = points[rows, last], points[rows, last + 1]
    return near
