"""Claims 2 to 6 of the paper, and the rules that decide them. No rule depends on the results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pspunn.methods import LEADER, PAPER_METHODS, depends_on
from pspunn.study.report import wording
from pspunn.study.report.comparisons import Contrast, contrast
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.statistics import ALPHA, FEWEST_DATASETS, Tally, signed_rank, tally
from pspunn.study.results import MethodSummary

HOLDS, FAILS, OPEN = "holds", "does not hold", "cannot tell"
NOT_RUN = "not run"

Lineup = Mapping[str, MethodSummary]  # which of a study's methods stands for each kind


def verdict(low: float, high: float, margin: float | None = None) -> str:
    """Judge by its interval that an effect is above 0, or within `margin` of 0. NaN is open."""
    if margin is None:
        return HOLDS if low > 0 else FAILS if high <= 0 else OPEN
    if -margin < low and high < margin:
        return HOLDS
    return FAILS if low >= margin or high <= -margin else OPEN


def in_every_case(verdicts: Sequence[str]) -> str:
    """Return the verdict on a claim that is made of all these cases."""
    if not verdicts:
        return NOT_RUN
    return FAILS if FAILS in verdicts else OPEN if OPEN in verdicts else HOLDS


def on_same_rows(case: Contrast) -> str:
    """Judge that a difference is above 0 on these very rows."""
    return verdict(*case.same_rows.interval(case.alpha))


def on_new_rows(case: Contrast) -> str:
    """Judge that it would be on new rows from the same source."""
    return verdict(*case.new_rows.interval(case.alpha))


def case_numbers(case: Contrast) -> dict[str, Any]:
    """Return a case's entries in a CSV file."""
    new = (*case.means, case.new_rows.mean, *case.new_rows.interval(case.alpha), on_new_rows(case))
    same = (*case.medians, *case.same_rows.interval(case.alpha), on_same_rows(case))
    new_names = ("first", "second", "difference", "difference_low", "difference_high", "verdict")
    same_names = ("first_median", "second_median", "here_low", "here_high", "verdict_here")
    return {
        "case": case.label,
        "pairs": len(case.pairs),
        "planned_pairs": case.planned,
        **dict(zip(new_names, new, strict=True)),
        **case.tally._asdict(),
        **dict(zip(same_names, same, strict=True)),
    }


@dataclass(frozen=True)
class Claim:
    """That the first method's first column is above the second method's second."""

    number: int
    statement: str
    kinds: tuple[str, str]
    columns: tuple[str, str] = ("test_score", "test_score")
    unit: str = "points"


SETTLING = Claim(
    6,
    "The structure changes early in the search, then settles",
    (LEADER, LEADER),
    ("early_flips", "late_flips"),
    "flips",
)
CLAIMS = (
    Claim(2, "PSPUNN is more accurate than PSO-FHmax", (LEADER, "pso-fhmax")),
    Claim(3, "PSO-FHmin is more accurate than PSO-FHmax", ("pso-fhmin", "pso-fhmax")),
    Claim(
        4,
        "PSPUNN uses fewer hidden units than Cascade-Correlation",
        ("cascade", LEADER),
        ("n_hidden", "n_hidden"),
        "units",
    ),
    Claim(5, "PSPUNN is more accurate than Cascade-Correlation", (LEADER, "cascade")),
    SETTLING,
)
DIFFERENCES = (
    "A difference is positive if it goes the paper's way. It is in points of test accuracy for "
    "claims 2, 3 and 5, and in hidden units for claim 4. For claim 6 it is the fall in flag flips "
    "per iteration, from the first tenth of the search to the last."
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
    """A claim's evidence from one lineup: a case for each classification set."""

    claim: Claim
    cases: Sequence[Contrast]

    @property
    def across(self) -> AcrossDatasets | None:
        """The test across data sets, if there are enough of them."""
        differences = [case.new_rows.mean for case in self.cases if case.pairs]
        if len(differences) < FEWEST_DATASETS:
            return None
        return AcrossDatasets(differences, tally(differences), *signed_rank(differences))

    @property
    def overall(self) -> str:
        """The verdict across data sets or, where they are few, on every one of them."""
        across = self.across
        return across.verdict if across else in_every_case(list(map(on_same_rows, self.cases)))

    def numbers(self) -> dict[str, Any]:
        """Return its entries in a CSV file: the data sets won, tied and lost, and the verdict."""
        differences = [case.new_rows.mean for case in self.cases if case.pairs]
        return {
            **tally(differences)._asdict(),
            "mean": fmean(differences) if differences else None,
            "p": self.across.p_value if self.across else None,
            "verdict": self.overall,
        }

    def shown(self, words: Mapping[str, str] | None = None) -> str:
        """Write the verdict, or its `words`, with the data sets won-tied-lost and the mean."""
        numbers = self.numbers()
        if numbers["mean"] is None:
            return wording.BLANK
        mean, said = wording.number(numbers["mean"], 1, "+"), (words or {}).get(self.overall)
        return f"{said or self.overall} ({'{wins}-{ties}-{losses}'.format(**numbers)}, {mean})"


def lineup(study: StudyRuns, reading: Mapping[str, Any] | None = None) -> Lineup:
    """Return the paper's methods: each under its own name, or else the first of its kind.

    Where a `reading` changes a method, its variant stands for it.
    """
    found = {}
    for kind in PAPER_METHODS:
        own = {point: v for point, v in (reading or {}).items() if point in depends_on(kind)}
        able = [
            method
            for method in study.results.methods
            if method.kind == kind and method.grid_name is None and method.reading == own
        ]
        if able:
            found[kind] = min(able, key=lambda method: method.name != kind)
    return found


def arm_lineups(study: StudyRuns) -> dict[str, Lineup]:
    """Return the lineup of each arm, in which some methods stand in for the paper's."""
    by_name = {method.name: method for method in study.results.methods}
    return {
        arm: {**lineup(study), **{kind: by_name[name] for kind, name in stand_ins.items()}}
        for arm, stand_ins in study.results.arms.items()
    }


def pair_of(claim: Claim, methods: Lineup) -> tuple[MethodSummary, MethodSummary] | None:
    """Return the two methods that a claim is about, if the lineup has both."""
    first, second = (methods.get(kind) for kind in claim.kinds)
    return (first, second) if first and second else None


def claimed_pairs(study: StudyRuns) -> list[tuple[MethodSummary, MethodSummary]]:
    """Return the pairs of methods whose accuracies the report's claims compare."""
    lineups = [lineup(study), *arm_lineups(study).values()] if study.has_claims else []
    claims = [claim for claim in CLAIMS if claim.columns[0] == "test_score"]
    return [pair for methods in lineups for claim in claims if (pair := pair_of(claim, methods))]


def find(study: StudyRuns, claim: Claim, methods: Lineup) -> Finding:
    """Gather the evidence on a claim."""
    pair = pair_of(claim, methods)
    cells = study.pairs_of(*pair) if pair else []
    folds = study.results.folds
    return Finding(claim, [contrast(a, b, claim.columns, folds, len(cells)) for a, b in cells])
