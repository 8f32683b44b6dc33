"""The claims decided again with other methods in the paper's places, such as a tuned PSPUNN."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pspunn.methods import LEADER
from pspunn.replication.claims import (
    CLAIMS,
    FAILS,
    HOLDS,
    SETTLING,
    Claim,
    Finding,
    arm_lineups,
    find,
    lineup,
    pair_of,
)
from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.runs import StudyRuns, across_sets
from pspunn.study.results import MethodSummary

_MORE_ACCURATE = Claim(0, "The first is more accurate than the second", ("first", "second"))
_YES_OR_NO = {HOLDS: "yes", FAILS: "no"}
_BRACKETS = "In brackets: the data sets won-tied-lost, and the mean difference"


def arm_findings(study: StudyRuns) -> dict[str, list[Finding]]:
    """Return each arm's findings, on the claims whose two methods have not met before."""
    claims = [claim for claim in CLAIMS if claim is not SETTLING]  # which describes the swarm
    met = [(claim, pair_of(claim, lineup(study))) for claim in claims]
    findings: dict[str, list[Finding]] = {}
    for arm, methods in arm_lineups(study).items():
        new = [(c, pair) for c in claims if (pair := pair_of(c, methods)) and (c, pair) not in met]
        met += new
        findings[arm] = [find(study, claim, methods) for claim, _ in new]
    return findings


def arms_section(
    study: StudyRuns, listed: Sequence[Finding], arms: Mapping[str, Sequence[Finding]]
) -> list[Part]:
    """Return each arm's verdicts, and what its PSPUNN gains."""
    if not arms:
        return []
    every = {"The paper's settings": [f for f in listed if f.claim is not SETTLING], **arms}
    rows = [
        {"Arm": arm} | {f"Claim {each.claim.number}": each.shown() for each in findings}
        for arm, findings in every.items()
    ]
    numbers = [
        {"arm": arm, "claim": each.claim.number} | each.numbers()
        for arm, findings in every.items()
        for each in findings
    ]
    table = ReportTable(
        "arms",
        "The claims in each arm",
        pd.DataFrame(rows).fillna("-"),
        f"{_BRACKETS}. A dash is a pair of methods that a row above has judged. Verdicts are not "
        "corrected for the number of arms.",
        pd.DataFrame(numbers),
        printed=True,
    )
    return [Heading("With other settings and searches", 3), table, _gains(study)]


def _variants(study: StudyRuns) -> list[MethodSummary]:
    """Return the paper's PSPUNN and those that stand in for it, or nothing if none does."""
    lineups = [lineup(study), *arm_lineups(study).values()]
    found = list({m[LEADER].name: m[LEADER] for m in lineups if LEADER in m}.values())
    return found if len(found) > 1 and study.datasets_of("classification") else []


def _rivals(study: StudyRuns) -> list[MethodSummary]:
    return [*_variants(study)[:1], *(method for method in study.methods if method.name == "linear")]


def _against(study: StudyRuns, method: MethodSummary, rival: MethodSummary) -> Finding:
    return find(study, _MORE_ACCURATE, {"first": method, "second": rival})


def gains_bullets(study: StudyRuns) -> list[tuple[str, str]]:
    """Say whether each PSPUNN is more accurate than the paper's, and than a linear model."""
    bullets = []
    for rival in _rivals(study) if (variants := _variants(study)) else ():
        answers = (
            f"“{method.label}”: {_against(study, method, rival).shown(_YES_OR_NO)}."
            for method in variants
            if method is not rival
        )
        text = f"{' '.join(answers)} {_BRACKETS} in points."
        name = "the paper's" if rival is variants[0] else f"“{rival.label}”"
        bullets.append((f"Which PSPUNN is more accurate than {name}?", text))
    return bullets


def _gains(study: StudyRuns) -> Part:
    """Set each PSPUNN against the paper's and a linear model, to show which part is weak."""
    rows, numbers = [], []
    for method in _variants(study):
        cells = [study.cell(dataset, method) for dataset in study.datasets_of("classification")]
        empty, fits = sum(cell.n_empty for cell in cells), sum(len(cell.fits) for cell in cells)
        means = {column: across_sets(cells, column) for column in ("test_score", "n_hidden")}
        row = {
            "Method": method.label,
            "Test accuracy (%)": wording.number(100 * means["test_score"], 1),
            "Hidden units": wording.number(means["n_hidden"], 1),
            "Empty or no better": f"{empty} of {fits}",
        }
        for rival in _rivals(study):
            row[f"Against {rival.label}"] = "-"
            if rival is not method:
                finding = _against(study, method, rival)
                row[f"Against {rival.label}"] = finding.shown({HOLDS: "better", FAILS: "worse"})
                names = {"method": method.name, "against": rival.name}
                numbers.append(names | means | {"empty_or_no_better": empty} | finding.numbers())
        rows.append(row)
    if not rows:
        return ""
    return ReportTable(
        "gains",
        "What each change to PSPUNN gains",
        pd.DataFrame(rows),
        f"Means over the data sets, tested as the claims are. {_BRACKETS} in points of accuracy. "
        "A gain from another search shows a weak search, and a gain from another k a weak fitness.",
        pd.DataFrame(numbers),
        printed=True,
    )
