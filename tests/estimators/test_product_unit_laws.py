import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import laws
from pspunn import ProductUnitRegressor

pytestmark = pytest.mark.slow


def fit(X, y, **params):
    return ProductUnitRegressor(random_state=0, **params).fit(X, y)


@pytest.mark.parametrize("name", ["Blasius friction", "Thin lens", "Box surface"])
def test_laws_are_recovered(name):
    model = fit(*laws.sample(name, 7))
    assert laws.is_recovered(name, model.exponents_)
    assert model.front_["extrapolates"].any()


@pytest.mark.parametrize(("scales", "target_scale"), [(1, 1), ([1e-19, 1e12, 3, 1e-5], 1e-30)])
def test_a_law_has_its_exact_exponents_and_extrapolates_on_any_scale(scales, target_scale):
    X, y = laws.sample("Kepler", 0)
    model = fit(X.to_numpy() * scales, y * target_scale)
    assert model.exponents_.tolist() == [[1.5, -0.5, 0, 0]]
    assert not np.any(model.intercept_)
    assert model.front_["extrapolates"][model.front_["selected"]].item()
    far = np.array([[400, 0.01, 1, 1], [0.01, 900, 1, 1]])
    with pytest.warns(UserWarning, match="far outside"):
        predictions = model.predict(far * scales)
    assert_allclose(predictions / target_scale, 6.283 * far[:, 0] ** 1.5 / far[:, 1] ** 0.5, 0.01)


def test_an_exponent_that_is_no_fraction_is_left_alone_and_an_offset_is_kept():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (300, 2))
    model = fit(X, 10 + 2 * X[:, 0] ** 1.41 + rng.normal(0, 0.02, 300))
    assert model.exponents_.tolist() == [[pytest.approx(1.41, abs=0.01), 0]]
    assert model.intercept_ == pytest.approx(10, abs=0.05)


def test_data_without_noise_give_the_law_to_rounding_error():
    X = np.random.default_rng(0).uniform(1, 5, (60, 3))
    y = 2.5e-6 * X[:, 0] ** 1.5 + 1e-6 * X[:, 1] / X[:, 0]
    model = fit(X, y)
    assert sorted(model.exponents_.tolist()) == [[-1, 1, 0], [1.5, 0, 0]]
    assert_allclose(model.predict(X), y, rtol=1e-9)


def test_a_category_is_one_factor_of_a_law():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"load": rng.uniform(1, 9, 120), "metal": rng.choice(["iron", "tin"], 120)})
    y = X["load"] ** 2 * np.where(X["metal"] == "iron", 3, 1) * rng.normal(1, 0.01, 120)
    exponents = fit(X, y).exponents_
    assert exponents.tolist() == [pytest.approx([2, np.log2(3), 0], abs=0.01)]


@pytest.mark.parametrize("seed", range(3))
def test_noise_on_few_rows_gives_no_law(seed):
    rng = np.random.default_rng(seed)
    model = fit(rng.uniform(1, 5, (8, 5)), rng.normal(size=8))
    assert not model.front_["extrapolates"].any()


def test_a_law_whose_values_span_many_decades():
    rng = np.random.default_rng(0)
    X = 10 ** rng.uniform(-3, 3, (200, 4))
    y = X[:, 0] * X[:, 1] / X[:, 2] ** 2 * rng.normal(1, 0.01, 200)
    assert fit(X, y).exponents_.tolist() == [[1, 1, -2, 0]]


def test_a_sum_of_skewed_columns_comes_out_as_a_sum():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1.5, (200, 9))
    model = fit(X, X[:, :8].sum(axis=1) + rng.normal(0, 0.3, 200))
    assert sorted(model.exponents_.tolist(), reverse=True) == np.eye(8, 9).tolist()


def test_a_polynomial_in_signed_columns_is_a_law():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (300, 4))
    model = fit(X, X[:, 0] * X[:, 1] + X[:, 2] ** 2 + rng.normal(0, 0.1, 300))
    assert set(model.exponents_.flat) == {0, 1, 2}
    with pytest.warns(UserWarning, match="far outside"):
        assert model.predict([[30, -4, 20, 0]]) == pytest.approx(30 * -4 + 20**2, rel=0.02)
