"""A study's runs, grouped by data set and method, with a count of those that are absent."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import pandas as pd

from pspunn.methods import PAPER_METHODS, REFERENCES
from pspunn.study.report.statistics import Estimate, estimate
from pspunn.study.results import (
    LARGEST_SMALL_GRID,
    NOT_RUN,
    RUN_COLUMNS,
    DatasetSummary,
    MethodSummary,
    StudyResults,
)

_NO_MEASURES = ("dataset", "method", "seed", "error", "test_recalls")
_MEASUREMENTS = [name for name in RUN_COLUMNS if name not in _NO_MEASURES]

Split = tuple[int, int]  # repeat, fold


@dataclass(frozen=True)
class Cell:
    """The runs of one method on one data set.

    Attributes
    ----------
    planned : int
        The number of fits that the study asked for; 0 if the method cannot do the task.
    fits : mapping
        The measurements of each finished fit.
    histories : mapping
        Of those finished fits that have one.
    problems : mapping
        For each reason why fits are absent, their number.
    """

    dataset: DatasetSummary
    method: MethodSummary
    planned: int
    fits: Mapping[Split, Mapping[str, Any]]
    histories: Mapping[Split, pd.DataFrame]
    problems: Mapping[str, int]

    def values(self, column: str) -> list[float]:
        """Return a measurement from each finished fit that has it."""
        return [fit[column] for fit in self.fits.values() if math.isfinite(fit[column])]

    def recorded(self, column: str) -> list[Any]:
        """Return any column, of numbers or text, from each finished fit that has it."""
        return [fit[column] for fit in self.fits.values() if pd.notna(fit.get(column))]

    @property
    def n_empty(self) -> int:
        """The number of fits that have no unit, or a fitness no better than with none."""
        searched = (fit for fit in self.fits.values() if math.isfinite(fit["empty_fitness"]))
        return sum(f["n_hidden"] == 0 or f["final_fitness"] >= f["empty_fitness"] for f in searched)

    def mean(self, column: str) -> float:
        """Return a measurement's mean, or NaN if no fit has it."""
        return fmean(self.values(column) or [math.nan])

    @property
    def params(self) -> Mapping[str, Any]:
        """The method's parameters on this data set."""
        params = self.method.params
        return {**params, **params.get("per_dataset", {}).get(self.dataset.name, {})}

    def estimate(self, column: str) -> Estimate:
        """Estimate the mean of a measurement."""
        return estimate(self.values(column), overlap=self.overlap, step=self.step(column))

    def step(self, column: str) -> float:
        """Return the least by which a measurement can change."""
        if column.startswith("test_") and self.dataset.task == "classification":
            return 1 / self.mean("n_test")
        return float(column == "n_hidden")

    @property
    def overlap(self) -> float:
        """Test rows divided by training rows."""
        return self.mean("n_test") / self.mean("n_train")


def across_sets(cells: Sequence[Cell], column: str) -> float:
    """Return the mean of a method's means on several data sets, or NaN if one is missing.

    R2 has no lower bound, so one bad fit could decide its mean. It takes the median.
    """
    means = [cell.mean(column) for cell in cells]
    if column == "test_score" and cells[0].dataset.task == "regression":
        return math.nan if any(map(math.isnan, means)) else median(means)
    return fmean(means)


class StudyRuns:
    """`StudyResults`, indexed for the report.

    Attributes
    ----------
    methods : list of MethodSummary
        Those of the main tables: all but the points of large grids, the readings' variants, and
        the methods that an arm needs only to follow its PSPUNN.
    datasets, controls : list of DatasetSummary
        A report on the paper's claims takes the shuffled sets apart, as controls.
    grids : dict
        The points of each grid, by its name.
    """

    def __init__(self, results: StudyResults) -> None:
        self.results = results
        self.has_claims = "claims" in results.sections
        in_arms = {name for arm in results.arms.values() for name in arm.values()}
        apart = self.has_claims and not all(d.shuffled for d in results.datasets)
        self.controls = [each for each in results.datasets if each.shuffled and apart]
        self.datasets = [each for each in results.datasets if each not in self.controls]
        self.grids: dict[str, list[MethodSummary]] = {}
        for method in results.methods:
            if method.grid_name is not None:
                self.grids.setdefault(method.grid_name, []).append(method)
        self.methods = [
            method
            for method in results.methods
            if not (method.reading or (method.follows and method.name in in_arms))
            if method.grid_name is None or len(self.grids[method.grid_name]) <= LARGEST_SMALL_GRID
        ]

        rows = defaultdict(list)
        runs = results.runs
        numbers = runs[_MEASUREMENTS].apply(pd.to_numeric).astype("float64")
        for fit in runs.assign(**numbers).to_dict("records"):
            rows[fit["dataset"], fit["method"]].append(fit)
        task_of = {dataset.name: dataset.task for dataset in results.datasets}
        able = {(task_of[dataset], name) for dataset, name in rows}
        self._cells = {
            (dataset.name, method.name): self._gather(
                dataset,
                method,
                rows[dataset.name, method.name],
                method.repeats * results.folds
                if (dataset.task, method.name) in able and dataset.admits(method)
                else 0,
            )
            for dataset in results.datasets
            for method in results.methods
        }

    @property
    def is_paper_only(self) -> bool:
        """Whether the paper's own figures show every method, so that no others are needed."""
        shown = (*PAPER_METHODS, *REFERENCES)
        return "paper" in self.results.sections and all(
            method.name in shown for method in self.results.methods
        )

    def _gather(
        self,
        dataset: DatasetSummary,
        method: MethodSummary,
        rows: Sequence[Mapping[str, Any]],
        planned: int,
    ) -> Cell:
        fits = {}
        problems: Counter[str] = Counter()
        for fit in rows:
            if isinstance(error := fit["error"], str) and error:
                problems[error] += 1
            else:
                fits[int(fit["repeat"]), int(fit["fold"])] = fit
        if planned > len(rows):
            problems[NOT_RUN] = planned - len(rows)
        found = {s: self.results.histories.get((dataset.name, method.name, *s)) for s in fits}
        histories = {split: each for split, each in found.items() if each is not None and len(each)}
        return Cell(dataset, method, planned, fits, histories, problems)

    def cell(self, dataset: DatasetSummary, method: MethodSummary) -> Cell:
        """Return the runs of `method` on `dataset`."""
        return self._cells[dataset.name, method.name]

    def cells(
        self, datasets: Iterable[DatasetSummary], methods: Sequence[MethodSummary]
    ) -> list[Cell]:
        """Return, data set by data set, the cells for which fits were planned."""
        every = (self.cell(dataset, method) for dataset in datasets for method in methods)
        return [cell for cell in every if cell.planned]

    def pairs_of(self, first: MethodSummary, second: MethodSummary) -> list[list[Cell]]:
        """Return the cells of two methods on each classification set that has both."""
        found = (self.cells([each], [first, second]) for each in self.datasets_of("classification"))
        return [pair for pair in found if len(pair) == 2]

    def datasets_of(self, task: str) -> list[DatasetSummary]:
        """Return the data sets of one task."""
        return [dataset for dataset in self.datasets if dataset.task == task]

    def reference(self, dataset: DatasetSummary) -> Cell | None:
        """Return what the others are compared with: the first method with a finished fit."""
        candidates = self.cells([dataset], [*self.methods, *self.results.methods])
        return next((cell for cell in candidates if cell.fits), None)
