"""A fairer random search for trainers.toml, and an example of an optimiser of one's own."""

from typing import Any

import numpy as np


def sparse_search(problem: Any, rng: np.random.Generator) -> None:
    """Guess networks of every size alike. Plain guesses nearly always switch on half the units."""
    while problem.remaining:
        positions = rng.uniform(-1, 1, (10, problem.dimension))
        positions[:, problem.n_flags :] *= 10 ** rng.random((10, 1))  # exponents up to 1 to 10
        positions[:, : problem.n_flags] += rng.uniform(-1, 1, (10, 1))
        problem.evaluate(positions, to_beat=problem.best_fitness)
