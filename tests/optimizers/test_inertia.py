import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from pspunn.optimizers.inertia import Motion, Swarm, next_velocity


def sphere(positions):
    return (positions**2).sum(axis=1)


def test_velocity_by_hand():
    velocity = next_velocity(
        velocity=np.array([1.0, -1.0]),
        position=np.array([2.0, 0.0]),
        personal_best=np.array([1.0, 1.0]),
        global_best=np.array([0.0, 4.0]),
        inertia=0.5,
        c1=2.0,
        c2=3.0,
        r1=np.array([0.25, 0.5]),
        r2=np.array([0.5, 0.125]),
    )
    assert_array_equal(velocity, [0.5 - 0.5 - 3.0, -0.5 + 1.0 + 1.5])


def test_one_step_by_hand():
    best = np.array([[2.0], [-0.5], [1.0]])
    swarm = Swarm(
        position=np.array([[3.0], [-0.5], [1.5]]),
        velocity=np.array([[1.0], [-1.0], [1.0]]),
        best_position=best,
        best_value=sphere(best),
        bits=None,
    )
    swarm.draw = lambda: (np.full((3, 1), 0.25), np.full((3, 1), 0.5))

    swarm.step(sphere, Motion(constriction=0.5), inertia=0.5)

    # 0.5 - 0.5 - 3.5 is clamped; the leader only coasts; 0.5 - 0.25 - 2 is within the limit.
    assert_array_equal(swarm.velocity.ravel(), [-2.0, -0.5, -1.75])
    assert_array_equal(swarm.position.ravel(), [2.0, -0.75, 0.625])
    assert_array_equal(swarm.best_position.ravel(), [2.0, -0.5, 0.625])
    assert_array_equal(swarm.best_value, [4.0, 0.25, 0.390625])
    assert swarm.leader == 1


def test_inertia_falls_linearly():
    assert_allclose(Motion().inertias(6), [0.9, 0.8, 0.7, 0.6, 0.5, 0.4])


def test_start_and_draws_fill_their_ranges_independently():
    swarm = Swarm.start(sphere, 100, 200, Motion(), np.random.default_rng(0))
    r1, r2 = swarm.draw()
    shares = [0, 0.25, 0.5, 0.75, 1]
    for values, low, high in [
        (swarm.position, -1, 1),
        (swarm.velocity, -2, 2),
        (r1, 0, 1),
        (r2, 0, 1),
    ]:
        assert_allclose(np.quantile((values - low) / (high - low), shares), shares, atol=0.015)
    correlations = np.corrcoef([r.ravel() for r in (r1, r2, *swarm.draw())])
    assert_allclose(correlations, np.eye(4), atol=0.03)


def test_finds_the_minimum_of_a_sphere():
    motion = Motion()
    swarm = Swarm.start(sphere, 10, 3, motion, np.random.default_rng(0))
    for inertia in motion.inertias(300):
        swarm.step(sphere, motion, inertia)
    assert swarm.best_value[swarm.leader] < 1e-10
