from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of
from pspunn.evaluation.assessment import Recipe, cross_validate
from pspunn.evaluation.processes import LocalWorkers


def table_of(y, task="regression", X=None, **roles):
    if X is None:
        X = np.random.default_rng(0).uniform(1, 2, (len(y), 2))
    X = pd.DataFrame(X).add_prefix("x")
    roles = {role: pd.Series(values) for role, values in roles.items()}
    return TrainingTable(X, pd.Series(y, name="y"), task, (), roles=roles)


def assessed(table, n_folds, jobs=1, method="pspunn", params=None, **saved):
    brief = {"max_iter": 1, "backend": "numpy"} if method == "pspunn" else {}
    recipe = Recipe(method, table.task, 0, {"max_hidden": 1, **brief, **(params or {})})
    model = replace(model_of(recipe.fit(table)), **saved)
    return cross_validate(recipe, table, model, n_folds, jobs, lambda done, total: None)


def test_no_row_is_predicted_by_a_fit_that_saw_it():
    y = np.array([1.0, 2.0, 4.0, 8.0, 16.0])
    result = assessed(table_of(y), 99)
    assert len(result.forms) == 5
    np.testing.assert_allclose(result.card.predictions["Always the mean"], (y.sum() - y) / 4)
    # Leaving one row out stretches each deviation from the mean by n / (n - 1).
    assert result.card.scores["R2"]["Always the mean"] == pytest.approx(1 - (5 / 4) ** 2)


@pytest.mark.parametrize(
    ("roles", "means"),
    [
        ({"group": list("aabbcc")}, [4.5, 4.5, 3.5, 3.5, 2.5, 2.5]),
        ({"time": [3.0, 3.0, 2.0, 2.0, 1.0, 1.0]}, [4.5, 4.5, 5.5, 5.5]),
        ({"group": list("aabbcc"), "weight": [3.0, 1, 1, 0, 0, 1]}, [4.5, 4.5, 2.2, 1.6]),
    ],
)
def test_groups_times_and_weights_decide_what_a_fold_learns_from(roles, means):
    result = assessed(table_of(np.arange(1.0, 7), **roles), 3)
    np.testing.assert_allclose(result.card.predictions["Always the mean"], means)


@pytest.mark.filterwarnings("ignore::pspunn.errors.RepeatedRowsWarning")
def test_copies_of_noise_earn_no_score():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.uniform(1, 2, (16, 12)), 4, axis=0), np.repeat(rng.normal(size=16), 4)
    assert assessed(table_of(y, X=X), 3, method="product-unit").card.scores["R2"].max() < 0.1


def test_each_baseline_finds_the_law_of_its_own_form():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({0: rng.uniform(1, 9, 40), 1: rng.normal(size=40)})
    X[2] = pd.Categorical(rng.choice(list("uv"), 40))
    line = 2 * X[0] - X[1] + 3 * (X[2] == "u") + 9
    scores = assessed(table_of(line, X=X), 2).card.scores["RMSE"]
    assert scores["Linear model"] < 1e-5 < 0.1 < scores["Log-log fit"]
    law = X[0] ** 1.5 * np.exp(X[1] / 2) * 3 ** (X[2] == "u")
    scores = assessed(table_of(law, X=X), 2, loss="poisson").card.scores["% error"]
    assert max(scores["Log-log fit"], scores["Poisson regression"]) < 0.1
    assert scores["Linear model"] > 10


def test_the_logistic_baseline_is_not_held_back_by_its_shrinkage():
    x = np.r_[np.linspace(1, 2, 30), np.linspace(2.2, 3.2, 30)]
    table = table_of(["a"] * 30 + ["b"] * 30, "classification", X=x[:, None])
    # With scikit-learn's default strength, the log-loss is 0.14.
    assert assessed(table, 3).card.scores["log-loss"]["Logistic regression"] < 0.02


def test_the_logistic_baseline_gets_the_class_weights():
    table = table_of(["a"] * 36 + ["b"] * 4, "classification")
    card = assessed(table, 2, method="product-unit", params={"class_weight": "balanced"}).card
    assert card.predictions["Logistic regression"][:, 1].mean() > 0.25
    assert card.predictions["Always the most frequent class"][:, 1] == pytest.approx(0.1)


@pytest.mark.filterwarnings("ignore::pspunn.errors.GrossValueWarning")
def test_a_gross_value_is_tested_but_neither_learned_nor_counted():
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    y = X.sum(axis=1) * np.where(np.arange(20) == 7, 1000, 1)
    result = assessed(table_of(y, X=X), 2, gross_values=((7, "y", y[7]),))
    assert result.card.scores["R2"]["Linear model"] > 0.9999
    assert result.tested.scores["R2"]["Linear model"] < 0


def test_the_result_is_the_same_from_another_process(monkeypatch):
    monkeypatch.setattr("pspunn.evaluation.assessment.LocalWorkers", lambda _: LocalWorkers(1))
    table = table_of(list("ab" * 8), "classification")
    alone, shared = (assessed(table, 2, jobs, "cascade") for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.card.scores, shared.card.scores, check_exact=True)


def test_a_fold_with_one_class_predicts_it():
    with pytest.warns(UserWarning, match="Class 'b' has fewer rows"):
        card = assessed(table_of(list("aaaaab"), "classification"), 2).card
    assert card.own[-1].tolist() == [1, 0]
    assert card.scores.iloc[-1][:2].tolist() == pytest.approx([5 / 6, 0.5])


def test_too_few_rows_give_a_warning_and_no_scores():
    with pytest.warns(UserWarning, match="too few rows"):
        assert assessed(table_of(list("abcd"), "classification"), 5) is None


def test_the_smallest_fixed_size_comes_from_pspunn():
    table = table_of(list("ab" * 8), "classification")
    learned, fixed = (
        Recipe(method, table.task, 0, {"max_iter": 30}).fit(table)
        for method in ("pspunn", "pso-fhmin")
    )
    assert fixed.n_hidden_ == max(learned.n_hidden_, 1) < 40
