"""What a study records of a fitted estimator. All of it is plain data."""

import json
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score, recall_score, root_mean_squared_error
from sklearn.pipeline import Pipeline

from pspunn.arrays import Floats
from pspunn.data.functions import Truth
from pspunn.study.results import PLACE_COLUMNS, TUNED_PREFIX

# Classes such as RidgeCV have no best_params_, and keep each choice as an attribute.
_CHOSEN_BY_CV = ("alpha", "C", "l1_ratio", "n_nonzero_coefs")
_DRAWN = ("iteration", "evaluations", "best_fitness", "best_n_hidden", "mean_n_hidden")
_FITNESS_PARTS = {
    "final_fitness": "fitness_",
    "fitness_error": "error_",
    "fitness_penalty": "penalty_",
    "empty_fitness": "empty_fitness_",
}
EXPONENT_TOLERANCE = 0.1  # within which an exponent counts as the true one
RMSE_TOLERANCE = 0.1  # as a share of a function's standard deviation


def score(actual: NDArray[Any], predicted: NDArray[Any], classify: bool) -> float:
    """Return the accuracy, or R2."""
    return float((accuracy_score if classify else r2_score)(actual, predicted))


def recalls(actual: NDArray[Any], predicted: NDArray[Any], n_classes: int) -> dict[str, Any]:
    """Return the recall of each class, which is NaN if it has no row, and their mean."""
    each = recall_score(
        actual, predicted, labels=range(n_classes), average=None, zero_division=np.nan
    )
    return {
        "test_balanced_accuracy": float(np.nanmean(each)),
        "test_recalls": " ".join(f"{recall:.4g}" for recall in each),
    }


def size(estimator: BaseEstimator) -> dict[str, int]:
    """Return the numbers of hidden units, exponents and weights, where the estimator has them."""
    found = {}
    if hasattr(estimator, "n_hidden_"):
        found["n_hidden"] = int(estimator.n_hidden_)
    if hasattr(estimator, "exponents_"):
        found["n_exponents"] = int(np.count_nonzero(estimator.exponents_))
    if hasattr(estimator, "n_weights_"):
        found["n_weights"] = int(estimator.n_weights_)
        return found
    for names in (("exponents_", "output_weights_", "intercept_"), ("coef_", "intercept_")):
        if all(isinstance(getattr(estimator, name, None), np.ndarray | Real) for name in names):
            found["n_weights"] = sum(int(np.count_nonzero(getattr(estimator, n))) for n in names)
    return found


def fitness_parts(estimator: BaseEstimator) -> dict[str, float]:
    """Return the fitness, its parts and the empty network's, if the estimator knows the last."""
    if not hasattr(estimator, "empty_fitness_"):
        return {}
    parts = ((column, getattr(estimator, name, None)) for column, name in _FITNESS_PARTS.items())
    return {column: float(value) for column, value in parts if isinstance(value, Real)}


def against_truth(
    estimator: BaseEstimator, predict: Callable[[pd.DataFrame], Floats], truth: Truth
) -> dict[str, float]:
    """Return the RMSE inside and beyond the range, and whether the true units were found."""
    found = {}
    for column, (X, y) in (("inside_rmse", truth.inside), ("beyond_rmse", truth.beyond)):
        predicted = predict(X)
        is_finite = np.isfinite(predicted).all()
        found[column] = float(root_mean_squared_error(y, predicted)) if is_finite else math.inf
    if truth.units is not None and hasattr(estimator, "exponents_"):
        # The right exponents are not enough: they may be those of shifted inputs.
        is_close = found["inside_rmse"] <= RMSE_TOLERANCE * truth.inside[1].std()
        found["recovered"] = int(is_close and same_units(estimator.exponents_, truth.units))
    return found


def same_units(found: Floats, true: Floats) -> bool:
    """Tell whether two networks have the same units, in any order. Further factors must be idle."""
    if len(found) != len(true) or found.shape[1] < true.shape[1]:
        return False
    true = np.pad(true, ((0, 0), (0, found.shape[1] - true.shape[1])))
    differ = np.abs(found[:, None] - true).max(axis=2) > EXPONENT_TOLERANCE
    return not differ[linear_sum_assignment(differ)].any()


def tuned(estimator: BaseEstimator, by_study: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that the study chose, or the estimator, or a search that it wraps."""
    chosen = dict(by_study)
    for part in _with_its_parts(estimator):
        found = dict(getattr(part, "best_params_", None) or {})
        if type(part).__name__.endswith("CV"):
            values = {name: getattr(part, f"{name}_", None) for name in _CHOSEN_BY_CV}
            found |= {name: value for name, value in values.items() if _cell(value) != "None"}
        chosen = found | chosen
    return {f"{TUNED_PREFIX}{name}": _cell(value) for name, value in chosen.items()}


def history(estimator: BaseEstimator) -> dict[str, list[Any]] | None:
    """Return `history_` as lists by column, with an "iteration" column, or warn that we cannot."""
    if (record := getattr(estimator, "history_", None)) is None:
        return None
    try:
        frame = _as_frame(record)
        frame.columns = [f"history_{n}" if _misleads(n, c) else str(n) for n, c in frame.items()]
        if "iteration" not in frame:
            frame.insert(0, "iteration", range(1, len(frame) + 1))
        columns = {name: column.tolist() for name, column in frame.items()}
        if len(columns) < frame.shape[1]:
            raise ValueError("two columns share a name")
    except (ValueError, TypeError) as error:
        warnings.warn(
            f"Its history_ was not kept ({error}). Make it a DataFrame, a dict of lists or a list.",
            stacklevel=2,
        )
        return None
    if all(dtype.kind in "biuf" and isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        return columns
    return json.loads(json.dumps(columns, default=_plain, skipkeys=True))


def search_totals(columns: Mapping[str, list[Any]]) -> dict[str, float]:
    """Return where a history ends: its fitness, the evaluations, and how far it settled."""
    totals = {}
    for name, column in (("final_fitness", "best_fitness"), ("evaluations", "evaluations")):
        values = reversed(columns.get(column, []))
        numbers = (value for value in values if isinstance(value, Real) and math.isfinite(value))
        if (last := next(numbers, None)) is not None:
            totals[name] = float(last)
    flips = columns.get("flag_flips", [])
    if flips and all(isinstance(count, Real) for count in flips):
        tenth = max(1, len(flips) // 10)
        totals["early_flips"] = sum(flips[:tenth]) / tenth
        totals["late_flips"] = sum(flips[-tenth:]) / tenth
    return totals


def _misleads(name: object, column: pd.Series) -> bool:
    """Tell whether a history's column has a name that means something else in the curves."""
    if name == "iteration" and not (column.is_unique and column.notna().all()):
        return True
    return name in PLACE_COLUMNS or (name in _DRAWN and not pd.api.types.is_numeric_dtype(column))


def _as_frame(record: Any) -> pd.DataFrame:
    if isinstance(record, Mapping):  # its lists may differ in length
        return pd.DataFrame({name: pd.Series(values) for name, values in record.items()})
    frame = pd.DataFrame(record).copy()
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):  # a list of numbers, or of tuples
        frame.columns = ["value"] if frame.shape[1] == 1 else [f"value_{i}" for i in frame.columns]
    return frame.reset_index(drop=frame.index.name in (None, *frame.columns))


def _with_its_parts(estimator: BaseEstimator) -> Iterator[BaseEstimator]:
    seen, pending = set(), [estimator]
    while pending:
        part = pending.pop(0)
        if isinstance(part, BaseEstimator) and id(part) not in seen:
            seen.add(id(part))
            yield part
            pending += part.named_steps.values() if isinstance(part, Pipeline) else []
            pending += vars(part).values()


def _cell(value: Any) -> float | str:
    if isinstance(value, np.ndarray) and len(set(value.flat)) == 1:  # the same for every class
        value = value.flat[0]
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return value if isinstance(value, int | float) else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return None if value is pd.NA or value is pd.NaT else str(value)
