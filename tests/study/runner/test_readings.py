import re
from pathlib import Path

import pandas as pd
import pytest

from pspunn import load_results
from pspunn.study.plan import prepare_study
from pspunn.study.spec import read_spec

EXPERIMENTS = Path(__file__).parents[3] / "experiments"
SPEC = """
    folds = 2
    report = ["claims"]
    datasets = ["iris", { embedded = "iris", shuffle_labels = true, methods = ["pspunn"] }]
    methods = [
      { method = "cascade", params = { max_hidden = 2, max_epochs = 5 } },
      { method = "pspunn", params = { max_hidden = 3, max_iter = 3, k = 0 } },
      { method = "pso-fhmax", params = { max_hidden = 3, max_iter = 3 } },
      { method = "pso-fhmin", params = { max_iter = 3 } },
    ]
    [readings]
    max_hidden = [3, 12]
    scaling = ["paper"]
"""


def test_a_reading_refits_what_it_changes_and_rivals_follow_its_own_pspunn(lab):
    assert lab.run(SPEC) == 0
    runs = lab.numbers()
    assert set(runs.query("dataset == 'iris-shuffled'").method) == {"pspunn"}
    sizes = runs.query("dataset == 'iris'").groupby("method").n_hidden.agg(list).to_dict()
    assert len(sizes) == 2 + 2 + 2 + 4
    assert sizes["pso-fhmax [max_hidden=12]"] == [12, 12]
    assert sizes["pso-fhmin [max_hidden=12]"] == sizes["pspunn [max_hidden=12]"] != sizes["pspunn"]

    fits = [task.work.params for task in lab.tasks if task.work.params.get("scaling") == "paper"]
    leaders = runs.query("dataset == 'iris' and method.str.startswith('pspunn')").train_score
    assert sorted(fit["target_accuracy"] for fit in fits) == pytest.approx(sorted(leaders))
    assert {fit["max_hidden"] for fit in fits} == {2}  # Nmax is not Cascade-Correlation's cap
    assert load_results("out").methods[-1].reading == {"max_hidden": 12}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["paper"]', '["papers"]', "readings: The 'scaling' parameter"),
        ('method = "pspunn",', 'method = "pspunn", name = "p",', "needs the method 'pspunn'"),
        ('method = "cascade",', 'method = "cascade", name = "c",', "has the parameter 'scaling'"),
        ('methods = ["pspunn"]', 'methods = ["pspun"]', "Did you mean 'pspunn'?"),
        ('["claims"]', "[]", 'needs report = ["claims"]'),
        ("max_hidden = 3, max_iter = 3 }", "max_iter = 3 }", "give it one value for all methods"),
        ("k = 0 }", "k = 0 }, per_dataset = { iris = { max_hidden = 5 } }", "give it one value"),
        ("scaling =", "scalling =", "Did you mean 'scaling'?"),
    ],
)
def test_a_mistake_is_named(lab, old, new, message):
    assert lab.run(SPEC.replace(old, new)) == 1
    assert message in lab.stderr


@pytest.mark.parametrize("name", ["replication", "extended", "trainers"])
def test_the_committed_experiments_are_sound_and_have_their_results(lab, name):
    spec = read_spec(EXPERIMENTS / f"{name}.toml")
    offline = [entry for entry in spec.datasets if entry.uci is None]
    methods = [entry.model_copy(update={"per_dataset": {}}) for entry in spec.methods]
    spec = spec.model_copy(update={"datasets": offline, "methods": methods})
    planned = {entrant.summary.name for entrant in prepare_study(spec, EXPERIMENTS, name).entrants}
    runs = pd.read_csv(EXPERIMENTS.parent / "results" / name / "runs.csv")
    assert set(runs["method"]) == planned
    assert runs["error"].isna().all()


@pytest.mark.slow
def test_the_how_to_leads_from_an_optimiser_to_a_figure_and_a_table(lab):
    page = (EXPERIMENTS.parent / "docs/add-a-method.md").read_text("utf-8")
    ours, spec, libraries = re.findall(r"```(?:python|toml)\n(.*?)```", page, re.S)[:3]
    lab.write("ideas.py", ours + libraries)
    more = '{ method = "pspunn", params = { optimizer = "ideas:scipy_de" } },\n]'
    spec = spec.replace("\n]", more).replace("repeats = 5", "folds = 2").replace(', "wine"', "")
    spec = spec.replace("params = {", 'params = { max_iter = 6, fitness = "ideas:log_fitness",')
    assert lab.run(spec, report=True) == 0
    assert "Climber & " in Path("out/tables/fitness.tex").read_text("utf-8")
    last = pd.read_csv("out/figures/curves.csv").groupby("method").evaluations.max()
    assert last.to_dict() == {"Swarm": 60, "Climber": 51, "pspunn": 60}


def test_curves_can_be_thinned_without_a_new_fit(lab):
    spec = 'datasets = ["iris"]\nmethods = [{ method = "pspunn", params = { max_iter = 17 } }]'
    lab.run(spec)
    lab.run(f"curve_points = 5\n{spec}")
    assert not lab.tasks
    assert load_results("out").curves.iteration.tolist() == [1, 2, 5, 10, 17] * 3
