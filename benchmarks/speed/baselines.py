"""PSPUNN with the paper's settings, as a researcher would write it without a compiler."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import chdir

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.optimizers.inertia import Motion, Swarm

N_PARTICLES = 10
MAX_HIDDEN = 40


def numpy_fitness(X: Floats, y: Integers, flags: bool) -> tuple[Callable[[Floats], Floats], int]:
    """Return the fitness of a swarm, with one `lstsq` a particle, and a particle's length."""
    log_bases = np.log(1 + 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0)).T.copy()
    targets = np.asfortranarray(np.eye(y.max() + 1)[y])
    n_flags = MAX_HIDDEN if flags else 0
    buffer = np.ones((1 + MAX_HIDDEN, len(X)))

    def fitness(position: Floats) -> float:
        exponents = position[n_flags:].reshape(MAX_HIDDEN, -1)
        if flags:
            exponents = exponents[position[:n_flags] >= 0]
        logs = exponents @ log_bases
        logs -= logs.max(axis=1, keepdims=True)
        design = buffer[: 1 + len(exponents)]
        np.exp(logs, out=design[1:])
        weights, squares = np.linalg.lstsq(design.T, targets)[:2]
        if not squares.size:  # lstsq gives no residuals below full rank
            squares = (design.T @ weights - targets) ** 2
        return squares.sum() / len(X) + flags * 2 * len(exponents) / MAX_HIDDEN

    n_dimensions = n_flags + MAX_HIDDEN * X.shape[1]
    return lambda swarm: np.array([fitness(position) for position in swarm]), n_dimensions


def fit_with_numpy(X: Floats, y: Integers, flags: bool, max_iter: int, seed: int) -> float:
    """Return the best fitness. The NumPy swarm step makes it visit the kernel's particles."""
    objective, n_dimensions = numpy_fitness(X, y, flags)
    motion = Motion()
    swarm = Swarm.start(objective, N_PARTICLES, n_dimensions, motion, np.random.default_rng(seed))
    for inertia in motion.inertias(max_iter):
        swarm.step(objective, motion, inertia)
    return float(swarm.best_value.min())


def fit_with_pyswarms(X: Floats, y: Integers, flags: bool, max_iter: int, seed: int) -> float:
    """Return the best fitness that pyswarms finds with as many evaluations."""
    objective, n_dimensions = numpy_fitness(X, y, flags)
    # pyswarms starts a log file in the working folder, on import and for each optimiser.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        from pyswarms.single import GlobalBestPSO

        np.random.seed(seed)  # noqa: NPY002 - it draws from NumPy's global state
        optimiser = GlobalBestPSO(
            N_PARTICLES,
            n_dimensions,
            options={"c1": 2.0, "c2": 2.0, "w": 0.9},
            oh_strategy={"w": "lin_variation"},  # falls to 0.4
            velocity_clamp=(-2.0, 2.0),
            init_pos=np.random.default_rng(seed).uniform(-1, 1, (N_PARTICLES, n_dimensions)),
        )
        # Its first iteration scores the starting positions.
        best, _ = optimiser.optimize(objective, max_iter + 1, verbose=False)
        logging.shutdown()
    return float(best)
