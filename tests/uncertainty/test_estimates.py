"""The intervals of a formula's numbers, beside textbook least squares."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pspunn.uncertainty.estimates import BY_CHANCE, SET_BY_CONSTRAINTS, UNDETERMINED, findings_of
from pspunn.uncertainty.evidence import Evidence
from pspunn.uncertainty.numbers import Parametrised
from scipy import stats
from scipy.optimize import curve_fit

from pspunn.model.factors import Bend, Cos, Equals, Exp, Log, OnePlus, Plain, Product, Sin
from pspunn.model.uncertainty import NORMAL_SCORES, Scatter, Uncertainty
from pspunn.uncertainty.summary import summary_of

A, B = Plain(0, 1e-9, 1e9), Plain(1, 1e-9, 1e9)
U = Product(0.37, ((A, 1.3), (B, -0.5)))


def summary(model, X, y, groups=None, freedoms=None):
    rows, scatter = Evidence(X, y, np.ones(len(y)), groups, y), Scatter(NORMAL_SCORES)
    found = Uncertainty(scatter, findings_of(model, rows, scatter, freedoms))
    return summary_of(replace(model, uncertainties=(found,)), 0.95)


def widths(table):
    return (table["high"] - table["low"]).to_numpy()


def table_and_noise(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(1, 5, (n_rows, n_columns)), rng.standard_normal(n_rows)


@pytest.mark.parametrize(
    ("factor", "power", "kinds"),
    [
        (OnePlus(U), -0.5, "coefficient exponent exponent exponent"),
        (OnePlus(Product(1.7, ((B, -1.0),))), -1, "exponent constant exponent"),
        (OnePlus(Product(-0.7, ((B, -2.0),))), -1, "exponent constant exponent"),
        (Exp(U), 1, "coefficient exponent exponent"),
        (Exp(Product(1.0, ((B, 1.0),))), 1, "coefficient exponent"),
        (Sin(U, 0.4), 1, "coefficient exponent exponent phase"),
        (Cos(Product(3.1, ((B, 1.0),))), 3, "coefficient exponent exponent"),
        (Log(U), 1, "coefficient exponent"),
        (OnePlus(Product(0.3, ((Sin(U), 1.0),))), 1, "coefficient coefficient exponent exponent"),
        (Bend(1, 3.0, "max", 0, 9, 0.5, 2.0), 0.8, "threshold exponent"),
        (Plain(1, 0, 9, 0.5, 2.0), 0.8, "exponent"),
        (Equals(1, 2.0), 0.8, "ratio"),
    ],
)
def test_every_factor_gives_its_numbers_and_their_slopes(formula, factor, power, kinds):
    X, _ = table_and_noise(30, 2)
    X[::3, 1] = 2
    model = formula(X, [[0.7, 0, power]], [2.5], 1.5, [factor])
    function = Parametrised(model, X)
    listed = [number.kind for number in function.numbers]
    assert listed == ["coefficient", "exponent", *kinds.split(), "constant"]
    values = np.array([number.value for number in function.numbers])
    predictions, slopes = function(values)
    assert predictions == pytest.approx(model.network.outputs(X)[:, 0])
    for step, slope in zip(1e-6 * np.eye(len(values)), slopes, strict=True):
        rise = function(values + step)[0] - function(values - step)[0]
        assert slope == pytest.approx(rise / 2e-6, rel=1e-5, abs=1e-6)


def test_a_simple_exponent_has_the_interval_of_the_regression_on_logarithms(formula):
    X, noise = table_and_noise(400, 1)
    y = 3 * X[:, 0] ** 1.52 * np.exp(0.1 * noise)
    table = summary(formula(X, [[1.5]], [3.0], loss="relative"), X, y)
    line = stats.linregress(np.log(X[:, 0]), np.log(y))
    assert table["estimate"].tolist() == pytest.approx([3, 1.5])
    assert table["free_estimate"].tolist() == pytest.approx([np.exp(line.intercept), line.slope])
    assert widths(table)[1] == pytest.approx(2 * 1.966 * line.stderr, rel=0.06)
    logs = np.log(y / X[:, 0] ** 1.5)
    held = np.exp(stats.t.interval(0.95, 399, logs.mean(), stats.sem(logs)))
    assert table.loc[0, ["low", "high"]].tolist() == pytest.approx(held, rel=1e-4)
    assert table["free_high"][0] - table["free_low"][0] > 2 * widths(table)[0]


def test_vmax_and_km_have_the_intervals_of_curve_fit(formula):
    rng = np.random.default_rng(0)
    x = np.geomspace(0.02, 1.1, 200)
    y = 210 * x / (0.06 + x) + 10 * rng.standard_normal(200)
    (top, half), covariance = curve_fit(lambda x, a, b: a * x / (b + x), x, y, [200, 0.1])
    saturation = OnePlus(Product(half, ((A, -1.0),)))
    table = summary(formula(x, [[0, -1]], [top], factors=[saturation]), x[:, None], y).iloc[[0, 2]]
    assert table["estimate"].tolist() == pytest.approx([top, half])
    assert widths(table) == pytest.approx(2 * 1.972 * covariance.diagonal() ** 0.5, rel=0.1)


def test_copies_in_a_group_add_no_certainty(formula):
    X, noise = table_and_noise(60, 1)
    y, groups = X[:, 0] ** 0.7 * np.exp(0.1 * noise), np.repeat(np.arange(60), 9)
    model = formula(X, [[0.7]], [1.0], loss="relative")
    once = widths(summary(model, X, y))
    assert widths(summary(model, X[groups], y[groups], groups)) == pytest.approx(once, rel=0.15)
    assert (widths(summary(model, X[groups], y[groups])) < once / 2.5).all()


def test_a_dropped_twin_of_a_column_widens_its_interval(formula):
    X, noise = table_and_noise(100, 2)
    y = X[:, 0] ** 0.7 * np.exp(0.1 * noise)
    twins = np.column_stack([X[:, 0], X[:, 0] * X[:, 1] ** 0.1])
    apart, alike = (
        widths(summary(formula(rows, [[0.7, 0]], [1.0], loss="relative"), rows, y))[1]
        for rows in (X, twins)
    )
    assert alike > 2 * apart


def test_the_luckiest_of_many_idle_columns_is_not_called_real(formula):
    X, noise = table_and_noise(200, 100)
    lines = [stats.linregress(np.log(column), 0.1 * noise) for column in X.T]
    luckiest = int(np.argmin([line.pvalue for line in lines]))
    assert lines[luckiest].pvalue < 0.02
    exponents = np.eye(100)[luckiest] * lines[luckiest].slope
    table = summary(formula(X, [exponents], [1.0], loss="relative"), X, np.exp(0.1 * noise))
    assert table["low"][1] <= 0 <= table["high"][1]


def test_a_term_that_noise_could_give_has_no_interval_on_its_exponents(formula):
    X, noise = table_and_noise(100, 2)
    y = 4 * X[:, 0] ** 2 + 0.02 * X[:, 1] ** 2 + noise
    table = summary(formula(X, [[2, 0], [0, 2]], [4, 0.02]), X, y)
    assert (table["note"] == BY_CHANCE).tolist() == [False, False, True, True]
    assert table["low"].isna().tolist() == [False, False, False, True]
    assert table["low"][2] <= 0


def test_exponents_move_only_as_the_constraints_allow(formula):
    X, noise = table_and_noise(100, 3)
    y = X[:, 0] ** 0.3 * X[:, 1] ** 0.7 * X[:, 2] * np.exp(0.1 * noise)
    model = formula(X, [[0.3, 0.7, 1]], [1.0], loss="relative")
    table = summary(model, X, y, freedoms=np.array([[-1.0, 1, 0]]))
    assert table["low"][1] + table["high"][2] == pytest.approx(1)
    assert table["note"][3] == SET_BY_CONSTRAINTS
    assert np.isnan(table["low"][3])


def test_columns_that_the_rows_cannot_tell_apart_get_no_interval(formula):
    X, noise = table_and_noise(50, 3)
    X[:, 1] = X[:, 0] ** 2
    y = X[:, 0] ** 0.9 * X[:, 2] ** 0.7 * np.exp(0.1 * noise)
    table = summary(formula(pd.DataFrame(X), [[0.3, 0.3, 0.7]], [1.0], loss="relative"), X, y)
    assert table["note"].tolist() == ["", UNDETERMINED, UNDETERMINED, ""]
