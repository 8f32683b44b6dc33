"""Choosing among models whose residuals follow each other in time.

A drift can pass for any effect that changes as slowly as it does, such as that of a random walk.
It says nothing against an effect that changes from row to row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner.search import Search
from pspunn.learner.selection import Candidate

_DRIFTS = "its residuals follow each other in time"


def beyond_drift(
    search: Search, best: Candidate, others: Sequence[Candidate], times: Integers
) -> Candidate:
    """Return `best`, or a smaller model if a drift could explain the rest.

    A larger model must pay for itself in what the last row's residual did not foretell (Cochrane
    and Orcutt, 1949).
    """
    order = np.argsort(times, kind="stable")
    smaller = [each for each in others if each.loss == best.loss and each.size < best.size]
    chosen, *larger = [*sorted(smaller, key=lambda each: (each.size, each.length)), best]
    before, link = search.fitted_residuals(chosen)[order], None
    for each in larger:
        after = search.fitted_residuals(each)[order]
        # A large model follows the drift, and hides it. So the next larger one measures it.
        link = _link(after) if link is None else link
        gain = len(times) * np.log(_surprise(before, link) / _surprise(after, link))
        if gain > each.cost - chosen.cost and each.error < chosen.error:
            chosen, before, link = each, after, None
    return chosen if chosen is best or not chosen.size else replace(chosen, doubt=_DRIFTS)


def _link(residuals: Floats) -> float:
    """Return the share of a residual that the next one keeps."""
    residuals = residuals / (np.abs(residuals).max() or 1.0)
    return float(
        np.clip(residuals[1:] @ residuals[:-1] / (residuals[:-1] @ residuals[:-1] or 1), 0, 1)
    )


def _surprise(residuals: Floats, link: float) -> float:
    return float(np.hypot.reduce(residuals[1:] - link * residuals[:-1]))
