"""PSPUNN's fitness and search in plain NumPy: the reference for the compiled kernel."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.optimizers.inertia import Motion, Objective, Swarm

# Keeps the logarithm of a perfect fit finite, and rounding noise from ranking perfect fits.
ERROR_FLOOR = 1e-12

# How the paper's "mean square error" can be read: summed over the outputs, averaged over them,
# or as a logarithm, under which those two give the same search.
ERRORS = ("mse", "mse_per_output", "log_mse")

# What a criterion of n ln(MSE) charges for each fitted number, given the number of rows.
CRITERIA: Mapping[str, Callable[[int], float]] = {"aic": lambda _: 2.0, "bic": math.log}

# What a search records after each iteration.
HISTORY_COLUMNS = ("best_fitness", "best_n_hidden", "mean_n_hidden", "flag_flips")


@dataclass(frozen=True, eq=False)
class Solution:
    """The least-squares output layer for some exponents, and what it leaves unexplained."""

    log_shifts: Floats
    weights: Floats
    bias: Floats
    residuals: Floats

    @property
    def mse(self) -> float:
        """The squared error, summed over outputs and averaged over rows."""
        return float(np.vdot(self.residuals, self.residuals)) / len(self.residuals)


def solve_outputs(log_bases: Floats, targets: Floats, exponents: Floats) -> Solution:
    """Fit the output weights and bias by SVD.

    Parameters
    ----------
    log_bases : ndarray of shape (n_rows, n_inputs)
    targets : ndarray of shape (n_rows, n_outputs)
    exponents : ndarray of shape (n_hidden, n_inputs)
    """
    design = np.ones((1 + len(exponents), len(targets)))  # the bias, then a row for each unit
    logs = np.matmul(exponents, log_bases.T, out=design[1:])
    log_shifts = logs.max(axis=1)
    logs -= log_shifts[:, None]
    np.exp(logs, out=design[1:])
    coefficients = np.asarray(np.linalg.lstsq(design.T, targets)[0], dtype=np.float64)
    residuals = design.T @ coefficients - targets
    return Solution(log_shifts, coefficients[1:], coefficients[0], residuals)


@dataclass(frozen=True, eq=False)
class Fitness:
    """The training rows, and how a particle is read and scored on them.

    A particle holds `max_hidden` flags if the structure is learned, then each unit's exponents.

    Attributes
    ----------
    log_bases : ndarray of shape (n_rows, n_inputs)
    target : ndarray of shape (n_rows,)
        Integers for each row's class, counted from 0, or floats for a standardised number.
    max_hidden : int
    learn_structure : bool
    k : float
        The weight of the size penalty. A fixed structure has no penalty.
    error : str
        One of `ERRORS`.
    """

    log_bases: Floats
    target: Integers | Floats
    max_hidden: int
    learn_structure: bool = True
    k: float = 2.0
    error: str = "mse"

    @property
    def n_flags(self) -> int:
        """The number of flags in a particle."""
        return self.max_hidden if self.learn_structure else 0

    @property
    def dimension(self) -> int:
        """The length of a particle."""
        return self.n_flags + self.max_hidden * self.log_bases.shape[1]

    @property
    def unit_cost(self) -> float:
        """What each active unit adds to the fitness: ``k / Nmax``."""
        return self.k / self.max_hidden if self.learn_structure else 0.0

    @property
    def is_numeric(self) -> bool:
        """Whether the target is a number, and not a class."""
        return self.target.dtype.kind == "f"

    @property
    def error_weight(self) -> float:
        """What the error, summed over outputs, is multiplied by."""
        return 1 / self.targets.shape[1] if self.error == "mse_per_output" else 1.0

    @cached_property
    def targets(self) -> Floats:
        """The wanted outputs, of shape (n_rows, n_outputs). Classes are one-hot."""
        if self.is_numeric:
            return self.target.astype(np.float64)[:, None]
        return np.eye(int(self.target.max()) + 1)[self.target.astype(np.intp)]

    @cached_property
    def empty_mse(self) -> float:
        """The error of the network with no unit, whose outputs are the targets' means."""
        return float(self.targets.var(axis=0).sum())

    def active(self, positions: Floats) -> Booleans:
        """Tell which units of one or many particles are in the network: hardlim of the flags."""
        if self.learn_structure:
            return positions[..., : self.n_flags] >= 0  # equation 6
        return np.ones((*positions.shape[:-1], self.max_hidden), dtype=bool)

    def exponents(self, position: Floats) -> Floats:
        """Return the exponents of a particle's active units: (n_hidden, n_inputs)."""
        return position[self.n_flags :].reshape(self.max_hidden, -1)[self.active(position)]

    def solve(self, position: Floats) -> Solution:
        """Return the output layer of a particle's network."""
        return solve_outputs(self.log_bases, self.targets, self.exponents(position))

    def __call__(self, positions: Floats, to_beat: object = None) -> Floats:
        """Return ``MSE + k Nhidden / Nmax`` for each particle: the paper's equation 9."""
        mse = np.array([self.solve(position).mse for position in positions])
        return self.trade_off(mse, self.active(positions).sum(axis=1))

    def trade_off(self, mse: Floats, n_hidden: np.ndarray) -> Floats:
        """Return the fitness of networks with these errors and sizes."""
        error = np.log(np.maximum(mse, ERROR_FLOOR)) if self.error == "log_mse" else mse
        return self.error_weight * error + self.unit_cost * n_hidden

    def criterion(self, name: str) -> Callable[[Floats, np.ndarray, int], Floats]:
        """Return one of `CRITERIA`. A unit's numbers are its exponents and its output weights."""
        per_unit = self.log_bases.shape[1] + self.targets.shape[1]
        return lambda mse, n_hidden, n_rows: (
            n_rows * np.log(mse) + CRITERIA[name](n_rows) * per_unit * n_hidden
        )


class ReferenceSearch:
    """Moves a swarm in NumPy. Unless there is another `objective`, each particle takes an SVD."""

    def __init__(
        self,
        fitness: Fitness,
        motion: Motion,
        n_particles: int,
        rng: np.random.Generator,
        objective: Objective | None = None,
    ) -> None:
        self._fitness = fitness
        self._objective = objective or fitness
        self._motion = motion
        self.swarm = Swarm.start(self._objective, n_particles, fitness.dimension, motion, rng)

    def advance(self, inertias: Floats) -> Floats:
        """Run an iteration for each inertia, and return a row of `HISTORY_COLUMNS` for each."""
        fitness, swarm = self._fitness, self.swarm
        history = np.empty((len(inertias), len(HISTORY_COLUMNS)))
        for row, inertia in zip(history, inertias, strict=True):
            before = fitness.active(swarm.position)
            swarm.step(self._objective, self._motion, inertia)
            after = fitness.active(swarm.position)
            row[:] = (
                swarm.best_value[swarm.leader],
                fitness.active(swarm.best_position[swarm.leader]).sum(),
                after.sum() / len(after),
                (before != after).sum(),
            )
        return history
