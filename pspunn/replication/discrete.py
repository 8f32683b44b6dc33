"""Binary and hardlim PSO on the discrete problem: Figure 3, and claim 1 in its three parts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pspunn.replication.claims import FAILS, HOLDS, OPEN, in_every_case, verdict
from pspunn.report import drawing
from pspunn.report.document import Heading, Part, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import wording
from pspunn.study.report.statistics import ALPHA, estimate, sign_test, tally
from pspunn.text import counted

MARGIN = 0.01  # of fitness, within which two optimisers count as alike
_SMALLEST_STEP = 1e-4  # of De Jong's function when it is coded in hundredths

USUAL_INERTIA = {"binary": "constant", "hardlim": "falling"}
USUAL_READING = "hardlim falling, binary at 1"
_INERTIAS = {  # of hardlim PSO, and of binary PSO
    USUAL_READING: ("falling", "constant"),
    "both falling": ("falling", "falling"),
    "both at 1": ("constant", "constant"),
}
STATEMENTS = {
    "1a": ("Hardlim PSO handles the discrete problem: it beats random guessing", "velocity limits"),
    "1b": ("Hardlim PSO's velocity limit does not matter", "pairs of limits"),
    "1c": ("Hardlim PSO does as well as binary PSO (more than the paper says)", "velocity limits"),
}
_RULE = (
    "The paper says that hardlim PSO handles the problem effectively (1a), and that its velocity "
    "limit has no influence (1b). We take 1a to hold if it ends below random guessing, at an equal "
    "budget, in more runs than it ends above, by the sign test. Two limits, or for 1c two "
    f"optimisers, are alike if the interval of their mean difference lies within {MARGIN} of 0. "
    "Failing that, 1b does not hold if the sign test tells the two limits apart, and 1c does not "
    "hold if none of the interval is that near 0. Runs are paired and independent, and each claim "
    "is corrected over its cases (Bonferroni)."
)


@dataclass(frozen=True)
class Optimiser:
    """An optimiser at one velocity limit, and its best values by iteration (rows) and run."""

    kind: str
    velocity_limit: float
    inertia: str
    best_values: pd.DataFrame

    @property
    def label(self) -> str:
        """Its name in a figure, where each kind has one inertia."""
        return f"{self.kind.capitalize()} PSO, limit {self.velocity_limit:g}"

    @property
    def full_label(self) -> str:
        """Its name in tables."""
        inertia = "falling inertia" if self.inertia == "falling" else "inertia 1"
        return "Random guessing" if self.kind == "random" else f"{self.label}, {inertia}"

    @property
    def final(self) -> pd.Series:
        """The last best value of each run."""
        return self.best_values.iloc[-1]


def optimisers(discrete: pd.DataFrame | None) -> list[Optimiser]:
    """Split the discrete runs by optimiser and velocity limit, with binary PSO first."""
    if discrete is None:
        return []
    if "inertia" not in discrete:  # release 0.1.0
        discrete = discrete.assign(inertia=discrete["optimiser"].map(USUAL_INERTIA))
    return [
        Optimiser(
            kind, limit, inertia, runs.pivot(index="iteration", columns="run", values="best_value")
        )
        for (kind, inertia, limit), runs in discrete.groupby(
            ["optimiser", "inertia", "velocity_limit"]
        )
    ]


@dataclass(frozen=True)
class DiscreteFinding:
    """A part of claim 1 under one reading. Each case is a row of numbers, with its verdict."""

    number: str
    reading: str
    cases: Sequence[dict[str, Any]]

    @property
    def statement(self) -> str:
        """The claim."""
        return STATEMENTS[self.number][0]

    @property
    def overall(self) -> str:
        """The verdict on all cases together."""
        return in_every_case([case["verdict"] for case in self.cases])

    @property
    def in_words(self) -> str:
        """The verdict, with the number of cases that have it."""
        n = sum(case["verdict"] == self.overall for case in self.cases)
        return f"{self.overall} for {n} of {len(self.cases)} {STATEMENTS[self.number][1]}"


def judge(discrete: pd.DataFrame | None) -> list[DiscreteFinding]:
    """Return each part of the claim under each reading for which there are runs."""
    found, findings = optimisers(discrete), []
    for reading, (ours, theirs) in _INERTIAS.items():
        hardlim = [each for each in found if (each.kind, each.inertia) == ("hardlim", ours)]
        binary = [each for each in found if (each.kind, each.inertia) == ("binary", theirs)]
        guessing = [each for each in found if each.kind == "random"]
        rivals = {
            "1a": list(itertools.product(hardlim, guessing)),
            "1b": list(itertools.combinations(hardlim, 2)),
            "1c": list(itertools.product(hardlim, binary)),
        }
        findings += [
            DiscreteFinding(number, reading, [_case(number, a, b, len(pairs)) for a, b in pairs])
            for number, pairs in rivals.items()
            if pairs and binary
        ]
    return findings


def _case(number: str, first: Optimiser, second: Optimiser, n_cases: int) -> dict[str, Any]:
    differences = (first.final - second.final).dropna()
    effect, counts = estimate(differences.tolist()), tally(-differences)  # lower is better
    ends, p = effect.interval(ALPHA / n_cases), sign_test(counts.wins, counts.losses)
    differ, outcome = p < ALPHA / n_cases, verdict(*ends, MARGIN)
    if number == "1a":
        outcome = OPEN if not differ else HOLDS if counts.wins > counts.losses else FAILS
    elif number == "1b" and outcome == OPEN and differ:
        outcome = FAILS
    return {
        "first": first.full_label,
        "second": second.full_label,
        **counts._asdict(),
        "sign_test_p": p,
        "difference": effect.mean,
        "difference_low": ends[0],
        "difference_high": ends[1],
        "verdict": outcome,
    }


def discrete_section(
    discrete: pd.DataFrame | None, findings: Sequence[DiscreteFinding]
) -> list[Part]:
    """Return the verdicts under each reading, where each optimiser ends, and every case."""
    if not findings:
        return []
    verdicts: dict[str, dict[str, str]] = {}
    for each in findings:
        row = verdicts.setdefault(each.number, {"Claim": f"({each.number}) {each.statement}"})
        row[each.reading.capitalize()] = each.in_words
    frame = pd.DataFrame(verdicts.values())
    return [
        Heading("Claim 1 and the inertia", 3),
        _RULE,
        ReportTable("inertia", "Claim 1 under each reading", frame, inline=frame.shape[1] > 2),
        _endings(optimisers(discrete)),
        _cases(findings),
    ]


def _endings(found: Sequence[Optimiser]) -> ReportTable:
    numbers = pd.DataFrame(
        (each.full_label, each.final.mean(), each.final.median(), (each.final <= MARGIN).mean())
        for each in found
    ).set_axis(["optimiser", "mean", "median", "share_solved"], axis=1)
    rows = [
        [label, f"{mean:.5f}", f"{median:.5f}", f"{100 * solved:.1f}"]
        for label, mean, median, solved in numbers.itertuples(index=False)
    ]
    return ReportTable(
        "discrete",
        f"Final best fitness over {counted(len(found[0].final), 'run')}",
        pd.DataFrame(rows, columns=["Optimiser", "Mean", "Median", f"At most {MARGIN} (%)"]),
        "The optimum is 0. A mean far above the median comes from a few runs that stall.",
        numbers,
    )


def _cases(findings: Sequence[DiscreteFinding]) -> ReportTable:
    cases: list[dict[str, Any]] = [
        {"claim": f.number, "inertia": f.reading} | case for f in findings for case in f.cases
    ]
    rows = [
        {
            **{key.capitalize(): case[key] for key in ("claim", "inertia", "first", "second")},
            "Runs won-tied-lost": "{wins}-{ties}-{losses}".format(**case),
            "Sign test's p": wording.p_value(case["sign_test_p"]),
            "Difference": wording.effect(
                case["difference"],
                (case["difference_low"], case["difference_high"]),
                4,
                (-MARGIN, MARGIN),
            ),
            "Verdict": case["verdict"],
        }
        for case in cases
    ]
    note = "The difference is in mean final fitness, first minus second. The lower one wins a run."
    title = "The evidence for claim 1"
    return ReportTable("claim1", title, pd.DataFrame(rows), note, pd.DataFrame(cases), inline=False)


def discrete_numbers(found: list[Optimiser]) -> pd.DataFrame:
    """Return what `draw_discrete` shows: the mean at each iteration, then the end of each run."""
    means = {each.label: each.best_values.mean(axis=1) for each in found}
    ends = {each.label: each.final for each in found}
    panels = [pd.concat(p, names=["optimiser"]).rename("best_fitness") for p in (means, ends)]
    numbers = pd.concat(panel.reset_index() for panel in panels)
    return numbers[["optimiser", "iteration", "run", "best_fitness"]]


def draw_discrete(found: list[Optimiser]) -> Figure:
    """Draw the mean course of each optimiser, and where each of its runs ended."""
    figure, grid = new_figure(1, 2, (9.6, 3.6), width_ratios=[1.25, 1])
    course, ends = grid[0]
    ramp = iter(drawing.ordered_looks(sum(each.kind != "binary" for each in found)))
    looks = [drawing.Look("0.45", "X") if each.kind == "binary" else next(ramp) for each in found]
    for row, (optimiser, look) in enumerate(zip(found, looks, strict=True)):
        markers = (0.04 + 0.2 * row / len(found), 0.2)
        course.plot(optimiser.best_values.mean(axis=1), **look.style(markevery=markers))
        drawing.draw_runs(ends, row, optimiser.final.tolist(), look)
    # Runs reach 0, which a plain logarithmic axis cannot show.
    course.set_yscale("symlog", linthresh=_SMALLEST_STEP, linscale=0.5)
    ends.set_xscale("symlog", linthresh=_SMALLEST_STEP, linscale=0.5)
    course.set(xlabel="Iteration", ylabel="Best fitness, mean of the runs")
    course.set_title("(a) During the search", fontsize="medium")
    course.grid(axis="y", color=drawing.GRID_COLOUR)
    ends.set(xlabel="Best fitness of each run", ylim=(len(found) - 0.5, -0.5))
    ends.set_xlim(-0.4 * _SMALLEST_STEP, 2 * max(_SMALLEST_STEP, *(o.final.max() for o in found)))
    ends.set_yticks(range(len(found)), [each.label for each in found])
    ends.set_title("(b) At the end", fontsize="medium")
    ends.grid(axis="x", color=drawing.GRID_COLOUR)
    entries = [(each.label, look.style()) for each, look in zip(found, looks, strict=True)]
    drawing.add_legend(figure, entries)
    return figure
