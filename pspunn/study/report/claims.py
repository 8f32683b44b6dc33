"""A verdict on each of the paper's six claims, by rules that do not depend on the results."""

from collections.abc import Sequence
from statistics import fmean, median

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import discrete_claims, wording
from pspunn.study.report.evidence import (
    FAILS,
    HOLDS,
    NOT_RUN,
    OPEN,
    Contrast,
    contrast,
    in_every_case,
)
from pspunn.study.report.findings import CLAIMS, SETTLING, Finding, find
from pspunn.study.report.robustness import readings_section
from pspunn.study.report.runs import StudyRuns
from pspunn.text import counted

_MOST_NAMED = 4  # data sets in a verdict; more are counted
_FEW_REPEATS = 5

_RULE = (
    "Each of claims 2 to 6 is a paired difference, and is put to two questions. Is it there on "
    "these very data sets? Given the rows, repeats are independent, so this takes Student's "
    "interval over the repeats. Would it carry to new rows from the same sources? Repeats bring no "
    "new rows, so this takes the much wider interval of Nadeau and Bengio. A claim holds where its "
    "whole interval is above 0, and does not hold where none of it is. Otherwise we cannot tell, "
    "which is no evidence of a tie. A claim's intervals hold together over the data sets with 95% "
    "confidence (Bonferroni)."
)


def claims_section(study: StudyRuns) -> list[Part]:
    """Return the verdicts in brief, then under each reading, then the evidence and the controls."""
    findings = [find(study, claim, {}) for claim in CLAIMS]
    first_claim = discrete_claims.judge(study.results.discrete)
    return [
        Heading("The paper's claims"),
        _verdicts(findings, first_claim, [each.label for each in study.datasets]),
        _RULE,
        f"With {counted(study.results.repeats, 'repeat')}, Student's interval is often the "
        "wider of the two. The other then answers both questions."
        if study.results.repeats < _FEW_REPEATS
        else "",
        _across(findings),
        _evidence(findings),
        *readings_section(study, first_claim),
        *discrete_claims.discrete_section(study.results.discrete, first_claim),
        *_settling_controls(study),
    ]


def _verdicts(
    findings: Sequence[Finding],
    first_claim: Sequence[discrete_claims.DiscreteFinding],
    datasets: list[str],
) -> ReportTable:
    usual = [each for each in first_claim if each.reading == discrete_claims.USUAL_READING]
    rows = [[f"({each.number}) {each.statement}", each.in_words, wording.BLANK] for each in usual]
    rows = rows or [["(1) Hardlim PSO handles the discrete problem", NOT_RUN, wording.BLANK]]
    # The CSV file also has the verdict on new rows for each data set, and for all together.
    more = [[wording.BLANK] * len(datasets) + [first] for _, first, _ in rows]
    for each in findings:
        claim, fresh = each.claim, {case.label: case.verdict("fresh") for case in each.cases}
        rows.append(
            [f"({claim.number}) {claim.statement}", *(_in_words(each, q) for q in _QUESTIONS)]
        )
        by_set = [fresh.get(label, wording.BLANK) for label in datasets]
        more.append([*by_set, in_every_case(each.verdicts("fresh"))])
    frame = pd.DataFrame(rows, columns=["Claim", *_QUESTIONS.values()])
    numbers = pd.concat([frame, pd.DataFrame(more, columns=[*datasets, "In every case"])], axis=1)
    return ReportTable(
        "verdicts",
        "Verdicts on the paper's claims, with the methods' listed settings",
        frame,
        "A claim does not hold where the runs contradict it. We cannot tell where they are too "
        "few, or the effect too small, to decide.",
        numbers=numbers,
        printed=True,
    )


_QUESTIONS = {"here": "On these data sets", "fresh": "On new rows"}


def _in_words(finding: Finding, question: str) -> str:
    verdicts, cases = finding.verdicts(question), finding.cases
    clauses = []
    for verdict in (HOLDS, FAILS, OPEN):
        labels = [case.label for case, v in zip(cases, verdicts, strict=True) if v == verdict]
        if labels and len(labels) == len(cases):
            clauses.append(verdict + f" on all {len(cases)}" * (len(cases) > 1))
        elif labels:
            where = ", ".join(labels) if len(cases) <= _MOST_NAMED else len(labels)
            clauses.append(f"{verdict} on {where}")
    pairs, planned = sum(len(c.pairs) for c in cases), sum(c.planned for c in cases)
    return ("; ".join(clauses) or NOT_RUN) + f" ({pairs} of {planned} runs)" * (pairs < planned)


def _across(findings: Sequence[Finding]) -> Part:
    tests = [(each.claim, test) for each in findings if (test := each.across)]
    if not tests:
        return ""
    rows, numbers = [], []
    for claim, test in tests:
        centres = {"mean": fmean(test.differences), "median": median(test.differences)}
        rows.append(
            [
                f"({claim.number}) {claim.statement}",
                str(test.tally),
                *(wording.number(centre, 1, "+") for centre in centres.values()),
                wording.p_value(test.p_value),
                test.verdict,
            ]
        )
        result = {"p": test.p_value, "verdict": test.verdict}
        numbers.append({"claim": claim.number} | test.tally._asdict() | centres | result)
    return ReportTable(
        "across",
        "The claims across data sets",
        pd.DataFrame(
            rows, columns=["Claim", "Sets won-tied-lost", "Mean", "Median", "p", "Verdict"]
        ),
        "Would a claim carry to other data sets like these? Each set gives one mean difference, "
        "in points of accuracy, units or flips, to Wilcoxon's two-sided signed-rank test. A "
        f"verdict takes a p below 0.05 / {len(CLAIMS)}, for the {len(CLAIMS)} claims.",
        pd.DataFrame(numbers),
        printed=True,
    )


def _evidence(findings: Sequence[Finding]) -> Part:
    cases = [(each.claim.number, case) for each in findings for case in each.cases]
    if not cases:
        return ""
    rows = [
        {
            "Claim": str(number),
            "Data set": case.label,
            "Pairs": wording.out_of(len(case.pairs), case.planned),
            "Means": _side_by_side(case.means),
            "Medians": _side_by_side(case.medians),
            "Repeats won-tied-lost": str(case.tally),
            **{
                title: f"{case.shown(question, 1)}: {case.verdict(question)}"
                for question, title in _QUESTIONS.items()
            },
        }
        for number, case in cases
    ]
    return ReportTable(
        "claims",
        "The evidence for each verdict",
        pd.DataFrame(rows),
        "The difference is the first mean minus the second, with its interval. A repeat is won if "
        "its mean over the folds goes the claim's way. "
        + " ".join(f"Claim {claim.number}: {claim.measure}." for claim in CLAIMS),
        pd.DataFrame({"claim": number} | case.numbers() for number, case in cases),
    )


def _side_by_side(values: Sequence[float]) -> str:
    return " vs ".join(wording.number(value, 1) for value in values)


def _settling_controls(study: StudyRuns) -> list[Part]:
    """Set claim 6 beside PSPUNN on shuffled labels, and beside PSPUNN with other settings."""
    main = study.method_of_kind("pspunn")
    others = [m for m in study.methods if m.kind == "pspunn" and m is not main and not m.grid_name]
    real = study.datasets_of("classification")
    if main is None or not (study.controls or others):
        return []
    groups = {
        main.label: study.cells(real, [main]),
        f"{main.label} on shuffled labels": study.cells(study.controls, [main]),
        **{method.label: study.cells(real, [method]) for method in others},
    }
    rows, numbers, sentences = [], [], []
    for name, cells in groups.items():
        cases: list[Contrast] = []
        for cell in cells:
            cases.append(contrast(cell, cell, SETTLING.columns, study.results.folds, len(cells)))
            means = [*cases[-1].means, cell.mean("n_hidden"), 100 * cell.mean("test_score")]
            shown = [wording.number(mean, 1) for mean in means]
            rows.append([name, cell.dataset.label, *shown, cases[-1].verdict()])
            extra = {"n_hidden": means[2], "test_score": means[3]}
            numbers.append({"method": cell.method.name} | cases[-1].numbers() | extra)
        if cases:
            held = Finding(SETTLING, cases).verdicts().count(HOLDS)
            early, late = (fmean(case.means[side] for case in cases) for side in (0, 1))
            sentences.append(
                f"{name}: the claim holds on {held} of {counted(len(cases), 'set')}, with "
                f"flips going from {wording.number(early, 1)} to {wording.number(late, 1)}."
            )
    columns = ["Search", "Data set", "Early flips", "Late flips", "Units", "Test accuracy (%)"]
    return [
        Heading("Claim 6 and its controls", 3),
        " ".join(sentences),
        "Where the structure settles on shuffled labels too, its settling describes the swarm, and "
        "is no sign that anything was learned. Any such sign lies in the size that it settles at."
        if study.controls
        else "",
        ReportTable(
            "settling",
            "Flag flips per iteration in the first and the last tenth of the search",
            pd.DataFrame(rows, columns=[*columns, "On this data set"]),
            "Means over runs.",
            pd.DataFrame(numbers),
        ),
    ]
