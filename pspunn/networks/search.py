"""PSPUNN's search for the best particle: by the paper's swarm, or by any other optimiser."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError
from pspunn.networks.fitness import HISTORY_COLUMNS, Fitness, ReferenceSearch
from pspunn.networks.kernel_search import CompiledSearch
from pspunn.networks.objective import Objective
from pspunn.networks.vectors import WORK_PER_CALL
from pspunn.optimizers.inertia import Motion
from pspunn.optimizers.problem import LARGEST_COMPONENT, BudgetSpentError, Problem, minimise

_REPORTS = 20


@dataclass(frozen=True, eq=False)
class NetworkSearch:
    """A search for the particle with the lowest `objective`.

    `report` is told the iteration, the best fitness and its number of units, twenty times.
    """

    objective: Objective
    n_particles: int
    max_iter: int
    report: Callable[[int, float, int], None]

    @property
    def period(self) -> int:
        """The iterations between two reports."""
        return math.ceil(self.max_iter / _REPORTS)

    def by_swarm(self, motion: Motion, rng: np.random.Generator) -> tuple[Floats, pd.DataFrame]:
        """Run the paper's search, and return the best position and the history."""
        objective, fitness = self.objective, self.objective.fitness
        search: CompiledSearch | ReferenceSearch
        if objective.is_compiled and objective.trade_off is None and fitness.signs is None:
            search = CompiledSearch(fitness, motion, self.n_particles, rng)
        else:
            search = ReferenceSearch(fitness, motion, self.n_particles, rng, objective)
        inertias = motion.inertias(self.max_iter)
        slice_length = math.ceil(WORK_PER_CALL / (self.n_particles * _work(fitness)))
        history = np.empty((self.max_iter, len(HISTORY_COLUMNS)))
        for first in range(0, self.max_iter, self.period):
            last = min(first + self.period, self.max_iter)
            for start in range(first, last, slice_length):
                part = slice(start, min(start + slice_length, last))
                history[part] = search.advance(inertias[part])
            self.report(last, history[last - 1, 0], int(history[last - 1, 1]))
        # The swarm is scored once before its first move.
        evaluations = self.n_particles * np.arange(2, self.max_iter + 2)
        return search.swarm.best_position[search.swarm.leader], _frame(history, evaluations)

    def by_optimizer(
        self, optimizer: Callable[..., object], rng: np.random.Generator
    ) -> tuple[Floats, pd.DataFrame]:
        """Run ``optimizer(problem, rng)``, and return the best position and the history."""
        problem = NetworkProblem(self)
        return minimise(problem, optimizer, rng), problem.history()


class NetworkProblem(Problem):
    """PSPUNN's fitness as an optimiser sees it. It also offers gradients, and keeps the history.

    Attributes
    ----------
    n_inputs : int
        After the flags, a position holds this many exponents for each unit in turn.
    gradient_cost : int
        The evaluations that one call of `gradient` counts as, which is about its time.
    """

    gradient_cost = 3

    def __init__(self, search: NetworkSearch) -> None:
        fitness, budget = search.objective.fitness, search.n_particles * search.max_iter
        super().__init__(
            self._score_and_log, fitness.dimension, budget, search.n_particles, fitness.n_flags
        )
        self.n_inputs = fitness.log_bases.shape[1]
        self.objective = search.objective
        self._search = search
        self._values: list[Floats] = []
        self._active: list[Booleans] = []
        self._leader = math.inf, 0  # the best fitness, and its number of units

    def gradient(self, position: ArrayLike) -> tuple[float, Floats]:
        """Return the fitness of one position and its gradient, as SciPy's ``jac=True`` takes them.

        The output weights follow the exponents. The gradient is 0 for the flags, for the units
        that are off, and for exponents that must be whole.
        """
        if np.ndim(position) != 1:
            raise InputError(
                f"problem.gradient takes one position. Got the shape {np.shape(position)}."
            )
        value = self.evaluate(position)
        held = np.clip(np.asarray(position, float), -LARGEST_COMPONENT, LARGEST_COMPONENT)
        with self._lock:
            self.spend(self.gradient_cost - 1, self.objective.fitness.active(held))
            return value, self.objective.gradient(held)

    def spend(self, count: int, active: Booleans) -> None:
        """Count work on a network with these `active` units as so many evaluations."""
        n = min(count, self.remaining)
        self._log(np.full(n, np.inf), np.broadcast_to(active, (n, len(active))))
        self._evaluations += n
        if n < count:
            raise BudgetSpentError

    def history(self) -> pd.DataFrame:
        """Return a row for every `n_particles` evaluations, however they were batched."""
        values, active = np.concatenate(self._values), np.concatenate(self._active)
        size = self.n_particles
        starts = np.arange(0, len(values), size)
        ends = np.minimum(starts + size, len(values))
        lowest = np.minimum.accumulate(values)
        first_reached = np.searchsorted(-lowest, -lowest[ends - 1])
        n_hidden = active.sum(axis=1)
        flips = np.zeros(len(values))
        flips[size:] = (active[size:] != active[:-size]).sum(axis=1)
        columns = (
            lowest[ends - 1],
            n_hidden[first_reached],
            np.add.reduceat(n_hidden, starts) / (ends - starts),
            np.add.reduceat(flips, starts),
        )
        return _frame(np.column_stack(columns), ends)

    def _score_and_log(self, positions: Floats, to_beat: Floats) -> Floats:
        values = self.objective(positions, to_beat)
        active = self.objective.fitness.active(positions)
        if values[best := values.argmin()] < self._leader[0]:
            self._leader = values[best], int(active[best].sum())
        self._log(values.copy(), active)
        return values

    def _log(self, values: Floats, active: Booleans) -> None:
        """Keep evaluations that are about to be counted, and report if a period ends in them."""
        self._values.append(values)
        self._active.append(active)
        count, stride = self.evaluations + len(values), self.n_particles * self._search.period
        if count // stride > self.evaluations // stride:
            self._search.report(count // self.n_particles, *self._leader)


def _work(fitness: Fitness) -> int:
    """Estimate the multiply-adds for one particle, if all of its units are active."""
    n_rows, n_inputs = fitness.log_bases.shape
    return fitness.max_hidden * (n_rows + 30) * (n_inputs + fitness.max_hidden + 20)


def _frame(history: Floats, evaluations: np.ndarray) -> pd.DataFrame:
    columns: dict[str, Any] = {"iteration": np.arange(1, len(history) + 1)}
    columns.update(zip(HISTORY_COLUMNS, history.T, strict=True))
    for count in ("best_n_hidden", "flag_flips"):
        columns[count] = columns[count].astype(np.int64)
    return pd.DataFrame({**columns, "evaluations": evaluations})
