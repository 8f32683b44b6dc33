"""A model's uncertainty: working it out once after a fit, and tabulating it at any level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pspunn.arrays import Floats
from pspunn.export.folding import landmarks
from pspunn.learner.constraints import Constraints, reduction
from pspunn.learner.learning import Learned
from pspunn.model.factors import Equals, Plain
from pspunn.model.fitted import ProductModel
from pspunn.model.product import ProductNetwork
from pspunn.model.uncertainty import Estimate, Finding, Uncertainty
from pspunn.uncertainty.estimates import findings_of
from pspunn.uncertainty.evidence import Evidence
from pspunn.uncertainty.numbers import Parametrised
from pspunn.uncertainty.scatter import left_out_by_leverage, scatter_of

_SHRUNK = "no honest interval: they are shrunk by a penalty, and others fit as well"
_TOO_LARGE = "no honest interval: the search chose too many"
_CLASSES = "no honest interval: a classifier is shrunk by a penalty, and others fit as well"
_SWARM = "no honest interval: a swarm happened on them, and others fit as well"
_NOT_STORED = "no interval: the model's file holds none, so fit the model again"

_MOST_EXPONENTS = 60
# Rows times the numbers and inputs, for the search's own choice and for each other point.
_MOST_VALUES, _MOST_VALUES_OF_OTHERS = 1_000_000, 100_000
_FEWEST_ROWS = 1_000


def with_uncertainty(
    model: ProductModel, learned: Learned, target: Floats, constraints: Constraints
) -> ProductModel:
    """Return a learner's regression model with the uncertainty of each point of its front."""
    attempt, freedoms, found = learned.attempt, _freedoms(constraints, model), []
    loss, target = attempt.outcome.loss, target[attempt.rows]
    for point, each in enumerate(attempt.outcome.front):
        network = each.network
        rows = Evidence(attempt.inputs, target, loss.row_weights, loss.groups, each.left_out)
        scatter = scatter_of(rows, model.loss, network.n_exponents)
        if each.is_shrunk and not _is_power_law(network):
            found.append(Uncertainty(scatter, note=_SHRUNK))
        elif network.n_exponents > _MOST_EXPONENTS:
            found.append(Uncertainty(scatter, note=_TOO_LARGE))
        else:
            values = _MOST_VALUES if point == model.selected else _MOST_VALUES_OF_OTHERS
            rows = rows.at_most(
                max(values // (network.n_exponents + network.n_inputs), _FEWEST_ROWS)
            )
            found.append(
                Uncertainty(scatter, findings_of(model.select(point), rows, scatter, freedoms))
            )
    return replace(model, uncertainties=tuple(found))


def uncertainty_of_swarm(network: ProductNetwork, inputs: Floats, target: Floats) -> Uncertainty:
    """Return the uncertainty of a network that PSPUNN fitted to these rows."""
    rows = left_out_by_leverage(network, inputs, target)
    return Uncertainty(scatter_of(rows, "squared", network.n_hidden), note=_SWARM)


def _freedoms(constraints: Constraints, model: ProductModel) -> Floats | None:
    """Return the products of inputs by which a term may change, or None if any may."""
    if not constraints.names():
        return None
    reduced = reduction(constraints.without_directions(), model.encoding)
    if reduced.lacks_unit:  # the rows chose the exponents that the units left open
        reduced = reduction(Constraints(constraints.fixed), model.encoding)
    return reduced.products if reduced.is_tied.any() else None


def _is_power_law(network: ProductNetwork) -> bool:
    """Tell whether it is one product of powers, which least squares can fit with no penalty."""
    is_plain = all(isinstance(factor, Plain | Equals) for factor in network.used_factors())
    return network.n_hidden == 1 and is_plain


def summary_of(model: ProductModel, level: float) -> pd.DataFrame:
    """Return a row for each number of the formula, with its interval or the reason for none."""
    uncertainty = model.uncertainty
    findings = uncertainty.findings if uncertainty else ()
    if not findings:
        note = uncertainty.note if uncertainty else _CLASSES if model.labels else _NOT_STORED
        numbers = Parametrised(model, landmarks(model)).numbers
        findings = tuple(Finding(n, None, None, note if model.front else _SWARM) for n in numbers)
    rows = [
        (
            *(number.term, number.input, number.value, *_interval(held or free, level)),
            *(number.kind, number.within, free.centre if free else np.nan),
            *(*_interval(free, level), note),
        )
        for number, held, free, note in findings
    ]
    columns = "term input estimate low high kind within free_estimate free_low free_high note"
    return pd.DataFrame(rows, columns=columns.split())


def _interval(estimate: Estimate | None, level: float) -> Sequence[float]:
    if estimate is None:
        return np.nan, np.nan
    centre, error, degrees, is_log, choices = estimate
    tail = (1 - level) / 2
    reach, chance = -error * stdtrit(degrees, [tail, tail / choices])
    with np.errstate(all="ignore"):
        size = np.log(abs(centre)) if is_log else centre
        ends = np.array([size - reach, size + reach])
        if abs(size) < chance:  # the largest of so many numbers with no effect can be this large
            ends = np.array([min(ends[0], 0), max(ends[1], 0)])
        return sorted(np.sign(centre) * np.exp(ends) if is_log else ends)
