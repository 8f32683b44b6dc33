"""The likelihood of noise that drifts: white noise plus a first-order autoregression.

With a long memory, that is a random walk.
"""

from itertools import product

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from pspunn.arrays import Floats, Integers

_WHITE_SHARES = (1e-5, 0.02, 0.2, 0.6, 0.9)  # of the variance, that does not drift
_MEMORIES = 8
_RUNS, _RUN_ROWS = 50, 40  # the rows that judge a large table's noise


def drift_models(n_steps: int) -> list[tuple[float, float]]:
    """Return the memories and the white shares to try, for a series of so many steps."""
    return list(product(np.geomspace(1, n_steps, _MEMORIES).tolist(), _WHITE_SHARES))


def runs(n_rows: int) -> Integers:
    """Return all positions, or runs of them from all over, in which neighbours stay together."""
    if n_rows <= _RUNS * _RUN_ROWS:
        return np.arange(n_rows)
    starts = np.arange(_RUNS) * (n_rows - _RUN_ROWS) // (_RUNS - 1)
    return (starts[:, None] + np.arange(_RUN_ROWS)).ravel()


def with_residuals(basis: Floats, residuals: Floats, rows: Integers) -> Floats:
    """Return a basis for some of the rows, with their residuals as a last column."""
    left, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
    return np.column_stack([left[:, singular > 1e-10 * singular.max()], residuals[rows]])


def restricted_likelihood(values: Floats, log_determinant: float) -> tuple[float, float]:
    """Return the restricted log-likelihood (REML) of a model of the noise, and its best variance.

    `values` is `with_residuals`, divided by a root of the model's covariance.
    """
    lengths = np.abs(np.diagonal(np.linalg.qr(values, mode="r")))
    degrees = len(values) - len(lengths) + 1
    logs = np.log(np.maximum(lengths, 1e-300))
    return -log_determinant - logs[:-1].sum() - degrees * logs[-1], lengths[-1] ** 2 / degrees


def whitened(values: Floats, links: Floats, white: float) -> tuple[Floats, float]:
    """Return `values` divided by a root of the covariance, and that root's log-determinant.

    `links` are the drift's correlations from row to row. Each row less `links` times the last has
    a tridiagonal covariance.
    """
    changes = np.vstack([values[:1], values[1:] - links[:, None] * values[:-1]])
    diagonal = np.r_[1, (1 - white) * (1 - links**2) + white * (1 + links**2)]
    root = dpbtrf(np.array([diagonal, np.r_[-white * links, 0]]), lower=1)[0]
    return dtbtrs(root, changes, uplo="L")[0], np.log(root[0]).sum()
