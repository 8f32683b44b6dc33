"""Seeded properties of fits to small, awkward tables."""

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

from pspunn import ProductUnitClassifier, ProductUnitRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def column(rng, n_rows):
    kinds = [
        rng.normal(size=n_rows),
        rng.uniform(0, 1, n_rows),
        rng.integers(3, size=n_rows),
        rng.integers(-2, 3, size=n_rows),
        np.arange(n_rows),
        rng.lognormal(0, 4, n_rows),
        1e6 + rng.normal(size=n_rows),
        np.maximum(rng.normal(size=n_rows), 0),
    ]
    return kinds[rng.integers(len(kinds))] * 10.0 ** rng.choice([0, 0, -9, 9, -60, 60])


def table(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(3, 21)
    X = pd.DataFrame({name: column(rng, n_rows) for name in "abc"[: rng.integers(1, 4)]})
    x = X.a / (X.a.abs().max() or 1)
    signal = [0 * x, x, x**2, np.exp(3 * x), x > x.median()][rng.integers(5)]
    noise = column(rng, n_rows)
    y = signal + rng.choice([0, 0.02, 1]) * noise / (np.abs(noise).max() or 1)
    return X, np.asarray(y) * 10.0 ** rng.choice([0, -40, 40]), rng


def check_regressor(seed):
    X, y, rng = table(seed)
    model = ProductUnitRegressor(random_state=0).fit(X, y)
    predictions, tolerance = model.predict(X), 1e-6 * np.abs(y).max()
    assert np.isfinite(predictions).all()
    assert np.isfinite(model.front_["error"]).all()
    exec(model.formula("python"), module := {})
    exported = [module["predict"](row) for row in X.to_dict("records")]
    assert_allclose(exported, predictions, atol=tolerance)
    function = sympy.lambdify([sympy.Symbol(name) for name in X], model.to_sympy())
    if "[" not in model.formula():
        with np.errstate(over="ignore"):  # far from a steep logistic step
            assert_allclose(function(*X.to_numpy().T), predictions, atol=tolerance)
    order = rng.permutation(len(y))
    turned = ProductUnitRegressor(random_state=0).fit(X.iloc[order], -y[order])
    assert_allclose(-turned.predict(X), predictions, atol=tolerance)
    assert len(turned.summary()) >= len(turned.constants_)


def check_classifier(seed):
    X, y, rng = table(seed)
    labels = np.argsort(np.argsort(y)) * rng.integers(2, 4) // len(y)
    model = ProductUnitClassifier(random_state=0).fit(X, labels)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    order = rng.permutation(len(y))
    again = ProductUnitClassifier(random_state=0).fit(X.iloc[order], labels[order])
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("seed", [*range(10), 243, 244])  # an error of 1e157, and a steep step
def test_a_regressor_agrees_with_its_exports_and_ignores_order_and_sign(seed):
    check_regressor(seed)


@pytest.mark.parametrize("seed", range(10, 20))
def test_a_classifier_gives_probabilities_and_ignores_order(seed):
    check_classifier(seed)


@pytest.mark.parametrize("cases", [[0, 0, 0, 0, 1, 2, 4, 7], [0, 0, 0, 0, 0, 0, 2, 5]])
def test_years_whose_target_starts_at_zero_get_a_curve_with_intervals(cases):
    X = pd.DataFrame({"year": range(2015, 2023)})
    model = ProductUnitRegressor(random_state=0).fit(X, cases)
    assert_allclose(model.predict(X), cases, atol=0.5)
    assert np.isfinite(model.predict_interval(X)).all()


def test_rows_that_leave_no_noise_once_an_end_is_held_out_can_be_checked():
    x = np.array([0, 1, 2, 3, 4, 5, 6, 7, 0]) * 1e60
    y = (2 * x + 1) * np.where(x == 3e60, 100, 1)
    model = ProductUnitRegressor(loss="poisson", random_state=0).fit(x[:, None], y)
    assert model.predict([[5e60]]) == pytest.approx(1e61, rel=0.01)
