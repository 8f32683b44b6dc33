"""An exponent is rounded only inside its interval, here that of a regression of logarithms."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student

from pspunn import ProductUnitRegressor

pytestmark = pytest.mark.slow


def law_at(distance, seed=0, noise=0.001):
    """Return rows of a^2 * b whose best exponent of a is so many standard errors above 2."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 5, (60, 2)), columns=["a", "b"])
    design = np.column_stack([np.ones(60), np.log(X)])
    errors = rng.normal(0, noise, 60)
    errors -= design @ np.linalg.lstsq(design, errors)[0]
    error = np.sqrt(errors @ errors / 57 * np.linalg.inv(design.T @ design)[1, 1])
    return X, 3.7 * X["a"] ** (2 + distance * error) * X["b"] * np.exp(errors), error


def exponent_of_a(model):
    return model.summary().query("kind == 'exponent' and input == 'a'").iloc[0]


def test_two_rounded_exponents_have_intervals_that_hold_together():
    X, y, error = law_at(2.15)
    row = exponent_of_a(ProductUnitRegressor(random_state=0).fit(X, y))
    reach = student.ppf((1 + 0.95**0.5) / 2, 57)
    assert row["estimate"] == 2
    assert (row["low"] - 2) / error == pytest.approx(2.15 - reach, abs=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_exponent_just_outside_its_interval_is_fitted_however_near_it_is(sign):
    X, y, error = law_at(2.6)
    model = ProductUnitRegressor(random_state=0).fit(X, sign * y)
    assert exponent_of_a(model)["estimate"] == pytest.approx(2 + 2.6 * error, abs=error / 10)
    assert model.predict(X) == pytest.approx(sign * y, rel=0.01)
    assert model.front_.query("selected")["loss"].item() == pytest.approx(0.001, rel=0.3)


def test_known_errors_decide_as_they_do_the_interval():
    X, y, _ = law_at(2.6)
    assert exponent_of_a(ProductUnitRegressor().fit(X, y, sigma=0.002 * y))["estimate"] == 2


def test_an_exponent_that_agrees_to_four_decimals_is_exact():
    X, y, _ = law_at(4, noise=1e-6)
    assert exponent_of_a(ProductUnitRegressor(random_state=0).fit(X, y))["estimate"] == 2


def test_an_exponent_that_the_units_need_stays():
    X, y, _ = law_at(3)
    X["c"] = np.random.default_rng(1).uniform(1, 5, 60)
    model = ProductUnitRegressor(units={"a": "m", "b": "kg", "c": "m"}, target_unit="kg*m^2")
    model.fit(X, y)
    doubled = model.predict(X.assign(a=X["a"] * 1.1, c=X["c"] * 1.1)) / model.predict(X)
    assert doubled == pytest.approx(1.1**2, rel=1e-9)


def test_two_digits_do_not_make_a_pi_and_four_do():
    def has_pi(seed, coefficient, noise):
        rng = np.random.default_rng(seed)
        X = rng.uniform(1, 10, (20, 2))
        y = coefficient * X.prod(axis=1) * rng.lognormal(0, noise, 20)
        return "pi" in ProductUnitRegressor(random_state=0).fit(X, y).formula()

    assert not any(has_pi(seed, 3.1, 0.06) for seed in range(8))
    assert sum(has_pi(seed, np.pi, 0.001) for seed in range(4)) >= 3


def test_a_direction_does_not_make_an_exponent_exact():
    X, y, _ = law_at(1)
    free, held = (
        ProductUnitRegressor(monotonic=each, random_state=0).fit(X, y) for each in (None, {"a": 1})
    )
    assert "max(a, 0)" in held.formula()
    assert held.summary()["high"].tolist() == pytest.approx(free.summary()["high"].tolist())


def test_a_rate_is_covered_though_the_exponents_beside_it_are_rounded():
    n_covered = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"u": rng.uniform(1, 10, 40), "v": rng.uniform(20, 100, 40)})
        y = 33.7 * np.exp(-4.6 * X.u / X.v**1.03) + rng.normal(0, 0.4, 40)
        summary = ProductUnitRegressor(random_state=0).fit(X, y).summary()
        assert summary["name"].is_unique
        n_covered += ((summary["low"] < -4.6) & (summary["high"] > -4.6)).any()
    assert n_covered >= 7


def test_a_rounded_number_can_be_derived_from_by_its_name_in_the_summary():
    X, y, error = law_at(1)
    half = ProductUnitRegressor(random_state=0).fit(X, y).derive("`exponent of a` / 2").iloc[0]
    ends = (2 + error * (1 + student.ppf([0.025, 0.975], 57))) / 2
    assert half.tolist() == pytest.approx([1, *ends], abs=1e-6)


def test_a_constant_beside_one_column_is_not_rounded_because_another_column_is_there():
    n_rounded = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"u": rng.uniform(1, 10, 40), "v": rng.uniform(20, 100, 40)})
        y = 13.4 * X.v * (np.log(X.u) + 1) * rng.lognormal(0, 0.01, 40)
        n_rounded += len(ProductUnitRegressor(random_state=0).fit(X, y).constants_) < 2
    assert n_rounded <= 1
