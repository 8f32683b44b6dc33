"""What a search of PSPUNN minimises: the paper's fitness, or another of the same error and size."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.networks.fitness import ERROR_FLOOR, Fitness
from pspunn.networks.kernel_search import CompiledFitness
from pspunn.networks.projection import CompiledProjection, Projection

# What a criterion of n ln(MSE) adds for each parameter, given the number of rows.
CRITERIA: Mapping[str, Callable[[int], float]] = {"aic": lambda _: 2.0, "bic": math.log}

_RELATIVE_STEP = 1e-5  # of the MSE, in the central difference of a trade-off


@dataclass(frozen=True)
class TradeOff:
    """A fitness other than the paper's: ``function(mse, n_hidden, n_rows)``. Lower is better.

    If `counts_exponents`, the function also takes `n_exponents`, by that name.
    """

    function: Callable[..., Any]
    counts_exponents: bool = False

    @classmethod
    def criterion(cls, name: str, n_outputs: int) -> "TradeOff":
        """Return one of `CRITERIA`. The parameters are the exponents and the output weights."""

        def function(mse: Floats, n_hidden: Any, n_rows: int, n_exponents: Any) -> Floats:
            n_parameters = n_exponents + n_outputs * n_hidden
            return n_rows * np.log(mse) + CRITERIA[name](n_rows) * n_parameters

        return cls(function, counts_exponents=True)

    def __call__(self, mse: Floats, n_hidden: np.ndarray, n_rows: int, n_exponents: Any) -> Floats:
        """Return the fitness of each network."""
        more = {"n_exponents": n_exponents} if self.counts_exponents else {}
        result = self.function(mse, n_hidden, n_rows, **more)
        if np.shape(result) != mse.shape or np.asarray(result).dtype.kind not in "biuf":
            raise InputError(
                f"The fitness must return a number for each of the {len(mse)} networks that it is "
                f"given. Got {result!r:.60}."
            )
        return np.array(result, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Objective:
    """Scores particles by `fitness`, or by a `trade_off` between its error and its size."""

    fitness: Fitness
    trade_off: TradeOff | None
    is_compiled: bool

    @property
    def counts_exponents(self) -> bool:
        """Whether a network gains by having an exponent of zero."""
        return self.trade_off is not None and self.trade_off.counts_exponents

    @cached_property
    def projection(self) -> Projection:
        """The error as a function of the exponents, with its gradient."""
        return (CompiledProjection if self.is_compiled else Projection)(self.fitness)

    def __call__(self, positions: Floats, to_beat: Floats | None = None) -> Floats:
        """Return each particle's fitness, or perhaps infinity if it cannot get below `to_beat`."""
        if self.trade_off is None:
            return self._score(positions, to_beat)
        active, n_exponents = self.fitness.active(positions), None
        if self.counts_exponents:
            in_units = np.count_nonzero(self.fitness.all_exponents(positions), axis=2)
            n_exponents = (in_units * active).sum(axis=1)
        mse, n_hidden = np.exp(self._score(positions)), active.sum(axis=1)
        values = self.trade_off(mse, n_hidden, len(self.fitness.target), n_exponents)
        if (undefined := np.isnan(values)).any():
            first = undefined.argmax()
            raise InputError(
                f"The fitness is NaN for mse={mse[first]:g}, n_hidden={n_hidden[first]} and "
                f"n_rows={len(self.fitness.target)}. Return infinity to rule a network out."
            )
        return values

    def value(self, mse: float, n_hidden: int = 0, n_exponents: int = 0) -> float:
        """Return the fitness of one network, or NaN if the trade-off gives it none."""
        if self.trade_off is None:
            return float(self.fitness.trade_off(np.array([mse]), np.array([n_hidden]))[0])
        with np.errstate(all="ignore"):  # the search need never have met a network with no unit
            sizes = np.array([n_hidden]), len(self.fitness.target), np.array([n_exponents])
            return float(self.trade_off(np.array([max(mse, ERROR_FLOOR)]), *sizes)[0])

    def gradient(self, position: Floats) -> Floats:
        """Return the fitness's gradient. It is 0 for flags, idle units and whole exponents."""
        fitness = self.fitness
        exponents = fitness.exponents(position)
        mse, slope = self.projection.gradient(exponents)
        gradient = np.zeros(fitness.dimension)
        units = gradient[fitness.n_flags :].reshape(fitness.max_hidden, -1)
        units[fitness.active(position)] = slope * fitness.is_free(exponents)
        return gradient * self._slope(mse, len(exponents), int(np.count_nonzero(exponents)))

    def _slope(self, mse: float, *sizes: int) -> float:
        """Return the derivative of `value` by the MSE."""
        if mse <= ERROR_FLOOR:
            return 0.0
        if self.trade_off is None:
            return self.fitness.error_weight / (mse if self.fitness.error == "log_mse" else 1)
        step = _RELATIVE_STEP * mse
        rise = self.value(mse + step, *sizes) - self.value(mse - step, *sizes)
        return rise / (2 * step) if math.isfinite(rise) else 0.0

    @cached_property
    def _score(self) -> Callable[..., Floats]:
        """The paper's fitness of particles or, under a trade-off, the logarithm of their MSE."""
        fitness = self.fitness
        if self.trade_off is not None:
            # The kernel holds a logarithm to relative precision, which suits any trade-off.
            fitness = replace(fitness, k=0.0, error="log_mse")
        if not self.is_compiled:
            return fitness
        return CompiledFitness(fitness) if fitness.signs is None else CompiledProjection(fitness)
