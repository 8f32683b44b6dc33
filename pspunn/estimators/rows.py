"""Checking what a fit is told of each row: its weight, its known error and its group."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError, Message, Parameter
from pspunn.estimators.base import as_floats


def checked_weights(
    sample_weight: ArrayLike | None, sigma: ArrayLike | None, n_rows: int
) -> Floats:
    """Return each row's weight: 1 / sigma^2 if that is given, and otherwise at most 1.

    Beside `sigma`, a `sample_weight` multiplies it, and so counts repeats of a row.
    """
    weights = _by_row(1.0 if sample_weight is None else sample_weight, "sample_weight", n_rows)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite, and must not be negative.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row. At least one must be above zero.")
    if sigma is None:
        # Only ratios matter, and on this scale no sum or product of weights overflows.
        return weights / weights.max()
    errors = np.where(weights > 0, _by_row(sigma, "sigma", n_rows), 1.0)
    is_usable = (errors > 1 / limits.MAX_MAGNITUDE) & (errors < limits.MAX_MAGNITUDE)
    if not is_usable.all():
        raise InputError(
            Message(
                Parameter("sigma"),
                " is each row's standard error, so it must be a number above 0. It is not in "
                f"{np.sum(~is_usable):,} row(s), such as one with {errors[~is_usable][0]:g}.",
            )
        )
    return weights / errors**2


def group_codes(groups: ArrayLike | None, n_rows: int) -> Integers | None:
    """Return a number from 0 for each row's group."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise InputError(f"groups must have shape {(n_rows,)}, not {labels.shape}.")
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise InputError(f"groups has a gap in {np.sum(codes < 0)} row(s). Give each row a group.")
    return codes


def _by_row(given: ArrayLike, name: str, n_rows: int) -> Floats:
    values = as_floats(given, name)
    if values.ndim and values.shape != (n_rows,):
        raise InputError(f"{name} must have shape {(n_rows,)}, not {values.shape}.")
    return np.broadcast_to(values, n_rows)
