"""Claims 2 to 6 of the paper, and what a study's runs say of each under a reading."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pspunn.study.report.evidence import FAILS, HOLDS, OPEN, Contrast, contrast, in_every_case
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.statistics import ALPHA, FEWEST_DATASETS, Tally, signed_rank, tally


@dataclass(frozen=True)
class Claim:
    """That the first method's first column is above the second method's second."""

    number: int
    statement: str
    measure: str
    kinds: tuple[str, str]
    columns: tuple[str, str] = ("test_score", "test_score")


SETTLING = Claim(
    6,
    "The structure changes early in the search, then settles",
    "flag flips per iteration in the swarm, first tenth of the search minus last",
    ("pspunn", "pspunn"),
    ("early_flips", "late_flips"),
)
CLAIMS = (
    Claim(
        2,
        "PSPUNN is more accurate than PSO-FHmax",
        "test accuracy (%), PSPUNN minus PSO-FHmax",
        ("pspunn", "pso-fhmax"),
    ),
    Claim(
        3,
        "PSO-FHmin is more accurate than PSO-FHmax",
        "test accuracy (%), PSO-FHmin minus PSO-FHmax",
        ("pso-fhmin", "pso-fhmax"),
    ),
    Claim(
        4,
        "PSPUNN uses fewer hidden units than Cascade-Correlation",
        "hidden units, Cascade-Correlation minus PSPUNN",
        ("cascade", "pspunn"),
        ("n_hidden", "n_hidden"),
    ),
    Claim(
        5,
        "PSPUNN is more accurate than Cascade-Correlation",
        "test accuracy (%), PSPUNN minus Cascade-Correlation",
        ("pspunn", "cascade"),
    ),
    SETTLING,
)


@dataclass(frozen=True)
class AcrossDatasets:
    """Wilcoxon's signed-rank test on each data set's mean difference."""

    differences: Sequence[float]
    tally: Tally
    leaning: float  # the sum of the signed ranks
    p_value: float

    @property
    def verdict(self) -> str:
        """By Bonferroni's correction over the claims."""
        if self.p_value < ALPHA / len(CLAIMS):
            return HOLDS if self.leaning > 0 else FAILS
        return OPEN


@dataclass(frozen=True)
class Finding:
    """A claim's evidence under one reading: a case for each classification set."""

    claim: Claim
    cases: Sequence[Contrast]

    def verdicts(self, question: str = "here") -> list[str]:
        """Return the verdict in each case, "here" or on "fresh" rows."""
        return [case.verdict(question) for case in self.cases]

    @property
    def across(self) -> AcrossDatasets | None:
        """The test across data sets, if there are enough of them."""
        differences = [case.fresh.mean for case in self.cases if case.pairs]
        if len(differences) < FEWEST_DATASETS:
            return None
        return AcrossDatasets(differences, tally(differences), *signed_rank(differences))

    @property
    def overall(self) -> str:
        """The verdict across data sets or, where they are few, on every one of them."""
        across = self.across
        return across.verdict if across else in_every_case(self.verdicts())


def find(study: StudyRuns, claim: Claim, reading: Mapping[str, Any]) -> Finding:
    """Gather the evidence. `reading` has the open points that differ from the listed methods'."""
    first, second = (study.method_of_kind(kind, reading) for kind in claim.kinds)
    if first is None or second is None:
        return Finding(claim, [])
    cells = [
        pair
        for dataset in study.datasets_of("classification")
        if len(pair := study.cells([dataset], [first, second])) == 2
    ]
    folds = study.results.folds
    return Finding(claim, [contrast(a, b, claim.columns, folds, len(cells)) for a, b in cells])
