"""What a mean score hides: empty fits, neglected classes, sizes, tuned values and true units."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.measuring import EXPONENT_TOLERANCE, RMSE_TOLERANCE
from pspunn.study.report import wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.results import TUNED_PREFIX
from pspunn.text import counted

_FITNESS_PARTS = {
    "fitness_error": "Error",
    "fitness_penalty": "Penalty",
    "final_fitness": "Fitness",
    "empty_fitness": "Fitness with no unit",
}
_MOST_NAMED = 3  # data sets, and methods, in the sentence on empty fits
_MOST_ROWS_IN_VIEW = 20


def empty_fits(study: StudyRuns) -> str:
    """Say how many fits are no better than a network with no unit, and whose they are."""
    cells = [c for c in study.cells(study.datasets, study.methods) if c.values("empty_fitness")]
    if not cells:
        return ""
    clauses = []
    for method in study.methods:
        own = sorted((c for c in cells if c.method is method), key=lambda cell: -cell.n_empty)
        if worst := [
            f"{c.n_empty} of {len(c.fits)} on {c.dataset.label}" for c in own if c.n_empty
        ]:
            total = f"{sum(c.n_empty for c in own)} of {sum(len(c.fits) for c in own)}"
            where = ", ".join(worst[:_MOST_NAMED]) + (", ..." if worst[_MOST_NAMED:] else "")
            clauses.append(f"{total} for {method.label} ({where})")
    if not clauses:
        return "Every search ended at a better fitness than that of a network with no unit."
    if more := clauses[_MOST_NAMED:]:
        clauses[_MOST_NAMED:] = [f"some for {counted(len(more), 'further method')}"]
    return f"But some ended no better than a network with no unit: {wording.series(clauses)}."


def diagnostics_section(study: StudyRuns) -> list[Part]:
    """Return the tables for which the runs have the measurements."""
    tables = [*_fitness_parts(study), *_recalls(study), *_weights(study), *_tuned(study)]
    return [Heading("Diagnostics"), *tables] if tables else []


def _fitness_parts(study: StudyRuns) -> list[ReportTable]:
    cells = [c for c in study.cells(study.datasets, study.methods) if c.values("empty_fitness")]
    if not cells:
        return []
    every = _fitness_table("fitness-parts", "The fitness and its parts", cells)
    empty = [cell for cell in cells if cell.n_empty]
    if every.inline or not empty:
        return [every]
    return [_fitness_table("empty", "Where fits are no better than empty", empty), every]


def _fitness_table(name: str, title: str, cells: Sequence[Cell]) -> ReportTable:
    rows, numbers = [], []
    for cell in cells:
        means = {column: cell.mean(column) for column in _FITNESS_PARTS}
        no_unit = cell.values("n_hidden").count(0)
        rows.append(
            {"Data set": cell.dataset.label, "Method": cell.method.label}
            | {_FITNESS_PARTS[column]: wording.number(mean, 3) for column, mean in means.items()}
            | {"Empty fits": str(no_unit)}
            | {"Empty or no better": f"{cell.n_empty} of {len(cell.fits)}"}
        )
        counts = {"runs": len(cell.fits), "empty": no_unit, "empty_or_no_better": cell.n_empty}
        numbers.append({"dataset": cell.dataset.name, "method": cell.method.name} | means | counts)
    note = (
        "Means on the training rows. The fitness is the error plus the penalty for size, and lower "
        "is better. An empty fit has no unit, and predicts the same for every row. A network of "
        "fixed size pays no penalty."
    )
    inline = len(rows) <= _MOST_ROWS_IN_VIEW
    return ReportTable(name, title, pd.DataFrame(rows), note, pd.DataFrame(numbers), inline=inline)


def _recalls(study: StudyRuns) -> list[ReportTable]:
    datasets = [dataset for dataset in study.datasets if dataset.class_counts]
    methods = [method for method in study.methods if study.cells(datasets, [method])]
    rows, numbers = [], []
    for dataset in datasets:
        means = [_mean_recalls(study.cell(dataset, method)) for method in methods]
        for place, (label, count) in enumerate(dataset.class_counts.items()):
            recalls = [mean.get(place, math.nan) for mean in means]
            shown = (wording.number(100 * recall, 0) for recall in recalls)
            rows.append([dataset.label, label, str(count), *shown])
            numbers += [
                (dataset.name, method.name, label, count, recall)
                for method, recall in zip(methods, recalls, strict=True)
            ]
    if not numbers:
        return []
    return [
        ReportTable(
            "recall",
            "Recall (%) by class",
            pd.DataFrame(rows, columns=["Data set", "Class", "Rows", *(m.label for m in methods)]),
            "The share of a class's test rows that were given that class, as a mean over runs.",
            pd.DataFrame(numbers, columns=["dataset", "method", "class", "rows", "recall"]),
            inline=len(rows) <= _MOST_ROWS_IN_VIEW,
        )
    ]


def _mean_recalls(cell: Cell) -> pd.Series:
    each = [text.split() for text in cell.recorded("test_recalls")]
    return pd.DataFrame(each, dtype=float).mean()


def _weights(study: StudyRuns) -> list[ReportTable]:
    cells = [c for c in study.cells(study.datasets, study.methods) if c.values("n_weights")]
    note = "Every fitted number that is not zero: exponents, weights and biases."
    if any(cell.method.kind == "cascade" for cell in cells):
        note += " Cascade-Correlation's inputs also reach its outputs, so its units say little."
    table = wording.matrix(
        "weights",
        "Mean number of weights",
        cells,
        lambda cell: wording.number(cell.mean("n_weights"), 0),
        lambda cell: {"n_weights": cell.mean("n_weights")},
        note,
    )
    return [table] if cells else []


def _tuned(study: StudyRuns) -> list[ReportTable]:
    def choices(cell: Cell) -> str:
        columns = (cell.recorded(TUNED_PREFIX + name) for name in cell.method.tune)
        counts = Counter("/".join(map(_value, each)) for each in zip(*columns, strict=False))
        return ", ".join(f"{setting} ({n})" for setting, n in counts.most_common())

    methods = [method for method in study.methods if method.tune]
    cells = [cell for cell in study.cells(study.datasets, methods) if cell.fits]
    tuned = "; ".join(f"{'/'.join(method.tune)} for “{method.label}”" for method in methods)
    note = (
        f"Each fit chose by {study.results.inner_folds}-fold cross-validation on its training "
        f"rows. In brackets: the number of fits that chose a value. The parameter is {tuned}."
    )
    title = "The values that tuning chose"
    table = wording.matrix("tuned", title, cells, choices, lambda c: {"chosen": choices(c)}, note)
    return [table] if cells else []


def _value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def functions_section(study: StudyRuns) -> list[Part]:
    """Return how near each method came to each known function."""
    cells = [c for c in study.cells(study.datasets, study.methods) if c.recorded("inside_rmse")]
    if not cells:
        return []
    parts: list[Part] = [Heading("The known functions")]
    if with_units := [cell for cell in cells if cell.values("recovered")]:
        parts.append(
            wording.matrix(
                "recovered",
                "Fits that recovered the true units",
                with_units,
                lambda cell: f"{sum(cell.values('recovered')):.0f} of {len(cell.fits)}",
                lambda cell: {"recovered": sum(cell.values("recovered"))},
                f"Such a fit has the true units and no other, with every exponent within "
                f"{EXPONENT_TOLERANCE} of the truth, and an RMSE inside the range of at most "
                f"{RMSE_TOLERANCE:.0%} of the function's standard deviation.",
                merit=lambda cell: cell.mean("recovered") or math.nan,
            )
        )
    return [*parts, _rmse(cells, "inside"), _rmse(cells, "beyond")]


def _rmse(cells: Sequence[Cell], where: str) -> ReportTable:
    def rmse(cell: Cell) -> float:
        return median(cell.recorded(f"{where}_rmse"))  # which may be infinite

    note = "The median over runs, against the function without noise, on new rows."
    if where == "beyond":
        note += " Their range is half as wide again, and each has an input outside the old one."
    return wording.matrix(
        f"rmse-{where}",
        f"RMSE {where} the training range",
        cells,
        lambda cell: wording.flagged(f"{rmse(cell):.2g}", cell),
        lambda cell: {"median_rmse": rmse(cell)},
        note,
        merit=lambda cell: -float(f"{rmse(cell):.2g}"),
    )
