import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from pspunn import InputError, PSPUNNClassifier
from pspunn.networks.kernel_search import CompiledSearch

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)


def quick(**params):
    return PSPUNNClassifier(**{"max_iter": 60, "random_state": 0, **params})


@parametrize_with_checks([quick(max_hidden=8, k=0.2, max_iter=15)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_papers_settings_learn_iris_with_few_units():
    model = PSPUNNClassifier(random_state=0)
    assert cross_val_score(model, X, y, cv=3).mean() > 0.9
    assert 1 <= model.fit(X, y).n_hidden_ <= 5


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), quick(max_iter=200))
    search = GridSearchCV(pipeline, {"pspunnclassifier__k": [1000.0, 1.0]}, cv=3).fit(X, y)
    assert search.best_params_ == {"pspunnclassifier__k": 1.0}


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_history_ends_at_the_fitted_network(backend):
    model = quick(backend=backend).fit(X, y)
    history = model.history_
    assert list(history) == [
        "iteration",
        "best_fitness",
        "best_n_hidden",
        "mean_n_hidden",
        "flag_flips",
        "evaluations",
    ]
    assert history.evaluations.tolist() == list(range(20, 611, 10))  # the start counts too
    assert history.iteration.tolist() == list(range(1, 61))
    assert history.best_fitness.is_monotonic_decreasing
    assert history.best_n_hidden.iloc[-1] == model.n_hidden_

    bases = 1 + 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0)
    units = (bases[:, None] ** model.exponents_).prod(axis=2)
    design = np.column_stack([np.ones(len(X)), units / units.max(axis=0)])
    outputs = design @ np.linalg.lstsq(design, np.eye(3)[y])[0]
    mse = ((outputs - np.eye(3)[y]) ** 2).sum() / len(X)
    assert history.best_fitness.iloc[-1] == pytest.approx(mse + 2 * model.n_hidden_ / 40)
    assert_array_equal(model.predict(X), outputs.argmax(axis=1))
    assert (model.error_, model.penalty_) == pytest.approx((mse, 2 * model.n_hidden_ / 40))
    assert model.fitness_ == pytest.approx(history.best_fitness.iloc[-1])
    assert model.empty_fitness_ == pytest.approx(2 / 3)
    assert model.n_weights_ == (4 + 3) * model.n_hidden_ + 3


@pytest.mark.filterwarnings("error")
def test_only_a_fit_that_is_no_better_than_empty_warns():
    quick(max_iter=300).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="no better than the 0.6667.*a k below 9") as caught:
        quick(max_iter=1, k=9).fit(X, y)
    assert caught[0].filename == __file__


def test_a_fixed_structure_keeps_every_unit():
    model = quick(learn_structure=False, max_hidden=7).fit(X, y)
    assert model.exponents_.shape == (7, 4)
    assert (model.history_[["best_n_hidden", "mean_n_hidden"]] == 7).all(axis=None)
    assert not model.history_.flag_flips.any()


@pytest.mark.parametrize(
    "change",
    [
        {"c1": 1},
        {"c2": 1},
        {"inertia_start": 0.5},
        {"inertia_end": 0.9},
        {"velocity_limit": 1},
        {"constriction": 0.5},
        {"n_particles": 4},
        {"error": "log_mse"},
        {"error": "mse_per_output"},
        {"random_state": 1},
    ],
    ids=str,
)
def test_each_setting_reaches_the_search(change):
    assert not quick(**change).fit(X, y).history_.equals(quick().fit(X, y).history_)


def test_without_units_it_predicts_the_largest_class():
    with pytest.warns(ConvergenceWarning, match="no unit, so it predicts the same"):
        model = quick(k=1000, max_hidden=4).fit(X[30:120], y[30:120])
    assert model.n_hidden_ == 0
    assert_allclose(model.predict_proba(X[:1]), [[2 / 9, 5 / 9, 2 / 9]])


@pytest.mark.filterwarnings("ignore:Values far outside")
def test_new_rows_are_clipped_to_the_training_range_and_leave_the_model_alone():
    model = quick().fit(X, y)
    before = model.predict_proba(X)
    far = np.array([[-1e9] * 4, [1e9] * 4])
    together = model.predict_proba(np.vstack([X, far]))
    assert_allclose(together[:-2], before, atol=1e-12)
    assert_allclose(together[-2:], model.predict_proba([X.min(axis=0), X.max(axis=0)]), atol=1e-12)


def test_tiny_constant_text_and_missing_values():
    frame = pd.DataFrame(
        {
            "tiny": np.tile([1e-19, 2e-19, 3e-19], 20),
            "constant": 5.0,
            "colour": np.tile(["red", "blue", None, "red"], 15),
        }
    )
    labels = np.where(frame.tiny > 2.5e-19, "yes", "no")
    model = quick(max_iter=200).fit(frame, labels)
    assert_array_equal(model.predict(frame), labels)
    assert not model.exponents_[:, 1].any()


def test_only_constant_columns():
    model = quick().fit(np.ones((9, 2)), [0, 0, 0, 1, 1, 1, 1, 1, 1])
    assert model.predict(np.ones((1, 2))) == [1]


def test_neither_threads_nor_verbosity_change_the_result(capsys):
    table = make_classification(3000, 10, random_state=0)
    expected = quick(max_iter=10).fit(*table)
    capsys.readouterr()
    with threadpool_limits(2):
        model = quick(max_iter=10, verbose=True).fit(*table)
    assert model.history_.equals(expected.history_)
    assert_array_equal(model.output_weights_, expected.output_weights_)
    captured = capsys.readouterr()
    assert not captured.out
    assert captured.err.splitlines()[-1].startswith("Iteration 10 of 10: fitness")


def test_a_long_search_returns_to_python_often_and_can_be_interrupted(monkeypatch):
    lengths = []

    def interrupt(self, inertias):
        lengths.append(len(inertias))
        raise KeyboardInterrupt

    monkeypatch.setattr(CompiledSearch, "advance", interrupt)
    model = quick(max_iter=500_000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*make_classification(5000, 10, random_state=0))
    assert lengths[0] < 100
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_hidden", 0), ("k", -1), ("error", "mae"), ("backend", "gpu"), ("c1", np.nan)],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=f"'{name}' parameter"):
        quick(**{name: value}).fit(X, y)


def test_limits():
    with pytest.raises(InputError, match="values in the swarm"):
        quick(max_hidden=1000, n_particles=10_000).fit(X, y)
    with pytest.raises(InputError, match="rows x max_hidden"):
        quick(max_hidden=1000).fit(np.arange(100_001.0)[:, None], np.arange(100_001) % 2)
