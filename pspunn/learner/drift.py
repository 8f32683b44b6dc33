"""The description length of a model whose residuals follow each other in time.

A drift can pass for any effect that changes as slowly as it does, such as that of a random walk,
and it swamps a small effect that changes from row to row. Both are mended if a residual costs only
what the earlier ones did not foretell (Cochrane and Orcutt, 1949).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, islice, product

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from pspunn.arrays import Floats, Integers
from pspunn.formula import drifting
from pspunn.formula.fitting import Fit, fit, linearised
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import (
    Column,
    Constant,
    Node,
    Product,
    Sum,
    add,
    children,
    columns_of,
    constants_of,
    multiply,
    terms_of,
    with_children,
)
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.formulas.description import (
    LEAST_CONSTANT,
    USUAL_CONSTANT,
    constant_sizes,
    form_cost,
    precision_cost,
)
from pspunn.learner.formulas.search import Proposal
from pspunn.learner.selection import Candidate, Scorer


class Drift:
    """The order in time of some rows.

    Parameters
    ----------
    times, positions : ndarray of shape (n_rows,)
        Each row's place by the clock, and in the user's table.

    Notes
    -----
    Rows of one time may share a drift. Or each is of a series with a drift of its own, and the
    table lists them in the same order each time, or one whole series after another.
    """

    def __init__(self, times: Integers, positions: Integers) -> None:
        self._ticks = np.unique(times, return_inverse=True)[1]
        series = pd.Series(positions).groupby(times).rank().to_numpy(np.intp)
        self._orders = [(np.lexsort((series, times)), np.zeros_like(series))]
        if series.max() > 1:
            steps = np.diff(times[np.argsort(positions)], prepend=0)
            stacked = np.cumsum(steps * np.sign(steps).sum() <= 0)[positions.argsort().argsort()]
            self._orders += [(np.lexsort((times, each)), each) for each in (series, stacked)]

    def shows_in(self, candidate: Candidate, scorer: Scorer) -> bool:
        """Tell whether a model's residuals drift in blocks that are held out, where none can hide.

        If not, it stands, however well the target's own past would foretell the target.
        """
        with_drift, independent = self._held_out_lengths(candidate, scorer)
        # A few wild predictions would swamp any drift.
        return with_drift + LEAST_CONSTANT < independent or not scorer.beats_mean(candidate.error)

    def _held_out_lengths(self, candidate: Candidate, scorer: Scorer) -> tuple[float, float]:
        """Return the nats of a model's held-out residuals if they drift, and if they do not."""
        assert candidate.held_out is not None
        target, roots = linearised(scorer.observations, LOSSES[scorer.loss], candidate.held_out)
        if not np.isfinite(residuals := (target - candidate.held_out) * roots).all():
            return np.inf, np.inf
        left, _, nats = self._surprises(residuals, roots[:, None], roots)
        return scorer.whitened_length(left, nats, 1), scorer.whitened_length(residuals, 0.0, 1)

    def judged(self, candidate: Candidate, scorer: Scorer) -> Candidate:
        """Give a regularised model or a constant its length under the drift."""
        rows, loss = scorer.observations, candidate.loss
        if candidate.size and not candidate.is_regularised:
            return candidate
        if not candidate.is_regularised:
            length = self.length(fit(candidate.formula.tree, rows, loss, steps=0), 0.0, scorer)
            return replace(candidate, length=length)
        assert candidate.held_out is not None
        model = candidate.length - scorer.length(scorer.deviances(candidate.held_out), 0, 0.0)
        # Held-out errors pay for its exponents, but a drift would excuse their smooth part.
        length = self._held_out_lengths(candidate, scorer)[0] + model + candidate.size
        return replace(candidate, length=np.inf if np.isnan(length) else length)

    def length(self, best: Fit, form: float, scorer: Scorer) -> float:
        """Return the nats of a formula and of the rows."""
        sizes = constant_sizes(best.tree, best.observations.inputs)
        effects = best.jacobian * [sizes[name] for name in best.names]
        signal = (best.predictions - best.predictions.mean()) * best.roots
        if not (np.isfinite(effects).all() and best.deviance < np.inf):
            return np.inf
        left, more, nats = self._surprises(best.residuals, best.basis, signal, *effects.T)
        noise = np.hypot.reduce(left) / np.sqrt(len(left)) + 1e-300
        cost = precision_cost(more[1:] / noise, float(np.hypot.reduce(more[0]) / noise))
        return scorer.whitened_length(left, nats, len(best.names)) + cost + form

    def stepwise(
        self,
        proposals: Sequence[Proposal],
        judged: Callable[[Proposal], tuple[Candidate, Fit] | None],
        columns: Sequence[Floats],
        budget: Budget,
    ) -> Candidate | None:
        """Step to neighbours while that pays, from the best proposal and from a constant.

        The search that made the proposals took the residuals as independent.
        """

        @cache
        def length(proposal: Proposal) -> float:
            return found[0].length if (found := judged(proposal)) else np.inf

        ends = [min(proposals, key=length), Proposal(Constant("c1"), proposals[0].loss, 0.0, 0.0)]
        for place, here in enumerate(ends if columns else ()):
            while not budget.expired and (found := judged(here)):
                ranked = np.argsort(-self._gains(found[1], columns), kind="stable").tolist()
                best = min([here, *_neighbours(here, ranked)], key=length)
                if best is here:
                    break
                ends[place] = here = best
        return found[0] if (found := judged(min(ends, key=length))) else None

    def _gains(self, best: Fit, columns: Sequence[Floats]) -> Floats:
        """Return the squares that a term in each column would remove, by a score test."""
        centred = ((each - each.mean()) * best.roots for each in columns)
        left, more, _ = self._surprises(best.residuals, best.basis, *best.basis.T, *centred)
        own, added = np.linalg.qr(more[: -len(columns)].T)[0], more[-len(columns) :]
        added = added - added @ own @ own.T
        return np.nan_to_num(np.square(added @ left / np.hypot.reduce(added, axis=1)))

    def _surprises(
        self, residuals: Floats, basis: Floats, *more: Floats
    ) -> tuple[Floats, Floats, float]:
        """Whiten under the likeliest drift, once the constants have moved along `basis` to suit it.

        Return the residuals, the rows of `more`, and the nats of the drift: the log-determinant of
        the covariance's root, and what it costs to say which model holds.
        """
        both = np.column_stack([basis, residuals / (np.abs(residuals).max() or 1.0)])
        models = list(product(self._orders, drifting.drift_models(max(self._ticks.max(), 1))))
        likelihoods = []
        for (order, series), model in models:
            found = self._whitened(both, order[drifting.runs(len(order))], series, *model)
            likelihoods.append(drifting.restricted_likelihood(*found)[0])
        (order, series), model = models[int(np.argmax(likelihoods))]
        whole = np.column_stack([residuals, basis, *more])
        values, nats = self._whitened(whole, order, series, *model)
        nats += max(likelihoods) - logsumexp(likelihoods) + np.log(len(models))
        left, own, rest = np.hsplit(values, [1, 1 + basis.shape[1]])
        own = np.linalg.qr(own)[0]
        return (left - own @ (own.T @ left))[:, 0], rest.T, nats

    def _whitened(
        self, values: Floats, rows: Integers, series: Integers, memory: float, white: float
    ) -> tuple[Floats, float]:
        links = np.exp(-np.abs(np.diff(self._ticks[rows])) / memory) * (np.diff(series[rows]) == 0)
        return drifting.whitened(values[rows], links, white)


def _neighbours(proposal: Proposal, ranked: list[int]) -> Iterator[Proposal]:
    """Yield a formula without each column, with one of the first few others, or less curved."""
    tree, used = proposal.tree, columns_of(proposal.tree)
    names = (name for k in count(1) if (name := f"c{k}") not in constants_of(tree))
    slope, level = map(Constant, islice(names, 2))

    def changed(new: Node, form: float) -> Proposal:
        cost = form + USUAL_CONSTANT * len(constants_of(new))
        return proposal._replace(tree=new, form_cost=form, cost=cost)

    others = [index for index in ranked if index not in used][: tuning.BEAM]
    trees = [_without(tree, index) for index in used]
    for each in trees + [add(multiply(slope, Column(index)), tree) for index in others]:
        more = form_cost(each, len(ranked)) - form_cost(tree, len(ranked))
        yield changed(each, max(proposal.form_cost + more, 0.0))
    terms = [term for term in terms_of(tree) if columns_of(term)]
    for term in terms:  # a drift bends a trend
        if len(read := columns_of(term)) == 1 and len(constants_of(term)) > 1:
            rest = (each for each in terms if each is not term)
            yield changed(add(multiply(slope, Column(*read)), *rest, level), proposal.form_cost)


def _without(tree: Node, index: int) -> Node:
    """Return `tree` without the terms and factors that read only one column."""
    parts = children(tree)
    if type(tree) in (Sum, Product):
        parts = tuple(each for each in parts if columns_of(each) != [index])
    return with_children(tree, [_without(each, index) for each in parts]) if parts else tree
