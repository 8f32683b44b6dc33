"""Known functions as data sets, and fits held against their truth."""

import numpy as np
import pytest
import sympy
from sklearn.datasets import make_friedman1
from sympy.parsing.sympy_parser import T, parse_expr

from pspunn.data.functions import FUNCTIONS, sample_function
from pspunn.study.measuring import same_units

ORACLE = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

class Line(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.exponents_ = np.array([[2.0, 0.0]])
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_stated_formula_and_units_are_those_of_the_values(name):
    function = FUNCTIONS[name]
    (X, y), truth = sample_function(name, 50, 0, 2, seed=0)
    symbols = {column: sympy.Symbol(column) for column in X}
    formula = parse_expr(function.formula, symbols, transformations=T[:7])
    assert y == pytest.approx(sympy.lambdify(list(symbols.values()), formula)(*X.to_numpy().T))
    if truth.units is not None:
        terms = [term.as_powers_dict() for term in formula.as_ordered_terms() if term.free_symbols]
        exponents = [[float(term.get(x, 0)) for x in symbols.values()] for term in terms]
        assert sorted(exponents) == sorted(truth.units.tolist())
    used = truth.beyond[0].iloc[:, : function.n_inputs]
    assert ((used < function.low) | (used > function.high)).any(axis=1).all()
    assert function.low <= X.min(axis=None) < X.max(axis=None) <= function.high


def test_friedmans_function_is_scikit_learns():
    X, y = make_friedman1(20, 5, random_state=0)
    assert FUNCTIONS["friedman-1"].value(*X.T) == pytest.approx(y)


def test_noise_is_a_share_of_the_functions_deviation_and_moves_no_input():
    (X, clean), _ = sample_function("henon", 4000, 0, 0, seed=1)
    (same, noisy), _ = sample_function("henon", 4000, 0.2, 0, seed=1)
    assert X.equals(same)
    assert (noisy - clean).std() / clean.std() == pytest.approx(0.2, rel=0.08)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([[0, 1.05], [2, 0]], True),
        ([[2, 0, 0], [0, 1, 0]], True),
        ([[2, 0, 1], [0, 1, 0]], False),
        ([[2, 0], [0, 1.2]], False),
        ([[2, 0], [2, 0]], False),
        ([[2, 0], [0, 1], [1, 1]], False),
    ],
)
def test_the_true_units_in_any_order_and_no_others(found, expected):
    assert same_units(np.array(found, float), np.array([[2.0, 0], [0, 1]])) == expected


def test_a_fit_is_scored_inside_and_beyond_and_right_exponents_are_not_enough(lab):
    lab.write("mine.py", ORACLE)
    data = '{ function = "quadratic", rows = 900, idle_inputs = 1 }'
    assert lab.run(f'datasets = [{data}]\nmethods = [{{ estimator = "mine.Line" }}]') == 0
    runs = lab.numbers()
    # x^2 has a mean of 1/3 and a variance of 4/45 on [-1, 1]. Beyond, |x| is on [1, 1.5].
    beyond = np.sqrt(np.mean((np.linspace(1, 1.5, 999) ** 2 - 1 / 3) ** 2))
    assert runs["inside_rmse"].mean() == pytest.approx(np.sqrt(4 / 45), rel=0.06)
    assert runs["beyond_rmse"].mean() == pytest.approx(beyond, rel=0.06)
    assert set(runs["recovered"]) == {0}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"henonn"', "Did you mean 'henon'?"),
        ('{ function = "henon", target = "y" }', "does not apply to a 'function'"),
        ('{ embedded = "iris", noise = 0.1 }', "applies only to a 'function'"),
        ('{ function = "henon", rows = 5000000, idle_inputs = 900 }', "rows x inputs"),
    ],
)
def test_a_mistake_is_named(lab, entry, message):
    assert lab.run(f'datasets = [{entry}]\nmethods = ["linear"]') == 1
    assert message in lab.stderr
