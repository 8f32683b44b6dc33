"""The checks of a formula for extrapolation. Passing them is evidence, and no proof."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc, ndtr

from pspunn.arrays import Floats
from pspunn.formula.fitting import Fit, fit, gradient
from pspunn.formula.tree import Column, Node, add, call, columns_of, evaluate, multiply, power
from pspunn.learner import tuning
from pspunn.learner.formulas.forms import Freeing, has_standard_names, new_constant
from pspunn.learner.formulas.search import Proposal
from pspunn.learner.formulas.table import Table

_EXACT = 1e-9  # of the target: smaller residuals are rounding, which has patterns of its own


def rivals(proposal: Proposal, proposals: Sequence[Proposal]) -> list[Node]:
    """Return the other formulas that describe the rows about as well as `proposal`."""
    return [
        other.tree
        for other in proposals
        if other.tree != proposal.tree and other.score < proposal.score + tuning.CLEARLY_SHORTER
    ]


def doubt(table: Table, proposal: Proposal, proposals: Sequence[Proposal]) -> str:
    """Return the first check that `proposal` fails, in words, or "" if it passes them all."""
    columns = [index for index in columns_of(proposal.tree) if not table.is_test[index]]
    if not columns:
        return "it uses no numeric input"
    rows, beyond = table.observations.take(slice(tuning.MOST_ROWS)), table.beyond()
    with np.errstate(all="ignore"):
        forecasts = evaluate(proposal.tree, beyond)
        if not np.isfinite(forecasts).all():
            return "it is undefined a little beyond the data"
        tests = np.flatnonzero(table.is_test).tolist()
        # What the search rounded is freed again. A standard shape's exponents were never fitted.
        freed = proposal.tree
        if not has_standard_names(freed):
            freed = Freeing(rows.features, tests, exponents=True)(freed)
        freed = multiply(freed, call("exp", add(*(_bend(table, index) for index in columns))))
        fitted, loose = (
            fit(tree, rows, proposal.loss, steps=20) for tree in (proposal.tree, freed)
        )
        spare = len(rows.target) - len(loose.names)
        if spare < 3:
            return "there are too few rows to check it"
        if np.abs(fitted.residuals).max() > _EXACT * np.abs(rows.target * fitted.roots).max():
            if any(_has_pattern(fitted, rows.inputs[:, index]) for index in columns):
                return "its residuals show a pattern"
            if any(_fails_outer_rows(fitted, rows.inputs[:, index]) for index in columns):
                return "when it is fitted without the outer rows, it fails to predict them"
        # Near a change of sign, a value cannot be known to a share of itself.
        sizes = np.maximum(
            np.abs(forecasts), 0 if fitted.loss.is_positive else rows.target.std() / 5
        )
        if np.isfinite(loose.deviance):
            values, slopes = gradient(loose.tree, beyond)
            errors = np.linalg.norm(slopes @ loose.covariance_root.T, axis=1)
            if _is_off(
                np.abs(values - forecasts) + errors * np.sqrt(loose.deviance / spare), sizes
            ):
                return "its constants are known too loosely to say what happens beyond the data"
        others = rivals(proposal, proposals)
        if any(_is_off(evaluate(other, beyond) - forecasts, sizes) for other in others):
            return "another formula fits as well, and differs beyond the data"
    return ""


def _bend(table: Table, index: int) -> Node:
    """Return a curvature in one column, of size 0. The rows can only say that it is small."""
    low, high = table.inputs[:, index].min(), table.inputs[:, index].max()
    place: Node = Column(index)
    if 0 < 10 * low < high:
        place, low, high = call("log", place), np.log(low), np.log(high)
    centred = multiply(float(2 / (high - low)), add(place, float(-(low + high) / 2)))
    return multiply(new_constant(0.0), power(centred, 2))


def _is_off(differences: Floats, sizes: Floats) -> bool:
    """Tell whether more than a tenth of the differences are beyond the tolerance."""
    return bool(np.mean(~(np.abs(differences) <= tuning.STRAYING * sizes)) > 0.1)


def _has_pattern(fitted: Fit, values: Floats) -> bool:
    """Test whether neighbours along a column have like residuals, by their serial correlation."""
    residuals = fitted.residuals[np.argsort(values, kind="stable")]
    products = residuals[1:] * residuals[:-1]
    return bool(ndtr(-products.sum() / np.linalg.norm(products)) < tuning.FALSE_ALARM)


def _fails_outer_rows(fitted: Fit, values: Floats) -> bool:
    """Refit without each end of a column, and test the prediction of that end (Chow, 1960)."""
    rows, order = fitted.observations, np.argsort(values, kind="stable")
    n_outer = int(np.ceil(tuning.OUTER_SHARE * len(order)))
    spare = len(order) - n_outer - len(fitted.names)
    for ends in (order, order[::-1]):
        inner = fit(fitted.tree, rows.take(ends[n_outer:]), fitted.loss, steps=20, tolerance=1e-6)
        # The outer rows may be noisier, which the steps between their residuals show.
        # The largest step may be the very break that is looked for.
        squares = np.sort(np.square(np.diff(fitted.residuals[ends[:n_outer]])))[:-1]
        outer = squares.sum() / max(2 * len(squares), 1)
        noise = max(inner.deviance / max(spare, 1), outer)
        statistic = np.divide(max(fitted.deviance - inner.deviance, 0.0) / n_outer, noise)
        if spare < 1 or not fdtrc(n_outer, spare, statistic) > tuning.FALSE_ALARM:
            return True
    return False
