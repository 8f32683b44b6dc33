"""The covariance of a fit's constants, under uneven or drifting noise, groups and weights."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import Fit, held_out_shifts
from pspunn.formula.tree import columns_of, evaluate, terms_of
from pspunn.model.uncertainty import Stabiliser
from pspunn.uncertainty.noise import Noise, drifting_noise, uneven_noise
from pspunn.uncertainty.time_order import autocorrelation_of

UNEVEN = "the interval allows for uneven noise"
DRIFTING = "the interval allows for residuals that follow each other"

_COLLINEAR = 1e-13  # a singular value of the scaled Jacobian that is only rounding error
_ROUNDING = 1e-14  # of a prediction: the least noise that rows can be known to have
_OWN_ROW = 0.999  # the leverage of a row that alone fixes a constant, and so shows no noise
_PRIOR_ROWS = 20  # that the modelled variances are worth, against the rows' own squares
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
        The standard errors to report. What only the residuals suggest changes `root` alone.
    degrees : ndarray of shape (n_constants,)
    note : str
        What of that kind `root` allows for.
    unseen : float
        How much larger the noise is than the residuals suggest, as the fit follows its drift.
    """

    root: Floats
    moves: Floats
    basis: Floats
    loose: Floats
    is_loose: Booleans
    errors: Floats
    degrees: Floats
    note: str = ""
    unseen: float = 1.0

    @property
    def leverages(self) -> Floats:
        """How much each row's own target moves its prediction."""
        return np.minimum(np.square(self.basis).sum(axis=1), 1)

    @property
    def shows_noise(self) -> Booleans:
        """The rows whose residual says something of the noise."""
        return self.leverages < _OWN_ROW

    def noise_of(self, index: int) -> float:
        """Return the size of the even noise that would leave a constant as unsure as it is."""
        return float(np.linalg.norm(self.root[index]) / np.linalg.norm(self.moves[index]))


def covariance_of(
    fit: Fit,
    scale: Stabiliser,
    *,
    has_sigma: bool = False,
    counts: Floats | None = None,
    may_drift: bool = True,
) -> Covariance | None:
    """Return the covariance of the constants, or None if no row is left to show the noise.

    Parameters
    ----------
    has_sigma : bool
        Whether the weights are the known 1 / variance of each row.
    counts : ndarray, optional
        The rows' survey weights, if the fit's weights are or include such.
    may_drift : bool
        False if the target is only a working value, as in logistic regression.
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
    # What the constants could still remove is left of an exact fit, and is no noise.
    left = np.abs(residuals - basis @ (residuals @ basis)).max()
    if noise <= rounding or left <= rounding or n_left < 1 or not basis.size:
        return plain
    usual = np.ones(len(residuals)) if counts is None else counts
    turns = moves / (np.abs(moves).max(axis=1, keepdims=True) + 1e-300)  # or a square overflows
    is_yes_or_no = fit.loss.is_share or not may_drift  # whose probability sets its noise
    if uneven := None if is_yes_or_no else uneven_noise(fit, basis, turns, usual, scale):
        plain = plain._replace(degrees=np.full(len(moves), n_left))
    modelled = uneven or Noise(usual, np.zeros(len(moves)))
    if groups is not None and len(np.unique(groups)) not in (1, len(groups)):
        robust = _by_groups(plain, fit, modelled.variances, groups)
    elif may_drift and (drifting := drifting_noise(fit, basis, turns, modelled.variances)):
        robust = _with_drift(plain, drifting, modelled.doubts)
    elif uneven or counts is not None:
        robust = _by_rows(plain, residuals, modelled)._replace(note=UNEVEN if uneven else "")
    else:
        return plain
    # A standard error is that of least squares, unless the table itself says that this is wrong.
    times = fit.observations.times
    is_series = times is not None and autocorrelation_of(residuals, times)
    if robust.note and counts is None and not is_series:
        return robust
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


def _by_rows(plain: Covariance, residuals: Floats, noise: Noise) -> Covariance:
    """Return the sandwich estimate, with each row's own square drawn towards the modelled noise.

    The fewer rows decide a constant, the less their own squares count.
    """
    basis, variances, shown = plain.basis, noise.variances, plain.shows_noise
    from_all = ((basis @ (basis.T @ (basis * variances[:, None]))) * basis).sum(axis=1)
    expected = variances * (1 - 2 * plain.leverages) + from_all
    ratios = np.ones(len(residuals))
    ratios[shown] = residuals[shown] ** 2 / np.maximum(expected, 1e-12 * variances)[shown]
    level = ratios[shown].mean()
    counts = _effective(np.square(basis @ plain.moves.T) * variances[:, None])
    trust = np.median(counts) / (np.median(counts) + _PRIOR_ROWS)
    squares = variances * (level + np.where(shown, trust * (ratios - level), 0))
    degrees = 1 / (trust**2 / counts + (1 - trust**2) / plain.degrees + noise.doubts / 2)
    return _sandwich(plain, basis.T @ (basis * squares[:, None]), degrees)


def _by_groups(plain: Covariance, fit: Fit, variances: Floats, groups: Integers) -> Covariance:
    """Return the sandwich estimate over whole groups.

    `variances` are in proportion to what each row's is thought to be. They give the degrees of
    freedom, by Satterthwaite's rule: few, where a few groups decide a constant.
    """
    basis, residuals, rank = plain.basis, fit.residuals, plain.basis.shape[1]
    ones = np.ones(len(residuals))
    # Residuals are too small, and held-out errors as much too large.
    errors = residuals + held_out_shifts(lambda i: basis[i].T, rank, residuals, ones, groups) / 2
    parts = np.square(basis @ plain.moves.T) * (variances / variances.max())[:, None]
    scores, parts = (
        np.array([np.bincount(groups, column) for column in each.T], float).T
        for each in (basis * errors[:, None], parts)
    )
    strengths, axes = np.linalg.eigh(scores.T @ scores)
    # A group that alone fixes a constant leaves no residual, yet it is as noisy as any.
    least = np.square(plain.errors).sum() / np.square(plain.moves).sum()
    is_hidden = strengths < (1 - _OWN_ROW) * least
    hidden = np.square(plain.moves @ axes[:, is_hidden]).sum(axis=1)
    degrees = np.minimum(_effective(parts), len(np.unique(groups)) - 1)
    degrees = np.where(hidden > np.square(plain.moves).sum(axis=1) / 2, np.inf, degrees)
    return _sandwich(plain, (axes * np.where(is_hidden, least, strengths)) @ axes.T, degrees)


def _with_drift(plain: Covariance, noise: Noise, other_doubts: Floats) -> Covariance:
    assert noise.projected is not None
    total, (n_rows, rank) = noise.variances.sum(), plain.basis.shape
    unseen = np.sqrt(total * (1 - rank / n_rows) / (total - np.trace(noise.projected)))
    degrees = 1 / (1 / (n_rows - rank) + (noise.doubts + other_doubts) / 2)
    return _sandwich(plain, noise.projected, degrees)._replace(note=DRIFTING, unseen=unseen)


def _sandwich(plain: Covariance, projected: Floats, degrees: Floats) -> Covariance:
    """Return the covariance under noise that has the covariance `projected` along the basis."""
    strengths, axes = np.linalg.eigh(projected)
    root = plain.moves @ (axes * np.sqrt(np.maximum(strengths, 0)))
    return plain._replace(root=root, degrees=np.clip(degrees, 1, plain.degrees))


def _effective(parts: Floats) -> Floats:
    """Return, for each column, how many equal parts its parts are worth."""
    with np.errstate(all="ignore"):
        return np.fmin(1 / np.square(parts / parts.sum(axis=0)).sum(axis=0), len(parts))
