"""Which model to use, and which others make up the front."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pspunn.learner.assessment import Candidate
from pspunn.learner.losses import SquaredLoss
from pspunn.model.arrays import Floats


class _Prior(NamedTuple):
    """Steadies the choice where rows are few. It fades beside the errors as rows are added.

    Attributes
    ----------
    lasso, strength : float
        A log-normal prior on the penalty, which for numbers is in units of the noise's variance.
    per_exponent : float
        Leave-one-out takes the choice of exponents as given, so it flatters large models.
    """

    lasso: float
    strength: float
    per_exponent: float


_FOR_CLASSES = _Prior(lasso=6.0, strength=1.2, per_exponent=0.03)
_FOR_NUMBERS = _Prior(lasso=20.0, strength=4.0, per_exponent=0.2)
# However many rows there are, an exponent must lower the error by this share.
_LEAST_GAIN = 5e-4
# A law is preferred unless its error is larger by this share, by this share of the target's
# variance, or by this many standard errors.
_LAW_SHARE = 0.05
_LAW_SHARE_OF_VARIANCE = 0.005
_LAW_STANDARD_ERRORS = 3.0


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
    n_rows = candidate.objective.loss.row_weights.sum()
    lasso, error = candidate.objective.lasso, max(candidate.error, 1e-300)
    if isinstance(candidate.objective.loss, SquaredLoss):
        prior, total, lasso = _FOR_NUMBERS, n_rows / 2 * np.log(error), lasso / error
        scale = n_rows / 2
    else:
        prior, total = _FOR_CLASSES, n_rows * error
        scale = total
    if lasso:
        total += prior.strength * np.log(lasso / prior.lasso) ** 2
    return float(total + max(prior.per_exponent, _LEAST_GAIN * scale) * candidate.model.n_exponents)


def _is_as_good(law: Candidate, rival: Candidate, row_weights: Floats) -> bool:
    """Compare under the law's own noise, and check that plain squared error does not object."""
    noise = law.objective.loss
    rival_error = noise.row_weights @ rival.row_errors
    variance = noise.row_weights @ noise.row_errors(law.objective.constant_fit().outputs)
    allowance = min(_LAW_SHARE * rival_error, _LAW_SHARE_OF_VARIANCE * variance)
    if noise.row_weights @ law.row_errors > rival_error + allowance:
        return False
    excess = row_weights * (law.row_errors - rival.row_errors)
    return bool(excess.sum() <= _LAW_STANDARD_ERRORS * excess.std() * np.sqrt(len(excess)))
