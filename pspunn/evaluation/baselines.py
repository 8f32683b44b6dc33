"""The textbook fits that ``pspunn fit`` scores beside a model, on the same folds.

They get the model's inputs (gaps filled and marked, text as 0/1 columns) and its row weights, and
choose their shrinkage from the training rows alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RidgeCV
from sklearn.preprocessing import StandardScaler

from pspunn.arrays import Floats
from pspunn.evaluation.folds import split
from pspunn.model.encoding import Encoding

_RIDGE_PENALTIES = np.logspace(-8, 4, 25)
_LOGISTIC_STRENGTHS = (1.0, 0.01, 0.1, 10.0, 1000.0)
# With more rows than this, the shrinkage of a logistic model makes little difference.
_MOST_ROWS_TO_TUNE = 5_000
_LARGEST_LOG = 700.0


@dataclass(frozen=True, eq=False)
class EncodedFold:
    """A fold as the baselines see it. Classes are numbered from 0."""

    inputs: Floats
    test_inputs: Floats
    y: NDArray[Any]
    weights: Floats
    groups: NDArray[Any]
    n_classes: int
    has_sigma: bool  # whether the weights are 1 / sigma^2

    @classmethod
    def of(
        cls, X: pd.DataFrame, X_test: pd.DataFrame, y: NDArray[Any], weights: Floats, *rest: Any
    ) -> "EncodedFold":
        """Encode both tables as the training rows decide."""
        encoding = Encoding.fit(X, [str(name) for name in X.columns])
        inputs, test_inputs = (encoding.expand(encoding.read(part)) for part in (X, X_test))
        return cls(inputs, test_inputs, y, weights / (weights.mean() or 1), *rest)


Baseline = Callable[[EncodedFold], Floats]


def baselines_for(y: NDArray[Any], classify: bool, loss: str) -> dict[str, Baseline]:
    """Return by name the baselines that apply to a target. Each predicts a fold's test rows."""
    if classify:
        return {"Logistic regression": _logistic}
    found: dict[str, Baseline] = {"Linear model": _linear}
    if (y > 0).all():
        found["Log-log fit"] = _log_log
    if loss == "poisson":
        found["Poisson regression"] = _poisson
    return found


def _standardised(fold: EncodedFold, *, logarithms: bool = False) -> tuple[Floats, Floats]:
    inputs = np.vstack([fold.inputs, fold.test_inputs])
    if logarithms:
        lowest = inputs.min(axis=0)
        inputs[:, lowest > 0] = np.log(inputs[:, lowest > 0])
        inputs[:, lowest == 0] = np.log1p(inputs[:, lowest == 0])
    n_rows = len(fold.y)
    sizes = np.abs(inputs[:n_rows]).max(axis=0)
    inputs /= np.where(sizes > 0, sizes, 1)  # or the squares of tiny values would vanish
    scaler = StandardScaler(copy=False).fit(inputs[:n_rows], sample_weight=fold.weights)
    inputs = scaler.transform(inputs)
    return inputs[:n_rows], inputs[n_rows:]


def _ridge(inputs: Floats, test_inputs: Floats, y: Floats, weights: Floats) -> Floats:
    if len(y) < 2:
        return np.full(len(test_inputs), y[0])
    size = np.abs(y).max() or 1
    return size * RidgeCV(_RIDGE_PENALTIES).fit(inputs, y / size, weights).predict(test_inputs)


def _linear(fold: EncodedFold) -> Floats:
    return _ridge(*_standardised(fold), fold.y, fold.weights)


def _log_log(fold: EncodedFold) -> Floats:
    # The logarithm of a target has the standard error sigma / y.
    weights = fold.weights * (fold.y / fold.y.max()) ** (2 if fold.has_sigma else 0)
    logs = _ridge(*_standardised(fold, logarithms=True), np.log(fold.y), weights / weights.mean())
    return np.exp(np.minimum(logs, _LARGEST_LOG))


def _poisson(fold: EncodedFold) -> Floats:
    inputs, test_inputs = _standardised(fold, logarithms=True)
    if not (mean := fold.y.mean()):
        return np.zeros(len(test_inputs))
    # The penalty is only enough to keep a category without counts finite.
    model = PoissonRegressor(alpha=1e-6, solver="newton-cholesky")
    return mean * model.fit(inputs, fold.y / mean, fold.weights).predict(test_inputs)


def _logistic(fold: EncodedFold) -> Floats:
    inputs, test_inputs = _standardised(fold)
    y, weights = fold.y, fold.weights

    def chances(strength: float, rows: Any, new_inputs: Floats) -> Floats:
        found = np.zeros((len(new_inputs), fold.n_classes))
        if len(present := np.unique(y[rows])) == 1:
            found[:, present] = 1
        else:
            model = LogisticRegression(C=strength, max_iter=500)
            model.fit(inputs[rows], y[rows], weights[rows])
            found[:, present] = model.predict_proba(new_inputs)
        return found

    def held_out_loss(strength: float) -> float:
        loss = 0.0
        for train, test in split(y, 3, 0, classify=True, groups=fold.groups):
            of_the_truth = chances(strength, train, inputs[test])[np.arange(len(test)), y[test]]
            loss -= weights[test] @ np.log(np.maximum(of_the_truth, 1e-15))
        return loss

    can_tune = len(y) <= _MOST_ROWS_TO_TUNE and len(np.unique(fold.groups)) >= 3
    strength = min(_LOGISTIC_STRENGTHS, key=held_out_loss) if can_tune else 1.0
    return chances(strength, slice(None), test_inputs)
