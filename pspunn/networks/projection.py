"""The error as a function of the exponents alone: in NumPy, and by the compiled kernel."""

import math
from contextlib import suppress

import numpy as np
from scipy.optimize import minimize

from pspunn.arrays import Booleans, Floats
from pspunn.networks import projection_kernel as kernel
from pspunn.networks.fitness import Fitness
from pspunn.networks.vectors import aligned, aligned_copy, padded

# Added to each variance before whitening, lest the search chase directions in which no row varies.
_SHRINKAGE = 0.1


class Projection:
    """The reference, with SVD for the output weights and SciPy's L-BFGS.

    Attributes
    ----------
    whitening : ndarray of shape (rank, n_inputs)
        Exponents that make the units' logarithms uncorrelated, with variances of at most 1.
    """

    def __init__(self, fitness: Fitness) -> None:
        self.fitness = fitness
        deviations = fitness.log_bases.std(axis=0)
        gains = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-12)
        standard = (fitness.log_bases - fitness.log_bases.mean(axis=0)) * gains
        triangle = np.linalg.qr(standard / math.sqrt(len(standard)), mode="r")
        _, singular, axes = np.linalg.svd(triangle, full_matrices=False)
        self.whitening = axes * gains / np.sqrt(singular**2 + _SHRINKAGE)[:, None]

    def residuals(self, exponents: Floats) -> Floats:
        """Return what these units leave unexplained, in the form that `targets` takes below."""
        return self.fitness.solve(exponents).residuals

    def gradient(self, exponents: Floats, targets: Floats | None = None) -> tuple[float, Floats]:
        """Return the MSE and its gradient by the exponents."""
        solution = self.fitness.solve(exponents, targets)
        sensitivities = solution.weights @ solution.residuals.T * solution.units
        return solution.mse, 2 * sensitivities @ self.fitness.log_bases / len(solution.residuals)

    def descend(
        self,
        exponents: Floats,
        free: Booleans,
        max_gradients: int,
        tolerance: float,
        targets: Floats | None = None,
    ) -> tuple[Floats, int]:
        """Move the `free` exponents downhill. Return them, and the gradients taken."""
        tried: list[tuple[float, Floats]] = []

        def objective(step: Floats) -> tuple[float, Floats]:
            if len(tried) == max_gradients:
                raise StopIteration
            trial = exponents + free * (step.reshape(len(exponents), -1) @ self.whitening)
            mse, slope = self.gradient(trial, targets)
            tried.append((mse, trial))
            scale = tried[0][0] or 1.0  # SciPy's tolerances are absolute for values below 1
            return mse / scale, (free * slope @ self.whitening.T).ravel() / scale

        with suppress(StopIteration):
            start = np.zeros(len(exponents) * len(self.whitening))
            minimize(objective, start, jac=True, method="L-BFGS-B", tol=tolerance**2)
        return min(tried, key=lambda pair: pair[0])[1], len(tried)


class CompiledProjection(Projection):
    """The same, by the kernel. Unlike the swarm's kernel it takes bases of any sign."""

    def __init__(self, fitness: Fitness) -> None:
        super().__init__(fitness)
        n_rows, n_inputs = fitness.log_bases.shape
        size, n_outputs = fitness.max_hidden + 1, fitness.targets.shape[1]
        restricted = np.flatnonzero(fitness.is_restricted)
        signs = np.empty((n_rows, 0)) if fitness.signs is None else fitness.signs[:, restricted]
        self._targets = aligned_copy(fitness.targets.T)
        self._rows = kernel.SignedRows(
            aligned_copy((fitness.log_bases - fitness.log_bases.mean(axis=0)).T / math.log(2)),
            aligned_copy(signs.T),
            restricted,
            aligned_copy(self.whitening),
            n_rows,
        )
        self._scratch = kernel.Scratch(
            values=aligned(size, padded(n_rows)),
            residuals=aligned(n_outputs, padded(n_rows)),
            sensitivities=aligned(size, padded(n_rows)),
            gram=np.zeros((size, size)),
            weights=np.zeros((size, n_outputs)),
            transposed=np.zeros((n_outputs, size)),
            whitened=np.zeros((size, len(self.whitening))),
        )
        self._scratch.values[0, :n_rows] = 1
        shape = (fitness.max_hidden, padded(n_inputs))
        self._memory = kernel.Descent(
            np.zeros((kernel.MEMORY, *shape)),
            np.zeros((kernel.MEMORY, *shape)),
            np.zeros((5, *shape)),
            np.zeros((3, kernel.MEMORY)),
        )

    def __call__(self, positions: Floats, to_beat: object = None) -> Floats:
        """Return each particle's fitness."""
        fitness, mse = self.fitness, np.empty(len(positions))
        exponents, active = fitness.all_exponents(positions), fitness.active(positions)
        kernel.errors(self._rows, self._scratch, self._targets, exponents, active, mse)
        return fitness.trade_off(mse, active.sum(axis=1))

    def residuals(self, exponents: Floats) -> Floats:
        """Return what these units leave unexplained, in the form that `targets` takes below."""
        kernel.error(self._rows, self._scratch, self._targets, self._padded(exponents))
        return aligned_copy(self._scratch.residuals)

    def gradient(self, exponents: Floats, targets: Floats | None = None) -> tuple[float, Floats]:
        """Return the MSE and its gradient by the exponents."""
        targets, slope = self._targets if targets is None else targets, self._padded(exponents)
        mse = kernel.error(self._rows, self._scratch, targets, slope)
        kernel.gradient(self._rows, self._scratch, slope)
        return mse, slope[:, : exponents.shape[1]]

    def descend(
        self,
        exponents: Floats,
        free: Booleans,
        max_gradients: int,
        tolerance: float,
        targets: Floats | None = None,
    ) -> tuple[Floats, int]:
        """Move the `free` exponents downhill. Return them, and the gradients taken."""
        targets, moved = self._targets if targets is None else targets, self._padded(exponents)
        arrays = self._rows, self._scratch, self._memory, targets, moved, self._padded(free)
        count = kernel.descend(*arrays, max_gradients, tolerance)
        return moved[:, : exponents.shape[1]], count

    def _padded(self, units: np.ndarray) -> Floats:
        copy = np.zeros((len(units), self._rows.whitening.shape[1]))
        copy[:, : units.shape[1]] = units
        return copy
