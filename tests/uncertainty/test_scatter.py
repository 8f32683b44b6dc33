"""Prediction intervals hold, from few rows and under uneven noise."""

from dataclasses import replace

import numpy as np
import pytest
from pspunn.uncertainty.evidence import Evidence

from pspunn.model.intervals import band
from pspunn.model.uncertainty import Uncertainty
from pspunn.uncertainty.scatter import scatter_of

NOISES = {
    "even": ("squared", lambda rng, mean: mean + rng.normal(size=len(mean))),
    "growing": ("squared", lambda rng, mean: mean * rng.normal(1, 0.1, len(mean))),
    "skewed": ("squared", lambda rng, mean: mean - 1 + rng.exponential(size=len(mean))),
    "ratio": ("relative", lambda rng, mean: mean * rng.lognormal(0, 1, len(mean))),
    "falling": ("relative", lambda rng, mean: mean * rng.lognormal(0, mean**-0.5)),
    "overdispersed": (
        "poisson",
        lambda rng, mean: rng.poisson(mean * rng.gamma(4, 0.25, len(mean))),
    ),
}


def scatter(y, means, loss="squared", groups=None, weights=None, n_chosen=0):
    weights = np.ones(len(y)) if weights is None else weights
    return scatter_of(Evidence(means[:, None], y, weights, groups, means), loss, n_chosen)


@pytest.mark.parametrize(("loss", "draw"), NOISES.values(), ids=NOISES)
def test_small_and_large_predictions_are_both_covered(formula, loss, draw):
    rng, means = np.random.default_rng(0), np.geomspace(2, 200, 6000)
    found = Uncertainty(scatter(draw(rng, means), means, loss))
    model = replace(formula(means, [[1]], [1], loss=loss), uncertainties=(found,))
    (low, high), new = band(model, means, 0.9).T, draw(rng, means)
    for third in np.split(np.column_stack([new < low, new > high]), 3):
        assert third.mean(axis=0) == pytest.approx([0.05, 0.05], abs=0.04)
    assert loss == "squared" or low.min() >= 0


def test_few_rows_cover_as_often_as_they_say():
    rng, new = np.random.default_rng(0), np.random.default_rng(1).standard_t(5, 5000)
    found = [scatter(rng.standard_t(5, 20), np.zeros(20)) for _ in range(200)]
    for level, slack in ((0.9, 0.015), (0.99, 0.008)):
        shares = [
            np.mean((low < new) & (new < high)) for low, high in (s.ends(level) for s in found)
        ]
        assert np.mean(shares) == pytest.approx(level, abs=slack)


def test_few_groups_and_many_choices_widen_it():
    groups = np.repeat(np.arange(8), 50)
    y, means = np.linspace(-1, 1, 8)[groups], np.zeros(400)
    plain = np.ptp(scatter(y, means).ends(0.95))
    assert np.ptp(scatter(y, means, groups=groups).ends(0.95)) > 1.2 * plain
    assert np.ptp(scatter(y, means, n_chosen=40).ends(0.95)) == pytest.approx(1.1 * plain)


def test_choosing_among_more_inputs_widens_it():
    y, means = np.linspace(-1, 1, 50), np.zeros(50)
    few, many = (
        scatter_of(Evidence(np.ones((50, width)), y, np.ones(50), None, means), "squared", 5)
        for width in (5, 40)
    )
    assert np.ptp(many.ends(0.9)) > 1.15 * np.ptp(few.ends(0.9))


def test_rows_count_by_their_weight():
    y = np.random.default_rng(0).normal(size=4000) * np.tile([1, 10], 2000)
    found = scatter(y, np.zeros(4000), weights=np.tile([1, 1e-4], 2000))
    assert found.ends(0.9) == pytest.approx([-1.645, 1.645], abs=0.1)
