"""The prediction against each input, over the data."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.arrays import Floats
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import Model
from pspunn.model.intervals import band, scatter_in
from pspunn.model.links import probabilities
from pspunn.model.uncertainty import RULERS
from pspunn.report.diagnostics import spans_decades
from pspunn.report.drawing import add_footnote, add_legend, label, say_empty
from pspunn.report.style import PALETTE, new_figure

_MOST_PANELS, _PANELS_IN_A_ROW = 12, 3
_MOST_POINTS, _CURVE_POINTS = 2_000, 200
_MOST_CATEGORIES_NAMED = 20
_BAND: dict[str, Any] = {"color": PALETTE[0], "alpha": 0.2}
_DOTS: dict[str, Any] = {"color": "0.25", "marker": ".", "ls": "", "ms": 5, "mew": 0, "alpha": 0.55}


def effects_figure(
    model: Model[Any], frame: pd.DataFrame, y: Floats | None, level: float
) -> Figure:
    """Draw a panel for each column in use, with the other columns at their typical values."""
    rows = np.random.default_rng(0).permutation(len(frame))[:_MOST_POINTS]
    effects = _Effects(model, frame.iloc[rows], None if y is None else y[rows], level)
    drawn = sorted(sorted(model.used_columns, key=effects.strength, reverse=True)[:_MOST_PANELS])
    n_rows = -(-len(drawn) // _PANELS_IN_A_ROW) or 1
    across = -(-len(drawn) // n_rows) or 1
    size = (max(1 + 2.8 * across, 6.4), 0.6 + 2.7 * n_rows)
    figure, grid = new_figure(n_rows, across, size, sharey=True)
    if not drawn:
        say_empty(grid[0, 0], "The formula uses no column")
        return figure
    curves = np.concatenate([effects.draw(*pair) for pair in zip(grid.flat, drawn, strict=False)])
    for axes in grid.flat[len(drawn) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Probability" if model.labels else label(model.target))
    if not model.labels and spans_decades(grid[0, 0].dataLim.intervaly, 30):
        grid[0, 0].set_yscale("log")
    elif model.loss == "poisson" and spans_decades(curves, 30):
        # A count of 0 must not flatten every panel but the strongest.
        least = 10 ** np.floor(np.log10(max(curves.min(), curves.max() / 1e4)))
        grid[0, 0].set_yscale("symlog", linthresh=least, linscale=0.3)
        grid[0, 0].set_ylim(bottom=0)
    add_legend(figure, effects.legend())
    notes = [
        "In each panel the other columns are at their medians or commonest categories.",
        "Each row is moved there, and keeps its miss." * (effects.misses is not None),
        f"These are the {len(drawn)} strongest columns." * (len(drawn) < len(model.used_columns)),
    ]
    add_footnote(figure, " ".join(notes) * (len(model.used_columns) > 1))
    return figure


class _Effects:
    def __init__(
        self, model: Model[Any], frame: pd.DataFrame, y: Floats | None, level: float
    ) -> None:
        self.model, self.level, self.values = model, level, model.encoding.read(frame)
        # Two classes need one curve.
        self.classes = list(enumerate(model.labels))[len(model.labels) == 2 :]
        self.misses = None
        if y is not None:
            fitted, to = (
                model.network.outputs(model.encoding.expand(self.values))[:, 0],
                RULERS[model.loss].to,
            )
            self.misses = (to(y) - to(fitted)) / scatter_in(model).sizes(fitted)

    def strength(self, position: int) -> float:
        return float(self._along(position, self.values[position]).std(axis=0).sum())

    def legend(self) -> list[tuple[str, dict[str, Any]]]:
        if self.classes:
            return [(str(name), {"color": PALETTE[k % len(PALETTE)]}) for k, name in self.classes]
        return [
            ("Prediction", {"color": PALETTE[0]}),
            (f"{100 * self.level:g}% prediction interval", {**_BAND, "lw": 8}),
            *[("Rows", _DOTS)] * (self.misses is not None),
        ]

    def draw(self, axes: Axes, position: int) -> Floats:
        """Draw one column's panel, and return the predictions along it."""
        column, seen = self.model.encoding.columns[position], self.values[position]
        places, style = seen, dict[str, Any]()
        if isinstance(column, NumberColumn):
            in_logs = spans_decades(np.array([column.low, column.high]))
            steps = (np.geomspace if in_logs else np.linspace)(
                column.low, column.high, _CURVE_POINTS
            )
            if in_logs:
                axes.set_xscale("log")
            else:
                axes.locator_params("x", nbins=5)
        else:
            steps, style = (
                np.arange(len(column.levels), dtype=float),
                {"marker": "_", "ls": "", "ms": 18, "mew": 2},
            )
            places = seen + np.linspace(-0.15, 0.15, len(seen))
            names = [label(name, 14, 1) for name in column.levels]
            slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 24 else {}
            if len(names) <= _MOST_CATEGORIES_NAMED:
                axes.set_xticks(steps, names, **slant)
            axes.set_xlim(-0.5, len(names) - 0.5)
        axes.set_xlabel(label(column.name))
        curves = self._along(position, steps)
        for k, _ in self.classes or [(0, "")]:
            axes.plot(steps, curves[:, k], color=PALETTE[k % len(PALETTE)], zorder=3, **style)
        if not self.classes:
            low, high = band(self.model, curves[:, 0], self.level).T
            if style:
                axes.vlines(steps, low, high, lw=18, **_BAND)
            else:
                axes.fill_between(steps, low, high, lw=0, **_BAND)
        if self.misses is None:
            rug: dict[str, Any] = _DOTS | {
                "marker": "|",
                "mew": 0.6,
                "transform": axes.get_xaxis_transform(),
            }
            axes.plot(places, np.full(len(places), 0.015), **rug)
        else:
            moved, ruler = self._along(position, seen)[:, 0], RULERS[self.model.loss]
            misses = self.misses * scatter_in(self.model).sizes(moved)
            axes.plot(places, ruler.back(ruler.to(moved) + misses), **_DOTS)
        return curves

    def _along(self, position: int, steps: Floats) -> Floats:
        """Return the outputs or probabilities of a typical row, with `steps` in one column."""
        model = self.model
        values = [
            np.full(len(steps), c.fill if isinstance(c, NumberColumn) else c.levels.index(c.fill))
            for c in model.encoding.columns
        ]
        values[position] = steps
        outputs = model.network.outputs(model.encoding.expand(values))
        return probabilities(outputs, model.link) if model.link else outputs
