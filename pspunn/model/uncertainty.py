"""What a model keeps of its own uncertainty: enough for any level, with no training row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import InputError

# A scatter holds a quantile for each of these, at the share of a normal variable that is below it.
NORMAL_SCORES = np.linspace(-4, 4, 33)
_TINY, _LARGEST_LOG = 1e-300, 700.0


class Ruler(NamedTuple):
    """The scale on which a loss measures a miss, and the way back from it."""

    to: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


RULERS: Mapping[str, Ruler] = {
    "squared": Ruler(np.positive, np.positive),
    "relative": Ruler(
        lambda y: np.log(np.maximum(y, _TINY)),
        lambda logs: np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG)),
    ),
    "poisson": Ruler(lambda y: np.sqrt(np.maximum(y, 0)), lambda roots: np.maximum(roots, 0) ** 2),
}


@dataclass(frozen=True, eq=False)
class Scatter:
    """How far new rows fall from their prediction, on the loss's ruler.

    A miss is a draw from `quantiles` times ``hypot(1, (prediction - origin) / reach) ** growth``.
    """

    quantiles: Floats
    origin: float = 0.0
    reach: float = 1.0
    growth: float = 0.0

    def sizes(self, predictions: Floats) -> Floats:
        """Return the size of the noise at each prediction."""
        with np.errstate(over="ignore"):
            distances = np.hypot(1, (predictions - self.origin) / self.reach)
        return np.minimum(distances, 1e100) ** self.growth

    def ends(self, level: float) -> Floats:
        """Return the two quantiles that have `level` of the misses between them."""
        score = -NormalDist().inv_cdf((1 - level) / 2)
        ends = np.interp([-score, score], NORMAL_SCORES, self.quantiles)
        return ends * max(score / NORMAL_SCORES[-1], 1)


class Number(NamedTuple):
    """A fitted number as the formula prints it.

    Attributes
    ----------
    term : int
        Counted from 1.
    kind : {"coefficient", "exponent", "ratio", "threshold", "phase", "constant"}
    input : str
        What an exponent raises, or what a ratio or a threshold tests.
    within : str
        The factor that it stands in, if any.
    """

    term: int
    kind: str
    input: str
    within: str
    value: float


class Estimate(NamedTuple):
    """A least-squares estimate. Its standard `error` is that of its logarithm if `is_log`.

    A search picked the number from so many `choices`, of which the largest may be large by chance.
    """

    centre: float
    error: float
    degrees: float
    is_log: bool
    choices: int = 1


class Finding(NamedTuple):
    """A number's estimates with the simple exponents `held` as printed, and with all `free`."""

    number: Number
    held: Estimate | None
    free: Estimate | None
    note: str


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """That of one regression network. Where it has no `findings`, `note` says why."""

    scatter: Scatter
    findings: tuple[Finding, ...] = ()
    note: str = ""


def checked_level(level: Any) -> float:
    """Return an interval's level, which must be a share."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.9 for 90%. Got {level!r}.")
    return float(level)
