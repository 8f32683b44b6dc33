"""Each method's mean score, size and time on each data set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.comparisons import Comparisons
from pspunn.study.report.dotplot import dot_plots
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.statistics import ranks
from pspunn.study.results import DatasetSummary

_MEANS = ("train_score", "n_hidden", "n_exponents", "fit_seconds", "n_weights")


def numbers_of(cell: Cell) -> dict[str, Any]:
    """Return a cell's row of a CSV file, in the units of runs.csv."""
    row: dict[str, Any] = {"dataset": cell.dataset.name, "method": cell.method.name}
    row |= {"runs": len(cell.fits), "planned_runs": cell.planned}
    for column in ("test_score", "test_balanced_accuracy"):
        score = cell.estimate(column)
        low, high = wording.SCORES[cell.dataset.task].ends(score)
        row |= {column: score.mean, f"{column}_low": low, f"{column}_high": high}
    return row | {column: cell.mean(column) for column in _MEANS}


def headlines(study: StudyRuns, comparisons: Comparisons) -> list[ReportTable]:
    """Return the study in one table for each task. The first one's CSV file has every task."""
    tables = [
        _headline(study, comparisons, datasets)
        for task in wording.SCORES
        if study.cells(datasets := study.datasets_of(task), study.methods)
    ]
    if not tables:
        return []
    numbers = pd.concat([table.numbers for table in tables], ignore_index=True)
    return [replace(tables[0], name="headline", numbers=numbers), *tables[1:]]


def _headline(
    study: StudyRuns, comparisons: Comparisons, datasets: Sequence[DatasetSummary]
) -> ReportTable:
    score, worse = wording.SCORES[datasets[0].task], set()
    for dataset in datasets:
        finished = [cell for cell in study.cells([dataset], study.methods) if cell.fits]
        best = max(finished, key=lambda cell: cell.mean("test_score"), default=None)
        for each in comparisons.family([(c, best) for c in finished if best and c is not best]):
            if each.outcome == "worse":
                worse.add((dataset.name, each.cell.method.name))

    def text(cell: Cell) -> str:
        is_worse = (cell.dataset.name, cell.method.name) in worse
        return wording.score_and_size(cell, "†" if is_worse else "")

    cells = study.cells(datasets, study.methods)
    title = f"Mean test {score.name}"
    if any(cell.values("n_hidden") for cell in cells):
        title += " / mean hidden units"
    rows = "on these very rows" if study.has_claims else "on new rows too"
    note = f"A paired test finds those with † worse, {rows}. Of the others we cannot tell."
    table = wording.matrix(
        f"headline-{datasets[0].task}",
        title,
        cells,
        text,
        lambda cell: {column: cell.mean(column) for column in ("test_score", "n_hidden")},
        note if len(cells) > len(datasets) else "",
        merit=lambda cell: round(score.scale * cell.mean("test_score"), score.decimals),
    )
    return replace(table, printed=True)


def scores_section(study: StudyRuns) -> list[Part]:
    """Return a table of means for each task, and a figure of the single runs."""
    tables = [
        _scores_table(study, task)
        for task in wording.SCORES
        if study.cells(study.datasets_of(task), study.methods)
    ]
    if not tables:
        return []
    if study.is_paper_only:
        return [Heading("Scores"), *tables]
    title = "Test score and size"
    pictures = dot_plots(study, "scores", title, study.datasets, study.methods, training=False)
    return [Heading("Scores"), *tables, *pictures]


def _scores_table(study: StudyRuns, task: str) -> ReportTable:
    datasets = study.datasets_of(task)
    rows, numbers = [], []
    for dataset in datasets:
        cells = study.cells([dataset], study.methods)
        places = ranks([cell.mean("test_score") for cell in cells], ties="min")
        for place, cell in zip(places, cells, strict=True):
            rows.append(_scores_row(cell, place, study.results.clock))
            numbers.append(numbers_of(cell) | {"rank": place})
    frame = _without_blank_columns(pd.DataFrame(rows), ["Data set"] if len(datasets) == 1 else [])
    column = 1 + list(frame.columns).index("Rank") if "Rank" in frame else 0
    best = [(row, column) for row, each in enumerate(numbers) if each["rank"] == 1]
    return ReportTable(
        f"scores-{task}",
        f"Mean results on {datasets[0].label if len(datasets) == 1 else f'the {task} sets'}",
        frame,
        "In brackets: 95% confidence intervals, corrected for overlapping training sets; a single "
        "run gives none. Rank 1 is the highest mean test score, by however little.",
        pd.DataFrame(numbers),
        printed=len(study.datasets) == 1,
        bold=best if len(rows) > len(datasets) else (),
    )


def _scores_row(cell: Cell, rank: float, clock: str) -> dict[str, str]:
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
        "Weights": wording.number(cell.mean("n_weights"), 0),
        f"Fit time ({clock} s)": wording.number(cell.mean("fit_seconds"), 3),
    }


def _without_blank_columns(frame: pd.DataFrame, also: Sequence[str]) -> pd.DataFrame:
    """Drop the columns that hold no entry at all, and those named in `also`."""
    return frame.loc[:, (frame != wording.BLANK).any()].drop(columns=list(also))
