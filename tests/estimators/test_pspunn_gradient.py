"""The gradient search, gradients for other optimisers, and raw inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime, minimize
from sklearn.datasets import load_iris, make_classification

from pspunn import InputError, PSPUNNClassifier, PSPUNNRegressor, load_model, save_model
from pspunn.errors import UndefinedWarning

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)


def gradient(kind=PSPUNNClassifier, **params):
    return kind(**{"optimizer": "gradient", "random_state": 0, **params})


def table(seed, low, n_columns=3):
    values = np.random.default_rng(seed).uniform(low, low + 2, (120, n_columns))
    return pd.DataFrame(values, columns=list("abcdef"[:n_columns]))


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_it_beats_the_swarm_on_many_inputs_with_less_of_the_budget(backend):
    data = make_classification(200, 30, random_state=0)
    model = gradient(backend=backend).fit(*data)
    assert model.fitness_ < PSPUNNClassifier(random_state=0).fit(*data).fitness_ - 0.02
    assert model.history_.evaluations.iloc[-1] < 20_000
    assert model.history_.best_fitness.iloc[0] == pytest.approx(model.empty_fitness_)
    assert model.history_.best_fitness.iloc[-1] == pytest.approx(model.fitness_)
    assert model.history_.best_n_hidden.iloc[-1] == model.n_hidden_


@pytest.mark.parametrize("max_iter", [1, 7, 40])
def test_it_keeps_to_a_small_budget(max_iter):
    model = gradient(k=0.01, max_iter=max_iter).fit(X, y)
    assert model.history_.evaluations.iloc[-1] == 10 * max_iter
    assert model.fitness_ < model.empty_fitness_


def test_it_follows_the_fitness_and_a_fixed_structure():
    def at_least_five(mse, n_hidden, n_rows):
        return np.where(n_hidden < 5, np.inf, mse + n_hidden)

    assert gradient(fitness=at_least_five).fit(X, y).n_hidden_ == 5
    assert gradient(k=1000).fit(X, y).n_hidden_ == 0
    assert gradient(learn_structure=False, max_hidden=6).fit(X, y).exponents_.all(axis=1).sum() == 6
    assert gradient().fit(np.ones((4, 2)), [0, 1, 0, 1]).n_hidden_ == 0


@pytest.mark.parametrize("params", [{}, {"error": "log_mse"}, {"fitness": "bic"}], ids=str)
def test_the_problems_gradient_is_the_fitnesss_and_has_its_cost(params):
    def optimizer(problem, rng):
        position = rng.uniform(-1, 1, problem.dimension)
        position[:3] = 1, -1, 1
        value, slope = problem.gradient(position)
        assert (problem.n_inputs, problem.evaluations) == (4, problem.gradient_cost)
        assert value == problem.evaluate(position)
        expected = approx_fprime(position, problem.evaluate, 1e-6)
        assert_allclose(slope, expected, atol=1e-3 * abs(expected).max())
        with pytest.raises(InputError, match="one position"):
            problem.gradient([position])

    gradient(optimizer=optimizer, max_hidden=3, **params).fit(X, y)


def test_scipys_lbfgs_plugs_in_and_is_stopped_at_the_budget():
    def optimizer(problem, rng):
        while True:
            minimize(problem.gradient, rng.uniform(-1, 1, problem.dimension), jac=True)

    model = gradient(optimizer=optimizer, learn_structure=False, max_hidden=2, max_iter=50)
    assert model.fit(X, y).history_.evaluations.tolist() == list(range(10, 501, 10))
    assert model.fitness_ < 0.12


@pytest.mark.parametrize(
    ("law", "low", "exponents"),
    [
        ("5 * a**2 / b", 1, [[2, -1, 0]]),
        ("2 + 3 * a * b + 4 * c**0.5", 0, [[0, 0, 0.5], [1, 1, 0]]),
        ("a**3 - 0.04 * a", -1, [[1, 0, 0], [3, 0, 0]]),
        ("1 - 1.4 * a**2 + 0.3 * b", -1, [[0, 1, 0], [2, 0, 0]]),
        ("b**7 * a**3 - 0.5 * a**6", -1, [[3, 7, 0], [6, 0, 0]]),
    ],
)
def test_raw_inputs_give_the_true_units(law, low, exponents):
    found = 0
    for seed in range(5):
        frame = table(seed, low)
        model = gradient(PSPUNNRegressor, scaling="none", fitness="bic", random_state=seed)
        model.fit(frame, frame.eval(law))
        found += sorted(model.exponents_.round(4).tolist()) == exponents
    assert found >= 4


@pytest.mark.filterwarnings("ignore:Values far outside")
def test_a_raw_law_prints_and_holds_beyond_the_training_range():
    frame = table(0, 1, 2)
    model = gradient(PSPUNNRegressor, scaling="none").fit(frame, frame.eval("5 * a**2 / b"))
    assert model.formula().startswith("y = 5 * a^2 / b")
    assert_allclose(model.predict(pd.DataFrame({"a": [100], "b": [0.01]})), 5e6, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:Values far outside")
@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_the_rule_for_zero_and_negative_inputs(backend, tmp_path):
    def one_particle(problem, rng):
        problem.evaluate([-0.5, 2.7, -1.0, -0.8, 0.5, 0, 0, 0.5, -2.2, 0.5, 1.6, 2, 1, 0])

    frame = table(0, -1, 4).set_axis(["positive", "signed", "with_zero", "both"], axis=1)
    frame["positive"] += 2
    frame["with_zero"] = frame["with_zero"].clip(0)
    frame.loc[0, "both"] = 0
    frame = frame.assign(always_zero=0.0, kind=["x", "y"] * 60)
    positive, signed, with_zero, both = frame.to_numpy()[:, :4].astype(float).T
    target = 2 * signed**3 / positive**0.5
    target -= (positive * with_zero) ** 0.5 * (both / signed) ** 2 * np.tile([3, 1], 60)
    model = PSPUNNRegressor(2, learn_structure=False, backend=backend, optimizer=one_particle)
    model.set_params(scaling="none").fit(frame, target)
    assert_allclose(
        model.exponents_, [[-0.5, 3, 0, 0, 0, 0, 0], [0.5, -2, 0.5, 2, 0, np.log2(3), 0]]
    )
    assert model.history_.best_fitness.iloc[-1] < 1e-20
    assert_allclose(model.predict(frame), target, atol=1e-8)

    exec(model.formula("python"), module := {})
    exported = [module["predict"](row) for row in frame.to_dict("records")]
    assert_allclose(exported, target, atol=1e-8)
    save_model(model, tmp_path / "model.json")
    assert_array_equal(load_model(tmp_path / "model.json").predict(frame), model.predict(frame))

    strange = frame.head(3).assign(positive=[1, 1, -1], signed=[-9, 1, 1], with_zero=[0, -1, 1])
    with pytest.warns(UndefinedWarning):
        assert np.isnan(model.predict(strange)).tolist() == [False, True, True]


@pytest.mark.parametrize("size", [1e-140, 1, 1e140])
@pytest.mark.parametrize("low", [-1, 0, 1])
def test_raw_inputs_of_any_size_predict_as_they_were_fitted(size, low):
    frame = table(0, low, 2)
    frame.loc[0, "a"] = low
    target = frame.eval("a**3 * b**2")
    model = gradient(PSPUNNRegressor, scaling="none").fit(size * frame, target)
    assert_allclose(model.predict(size * frame), target, atol=1e-4)
    assert_allclose(model.exponents_, [[3, 2]], atol=1e-4)


@pytest.mark.parametrize("exponent", [30.5, 1500.5])
def test_steep_powers_of_raw_inputs_keep_their_exponents(exponent):
    frame = table(0, 2000, 1).assign(kind=["x", "y"] * 60)
    model = PSPUNNRegressor(1, learn_structure=False, scaling="none")
    model.set_params(optimizer=lambda problem, rng: problem.evaluate([exponent, 1, 0]))
    target = (frame.a / 2000) ** exponent * np.tile([3, 1], 60)
    assert_allclose(model.fit(frame, target).predict(frame), target)
    assert_allclose(model.exponents_, [[exponent, np.log2(3), 0]])


def test_the_swarm_takes_signed_inputs():
    frame = table(0, -1, 2)
    model = PSPUNNRegressor(k=0.5, max_iter=150, scaling="none", random_state=0)
    assert model.fit(frame, frame.eval("1 - 1.4 * a**2 + 0.3 * b")).error_ < 1e-12
