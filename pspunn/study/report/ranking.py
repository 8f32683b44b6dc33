"""Methods ranked across data sets: Friedman's test, Nemenyi's test and its diagram."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from pspunn.report import drawing
from pspunn.report.document import Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import statistics, styles, wording
from pspunn.study.report.runs import StudyRuns, across_sets
from pspunn.study.results import DatasetSummary, MethodSummary

_FEWEST_WINS_THAT_TELL = 6  # a clean sweep of five has p = 0.0625


def rankings(study: StudyRuns) -> list[Part]:
    """Return the ranking for each task that has several methods and enough data sets."""
    return [part for task in wording.SCORES for part in _rank_task(study, task)]


def _rank_task(study: StudyRuns, task: str) -> list[Part]:
    planned = study.datasets_of(task)
    able = [method for method in study.methods if study.cells(planned, [method])]
    if len(planned) < statistics.FEWEST_DATASETS or len(able) < 2:
        return []
    datasets = [each for each in planned if any(cell.fits for cell in study.cells([each], able))]
    methods = [m for m in able if all(study.cell(each, m).fits for each in datasets)]
    absent = [each.label for each in planned if each not in datasets]
    absent += [method.label for method in able if method not in methods]
    left_out = f"Left out for want of finished runs: {', '.join(absent)}." if absent else ""
    if len(datasets) < statistics.FEWEST_DATASETS or len(methods) < 2:
        return [f"There are too few results to rank methods across the {task} sets. {left_out}"]

    ranked = statistics.ranks(
        [[study.cell(each, method).mean("test_score") for method in methods] for each in datasets]
    )
    order = np.argsort(ranked.mean(axis=0), kind="stable")
    methods, ranked = [methods[index] for index in order], ranked[:, order]
    mean_ranks = ranked.mean(axis=0)
    shortfall = f"{left_out} {wording.shortfall(study.cells(datasets, methods))}".strip()
    frame = _means(study, datasets, methods, mean_ranks)
    finding, pictures = "", []
    if not study.has_claims:  # the claims have their own test across data sets
        if len(methods) == 2:
            (finding, differ), gap = _sign_test(methods, ranked), 0.0
        else:
            gap = statistics.critical_difference(len(methods), len(datasets))
            finding, differ = _friedman(ranked, gap)
            groups = statistics.inseparable_groups(mean_ranks, gap if differ else np.inf)
            numbers = {"method": [method.name for method in methods], "mean_rank": mean_ranks}
            pictures.append(
                Picture(
                    f"critical-difference-{task}",
                    "Critical-difference diagram. A bar joins methods that the tests cannot "
                    "separate.",
                    partial(_draw_diagram, study, methods, mean_ranks, gap, groups, shortfall),
                    pd.DataFrame(numbers).assign(critical_difference=gap),
                )
            )
        outcomes = [
            "worse" if differ and behind > gap else "cannot tell" if behind else "best rank"
            for behind in mean_ranks - mean_ranks[0]
        ]
        frame.insert(2, "Against the best", outcomes)
    title = f"The methods across {len(datasets)} {task} sets"
    note = f"Rank 1 is the best test score on a data set. {finding} {shortfall}"
    note = " ".join(note.split())
    table = ReportTable(f"ranks-{task}", title, frame, note, printed=True, bold=[(0, 1)])
    return [table, *pictures]


def _means(
    study: StudyRuns,
    datasets: Sequence[DatasetSummary],
    methods: Sequence[MethodSummary],
    mean_ranks: NDArray[np.float64],
) -> pd.DataFrame:
    score, rows = wording.SCORES[datasets[0].task], []
    for method, rank in zip(methods, mean_ranks, strict=True):
        mean = partial(across_sets, study.cells(datasets, [method]))
        rows.append(
            {
                "Method": method.label,
                "Mean rank": f"{rank:.2f}",
                f"{score.centre.capitalize()} test {score.name}": score.text(mean("test_score")),
                "Hidden units": wording.number(mean("n_hidden"), 1),
                "Weights": wording.number(mean("n_weights"), 0),
                f"Fit time ({study.results.clock} s)": wording.number(mean("fit_seconds"), 2),
            }
        )
    frame = pd.DataFrame(rows)
    return frame.loc[:, (frame != wording.BLANK).any()]


def _friedman(ranked: NDArray[np.float64], gap: float) -> tuple[str, bool]:
    statistic, p = statistics.friedman(ranked)
    finding = (
        f"Friedman's test gives a chi-square of {statistic:.2f} with {ranked.shape[1] - 1} degrees "
        f"of freedom (p: {wording.p_value(p)})."
    )
    if p < statistics.ALPHA:
        return f"{finding} Nemenyi's test separates mean ranks more than {gap:.2f} apart.", True
    return f"{finding} These data sets are too few, or too mixed, to tell any two apart.", False


def _sign_test(methods: Sequence[MethodSummary], ranked: NDArray[np.float64]) -> tuple[str, bool]:
    wins, losses = (int(n) for n in (ranked == 1).sum(axis=0))
    p = statistics.sign_test(wins, losses)
    finding = (
        f"With two methods, the exact sign test stands in for Friedman's. Of {len(ranked)} data "
        f"sets, {methods[0].label} wins {wins} and {methods[1].label} wins {losses} "
        f"(p: {wording.p_value(p)})."
    )
    if wins + losses < _FEWEST_WINS_THAT_TELL:
        finding += " These are too few to tell: even a clean sweep would not be significant."
    return finding, p < statistics.ALPHA


def _draw_diagram(
    study: StudyRuns,
    methods: Sequence[MethodSummary],
    mean_ranks: NDArray[np.float64],
    gap: float,
    groups: Sequence[tuple[int, int]],
    note: str,
) -> Figure:
    n = len(methods)
    labels = [
        f"{drawing.label(method.label)} ({rank:.2f})"
        for method, rank in zip(methods, mean_ranks, strict=True)
    ]
    # Vertical distances are in inches, measured down from the axis of ranks.
    pitch = 0.3 + 0.16 * max(label.count("\n") for label in labels)
    first_label = 0.35 + 0.12 * len(groups)
    bottom = first_label + pitch * ((n + 1) // 2) + 0.25
    figure, grid = new_figure(size=(8.5, bottom + 0.7))
    axes = grid[0, 0]
    right = max(n, 1 + gap)
    margin = 0.04 * (right - 1)
    for place, (method, rank) in enumerate(zip(methods, mean_ranks, strict=True)):
        on_left = place < (n + 1) // 2
        depth = first_label + pitch * (place if on_left else n - 1 - place)
        edge = 1 - margin if on_left else right + margin
        style = styles.style_of(study, method).style(markevery=[2], clip_on=False)
        axes.plot([rank, rank, edge], [0, depth, depth], **style)
        axes.annotate(
            labels[place],
            (edge, depth),
            xytext=(-7 if on_left else 7, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            annotation_clip=False,
        )
    for level, (first, last) in enumerate(groups):
        ends = [mean_ranks[first] - margin / 5, mean_ranks[last] + margin / 5]
        axes.plot(ends, [0.16 + 0.12 * level] * 2, color="black", linewidth=3.5)
    axes.plot([1, 1 + gap], [bottom - 0.05] * 2, "|-", color="black", linewidth=1)
    axes.text(1, bottom - 0.13, f"Critical difference: {gap:.2f}", size="small")
    axes.set(xlim=(1 - margin, right + margin), ylim=(bottom, 0), yticks=[])
    ticks = MaxNLocator(10, integer=True).tick_values(1, n)
    axes.set_xticks([1, *(tick for tick in ticks if 1 < tick <= n)])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, n))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("Mean rank (1 is best)")
    drawing.add_footnote(figure, note)
    return figure
