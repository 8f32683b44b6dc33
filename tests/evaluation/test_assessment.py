from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of
from pspunn.evaluation.assessment import CrossValidation, order_in
from pspunn.evaluation.folds import block_split
from pspunn.evaluation.processes import LocalWorkers
from pspunn.evaluation.recipe import OWN_FORMULA, Recipe


def table_of(y, task="regression", X=None, **roles):
    if X is None:
        X = np.random.default_rng(0).uniform(1, 2, (len(y), 2))
    X = pd.DataFrame(X).add_prefix("x")
    roles = {role: pd.Series(values) for role, values in roles.items()}
    return TrainingTable(X, pd.Series(y, name="y"), task, (), roles=roles)


def assessed(table, n_folds, jobs=1, method="pspunn", params=None, outliers=(), **saved):
    brief = {"max_iter": 1, "backend": "numpy"} if method == "pspunn" else {}
    recipe = Recipe(method, table.task, 0, {"max_hidden": 1, **brief, **(params or {})})
    model = replace(model_of(recipe.fit(table)), **saved)
    return CrossValidation([recipe], table, model, outliers).run(n_folds, jobs, quiet)


def quiet(done, total):
    pass


def assessed_formula(table, equation, n_folds=5, in_order=True, **params):
    recipe = Recipe(OWN_FORMULA, "regression", 0, {"equation": equation, **params})
    model = model_of(recipe.fit(table))
    order = order_in(table, model) if in_order else None
    return CrossValidation([recipe], table, model, order=order).run(n_folds, 1, quiet)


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


def test_an_outlier_is_not_learned_but_the_score_counts_it():
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    y = X.sum(axis=1) * np.where(np.arange(20) == 7, 1000, 1)
    result = assessed(table_of(y, X=X), 2, outliers=[7])
    assert result.without_outliers.scores["R2"]["Linear model"] > 0.9999
    assert result.card.scores["R2"]["Linear model"] < 0


def test_sigmas_weight_the_scores_and_the_baselines():
    y = np.array([1.0, 2.0, 4.0, 8.0])
    result = assessed(table_of(y, sigma=[1.0, 1.0, 2.0, 1e6]), 4)
    np.testing.assert_allclose(result.card.predictions["Always the mean"], [2.4, 1.6, 1.5, 16 / 9])
    assert result.card.scores["MAE"]["Always the mean"] == pytest.approx(2.425 / 2.25)


def test_every_fold_sees_each_category_that_has_its_own_constant():
    X = pd.DataFrame({0: np.arange(1.0, 25), 1: pd.Categorical(list("abcdefgh") * 3)})
    y = X[0] * (1 + X[1].cat.codes)
    result = assessed_formula(table_of(y, X=X), "a * x0", 3, False, per={"x1": ["a"]})
    np.testing.assert_allclose(result.card.own, y)


def test_a_row_that_its_fold_cannot_predict_is_scored_as_the_mean():
    x = np.array([1.0, 2.1, 3, 4, 5, 6, 7])
    y = np.r_[0.1, np.sqrt(x[1:] - 2)]
    result = assessed_formula(table_of(y, X=x[:, None]), "sqrt(x0 - a)", 7, False)
    assert np.flatnonzero(result.is_undefined).tolist() == [0]
    assert result.card.own[0] == pytest.approx(y[1:].mean())


def test_the_baselines_of_a_stated_formula_get_only_its_columns():
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    scores = assessed_formula(table_of(X[:, 1], X=X), "a * x0", 2).card.scores
    assert scores["R2"]["Linear model"] < 0.5


def walks(seed, n_rows=100):
    return np.random.default_rng(seed).normal(size=(n_rows, 3)).cumsum(axis=0)


@pytest.mark.parametrize("has_clock", [True, False])
@pytest.mark.slow
def test_unrelated_random_walks_seldom_seem_to_predict_each_other(has_clock):
    def seems_to(seed, in_order):
        rows = np.random.default_rng(seed).permutation(100) if has_clock else np.arange(100)
        values, roles = walks(seed)[rows], {"clock": pd.Series(rows, name="day")}
        table = table_of(values[:, 0], X=values[:, 1:], **(roles if has_clock else {}))
        card = assessed_formula(table, "a + b * x0 + c * x1", in_order=in_order).card
        return card.lead("RMSE", "Your formula", "Always the mean").is_significant

    assert sum(seems_to(seed, True) for seed in range(12)) <= 3
    assert sum(seems_to(seed, False) for seed in range(6)) >= 4


def test_a_block_is_tested_by_a_fit_that_saw_neither_it_nor_its_neighbours():
    values = walks(0)
    table = table_of(values[:, 0], X=values[:, 1:], clock=pd.Series(range(100), name="day"))
    order = assessed_formula(table, "a + b * x0").order
    folds = block_split(order.places, 5, order.memory)
    assert np.concatenate([test for _, test in folds]).tolist() == list(range(100))
    assert all(np.abs(train[:, None] - test).min() > 3 for train, test in folds)


@pytest.mark.parametrize("kind", ["independent", "sorted by x", "sorted by y", "series", "exact"])
def test_other_tables_keep_their_shuffled_folds(kind):
    rng = np.random.default_rng(0)
    x = np.tile(np.linspace(1, 9, 20), 5) if kind == "series" else rng.uniform(1, 9, 100)
    x += rng.normal(0, 0.01, 100)
    y = 2 * x if kind == "exact" else x**2 + rng.normal(0, 30 if kind == "sorted by y" else 1, 100)
    rows = np.argsort({"sorted by x": x, "sorted by y": y, "exact": x}.get(kind, np.arange(100)))
    roles = {"clock": np.arange(100)} if kind in ("independent", "exact") else {}
    table = table_of(y[rows], X=x[rows, None], **roles)
    assert assessed_formula(table, "a + b * x0").order is None


@pytest.mark.slow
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
