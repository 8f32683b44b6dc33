"""EPUNN: evolutionary programming of product units and their links.

Martinez-Estudillo, Hervas-Martinez, Gutierrez and Martinez-Estudillo (2008). evolution_kernel.py
says how a network is held.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from pspunn.arrays import Floats, Integers
from pspunn.jit import is_enabled
from pspunn.model.product import MAX_LOG_VALUE
from pspunn.networks import evolution_kernel as kernel
from pspunn.networks.vectors import WIDE, WORK_PER_CALL, aligned, aligned_copy

_DRAWS_PER_MEMBER = 10  # random networks for each that starts
_MEMBERS_PER_ELITE = 10
_EXPONENT_STEP, _OUTPUT_STEP = 0.5, 1.0  # the first standard deviations of a change of weights
_STEP_PERIOD = 5  # generations between two uses of Rechenberg's one-fifth rule
_PATIENCE = 20  # generations without a gain
_LEAST_GAIN = 1e-7


@dataclass(frozen=True, eq=False)
class Population:
    """Networks, with the mean cross-entropy and the share of wrong rows of each."""

    networks: Floats
    losses: Floats
    error_rates: Floats

    def __getitem__(self, members: Any) -> "Population":
        return Population(self.networks[members], self.losses[members], self.error_rates[members])

    def __add__(self, other: "Population") -> "Population":
        return Population(
            np.concatenate([self.networks, other.networks]),
            np.concatenate([self.losses, other.losses]),
            np.concatenate([self.error_rates, other.error_rates]),
        )

    @property
    def fitness(self) -> Floats:
        """The authors' measure, from 0 to 1. Higher is better, and 1 less it is the temperature."""
        return 1 / (1 + self.losses)

    def fittest(self, count: int) -> "Population":
        """Return so many networks, from the lowest cross-entropy up."""
        return self[self.losses.argsort(kind="stable")[:count]]

    def most_accurate(self) -> "Population":
        """Return the one network with the fewest wrong rows; of equals, the fittest."""
        return self[np.lexsort((self.losses, self.error_rates))[:1]]


class Scorer:
    """Scores networks on the training rows, and counts them. The last class's score is 0."""

    def __init__(self, log_bases: Floats, labels: Integers) -> None:
        self.log_bases, self.labels = log_bases, labels
        self.n_inputs, self.n_outputs = log_bases.shape[1], int(labels.max())
        self.evaluations = 0
        self._rows = kernel.LabelledRows(
            aligned_copy(log_bases.T / math.log(2)),
            aligned_copy(np.eye(self.n_outputs + 1)[:, labels]),
            aligned(self.n_outputs + 1, WIDE),
            aligned(1, WIDE),
        )

    def __call__(self, networks: Floats) -> Population:
        """Return `networks` with their scores."""
        self.evaluations += len(networks)
        totals = np.empty((len(networks), 2))
        if is_enabled():
            size = math.ceil(WORK_PER_CALL / (len(self.labels) * math.prod(networks.shape[1:]) * 5))
            for start in range(0, len(networks), size):
                part = slice(start, start + size)
                kernel.score(self._rows, networks[part], totals[part])
        else:
            for network, total in zip(networks, totals, strict=True):
                total[:] = self._in_numpy(network)
        return Population(networks, *totals.T / len(self.labels))

    def _in_numpy(self, network: Floats) -> tuple[float, int]:
        exponents, weights = network[:-1, : self.n_inputs], network[:, self.n_inputs :]
        units = np.exp(np.minimum(self.log_bases @ exponents.T, MAX_LOG_VALUE))
        scores = np.pad(units @ weights[:-1] + weights[-1], ((0, 0), (0, 1)))
        gaps = scores - np.take_along_axis(scores, self.labels[:, None], axis=1)
        return logsumexp(gaps, axis=1).sum(), (gaps > 0).any(axis=1).sum()


def evolve(
    score: Scorer, max_hidden: int, size: int, rng: np.random.Generator
) -> Iterator[tuple[Population, Population]]:
    """Yield each generation's fittest network and its most accurate, until gains have stopped."""
    n_elite = size // _MEMBERS_PER_ELITE
    population = _random_networks(score, max_hidden, size, rng)
    for _ in range(_DRAWS_PER_MEMBER - 1):
        population = (population + _random_networks(score, max_hidden, size, rng)).fittest(size)
    most_accurate = population[:n_elite].most_accurate()
    steps = np.repeat([_EXPONENT_STEP, _OUTPUT_STEP], [score.n_inputs, score.n_outputs])
    successes: list[float] = []
    levels, n_stalled = np.zeros(2), 0
    while n_stalled < _PATIENCE:
        # Copies of the best tenth take the places of the worst.
        elite = population[: n_elite - 1] + most_accurate
        rest = population[n_elite - 1 : size - n_elite - 1] + elite
        kernel.mutate(rng, rest.networks, score.n_inputs, 1 - rest.fitness)
        successes.append(_mutate_weights(elite, score, steps, rng))
        if len(successes) == _STEP_PERIOD:
            steps *= 1 + 0.1 * np.sign(np.mean(successes) - 1 / 5)
            successes.clear()
        population = (elite + score(rest.networks)).fittest(size)
        most_accurate = (most_accurate + population[:n_elite]).most_accurate()
        yield population[:1], most_accurate
        fitness = population.fitness[:n_elite]
        before, levels = levels, np.array([fitness[0], fitness.mean()])
        n_stalled = 0 if (levels > before + _LEAST_GAIN).any() else n_stalled + 1


def _random_networks(
    score: Scorer, max_hidden: int, count: int, rng: np.random.Generator
) -> Population:
    networks = np.zeros((count, max_hidden + 1, score.n_inputs + score.n_outputs))
    kernel.randomise(rng, networks, score.n_inputs)
    return score(networks)


def _mutate_weights(
    elite: Population, score: Scorer, steps: Floats, rng: np.random.Generator
) -> float:
    """Add noise to each unit's links in turn, then to the biases. Return the share that gained."""
    gains = []
    for row in range(elite.networks.shape[1]):
        members = np.flatnonzero(elite.networks[:, row].any(axis=1))
        networks = elite.networks[members]
        links = networks[:, row]
        links += (links != 0) * steps * rng.standard_normal(links.shape)
        links.clip(-kernel.MAX_WEIGHT, kernel.MAX_WEIGHT, out=links)
        trials = score(networks)
        gained = trials.losses < elite.losses[members]
        gains.append(gained)
        kept = members[gained]
        elite.networks[kept] = networks[gained]
        elite.losses[kept] = trials.losses[gained]
        elite.error_rates[kept] = trials.error_rates[gained]
    return float(np.concatenate(gains).mean())
