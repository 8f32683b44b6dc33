"""The whole search, from inputs to the front."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, Shrunk, assess
from pspunn.learner.bases import Bases
from pspunn.learner.budget import Budget, Progress
from pspunn.learner.front import form_network, shrunk_network
from pspunn.learner.laws.checks import doubt
from pspunn.learner.laws.form import Columns
from pspunn.learner.laws.formulas import Formula, assess_form, plain_fits, shorter
from pspunn.learner.laws.sample import Law, Sample, by_score
from pspunn.learner.laws.search import as_curve_fits, best_by_size, find_laws, with_constants
from pspunn.learner.losses import Loss
from pspunn.learner.objective import Objective, Penalty
from pspunn.learner.path import follow_path
from pspunn.learner.sampling import design_effect, draw
from pspunn.learner.selection import best_shrunk, choose, front_of, is_beaten
from pspunn.learner.snapping import abridged, snapped
from pspunn.learner.solver import refine
from pspunn.model.product import ProductNetwork

_STEPS = 3 * tuning.STAGES  # about the most that a search reports


class Found(NamedTuple):
    """A model of the front.

    Attributes
    ----------
    left_out : ndarray of shape (n_rows,)
        A regressor's prediction of each row, had the row and its group been left out.
    row_errors : ndarray of shape (n_rows,)
    loss : float
        The loss of those predictions, as users know it.
    is_shrunk : bool
        Whether a penalty has pulled its numbers towards zero by more than they are uncertain.
    """

    network: ProductNetwork
    left_out: Floats
    row_errors: Floats
    loss: float
    extrapolates: bool
    is_shrunk: bool


class Outcome(NamedTuple):
    """The front from small to large, the point to use, and the loss that was chosen."""

    front: list[Found]
    selected: int
    loss: Loss
    is_capped: bool


@dataclass
class _Contest:
    """The candidates under one loss, on the rows that are searched."""

    constant: Shrunk
    sample: Sample | None = None
    shrunk: list[Shrunk] = field(default_factory=list)
    plain: list[Formula] = field(default_factory=list)
    law: Formula | None = None

    def winner(self) -> Candidate:
        return choose(self.constant, self.shrunk, self.plain, self.law)

    def withdraw(self, formula: Candidate) -> None:
        self.plain = [each for each in self.plain if each is not formula]
        self.law = None if self.law is formula else self.law

    def offer(self, path: list[Shrunk]) -> None:
        """Admit models that are harder to read, if the best of them pays for that."""
        best, before = best_shrunk(path or [self.constant]), self.winner()
        if best.cost < before.cost and best.error < (1 - tuning.KINK_GAIN) * before.error:
            self.shrunk += path

    def misfit(self) -> float:
        """Return the winner's negative log-likelihood of left-out rows, to compare losses by."""
        winner = self.winner()
        numbers = winner.loss.as_numbers()
        stretch = numbers.log_stretch() if numbers else 0.0
        if winner.loss.has_log_link:  # people expect a mean, above all of a constant
            stretch += tuning.LOG_LINK_ROW_CHARGE * winner.loss.row_weights.sum()
            stretch += tuning.LOG_LINK_CHARGE if winner.size else np.inf
        return winner.loss.evidence(max(winner.error, tuning.PRECISION**2))[0] + stretch


class Search:
    """Fits one table under the best of some losses.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    is_test, may_bend : ndarray of shape (n_inputs,)
        Mark the tests for a category or a gap, and the inputs that can take a bend.
    directions : ndarray of shape (n_inputs,)
        1 or -1 where the prediction must rise or fall with the input, and 0 elsewhere.
    losses : sequence of Loss
        Of one target, with the same weights and groups.
    """

    def __init__(
        self,
        inputs: Floats,
        is_test: Booleans,
        may_bend: Booleans,
        directions: Floats,
        losses: Sequence[Loss],
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.inputs, self.may_bend, self.directions = inputs, may_bend, directions
        self.budget, self.progress, self.steps = budget, progress, 0
        self.bases, self.logs = Bases.fit(inputs, is_test, losses[0].groups)
        weights = losses[0].row_weights / design_effect(self.logs, losses[0])
        self.losses = [replace(loss, row_weights=weights) for loss in losses]
        self.rows, self.row_weights = draw(self.losses[0], tuning.SEARCH_ROWS, budget.rng)
        self.is_sampled = len(self.rows) < len(inputs)
        self.columns: Columns | None = None
        if losses[0].as_numbers() and len(self.logs):
            self.columns = Columns.of(self.bases, self.logs, inputs, may_bend, budget.has_factors)

    def run(self, floor: float) -> Outcome:
        """Return the front. No model but a law that extrapolates predicts less than `floor`."""
        is_idle = not len(self.logs) or self.losses[0].is_constant()
        law_rows = None if is_idle else self._law_rows()
        laws = find_laws(law_rows) if law_rows else []
        is_sound = False
        if law_rows and laws[0].form.n_exponents:
            tidy = with_constants(law_rows, laws)
            is_sound = not doubt(law_rows, tidy[0], tidy[1:])
            # In a rough curve fit, a constant is near 1 or pi only by chance.
            laws = tidy if is_sound or law_rows.unexplained(laws[0]) < tuning.PRECISE else laws
            laws = laws if is_sound else as_curve_fits(law_rows, laws)
            self._report(f"found a formula with {laws[0].form.n_exponents} exponents")
        contests = [self._contest(loss, laws, is_idle) for loss in self._likely_losses(laws)]
        contest = min(contests, key=_Contest.misfit)
        loss = next(loss for loss in self.losses if type(loss) is type(contest.constant.loss))
        chosen, final = self._decide(contest, loss)

        rivals, law = [contest.constant, *contest.shrunk, *contest.plain], contest.law
        is_law = law is not None and chosen is law and not law.n_weak and not is_beaten(law, rivals)
        extrapolates = is_law and is_sound
        front = front_of(chosen, [*rivals, *self._short_versions(contest, law_rows, laws)])
        others = (self._finished(each, loss) for each in front if each is not chosen)
        chosen, front = final, front_of(final, list(filter(None, others)))
        self.progress(_STEPS, _STEPS, f"selected {_describe(chosen)}")
        points = [self._found(each, floor, extrapolates and each is chosen) for each in front]
        is_capped = not is_law and chosen.size >= tuning.CAPPED_SHARE * self.budget.max_exponents
        return Outcome(points, front.index(chosen), loss, is_capped)

    def _law_rows(self) -> Sample | None:
        if self.columns is None:
            return None
        rows, weights = draw(self.losses[0], tuning.LAW_ROWS, self.budget.rng)
        order = self.budget.rng.permutation(len(rows))
        losses = [loss.subset(rows[order], weights[order]) for loss in self.losses]
        return self._sample(self.columns.take(rows[order]), losses, self.budget.halved())

    def _sample(self, columns: Columns, losses: Iterable[Loss], budget: Budget) -> Sample:
        numbers = tuple(number for loss in losses if (number := loss.as_numbers()))
        return Sample(columns, numbers, budget, self.directions[self.bases.varying])

    def _likely_losses(self, laws: list[Law]) -> list[Loss]:
        """Return the losses worth a search. A law that leaves almost nothing shows the noise."""
        if len(self.losses) > 1 and laws:
            constant = next((law for law in laws if not law.form.n_exponents), laws[0])
            gain = (constant.score - laws[0].score) / len(laws[0].noise.roots)
            if np.exp(-gain) < tuning.PRECISION:  # no noise, so the mean is the median
                return self.losses[:1]
            if np.exp(-gain) < tuning.EXACT and laws[0].noise.is_log:
                return [loss for loss in self.losses if loss.has_log_link]
        return self.losses

    def _contest(self, loss: Loss, laws: list[Law], is_idle: bool) -> _Contest:
        loss = loss.subset(self.rows, self.row_weights)
        logs = self.logs.take(self.rows, axis=1) if self.is_sampled else self.logs
        data = self._objective(self.bases, logs, loss)
        contest = _Contest(assess(data, data.constant_fit(), self.bases))
        if is_idle:
            return contest
        if self.columns is not None:
            contest.sample = self._sample(self.columns.take(self.rows), [loss], self.budget)
            contest.plain = list(plain_fits(contest.sample, contest.constant.error))
            contest.law = assess_form(contest.sample, laws[0].form)
        # Under a log link a unit is a factor exp(u), which has to beat the plain power law.
        is_optional = loss.has_log_link and self.budget.has_factors
        budget = replace(self.budget, has_factors=False) if is_optional else self.budget
        contest.shrunk = self._allowed(follow_path(data, self.bases, budget))
        if is_optional and not self._is_settled(contest):
            contest.offer(self._allowed(follow_path(data, self.bases, self.budget)))
        return contest

    def _objective(self, bases: Bases, logs: Floats, loss: Loss) -> Objective:
        directions = self.directions[bases.varying] if self.directions.any() else None
        return Objective(logs, loss, Penalty(directions=directions))

    def _allowed(self, path: Iterable[Shrunk]) -> list[Shrunk]:
        found = []
        for candidate in path:
            self._report(f"found {_describe(candidate)}")
            has_bias = not candidate.loss.has_log_link
            found += [candidate] * self.budget.holds(candidate.n_units, candidate.size, has_bias)
        return found

    def _decide(self, contest: _Contest, loss: Loss) -> tuple[Candidate, Candidate]:
        """Return the winner, and its fit to all rows.

        A row beyond the sample can leave a formula undefined, or bend it away from the others.
        It is then no law, and the runner-up gets a turn.
        """
        tried, may_bend = [], self.budget.has_factors and bool(contest.shrunk)
        while True:
            if may_bend and not self._is_settled(contest):
                self._try_kinks(contest)
                may_bend = False
            if final := self._finished(chosen := contest.winner(), loss):
                tried.append((chosen, final))
                if isinstance(chosen, Shrunk) or not self._is_bent(chosen, final):
                    return min(tried, key=lambda pair: pair[1].error)
            contest.withdraw(chosen)

    def _is_bent(self, chosen: Candidate, final: Candidate) -> bool:
        error = np.average(final.row_errors[self.rows], weights=self.row_weights)
        return bool(error > tuning.BENT * chosen.error + tuning.PRECISION**2)

    def _is_settled(self, contest: _Contest) -> bool:
        """Tell whether factors would take too long, or a law is too far ahead for them to help."""
        law, best = contest.law, best_shrunk([contest.constant, *contest.shrunk])
        precise = tuning.PRECISE * contest.constant.error
        is_ahead = law is not None and not law.n_weak and law.error < min(best.error, precise)
        is_slow = best.model.weights.size > tuning.MOST_WEIGHTS_FOR_KINKS
        # Few factors can be proved to keep a direction, so bends may have to do their work.
        return self.budget.expired or is_slow or (is_ahead and not self.directions.any())

    def _try_kinks(self, contest: _Contest) -> None:
        """Go on from the best smooth model with bends on offer, and keep them if they pay."""
        smooth, inputs = best_shrunk(contest.shrunk), self.inputs[self.rows]
        use = np.abs(smooth.model.exponents).sum(axis=0)
        rows = np.argsort(-use, kind="stable")
        rows = rows[self.may_bend[self.bases.varying[rows]]][: tuning.MOST_KINKED]
        bases = self.bases.with_kinks(inputs, rows, self.directions)
        if len(bases.varying) == len(self.bases.varying):
            return
        data = self._objective(bases, bases.standardised(inputs), smooth.loss)
        contest.offer(self._allowed(follow_path(data, bases, self.budget, start=smooth)))

    def _short_versions(
        self, contest: _Contest, law_rows: Sample | None, laws: list[Law]
    ) -> list[Candidate]:
        """Return small models for the front, which are never selected."""
        if self.budget.expired:
            return []
        smallest = min(contest.shrunk, key=lambda each: each.size, default=None)
        short: list[Candidate] = list(abridged(smallest)) if smallest else []
        if law_rows is not None and contest.sample is not None:
            few = law_rows.take(np.arange(min(len(law_rows), tuning.SCAN_ROWS)))
            few = replace(
                few,
                budget=self.budget,
                losses=tuple(
                    loss for loss in few.losses if type(loss) is type(contest.constant.loss)
                ),
            )
            known = [few.judged(law.form) for law in best_by_size(laws)]
            known = sorted((law for law in known if np.isfinite(law.score)), key=by_score)
            known += [law for start in known[:1] for law in shorter(few, start)]
            for law in best_by_size(sorted(known, key=by_score)):
                if law.form.n_exponents:
                    short += filter(None, [assess_form(contest.sample, law.form)])
        return short

    def _finished(self, candidate: Candidate, loss: Loss) -> Candidate | None:
        """Refit on all rows what was found on a sample, and snap a shrunk model's exponents.

        A formula can turn out to be undefined on a row beyond the sample.
        """
        if isinstance(candidate, Shrunk):
            if self.is_sampled:
                candidate = self._refitted(candidate, loss)
            return candidate if self.budget.expired or not candidate.size else snapped(candidate)
        assert isinstance(candidate, Formula)
        if not self.is_sampled or self.columns is None:
            return candidate
        sample = self._sample(self.columns, [loss], self.budget)
        return assess_form(sample, candidate.form, candidate.ridge)

    def _refitted(self, candidate: Shrunk, loss: Loss) -> Shrunk:
        used = np.flatnonzero(candidate.model.exponents.any(axis=0))
        bases, free = candidate.bases.only(used), candidate.free[:, used]
        data = self._objective(bases, bases.standardised(self.inputs), loss)
        penalty = replace(candidate.objective.penalty, directions=data.penalty.directions)
        objective = replace(data, penalty=penalty)
        fit = objective.evaluate(
            candidate.model._replace(exponents=candidate.model.exponents[:, used])
        )
        if not len(used):
            fit = objective.constant_fit()
        elif not self.budget.expired:
            fit = refine(objective, fit, tuning.REFIT_STEPS, free=free)
        return assess(objective, fit, bases, free & (fit.model.exponents != 0))

    def _found(self, candidate: Candidate, floor: float, extrapolates: bool) -> Found:
        numbers, left_out = candidate.loss.as_numbers(), candidate.left_out
        if numbers:
            left_out = numbers.predictions(left_out) * numbers.unit
            if numbers.has_log_link:
                floor = numbers.least_value * numbers.unit
            if extrapolates:
                floor = floor / tuning.LAW_REACH**5 if numbers.has_log_link else -np.inf
        if isinstance(candidate, Shrunk):
            network, is_shrunk = shrunk_network(candidate, floor), candidate.size > 0
        else:
            assert isinstance(candidate, Formula)
            assert numbers
            assert self.columns
            form, is_shrunk = candidate.form, candidate.is_shrunk
            network = form_network(
                form,
                self.columns,
                self.bases,
                numbers,
                floor,
                extrapolates,
                bool(self.directions.any()),
            )
        return Found(
            network,
            left_out,
            candidate.row_errors,
            candidate.loss.reported(candidate.error),
            extrapolates,
            is_shrunk,
        )

    def _report(self, news: str) -> None:
        self.steps += 1
        self.progress(min(self.steps, _STEPS - 1), _STEPS, news)


def _describe(candidate: Candidate) -> str:
    error = candidate.loss.reported(candidate.error)
    return f"units: {candidate.n_units}, exponents: {candidate.size}, error: {error:.4g}"
