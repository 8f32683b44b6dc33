import io
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

from pspunn import (
    CascadeCorrelationClassifier,
    ProductUnitClassifier,
    ProductUnitRegressor,
    PSPUNNClassifier,
    PSPUNNRegressor,
)
from pspunn.data.embedded import load_embedded

SPEC = 'datasets = ["iris"]\nmethods = [{ estimator = "sklearn.dummy.DummyClassifier" }]'
PAPER_METHODS = ["pspunn", "pso-fhmax", "pso-fhmin", "cascade"]


@pytest.fixture
def brief_searches(monkeypatch):
    """Cut the searches short: these tests are about the commands."""
    swarm, learner = {"max_iter": 2, "n_particles": 2, "backend": "numpy"}, {"max_hidden": 1}
    for estimator, params in {
        PSPUNNClassifier: swarm,
        PSPUNNRegressor: swarm,
        ProductUnitClassifier: learner,
        ProductUnitRegressor: learner,
        CascadeCorrelationClassifier: {"max_hidden": 0},
        RandomForestRegressor: {"n_estimators": 2},
    }.items():

        def brief(self, X, y, fit=estimator.fit, params=params):
            return fit(self.set_params(**params), X, y)

        monkeypatch.setattr(estimator, "fit", brief)


def test_run_writes_its_folder_and_prints_the_tables(lab):
    assert lab.command("run", lab.write("studies/first.toml", SPEC), report=True) == 0
    written = {path.name for path in Path("results/first").iterdir()}
    assert written >= {".runs", "runs.csv", "report.md", "tables", "figures"}
    assert "DummyClassifier" in lab.stdout
    assert str(lab.folder) not in Path("results/first/report.md").read_text()


def test_reproduce_runs_the_papers_protocol(lab, brief_searches, monkeypatch):
    monkeypatch.setattr(
        "pspunn.study.datasets.load_embedded",
        lambda name: tuple(part.iloc[::5] for part in load_embedded("iris")),
    )
    monkeypatch.setattr(
        "pspunn.study.fitting.compare_optimisers", lambda **given: pd.DataFrame(given)
    )
    assert lab.command("reproduce") == 0
    runs = lab.numbers("results/paper")
    assert list(runs["method"].unique()) == [*PAPER_METHODS, "linear", "majority"]
    assert list(runs["dataset"].unique()) == ["iris", "wine", "new-thyroid", "page-blocks"]
    assert lab.results.sections == ["paper", "claims"]
    assert set(lab.results.discrete["runs"]) == {200}


@pytest.mark.parametrize(
    ("options", "methods"),
    [
        (["--target", "kind"], [*PAPER_METHODS, "product-unit", "Logistic regression"]),
        (
            ["--target", 1, "--task", "Regression"],
            ["product-unit", "pspunn", "Linear regression", "Random forest"],
        ),
    ],
)
@pytest.mark.slow
def test_compare_needs_no_spec(lab, brief_searches, options, methods):
    X, y = load_embedded("iris")
    X.assign(kind=y, id=range(150)).iloc[::3].to_csv(
        "plants.csv", index=False, sep=";", decimal=","
    )
    assert lab.command("compare", "plants.csv", *options, "--drop", "id", "--folds", 2) == 0
    assert list(lab.numbers("results/plants")["method"].unique()) == [*methods, "majority"]
    assert lab.results.datasets[0].n_features == 4


@pytest.mark.parametrize("options", [("--jobs", 0), ("--jobs", 2, "--scheduler", "unused")])
def test_senseless_jobs_are_refused(lab, options):
    assert lab.run(SPEC, *options) == 1
    assert lab.stderr.startswith("Error: --jobs")


def test_a_closed_pipe_loses_nothing(lab, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError(32, "Broken pipe")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Closed())
        patch.setattr(sys, "stderr", Closed())
        lab.run(SPEC)
    assert lab.numbers()["test_score"].notna().sum() == 3
    assert len(lab.results.runs) == 3  # the report was written too
