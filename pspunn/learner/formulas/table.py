"""The rows that a search is given, and the places around them where its formulas are tried."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import Observations
from pspunn.learner import tuning


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in random order.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    is_test : ndarray of shape (n_inputs,)
        Marks the inputs that are 0 or 1.
    target : ndarray of shape (n_rows,)
    counts : ndarray of shape (n_rows,) or None
        How many independent rows each is worth.
    precisions : ndarray of shape (n_rows,) or None
        In inverse proportion to each row's variance.
    groups : ndarray of shape (n_rows,) or None
    """

    inputs: Floats
    is_test: Booleans
    target: Floats
    counts: Floats | None = None
    precisions: Floats | None = None
    groups: Integers | None = None

    @cached_property
    def observations(self) -> Observations:
        """The rows, weighed by their counts and precisions together."""
        given = [each for each in (self.counts, self.precisions) if each is not None]
        weights = np.prod(given, axis=0) if given else None
        return Observations(self.inputs, self.target, weights, self.groups)

    @cached_property
    def origins(self) -> dict[int, float]:
        """A round number to count from, for each column that is far from 0 for its range."""
        origins = {}
        for index, (low, high) in enumerate(zip(*self._limits, strict=True)):
            if min(abs(low), abs(high)) > tuning.FAR_ORIGIN * (high - low) > 0:
                digits = -math.floor(math.log10(high - low))
                origins[index] = round(math.floor(low * 10.0**digits) / 10.0**digits, digits)
        return origins

    @property
    def probes(self) -> Floats:
        """A few of the rows."""
        return self.inputs[: tuning.PROBES]

    @cached_property
    def ends(self) -> Floats:
        """The rows that hold the least or the greatest value of some numeric column."""
        numbers = self.inputs[:, ~self.is_test]
        return self.inputs[np.unique([numbers.argmin(0), numbers.argmax(0)])]

    def stretched(self, rows: Floats, reach: float = 0.5, may_reach_zero: bool = False) -> Floats:
        """Move rows out from the middle, so that each range grows by `reach` at either end.

        A column that is never negative stays so, and by default a positive one keeps away from 0.
        """
        low, high = self._limits
        moved = rows + (rows - (low + high) / 2) * 2 * reach
        least = np.where(low < 0, -np.inf, 0.0 if may_reach_zero else low / 2)
        return np.where(self.is_test, rows, np.maximum(moved, least))

    def beyond(self) -> Floats:
        """Return rows up to half a range beyond the data, the furthest first."""
        return self.stretched(np.vstack([self.ends, self.probes]))

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        return self.inputs.min(0), self.inputs.max(0)
