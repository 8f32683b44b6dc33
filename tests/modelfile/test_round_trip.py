import copy
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from pspunn import InputError, PSOMLPClassifier, PSPUNNClassifier, limits, load_model, save_model
from pspunn.estimators.base import model_of
from pspunn.modelfile.schema import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|far outside|A limit|no value|a code)")

LATER = ("PSPUNNRegressor", "FormulaRegressor", "EPUNNClassifier")  # than version 1
FINITE = st.floats(allow_nan=False, allow_infinity=False)
X4 = np.array([[1.0], [2], [3], [4]])


@pytest.fixture(scope="session")
def reload(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"

    def save_and_load(model):
        save_model(model, path)
        return load_model(path)

    return save_and_load


@pytest.fixture(scope="session")
def loaded(fitted, reload):
    return {name: reload(model) for name, model in fitted.items()}


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def quick_swarm(**parameters):
    return PSPUNNClassifier(max_hidden=2, max_iter=1, n_particles=2, backend="numpy", **parameters)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_everything_fitted_comes_back(name, fitted, loaded, table):
    before, after = fitted[name], loaded[name]
    assert type(after) is type(before)
    assert after.get_params() == before.get_params()
    assert set(vars(before)) == set(vars(after))
    assert model_of(after).target == "yield"
    np.testing.assert_array_equal(answers(after, table[0]), answers(before, table[0]), strict=True)
    np.testing.assert_array_equal(after.predict(table[0]), before.predict(table[0]), strict=True)
    for attribute in ("history_", "front_"):
        if hasattr(before, attribute):
            frames = getattr(after, attribute), getattr(before, attribute)
            pd.testing.assert_frame_equal(*frames, check_exact=True)
    for attribute in ("fitness_", "error_", "penalty_", "empty_fitness_", "n_weights_"):
        assert getattr(after, attribute, None) == getattr(before, attribute, None)
    if hasattr(before, "formula"):
        assert after.formula() == before.formula()


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=15)
@given(rows=st.lists(st.tuples(FINITE, FINITE, st.just("red") | st.text()), min_size=1))
def test_any_finite_input_gives_the_same_output(name, fitted, loaded, rows):
    X = pd.DataFrame(rows, columns=fitted[name].feature_names_in_)
    if name.endswith("Classifier") or name.startswith("PSPUNN"):  # a formula may be undefined
        assert np.isfinite(answers(loaded[name], X)).all()
    np.testing.assert_array_equal(answers(loaded[name], X), answers(fitted[name], X))


@settings(max_examples=15)
@given(
    names=st.lists(st.text(), min_size=2, max_size=2, unique=True),
    words=st.lists(st.text(st.characters(min_codepoint=1)), min_size=2, max_size=2, unique=True),
    numbers=st.lists(st.floats(-1e150, 1e150), min_size=4, max_size=4),
)
def test_a_model_of_any_table_comes_back(reload, names, words, numbers):
    X = pd.DataFrame({names[0]: numbers, names[1]: pd.Series(words * 2, dtype=object)})
    model = quick_swarm(random_state=0).fit(X, np.array(words * 2, dtype=object))
    again = reload(model)
    assert again.formula() == model.formula()
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_any_point_of_the_front_can_be_selected_after_loading(fitted, reload, table):
    model = copy.deepcopy(fitted["ProductUnitRegressor"]).select(0)
    again = reload(model)
    assert again.front_["selected"].idxmax() == 0
    assert len(model.front_) > 1
    for point in model.front_.index:
        expected = model.select(point).predict(table[0])
        np.testing.assert_array_equal(again.select(point).predict(table[0]), expected)
    assert again.formula().startswith("yield =")


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array(["3", "None"], dtype=object),
        np.array(["温", "\udc80"]),
        np.array([False, True]),
        np.array([3, 10], dtype=np.int8),
        np.array([3, 2**64 - 1], dtype=np.uint64),
        np.array([-1, 2**62 + 1]),
        np.array([3, 10], dtype=np.float32),
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[ns]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_values_and_dtype(reload, labels):
    model = quick_swarm(random_state=0).fit(X4, labels.repeat(2))
    again = reload(model)
    np.testing.assert_array_equal(again.classes_, labels, strict=True)
    assert not hasattr(again, "feature_names_in_")


def test_parameters_come_back_as_plain_values(fitted, reload):
    model = copy.deepcopy(fitted["ProductUnitClassifier"]).set_params(
        class_weight={np.int64(3): np.float32(0.5), 10: 2, "10": 3},
        max_hidden=np.int32(5),
        verbose=np.False_,
        random_state=np.random.RandomState(0),
    )
    again = clone(reload(model))
    assert again.class_weight == {3: 0.5, 10: 2, "10": 3}
    assert (again.max_hidden, again.verbose, again.random_state) == (5, False, None)


def test_what_could_not_be_loaded_is_not_saved(fitted, model_file, monkeypatch):
    before = model_file.read_bytes()
    model = copy.deepcopy(fitted["PSOMLPClassifier"])
    with pytest.raises(NotFittedError):
        save_model(PSOMLPClassifier(), model_file)
    with pytest.raises(InputError, match="not a Pipeline"):
        save_model(make_pipeline(model), model_file)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_MODEL_BYTES", 500)
        with pytest.raises(InputError, match="the limit is 500"):
            save_model(model, model_file)
    with pytest.raises(InputError, match=r"cannot be saved.*n_hidden"):
        save_model(model.set_params(n_hidden=-1), model_file)
    assert model_file.read_bytes() == before
    assert list(model_file.parent.iterdir()) == [model_file]


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in LATER])
def test_version_1_files_predict_as_they_always_did(name, version_1):
    expected = json.loads((version_1 / "expected.json").read_text(encoding="utf-8"))
    model, X = load_model(version_1 / f"{name}.json"), pd.DataFrame(expected["rows"])
    assert type(model).__name__ == name
    for method, values in expected[name].items():
        result = getattr(model, method)(X)
        if result.dtype == float:
            np.testing.assert_allclose(result, values, rtol=1e-9, atol=1e-12, equal_nan=False)
        else:
            assert result.tolist() == values


@pytest.mark.parametrize("name", ["relative", "wave", "poisson", "bends", "swarm"])
def test_version_2_files_predict_as_they_always_did(name, version_1):
    folder = version_1.with_name("version-2")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    model, X = load_model(folder / f"{name}.json"), pd.DataFrame(expected["rows"])
    for method, values in expected[name].items():
        np.testing.assert_allclose(getattr(model, method)(X), values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ["found", "stated", "classes", "swarm"])
@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_version_3_files_predict_as_they_always_did(name, version_1):
    folder = version_1.with_name("version-3")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    model, X = load_model(folder / f"{name}.json"), pd.DataFrame(expected["rows"])
    for method, values in expected[name].items():
        if method == "summary":
            found = model.summary()[["estimate", "low", "high"]]
        else:
            found = getattr(model, method)(X)
        if method == "predict_interval":  # the last row's gap has since widened its interval
            (low, high), found, values = found[-1], found[:-1], values[:-1]
            assert low <= expected[name][method][-1][0] + 1e-9 < high
            assert high >= expected[name][method][-1][1]
        np.testing.assert_allclose(found, values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_loads(model_file, encoding):
    expected = load_model(model_file).formula()
    text = json.dumps(json.loads(model_file.read_bytes()), indent=4, sort_keys=True)
    model_file.write_text(text.replace(".0,", ","), encoding=encoding, newline="\r\n")
    assert load_model(model_file).formula() == expected
