"""Choosing among models whose residuals follow each other in time.

A drift can pass for any effect that changes as slowly as it does, such as that of a random walk.
It says nothing against an effect that changes from row to row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pspunn.arrays import Floats, Integers
from pspunn.learner.search import Search
from pspunn.learner.selection import Candidate

_DRIFTS = "its residuals follow each other in time"


def beyond_drift(
    search: Search, best: Candidate, others: Sequence[Candidate], pairs: Integers
) -> Candidate:
    """Return `best`, or a smaller model if a drift could explain the rest.

    A larger model must pay for itself in what the last row's residual did not foretell (Cochrane
    and Orcutt, 1949). `pairs` are those of `successive_rows`.
    """
    smaller = [each for each in others if each.loss == best.loss and each.size < best.size]
    chosen, *larger = [*sorted(smaller, key=lambda each: (each.size, each.length)), best]
    before, link = search.fitted_residuals(chosen)[pairs], None
    for each in larger:
        after = search.fitted_residuals(each)[pairs]
        # A large model follows the drift, and hides it. So the next larger one measures it.
        link = _link(after) if link is None else link
        gain = pairs.shape[1] * np.log(_surprise(before, link) / _surprise(after, link))
        if gain > each.cost - chosen.cost and each.error < chosen.error:
            chosen, before, link = each, after, None
    return chosen if chosen is best or not chosen.size else replace(chosen, doubt=_DRIFTS)


def successive_rows(times: Integers, positions: Integers) -> Integers:
    """Return (2, n_pairs): rows, and those that follow them. `positions` are the table's.

    Several rows of one time belong to several series, which the table lists in the same order.
    """
    series = pd.Series(positions).groupby(times).rank().to_numpy()
    order = np.lexsort((times, series))
    return np.array([order[:-1], order[1:]])[:, np.diff(series[order]) == 0]


def _link(residuals: Floats) -> float:
    """Return the share of a residual that the next one keeps."""
    last, next_ = residuals / (np.abs(residuals).max(initial=0) or 1.0)
    return float(np.clip(next_ @ last / (last @ last or 1), 0, 1))


def _surprise(residuals: Floats, link: float) -> np.float64:
    return np.hypot.reduce(residuals[1] - link * residuals[0])
