"""What an estimator with a formula can say of how sure it is."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError, Message, MissingCodeWarning, Row
from pspunn.estimators.base import TableEstimator, TableRegressor, as_floats, model_of
from pspunn.estimators.rows import checked_weights
from pspunn.model.column_types import as_pandas
from pspunn.model.intervals import predict_with_interval
from pspunn.model.missing_codes import missing_codes
from pspunn.model.uncertainty import checked_level
from pspunn.text import counted
from pspunn.uncertainty.deriving import derived
from pspunn.uncertainty.solving import OUTSIDE, solutions
from pspunn.uncertainty.summary import statistics_of, summary_of


class ConstantsMixin(TableEstimator):
    """For an estimator whose model is a formula with named constants."""

    @property
    def constants_(self) -> pd.Series:
        """The value of each of the formula's constants, by name."""
        values = model_of(self).formula.constants
        return pd.Series(values, dtype=float, name="estimate").rename_axis("name")

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Give each constant of the formula a confidence interval, in the columns' own units.

        The intervals take the form of the formula as given, but not its rounded exponents. They
        allow for uneven noise, for residuals that follow each other, and for weights and groups.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            A row for each constant: its `name`, `estimate`, `std_error`, `low` and `high`. An end
            is infinite where the data set no limit, and NaN where there is no interval. `note` then
            says why. A formula that was found also has a row for each rounded exponent, and says
            where each constant stands: in which `term`, counted from 1, as what `kind`, of which
            `input` and `within` which factor. `free_estimate` is the best fit with nothing rounded,
            and `free_low` and `free_high` are its interval.
        """
        return summary_of(model_of(self), checked_level(level))

    def derive(self, function: str, level: float = 0.95) -> pd.DataFrame:
        """Work out a function of the constants, such as a half-life, with a confidence interval.

        Parameters
        ----------
        function : str
            Such as ``"log(2) / k"``, with the names of `summary`, in backticks if they have spaces.
            A constant that differs by category may be named with its category, as in
            ``Km[treated]``, or without.
        level : float, default=0.95

        Returns
        -------
        DataFrame
            `estimate`, `low` and `high`, in one row, or in one for each category. The ends are NaN
            if the data cannot determine the function.
        """
        return derived(model_of(self), function, checked_level(level))


class IntervalRegressor(TableRegressor):
    """A regressor whose model keeps the scatter of rows about its predictions."""

    @property
    def statistics_(self) -> pd.Series:
        """The fit's `n_rows`, `degrees_of_freedom`, `residual_std` and `aic`.

        If it was given `sigma`, also its `chi_square` and that one's `p_value`.
        """
        model = model_of(self)
        try:
            return statistics_of(model)
        except InputError as error:
            raise AttributeError(error) from None

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R2, the share of the target's variance that the predictions explain.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            A row with a code for "missing", such as -999, is left out, with a warning.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        predictions, target = self.predict(X), as_floats(y, "y").ravel()
        index = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(target))
        if (is_code := are_codes(target, index, "score")).any():
            sample_weight = ~is_code * checked_weights(sample_weight, None, len(target))
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Give each row an interval that its target falls in with the chance `level`.

        It allows for the noise, which may grow with the prediction, and for the errors of the
        constants. Outside the data, it also covers the other formulas that a search found to fit as
        well, and a warning says which columns are outside.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        level : float, default=0.9

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The low and the high end.
        """
        return predict_with_interval(model_of(self), self._checked(X), level)[:, 1:]

    def solve(
        self,
        column: str,
        y: ArrayLike,
        X: Any = None,
        level: float = 0.95,
        *,
        between: tuple[float, float] | None = None,
    ) -> pd.DataFrame:
        """Find the value of one column at which the formula gives `y`, as on a calibration curve.

        Parameters
        ----------
        column : str
            The column to solve for.
        y : float or array-like of shape (n_readings,) or (n_readings, n_replicates)
            Each is taken for one new measurement, as noisy as those that were fitted. Replicates
            side by side are averaged, which narrows the interval.
        X : DataFrame, dict or array-like, optional
            The other columns that the formula uses: one row, or one for each reading.
        level : float, default=0.95
        between : (float, float), optional
            Where to look. By default that is the range of the data, and then as far beyond it as
            the curve goes on without turning.

        Returns
        -------
        DataFrame
            `estimate`, `low` and `high` for each reading. The estimate is NaN where there is no
            solution, or more than one, and a warning says which. An end is infinite where the
            curve is too flat to set a limit.
        """
        model, readings = model_of(self), np.atleast_1d(as_floats(y, "The readings"))
        if readings.ndim > 2 or np.isinf(readings).any():
            raise InputError(
                "The readings must be one finite number, or a list or a table of them."
            )
        if between is not None and not _is_range(between):
            raise InputError(f"between must be two numbers, the lower first. Got {between!r}.")
        names = [each.name for each in model.encoding.columns]
        frame = None if X is None else _other_columns(X, names, column)
        table = solutions(model, column, readings, frame, checked_level(level), between)
        for source in (frame, y):
            if isinstance(source, pd.Series | pd.DataFrame) and len(source) == len(table):
                table.index = source.index
        _warn_of_notes(table["note"], column)
        return table.drop(columns="note")


def _is_range(pair: Any) -> bool:
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    return is_pair and all(isinstance(end, Real) for end in pair) and 0 < pair[1] - pair[0] < np.inf


def _other_columns(X: Any, names: list[str], solved: str) -> pd.DataFrame:
    if isinstance(X, dict):
        return pd.DataFrame([X] if all(map(np.isscalar, X.values())) else X)
    if isinstance(X := as_pandas(X), pd.DataFrame) and X.columns.isin(names).any():
        return X
    frame = pd.DataFrame(np.atleast_2d(np.asarray(X, dtype=object))).infer_objects()
    for choice in (names, [name for name in names if name != solved]):
        if frame.shape[1] == len(choice):
            return frame.set_axis(choice, axis=1)
    raise InputError("X must name its columns, or hold all of them in the order of the fit.")


def _warn_of_notes(notes: pd.Series, column: str) -> None:
    advice = {
        "no solution": "",
        "several solutions": " Choose one with between=(low, high).",
        OUTSIDE: " The formula may not hold there.",
    }
    for kind, more in advice.items():
        if (rows := np.flatnonzero([note.startswith(kind) for note in notes])).size:
            first = Row(int(rows[0]), notes.index[rows[0]])
            lead = f"Solving for {column!r}, in {counted(len(rows), 'row')}, such as "
            warnings.warn(Message(lead, first, f": {notes.iloc[rows[0]]}.{more}"), stacklevel=3)


def are_codes(target: Floats, index: pd.Index, step: str) -> Booleans:
    """Mark the targets that are a code for "missing", and warn that `step` leaves them out."""
    is_code = np.isin(target, missing_codes(target))
    if rows := np.flatnonzero(is_code).tolist():
        first = Row(rows[0], index[rows[0]])
        lead = (
            f"The target holds {target[rows[0]]:g}, which is taken for a code for 'missing'. If it "
            f"is a real value, change it very slightly. The {step} left out "
        )
        message = Message(lead, counted(len(rows), "row"), ", such as ", first, ".")
        warnings.warn(message, MissingCodeWarning, stacklevel=3)
    return is_code
