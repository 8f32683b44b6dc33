"""The work that `benchmarks.load` measures. Each job runs in a process of its own.

``python -m benchmarks.load_jobs JOB ARGUMENT...`` prints the job's result as JSON.
"""

import json
import pickle
import sys
import time
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pspunn
from pspunn import limits

MODELS: dict[str, Callable[[], Any]] = {
    "logistic regression": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "linear regression": lambda: make_pipeline(StandardScaler(), LinearRegression()),
    "ProductUnitClassifier": lambda: pspunn.ProductUnitClassifier(random_state=0),
    "ProductUnitRegressor": lambda: pspunn.ProductUnitRegressor(random_state=0),
    "PSPUNNClassifier": lambda: pspunn.PSPUNNClassifier(max_iter=5, random_state=0),
}


def _table(n_rows: int, n_columns: int, numeric: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 5, (n_rows, n_columns))
    a, b, c, d, e = values[:, :5].T
    y = a * b / c + d**2 / e + rng.normal(0, 0.5, n_rows)
    X = pd.DataFrame(values, columns=[f"x{i}" for i in range(n_columns)], copy=False)
    return X, y if numeric else np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def fit(name: str, n_rows: str, n_columns: str) -> float:
    """Time a fit, after a tiny one has loaded the compiled code, and keep the model."""
    numeric = name in ("linear regression", "ProductUnitRegressor")
    MODELS[name]().fit(*_table(60, 5, numeric))
    model = MODELS[name]()
    seconds = _seconds(model.fit, *_table(int(n_rows), int(n_columns), numeric))
    Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
    return seconds


def predict(name: str, n_rows: str, n_columns: str) -> float:
    """Return the best of three times that the model kept by `fit` takes to predict."""
    model = pickle.loads(Path(f"{name}.pickle").read_bytes())
    X, _ = _table(int(n_rows), int(n_columns))
    return min(_seconds(model.predict, X) for _ in range(3))


def write_csv(n_rows: str, n_columns: str) -> None:
    """Write the table for the command line."""
    X, y = _table(int(n_rows), int(n_columns))
    header, formats = ",".join([*X.columns, "class"]), ["%.3f"] * X.shape[1] + ["%d"]
    np.savetxt("table.csv", np.column_stack([X, y]), formats, ",", header=header, comments="")


def script_fit() -> None:
    """Do what ``pspunn fit`` does, as a user's own script would."""
    X = pd.read_csv("table.csv")
    y = X.pop("class")
    Path("script.pickle").write_bytes(pickle.dumps(MODELS["logistic regression"]().fit(X, y)))


def script_predict() -> None:
    """Do what ``pspunn predict`` does, as a user's own script would."""
    model = pickle.loads(Path("script.pickle").read_bytes())
    X = pd.read_csv("table.csv")[model.feature_names_in_]
    result = pd.DataFrame(model.predict_proba(X)).assign(prediction=model.predict(X))
    result.to_csv("predictions.csv", index=False)


def write_oversized_files() -> dict[str, list[str]]:
    """Write a file past each limit on files, and return the command that reads each."""

    def table(name: str, n_rows: int, n_columns: int) -> list[str]:
        with open(name, "w") as stream:
            stream.write("".join(f"x{i}," for i in range(n_columns - 1)) + "y\n")
            pair = "1," * (n_columns - 1) + "0\n" + "2," * (n_columns - 1) + "1\n"
            stream.writelines(pair for _ in range(n_rows // 2 + 1))
        return ["fit", name, "--target", "y"]

    def workbook(name: str, part: str, n_bytes: int) -> list[str]:
        with (
            zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open(part, "w") as stream,
        ):
            stream.writelines(b" " * 10**6 for _ in range(n_bytes // 10**6 + 1))
        return ["fit", name, "--target", "y"]

    rows = "".join(f"{i % 7},kind {i // 5}\n" for i in range(5 * limits.MAX_CLASSES + 5))
    Path("classes.csv").write_text(f"x,y\n{rows}")
    Path("line.csv").write_text("x" * (limits.MAX_LINE_CHARACTERS + 1))
    Path("large.json").write_bytes(b"[" * (limits.MAX_MODEL_BYTES + 1))
    Path("large.toml").write_bytes(b"#" * limits.MAX_MODEL_BYTES)
    Path("fits.toml").write_text('repeats = 50000\ndatasets = ["iris"]\nmethods = ["pspunn"]\n')
    wide = limits.MAX_COLUMNS
    return {
        "rows": table("rows.csv", limits.MAX_ROWS, 2),
        "columns": table("columns.csv", 10, wide + 2),
        "cells": table("cells.csv", limits.MAX_CELLS // wide, wide),
        "classes": ["fit", "classes.csv", "--target", "y"],
        "length of a line": ["fit", "line.csv", "--target", "y"],
        "sheet": workbook("sheet.xlsx", "xl/worksheets/sheet1.xml", limits.MAX_UNPACKED_BYTES),
        "workbook text": workbook("text.xlsx", "xl/styles.xml", limits.MAX_WORKBOOK_TEXT_BYTES),
        "model file": ["export", "large.json"],
        "experiment file": ["run", "large.toml"],
        "fits in an experiment": ["run", "fits.toml"],
    }


def refuse_in_python() -> dict[str, tuple[float, str]]:
    """Call fit past each limit, and return the time that it took and its InputError, if any."""
    learner, swarm = pspunn.ProductUnitClassifier, pspunn.PSPUNNClassifier

    def numbers(n_rows: int, n_columns: int) -> np.ndarray:
        return np.ones((n_rows, n_columns), np.int8)

    def words(n_kinds: int, n_columns: int) -> pd.DataFrame:
        return pd.DataFrame({f"x{i}": [f"k{k}" for k in range(n_kinds)] for i in range(n_columns)})

    wide, kinds = limits.MAX_COLUMNS, limits.MAX_CATEGORIES
    cases = {
        "rows": (learner(), numbers(limits.MAX_ROWS + 1, 2), 2),
        "columns": (learner(), numbers(10, wide + 1), 2),
        "cells": (learner(), numbers(limits.MAX_CELLS // wide + 1, wide), 2),
        "categories": (learner(), words(kinds + 1, 1), 2),
        "inputs": (learner(), words(kinds, limits.MAX_INPUTS // kinds + 1), 2),
        "classes": (learner(), numbers(1000, 2), limits.MAX_CLASSES + 1),
        "magnitude": (learner(), np.full((10, 2), limits.MAX_MAGNITUDE * 10), 2),
        "units": (learner(max_hidden=limits.MAX_HIDDEN + 1), numbers(10, 2), 2),
        "particles": (swarm(n_particles=limits.MAX_PARTICLES + 1), numbers(10, 2), 2),
        "values in a swarm": (swarm(n_particles=limits.MAX_PARTICLES), numbers(10, wide), 2),
        "iterations": (swarm(max_iter=limits.MAX_ITERATIONS + 1), numbers(10, 2), 2),
    }
    results = {}
    for name, (model, X, n_classes) in cases.items():
        y, start, message = np.arange(len(X)) % n_classes, time.perf_counter(), ""
        try:
            model.fit(X, y)
        except pspunn.InputError as error:
            message = str(error)
        results[name] = time.perf_counter() - start, message
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
