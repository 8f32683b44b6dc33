"""Which model to use, and which others make up the front."""

from collections.abc import Sequence

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, Shrunk
from pspunn.learner.laws.formulas import Formula


def best_shrunk(candidates: Sequence[Shrunk]) -> Shrunk:
    """Return the best model of a path."""
    return min(candidates, key=lambda each: each.path_cost)


def choose(
    constant: Shrunk, shrunk: Sequence[Shrunk], plain: Sequence[Formula], law: Formula | None
) -> Candidate:
    """Return the model to use."""
    best = min([best_shrunk([constant, *shrunk]), *plain], key=lambda each: each.cost)
    if law is not None and law.size:
        is_tidier = isinstance(best, Formula) and not best.is_shrunk and law.has_inputs_of(best)
        if is_tidier or law.cost < best.cost or _is_close(law, best, constant):
            best = law
    if constant.loss.as_numbers():
        # The best of many inputs explains a little of any noise.
        chance = tuning.CHANCE_GAIN + np.log(max(len(constant.bases.varying), 1))
        gain = constant.loss.evidence(constant.error)[0] - best.loss.evidence(best.error)[0]
        best = best if gain > chance else constant
    return best


def _is_close(law: Formula, rival: Candidate, constant: Candidate) -> bool:
    """Compare a firm law under its own noise, and check that the plain loss does not object."""
    ours, theirs, whole = (law.row_precisions @ each.row_errors for each in (law, rival, constant))
    theirs += tuning.PRECISION**2 * whole
    n_rows = law.loss.row_weights.sum()
    share = min(
        tuning.LAW_SHARE + tuning.LAW_SLACK / n_rows, tuning.LAW_SHARE_OF_VARIANCE * whole / theirs
    )
    lead = n_rows / 2 * (np.log(theirs / (ours + 1e-300)) + share)
    lead += law.loss.prior.per_exponent * (rival.size - law.size)
    is_close = lead > law.charge and not law.n_weak
    return bool(is_close and _excess(law, rival) <= tuning.LAW_STANDARD_ERRORS)


def is_beaten(law: Formula, rivals: Sequence[Candidate]) -> bool:
    """Tell whether some other model predicts left-out rows clearly better than `law`."""
    best = min(rivals, key=lambda each: each.cost)
    ours, theirs = (np.average(each.row_errors, weights=law.row_precisions) for each in (law, best))
    share = tuning.LAW_SHARE + tuning.LAW_SLACK / law.loss.row_weights.sum()
    return bool(ours > (1 + share) * theirs + tuning.PRECISION**2)


def _excess(candidate: Candidate, rival: Candidate) -> float:
    """Return by how many standard errors the candidate's error exceeds the rival's."""
    loss = candidate.loss
    excess = loss.row_weights * (candidate.row_errors - rival.row_errors)
    if loss.groups is not None:
        excess = np.bincount(loss.groups, excess)[np.unique(loss.groups)].astype(float)
    return float(excess.sum() / (excess.std() * np.sqrt(len(excess)) + tuning.PRECISION**2))


def front_of(chosen: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return models of rising size and falling error, from the constant, with `chosen`."""
    front: list[Candidate] = []
    for each in sorted({chosen, *candidates}, key=lambda each: (each.size, each.error, each.cost)):
        # No larger than the chosen model and yet passed over: its low error was not believed.
        doubted = 0 < each.size <= chosen.size and each.error <= chosen.error
        tied = each.size == chosen.size
        is_worse = bool(front) and (each.error >= front[-1].error or each.size == front[-1].size)
        if each is chosen or not (doubted or tied or is_worse):
            front.append(each)
    return front
