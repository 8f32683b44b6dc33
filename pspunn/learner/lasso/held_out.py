"""A fit's outputs on held-out rows, estimated by one Newton step and without refitting."""

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.fitting import held_out_shifts
from pspunn.learner.lasso.objective import Fit, Objective, Rows, inverse_root


def held_out_outputs(objective: Objective, fit: Fit) -> tuple[Floats, float]:
    """Return each row's outputs had its group been held out, and the mean leverage."""
    loss, entries = objective.loss, fit.model.entries
    contrasts = loss.contrasts(fit.outputs)
    slope, curvature = loss.along_contrasts(fit.outputs)
    matrix, _ = objective.eliminated(fit, loss.slopes(fit.outputs), entries)
    root, count = inverse_root(matrix.reduced), len(entries[0])
    leverages = np.zeros(len(slope))

    def whitened(rows: Rows) -> Floats:
        jacobian = objective.jacobian(fit, entries, contrasts, rows)
        jacobian[count:] = matrix.whitened(jacobian[count:])
        jacobian[:count] = root @ (jacobian[:count] - matrix.cross.T @ jacobian[count:])
        leverages[rows] = np.einsum("ij,ij->j", jacobian, jacobian) * curvature[rows]
        return jacobian

    shifts = held_out_shifts(
        whitened, count + fit.model.weights.size, slope, curvature, loss.groups
    )
    if loss.groups is not None and len(fit.outputs) > 1:
        # The Hessian leaves out negligible probabilities, so a leverage can pass 1. The step then
        # points the wrong way, as if holding the group out improved its prediction.
        is_overshot = np.bincount(loss.groups, leverages)[loss.groups] >= 1
        shifts = np.where(is_overshot, -np.abs(shifts), shifts)
    return loss.moved(fit.outputs, shifts), float(leverages.mean())
