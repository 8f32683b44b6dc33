"""Each method's mean score, size and time on each data set."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.spread import spread_pictures
from pspunn.study.report.statistics import ranks

_MEANS = ("train_score", "n_hidden", "n_exponents", "fit_seconds")


def numbers_of(cell: Cell) -> dict[str, Any]:
    """Return a cell's row of a CSV file, in the units of runs.csv."""
    row: dict[str, Any] = {"dataset": cell.dataset.name, "method": cell.method.name}
    row |= {"runs": len(cell.fits), "planned_runs": cell.planned}
    for column in ("test_score", "test_balanced_accuracy"):
        score = cell.estimate(column)
        low, high = wording.SCORES[cell.dataset.task].ends(score)
        row |= {column: score.mean, f"{column}_low": low, f"{column}_high": high}
    return row | {column: cell.mean(column) for column in _MEANS}


def headline(study: StudyRuns) -> list[Part]:
    """Return the study in one table, whose longer side runs down the page."""
    cells = study.cells(study.datasets, study.methods)
    if not cells:
        return []
    mixed = len({dataset.task for dataset in study.datasets}) > 1
    frame = pd.DataFrame(
        [[wording.score_and_size(study.cell(d, m)) for m in study.methods] for d in study.datasets],
        index=[
            f"{each.label} (R²)" if mixed and each.task == "regression" else each.label
            for each in study.datasets
        ],
        columns=[method.label for method in study.methods],
    ).rename_axis(index="Data set", columns="Method")
    if len(study.methods) >= len(study.datasets):
        frame = frame.T
    frame = frame.reset_index(allow_duplicates=True).rename_axis(columns=None)
    title = f"Mean test {wording.score_names(study.datasets)}"
    if any(cell.values("n_hidden") for cell in cells):
        title += " / mean hidden units"
    numbers = pd.DataFrame(map(numbers_of, cells))
    numbers = numbers[["dataset", "method", "runs", "planned_runs", "test_score", "n_hidden"]]
    return [
        Heading("Summary"),
        ReportTable("headline", title, frame, numbers=numbers, printed=True),
    ]


def scores_section(study: StudyRuns, *, with_figure: bool) -> list[Part]:
    """Return a table of means for each task, and a figure of the single runs."""
    tables = [
        _scores_table(study, task)
        for task in wording.SCORES
        if study.cells(study.datasets_of(task), study.methods)
    ]
    if not tables:
        return []
    pictures = spread_pictures(
        study, "scores", "Test score and size", study.datasets, study.methods, training=False
    )
    return [Heading("Scores"), *tables, *(pictures if with_figure else [])]


def _scores_table(study: StudyRuns, task: str) -> ReportTable:
    datasets = study.datasets_of(task)
    rows, numbers = [], []
    for dataset in datasets:
        cells = study.cells([dataset], study.methods)
        places = ranks([cell.mean("test_score") for cell in cells], ties="min")
        for place, cell in zip(places, cells, strict=True):
            rows.append(_scores_row(cell, place))
            numbers.append(numbers_of(cell) | {"rank": place})
    frame = pd.DataFrame(rows)
    return ReportTable(
        f"scores-{task}",
        f"Mean results on {datasets[0].label if len(datasets) == 1 else f'the {task} sets'}",
        _without_blank_columns(frame, ["Data set"] if len(datasets) == 1 else []),
        "In brackets: 95% confidence intervals, corrected for overlapping training sets; a single "
        "run gives none. Rank 1 is the highest mean test score, by however little.",
        pd.DataFrame(numbers),
        printed=len(study.datasets) == 1,
    )


def _scores_row(cell: Cell, rank: float) -> dict[str, str]:
    score = wording.SCORES[cell.dataset.task]
    return {
        "Data set": cell.dataset.label,
        "Method": cell.method.label,
        "Runs": wording.out_of(len(cell.fits), cell.planned),
        "Rank": wording.number(rank, 0),
        f"Test {score.name}": score.with_interval(cell.estimate("test_score")),
        "Balanced accuracy (%)": score.with_interval(cell.estimate("test_balanced_accuracy")),
        f"Training {score.name}": score.text(cell.mean("train_score")),
        "Hidden units": wording.number(cell.mean("n_hidden"), 1),
        "Exponents": wording.number(cell.mean("n_exponents"), 1),
        "Fit time (s)": wording.number(cell.mean("fit_seconds"), 3),
    }


def _without_blank_columns(frame: pd.DataFrame, also: Sequence[str]) -> pd.DataFrame:
    """Drop the columns that hold no entry at all, and those named in `also`."""
    return frame.loc[:, (frame != wording.BLANK).any()].drop(columns=list(also))
