import numpy as np
import pandas as pd
import pytest

from pspunn import ProductUnitRegressor
from pspunn.estimators.base import model_of
from pspunn.learner import learning
from pspunn.learner.drift import successive_rows
from pspunn.uncertainty.time_order import are_walks


def walks(seed, n_rows=100):
    values = 100 + np.random.default_rng(seed).normal(size=(n_rows, 3)).cumsum(axis=0)
    return pd.DataFrame(values[:, :2], columns=["a", "b"]), values[:, 2]


def used(X, y):
    model = ProductUnitRegressor(factors="powers", random_state=0).fit(X, y)
    return set(X.columns[model_of(model).used_columns])


@pytest.mark.slow
def test_unrelated_random_walks_seldom_get_a_formula_even_with_no_clock(monkeypatch):
    n_false = sum(bool(used(*walks(seed))) for seed in range(5))
    assert n_false <= 1
    monkeypatch.setattr(learning, "beyond_drift", lambda _, best, *more: best)
    assert sum(bool(used(*walks(seed))) for seed in range(5)) >= n_false + 2


@pytest.mark.slow
def test_an_effect_is_found_beside_a_drift():
    tables = map(walks, range(4))
    found = [used(X.set_axis(pd.date_range("2020", periods=100)), y + 3 * X.a) for X, y in tables]
    assert sum("a" in each for each in found) >= 3


@pytest.mark.parametrize(
    ("times", "pairs"),
    [([0, 0, 2, 2, 4], [(0, 2), (1, 3), (2, 4)]), ([0, 2, 4, 0, 2], [(0, 1), (1, 2), (3, 4)])],
)
def test_each_series_of_a_panel_follows_itself(times, pairs):
    positions = np.array([3, 0, 4, 2, 1])
    found = positions[successive_rows(np.array(times)[positions], positions)]
    assert sorted(map(tuple, found.T.tolist())) == pairs


@pytest.mark.parametrize("change", ["none", "sorted", "a quick column", "shuffled"])
def test_the_order_of_the_rows_is_a_clock_only_if_all_that_is_used_wanders(change):
    (X, y), rng = walks(0), np.random.default_rng(0)
    rows = {"sorted": np.argsort(y), "shuffled": rng.permutation(100)}.get(change, np.arange(100))
    X["b"] = rng.normal(size=100) if change == "a quick column" else X["b"]
    assert are_walks(X.iloc[rows], [0, 1], y[rows], np.ones(100, bool)) == (change == "none")
