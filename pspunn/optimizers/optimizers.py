"""The optimisers that have a name. Each spends a problem's whole budget."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pspunn.arrays import Floats
from pspunn.optimizers.inertia import Motion, Swarm
from pspunn.optimizers.problem import LARGEST_COMPONENT, Problem

# Clerc and Kennedy (2002): c1 = c2 = phi / 2, and the whole new velocity times chi.
_PHI = 4.1
_CHI = 2 / (_PHI - 2 + (_PHI**2 - 4 * _PHI) ** 0.5)

# Storn and Price's (1997) first choices. As few members as a swarm has would soon stagnate.
_DIFFERENCE_WEIGHT = 0.5
_CROSSOVER = 0.9
_MEMBERS_PER_PARTICLE = 5

_COMPONENTS_PER_SWARM = 5  # of the cooperative swarms, where no flags say what belongs together
_BLEND = 0.5  # Eshelman and Schaffer's (1993) alpha: how far beyond its parents a child may lie
_MUTATION_SIZE = 0.5


def pso(problem: Problem, rng: np.random.Generator, motion: Motion) -> None:
    """Move the paper's swarm, in which every particle follows the best of all."""
    _run_swarm(problem, rng, motion, None)


def ring(problem: Problem, rng: np.random.Generator, motion: Motion) -> None:
    """Move a swarm in which a particle follows the best of itself and its two neighbours."""
    _run_swarm(problem, rng, motion, ring_leaders)


def clerc(problem: Problem, rng: np.random.Generator, motion: Motion) -> None:
    """Move a swarm with Clerc's constriction. Of `motion`, only the velocity limit stays."""
    acceleration = _CHI * _PHI / 2
    constants = {"c1": acceleration, "c2": acceleration, "inertia_start": _CHI, "inertia_end": _CHI}
    _run_swarm(problem, rng, replace(motion, constriction=1.0, **constants), None)


def cooperative(problem: Problem, rng: np.random.Generator, motion: Motion) -> None:
    """Move a swarm for each part of the position, in turn (van den Bergh and Engelbrecht, 2001).

    A particle is scored in the context vector, which holds the best of every other swarm.
    """

    def in_context(part: np.ndarray, values: Floats, to_beat: Floats | float = np.inf) -> Floats:
        positions = np.tile(problem.best_position, (len(values), 1))  # type: ignore[arg-type]
        positions[:, part] = values
        return problem.evaluate(positions, to_beat)

    problem.evaluate(rng.uniform(-1, 1, problem.dimension))
    parts, size = _parts(problem), problem.n_particles
    swarms = [
        Swarm.start(partial(in_context, part), size, len(part), motion, rng) for part in parts
    ]
    for inertia in motion.inertias(math.ceil(problem.remaining / (size * len(parts)))):
        for part, swarm in zip(parts, swarms, strict=True):
            # The other swarms have improved the context since this one's best was scored.
            leader = swarm.leader
            swarm.best_position[leader] = problem.best_position[part]  # type: ignore[index]
            swarm.best_value[leader] = problem.best_fitness
            swarm.step(partial(in_context, part, to_beat=swarm.best_value), motion, inertia)


def genetic(problem: Problem, rng: np.random.Generator, _: Motion) -> None:
    """Run a real-coded genetic algorithm, in which the best of parents and children survive.

    Parents win tournaments of two. A child blends them, and has one mutation on average.
    """
    size = _MEMBERS_PER_PARTICLE * problem.n_particles
    members = rng.uniform(-1, 1, (size, problem.dimension))
    values = problem.evaluate(members)
    while problem.remaining:
        first, second = rng.integers(size, size=(2, 2, size))
        mothers, fathers = members[np.where(values[first] <= values[second], first, second)]
        children = mothers + rng.uniform(-_BLEND, 1 + _BLEND, mothers.shape) * (fathers - mothers)
        mutated = rng.random(children.shape) < 1 / problem.dimension
        children[mutated] += rng.normal(0, _MUTATION_SIZE, mutated.sum())
        children = children.clip(-LARGEST_COMPONENT, LARGEST_COMPONENT)
        values = np.append(values, problem.evaluate(children, to_beat=values.max()))
        survivors = values.argsort(kind="stable")[:size]
        members, values = np.vstack([members, children])[survivors], values[survivors]


def differential_evolution(problem: Problem, rng: np.random.Generator, _: Motion) -> None:
    """Run DE/rand/1/bin, a generation at a time."""
    size = _MEMBERS_PER_PARTICLE * problem.n_particles
    members = rng.uniform(-1, 1, (size, problem.dimension))
    values = problem.evaluate(members)
    own = np.arange(size)
    while problem.remaining:
        # Three members for each, that differ from it and from one another.
        a, b, c = (own + 1 + rng.random((size, size - 1)).argsort(axis=1)[:, :3].T) % size
        crossed = rng.random(members.shape) < _CROSSOVER
        crossed[own, rng.integers(problem.dimension, size=size)] = True
        mutants = members[a] + _DIFFERENCE_WEIGHT * (members[b] - members[c])
        # Where the fitness is flat every trial is kept, and the members spread without limit.
        trials = np.where(crossed, mutants, members).clip(-LARGEST_COMPONENT, LARGEST_COMPONENT)
        scores = problem.evaluate(trials, to_beat=values)
        kept = scores <= values
        members[kept], values[kept] = trials[kept], scores[kept]


def random_search(problem: Problem, rng: np.random.Generator, _: Motion) -> None:
    """Draw every position afresh, from where the others start."""
    while problem.remaining:
        positions = rng.uniform(-1, 1, (problem.n_particles, problem.dimension))
        problem.evaluate(positions, to_beat=problem.best_fitness)


OPTIMIZERS: Mapping[str, Callable[[Problem, np.random.Generator, Motion], None]] = {
    optimizer.__name__: optimizer
    for optimizer in (pso, ring, clerc, cooperative, genetic, differential_evolution, random_search)
}


def ring_leaders(best_value: Floats) -> np.ndarray:
    """Return for each particle the best of itself and its neighbours in a ring."""
    own = np.arange(len(best_value))
    neighbours = (own + np.array([[0], [-1], [1]])) % len(own)
    return neighbours[best_value[neighbours].argmin(axis=0), own]


def _parts(problem: Problem) -> list[np.ndarray]:
    """Split the components: each flag with those that it switches, or else a few at a time."""
    rest = np.arange(problem.n_flags, problem.dimension)
    if not problem.n_flags:
        return np.array_split(rest, math.ceil(len(rest) / _COMPONENTS_PER_SWARM))
    return [np.append(flag, own) for flag, own in enumerate(np.array_split(rest, problem.n_flags))]


def _run_swarm(
    problem: Problem,
    rng: np.random.Generator,
    motion: Motion,
    leaders: Callable[[Floats], np.ndarray] | None,
) -> None:
    swarm = Swarm.start(problem.evaluate, problem.n_particles, problem.dimension, motion, rng)

    def objective(positions: Floats) -> Floats:
        return problem.evaluate(positions, to_beat=swarm.best_value)

    for inertia in motion.inertias(problem.remaining // problem.n_particles):
        swarm.step(objective, motion, inertia, leaders(swarm.best_value) if leaders else None)
