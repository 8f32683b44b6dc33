"""Numbers and counts, as a report writes them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pspunn.study.report.runs import Cell
from pspunn.study.report.statistics import Estimate
from pspunn.study.results import DatasetSummary

BLANK = "n/a"
_MOST_SHORTFALLS_NAMED = 4


@dataclass(frozen=True)
class Score:
    """How a task's score is shown: multiplied by `scale`, and never below `lowest`."""

    name: str
    scale: float
    decimals: int
    lowest: float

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
    "classification": Score("accuracy (%)", 100, 1, 0.0),
    "regression": Score("R²", 1, 3, -math.inf),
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
    """Write words that have no comma as "a, b and c"."""
    return " and ".join(", ".join(words).rsplit(", ", 1))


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


def score_and_size(cell: Cell) -> str:
    """Write the mean test score and, if the model has any, the mean number of hidden units."""
    shown = SCORES[cell.dataset.task].text(cell.mean("test_score"))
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
