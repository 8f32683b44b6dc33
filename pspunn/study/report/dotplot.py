"""The figure that sets methods side by side: each run's score and size, data set by data set."""

from collections.abc import Sequence
from functools import partial
from string import ascii_lowercase

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.methods import REFERENCES
from pspunn.report import drawing
from pspunn.report.document import Picture
from pspunn.report.style import new_figure
from pspunn.study.report import styles, wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.results import DatasetSummary, MethodSummary


def dot_plots(
    study: StudyRuns,
    name: str,
    title: str,
    datasets: Sequence[DatasetSummary],
    methods: Sequence[MethodSummary],
    *,
    training: bool,
) -> list[Picture]:
    """Return a figure for each few data sets, with the scores on training rows if `training`."""
    caption = f"{title}. Dots are single runs, lines their range, and large markers their mean."
    cells = study.cells(datasets, methods)
    if not any(cell.fits for cell in cells):
        return []
    references = [
        method for method in study.methods if method.kind in REFERENCES and not method.grid_name
    ]
    rows = [method for method in methods if method not in references] or methods
    levels = [method for method in references if method not in rows]
    pages = (
        (
            partial(_draw, study, page, able, levels, training),
            single_runs(study.cells(page, [*able, *levels])),
        )
        for page in styles.dataset_pages(datasets)
        if (able := [method for method in rows if study.cells(page, [method])])
    )
    return drawing.continued(name, caption + styles.scale_remark(cells), pages)


def single_runs(cells: Sequence[Cell]) -> pd.DataFrame:
    """Return the scores and the size of each finished fit, in the units of runs.csv."""
    columns = ["repeat", "fold", "train_score", "test_score", "n_hidden"]
    rows = [
        [cell.dataset.name, cell.method.name, *(fit[column] for column in columns)]
        for cell in cells
        for fit in cell.fits.values()
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", *columns])


def _draw(
    study: StudyRuns,
    datasets: Sequence[DatasetSummary],
    methods: Sequence[MethodSummary],
    levels: Sequence[MethodSummary],
    training: bool,
) -> Figure:
    cells = study.cells(datasets, methods)
    with_units = {cell.method.name for cell in cells if cell.values("n_hidden")}
    sized = [method for method in methods if method.name in with_units]
    bands = [methods, sized] if sized else [methods]
    lines = 1 + max(drawing.label(method.label).count("\n") for method in methods)
    pitch = 0.12 + 0.17 * lines
    heights = [len(methods) * max(pitch, 0.55 * training), len(sized) * pitch][: len(bands)]
    figure, grid = new_figure(
        len(bands),
        len(datasets),
        (drawing.panel_width(len(datasets)), sum(heights) + 0.75 * len(bands) + 0.5),
        height_ratios=heights,
    )
    legend = {}
    if training:
        grey = drawing.Look("0.3", "o")
        hollow = grey.style(linestyle="", markerfacecolor="white", markeredgewidth=1.2)
        legend = {"Training rows": hollow, "Test rows": grey.style(linestyle="")}
    for column, dataset in enumerate(datasets):
        letter = f"({ascii_lowercase[column]}) " if len(datasets) > 1 else ""
        grid[0, column].set_title(drawing.label(letter + dataset.label, 22), fontsize="medium")
        _draw_scores(study, grid[0, column], [study.cell(dataset, m) for m in methods], training)
        scale = wording.SCORES[dataset.task].scale
        for cell in (cell for cell in study.cells([dataset], levels) if cell.fits):
            level = scale * cell.mean("test_score")
            style = styles.draw_level(study, grid[0, column], "x", level, cell.method)
            legend[cell.method.label] = style
        if any(cell.fits for cell in study.cells([dataset], methods)):
            drawing.score_ticks(grid[0, column], "x", scale)
        if sized:
            _draw_sizes(study, grid[1, column], [study.cell(dataset, m) for m in sized])
        for axes, band in zip(grid[:, column], bands, strict=True):
            names = [drawing.label(method.label) for method in band] if column == 0 else []
            axes.set_yticks(range(len(names)), names)
            axes.set_ylim(len(band) - 0.5, -0.5)
            axes.grid(axis="x", color=drawing.GRID_COLOUR)
    if legend:
        drawing.add_legend(figure, list(legend.items()))
    drawing.add_footnote(figure, wording.shortfall(cells))
    return figure


def _draw_scores(study: StudyRuns, axes: Axes, cells: Sequence[Cell], training: bool) -> None:
    score = wording.SCORES[cells[0].dataset.task]
    shifts = {"train_score": -0.2, "test_score": 0.2} if training else {"test_score": 0.0}
    for row, cell in enumerate(cells):
        look = styles.style_of(study, cell.method)
        for column, shift in shifts.items():
            values = [score.scale * value for value in cell.values(column)]
            drawing.draw_runs(axes, row + shift, values, look, hollow=column == "train_score")
        if cell.problems:
            remark = f"{len(cell.fits)} of {cell.planned} runs"
            place = axes.get_yaxis_transform()
            height = row - 0.36 * bool(cell.fits)  # clear of the dots, if there are any
            axes.text(0.02, height, remark, transform=place, va="center", size=7, color="0.3")
    axes.margins(x=0.08)
    axes.set_xticks([])  # until all is drawn
    axes.set_xlabel(score.name.capitalize() if training else f"Test {score.name}", size="small")


def _draw_sizes(study: StudyRuns, axes: Axes, cells: Sequence[Cell]) -> None:
    for row, cell in enumerate(cells):
        drawing.draw_runs(axes, row, cell.values("n_hidden"), styles.style_of(study, cell.method))
    sizes = [size for cell in cells for size in cell.values("n_hidden")]
    drawing.count_scale(axes, "x", max(sizes, default=1))
    axes.set_xlabel("Hidden units", size="small")
