import socket
import time

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pspunn import PSPUNNClassifier
from pspunn.data.embedded import load_embedded
from pspunn.study import fitting
from pspunn.study.fitting import DatasetRows, FoldFit
from pspunn.study.results import RUN_COLUMNS

QUICK = 'max_iter = 3, backend = "numpy"'
PSPUNN = f'{{ method = "pspunn", params = {{ {QUICK}, max_hidden = 8 }} }}'
FHMIN = f'{{ method = "pso-fhmin", params = {{ {QUICK} }} }}'
GUESS = '{ estimator = "sklearn.dummy.DummyClassifier", params = { strategy = "uniform" } }'
LOGISTIC = '{ estimator = "sklearn.linear_model.LogisticRegression" }'
RIDGE = '{ estimator = "sklearn.linear_model.Ridge" }'


def spec(*methods, datasets='"iris"', top=""):
    return f"datasets = [{datasets}]\nmethods = [{', '.join(methods)}]\n{top}\n"


def test_scores_are_those_of_a_plain_scikit_learn_loop(lab):
    assert lab.run(spec(LOGISTIC, datasets='"new-thyroid"')) == 0
    X, y = load_embedded("new-thyroid")
    task = lab.tasks[0]
    folds = task.dataset.rows.folds(3, task.work.split_seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(215))
    for (train, test), run in zip(folds, lab.numbers().itertuples(), strict=True):
        assert sorted(y[test].value_counts())[::2] == [10, 50]  # a third of 30 and of 150
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X.iloc[train], y[train])
        assert run.train_score == pytest.approx(model.score(X.iloc[train], y[train]))
        assert run.test_score == pytest.approx(model.score(X.iloc[test], y[test]))
        balanced = balanced_accuracy_score(y[test], model.predict(X.iloc[test]))
        assert run.test_balanced_accuracy == pytest.approx(balanced)
        assert (run.n_train, run.n_test) == (len(train), len(test))


def test_folds_are_shared_and_repeats_differ(lab):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    assert lab.run(spec(GUESS, LOGISTIC, top="repeats = 2")) == 0
    assert len({task.work.split_seed for task in lab.tasks}) == 2
    runs = lab.numbers()
    assert runs["seed"].is_unique
    by_repeat = runs.groupby("repeat")["test_score"].agg(list)
    assert by_repeat[0] != by_repeat[1]
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_adding_a_method_a_set_or_a_repeat_computes_only_what_is_new(lab):
    lab.run(spec(GUESS, top="folds = 2"))
    before = lab.numbers()
    larger = spec(LOGISTIC, GUESS, datasets='"wine", "iris"', top="folds = 2\nrepeats = 2")
    lab.run(larger)
    assert len(lab.tasks) == 16 - 2
    lab.run(larger, out="fresh")
    pd.testing.assert_frame_equal(lab.numbers(), lab.numbers("fresh"))
    same = lab.numbers("fresh").query(
        "dataset == 'iris' & method == 'DummyClassifier' & repeat < 1"
    )
    pd.testing.assert_frame_equal(same.reset_index(drop=True), before)


def test_fhmin_and_cascade_follow_pspunn_on_the_same_fold(lab):
    assert lab.run(spec(FHMIN, '"cascade"', PSPUNN)) == 0
    runs = lab.results.runs.set_index(["method", "fold"])
    assert list(runs.loc["pso-fhmin", "n_hidden"]) == list(runs.loc["pspunn", "n_hidden"].clip(1))
    stops = {
        task.work.fold: task.work.params["target_accuracy"]
        for task in lab.tasks
        if "target_accuracy" in task.work.params
    }
    assert stops == runs.loc["pspunn", "train_score"].to_dict()
    assert "max_hidden" not in lab.results.methods[0].params
    assert len(lab.results.histories["iris", "pspunn", 0, 2]) == 3


def test_an_unlisted_pspunn_is_fitted_with_its_defaults_and_gets_no_rows(lab, monkeypatch):
    fit, seen = PSPUNNClassifier.fit, []

    def brief_fit(self, X, y):
        if self.learn_structure:
            seen.append(self.max_hidden)
        return fit(self.set_params(max_iter=2, backend="numpy"), X, y)

    monkeypatch.setattr(PSPUNNClassifier, "fit", brief_fit)
    assert lab.run(spec(FHMIN)) == 0
    assert seen == [40] * 3
    alone = lab.numbers()
    assert set(alone["method"]) == {"pso-fhmin"}
    lab.run(spec(FHMIN, '"pspunn"'))
    assert not lab.tasks
    pd.testing.assert_frame_equal(lab.numbers().head(3), alone)


def test_a_size_in_the_spec_needs_no_pspunn(lab):
    lab.run(spec(FHMIN.replace(QUICK, f"{QUICK}, max_hidden = 2")))
    assert len(lab.tasks) == 3
    assert list(lab.numbers()["n_hidden"]) == [2, 2, 2]


def test_a_failure_is_reported_passed_on_and_tried_again(lab, monkeypatch):
    def fail(self, X, y):
        raise ArithmeticError("no\nluck")

    text = spec(PSPUNN, FHMIN, GUESS)
    with monkeypatch.context() as patch:
        patch.setattr(PSPUNNClassifier, "fit", fail)
        assert lab.run(text) == 1
    assert "pspunn on iris, repeat 0, fold 0 and 2 more: ArithmeticError: no luck" in lab.stderr
    runs = lab.numbers().set_index("method")
    assert set(runs.loc["pso-fhmin", "error"]) == {
        "PSPUNN failed on this fold: ArithmeticError: no luck"
    }
    assert list(runs["test_score"].notna()) == [False] * 6 + [True] * 3
    assert lab.run(text) == 0
    assert len(lab.tasks) == 6


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_score_that_overflows_is_a_failure(lab):
    huge = 'params = { strategy = "constant", constant = 1e200 }'
    method = f'{{ estimator = "sklearn.dummy.DummyRegressor", {huge} }}'
    assert lab.run(spec(method, datasets='{ embedded = "iris", target = 1 }')) == 1
    assert "too large to be scored" in lab.stderr
    assert not lab.stored()


def test_no_test_row_influences_scaling_or_size(lab):
    X, y = load_embedded("iris")
    text = spec(PSPUNN, FHMIN, '"cascade"', LOGISTIC, datasets='{ path = "d.csv", target = "y" }')
    X.assign(y=y).to_csv("d.csv", index=False)
    lab.run(text)
    before = lab.numbers().query("fold == 0")
    _, test = lab.tasks[0].dataset.rows.folds(3, lab.tasks[0].work.split_seed)[0]
    X.iloc[test] = 1000 - X.iloc[test] * 77
    X.iloc[test[0], 0] = np.nan
    X.assign(y=y).to_csv("d.csv", index=False)
    lab.run(text)
    after = lab.numbers().query("fold == 0")
    trained = ["n_hidden", "n_exponents", "train_score"]
    pd.testing.assert_frame_equal(after[trained], before[trained])
    assert (after["test_score"] < before["test_score"]).all()


def test_a_grid_gives_a_method_for_each_point(lab):
    grid = 'grid = { k = [1, 2.5], error = ["mse", "log_mse"] }'
    small = f"{QUICK}, max_hidden = 2"
    entry = f'{{ name = "g", method = "pspunn", params = {{ {small} }}, {grid}, repeats = 1 }}'
    assert lab.run(spec(entry, GUESS, top="repeats = 2\nfolds = 2")) == 0
    last = lab.results.methods[3]
    assert (last.name, last.grid_name) == ("g (k=2.5, error=log_mse)", "g")
    assert last.grid_point == {"k": 2.5, "error": "log_mse"}
    assert list(lab.numbers().groupby("method", sort=False).size()) == [2, 2, 2, 2, 4]
    assert len(lab.results.histories) == 8  # for the curves

    # A grid that grows past the main tables sheds its histories, and keeps its fits.
    assert lab.run(spec(entry.replace("2.5]", "2.5, 3, 4]"), top="folds = 2")) == 0
    assert len(lab.tasks) == 8
    assert not lab.results.histories


def test_the_longest_fits_start_first(lab):
    fhmax = f'{{ method = "pso-fhmax", params = {{ {QUICK} }} }}'
    lab.run(spec(PSPUNN, fhmax, datasets='"iris", "wine"', top="folds = 2"))
    first = lab.tasks[0]
    assert (first.dataset.summary.name, first.work.params["learn_structure"]) == ("wine", False)


def test_mixed_tasks_text_and_gaps(lab):
    lines = [f"{i / 7},{'rgb'[i % 3]},{i / 7 + 9 * (i % 3 == 1)}" for i in range(60)]
    lines[30] = lines[30][lines[30].index(",") :]
    lab.write("d.csv", "\n".join(["x,colour,y", *lines]))
    assert lab.run(spec(GUESS, RIDGE, datasets='"iris", { path = "d.csv", target = "y" }')) == 0
    runs = lab.numbers()
    assert runs.groupby("dataset")["method"].agg(set).to_dict() == {
        "iris": {"DummyClassifier"},
        "d": {"Ridge"},
    }
    assert (runs.query("dataset == 'd'")["test_score"] > 0.98).all()
    assert "d: This is a regression task, so it is run without DummyClassifier." in lab.stderr


def test_a_class_too_rare_for_the_folds_gives_a_warning_and_a_finished_run(lab):
    lab.write("d.csv", "x,y\n" + "".join(f"{i}.5,{y}\n" for i, y in enumerate("0001112")))
    text = spec(PSPUNN, LOGISTIC, datasets='{ path = "d.csv", target = "y" }')
    assert lab.run(text) == 0
    assert "some folds lack the classes with under 3 rows: '2'" in lab.stderr
    assert lab.numbers()["test_score"].notna().sum() == 6
    lab.write("d.csv", "x,y\n" + "".join(f"{i}.5,a\n" for i in range(9)))
    assert lab.run(text) == 1
    assert "one class" in lab.stderr or "one value" in lab.stderr


def test_class_weights_are_given_by_label(lab):
    X, y = load_embedded("iris")
    X.assign(y=np.where(y == y.iloc[-1], "a", "b")).to_csv("d.csv", index=False)
    weighted = LOGISTIC.replace(" }", ", params = { class_weight = { a = 1e-9, b = 1 } } }")
    assert lab.run(spec(weighted, datasets='{ path = "d.csv", target = "y" }')) == 0
    assert lab.numbers()["test_score"].mean() == pytest.approx(2 / 3)


def test_runs_csv_keeps_text_as_text(lab):
    lab.run(spec(GUESS.replace("{", '{ name = "=1+1, \\"x\\"",', 1)))
    runs = pd.read_csv("out/runs.csv")
    assert tuple(runs.columns) == RUN_COLUMNS
    assert set(runs["method"]) == {'\'=1+1, "x"'}


def test_the_discrete_problem_is_stored_like_a_fit(lab):
    text = spec(GUESS, top="[discrete]\nruns = 2\niterations = 3\nvelocity_limits = [2]")
    lab.run(text)
    first = lab.results.discrete
    assert len(first) == 2 * 3 * 2
    lab.run(text)
    assert not lab.tasks
    pd.testing.assert_frame_equal(lab.results.discrete, first)
    assert socket.gethostname() not in lab.results.environment.values()


def test_compiling_is_left_out_of_fit_seconds(monkeypatch):
    class Compiling(DummyClassifier):
        def fit(self, X, y):
            numba.njit(lambda: 1)()
            return super().fit(X, y)

    # With a clock that stands still, all that is left is the time taken off.
    monkeypatch.setattr(fitting, "time", type(time)("time"))
    fitting.time.process_time, fitting.time.thread_time = lambda: 0.0, time.perf_counter
    rows = DatasetRows(pd.DataFrame({"x": np.arange(6.0)}), np.arange(6) % 2, ("a", "b"))
    plain, compiling = (
        FoldFit(estimator, {}, 0, 2, 0, 0, False).run(rows).measurements["fit_seconds"]
        for estimator in (DummyClassifier, Compiling)
    )
    assert compiling < plain == 0
