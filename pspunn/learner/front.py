"""The size-against-error front, in the user's units."""

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate
from pspunn.learner.bases import Bases
from pspunn.learner.snapping import is_polynomial, users_exponents
from pspunn.model.product import MAX_LOG_VALUE, FrontPoint, ProductNetwork


def front_point(candidate: Candidate, bases: Bases) -> FrontPoint:
    """Undo the standardisation of `candidate`, and limit its inputs and units."""
    model, objective = candidate.model, candidate.objective
    order = np.argsort(-np.abs(model.weights[:, :-1]).sum(axis=0), kind="stable")
    exponents = np.zeros((len(order), len(bases.scaling.low)))
    exponents[:, bases.varying] = users_exponents(model.exponents[order], bases.spreads)
    weights = objective.loss.in_users_terms(model.weights.T[[*order, -1]]) * candidate.sharpness
    # A shift is arbitrary, so only a polynomial in a shifted input can hold beyond the data.
    powers = exponents[:, bases.varying[bases.shifted_numbers]]
    extrapolates = candidate.is_law and is_polynomial(powers)
    if extrapolates:
        scaling, caps = bases.widened(0, tuning.LAW_REACH), np.full(len(order), MAX_LOG_VALUE)
    else:
        scaling = bases.widened(tuning.INPUT_MARGIN, 1)
        caps = np.log(
            objective.units(model.exponents[order])[:-1].max(axis=1) * tuning.UNIT_HEADROOM
        )
    shifts = exponents[:, bases.varying] @ bases.centres
    network = ProductNetwork(scaling, exponents, shifts, caps, weights[:-1], weights[-1])
    return FrontPoint(network, candidate.reported_error, extrapolates)
