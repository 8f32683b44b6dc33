"""Coverage of prediction intervals: on real tables, and beyond the range of simulated ones."""

import warnings
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks import everyday, textbook
from pspunn import ProductUnitRegressor
from pspunn.arrays import Floats
from pspunn.formula.tree import evaluate
from pspunn.report.document import ReportTable

LEVEL = 0.9
CURVES = "Everyday curves"
_NEW_ROWS = 300


class Trial(NamedTuple):
    """A fitted model, the range of its target, and noisy rows beyond its data."""

    model: ProductUnitRegressor
    span: float
    X: pd.DataFrame
    y: Floats


def trial(sample: str, name: str, seed: int) -> Trial:
    """Fit an everyday curve, or a textbook law under the design called `sample`."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), 1])
    if sample == CURVES:
        curve, rows = everyday.CURVES[name], everyday.measure(name, seed)
        X, y, new = pd.DataFrame({"x": rows.x}), rows.y, pd.DataFrame({"x": rows.beyond})
        truth, exact = (evaluate(curve.tree, each.to_numpy()) for each in (new, X))
        noise = curve.noise * (truth if curve.is_relative else np.ptp(exact))
    else:
        design = next(each for each in textbook.DESIGNS if each.name == sample)
        X, exact = textbook.sample(name, design.n_rows, rng, is_inside=True)
        new, truth = textbook.sample(name, _NEW_ROWS, rng, is_inside=False)
        even = design.even_noise * exact.std()
        y = exact + (design.relative_noise * exact + even) * rng.standard_normal(len(X))
        noise = design.relative_noise * truth + even
    with warnings.catch_warnings(action="ignore"):
        model = ProductUnitRegressor(random_state=seed).fit(X, y)
    return Trial(model, np.ptp(y), new, truth + noise * rng.standard_normal(len(truth)))


def judged(sample: str, fitted: Trial) -> dict[str, Any]:
    """Return the share of rows beyond the data that are covered, and the median width."""
    with warnings.catch_warnings(action="ignore"):
        low, high = fitted.model.predict_interval(fitted.X, LEVEL).T
    widths = np.nan_to_num(high - low, nan=np.inf)
    covers = np.mean((low <= fitted.y) & (fitted.y <= high))
    return {"sample": sample, "covers": covers, "width": np.median(widths) / fitted.span}


def one_beyond(sample: str, name: str, seed: int) -> dict[str, Any]:
    """Fit and judge one sample."""
    return judged(sample, trial(sample, name, seed))


def beyond_jobs(n_seeds: int) -> list[tuple[str, str, int]]:
    """Return the arguments of every `one_beyond`. Each law has two designs, of one seed."""
    curves = [(CURVES, name, seed) for name in everyday.CURVES for seed in range(n_seeds)]
    return curves + [
        (each.name, name, 0) for each in textbook.DESIGNS[1:] for name in textbook.LAWS
    ]


def beyond_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Show the coverage beyond the data for each kind of sample."""
    rows = [
        {
            "Sample": name if name == CURVES else f"Textbook laws, {name}",
            "Fits": str(len(part)),
            "Coverage": f"{part['covers'].mean():.1%}",
            "Fits that cover under half": f"{(part['covers'] < 0.5).mean():.1%}",
            "Median width over the target's range": f"{part['width'].median():.2f}",
        }
        for name, part in pd.DataFrame(outcomes).groupby("sample", sort=False)
    ]
    note = (
        "New noisy rows lie up to half a range beyond a curve's data, and up to a third of a range "
        "beyond a law's in one column or more. A row with no interval counts as a miss."
    )
    title = "90% prediction intervals beyond the data"
    return ReportTable("beyond", title, pd.DataFrame(rows), note)


def one_table(path: Path) -> dict[str, Any]:
    """Return the coverage of a real table's held-out rows. Its target is the last column."""
    table, inside, ratios = pd.read_csv(path), [], []
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        with warnings.catch_warnings(action="ignore"):
            model = ProductUnitRegressor(random_state=0).fit(X.iloc[train], y[train])
            low, high = model.predict_interval(X.iloc[test], LEVEL).T
        inside += list((low <= y[test]) & (y[test] <= high))
        ratios += list((high - low) / y[test])
    covers, width = np.mean(inside), np.nanmedian(ratios)
    return {"Table": path.stem, "Rows": len(y), "covers": covers, "width": width}


def real_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Show each table's coverage, and their mean."""
    mean = {"Table": "Mean", "Rows": "-", **pd.DataFrame(outcomes)[["covers", "width"]].mean()}
    rows = [
        {
            "Table": row["Table"],
            "Rows": str(row["Rows"]),
            "Coverage": f"{row['covers']:.1%}",
            "Median width over the actual value": f"{row['width']:.2f}",
        }
        for row in [*outcomes, mean]
    ]
    title = "90% prediction intervals on real tables"
    return ReportTable("real", title, pd.DataFrame(rows), "Held-out rows of five shuffled folds.")
