import numpy as np
import pytest
from numpy.testing import assert_allclose

from pspunn import InputError, ProductUnitRegressor

pytestmark = pytest.mark.filterwarnings("error")


def learner(**params):
    return ProductUnitRegressor(random_state=0, factors="powers", **params)


@pytest.mark.parametrize(
    ("given", "loss"), [("weights", "auto"), ("sigma", "auto"), ("sigma", "relative")]
)
def test_precisions_keep_every_row_and_every_input(given, loss):
    rng = np.random.default_rng(0)
    X = 10 ** rng.uniform(0, 1, (200, 4))
    truth = 2 * X[:, 0] ** 2 * X[:, 1] * np.sqrt(X[:, 3]) / X[:, 2]
    sigma = 0.05 * truth
    known = {"sigma": sigma} if given == "sigma" else {"sample_weight": sigma**-2}
    model = learner(loss=loss).fit(X, truth + sigma * rng.normal(size=200), **known)
    assert model.exponents_.tolist() == [[2, 1, -1, 0.5]]
    ratios = model.predict_interval(X) / truth[:, None]
    assert_allclose(np.median(ratios, axis=0), [0.92, 1.08], atol=0.015)


def test_precisions_beat_no_weights():
    errors = np.zeros(2)
    for seed in range(2):
        rng = np.random.default_rng(seed)
        X, sigma = rng.uniform(1, 5, (60, 1)), 10 ** rng.uniform(-2, 0, 60)
        truth = 3 + 2.2 * X[:, 0] ** 1.37
        y = truth + sigma * rng.normal(size=60)
        fits = (learner().fit(X, y, weights) for weights in (sigma**-2, None))
        errors += [np.mean((model.predict(X) - truth) ** 2) for model in fits]
    assert errors[0] < errors[1] / 10


def test_survey_weights_do_not_pass_for_precise_rows():
    sizes = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y, weights = rng.uniform(1, 5, (150, 2)), rng.normal(size=150), rng.lognormal(0, 2, 150)
        sizes.append(learner().fit(X, y, weights).n_hidden_)
    assert sizes.count(0) >= 3


def test_an_error_of_zero_is_refused():
    with pytest.raises(InputError, match="above 0"):
        learner().fit([[1], [2], [3]], [1, 2, 3], sigma=[1, 0, 1])
