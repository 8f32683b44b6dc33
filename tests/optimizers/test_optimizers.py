import copy
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pspunn import InputError
from pspunn.optimizers.inertia import Motion, Swarm
from pspunn.optimizers.optimizers import OPTIMIZERS, ring_leaders
from pspunn.optimizers.problem import Problem, minimise


def sphere(positions, to_beat=None):
    return ((positions - 0.5) ** 2).sum(axis=1)


def run(name, budget=3000, objective=sphere):
    problem = Problem(objective, 5, budget, 10)
    minimise(problem, lambda *a: OPTIMIZERS[name](*a, Motion()), np.random.default_rng(0))
    return problem


def visited(name, budget):
    batches = []
    run(name, budget, lambda positions, _: batches.append(positions.copy()) or sphere(positions))
    return batches


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("budget", [10, 70, 3000])
def test_each_spends_exactly_the_budget(name, budget):
    assert sum(map(len, visited(name, budget))) == budget


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if name != "random_search"])
def test_each_beats_guessing_on_a_sphere(name):
    assert run(name).best_fitness < 1e-4 < run("random_search").best_fitness


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_ruling_out_losers_changes_no_search(name):
    def hasty(positions, to_beat):
        return np.where(sphere(positions) < to_beat, sphere(positions), np.inf)

    assert_array_equal(run(name, 500, hasty).best_position, run(name, 500).best_position)


@pytest.mark.parametrize("name", ["cooperative", "genetic"])
def test_the_optimum_of_rastrigins_function_is_found_among_its_local_minima(name):
    def rastrigin(positions, _):
        x = 3 * (positions - 0.3)
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)

    found = []
    for seed in range(5):
        problem = Problem(rastrigin, 6, 6000, 10, n_flags=3)
        rng = np.random.default_rng(seed)
        best = minimise(problem, lambda *a: OPTIMIZERS[name](*a, Motion()), rng)
        found.append(abs(best - 0.3).max() < 0.03)
    assert sum(found) >= 4


def test_a_cooperative_swarm_moves_one_flag_and_its_components_within_the_best_position():
    moved = []

    def objective(positions, _):
        if problem.evaluations:
            moved.append(np.flatnonzero((positions != problem.best_position).any(axis=0)).tolist())
        return sphere(positions)

    problem = Problem(objective, 8, 101, 10, n_flags=2)
    OPTIMIZERS["cooperative"](problem, np.random.default_rng(0), Motion())
    assert moved == [[0, 2, 3, 4], [1, 5, 6, 7]] * 5


def test_a_ring_follows_its_neighbours():
    assert ring_leaders(np.array([3.0, 4, 5, 6, 1, 2])).tolist() == [5, 0, 1, 4, 4, 4]
    assert not np.array_equal(visited("ring", 20)[1], visited("pso", 20)[1])


def test_clerc_constricts_the_whole_velocity_by_the_published_factor():
    swarm = Swarm.start(sphere, 10, 5, Motion(), np.random.default_rng(0))
    _, r2 = swarm.draw()  # each particle is at its own best, so r1 has nothing to pull
    pull = 2.05 * r2 * (swarm.position[swarm.leader] - swarm.position)
    step = (0.72984 * (swarm.velocity + pull)).clip(-2, 2)
    assert_allclose(visited("clerc", 20)[1], swarm.position + step, atol=1e-4)


def test_a_trial_mixes_its_member_with_three_others():
    members, trials = visited("differential_evolution", 100)
    mutants = members[:, None, None] + 0.5 * (members[:, None] - members)
    for own, trial in enumerate(trials):
        crossed = trial != members[own]
        parents = np.argwhere((mutants == trial)[..., crossed].all(axis=-1))
        assert [len({own, *three}) for three in parents] == [4]


def test_an_optimizer_that_ignores_the_budget_is_stopped_at_it():
    def greedy(problem, rng):
        while True:
            problem.evaluate(rng.random((7, 5)))

    problem = Problem(sphere, 5, 30, 10)
    best = minimise(problem, greedy, np.random.default_rng(0))
    allowed = np.random.default_rng(0).random((30, 5))
    assert (problem.evaluations, problem.remaining) == (30, 0)
    assert_array_equal(best, allowed[sphere(allowed).argmin()])


def test_the_best_position_is_safe_from_the_optimizer():
    problem, position = Problem(sphere, 2, 5, 1), np.zeros(2)
    assert problem.evaluate(position) == 0.5
    position += 9
    problem.best_position[:] = 9
    assert problem.best_position.tolist() == [0, 0]


def test_components_that_have_no_effect_may_drift():
    flat = Problem(lambda positions, _: np.zeros(len(positions)), 2, 10, 1)
    flat.evaluate([1e300, -3])
    assert flat.best_position.tolist() == [1e9, -3]

    largest = []
    problem = Problem(lambda positions, _: np.zeros(len(positions)), 5, 40_000, 10)
    evaluate = problem.evaluate
    problem.evaluate = lambda x, **more: largest.append(abs(x).max()) or evaluate(x, **more)
    OPTIMIZERS["differential_evolution"](problem, np.random.default_rng(0), Motion())
    assert max(largest) == 1e9


def test_threads_and_copies_share_one_count():
    def slow(positions, _):
        time.sleep(0.002)
        return sphere(positions)

    problem = Problem(slow, 2, 3, 1)
    with ThreadPoolExecutor(6) as pool:
        for _ in range(6):
            pool.submit(copy.deepcopy(problem.evaluate), np.zeros(2))
    assert problem.evaluations == 3


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (lambda problem, rng: pickle.dumps(problem.evaluate), "another process"),
        (lambda problem, rng: None, "without calling problem.evaluate"),
        (lambda problem, rng: problem.evaluate(np.ones((5, 3))), r"shape \(n, 5\)"),
        (lambda problem, rng: problem.evaluate(np.full(5, np.nan)), "NaN"),
        (lambda problem, rng: problem.evaluate(np.full(5, np.inf)), "diverged"),
    ],
)
def test_an_optimizers_mistake_is_named(optimizer, message):
    with pytest.raises(InputError, match=message):
        minimise(Problem(sphere, 5, 30, 10), optimizer, np.random.default_rng(0))
