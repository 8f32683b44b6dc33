"""Fitness and hidden units in the course of each search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from pspunn.report import drawing
from pspunn.report.document import Heading, Part
from pspunn.report.style import new_figure
from pspunn.study.report import styles, wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.searches import fitness_of
from pspunn.study.results import DatasetSummary, thinned

AXIS_LABELS = {
    "best_fitness": "Best fitness",
    "best_n_hidden": "Hidden units of the best",
    "mean_n_hidden": "Hidden units, swarm mean",
}
BAND_OPACITY = 0.18
_MOST_POINTS = 200  # of a curve, which keeps its files small
_MOST_BANDS = 4  # in a panel; more would hide one another


@dataclass(frozen=True)
class Curve:
    """The mean, low and high of a history's `column` over a cell's runs, by its `points`' index."""

    cell: Cell
    column: str
    points: pd.DataFrame


def records(cell: Cell, column: str) -> bool:
    """Tell whether the cell has histories, all with this column."""
    needed = {"iteration", column}
    return bool(cell.histories) and all(
        needed <= set(each.columns) for each in cell.histories.values()
    )


def curve_of(cell: Cell, along: str, column: str) -> Curve:
    """Return the curve of `column`, along "iteration" or "evaluations"."""
    series = [history.groupby(along)[column].last() for history in cell.histories.values()]
    # A search that stopped early keeps its last value, and the curve starts once all have one.
    runs = pd.concat(series, axis=1).sort_index().astype("float64").ffill().dropna()
    runs = thinned(runs, _MOST_POINTS).replace([np.inf, -np.inf], np.nan)
    points = {"mean": runs.mean(axis=1), "low": runs.min(axis=1), "high": runs.max(axis=1)}
    return Curve(cell, column, pd.DataFrame(points))


def curve_numbers(curves: Sequence[Curve]) -> pd.DataFrame:
    """Return the points of the curves in one table."""
    named = {(c.cell.dataset.name, c.cell.method.name, c.column): c.points for c in curves}
    return pd.concat(named, names=["dataset", "method", "measure"]).reset_index()


def curves_section(study: StudyRuns) -> list[Part]:
    """Return the curves of every data set that has histories."""
    cells = [c for c in study.cells(study.datasets, study.methods) if records(c, "best_fitness")]
    if not cells:
        return []
    along = "evaluations" if all(records(cell, "evaluations") for cell in cells) else "iteration"
    caption = "The course of each search. Lines are means over runs, and any bands their range."
    first = {cell.dataset.name: cell for cell in reversed(cells)}
    if not all(fitness_of(cell) == fitness_of(first[cell.dataset.name]) for cell in cells):
        caption += (
            " Each method minimises its own fitness, so compare the curves' shapes and not their "
            "heights."
        )
    # On one axis, a fitness such as BIC would flatten the curves of the paper's.
    by_scale = defaultdict(list)
    for cell in cells:
        by_scale[str(cell.params.get("fitness")), cell.params.get("error") == "log_mse"].append(
            cell
        )
    pages = []
    for group in by_scale.values():
        datasets = list({cell.dataset.name: cell.dataset for cell in group}.values())
        for page in styles.dataset_pages(datasets):
            shown = [cell for cell in group if cell.dataset in page]
            curves = [curve_of(cell, along, "best_fitness") for cell in shown] + [
                curve_of(cell, along, "best_n_hidden")
                for cell in shown
                # A network of fixed size would only add a flat line.
                if records(cell, "best_n_hidden") and cell.params.get("learn_structure", True)
            ]
            pages.append((partial(_draw_page, study, page, curves, along), curve_numbers(curves)))
    return [Heading("Search curves"), *drawing.continued("curves", caption, pages)]


def _draw_page(
    study: StudyRuns, datasets: Sequence[DatasetSummary], curves: Sequence[Curve], along: str
) -> Figure:
    columns = list(dict.fromkeys(curve.column for curve in curves))
    size = (drawing.panel_width(len(datasets)), 0.6 + 2.4 * len(columns))
    figure, grid = new_figure(len(columns), len(datasets), size, sharex="col")
    for panels, dataset in zip(grid.T, datasets, strict=True):
        panels[0].set_title(drawing.label(dataset.label, 22), fontsize="medium")
        panels[-1].set_xlabel(along.capitalize())
        for axes, column in zip(panels, columns, strict=True):
            own = [c for c in curves if c.cell.dataset is dataset and c.column == column]
            draw_curves(study, axes, own)
            if own and column == "best_fitness" and axes.dataLim.ymin > 0:
                _stretch_the_lowest(axes)
    figure.align_ylabels()
    for axes, column in zip(grid[:, 0], columns, strict=True):
        axes.set_ylabel(AXIS_LABELS[column])
    methods = list({curve.cell.method.name: curve.cell.method for curve in curves}.values())
    drawing.add_legend(figure, [(m.label, styles.style_of(study, m).style()) for m in methods])
    drawing.add_footnote(
        figure, wording.shortfall(study.cells(datasets, methods), of_histories=True)
    )
    return figure


def _stretch_the_lowest(axes: Axes) -> None:
    """Use a logarithmic scale, since searches differ near their end by little."""
    low, high = axes.dataLim.intervaly
    axes.set(yscale="log", ylim=(low / 1.05, high * 1.05))
    steps = range(1, 10) if high < 8 * low else (1, 2, 5) if high < 300 * low else (1,)
    axes.yaxis.set(major_locator=LogLocator(subs=tuple(steps)), major_formatter="{x:g}")
    axes.minorticks_off()


def draw_curves(study: StudyRuns, axes: Axes, curves: Sequence[Curve]) -> None:
    """Draw each curve's mean, in a band from the lowest run to the highest."""
    curves = [curve for curve in curves if len(curve.points)]
    if not curves:
        drawing.say_empty(axes, "Not recorded")
        return
    for place, curve in enumerate(curves):
        points, look = curve.points, styles.style_of(study, curve.cell.method)
        if len(curves) <= _MOST_BANDS:
            band = points.index, points["low"], points["high"]
            axes.fill_between(*band, color=look.colour, alpha=BAND_OPACITY, linewidth=0)
        marked = points.index[-1] * (np.arange(3) + (place + 0.5) / len(curves)) / 3
        markers = points.index.searchsorted(marked).tolist()
        axes.plot(points["mean"], **look.style(markevery=markers, markersize=5, linewidth=1.3))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color=drawing.GRID_COLOUR)
    if axes.dataLim.ymin >= 0:  # a logarithm of the error can be negative
        axes.set_ylim(bottom=0)
