"""The training rows, as far as intervals need them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pspunn.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Evidence:
    """The rows that a network was fitted to.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    target, weights : ndarray of shape (n_rows,)
    groups : ndarray of shape (n_rows,) or None
    left_out : ndarray of shape (n_rows,)
        The network's prediction of each row, had the row and its group been left out.
    """

    inputs: Floats
    target: Floats
    weights: Floats
    groups: Integers | None
    left_out: Floats

    def at_most(self, count: int) -> Self:
        """Return all rows, or a random `count` of them."""
        if len(self.target) <= count:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self.target), count, replace=False))
        taken = {name: each[rows] for name, each in vars(self).items() if each is not None}
        return replace(self, **taken)

    @property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of equal rows that they are worth."""
        shares = self.weights / self.weights.sum()
        return shares / (shares @ shares)
