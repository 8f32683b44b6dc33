import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pspunn.data.embedded import EMBEDDED, load_embedded
from pspunn.model.product import Scaling
from pspunn.networks import kernel
from pspunn.networks.fitness import Fitness, ReferenceSearch
from pspunn.networks.kernel_search import CompiledFitness, CompiledSearch
from pspunn.optimizers.inertia import Motion

MODES = {"mse": {}, "log_mse": {"error": "log_mse"}, "fixed": {"learn_structure": False}}


def make_problem(inputs, y, max_hidden=40, **settings):
    labels = np.unique(y, return_inverse=True)[1]
    return Fitness(Scaling.to_paper_range(inputs).log_bases(inputs), labels, max_hidden, **settings)


def embedded(name, **settings):
    X, y = load_embedded(name)
    step = 5 if name == "page-blocks" else 1  # still enough rows for several stages
    return make_problem(X.to_numpy(float)[::step], y.to_numpy()[::step], **settings)


def numeric(rng, n_rows, max_hidden, **settings):
    inputs = rng.lognormal(size=(n_rows, 4))
    y = inputs[:, 0] / inputs[:, 1] + rng.normal(size=n_rows)
    log_bases = Scaling.to_paper_range(inputs).log_bases(inputs)
    return Fitness(log_bases, (y - y.mean()) / y.std(), max_hidden, **settings)


def kernel_alone(fitness, positions, to_beat=np.inf):
    """The kernel's own answers: NaN where it asks for SVD, infinity where it rules out."""
    values = np.empty(len(positions))
    to_beat = np.full(len(positions), to_beat)
    kernel.score(fitness.rows, fitness.scratch, fitness.scoring, positions, to_beat, values)
    return values


def assert_agrees_with_svd(problem, positions):
    """Check every fitness, and return which ones the kernel decided alone."""
    fitness = CompiledFitness(problem)
    bias_only = 1 - ((np.bincount(problem.target) / len(problem.target)) ** 2).sum()
    values = fitness(positions)
    assert np.isfinite(values).all()
    tolerance = 1e-8 if problem.error == "log_mse" else 1e-8 * bias_only
    assert_allclose(values, problem(positions), rtol=0, atol=tolerance)
    return ~np.isnan(kernel_alone(fitness, positions))


def run(backend, problem, max_iter, motion=Motion(), n_particles=10):  # noqa: B008
    search = backend(problem, motion, n_particles, np.random.default_rng(0))
    history = [search.advance(part) for part in np.array_split(motion.inertias(max_iter), 4)]
    return search.swarm, np.concatenate(history)


def assert_same_search(problem, *settings):
    expected_swarm, expected = run(ReferenceSearch, problem, *settings)
    swarm, history = run(CompiledSearch, problem, *settings)
    assert_array_equal(swarm.position, expected_swarm.position)
    assert_array_equal(swarm.best_position, expected_swarm.best_position)
    assert_array_equal(history[:, 1:], expected[:, 1:])
    assert_allclose(history[:, 0], expected[:, 0], rtol=0, atol=1e-8)


def test_unit_values_have_full_precision():
    powers = np.linspace(-330, 330, kernel.BLOCK - 1)
    problem = Fitness(powers[:, None] * np.log(2), np.arange(len(powers)) % 2, 1, False)
    fitness = CompiledFitness(problem)
    fitness(np.ones((1, 1)))
    expected = np.exp2(fitness.rows.logs[0, : len(powers)] - fitness.scratch.shifts[0])
    assert_allclose(fitness.scratch.values[0, : len(powers)], expected, rtol=1e-15)


@pytest.mark.parametrize("name", EMBEDDED)
@pytest.mark.parametrize("mode", MODES)
def test_random_and_late_particles(name, mode):
    problem = embedded(name, **MODES[mode])
    random = np.random.default_rng(0).normal(scale=3, size=(10, problem.dimension))
    swarm, _ = run(CompiledSearch, problem, 300 if mode == "fixed" else 2000)
    decided = assert_agrees_with_svd(
        problem, np.vstack([random, swarm.position, swarm.best_position])
    )
    assert decided.mean() > 0.5


@given(
    n_rows=st.integers(2, 900),
    n_inputs=st.integers(1, 9),
    n_classes=st.integers(2, 20),
    max_hidden=st.integers(1, 35),
    scale=st.sampled_from([1e-4, 0.1, 1, 5, 80, 1e4]),
    mode=st.sampled_from(list(MODES)),
    seed=st.integers(0, 1000),
)
def test_any_shape_and_scale(n_rows, n_inputs, n_classes, max_hidden, scale, mode, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n_rows) % n_classes
    problem = make_problem(
        rng.lognormal(size=(n_rows, n_inputs)), labels, max_hidden, **MODES[mode]
    )
    assert_agrees_with_svd(problem, rng.normal(scale=scale, size=(4, problem.dimension)))


@pytest.mark.parametrize("n_alike", [2, 3, 6])
def test_units_that_merge_pass_through_the_rank_cut_off(n_alike):
    problem = embedded("iris", max_hidden=6, learn_structure=False)
    start, direction = np.random.default_rng(0).normal(size=(2, 6, 4))
    start[:n_alike] = start[0]
    direction = direction[0] * np.arange(6)[:, None]
    gaps = [*np.logspace(0, -17, 120), 0]
    decided = assert_agrees_with_svd(
        problem, np.array([(start + gap * direction).ravel() for gap in gaps])
    )
    assert decided[0]
    assert not decided[-60:].any()


@given(
    n_rows=st.integers(2, 900),
    max_hidden=st.integers(1, 20),
    scale=st.sampled_from([0.1, 1, 5, 80]),
    mode=st.sampled_from(list(MODES)),
    seed=st.integers(0, 1000),
)
def test_a_numeric_target_of_any_shape(n_rows, max_hidden, scale, mode, seed):
    rng = np.random.default_rng(seed)
    problem = numeric(rng, n_rows, max_hidden, **MODES[mode])
    positions = rng.normal(scale=scale, size=(4, problem.dimension))
    assert_allclose(CompiledFitness(problem)(positions), problem(positions), rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", ["numeric", "mse_per_output"])
def test_the_kernel_decides_and_rules_out_in_the_newer_modes(kind):
    rng = np.random.default_rng(0)
    problem = numeric(rng, 1003, 8) if kind == "numeric" else embedded("page-blocks", error=kind)
    positions = rng.normal(size=(10, problem.dimension))
    fitness, exact = CompiledFitness(problem), problem(positions)
    fitness.put_hard_rows_first(positions[0])
    assert_allclose(kernel_alone(fitness, positions, exact + 1e-10), exact, atol=1e-9)
    assert np.isinf(kernel_alone(fitness, positions, exact - 1e-3)).all()
    assert_same_search(problem, 20)


def test_no_active_unit():
    problem = embedded("iris")
    assert_allclose(CompiledFitness(problem)(-np.ones((1, problem.dimension))), 2 / 3)


def test_a_constant_column_changes_nothing():
    rng = np.random.default_rng(0)
    inputs, labels, exponents = rng.random((50, 3)), np.arange(50) % 2, rng.normal(size=(4, 3))
    inputs[:, 2] = 7
    with_it = make_problem(inputs, labels, 4, learn_structure=False)
    without = make_problem(inputs[:, :2], labels, 4, learn_structure=False)
    assert_allclose(
        CompiledFitness(with_it)(exponents.reshape(1, -1)),
        without(exponents[:, :2].reshape(1, -1)),
    )


def test_more_units_than_rows_fit_exactly():
    rng = np.random.default_rng(0)
    problem = make_problem(rng.random((8, 3)), np.arange(8) % 2, learn_structure=False)
    assert_allclose(CompiledFitness(problem)(rng.normal(size=(3, 120))), 0, atol=1e-20)


@pytest.mark.parametrize("exponent", [3, 8, 10, 80, 1e6])
def test_huge_exponents_do_not_overflow(exponent):
    rng = np.random.default_rng(0)
    problem = make_problem(rng.random((60, 100)), np.arange(60) % 3, 2, learn_structure=False)
    positions = exponent * np.array([np.repeat([1.0, -1.0], 100), rng.choice([-1.0, 1.0], 200)])
    assert assert_agrees_with_svd(problem, positions).all()


@pytest.mark.parametrize("mode", MODES)
def test_only_losers_are_ruled_out(mode):
    problem = embedded("page-blocks", **MODES[mode])
    swarm, _ = run(CompiledSearch, problem, 40)
    fitness = CompiledFitness(problem)
    fitness.put_hard_rows_first(swarm.best_position[swarm.leader])
    assert len(fitness.rows.stage_ends) > 2
    exact = problem(swarm.position)
    assert_allclose(kernel_alone(fitness, swarm.position, exact + 1e-10), exact, atol=1e-9)
    assert np.isinf(kernel_alone(fitness, swarm.position, exact - 1e-3)).all()


def test_a_clear_loser_is_ruled_out_before_the_last_row():
    problem = embedded("page-blocks", max_hidden=3, learn_structure=False)
    positions = np.random.default_rng(0).normal(size=(1, problem.dimension))
    fitness = CompiledFitness(problem)
    fitness.put_hard_rows_first(positions[0])
    assert np.isinf(kernel_alone(fitness, positions, problem(positions) / 2))
    rows_seen = fitness.scratch.class_sums[3].sum()
    assert 0 < rows_seen < len(problem.target) / 2


@pytest.mark.parametrize("name", EMBEDDED)
@pytest.mark.parametrize("mode", MODES)
def test_both_backends_follow_one_trajectory(name, mode):
    assert_same_search(embedded(name, max_hidden=16, **MODES[mode]), 32)


def test_one_trajectory_with_other_constants():
    assert_same_search(embedded("iris"), 30, Motion(1.3, 1.7, 0.8, 0.6, 0.9, 0.7), 7)


def test_one_trajectory_when_the_bias_alone_wins():
    assert_same_search(embedded("iris", max_hidden=3, k=50.0), 60)


def test_one_trajectory_when_svd_must_step_in(monkeypatch):
    rng = np.random.default_rng(0)
    inputs = rng.random((80, 1))
    problem = make_problem(inputs, np.sin(9 * inputs[:, 0]) > 0, 10, k=1.0)
    assert_same_search(problem, 20)

    sent_to_svd = []
    reference = Fitness.__call__
    monkeypatch.setattr(Fitness, "__call__", lambda p, x: sent_to_svd.extend(x) or reference(p, x))
    run(CompiledSearch, problem, 20)
    assert 10 < len(sent_to_svd) < 200  # more than the start, and not all
