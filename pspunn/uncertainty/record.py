"""Working out a fitted formula's uncertainty from its training rows."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, expit, gammaln, xlogy

from pspunn.arrays import Floats, Integers
from pspunn.formula.fitting import Fit, Observations, deviance, fit, linearised
from pspunn.formula.losses import LOSSES
from pspunn.formula.program import Bounds
from pspunn.formula.tree import (
    Node,
    Number,
    columns_of,
    constants_of,
    evaluate,
    multiply,
    substitute,
    with_constants,
)
from pspunn.formula.weights import survey_counts
from pspunn.model.formula import Formula
from pspunn.model.product import ProductNetwork
from pspunn.model.uncertainty import (
    NORMAL_SCORES,
    Estimate,
    Finding,
    Linearised,
    Scatter,
    Stabiliser,
    Statistics,
    Uncertainty,
    stabiliser,
)
from pspunn.model.unrounding import is_rounded, unrounded, with_free_shifts
from pspunn.uncertainty.covariance import (
    Covariance,
    covariance_of,
    with_dropped_inputs,
)
from pspunn.uncertainty.profile import estimates_of, idle_constants
from pspunn.uncertainty.scatter import scatter_of

SET_BY_CONSTRAINTS = "set by the constraints"
UNDETERMINED = "the data cannot determine it"
ROUNDED = "rounded; free_estimate is the best fit"
MANY_CLASSES = "no interval: with more than two classes, other constants give the same model"
SWARM = "no interval: the search did not end at a best fit, and other constants fit as well"
_BEYOND_SIGMA = "the interval follows the residuals, which are larger than expected"
_TOO_LARGE = "no interval: the formula has too many constants to read one by one"
_NO_BEST_FIT = "no interval: very different constants fit as well"
_SEPARATED = "no interval: the classes are separated, so any larger constants fit as well"
_NO_ROWS_LEFT = "no interval: there are as many constants as rows"

_MOST_CONSTANTS, _MOST_PROFILED = 60, 12  # of a formula that was found
_MOST_VALUES, _FEWEST_ROWS = 2_000_000, 1_000  # rows x (constants^2 + inputs), or they are sampled
_MOST_ROWS = 10_000  # pin the coverage of a 90% interval to a third of a percent
_MOST_LEVERAGE = 0.9
_REWEIGHTINGS = 25
_CHANCE = 0.001
_STEPS, _TOLERANCE, _LARGEST = 100, 1e-10, 1e250
_EVEN = Stabiliser(1.0)


def uncertainty_of(
    trees: Sequence[Node],
    rows: Observations,
    loss: str,
    *,
    held_out: Floats | None = None,
    rivals: Sequence[Node] = (),
    fixed: Collection[int] = (),
    has_sigma: bool = False,
) -> Uncertainty:
    """Return the uncertainty of a formula that a search found.

    Parameters
    ----------
    trees : sequence of Node
        One for each output, as printed.
    rows : Observations
        Their weights multiply each row's deviance under `loss`. They may be precisions or survey
        weights, which the residuals tell apart.
    loss : str
        Empty for a classifier, whose target is the number of each row's class.
    held_out : ndarray, optional
        For a regularised model only: each row's prediction, had it been held out.
    rivals : sequence of Node
        Other formulas that fit as well.
    fixed : collection of int
        The inputs whose exponents are set by constraints.
    has_sigma : bool
        Whether the weights are the known 1 / variance of each row.
    """
    kept = np.flatnonzero(rows.row_weights > 0)
    rows, held_out = rows.take(kept), None if held_out is None else held_out[kept]
    with np.errstate(all="ignore"):
        if not loss:
            return _of_classifier(trees, rows)
        # Relative errors suit a target that is all negative, too.
        sign = -1.0 if LOSSES[loss].is_positive and rows.target.max() < 0 else 1.0
        rows, tree = replace(rows, target=sign * rows.target), multiply(sign, trees[0])
        predictions, count = evaluate(tree, rows.inputs), len(constants_of(tree))
        statistics = _statistics(rows, loss, predictions, count, has_sigma)
        # A held-out row still helped to choose the form. That flatters by about the logarithm of
        # the number of ways to choose so many of the inputs.
        n_chosen = len(columns_of(tree)) if held_out is None else max(count - 2, 0)
        optimism = n_chosen * (1 + math.log(max(rows.inputs.shape[1] / max(n_chosen, 1), 1)))
        found = Uncertainty(None, note=_TOO_LARGE)
        if count <= _MOST_CONSTANTS:
            some, is_regularised = _sample(rows, count), held_out is not None
            found = _of_found(tree, some, loss, fixed, has_sigma, optimism, is_regularised)
        if held_out is not None or found.scatter is None:
            total = predictions if held_out is None else sign * held_out
            found = replace(found, scatter=_total_scatter(rows, loss, total, has_sigma, optimism))
        others = [_rival(multiply(sign, rival), rows, loss, has_sigma) for rival in rivals]
    return replace(
        found,
        formula=found.formula and _signed(found.formula, sign),
        rivals=tuple(_signed(other, sign) for other in others if other),
        statistics=statistics,
    )


def uncertainty_of_stated(best: Fit, loss: str, bounds: Bounds, has_sigma: bool) -> Uncertainty:
    """Return the uncertainty of a formula that the user stated, at its best fit."""
    rows, scale, is_share = best.observations, stabiliser(loss), best.loss.is_share
    if not best.roots.all() and best.roots.any():  # a count that is certain to be 0 shows no noise
        rows = rows.take(np.flatnonzero(best.roots))
        best = replace(best, observations=rows, predictions=best.predictions[best.roots != 0])
    with np.errstate(all="ignore"):
        is_known = has_sigma or is_share
        counts = None if is_known else _counts(best, loss)
        covariance = covariance_of(best, scale, has_sigma=is_known, counts=counts)
        # A single yes or no cannot scatter more than its probability says.
        can_exceed = has_sigma or (is_share and (rows.target % 1).any())
        if covariance and can_exceed and misses_known_errors(best):
            shown = covariance_of(best, scale)
            covariance = shown and shown._replace(errors=covariance.errors, note=_BEYOND_SIGMA)
        rank = len(best.predictions) if covariance is None else covariance.basis.shape[1]
        statistics = _statistics(rows, loss, best.predictions, rank, has_sigma)
        if covariance is None:
            return Uncertainty(None, statistics=statistics, note=_NO_ROWS_LEFT)
        found = _of_constants(best.tree, best, covariance, scale, bounds)
        # The interval of a probability has no noise in it: a new row is just a yes or a no.
        scatter: Scatter | None = Scatter(0 * NORMAL_SCORES, is_total=False)
        if not is_share:
            # Rows of unequal precision are together no normal sample.
            has_precisions = counts is None and np.ptp(rows.row_weights) > 0
            n_constants = None if has_precisions else rank
            scatter = _noise(best, covariance, loss, counts, n_constants=n_constants)
    return replace(found, scatter=scatter, statistics=statistics)


def uncertainty_of_swarm(
    network: ProductNetwork | Formula, inputs: Floats, target: Floats
) -> Uncertainty:
    """Return the uncertainty of a network that PSPUNN fitted, which held no row out."""
    rows = Observations(inputs, target).take(_some(len(target), _MOST_ROWS))
    if isinstance(network, Formula):
        values = [evaluate(unit, rows.inputs) for unit in network.units]
    else:
        values = [network.units(rows.inputs)]
    units = np.column_stack([*values, np.ones(len(rows.target))])
    own = np.square(np.linalg.qr(units)[0]).sum(axis=1) * len(rows.target) / len(target)
    leverages = np.minimum(own + network.n_exponents / len(target), _MOST_LEVERAGE)
    errors = (rows.target - network.outputs(rows.inputs)[:, 0]) / (1 - leverages)
    optimism = network.n_hidden * len(rows.target) / len(target)
    scatter = scatter_of(errors, rows.target - errors, _EVEN, optimism=optimism)
    return Uncertainty(scatter, note=SWARM)


def misses_known_errors(best: Fit) -> bool:
    """Tell whether a fit's chi-square is too large for the sigmas that gave its weights."""
    degrees = len(best.predictions) - len(best.names)
    return degrees > 0 and bool(chdtrc(degrees, best.deviance) < _CHANCE)


def _of_found(
    tree: Node,
    rows: Observations,
    loss: str,
    fixed: Collection[int],
    has_sigma: bool,
    optimism: float,
    is_regularised: bool,
) -> Uncertainty:
    """Refit with no rounding and no penalty, since those would make intervals too narrow."""
    whole, bases = (with_free_shifts if is_regularised else unrounded)(tree, rows.inputs)
    values = constants_of(whole)
    held = [name for name, base in bases.items() if set(columns_of(base)) <= set(fixed)]
    free = substitute(whole, {name: Number(values[name]) for name in held})
    best = fit(free, rows, loss, steps=_STEPS, tolerance=_TOLERANCE)
    is_settled = best.converged and _is_finite(best) and len(best.names) < len(rows.target)
    if is_regularised and not is_settled:
        return Uncertainty(None, note=_NO_BEST_FIT)
    if not is_settled:
        # The best exponent lies at 0 or at infinity, or the rows are too few to look for it.
        whole, best = tree, fit(tree, rows, loss, steps=_STEPS, tolerance=_TOLERANCE)
    if not _is_finite(best):
        return Uncertainty(None, note=_NO_BEST_FIT)
    counts = None if has_sigma else _counts(best, loss)
    # A found formula that misses by more than the known errors is judged by how it misses.
    has_sigma = has_sigma and not misses_known_errors(best)
    covariance = covariance_of(best, stabiliser(loss), has_sigma=has_sigma, counts=counts)
    if covariance is None:
        return Uncertainty(None, note=_NO_ROWS_LEFT)
    found = _of_constants(whole, best, with_dropped_inputs(covariance, best), stabiliser(loss))
    if is_regularised:
        return _if_determined(found)
    return replace(found, scatter=_noise(best, covariance, loss, counts, optimism=optimism))


def _if_determined(found: Uncertainty) -> Uncertainty:
    """Keep a regularised model's intervals if the data alone lead to constants like its own."""
    for value, estimate, _ in found.findings.values():
        low, high = estimate.interval(1 - _CHANCE) if estimate else (math.nan, math.nan)
        # An infinite end is a finding only where the profile was followed by refitting.
        is_known = high - low < math.inf or len(found.findings) <= _MOST_PROFILED
        if not (low <= value <= high and is_known):
            return Uncertainty(None, note=_NO_BEST_FIT)
    return found


def _of_classifier(trees: Sequence[Node], rows: Observations) -> Uncertainty:
    """Refit the log odds of two classes without a penalty, by reweighted least squares."""
    if len(trees) > 2 or constants_of(trees[0]):
        return Uncertainty(None, note=MANY_CLASSES)
    if (count := len(constants_of(trees[1]))) > _MOST_CONSTANTS:
        return Uncertainty(None, note=_TOO_LARGE)
    rows = _sample(rows, count)
    whole = tree = with_free_shifts(trees[1], rows.inputs).tree
    weights, signs = rows.row_weights / rows.row_weights.mean(), 2.0 * rows.target - 1
    odds, share = evaluate(tree, rows.inputs), 1.0
    least = weights @ np.logaddexp(0, -signs * odds)
    for _ in range(_REWEIGHTINGS):
        variances = np.maximum(expit(odds) * expit(-odds), 1e-12)
        working = odds + share * (rows.target - expit(odds)) / variances
        best = fit(tree, replace(rows, target=working, weights=weights * variances), steps=20)
        gain = least - weights @ np.logaddexp(0, -signs * best.predictions)
        if (signs * best.predictions > 0).all():
            return Uncertainty(None, note=_SEPARATED)
        if share == 1 and abs(gain) < 1e-4:
            if not (best.converged and _is_finite(best)):
                break
            counts = weights if np.ptp(weights) else None
            covariance = covariance_of(best, _EVEN, has_sigma=True, counts=counts, may_drift=False)
            assert covariance is not None
            return _if_determined(_of_constants(whole, best, covariance, _EVEN))
        if gain > 0:
            tree, odds, least, share = best.tree, best.predictions, least - gain, 1.0
        else:
            share /= 4
    return Uncertainty(None, note=_NO_BEST_FIT)


def _of_constants(
    printed: Node,
    best: Fit,
    covariance: Covariance,
    scale: Stabiliser,
    bounds: Bounds | None = None,
) -> Uncertainty:
    """Return what is known of the constants of `printed`. Those that `best` lacks were held.

    Only a stated formula has `bounds`, which may be empty.
    """
    refits = bounds is not None or len(best.names) <= _MOST_PROFILED
    values = constants_of(printed)
    estimates = estimates_of(best, covariance, scale, bounds or {}, refits)
    if bounds is not None:  # a search keeps no term that the rows do not show
        for name in idle_constants(best, covariance, bounds):
            each = estimates[name]
            estimates[name] = each and each._replace(low=each.least, high=each.most)
    findings = {
        name: Finding(value, estimates[name], _note(name, value, estimates[name], covariance))
        if name in estimates
        else Finding(value, None, SET_BY_CONSTRAINTS)
        for name, value in values.items()
    }
    formula = _linearised(best, covariance)
    placed = np.equal.outer(np.array(list(values), str), np.array(list(estimates), str))
    tree = with_constants(printed, constants_of(best.tree))
    formula = replace(formula, tree=tree, root=placed @ formula.root, loose=placed @ formula.loose)
    return Uncertainty(None, formula, findings)


def _note(name: str, value: float, estimate: Estimate | None, covariance: Covariance) -> str:
    if estimate is None or (estimate.low, estimate.high) == (estimate.least, estimate.most):
        return UNDETERMINED
    if estimate.centre in (estimate.least, estimate.most):
        return "at its bound"
    if math.isinf(estimate.high - estimate.low):
        return f"the data set no {'upper' if estimate.high == math.inf else 'lower'} limit on it"
    if abs(value - estimate.centre) > estimate.error / 100 and is_rounded(name):
        return ROUNDED
    return covariance.note


def _linearised(best: Fit, covariance: Covariance) -> Linearised:
    degrees = float(np.median(covariance.degrees)) if len(covariance.degrees) else math.inf
    root, loose = np.nan_to_num(covariance.root), np.nan_to_num(covariance.loose)
    return Linearised(best.tree, root, loose, degrees)


def _rival(tree: Node, rows: Observations, loss: str, has_sigma: bool) -> Linearised | None:
    best = fit(tree, _sample(rows, len(constants_of(tree))), loss, steps=20)
    if not _is_finite(best):
        return None
    covariance = covariance_of(best, stabiliser(loss), has_sigma=has_sigma)
    return covariance and _linearised(best, covariance)


def _is_finite(best: Fit) -> bool:
    """Tell whether a fit is defined, with no constant that has run off to infinity."""
    return best.deviance < np.inf and all(
        abs(v) < _LARGEST for v in constants_of(best.tree).values()
    )


def _signed(formula: Linearised, sign: float) -> Linearised:
    return replace(formula, tree=multiply(sign, formula.tree))


def _errors(rows: Observations, loss: str, predictions: Floats) -> Floats:
    scale = stabiliser(loss)
    return scale.to(rows.target) - scale.to(predictions)


def _counts(best: Fit, loss: str) -> Floats | None:
    """Return the rows' survey weights, if that is what their weights are."""
    rows = best.observations
    if rows.weights is None:
        return None
    free = np.maximum(1 - np.square(best.basis).sum(axis=1), 1e-3)
    return survey_counts(_errors(rows, loss, best.predictions) / np.sqrt(free), rows.weights)


def _noise(
    best: Fit,
    covariance: Covariance,
    loss: str,
    counts: Floats | None,
    optimism: float = 0.0,
    n_constants: int | None = None,
) -> Scatter | None:
    """Return the scatter of the noise alone, from errors freed of the constants' own."""
    if not (shown := np.flatnonzero(covariance.shows_noise)).size:
        return None
    rows, free = best.observations, 1 - covariance.leverages
    errors = _errors(rows, loss, best.predictions) / np.sqrt(free)
    if rows.groups is not None:
        held_out = _errors(rows, loss, best.held_out_predictions) * np.sqrt(free)
        errors = np.where(np.isfinite(held_out), (errors + held_out) / 2, errors)
    some = shown[_some(len(shown), _MOST_ROWS)]
    scatter = scatter_of(
        errors[some] * covariance.unseen,
        best.predictions[some],
        stabiliser(loss),
        None if counts is None else counts[some],
        rows.take(some).groups,
        optimism=optimism * len(some) / len(shown),
        n_constants=n_constants,
    )
    return replace(scatter, is_total=False, is_nonnegative=bool(rows.target.min() >= 0))


def _total_scatter(
    rows: Observations, loss: str, held_out: Floats, has_sigma: bool, optimism: float
) -> Scatter:
    """Return the scatter of the errors on held-out rows, which include those of the constants."""
    some = _some(len(held_out), _MOST_ROWS)
    taken = rows.take(some)
    errors = _errors(taken, loss, held_out[some])
    scatter = scatter_of(
        errors,
        held_out[some],
        stabiliser(loss),
        None if has_sigma else survey_counts(errors, taken.weights),
        taken.groups,
        optimism=optimism * len(some) / len(held_out),
    )
    return replace(scatter, is_nonnegative=bool(rows.target.min() >= 0))


def _statistics(
    rows: Observations, loss: str, predictions: Floats, n_constants: int, has_sigma: bool
) -> Statistics:
    """Return the figures of a fit. The AIC counts the noise as a constant, as R does."""
    n_rows, weights = len(predictions), rows.row_weights
    total, degrees = deviance(rows, LOSSES[loss], predictions), max(n_rows - n_constants, 0)
    deviation = math.sqrt(total / weights.mean() / degrees) if degrees else math.nan
    if loss == "poisson":
        likelihoods = xlogy(rows.target, predictions) - predictions - gammaln(rows.target + 1)
        aic = -2 * (weights / weights.mean()) @ likelihoods + 2 * n_constants
    elif loss == "binomial":
        yes, no = weights * rows.target, weights * (1 - rows.target)
        ways = gammaln(weights + 1) - gammaln(yes + 1) - gammaln(no + 1)
        aic = 2 * (
            n_constants - np.sum(ways + xlogy(yes, predictions) + xlogy(no, 1 - predictions))
        )
    else:
        roots = linearised(rows, LOSSES[loss])[1]
        aic = n_rows * math.log(2 * math.pi) - 2 * np.log(np.abs(roots)).sum() + 2 * n_constants
        aic += total if has_sigma else n_rows * (np.log(total / n_rows) + 1) + 2
    return Statistics(n_rows, degrees, deviation, float(aic), total if has_sigma else None)


def _sample(rows: Observations, n_constants: int) -> Observations:
    most = max(_MOST_VALUES // (n_constants**2 + rows.inputs.shape[1]), _FEWEST_ROWS)
    return rows if len(rows.target) <= most else rows.take(_some(len(rows.target), most))


def _some(n_rows: int, most: int) -> Integers:
    """Return the positions of all rows, or of a random `most` of them."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
