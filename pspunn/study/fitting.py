"""The work that a worker does: one fit on one fold, or the runs on the discrete problem."""

import threading
import time
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numba.core import event
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score, recall_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from pspunn.arrays import Floats, Integers
from pspunn.estimators.base import TableEstimator
from pspunn.evaluation.folds import Fold, split
from pspunn.model.encoding import Encoding
from pspunn.networks.discrete import compare_optimisers
from pspunn.study import measuring
from pspunn.study.fingerprints import check_fingerprint
from pspunn.study.store import Outcome
from pspunn.text import one_line

_LONGEST_MESSAGE = 400


@dataclass(frozen=True, eq=False)
class DatasetRows:
    """A data set as fits see it. Classes are numbered from 0, as some estimators demand."""

    X: pd.DataFrame
    y: NDArray[Any]
    classify: bool
    groups: Integers | None = None  # numbered too

    def folds(self, n_folds: int, seed: int) -> list[Fold]:
        """Return the training and test rows of each fold."""
        return split(self.y, n_folds, seed, classify=self.classify, groups=self.groups)


@dataclass(frozen=True)
class FoldFit:
    """One estimator on one fold. With the rows and the code, these fields fix the result."""

    estimator: type[BaseEstimator]
    params: Mapping[str, Any]
    seed: int
    n_folds: int
    fold: int
    split_seed: int
    keep_history: bool

    def run(self, rows: DatasetRows) -> Outcome:
        """Fit on the training rows alone, then score both parts."""
        train, test = rows.folds(self.n_folds, self.split_seed)[self.fold]
        estimator = self.estimator(**self.params)
        estimator.set_params(**dict.fromkeys(_unset_seeds(estimator), self.seed))
        ours = isinstance(estimator, TableEstimator)
        steps = [("encoder", _Encoder()), ("scaler", StandardScaler()), ("estimator", estimator)]
        model = estimator if ours else Pipeline(steps)

        X_train, y_train = rows.X.iloc[train], rows.y[train]
        extras = {}
        if rows.groups is not None and _takes_groups(estimator):
            extras["groups" if ours else "estimator__groups"] = rows.groups[train]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            seconds = _timed_fit(model, X_train, y_train, **extras)
            history = measuring.history(estimator)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # test rows outside the training range are expected
            tuned = measuring.tuned(estimator)
            fitted, predicted = model.predict(X_train), model.predict(rows.X.iloc[test])

        score = accuracy_score if rows.classify else r2_score
        measurements: dict[str, Any] = {
            "train_score": float(score(y_train, fitted)),
            "test_score": float(score(rows.y[test], predicted)),
            "fit_seconds": seconds,
            **measuring.size(estimator),
            **measuring.search_totals(history or {}),
            **tuned,
        }
        if not np.isfinite(measurements["test_score"]):
            raise OverflowError("The predictions are too large to be scored.")
        if rows.classify:
            measurements["test_balanced_accuracy"] = float(
                recall_score(
                    rows.y[test], predicted, labels=np.unique(rows.y[test]), average="macro"
                )
            )
        return Outcome(
            measurements,
            history if self.keep_history else None,
            list(dict.fromkeys(_brief(warning.message) for warning in caught)),
        )


@dataclass(frozen=True)
class DiscreteRuns:
    """Hardlim PSO and binary PSO on the discrete problem."""

    runs: int
    n_particles: int
    max_iter: int
    velocity_limits: tuple[float, ...]
    seed: int
    controls: bool

    def run(self, rows: None) -> Outcome:
        """Run both optimisers. They need no data."""
        return Outcome(table=compare_optimisers(**asdict(self)).to_dict("list"))


def perform(work: FoldFit | DiscreteRuns, rows: Any, fingerprint: Mapping[str, str]) -> Outcome:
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


def failure(error: BaseException) -> Outcome:
    """Return the outcome of a task that raised `error`."""
    return Outcome(error=f"{type(error).__name__}: {_brief(error)}".removesuffix(": "))


class _Encoder(TransformerMixin, BaseEstimator):
    """Gives an outside estimator the inputs that ours get: gaps filled, and text one-hot."""

    def fit(self, X: pd.DataFrame, y: object = None) -> "_Encoder":
        self.encoding_ = Encoding.fit(X, [str(name) for name in X.columns])
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        return self.encoding_.expand(self.encoding_.read(X))


class _CompileClock(event.TimingListener):
    """Times numba's compiling and cache loading in the thread that made it."""

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()

    def notify(self, event: event.Event) -> None:
        if threading.get_ident() == self.thread:
            super().notify(event)


def _timed_fit(model: BaseEstimator, X: pd.DataFrame, y: NDArray[Any], **extras: Any) -> float:
    with event.install_listener("numba:compiler_lock", _CompileClock()) as compiling:
        start = time.perf_counter()
        model.fit(X, y, **extras)
        elapsed = time.perf_counter() - start
    return elapsed - (compiling.duration if compiling.done else 0.0)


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
