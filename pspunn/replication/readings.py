"""The claims under every reading of what the paper leaves open."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.methods import METHODS
from pspunn.replication.claims import (
    CLAIMS,
    FAILS,
    HOLDS,
    OPEN,
    Finding,
    case_numbers,
    find,
    in_every_case,
    lineup,
    on_new_rows,
    on_same_rows,
)
from pspunn.replication.discrete import DiscreteFinding
from pspunn.report import drawing
from pspunn.report.document import Heading, Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import wording
from pspunn.study.report.comparisons import Contrast
from pspunn.study.report.runs import StudyRuns

_WORDS = {
    ("error", "mse"): "summed error",
    ("error", "mse_per_output"): "averaged error",
    ("error", "log_mse"): "log error",
    ("scaling", "standard"): "standardised",
    ("scaling", "paper"): "[1, 3]",
}
# By the verdict on these data sets, and whether new rows would give the same one.
_SHADES = {
    (HOLDS, True): ("#0072B2", "Holds, on new rows too"),
    (HOLDS, False): ("#A9D3EE", "Holds"),
    (OPEN, False): ("#EEEEEE", "Cannot tell"),
    (FAILS, False): ("#F7C59B", "Does not hold"),
    (FAILS, True): ("#B84A00", "Does not hold, nor on new rows"),
}
_MOST_NAMED = 3  # readings in a sentence


@dataclass(frozen=True)
class Reading:
    """A value for each open point, and what is then found of each claim."""

    values: Mapping[str, Any]
    is_listed: bool
    findings: Sequence[Finding]

    @property
    def label(self) -> str:
        """Its values, in words."""
        return ", ".join(_WORDS.get(item, f"Nmax {item[1]}") for item in self.values.items())

    @property
    def cases(self) -> list[Contrast]:
        """Each claim on each data set."""
        return [case for finding in self.findings for case in finding.cases]


def find_readings(study: StudyRuns) -> list[Reading]:
    """Return every combination of the values that the study gives the open points."""
    usual, choices = {}, {}
    for name, method in METHODS.items():
        for point in method.open_points:
            values = [m.reading[point] for m in study.results.methods if point in m.reading]
            if values and point not in usual and (listed := lineup(study).get(name)):
                usual[point] = listed.params[point]
                values = list(dict.fromkeys([usual[point], *values]))
                choices[point] = sorted(values) if point == "max_hidden" else values
    readings = []
    for combination in itertools.product(*choices.values()) if choices else ():
        point_values = dict(zip(choices, combination, strict=True))
        changed = {point: value for point, value in point_values.items() if value != usual[point]}
        methods = lineup(study, changed)
        findings = [each for claim in CLAIMS if (each := find(study, claim, methods)).cases]
        readings.append(Reading(point_values, not changed, findings))
    return [reading for reading in readings if reading.findings]


def readings_section(
    readings: Sequence[Reading], first_claim: Sequence[DiscreteFinding]
) -> list[Part]:
    """Return the verdicts under each reading, in a figure or, for many data sets, a table."""
    if not readings:
        return []
    numbers = pd.DataFrame(
        {**reading.values, "claim": finding.claim.number, **case_numbers(case)}
        for reading in readings
        for finding in reading.findings
        for case in finding.cases
    )
    across = any(finding.across for finding in readings[0].findings)
    parts: list[Part] = [
        Heading("Under every reading", 3),
        f"A reading settles what the paper leaves open. The study runs {len(readings)}: every "
        f"combination of the values of {wording.series(readings[0].values)}. A rival is refitted "
        "wherever a reading changes it or the PSPUNN that it follows. Verdicts are not corrected "
        f"for the number of readings. {_whole_story(readings, across)}",
    ]
    if across:
        return [*parts, _across_table(readings), _cases_table(readings, numbers)]
    caption = (
        "Each claim under each reading (rows) on each data set (columns). A number is the mean "
        "difference, positive if it goes the paper's way: points of accuracy for claims 2, 3 and "
        "5, units for claim 4, and flips for claim 6. Standardised and [1, 3] are "
        "Cascade-Correlation's inputs. The row in bold has the listed settings."
    )
    return [*parts, Picture("readings", caption, partial(_draw, readings, first_claim), numbers)]


def _whole_story(readings: Sequence[Reading], across: bool) -> str:
    claims = wording.series(str(finding.claim.number) for finding in readings[0].findings)
    true = [r for r in readings if in_every_case([f.overall for f in r.findings]) == HOLDS]
    if true:
        return f"Claims {claims} all hold together under: {_named(true)}."
    story = f"Under no reading are claims {claims} all shown to hold."
    if across:
        return story
    scores = [sum(on_same_rows(case) == HOLDS for case in reading.cases) for reading in readings]
    best = [r for r, score in zip(readings, scores, strict=True) if score == max(scores)]
    leaning = [r for r in readings if all(case.new_rows.mean > 0 for case in r.cases)]
    return (
        f"{story} At best {max(scores)} of the {len(best[0].cases)} cases hold ({_named(best)}). "
        "Judged as the paper judges, by the means alone, every case goes its way under "
        + (f"{len(leaning)}: {_named(leaning)}." if leaning else "no reading.")
    )


def _named(readings: Sequence[Reading]) -> str:
    labels = [reading.label for reading in readings[:_MOST_NAMED]]
    if more := readings[_MOST_NAMED:]:
        labels.append(f"and {len(more)} more")
    return "; ".join(labels)


def _across_table(readings: Sequence[Reading]) -> ReportTable:
    rows = [
        {"Reading": reading.label}
        | {f"Claim {f.claim.number}": f.shown() for f in reading.findings}
        for reading in readings
    ]
    numbers = [
        {**reading.values, "claim": finding.claim.number} | finding.numbers()
        for reading in readings
        for finding in reading.findings
    ]
    return ReportTable(
        "readings",
        "The signed-rank test under each reading",
        pd.DataFrame(rows),
        "In brackets: the data sets won-tied-lost, and the mean difference. Standardised and "
        "[1, 3] are Cascade-Correlation's inputs.",
        pd.DataFrame(numbers),
    )


def _cases_table(readings: Sequence[Reading], numbers: pd.DataFrame) -> ReportTable:
    rows = [
        [reading.label, case.label, str(finding.claim.number), wording.effect(mean, ends, 1)]
        for reading in readings
        for finding in reading.findings
        for case in finding.cases
        for mean, ends in [(case.same_rows.mean, case.same_rows.interval(case.alpha))]
    ]
    frame = pd.DataFrame(rows, columns=["Reading", "Data set", "Claim", "Difference"])
    title = "Each data set under each reading"
    return ReportTable("readings-by-set", title, frame, numbers=numbers, inline=False)


def _draw(readings: Sequence[Reading], first_claim: Sequence[DiscreteFinding]) -> Figure:
    inertias = list(dict.fromkeys(finding.reading for finding in first_claim))
    heights = [len(readings), len(inertias)] if inertias else [len(readings)]
    n_claims, n_cases = len(readings[0].findings), len(readings[0].cases)
    size = (max(7.0, 3.0 + 0.42 * n_cases), 0.24 * sum(heights) + 1.0 + 0.8 * len(heights))
    figure, grid = new_figure(len(heights), n_claims, size, height_ratios=heights)
    for place, axes in enumerate(grid[0]):
        findings = [reading.findings[place] for reading in readings]
        tiles = [[_tile(case) for case in finding.cases] for finding in findings]
        _draw_tiles(axes, f"({findings[0].claim.number}) {findings[0].claim.statement}", tiles)
        names = [drawing.label(case.label, 20, 1) for case in findings[0].cases]
        axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    grid[0, 0].set_yticks(range(len(readings)), [reading.label for reading in readings])
    for tick, reading in zip(grid[0, 0].get_yticklabels(), readings, strict=True):
        tick.set_fontweight("bold" if reading.is_listed else "normal")
    if inertias:
        numbers = list(dict.fromkeys(finding.number for finding in first_claim))
        for axes in grid[1, len(numbers) :]:
            axes.set_visible(False)
        for axes, number in zip(grid[1], numbers, strict=False):
            found = [each for each in first_claim if each.number == number]
            tiles = [[((each.overall, False), each.overall)] for each in found]
            _draw_tiles(axes, f"({number}) {found[0].statement}", tiles)
        grid[1, 0].set_yticks(range(len(inertias)), [f"Inertia: {each}" for each in inertias])
    square = {"marker": "s", "markersize": 10, "linestyle": ""}
    drawing.add_legend(figure, [(name, {"color": c, **square}) for c, name in _SHADES.values()])
    return figure


def _tile(case: Contrast) -> tuple[tuple[str, bool], str]:
    verdict = on_same_rows(case)
    decimals = 0 if abs(case.new_rows.mean) >= 9.95 else 1
    shade = verdict, verdict != OPEN and on_new_rows(case) == verdict
    return shade, wording.number(case.new_rows.mean, decimals, "+")


def _draw_tiles(
    axes: Axes, title: str, tiles: Sequence[Sequence[tuple[tuple[str, bool], str]]]
) -> None:
    for y, row in enumerate(tiles):
        colours = [_SHADES[shade][0] for shade, _ in row]
        axes.bar(range(len(row)), 1, 1, y - 0.5, color=colours, edgecolor="white")
        for x, ((_, is_dark), words) in enumerate(row):
            colour = "white" if is_dark else "black"
            axes.text(x, y, words, ha="center", va="center", size=7.5, color=colour)
    axes.set(xticks=[], yticks=[], ylim=(len(tiles) - 0.5, -0.5), xmargin=0, frame_on=False)
    axes.tick_params(length=0, labelsize="small")
    axes.set_title(drawing.label(title, 25, 4), fontsize="small")
