"""Estimating by cross-validation how well a fit does on new rows."""

import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.data.training import TrainingTable
from pspunn.errors import InputError
from pspunn.estimators.base import model_of, one_blas_thread
from pspunn.estimators.resampling import Terms, form_of
from pspunn.evaluation.baselines import EncodedFold, baselines_for
from pspunn.evaluation.folds import Fold, block_split, forward_split, split
from pspunn.evaluation.processes import LocalWorkers
from pspunn.evaluation.recipe import OWN_FORMULA, Progress, Recipe
from pspunn.grouping import joined, repeated_rows
from pspunn.model.fitted import Model, predictions_of
from pspunn.report.scores import Scorecard
from pspunn.text import listed
from pspunn.uncertainty.time_order import TimeOrder, is_sorted, time_order

_FEWEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Assessment:
    """Predictions by fits, and by baselines, that never saw the rows.

    Attributes
    ----------
    card : Scorecard
        Of every row that a fold tested. The recipes come first, and the trivial baseline last.
    baselines : list of str
        Their names in `card`.
    rows : ndarray
        The positions of the tested rows in the table.
    is_outlier : ndarray of bool
        Which of them the saved model left out.
    is_undefined : ndarray of bool
        Which of them the first recipe could not predict. They get the trivial prediction.
    forms : list
        Of each fold's formula, or None where it had none.
    order : TimeOrder or None
        If the folds are blocks of it.
    """

    card: Scorecard
    baselines: list[str]
    rows: Integers
    is_outlier: Booleans
    is_undefined: Booleans
    forms: list[Terms | None]
    order: TimeOrder | None = None

    @cached_property
    def without_outliers(self) -> Scorecard:
        """The scorecard by which to compare models: one mistyped value would decide `card`."""
        return self.card.of_rows(~self.is_outlier) if not self.is_outlier.all() else self.card


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The `recipes` to score on the same folds of a table. The first gave the `saved` model."""

    recipes: Sequence[Recipe]
    table: TrainingTable
    saved: Model[Any]
    outliers: Sequence[int] = ()  # rows that are tested, but that nothing is trained on
    order: TimeOrder | None = None  # in which the saved model's residuals follow each other

    def run(self, n_folds: int, jobs: int, progress: Progress) -> Assessment | None:
        """Cross-validate, with fewer folds if need be. Too few rows give None."""
        found, order = None, self.order
        if order and "time" not in self.table.roles:
            found = self._assess(
                block_split(order.places, n_folds, order.memory), jobs, progress, order
            )
            # Without times, the file may just list one series of measurements after another. If
            # even blocks show the relation to be real, it is scored as in any other table.
            if found and (order.clock or not _beats_the_trivial(found)):
                return found
        found = self._assess(self._folds(n_folds), jobs, progress)
        if found is None:
            roles = self.table.roles
            what = "times" if "time" in roles else "groups" if "group" in roles else "rows"
            warnings.warn(
                f"There are too few {what} to cross-validate, so the model has no held-out score.",
                stacklevel=2,
            )
        return found

    @cached_property
    def _classes(self) -> tuple[str, ...]:
        return tuple(map(str, self.saved.labels))

    @cached_property
    def _weights(self) -> Floats:
        return _row_weights(self.table, in_logs=self.saved.loss == "relative")

    def _folds(self, n_folds: int) -> list[Fold]:
        used = np.flatnonzero(self._weights)
        table, recipe = self.table.take(used), self.recipes[0]
        if len(used) < _FEWEST_ROWS:
            return []
        if "time" in table.roles:
            named = table.roles["group"].to_numpy() if "group" in table.roles else None
            folds = forward_split(table.roles["time"].to_numpy(), n_folds, named)
            return [(used[train], used[test]) for train, test in folds]
        groups, counts = _groups(table), table.y.value_counts()
        n_folds = min(n_folds, groups.max() + 1, counts.max() if self._classes else n_folds)
        if n_folds < 2:
            return []
        if self._classes and (rare := sorted(counts.index[counts < n_folds])):
            warnings.warn(
                f"Class {listed(rare)} has fewer rows than the {n_folds} folds, so the scores say "
                "little about it. Add rows of it, or merge it with another class.",
                stacklevel=2,
            )
        # Every fold must see each class, and each category that has constants of its own.
        strata, per = table.y.to_numpy(), list(recipe.params.get("per", ()))
        if per:
            strata = table.X.groupby(per, observed=True, dropna=False).ngroup().to_numpy()
        folds = split(
            strata, n_folds, recipe.seed, classify=bool(self._classes or per), groups=groups
        )
        return [(used[train], used[test]) for train, test in folds]

    def _assess(
        self, folds: list[Fold], jobs: int, progress: Progress, order: TimeOrder | None = None
    ) -> Assessment | None:
        table, counts = self.table, self._weights > 0
        is_outlier = np.isin(np.arange(len(counts)), self.outliers)
        folds = [
            (train[(counts & ~is_outlier)[train]], test[counts[test]]) for train, test in folds
        ]
        if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
            return None
        # A baseline for the user's own formula is another curve through the same columns.
        is_own = self.recipes[0].method == OWN_FORMULA
        columns = (is_own and self.saved.used_columns) or list(range(table.X.shape[1]))
        shared = self.recipes, table, columns, self._classes, self.saved.loss
        outcomes = []
        progress(0, len(folds))
        with closing(LocalWorkers(min(jobs, len(folds)))) as workers:
            calls = [(*shared, *fold) for fold in folds]
            for outcome in (workers.map if jobs > 1 else starmap)(_predict_fold, calls):
                outcomes.append(outcome)
                progress(len(outcomes), len(folds))
        rows = np.concatenate([test for _, test in folds])
        tested_by = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        rising = np.argsort(rows)
        rows, tested_by = rows[rising], tested_by[rising]
        found = {
            name: np.concatenate([each[name] for each, _ in outcomes])[rising]
            for name in outcomes[0][0]
        }
        own, *_, trivial = found.values()
        is_undefined = ~np.isfinite(own.reshape(len(rows), -1)).all(axis=1)
        if is_undefined.all():
            return None
        predictions = {name: np.where(np.isfinite(p), p, trivial) for name, p in found.items()}
        groups = tested_by if order or (self.order and self.order.clock) else _groups(table)[rows]
        actual, weights = _coded(table.y, self._classes)[rows], self._weights[rows]
        card = Scorecard(
            actual, predictions, weights, self._classes, self.saved.loss, tested_by, groups
        )
        baselines, forms = list(found)[len(self.recipes) :], [form for _, form in outcomes]
        return Assessment(card, baselines, rows, is_outlier[rows], is_undefined, forms, order)


def order_in(table: TrainingTable, model: Model[Any]) -> TimeOrder | None:
    """Return the order in which the model's residuals follow each other, if they do.

    Without a column of times, the order of the file is tried, unless it is sorted by some column.
    """
    if "group" in table.roles or (table.clock is None and is_sorted(table.X, table.y)):
        return None
    # The replicates of one row of the file share its time.
    rows = pd.Series(np.arange(len(table.y)) if table.rows is None else table.rows)
    return time_order(rows if table.clock is None else table.clock, model, table.X, table.y)


def _beats_the_trivial(assessment: Assessment) -> bool:
    card = assessment.without_outliers
    own, *_, trivial = card.predictions
    return card.lead("log-loss" if card.classes else "MAE", own, trivial).is_significant


def _row_weights(table: TrainingTable, in_logs: bool = False) -> Floats:
    """Return the user's weights times 1 / sigma^2, with at most 1 for each."""
    weights = table.roles["weight"].to_numpy() if "weight" in table.roles else np.ones(len(table.y))
    weights = weights / weights.max()
    if table.sigma is None:
        return weights
    sigma = (table.sigma / (table.y.abs() if in_logs else 1)).to_numpy()
    return weights * (sigma.min() / sigma) ** 2


def _groups(table: TrainingTable) -> Integers:
    """Return the rows that the user has grouped or that repeat. Any other is its own group."""
    groups = joined(table.roles.get("group"), repeated_rows(table.X, table.y))
    return np.arange(len(table.y)) if groups is None else groups


def _coded(y: pd.Series, classes: tuple[str, ...]) -> NDArray[Any]:
    return pd.Index(classes).get_indexer(y) if classes else y.to_numpy()


def _predict_fold(
    recipes: Sequence[Recipe],
    table: TrainingTable,
    columns: list[int],
    classes: tuple[str, ...],
    loss: str,
    train: Integers,
    test: Integers,
) -> tuple[dict[str, Floats], Terms | None]:
    known, X_test = table.take(train), table.X.iloc[test]
    y, weights = _coded(known.y, classes), _row_weights(known)
    if classes:
        trivial_name = "Always the most frequent class"
        trivial = np.tile(np.bincount(y, weights, len(classes)) / weights.sum(), (len(test), 1))
        weights = _with_class_weights(weights, y, classes, recipes[0].params.get("class_weight"))
    else:
        trivial_name, trivial = "Always the mean", np.full(len(test), weights @ y / weights.sum())

    # A fold's test rows may well hold a new category or an extreme value, and whatever else its
    # fit has to say was said of the saved model.
    with warnings.catch_warnings(action="ignore"), one_blas_thread():
        found, forms = {}, {}
        for recipe in recipes:
            is_constant = len(np.unique(y)) == 1
            found[recipe.label] = trivial if is_constant else np.full_like(trivial, np.nan)
            if not is_constant:
                with suppress(InputError):  # a fold may have too few rows for the constants
                    model = model_of(recipe.fit(known))
                    found[recipe.label] = _predicted(model, X_test, classes)
                    forms[recipe.label] = form_of(model)
        parts = known.X.iloc[:, columns], X_test.iloc[:, columns]
        fold = EncodedFold.of(
            *parts, y, weights, _groups(known), len(classes), table.sigma is not None
        )
        for name, predict in baselines_for(table.y.to_numpy(), bool(classes), loss).items():
            found[name] = predict(fold)
        found[trivial_name] = trivial
        if loss == "relative":  # under which any constant would seem to beat the mean
            typical = np.sign(y[0]) * np.exp(np.average(np.log(np.abs(y)), weights=weights))
            found["Always the geometric mean"] = np.full(len(test), typical)
    return found, forms.get(recipes[0].label)


def _predicted(model: Model[Any], X: pd.DataFrame, classes: tuple[str, ...]) -> Floats:
    if not classes:
        return predictions_of(model, X)
    found = np.zeros((len(X), len(classes)))  # the fold may lack a class
    found[:, [classes.index(str(label)) for label in model.labels]] = predictions_of(model, X)
    return found


def _with_class_weights(
    weights: Floats, y: Integers, classes: tuple[str, ...], class_weight: Any
) -> Floats:
    if class_weight == "balanced":
        return weights / np.bincount(y, weights)[y]
    return weights * np.array([(class_weight or {}).get(label, 1.0) for label in classes])[y]
