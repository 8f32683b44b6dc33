"""How often the intervals hold: ``python -m benchmarks.intervals SCALING_FOLDER JOBS_FOLDER``."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.optimize import curve_fit
from sklearn.model_selection import KFold

from benchmarks.machine import describe_machine
from pspunn import ProductUnitRegressor
from pspunn.arrays import Floats
from pspunn.report.document import ReportTable, table_markdown

SIZES = (30, 60, 150, 500)
REPEATS = 9
COLUMNS = list("abcde")
ROWS_IN_A_GROUP = 5


class Family(NamedTuple):
    """Laws of a, b and c, beside the idle columns d and e."""

    used: tuple[tuple[int, ...], ...]  # the columns of each term
    is_simple: bool = False  # halves and whole numbers for exponents
    noise: float = 0.1
    is_additive: bool = False
    correlation: float = 0.0
    has_groups: bool = False


FAMILIES = {
    "Simple exponents, 10% noise": Family(((0, 1, 2),), is_simple=True),
    "Any exponents, 10% noise": Family(((0, 1, 2),)),
    "Any exponents, even noise of 10% of the spread": Family(((0, 1),), is_additive=True),
    "Columns correlated by 0.8, 20% noise": Family(((0, 1, 2),), noise=0.2, correlation=0.8),
    "Groups of 5 that share half of 10% noise": Family(((0, 1, 2),), has_groups=True),
    "Two terms, 2% noise": Family(((0, 1), (2,)), noise=0.02),
}


class Simulation(NamedTuple):
    """Rows from one law, whose terms are `terms` and have `exponents` (n_terms, n_columns)."""

    X: pd.DataFrame
    y: Floats
    groups: Any
    exponents: Floats
    terms: Floats


def simulate(family: Family, n_rows: int, seed: list[int]) -> Simulation:
    """Draw a law of the family, and rows from it."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_rows) // ROWS_IN_A_GROUP
    normal = rng.standard_normal((n_rows, len(COLUMNS)))
    noise = rng.standard_normal(n_rows)
    if family.has_groups:  # the column a belongs to the group
        normal[:, 0] = normal[groups, 0]
        noise = (noise + rng.standard_normal(n_rows)[groups]) / 2**0.5
    shared = rng.standard_normal((n_rows, 1))
    normal = (1 - family.correlation) ** 0.5 * normal + family.correlation**0.5 * shared
    X = 1 + 4 * stats.norm.cdf(normal)
    exponents = np.zeros((len(family.used), len(COLUMNS)))
    for row, used in zip(exponents, family.used, strict=True):
        sizes = rng.uniform(0.3, 2.2, len(used))
        sizes = np.round(2 * sizes) / 2 if family.is_simple else sizes
        row[list(used)] = sizes * rng.choice([-1, 1], len(used))
    terms = np.exp(np.log(X) @ exponents.T)
    terms *= rng.uniform(1, 2, len(exponents)) / terms.mean(axis=0)
    y, noise = terms.sum(axis=1), family.noise * noise
    y = y + y.std() * noise if family.is_additive else y * np.exp(noise)
    table = pd.DataFrame(X, columns=COLUMNS)
    return Simulation(table, y, groups if family.has_groups else None, exponents, terms)


def textbook_widths(family: Family, law: Simulation) -> Floats:
    """Return the width of each true exponent's 95% interval, by least squares on the true form."""
    logs, used = np.log(law.X.to_numpy()), law.exponents != 0
    link = np.positive if family.is_additive else np.log

    def form(_: Any, *numbers: float) -> Floats:
        exponents = np.zeros(used.shape)
        exponents[used] = numbers[len(used) :]
        return link(np.exp(logs @ exponents.T + numbers[: len(used)]).sum(axis=1))

    start = [*(np.log(law.terms[0]) - law.exponents @ logs[0]), *law.exponents[used]]
    _, covariance = curve_fit(form, None, link(law.y), start)
    degrees = len(law.y) - len(start)
    if family.has_groups:  # generalised least squares, told the true correlation
        noise = (np.equal.outer(law.groups, law.groups) + np.eye(len(law.y))) / 2
        _, covariance = curve_fit(form, None, link(law.y), start, sigma=noise)
        degrees = law.groups.max() - 1
    return 2 * stats.t.ppf(0.975, degrees) * np.sqrt(covariance.diagonal()[len(used) :])


def judged(family: Family, law: Simulation, model: Any) -> Iterator[dict[str, Any]]:
    """Yield the outcome for each true exponent, in the fitted term that is most like its own."""
    table, parts = model.summary(), model.explain(law.X).to_numpy()[:, : model.n_hidden_]
    table = table[(table["kind"] == "exponent") & (table["within"] == "")]
    widths = iter(textbook_widths(family, law))
    is_true_form = not model.intercept_ and sorted(map(tuple, model.exponents_ != 0)) == sorted(
        map(tuple, law.exponents != 0)
    )
    for exponents, values in zip(law.exponents, law.terms.T, strict=True):
        misfits = (parts - values[:, None]).std(axis=0)
        term = table[table["term"] == (misfits.argmin() + 1 if len(misfits) else 0)]
        for column in np.flatnonzero(exponents):
            row = term[term["input"] == COLUMNS[column]]
            low, high = row[["low", "high"]].to_numpy()[0] if len(row) else (np.nan, np.nan)
            yield {
                "has_interval": not np.isnan(low),
                "is_true_form": is_true_form,
                "covers": low <= exponents[column] <= high,
                "width": (high - low) / next(widths),
            }


def _one_law(name: str, n_rows: int, repeat: int) -> list[dict[str, Any]]:
    family = FAMILIES[name]
    law = simulate(family, n_rows, [list(FAMILIES).index(name), n_rows, repeat])
    with warnings.catch_warnings(action="ignore"):
        model = ProductUnitRegressor(random_state=0).fit(law.X, law.y, groups=law.groups)
        return [{"family": name, "rows": n_rows, **each} for each in judged(family, law, model)]


def exponent_table(outcomes: pd.DataFrame) -> ReportTable:
    """Summarise the outcomes by family, by size and in all."""
    parts = [
        *outcomes.groupby("family", sort=False),
        *((f"{size} rows", part) for size, part in outcomes.groupby("rows")),
        ("All", outcomes),
    ]
    rows = [
        {
            "Laws": name,
            "Exponents": str(len(part)),
            "True form found": f"{part['is_true_form'].mean():.0%}",
            "With an interval": f"{part['has_interval'].mean():.0%}",
            "Coverage": f"{part['covers'][part['has_interval']].mean():.1%}",
            "Median width": f"{part['width'].median():.2f}",
            "Mean width": f"{part['width'].mean():.2f}",
        }
        for name, part in parts
    ]
    note = (
        f"Each family has {REPEATS} laws at each size, of columns that are uniform on [1, 5], and "
        "at least two idle columns. A true exponent is compared with that of the same column in "
        "the most similar fitted term, whether or not the form is the true one. It has no interval "
        "if that term lacks the column, or if the summary gives none. Widths are multiples of "
        "those from scipy.optimize.curve_fit, told the true form and the true kind of noise."
    )
    return ReportTable("exponents", "95% intervals on exponents", pd.DataFrame(rows), note)


def _one_table(path: Path) -> dict[str, Any]:
    table, inside, ratios = pd.read_csv(path), [], []
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    for seed in (0, 1):
        for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
            with warnings.catch_warnings(action="ignore"):
                model = ProductUnitRegressor(random_state=0).fit(X.iloc[train], y[train])
                low, high = model.predict_interval(X.iloc[test], 0.9).T
            inside += list((low <= y[test]) & (y[test] <= high))
            ratios += list((high - low) / y[test])
    return {
        "Table": path.stem,
        "Rows": len(y),
        "covers": np.mean(inside),
        "width": np.median(ratios),
    }


def prediction_table(outcomes: pd.DataFrame) -> ReportTable:
    """Show each table's coverage, and their mean."""
    mean = {"Table": "Mean", "Rows": "-", **outcomes[["covers", "width"]].mean()}
    rows = [
        {
            "Table": row["Table"],
            "Rows": str(row["Rows"]),
            "Coverage": f"{row['covers']:.1%}",
            "Median width over the actual value": f"{row['width']:.2f}",
        }
        for row in [*outcomes.to_dict("records"), mean]
    ]
    note = "Held-out rows of five shuffled folds, with the seeds 0 and 1."
    return ReportTable("predictions", "90% prediction intervals", pd.DataFrame(rows), note)


def puromycin_table(path: Path) -> ReportTable:
    """Set Vmax and Km beside those of `curve_fit`, wherever the front has their formula."""
    rows = []
    for state, part in pd.read_csv(path).groupby("state"):
        values, covariance = curve_fit(
            lambda x, top, half: top * x / (half + x), part["conc"], part["rate"], [200, 0.1]
        )
        reach = stats.t.ppf(0.975, len(part) - 2) * np.sqrt(covariance.diagonal())
        found = {"curve_fit": np.column_stack([values, values - reach, values + reach])}
        model = ProductUnitRegressor(random_state=0).fit(part[["conc"]], part["rate"])
        selected, formula = model.front_["selected"].idxmax(), model.formula().partition("\n")[0]
        for point in model.front_.index:
            table = model.select(point).summary()
            is_their_form = list(table["kind"]) == [
                "coefficient",
                "exponent",
                "constant",
                "exponent",
            ]
            if (
                is_their_form
                and (table["estimate"][[1, 3]] == 1).all()
                and table["term"].max() == 1
            ):
                name = f"pspunn, point {point}{' (selected)' * (point == selected)}"
                found[name] = table.loc[[0, 2], ["estimate", "low", "high"]].to_numpy()
        for name, numbers in found.items():
            top, half = (f"{value:.4g} ({low:.4g} to {high:.4g})" for value, low, high in numbers)
            rows.append({"Cells": state, "Fit": name, "Vmax": top, "Km": half})
        if not any("selected" in name for name in found):
            rows.append(
                {"Cells": state, "Fit": f"pspunn selects {formula}", "Vmax": "-", "Km": "-"}
            )
    note = "rate = Vmax * conc / (Km + conc), with 95% intervals. curve_fit is told that form."
    return ReportTable("puromycin", "Puromycin", pd.DataFrame(rows), note)


def main() -> None:
    """Run the three measurements, and write their page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scaling", type=Path, help="a folder of CSV files, with the target last")
    parser.add_argument("jobs", type=Path, help="the folder that holds puromycin.csv")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks/intervals.md"))
    parser.add_argument("--n-jobs", type=int, default=-1)
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.scaling.glob("*.csv"))):
        parser.error(f"{arguments.scaling} holds no CSV file")
    puromycin = puromycin_table(arguments.jobs / "puromycin.csv")
    with Parallel(arguments.n_jobs) as parallel:
        cases = [(name, size, k) for name in FAMILIES for size in SIZES for k in range(REPEATS)]
        laws = parallel(delayed(_one_law)(*case) for case in cases)
        tables = parallel(delayed(_one_table)(path) for path in paths)
    parts = [
        exponent_table(pd.DataFrame([outcome for law in laws for outcome in law])),
        prediction_table(pd.DataFrame(tables)),
        puromycin,
    ]
    head = f"# Intervals\n\nWritten by `python -m benchmarks.intervals` on {describe_machine()}.\n"
    arguments.out.write_text("\n".join([head, *map(table_markdown, parts)]), encoding="utf-8")


if __name__ == "__main__":
    main()
