"""PSPUNN's search for the best particle: by the paper's swarm, or by any other optimiser."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError
from pspunn.networks.fitness import ERROR_FLOOR, HISTORY_COLUMNS, Fitness, ReferenceSearch
from pspunn.networks.kernel_search import CompiledFitness, CompiledSearch
from pspunn.optimizers.inertia import Motion
from pspunn.optimizers.problem import Optimizer, Problem, minimise

# Takes each particle's MSE and number of units, and the number of rows. Lower is better.
TradeOff = Callable[[Floats, np.ndarray, int], Any]

_REPORTS = 20
# Compiled code does not see Ctrl-C, so it returns after this many multiply-adds: under a second.
_WORK_PER_SLICE = 5e9


@dataclass(frozen=True, eq=False)
class Search:
    """A search of `fitness`, or of the user's `trade_off` between its error and its size.

    `report` is told the iteration, the best fitness and its number of units, twenty times.
    """

    fitness: Fitness
    trade_off: TradeOff | None
    n_particles: int
    max_iter: int
    compiled: bool
    report: Callable[[int, float, int], None]

    def by_swarm(self, motion: Motion, rng: np.random.Generator) -> tuple[Floats, pd.DataFrame]:
        """Run the paper's search, and return the best position and the history."""
        search: CompiledSearch | ReferenceSearch
        if self.compiled and self.trade_off is None:
            search = CompiledSearch(self.fitness, motion, self.n_particles, rng)
        else:
            search = ReferenceSearch(self.fitness, motion, self.n_particles, rng, self._objective())
        inertias = motion.inertias(self.max_iter)
        slice_length = math.ceil(_WORK_PER_SLICE / (self.n_particles * _work(self.fitness)))
        history = np.empty((self.max_iter, len(HISTORY_COLUMNS)))
        for first in range(0, self.max_iter, self._period):
            last = min(first + self._period, self.max_iter)
            for start in range(first, last, slice_length):
                part = slice(start, min(start + slice_length, last))
                history[part] = search.advance(inertias[part])
            self.report(last, history[last - 1, 0], int(history[last - 1, 1]))
        # The swarm is scored once before its first move.
        evaluations = self.n_particles * np.arange(2, self.max_iter + 2)
        return search.swarm.best_position[search.swarm.leader], _frame(history, evaluations)

    def by_optimizer(
        self, optimizer: Optimizer, rng: np.random.Generator
    ) -> tuple[Floats, pd.DataFrame]:
        """Run `optimizer`, and return the best position and the history."""
        log = _Log(self)
        budget = self.n_particles * self.max_iter
        fitness = self.fitness
        problem = Problem(log.score, fitness.dimension, budget, self.n_particles, fitness.n_flags)
        return minimise(problem, optimizer, rng), log.history()

    def value(self, mse: float, n_hidden: int) -> float:
        """Return the fitness of one network, or NaN if the user's trade-off gives it none."""
        sizes = np.array([n_hidden])
        if self.trade_off is None:
            return float(self.fitness.trade_off(np.array([mse]), sizes)[0])
        with np.errstate(all="ignore"):  # the search need never have met a network with no unit
            errors = np.array([max(mse, ERROR_FLOOR)])
            return float(self.trade_off(errors, sizes, len(self.fitness.target))[0])

    @property
    def _period(self) -> int:
        return math.ceil(self.max_iter / _REPORTS)

    def _objective(self) -> Callable[..., Floats]:
        """Return the function of positions, and of the values to beat, that is minimised."""
        fitness, trade_off = self.fitness, self.trade_off
        if trade_off is not None:
            # The kernel holds a logarithm to relative precision, which suits any trade-off.
            fitness = replace(fitness, k=0.0, error="log_mse")
        score = CompiledFitness(fitness) if self.compiled else fitness
        if trade_off is None:
            return score

        def traded(positions: Floats, _: object = None) -> Floats:
            n_hidden = fitness.active(positions).sum(axis=1)
            return _checked(trade_off, np.exp(score(positions)), n_hidden, len(fitness.target))

        return traded


class _Log:
    """Scores an optimiser's positions, and notes what the history needs."""

    def __init__(self, search: Search) -> None:
        self._search, self._objective = search, search._objective()
        self._values: list[Floats] = []
        self._active: list[Booleans] = []
        self._count = 0
        self._best = math.inf, 0

    def score(self, positions: Floats, to_beat: Floats) -> Floats:
        search = self._search
        values, active = self._objective(positions, to_beat), search.fitness.active(positions)
        self._values.append(values.copy())
        self._active.append(active)
        if values[best := values.argmin()] < self._best[0]:
            self._best = values[best], int(active[best].sum())
        before, self._count = self._count, self._count + len(values)
        stride = search.n_particles * search._period
        if self._count // stride > before // stride:
            search.report(self._count // search.n_particles, *self._best)
        return values

    def history(self) -> pd.DataFrame:
        """Return a row for every `n_particles` evaluations, however they were batched."""
        values, active = np.concatenate(self._values), np.concatenate(self._active)
        size = self._search.n_particles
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


def _checked(trade_off: TradeOff, mse: Floats, n_hidden: np.ndarray, n_rows: int) -> Floats:
    result = trade_off(mse, n_hidden, n_rows)
    if np.shape(result) != mse.shape or np.asarray(result).dtype.kind not in "biuf":
        raise InputError(
            f"The fitness must return a number for each of the {len(mse)} networks that it is "
            f"given. Got {result!r:.60}."
        )
    values = np.array(result, dtype=np.float64)
    if (undefined := np.isnan(values)).any():
        first = undefined.argmax()
        raise InputError(
            f"The fitness is NaN for mse={mse[first]:g}, n_hidden={n_hidden[first]} and "
            f"n_rows={n_rows}. Return infinity to rule a network out."
        )
    return values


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
