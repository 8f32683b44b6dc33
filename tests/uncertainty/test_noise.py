"""Intervals under noise that is uneven or that drifts, with nothing said of it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from pspunn import FormulaRegressor, ProductUnitRegressor
from pspunn.formula import drifting
from pspunn.formula.fitting import Observations, fit
from pspunn.formula.parser import parse
from pspunn.formula.tree import Column, constants_of, evaluate, with_constants
from pspunn.model.uncertainty import Stabiliser, student
from pspunn.uncertainty import noise
from pspunn.uncertainty.covariance import DRIFTING, covariance_of
from pspunn.uncertainty.time_order import autocorrelation_of, clock_of

DAYS = pd.date_range("2026-03-01", periods=150)


def drift(seed, n_rows=150):
    return lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=n_rows + 50))[50:]


def coverage(text, truth, x, draw, repeats):
    """Return how often each constant is within t errors, and how often those are the textbook's."""
    tree, holds, notes = with_constants(parse(text, {"x": Column(0)}), truth), [], []
    for seed in range(repeats):
        y = draw(evaluate(tree, x[:, None]), seed)
        best = fit(tree, Observations(x[:, None], y))
        found = covariance_of(best, Stabiliser(1))
        reach = np.linalg.norm(found.root, axis=1) * [student(d, 0.95) for d in found.degrees]
        holds.append(np.abs(pd.Series(constants_of(best.tree)) - pd.Series(truth)) < reach)
        notes.append(found.note)
    return np.mean(holds, axis=0), notes.count("") / repeats


@pytest.mark.slow
def test_a_decay_with_proportional_noise_is_covered():
    def draw(exact, seed):
        return exact * np.random.default_rng(seed).normal(1, 0.1, 20)

    shares, _ = coverage("A * exp(-k * x)", {"A": 50, "k": 0.3}, np.linspace(0, 8, 20), draw, 200)
    assert shares == pytest.approx(0.95, abs=0.035)


def test_a_line_under_drift_is_covered():
    x = np.linspace(0, 1, 150)
    shares, _ = coverage("a + b * x", {"a": 5, "b": 2}, x, lambda y, seed: y + drift(seed), 80)
    assert shares.min() > 0.9


def test_even_noise_mostly_keeps_the_textbooks_intervals():
    def draw(exact, seed):
        return exact + np.random.default_rng(seed).normal(size=20)

    assert coverage("a + b * x", {"a": 5, "b": 2}, np.linspace(0, 9, 20), draw, 80)[1] > 0.8


def test_the_banded_algebra_is_that_of_the_whole_covariance():
    places, values = np.array([0, 1, 1, 2, 3, 4]), np.random.default_rng(0).normal(size=(6, 2))
    whole = 0.3 * np.eye(6) + 0.7 * 0.8 ** np.abs(places[:, None] - places)
    whitened, log_root = drifting.whitened(values, 0.8 ** np.diff(places), 0.3)
    assert whitened.T @ whitened == pytest.approx(values.T @ np.linalg.solve(whole, values))
    assert 2 * log_root == pytest.approx(np.linalg.slogdet(whole)[1])
    assert noise._projected(values, places, 0.8, 0.3) == pytest.approx(values.T @ whole @ values)


@pytest.mark.parametrize("clock", ["column", "index", "rows", "many rows"])
def test_drift_is_found_by_dates_or_by_the_order_of_the_rows(clock):
    n_rows = 9000 if clock == "many rows" else 150
    X, y = pd.DataFrame({"a": drift(0, n_rows), "b": drift(1, n_rows)}), drift(2, n_rows)
    rows = np.arange(n_rows) if "rows" in clock else np.random.default_rng(0).permutation(n_rows)
    X = X.assign(when=DAYS) if clock == "column" else X.set_axis(DAYS) if clock == "index" else X
    model = FormulaRegressor("p * a + q * b + r")
    table = model.fit(X.iloc[rows], y[rows]).summary()
    apart = np.random.default_rng(1).permutation(n_rows)
    textbook = model.fit(X.iloc[apart][["a", "b"]].reset_index(drop=True), y[apart]).summary()
    textbook = textbook["std_error"]
    assert (table["note"] == DRIFTING).all()
    assert (table["high"] - table["estimate"] > 1.5 * 1.96 * textbook).all()
    assert (table["std_error"] > 1.5 * textbook).all() == ("rows" not in clock)


def test_rows_sorted_by_the_target_do_not_drift():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), stats.norm.ppf(np.arange(1, 101) / 101)
    assert DRIFTING not in FormulaRegressor("p * x0 + q * x1").fit(X, y).summary()["note"].tolist()


def test_weights_made_from_the_target_are_no_drift():
    X, notes = pd.DataFrame({"x": np.linspace(1, 9, 100)}), []
    for ratios in np.random.default_rng(0).normal(1, 0.05, (10, 100)):
        y = 3 * X["x"] ** 1.5 * ratios
        notes.append(FormulaRegressor("power(x)").fit(X, y, 1 / y**2).summary()["note"][0])
    assert notes.count(DRIFTING) <= 1


def test_survey_weights_are_no_drift():
    rng, notes = np.random.default_rng(0), []
    X = pd.DataFrame({"x": rng.uniform(0, 10, 100)})
    for errors in rng.normal(0, 0.5, (5, 100)):
        y = 5 + 2 * X["x"] + errors
        for weights in (rng.lognormal(0, 1.5, 100), 1 / y):
            notes.append(FormulaRegressor("line(x)").fit(X, y, weights).summary()["note"][0])
    assert notes.count(DRIFTING) <= 1


@pytest.mark.parametrize(
    ("name", "values", "is_clock"),
    [
        ("time (s)", [1, 2, 3], True),
        ("time (s)", [1, 3, 2], False),
        ("T", [1, 2, 3], False),
        ("seen", ["2024-01-03", "2024-01-01", "2024-01-02"], True),
        ("seen", ["2024-01-03", None, "2024-01-02"], True),
        ("seen", ["2024-01-03", None, None, None, "2024-01-02"], False),
        ("year", [*range(1990, 2020)] * 3, True),
        ("year", sorted([*range(1990, 2020)] * 3), True),
        ("days absent", [0] * 20 + [3] + [0] * 19, False),
    ],
)
def test_which_columns_tell_the_time(name, values, is_clock):
    assert (clock_of(pd.DataFrame({name: values})) is not None) == is_clock


@pytest.mark.parametrize(
    "index",
    [DAYS.date, DAYS.astype(str), pd.MultiIndex.from_product([["north"], DAYS]), DAYS.to_period()],
)
def test_an_index_of_dates_is_a_clock_however_they_are_held(index):
    assert clock_of(pd.DataFrame({"x": 1.0}, index=index)).tolist() == DAYS.tolist()


@pytest.mark.slow
def test_the_search_seldom_finds_a_formula_in_a_drift():
    sizes = []
    for seed in range(3):
        X = pd.DataFrame({"day": DAYS[:80], "a": 50 + drift(seed + 10, 80)})
        model = ProductUnitRegressor(max_hidden=2, random_state=0).fit(X, 50 + drift(seed, 80))
        sizes.append(model.n_hidden_)
    assert sizes.count(0) >= 2


def test_the_order_of_rows_within_one_time_is_no_drift():
    rng = np.random.default_rng(0)
    years = np.repeat(np.arange(12), 20)
    residuals = np.sort(rng.normal(size=(12, 20)), axis=1).ravel()
    assert autocorrelation_of(residuals, np.arange(240)) > 0.5
    assert autocorrelation_of(residuals, years) == 0
    # Three stations that drift each in its own way, listed day by day.
    stations = np.column_stack([drift(seed, 80) for seed in range(3)]).ravel()
    assert autocorrelation_of(stations, np.repeat(np.arange(80), 3)) > 0.5


@pytest.mark.slow
def test_errors_from_triplicates_do_not_narrow_the_interval_of_a_slope():
    x, n_covered = np.linspace(0, 10, 30), 0
    for readings in 1 + 2 * x + np.random.default_rng(0).normal(size=(100, 3, 30)):
        model = FormulaRegressor("line(x0)")
        model.fit(x[:, None], readings.mean(axis=0), sigma=stats.sem(readings))
        slope = model.summary().iloc[0]
        n_covered += slope["low"] < 2 < slope["high"]
    assert n_covered >= 88
