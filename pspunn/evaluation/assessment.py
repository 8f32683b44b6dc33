"""Fitting one method to a user's table, and estimating how well it does on new rows."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of, one_blas_thread, reporting_progress
from pspunn.estimators.resampling import Terms, form_of
from pspunn.evaluation.baselines import Lesson, baselines_for
from pspunn.evaluation.folds import Fold, forward_split, split
from pspunn.evaluation.processes import LocalWorkers
from pspunn.grouping import joined, repeated_rows
from pspunn.methods import METHODS
from pspunn.model.fitted import Model
from pspunn.report.scores import Scorecard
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

    def fit(self, table: TrainingTable, progress: Progress | None = None) -> Any:
        """Return an estimator fitted to the table, with the weights and groups that it takes."""
        X, y = table.X, table.y
        model = self.estimator()
        # A fixed-size PSPUNN has no size of its own. Cascade-Correlation can stop by itself.
        from_pspunn = METHODS[self.method].from_pspunn
        if from_pspunn and model.get_params().get("learn_structure") is False:
            first = replace(self, method="pspunn").fit(table)
            model.set_params(**from_pspunn(first.n_hidden_, first.score(X, y)))
        by_row = {
            parameter: table.roles[role].to_numpy()
            for role, parameter in (("weight", "sample_weight"), ("group", "groups"))
            if role in table.roles and has_fit_parameter(model, parameter)
        }
        with reporting_progress(progress):
            model.fit(X, y, **by_row)
        if self.size is not None:
            model.select(max(int((model.front_["n_exponents"] <= self.size).sum()) - 1, 0))
        return model


@dataclass(frozen=True, eq=False)
class Assessment:
    """Predictions by fits, and by baselines, that never saw the rows.

    Attributes
    ----------
    tested : Scorecard
        Of every row that a fold tested.
    rows : ndarray
        The positions of those rows in the table.
    counted : ndarray of bool
        Which of them the saved model did not set aside as gross.
    forms : list
        Of each fold's formula, or None where it had none.
    """

    tested: Scorecard
    rows: Integers
    counted: Booleans
    forms: list[Terms | None]

    @cached_property
    def card(self) -> Scorecard:
        """The scorecard to report."""
        return self.tested.of_rows(self.counted)


def cross_validate(
    recipe: Recipe,
    table: TrainingTable,
    saved: Model[Any],
    n_folds: int,
    jobs: int,
    progress: Progress,
) -> Assessment | None:
    """Cross-validate the `recipe` that gave `saved`, with fewer folds if need be.

    Too few rows give None. A row in which `saved` found a gross value is tested, but nothing is
    trained on it.
    """
    weights = table.roles["weight"].to_numpy() if "weight" in table.roles else np.ones(len(table.y))
    is_sound = np.ones(len(weights), dtype=bool)
    is_sound[[row for row, _, _ in saved.gross_values]] = False
    used = np.flatnonzero(weights)
    folds = [
        (used[train][is_sound[used[train]]], used[test])
        for train, test in _folds(_part(table, used), n_folds, recipe.seed)
    ]
    if not (folds := [(train, test) for train, test in folds if len(train)]):
        what = "times" if "time" in table.roles else "groups" if "group" in table.roles else "rows"
        warnings.warn(f"There are too few {what} to cross-validate the model.", stacklevel=2)
        return None

    classes, counts = tuple(map(str, saved.labels)), saved.loss == "poisson"
    calls = [(recipe, table, classes, counts, train, test) for train, test in folds]
    outcomes = []
    progress(0, len(folds))
    with closing(LocalWorkers(min(jobs, len(folds)))) as workers:
        for outcome in (workers.map if jobs > 1 else starmap)(_predict_fold, calls):
            outcomes.append(outcome)
            progress(len(outcomes), len(folds))
    rows = np.concatenate([test for _, test in folds])
    order = np.argsort(rows)
    predictions = {
        name: np.concatenate([found[name] for found, _ in outcomes])[order]
        for name in outcomes[0][0]
    }
    rows = rows[order]
    tested_by = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])[order]
    actual = _coded(table.y, classes)[rows]
    card = Scorecard(actual, predictions, weights[rows], classes, counts, tested_by)
    return Assessment(card, rows, is_sound[rows], [form for _, form in outcomes])


def _groups(table: TrainingTable) -> Integers:
    """Return the rows that the user has grouped or that repeat. Any other is its own group."""
    groups = joined(table.roles.get("group"), repeated_rows(table.X, table.y))
    return np.arange(len(table.y)) if groups is None else groups


def _folds(table: TrainingTable, n_folds: int, seed: int) -> list[Fold]:
    if len(table.y) < _FEWEST_ROWS:
        return []
    if "time" in table.roles:
        named = table.roles["group"].to_numpy() if "group" in table.roles else None
        return forward_split(table.roles["time"].to_numpy(), n_folds, named)
    classify = table.task == "classification"
    groups, counts = _groups(table), table.y.value_counts()
    n_folds = min(n_folds, groups.max() + 1, counts.max() if classify else n_folds)
    if n_folds < 2:
        return []
    if classify and (rare := sorted(counts.index[counts < n_folds])):
        warnings.warn(
            f"Class {listed(rare)} has fewer rows than the {n_folds} folds, so the scores say "
            "little about it.",
            stacklevel=2,
        )
    return split(table.y.to_numpy(), n_folds, seed, classify=classify, groups=groups)


def _part(table: TrainingTable, rows: Integers) -> TrainingTable:
    roles = {role: values.iloc[rows] for role, values in table.roles.items()}
    return replace(table, X=table.X.iloc[rows], y=table.y.iloc[rows], roles=roles)


def _coded(y: pd.Series, classes: tuple[str, ...]) -> NDArray[Any]:
    return pd.Index(classes).get_indexer(y) if classes else y.to_numpy()


def _predict_fold(
    recipe: Recipe,
    table: TrainingTable,
    classes: tuple[str, ...],
    counts: bool,
    train: Integers,
    test: Integers,
) -> tuple[dict[str, Floats], Terms | None]:
    known, X_test = _part(table, train), table.X.iloc[test]
    y = _coded(known.y, classes)
    weights = known.roles["weight"].to_numpy() if "weight" in known.roles else np.ones(len(y))
    weights = weights / weights.max()
    if classes:
        trivial_name = "Always the most frequent class"
        trivial = np.tile(np.bincount(y, weights, len(classes)) / weights.sum(), (len(test), 1))
        weights = _with_class_weights(weights, y, classes, recipe.params.get("class_weight"))
    else:
        trivial_name, trivial = "Always the mean", np.full(len(test), weights @ y / weights.sum())

    # A fold's test rows may well hold a new category or an extreme value, and whatever else its
    # fit has to say was said of the saved model.
    with warnings.catch_warnings(action="ignore"), one_blas_thread():
        own, form = trivial, None
        if len(np.unique(y[weights > 0])) > 1:
            model = model_of(recipe.fit(known))
            own, form = _predicted(model, X_test, classes), form_of(model)
        weights = weights / (weights.mean() or 1)
        lesson = Lesson.of(known.X, X_test, y, weights, _groups(known), len(classes))
        rivals = baselines_for(table.y.to_numpy(), bool(classes), counts)
        found = {name: predict(lesson) for name, predict in rivals.items()}
    return {METHODS[recipe.method].label: own, **found, trivial_name: trivial}, form


def _predicted(model: Model[Any], X: pd.DataFrame, classes: tuple[str, ...]) -> Floats:
    if not classes:
        return model.predict(X)
    found = np.zeros((len(X), len(classes)))  # the fold may lack a class
    found[:, [classes.index(str(label)) for label in model.labels]] = model.predict_proba(X)
    return found


def _with_class_weights(
    weights: Floats, y: Integers, classes: tuple[str, ...], class_weight: Any
) -> Floats:
    if class_weight == "balanced":
        return weights / np.bincount(y, weights)[y]
    return weights * np.array([(class_weight or {}).get(label, 1.0) for label in classes])[y]
