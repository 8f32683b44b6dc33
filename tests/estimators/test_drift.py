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


def fits_in_time(curve, n_seeds):
    X = pd.DataFrame({"time": np.arange(150) / 15})
    for seed in range(n_seeds):
        yield ProductUnitRegressor(random_state=0).fit(X, curve(X["time"]) + slow_noise(seed))


@pytest.mark.slow
def test_a_drift_seldom_bends_the_trend_under_a_season():
    texts = [each.formula() for each in fits_in_time(lambda t: 20 + 1.5 * t + 4 * np.sin(5 * t), 6)]
    assert sum("sin(" in text and "exp(" not in text and "^" not in text for text in texts) >= 4


@pytest.mark.slow
def test_half_of_the_decays_keep_their_form_under_a_drift():
    fits = fits_in_time(lambda t: 5 + 50 * np.exp(-0.4 * t), 18)
    assert sum("plateau" in each.constants_ and len(each.constants_) == 3 for each in fits) >= 9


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


@pytest.mark.slow
def test_a_smooth_target_keeps_the_noisy_column_that_predicts_it(monkeypatch):
    def n_kept():
        count = 0
        for rng in map(np.random.default_rng, range(6)):
            y = np.repeat(20 + 10 * np.sin(np.arange(24) / 4) + rng.normal(0, 0.3, 24), 2)
            count += used(dated(pd.DataFrame({"a": y + rng.normal(0, 2, 48)})), y) == {"a"}
        return count

    assert n_kept() >= 5
    monkeypatch.setattr(learning.Drift, "shows_in", lambda *model: True)
    assert n_kept() <= 4


@pytest.mark.parametrize("change", ["none", "sorted", "a quick column", "shuffled", "batches"])
def test_the_order_of_the_rows_is_a_clock_only_if_all_that_is_used_wanders(change):
    (X, y), rng = walks(0), np.random.default_rng(0)
    rows = {"sorted": np.argsort(y), "shuffled": rng.permutation(100)}.get(change, np.arange(100))
    X["b"] = rng.normal(size=100) if change == "a quick column" else X["b"]
    y = np.repeat(y[::10], 10) if change == "batches" else y
    assert are_walks(X.iloc[rows], [0, 1], y[rows], np.ones(100, bool)) == (change == "none")
