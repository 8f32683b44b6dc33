"""A paired difference on one data set, and the rules that turn it into a verdict."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from pspunn.study.report import wording
from pspunn.study.report.runs import Cell
from pspunn.study.report.statistics import ALPHA, Estimate, Tally, estimate, tally

HOLDS, FAILS, OPEN = "holds", "does not hold", "cannot tell"
NOT_RUN = "not run"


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


@dataclass(frozen=True)
class Contrast:
    """One measurement minus another, on the splits of one data set that have both.

    Attributes
    ----------
    pairs : sequence of (float, float)
        The two measurements on each split.
    tally : Tally
        Of the repeats that have all their folds.
    here : Estimate
        The mean difference on these very rows. Given the rows, repeats are independent. Where
        they are so few that the cautious `fresh` says more, it stands in.
    fresh : Estimate
        The mean difference on new rows from the same source, of which repeats bring none.
    alpha : float
        The level of each interval.
    """

    label: str
    pairs: Sequence[tuple[float, float]]
    planned: int
    tally: Tally
    here: Estimate
    fresh: Estimate
    alpha: float

    @property
    def means(self) -> list[float]:
        """Of the first measurement and of the second."""
        return [fmean(side) for side in zip(*self.pairs, strict=True)] or [math.nan] * 2

    @property
    def medians(self) -> list[float]:
        """Of the first measurement and of the second."""
        return [median(side) for side in zip(*self.pairs, strict=True)] or [math.nan] * 2

    def verdict(self, question: str = "here") -> str:
        """Judge that the difference is above 0, "here" or on "fresh" rows."""
        return verdict(*getattr(self, question).interval(self.alpha))

    def shown(self, question: str, decimals: int) -> str:
        """Write the difference and its interval."""
        effect: Estimate = getattr(self, question)
        return wording.effect(effect.mean, effect.interval(self.alpha), decimals)

    def numbers(self) -> dict[str, Any]:
        """Return its entries in a CSV file."""
        names = ("first", "second", "difference", "difference_low", "difference_high", "verdict")
        names_here = ("first_median", "second_median", "here_low", "here_high", "verdict_here")
        fresh = (self.fresh.mean, *self.fresh.interval(self.alpha), self.verdict("fresh"))
        here = (*self.here.interval(self.alpha), self.verdict())
        return {
            "case": self.label,
            "pairs": len(self.pairs),
            "planned_pairs": self.planned,
            **dict(zip(names, (*self.means, *fresh), strict=True)),
            **self.tally._asdict(),
            **dict(zip(names_here, (*self.medians, *here), strict=True)),
        }


def contrast(
    first: Cell, second: Cell, columns: tuple[str, str], folds: int, n_cases: int = 1
) -> Contrast:
    """Set a column of `first` against one of `second`, as one of so many cases.

    Accuracies are given in percent.
    """
    is_accuracy = columns[0] == "test_score" and first.dataset.task == "classification"
    scale = 100 if is_accuracy else 1
    pairs, by_repeat = [], defaultdict(list)
    for split in sorted(first.fits.keys() & second.fits.keys()):
        a, b = scale * first.fits[split][columns[0]], scale * second.fits[split][columns[1]]
        if math.isfinite(a + b):
            pairs.append((a, b))
            by_repeat[split[0]].append(a - b)
    repeats = [fmean(each) for each in by_repeat.values() if len(each) == folds]
    step, alpha = scale * first.step(columns[0]), ALPHA / n_cases
    here = estimate(repeats, step=step / folds)
    fresh = estimate([a - b for a, b in pairs], overlap=first.overlap, step=step)
    if not here.half_width(alpha) <= fresh.half_width(alpha):  # or one repeat gives none
        here = fresh
    planned = min(first.planned, second.planned)
    return Contrast(first.dataset.label, pairs, planned, tally(repeats), here, fresh, alpha)
