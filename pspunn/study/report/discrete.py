"""Binary and hardlim PSO on the paper's discrete problem."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from pspunn.report import drawing
from pspunn.report.style import new_figure

_SMALLEST_STEP = 1e-4  # of De Jong's function when it is coded in hundredths
USUAL_INERTIA = {"binary": "constant", "hardlim": "falling"}


@dataclass(frozen=True)
class Optimiser:
    """An optimiser at one velocity limit, and its best values by iteration (rows) and run."""

    kind: str
    velocity_limit: float
    inertia: str
    best_values: pd.DataFrame

    @property
    def label(self) -> str:
        """Its name in a figure, where each kind has one inertia."""
        return f"{self.kind.capitalize()} PSO, limit {self.velocity_limit:g}"

    @property
    def full_label(self) -> str:
        """Its name in tables."""
        inertia = "falling inertia" if self.inertia == "falling" else "inertia 1"
        return "Random guessing" if self.kind == "random" else f"{self.label}, {inertia}"

    @property
    def final(self) -> pd.Series:
        """The last best value of each run."""
        return self.best_values.iloc[-1]


def optimisers(discrete: pd.DataFrame | None) -> list[Optimiser]:
    """Split the discrete runs by optimiser and velocity limit, with binary PSO first."""
    if discrete is None:
        return []
    if "inertia" not in discrete:  # release 0.1.0
        discrete = discrete.assign(inertia=discrete["optimiser"].map(USUAL_INERTIA))
    return [
        Optimiser(
            kind, limit, inertia, runs.pivot(index="iteration", columns="run", values="best_value")
        )
        for (kind, inertia, limit), runs in discrete.groupby(
            ["optimiser", "inertia", "velocity_limit"]
        )
    ]


def discrete_numbers(found: list[Optimiser]) -> pd.DataFrame:
    """Return what `draw_discrete` shows: the mean at each iteration, then the end of each run."""
    means = {each.label: each.best_values.mean(axis=1) for each in found}
    ends = {each.label: each.final for each in found}
    panels = [pd.concat(p, names=["optimiser"]).rename("best_fitness") for p in (means, ends)]
    numbers = pd.concat(panel.reset_index() for panel in panels)
    return numbers[["optimiser", "iteration", "run", "best_fitness"]]


def draw_discrete(found: list[Optimiser]) -> Figure:
    """Draw the mean course of each optimiser, and where each of its runs ended."""
    figure, grid = new_figure(1, 2, (9.6, 3.6), width_ratios=[1.25, 1])
    course, ends = grid[0]
    ramp = iter(drawing.ordered_looks(sum(each.kind != "binary" for each in found)))
    looks = [drawing.Look("0.45", "X") if each.kind == "binary" else next(ramp) for each in found]
    for row, (optimiser, look) in enumerate(zip(found, looks, strict=True)):
        markers = (0.04 + 0.2 * row / len(found), 0.2)
        course.plot(optimiser.best_values.mean(axis=1), **look.style(markevery=markers))
        drawing.draw_runs(ends, row, optimiser.final.tolist(), look)
    # Runs reach 0, which a plain logarithmic axis cannot show.
    course.set_yscale("symlog", linthresh=_SMALLEST_STEP, linscale=0.5)
    ends.set_xscale("symlog", linthresh=_SMALLEST_STEP, linscale=0.5)
    course.set(xlabel="Iteration", ylabel="Best fitness, mean of the runs")
    course.set_title("(a) During the search", fontsize="medium")
    course.grid(axis="y", color=drawing.GRID_COLOUR)
    ends.set(xlabel="Best fitness of each run", ylim=(len(found) - 0.5, -0.5))
    ends.set_xlim(-0.4 * _SMALLEST_STEP, 2 * max(_SMALLEST_STEP, *(o.final.max() for o in found)))
    ends.set_yticks(range(len(found)), [each.label for each in found])
    ends.set_title("(b) At the end", fontsize="medium")
    ends.grid(axis="x", color=drawing.GRID_COLOUR)
    entries = [(each.label, look.style()) for each, look in zip(found, looks, strict=True)]
    drawing.add_legend(figure, entries)
    return figure
