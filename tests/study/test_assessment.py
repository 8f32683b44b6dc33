import numpy as np
import pandas as pd
import pytest

from pspunn.data.training import TrainingTable
from pspunn.study.assessment import Recipe, cross_validate


def table_of(y, task):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (len(y), 2)), columns=["a", "b"])
    return TrainingTable(X, pd.Series(y, name="y"), task, ())


def assessed(table, n_folds, jobs=1, method="product-unit"):
    recipe = Recipe(method, table.task, 0, {"max_hidden": 1})
    return cross_validate(recipe, table, n_folds, jobs, lambda done, total: None)


def test_no_row_is_predicted_by_a_fit_that_saw_it():
    y = np.array([1.0, 2.0, 4.0, 8.0, 16.0])
    result = assessed(table_of(y, "regression"), 99)
    assert result.n_folds == 5
    np.testing.assert_allclose(result.baseline, (y.sum() - y) / 4)
    # Leaving one row out stretches each deviation from the mean by n / (n - 1).
    assert result.scores(result.baseline)["R2"] == pytest.approx(1 - (5 / 4) ** 2)


def test_the_result_does_not_depend_on_the_number_of_jobs():
    table = table_of(list("ab" * 8), "classification")
    alone, shared = (assessed(table, 2, jobs, "cascade") for jobs in (1, 2))
    assert list(alone.predicted) == list(shared.predicted)


def test_a_fold_with_one_class_predicts_it():
    with pytest.warns(UserWarning, match="Class 'b' has fewer rows"):
        result = assessed(table_of(list("aaaaab"), "classification"), 2)
    assert result.predicted[-1] == "a"
    assert result.scores(result.baseline) == {"accuracy": 5 / 6, "balanced accuracy": 0.5}


def test_too_few_rows_give_a_warning_and_no_scores():
    with pytest.warns(UserWarning, match="too few rows"):
        assert assessed(table_of(list("abcd"), "classification"), 5) is None


def test_the_smallest_fixed_size_comes_from_pspunn():
    table = table_of(list("ab" * 8), "classification")
    learned, fixed = (
        Recipe(method, table.task, 0, {"max_iter": 30}).fit(table.X, table.y)
        for method in ("pspunn", "pso-fhmin")
    )
    assert fixed.n_hidden_ == max(learned.n_hidden_, 1) < 40
