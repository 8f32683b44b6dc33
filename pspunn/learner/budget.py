"""What a search may spend, and whom it tells."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pspunn.model.formula import Formula


@dataclass(frozen=True)
class Budget:
    """What a model may hold, the `time.monotonic` deadline, and the source of randomness."""

    max_hidden: int
    max_exponents: int
    rng: np.random.Generator
    deadline: float = np.inf
    has_factors: bool = True

    def holds(self, formula: Formula) -> bool:
        """Tell whether a formula is within the caps."""
        return formula.n_hidden <= self.max_hidden and formula.n_exponents <= self.max_exponents

    @property
    def expired(self) -> bool:
        """Whether the time is up."""
        return time.monotonic() > self.deadline

    def halved(self) -> "Budget":
        """Return this budget with half of the time that is left."""
        return replace(self, deadline=(time.monotonic() + self.deadline) / 2)


# Told the steps done, their total, and a line of news.
Progress = Callable[[int, int, str], None]
