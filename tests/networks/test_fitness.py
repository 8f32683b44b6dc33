import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pspunn.networks.fitness import ERROR_FLOOR, Fitness, ReferenceSearch
from pspunn.optimizers.inertia import Motion

# One unit, h = a * b**2, which is 1, 2, 4 and 9 on these rows.
BASES = np.array([[1.0, 1.0], [2.0, 1.0], [1.0, 2.0], [1.0, 3.0]])
LABELS = np.array([0, 0, 1, 1])
PARTICLE = np.array([-0.1, 0.0, 7.0, 7.0, 1.0, 2.0])  # two flags, then two units
# Against the second target: Shh = 38, Sht = 5, Stt = 1. The first target mirrors it.
MSE = 2 * (1 - 5**2 / 38) / 4


def problem(**settings):
    return Fitness(np.log(BASES), LABELS, **{"max_hidden": 2, **settings})


def test_network_by_hand():
    solution = problem().solve(problem().exponents(PARTICLE))
    assert_allclose(solution.log_shifts, [math.log(9)])
    assert_allclose(solution.weights / 9, [[-5 / 38, 5 / 38]])
    assert_allclose(solution.bias, [0.5 + 4 * 5 / 38, 0.5 - 4 * 5 / 38])
    assert solution.mse == pytest.approx(MSE)


def test_fitness_by_hand():
    assert_allclose(problem()(PARTICLE[None]), MSE + 2 * 1 / 2)
    assert_allclose(problem(k=3, error="log_mse")(PARTICLE[None]), math.log(MSE) + 3 / 2)
    assert_allclose(problem(error="mse_per_output")(PARTICLE[None]), MSE / 2 + 2 * 1 / 2)
    fixed = problem(max_hidden=1, learn_structure=False)
    assert_allclose(fixed(PARTICLE[None, -2:]), MSE)


def test_no_active_unit_leaves_the_class_shares():
    solution = Fitness(np.log(BASES), np.array([0, 1, 1, 1]), 2).solve(np.empty((0, 2)))
    assert solution.weights.shape == (0, 2)
    assert_allclose(solution.bias, [0.25, 0.75])
    assert solution.mse == pytest.approx(2 * 0.25 * 0.75)


def test_duplicate_units_share_their_weight():
    solution = problem().solve(np.array([[1.0, 2.0], [1.0, 2.0]]))
    assert_allclose(solution.weights[:, 1] / 9, [2.5 / 38, 2.5 / 38])
    assert solution.mse == pytest.approx(MSE)


def test_the_logarithm_of_a_perfect_fit_is_floored():
    perfect = problem(max_hidden=6, learn_structure=False, error="log_mse")
    positions = np.random.default_rng(0).normal(size=(3, 12))
    assert_allclose(perfect(positions), math.log(ERROR_FLOOR))


def test_history_counts_units_and_flips():
    search = ReferenceSearch(problem(k=0.1), Motion(), 5, np.random.default_rng(0))
    swarm = search.swarm
    before = swarm.position[:, :2] >= 0
    [[fitness, best_size, mean_size, flips]] = search.advance(np.array([0.9]))
    after = swarm.position[:, :2] >= 0
    assert fitness == swarm.best_value.min()
    assert best_size == (swarm.best_position[swarm.best_value.argmin(), :2] >= 0).sum()
    assert mean_size == after.sum() / 5
    assert flips == (before ^ after).sum() > 0
