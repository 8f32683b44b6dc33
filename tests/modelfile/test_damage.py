import json
import pickle
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pspunn import InputError, limits, load_model
from pspunn.estimators.base import model_of
from pspunn.modelfile.schema import ESTIMATORS

REMOVED = object()
JUNK = [
    REMOVED,
    None,
    True,
    "x",
    "\udc80",
    0,
    -1,
    1e-320,
    1e9,
    1e200,
    -1e308,
    10**400,
    np.nan,
    [],
    {},
]


def edited(path, place, value):
    fields = json.loads(path.read_bytes())
    parent = reduce(getitem, place[:-1], fields)
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return json.dumps(fields)


def places(node, above=()):
    children = node.items() if isinstance(node, dict) else enumerate(node[:2])
    for key, child in children:
        yield (*above, key)
        if isinstance(child, dict | list):
            yield from places(child, (*above, key))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 999, "version 999.*Upgrade pspunn"),
        (["version"], "1", "version"),
        (["estimator"], "save_model", "no estimator 'save_model'"),
        (["estimator"], "PSOMLPClassifier", "wrong kind"),
        (["parameters", "surprise"], 1, "no parameter"),
        (["parameters", "max_hidden"], -1, "max_hidden"),
        (["columns", 0, "low"], 1e9, "low <= fill"),
        (["columns", 1, "name"], "mass", "one name"),
        (["columns", 2, "fill"], "mauve", "fill among them"),
        (["classes"], REMOVED, "classes is missing"),
        (["classes", "dtype"], "int8", "dtype int8"),
        (["classes", "dtype"], "V2000000000", "classes.dtype"),
        (["classes", "labels", 0], REMOVED, "weights must hold"),
        (["network", "exponents", 0, 0], REMOVED, "exponents must hold"),
        (["network", "weights", 0, 0], np.nan, "weights.0.0.*finite"),
        (["network", "weights", 0, 0], 1e300, "too large"),
        (["network", "scale", 0], 0, "positive"),
        (["network", "offset", 0], -1, "positive"),
        (["network", "log_caps", 0], 1000, "log_caps"),
        (["history", "iteration", 0], REMOVED, "one length"),
        (["surprise"], 1, "surprise"),
    ],
)
def test_a_fault_is_named(model_file, place, value, message):
    model_file.write_text(edited(model_file, place, value))
    with pytest.raises(InputError, match=f"model.json.*{message}"):
        load_model(model_file)


@pytest.mark.parametrize(
    "data",
    [b"", b"a,b\n1,2\n", b"[]", b'{"format": []}', b"[" * 100_000, b"9" * 9000, pickle.dumps({})],
    ids=["empty", "CSV", "list", "other JSON", "deep", "long number", "pickle"],
)
def test_a_foreign_file_is_refused(model_file, data):
    model_file.write_bytes(data)
    with pytest.raises(InputError, match="not a pspunn model file"):
        load_model(model_file)


def test_a_truncated_file_is_refused(model_file):
    data = model_file.read_bytes().rstrip()
    for length in [*range(40, len(data), 97), len(data) - 1]:
        model_file.write_bytes(data[:length])
        with pytest.raises(InputError, match="cut short"):
            load_model(model_file)


def test_a_file_past_the_limit_is_refused(model_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", model_file.stat().st_size - 1)
    with pytest.raises(InputError, match="too large"):
        load_model(model_file)


@pytest.mark.filterwarnings("ignore:.*(unseen|far outside|A limit|feature names)")
@settings(max_examples=300)
@given(
    name=st.sampled_from(
        sorted(ESTIMATORS.keys() - {"PSPUNNRegressor", "FormulaRegressor", "EPUNNClassifier"})
    ),
    value=st.sampled_from(JUNK),
    data=st.data(),
)
def test_any_change_is_refused_or_leaves_a_working_model(
    version_1, tmp_path_factory, name, value, data
):
    original, path = version_1 / f"{name}.json", tmp_path_factory.getbasetemp() / "changed.json"
    place = data.draw(st.sampled_from(list(places(json.loads(original.read_bytes())))))
    path.write_text(edited(original, place, value))
    with suppress(InputError):
        model = load_model(path)
        rows = [[2.0, 0.5, "red"], [1.7e308, -1.7e308, None], [0, np.nan, "new"]]
        names = pd.Index([column.name for column in model_of(model).encoding.columns], dtype=object)
        X = pd.DataFrame(rows, columns=names)
        assert np.isfinite(getattr(model, "predict_proba", model.predict)(X)).all()
        if hasattr(model, "formula"):
            assert "nan" not in model.formula()


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(name=st.sampled_from(["found", "stated"]), value=st.sampled_from(JUNK), data=st.data())
def test_any_change_to_a_formula_is_refused_or_leaves_one_that_prints(
    version_1, tmp_path_factory, name, value, data
):
    original = version_1.with_name("version-3") / f"{name}.json"
    path = tmp_path_factory.getbasetemp() / "changed.json"
    place = data.draw(st.sampled_from(list(places(json.loads(original.read_bytes())))))
    path.write_text(edited(original, place, value))
    with suppress(InputError):
        model = load_model(path)
        assert " = " in model.formula()
        assert model.formula("sql")
