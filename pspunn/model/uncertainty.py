"""What a model keeps of its own uncertainty: enough for any level, with no training row."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.formula.losses import LOSSES
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Node
from pspunn.model.unrounding import rounded_exponents

# A scatter holds a quantile for each of these, at the share of a normal variable that is below it.
NORMAL_SCORES = np.linspace(-4, 4, 33)
STORED_LEVEL = 0.95  # of the interval that an estimate holds
_TINY, _LARGEST_LOG = 1e-300, 700.0


def checked_level(level: Any) -> float:
    """Return an interval's level, which must be a share."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.9 for 90%. Got {level!r}.")
    return float(level)


def student(degrees: float, level: float) -> float:
    """Return the standard errors that an interval reaches to each side. `degrees` may be inf."""
    from scipy.special import stdtrit  # slow to import, and predicting does without

    return -float(stdtrit(min(degrees, 1e12), (1 - level) / 2))


@dataclass(frozen=True)
class Stabiliser:
    """The power of the target on whose scale a loss expects even noise. 0 is the logarithm."""

    power: float

    def to(self, values: Floats) -> Floats:
        """Return values of the target on this scale."""
        if self.power == 1:
            return values
        return np.maximum(values, 0) ** self.power if self.power else np.log(np.fmax(values, _TINY))

    def back(self, values: Floats) -> Floats:
        """Undo `to`."""
        if self.power == 1:
            return values
        if self.power:
            return np.maximum(values, 0) ** (1 / self.power)
        return np.exp(np.clip(values, -_LARGEST_LOG, _LARGEST_LOG))

    def slope(self, values: Floats) -> Floats:
        """Return the derivative of `to`."""
        return (self.power or 1) * np.fmax(values, _TINY) ** (self.power - 1)


class LogOdds(Stabiliser):
    """The scale of a probability."""

    def to(self, values: Floats) -> Floats:  # noqa: D102
        return np.log(np.fmax(values, _TINY) / np.fmax(1 - values, _TINY))

    def back(self, values: Floats) -> Floats:  # noqa: D102
        return np.exp(-np.logaddexp(0, -values))

    def slope(self, values: Floats) -> Floats:  # noqa: D102
        return 1 / np.fmax(values * (1 - values), _TINY)


def stabiliser(loss: str) -> Stabiliser:
    """Return a loss's variance-stabilising transform, from how its noise grows from 1 to 2."""
    entry, means = LOSSES[loss], np.array([1.0, 2.0])
    if entry.is_share:
        return LogOdds(0.0)
    slopes = np.ones(2) if entry.variance is None else entry.variance(means) ** -0.5
    if entry.transform:
        operator = OPERATORS[entry.transform]
        slopes = slopes * operator.derivatives[0](means, operator.value(means))
    return Stabiliser(max(round(1 + math.log2(slopes[1] / slopes[0]), 9), 0.0))


@dataclass(frozen=True, eq=False)
class Scatter:
    """How far new rows fall from their prediction, on the scale of the loss's `stabiliser`.

    An error is a draw from `quantiles` times ``hypot(1, (prediction - origin) / reach) ** growth``.

    Attributes
    ----------
    is_total : bool
        Whether the errors include that of the fitted constants. If not, they are the noise alone.
    is_nonnegative : bool
        Whether no training row had a negative target.
    is_earlier : bool
        Whether it is from a file before version 3, and so widens outside the data as it did then.
    """

    quantiles: Floats
    origin: float = 0.0
    reach: float = 1.0
    growth: float = 0.0
    is_total: bool = True
    is_nonnegative: bool = False
    is_earlier: bool = False

    def sizes(self, predictions: Floats) -> Floats:
        """Return the size of the noise at each prediction."""
        with np.errstate(over="ignore"):
            distances = np.hypot(1, (predictions - self.origin) / self.reach)
        return np.minimum(distances, 1e100) ** self.growth

    def ends(self, level: float) -> Floats:
        """Return the two quantiles that have `level` of the errors between them."""
        score = -NormalDist().inv_cdf((1 - level) / 2)
        ends = np.interp([-score, score], NORMAL_SCORES, self.quantiles)
        return ends * max(score / NORMAL_SCORES[-1], 1)


class Estimate(NamedTuple):
    """The best value of a constant, with its standard error and its interval at `STORED_LEVEL`.

    An end is infinite where the data set no limit. `least` and `most` are the user's bounds.
    """

    centre: float
    error: float
    degrees: float
    low: float
    high: float
    least: float = -math.inf
    most: float = math.inf

    def at(self, shares: Floats) -> Floats:
        """Return the values at some shares of the way to `high`, or to `low` for those below 0.

        The way is an exponential through both ends, so it is exact for an estimate that is normal
        or log-normal.
        """
        below, above = self.centre - self.low, self.high - self.centre
        is_curved = self.least < self.low < self.centre < self.high < self.most
        with np.errstate(all="ignore"):
            if is_curved and abs(skew := math.log(above / below)) > 1e-9:
                steps = above * np.expm1(skew * shares) / np.expm1(skew)
            else:
                steps = np.where(shares == 0, 0, shares * np.where(shares < 0, below, above))
        ends = [self.low, self.high]
        values = np.select([shares == -1, shares == 1], ends, self.centre + steps)
        return values.clip(self.least, self.most)

    def interval(self, level: float) -> Floats:
        """Return the two ends at any level."""
        share = student(self.degrees, level) / student(self.degrees, STORED_LEVEL)
        return self.at(np.array([-share, share]))


class Finding(NamedTuple):
    """A constant's printed value, and its estimate. `note` says what limits that, or why none."""

    value: float
    estimate: Estimate | None
    note: str = ""


class Place(NamedTuple):
    """Where a constant stands in a formula.

    Attributes
    ----------
    term : int
        Counted from 1.
    kind : {"coefficient", "exponent", "ratio", "threshold", "phase", "constant"}
    input : str
        What an exponent raises, or what a ratio or a threshold tests.
    within : str
        The factor that it stands in, if any.
    base : str
        What an exponent raises, if that is a bracket or a function of `input`.
    """

    term: int
    kind: str
    input: str
    within: str
    base: str = ""


class EarlierEstimate(NamedTuple):
    """An estimate in a file of version 2. Its standard `error` is its logarithm's if `is_log`.

    A search picked the constant from so many `choices`, of which the largest may be large by
    chance.
    """

    centre: float
    error: float
    degrees: float
    is_log: bool
    choices: int

    def interval(self, level: float) -> Floats:
        """Return the two ends at any level."""
        reach = self.error * student(self.degrees, level)
        chance = self.error * student(self.degrees, 1 - (1 - level) / self.choices)
        with np.errstate(all="ignore"):
            size = np.log(abs(self.centre)) if self.is_log else self.centre
            ends = np.array([size - reach, size + reach])
            if abs(size) < chance:
                ends = np.array([min(ends[0], 0), max(ends[1], 0)])
            return np.sort(np.sign(self.centre) * np.exp(ends)) if self.is_log else ends


class EarlierFinding(NamedTuple):
    """A constant in a file of version 2, with the rounded exponents `held`, and with all `free`."""

    place: Place
    value: float
    held: EarlierEstimate | None
    free: EarlierEstimate | None
    note: str


@dataclass(frozen=True, eq=False)
class Linearised:
    """A fitted formula with the covariance of its constants, in the order of `constants_of`.

    Attributes
    ----------
    tree : Node
        At its best constants, of which none is rounded.
    root : ndarray of shape (n_constants, rank)
        The covariance is ``root @ root.T``.
    loose : ndarray of shape (n_constants, n_constants - rank)
        The directions in which the constants can move without changing the fit.
    degrees : float
    """

    tree: Node
    root: Floats
    loose: Floats
    degrees: float


class Statistics(NamedTuple):
    """How well a formula fits its rows. There is a `chi_square` only if their errors were known."""

    n_rows: int
    degrees_of_freedom: int
    residual_std: float
    aic: float
    chi_square: float | None = None


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """That of one fitted formula.

    Attributes
    ----------
    scatter : Scatter or None
        None for a classifier, or if no row was left over to show the noise.
    formula : Linearised or None
        If there is none, `note` says why.
    findings : mapping
        One for each constant of `formula`, by name.
    rivals : tuple of Linearised
        Other formulas that fit as well.
    earlier : tuple of EarlierFinding
        What a file of version 2 holds instead of `formula` and `findings`.
    """

    scatter: Scatter | None
    formula: Linearised | None = None
    findings: Mapping[str, Finding] = field(default_factory=dict)
    rivals: tuple[Linearised, ...] = ()
    statistics: Statistics | None = None
    note: str = ""
    earlier: tuple[EarlierFinding, ...] = ()

    def intervals(self, level: float) -> dict[str, Floats]:
        """Return the ends of each constant that has an estimate.

        Those of the rounded exponents hold all at once (Šidák, 1967). So chance rejects a law of
        many exponents no more often than a law of one.
        """
        estimates = {name: each.estimate for name, each in self.findings.items() if each.estimate}
        rounded = estimates.keys() & rounded_exponents(self.formula.tree) if self.formula else set()
        return {
            name: each.interval(level ** (1 / len(rounded)) if name in rounded else level)
            for name, each in estimates.items()
        }


class Deferred(Sequence[Uncertainty]):
    """Uncertainties that are each worked out when first needed, as most fits never ask for any.

    Until then they hold the training rows. A copy or a pickle holds only the results.
    """

    def __init__(self, recipes: Iterable[Callable[[], Uncertainty]]) -> None:
        self._items: list[Any] = list(recipes)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        if callable(item := self._items[index]):
            item = self._items[index] = item()
        return item

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)
