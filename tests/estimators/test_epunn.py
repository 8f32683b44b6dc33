import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from pspunn import EPUNNClassifier, InputError

X, y = load_wine(return_X_y=True, as_frame=True)


def small(**params):
    return EPUNNClassifier(**{"population_size": 100, "max_iter": 40, "random_state": 0, **params})


def test_it_learns_a_boundary_that_is_a_product():
    rows = np.random.default_rng(0).uniform(1, 2, (600, 4))
    labels = rows[:, 0] ** 2 / rows[:, 1] > 1.5
    models = [small(random_state=seed).fit(rows[:200], labels[:200]) for seed in range(5)]
    assert np.mean([model.score(rows[200:], labels[200:]) for model in models]) > 0.96


def test_the_model_is_the_network_that_was_scored():
    model = small().fit(X.assign(constant=7.0), y)
    shares = model.predict_proba(X.assign(constant=7.0))
    assert model.fitness_ == pytest.approx(log_loss(y, shares))
    assert model.empty_fitness_ == pytest.approx(log_loss(y, [np.bincount(y) / len(y)] * len(y)))
    bases = 1 + ((X - X.min()) / (X.max() - X.min())).to_numpy()
    units = np.prod(bases[:, None] ** model.exponents_[:, :-1], axis=2)
    log_odds = np.log(shares[:, 0] / shares[:, -1])
    assert np.linalg.lstsq(np.column_stack([units, np.ones(len(y))]), log_odds)[1] < 1e-12
    assert not model.exponents_[:, -1].any()
    assert 0 < np.count_nonzero(model.exponents_) < model.n_weights_ < model.exponents_.size


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_prints_and_exports(n_classes):
    labels = y.clip(upper=n_classes - 1)
    model = small().fit(X, labels)
    assert all(name in model.formula() for name in X.columns[model.exponents_.any(axis=0)])
    exec(model.formula("python"), module := {})
    assert [module["predict"](row) for row in X.to_dict("records")] == model.predict(X).tolist()
    assert model.score(X, labels) > 0.9


def test_a_seed_repeats_the_fit_and_the_history_counts_the_work(capsys):
    model = small(max_iter=12, verbose=True).fit(X, y)
    assert_array_equal(model.exponents_, small(max_iter=12).fit(X, y).exponents_)
    assert model.history_.iteration.tolist() == list(range(1, 13))
    # Ninety networks change their structure, and ten have each unit and the biases changed.
    assert np.diff(model.history_.evaluations, prepend=1000).min() >= 90 + 10 * 2
    assert "generation 12/12" in capsys.readouterr().err


def test_with_nothing_to_learn_it_stops_early_warns_and_gives_the_shares():
    rows = pd.DataFrame({"same": np.ones(8)})
    with pytest.warns(ConvergenceWarning, match="no better than"):
        model = small(max_iter=5000).fit(rows, [0] * 6 + [1] * 2)
    assert model.n_iter_ < 500
    assert model.n_hidden_ == 0
    assert_allclose(model.predict_proba(rows)[0], [0.75, 0.25], atol=1e-3)


def test_a_population_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="values in the population"):
        EPUNNClassifier(1000, population_size=10_000).fit(X, y)
