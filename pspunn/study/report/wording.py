"""Numbers, counts and tables of methods by data sets, as a report writes them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pspunn.report.document import ReportTable
from pspunn.study.report.runs import Cell
from pspunn.study.report.statistics import Estimate
from pspunn.study.results import DatasetSummary

BLANK = "n/a"
_MOST_SHORTFALLS_NAMED = 4


@dataclass(frozen=True)
class Score:
    """How a task's score is shown: multiplied by `scale`, and never below `lowest`.

    `centre` names what `runs.across_sets` takes of it.
    """

    name: str
    scale: float
    decimals: int
    lowest: float
    centre: str

    def text(self, value: float) -> str:
        """Write a score."""
        return number(value * self.scale, self.decimals)

    def ends(self, score: Estimate) -> tuple[float, float]:
        """Return a mean score's interval, cut to the values that a score can take."""
        low, high = score.interval()
        return max(low, self.lowest), min(high, 1.0)

    def with_interval(self, score: Estimate) -> str:
        """Write a mean score and its interval."""
        if score.n < 2:
            return self.text(score.mean)
        low, high = self.ends(score)
        return f"{self.text(score.mean)} ({self.text(low)}, {self.text(high)})"


SCORES = {
    "classification": Score("accuracy (%)", 100, 1, 0.0, "mean"),
    "regression": Score("R²", 1, 3, -math.inf, "median"),
}


def score_names(datasets: Iterable[DatasetSummary]) -> str:
    """Name the scores of these data sets."""
    return " or ".join(dict.fromkeys(SCORES[dataset.task].name for dataset in datasets))


def number(value: float, decimals: int, sign: str = "") -> str:
    """Write a number, with an exponent if it is huge."""
    if math.isnan(value):
        return BLANK
    return f"{value:{sign}.2e}" if abs(value) >= 1e6 else f"{value:{sign}z.{decimals}f}"


def effect(
    mean: float, ends: tuple[float, float], decimals: int, limits: Sequence[float] = (0.0,)
) -> str:
    """Write a difference and its interval, with enough digits to tell its ends from `limits`."""
    if math.isnan(ends[0]):
        return number(mean, decimals, "+")
    while decimals < 8 and any(
        end != limit and round(end, decimals) == limit for end in ends for limit in limits
    ):
        decimals += 1
    return "{} ({}, {})".format(*(number(value, decimals, "+") for value in (mean, *ends)))


def p_value(value: float) -> str:
    """Write a p-value."""
    return "< 0.001" if value < 0.001 else number(value, 3)


def series(words: Iterable[str]) -> str:
    """Write words as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def out_of(n: int, planned: int) -> str:
    """Write a number of runs, and the number planned if that is more."""
    return f"{n} of {planned}" if n < planned else str(n)


def flagged(shown: str, cell: Cell) -> str:
    """Add to a table's entry the number of runs behind it, if some are absent."""
    if not cell.planned:
        return BLANK
    if not cell.fits:
        return "failed"
    if not cell.problems or shown == BLANK:
        return shown
    return f"{shown} ({len(cell.fits)} of {cell.planned} runs)"


def score_and_size(cell: Cell, mark: str = "") -> str:
    """Write the mean test score and, if the model has any, the mean number of hidden units."""
    shown = SCORES[cell.dataset.task].text(cell.mean("test_score")) + mark
    if cell.values("n_hidden"):
        shown += f" / {cell.mean('n_hidden'):.1f}"
    return flagged(shown, cell)


def shortfall(cells: Iterable[Cell], *, of_histories: bool = False) -> str:
    """Return a sentence that names the cells with absent runs, or nothing if there are none."""
    short = [
        f"{cell.method.label} on {cell.dataset.label} has {n} of {cell.planned}"
        for cell in cells
        if (n := len(cell.histories if of_histories else cell.fits)) < cell.planned
    ]
    if len(short) > _MOST_SHORTFALLS_NAMED:
        short[_MOST_SHORTFALLS_NAMED:] = [f"and {len(short) - _MOST_SHORTFALLS_NAMED} more"]
    return f"Fewer runs than planned: {'; '.join(short)}." if short else ""


def matrix(
    name: str,
    title: str,
    cells: Sequence[Cell],
    text: Callable[[Cell], str],
    numbers: Callable[[Cell], Mapping[str, Any]],
    note: str = "",
    merit: Callable[[Cell], float] | None = None,
) -> ReportTable:
    """Return a table of methods by data sets, whose longer side runs down the page.

    On each data set, the cells of the highest `merit` are in bold.
    """
    labels = {
        "Data set": list(dict.fromkeys(cell.dataset.label for cell in cells)),
        "Method": list(dict.fromkeys(cell.method.label for cell in cells)),
    }
    down, along = labels if len(labels["Data set"]) > len(labels["Method"]) else reversed(labels)
    rows = [[label, *[BLANK] * len(labels[along])] for label in labels[down]]
    merits = [merit(cell) if merit else math.nan for cell in cells]
    best = pd.Series(merits).groupby([cell.dataset.name for cell in cells]).max()
    bold = set()
    for cell, own in zip(cells, merits, strict=True):
        place = {"Data set": cell.dataset.label, "Method": cell.method.label}
        row, column = labels[down].index(place[down]), 1 + labels[along].index(place[along])
        rows[row][column] = text(cell)
        if own == best[cell.dataset.name] and len(labels["Method"]) > 1:
            bold.add((row, column))
    plain = pd.DataFrame(
        {"dataset": cell.dataset.name, "method": cell.method.name}
        | {"runs": len(cell.fits), "planned_runs": cell.planned, **numbers(cell)}
        for cell in cells
    )
    note = f"The best on each data set is in bold. {note}".strip() if bold else note
    frame = pd.DataFrame(rows, columns=[down, *labels[along]])
    return ReportTable(name, title, frame, note, plain, bold=bold)
