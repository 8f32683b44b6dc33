"""Test score and size against the parameters of a grid."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.report import drawing
from pspunn.report.document import Heading, Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import styles, wording
from pspunn.study.report.comparisons import Comparisons
from pspunn.study.report.dotplot import single_runs
from pspunn.study.report.overview import grid_values
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.scores import numbers_of
from pspunn.study.results import DatasetSummary, MethodSummary
from pspunn.text import counted, file_stem

_FACETS_IN_A_FIGURE = 2
_MOST_TICKS = 6

_Setting = dict[str, str]  # values, as text, of some of a grid's parameters


@dataclass(frozen=True)
class _Layout:
    """Where a grid's parameters go: one along the axis, one to the lines, the rest to panels."""

    points: Sequence[MethodSummary]
    along: str
    ticks: Sequence[str]
    lines: Sequence[_Setting]
    facets: Sequence[_Setting]

    def title(self, parameter: str) -> str:
        renamed = parameter == "max_hidden" and self.points[0].kind == "pspunn"
        return "Nmax" if renamed else parameter

    def describe(self, setting: _Setting) -> str:
        return ", ".join(f"{self.title(key)} = {value}" for key, value in setting.items())

    def point(self, setting: _Setting) -> MethodSummary:
        return next(point for point in self.points if _has(point, setting))


def _has(point: MethodSummary, setting: _Setting) -> bool:
    return all(str(point.grid_point[key]) == value for key, value in setting.items())


def _lay_out(points: Sequence[MethodSummary]) -> _Layout:
    values = {key: grid_values(points, key) for key in points[0].grid_point}
    along, *others = sorted(values, key=lambda key: -len(values[key]))
    others = [key for key in others if len(values[key]) > 1]

    def settings(keys: Sequence[str]) -> list[_Setting]:
        combinations = itertools.product(*(values[key] for key in keys))
        return [dict(zip(keys, each, strict=True)) for each in combinations]

    return _Layout(points, along, values[along], settings(others[:1]), settings(others[1:]))


def sensitivity_section(study: StudyRuns, comparisons: Comparisons) -> list[Part]:
    """Return the figures and tables of each grid."""
    parts: list[Part] = []
    for name, points in study.grids.items():
        datasets = [dataset for dataset in study.datasets if study.cells([dataset], points)]
        if not datasets:
            continue
        suffix = f"-{file_stem(name)}" if len(study.grids) > 1 else ""
        parts += [
            Heading(f"Parameter grid: {name}"),
            f"Each setting has {counted(points[0].repeats * study.results.folds, 'run')} on "
            "each data set. The best of many settings owes part of its lead to chance, so its "
            "score is too high. To choose a setting fairly, use the key tune.",
            *_pictures(study, f"sensitivity{suffix}", datasets, _lay_out(points)),
            _summary(study, f"sensitivity{suffix}", datasets, points),
            _details(study, comparisons, f"grid{suffix}", datasets, points),
        ]
    return parts


def _summary(
    study: StudyRuns,
    name: str,
    datasets: Sequence[DatasetSummary],
    points: Sequence[MethodSummary],
) -> ReportTable:
    rows = [
        [
            *map(str, point.grid_point.values()),
            *(wording.score_and_size(study.cell(dataset, point)) for dataset in datasets),
        ]
        for point in points
    ]
    frame = pd.DataFrame(rows, columns=[*points[0].grid_point, *(each.label for each in datasets)])
    cells = study.cells(datasets, points)
    size = " / mean hidden units" if any(cell.values("n_hidden") for cell in cells) else ""
    title = f"Mean test {wording.score_names(datasets)}{size} at each setting of the grid"
    numbers = [
        numbers_of(cell) | {f"param_{key}": str(v) for key, v in cell.method.grid_point.items()}
        for cell in cells
    ]
    printed = points[0] not in study.methods
    return ReportTable(name, title, frame, numbers=pd.DataFrame(numbers), printed=printed)


def _details(
    study: StudyRuns,
    comparisons: Comparisons,
    name: str,
    datasets: Sequence[DatasetSummary],
    points: Sequence[MethodSummary],
) -> Part:
    rows, numbers = [], []
    for dataset in datasets:
        score = wording.SCORES[dataset.task]
        for comparison in comparisons.against_first(study.cells([dataset], points)):
            cell = comparison.cell
            test_score = wording.flagged(score.with_interval(cell.estimate("test_score")), cell)
            setting = ", ".join(map(str, cell.method.grid_point.values()))
            shown = {"Data set": dataset.label, "Setting": setting, "Score": test_score}
            rows.append(shown | comparison.shown())
            numbers.append(numbers_of(cell) | comparison.numbers())
    if not rows:
        return ""
    return ReportTable(
        name,
        "Each setting with its interval, against the study's first method",
        pd.DataFrame(rows),
        f"A setting gives {', '.join(points[0].grid_point)}. "
        f"Test {wording.score_names(datasets)}, with 95% intervals. The adjusted p allows for the "
        "number of comparisons.",
        pd.DataFrame(numbers),
        inline=False,
    )


def _pictures(
    study: StudyRuns, name: str, datasets: Sequence[DatasetSummary], layout: _Layout
) -> list[Picture]:
    cells = study.cells(datasets, layout.points)
    if not any(cell.fits for cell in cells):
        return []
    caption = (
        f"Results against {layout.title(layout.along)}, whose values are spaced evenly. Markers "
        f"are means over runs, and vertical lines their range.{styles.scale_remark(cells)}"
    )
    pages = [
        (partial(_draw, study, layout, page, facets), single_runs(study.cells(page, points)))
        for page in styles.dataset_pages(datasets)
        for facets in drawing.batches(layout.facets, _FACETS_IN_A_FIGURE)
        for points in [[p for p in layout.points if any(_has(p, facet) for facet in facets)]]
    ]
    return drawing.continued(name, caption, pages)


def _draw(
    study: StudyRuns,
    layout: _Layout,
    datasets: Sequence[DatasetSummary],
    facets: Sequence[_Setting],
) -> Figure:
    cells = study.cells(datasets, layout.points)
    sizes = [size for cell in cells for size in cell.values("n_hidden")]
    bands = list(itertools.product(["test_score", "n_hidden"] if sizes else ["test_score"], facets))
    size = (drawing.panel_width(len(datasets)), 0.9 + 2.0 * len(bands))
    figure, grid = new_figure(len(bands), len(datasets), size)
    legend: dict[str, dict[str, Any]] = {}
    for panels, dataset in zip(grid.T, datasets, strict=True):
        score = wording.SCORES[dataset.task]
        for row, (axes, (column, facet)) in enumerate(zip(panels, bands, strict=True)):
            legend |= _draw_panel(study, axes, layout, dataset, column, facet)
            title = [dataset.label] if row == 0 else []
            if facet:
                title.append(layout.describe(facet))
            axes.set_title("\n".join(drawing.label(each, 22) for each in title), size="medium")
            _label_axis(axes, layout, lowest=row == len(bands) - 1)
            if column == "n_hidden":
                drawing.count_scale(axes, "y", max(sizes))
            if dataset is datasets[0]:
                axes.set_ylabel("Hidden units" if column == "n_hidden" else f"Test {score.name}")
        # One data set's panels share a scale of scores, so that they can be compared.
        limits = np.array([axes.get_ylim() for axes in panels[: len(facets)]])
        for axes in panels[: len(facets)]:
            axes.set_ylim(limits.min(), limits.max())
            drawing.score_ticks(axes, "y", score.scale)
    if legend:
        drawing.add_legend(figure, list(legend.items()))
    references = (_outside_reference(study, layout, dataset) for dataset in datasets)
    drawing.add_footnote(figure, wording.shortfall([*filter(None, references), *cells]))
    return figure


def _outside_reference(study: StudyRuns, layout: _Layout, dataset: DatasetSummary) -> Cell | None:
    reference = study.reference(dataset)
    return reference if reference and reference.method not in layout.points else None


def _draw_panel(
    study: StudyRuns,
    axes: Axes,
    layout: _Layout,
    dataset: DatasetSummary,
    column: str,
    facet: _Setting,
) -> dict[str, dict[str, Any]]:
    """Draw the grid's lines, and a level for the study's first method. Return their legend."""
    scale = wording.SCORES[dataset.task].scale if column == "test_score" else 1
    shades = drawing.ordered_looks(len(layout.lines))
    legend = {}
    for place, (line, look) in enumerate(zip(layout.lines, shades, strict=True)):
        points = [layout.point({layout.along: tick, **line, **facet}) for tick in layout.ticks]
        shift = 0.5 * ((place + 0.5) / len(shades) - 0.5)
        _draw_line(axes, [study.cell(dataset, p) for p in points], column, scale, shift, look)
        if line:
            legend[layout.describe(line)] = look.style()
    reference = _outside_reference(study, layout, dataset)
    if reference and reference.values(column):
        colour = styles.style_of(study, reference.method).colour
        style = {"color": colour, "linestyle": "--", "linewidth": 1, "zorder": 1}
        axes.axhline(scale * reference.mean(column), **style)
        legend[reference.method.label] = style
    return legend


def _draw_line(
    axes: Axes, cells: Sequence[Cell], column: str, scale: float, shift: float, look: drawing.Look
) -> None:
    x = np.arange(len(cells)) + shift
    runs = [scale * np.array(cell.values(column) or [np.nan]) for cell in cells]
    axes.vlines(x, list(map(min, runs)), list(map(max, runs)), color=look.colour, lw=0.8, alpha=0.6)
    axes.plot(x, list(map(np.mean, runs)), **look.style(markersize=4.5, linewidth=1.2))


def _label_axis(axes: Axes, layout: _Layout, *, lowest: bool) -> None:
    places = range(0, len(layout.ticks), -(-len(layout.ticks) // _MOST_TICKS))
    labels = [drawing.label(layout.ticks[place], 16, max_lines=2) for place in places]
    crowded = len(labels) * max(map(len, labels)) > 24
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axes.set_xticks(places, labels, **slant)
    axes.set_xlim(-0.5, len(layout.ticks) - 0.5)
    axes.tick_params(labelbottom=lowest)
    axes.grid(axis="y", color=drawing.GRID_COLOUR)
    if lowest:
        axes.set_xlabel(drawing.label(layout.title(layout.along)))
