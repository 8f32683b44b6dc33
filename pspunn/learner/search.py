"""The whole search, from inputs to the front."""

from collections.abc import Iterator
from itertools import chain

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, assess
from pspunn.learner.bases import Bases
from pspunn.learner.budget import Budget, Progress
from pspunn.learner.front import FrontPoint, front_point
from pspunn.learner.laws import MOST_TERMS, LawSearch
from pspunn.learner.losses import Loss
from pspunn.learner.objective import Objective
from pspunn.learner.path import follow_path
from pspunn.learner.sampling import refit, subsample
from pspunn.learner.selection import choose_front
from pspunn.learner.snapping import abridged, snapped
from pspunn.model.arrays import Floats

_SEARCH_STEPS = tuning.STAGES + tuning.STAGES_BACK + MOST_TERMS
_STEPS = _SEARCH_STEPS + 10


def search(
    inputs: Floats, loss: Loss, budget: Budget, progress: Progress
) -> tuple[tuple[FrontPoint, ...], int]:
    """Return the front, from small to large, and the index of the point to use."""
    bases, logs = Bases.fit(inputs)
    data = Objective(logs, loss)
    sample = subsample(data, budget.rng)
    found = []
    if len(logs) and not loss.is_constant():
        for candidate in chain(_laws(sample, bases, budget), follow_path(sample, budget)):
            found.append(candidate)
            step = min(len(found), _SEARCH_STEPS)
            progress(step, _STEPS, f"found {_describe(candidate)}")

    if found:
        found, _ = choose_front(found, sample.loss.row_weights)
    finished = [assess(data, data.constant_fit())]
    for done, candidate in enumerate(found):
        if sample is not data:
            candidate = refit(candidate, data, budget)
        if not candidate.is_law and not budget.expired:
            candidate = snapped(candidate, bases.spreads)
        finished.append(candidate)
        step = _SEARCH_STEPS + (_STEPS - _SEARCH_STEPS) * done // len(found)
        progress(step, _STEPS, f"finished {_describe(candidate)}")

    offered = [] if budget.expired or not found else list(abridged(finished[1]))
    front, selected = choose_front(finished, loss.row_weights, offered)
    progress(_STEPS, _STEPS, f"selected {_describe(front[selected])}")
    return tuple(front_point(candidate, bases) for candidate in front), selected


def _laws(data: Objective, bases: Bases, budget: Budget) -> Iterator[Candidate]:
    if data.loss.is_quadratic:
        for law in LawSearch(data.logs, data.loss, bases.spreads, budget.halved()).laws():
            yield assess(law.objective, law.fit, law.free, data.loss.row_weights)


def _describe(candidate: Candidate) -> str:
    model = candidate.model
    return (
        f"units: {len(model.exponents)}, exponents: {model.n_exponents}, "
        f"error: {candidate.reported_error:.4g}"
    )
