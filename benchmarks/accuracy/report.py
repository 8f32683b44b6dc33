"""The accuracy benchmark's tables and figure, drawn from its runs."""

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.accuracy.datasets import CLASSIFICATION, PAPER, REGRESSION, UCI_IDS
from benchmarks.accuracy.runs import AUTO, LINEAR, OURS, missing_methods
from benchmarks.machine import describe_machine
from pspunn.report.document import ReportTable, table_markdown
from pspunn.report.style import PALETTE, new_figure

PANELS = {
    PAPER: "The paper's four sets: accuracy (%)",
    CLASSIFICATION: "Classification: accuracy (%)",
    REGRESSION: "Regression: R2 x 100",
}


def by_dataset(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the mean of `column`: data sets by methods. One failed fit leaves a gap."""
    means = runs.groupby(["dataset", "method"])[column].agg(lambda fits: fits.mean(skipna=False))
    return means.unstack().loc[runs["dataset"].unique(), runs["method"].unique()]


def markdown_table(title: str, frame: pd.DataFrame, note: str = "") -> str:
    """Return a frame of display strings as Markdown."""
    return table_markdown(ReportTable("", title, frame.astype(str), note))


def rounded(values: pd.Series, decimals: int, sign: str = "") -> pd.Series:
    """Return `values` as display strings."""
    return values.map(lambda value: "n/a" if pd.isna(value) else f"{value:{sign}.{decimals}f}")


def headline(runs: pd.DataFrame, laws: pd.DataFrame) -> dict[str, float]:
    """Return the learner's main figures, as far as `runs` can measure them."""
    panels = dict(list(runs.groupby("panel", sort=False)))
    figures = {
        PANELS[str(name)]: by_dataset(fits, "score")[OURS].mean() for name, fits in panels.items()
    }
    if (panel := panels.get(CLASSIFICATION)) is not None:
        figures["Classification: median exponents"] = by_dataset(panel, "exponents")[OURS].median()
        figures["Classification: median log-loss over linear's"] = _log_loss_ratios(panel).median()
    scores, seconds = by_dataset(runs, "score"), by_dataset(runs, "seconds")[OURS]
    if AUTO in scores:
        figures["Regression, with the default loss"] = scores[AUTO].mean()
    return figures | {
        "Worst loss to the linear model on one set (points)": (scores[LINEAR] - scores[OURS]).max(),
        "Median fit over all sets (CPU s)": seconds.median(),
        "Slowest set (CPU s)": seconds.max(),
        "Laws recovered of 20, in the worst sample": laws.groupby("seed")["recovered"].sum().min(),
        "Of those, passing the checks of extrapolation": laws.groupby("seed")["extrapolates"]
        .sum()
        .min(),
    }


def report(runs: pd.DataFrame, laws: pd.DataFrame) -> str:
    """Return the whole page."""
    rows = [(name, f"{value:.4g}") for name, value in headline(runs, laws).items()]
    absent = ", ".join(name for name in missing_methods() if name not in set(runs["method"]))
    parts = [
        "# Accuracy of the product-unit learner\n",
        f"Written by `python -m benchmarks.accuracy` on: {describe_machine()}. The method is in "
        "docs/accuracy.md. Every fit is in [accuracy.csv](accuracy.csv) and [laws.csv](laws.csv)."
        + (f" Not installed, so not run: {absent}.\n" if absent else "\n"),
        markdown_table("The learner", pd.DataFrame(rows, columns=["", "Measured"])),
        "![Score against model size](accuracy.png)\n",
    ]
    for name, panel in runs.groupby("panel", sort=False):
        parts += [_scores_table(PANELS[str(name)], panel), _models_table(panel)]
    return "\n".join([*parts, _laws_table(laws)])


def draw(runs: pd.DataFrame) -> Figure:
    """Plot each method's mean score against its median size, for each panel."""
    runs = runs[runs["method"] != AUTO]
    panels = list(runs.groupby("panel", sort=False))
    figure, grid = new_figure(1, len(panels), (4.6 * len(panels), 4.4))
    colours = dict(zip(runs["method"].unique(), PALETTE, strict=False))
    markers = dict(zip(colours, "*osD^vPX", strict=False))
    handles = {}
    for axes, (name, panel) in zip(grid[0], panels, strict=True):
        scores = by_dataset(panel, "score").mean(skipna=False)
        for method, size in by_dataset(panel, "size").median().items():
            handles[method] = axes.scatter(
                size,
                scores[method],
                s=220 if method == OURS else 60,
                color=colours[method],
                marker=markers[method],
                edgecolors="black",
                linewidths=0.5,
            )
        axes.set(xscale="log", xlabel="Fitted numbers in the model (median)")
        axes.set_title(PANELS[str(name)])
        axes.margins(0.12)
        axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel("Mean over the data sets")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _log_loss_ratios(panel: pd.DataFrame) -> pd.Series:
    losses = by_dataset(panel, "log_loss")
    return losses[OURS] / losses[LINEAR]


def _scores_table(title: str, panel: pd.DataFrame) -> str:
    scores = by_dataset(panel, "score")
    ids = [str(UCI_IDS.get(name, "n/a")) for name in scores.index]
    scores.loc["Mean"] = scores.mean(skipna=False)
    table = scores.apply(rounded, decimals=1)
    table["Lead over linear"] = rounded(scores[OURS] - scores[LINEAR], 1, "+")
    rivals = scores.drop(columns=[OURS, AUTO], errors="ignore")
    table["Lead over best rival"] = rounded(scores[OURS] - rivals.max(axis=1), 1, "+")
    table.loc["Median size"] = rounded(by_dataset(panel, "size").median(), 0)
    table.loc["Median fit (CPU s)"] = rounded(by_dataset(panel, "seconds").median(), 2)
    table.insert(0, "UCI id", [*ids, "n/a", "n/a", "n/a"])
    note = "A negative lead is a loss. A score of n/a means that a fit failed."
    return markdown_table(title, table.fillna("n/a").reset_index(names="Data set"), note)


def _models_table(panel: pd.DataFrame) -> str:
    columns = {
        "units": "Units",
        "exponents": "Non-zero exponents",
        "weights": "Output weights",
        "seconds": "Fit (CPU s)",
    }
    table = pd.DataFrame({name: by_dataset(panel, key)[OURS] for key, name in columns.items()})
    if panel["log_loss"].notna().any():
        table["Log-loss"] = by_dataset(panel, "log_loss")[OURS]
        table["Log-loss over linear's"] = _log_loss_ratios(panel)
    table.loc["Median"] = table.median()
    table = table.apply(
        lambda column: rounded(column, 1 if column.name in table.columns[:3] else 2)
    )
    return markdown_table(
        "The learner's models, mean over fits", table.reset_index(names="Data set")
    )


def _laws_table(laws: pd.DataFrame) -> str:
    rows = [
        (name, f"{fits['recovered'].sum()} of {len(fits)}", fits["formula"].iloc[0])
        for name, fits in laws.groupby("law", sort=False)
    ]
    columns = ["Law", "Samples recovered", "Found in the first sample"]
    return markdown_table("Laws", pd.DataFrame(rows, columns=columns))
