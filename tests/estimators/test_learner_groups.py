from itertools import product

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.errors import InputError, RepeatedRowsWarning

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error", "ignore:Values far outside")]

NEW = np.random.default_rng(99).uniform(1, 5, (1000, 3))
SLOPES = [2, 3, -1]
SPECIMENS = np.arange(40).repeat(5)


def table(seed, n_rows):
    rng = np.random.default_rng(seed)
    return rng.uniform(1, 5, (n_rows, 3)), rng.normal(size=n_rows), rng


@pytest.mark.parametrize("seed", [0, 1])
def test_repeated_noise_is_a_constant(seed):
    X, noise, _ = table(seed, 40)
    with pytest.warns(RepeatedRowsWarning, match="200 rows have only 40 distinct"):
        model = ProductUnitRegressor(random_state=0).fit(X[SPECIMENS], noise[SPECIMENS])
    assert model.n_hidden_ == 0


def test_replicates_score_about_as_a_line_does():
    X, noise, rng = table(2, 40)
    X, y = X[SPECIMENS], (X @ SLOPES + 3 * noise)[SPECIMENS] + rng.normal(0, 0.3, 200)
    with pytest.warns(RepeatedRowsWarning):
        model = ProductUnitRegressor(random_state=0).fit(X, y)
    line = LinearRegression().fit(X, y)
    assert model.score(NEW, NEW @ SLOPES) > line.score(NEW, NEW @ SLOPES) - 0.15


def test_groups_reach_the_learner_through_a_pipeline():
    X, noise, rng = table(3, 40)
    X, y = X[SPECIMENS] + rng.normal(0, 1e-3, (200, 3)), noise[SPECIMENS]
    model = ProductUnitRegressor(random_state=0, factors="powers", max_hidden=3)
    assert model.fit(X, y).n_hidden_ > 0
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(model.set_fit_request(groups=True))
        assert pipeline.fit(X, y, groups=SPECIMENS)[-1].n_hidden_ == 0


@pytest.mark.usefixtures("recwarn")
def test_classes_evened_by_copying_rows_score_about_as_a_logistic_model_does():
    X, noise, rng = table(4, 100)
    y, truth = X @ SLOPES + 3 * noise > 17, NEW @ SLOPES + rng.normal(0, 3, 1000) > 17
    rows = np.append(np.arange(100), rng.choice(np.flatnonzero(y), 100 - 2 * y.sum()))
    ours, theirs = (
        log_loss(truth, model.fit(X[rows], y[rows]).predict_proba(NEW))
        for model in (ProductUnitClassifier(random_state=0), LogisticRegression())
    )
    assert ours < theirs + 0.1


def test_the_repeats_of_a_designed_experiment_count_as_evidence():
    X = np.array(list(product([1, 2], [1, 3])) * 6)
    y = X[:, 0] ** 2 / X[:, 1]
    noisy = y * np.random.default_rng(0).lognormal(0, 0.05, 24)
    assert ProductUnitRegressor(random_state=0).fit(X, noisy).score(X, y) > 0.99


def test_eight_rows_give_a_line_and_ten_tell_two_classes_apart():
    X, _, _ = table(5, 10)
    model = ProductUnitRegressor(random_state=0).fit(X[:8], X[:8] @ SLOPES)
    assert model.score(NEW, NEW @ SLOPES) > 0.95
    model = ProductUnitClassifier(random_state=0).fit(X, X @ SLOPES > 12)
    assert model.score(NEW, NEW @ SLOPES > 12) > 0.7


@pytest.mark.parametrize(("groups", "message"), [([1, 2], "shape"), ([1, None, 2], "a gap")])
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        ProductUnitRegressor().fit(NEW[:3], [1, 2, 3], groups=groups)


def test_replicates_along_a_bent_curve_are_each_evidence():
    x = np.repeat(np.linspace(0.5, 6, 14), 12)
    truth = np.exp(-0.19 * x) / (0.006 + 0.0105 * x)
    y = truth + 3 * np.random.default_rng(0).normal(size=len(x))
    with pytest.warns(RepeatedRowsWarning):
        model = ProductUnitRegressor(random_state=0).fit(x[:, None], y)
    # Three constants from 168 rows miss by about 3 * sqrt(3 / 168) = 0.4.
    assert np.sqrt(np.mean((model.predict(x[:, None]) - truth) ** 2)) < 0.9
