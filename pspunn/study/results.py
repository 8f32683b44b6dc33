"""A study's results in memory, from which its report is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

TaskName = Literal["classification", "regression"]
Section = Literal["paper", "claims", "fitness"]
Kept = Literal["predictions", "models"]

# A grid with more points than this is kept out of the main tables and the curves.
LARGEST_SMALL_GRID = 6

RUN_COLUMNS = (
    "dataset",
    "method",
    "repeat",  # from 0
    "fold",  # from 0
    "n_hidden",  # missing for an estimator without hidden units
    "n_exponents",  # non-zero exponents; missing unless the model has product units
    "train_score",  # accuracy from 0 to 1, or R2
    "test_score",
    "test_balanced_accuracy",  # missing for regression
    "fit_seconds",  # of CPU time, if the results say so
    "n_train",
    "n_test",
    "seed",
    "error",  # empty, or why the fit failed, in which case its measurements are missing
    "final_fitness",  # the last best_fitness of the fit's history
    "evaluations",  # of the fitness, likewise
    "early_flips",  # flag flips per iteration in the first tenth of PSPUNN's search
    "late_flips",  # and in the last
    "n_weights",  # every fitted number
    "fitness_error",  # the two parts of the fitness
    "fitness_penalty",
    "empty_fitness",  # of the network with no unit
    "test_recalls",  # of each class in turn, with spaces between
    "inside_rmse",  # against a known function, on new rows inside the training range
    "beyond_rmse",  # and beyond it
    "recovered",  # 1 if the fit has the function's true units, and else 0
)
PLACE_COLUMNS = RUN_COLUMNS[:4]  # which fit a row belongs to
Place = tuple[str, str, int, int]
NOT_RUN = "Not run."  # the error of a fit that a study has not come to
TUNED_PREFIX = "tuned_"  # of a further column for each parameter that an estimator chose


def stacked(tables: Mapping[Place, pd.DataFrame]) -> pd.DataFrame:
    """Return the tables of several fits as one, whose first columns say whose each row is."""
    whole = pd.concat(tables, names=[*PLACE_COLUMNS, None])
    return whole.reset_index(list(PLACE_COLUMNS)).reset_index(drop=True)


def thinned(steps: pd.DataFrame, most: int | None) -> pd.DataFrame:
    """Keep the first and last row and at `most` so many, crowded where a search moves fastest."""
    if most is None or len(steps) <= most:
        return steps
    return steps.iloc[
        np.unique(np.round(np.linspace(0, 1, most) ** 2 * (len(steps) - 1)).astype(int))
    ]


@dataclass(frozen=True)
class DatasetSummary:
    """A data set of a study. `name` is as in the runs, and `label` is for readers."""

    name: str
    label: str
    task: TaskName
    n_rows: int
    n_features: int
    n_classes: int | None
    source: str
    notes: Sequence[str] = ()
    shuffled: bool = False
    methods: Sequence[str] | None = None  # the only ones that run on it
    class_counts: Mapping[str, int] = field(default_factory=dict)  # in the order of the recalls

    def admits(self, method: "MethodSummary") -> bool:
        """Tell whether `method` is to run here, if it can do the task."""
        return self.methods is None or (method.grid_name or method.name) in self.methods


@dataclass(frozen=True)
class MethodSummary:
    """A method of a study, or one point of its parameter grid.

    Attributes
    ----------
    name, label : str
        As in the runs, and for readers.
    kind : str
        A key of `METHODS`, or the import path of an estimator.
    params : mapping
        For our own methods every parameter but the seed and those taken from PSPUNN; for other
        estimators the ones that the spec gives. "per_dataset" holds those given by data set.
    repeats : int
    grid_name : str, optional
        The name of the entry whose grid this is a point of.
    grid_point : mapping
        This point's values of the grid's parameters.
    reading : mapping
        For a variant of one of the paper's methods, the open points that it reads otherwise.
    tune : mapping
        The values among which each fit chose, by parameter.
    follows : str, optional
        The name of the PSPUNN that it follows, if that is not "pspunn".
    """

    name: str
    label: str
    kind: str
    params: Mapping[str, Any]
    repeats: int
    grid_name: str | None = None
    grid_point: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    tune: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    follows: str | None = None


@dataclass(frozen=True, repr=False)
class StudyResults:
    """The results of a study. `runs`, `curves`, `predictions` and `models` are public.

    Attributes
    ----------
    runs : DataFrame
        As runs.csv: a row for each planned fit, failed ones included. A method that cannot do a
        data set's task has no rows for it.
    histories : mapping
        `history_` of each fit that has one, by (dataset, method, repeat, fold).
    discrete : DataFrame, optional
        The result of `pspunn.networks.discrete.compare_optimisers`.
    sections : sequence of str
        The optional parts of the report: the paper's tables and figures, its claims, and a
        comparison of final fitness.
    environment : mapping
        The versions and the machine, as text.
    arms : mapping
        For each further test of the claims, the methods that stand in for the paper's.
    inner_folds : int
        Of the cross-validation inside a fit that tunes its parameters.
    clock : str
        What `fit_seconds` counts: "CPU", or "wall-clock" in the results of earlier releases.
    predictions : DataFrame, optional
        If they were kept, a row for each test row of each fit.
    models : mapping
        If they were kept, the path of each fit's model file, by (dataset, method, repeat, fold).
    """

    title: str
    folds: int
    repeats: int
    seed: int
    datasets: Sequence[DatasetSummary]
    methods: Sequence[MethodSummary]
    runs: pd.DataFrame
    histories: Mapping[Place, pd.DataFrame]
    discrete: pd.DataFrame | None
    sections: Sequence[Section]
    environment: Mapping[str, str]
    note: str = ""
    arms: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    inner_folds: int = 3
    clock: str = "wall-clock"
    predictions: pd.DataFrame | None = None
    models: Mapping[Place, Path] = field(default_factory=dict)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Every fit's `history_` in one table, after its dataset, method, repeat and fold."""
        usual = [*PLACE_COLUMNS, "iteration", "evaluations", "best_fitness"]
        if not self.histories:
            return pd.DataFrame(columns=usual)
        curves = stacked(self.histories)
        return curves.reindex(columns=list(dict.fromkeys([*usual, *curves.columns])))

    def __repr__(self) -> str:
        return f"<Results of {self.title!r}: {len(self.runs)} runs, {len(self.histories)} curves>"
