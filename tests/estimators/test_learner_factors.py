import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.learner import formula_proposer
from pspunn.learner.formulas.search import find_formulas
from pspunn.learner.formulas.table import Table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Values far outside")]


def table(n_rows, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*span, n_rows) for name, span in ranges.items()})


def noisy(values, share=0.01):
    return values * np.random.default_rng(1).normal(1, share, len(values))


def fit(X, y, **params):
    return ProductUnitRegressor(random_state=0, **params).fit(X, y)


def first_line(model):
    return " ".join(model.formula().split("\n\n")[0].split()).partition(" = ")[2]


def is_law(model):
    return model.extrapolates_


@pytest.mark.parametrize(
    ("formula", "ranges", "far"),
    [
        ("212.7 * s / (0.064 + s)", {"s": (0.01, 1)}, [50]),
        ("3e9 * exp(-5200 / T)", {"T": (280, 420)}, [700]),
        ("m / (1 - v**2 / c**2)**0.5", {"m": (1, 5), "v": (1, 2.5), "c": (5, 6)}, [40, 8, 10]),
        ("0.6 * a / (b + 1) + c / 3", {"a": (1, 5), "b": (1, 5), "c": (1, 5)}, [3, 0.1, 1]),
        ("r * sin(2 * t)", {"r": (1, 5), "t": (0, 3)}, [20, 7]),
        ("n * log(a / b)", {"n": (1, 5), "a": (1, 5), "b": (1, 5)}, [2, 900, 1]),
        ("x**2", {"x": (-10, 10)}, [-30]),
        ("a * x**3", {"a": (1, 5), "x": (-2, 3)}, [2, -20]),
    ],
)
def test_a_law_with_a_factor_holds_far_outside_the_data(formula, ranges, far):
    X = table(300, **ranges, idle=(1, 5))
    model = fit(X, noisy(X.eval(formula)))
    beyond = pd.DataFrame([[*far, 1]], columns=X.columns, dtype=float)
    assert is_law(model)
    assert "idle" not in model.formula()
    assert_allclose(model.predict(beyond), beyond.eval(formula), rtol=0.03)


@pytest.mark.parametrize(
    ("formula", "printed"),
    [
        ("6.28319 * a**0.5 / b", "2 * pi * sqrt(a) / b"),
        ("a * exp(-b / 2)", "a * exp(-b / 2)"),
        ("8.314 * a * b", "8.31"),
        ("b * (1 - exp(-a / b))", "b * (1 - exp(-a / b))"),
    ],
)
def test_constants_are_simple_where_the_rows_cannot_tell_the_difference(formula, printed):
    X = table(200, a=(1, 5), b=(1, 5))
    assert first_line(fit(X, noisy(X.eval(formula), 0.003))).startswith(printed)


def test_a_rough_curve_fit_gets_no_simple_constant():
    X = table(2000, a=(1, 1.3))
    model = fit(X, X.a**7 * np.random.default_rng(1).lognormal(0, 0.25, 2000), loss="relative")
    assert not is_law(model)
    assert first_line(model).endswith(" * a^7")


def test_a_power_of_a_column_that_touches_zero_has_no_shift():
    X = pd.DataFrame({"x": np.arange(40.0)})
    model = fit(X, noisy(2.5 * X.x**0.5, 0.001))
    assert first_line(model) == "2.5 * sqrt(x)"
    assert model.predict(X[:1]) == 0


def test_two_regimes_and_their_transition_are_followed():
    X = pd.DataFrame({"re": np.geomspace(100, 1e5, 200)})
    y = 16 / X.re * np.maximum(X.re / 2000, 1) ** 2 / np.maximum(X.re / 3000, 1) ** 1.25
    model = fit(X, noisy(y))
    assert_allclose(model.predict(X), y, rtol=0.1)
    assert np.median(np.abs(model.predict(X) / y - 1)) < 0.01


def test_a_classifier_takes_hinges_only_where_they_pay():
    X = table(1600, a=(1, 9), b=(1, 9))
    band = (X.a > 3) & (X.a < 7) & (X.b > 5)
    chance = np.random.default_rng(1).logistic(size=1600)
    for y, has_hinges in ((band ^ (chance > 3), True), (3 * np.log(X.a / X.b) > chance, False)):
        model = ProductUnitClassifier(random_state=0).fit(X[:600], y[:600])
        assert (len(model.input_names_) > 2) == has_hinges


def test_a_number_with_few_values_can_be_a_category():
    X = table(240, a=(1, 5)).assign(code=np.arange(240) % 6 + 1)
    y = X.a + 5 * X.code.isin([2, 5]) + np.random.default_rng(0).normal(0, 0.5, 240)
    assert fit(X, y).score(X, y) > 0.95
    assert len(fit(X, y, factors="powers").input_names_) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_power_law_stays_plain(seed):
    X = table(150, seed, a=(1, 9), b=(1, 9), c=(1, 9))
    model = fit(X, noisy(X.a**0.6 / X.b**1.3, 0.05))
    assert_allclose(model.exponents_, [[0.6, -1.3, 0]], atol=0.04)


def test_a_formula_that_is_not_the_true_one_is_not_called_a_law():
    X = table(300, a=(1, 5), b=(1, 5), c=(1, 5))
    assert not is_law(fit(X, noisy(3 * X.a / (X.b**3 + 20) + X.c / 30), factors="powers"))


def test_each_point_is_about_the_best_formula_of_its_size():
    X = table(200, a=(1, 5), b=(1, 5), c=(1, 5))
    y = noisy(10 * X.a**2 * X.b + 3 * X.c, 0.001)
    errors = fit(X, y, loss="squared").front_.set_index("n_exponents")["error"]
    assert errors.index[0] == 0
    assert errors[2] < 1.2 * np.std(3 * X.c)


def test_a_category_of_one_row_is_not_used():
    X = table(60, a=(1, 5)).assign(name=[f"row {i}" for i in range(60)])
    assert first_line(fit(X, noisy(X.a**2))) == "a^2"


@pytest.mark.filterwarnings("error::pspunn.errors.UndefinedWarning")
def test_a_formula_that_is_undefined_on_a_row_beyond_the_sample_gives_way(monkeypatch):
    def on_the_other_rows(rows, *more):
        kept = rows.inputs[:, 0] < 6
        return find_formulas(Table(rows.inputs[kept], rows.is_test, rows.target[kept]), *more)

    monkeypatch.setattr(formula_proposer, "find_formulas", on_the_other_rows)
    X = table(300, a=(1, 5))
    y = noisy(np.sqrt(6 - X.a), 0.001)
    X.loc[7, "a"] = 7
    assert fit(X, y, gross_values="keep").score(X, y) > 0.7


def test_a_measured_curve_of_one_column_gets_a_short_formula():
    pipes = pd.read_csv(Path(__file__).parents[2] / "examples" / "friction.csv")
    with warnings.catch_warnings(action="ignore"):  # of its repeated inputs
        model = fit(pipes[["Re"]], pipes["friction"])
    assert np.count_nonzero(model.exponents_) <= 12
    # Laminar flow: 8 / Re.
    assert_allclose(model.predict(pd.DataFrame({"Re": [50.0, 500]})), [0.16, 0.016], rtol=0.1)
