import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.errors import GrossValueWarning
from pspunn.learner.gross import suspects

pytestmark = pytest.mark.filterwarnings("error")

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
def test_a_slip_in_the_target_is_named_and_does_not_decide_the_law(factor):
    y = 3 * X.a * X.b**2 / X.c * np.exp(0.02 * NOISE)
    y[7] *= factor
    with pytest.warns(GrossValueWarning, match="at index 7"):
        model = fit(X, y)
    assert model.exponents_.tolist() == [[1, 2, -1]]
    assert model.gross_values_.to_numpy().tolist() == [[7, "y", y[7]]]


@pytest.mark.parametrize(("rows", "code"), [([3], -500), ([3], 0.002)])
def test_a_code_in_an_input_is_named(rows, code):
    with pytest.warns(GrossValueWarning, match=f"{code} in 'a' at index {rows[0]}"):
        model = fit(spoiled(X, rows, "a", code), LINE + 0.05 * NOISE)
    assert model.gross_values_["row"].tolist() == rows
    assert_allclose(model.predict(X[9:]), LINE[9:], atol=0.1)


def test_zeros_among_counts_do_not_hide_a_slip():
    counts = np.random.default_rng(0).poisson(X.a)
    counts[7] = 9000
    with pytest.warns(GrossValueWarning, match="9000 in 'y' at index 7"):
        assert fit(X, counts, loss="poisson").predict(X).max() < 8


def test_a_classifier_names_a_code_too_unless_told_to_keep_it():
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
        alarms += bool(suspects(inputs, inputs[:, 0] * draw(rng, n_rows), rng))
    assert alarms <= 6
