import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from pspunn import ProductUnitRegressor
from pspunn.errors import TimeOrderWarning
from pspunn.estimators import product_unit_base
from pspunn.estimators.base import model_of
from pspunn.learner import learning
from pspunn.uncertainty.time_order import are_walks


def walks(seed, n_rows=100):
    values = 100 + np.random.default_rng(seed).normal(size=(n_rows, 3)).cumsum(axis=0)
    return pd.DataFrame(values[:, :2], columns=["a", "b"]), values[:, 2]


def used(X, y):
    model = ProductUnitRegressor(factors="powers", random_state=0).fit(X, y)
    return set(X.columns[model_of(model).used_columns])


def dated(X):
    return X.set_axis(pd.date_range("2020", periods=len(X)))


@pytest.mark.slow
def test_unrelated_random_walks_seldom_get_a_formula_even_with_no_clock(monkeypatch):
    n_false = sum(bool(used(*walks(seed))) for seed in range(5))
    assert n_false <= 1
    monkeypatch.setattr(learning, "Drift", lambda *order: None)
    assert sum(bool(used(*walks(seed))) for seed in range(5)) >= n_false + 2


@pytest.mark.slow
def test_a_formula_that_hides_the_drift_of_short_walks_is_tested_all_the_same(monkeypatch):
    tables = [(dated(X), y) for X, y in (walks(seed, 30) for seed in range(24))]
    n_false = sum(bool(used(*table)) for table in tables)
    assert n_false <= 3
    monkeypatch.setattr(product_unit_base, "are_walks", lambda *table: False)
    assert sum(bool(used(*table)) for table in tables) >= n_false + 2


@pytest.mark.slow
def test_a_slow_effect_is_found_beside_a_drift_and_no_other_walk():
    assert sum(used(dated(X), y + X.a) == {"a"} for X, y in map(walks, range(6))) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("n_series", [1, 5])
def test_a_small_quick_effect_is_found_beside_a_drift_and_no_walk(n_series):
    n_found = 0
    for seed in range(6):
        rng, n_days = np.random.default_rng(seed), 200 // n_series
        a, b, y = 100 + rng.normal(size=(3, n_days, n_series)).cumsum(axis=1).reshape(3, -1)
        days = pd.date_range("2020", periods=n_days).repeat(n_series)
        X = pd.DataFrame({"a": a, "b": b, "quick": rng.uniform(2, 5, 200)}, index=days)
        n_found += used(X, y + X.quick) == {"quick"}
    assert n_found >= 5


def slow_noise(seed):
    return lfilter([0.44], [1, -0.9], np.random.default_rng(seed).normal(size=200))[50:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("curve", "names", "least"),
    [
        (lambda t: 20 + 1.5 * t + 4 * np.sin(5 * t), ["* time +", "sin("], 4),
        (lambda t: 5 + 50 * np.exp(-0.4 * t), [") * exp(-0."], 3),
    ],
)
def test_a_drift_seldom_lends_a_curve_in_time_a_fancier_form(curve, names, least):
    X, n_plain = pd.DataFrame({"time": np.arange(150) / 15}), 0
    for seed in range(6):
        model = ProductUnitRegressor(random_state=0).fit(X, curve(X["time"]) + slow_noise(seed))
        text = model.formula()
        n_plain += (
            all(name in text for name in names) and "^" not in text and "exp(-exp" not in text
        )
    assert n_plain >= least


@pytest.mark.slow
def test_series_that_stand_one_after_another_keep_their_drifts_apart_though_rows_are_missing():
    n_found = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        a, b, y = 100 + rng.normal(size=(3, 3, 50)).cumsum(axis=2).reshape(3, -1)
        X = pd.DataFrame({"a": a, "b": b, "quick": rng.uniform(1, 10, 150)})
        X["year"], rows = 1970 + X.index % 50, rng.random(150) > 0.05
        with pytest.warns(TimeOrderWarning, match="blocks of time"):
            n_found += used(X[rows], (y + 2 * X.quick)[rows]) == {"quick"}
    assert n_found >= 4


@pytest.mark.parametrize("change", ["none", "sorted", "a quick column", "shuffled"])
def test_the_order_of_the_rows_is_a_clock_only_if_all_that_is_used_wanders(change):
    (X, y), rng = walks(0), np.random.default_rng(0)
    rows = {"sorted": np.argsort(y), "shuffled": rng.permutation(100)}.get(change, np.arange(100))
    X["b"] = rng.normal(size=100) if change == "a quick column" else X["b"]
    assert are_walks(X.iloc[rows], [0, 1], y[rows], np.ones(100, bool)) == (change == "none")
