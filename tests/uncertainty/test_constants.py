"""Intervals of a found formula's constants, against regressions worked out independently."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pspunn.formula.fitting import Observations
from pspunn.formula.parser import parse
from pspunn.formula.tree import ZERO, Column, constants_of, with_constants
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import Model
from pspunn.model.formula import Formula
from pspunn.model.intervals import band
from pspunn.model.uncertainty import Estimate
from pspunn.model.unrounding import is_rounded, unrounded
from pspunn.uncertainty.record import SET_BY_CONSTRAINTS, UNDETERMINED, uncertainty_of
from pspunn.uncertainty.summary import summary_of

COLUMNS = {name: Column(index) for index, name in enumerate("xz")}


def table(n_rows, seed=0, low=1, high=5):
    rng = np.random.default_rng(seed)
    return rng.uniform(low, high, (n_rows, 2)), rng.standard_normal(n_rows)


def tree_of(text, **values):
    return with_constants(parse(text, COLUMNS), values)


def found(tree, X, y, loss="relative", weights=None, groups=None, **more):
    """Return a model as if a search had found `tree`."""
    trees = [tree] if loss else [ZERO, tree]
    uncertainty = uncertainty_of(trees, Observations(X, y, weights, groups), loss, **more)
    encoding = Encoding.fit(pd.DataFrame(X), list(COLUMNS)[: X.shape[1]])
    classes = None if loss else np.arange(2)
    return Model(encoding, Formula(*trees), classes=classes, loss=loss, uncertainties=[uncertainty])


def intervals(*arguments, level=0.95, **more):
    return summary_of(found(*arguments, **more), level).set_index("name")[["low", "high"]]


def width(ends):
    return np.ptp(ends.loc["p"])


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_coefficient_beside_a_rounded_exponent_has_the_interval_of_logarithms(level, sign):
    X, noise = table(20, low=100, high=3000)
    y = 3 * X[:, 0] ** 0.72 * np.exp(0.1 * noise)
    line, t = stats.linregress(np.log(X[:, 0]), np.log(y)), stats.t.ppf((1 + level) / 2, 18)
    tree = tree_of("c * x^0.75", c=sign * np.exp(line.intercept))
    ends = intervals(tree, X[:, :1], sign * y, level=level)
    coefficient = sign * np.exp(line.intercept + t * line.intercept_stderr * np.array([-1, 1]))
    assert ends.loc["c"].tolist() == pytest.approx(sorted(coefficient), rel=0.005)
    exponent = line.slope + t * line.stderr * np.array([-1, 1])
    contains_the_printed = [min(exponent[0], 0.75), max(exponent[1], 0.75)]
    assert ends.loc["exponent of x"].tolist() == pytest.approx(contains_the_printed, rel=0.002)


@pytest.mark.parametrize(
    ("text", "rounded"),
    [
        ("2 * x^2 * z", [2, 2, 1]),
        ("x / z", [1, 1, -1]),
        ("x * (3 - c / x)", [3]),
        ("c * x + d", []),
        ("3 * x^2 + c * x + 5", [3, 5]),
        ("c * x / (d + x)", []),
        ("c * (x + 70)^d", [70]),
        ("c * (x + 1)^d", [1]),
        ("c * exp(-((x - 3) / d)^2 / 2)", [-3]),
        ("c * (x - 2000) + d", []),
        ("c * sin(2 * x) / (1 + z^2)", [2]),
        ("c * exp(-d * x / z)", [1, -1]),
        ("c * (x^2 + 3 * z^2)^0.5", [2, 3, 2, 0.5]),
        ("c * z * x / (d + x)", [1]),
    ],
)
def test_rounded_numbers_are_freed_and_the_form_is_not(text, rounded):
    values = constants_of(unrounded(tree_of(text, c=1.3, d=0.8), table(30)[0]).tree)
    assert [value for name, value in values.items() if is_rounded(name)] == rounded


def test_a_printed_value_is_inside_its_interval_and_a_fixed_power_has_none():
    X, noise = table(200)
    y = X[:, 0] ** 2.02 * X[:, 1] * np.exp(0.01 * noise)
    summary = summary_of(found(tree_of("c * x^2 * z", c=1.02), X, y, fixed=[1]), 0.95)
    _, x, z = summary.itertuples()
    assert x.low == x.estimate == 2 < x.free_estimate - 3 * x.std_error
    assert np.isnan(z.low)
    assert z.note == SET_BY_CONSTRAINTS


def test_copies_in_a_group_add_no_certainty():
    X, noise = table(60)
    y, copies = X[:, 0] ** 0.7 * np.exp(0.1 * noise), np.repeat(np.arange(60), 9)
    tree, X = tree_of("c * x^p", c=1, p=0.7), X[:, :1]
    once = width(intervals(tree, X, y))
    assert width(intervals(tree, X[copies], y[copies], groups=copies)) == pytest.approx(once, 0.2)
    assert width(intervals(tree, X[copies], y[copies])) < 0.7 * once


def test_a_dropped_twin_of_a_column_widens_its_interval():
    X, noise = table(100)
    y, tree = X[:, 0] ** 0.7 * np.exp(0.1 * noise), tree_of("c * x^p", c=1, p=0.7)
    twins = np.column_stack([X[:, 0], X[:, 0] * X[:, 1] ** 0.1])
    assert width(intervals(tree, twins, y)) > 2 * width(intervals(tree, X, y))


def test_columns_that_the_rows_cannot_tell_apart_get_no_interval():
    X, noise = table(50)
    X[:, 1] = X[:, 0] ** 2
    model = found(tree_of("c * x^p * z^q", c=1, p=0.5, q=0.2), X, X[:, 0] ** 0.9 + noise / 20)
    summary = summary_of(model, 0.95)
    assert summary["low"].isna().tolist() == [False, True, True]
    assert summary["note"][1] == UNDETERMINED


@pytest.mark.parametrize("kind", ["precisions", "survey"])
@pytest.mark.slow
def test_intervals_cover_under_weights(kind):
    holds = []
    for seed in range(150):
        X, noise = table(40, seed)
        weights = np.random.default_rng([seed, 1]).lognormal(0, 1.2, 40)
        y = 2 * X[:, 0] + 5 + noise * (weights**-0.5 if kind == "precisions" else 1)
        rows = Observations(X[:, :1], y, weights)
        findings = uncertainty_of([tree_of("c * x + d", c=2, d=5)], rows, "squared").findings
        holds += [each.estimate.low < each.value < each.estimate.high for each in findings.values()]
    assert 0.92 <= np.mean(holds) <= 0.98


def test_two_classes_have_the_intervals_of_logistic_regression():
    X, _ = table(300)
    y = (np.random.default_rng(1).random(300) < expit(X[:, 0] - 3)).astype(int)
    reference = LogisticRegression(C=1e12, tol=1e-10).fit(X[:, :1], y)
    design, p = np.column_stack([X[:, 0], np.ones(300)]), reference.predict_proba(X[:, :1])[:, 1]
    errors = np.sqrt(np.linalg.inv(design.T @ (design * (p * (1 - p))[:, None])).diagonal())
    centres = np.r_[reference.coef_[0], reference.intercept_]
    shrunk = tree_of("c * x + d", c=0.9 * centres[0], d=0.9 * centres[1])
    ends = intervals(shrunk, X, y, "").to_numpy()
    assert ends == pytest.approx(centres[:, None] + np.outer(errors, [-1.96, 1.96]), rel=0.005)
    assert intervals(shrunk, X, (X[:, 0] > 3).astype(int), "").isna().all(axis=None)


def test_outside_the_data_the_band_covers_a_rival():
    x = np.linspace(4, 8, 15)
    X, y = x[:, None], 5 + 2 * x + 0.1 * table(15)[1]
    power, line = tree_of("c * x^p", c=4.9, p=0.7), tree_of("c * x + d", c=2, d=5)
    new = np.array([[6.0], [20.0]])
    alone, beside = (
        band(found(power, X, y, "squared", rivals=rivals), new, 0.9) for rivals in ([], [line])
    )
    assert (alone[0] == beside[0]).all()
    assert alone[1, 1] < 45 < beside[1, 1]


def test_other_levels_keep_to_the_bounds_and_to_open_ends():
    assert Estimate(1, 0.6, 20, 0, 2.2, least=0).interval(0.999)[0] == 0
    low, high = Estimate(1, 0.3, 20, 0.5, np.inf).interval(0.5)
    assert 0.5 < low < 1
    assert high == np.inf


def test_a_regularised_models_shift_has_an_interval_and_widens_its_neighbours():
    X, noise = table(30, low=0, high=100)
    y = 1e-9 * (X[:, 0] + 70) ** 6 * np.exp(0.05 * noise)
    ends = intervals(tree_of("c * (x + 70)^p", c=1e-9, p=6), X[:, :1], y, held_out=y)
    _, covariance = optimize.curve_fit(
        lambda x, c, shift, p: c + p * np.log(x + shift), X[:, 0], np.log(y), [-20, 70, 6]
    )
    assert width(ends) == pytest.approx(2 * stats.t.ppf(0.975, 27) * covariance[2, 2] ** 0.5, 0.1)
    assert ends.loc["constant in bracket with x", "low"] < 70


def test_a_regularised_model_far_from_the_best_fit_has_no_interval():
    X, noise = table(50)
    tree = tree_of("c * x^p + d * x^q", c=1, p=0.5, d=1, q=0.5)
    y = 2 * np.log(X[:, 0]) * X[:, 0] + noise / 1e3  # which two powers near without limit
    assert intervals(tree, X, y, "squared", held_out=y).isna().all(axis=None)


def test_a_dropped_label_for_one_dose_widens_no_interval():
    x = np.repeat([0, 1, 2, 4, 8, 16.0], 3)
    y, tree = (0.06 + x) * np.exp(0.03 * table(18)[1]), tree_of("c * x + d", c=1, d=0.06)
    labelled = intervals(tree, np.column_stack([x, x == 0]), y)
    pd.testing.assert_frame_equal(labelled, intervals(tree, x[:, None], y))
