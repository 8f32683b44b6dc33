"""Fitness and hidden units against iterations."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pspunn.report import drawing
from pspunn.report.document import Heading, Part
from pspunn.report.style import new_figure
from pspunn.study.report import looks, wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.results import DatasetSummary

AXIS_LABELS = {"best_fitness": "Best fitness", "mean_n_hidden": "Hidden units, swarm mean"}
BAND_OPACITY = 0.18
_MOST_POINTS = 400  # of a curve, which keeps a PDF small


def curves_section(study: StudyRuns) -> list[Part]:
    """Return the curves of every data set that has histories."""
    datasets = [each for each in study.datasets if _recorded(study, [each], "best_fitness")]
    if not datasets:
        return []
    caption = (
        "The course of each search. Lines are means over runs, and bands their range. Each method "
        "minimises its own fitness, so compare the curves' shapes and not their heights."
    )
    pages = (partial(_draw_page, study, page) for page in looks.dataset_pages(datasets))
    return [Heading("Search curves"), *drawing.continued("curves", caption, pages)]


def records(cell: Cell, column: str) -> bool:
    """Tell whether the cell has histories, all with this column."""
    needed = {"iteration", column}
    return bool(cell.histories) and all(needed <= set(each.columns) for each in cell.histories)


def _recorded(study: StudyRuns, datasets: Sequence[DatasetSummary], column: str) -> list[Cell]:
    cells = [cell for cell in study.cells(datasets, study.methods) if records(cell, column)]
    if column == "mean_n_hidden":
        # A network of fixed size would only add a flat line.
        return [cell for cell in cells if cell.method.params.get("learn_structure", True)]
    return cells


def _draw_page(study: StudyRuns, datasets: Sequence[DatasetSummary]) -> Figure:
    columns = [column for column in AXIS_LABELS if _recorded(study, datasets, column)]
    size = (drawing.panel_width(len(datasets)), 0.6 + 2.4 * len(columns))
    figure, grid = new_figure(len(columns), len(datasets), size, sharex="col")
    for panels, dataset in zip(grid.T, datasets, strict=True):
        panels[0].set_title(drawing.label(dataset.label, 22), fontsize="medium")
        panels[-1].set_xlabel("Iteration")
        for axes, column in zip(panels, columns, strict=True):
            draw_curves(study, axes, _recorded(study, [dataset], column), column)
    figure.align_ylabels()
    for axes, column in zip(grid[:, 0], columns, strict=True):
        axes.set_ylabel(AXIS_LABELS[column])
    drawn = {cell.method.name: cell.method for cell in _recorded(study, datasets, "best_fitness")}
    methods = list(drawn.values())
    drawing.add_legend(figure, [(m.label, looks.look_of(study, m).style()) for m in methods])
    drawing.add_footnote(
        figure, wording.shortfall(study.cells(datasets, methods), of_histories=True)
    )
    return figure


def draw_curves(study: StudyRuns, axes: Axes, cells: Sequence[Cell], column: str) -> None:
    """Draw each cell's mean of a history's `column`, in a band from the lowest run to the top."""
    if not cells:
        drawing.say_empty(axes, "Not recorded")
        return
    for place, cell in enumerate(cells):
        series = [history.set_index("iteration")[column] for history in cell.histories]
        # A search that stopped early keeps its last value.
        runs = pd.concat(series, axis=1).sort_index().astype("float64").ffill()
        # The points crowd towards the start, where the curves move fastest.
        kept = np.unique(np.round(np.linspace(0, 1, _MOST_POINTS) ** 2 * (len(runs) - 1)))
        runs = runs.iloc[kept.astype(int)].replace([np.inf, -np.inf], np.nan)
        low, high = runs.min(axis=1), runs.max(axis=1)
        look = looks.look_of(study, cell.method)
        axes.fill_between(runs.index, low, high, color=look.colour, alpha=BAND_OPACITY, linewidth=0)
        marked = runs.index[-1] * (np.arange(3) + (place + 0.5) / len(cells)) / 3
        markers = runs.index.searchsorted(marked).tolist()
        axes.plot(runs.mean(axis=1), **look.style(markevery=markers, markersize=5, linewidth=1.3))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color=drawing.GRID_COLOUR)
    if axes.dataLim.ymin >= 0:  # a logarithm of the error can be negative
        axes.set_ylim(bottom=0)
