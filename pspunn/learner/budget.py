"""What a search may spend, and whom it tells."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Budget:
    """What a model may hold, the `time.monotonic` deadline, and the source of randomness.

    `n_fixed` is None unless constraints multiply every term by a common factor. That makes a term
    of the bias too, and adds this many exponents to each.
    """

    max_hidden: int
    max_exponents: int
    rng: np.random.Generator
    deadline: float = np.inf
    has_factors: bool = True
    n_fixed: int | None = None

    def holds(self, n_terms: int, n_exponents: int, has_bias: bool) -> bool:
        """Tell whether a model is within the caps."""
        if self.n_fixed is not None:
            n_terms += has_bias
            n_exponents += n_terms * self.n_fixed
        return bool(n_terms <= self.max_hidden and n_exponents <= self.max_exponents)

    @property
    def expired(self) -> bool:
        """Whether the time is up."""
        return time.monotonic() > self.deadline

    def halved(self) -> "Budget":
        """Return this budget with half of the time that is left."""
        return replace(self, deadline=(time.monotonic() + self.deadline) / 2)


# Told the steps done, their total, and a line of news.
Progress = Callable[[int, int, str], None]
