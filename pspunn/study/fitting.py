"""The work that a worker does: one fit on one fold, or the runs on the discrete problem."""

import math
import tempfile
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numba.core import event
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from pspunn.arrays import Floats, Integers
from pspunn.data.functions import Truth
from pspunn.estimators.base import TableEstimator
from pspunn.evaluation.folds import Fold, split
from pspunn.model.encoding import Encoding
from pspunn.modelfile import save_model
from pspunn.networks.discrete import compare_optimisers
from pspunn.study import measuring
from pspunn.study.fingerprints import check_fingerprint
from pspunn.study.store import TaskResult
from pspunn.text import one_line

_LONGEST_MESSAGE = 400


@dataclass(frozen=True, eq=False)
class DatasetRows:
    """A data set as fits see it. If it has `classes`, `y` holds their positions in that list."""

    X: pd.DataFrame
    y: NDArray[Any]
    classes: tuple[str, ...] = ()
    groups: Integers | None = None  # numbered from 0
    target_name: str = "y"
    truth: Truth | None = None

    @property
    def classify(self) -> bool:
        """Whether the target is a class."""
        return bool(self.classes)

    def folds(self, n_folds: int, seed: int) -> list[Fold]:
        """Return the training and test rows of each fold."""
        return split(self.y, n_folds, seed, classify=self.classify, groups=self.groups)

    def part(self, rows: Integers) -> "DatasetRows":
        """Return some of the rows."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X.iloc[rows], y=self.y[rows], groups=groups)

    def labels(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return values of the target as the user wrote them."""
        return np.array(self.classes, dtype=object)[y] if self.classify else y


class _Fitted:
    """An estimator, fitted to rows. Like `DatasetRows`, it speaks of classes by number.

    Ours get the table as it is. Any other gets standardised numbers and numbered classes, as some
    demand.
    """

    def __init__(self, estimator: BaseEstimator, rows: DatasetRows) -> None:
        self.estimator, self._rows = estimator, rows
        self.is_ours = isinstance(estimator, TableEstimator)
        grouped = rows.groups is not None and _takes_groups(estimator)
        if self.is_ours:
            target = pd.Series(rows.labels(rows.y), rows.X.index, name=rows.target_name)
            self._model = estimator
            estimator.fit(rows.X, target, **({"groups": rows.groups} if grouped else {}))
            return
        weights = estimator.get_params().get("class_weight")
        if isinstance(weights, dict) and weights.keys() <= set(rows.classes):
            by_number = {rows.classes.index(label): each for label, each in weights.items()}
            estimator.set_params(class_weight=by_number)
        steps = [("encoder", _Encoder()), ("scaler", StandardScaler()), ("estimator", estimator)]
        self._model = Pipeline(steps)
        self._model.fit(rows.X, rows.y, **({"estimator__groups": rows.groups} if grouped else {}))

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        predicted = self._model.predict(X)
        if self.is_ours and self._rows.classify:
            return pd.Index(self._rows.classes).get_indexer(predicted)
        return np.ravel(predicted)

    def score(self, rows: DatasetRows) -> float:
        return measuring.score(rows.y, self.predict(rows.X), rows.classify)


@dataclass(frozen=True)
class FoldFit:
    """One estimator on one fold. With the rows and the code, these fields fix the result.

    `candidates` are the settings among which it chooses, by so many `inner_folds`.
    """

    estimator: type[BaseEstimator]
    params: Mapping[str, Any]
    seed: int
    n_folds: int
    fold: int
    split_seed: int
    keep_history: bool
    candidates: Sequence[Mapping[str, Any]] = ()
    inner_folds: int = 0
    keep: Sequence[str] = ()

    def run(self, rows: DatasetRows) -> TaskResult:
        """Tune and fit on the training rows alone, then score both parts."""
        fold = rows.folds(self.n_folds, self.split_seed)[self.fold]
        train, test = map(rows.part, fold)
        with event.install_listener("numba:compiler_lock", _CompileClock()) as compiling:
            start = time.process_time()
            chosen = self._tune(train) if self.candidates else {}
            with warnings.catch_warnings(record=True, action="always") as caught:
                fitted = self._fit(train, chosen)
                seconds = time.process_time() - start - compiling.seconds
                history = measuring.history(fitted.estimator)

        # Test rows outside the training range are expected.
        with warnings.catch_warnings(action="ignore"):
            predicted = fitted.predict(test.X)
            measurements: dict[str, Any] = {
                "train_score": fitted.score(train),
                "test_score": measuring.score(test.y, predicted, rows.classify),
                "fit_seconds": seconds,
                **measuring.size(fitted.estimator),
                **measuring.search_totals(history or {}),
                **measuring.fitness_parts(fitted.estimator),
                **measuring.tuned(fitted.estimator, chosen),
            }
            if rows.classify:
                measurements |= measuring.recalls(test.y, predicted, len(rows.classes))
            if rows.truth:
                measurements |= measuring.against_truth(
                    fitted.estimator, fitted.predict, rows.truth
                )
        if not np.isfinite(measurements["test_score"]):
            raise OverflowError("The predictions are too large to be scored.")

        predictions = None
        if "predictions" in self.keep:
            actual, predicted = rows.labels(test.y).tolist(), rows.labels(predicted).tolist()
            predictions = {"row": fold[1].tolist(), "actual": actual, "predicted": predicted}
        keeps_model = "models" in self.keep and fitted.is_ours
        return TaskResult(
            measurements,
            history if self.keep_history else None,
            list(dict.fromkeys(_brief(warning.message) for warning in caught)),
            predictions=predictions,
            model=_model_file(fitted.estimator) if keeps_model else None,
        )

    def _fit(self, rows: DatasetRows, setting: Mapping[str, Any]) -> _Fitted:
        estimator = self.estimator(**{**self.params, **setting})
        estimator.set_params(**dict.fromkeys(_unset_seeds(estimator), self.seed))
        return _Fitted(estimator, rows)

    def _tune(self, rows: DatasetRows) -> Mapping[str, Any]:
        """Return the candidate with the best mean score on inner folds, or the first such."""
        folds = [tuple(map(rows.part, f)) for f in rows.folds(self.inner_folds, self.split_seed)]
        scores, errors = [], []
        for setting in self.candidates:
            try:
                with warnings.catch_warnings(action="ignore"):  # a poor candidate may well warn
                    scores.append(fmean(self._fit(a, setting).score(b) for a, b in folds))
            except Exception as error:  # a setting that breaks the fit loses, like a poor one
                scores.append(math.nan)
                errors.append(error)
        if np.isnan(scores).all():
            reason = failure(errors[0]).error if errors else "R2 needs two rows in each inner fold."
            raise ValueError(f"No setting in 'tune' could be scored. {reason}")
        return self.candidates[int(np.nanargmax(np.round(scores, 12)))]


def _model_file(estimator: BaseEstimator) -> str:
    with tempfile.TemporaryDirectory() as folder:
        save_model(estimator, path := Path(folder, "model.json"))
        return path.read_text("utf-8")


@dataclass(frozen=True)
class DiscreteRuns:
    """Hardlim PSO and binary PSO on the discrete problem."""

    runs: int
    n_particles: int
    max_iter: int
    velocity_limits: tuple[float, ...]
    seed: int
    controls: bool

    def run(self, rows: None) -> TaskResult:
        """Run both optimisers. They need no data."""
        return TaskResult(table=compare_optimisers(**asdict(self)).to_dict("list"))


def perform(work: FoldFit | DiscreteRuns, rows: Any, fingerprint: Mapping[str, str]) -> TaskResult:
    """Do `work` on one thread, and turn any failure into an outcome that says why.

    It raises only if this process's code does not have that `fingerprint`.
    """
    check_fingerprint(fingerprint)
    # Sums depend on the number of threads. The limit is never lifted, since a worker's other
    # threads may be in the middle of a fit.
    threadpool_limits(1)
    try:
        return work.run(rows)
    except (Exception, SystemExit) as error:
        return failure(error)


def failure(error: BaseException) -> TaskResult:
    """Return the outcome of a task that raised `error`."""
    return TaskResult(error=f"{type(error).__name__}: {_brief(error)}".removesuffix(": "))


class _Encoder(TransformerMixin, BaseEstimator):
    """Gives an outside estimator the inputs that ours get: gaps filled, and text one-hot."""

    def fit(self, X: pd.DataFrame, y: object = None) -> "_Encoder":
        self.encoding_ = Encoding.fit(X, [str(name) for name in X.columns])
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        return self.encoding_.expand(self.encoding_.read(X))


class _CompileClock(event.Listener):
    """Counts the CPU time of numba's compiling and cache loading in the thread that made it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._thread, self._depth = threading.get_ident(), 0

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._depth += 1
            if self._depth == 1:
                self._started = time.thread_time()

    def on_end(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._depth -= 1
            if self._depth == 0:
                self.seconds += time.thread_time() - self._started


def _takes_groups(estimator: BaseEstimator) -> bool:
    searches = GridSearchCV | RandomizedSearchCV  # which take them among **params
    return has_fit_parameter(estimator, "groups") or isinstance(estimator, searches)


def _unset_seeds(estimator: BaseEstimator) -> list[str]:
    return [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]


def _brief(message: object) -> str:
    text = one_line(" ".join(str(message).split()))
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."
