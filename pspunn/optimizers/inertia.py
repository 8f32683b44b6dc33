"""The paper's particle swarm: falling inertia, a velocity limit and one global best."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Floats

# Maps positions (n_particles, n_dimensions) to values (n_particles,). Lower is better.
BatchFunction = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Motion:
    """The constants of the equations of motion. The defaults are the paper's."""

    c1: float = 2.0
    c2: float = 2.0
    inertia_start: float = 0.9
    inertia_end: float = 0.4
    velocity_limit: float = 2.0
    constriction: float = 1.0

    def inertias(self, max_iter: int) -> Floats:
        """Return the inertia of each iteration, which changes linearly from first to last."""
        return np.linspace(self.inertia_start, self.inertia_end, max_iter)


def next_velocity(
    velocity: Floats,
    position: Floats,
    personal_best: Floats,
    global_best: Floats,
    inertia: float,
    c1: float,
    c2: float,
    r1: Floats,
    r2: Floats,
) -> Floats:
    """Return ``w v + c1 r1 (pbest - x) + c2 r2 (gbest - x)``, the paper's equation 2, unclamped."""
    return (
        inertia * velocity
        + c1 * r1 * (personal_best - position)
        + c2 * r2 * (global_best - position)
    )


@dataclass(eq=False)
class Swarm:
    """The state of a search.

    Attributes
    ----------
    position, velocity, best_position : ndarray of shape (n_particles, n_dimensions)
    best_value : ndarray of shape (n_particles,)
        The objective at each particle's best position.
    bits : numpy.random.SFC64
        The source of r1 and r2.
    """

    position: Floats
    velocity: Floats
    best_position: Floats
    best_value: Floats
    bits: np.random.SFC64

    @classmethod
    def start(
        cls,
        objective: BatchFunction,
        n_particles: int,
        n_dimensions: int,
        motion: Motion,
        rng: np.random.Generator,
    ) -> "Swarm":
        """Scatter the particles on [-1, 1], with velocities within the limit, and score them."""
        shape = (n_particles, n_dimensions)
        position = rng.uniform(-1, 1, shape)
        velocity = rng.uniform(-motion.velocity_limit, motion.velocity_limit, shape)
        bits = np.random.SFC64(rng.integers(2**32, size=4))
        return cls(position, velocity, position.copy(), objective(position), bits)

    @property
    def leader(self) -> int:
        """The particle whose best position is the global best; of equals, the first."""
        return int(self.best_value.argmin())

    def draw(self) -> tuple[Floats, Floats]:
        """Return r1 and r2, uniform on [0, 1): the two halves of one 64-bit draw a component."""
        raw = self.bits.random_raw(self.position.shape)
        high, low = (raw >> 32).astype(np.uint32), raw.astype(np.uint32)
        return high.astype(np.float64) * 2.0**-32, low.astype(np.float64) * 2.0**-32

    def step(
        self,
        objective: BatchFunction,
        motion: Motion,
        inertia: float,
        leaders: np.ndarray | None = None,
    ) -> None:
        """Move every particle, then score them all and update their best positions.

        Each follows the global best, unless `leaders` names another particle for it.
        """
        velocity = next_velocity(
            self.velocity,
            self.position,
            self.best_position,
            self.best_position[self.leader if leaders is None else leaders],
            inertia,
            motion.c1,
            motion.c2,
            *self.draw(),
        )
        self.velocity = velocity.clip(-motion.velocity_limit, motion.velocity_limit)
        self.position = self.position + motion.constriction * self.velocity  # equation 3
        value = objective(self.position)
        improved = value < self.best_value
        self.best_position[improved] = self.position[improved]
        self.best_value[improved] = value[improved]
