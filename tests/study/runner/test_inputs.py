"""Keys and options that change what a fit is given."""

import numpy as np
import pandas as pd
import pytest

from pspunn.data.embedded import load_embedded

NEAREST = '{ estimator = "sklearn.neighbors.KNeighborsClassifier", params = { n_neighbors = 1 } }'
MINE = """
from pkgutil import resolve_name
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    def __init__(self, fitness=None, fixed=None):
        super().__init__()
        self.fitness, self.fixed = fitness, fixed

    def fit(self, X, y, groups=None):
        self.best_params_ = {"fixed": self.fixed, "groups": None if groups is None else len(groups)}
        if self.fitness:
            self.n_hidden_ = resolve_name(self.fitness)()
        return super().fit(X, y)
"""


def spec(datasets, methods=NEAREST):
    return f"datasets = [{datasets}]\nmethods = [{methods}]\n"


@pytest.fixture
def replicates(lab):
    """Forty specimens with labels at random, each measured one to five times."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=40), "y": rng.choice(["a", "b"], 40)})
    table = table.assign(specimen=[f"s{i}" for i in range(40)])
    table.loc[table.index.repeat(1 + table.index % 5)].to_csv("d.csv", index=False)
    lab.write("mine.py", MINE)


@pytest.mark.usefixtures("replicates")
def test_groups_stay_in_one_fold_only_if_the_study_asks(lab):
    lab.run(spec('{ path = "d.csv", target = "y", drop = "specimen" }'))
    assert lab.numbers()["test_score"].mean() > 0.85
    grouped = '{ path = "d.csv", target = "y", group = "specimen" }'
    assert lab.run(spec(grouped, NEAREST + ', { estimator = "mine.Mine" }') + "repeats = 2") == 0
    runs = lab.numbers().set_index("method")
    assert runs.loc["KNeighborsClassifier", "test_score"].mean() < 0.7
    assert list(runs.loc["Mine", "tuned_groups"]) == list(runs.loc["Mine", "n_train"])
    assert lab.results.datasets[0].n_features == 1
    assert lab.run(spec(grouped) + "folds = 41") == 1
    assert "41 folds need 41 groups, and column 'specimen' has 40" in lab.stderr


@pytest.mark.usefixtures("replicates")
def test_compare_takes_a_group(lab):
    assert lab.command("compare", "d.csv", "--target", "y", "--group", 3, "--folds", 41) == 1
    assert "need 41 groups" in lab.stderr


def test_shuffled_labels_leave_nothing_to_learn(lab):
    text = spec('"iris", { embedded = "iris", shuffle_labels = true }')
    assert lab.run(text) == 0
    scores = lab.numbers().groupby("dataset")["test_score"].mean()
    assert scores["iris"] > 0.9 > 0.5 > scores["iris-shuffled"]
    assert "shuffled among the rows" in lab.results.datasets[1].notes[0]
    lab.run(text)
    assert not lab.tasks


def test_a_local_copy_stands_in_for_a_uci_set(lab, monkeypatch):
    monkeypatch.delattr("pspunn.study.datasets.fetch_uci")
    X, y = load_embedded("iris")
    X.assign(kind=y).to_csv(lab.write("copies/Plants.csv", ""), index=False)
    text = spec('{ uci = 53, name = "plants" }, { uci = 53, shuffle_labels = true }')
    assert lab.run(text, "--uci-copies", lab.folder / "copies") == 0
    for summary in lab.results.datasets:
        assert summary.source.startswith("A local copy, Plants.csv (SHA-256 ")
        assert (summary.n_features, summary.n_classes) == (4, 3)
    assert str(lab.folder) not in (lab.folder / "out/pspunn-study.json").read_text()
    assert lab.run(text, "--uci-copies", "absent") == 1
    assert "Cannot list the UCI copies in absent" in lab.stderr


def test_parameters_may_be_tables_and_differ_by_data_set(lab):
    lab.write("mine.py", MINE)
    entry = (
        '{ estimator = "mine.Mine", params = { fixed = { a = 1 } }, '
        "per_dataset = { wine = { fixed = { b = -1 } } } }"
    )
    assert lab.run(spec('"iris", "wine"', entry)) == 0
    assert list(lab.numbers()["tuned_fixed"][2:4]) == ["{'a': 1}", "{'b': -1}"]
    assert lab.run(spec('"iris", "wine"', entry.replace("wine", "vine"))) == 1
    assert "no data set 'vine'. Did you mean 'wine'?" in lab.stderr
    assert lab.run(spec('"iris", "wine"', entry.replace("{ fixed = { b", "{ fix = { b"))) == 1
    assert "Did you mean 'fixed'?" in lab.stderr


def test_a_function_beside_the_experiment_is_found_checked_and_watched(lab):
    def run(function):
        entry = f'{{ estimator = "mine.Mine", params = {{ fitness = "{function}" }} }}'
        return lab.command("run", lab.write("study/s.toml", spec('"iris"', entry)), "--out", "out")

    lab.write("study/mine.py", MINE)
    lab.write("study/ideas.py", "from sizes import SIZE\ndef bic(): return SIZE")
    for size in (1, 22):
        lab.write("study/sizes.py", f"SIZE = {size}")
        assert run("ideas:bic") == 0
        assert set(lab.numbers()["n_hidden"]) == {size}
    for wrong, hint in {"ideas:bik": "'bic'?", "idea:bic": "'ideas'?", "ideas.py:": "form"}.items():
        assert run(wrong) == 1
        assert hint in lab.stderr
