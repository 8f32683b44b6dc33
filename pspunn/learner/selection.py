"""Which model to use, and which others make up the front."""

from collections.abc import Sequence

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate
from pspunn.model.arrays import Floats


def choose_front(
    candidates: list[Candidate], row_weights: Floats, offered: Sequence[Candidate] = ()
) -> tuple[list[Candidate], int]:
    """Return models of rising size and falling error, and the index of the one to use.

    `offered` models can be on the front, but are never the one to use.
    """
    chosen = _choose(candidates, row_weights)
    front: list[Candidate] = []
    for each in sorted(
        [*candidates, *offered], key=lambda each: (each.model.n_exponents, each.error)
    ):
        # No larger than the chosen model and yet passed over: its low error was not believed.
        doubted = each.model.n_exponents <= chosen.model.n_exponents and each.error <= chosen.error
        tied = each.model.n_exponents == chosen.model.n_exponents
        if each is chosen or not (doubted or tied or (front and each.error >= front[-1].error)):
            front.append(each)
    return front, front.index(chosen)


def _choose(candidates: list[Candidate], row_weights: Floats) -> Candidate:
    laws = [each for each in candidates if each.is_law]
    others = [each for each in candidates if not each.is_law]
    if not others:
        return laws[-1]
    best = min(others, key=cost)
    return laws[-1] if laws and _is_as_good(laws[-1], best, row_weights) else best


def cost(candidate: Candidate) -> float:
    """Return what the choice among penalised models minimises, as a negative log-likelihood."""
    loss, error = candidate.objective.loss, max(candidate.error, 1e-300)
    total, slope = loss.evidence(error)
    if lasso := candidate.objective.penalty.lasso / loss.dispersion(error):
        total += loss.prior.strength * np.log(lasso / loss.prior.lasso) ** 2
    per_exponent = max(loss.prior.per_exponent, tuning.LEAST_GAIN * slope)
    return float(total + per_exponent * candidate.model.n_exponents)


def _is_as_good(law: Candidate, rival: Candidate, row_weights: Floats) -> bool:
    """Compare under the law's own noise, and check that plain squared error does not object."""
    noise = law.objective.loss
    rival_error = noise.row_weights @ rival.row_errors
    variance = noise.row_weights @ noise.row_errors(law.objective.constant_fit().outputs)
    allowance = min(tuning.LAW_SHARE * rival_error, tuning.LAW_SHARE_OF_VARIANCE * variance)
    if noise.row_weights @ law.row_errors > rival_error + allowance:
        return False
    excess = row_weights * (law.row_errors - rival.row_errors)
    return bool(excess.sum() <= tuning.LAW_STANDARD_ERRORS * excess.std() * np.sqrt(len(excess)))
