"""A fit's error on new rows, estimated from the training rows without refitting."""

from dataclasses import dataclass

import numpy as np

from pspunn.learner.objective import Fit, Model, Objective, entries_of, inverse_root
from pspunn.model.arrays import Booleans, Floats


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
        return not self.objective.penalty.lasso and self.model.n_exponents > 0

    @property
    def reported_error(self) -> float:
        """The Brier score, or the root mean squared error in the target's units."""
        return self.objective.loss.reported(self.error)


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
    sharpness = loss.sharpness(outputs) if free.any() else 1.0
    errors = loss.row_errors(outputs)
    error = np.average(errors, weights=loss.row_weights if row_weights is None else row_weights)
    return Candidate(objective, fit.model, free, errors, float(error), float(sharpness))
