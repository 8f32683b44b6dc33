"""A fit's error on new rows, estimated from the training rows without refitting."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from pspunn.learner.losses import CrossEntropy
from pspunn.learner.objective import Fit, Model, Objective, entries_of, inverse_root
from pspunn.model.arrays import Booleans, Floats

# How far calibration may scale a classifier's scores.
_SHARPNESS_RANGE = (0.4, 1.5)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, the objective that it minimises, and its errors on left-out rows.

    Attributes
    ----------
    free : ndarray of bool, in the shape of the exponents
        The exponents that are neither zero nor fixed at a fraction.
    row_errors : ndarray of shape (n_rows,)
        Squared errors or Brier scores. `error` is their weighted mean.
    sharpness : float
        The factor on a classifier's scores that calibrates its probabilities.
    """

    objective: Objective
    model: Model
    free: Booleans
    row_errors: Floats
    error: float
    sharpness: float

    @property
    def is_law(self) -> bool:
        """Whether the model has units, and no penalty has shrunk them."""
        return not self.objective.lasso and self.model.n_exponents > 0

    def reported_error(self, target_scale: float) -> float:
        """Return the Brier score, or the root mean squared error in the target's units."""
        if isinstance(self.objective.loss, CrossEntropy):
            return self.error
        return self.error**0.5 * target_scale


def contrast_variances(objective: Objective, fit: Fit, free: Booleans) -> Floats:
    """Return how freely the parameters can move each row's output: its leverage per curvature."""
    entries = entries_of(free)
    root = inverse_root(objective.hessian(fit, objective.loss.slopes(fit.outputs), entries))
    contrasts = objective.loss.contrasts(fit.outputs)
    return np.concatenate(
        [
            np.square(root @ objective.jacobian(fit, entries, contrasts, rows)).sum(axis=0)
            for rows in objective.batches(len(root))
        ]
    )


def assess(
    objective: Objective, fit: Fit, free: Booleans | None = None, row_weights: Floats | None = None
) -> Candidate:
    """Leave out each row in turn, by one Newton step from `fit`.

    By default every non-zero exponent is free, and rows weigh what they do in the objective.
    """
    loss = objective.loss
    free = fit.model.exponents != 0 if free is None else free
    outputs = loss.left_out(fit.outputs, contrast_variances(objective, fit, free))
    sharpness = 1.0
    if isinstance(loss, CrossEntropy) and free.any():
        sharpness = minimize_scalar(
            lambda factor: loss.value(factor * outputs),
            bounds=_SHARPNESS_RANGE,
            options={"xatol": 0.05},
        ).x
    errors = loss.row_errors(outputs)
    error = np.average(errors, weights=loss.row_weights if row_weights is None else row_weights)
    return Candidate(objective, fit.model, free, errors, float(error), float(sharpness))
