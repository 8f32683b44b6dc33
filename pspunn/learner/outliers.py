"""Outliers: the suspects that a fit without them misses, and that are cheaper to code as slips."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from pspunn.errors import GrossValueWarning, Message, Parameter, Row
from pspunn.formula.fitting import Fit, Observations
from pspunn.formula.tree import columns_of
from pspunn.learner import tuning
from pspunn.learner.slips import least_noise, slip_cost, trial
from pspunn.learner.suspects import Outlier, left_by_model, suspects
from pspunn.learner.training import canonical_order, canonical_sign


def of_stated(first: Fit, refit: Callable[[Observations], Fit]) -> tuple[Fit, list[Outlier]]:
    """Return the fit of a stated formula without its outliers, and those. `first` has all rows."""
    rows, verdicts = first.observations, []

    @cache
    def without(*found: int) -> Fit | None:
        if not found or len(rows.target) - len(found) <= len(first.names):
            return None
        rest = refit(rows.take(np.delete(np.arange(len(rows.target)), found)))
        return rest if rest.deviance < np.inf else None

    for found in () if first.loss.is_share else _suspects_of(first):  # a share cannot be far off
        if rest := without(*(each.row for each in found)):  # one slip may have hidden another
            places = np.delete(np.arange(len(rows.target)), [each.row for each in found])
            found += [Outlier(int(places[row]), None) for row, _ in _left_by(rest)]
        while rest := without(*(each.row for each in found)):
            slips, nats = _slips(first, rest, found)
            if len(slips) == len(found):
                verdicts.append((nats, rest, sorted(slips)))
                break
            found = [each for each in found if each.row in dict(slips)]
    return min(verdicts, key=lambda each: each[0], default=(0, first, []))[1:]


def _left_by(best: Fit) -> list[Outlier]:
    inputs = best.observations.inputs[:, list(columns_of(best.tree))]
    return left_by_model(inputs, best.residuals, least_noise(best))


def _suspects_of(first: Fit) -> Iterator[list[Outlier]]:
    """Yield sets of suspects. The fit may have bent to a slip, so it is not the only witness."""
    rows, used = first.observations, columns_of(first.tree)
    inputs, y = rows.inputs[:, list(used)], rows.target
    # Neither the order of the rows nor the target's sign may decide what is suspect.
    signed, weights = y * canonical_sign(y), rows.row_weights
    order = np.random.default_rng(0).permutation(canonical_order(inputs, signed, weights))
    shuffled = suspects(inputs[order], signed[order], weights[order], False)
    found = _left_by(first)
    found += [Outlier(int(order[row]), i if i is None else used[i]) for row, i in shuffled]
    yield list({each.row: each for each in found}.values())
    # A row's hold on the fit: its leverage, and its share of the squared residuals. Without a row
    # whose hold is 1, the others would be fitted exactly.
    squares = np.square(first.residuals)
    holds = np.square(first.basis).sum(axis=1) + squares / (squares.sum() or 1)
    ranked = order[np.argsort(-holds[order], kind="stable")][: tuning.BEAM]
    for row in ranked[1 - holds[ranked] < tuning.OUTLIER_LEAD**-2]:
        yield [Outlier(int(row), None)]


def _slips(first: Fit, rest: Fit, found: list[Outlier]) -> tuple[list[Outlier], float]:
    """Return the suspects that `rest` cannot explain, and the nats of all rows if they all are."""
    new, n_rest = first.observations.take(np.array([each.row for each in found])), len(rest.roots)
    tried = trial(rest, new, first)
    costs = slip_cost(tried.slipped, n_rest)
    slips = [
        Outlier(row, tried.inputs[place] if named is None else named)
        for place, (row, named) in enumerate(found)
        if tried.is_far[place] and costs[place] < tried.honest[place]
    ]
    return slips, tried.others + float(costs.sum())


def as_table(values: Sequence[tuple[int, str, float]]) -> pd.DataFrame:
    """Return outliers as an estimator's `gross_values_` gives them."""
    return pd.DataFrame(list(values), columns=["row", "column", "value"])


def outlier_warning(values: Sequence[tuple[int, str, float]], index: pd.Index) -> Warning:
    """Say that rows were left out for these values, each given as (position, column, value)."""
    named = [
        Message("; " if place else "", f"{value:g} in {name!r} at ", Row(row, index[row]))
        for place, (row, name, value) in enumerate(values[:3])
    ]
    more = f"; and {len(values) - 3} more" if len(values) > 3 else ""
    return GrossValueWarning(
        Message(
            f"Left out {len(values)} row(s) with an outlier, far from what the others suggest: ",
            *named,
            f"{more}. Correct them, or pass ",
            Parameter("gross_values", "keep"),
            " to count them.",
        )
    )
