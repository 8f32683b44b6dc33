import numpy as np
import pytest

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.learner import sampling, tuning
from pspunn.learner.losses import CrossEntropy, SquaredLoss


def test_a_sample_keeps_a_rare_class_at_its_true_weight():
    labels = (np.arange(60_000) < 30).astype(int)
    rows, weights = sampling.draw(
        CrossEntropy(labels, np.ones(60_000)), 6000, np.random.default_rng(0)
    )
    assert len(rows) == pytest.approx(6000, rel=0.05)
    assert labels[rows].sum() == 30
    assert np.average(labels[rows], weights=weights) == pytest.approx(30 / 60_000, rel=0.05)


def test_models_found_on_a_sample_are_refitted_on_all_rows(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 300)
    monkeypatch.setattr(tuning, "LAW_ROWS", 300)
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (8000, 3))
    y = X[:, 0] ** 1.41 / X[:, 1] * (1 + 0.05 * rng.normal(size=8000))
    # The standard error of the first exponent is 0.007 on the sample, and 0.0013 on all rows.
    exponents = ProductUnitRegressor(random_state=0).fit(X, y).exponents_
    assert exponents.tolist() == [[pytest.approx(1.41, abs=0.003), -1, 0]]
    assert ProductUnitClassifier(max_hidden=2, random_state=0).fit(X, y > 2).score(X, y > 2) > 0.97


@pytest.mark.parametrize("relative", [False, True])
def test_the_kind_of_noise_is_recognised(relative):
    rng = np.random.default_rng(0)
    truth = rng.uniform(1, 50, 400)
    deviations = 0.01 * truth if relative else np.full(400, 0.3)
    loss = SquaredLoss(truth + deviations * rng.normal(size=400), np.ones(400))
    logs = np.log(loss.noise(truth).roots * deviations)
    assert np.median(np.abs(logs - np.median(logs))) < 0.1


def test_a_column_simulated_from_the_same_seed_does_not_decide_the_sample():
    column = np.random.default_rng(0).uniform(size=5000)
    rows, _ = sampling.draw(SquaredLoss(column, np.ones(5000)), 500, np.random.default_rng(0))
    assert column[rows].mean() == pytest.approx(0.5, abs=0.05)
