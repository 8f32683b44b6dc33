"""A verdict on each of the paper's six claims, by a rule that does not depend on the results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import curves, wording
from pspunn.study.report.discrete import optimisers
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.statistics import ALPHA, Estimate, estimate

HOLDS, FAILS, OPEN = "holds", "does not hold", "cannot tell"
_NOT_RUN = "not run"

_RULE = (
    "The rule is fixed in advance. Each claim is a paired difference, with one case for each data "
    "set or velocity limit. A claim's intervals hold together with 95% confidence (Bonferroni's "
    "correction over its cases), and on data sets they allow for overlapping training sets. Claims "
    "2 to 6 hold where the whole interval is above 0, and do not hold where none of it is. Claim 1 "
    "holds where the whole interval is within 0.01 of 0, and does not hold where none of it is. "
    "Otherwise we cannot tell."
)


@dataclass(frozen=True)
class _Case:
    """A claim's evidence on one data set or at one velocity limit, in its table's units."""

    label: str
    pairs: Sequence[tuple[float, float]]
    planned: int
    effect: Estimate


@dataclass(frozen=True)
class _Claim:
    """That an effect is above zero or, if there is a `margin`, within that margin of zero."""

    statement: str
    measure: str
    cases: Callable[[StudyRuns], list[_Case]]
    decimals: int = 1
    margin: float | None = None


def _discrete_cases(study: StudyRuns) -> list[_Case]:
    found = optimisers(study.results.discrete)
    cases = []
    for binary in [each for each in found if each.kind == "binary"][:1]:
        for hardlim in (each for each in found if each.kind == "hardlim"):
            both = pd.concat([hardlim.final, binary.final], axis=1)
            pairs = [(ours, theirs) for ours, theirs in both.dropna().to_numpy().tolist()]
            effect = estimate([ours - theirs for ours, theirs in pairs])
            cases.append(_Case(f"Limit {hardlim.velocity_limit:g}", pairs, len(both), effect))
    return cases


def _method_cases(higher: str, lower: str, column: str, study: StudyRuns) -> list[_Case]:
    first, second = study.method_of_kind(higher), study.method_of_kind(lower)
    if first is None or second is None:
        return []
    scale = 100 if column == "test_score" else 1
    cases = []
    for dataset in study.datasets_of("classification"):
        ours, theirs = study.cell(dataset, first), study.cell(dataset, second)
        pairs = [(scale * a, scale * b) for a, b in ours.paired_with(theirs, column)]
        raw = ours.minus(theirs, column)
        effect = Estimate(scale * raw.mean, scale * raw.standard_error, raw.n)
        cases.append(_Case(dataset.label, pairs, min(ours.planned, theirs.planned), effect))
    return cases


def _settling_cases(study: StudyRuns) -> list[_Case]:
    pspunn = study.method_of_kind("pspunn")
    cases = []
    for cell in study.cells(study.datasets_of("classification"), [pspunn] if pspunn else []):
        pairs = []
        for history in cell.histories if curves.records(cell, "flag_flips") else []:
            flips, tenth = history["flag_flips"].to_numpy(), max(1, len(history) // 10)
            pairs.append((float(flips[:tenth].mean()), float(flips[-tenth:].mean())))
        effect = estimate([early - late for early, late in pairs], overlap=cell.overlap)
        cases.append(_Case(cell.dataset.label, pairs, cell.planned, effect))
    return cases


_CLAIMS = (
    _Claim(
        "Hardlim PSO does as well as binary PSO at any velocity limit",
        "final best fitness, hardlim minus binary PSO",
        _discrete_cases,
        decimals=4,
        margin=0.01,
    ),
    _Claim(
        "PSPUNN is more accurate than PSO-FHmax",
        "test accuracy (%), PSPUNN minus PSO-FHmax",
        partial(_method_cases, "pspunn", "pso-fhmax", "test_score"),
    ),
    _Claim(
        "PSO-FHmin is more accurate than PSO-FHmax",
        "test accuracy (%), PSO-FHmin minus PSO-FHmax",
        partial(_method_cases, "pso-fhmin", "pso-fhmax", "test_score"),
    ),
    _Claim(
        "PSPUNN uses fewer hidden units than Cascade-Correlation",
        "hidden units, Cascade-Correlation minus PSPUNN",
        partial(_method_cases, "cascade", "pspunn", "n_hidden"),
    ),
    _Claim(
        "PSPUNN is more accurate than Cascade-Correlation",
        "test accuracy (%), PSPUNN minus Cascade-Correlation",
        partial(_method_cases, "pspunn", "cascade", "test_score"),
    ),
    _Claim(
        "The structure changes early in the search, then settles",
        "flag flips per iteration in the swarm, first tenth of the search minus last",
        _settling_cases,
    ),
)


def verdict(low: float, high: float, margin: float | None = None) -> str:
    """Judge an effect by its interval alone. An interval of NaN decides nothing."""
    if margin is None:
        return HOLDS if low > 0 else FAILS if high <= 0 else OPEN
    if -margin < low and high < margin:
        return HOLDS
    return FAILS if low >= margin or high <= -margin else OPEN


def _in_every_case(verdicts: Sequence[str]) -> str:
    if not verdicts:
        return _NOT_RUN
    return FAILS if FAILS in verdicts else OPEN if OPEN in verdicts else HOLDS


def claims_section(study: StudyRuns) -> list[Part]:
    """Return the verdicts in brief, the rule, and the evidence."""
    labels = [dataset.label for dataset in study.datasets_of("classification")]
    brief, rows, numbers = [], [], []
    for number, claim in enumerate(_CLAIMS, start=1):
        cases = claim.cases(study)
        verdicts, entries = [], []
        for case in cases:
            ends = case.effect.interval(ALPHA / len(cases))
            verdicts.append(verdict(*ends, claim.margin))
            runs = wording.out_of(case.effect.n, case.planned)
            entries.append(verdicts[-1] + (f" ({runs} runs)" * (case.effect.n < case.planned)))
            means = [fmean(side) for side in zip(*case.pairs, strict=True)] or [math.nan] * 2
            limits = (0.0,) if claim.margin is None else (-claim.margin, claim.margin)
            rows.append(
                [
                    str(number),
                    case.label,
                    runs,
                    *(wording.number(mean, claim.decimals) for mean in means),
                    wording.effect(case.effect.mean, ends, claim.decimals, limits),
                    verdicts[-1],
                ]
            )
            counts = [number, case.label, case.effect.n, case.planned]
            numbers.append([*counts, *means, case.effect.mean, *ends, verdicts[-1]])
        overall = _in_every_case(verdicts)
        if claim.margin is not None and cases:
            entries = []
            overall += f" ({verdicts.count(overall)} of {len(cases)} limits)"
        elif any(case.effect.n < case.planned for case in cases):
            overall += " (some runs absent)"
        entries = entries or [wording.BLANK] * len(labels)
        brief.append([f"({number}) {claim.statement}", *entries, overall])

    verdict_table = ReportTable(
        "verdicts",
        "Verdicts on the paper's claims",
        pd.DataFrame(brief, columns=["Claim", *labels, "In every case"]),
        "A claim does not hold where the runs contradict it. We cannot tell where they are too "
        "few, or the effect too small, to decide.",
        printed=True,
    )
    shown = ["Claim", "Case", "Pairs", "First", "Second", "Difference", "Verdict"]
    plain = ["claim", "case", "pairs", "planned_pairs", "first", "second", "difference"]
    evidence = ReportTable(
        "claims",
        "The evidence for each verdict",
        pd.DataFrame(rows, columns=shown),
        "The difference is the first mean minus the second, with its interval. "
        + " ".join(f"Claim {n}: {claim.measure}." for n, claim in enumerate(_CLAIMS, start=1)),
        pd.DataFrame(numbers, columns=[*plain, "difference_low", "difference_high", "verdict"]),
    )
    return [Heading("The paper's claims"), verdict_table, _RULE, evidence if rows else ""]
