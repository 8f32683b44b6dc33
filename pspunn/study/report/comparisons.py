"""Paired comparisons of two methods on one data set. A report tests each pair once."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.statistics import ALPHA, Estimate, Tally, estimate, holm, tally
from pspunn.study.results import MethodSummary
from pspunn.text import counted

# With fewer paired runs, a test that finds nothing says more about the study than the methods.
FEW_RUNS, TOO_FEW = 10, "too few runs to tell"


@dataclass(frozen=True)
class Contrast:
    """One measurement minus another, on the splits of one data set that have both.

    Attributes
    ----------
    pairs : sequence of (float, float)
        The two measurements on each split.
    tally : Tally
        Of the repeats that have all their folds.
    same_rows : Estimate
        The mean difference on these very rows. Given the rows, repeats are independent. Where
        they are so few that the cautious `new_rows` says more, it stands in.
    new_rows : Estimate
        The mean difference on new rows from the same source, of which repeats bring none.
    alpha : float
        The level of each interval.
    """

    label: str
    pairs: Sequence[tuple[float, float]]
    planned: int
    tally: Tally
    same_rows: Estimate
    new_rows: Estimate
    alpha: float

    @property
    def means(self) -> list[float]:
        """Of the first measurement and of the second."""
        return [fmean(side) for side in zip(*self.pairs, strict=True)] or [math.nan] * 2

    @property
    def medians(self) -> list[float]:
        """Of the first measurement and of the second."""
        return [median(side) for side in zip(*self.pairs, strict=True)] or [math.nan] * 2


def contrast(
    first: Cell, second: Cell, columns: tuple[str, str], folds: int, n_cases: int = 1
) -> Contrast:
    """Set a column of `first` against one of `second`, as one of so many cases.

    Accuracies are given in percent.
    """
    scale = wording.SCORES[first.dataset.task].scale if columns[0] == "test_score" else 1
    pairs, by_repeat = [], defaultdict(list)
    for split in sorted(first.fits.keys() & second.fits.keys()):
        a, b = scale * first.fits[split][columns[0]], scale * second.fits[split][columns[1]]
        if math.isfinite(a + b):
            pairs.append((a, b))
            by_repeat[split[0]].append(a - b)
    repeats = [fmean(each) for each in by_repeat.values() if len(each) == folds]
    step, alpha = scale * first.step(columns[0]), ALPHA / n_cases
    same = estimate(repeats, step=step / folds)
    new = estimate([a - b for a, b in pairs], overlap=first.overlap, step=step)
    if not same.half_width(alpha) <= new.half_width(alpha):  # or one repeat gives none
        same = new
    planned = min(first.planned, second.planned)
    return Contrast(first.dataset.label, pairs, planned, tally(repeats), same, new, alpha)


@dataclass(frozen=True)
class Comparison:
    """The test score of one method minus that of another, on the splits that both finished."""

    cell: Cell
    against: Cell
    case: Contrast
    effect: Estimate
    adjusted_p: float

    @property
    def outcome(self) -> str:
        """How the first method stands to the second."""
        if not self.case.pairs:
            return "no pairs"
        if self.adjusted_p < ALPHA:
            return "better" if self.effect.mean > 0 else "worse"
        return TOO_FEW if len(self.case.pairs) < FEW_RUNS else "cannot tell"

    def shown(self) -> dict[str, str]:
        """Return its entries in a table."""
        decimals = wording.SCORES[self.cell.dataset.task].decimals
        return {
            "Against": self.against.method.label,
            "Pairs": wording.out_of(len(self.case.pairs), self.case.planned),
            "Repeats won-tied-lost": str(self.case.tally),
            "Difference": wording.effect(self.effect.mean, self.effect.interval(), decimals),
            "Adjusted p": wording.p_value(self.adjusted_p),
            "Outcome": self.outcome,
        }

    def numbers(self) -> dict[str, Any]:
        """Return its entries in a CSV file, in the units of runs.csv."""
        scale = wording.SCORES[self.cell.dataset.task].scale
        low, high = self.effect.interval()
        return {
            "against": self.against.method.name,
            "pairs": len(self.case.pairs),
            "planned_pairs": self.case.planned,
            "difference": self.effect.mean / scale,
            "difference_low": low / scale,
            "difference_high": high / scale,
            "p": self.effect.p_value,
            "holm_p": self.adjusted_p,
            "outcome": self.outcome,
            **self.case.tally._asdict(),
        }


class Comparisons:
    """The one test of each pair of methods on each data set, which every table then quotes.

    A p-value is adjusted within the narrowest family that was planned beforehand: over the data
    sets for a pair that a claim is about, over the methods for a pair with the study's first, and
    else over all pairs. A study of claims asks about these very rows, and any other about new ones.
    """

    def __init__(
        self, study: StudyRuns, claimed: Iterable[tuple[MethodSummary, MethodSummary]] = ()
    ) -> None:
        self._study = study
        self._tested: dict[tuple[str, frozenset[str]], tuple[int, float]] = {}  # n_cases and p
        for pair in claimed:
            cases = study.pairs_of(*pair)
            for a, b in cases:
                p = self._effect(self._contrast(a, b, len(cases))).p_value
                self._tested[_key(a, b)] = len(cases), min(p * len(cases), 1.0)
        for dataset in study.datasets:
            cells = study.cells([dataset], study.methods)
            self.against_first(cells)
            self.every_pair(cells)

    def against_first(self, cells: Sequence[Cell]) -> list[Comparison]:
        """Compare cells of one data set with the first method that has runs on it."""
        first = self._study.reference(cells[0].dataset) if cells else None
        return self.family([(cell, first) for cell in cells if first and cell is not first])

    def every_pair(self, cells: Sequence[Cell]) -> list[Comparison]:
        """Compare cells of one data set, each with those before it."""
        return self.family([(b, a) for a, b in itertools.combinations(cells, 2)])

    def family(self, pairs: Sequence[tuple[Cell, Cell]]) -> list[Comparison]:
        """Compare each pair. One that is new is adjusted over all these, by Holm's method."""
        keys = [_key(*pair) for pair in pairs]
        cases = [
            self._contrast(*pair, self._tested[key][0] if key in self._tested else 1)
            for pair, key in zip(pairs, keys, strict=True)
        ]
        adjusted = holm([self._effect(case).p_value for case in cases])
        return [
            Comparison(*pair, case, self._effect(case), self._tested.setdefault(key, (1, p))[1])
            for pair, key, case, p in zip(pairs, keys, cases, adjusted, strict=True)
        ]

    def _contrast(self, first: Cell, second: Cell, n_cases: int) -> Contrast:
        return contrast(first, second, ("test_score",) * 2, self._study.results.folds, n_cases)

    def _effect(self, case: Contrast) -> Estimate:
        return case.same_rows if self._study.has_claims else case.new_rows


def _key(first: Cell, second: Cell) -> tuple[str, frozenset[str]]:
    return first.dataset.name, frozenset([first.method.name, second.method.name])


def pairs_section(study: StudyRuns, comparisons: Comparisons) -> list[Part]:
    """Return each method against the first, and a link to all the pairs."""
    by_dataset = [study.cells([dataset], study.methods) for dataset in study.datasets]
    main = [each for cells in by_dataset for each in comparisons.against_first(cells)]
    if not main:
        return []
    every = [each for cells in by_dataset for each in comparisons.every_pair(cells)]
    if study.has_claims:
        question = "Like the claims, it asks about these very rows."
    else:
        question = "It asks about new rows, by the corrected resampled t-test."
    parts: list[Part] = [
        Heading("Paired comparisons"),
        "Each method is compared with the study's first, on the splits that both finished. A "
        f"method is better or worse if the test's adjusted p is below 0.05. {question} Any other "
        "outcome leaves the question open: it does not show that the two are equal.",
    ]
    if few := sum(each.outcome == TOO_FEW for each in main):
        parts.append(
            f"In {few} of {counted(len(main), 'comparison')} there are too few runs to tell. "
            "More repeats would narrow the intervals."
        )
    parts.append(_table("pairs", "Each method against the first", main, not study.has_claims))
    if len(every) > len(main):
        parts.append(_table("all-pairs", "Every pair of methods", every, inline=False))
    return parts


def _table(name: str, title: str, comparisons: Sequence[Comparison], inline: bool) -> ReportTable:
    rows = [
        {"Data set": each.cell.dataset.label, "Method": each.cell.method.label, **each.shown()}
        for each in comparisons
    ]
    numbers = [
        {"dataset": each.cell.dataset.name, "method": each.cell.method.name, **each.numbers()}
        for each in comparisons
    ]
    note = (
        f"The difference is in test {wording.score_names(c.cell.dataset for c in comparisons)}: "
        "the method's minus that of the one it is set against. Its 95% interval is for one pair "
        "alone. The adjusted p allows for the number of comparisons."
    )
    return ReportTable(name, title, pd.DataFrame(rows), note, pd.DataFrame(numbers), inline=inline)
