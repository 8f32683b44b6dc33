"""A swarm whose particles move one at a time, as used to train a multilayer perceptron."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Floats
from pspunn.optimizers.inertia import next_velocity


@dataclass(frozen=True)
class SequentialSettings:
    """Positions stay within plus and minus `bound`. The search ends early below `exit_value`."""

    n_particles: int
    max_iter: int
    inertia: float
    c1: float
    c2: float
    bound: float
    exit_value: float
    death_probability: float


def minimise_sequentially(
    objective: Callable[[Floats], float],
    n_dimensions: int,
    settings: SequentialSettings,
    rng: np.random.Generator,
) -> tuple[Floats, list[tuple[float, int]]]:
    """Return the best position, and after each epoch the best value and the evaluations made."""
    bound, shape = settings.bound, (settings.n_particles, n_dimensions)
    position = rng.uniform(-bound, bound, shape)
    velocity = rng.uniform(-bound / 10, bound / 10, shape)
    own_best, own_value = position.copy(), np.full(settings.n_particles, np.inf)
    # Kept apart from the particles' own bests, so that it outlives the particle that found it.
    best, best_value = position[0].copy(), np.inf
    evaluations = 0

    def score(i: int) -> None:
        nonlocal best, best_value, evaluations
        evaluations += 1
        value = objective(position[i])
        if value < own_value[i]:
            own_best[i], own_value[i] = position[i], value
        if value < best_value:
            best, best_value = position[i].copy(), value

    for i in range(settings.n_particles):
        score(i)
    history = []
    for _ in range(settings.max_iter):
        for i in rng.permutation(settings.n_particles).tolist():
            velocity[i] = next_velocity(
                velocity[i],
                position[i],
                own_best[i],
                best,
                settings.inertia,
                settings.c1,
                settings.c2,
                *rng.random((2, n_dimensions)),
            )
            position[i] = (position[i] + velocity[i]).clip(-bound, bound)
            score(i)
            if rng.random() < settings.death_probability:
                position[i] = rng.uniform(-bound, bound, n_dimensions)
                velocity[i] = rng.uniform(-bound / 10, bound / 10, n_dimensions)
                own_value[i] = np.inf
                score(i)
        history.append((best_value, evaluations))
        if best_value < settings.exit_value:
            break
    return best, history
