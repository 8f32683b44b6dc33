"""PSPUNN beyond the paper: another optimiser, another fitness, and a numeric target."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.optimize import differential_evolution
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from pspunn import InputError, PSPUNNClassifier, PSPUNNRegressor, load_model, save_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)
INPUTS, WIDTH = X[:, :3], X[:, 3]


def quick(kind=PSPUNNClassifier, **params):
    return kind(**{"max_hidden": 8, "k": 0.4, "max_iter": 30, "random_state": 0, **params})


def guessing(size):
    def optimizer(problem, rng):
        while problem.remaining:
            problem.evaluate(rng.uniform(-1, 1, (size, problem.dimension)))

    return optimizer


@parametrize_with_checks(
    [
        quick(PSPUNNRegressor, k=0.1, max_iter=15),
        quick(k=0.1, optimizer="gradient", scaling="none", max_iter=100),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_named_swarm_is_the_papers_held_to_the_budget():
    default, named = quick(max_iter=29).fit(X, y), quick(optimizer="pso").fit(X, y)
    assert_array_equal(named.exponents_, default.exponents_)
    after_the_start = named.history_.iloc[1:, 1:].reset_index(drop=True)
    assert_frame_equal(after_the_start, default.history_.iloc[:, 1:])


def test_the_history_does_not_depend_on_the_batches():
    first, *others = (quick(optimizer=guessing(size)).fit(X, y) for size in (10, 1, 7, 1000))
    assert first.history_.evaluations.tolist() == list(range(10, 301, 10))
    assert first.history_.best_n_hidden.iloc[-1] == first.n_hidden_
    for other in others:
        assert_frame_equal(other.history_, first.history_)


def test_scipys_differential_evolution_plugs_in():
    def optimizer(problem, rng):
        start = rng.uniform(-1, 1, (12, problem.dimension))
        differential_evolution(
            problem.evaluate, [(-5, 5)] * problem.dimension, init=start, seed=rng
        )

    history = quick(optimizer=optimizer).fit(X, y).history_
    assert history.evaluations.iloc[-1] == 300
    assert history.best_fitness.iloc[-1] < history.best_fitness.iloc[0]


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("optimizer", [None, "ring"])
def test_the_papers_fitness_written_out_gives_the_papers_search(backend, optimizer):
    def fitness(mse, n_hidden, n_rows):
        return mse + 0.4 * n_hidden / 8

    own = quick(fitness=fitness, k=99, error="log_mse", optimizer=optimizer, backend=backend)
    assert_frame_equal(own.fit(X, y).history_, quick(optimizer=optimizer).fit(X, y).history_)


@pytest.mark.parametrize(("name", "price"), [("bic", np.log(150)), ("aic", 2)])
def test_a_criterion_counts_each_units_numbers(name, price):
    model = quick(PSPUNNRegressor, fitness=name).fit(INPUTS, WIDTH)
    expected = 150 * np.log(1 - model.score(INPUTS, WIDTH)) + price * (3 + 1) * model.n_hidden_
    assert model.history_.best_fitness.iloc[-1] == pytest.approx(expected)
    assert model.penalty_ == pytest.approx(price * (3 + 1) * model.n_hidden_)
    assert model.empty_fitness_ == pytest.approx(0, abs=1e-9)


def test_a_fitness_sees_the_exponents_only_if_it_names_them():
    def half_zeros(problem, rng):
        position = np.ones(problem.dimension)
        position[problem.n_flags :: 2] = position[0] = 0
        position[1] = -1
        problem.evaluate(position)

    def by_links(mse, n_hidden, n_rows, n_exponents):
        return mse + n_exponents

    def by_units(mse, n_hidden, n_rows, weight=3):
        return mse + weight * n_hidden

    assert quick(optimizer=half_zeros, fitness=by_links).fit(X, y).penalty_ == pytest.approx(7 * 2)
    assert quick(optimizer=half_zeros, fitness=by_units).fit(X, y).penalty_ == pytest.approx(7 * 3)


def test_the_regressor_does_not_mind_the_targets_units():
    model = quick(PSPUNNRegressor).fit(INPUTS, WIDTH)
    shifted = quick(PSPUNNRegressor).fit(INPUTS, 1e9 - 1e6 * WIDTH)
    assert_allclose((1e9 - shifted.predict(INPUTS)) / 1e6, model.predict(INPUTS), atol=1e-8)
    unexplained = model.history_.best_fitness.iloc[-1] - 0.4 * model.n_hidden_ / 8
    assert unexplained == pytest.approx(1 - model.score(INPUTS, WIDTH))
    assert unexplained < 0.1


@pytest.mark.parametrize("error", ["mse", "log_mse"])
def test_a_constant_target(error):
    model = quick(PSPUNNRegressor, error=error).fit(INPUTS, np.full(150, 0.1))
    assert_allclose(model.predict(INPUTS), 0.1)


def test_a_model_with_its_own_functions_saves_and_opens_without_them(tmp_path, monkeypatch):
    (tmp_path / "my_fitness.py").write_text("def f(mse, n_hidden, n_rows): return mse")
    monkeypatch.syspath_prepend(tmp_path)
    model = quick(fitness="my_fitness:f", optimizer=guessing(10)).fit(X, y)
    del sys.modules["my_fitness"]
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert "my_fitness" not in sys.modules
    assert (loaded.fitness, loaded.formula("c")) == ("my_fitness:f", model.formula("c"))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"optimizer": "rings"}, "'ring'"),
        ({"fitness": "no_such_module:f"}, "Cannot find the fitness"),
        ({"optimizer": lambda problem: None}, r"function of \(problem, rng\)"),
        ({"fitness": lambda mse, n_hidden, n_rows: mse.sum()}, "a number for each"),
        ({"fitness": lambda mse, n_hidden, n_rows: mse * np.nan}, "NaN for mse="),
        ({"fitness": lambda mse, n_hidden, n_rows: mse + np.inf}, "infinite for every"),
    ],
)
def test_a_mistake_is_named(params, message):
    with pytest.raises(InputError, match=message):
        quick(**params).fit(X, y)
