"""The accuracy benchmark's tables and figure, drawn from its runs."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.accuracy.datasets import CLASSIFICATION, PAPER, REGRESSION, UCI_IDS
from benchmarks.accuracy.runs import LINEAR, OURS, missing_methods
from benchmarks.machine import describe_machine
from pspunn.report.document import ReportTable, table_markdown
from pspunn.report.style import PALETTE, new_figure

PANELS = {
    PAPER: "The paper's four sets: accuracy (%)",
    CLASSIFICATION: "Classification: accuracy (%)",
    REGRESSION: "Regression: R2 x 100",
}


class Target(NamedTuple):
    """A measured figure, the figure to reach, and the goal beyond that."""

    name: str
    measured: float
    required: float
    goal: float | None = None
    higher_is_better: bool = True

    def verdict(self, level: float | None) -> str:
        """Say whether `level` is met."""
        if level is None:
            return ""
        met = self.measured >= level if self.higher_is_better else self.measured <= level
        bound = "at least" if self.higher_is_better else "at most"
        return f"{bound} {level:g}: {'met' if met else 'missed'}"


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


def targets(runs: pd.DataFrame, laws: pd.DataFrame) -> Iterator[Target]:
    """Yield each target that `runs` can measure."""
    panels = dict(list(runs.groupby("panel")))
    means = {name: by_dataset(panel, "score")[OURS].mean() for name, panel in panels.items()}
    yield Target("The paper's four sets, mean accuracy", means[PAPER], 96.8, 97.5)
    if (panel := panels.get(CLASSIFICATION)) is not None:
        yield Target("Classification, mean accuracy", means[CLASSIFICATION], 87.2, 88.5)
        exponents = by_dataset(panel, "exponents")[OURS].median()
        yield Target("Classification, median non-zero exponents", exponents, 25, 15, False)
        ratio = _log_loss_ratios(panel).median()
        yield Target("Classification, median log-loss ratio to linear", ratio, 1, None, False)
        seconds = by_dataset(panel, "seconds")[OURS].median()
        yield Target("Classification, median fit (CPU s)", seconds, 3, 1, False)
    slowest = runs.loc[runs["method"] == OURS, "seconds"].max()
    yield Target("Slowest fit (CPU s)", slowest, 60, None, False)
    scores = by_dataset(runs, "score")
    loss = (scores[LINEAR] - scores[OURS]).max()
    yield Target("Worst loss to the linear model on one set (points)", loss, 2.5, 1, False)
    if REGRESSION in panels:
        yield Target("Regression, mean R2 x 100", means[REGRESSION], 90, 93)
    recovered = laws.groupby("seed")["recovered"].sum().min()
    yield Target("Laws recovered of 20, in the worst sample", recovered, 17, 20)


def report(runs: pd.DataFrame, laws: pd.DataFrame) -> str:
    """Return the whole page."""
    rows = [
        (each.name, f"{each.measured:.2f}", each.verdict(each.required), each.verdict(each.goal))
        for each in targets(runs, laws)
    ]
    absent = ", ".join(missing_methods())
    parts = [
        "# Accuracy of the product-unit learner\n",
        f"Written by `python -m benchmarks.accuracy` on: {describe_machine()}. The method is in "
        "docs/accuracy.md. Every fit is in [accuracy.csv](accuracy.csv) and [laws.csv](laws.csv)."
        + (f" Not installed, so not run: {absent}.\n" if absent else "\n"),
        markdown_table("Targets", pd.DataFrame(rows, columns=["", "Measured", "Required", "Goal"])),
        "![Score against model size](accuracy.png)\n",
    ]
    for name, panel in runs.groupby("panel", sort=False):
        parts += [_scores_table(PANELS[str(name)], panel), _models_table(panel)]
    return "\n".join([*parts, _laws_table(laws)])


def draw(runs: pd.DataFrame) -> Figure:
    """Plot each method's mean score against its median size, for each panel."""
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
    rivals = scores.drop(columns=OURS)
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
