import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pspunn.networks.bases import Bases
from pspunn.networks.fitness import Fitness
from pspunn.networks.projection import CompiledProjection, Projection

both = pytest.mark.parametrize("kind", [Projection, CompiledProjection])


def fitness_of(n_rows, n_inputs, n_classes, low=1.0):
    rng = np.random.default_rng(0)
    inputs = rng.uniform(low, 3, (n_rows, n_inputs))
    if low < 0:
        inputs[:, 0] = inputs[:, 0].clip(0)
    target = np.arange(n_rows) % n_classes if n_classes else rng.normal(size=n_rows)
    bases = Bases.fit(inputs, np.ones(n_inputs, bool))
    return Fitness(bases.logs, target, 7, signs=bases.signs)


@pytest.mark.parametrize("shape", [(30, 3, 0), (513, 17, 4), (1100, 5, 2, -3.0), (12, 20, 3)])
@pytest.mark.parametrize("n_hidden", [0, 1, 2, 3, 7])
def test_the_kernel_agrees_with_svd(shape, n_hidden):
    fitness = fitness_of(*shape)
    exponents = fitness.allowed(np.random.default_rng(1).normal(size=(n_hidden, shape[1])))
    exponents = exponents[exponents.any(axis=1)]  # a blank unit could take any share of the bias
    mse, slope = CompiledProjection(fitness).gradient(exponents)
    expected_mse, expected_slope = Projection(fitness).gradient(exponents)
    assert mse == pytest.approx(expected_mse, rel=1e-9)
    assert_allclose(slope, expected_slope, atol=1e-8)


@pytest.mark.parametrize("size", [0.3, 2])  # the small ones round to equal and to blank units
def test_particles_on_signed_inputs_score_as_under_svd(size):
    fitness = fitness_of(200, 3, 3, low=-3.0)
    positions = np.random.default_rng(0).normal(0, size, (20, fitness.dimension))
    assert_allclose(CompiledProjection(fitness)(positions), fitness(positions), rtol=1e-6)


@both
def test_descent_finds_a_known_minimum_and_moves_only_what_is_free(kind):
    logs = np.log(np.random.default_rng(0).uniform(1, 3, (100, 3)))
    true = np.array([[2.0, -1, 0], [0, 0.5, 1.5]])
    projection = kind(Fitness(logs, np.exp(logs @ true.T) @ [1, -2], 2))
    start, free = true + 0.3 * (true != 0), true != 0
    found, count = projection.descend(start, free, 500, 1e-6)
    assert_allclose(found, true, atol=1e-5)
    assert_array_equal(found[~free], 0)
    assert count < 200
    assert projection.descend(start, free, 4, 1e-6)[1] == 4
