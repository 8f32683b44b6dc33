"""What all estimators share: checking their input, and predicting with a fitted network."""

import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from pspunn import limits
from pspunn.errors import InputError
from pspunn.estimators.parameters import Rule
from pspunn.model.arrays import Booleans, Floats, Integers
from pspunn.model.encoding import Encoding, NumberColumn
from pspunn.model.links import Link, probabilities

_VALUES_PER_BATCH = 500_000

# Finding the BLAS libraries takes milliseconds, which is much of a small fit.
_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread. It rounds differently on more, and a search amplifies that."""
    return _thread_pools().limit(limits=1, user_api="blas")


class Network(Protocol):
    """A fitted network of any kind."""

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on."""

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs)."""


class TableEstimator(BaseEstimator):
    """An estimator that takes numbers, text and gaps. A fit sets `_encoding` and `_network`."""

    _rules: ClassVar[Mapping[str, Rule]]
    _encoding: Encoding
    _network: Network
    _target_name = "y"

    @property
    def n_hidden_(self) -> int:
        """The number of hidden units."""
        check_is_fitted(self)
        return self._network.n_hidden

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        for name, value in self.get_params(deep=False).items():
            rule = self._rules[name]
            if not rule.accepts(value):
                raise InputError(
                    f"The {name!r} parameter of {type(self).__name__} must be {rule.wanted}. "
                    f"Got {value!r} instead."
                )

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[pd.DataFrame, NDArray[Any]]:
        """Check the parameters and the shapes, and return the table and a 1-D target."""
        self._check_parameters()
        self.__dict__.pop("_network", None)  # a failed refit must not leave half of the old model
        frame = _as_frame(X, self)
        validate_data(self, X, y, skip_check_array=True)
        limits.check_limit(len(frame), limits.MAX_ROWS, "rows")
        limits.check_limit(frame.shape[1], limits.MAX_COLUMNS, "columns")
        limits.check_limit(frame.size, limits.MAX_CELLS, "values (rows x columns)")
        name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
        self._target_name = "y" if name is None else str(name)
        target = _as_target(y)
        check_consistent_length(frame, target)
        return frame, target

    def _fit_encoding(self, frame: pd.DataFrame) -> Floats:
        """Learn the encoding, and return the training inputs: (n_rows, n_inputs)."""
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        self._encoding = Encoding.fit(frame, [str(name) for name in names])
        return self._encoding.expand(self._encoding.read(frame))

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        frame = _as_frame(X, self)
        validate_data(self, X, reset=False, skip_check_array=True)
        values = self._encoding.read(frame)
        self._warn_of_far_values(values)
        width = len(self._encoding.inputs) + self._network.n_hidden
        return np.concatenate(
            [
                self._network.outputs(self._encoding.expand(values, rows))
                for rows in gen_batches(len(frame), max(1024, _VALUES_PER_BATCH // width))
            ]
        )

    def _expected_range(self, index: int, column: NumberColumn) -> tuple[float, float]:
        """Return the values of the input at `index` that pass without a warning."""
        margin = (column.high - column.low) / 2
        lowest = column.low - margin
        return max(lowest, column.low / 10) if column.low > 0 else lowest, column.high + margin

    def _warn_of_far_values(self, values: list[Floats]) -> None:
        findings = []
        for index in np.flatnonzero(self._network.used_inputs).tolist():
            source = self._encoding.inputs[index]
            column, numbers = self._encoding.columns[source.column], values[source.column]
            if source.kind == "number" and isinstance(column, NumberColumn):
                lowest, highest = self._expected_range(index, column)
                if (far := numbers[(numbers < lowest) | (numbers > highest)]).size:
                    findings.append(
                        f"{column.name!r} in {far.size} row(s), such as {far[0]:g} "
                        f"(trained on {column.low:g} to {column.high:g})"
                    )
        if findings:
            more = f"; and {len(findings) - 3} more columns" if len(findings) > 3 else ""
            warnings.warn(
                "Values far outside the training range make predictions unreliable: "
                f"{'; '.join(findings[:3])}{more}.",
                stacklevel=4,
            )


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
        winners = self._outputs(X).argmax(axis=1)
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
        return probabilities(self._outputs(X), self._link)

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


def _as_frame(X: ArrayLike, estimator: BaseEstimator) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise InputError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        if X.columns.has_duplicates:
            raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        X = pd.DataFrame(X).to_numpy()  # a masked value is a gap
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # NumPy would turn the numbers and gaps of mixed rows to text
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    return pd.DataFrame(array, copy=False)


def _as_target(y: ArrayLike) -> NDArray[Any]:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        values = np.asarray(y.iloc[:, 0])[:, None]
    else:
        values = np.asarray(y)  # scikit-learn would turn nullable integers and booleans to floats
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        objects = np.array(y, dtype=object)  # NumPy turns numbers and NaN among words to text
        values = values if all(isinstance(label, str) for label in objects.flat) else objects
    masked = y.mask if isinstance(y, np.ma.MaskedArray) else False
    if (gaps := pd.isna(values) | masked).any():
        raise InputError(f"y contains NaN or None in {gaps.sum()} row(s). Drop those rows.")
    return check_array(column_or_1d(values, warn=True), ensure_2d=False, dtype=None, input_name="y")
