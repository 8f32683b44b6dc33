"""The covariance of a fit's constants, under even or uneven noise, groups and weights."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import Fit, held_out_shifts
from pspunn.formula.tree import columns_of, evaluate, terms_of
from pspunn.model.uncertainty import Stabiliser
from pspunn.uncertainty.scatter import noise_shape

_COLLINEAR = 1e-13  # a singular value of the scaled Jacobian that is only rounding error
_ROUNDING = 1e-14  # of a prediction: the least noise that rows can be known to have
_OWN_ROW = 0.999  # the leverage of a row that alone fixes a constant, and so shows no noise
_PRIOR_ROWS = 8  # that the assumed variances are worth, against the rows' own squares
# A dropped input may have an effect too weak to keep. These say how likely that is before the
# rows are seen, and the variance of such an effect in squared standard errors.
_ODDS_OF_AN_EFFECT, _WEAK_EFFECT = 1 / 3, 9.0
_MOST_DROPPED_VALUES = 2_000_000


class Covariance(NamedTuple):
    """The errors of a fit's constants.

    Attributes
    ----------
    root : ndarray of shape (n_constants, rank)
        The covariance is ``root @ root.T``.
    moves : ndarray of shape (n_constants, rank)
        The same for noise of 1: how far the constants move for a step along each of `basis`.
    basis : ndarray of shape (n_rows, rank)
        Orthonormal columns that span the Jacobian's.
    loose : ndarray of shape (n_constants, n_constants - rank)
        The directions in which the constants can move without changing the fit.
    is_loose : ndarray of bool
        The constants that take part in those.
    errors : ndarray of shape (n_constants,)
        The standard errors to report. Unevenness of the noise changes `root`, but not these.
    degrees : ndarray of shape (n_constants,)
    is_uneven : bool
    """

    root: Floats
    moves: Floats
    basis: Floats
    loose: Floats
    is_loose: Booleans
    errors: Floats
    degrees: Floats
    is_uneven: bool = False

    @property
    def leverages(self) -> Floats:
        """How much each row's own target moves its prediction."""
        return np.minimum(np.square(self.basis).sum(axis=1), 1)

    @property
    def shows_noise(self) -> Booleans:
        """The rows whose residual says something of the noise."""
        return self.leverages < _OWN_ROW


def covariance_of(
    fit: Fit,
    scale: Stabiliser,
    *,
    has_sigma: bool = False,
    counts: Floats | None = None,
    is_noise_stated: bool = False,
) -> Covariance | None:
    """Return the covariance of the constants, or None if no row is left to show the noise.

    Parameters
    ----------
    has_sigma : bool
        Whether the weights are the known 1 / variance of each row.
    counts : ndarray, optional
        The rows' survey weights, if the fit's weights are or include such.
    is_noise_stated : bool
        Whether the user has said how the noise varies. If not, the residuals are asked.
    """
    basis, moves, loose, is_loose = _decomposed(fit.jacobian)
    residuals, groups = fit.residuals, fit.observations.groups
    n_left = len(residuals) - basis.shape[1]
    if n_left < 1 and not has_sigma:
        return None
    rounding = _ROUNDING * np.sqrt(np.mean(np.square(fit.predictions * fit.roots)))
    noise = 1.0 if has_sigma else max(np.sqrt(residuals @ residuals / n_left), rounding)
    errors = noise * np.linalg.norm(moves, axis=1)
    degrees = np.full(len(moves), np.inf if has_sigma else n_left)
    plain = Covariance(noise * moves, moves, basis, loose, is_loose, errors, degrees)
    if noise <= rounding or not (rows := plain.shows_noise).any() or not basis.size:
        return plain
    variances = np.ones(len(residuals)) if counts is None else counts
    is_uneven = False
    if not (has_sigma or is_noise_stated):
        even = (residuals / np.sqrt(variances))[rows] / np.sqrt(1 - plain.leverages[rows])
        shape = noise_shape(even, fit.predictions[rows], np.ones(len(even)), scale)
        variances, is_uneven = variances * shape.sizes(fit.predictions) ** 2, bool(shape.growth)
    if groups is not None and len(np.unique(groups)) in (1, len(groups)):
        groups = None
    if groups is None and counts is None:
        return (
            _sandwich(plain, fit, variances, None)._replace(is_uneven=True) if is_uneven else plain
        )
    robust = _sandwich(plain, fit, variances, groups)
    return robust._replace(errors=np.linalg.norm(robust.root, axis=1))


def with_dropped_inputs(covariance: Covariance, fit: Fit) -> Covariance:
    """Add the variance that a search hid by dropping inputs.

    Had a term kept a power of one, the other constants would have moved, and been less sure. Each
    counts by the chance that it belongs there (Buckland, Burnham and Augustin, 1997).
    """
    inputs, basis, groups = fit.observations.inputs, covariance.basis, fit.observations.groups
    slopes, labels = np.empty((len(inputs), 0)), _labels(inputs, columns_of(fit.tree))
    for term in terms_of(fit.tree):
        if (kept := columns_of(term)) and slopes.size < _MOST_DROPPED_VALUES:
            others = np.delete(inputs, [*kept, *labels], axis=1)
            logs = np.where(others.min(axis=0) > 0, np.log(others), others)
            sizes = evaluate(term, inputs) * fit.roots
            slopes = np.hstack([slopes, sizes[:, None] * (logs - logs.mean(axis=0))])
    shared = basis.T @ slopes
    novel = slopes - basis @ shared
    squares = np.square(novel).sum(axis=0)
    if not basis.size or not (is_new := squares > 1e-9 * np.square(slopes).sum(axis=0)).any():
        return covariance
    shared, novel = (each[:, is_new] / np.sqrt(squares[is_new]) for each in (shared, novel))
    noise = max(np.square(fit.residuals).sum() / max(len(inputs) - basis.shape[1], 1), 1e-300)
    noises = np.full(novel.shape[1], noise)
    if groups is not None:
        totals = (np.bincount(groups, column * fit.residuals) for column in novel.T)
        noises = np.maximum(noises, [each @ each for each in totals])
    tests = np.square(fit.residuals @ novel) / noises
    odds = min(_ODDS_OF_AN_EFFECT, 1 / len(tests)) / np.sqrt(1 + _WEAK_EFFECT)
    chances = expit(np.log(odds) + tests / 2 * _WEAK_EFFECT / (1 + _WEAK_EFFECT))
    hidden = covariance.moves @ shared * np.sqrt(chances * (1 + tests) * noises)
    root = np.linalg.qr(np.hstack([covariance.root, hidden]).T).R.T
    errors = np.hypot(covariance.errors, np.linalg.norm(hidden, axis=1))
    return covariance._replace(root=root, errors=errors)


def _labels(inputs: Floats, used: list[int]) -> list[int]:
    """Return the 0/1 inputs that only name one setting of those `used`, as "blank" names dose 0.

    Such an input is no other cause. Keeping it would only throw its rows away.
    """
    tests = np.flatnonzero(((inputs == 0) | (inputs == 1)).all(axis=0)).tolist()
    settings = inputs[:, used]

    def is_one_setting(rows: Booleans) -> bool:
        return bool((settings[rows] == settings[rows][:1]).all())

    return [i for i in tests if any(is_one_setting(inputs[:, i] == value) for value in (0, 1))]


def loose_constants(fit: Fit) -> list[str]:
    """Return the constants that can move, with others, and leave the fit exactly as it is."""
    is_loose = _decomposed(fit.jacobian)[3]
    return [name for name, loose in zip(fit.names, is_loose, strict=True) if loose]


def _decomposed(jacobian: Floats) -> tuple[Floats, Floats, Floats, Booleans]:
    """Return the `basis`, `moves`, `loose` and `is_loose` of a `Covariance`."""
    n_rows, count = jacobian.shape
    norms = np.linalg.norm(jacobian, axis=0)
    is_idle = ~((norms > 1e-150) & (norms < np.inf))
    norms[is_idle] = 1.0
    scaled = np.where(is_idle, 0, jacobian / norms)
    padded = np.vstack([scaled, np.zeros((max(count - n_rows, 0), count))])
    left, singular, right = np.linalg.svd(padded, full_matrices=False)
    is_firm = singular > _COLLINEAR
    loose = np.where(np.abs(right[~is_firm]) > 1e-6, right[~is_firm], 0).T
    moves = right[is_firm].T / singular[is_firm] / norms[:, None]
    return left[:n_rows, is_firm], moves, loose / norms[:, None], np.asarray(loose.any(axis=1))


def _sandwich(
    plain: Covariance, fit: Fit, variances: Floats, groups: Integers | None
) -> Covariance:
    """Return the covariance that the residuals of each row or group show.

    `variances` are in proportion to what each row's is thought to be. They give the degrees of
    freedom, by Satterthwaite's rule: few, where a few rows or groups decide a constant.
    """
    basis, residuals, rank = plain.basis, fit.residuals, plain.basis.shape[1]
    ones, variances = np.ones(len(residuals)), variances / variances.max()
    shifts = held_out_shifts(lambda rows: basis[rows].T, rank, residuals, ones, groups)
    # Residuals are too small, and held-out errors as much too large.
    errors = residuals + shifts / 2
    parts = np.square(basis @ plain.moves.T) * variances[:, None]
    if groups is None:
        # Where few rows decide, their own squares say little, and `variances` count for more.
        shown, degrees = plain.shows_noise, _effective(parts)
        trust = np.median(degrees) / (np.median(degrees) + _PRIOR_ROWS)
        expected = variances * np.mean(errors[shown] ** 2 / variances[shown])
        squares = np.where(shown, trust * errors**2 + (1 - trust) * expected, expected)
        strengths, axes = np.linalg.eigh(basis.T @ (basis * squares[:, None]))
        degrees = 1 / (trust**2 / degrees + (1 - trust**2) / plain.degrees)
    else:
        scores, parts = (
            np.array([np.bincount(groups, column) for column in each.T], float).T
            for each in (basis * errors[:, None], parts)
        )
        strengths, axes = np.linalg.eigh(scores.T @ scores)
        # A group that alone fixes a constant leaves no residual, yet it is as noisy as any.
        least = np.square(plain.errors).sum() / np.square(plain.moves).sum()
        is_hidden = strengths < (1 - _OWN_ROW) * least
        strengths = np.where(is_hidden, least, strengths)
        hidden = np.square(plain.moves @ axes[:, is_hidden]).sum(axis=1)
        degrees = np.minimum(_effective(parts), len(np.unique(groups)) - 1)
        degrees = np.where(hidden > np.square(plain.moves).sum(axis=1) / 2, np.inf, degrees)
    root = plain.moves @ (axes * np.sqrt(np.maximum(strengths, 0)))
    return plain._replace(root=root, degrees=np.clip(degrees, 1, plain.degrees))


def _effective(parts: Floats) -> Floats:
    """Return, for each column, how many equal parts its parts are worth."""
    with np.errstate(all="ignore"):
        return np.fmin(1 / np.square(parts / parts.sum(axis=0)).sum(axis=0), len(parts))
