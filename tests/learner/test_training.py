import numpy as np
import pytest

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.learner import tuning
from pspunn.learner.training import TrainingSet


def test_a_sample_keeps_a_rare_class_at_its_true_weight():
    labels, ones = (np.arange(60_000) < 30).astype(int), np.ones(60_000)
    rows = TrainingSet(ones[:, None], np.array([False]), labels, ones, ones, n_classes=2)
    sample = rows.sample(6000, np.random.default_rng(0))
    assert len(sample.target) == pytest.approx(6000, rel=0.05)
    assert sample.target.sum() == 30
    assert np.average(sample.target, weights=sample.counts) == pytest.approx(30 / 60_000, rel=0.05)


@pytest.mark.slow
def test_models_found_on_a_sample_are_refitted_on_all_rows(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 100)
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (20_000, 3))
    y = 2.37 * X[:, 0] ** 1.41 / X[:, 1] * np.exp(0.05 * rng.normal(size=20_000))
    model = ProductUnitRegressor(random_state=0, factors="powers").fit(X, y)
    best = np.polyfit(np.log(X[:, 0]), np.log(y * X[:, 1]), 1)[0]
    assert model.exponents_.tolist() == [[pytest.approx(best, abs=1e-6), -1, 0]]
    chances = 1 / (1 + (X[:, 1] / X[:, 0]) ** 2)
    model = ProductUnitClassifier(max_hidden=1, factors="powers", random_state=0)
    model.fit(X, rng.random(20_000) < chances)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.02
