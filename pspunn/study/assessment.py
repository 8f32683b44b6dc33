"""Fitting one method to a user's table, and estimating how well it does on new rows."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import starmap
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from pspunn.data.training import TrainingTable
from pspunn.estimators.base import reporting_progress
from pspunn.methods import METHODS
from pspunn.study.folds import split
from pspunn.study.processes import LocalWorkers
from pspunn.text import listed

Progress = Callable[[int, int], None]

_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Recipe:
    """Everything but the rows that decides a fit.

    Attributes
    ----------
    method : str
        A key of `METHODS`.
    task : str
    seed : int
    params : mapping
        The user's parameters of the estimator.
    size : int, optional
        Select the largest model on the front that has no more exponents than this.
    """

    method: str
    task: str
    seed: int
    params: Mapping[str, Any] = field(default_factory=dict)
    size: int | None = None

    def estimator(self) -> Any:
        """Return the unfitted estimator."""
        method = METHODS[self.method]
        kind = resolve_name(method.estimators[self.task])
        return kind(**{**method.params, **self.params}, random_state=self.seed)

    def fit(self, X: pd.DataFrame, y: pd.Series, progress: Progress | None = None) -> Any:
        """Return a fitted estimator."""
        model = self.estimator()
        # A fixed-size PSPUNN has no size of its own. Cascade-Correlation can stop by itself.
        from_pspunn = METHODS[self.method].from_pspunn
        if from_pspunn and model.get_params().get("learn_structure") is False:
            first = replace(self, method="pspunn").fit(X, y)
            model.set_params(**from_pspunn(first.n_hidden_, first.score(X, y)))
        with reporting_progress(progress):
            model.fit(X, y)
        if self.size is not None:
            model.select(max(int((model.front_["n_exponents"] <= self.size).sum()) - 1, 0))
        return model


@dataclass(frozen=True, eq=False)
class Assessment:
    """Each row's prediction by a model, and by a trivial baseline, that never saw the row."""

    task: str
    n_folds: int
    actual: NDArray[Any]
    predicted: NDArray[Any]
    baseline: NDArray[Any]

    def scores(self, predicted: NDArray[Any]) -> dict[str, float]:
        """Score `predicted` over all rows together."""
        if self.task == "classification":
            return {
                "accuracy": metrics.accuracy_score(self.actual, predicted),
                "balanced accuracy": metrics.balanced_accuracy_score(self.actual, predicted),
            }
        return {
            "R2": metrics.r2_score(self.actual, predicted),
            "RMSE": metrics.root_mean_squared_error(self.actual, predicted),
            "MAE": metrics.mean_absolute_error(self.actual, predicted),
        }


def cross_validate(
    recipe: Recipe, table: TrainingTable, n_folds: int, jobs: int, progress: Progress
) -> Assessment | None:
    """Cross-validate `recipe`, with fewer folds if need be. Too few rows give None."""
    classify = table.task == "classification"
    counts = table.y.value_counts()
    n_folds = min(n_folds, counts.max() if classify else len(table.y))
    if n_folds < 2 or len(table.y) < _FEWEST_ROWS:
        warnings.warn("There are too few rows to cross-validate the model.", stacklevel=2)
        return None
    if classify and (rare := sorted(counts.index[counts < n_folds])):
        warnings.warn(
            f"Class {listed(rare)} has fewer rows than the {n_folds} folds, so the scores say "
            "little about it.",
            stacklevel=2,
        )
    actual = table.y.to_numpy()
    folds = split(actual, n_folds, recipe.seed, classify=classify)
    calls = [(recipe, table.X, table.y, train, test) for train, test in folds]
    predicted, baseline = np.empty_like(actual), np.empty_like(actual)
    progress(0, n_folds)
    with closing(LocalWorkers(min(jobs, n_folds))) as workers:
        fits = (workers.map if jobs > 1 else starmap)(_predict_fold, calls)
        for done, (predictions, (_, test)) in enumerate(zip(fits, folds, strict=True), start=1):
            predicted[test], baseline[test] = predictions
            progress(done, n_folds)
    return Assessment(table.task, n_folds, actual, predicted, baseline)


def _predict_fold(
    recipe: Recipe, X: pd.DataFrame, y: pd.Series, train: NDArray[Any], test: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    X_train, y_train, X_test = X.iloc[train], y.iloc[train], X.iloc[test]
    with warnings.catch_warnings():
        # A fold's test rows may well hold a new category or an extreme value.
        warnings.simplefilter("ignore")
        dummy = DummyClassifier() if recipe.task == "classification" else DummyRegressor()
        baseline = dummy.fit(X_train, y_train).predict(X_test)
        if y_train.nunique() == 1:
            return baseline, baseline
        return recipe.fit(X_train, y_train).predict(X_test), baseline
