"""Models with chosen or random networks, so that no test depends on what a search finds."""

import ctypes
import shutil
import sqlite3
import subprocess

import duckdb
import numpy as np
import pandas as pd
import pytest

from pspunn import ProductUnitClassifier, ProductUnitRegressor, PSPUNNClassifier
from pspunn.estimators.base import keep_model, model_of
from pspunn.model.encoding import Encoding, TextColumn, category_text
from pspunn.model.fitted import Model
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling
from tests.export.cases import ODD_NAMES

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]


def python_module(model):
    namespace = {}
    exec(compile(model.formula("python").encode(), "model.py", "exec"), namespace)
    return namespace


def run_python(model, frame, _folder=None):
    module, rows = python_module(model), frame.to_dict("records")
    predictions = [module["predict"](row) for row in rows]
    if "CLASSES" not in module:
        return predictions, None
    shares = [module["predict_proba"](row) for row in rows]
    return predictions, [[share[label] for label in model.classes_] for share in shares]


def run_c(model, frame, folder):
    (folder / "model.c").write_text(model.formula("c") + "\n", encoding="utf-8")
    command = ["cc", *STRICT, "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "model.so"))
    is_text = [isinstance(column, TextColumn) for column in model_of(model).encoding.columns]
    fields = [(f"f{i}", ctypes.c_char_p if t else ctypes.c_double) for i, t in enumerate(is_text)]
    row_type = type("Row", (ctypes.Structure,), {"_fields_": fields})

    def cell(value, text):
        return value if not text else None if pd.isna(value) else category_text(value).encode()

    rows = [ctypes.byref(row_type(*map(cell, row, is_text))) for row in frame.to_numpy(object)]
    if not hasattr(model, "classes_"):
        library.pspunn_predict.restype = ctypes.c_double
        return [library.pspunn_predict(row) for row in rows], None
    library.pspunn_predict.restype = ctypes.c_char_p
    shares = np.empty((len(rows), len(model.classes_)))
    for row, share in zip(rows, shares, strict=True):
        library.pspunn_predict_proba(row, np.ctypeslib.as_ctypes(share))
    labels = [model.classes_[library.pspunn_predict_index(row)] for row in rows]
    assert [library.pspunn_predict(row).decode() for row in rows] == list(map(str, labels))
    return labels, shares


def _run_sql(connection, model, frame):
    columns = model_of(model).encoding.columns
    is_text = [isinstance(column, TextColumn) for column in columns]
    names = (column.name.replace('"', '""') for column in columns)
    fields = [f'"{n}" {"TEXT" if t else "DOUBLE"}' for n, t in zip(names, is_text, strict=True)]

    def cell(value, text):
        return None if pd.isna(value) else category_text(value) if text else float(value)

    rows = [(i, *map(cell, row, is_text)) for i, row in enumerate(frame.to_numpy(object))]
    connection.execute(f"CREATE TEMP TABLE t (place INTEGER, {', '.join(fields)})")
    marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
    connection.execute(f"INSERT INTO t VALUES {marks}", sum(rows, ()))
    labels = getattr(model, "classes_", [])[:1]
    results = ", ".join(model.formula("sql", probability=label) for label in [None, *labels])
    found = connection.execute(f"SELECT {results} FROM t ORDER BY place").fetchall()
    connection.close()
    return [row[0] for row in found], [row[1:] for row in found] if len(labels) else None


def run_sqlite(model, frame, _folder=None):
    return _run_sql(sqlite3.connect(":memory:"), model, frame)


def run_duckdb(model, frame, _folder=None):
    return _run_sql(duckdb.connect(config={"threads": 1}), model, frame)


@pytest.fixture(scope="session", params=[run_sqlite, run_duckdb])
def run_sql(request):
    return request.param


@pytest.fixture(scope="session", params=[run_python, run_c])
def run_export(request):
    """Return a function that runs a model's export on a table: predictions, and probabilities."""
    if request.param is run_c and not shutil.which("cc"):
        pytest.skip("no C compiler")
    return request.param


def _model(
    frame, exponents, weights, bias, *, labels=None, link="softmax", raw=False, capped=False
):
    """With `raw`, the bases are the columns themselves. Otherwise they span [1, 3]."""
    encoding = Encoding.fit(frame, list(frame.columns))
    inputs = encoding.expand(encoding.read(frame))
    scaling = Scaling.to_paper_range(inputs)
    if raw:
        zeros = np.zeros(inputs.shape[1])
        scaling = Scaling(scaling.low / 1e6, scaling.high * 1e6, zeros, zeros + 1, zeros)
    exponents = np.array(exponents, float).reshape(-1, inputs.shape[1])
    bias = np.array(bias, float, ndmin=1)
    logs = scaling.log_bases(inputs) @ exponents.T
    shifts = np.zeros(len(exponents)) if raw else logs.max(axis=0)
    caps = np.full(len(exponents), 0.0 if capped else MAX_LOG_VALUE)
    weights = np.array(weights, float).reshape(len(exponents), len(bias))
    network = ProductNetwork(scaling, exponents, shifts, caps, weights, bias)
    if labels is None:
        spread = float(np.std(network.outputs(inputs)))
        return keep_model(ProductUnitRegressor(), Model(encoding, network, target_std=spread))
    estimator = ProductUnitClassifier() if link == "softmax" else PSPUNNClassifier()
    return keep_model(estimator, Model(encoding, network, classes=np.array(labels), link=link))


def _random_model(seed, labels=None, link="softmax"):
    """Return a model of numbers on any scale, categories and gaps, and its training rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "mass": rng.uniform(1, 5, 40) * 10.0 ** rng.integers(-25, 25),
            "year": rng.normal(2000, 3, 40),
            "shift": np.where(np.arange(40) < 5, np.nan, rng.normal(size=40)),
            "colour": ["red", "green", "blue", None, "red"] * 8,
            "grade": pd.Categorical([1, 2, 3, 3] * 10),
            "fixed": 7.0,
        }
    )
    n_hidden, n_outputs = rng.integers(5), len(labels) if labels else 1
    exponents = rng.normal(size=(n_hidden, 12)) * rng.choice([1, 5, 80])
    exponents *= rng.random(exponents.shape) < 0.5
    weights = rng.normal(size=(n_hidden, n_outputs)) * (rng.random((n_hidden, n_outputs)) < 0.8)
    bias = rng.normal(size=n_outputs)
    return _model(frame, exponents, weights, bias, labels=labels, link=link, capped=True), frame


@pytest.fixture(scope="session")
def make_model():
    return _model


@pytest.fixture(scope="session")
def random_model():
    return _random_model


@pytest.fixture(scope="session")
def odd_model():
    """Return a classifier whose columns, categories and labels have odd names, and its rows."""
    rng = np.random.default_rng(0)
    n = len(ODD_NAMES)
    frame = pd.DataFrame(rng.uniform(1, 3, (n, n)), columns=ODD_NAMES)
    frame['"kind"*/'] = ODD_NAMES
    exponents, weights = rng.normal(size=(2, 2 * n)) / 3, rng.normal(size=(2, n))
    return _model(frame, exponents, weights, rng.normal(size=n) / 9, labels=ODD_NAMES), frame
