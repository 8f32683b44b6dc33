"""The intervals and tests of a report. docs/statistics.md gives the formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

ALPHA = 0.05
FEWEST_DATASETS = 5  # for a test across them


@dataclass(frozen=True)
class Estimate:
    """The mean of `n` runs. Its standard error is NaN when there are fewer than two."""

    mean: float
    standard_error: float
    n: int

    def half_width(self, alpha: float) -> float:
        """Return half the width of Student's two-sided interval at the level 1 - `alpha`."""
        return float(special.stdtrit(max(self.n - 1, 1), 1 - alpha / 2)) * self.standard_error

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the ends of that interval."""
        return self.mean - self.half_width(alpha), self.mean + self.half_width(alpha)

    @property
    def p_value(self) -> float:
        """The two-sided p-value against a true mean of zero."""
        if self.standard_error == 0:
            return float(self.mean == 0)
        return float(2 * special.stdtr(self.n - 1, -abs(self.mean / self.standard_error)))


def estimate(values: Sequence[float], *, overlap: float = 0.0, step: float = 0.0) -> Estimate:
    """Estimate a mean, with Nadeau and Bengio's correction for shared training rows.

    Parameters
    ----------
    values : sequence of float
        A measurement, or a paired difference, from each run.
    overlap : float
        Test rows divided by training rows; 0 for independent runs.
    step : float
        The smallest amount by which a value can change. Coarse values often agree by chance, so
        the variance is never taken to be below that of rounding to this step.
    """
    n = len(values)
    if n < 2:
        return Estimate(values[0] if n else math.nan, math.nan, n)
    variance = max(float(np.var(values, ddof=1)), step**2 / 12)
    return Estimate(float(np.mean(values)), math.sqrt(variance * (1 / n + overlap)), n)


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjust a family of p-values by Holm's method. A NaN stays, and counts as a test."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw)  # puts NaN last
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(raw.size, 0, -1))
    return np.minimum(adjusted, 1.0)


def ranks(scores: ArrayLike, ties: str = "average") -> NDArray[np.float64]:
    """Rank along the last axis, giving the highest score rank 1. A NaN gets no rank."""
    return stats.rankdata(-_rounded(scores), method=ties, axis=-1, nan_policy="omit")


def friedman(ranked: NDArray[np.float64]) -> tuple[float, float]:
    """Return Friedman's chi-square and p-value for ranks of shape (data sets, 3 or more)."""
    if np.ptp(ranked) == 0:
        return 0.0, 1.0
    result = stats.friedmanchisquare(*ranked.T)
    return float(result.statistic), float(result.pvalue)


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value that wins and losses are equally likely."""
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


class Tally(NamedTuple):
    """How many differences are above 0, at 0 and below."""

    wins: int
    ties: int
    losses: int

    def __str__(self) -> str:
        return f"{self.wins}-{self.ties}-{self.losses}"


def tally(differences: ArrayLike) -> Tally:
    """Count the differences by sign."""
    signs = np.sign(_rounded(differences))
    return Tally(*(int((signs == sign).sum()) for sign in (1, 0, -1)))


def signed_rank(differences: ArrayLike) -> tuple[float, float]:
    """Return the sum of the signed ranks, and Wilcoxon's exact two-sided p. Zeros are dropped."""
    values = _rounded(differences)
    values = values[values != 0]
    doubled = (2 * stats.rankdata(np.abs(values))).astype(int)  # whole numbers, even with ties
    # SciPy's exact test does not allow for ties, which mean sizes often have.
    chances = np.ones(1)
    for rank in doubled:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    positive, negative = doubled[values > 0].sum(), doubled[values < 0].sum()
    p = 2 * chances[: min(positive, negative) + 1].sum()
    return float(positive - negative) / 2, min(float(p), 1.0)


def _rounded(values: ArrayLike) -> NDArray[np.float64]:
    # Equal means can differ in their last bits when they were summed in another order.
    return np.asarray(values, dtype=np.float64).round(12)


def critical_difference(n_methods: int, n_datasets: int) -> float:
    """Return the gap in mean rank beyond which Nemenyi's test separates two methods."""
    q = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets)))


def inseparable_groups(sorted_ranks: NDArray[np.float64], gap: float) -> list[tuple[int, int]]:
    """Return the first and last index of each longest run of ranks that spans at most `gap`."""
    ends = np.searchsorted(sorted_ranks, sorted_ranks + gap, side="right") - 1
    return [
        (first, int(last))
        for first, last in enumerate(ends)
        if last > first and (first == 0 or last > ends[first - 1])
    ]
