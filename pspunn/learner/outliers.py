"""Outliers: the suspects that a fit without them misses, and that are cheaper to code as slips."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from pspunn.arrays import Booleans
from pspunn.errors import GrossValueWarning, Message, Parameter, Row
from pspunn.formula.fitting import Fit, Observations
from pspunn.formula.tree import columns_of, evaluate
from pspunn.learner import tuning
from pspunn.learner.formulas.description import slip_cost
from pspunn.learner.suspects import (
    DEVIATIONS_PER_MEDIAN,
    Outlier,
    left_by_model,
    suspects,
)
from pspunn.learner.training import canonical_order, canonical_sign, rounding_noise

_LARGEST = 1e152  # beyond any target, and its square is finite


def of_stated(first: Fit, refit: Callable[[Observations], Fit]) -> tuple[Fit, list[Outlier]]:
    """Return the fit of a stated formula without its outliers, and those. `first` has all rows."""
    rows, used = first.observations, list(columns_of(first.tree))
    n_rows = len(rows.target)
    for found in () if first.loss.is_share else _suspects_of(first):  # a share cannot be far off
        while found and n_rows - len(found) > len(first.names):
            places = np.array([each.row for each in found])
            rest = refit(rows.take(np.delete(np.arange(n_rows), places)))
            if not rest.deviance < np.inf:
                break
            if (is_slip := _are_slips(first, rest, rows.take(places))).all():
                return rest, [Outlier(row, i if i is None else used[i]) for row, i in sorted(found)]
            found = [each for each, is_far in zip(found, is_slip, strict=True) if is_far]
    return first, []


def _suspects_of(first: Fit) -> Iterator[list[Outlier]]:
    """Yield sets of suspects. The fit may have bent to a slip, so it is not the only witness."""
    rows = first.observations
    inputs, y = rows.inputs[:, list(columns_of(first.tree))], rows.target
    # Neither the order of the rows nor the target's sign may decide what is suspect.
    signed, weights = y * canonical_sign(y), rows.row_weights
    order = np.random.default_rng(0).permutation(canonical_order(inputs, signed, weights))
    shuffled = suspects(inputs[order], signed[order], weights[order], False)
    found = left_by_model(inputs, y, first.residuals, _rounding(first))
    found += [each._replace(row=int(order[each.row])) for each in shuffled]
    yield list({each.row: each for each in found}.values())
    pinned = order[first.is_pinned[order]]
    for row in pinned[np.argsort(-np.abs(y - np.median(y))[pinned])][: tuning.PATIENCE]:
        yield [Outlier(int(row), None)]


def _are_slips(first: Fit, rest: Fit, new: Observations) -> Booleans:
    """Mark the new rows that neither noise nor the errors of the constants can explain."""
    predictions = evaluate(rest.tree, new.inputs).clip(-_LARGEST, _LARGEST)
    sizes = np.abs(rest.residuals)
    misses = np.sqrt(rest.loss.deviance(new.target, predictions) * new.row_weights)
    freedom = len(sizes) - len(rest.names)
    deviation = np.sqrt(rest.deviance / freedom) + _rounding(rest)
    # What the constants cannot make up for. Far out, only the fit to all rows shows that.
    shown = np.sqrt(max(first.deviance - rest.deviance, 0)) * (len(misses) == 1)
    left = np.fmax(misses / np.sqrt(1 + rest.leverages_of(new)), np.fmin(shown, misses))
    scores = left / deviation
    if not rest.loss.is_positive:  # the noise may grow with the value
        share = DEVIATIONS_PER_MEDIAN * np.median(sizes / (np.abs(rest.predictions) + 1e-300))
        scores = np.fmin(scores, misses / (share * np.abs(predictions)))
    # As data, a row costs the nats of Student's t. With few rows, that forgives a great deal.
    is_shorter = slip_cost(scores, len(sizes)) < (freedom + 1) / 2 * np.log1p(scores**2 / freedom)
    is_far = (scores > tuning.OUTLIER_DEVIATIONS) & (left > tuning.OUTLIER_LEAD * sizes.max())
    return is_shorter & is_far


def _rounding(best: Fit) -> float:
    written = rounding_noise(best.observations.target) * np.median(best.roots)
    return float(written + 1e-6 * np.abs(best.predictions * best.roots).max()) + 1e-300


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
