from dataclasses import replace

import numpy as np
import pytest

from pspunn.optimizers.inertia import next_velocity
from pspunn.optimizers.sequential import SequentialSettings, minimise_sequentially

SETTINGS = SequentialSettings(12, 80, 0.729, 1.49445, 1.49445, 10, 0, 0)


def search(objective, **changes):
    rng = np.random.default_rng(0)
    return minimise_sequentially(objective, 2, replace(SETTINGS, **changes), rng)


def bowl(position):
    return 3 * (position**2).sum()


def test_the_published_velocity_step():
    position = np.array([3.0, 4.0])
    velocity = next_velocity(
        np.array([-1.0, -1.5]), position, np.array([2.5, 3.6]), np.array([2.3, 3.4]),
        0.7, 1.4, 1.4, 0.5, 0.6,
    )  # fmt: skip
    assert velocity == pytest.approx([-1.64, -1.83], abs=0.005)
    assert position + velocity == pytest.approx([1.36, 2.17], abs=0.005)


def test_it_finds_the_bottom_of_a_bowl():
    best, history = search(bowl)
    assert best == pytest.approx([0, 0], abs=0.01)
    assert history[-1][0] == bowl(best)
    assert len(history) == 80


def test_positions_stay_within_the_bound():
    best, _ = search(lambda position: 100 - position.sum())
    assert best.tolist() == [10, 10]


def test_it_stops_at_the_first_epoch_below_the_exit_value():
    _, history = search(bowl, exit_value=0.01)
    assert history[-1][0] < 0.01 <= history[-2][0]


def test_the_best_position_outlives_its_particle():
    seen = []
    best, _ = search(lambda x: seen.append(bowl(x)) or seen[-1], death_probability=1)
    assert len(seen) == 12 + 80 * 12 * 2
    assert bowl(best) == min(seen)
