"""PSPUNN's fitness and search in plain NumPy: the reference for the compiled kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.optimizers.inertia import BatchFunction, Motion, Swarm

# Keeps the logarithm of a perfect fit finite, and rounding noise from ranking perfect fits.
ERROR_FLOOR = 1e-12

# How the paper's "mean square error" can be read: summed over the outputs, averaged over them,
# or as a logarithm, under which those two give the same search.
ERRORS = ("mse", "mse_per_output", "log_mse")

# On an input with zeros, a smaller exponent counts as none. See `LOG_OF_ZERO` in model/factors.py.
_LEAST_EXPONENT_OF_ZERO = 0.01

# What a search records after each iteration.
HISTORY_COLUMNS = ("best_fitness", "best_n_hidden", "mean_n_hidden", "flag_flips")


@dataclass(frozen=True, eq=False)
class Solution:
    """The least-squares output layer for some exponents, and what it leaves unexplained."""

    log_shifts: Floats
    units: Floats  # (n_hidden, n_rows): each unit's values, whose logarithms are shifted
    weights: Floats
    bias: Floats
    residuals: Floats

    @property
    def mse(self) -> float:
        """The squared error, summed over outputs and averaged over rows."""
        return float(np.vdot(self.residuals, self.residuals)) / len(self.residuals)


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
    signs : ndarray of shape (n_rows, n_inputs), optional
        The sign of each base, if any is zero or negative. `log_bases` is then of their sizes.
    """

    log_bases: Floats
    target: Integers | Floats
    max_hidden: int
    learn_structure: bool = True
    k: float = 2.0
    error: str = "mse"
    signs: Floats | None = None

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

    @cached_property
    def has_negatives(self) -> Booleans:
        """Which inputs have a negative base on some row."""
        return self._has_sign(-1)

    @cached_property
    def has_zeros(self) -> Booleans:
        """Which inputs have a base of zero on some row."""
        return self._has_sign(0)

    @cached_property
    def is_restricted(self) -> Booleans:
        """Which inputs have either, and so do not take every exponent."""
        return self.has_negatives | self.has_zeros

    @cached_property
    def varies(self) -> Booleans:
        """Which inputs are not constant."""
        varies = np.ptp(self.log_bases, axis=0) > 0
        return varies if self.signs is None else varies | (np.ptp(self.signs, axis=0) > 0)

    def _has_sign(self, sign: int) -> Booleans:
        if self.signs is None:
            return np.zeros(self.log_bases.shape[1], dtype=bool)
        return np.any(self.signs == sign, axis=0)

    def active(self, positions: Floats) -> Booleans:
        """Tell which units of one or many particles are in the network: hardlim of the flags."""
        if self.learn_structure:
            return positions[..., : self.n_flags] >= 0  # equation 6
        return np.ones((*positions.shape[:-1], self.max_hidden), dtype=bool)

    def allowed(self, exponents: Floats) -> Floats:
        """Return the nearest exponents under which every base has a real and finite power.

        The last axis is the inputs'. An input with negative values takes whole exponents, one
        with zeros takes no negative exponent, and a constant one takes none.
        """
        if self.signs is not None:
            exponents = np.where(self.has_negatives, exponents.round(), exponents)
            exponents[(exponents < _LEAST_EXPONENT_OF_ZERO) & self.has_zeros] = 0
        return np.where(self.varies, exponents, 0.0)

    def is_free(self, exponents: Floats) -> Booleans:
        """Tell which of these `allowed` exponents can change by a little."""
        return self.varies & ~self.has_negatives & ~(self.has_zeros & (exponents == 0))

    def all_exponents(self, positions: Floats) -> Floats:
        """Return the exponents of one or many particles: (..., max_hidden, n_inputs)."""
        shape = (*positions.shape[:-1], self.max_hidden, -1)
        return self.allowed(positions[..., self.n_flags :].reshape(shape))

    def exponents(self, position: Floats) -> Floats:
        """Return the exponents of a particle's active units: (n_hidden, n_inputs)."""
        units = position[self.n_flags :].reshape(self.max_hidden, -1)
        return self.allowed(units[self.active(position)])

    def position(self, exponents: Floats) -> Floats:
        """Return a particle whose first units have `exponents`, and whose others are off."""
        position = np.zeros(self.dimension)
        position[: self.n_flags] = np.where(np.arange(self.n_flags) < len(exponents), 1, -1)
        position[self.n_flags : self.n_flags + exponents.size] = exponents.ravel()
        return position

    def solve(self, exponents: Floats, targets: Floats | None = None) -> Solution:
        """Fit the output weights and bias of these units by SVD, perhaps to other `targets`."""
        targets = self.targets if targets is None else targets
        design = np.ones((1 + len(exponents), len(self.target)))  # the bias, then each unit
        logs = np.matmul(exponents, self.log_bases.T, out=design[1:])
        signs = self._unit_signs(exponents)
        if signs is not None:
            logs[signs == 0] = -np.inf
        log_shifts = logs.max(axis=1)
        log_shifts[log_shifts == -np.inf] = 0  # a unit that is 0 on every row
        logs -= log_shifts[:, None]
        units = np.exp(logs, out=logs)
        if signs is not None:
            units *= signs
        coefficients = np.asarray(np.linalg.lstsq(design.T, targets)[0], dtype=np.float64)
        residuals = design.T @ coefficients - targets
        return Solution(log_shifts, units, coefficients[1:], coefficients[0], residuals)

    def _unit_signs(self, exponents: Floats) -> Floats | None:
        """Return the sign of each unit on each row, or None if every base is positive."""
        if self.signs is None:
            return None
        is_zero = (exponents != 0).astype(float) @ (self.signs == 0).T > 0
        n_negative = (exponents % 2 == 1).astype(float) @ (self.signs < 0).T
        return np.where(is_zero, 0.0, 1 - 2 * (n_negative % 2))

    def __call__(self, positions: Floats, to_beat: object = None) -> Floats:
        """Return ``MSE + k Nhidden / Nmax`` for each particle: the paper's equation 9."""
        mse = np.array([self.solve(self.exponents(position)).mse for position in positions])
        return self.trade_off(mse, self.active(positions).sum(axis=1))

    def trade_off(self, mse: Floats, n_hidden: np.ndarray) -> Floats:
        """Return the fitness of networks with these errors and sizes."""
        error = np.log(np.maximum(mse, ERROR_FLOOR)) if self.error == "log_mse" else mse
        return self.error_weight * error + self.unit_cost * n_hidden


class ReferenceSearch:
    """Moves a swarm in NumPy. Unless there is another `objective`, each particle takes an SVD."""

    def __init__(
        self,
        fitness: Fitness,
        motion: Motion,
        n_particles: int,
        rng: np.random.Generator,
        objective: BatchFunction | None = None,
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
