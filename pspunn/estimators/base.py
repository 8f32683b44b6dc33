"""What all estimators share: checking their input, and keeping the fitted model.

The functions here are how the rest of the package reaches into an estimator. They are not public.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError
from pspunn.estimators.parameters import Rule
from pspunn.model.column_types import as_pandas
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import Model, Network
from pspunn.model.links import Link, probabilities

Progress: TypeAlias = Callable[[int, int], None]  # told the steps done, and their total

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)

# Finding the BLAS libraries takes milliseconds, which is much of a small fit.
_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread. It rounds differently on more, and a search amplifies that."""
    return _thread_pools().limit(limits=1, user_api="blas")


def model_of(estimator: Any) -> Model[Any]:
    """Return the model of a fitted estimator."""
    check_is_fitted(estimator)
    return estimator._model


def keep_model(estimator: Any, model: Model[Any]) -> Any:
    """Make `estimator` a fitted one that predicts with `model`, and return it."""
    estimator._model = model
    estimator.n_features_in_ = len(model.encoding.columns)
    if model.named_columns:
        names = [column.name for column in model.encoding.columns]
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if model.classes is not None:
        estimator.classes_ = model.classes
    return estimator


def check_parameters(estimator: "TableEstimator") -> None:
    """Refuse a parameter that breaks its rule."""
    for name, value in estimator.get_params(deep=False).items():
        rule = estimator._rules[name]
        if not rule.accepts(value):
            raise InputError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rule.wanted}. "
                f"Got {value!r} instead."
            )


@contextmanager
def reporting_progress(listener: Progress | None) -> Iterator[None]:
    """Let the fits inside the block report to `listener`, if their method has steps to count."""
    token = _progress.set(listener)
    try:
        yield
    finally:
        _progress.reset(token)


def report_progress(done: int, total: int) -> None:
    """Tell whoever listens how far a fit has come."""
    if listener := _progress.get():
        listener(done, total)


class TableEstimator(BaseEstimator):
    """An estimator that takes numbers, text and gaps.

    A fit calls `_start_fit` and `_encode`, searches for a network, and ends with `_finish_fit`.
    """

    _rules: ClassVar[Mapping[str, Rule]]
    _model: Model[Any]

    @property
    def n_hidden_(self) -> int:
        """The number of hidden units."""
        return model_of(self).network.n_hidden

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[pd.DataFrame, NDArray[Any]]:
        """Check the parameters and the shapes, and return the table and a 1-D target."""
        check_parameters(self)
        self.__dict__.pop("_model", None)  # a failed refit must not leave half of the old model
        frame = _as_frame(X, self)
        validate_data(self, frame, y, skip_check_array=True)
        limits.check_limit(len(frame), limits.MAX_ROWS, "rows")
        limits.check_limit(frame.shape[1], limits.MAX_COLUMNS, "columns")
        limits.check_limit(frame.size, limits.MAX_CELLS, "values (rows x columns)")
        target = _as_target(y)
        check_consistent_length(frame, target)
        return frame, target

    def _encode(self, frame: pd.DataFrame) -> tuple[Encoding, Floats]:
        """Learn the encoding, and return it with the training inputs: (n_rows, n_inputs)."""
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        encoding = Encoding.fit(frame, [str(name) for name in names])
        return encoding, encoding.expand(encoding.read(frame))

    def _finish_fit(self, y: ArrayLike, encoding: Encoding, network: Network, **more: Any) -> Self:
        """Keep the model. `y` is as the user passed it, and `more` are other fields of `Model`."""
        is_classifier = isinstance(self, TableClassifier)
        kind = (
            {"classes": self.classes_, "link": self._link} if is_classifier else {"loss": "squared"}
        )
        named = hasattr(self, "feature_names_in_")
        self._model = Model(encoding, network, target_name(y), named, **{**kind, **more})
        return self

    def _checked(self, X: ArrayLike) -> pd.DataFrame:
        """Return `X` as a table, which must have the columns given to `fit`."""
        frame = _as_frame(X, self)
        if fitted := vars(self).get("_model"):
            columns = [c for c in fitted.encoding.columns if c.header and c.name not in frame]
            frame = frame.rename(columns={c.header: c.name for c in columns}) if columns else frame
        validate_data(self, frame, reset=False, skip_check_array=True)
        return frame


class TableRegressor(RegressorMixin, TableEstimator):
    """A regressor with one output. Its fit passes `target_std` to `_finish_fit`."""

    def predict(self, X: ArrayLike) -> Floats:
        """Predict a number for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The columns given to `fit`, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
            NaN where a formula is undefined. A warning names those rows.
        """
        return model_of(self).outputs(self._checked(X))[:, 0]

    def _fit_numbers(
        self, y: NDArray[Any], weights: Floats | None = None
    ) -> tuple[Floats, float, float]:
        """Return the target as numbers, its standard deviation, and a positive scale."""
        target = as_floats(y, "The target of a regression")
        target = check_array(target, ensure_2d=False, input_name="y")  # text can spell "inf"
        weights = np.ones(len(target)) if weights is None else weights
        target = np.where(weights > 0, target, target[weights.argmax()])
        largest = float(np.abs(target).max()) or 1.0
        if largest > limits.MAX_MAGNITUDE:
            raise InputError(f"The target has values beyond {limits.MAX_MAGNITUDE:g}. Rescale it.")
        deviation = float(np.std(target[weights > 0] / largest)) if weights.any() else 0.0
        return target, largest * deviation, largest * (deviation if deviation > 1e-14 else 1.0)


class TableClassifier(ClassifierMixin, TableEstimator):
    """A classifier with one output per class, of which the largest wins."""

    _link: ClassVar[Link]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict a class for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The columns given to `fit`, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        winners = model_of(self).outputs(self._checked(X)).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The columns given to `fit`, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return probabilities(model_of(self).outputs(self._checked(X)), self._link)

    def _fit_classes(self, y: NDArray[Any]) -> Integers:
        """Set `classes_`, and return each row's index in it."""
        if y.dtype == object:
            y = pd.Series(y).infer_objects().to_numpy()
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            raise InputError("The labels in y must be all text or all numbers. Try y.astype(str).")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"The target has only one class, {classes.tolist()[0]!r}. At least two are needed."
            )
        limits.check_limit(len(classes), limits.MAX_CLASSES, "classes")
        limits.check_limit(len(y) * len(classes), limits.MAX_CELLS, "values (rows x classes)")
        self.classes_ = classes
        return labels


def target_name(y: ArrayLike) -> str:
    """Return the name of a Series or of a one-column table, or else ``y``."""
    name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    return "y" if name is None or name == "" else str(name)


def as_floats(values: ArrayLike, what: str) -> Floats:
    """Return `values` as numbers, or refuse them as `what`."""
    if np.asarray(values).dtype.kind in "mM":
        raise InputError(f"{what} must be numbers, not dates or times.")
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers: {error}.") from error


def _as_frame(X: ArrayLike, estimator: BaseEstimator) -> pd.DataFrame:
    if isinstance(X := as_pandas(X), pd.DataFrame):
        if X.empty:
            raise InputError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        if X.columns.has_duplicates:
            raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        X = pd.DataFrame(X).to_numpy()  # a masked value is a gap
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype.kind == "T"):
        X = np.array(X, dtype=object)  # NumPy would turn the numbers and gaps of mixed rows to text
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    return pd.DataFrame(array, copy=False)


def _as_target(y: ArrayLike) -> NDArray[Any]:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        values = np.asarray(y.iloc[:, 0])[:, None]
    else:
        values = np.asarray(y)  # scikit-learn would turn nullable integers and booleans to floats
    if values.dtype.kind == "T":  # NumPy's StringDType, which scikit-learn does not take
        values = values.astype(object)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        objects = np.array(y, dtype=object)  # NumPy turns numbers and NaN among words to text
        values = values if all(isinstance(label, str) for label in objects.flat) else objects
    masked = y.mask if isinstance(y, np.ma.MaskedArray) else False
    if (gaps := pd.isna(values) | masked).any():
        raise InputError(f"y contains NaN or None in {gaps.sum()} row(s). Drop those rows.")
    return check_array(column_or_1d(values, warn=True), ensure_2d=False, dtype=None, input_name="y")
