"""Searches of one fitness compared: where they end, and how far they are at any budget."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pspunn.arrays import Floats
from pspunn.report import drawing
from pspunn.report.document import Heading, Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import statistics, styles, wording
from pspunn.study.report.comparisons import contrast
from pspunn.study.report.runs import Cell, Split, StudyRuns
from pspunn.study.results import MethodSummary
from pspunn.text import counted

_DEFINING = ("max_hidden", "k", "error", "learn_structure", "fitness", "scaling")
# The share of the way to the best fitness that is left at each target: 79% down to 1%.
_TARGETS = np.logspace(-0.1, -2, 20)
_POINTS = 60  # of the anytime curve

_Rivals = Sequence[Sequence[Cell]]  # by data set, the same searches in the same order


def fitness_of(cell: Cell) -> tuple[str, ...]:
    """Return what tells one fitness from another, as far as a method's settings show."""
    is_own = cell.method.tune.keys() & set(_DEFINING)  # then it differs from fit to fit
    settings = (str(cell.params.get(key)) for key in _DEFINING)
    return cell.method.kind, cell.method.name if is_own else "", *settings


def searches_section(study: StudyRuns) -> list[Part]:
    """Return, for each fitness that several methods minimise, each against the first of them."""
    groups = defaultdict(list)
    apart: dict[str, None] = {}
    for dataset in study.datasets:
        by_fitness = defaultdict(list)
        for cell in study.cells([dataset], study.methods):
            if cell.values("final_fitness"):
                by_fitness[fitness_of(cell)].append(cell)
        for cells in by_fitness.values():
            if len(cells) > 1:
                groups[tuple(cell.method.name for cell in cells)].append(cells)
            else:
                apart[cells[0].method.label] = None
    left_out = ""
    if apart:
        left_out = f"Left out where no other method shares their fitness: {'; '.join(apart)}."
    if not groups:
        return [f"No two methods report the same fitness, so none is compared by it. {left_out}"]
    parts: list[Part] = [
        Heading("The searches compared"),
        f"Searches that minimise the same fitness are compared on the same splits. {left_out}",
    ]
    for number, rivals in enumerate(groups.values(), start=1):
        suffix = f"-{number}" if number > 1 else ""
        parts += [*_anytime(study, rivals, suffix), *_final(study, rivals, suffix)]
    return parts


def _final(study: StudyRuns, rivals: _Rivals, suffix: str) -> list[ReportTable]:
    n_cases = sum(len(cells) - 1 for cells in rivals)
    rows, numbers = [], []
    for cells in rivals:
        for cell in cells:
            case = contrast(cells[0], cell, ("final_fitness",) * 2, study.results.folds, n_cases)
            gain, (low, high) = case.same_rows.mean, case.same_rows.interval(case.alpha)
            outcome = "better" if low > 0 else "worse" if high < 0 else "cannot tell"
            if case.tally.ties == case.same_rows.n > 0:
                outcome = "the same"
            evaluations, mean, median = cell.mean("evaluations"), case.means[1], case.medians[1]
            rows.append(
                {
                    "Data set": cell.dataset.label,
                    "Method": wording.flagged(cell.method.label, cell),
                    "Evaluations": wording.number(evaluations, 0),
                    "Mean": wording.number(mean, 4),
                    "Median": wording.number(median, 4),
                }
            )
            numbers.append(
                {"dataset": cell.dataset.name, "method": cell.method.name}
                | {"evaluations": evaluations, "mean": mean, "median": median}
            )
            if cell is not cells[0]:
                rows[-1]["Repeats won-tied-lost"] = str(case.tally)
                rows[-1] |= {"Gain": wording.effect(gain, (low, high), 4), "Outcome": outcome}
                numbers[-1] |= case.tally._asdict()
                numbers[-1] |= {
                    "gain": gain,
                    "gain_low": low,
                    "gain_high": high,
                    "outcome": outcome,
                }
    note = (
        f"The gain is over {rivals[0][0].method.label}, and is positive where a search ends lower. "
        "A repeat is won by its mean over the folds. The intervals are for these very rows, and "
        "hold together with 95% confidence (Bonferroni)."
    )
    frame = pd.DataFrame(rows).fillna(wording.BLANK)
    title = "Final fitness (lower is better)"
    tests = ReportTable(f"fitness{suffix}", title, frame, note, pd.DataFrame(numbers))
    if tests.is_shown:
        return [replace(tests, printed=True)]
    means = wording.matrix(
        f"fitness-means{suffix}",
        "Mean final fitness (lower is better)",
        [cell for cells in rivals for cell in cells],
        lambda cell: wording.flagged(wording.number(cell.mean("final_fitness"), 3), cell),
        lambda cell: {"final_fitness": cell.mean("final_fitness")},
        merit=lambda cell: -round(cell.mean("final_fitness"), 3),
    )
    return [means, tests]


def _hitting_times(cells: Sequence[Cell], split: Split) -> Floats | None:
    """Return the evaluations that each search took to each target, or infinity if it never did."""
    histories = [cell.histories.get(split, pd.DataFrame()) for cell in cells]
    if not all({"evaluations", "best_fitness"} <= set(history) for history in histories):
        return None
    courses = [history["best_fitness"].to_numpy(float) for history in histories]
    seen = np.concatenate(courses)
    seen = seen[np.isfinite(seen)]
    start = cells[0].fits[split]["empty_fitness"]
    if not np.isfinite(start):
        start = seen.max(initial=-np.inf)
    if not (best := seen.min(initial=np.inf)) < start:
        return None
    targets = best + (start - best) * _TARGETS
    return np.array(
        [
            np.where(course[:, None] <= targets, history[["evaluations"]], np.inf).min(axis=0)
            for course, history in zip(courses, histories, strict=True)
        ]
    )


def _anytime(study: StudyRuns, rivals: _Rivals, suffix: str) -> list[Part]:
    """Return the share of targets reached against evaluations, and its tests at three budgets."""
    across = len(rivals) >= statistics.FEWEST_DATASETS
    samples = defaultdict(list)  # what is independent: the data sets, or else the repeats
    for place, cells in enumerate(rivals):
        for split in cells[0].histories:
            if (times := _hitting_times(cells, split)) is not None:
                samples[place if across else split[0]].append(times)
    if not samples:
        return []

    def shares(budget: float) -> Floats:
        """Return the share of targets reached, by sample and search."""
        return np.array([(np.hstack(each) <= budget).mean(axis=1) for each in samples.values()])

    methods = [cell.method for cell in rivals[0]]
    spent = [n for cells in rivals for cell in cells for n in cell.values("evaluations")]
    steps = np.geomspace(
        min(t.min() for each in samples.values() for t in each), max(spent), _POINTS
    )
    curves = pd.DataFrame(
        [shares(budget).mean(axis=0) for budget in steps],
        pd.Index(steps, name="evaluations"),
        [method.name for method in methods],
    )
    caption = (
        f"Targets reached against evaluations, on {counted(len(rivals), 'data set')}. "
        f"Each split has {len(_TARGETS)} targets between the fitness with no unit (or else the "
        "worst recorded) and the best that any search found. They leave from 79% to 1% of that "
        "gap, evenly on a logarithmic scale. A search that stops keeps its share."
    )
    numbers = curves.melt(var_name="method", value_name="share", ignore_index=False).reset_index()
    budgets = [float(f"{max(spent) / part:.2g}") for part in (100, 10)] + [max(spent)]
    return [
        Picture(f"anytime{suffix}", caption, partial(_draw, study, methods, curves), numbers),
        _budgets_table(f"anytime{suffix}", methods, {b: shares(b) for b in budgets}, across),
    ]


def _budgets_table(
    name: str, methods: Sequence[MethodSummary], shares: dict[float, Floats], across: bool
) -> ReportTable:
    numbers = []
    for budget, by_sample in shares.items():
        for method, own in zip(methods, by_sample.T, strict=True):
            numbers.append({"method": method.name, "evaluations": budget, "share": own.mean()})
            if method is not methods[0]:
                gains = own - by_sample[:, 0]
                if across:
                    leaning, p = statistics.signed_rank(gains)
                else:
                    effect = statistics.estimate(gains.tolist(), step=1 / len(_TARGETS))
                    leaning, p = effect.mean, effect.p_value
                numbers[-1] |= {"p": p, "outcome": "better" if leaning > 0 else "worse"}
    table = pd.DataFrame(numbers)
    tested = table["outcome"].notna()
    table.loc[tested, "holm_p"] = statistics.holm(table.loc[tested, "p"])
    table.loc[tested & ~(table["holm_p"] < statistics.ALPHA), "outcome"] = "cannot tell"

    frame, bold = pd.DataFrame({"Search": [method.label for method in methods]}), set()
    for column, (budget, rows) in enumerate(table.groupby("evaluations"), start=1):
        percent = (100 * rows["share"]).round().astype(int).to_numpy()
        marks = rows["outcome"].map({"better": " (better)", "worse": " (worse)"}).fillna("")
        frame[f"{budget:,.0f} evaluations"] = [
            f"{n}{m}" for n, m in zip(percent, marks, strict=True)
        ]
        bold |= {(row, column) for row, n in enumerate(percent) if 0 < n == percent.max()}
    test = "the signed-rank test over data sets" if across else "Student's test over repeats"
    note = (
        f"The best is in bold. A search is marked if it is better or worse than {methods[0].label} "
        f"by {test}, with Holm's correction over this table. Otherwise we cannot tell."
    )
    title = "Targets reached (%) within each budget"
    return ReportTable(name, title, frame, note, table, printed=True, bold=bold)


def _draw(study: StudyRuns, methods: Sequence[MethodSummary], curves: pd.DataFrame) -> Figure:
    figure, grid = new_figure(size=(7.2, 3.4))
    axes, legend = grid[0, 0], []
    for place, method in enumerate(methods):
        style = styles.style_of(study, method).style(markersize=5, linewidth=1.3)
        axes.plot(100 * curves[method.name], markevery=(place % 10, 10), **style)
        legend.append((method.label, style))
    axes.set(xscale="log", xlabel="Evaluations", ylabel="Targets reached (%)", ylim=(-2, 102))
    axes.grid(color=drawing.GRID_COLOUR)
    drawing.add_legend(figure, legend)
    return figure
