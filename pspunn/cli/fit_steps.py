"""The work of ``pspunn fit``, with its progress and its warnings."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from pspunn.cli.fit_constants import derived_table, resample
from pspunn.cli.fit_results import FitResult, outlier_rows
from pspunn.cli.fit_scores import Verdict
from pspunn.cli.messages import in_the_commands_words, progress_bar, say
from pspunn.data.training import TrainingTable
from pspunn.errors import InputError, RepeatedRowsWarning, TimeOrderWarning
from pspunn.estimators.base import keep_model, model_of
from pspunn.evaluation.assessment import CrossValidation, order_in
from pspunn.evaluation.recipe import OWN_FORMULA, Recipe
from pspunn.grouping import repeated_rows
from pspunn.model.fitted import Model
from pspunn.model.times import TimeScale
from pspunn.modelfile import save_model
from pspunn.text import shown
from pspunn.uncertainty.time_order import TimeOrder

_MANY_ROWS = 10_000
_SECONDS_TO_START_WORKERS = 4


class FitSteps:
    """Call `fit`, `save` and `assess`, in that order. Ctrl-C in the last keeps the model."""

    def __init__(self, table: TrainingTable, recipe: Recipe, jobs: int | None) -> None:
        self._table, self._recipe, self._jobs = table, recipe, jobs
        self._estimator: Any = None
        self._cautions: list[str] = []
        self._order: TimeOrder | None = None
        self._seconds = 0.0  # that one fold's fits will take

    def fit(self, point: int | None) -> None:
        """Fit the recipe to all rows, and keep the chosen `point` of the Pareto front."""
        table = self._table
        if (repeats := repeated_rows(table.X, table.y)) is not None:
            note = (
                f"{(np.bincount(repeats)[repeats] > 1).sum():,} rows have the same inputs as "
                "another. Such rows are held out together when an error is estimated."
            )
            say(note)
            self._table = table = replace(table, notes=(*table.notes, note))
        self._fit("Fitting")
        if self._recipe.method == OWN_FORMULA:
            self._table = _without_gaps(table, model_of(self._estimator))
            if len(self._table.y) < len(table.y):  # so that the ranges are those of these rows
                self._fit("Fitting again, without those rows")
            table = self._table
        self._order = order_in(table, model_of(self._estimator))
        is_search = hasattr(self._estimator, "front_")
        if self._order and is_search and "spare" in table.roles:
            self._try_dates(table.roles["spare"])
        if point is not None:
            front = self._estimator.front_
            if point >= len(front):
                raise InputError(f"--point {point}: the points run from 0 to {len(front) - 1}.")
            self._estimator.select(point)
            self._recipe = replace(self._recipe, size=int(front["n_exponents"][point]))

    def save(self, path: Path) -> None:
        """Save the model, with the way in which the file wrote its columns."""
        model = model_of(self._estimator)
        encoding = model.encoding.as_written(self._table.written, model.target)
        save_model(keep_model(self._estimator, replace(model, encoding=encoding)), path)
        say(f"Saved the model as {path}.")

    def assess(
        self, derive: Sequence[str], folds: int | None, search: Recipe | None, resamples: int | None
    ) -> FitResult:
        """Cross-validate, beside the `search` if one is given, and do what else was asked."""
        table, estimator = self._table, self._estimator
        if derive and not hasattr(estimator, "derive"):
            raise InputError("--derive needs a formula for a number, and this one gives classes.")
        with in_the_commands_words(table.row_label, said=self._cautions):
            derived = derived_table(estimator, derive)
        result = FitResult(table, self._recipe, estimator, self._cautions, derived)
        if folds != 0:
            found = self._searched(search) if search else None
            recipes = [self._recipe, search] if search and found else [self._recipe]
            outliers = outlier_rows(estimator)
            validation = CrossValidation(recipes, table, result.model, outliers, self._order)
            folds = folds or (3 if len(table.y) > _MANY_ROWS else 5)
            with progress_bar("Cross-validating") as progress:
                assessment = validation.run(folds, self._workers(folds), progress)
            if assessment:
                result = replace(result, verdict=Verdict(assessment, estimator, table), found=found)
        if resamples:
            stability = resample(estimator, table, resamples, self._workers(resamples))
            result = replace(result, stability=stability)
        return result

    def _try_dates(self, dates: pd.Series) -> None:
        """Search again with the dates that the residuals follow, and keep them if they help."""
        table, estimator, name = self._table, self._estimator, str(dates.name)
        self._table = replace(table, X=pd.concat([table.X, dates], axis=1))
        with suppress(InputError):  # a constraint may rule them out
            self._fit(f"Fitting again, with {shown(name)}")
        if table.X.shape[1] not in model_of(self._estimator).used_columns:
            self._table, self._estimator = table, estimator
            return
        note = f"Column {shown(name)} is an input after all, as {TimeScale.fit(dates).description}."
        say(note)
        self._table = replace(self._table, notes=(*table.notes, note))
        self._order = order_in(self._table, model_of(self._estimator))

    def _fit(self, description: str) -> None:
        self._seconds = 0.0
        said_later = RepeatedRowsWarning, TimeOrderWarning
        with in_the_commands_words(self._table.row_label, said_later, self._cautions):
            self._estimator = self._timed(self._recipe, description)

    def _timed(self, recipe: Recipe, description: str) -> Any:
        started = time.monotonic()
        with progress_bar(description) as progress:
            estimator = recipe.fit(self._table, progress)
        self._seconds += time.monotonic() - started
        return estimator

    def _searched(self, search: Recipe) -> Model[Any] | None:
        """Return the model that the search finds. Its failure must not cost the user's fit."""
        try:
            with in_the_commands_words(self._table.row_label, (Warning,)):
                return model_of(self._timed(search, "Searching for a better formula"))
        except InputError as error:
            say(f"Warning: Your formula is not compared with the search, which stopped: {error}")
            return None

    def _workers(self, n_fits: int) -> int:
        if self._jobs is None and self._seconds * n_fits < _SECONDS_TO_START_WORKERS:
            return 1
        return self._jobs if self._jobs and self._jobs > 0 else cpu_count()


def _without_gaps(table: TrainingTable, model: Model[Any]) -> TrainingTable:
    """Return the rows that the user's formula was fitted to: those with the values it needs."""
    used = [model.encoding.inputs[index] for index in model.used_inputs]
    needed = {each.column for each in used} - {each.column for each in used if each.kind == "gap"}
    return table.take(np.flatnonzero(table.X.iloc[:, list(needed)].notna().all(axis="columns")))
