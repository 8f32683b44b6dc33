"""Paired comparisons of two methods on one data set."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.evidence import Contrast, contrast
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.report.statistics import ALPHA, holm
from pspunn.text import counted

# With fewer paired runs, a test that finds nothing says more about the study than the methods.
FEW_RUNS = 10


@dataclass(frozen=True)
class Comparison:
    """The test score of one method minus that of another, on the splits that both finished."""

    cell: Cell
    against: Cell
    case: Contrast
    adjusted_p: float

    @property
    def outcome(self) -> str:
        """How the first method stands to the second."""
        if not self.case.pairs:
            return "no pairs"
        if self.adjusted_p < ALPHA:
            return "better" if self.case.fresh.mean > 0 else "worse"
        return "too few runs to tell" if len(self.case.pairs) < FEW_RUNS else "cannot tell"

    def shown(self) -> dict[str, str]:
        """Return its entries in a table."""
        return {
            "Against": self.against.method.label,
            "Pairs": wording.out_of(len(self.case.pairs), self.case.planned),
            "Repeats won-tied-lost": str(self.case.tally),
            "Difference": self.case.shown("fresh", wording.SCORES[self.cell.dataset.task].decimals),
            "p": wording.p_value(self.case.fresh.p_value),
            "Holm's p": wording.p_value(self.adjusted_p),
            "Outcome": self.outcome,
        }

    def numbers(self) -> dict[str, Any]:
        """Return its entries in a CSV file, in the units of runs.csv."""
        scale, numbers = wording.SCORES[self.cell.dataset.task].scale, self.case.numbers()
        return {
            "against": self.against.method.name,
            **{name: numbers[name] for name in ("pairs", "planned_pairs")},
            **{name: numbers[name] / scale for name in numbers if name.startswith("difference")},
            "p": self.case.fresh.p_value,
            "holm_p": self.adjusted_p,
            "outcome": self.outcome,
            **self.case.tally._asdict(),
        }


def compare(study: StudyRuns, pairs: Sequence[tuple[Cell, Cell]]) -> list[Comparison]:
    """Test each pair, and correct the p-values as one family."""
    cases = [contrast(*pair, ("test_score",) * 2, study.results.folds) for pair in pairs]
    adjusted = holm([case.fresh.p_value for case in cases])
    return [Comparison(*pair, c, p) for pair, c, p in zip(pairs, cases, adjusted, strict=True)]


def against_reference(study: StudyRuns, cells: Sequence[Cell]) -> list[Comparison]:
    """Compare cells of one data set with its reference method."""
    reference = study.reference(cells[0].dataset) if cells else None
    if reference is None:
        return []
    return compare(study, [(cell, reference) for cell in cells if cell is not reference])


def pairs_section(study: StudyRuns) -> list[Part]:
    """Return each method against the first, and a link to all the pairs."""
    by_dataset = [study.cells([dataset], study.methods) for dataset in study.datasets]
    main = [each for cells in by_dataset for each in against_reference(study, cells)]
    if not main:
        return []
    every = [
        comparison
        for cells in by_dataset
        for comparison in compare(study, [(b, a) for a, b in itertools.combinations(cells, 2)])
    ]
    few = sum(each.outcome == "too few runs to tell" for each in main)
    parts: list[Part] = [
        Heading("Paired comparisons"),
        "Each method is compared with the study's first on the splits that both finished, by the "
        "corrected resampled t-test. A method is better or worse when Holm's p is below 0.05. "
        "Any other outcome leaves the question open: it does not show that the two are equal. "
        "The test asks about new rows; the repeats won and lost tell what happens on these ones.",
        f"In {few} of {counted(len(main), 'comparison')} there are too few runs to tell. "
        "More repeats would narrow the intervals."
        if few
        else "",
        _table("pairs", "Each method against the first", main, inline=True),
    ]
    if len(every) > len(main):
        parts.append(_table("all-pairs", "Every pair of methods", every, inline=False))
    return parts


def _table(
    name: str, title: str, comparisons: Sequence[Comparison], *, inline: bool
) -> ReportTable:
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
        "the method's minus that of the one it is set against. "
        "Its 95% interval and p are for one pair alone; Holm's p allows for all of this table's "
        "pairs on the same data set."
    )
    return ReportTable(name, title, pd.DataFrame(rows), note, pd.DataFrame(numbers), inline=inline)
