"""Searches of one fitness compared: which ends lower, and whether its networks predict better."""

from collections.abc import Sequence

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.evidence import FAILS, HOLDS, OPEN, contrast
from pspunn.study.report.runs import Cell, StudyRuns

_DEFINING = ("max_hidden", "k", "error", "learn_structure", "fitness")


def share_a_fitness(first: Cell, second: Cell) -> bool:
    """Tell whether two methods minimise the same thing, as far as their settings show."""
    alike = all(first.params.get(key) == second.params.get(key) for key in _DEFINING)
    return alike and first.method.kind == second.method.kind


def fitness_section(study: StudyRuns) -> list[Part]:
    """Return each search against the study's first, by final fitness and by test score."""
    groups = []
    apart: dict[str, None] = {}
    for dataset in study.datasets:
        cells = [c for c in study.cells([dataset], study.methods) if c.values("final_fitness")]
        groups.append([cell for cell in cells if share_a_fitness(cell, cells[0])])
        apart |= {cell.method.label: None for cell in cells if cell not in groups[-1]}
    groups = [cells for cells in groups if len(cells) > 1]
    left_out = f"Left out, since they minimise another fitness: {', '.join(apart)}." * bool(apart)
    if not groups:
        return [f"No two methods report the same fitness, so none is compared by it. {left_out}"]
    return [
        Heading("The searches compared"),
        "Each search is set against the first, on the same splits. The intervals speak of these "
        f"very data sets, and not of new rows. {left_out}".strip(),
        _table(study, groups, "final_fitness"),
        _table(study, groups, "test_score"),
    ]


def _table(study: StudyRuns, groups: Sequence[Sequence[Cell]], column: str) -> ReportTable:
    of_fitness = column == "final_fitness"
    n_cases = sum(len(cells) - 1 for cells in groups)
    rows, numbers = [], []
    for cells in groups:
        decimals = 4 if of_fitness else wording.SCORES[cells[0].dataset.task].decimals
        for cell in cells:
            # Either way, a positive difference is in this cell's favour.
            pair = (cells[0], cell) if of_fitness else (cell, cells[0])
            case = contrast(*pair, (column, column), study.results.folds, n_cases)
            mean, median = case.means[of_fitness], case.medians[of_fitness]
            outcome = {HOLDS: "better", FAILS: "worse", OPEN: OPEN}[case.verdict()]
            if case.here.n and case.tally.ties == case.here.n:
                outcome = "the same"
            versus = {
                "Repeats won-tied-lost": str(case.tally),
                "Gain": case.shown("here", decimals),
                "Outcome": outcome,
            }
            row = {
                "Data set": cell.dataset.label,
                "Method": wording.flagged(cell.method.label, cell),
                "Evaluations": wording.number(cell.mean("evaluations"), 0),
                "Mean": wording.number(mean, decimals),
                "Median": wording.number(median, decimals),
            }
            plain = {"dataset": cell.dataset.name, "method": cell.method.name}
            means = {"evaluations": cell.mean("evaluations"), "mean": mean, "median": median}
            numbers.append(plain | means)
            rows.append(
                row | (dict.fromkeys(versus, wording.BLANK) if cell is cells[0] else versus)
            )
            if cell is not cells[0]:
                low, high = case.here.interval(case.alpha)
                gain = {"gain": case.here.mean, "gain_low": low, "gain_high": high}
                numbers[-1] |= case.tally._asdict() | gain | {"outcome": outcome}
    note = (
        f"The gain is over {groups[0][0].method.label}, and is positive where a search does "
        "better. A repeat is won by its mean over the folds. The intervals hold together with 95% "
        "confidence (Bonferroni)."
    )
    frame, plain_frame = pd.DataFrame(rows), pd.DataFrame(numbers)
    if of_fitness:
        title = "Final fitness (lower is better)"
        return ReportTable("fitness", title, frame, note, plain_frame, printed=True)
    title = f"Test {wording.score_names(c[0].dataset for c in groups)} of the networks found"
    return ReportTable(
        "fitness-scores", title, frame.drop(columns="Evaluations"), note, plain_frame
    )
