from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

from pspunn.networks import evolution, evolution_kernel
from pspunn.networks.evolution import Scorer, evolve


def problem(n_rows, n_inputs=5, n_classes=3):
    bases = np.random.default_rng(0).uniform(1, 2, (n_rows, n_inputs))
    return bases, np.arange(n_rows) % n_classes


def random_networks(count, max_hidden, n_inputs, n_outputs):
    networks = np.zeros((count, max_hidden + 1, n_inputs + n_outputs))
    evolution_kernel.randomise(np.random.default_rng(0), networks, n_inputs)
    return networks


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("shape", [(7, 1, 2), (50, 5, 3), (2100, 3, 200)], ids=str)
def test_scores_are_scikit_learns(shape, is_compiled, monkeypatch):
    monkeypatch.setattr(evolution, "is_enabled", lambda: is_compiled)
    bases, labels = problem(*shape)
    n_inputs = bases.shape[1]
    networks = random_networks(4, 6, n_inputs, labels.max()) / 5
    scored = Scorer(np.log(bases), labels)(networks)
    for network, loss, error_rate in zip(networks, scored.losses, scored.error_rates, strict=True):
        units = np.prod(bases[:, None] ** network[:-1, :n_inputs], axis=2)
        scores = units @ network[:-1, n_inputs:] + network[-1, n_inputs:]
        shares = softmax(np.column_stack([scores, np.zeros(len(scores))]), axis=1)
        assert loss == pytest.approx(log_loss(labels, shares), rel=1e-10)
        assert error_rate == pytest.approx(np.mean(shares.argmax(axis=1) != labels))


def test_a_unit_that_would_overflow_is_capped():
    networks = np.zeros((1, 2, 101))
    networks[0, 0] = 25
    scored = Scorer(np.full((2, 100), np.log(2)), np.array([0, 1]))(networks)
    assert_allclose(scored.losses, 25 * np.exp(200) / 2)


@pytest.mark.parametrize(("max_hidden", "sizes"), [(1, [1]), (4, [1, 2, 3, 4]), (6, range(2, 7))])
def test_mutations_reach_every_size_and_leave_whole_networks(max_hidden, sizes):
    rng, networks = np.random.default_rng(1), random_networks(300, max_hidden, 5, 2)
    biases = networks[:, -1].copy()
    for _ in range(30):
        evolution_kernel.mutate(rng, networks, 5, np.full(300, 0.5))
    has_input, has_output = networks[:, :-1, :5].any(axis=2), networks[:, :-1, 5:].any(axis=2)
    assert set(has_input.sum(axis=1)) == set(sizes)
    assert_array_equal(has_input, has_output)
    assert_array_equal(has_input, np.sort(has_input, axis=1)[:, ::-1])
    assert_array_equal(networks[:, -1], biases)
    assert abs(networks).max() <= 25


def test_two_fused_units_share_their_exponents_and_add_their_weights():
    network = np.array([[1.0, 4, 20], [3, 0, 10], [0, 0, 1]])
    networks = np.tile(network, (300, 1, 1))
    evolution_kernel.mutate(np.random.default_rng(0), networks, 2, np.zeros(300))
    singles = {tuple(unit) for unit in networks[~networks[:, 1].any(axis=1), 0].tolist()}
    assert singles == {(2, 4, 25), (2, 0, 25), (1, 4, 20), (3, 0, 10)}  # fused, or one deleted


def test_the_fittest_and_the_most_accurate_survive_with_their_true_scores():
    bases, labels = problem(40)
    score = Scorer(np.log(bases), labels)
    generations = list(islice(evolve(score, 4, 50, np.random.default_rng(0)), 40))
    assert (np.diff([fittest.losses[0] for fittest, _ in generations]) <= 0).all()
    assert (np.diff([accurate.error_rates[0] for _, accurate in generations]) <= 0).all()
    assert any(accurate.error_rates < fittest.error_rates for fittest, accurate in generations)
    leaders = generations[-1][0] + generations[-1][1]
    assert_array_equal(score(leaders.networks).losses, leaders.losses)
