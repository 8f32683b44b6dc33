"""Small random tables, with zeros, ties, gaps and any scale, never end in a traceback."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pspunn import load_model
from pspunn.cli.app import run_command

FORMULAS = ["a * x + b", "a * exp(k * x)", "a * x^b + z", "michaelis_menten(x)", "a * log(x)", "a"]
OPTIONS = [
    "--loss relative",
    "--loss poisson",
    "--sigma s",
    "--weight s",
    "--group kind",
    "--time t",
]


def column(rng, n_rows):
    kinds = [
        rng.normal(size=n_rows),
        rng.lognormal(0, 2, n_rows),
        rng.integers(0, 3, n_rows),
        np.arange(n_rows),
        1e6 + np.arange(n_rows),
    ]
    return kinds[rng.integers(len(kinds))] * 10.0 ** rng.choice([0, 0, 0, -30, 30])


def case(seed):
    """Return a table, and the options of a fit."""
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(3, 21)
    table = pd.DataFrame({name: column(rng, n_rows) for name in ("x", "z", "y")})
    if rng.random() < 0.5:
        table["y"] = table["x"] * rng.choice([-2, 3]) * rng.normal(1, rng.choice([0, 0.1]), n_rows)
    table["kind"] = rng.choice(list("pqr"), n_rows)
    if rng.random() < 0.3:
        table.loc[rng.integers(n_rows), rng.choice(["x", "y"])] = np.nan
    options = rng.choice(OPTIONS) if rng.random() < 0.5 else ""
    if options.endswith(" s"):
        table["s"] = rng.lognormal(0, 2, n_rows)
    if options.endswith(" t"):
        table["t"] = pd.date_range("2024-01-01", periods=n_rows)
    if rng.random() < 0.7:
        options += f" --formula '{rng.choice(FORMULAS)}' {rng.choice(['', '--per kind=a'])}"
        options += " --no-search" if rng.random() < 0.8 else ""
    return table, f"{options} --folds 2 --jobs 1 --details"


@pytest.mark.parametrize("seed", range(24))
def test_a_fit_gives_a_model_that_predicts_or_one_line_of_error(run, capsys, seed):
    table, options = case(seed)
    table.to_csv("t.csv", index=False)
    status = run_command(shlex.split(f"fit t.csv --target y {options}"))
    printed = capsys.readouterr()
    assert not re.search(r"\bnan\b|encountered in", printed.out + printed.err)
    if status:
        assert printed.err.splitlines()[-1].startswith("Error: ")
        assert not Path("model.json").exists()
        return
    run("predict model.json t.csv --out p.csv")
    predicted = pd.read_csv("p.csv", skip_blank_lines=False)["prediction"]
    model = load_model("model.json")
    assert len(predicted) == len(table)
    if not hasattr(model, "classes_"):
        is_whole = table.notna().all(axis="columns")
        expected = model.predict(table.loc[is_whole, model.feature_names_in_])
        np.testing.assert_allclose(predicted[is_whole], expected, rtol=1e-6)
    run("score model.json t.csv")
