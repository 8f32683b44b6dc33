import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.errors import GrossValueWarning, MissingCodeWarning
from pspunn.learner.suspects import suspects

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (80, 3)), columns=["a", "b", "c"])
NOISE = RNG.normal(size=80)
LINE = 2 * X.a + 3 * X.b - X.c


def fit(X, y, **params):
    return ProductUnitRegressor(random_state=0, factors="powers", **params).fit(X, y)


def spoiled(table, rows, column, value):
    table = table.copy()
    table.loc[rows, column] = value
    return table


@pytest.mark.parametrize("factor", [1000, 10, 0.001, -1])
def test_an_outlier_in_the_target_is_named_and_does_not_decide_the_law(factor):
    y = 3 * X.a * X.b**2 / X.c * np.exp(0.02 * NOISE)
    y[7] *= factor
    with pytest.warns(GrossValueWarning, match="at index 7"):
        model = fit(X, y)
    assert model.exponents_.tolist() == [[1, 2, -1]]
    assert model.gross_values_.to_numpy().tolist() == [[7, "y", y[7]]]


@pytest.mark.parametrize(("rows", "code"), [([3], -500), ([3], 0.002)])
def test_a_far_input_is_named(rows, code):
    with pytest.warns(GrossValueWarning, match=f"{code} in 'a' at index {rows[0]}"):
        model = fit(spoiled(X, rows, "a", code), LINE + 0.05 * NOISE)
    assert model.gross_values_["row"].tolist() == rows
    assert_allclose(model.predict(X[9:]), LINE[9:], atol=0.1)


def test_zeros_among_counts_do_not_hide_an_outlier():
    counts = np.random.default_rng(0).poisson(X.a)
    counts[7] = 9000
    with pytest.warns(GrossValueWarning, match="9000 in 'y' at index 7"):
        assert fit(X, counts, loss="poisson").predict(X).max() < 8


def test_a_classifier_names_a_far_input_too_unless_told_to_keep_it():
    table, model = spoiled(X, 3, "b", 9000), ProductUnitClassifier(random_state=0)
    with pytest.warns(GrossValueWarning, match="9000 in 'b' at index 3"):
        model.fit(table, LINE > 12)
    assert model.set_params(gross_values="keep").fit(table, LINE > 12).gross_values_.empty


@pytest.mark.parametrize("value", [0, 900])
def test_a_far_row_that_obeys_the_law_is_kept(value):
    table = spoiled(X, 3, "a", value)
    y = table.a * table.b * np.exp(0.01 * NOISE)
    assert ProductUnitRegressor(random_state=0).fit(table, y).gross_values_.empty


@pytest.mark.parametrize(
    ("draw", "n_rows"),
    [
        (lambda rng, n: rng.lognormal(0, 2, n), 100),
        (lambda rng, n: rng.pareto(1, n) + 1, 300),
        (lambda rng, n: rng.standard_t(3, n), 100),
        (lambda rng, n: rng.uniform(0, 1, n), 20),
    ],
)
def test_honest_tails_are_seldom_suspected(draw, n_rows):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        inputs = np.column_stack([rng.uniform(1, 5, n_rows), draw(rng, n_rows), draw(rng, n_rows)])
        alarms += bool(suspects(inputs, inputs[:, 0] * draw(rng, n_rows), np.ones(n_rows), False))
    assert alarms <= 10


@pytest.mark.parametrize("has_typo", [False, True])
@pytest.mark.usefixtures("recwarn")
def test_a_second_regime_is_data_and_a_typo_beside_it_is_not(has_typo):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([np.linspace(1, 100, 500), rng.uniform(1, 5, 500)])
    y = np.where(inputs[:, 0] > 98.7, 10, 2 * inputs[:, 0]) * rng.lognormal(0, 0.02, 500)
    y[200] *= 1000 if has_typo else 1
    order = rng.permutation(500)
    found = suspects(inputs[order], y[order], np.ones(500), False)
    assert [order[each.row] for each in found] == ([200] if has_typo else [])


def test_typos_far_apart_are_all_outliers():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(1, 5, (300, 2))
    y = inputs.prod(axis=1) * rng.lognormal(0, 0.02, 300)
    y[:3] *= 1000
    assert [each.row for each in suspects(inputs, y, np.ones(300), False)] == [0, 1, 2]


def test_far_inputs_of_a_rare_class_are_data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.uniform(5, 100, 500), "age": rng.uniform(18, 80, 500)})
    table.loc[:7, "amount"] = rng.uniform(2e4, 5e4, 8)
    model = ProductUnitClassifier(random_state=0).fit(table, table.index < 10)
    assert model.gross_values_.empty
    assert model.predict(table[:8]).all()


def test_a_code_in_many_targets_is_a_gap():
    y = (LINE + 0.05 * NOISE).mask(X.index % 3 == 0, -999)
    with pytest.warns(MissingCodeWarning, match="-999.*27 rows, such as index 0"):
        assert_allclose(fit(X, y).predict(X), LINE, atol=0.1)


def test_a_row_that_is_known_to_be_imprecise_is_no_outlier():
    sigma = np.where(X.index == 7, 50, 0.05)
    y = (LINE + 0.05 * NOISE).mask(X.index == 7, 80)
    model = ProductUnitRegressor(random_state=0, factors="powers").fit(X, y, sigma=sigma)
    assert model.gross_values_.empty
    assert_allclose(model.predict(X), LINE, atol=0.1)


def test_a_typo_inside_the_range_of_a_curve_is_an_outlier():
    x = pd.DataFrame({"x": np.linspace(0, 12, 80)})
    truth = 50 + 40 * np.sin(2 * x.x)
    y = (truth + 0.5 * NOISE).mask(x.index == 5, lambda values: values / 10)
    with pytest.warns(GrossValueWarning, match="at index 5"):
        model = ProductUnitRegressor(random_state=0).fit(x, y)
    assert_allclose(model.predict(x), truth, atol=0.5)


def test_the_start_of_a_steep_rise_is_no_outlier():
    hours = np.array([0, 0.6, 1, 2, 3.5, 5, 7, 9, 12, 24])
    level = np.append(0.1, 9 * np.exp(-0.09 * hours[1:] + 0.02 * NOISE[:9]))
    level[1:3] *= 1 - np.exp(-2 * hours[1:3])
    assert suspects(hours[:, None], level, np.ones(10), False)
    assert ProductUnitRegressor(random_state=0).fit(hours[:, None], level).gross_values_.empty
