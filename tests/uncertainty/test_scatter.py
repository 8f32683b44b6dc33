"""Prediction intervals hold, from few rows and under uneven noise."""

import numpy as np
import pandas as pd
import pytest

from pspunn import FormulaRegressor
from pspunn.model.uncertainty import Stabiliser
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


def scatter(errors, **more):
    return scatter_of(errors, np.zeros(len(errors)), Stabiliser(1), **more)


@pytest.mark.parametrize(("loss", "draw"), NOISES.values(), ids=NOISES)
def test_small_and_large_predictions_are_both_covered(loss, draw):
    rng, means = np.random.default_rng(0), np.geomspace(2, 200, 6000)
    X = pd.DataFrame({"mean": means})
    model = FormulaRegressor("c * mean", loss=loss).fit(X, draw(rng, means))
    (low, high), new = model.predict_interval(X, 0.9).T, draw(rng, means)
    for third in np.split(np.column_stack([new < low, new > high]), 3):
        assert third.mean(axis=0) == pytest.approx([0.05, 0.05], abs=0.04)
    assert loss == "squared" or low.min() >= 0


def test_few_rows_cover_as_often_as_they_say():
    rng, new = np.random.default_rng(0), np.random.default_rng(1).standard_t(5, 5000)
    found = [scatter(rng.standard_t(5, 20)) for _ in range(200)]
    for level, slack in ((0.9, 0.015), (0.99, 0.008)):
        shares = [
            np.mean((low < new) & (new < high)) for low, high in (s.ends(level) for s in found)
        ]
        assert np.mean(shares) == pytest.approx(level, abs=slack)


def test_few_groups_and_a_search_widen_it():
    groups = np.repeat(np.arange(8), 50)
    errors = np.linspace(-1, 1, 8)[groups]
    plain = np.ptp(scatter(errors).ends(0.95))
    assert np.ptp(scatter(errors, groups=groups).ends(0.95)) > 1.2 * plain
    assert np.ptp(scatter(errors, optimism=40).ends(0.95)) == pytest.approx(1.1 * plain)


@pytest.mark.parametrize(("sizes", "reach"), [([1, 1], 1.645), ([1, 10], 12.8)])
def test_rows_count_by_survey_weights_and_not_by_precisions(sizes, reach):
    y = np.random.default_rng(0).normal(size=4000) * np.tile(sizes, 2000)
    X = np.ones((4000, 1))
    model = FormulaRegressor("c").fit(X, y, sample_weight=np.tile([1, 0.01], 2000))
    assert model.predict_interval(X[:1], 0.9)[0] == pytest.approx([-reach, reach], rel=0.08)
