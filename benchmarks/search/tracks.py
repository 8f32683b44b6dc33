"""The problems of each track, and the judge of each."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.model_selection import KFold

from benchmarks import everyday
from benchmarks.nist import ROUNDING, read_problem
from pspunn import FormulaRegressor
from pspunn.arrays import Floats
from pspunn.formula.tree import evaluate

EVERYDAY, REAL, NIST, SRSD = TRACKS = ("everyday", "real", "nist", "srsd")
REAL_LIMIT, NIST_LIMIT, SRSD_LIMIT = 1.5, 1.1, 1e-10
N_FOLDS = 5
_SRSD_ROWS, _SRSD_TEST_ROWS = 200, 1_000


class Task(NamedTuple):
    """Rows to fit, and rows to predict. Only rivals are told the true `noise`."""

    X: Floats
    y: Floats
    X_test: Floats
    loss: str = "auto"
    sigma: Floats | None = None
    noise: float = 0.0


class Verdict(NamedTuple):
    """Whether a problem is solved, and the track's measure of the miss."""

    solved: bool
    miss: float


class Problem(NamedTuple):
    """One case. `judge` takes the predictions of all its tasks, end to end."""

    name: str
    group: str
    seed: int
    tasks: list[Task]
    judge: Callable[[Floats], Verdict]


def everyday_problems(n_seeds: int) -> Iterator[Problem]:
    """Yield samples of each everyday curve."""
    for seed in range(n_seeds):
        for name, curve in everyday.CURVES.items():
            rows = everyday.measure(name, seed)
            X, places = rows.x[:, None], np.concatenate([rows.inside, rows.beyond])[:, None]
            task = Task(X, rows.y, places, noise=_rms(rows.y - evaluate(curve.tree, X)))
            yield Problem(name, "all", seed, [task], partial(_judge_curve, name, rows))


def _judge_curve(name: str, rows: everyday.Measurement, predictions: Floats) -> Verdict:
    inside, beyond = np.split(predictions, [len(rows.inside)])
    miss = everyday.miss(everyday.CURVES[name], rows.inside, inside) / rows.best_miss
    return Verdict(everyday.is_found(name, rows, inside, beyond), miss)


class RealCurve(NamedTuple):
    """A table, and its field's model. Every `step`-th subject is a problem of its own."""

    path: str
    x: str
    y: str
    model: str
    subject: str = ""
    loss: str = "squared"
    step: int = 1


_YEARLY = "a * sin(2 * pi * x) + b * cos(2 * pi * x) + c"
REAL_CURVES = (
    RealCurve("jobs/puromycin", "conc", "rate", "michaelis_menten(x)", "state"),
    RealCurve("jobs/theophylline", "Time", "conc", "absorption(x)", "Subject"),
    RealCurve("curves/dnase", "conc", "density", "logistic4(x)", "Run"),
    RealCurve("curves/dnase-means", "conc", "density", "logistic4(x)"),
    RealCurve("curves/indomethacin", "time", "conc", "two_decays(x)", "Subject"),
    RealCurve("curves/chicks", "Time", "weight", "logistic(x)", "Chick", step=5),
    RealCurve("curves/nottingham", "time", "value", _YEARLY),
    RealCurve("curves/mauna-loa", "date", "CO2", f"{_YEARLY} + d * (x - 2000) + f * (x - 2000)^2"),
    RealCurve("curves/mercury", "T", "pressure", "A * exp(-B / x) / x", loss="relative"),
    RealCurve("curves/steam", "Temp", "Press", "A * exp(B * x / (C + x))", loss="relative"),
    RealCurve("curves/cars", "speed", "dist", "a * x + b * x^2"),
)


def real_problems(folder: Path) -> Iterator[Problem]:
    """Yield each real table, or each of its subjects."""
    for curve in REAL_CURVES:
        table, name = pd.read_csv(folder / f"{curve.path}.csv"), Path(curve.path).name
        if curve.x == "date":
            days = (pd.to_datetime(table["date"]) - pd.Timestamp("2000-01-01")).dt.days
            table["date"] = 2000 + days / 365.25
        subjects = list(table.groupby(curve.subject)) if curve.subject else [("", table)]
        for subject, rows in subjects[:: curve.step]:
            yield real_problem(f"{name} {subject}".strip(), curve, rows)


def real_problem(name: str, curve: RealCurve, rows: pd.DataFrame) -> Problem:
    """Return the folds of one curve, judged against its field's model on the same folds."""
    X, y = rows[[curve.x]].to_numpy(float), rows[curve.y].to_numpy(float)
    sigma = rows["sigma"].to_numpy() if "sigma" in rows else None
    folds = list(KFold(N_FOLDS, shuffle=True, random_state=0).split(X))
    tasks = [
        Task(X[train], y[train], X[test], sigma=None if sigma is None else sigma[train])
        for train, test in folds
    ]
    order = np.concatenate([test for _, test in folds])

    def error(predictions: Floats) -> float:
        misses = (
            np.log(predictions / y[order]) if curve.loss == "relative" else predictions - y[order]
        )
        return _rms(misses / (1 if sigma is None else sigma[order]))

    def by_field(task: Task) -> Floats:
        model = FormulaRegressor(curve.model, loss=curve.loss)
        model.fit(pd.DataFrame({"x": task.X[:, 0]}), task.y, sigma=task.sigma)
        return model.predict(pd.DataFrame({"x": task.X_test[:, 0]}))

    def judge(predictions: Floats) -> Verdict:
        ratio = error(predictions) / error(np.concatenate([by_field(task) for task in tasks]))
        return Verdict(ratio <= REAL_LIMIT, ratio)

    return Problem(name, Path(curve.path).name, 0, tasks, judge)


def nist_problems(folder: Path) -> Iterator[Problem]:
    """Yield NIST's tables, without their formulas."""
    for path in sorted(folder.glob("*.dat")):
        given = read_problem(path)
        X, judge = given.X.to_numpy(), partial(judge_squares, given.y, given.squares)
        yield Problem(given.name, "all", 0, [Task(X, given.y, X, "squared")], judge)


def judge_squares(y: Floats, certified: float, predictions: Floats) -> Verdict:
    """Compare the sum of squares with the certified one, unless both are rounding errors."""
    ratio = float(np.maximum(np.square(y - predictions).sum(), ROUNDING) / max(certified, ROUNDING))
    return Verdict(ratio <= NIST_LIMIT, ratio)


def srsd_problems(path: Path) -> Iterator[Problem]:
    """Yield exact rows of each equation, on its real scales."""
    for name, difficulty, formula, inputs in pd.read_csv(path).itertuples(index=False):
        rng = np.random.default_rng([0, zlib.crc32(name.encode())])
        X, y = srsd_sample(formula, inputs, _SRSD_ROWS + _SRSD_TEST_ROWS, rng)
        task = Task(X[:_SRSD_ROWS], y[:_SRSD_ROWS], X[_SRSD_ROWS:])
        yield Problem(name, difficulty, 0, [task], partial(judge_exact, y[_SRSD_ROWS:]))


def srsd_sample(
    formula: str, inputs: str, n_rows: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return rows at which `formula` is finite. `inputs` lists ``name:kind:low:high``."""
    spans = [part.split(":") for part in inputs.split()]
    symbols = {span[0]: sympy.Symbol(span[0]) for span in spans}
    function = sympy.lambdify([*symbols.values()], sympy.sympify(formula, locals=symbols))
    rows = np.empty((0, len(spans) + 1))
    while len(rows) < n_rows:
        columns = [
            _draw(kind, float(low), float(high), n_rows, rng) for _, kind, low, high in spans
        ]
        with np.errstate(all="ignore"):
            drawn = np.column_stack([*columns, function(*columns)])
        rows = np.vstack([rows, drawn[np.isfinite(drawn[:, -1])]])
    return rows[:n_rows, :-1], rows[:n_rows, -1]


def _draw(kind: str, low: float, high: float, n_rows: int, rng: np.random.Generator) -> Floats:
    if kind == "uniform":
        return rng.uniform(low, high, n_rows)
    if kind == "whole":
        return rng.integers(int(low), int(high), n_rows, endpoint=True).astype(float)
    sizes = low * (high / low) ** rng.random(n_rows)
    return sizes * rng.choice({"log": [1], "signedlog": [-1, 1]}[kind], n_rows)


def sizes_of(truth: Floats) -> Floats:
    """Return what a miss of each value is relative to: itself, unless it is too small to show."""
    return np.maximum(np.abs(truth), 1e-9 * np.quantile(np.abs(truth), 0.75))


def judge_exact(truth: Floats, predictions: Floats) -> Verdict:
    """Judge by the relative miss that 99% of the rows stay within."""
    misses = np.nan_to_num(np.abs(predictions - truth) / sizes_of(truth), nan=np.inf, posinf=np.inf)
    miss = float(np.quantile(misses, 0.99, method="inverted_cdf"))
    return Verdict(miss <= SRSD_LIMIT, miss)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


NEEDS = {
    EVERYDAY: [],
    REAL: [f"{curve.path}.csv" for curve in REAL_CURVES],
    NIST: ["nist/*.dat"],
    SRSD: ["equations/srsd.csv"],
}


def problems(track: str, folder: Path, n_seeds: int) -> list[Problem]:
    """Return the problems of `track`. Only the everyday curves are drawn `n_seeds` times."""
    sources = {
        EVERYDAY: everyday_problems(n_seeds),
        REAL: real_problems(folder),
        NIST: nist_problems(folder / "nist"),
        SRSD: srsd_problems(folder / "equations/srsd.csv"),
    }
    return list(sources[track])
