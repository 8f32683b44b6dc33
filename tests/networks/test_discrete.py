import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from pspunn.networks.discrete import compare_optimisers, de_jong, decode
from pspunn.optimizers.inertia import Motion, Swarm


def bits(text):
    return np.array([float(bit) for bit in text])


@pytest.fixture(scope="module")
def curves():
    return compare_optimisers(runs=60, n_particles=10, max_iter=60, velocity_limits=[2, 6], seed=0)


def test_the_papers_example_decodes():
    assert decode(bits("1010001111")) == pytest.approx([1.43])


def test_de_jong_by_hand():
    assert de_jong(bits("1010001111" + "1000000000" + "0111111111")) == pytest.approx(2.045)


def test_every_run_of_every_optimiser_has_a_falling_curve(curves):
    by_run = curves.groupby(["optimiser", "velocity_limit", "run"]).best_value
    assert by_run.ngroups == 3 * 60
    assert (by_run.size() == 60).all()
    assert by_run.is_monotonic_decreasing.all()


def test_binary_pso_beats_as_many_random_guesses(curves):
    final = curves.query("optimiser == 'binary' and iteration == 60").best_value
    guesses = np.random.default_rng(0).integers(2, size=(60, 610, 30)).astype(float)
    assert final.median() < np.median(de_jong(guesses).min(axis=1)) / 10


def test_hardlim_pso_behaves_as_the_swarm_that_trains_pspunn(curves):
    def objective(position):
        return de_jong((position >= 0).astype(float))

    rng, motion, expected = np.random.default_rng(0), Motion(), []
    for _ in range(60):
        swarm = Swarm.start(objective, 10, 30, motion, rng)
        for inertia in motion.inertias(60):
            swarm.step(objective, motion, inertia)
        expected.append(swarm.best_value.min())
    final = curves.query("optimiser == 'hardlim' and velocity_limit == 2 and iteration == 60")
    assert mannwhitneyu(final.best_value, expected).pvalue > 0.01


def test_the_controls_add_runs_and_change_none(curves):
    more = compare_optimisers(60, 10, 60, [2, 6], 0, controls=True)
    assert more.iloc[: len(curves)].equals(curves)
    final = more.query("iteration == 60").groupby(["optimiser", "velocity_limit", "inertia"])
    assert final.best_value.mean().nunique() == 7
    guesses = np.random.default_rng(0).integers(2, size=(60, 610, 30)).astype(float)
    random = final.get_group(("random", 0, "none")).best_value
    assert mannwhitneyu(random, de_jong(guesses).min(axis=1)).pvalue > 0.01


def test_the_seed_decides_the_runs():
    first, again, other = (compare_optimisers(3, 4, 5, [2], seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
