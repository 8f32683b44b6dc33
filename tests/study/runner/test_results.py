"""What a study records, and opening it again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, recall_score

from pspunn import InputError, load_model, load_results, run_study, runner
from pspunn.data.embedded import load_embedded
from pspunn.runner import compose

FIRST_RELEASE = Path(__file__).parents[2] / "fixtures" / "results-0.1.0"
MINE = """
import numpy as np, pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

class Recording(DummyClassifier):
    def fit(self, X, y):
        self.history_ = {history}
        return super().fit(X, y)

class Tuned(DummyClassifier):
    def fit(self, X, y):
        grid = {{"n_neighbors": np.array([45, 5]), "weights": ["uniform"]}}
        self.model_ = GridSearchCV(KNeighborsClassifier(), grid, cv=2).fit(X, y)
        return super().fit(X, y)
"""
SEARCH = "{'best_fitness': [0.5, 0.25], 'evaluations': np.array([10, 20])}"


def spec(*methods):
    return f'datasets = ["iris"]\nmethods = [{", ".join(methods)}]\n'


def record(lab, history, entry=""):
    lab.write("mine.py", MINE.format(history=history))
    assert lab.run(spec(f'{{ estimator = "mine.Recording"{entry} }}')) == 0
    return load_results("out")


@pytest.mark.parametrize(
    ("history", "kept"),
    [
        ("pd.DataFrame({'loss': [3.5, 2]})", {"loss": [3.5, 2]}),
        ("pd.DataFrame({'epoch': [5, 9], 'a': 1}).set_index('epoch')", {"epoch": [5, 9]}),
        ("{'loss': [np.float32(3.5), 2], 'seen': [7]}", {"loss": [3.5, 2]}),
        ("[{'loss': 3, 'step': '=a'}, {'loss': 2, 'step': 'NA'}]", {"step": ["=a", "NA"]}),
        (
            "{'error': [3.5, 2], 'iteration': [7, 7]}",
            {"error": [3.5, 2], "history_iteration": [7, 7]},
        ),
        ("{'best_fitness': ['poor', 'fair']}", {"history_best_fitness": ["poor", "fair"]}),
        ("[3.5, 2]", {"value": [3.5, 2]}),
        ("[(1, 3.5), (2, 2)]", {"value_1": [3.5, 2]}),
        ("{'fold': [4, 5], 'at': [np.ones(2)] * 2}", {"history_fold": [4, 5], "fold": [2, 2]}),
    ],
)
def test_any_history_is_kept(lab, history, kept):
    curves = record(lab, history).curves
    assert list(curves["iteration"]) == [1, 2] * 3
    assert curves.tail(2)[list(kept)].to_dict("list") == kept


def test_a_history_that_is_no_table_gets_a_warning(lab):
    assert record(lab, "object()").curves.empty
    assert "Recording warned in 3 fit(s): Its history_ was not kept" in lab.stderr


def test_the_runs_give_the_end_of_each_search(lab):
    results = record(lab, SEARCH)
    assert ",0.25,20,," in Path("out/runs.csv").read_text().splitlines()[1]
    assert results.curves.iloc[0].to_dict() == {
        **{"dataset": "iris", "method": "Recording", "repeat": 0, "fold": 0},
        **{"iteration": 1, "evaluations": 10, "best_fitness": 0.5},
    }


def test_a_large_grid_says_that_it_keeps_no_history_unless_asked(lab):
    grid = ", grid = { random_state = [1, 2, 3, 4, 5, 6, 7] }"
    assert len(record(lab, SEARCH, f"{grid}, history = true").curves) == 7 * 3 * 2
    results = record(lab, SEARCH, grid)
    assert "keeps no history_" in lab.stderr
    assert results.curves.empty
    assert set(results.runs["final_fitness"]) == {0.25}


def test_tuned_parameters_get_columns(lab):
    lab.write("mine.py", MINE.format(history=None))
    ridge = '{ estimator = "sklearn.linear_model.RidgeClassifierCV", params = { alphas = [2] } }'
    assert lab.run(spec('{ estimator = "mine.Tuned" }', ridge)) == 0
    tuned = load_results("out").runs.filter(like="tuned_").astype(object).fillna("")
    assert tuned.iloc[[0, -1]].to_dict("list") == {
        "tuned_alpha": ["", 2],
        "tuned_n_neighbors": [5, ""],
        "tuned_weights": ["uniform", ""],
    }


def shown(results):
    """Return the report's paragraphs and the cells of its tables."""
    parts = compose(results)
    return [p.frame.to_dict() if hasattr(p, "frame") else getattr(p, "name", p) for p in parts]


def test_the_report_is_drawn_again_from_the_folder_alone(lab):
    quick = 'max_iter = 3, backend = "numpy"'
    text = spec(f'{{ method = "pspunn", params = {{ {quick} }}, grid = {{ k = [1, 2] }} }}')
    lab.run(
        f'{text}report = ["paper"]\nnote = "A  departure."\n[discrete]\nruns = 2\niterations = 3'
    )
    first = lab.results
    shutil.rmtree("out/.runs")
    assert lab.command("report", "out") == 0
    assert not lab.tasks
    assert shown(lab.results) == shown(first)
    assert shown(first)[2] == "A departure."
    pd.testing.assert_frame_equal(lab.results.curves, first.curves)
    pd.testing.assert_frame_equal(lab.results.discrete, first.discrete)

    Path("out/curves.csv.gz").unlink()
    assert lab.command("report", "out") == 1
    assert "would lose any curves" in lab.stderr
    assert lab.command("report", "out", "--out", "other") == 0


def test_a_folder_of_the_first_release_opens_whole(lab):
    shutil.copytree(FIRST_RELEASE, "old")
    results = load_results("old")
    assert (results.title, results.folds, results.seed) == ("Made by release 0.1.0 [a_b *]", 2, 4)
    assert list(results.runs["dataset"].unique()) == ["=line", "iris"]
    assert [(each.task, each.n_rows) for each in results.datasets] == [
        ("regression", 12),
        ("classification", 150),
    ]
    assert [method.name for method in results.methods[:2]] == ["pspunn", "None"]
    assert results.methods[-1].grid_point == {"max_hidden": 3, "error": "log_mse"}
    assert list(results.curves.groupby(["method", "fold"], sort=False).size()) == [4, 4, 3, 3, 3, 3]
    assert list(results.runs["final_fitness"].notna()) == [False] * 2 + [True] * 6
    assert (results.sections, len(results.discrete)) == (["paper", "claims"], 12)

    # A new report replaces the tables that described the study.
    assert lab.command("report", "old") == 0
    shutil.rmtree("old/tables")
    assert shown(load_results("old")) == shown(results)
    pd.testing.assert_frame_equal(load_results("old").runs, results.runs)
    assert Path("old/runs.csv").read_bytes() == (FIRST_RELEASE / "runs.csv").read_bytes()


def test_a_folder_that_cannot_be_opened_names_the_cause(lab):
    with pytest.raises(InputError, match=r"has no runs\.csv"):
        load_results(".")
    record(lab, SEARCH)
    Path("out/curves.csv.gz").write_bytes(Path("out/curves.csv.gz").read_bytes()[:30])
    with pytest.raises(InputError, match="missing or was changed"):
        load_results("out")
    Path("out/pspunn-study.json").write_text(json.dumps({"format": "pspunn-study 2"}))
    with pytest.raises(InputError, match="later pspunn"):
        load_results("out")


def test_run_study_tells_apart_two_experiments_with_a_module_of_one_name(lab, monkeypatch, capsys):
    monkeypatch.setattr(runner, "LocalWorkers", lambda _: lab.new_workers())
    monkeypatch.setattr(runner, "write_report", lambda *_: [])
    for fitness in (1, 2):
        lab.write(f"{fitness}/mine.py", MINE.format(history={"best_fitness": [fitness]}))
        path = lab.write(f"{fitness}/s.toml", spec('{ estimator = "mine.Recording" }'))
        assert set(run_study(path, n_jobs=2).runs["final_fitness"]) == {fitness}
    assert not capsys.readouterr().err
    run_study(path, verbose=True)
    assert "3 of 3 runs are already stored in results" in capsys.readouterr().err

    broken = {"estimator": "sklearn.dummy.DummyClassifier", "params": {"strategy": "constant"}}
    with pytest.warns(UserWarning, match="Failed: DummyClassifier"):
        results = run_study({"datasets": ["iris"], "methods": [broken]}, out="dir")
    assert np.all(results.runs["error"] != "")
    with pytest.raises(InputError, match="n_jobs"):
        run_study(path, n_jobs=0)


def test_predictions_and_models_are_kept_on_request(lab):
    X, y = load_embedded("iris")
    labels = y.map(dict(zip(y.unique(), ["1", "02", "=x"], strict=True))).astype(str)
    X.assign(y=labels).to_csv("d.csv", index=False)
    text = (
        'datasets = [{ path = "d.csv", target = "y" }, "henon"]\nfolds = 2\n'
        'methods = [{ method = "pspunn", params = { max_iter = 2, backend = "numpy" } }, "linear"]'
    )
    assert lab.run(f'keep = ["predictions", "models"]\n{text}') == 0
    results = load_results("out")
    assert {place[1] for place in results.models} == {"pspunn"}
    own = results.predictions.query("dataset == 'd' and method == 'pspunn'")
    assert own.sort_values("row")["actual"].tolist() == labels.tolist()
    for fold, rows in own.groupby("fold"):
        model = load_model(results.models["d", "pspunn", 0, fold])
        assert model.predict(X.iloc[rows["row"]]).tolist() == rows["predicted"].tolist()
        run = results.runs.iloc[fold]
        assert run["test_score"] == pytest.approx((rows["actual"] == rows["predicted"]).mean())
        recalls = recall_score(rows["actual"], rows["predicted"], average=None)
        assert list(map(float, run["test_recalls"].split())) == pytest.approx(recalls, abs=1e-4)
    numbers = results.predictions.query("dataset == 'henon' and method == 'linear' and fold == 1")
    r2 = r2_score(numbers["actual"], numbers["predicted"])
    assert results.runs["test_score"].iloc[-1] == pytest.approx(r2)

    assert lab.run(text) == 0
    assert load_results("out").predictions is None
    assert not list(Path("out/models").rglob("*.json"))


def test_an_interrupted_study_opens_and_says_what_is_missing(lab, monkeypatch):
    start = lab.new_workers.start

    def stop_at_the_fifth(self, task):
        if len(self.tasks) == 4:
            raise KeyboardInterrupt
        return start(self, task)

    text = spec('"linear"', '"majority"')
    with monkeypatch.context() as patch:
        patch.setattr(lab.new_workers, "start", stop_at_the_fifth)
        assert lab.run(text) == 130
    with pytest.warns(UserWarning, match="2 of its 6 runs are missing.*2 of majority on iris"):
        so_far = load_results("out").runs
    assert so_far["error"].tolist() == [""] * 4 + ["Not run."] * 2

    assert lab.run(text) == 0
    whole = load_results("out").runs
    assert whole["test_score"][:4].tolist() == pytest.approx(so_far["test_score"][:4].tolist())
    assert whole["test_score"][3:].mean() == pytest.approx(1 / 3, abs=0.02)
    assert set(whole["n_weights"][:3]) == {3 * (4 + 1)}
