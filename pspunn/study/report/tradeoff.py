"""The figure of test score against size and, over many data sets, against time."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pspunn.report import drawing
from pspunn.report.document import Picture
from pspunn.report.style import new_figure
from pspunn.study.report import styles, wording
from pspunn.study.report.runs import StudyRuns, across_sets
from pspunn.study.report.statistics import FEWEST_DATASETS
from pspunn.study.results import DatasetSummary, MethodSummary

_MOST_LABELLED = 8  # points of a grid

_Panel = tuple[Sequence[DatasetSummary], str]  # its data sets, and the column along its x axis


def tradeoff_pictures(study: StudyRuns) -> list[Picture]:
    """Return a figure for each task on which two methods, or points of a grid, have a size."""
    methods = [method for method in study.methods if method.grid_name is None]
    methods += [point for points in study.grids.values() for point in points]
    pictures = []
    for task, score in wording.SCORES.items():
        datasets = study.datasets_of(task)
        cells = study.cells(datasets, methods)
        if len({cell.method.name for cell in cells if cell.values("n_weights")}) < 2:
            continue
        panels: list[_Panel] = [([dataset], "n_weights") for dataset in datasets]
        caption = f"Test {score.name} against the number of weights, as means over runs."
        if len(datasets) >= FEWEST_DATASETS:
            panels = [(datasets, "n_weights"), (datasets, "fit_seconds")]
            caption = (
                f"Test {score.name} against the number of weights and the time of a fit, with its "
                f"tuning. The score is the {score.centre} over {len(datasets)} data sets."
            )
        caption += " Up and to the left is better. A level line is a method that has no size."
        if study.grids:
            caption += " A solid line joins the points of a grid."
        numbers = pd.DataFrame(
            {"dataset": cell.dataset.name, "method": cell.method.name}
            | {column: cell.mean(column) for column in ("test_score", "n_weights", "fit_seconds")}
            for cell in cells
        )
        draw = partial(_draw, study, methods, panels)
        pictures.append(Picture(f"size-{task}", caption, draw, numbers))
    return pictures


def _draw(study: StudyRuns, methods: Sequence[MethodSummary], panels: Sequence[_Panel]) -> Figure:
    n_rows = 1 if len(panels) < 4 else 2
    n_columns = len(panels) // n_rows
    figure, grid = new_figure(
        n_rows, n_columns, (max(6.4, 2.2 + 3 * n_columns), 0.8 + 2.6 * n_rows)
    )
    score = wording.SCORES[panels[0][0][0].task]
    legend: dict[str, dict] = {}
    for axes, (datasets, column) in zip(grid.flat, panels, strict=True):
        seconds = f"Fit time ({study.results.clock} s)"
        axes.set_xlabel("Weights" if column == "n_weights" else seconds)
        legend |= _draw_panel(study, axes, methods, datasets, column)
        if len(datasets) == 1:
            axes.set_title(drawing.label(datasets[0].label, 30), fontsize="medium")
    for axes in grid[:, 0]:
        axes.set_ylabel(f"Test {score.name}")
    drawing.add_legend(figure, list(legend.items()))
    shown = study.cells(study.datasets_of(panels[0][0][0].task), methods)
    drawing.add_footnote(figure, wording.shortfall(shown))
    return figure


def _draw_panel(
    study: StudyRuns,
    axes: Axes,
    methods: Sequence[MethodSummary],
    datasets: Sequence[DatasetSummary],
    column: str,
) -> dict[str, dict]:
    """Draw a point for each method that ran on all these data sets. Return their legend."""
    score = wording.SCORES[datasets[0].task]
    series: dict[str, list[tuple[float, float, MethodSummary]]] = {}
    levels, legend = [], {}
    for method in methods:
        cells = [study.cell(dataset, method) for dataset in datasets]
        x, y = across_sets(cells, column), score.scale * across_sets(cells, "test_score")
        if math.isnan(y):
            continue
        if x > 0 and method.kind != "majority":
            series.setdefault(method.grid_name or method.label, []).append((x, y, method))
        else:
            levels.append((y, method))
    for name, points in series.items():
        xs, ys, own = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        is_grid = points[0][2].grid_name is not None
        look = styles.style_of(study, points[0][2])
        legend[name] = look.style(markersize=4 if is_grid else 7, linewidth=int(is_grid))
        axes.plot(xs, ys, **legend[name], zorder=2 if is_grid else 3)
        for x, y, point in zip(xs, ys, own, strict=True):
            if is_grid and len(points) <= _MOST_LABELLED:
                values = drawing.label(", ".join(map(str, point.grid_point.values())), 14, 1)
                axes.annotate(values, (x, y), (3, -8), textcoords="offset points", size=7)
    axes.margins(0.08)
    if series:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else range(1, 10)
        axes.xaxis.set(major_locator=LogLocator(subs=tuple(steps)), major_formatter="{x:g}")
        axes.minorticks_off()
    for y, method in levels:
        legend.setdefault(method.label, styles.draw_level(study, axes, "y", y, method))
    drawing.score_ticks(axes, "y", score.scale)
    axes.grid(color=drawing.GRID_COLOUR)
    return legend
