"""Smaller versions of a network, by the Optimal Brain Surgeon (Hassibi and Stork, 1993)."""

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.lasso.objective import Fit, Objective, inverse_root
from pspunn.learner.lasso.solver import fit_weights, refine


def pruned(objective: Objective, fit: Fit, size: int) -> Fit:
    """Keep at most `size` exponents of a fit, and fit them again.

    Each time the exponent goes that the others can best make up for, by the objective's curvature.
    """
    entries = fit.model.entries
    matrix, _ = objective.eliminated(fit, objective.loss.slopes(fit.outputs), entries)
    root = inverse_root(matrix.reduced)
    inverse, values = root.T @ root, fit.model.exponents[entries]
    is_kept = np.ones(len(values), bool)
    for _ in range(len(values) - size):
        kept = np.flatnonzero(is_kept)
        leaving = kept[np.argmin(values[kept] ** 2 / inverse.diagonal()[kept])]
        response = inverse[leaving] / inverse[leaving, leaving]
        values -= values[leaving] * response
        inverse -= np.outer(response, inverse[leaving])
        is_kept[leaving] = False
    exponents = fit.model.exponents.copy()
    exponents[entries] = np.where(is_kept, values, 0)
    start = fit_weights(objective, fit.model._replace(exponents=exponents).without_constant_units())
    return refine(objective, start, tuning.STEPS, free=start.model.exponents != 0)
