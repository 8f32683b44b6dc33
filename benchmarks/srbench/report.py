"""The tables and the figure of both tracks, drawn from their runs."""

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.accuracy.report import markdown_table, rounded
from benchmarks.accuracy.runs import OPERON, OURS
from benchmarks.machine import describe_machine
from benchmarks.srbench.tables import FRIEDMAN, GENERAL, kind_of
from pspunn.report.style import PALETTE, new_figure

_SHOWN = ("XGB", "KernelRidge", "Operon", "FEAT", "GP-GOMEA", "Linear")
_LEAST_DRAWN = 0.4
_COLUMNS = {"algorithm": "method", "r2_test": "r2", "model_size": "size", "fit_seconds": "seconds"}


def by_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each method's medians on each table. A negative R2 counts as 0."""
    medians = runs.groupby(["dataset", "method"], as_index=False)[
        ["r2", "size", "seconds"]
    ].median()
    return medians.assign(r2=medians["r2"].clip(lower=0), kind=medians["dataset"].map(kind_of))


def _summary(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean R2, and the median size and time, of each method on each kind of table."""
    measures = {"r2": "mean", "size": "median", "seconds": "median"}
    return by_table(runs).groupby(["kind", "method"]).agg(measures)


def _beside_published(tables: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    ours, theirs = tables[tables["method"] == OURS], published.rename(columns=_COLUMNS)
    return pd.concat([ours, theirs[theirs["dataset"].isin(ours["dataset"])]])


def _summary_table(title: str, summary: pd.DataFrame, note: str, with_time: bool) -> str:
    columns = {}
    for kind in (GENERAL, FRIEDMAN):
        part = summary.loc[kind]
        columns[f"R2, {kind} sets"] = rounded(part["r2"], 3)
        columns[f"Size, {kind}"] = rounded(part["size"], 0)
        if with_time:
            columns[f"Fit (CPU s), {kind}"] = rounded(part["seconds"], 1)
    table = pd.DataFrame(columns).sort_values(f"R2, {GENERAL} sets", ascending=False)
    return markdown_table(title, table.reset_index(names="Method"), note)


def _equations_table(formulas: pd.DataFrame) -> str:
    rows = []
    for (with_units, noise), fits in formulas.groupby(["units", "noise"]):
        laws = fits[fits["passes"]]
        is_false = ~laws["solved"]
        rows.append(
            {
                "Noise": f"{noise:.0%}",
                "Units given": "yes" if with_units else "no",
                "Solved (%)": f"{100 * fits['solved'].mean():.1f}",
                "Pass the checks": len(laws),
                "Of those, not the true formula": f"{is_false.sum()} ({is_false.mean():.0%})",
                "Median fit (CPU s)": f"{fits['seconds'].median():.1f}",
                "Slowest": f"{fits['seconds'].max():.0f}",
            }
        )
    note = (
        "PhySO, given the units, solves 57.9% at 1% noise and 53.4% at 10% in its authors' runs "
        "(Tenachi et al. 2023). Every formula is in feynman.csv."
    )
    title = f"The {formulas['equation'].nunique()} Feynman equations"
    return markdown_table(title, pd.DataFrame(rows), note)


def report(formulas: pd.DataFrame, tables: pd.DataFrame, published: pd.DataFrame) -> str:
    """Return the whole page."""
    everyone = _beside_published(tables, published)
    scores = by_table(everyone).pivot(index="dataset", columns="method", values="r2")
    each = scores[[OURS, *(name for name in _SHOWN if name in scores)]].copy()
    each["Lead over the best published"] = scores[OURS] - scores.drop(columns=OURS).max(axis=1)
    parts = [
        "# SRBench\n",
        f"Written by `python -m benchmarks.srbench` on: {describe_machine()}. The method is in "
        "docs/accuracy.md. Every fit to a table is in [srbench.csv](srbench.csv).\n",
        _equations_table(formulas),
        "![Accuracy against size](srbench.png)\n",
        _summary_table(
            "Black-box tables, beside SRBench's published results",
            _summary(everyone),
            "SRBench tuned each of its methods on each table, for up to 48 hours.",
            with_time=False,
        ),
    ]
    if (rival := tables[tables["method"] == OPERON]).size:
        same = tables.merge(rival[["dataset", "seed"]])
        note = "Neither is tuned, and Operon has 200,000 evaluations."
        parts.append(
            _summary_table(
                "Beside Operon, on the first split of each table with up to 1,000 training rows",
                _summary(same),
                note,
                True,
            )
        )
    table = each.apply(rounded, decimals=3).reset_index(names="Table")
    return "\n".join([*parts, markdown_table("Median R2 on each table", table)])


def draw(tables: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Plot each method's mean score against its median size, for both kinds of table."""
    summary = _summary(_beside_published(tables, published))
    figure, grid = new_figure(1, 2, (10, 4.4))
    for axes, kind in zip(grid[0], (GENERAL, FRIEDMAN), strict=True):
        part = summary.loc[kind]
        for method, row in part[part["r2"] > _LEAST_DRAWN].iterrows():
            look = (
                {"marker": "*", "s": 260, "color": PALETTE[0]}
                if method == OURS
                else {"color": "0.55"}
            )
            axes.scatter(row["size"], row["r2"], **look)
            if method in (OURS, *_SHOWN):
                place = (row["size"], row["r2"])
                # Each rival's label points away from ours.
                way = 0 if method == OURS else 1 if row["size"] > part.loc[OURS, "size"] else -1
                offset, side = (7 * way, -3 if way else 11), ("center", "left", "right")[way]
                axes.annotate(
                    str(method), place, offset, textcoords="offset points", fontsize=9, ha=side
                )
        axes.set(xscale="log", xlabel="Size of the model (median)")
        axes.set_title(f"SRBench's {kind} sets")
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel(f"Mean test R2 (methods under {_LEAST_DRAWN} left out)")
    return figure
