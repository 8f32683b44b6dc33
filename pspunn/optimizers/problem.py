"""What an optimiser is given: a fitness to minimise, within a budget of evaluations."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from pspunn.arrays import Floats
from pspunn.errors import InputError

# Beyond this, a sum of exponents has too few correct digits to be raised to a power.
LARGEST_COMPONENT = 1e9


class BudgetSpentError(Exception):
    """Ends an optimiser that asks for more evaluations than are left."""


class Problem:
    """A fitness to minimise. It counts evaluations and keeps the best position.

    Attributes
    ----------
    dimension : int
        The length of a position. The built-in optimisers start each component on [-1, 1].
    n_flags : int
        How many leading components count only by their sign.
    n_particles : int
        The size of population that the user asked for.
    budget, evaluations, remaining : int
        The evaluations allowed, made and left. One position is one evaluation.
    best_position : ndarray of shape (dimension,) or None
    best_fitness : float
    """

    def __init__(
        self,
        objective: Callable[[Floats, Floats], Floats],
        dimension: int,
        budget: int,
        n_particles: int,
        n_flags: int = 0,
    ) -> None:
        self.dimension = dimension
        self.n_flags = n_flags
        self.n_particles = n_particles
        self._objective = objective
        self._budget = budget
        self._evaluations = 0
        self._best: tuple[Floats | None, float] = None, np.inf
        self._lock = threading.Lock()  # the objective has one working memory, and frees the GIL

    def __deepcopy__(self, memo: object) -> Self:
        return self  # some libraries copy their objective, and a copy would keep its own count

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "A problem cannot be sent to another process, where its evaluations would be lost. "
            "Give problem.evaluate a whole batch instead."
        )

    @property
    def budget(self) -> int:
        """The evaluations allowed."""
        return self._budget

    @property
    def evaluations(self) -> int:
        """The evaluations made."""
        return self._evaluations

    @property
    def remaining(self) -> int:
        """The evaluations left."""
        return self._budget - self._evaluations

    @property
    def best_position(self) -> Floats | None:
        """The position with the lowest fitness so far; of equals, the first."""
        return None if self._best[0] is None else self._best[0].copy()

    @property
    def best_fitness(self) -> float:
        """The lowest fitness so far."""
        return self._best[1]

    def evaluate(self, positions: ArrayLike, to_beat: ArrayLike = np.inf) -> Any:
        """Return the fitness of each position. Lower is better.

        If the budget does not cover them all, the first ones are scored and the search ends.

        Parameters
        ----------
        positions : array-like of shape (n, dimension) or (dimension,)
            A component beyond 1e9, up or down, counts as that.
        to_beat : float or array-like of shape (n,), optional
            A position that cannot get below this may be given infinity, which is quicker.

        Returns
        -------
        ndarray of shape (n,), or a float for a single position
        """
        batch = np.array(positions, dtype=np.float64, order="C")
        if batch.ndim not in (1, 2) or batch.shape[-1] != self.dimension:
            raise InputError(
                f"problem.evaluate takes an array of shape (n, {self.dimension}), with a position "
                f"in each row, or one position. Got the shape {batch.shape}."
            )
        is_single = batch.ndim == 1
        batch = batch.reshape(-1, self.dimension)
        if not (largest := np.abs(batch).max(initial=0)) < np.inf:
            raise InputError(
                "problem.evaluate was given a position with NaN or infinity. The optimizer may "
                "have diverged."
            )
        if largest > LARGEST_COMPONENT:  # nothing holds back a component that has no effect
            batch.clip(-LARGEST_COMPONENT, LARGEST_COMPONENT, out=batch)
        with self._lock:
            values = self._score(batch, to_beat)
        return float(values[0]) if is_single else values

    def _score(self, batch: Floats, to_beat: ArrayLike) -> Floats:
        ceilings = np.empty(len(batch))
        # The best position must have its true fitness, whatever the optimiser asks for.
        np.maximum(to_beat, self._best[1], out=ceilings)
        n = min(len(batch), self.remaining)
        values = self._objective(batch[:n], ceilings[:n]) if n else np.empty(0)
        self._evaluations += n
        if n and (values[best := values.argmin()] < self._best[1] or self._best[0] is None):
            self._best = batch[best], float(values[best])
        if n < len(batch):
            raise BudgetSpentError
        return values


Optimizer = Callable[[Problem, np.random.Generator], object]


def minimise(problem: Problem, optimizer: Optimizer, rng: np.random.Generator) -> Floats:
    """Run `optimizer` until it returns or the budget is spent, and return the best position."""
    with suppress(BudgetSpentError):
        optimizer(problem, rng)
    if (best := problem.best_position) is None:
        raise InputError("The optimizer returned without calling problem.evaluate on a position.")
    return best
