"""Which model to use, and which others make up the front."""

from collections.abc import Sequence

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate
from pspunn.learner.laws.formulas import Formula


def by_cost(candidate: Candidate) -> float:
    """Return the key by which candidates are compared."""
    return candidate.cost


def choose(
    constant: Candidate, shrunk: Sequence[Candidate], plain: Sequence[Formula], law: Formula | None
) -> Candidate:
    """Return the model to use. A simpler kind wins unless the rows clearly speak against it."""
    best = min([constant, *shrunk, *plain], key=by_cost)
    textbook = min(plain, key=by_cost, default=best)
    if textbook.size <= best.size and _excess(textbook, best) <= tuning.PLAIN_STANDARD_ERRORS:
        best = textbook
    if law is not None and law.size and (law.cost < best.cost or is_as_good(law, best, constant)):
        return law
    return best


def is_as_good(law: Formula, rival: Candidate, constant: Candidate) -> bool:
    """Compare a firm law under its own noise, and check that the plain loss does not object."""
    ours, theirs, variance = (
        law.row_precisions @ each.row_errors for each in (law, rival, constant)
    )
    share = tuning.LAW_SHARE + tuning.LAW_SLACK / law.loss.row_weights.sum()
    allowance = min(share * theirs, tuning.LAW_SHARE_OF_VARIANCE * variance)
    allowance += tuning.PRECISION**2 * variance
    is_close = ours <= theirs + allowance and not law.n_weak
    return bool(is_close and _excess(law, rival) <= tuning.LAW_STANDARD_ERRORS)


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
