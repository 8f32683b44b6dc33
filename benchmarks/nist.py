"""NIST's 27 nonlinear regressions, beside SciPy and lmfit: ``python -m benchmarks.nist FOLDER``.

The folder holds the .dat files of NIST's Statistical Reference Datasets.
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from benchmarks.accuracy.report import markdown_table
from benchmarks.machine import describe_machine
from pspunn import FormulaRegressor
from pspunn.arrays import Floats
from pspunn.files import write_text

TOLERANCE, ROUNDING = 1e-4, 1e-20  # of the sum of squares, as a share and in itself
_REPEATS = 3
_FUNCTIONS = {"exp": np.exp, "sin": np.sin, "cos": np.cos, "arctan": np.arctan, "pi": np.pi}


class Problem(NamedTuple):
    """One file. `values` has a row for each constant: two starts, its value and its error."""

    name: str
    formula: str
    X: pd.DataFrame
    y: Floats
    values: pd.DataFrame
    squares: float


def read_problem(path: Path) -> Problem:
    """Read one of NIST's files."""
    text = path.read_text("ascii")
    model = re.search(r"^\s+(y|log\[y])\s+=(.+?)\+\s+e\s*$", text, re.MULTILINE | re.DOTALL)
    squares = re.search(r"Residual Sum of Squares:\s+(\S+)", text)
    if not (model and squares):
        raise SystemExit(f"{path} is not one of NIST's nonlinear regressions.")
    values = pd.DataFrame.from_dict(
        {name: rest.split() for name, rest in re.findall(r"^\s+(b\d+) =(.+)", text, re.MULTILINE)},
        orient="index",
        columns=["first", "second", "value", "error"],
    ).astype(float)
    header, *lines = text.rpartition("Data:")[2].strip().splitlines()
    table = pd.DataFrame([line.split() for line in lines], columns=header.split()).astype(float)
    y = table.pop("y").to_numpy()
    formula = " ".join(model[2].replace("[", "(").replace("]", ")").split())
    y = y if model[1] == "y" else np.log(y)
    return Problem(path.stem, formula, table, y, values, float(squares[1]))


def _function(problem: Problem) -> Callable[..., Floats]:
    arguments = ", ".join([*problem.X, *problem.values.index])
    return eval(f"lambda {arguments}: {problem.formula}", dict(_FUNCTIONS))


def by_pspunn(problem: Problem, start: pd.Series | None, seed: int) -> dict[str, Any]:
    """Fit with FormulaRegressor, which is told nothing but the formula and any start."""
    initial = None if start is None else start.to_dict()
    model = FormulaRegressor(problem.formula, initial=initial, random_state=seed)
    seconds = _timed(lambda: model.fit(problem.X, problem.y), start is not None)
    began = time.process_time()
    table = model.summary().set_index("name").loc[problem.values.index]
    more = time.process_time() - began
    return _judged(problem, table["estimate"], table["std_error"], seconds) | {"intervals": more}


def by_scipy(problem: Problem, start: pd.Series | None, seed: int) -> dict[str, Any]:
    """Fit with curve_fit, which starts every constant at 1 unless told otherwise."""
    function, columns = _function(problem), problem.X.to_numpy().T
    guess = np.ones(len(problem.values)) if start is None else start.to_numpy()

    def run() -> Any:
        return curve_fit(lambda x, *b: function(*x, *b), columns, problem.y, guess, maxfev=20_000)

    constants, covariance = run()
    return _judged(problem, constants, np.sqrt(covariance.diagonal()), _timed(run))


def by_lmfit(problem: Problem, start: pd.Series | None, seed: int) -> dict[str, Any]:
    """Fit with lmfit's Model, given the formula as a Python function. Without a start, from 1s."""
    import lmfit

    function, names = _function(problem), problem.values.index
    columns = {name: column.to_numpy() for name, column in problem.X.items()}
    guess = dict.fromkeys(names, 1.0) if start is None else start.to_dict()

    def run() -> Any:
        return lmfit.Model(function, list(columns)).fit(problem.y, **guess, **columns)

    result = run()
    constants, errors = np.array(
        [(result.params[b].value, result.params[b].stderr) for b in names], float
    ).T
    return _judged(problem, constants, errors, _timed(run))


METHODS = {"pspunn": by_pspunn, "SciPy": by_scipy, "lmfit": by_lmfit}
STARTS = {"None": None, "NIST's first": "first", "NIST's second": "second"}


def _timed(run: Callable[[], Any], repeats: bool = True) -> float:
    seconds = []
    for _ in range(_REPEATS if repeats else 1):
        began = time.process_time()
        run()
        seconds.append(time.process_time() - began)
    return min(seconds)


def _judged(problem: Problem, constants: Any, errors: Any, seconds: float) -> dict[str, Any]:
    def digits(found: Any, certified: pd.Series) -> float:
        return float(-np.log10(np.abs(np.asarray(found) / certified.to_numpy() - 1).max()))

    predictions = _function(problem)(*problem.X.to_numpy().T, *constants)
    squares = np.square(problem.y - predictions).sum()
    return {
        "solved": bool(squares <= max(problem.squares * (1 + TOLERANCE), ROUNDING)),
        "digits": digits(constants, problem.values["value"]),
        "error_digits": digits(errors, problem.values["error"]),
        "seconds": seconds,
    }


def runs(problems: list[Problem], n_seeds: int) -> pd.DataFrame:
    """Fit each problem by each method from each start. Only pspunn without one needs seeds."""
    rows = []
    by_pspunn(problems[0], None, 0)  # compiles
    for problem, (start, column), (method, run) in product(
        problems, STARTS.items(), METHODS.items()
    ):
        for seed in range(n_seeds if (method, column) == ("pspunn", None) else 1):
            try:
                found = run(problem, problem.values[column] if column else None, seed)
            except (RuntimeError, ValueError):  # how the others give up
                found = {"solved": False}
            rows.append(
                {"problem": problem.name, "start": start, "method": method, "seed": seed} | found
            )
    return pd.DataFrame(rows)


def report(fits: pd.DataFrame) -> str:
    """Return the page."""
    rows = []
    for (start, method), part in fits.groupby(["start", "method"], sort=False):
        counts, has_start = part.groupby("seed")["solved"].sum(), start != "None"
        rows.append(
            {
                "Start": start,
                "Method": method,
                "Solved": " to ".join(map(str, sorted({counts.min(), counts.max()}))),
                "Constants to 4 digits": (part["digits"] >= 4).sum() if has_start else "-",
                "Errors to 2 digits": (part["error_digits"] >= 2).sum() if has_start else "-",
                "Median ms": f"{1000 * part['seconds'].median():.1f}",
                "Mean ms": f"{1000 * part['seconds'].mean():.1f}",
            }
        )
    ours = fits[fits["method"] == "pspunn"]
    missed = ours[~ours["solved"]].groupby(["start", "problem"]).size()
    note = (
        f"A problem is solved if its sum of squares is within {TOLERANCE:.2%} of the certified "
        f"one, or under {ROUNDING:g}. Without a start, SciPy and lmfit begin with every constant "
        f"at 1, and pspunn runs with {ours['seed'].nunique()} seeds. Terms may then change places, "
        "so digits are not compared. Lanczos1's residuals are rounding errors, so its standard "
        "errors cannot be matched. Times are CPU time, of the fits that raised no error. pspunn "
        "works out standard errors and profile intervals when first asked, in a median of "
        f"{1000 * ours['intervals'].median():.0f} ms more. It missed: "
        f"{'; '.join(f'{p} (start: {s}, fits: {n})' for (s, p), n in missed.items()) or 'nothing'}."
    )
    title = f"{fits['problem'].nunique()} problems"
    head = (
        "# NIST's nonlinear regressions\n\nWritten by `python -m benchmarks.nist` on "
        f"{describe_machine()}, lmfit {version('lmfit')}.\n"
    )
    return "\n".join([head, markdown_table(title, pd.DataFrame(rows), note)])


def main() -> None:
    """Run every fit, and write the page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks/nist.md"))
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*.dat"))):
        parser.error(f"{arguments.folder} holds no .dat file")
    with warnings.catch_warnings(action="ignore"):
        page = report(runs([read_problem(path) for path in paths], arguments.seeds))
    write_text(arguments.out, page)
    print(page)


if __name__ == "__main__":
    main()
