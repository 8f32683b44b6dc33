import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pspunn import InputError
from pspunn.study.plan import discrete_task, fit_task, load_study, planned_runs, prepare_study
from pspunn.study.presets import paper_study
from pspunn.study.spec import parse_spec

EXPERIMENTS = Path(__file__).parents[3] / "experiments"
PLANTS = "height,width,species\n" + "".join(f"{i}.5,{i % 5}.1,{'ab'[i % 2]}\n" for i in range(12))
FOREST = "sklearn.ensemble.RandomForestClassifier"
HALF_WRITTEN = """
from sklearn.base import BaseEstimator, ClassifierMixin

class NoFit(ClassifierMixin, BaseEstimator):
    pass

class NoPredict(NoFit):
    def fit(self, X, y):
        return self
"""


def spec(datasets='"iris"', methods='"pspunn"', top=""):
    return f"datasets = [{datasets}]\nmethods = [{methods}]\n{top}\n"


def methods(entry):
    return spec(methods=f"{{ {entry} }}")


def datasets(entry):
    return spec(datasets=f"{{ {entry} }}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spec(top="repeat = 2"), "no key 'repeat'. Did you mean 'repeats'?"),
        ('dataset = ["iris"]\nmethods = ["pspunn"]', "Did you mean 'datasets'?"),
        ('datasets = ["iris"]', "The key 'methods' is missing."),
        (spec(top="folds = 1"), "folds: This should be greater than or equal to 2. Got 1."),
        (spec(top='folds = "3"'), "folds: This should be a whole number. Got '3'."),
        (spec(top="repeats = true"), "repeats: This should be a whole number."),
        (spec(top="folds = 51"), "No class has the 51 rows"),
        (spec(top="repeats = 40000"), "Too many fits: 120,000"),
        (spec(top='report = ["claim"]'), "Did you mean 'claims'?"),
        (spec(top="[discrete]\nrun = 3"), "discrete: There is no key 'run'. Did you mean 'runs'?"),
        (spec(top="[discrete]\nseed = 3"), "It belongs at the top"),
        (spec(top="[discrete]\nruns = 99999"), "Too many iterations"),
        (spec(top="seed = "), "not valid TOML"),
        (spec(top="seed =\xa01"), r"(at line 3, column 7). The line is 'seed =\xa01'."),
        (spec(datasets=""), "datasets: This should not be empty."),
        (spec(datasets='"irs"'), "Did you mean 'iris'?"),
        (spec(datasets='"plants.csv"'), 'Give a file as { path = "plants.csv"'),
        (spec(datasets='"iris", "iris"'), "2 data sets are named 'iris'"),
        (datasets('path = "plants.csv"'), "needs the key 'target'"),
        (datasets('path = "plants.csv", target = 1.5'), "target: This should be a name in quotes"),
        (datasets('path = "plant.csv", target = "species"'), "Did you mean 'plants.csv'?"),
        (datasets('path = "plants.csv", target = "specie"'), "Did you mean 'species'?"),
        (datasets('path = "plants.csv", target = 3, drop = "widht"'), "Did you mean 'width'?"),
        (datasets('path = "plants.csv", target = 3, task = "regresion"'), "mean 'regression'?"),
        (datasets('path = "plants.csv", target = 3, uci = 1'), "exactly one of the keys"),
        (datasets(r'path = "data\new.csv", target = 3'), "with / between folders"),
        (datasets('uci = 53, decimal = ","'), "applies only to a file"),
        (spec(methods='"pspun"'), "Did you mean 'pspunn'?"),
        (spec(methods=f'"{FOREST}"'), "Write { estimator ="),
        (spec(methods='"cascade", "cascade"'), "2 methods are named 'cascade'"),
        (methods('name = "pspunn", method = "cascade"'), "belongs to one of our methods"),
        (methods('method = "pspunn", param = {}'), "Did you mean 'params'?"),
        (methods('method = "pspunn", params = { max_hiden = 2 }'), "Did you mean 'max_hidden'?"),
        (methods('method = "pspunn", params = { max_hidden = 0 }'), "'max_hidden' parameter"),
        (methods('method = "pspunn", grid = { error = ["mse", "logmse"] }'), "'log_mse'"),
        (methods('method = "pspunn", grid = { k = 2 }'), "grid, k: This should be a list"),
        (methods('method = "pspunn", grid = { k = [2, 2] }'), "named 'pspunn (k=2)'"),
        (methods('method = "pspunn", grid = { k = [1] }, params = { k = 1 }'), "in both"),
        (methods('method = "product-unit", params = { class_weight = { x = 2 } }'), "not a class"),
        (methods(f'estimator = "{FOREST}", params = {{ n_estimator = 1 }}'), "'n_estimators'?"),
        (methods(f'estimator = "{FOREST}", params = {{ n_estimators = 0 }}'), "'n_estimators' p"),
        (methods('estimator = "sklearn.ensemble.RandomForestClasifier"'), "ForestClassifier'?"),
        (methods('estimator = "sklearn.ensembel.X"'), "Did you mean 'sklearn.ensemble'?"),
        (methods('estimator = "RandomForest"'), "not the full import path"),
        (methods('estimator = "sklearn.SVC"'), "Give the full import path"),
        (methods('method = "pspunn", k = 1'), "goes in params = { k = ... }"),
        (methods('estimator = "half.NoFit"'), "NoFit has no method 'fit'"),
        (methods('estimator = "half.NoPredict"'), "NoPredict has no method 'predict'"),
        (methods('estimator = "sklearn.cluster.KMeans"'), "neither a classifier nor a regressor"),
        (methods('estimator = "sklearn.ensemble.VotingClassifier"'), "'estimators'"),
    ],
)
def test_a_mistake_gets_one_line_before_any_fit(lab, text, message):
    lab.write("plants.csv", PLANTS)
    lab.write("half.py", HALF_WRITTEN)
    assert lab.run(text) == 1
    [line] = lab.stderr.splitlines()
    assert message in line
    assert "spec.toml" in line
    assert not (lab.folder / "out").exists()


def test_all_mistakes_are_reported_together(lab):
    assert (
        lab.run(spec('"irs", "wine"', '"pspun", { method = "cascade", params = { a = 1 } }')) == 1
    )
    assert len(lab.stderr.splitlines()) == 3


def test_a_method_or_a_set_with_nothing_to_do_is_an_error(lab):
    assert lab.run(methods('estimator = "sklearn.linear_model.Ridge"')) == 1
    assert "method 'Ridge': It does only regression" in lab.stderr
    assert "data set 'iris': Its task is classification" in lab.stderr


@pytest.mark.parametrize(
    "entry",
    [
        'estimator = "os.mkdir", params = { path = "called" }',
        'estimator = "logging.FileHandler", params = { filename = "called" }',
    ],
)
def test_what_is_not_an_estimator_class_is_never_called(lab, entry):
    assert lab.run(methods(entry)) == 1
    assert "not a scikit-learn estimator class" in lab.stderr
    assert not (lab.folder / "called").exists()


def test_a_missing_spec_gets_the_nearest_name(lab):
    lab.write("study.toml", spec())
    assert lab.command("run", "stdy.toml") == 1
    assert "Did you mean 'study.toml'?" in lab.stderr


def test_a_spec_from_notepad_finds_files_beside_itself(lab):
    lab.write("study/data/plants.csv", PLANTS)
    text = datasets('path = "data/plants.csv", target = "species", name = "Blüten"')
    (lab.folder / "study/a.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert lab.command("run", "study/a.toml", "--check") == 0
    assert lab.stdout.split()[-6:] == ["Blüten", "classification", "12", "2", "pspunn", "3"]
    assert not (lab.folder / "results").exists()


@pytest.mark.parametrize("drop", ['"width"', '["width"]', "2", "[2]"])
def test_a_column_is_given_by_name_or_position(lab, drop):
    lab.write("plants.csv", PLANTS)
    path = lab.write("a.toml", datasets(f'path = "plants.csv", target = 3, drop = {drop}'))
    assert list(load_study(path).datasets[0].rows.X) == ["height"]


def test_no_two_methods_share_a_label(lab):
    path = lab.write("a.toml", spec(methods='"pspunn", { name = "PSPUNN", method = "pspunn" }'))
    labels = [entrant.summary.label for entrant in load_study(path).entrants]
    assert labels == ["PSPUNN (pspunn)", "PSPUNN"]


def test_advice_on_a_table_names_keys_in_a_spec_and_options_in_compare(lab):
    lab.write("d.csv", "id,x,y\n" + "".join(f"{i},{i % 3}.5,{'ab'[i % 2]}\n" for i in range(30)))
    assert lab.run(datasets('path = "d.csv", target = "y"'), "--check") == 0
    assert "'number'" in lab.stderr
    assert "--" not in lab.stderr
    assert lab.command("compare", "d.csv", "--target", "y", "--task", "regresion") == 1
    assert lab.stderr == "Error: --task: 'regresion' is unknown. Did you mean 'regression'?\n"


def test_the_replication_starts_with_the_fits_that_reproduce_runs():
    def settings_by_run(study):
        return {
            str(run): (fit.estimator(**fit.params).get_params(), fit.seed, fit.split_seed)
            for run in planned_runs(study)
            for fit in [fit_task(study, run, {}).work]
        }

    paper, replication = paper_study(), load_study(EXPERIMENTS / "replication.toml")
    first, second = settings_by_run(paper), settings_by_run(replication)
    assert len(first) == 6 * 4 * 3
    assert first == {name: second[name] for name in first}
    with_controls = vars(discrete_task(paper.spec).work) | {"controls": True}
    assert with_controls == vars(discrete_task(replication.spec).work)


SOUND = b"""
title = "T"
folds = 2
report = ["paper"]
datasets = ["iris", { path = "p.csv", target = "species", drop = ["width"], decimal = "." }]
methods = [
  { method = "pspunn", params = { max_hidden = 3 }, grid = { k = [1, 2] }, repeats = 2 },
  { name = "n", estimator = "sklearn.dummy.DummyClassifier", params = { strategy = "prior" } },
]
[discrete]
velocity_limits = [1, 2.5]
"""
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "p.csv").write_text(PLANTS)
    return folder


def loads_or_is_refused_in_one_line(load):
    try:
        return load() is not None
    except InputError as error:
        return len(str(error).splitlines()) == 1


@given(start=st.integers(0, len(SOUND)), cut=st.integers(0, 6), patch=st.binary(max_size=2))
def test_damaged_bytes_give_our_own_error(folder, start, cut, patch):
    path = folder / "spec.toml"
    path.write_bytes(SOUND[:start] + patch + SOUND[start + cut :])
    assert loads_or_is_refused_in_one_line(lambda: load_study(path))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@given(data=st.data(), value=VALUES)
def test_a_wrong_value_anywhere_gives_our_own_error(folder, data, value):
    content = tomllib.loads(SOUND.decode())
    choices = list(places(content))
    parent, key = choices[data.draw(st.integers(0, len(choices) - 1))]
    parent[key] = value
    assert loads_or_is_refused_in_one_line(lambda: prepare_study(parse_spec(content), folder, "T"))
