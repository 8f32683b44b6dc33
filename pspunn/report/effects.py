"""The prediction against each input, over the data."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.arrays import Floats
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.fitted import Model
from pspunn.model.intervals import band
from pspunn.model.links import probabilities
from pspunn.model.times import SECONDS_IN
from pspunn.report.diagnostics import spans_decades, with_unit
from pspunn.report.drawing import add_footnote, add_legend, label, numbered_look, say_empty
from pspunn.report.style import PALETTE, new_figure
from pspunn.text import natural_key

_MOST_COLUMNS, _MOST_CATEGORY_PANELS, _MOST_CURVES_TOGETHER = 12, 24, 4
_MOST_POINTS, _CURVE_POINTS = 2_000, 1_000
_FEW_VALUES, _MOST_CATEGORIES_NAMED = 10, 20
_MOST_LARGE_MARKS = 100
_BAND_OPACITY = 0.18

Settings = Mapping[int, Any]  # encoded values, by the position of their column


def effects_figure(
    model: Model[Any],
    frame: pd.DataFrame,
    y: Floats | None,
    level: float,
    sigma: Floats | None = None,
) -> Figure:
    """Draw the curves of a model with one varying input, or else a panel for each column.

    Beside that input there may be categories, and columns with two values. Each row is then drawn
    as it was measured, with its `sigma`, and each category has its own curve.
    """
    with warnings.catch_warnings(action="ignore"):  # the fit has warned of these rows
        effects = _Effects(model, frame, y, sigma, level)
        numbers = [i for i in model.used_columns if effects.is_number(i)]
        varying = [i for i in numbers if len(effects.distinct(i)) > 2]
        if len(varying) == 1 and len(model.labels) <= 2 and effects.steps(varying[0], {})[1]:
            return _curves_figure(effects, varying[0])
        return _columns_figure(effects)


def _curves_figure(effects: "_Effects", position: int) -> Figure:
    others = [i for i in effects.model.used_columns if i != position]
    filled = [np.nan_to_num(effects.values[i], nan=effects.typical[i]) for i in others]
    keys = np.column_stack(filled or [np.zeros(len(effects.values[0]))])
    categories, category_of = np.unique(keys, axis=0, return_inverse=True)
    names = [", ".join(map(effects.name_of, others, category)) for category in categories]
    n_drawn = min(len(categories), _MOST_CATEGORY_PANELS)
    are_apart = n_drawn > _MOST_CURVES_TOGETHER
    figure, panels = _panels(n_drawn if are_apart else 1, 4, (1.9, 1.7), sharex=True)
    entries, curves = [], []
    for k, name in enumerate(sorted(names, key=natural_key)[:n_drawn]):
        category = names.index(name)
        settings = dict(zip(others, categories[category], strict=False))
        axes, look = (panels[k], numbered_look(0)) if are_apart else (panels[0], numbered_look(k))
        rows = effects.shown[category_of.ravel()[effects.shown] == category]
        steps, is_smooth = effects.steps(position, settings)
        curves.append(effects.draw_curve(axes, steps, settings, position, look.colour, is_smooth))
        marks = look.style(ls="", ms=3.5 if are_apart else 5.5)
        if len(effects.shown) > _MOST_LARGE_MARKS and not are_apart:
            marks |= {"ms": 3, "markeredgewidth": 0, "alpha": 0.7}
            marks["color"] = look.colour if others else "0.2"
        effects.draw_rows(axes, effects.values[position][rows], rows, marks)
        if are_apart:
            axes.set_title(label(name, 24, 2), size="medium")
        elif others:
            entries.append((name, look.style() if effects.y is not None else {"c": look.colour}))
    column = effects.model.encoding.columns[position]
    assert isinstance(column, NumberColumn)
    effects.scale_x(panels[0], position)
    for axes in panels[-_across(panels) :]:
        axes.set_xlabel(label(with_unit(column.label, column.unit), 24 if are_apart else 60))
        axes.tick_params(labelbottom=True)
    if not are_apart:
        _add_dates(panels[0], column)
    effects.finish(figure, panels, np.concatenate(curves), entries)
    if n_drawn < len(categories):
        add_footnote(figure, f"These are the first {n_drawn} of {len(categories)} categories.")
    return figure


def _columns_figure(effects: "_Effects") -> Figure:
    used = effects.model.used_columns
    drawn = sorted(sorted(used, key=effects.strength, reverse=True)[:_MOST_COLUMNS])
    figure, panels = _panels(len(drawn) or 1, 3, (2.5, 2.4))
    if not drawn:
        say_empty(panels[0], "The formula uses no column")
        return figure
    curves = []
    for axes, position in zip(panels, drawn, strict=True):
        column, seen = effects.model.encoding.columns[position], effects.values[position]
        steps = effects.distinct(position)
        is_smooth = effects.is_number(position) and len(steps) > _FEW_VALUES
        places = seen[effects.shown]
        if is_smooth:
            steps, is_smooth = effects.steps(position, {})
        if isinstance(column, TextColumn):
            places = places + np.linspace(-0.15, 0.15, len(places))
            names = [label(name, 14, 1) for name in column.levels]
            slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 24 else {}
            if len(names) <= _MOST_CATEGORIES_NAMED:
                axes.set_xticks(range(len(names)), names, **slant)
            axes.set(xlim=(-0.5, len(names) - 0.5), xlabel=label(column.name))
        else:
            effects.scale_x(axes, position)
            axes.set_xlabel(label(with_unit(column.label, column.unit)))
        curves.append(effects.draw_curve(axes, steps, {}, position, PALETTE[0], is_smooth))
        marks = {"color": "0.25", "marker": ".", "ls": "", "ms": 5, "mew": 0, "alpha": 0.55}
        effects.draw_rows(axes, places, effects.shown, marks, {position: seen[effects.shown]})
    effects.finish(figure, panels, np.concatenate(curves), [])
    if len(used) > 1:
        notes = ["In each panel the other columns are at their medians or commonest categories."]
        if effects.y is not None:
            notes.append("The dots are partial residuals: each row, moved to those values.")
        if len(drawn) < len(used):
            notes.append(f"These are the {len(drawn)} columns with most effect.")
        add_footnote(figure, " ".join(notes))
    return figure


def _panels(
    count: int, most_across: int, size: tuple[float, float], **sharing: bool
) -> tuple[Figure, list[Axes]]:
    n_rows = -(-count // most_across)
    across = -(-count // n_rows)
    inches = (max(0.7 + size[0] * across, 6.4), 0.6 + size[1] * n_rows if count > 1 else 4.0)
    figure, grid = new_figure(n_rows, across, inches, sharey=True, **sharing)
    for axes in grid.flat[count:]:
        axes.set_visible(False)
    return figure, list(grid.flat[:count])


def _across(panels: list[Axes]) -> int:
    grid: Any = panels[0].get_gridspec()
    return int(grid.ncols)


def _add_dates(axes: Axes, column: NumberColumn) -> None:
    """Put the dates themselves above an axis that shows the formula's time since an origin."""
    if column.time and column.time.kind == "date":
        origin = dates.date2num(np.datetime64(column.time.origin, "s"))
        days = SECONDS_IN[column.time.unit] / SECONDS_IN["days"]
        conversions: Any = lambda x: origin + x * days, lambda day: (day - origin) / days
        top = axes.secondary_xaxis("top", functions=conversions)
        top.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
        top.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


class _Effects:
    def __init__(
        self,
        model: Model[Any],
        frame: pd.DataFrame,
        y: Floats | None,
        sigma: Floats | None,
        level: float,
    ) -> None:
        self.model, self.y, self.sigma, self.level = model, y, sigma, level
        # As many constants as rows leave nothing by which to tell the noise.
        self.has_band = not model.labels and not (
            model.uncertainty and not model.uncertainty.scatter
        )
        self.values = model.encoding.read(frame)
        self.shown = np.random.default_rng(0).permutation(len(frame))[:_MOST_POINTS]
        self.typical = [self._typical(position) for position in range(len(self.values))]

    def is_number(self, position: int) -> bool:
        return isinstance(self.model.encoding.columns[position], NumberColumn)

    def distinct(self, position: int) -> Floats:
        values = self.values[position]
        return np.unique(values[~np.isnan(values)])

    def name_of(self, position: int, value: float) -> str:
        column = self.model.encoding.columns[position]
        text = column.levels[int(value)] if isinstance(column, TextColumn) else f"{value:g}"
        return f"{column.name} = {text}"

    def strength(self, position: int) -> float:
        curves = self._predicted({position: self.values[position][self.shown]})
        return float(np.nanstd(curves if self.model.labels else curves[:, :1], axis=0).sum())

    def steps(self, position: int, settings: Settings) -> tuple[Floats, bool]:
        """Return where to draw a number column's curve, and whether to join those places."""
        seen, scale = self.distinct(position), self._scale_of(position)
        some = seen[:: -(-len(seen) // _CURVE_POINTS) or 1]
        nudged = np.nextafter(some, np.inf)
        at, beside = (self._predicted({**settings, position: x})[:, 0] for x in (some, nudged))
        # A term such as [cylinders = 4] holds at that value alone.
        if (np.abs(at - beside) > 1e-6 * np.nanmax(np.abs(at))).any():
            return some, False
        steps = np.linspace(seen[0], seen[-1], _CURVE_POINTS)
        if scale != "linear":
            steps = np.r_[steps, np.geomspace(least := seen[seen > 0][0], seen[-1], _CURVE_POINTS)]
            steps = np.r_[steps, np.linspace(seen[0], least)]
        return np.unique(np.r_[steps, some]), True

    def scale_x(self, axes: Axes, position: int) -> None:
        scale, seen = self._scale_of(position), self.distinct(position)
        if scale == "symlog":  # a dose of 0 stands to the left of the others
            axes.set_xscale(scale, linthresh=10 ** np.floor(np.log10(seen[1])), linscale=0.5)
            axes.set_xlim(left=-0.2 * 10 ** np.floor(np.log10(seen[1])), right=1.3 * seen[-1])
        elif scale == "log":
            axes.set_xscale(scale)
        else:
            is_whole = bool((seen == seen.round()).all())
            axes.locator_params("x", nbins=6, integer=is_whole)

    def draw_curve(
        self,
        axes: Axes,
        steps: Floats,
        settings: Settings,
        position: int,
        colour: str,
        is_smooth: bool,
    ) -> Floats:
        """Draw the predictions at `steps` of one column, and return them."""
        found = self._predicted({**settings, position: steps})
        style: dict[str, Any] = {} if is_smooth else {"marker": "_", "ls": "", "ms": 14, "mew": 2}
        if len(self.model.labels) > 2:
            for k, curve in enumerate(found.T):
                axes.plot(steps, curve, color=PALETTE[k % len(PALETTE)], zorder=3, **style)
            return found.ravel()
        curve = found[:, 1 if self.model.labels else 0]
        axes.plot(steps, curve, color=colour, zorder=3, **style)
        if self.has_band and is_smooth:
            axes.fill_between(steps, *found.T[1:], lw=0, color=colour, alpha=_BAND_OPACITY)
        elif self.has_band:
            axes.vlines(steps, *found.T[1:], lw=14, color=colour, alpha=_BAND_OPACITY)
        return curve

    def draw_rows(
        self,
        axes: Axes,
        places: Floats,
        rows: Any,
        marks: dict[str, Any],
        moved_to: Settings | None = None,
    ) -> None:
        """Draw rows as measured, as partial residuals at other settings, or as ticks."""
        if self.y is None:
            rug = {"color": marks["color"], "marker": "|", "ls": "", "mew": 0.6, "alpha": 0.55}
            axes.plot(
                places, np.full(len(rows), 0.015), transform=axes.get_xaxis_transform(), **rug
            )
        elif moved_to and len(self.model.used_columns) > 1:
            axes.plot(places, self._partial_residuals(rows, moved_to), **marks)
        else:
            if self.sigma is not None:
                axes.errorbar(places, self.y[rows], self.sigma[rows], fmt="none", c="0.15", lw=1)
            axes.plot(places, self.y[rows], zorder=2.5, **marks)

    def finish(
        self, figure: Figure, panels: list[Axes], curves: Floats, entries: list[Any]
    ) -> None:
        """Name and scale the shared vertical axis, and add the legend."""
        model, first = self.model, panels[0]
        name = with_unit(model.target, model.encoding.target_unit)
        if model.labels:
            name = f"Probability of {model.labels[1]}" if len(model.labels) == 2 else "Probability"
        for axes in panels[:: _across(panels)]:
            axes.set_ylabel(label(name, 24 if len(panels) > 1 else 40))
        curves = curves[np.isfinite(curves)]
        seen = curves if self.y is None else np.r_[curves, self.y]
        drawn = np.hstack([axes.dataLim.intervaly for axes in panels])
        if model.labels:
            first.set_ylim(-0.03, 1.03)
        elif spans_decades(drawn, 30 if model.loss == "relative" else 100):
            first.set_yscale("log")
        elif model.loss == "poisson" and len(curves) and spans_decades(curves, 30):
            # A count of 0 must not flatten every panel but the strongest.
            least = 10 ** np.floor(np.log10(max(curves.min(), curves.max() / 1e4)))
            first.set_yscale("symlog", linthresh=least, linscale=0.3)
            first.set_ylim(bottom=0)
        elif len(seen) and (margin := np.ptp(seen) / 2):
            # Nor must a band that is very wide in one place.
            bottom, top = first.get_ylim()
            first.set_ylim(max(bottom, seen.min() - margin), min(top, seen.max() + margin))
        if len(model.labels) > 2:
            colours = [{"color": PALETTE[k % len(PALETTE)]} for k in range(len(model.labels))]
            entries = list(zip(map(str, model.labels), colours, strict=True))
        elif self.has_band:
            shade = {"color": "0.3" if entries else PALETTE[0], "alpha": _BAND_OPACITY, "lw": 8}
            entries = entries or [("Formula", {"color": PALETTE[0]})]
            kind = "confidence" if self.model.loss == "binomial" else "prediction"
            entries.append((f"{100 * self.level:g}% {kind} interval", shade))
        if entries:
            add_legend(figure, entries)

    def _typical(self, position: int) -> float:
        """Return a column's median or commonest category. Of few values, it is one of them."""
        column = self.model.encoding.columns[position]
        if isinstance(column, TextColumn):
            return column.levels.index(column.fill)
        seen = self.distinct(position)
        if 0 < len(seen) <= _FEW_VALUES:
            return float(seen[np.abs(seen - column.fill).argmin()])
        return column.fill

    def _scale_of(self, position: int) -> str:
        """Choose logarithms for values that span decades, and are more evenly spread on them."""
        seen, column = self.distinct(position), self.model.encoding.columns[position]
        positive = seen[seen > 0]
        if len(positive) < 3 or seen[0] < 0 or getattr(column, "time", None):
            return "linear"
        middle, low, high = np.median(positive), positive[0], positive[-1]
        is_even = abs(np.log(middle / low) / np.log(high / low) - 0.5) < abs(middle / high - 0.5)
        if not (spans_decades(positive) and is_even):
            return "linear"
        return "log" if seen[0] else "symlog"

    def _predicted(self, settings: Settings) -> Floats:
        """Return the probabilities, or the prediction and its interval, of typical rows."""
        model, length = self.model, max(map(np.size, settings.values()))
        values = [np.broadcast_to(settings.get(*each), length) for each in enumerate(self.typical)]
        inputs = model.encoding.expand(values)
        outputs = model.network.outputs(inputs)
        if model.link:
            return probabilities(outputs, model.link)
        if not self.has_band:
            return np.tile(outputs, 3)
        return np.column_stack([outputs, band(model, inputs, self.level)])

    @np.errstate(all="ignore")
    def _partial_residuals(self, rows: Any, settings: Settings) -> Floats:
        """Move rows to other settings. Each keeps its place within the prediction interval."""
        assert self.y is not None
        own = self._predicted({i: values[rows] for i, values in enumerate(self.values)})
        there, y = self._predicted(settings), self.y[rows]
        if self.model.loss == "relative":
            return there[:, 0] * y / own[:, 0]
        side = np.arange(len(y)), np.where(y < own[:, 0], 1, 2)
        stretch = (there[side] - there[:, 0]) / (own[side] - own[:, 0])
        return there[:, 0] + (y - own[:, 0]) * np.where(np.isfinite(stretch), stretch, 1)
