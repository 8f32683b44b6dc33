"""Parameters chosen on inner folds, and the methods that follow a tuned PSPUNN."""

import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pspunn.data.embedded import load_embedded

NEIGHBOURS = """
datasets = [{ path = "d.csv", target = "y" }]
[[methods]]
estimator = "sklearn.neighbors.KNeighborsClassifier"
tune = { n_neighbors = [25, 9, 3, 1] }
"""
FOLLOWING = """
datasets = ["iris"]
folds = 2
inner_folds = 2
report = ["claims"]
arms = { Tuned = { pspunn = "tuned", pso-fhmin = "after" } }
[[methods]]
name = "after"
method = "pso-fhmin"
follows = "tuned"
params = { max_iter = 2, backend = "numpy" }
[[methods]]
name = "tuned"
method = "pspunn"
params = { max_iter = 2, max_hidden = 9, backend = "numpy" }
tune = { k = [1000, 0] }
"""


def test_the_choice_is_that_of_scikit_learns_search_on_the_training_rows(lab):
    X, y = load_embedded("new-thyroid")
    X.assign(y=y).to_csv("d.csv", index=False)
    assert lab.run(NEIGHBOURS) == 0
    rows, seed = lab.tasks[0].dataset.rows, lab.tasks[0].work.split_seed
    before = lab.numbers()
    for (train, test), run in zip(rows.folds(3, seed), before.itertuples(), strict=True):
        search = GridSearchCV(
            make_pipeline(StandardScaler(), KNeighborsClassifier()),
            {"kneighborsclassifier__n_neighbors": [25, 9, 3, 1]},
            cv=rows.part(train).folds(3, seed),
        ).fit(X.iloc[train], rows.y[train])
        assert [run.tuned_n_neighbors] == list(search.best_params_.values())
        assert run.test_score == pytest.approx(search.score(X.iloc[test], rows.y[test]))

    lab.run(NEIGHBOURS)
    assert not lab.tasks
    pd.testing.assert_frame_equal(lab.numbers(), before)
    lab.run("inner_folds = 2" + NEIGHBOURS)
    assert len(lab.tasks) == 3


def test_a_setting_that_cannot_be_fitted_loses_and_if_all_do_the_run_fails(lab):
    iris = NEIGHBOURS.replace('{ path = "d.csv", target = "y" }', '"iris"')
    assert lab.run(iris.replace("25, 9, 3, 1", "500, 3")) == 0
    assert set(lab.numbers()["tuned_n_neighbors"]) == {3}
    assert lab.run(iris.replace("25, 9, 3, 1", "500")) == 1
    assert "No setting in 'tune' could be scored" in lab.stderr


def test_a_method_follows_the_pspunn_that_it_names(lab):
    assert lab.run(FOLLOWING) == 0
    assert len(lab.tasks) == 4  # and no default PSPUNN
    runs = lab.numbers().groupby("method").agg(list)
    assert runs.loc["tuned", "tuned_k"] == [0, 0]
    assert runs.loc["after", "n_hidden"] == runs.loc["tuned", "n_hidden"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('follows = "tuned"', 'follows = "tunde"', "Did you mean 'tuned'?"),
        ('name = "tuned"', 'name = "tuned"\nfollows = "tuned"', "'follows' does not apply"),
        ("k = [1000, 0]", "k = [1, -1]", "The 'k' parameter"),
        ("k = [1000, 0]", "max_iter = [1]", "'max_iter' is in both 'params' and 'tune'"),
        ("k = [1000, 0]", "k = []", "should not be empty"),
        ('pspunn = "tuned"', 'pspunn = "after"', "No method of the kind 'pspunn' is named 'after'"),
        ("pso-fhmin = ", "fhmin = ", "There is no key 'fhmin'"),
        ('["claims"]', "[]", 'needs report = ["claims"]'),
        ('name = "after"', 'name = "after"\ntask = "regression"', "It does only regression"),
    ],
)
def test_a_mistake_is_named_before_any_fit(lab, old, new, message):
    assert lab.run(FOLLOWING.replace(old, new)) == 1
    assert message in lab.stderr
    assert not lab.tasks
