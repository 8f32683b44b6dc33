"""The claims under every reading of what the paper leaves open."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pspunn.methods import METHODS
from pspunn.report import drawing
from pspunn.report.document import Heading, Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import wording
from pspunn.study.report.discrete_claims import DiscreteFinding
from pspunn.study.report.evidence import FAILS, HOLDS, OPEN, Contrast, in_every_case
from pspunn.study.report.findings import CLAIMS, Finding, find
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
class _Reading:
    """A value for each open point, and what is then found of each claim."""

    values: Mapping[str, Any]
    is_listed: bool
    findings: Sequence[Finding]

    @property
    def label(self) -> str:
        return ", ".join(_WORDS.get(item, f"Nmax {item[1]}") for item in self.values.items())

    @property
    def cases(self) -> list[Contrast]:
        return [case for finding in self.findings for case in finding.cases]


def _readings(study: StudyRuns) -> list[_Reading]:
    usual, choices = {}, {}
    for name, method in METHODS.items():
        for point in method.open_points:
            values = [m.reading[point] for m in study.results.methods if point in m.reading]
            if values and point not in usual and (listed := study.method_of_kind(name)):
                usual[point] = listed.params[point]
                values = list(dict.fromkeys([usual[point], *values]))
                choices[point] = sorted(values) if point == "max_hidden" else values
    readings = []
    for combination in itertools.product(*choices.values()) if choices else ():
        point_values = dict(zip(choices, combination, strict=True))
        changed = {point: value for point, value in point_values.items() if value != usual[point]}
        findings = [each for claim in CLAIMS if (each := find(study, claim, changed)).cases]
        readings.append(_Reading(point_values, not changed, findings))
    return [reading for reading in readings if reading.findings]


def readings_section(study: StudyRuns, first_claim: Sequence[DiscreteFinding]) -> list[Part]:
    """Return what holds under all readings, some or none: in words, and in a figure or a table."""
    readings = _readings(study)
    if not readings:
        return []
    numbers = pd.DataFrame(
        {**reading.values, "claim": finding.claim.number, **case.numbers()}
        for reading in readings
        for finding in reading.findings
        for case in finding.cases
    )
    across = any(finding.across for finding in readings[0].findings)
    scope = "across the data sets" if across else "on every one of these data sets"
    parts: list[Part] = [
        Heading("Under every reading", 3),
        f"The study runs {len(readings)} readings of what the paper leaves open: every combination "
        f"of the values of {wording.series(readings[0].values)}. Each rival is refitted wherever a "
        f"reading changes it or the PSPUNN that it follows. Here, to hold is to hold {scope}. "
        "Verdicts are not corrected for the number of readings.",
        " ".join(_first_claim_sentences(first_claim)),
        *_claim_paragraphs(readings, across),
        _whole_story(readings, across),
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


def _how_often(number: object, verdicts: Sequence[str], readings: str) -> str:
    counts, n = Counter(verdicts), len(verdicts)
    share = {0: "none of the", n: "all"}.get(counts[HOLDS], f"{counts[HOLDS]} of the")
    against = f", and is contradicted under {counts[FAILS]}" * bool(counts[FAILS])
    return f"Claim {number} holds under {share} {n} {readings}{against}."


def _first_claim_sentences(findings: Sequence[DiscreteFinding]) -> list[str]:
    return [
        _how_often(number, verdicts, "readings of the inertia")
        for number in dict.fromkeys(finding.number for finding in findings)
        if len(verdicts := [each.overall for each in findings if each.number == number]) > 1
    ]


def _claim_paragraphs(readings: Sequence[_Reading], across: bool) -> Iterator[str]:
    for findings in zip(*(reading.findings for reading in readings), strict=True):
        verdicts = [each.overall for each in findings]
        text = _how_often(findings[0].claim.number, verdicts, "readings")
        held = Counter({case.label: 0 for case in findings[0].cases})
        held.update(c.label for each in findings for c in each.cases if c.verdict() == HOLDS)
        if not across and max(held.values()) > verdicts.count(HOLDS):
            by_set = ", ".join(f"{n} on {label}" for label, n in held.items())
            text += f" Set by set, it holds under {by_set}."
        leaning = sum(all(case.fresh.mean > 0 for case in each.cases) for each in findings)
        if leaning > verdicts.count(HOLDS):
            text += f" Its means alone go the paper's way on every set under {leaning}."
        yield text


def _whole_story(readings: Sequence[_Reading], across: bool) -> str:
    claims = wording.series(str(finding.claim.number) for finding in readings[0].findings)
    true = [r for r in readings if in_every_case([f.overall for f in r.findings]) == HOLDS]
    if true:
        return f"Claims {claims} all hold together under: {_named(true)}."
    story = f"No reading makes claims {claims} all hold together."
    if across:
        return story
    scores = [sum(case.verdict() == HOLDS for case in reading.cases) for reading in readings]
    best = [r for r, score in zip(readings, scores, strict=True) if score == max(scores)]
    leaning = [r for r in readings if all(case.fresh.mean > 0 for case in r.cases)]
    return (
        f"{story} At best {max(scores)} of the {len(best[0].cases)} cases hold ({_named(best)}). "
        "Judged as the paper judges, by the means alone, every case goes its way under "
        + (f"{len(leaning)}: {_named(leaning)}." if leaning else "no reading.")
    )


def _named(readings: Sequence[_Reading]) -> str:
    more = f"; and {len(readings) - _MOST_NAMED} more" * (len(readings) > _MOST_NAMED)
    return "; ".join(reading.label for reading in readings[:_MOST_NAMED]) + more


def _across_table(readings: Sequence[_Reading]) -> ReportTable:
    rows, numbers = [], []
    for reading in readings:
        rows.append({"Reading": reading.label})
        for finding in reading.findings:
            number, test = finding.claim.number, finding.across
            rows[-1][f"Claim {number}"] = (
                f"{test.verdict} ({test.tally}; p: {wording.p_value(test.p_value)})"
                if test
                else wording.BLANK
            )
            if test:
                result = {**test.tally._asdict(), "p": test.p_value, "verdict": test.verdict}
                numbers.append({**reading.values, "claim": number, **result})
    return ReportTable(
        "readings",
        "The signed-rank test under each reading",
        pd.DataFrame(rows),
        "In brackets: data sets won, tied and lost. Standardised and [1, 3] are "
        "Cascade-Correlation's inputs.",
        pd.DataFrame(numbers),
    )


def _cases_table(readings: Sequence[_Reading], numbers: pd.DataFrame) -> ReportTable:
    rows = [
        [reading.label, case.label, str(finding.claim.number), case.shown("here", 1)]
        for reading in readings
        for finding in reading.findings
        for case in finding.cases
    ]
    frame = pd.DataFrame(rows, columns=["Reading", "Data set", "Claim", "Difference"])
    title = "Each data set under each reading"
    return ReportTable("readings-by-set", title, frame, numbers=numbers, inline=False)


def _draw(readings: Sequence[_Reading], first_claim: Sequence[DiscreteFinding]) -> Figure:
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
    here = case.verdict()
    decimals = 0 if abs(case.fresh.mean) >= 9.95 else 1
    shade = here, here != OPEN and case.verdict("fresh") == here
    return shade, wording.number(case.fresh.mean, decimals, "+")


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
