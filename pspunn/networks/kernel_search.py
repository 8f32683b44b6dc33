"""Drives the compiled kernel: lays out its arrays, and gives SVD what it cannot decide."""

import math

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.networks import kernel
from pspunn.networks.fitness import ERROR_FLOOR, HISTORY_COLUMNS, Fitness
from pspunn.networks.vectors import NARROW, WIDE, aligned, padded
from pspunn.optimizers.inertia import Motion, Swarm

# The shares of the rows after which a particle may be ruled out, and the fewest rows between two
# such checks: each costs a Cholesky factorisation.
_STAGES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4)
_SHORTEST_STAGE = 192
_ITERATIONS_PER_SORT = 200

# Beyond this size of its inverse, a normalised Gram matrix has too few correct digits.
_LARGEST_INVERSE = 1e12


class CompiledFitness:
    """A `Fitness`, computed by the kernel."""

    def __init__(self, fitness: Fitness) -> None:
        self.reference = fitness
        n_rows, n_inputs = fitness.log_bases.shape
        size = padded(fitness.max_hidden + 1, kernel.TILE)
        n_classes = 2 if fitness.is_numeric else fitness.targets.shape[1]
        self.scratch = kernel.Scratch(
            units=np.zeros(fitness.max_hidden, dtype=np.intp),
            shifts=np.zeros(fitness.max_hidden),
            values=aligned(size, kernel.BLOCK + 8),
            gram=aligned(size, padded(size) + WIDE),
            class_sums=np.zeros((size, n_classes)),
            factor=aligned(size, padded(size + NARROW + n_classes)),
            probe=np.random.default_rng(0).standard_normal(size),
        )
        # lstsq drops singular values below eps * n_rows times the largest, which on columns
        # that peak at 1 is at most sqrt(n_rows * size). The kernel stays well clear of that.
        cut_off = np.finfo(float).eps * max(n_rows, size) * math.sqrt(n_rows * size)
        self.scoring = kernel.Scoring(
            fitness.max_hidden,
            fitness.n_flags,
            fitness.unit_cost,
            fitness.error == "log_mse",
            fitness.error_weight,
            ERROR_FLOOR,
            bias_only_error=fitness.empty_mse,
            largest_inverse=min(_LARGEST_INVERSE, float(0.01 / cut_off**2)),
        )
        self._means = fitness.log_bases.mean(axis=0)
        extremes = np.array([fitness.log_bases.min(axis=0), fitness.log_bases.max(axis=0)])
        self._labels = np.zeros(n_rows, np.intp) if fitness.is_numeric else fitness.target
        stage_ends = _stage_ends(n_rows)
        self.rows = kernel.StagedRows(
            logs=aligned(n_inputs, padded(n_rows)),
            ranges=np.ascontiguousarray((extremes - self._means).T / math.log(2)),
            labels=np.zeros(n_rows, dtype=np.intp),
            run_ends=np.zeros(n_rows, dtype=np.intp),
            stage_ends=stage_ends,
            squares=stage_ends.astype(np.float64),
            numbers=np.zeros((1, padded(n_rows)) if fitness.is_numeric else (0, 0)),
        )
        self._arrange(np.arange(n_rows))

    def __call__(self, positions: Floats, to_beat: Floats | None = None) -> Floats:
        """Return each particle's fitness, or perhaps infinity if it cannot get below `to_beat`."""
        values = np.empty(len(positions))
        to_beat = np.full(len(positions), np.inf) if to_beat is None else to_beat
        if not kernel.score(self.rows, self.scratch, self.scoring, positions, to_beat, values):
            self.decide(positions, values)
        return values

    def decide(self, positions: Floats, values: Floats) -> None:
        """Replace each NaN in `values` by the reference's fitness."""
        undecided = np.isnan(values)
        values[undecided] = self.reference(positions[undecided])

    def put_hard_rows_first(self, position: Floats) -> None:
        """Order the rows by their error under one particle, to rule out its like sooner."""
        if len(self.rows.stage_ends) > 1:
            residuals = self.reference.solve(self.reference.exponents(position)).residuals
            self._arrange(np.argsort(-np.einsum("rc,rc->r", residuals, residuals)))

    def _arrange(self, order: Integers) -> None:
        """Deal the rows to the stages in `order`."""
        rows, labels = self.rows, self._labels
        for stage in np.split(order, rows.stage_ends[:-1]):
            stage[:] = stage[np.argsort(labels[stage].astype(np.uint16), kind="stable")]
        rows.labels[:] = labels[order]
        if self.reference.is_numeric:
            numbers = self.reference.target[order]
            rows.numbers[0, : len(order)] = numbers / math.sqrt(2)
            rows.squares[:] = np.cumsum(0.5 + numbers**2)[rows.stage_ends - 1]
        ends = np.flatnonzero(np.diff(rows.labels, append=-1)) + 1
        rows.run_ends[:] = np.repeat(ends, np.diff(ends, prepend=0))
        for logs, column, mean in zip(
            rows.logs, self.reference.log_bases.T, self._means, strict=True
        ):
            np.multiply(column.take(order) - mean, 1 / math.log(2), out=logs[: len(order)])


class CompiledSearch:
    """The same search as `ReferenceSearch`, run by the kernel."""

    def __init__(
        self, fitness: Fitness, motion: Motion, n_particles: int, rng: np.random.Generator
    ) -> None:
        self._fitness = CompiledFitness(fitness)
        self.swarm = Swarm.start(self._fitness, n_particles, fitness.dimension, motion, rng)
        self._state = kernel.SwarmState(
            self.swarm.position,
            self.swarm.velocity,
            self.swarm.best_position,
            self.swarm.best_value,
            np.empty(n_particles),
            fitness.active(self.swarm.position),
            self.swarm.bits.state["state"]["state"],
            np.empty(fitness.dimension, dtype=np.uint64),
            motion.c1,
            motion.c2,
            motion.velocity_limit,
            motion.constriction,
        )
        self._since_sort = _ITERATIONS_PER_SORT

    def advance(self, inertias: Floats) -> Floats:
        """Run an iteration for each inertia, and return a row of `HISTORY_COLUMNS` for each."""
        fitness, state = self._fitness, self._state
        if self._since_sort >= _ITERATIONS_PER_SORT:
            fitness.put_hard_rows_first(self.swarm.best_position[self.swarm.leader])
            self._since_sort = 0
        self._since_sort += len(inertias)
        history = np.empty((len(inertias), len(HISTORY_COLUMNS)))
        arguments = (fitness.rows, fitness.scratch, fitness.scoring, state)
        done = kernel.iterate(*arguments, inertias, history, False)
        while done < len(inertias):
            fitness.decide(state.position, state.value)
            done += kernel.iterate(*arguments, inertias[done:], history[done:], True)
        return history


def _stage_ends(n_rows: int) -> Integers:
    ends = [0]
    for share in _STAGES:
        end = padded(int(share * n_rows))
        if ends[-1] + _SHORTEST_STAGE <= end <= n_rows - _SHORTEST_STAGE:
            ends.append(end)
    return np.array([*ends[1:], n_rows], dtype=np.intp)
