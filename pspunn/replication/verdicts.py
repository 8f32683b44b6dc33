"""A sentence of verdict on each of the paper's six claims, and the tables behind it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median

import pandas as pd

from pspunn.methods import LEADER
from pspunn.replication import discrete
from pspunn.replication.arms import arm_findings, arms_section, gains_bullets
from pspunn.replication.claims import (
    CLAIMS,
    DIFFERENCES,
    FAILS,
    HOLDS,
    NOT_RUN,
    OPEN,
    SETTLING,
    Finding,
    case_numbers,
    find,
    in_every_case,
    lineup,
    on_new_rows,
    on_same_rows,
)
from pspunn.replication.readings import Reading, find_readings, readings_section
from pspunn.report.document import Bullets, Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.comparisons import FEW_RUNS, TOO_FEW, Contrast, contrast
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.text import counted

_VERDICTS = (HOLDS, FAILS, OPEN)
_MOST_NAMED = 4  # data sets in a table's verdict; more are counted
_QUESTIONS = {"On these data sets": on_same_rows, "On new rows": on_new_rows}
_RULE = (
    "Each of claims 2 to 6 is a paired difference. On one data set, a claim holds if the whole "
    "interval of that difference is above 0, and does not hold if none of it is. Otherwise we "
    "cannot tell, which is no evidence of a tie. The interval for these very rows is Student's, "
    "over the repeats. The one for new rows from the same source is Nadeau and Bengio's, which is "
    "much wider, and which answers both questions if there are too few repeats. A claim's "
    "intervals hold together over the data sets with 95% confidence (Bonferroni)."
)


def claims_sections(study: StudyRuns) -> tuple[list[Part], list[Part]]:
    """Return the verdicts in a sentence each, and the section that has their evidence."""
    findings = [find(study, claim, lineup(study)) for claim in CLAIMS]
    first_claim = discrete.judge(study.results.discrete)
    readings, arms, controls = find_readings(study), arm_findings(study), _controls(study)
    bullets = _first_claim_bullets(first_claim)
    for finding in findings:
        claim = finding.claim
        sentences = [_sentence(finding), _in_arms(finding, arms), _under(finding, readings)]
        sentences += map(_control_sentence, controls.items()) if claim is SETTLING else []
        lead = f"Claim {claim.number}. {claim.statement}."
        bullets.append((lead, " ".join(filter(None, sentences))))
    across = _across(findings)
    return [Bullets([*bullets, *gains_bullets(study)])], [
        Heading("The paper's claims"),
        f"{_RULE} {DIFFERENCES}",
        across,
        *arms_section(study, findings, arms),
        *([Heading("Data set by data set", 3)] if arms else []),
        _evidence(findings, inline=not across and study.results.repeats > 1),
        _verdicts(findings, first_claim, [each.label for each in study.datasets], not across),
        *readings_section(readings, first_claim),
        *discrete.discrete_section(study.results.discrete, first_claim),
        *_controls_section(study, controls),
    ]


def _first_claim_bullets(findings: Sequence[discrete.DiscreteFinding]) -> list[tuple[str, str]]:
    if not findings:
        return [("Claim 1. Hardlim PSO handles the discrete problem.", "Not run here.")]
    bullets = []
    for number, (statement, _) in discrete.STATEMENTS.items():
        own = {each.reading: each for each in findings if each.number == number}
        usual = own.get(discrete.USUAL_READING)
        text = f"{usual.in_words.capitalize()}." if usual else "Not run here."
        if len(own) > 1:
            counts = _counted([each.overall for each in own.values()])
            text += f" Under the {len(own)} readings of the inertia: {counts}."
        bullets.append((f"Claim {number}. {statement}.", text))
    return bullets


def _sentence(finding: Finding) -> str:
    unit, cases = finding.claim.unit, [case for case in finding.cases if case.pairs]
    short = _shortfall(finding, " This rests on {}.")
    if test := finding.across:
        wins, _, losses = test.tally
        mean = wording.number(fmean(test.differences), 1, "+")
        return (
            f"{test.verdict.capitalize()} across the {len(cases)} data sets: {wins} go the paper's "
            f"way and {losses} the other, and the mean difference is {mean} {unit}.{short}"
        )
    clauses: list[str] = []
    for verdict in _VERDICTS:
        if own := [case for case in cases if on_same_rows(case) == verdict]:
            sizes = [wording.number(case.new_rows.mean, 1, "+") for case in own]
            sizes[0] += "" if clauses else f" {unit}"
            named = (f"{case.label} ({size})" for case, size in zip(own, sizes, strict=True))
            is_early = verdict == OPEN and all(len(case.pairs) < FEW_RUNS for case in own)
            clauses.append(f"{TOO_FEW if is_early else verdict} on {wording.series(named)}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}.{short}" if text else "Not run here."


def _shortfall(finding: Finding, template: str) -> str:
    pairs, planned = sum(len(c.pairs) for c in finding.cases), sum(c.planned for c in finding.cases)
    return template.format(f"{pairs} of {planned} runs") if pairs < planned else ""


def _in_arms(finding: Finding, arms: Mapping[str, Sequence[Finding]]) -> str:
    found = {arm: f.overall for arm, own in arms.items() for f in own if f.claim is finding.claim}
    clauses = [
        f"{verdict} for {wording.series(f'“{arm}”' for arm in named)}"
        for verdict in _VERDICTS
        if (named := [arm for arm in found if found[arm] == verdict])
    ]
    if len(found) > 1 and len(set(found.values())) == 1:
        return f"In all {len(found)} further arms: {next(iter(found.values()))}."
    return f"In further arms: {'; '.join(clauses)}." if clauses else ""


def _under(finding: Finding, readings: Sequence[Reading]) -> str:
    found = [f for reading in readings for f in reading.findings if f.claim is finding.claim]
    if not found:
        return ""
    if finding.across:
        return f"Under the {len(found)} readings: {_counted([each.overall for each in found])}."
    verdicts = [on_same_rows(case) for each in found for case in each.cases]
    scope = f"{counted(len(finding.cases), 'set')} under {len(found)} readings"
    return f"Of the {len(verdicts)} cases ({scope}): {_counted(verdicts)}."


def _counted(verdicts: Sequence[str]) -> str:
    counts = Counter(verdicts)
    if len(counts) == 1:
        return f"{verdicts[0]} in all"
    return ", ".join(f"{verdict} in {counts[verdict]}" for verdict in _VERDICTS if counts[verdict])


def _verdicts(
    findings: Sequence[Finding],
    first_claim: Sequence[discrete.DiscreteFinding],
    datasets: list[str],
    printed: bool,
) -> ReportTable:
    usual = [each for each in first_claim if each.reading == discrete.USUAL_READING]
    rows = [[f"({each.number}) {each.statement}", each.in_words, wording.BLANK] for each in usual]
    rows = rows or [["(1) Hardlim PSO handles the discrete problem", NOT_RUN, wording.BLANK]]
    # The CSV file also has the verdict on new rows for each data set, and for all together.
    more = [[wording.BLANK] * len(datasets) + [first] for _, first, _ in rows]
    for each in findings:
        claim, new = each.claim, {case.label: on_new_rows(case) for case in each.cases}
        answers = (_in_words(each, judge) for judge in _QUESTIONS.values())
        rows.append([f"({claim.number}) {claim.statement}", *answers])
        by_set = [new.get(label, wording.BLANK) for label in datasets]
        more.append([*by_set, in_every_case(list(new.values()))])
    frame = pd.DataFrame(rows, columns=["Claim", *_QUESTIONS])
    numbers = pd.concat([frame, pd.DataFrame(more, columns=[*datasets, "In every case"])], axis=1)
    title = "The verdicts on each data set"
    return ReportTable("verdicts", title, frame, numbers=numbers, printed=printed, inline=False)


def _in_words(finding: Finding, judge: Callable[[Contrast], str]) -> str:
    cases, clauses = finding.cases, []
    for verdict in _VERDICTS:
        labels = [case.label for case in cases if judge(case) == verdict]
        if len(labels) == len(cases) > 1:
            clauses.append(f"{verdict} on all {len(cases)}")
        elif labels:
            where = ", ".join(labels) if len(cases) <= _MOST_NAMED else len(labels)
            clauses.append(f"{verdict} on {where}")
    return ("; ".join(clauses) or NOT_RUN) + _shortfall(finding, " ({})")


def _across(findings: Sequence[Finding]) -> Part:
    rows, numbers = [], []
    for finding in findings:
        if test := finding.across:
            claim, centres = finding.claim, (fmean(test.differences), median(test.differences))
            rows.append(
                [
                    f"({claim.number}) {claim.statement}",
                    str(test.tally),
                    *(wording.number(centre, 1, "+") for centre in centres),
                    wording.p_value(test.p_value),
                    test.verdict,
                ]
            )
            numbers.append({"claim": claim.number} | finding.numbers() | {"median": centres[1]})
    if not rows:
        return ""
    columns = ["Claim", "Sets won-tied-lost", "Mean", "Median", "p", "Verdict"]
    return ReportTable(
        "across",
        "The claims across data sets",
        pd.DataFrame(rows, columns=columns),
        "Would a claim carry to other data sets like these? Each set gives one mean difference to "
        "Wilcoxon's two-sided signed-rank test. A verdict takes a p below "
        f"0.05 / {len(CLAIMS)}, for the {len(CLAIMS)} claims.",
        pd.DataFrame(numbers),
        printed=True,
    )


def _evidence(findings: Sequence[Finding], inline: bool) -> Part:
    cases = [(each.claim.number, case) for each in findings for case in each.cases]
    if not cases:
        return ""
    rows = []
    for number, case in cases:
        tallied = str(case.tally)
        if len(case.pairs) < case.planned:
            tallied += f" ({len(case.pairs)} of {case.planned} runs)"
        rows.append(
            {
                "Claim": str(number),
                "Data set": case.label,
                "Means": " vs ".join(wording.number(mean, 1) for mean in case.means),
                "Repeats won-tied-lost": tallied,
            }
        )
        effects = (case.same_rows, case.new_rows)
        for (question, judge), effect in zip(_QUESTIONS.items(), effects, strict=True):
            shown = wording.effect(effect.mean, effect.interval(case.alpha), 1)
            rows[-1][question] = f"{shown}: {judge(case)}"
    return ReportTable(
        "claims",
        "The evidence for each verdict",
        pd.DataFrame(rows),
        "The difference is the first mean minus the second, with its interval. For claim 4 the "
        "first is Cascade-Correlation's. A repeat is won if its mean over the folds goes the "
        "claim's way.",
        pd.DataFrame({"claim": number} | case_numbers(case) for number, case in cases),
        inline=inline,
    )


_Controls = dict[str, list[tuple[Cell, Contrast]]]


def _settling(study: StudyRuns, cells: Sequence[Cell]) -> list[tuple[Cell, Contrast]]:
    folds = study.results.folds
    return [(cell, contrast(cell, cell, SETTLING.columns, folds, len(cells))) for cell in cells]


def _controls(study: StudyRuns) -> _Controls:
    """Return claim 6 for PSPUNN on shuffled labels, and for any PSPUNN that is in no arm."""
    if (main := lineup(study).get(LEADER)) is None:
        return {}
    taken = {main.name, *(arm.get(LEADER) for arm in study.results.arms.values())}
    others = [m for m in study.methods if m.kind == LEADER and m.name not in taken]
    groups = {f"{main.label} on shuffled labels": study.cells(study.controls, [main])} | {
        method.label: study.cells(study.datasets_of("classification"), [method])
        for method in others
        if not method.grid_name
    }
    return {name: _settling(study, cells) for name, cells in groups.items() if cells}


def _control_sentence(control: tuple[str, list[tuple[Cell, Contrast]]]) -> str:
    name, cases = control
    held = sum(on_same_rows(case) == HOLDS for _, case in cases)
    fall = wording.number(fmean(case.new_rows.mean for _, case in cases), 1, "+")
    return f"For {name} it holds on {held} of {counted(len(cases), 'set')} ({fall} on average)."


def _controls_section(study: StudyRuns, controls: _Controls) -> list[Part]:
    if not controls:
        return []
    main = lineup(study)[LEADER]
    own = _settling(study, study.cells(study.datasets_of("classification"), [main]))
    rows, numbers = [], []
    for name, cases in {main.label: own, **controls}.items():
        for cell, case in cases:
            more = {"n_hidden": cell.mean("n_hidden"), "test_score": 100 * cell.mean("test_score")}
            shown = [wording.number(mean, 1) for mean in (*case.means, *more.values())]
            rows.append([name, cell.dataset.label, *shown, on_same_rows(case)])
            numbers.append({"method": cell.method.name} | case_numbers(case) | more)
    columns = ["Search", "Data set", "Early flips", "Late flips", "Units", "Test accuracy (%)"]
    note = "Means over runs."
    if study.controls:
        note += (
            " Where the structure settles on shuffled labels too, its settling describes the "
            "swarm, and is no sign that anything was learned."
        )
    return [
        Heading("Claim 6 and its controls", 3),
        ReportTable(
            "settling",
            "Flag flips per iteration in the first and the last tenth of the search",
            pd.DataFrame(rows, columns=[*columns, "On this data set"]),
            note,
            pd.DataFrame(numbers),
        ),
    ]
