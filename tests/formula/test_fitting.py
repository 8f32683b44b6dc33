import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import lombscargle
from sklearn.linear_model import PoissonRegressor

from pspunn.formula.catalogue import SHAPES
from pspunn.formula.fitting import Observations, best_starts, fit, gradient, linear_constants
from pspunn.formula.operators import OPERATORS
from pspunn.formula.parser import parse
from pspunn.formula.periodogram import Periodogram
from pspunn.formula.tree import Column, constants_of, evaluate, with_constants


def formula(text, **values):
    return with_constants(parse(text, {"x": Column(0), "z": Column(1)}), values)


def rows(count=40, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.5, 3, (count, 2)), rng.normal(size=count)


@pytest.mark.parametrize("name", OPERATORS)
def test_derivatives_agree_with_finite_differences(name):
    arguments = ", ".join(["a * x^b / 4", "c * z", "a"][: OPERATORS[name].arity])
    tree = formula(f"c * {name}({arguments}) + (a + z)^c / (b + x)^2", a=0.7, b=0.9, c=0.3)
    inputs, _ = rows(600)
    values, jacobian = gradient(tree, inputs)
    np.testing.assert_allclose(values, evaluate(tree, inputs), atol=1e-13)
    for column, (constant, value) in zip(jacobian.T, constants_of(tree).items(), strict=True):
        up, down = (with_constants(tree, {constant: value + step}) for step in (1e-7, -1e-7))
        expected = (evaluate(up, inputs) - evaluate(down, inputs)) / 2e-7
        np.testing.assert_allclose(column, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a * exp(-k * x) + b", ["a", "b"]),
        ("(a + b * x) / (1 + c * x)", ["a", "b"]),
        ("a * (b + c * x)", ["b", "c"]),
        ("b + (a - b) / (1 + x / k)", ["b", "a"]),
        ("a * x / (a + x)", []),
        ("a * a * x + b", ["b"]),
    ],
)
def test_linear_constants(text, linear):
    assert linear_constants(formula(text)) == linear


@pytest.mark.parametrize("count", [40, 1500])
def test_a_weighted_fit_agrees_with_scipy(count):
    inputs, noise = rows(count)
    x, z = inputs.T
    target = 3 * np.exp(-0.8 * x) + 2 * z**1.5 + 0.05 * noise
    result = fit(formula("a * exp(-k * x) + b * z^p"), Observations(inputs, target, 1 / z))
    reference = least_squares(
        lambda c: (c[0] * np.exp(-c[1] * x) + c[2] * z ** c[3] - target) / np.sqrt(z),
        [3, 0.8, 2, 1.5],
        ftol=1e-14,
    )
    assert result.converged
    np.testing.assert_allclose(list(constants_of(result.tree).values()), reference.x, rtol=1e-6)
    expected = np.linalg.inv(reference.jac.T @ reference.jac)
    np.testing.assert_allclose(result.covariance, expected, rtol=1e-4)


def test_the_relative_loss_is_least_squares_of_logarithms():
    inputs, noise = rows()
    target = 5e-9 * inputs[:, 0] ** 4 * np.exp(noise)
    result = fit(formula("a * x^b"), Observations(inputs, target), "relative")
    slope, intercept = np.polyfit(np.log(inputs[:, 0]), np.log(target), 1)
    assert result.converged
    assert constants_of(result.tree) == pytest.approx({"a": np.exp(intercept), "b": slope})


def test_the_poisson_loss_agrees_with_scikit_learn():
    inputs, _ = rows(200)
    counts = np.random.default_rng(1).poisson(0.2 * np.exp(inputs[:, 0])).astype(float)
    result = fit(formula("a * exp(b * x)"), Observations(inputs, counts), "poisson")
    reference = PoissonRegressor(alpha=0, tol=1e-10).fit(inputs[:, :1], counts)
    np.testing.assert_allclose(result.predictions, reference.predict(inputs[:, :1]), rtol=1e-5)


def test_a_bound_holds_and_the_other_constants_adjust():
    inputs, noise = rows()
    observations = Observations(inputs, 2 * inputs[:, 0] ** 1.5 - 1 + 0.01 * noise)
    bounded = fit(formula("a * x^b + c"), observations, bounds={"c": (0, None)})
    expected = constants_of(fit(formula("a * x^b"), observations).tree) | {"c": 0}
    assert constants_of(bounded.tree) == pytest.approx(expected)


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2, np.arange(40) // 8])
def test_held_out_errors_of_a_linear_formula_are_those_of_refitting(groups):
    inputs, noise = rows()
    observations = Observations(inputs, inputs[:, 0] + noise, groups=groups)
    tree, labels = formula("a * x + b * z + c"), np.arange(40) if groups is None else groups
    expected = np.empty(40)
    for label in set(labels):
        others = fit(tree, observations.take(np.flatnonzero(labels != label))).tree
        expected[labels == label] = evaluate(others, inputs[labels == label])
    np.testing.assert_allclose(fit(tree, observations).held_out_predictions, expected, atol=0.01)


def test_a_repeated_term_and_a_far_origin_do_no_harm():
    seconds = 1.7e9 + np.arange(30.0)[:, None]
    result = fit(formula("a * x + b + c * x"), Observations(seconds, 0.004 * np.arange(30.0)))
    np.testing.assert_allclose(result.predictions, 0.004 * np.arange(30.0), atol=1e-7)


def test_an_undefined_formula_has_infinite_deviance():
    inputs, noise = rows()
    result = fit(formula("a * log(x - b)", b=2), Observations(inputs, noise))
    assert result.deviance == np.inf
    assert not result.converged


TYPICAL = {"k": 0.3, "k1": 1.5, "k2": 0.1, "ke": 0.1, "ka": 1.2, "width": 0.4, "r": 1.1, "b": 0.6}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_fitted_from_its_own_starts(name):
    shape = SHAPES[name]
    x = np.random.default_rng(0).uniform(0.05, 10, 80)
    truth = {
        constant: TYPICAL.get(constant, 2 + place) for place, constant in enumerate(shape.constants)
    }
    y = evaluate(with_constants(shape.template, truth), x[:, None])
    observations = Observations(x[:, None], y)
    starts = best_starts(shape.template, observations, shape.starts(x, y), 2)
    assert min(fit(start, observations).deviance for start in starts) < 1e-16 * (y @ y)


def test_the_periodogram_agrees_with_scipy_on_uneven_times():
    x = np.random.default_rng(0).uniform(1000, 1050, 120)
    y = np.sin(4.2 * x + 1)
    periodogram = Periodogram(x)
    expected = 2 * lombscargle(x, y, periodogram.omegas)
    np.testing.assert_allclose(periodogram.spectrum(y)[0], expected, atol=0.06 * (y @ y))
    ((omega, phase, _),) = periodogram.peaks(y, 1)
    assert np.corrcoef(y, np.sin(omega * x + phase))[0, 1] > 0.95


def test_a_new_operator_is_one_entry():
    program = """
import numpy as np
from pspunn.formula.fitting import Observations, fit
from pspunn.formula.operators import OPERATORS, Operator
from pspunn.formula.parser import parse
from pspunn.formula.periodogram import Periodogram
from pspunn.formula.tree import Column, constants_of
OPERATORS["cbrt"] = Operator(lambda u: np.cbrt(u), (lambda u, value: value / (3 * u),))
x = np.linspace(1, 9, 12)
tree = parse("a * cbrt(x + b)", {"x": Column(0)})
print(*constants_of(fit(tree, Observations(x[:, None], 2 * np.cbrt(x + 3))).tree).values())
"""
    # Uncompiled, since the cache knows only the entries that are in the table's file.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert list(map(float, output.split())) == pytest.approx([2, 3])
