"""The search for a law: a few unpenalised terms, in which every exponent is significant."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from pspunn.learner.budget import Budget
from pspunn.learner.losses import Loss
from pspunn.learner.noise import fit_noise
from pspunn.learner.objective import Fit, Model, Objective, Penalty, entries_of
from pspunn.learner.proposals import propose
from pspunn.learner.snapping import covariance, is_polynomial, snap, users_exponents
from pspunn.learner.solver import fit_weights, refine
from pspunn.learner.starts import polynomials, power_law
from pspunn.model.arrays import Booleans, Floats

MOST_TERMS = 6
_MOST_EXPONENTS = 24
_STARTS = 6
_STEPS = 25
# Each exponent of a law is at least this many standard errors from zero.
_FIRMNESS = 6.0
_MOST_DOUBTS = 2
# The lasso of a first, rough fit, as a share of its loss: it keeps idle inputs out.
_ROUGH_LASSO = 0.02


class Law(NamedTuple):
    """A fit under its own noise model. `score` is an information criterion: lower is better."""

    objective: Objective
    fit: Fit
    free: Booleans
    score: float


class LawSearch:
    """Adds a term at a time, from several starts, and prunes and snaps each result."""

    def __init__(self, logs: Floats, loss: Loss, spreads: Floats, budget: Budget) -> None:
        self.data, self.loss = Objective(logs, loss), loss
        self.spreads, self.budget = spreads, budget
        self.n_rows = float(loss.row_weights.sum())
        # A law must leave rows over to check it.
        self.max_exponents = min(budget.max_exponents, _MOST_EXPONENTS, int(self.n_rows / 2) - 1)
        self.max_terms = min(budget.max_hidden, MOST_TERMS)
        # The deviance that a parameter must save: BIC's, plus the cost of choosing its input.
        self.price = float(np.log(self.n_rows) + 2 * np.log(len(logs)))

    def laws(self) -> Iterator[Law]:
        """Yield better and better laws."""
        if self.max_exponents < 1:
            return
        fit = self.data.constant_fit()
        constant = self._judge(self.data, fit, fit.model.exponents != 0)
        record = constant.score - 1
        for law in chain(self._grown(constant), self._from_regression(constant)):
            if law.score < record:
                record = law.score - 1
                yield law

    def _from_regression(self, constant: Law) -> Iterator[Law]:
        """Grow laws from the starts that greedy steps miss on skewed or widely ranging data."""
        logs, most = self.data.logs, min(self.budget.max_hidden, self.max_exponents)
        for models in (
            power_law(logs, self.loss, self.price, self.max_exponents),
            polynomials(logs, self.loss, self.spreads, self.price, most),
        ):
            laws = [constant]
            for model in () if self.budget.expired else models:
                if model.n_exponents <= self.max_exponents:
                    laws.append(self._from_start(model))
            if (best := min(laws, key=_score)) is not constant:
                yield from self._grown(best)

    def _from_start(self, model: Model) -> Law:
        start = self._judge(self.data, self.data.evaluate(model), model.exponents != 0)
        law = self._simplify(start)
        if not is_polynomial(users_exponents(model.exponents, self.spreads)):
            return law
        # Powers of 5/4 and 7/4 can mimic 1 and 2, so whole ones stay unless they are clearly worse.
        whole = self._polish(start.objective, model, np.zeros_like(start.free))
        return law if law.score < whole.score - self.price else whole

    def _grown(self, law: Law) -> Iterator[Law]:
        """Add terms to `law` until another no longer pays, and yield the firm results."""
        doubts = 0
        for _ in range(MOST_TERMS + 1):
            if self._is_firm(law):
                yield law
            # A law that still lacks a term can be vague, but vague ones in a row are curve fitting.
            elif law.fit.model.n_exponents and (doubts := doubts + 1) == _MOST_DOUBTS:
                return
            longer = self._extend(law)
            if longer is None or longer.score > law.score - 1:
                return
            law = longer

    def _is_firm(self, law: Law) -> bool:
        model = law.fit.model
        bar = _FIRMNESS**2 * self._optimism(law.objective, model)

        def stand_out(values: Floats, spread: Floats) -> bool:
            return bool(len(values) and (values**2 > bar * spread.diagonal()[: len(values)]).all())

        if stand_out(model.exponents[model.entries], covariance(law.objective, law.fit)):
            return True
        # The powers in a polynomial make up for each other, so judge it by its weights.
        return is_polynomial(users_exponents(model.exponents, self.spreads)) and stand_out(
            model.weights[0, :-1], covariance(law.objective, law.fit, entries_of(law.free))
        )

    def _optimism(self, objective: Objective, model: Model) -> float:
        """Return how far few rows make `model` understate its noise, as in the corrected AIC."""
        spare = self.n_rows - model.n_exponents - len(model.exponents) - objective.has_bias - 1
        return self.n_rows / max(spare, 1e-9)

    def _extend(self, law: Law) -> Law | None:
        model = law.fit.model
        if model.n_exponents >= self.max_exponents or len(model.exponents) >= self.max_terms:
            return None
        objective = replace(law.objective, has_bias=True)
        rough = []
        for attempt in range(_STARTS):
            if self.budget.expired:
                break
            rough.append(self._rough_fit(objective, self._start(objective, law.fit, attempt)))
        laws = [self._simplify(start) for start in sorted(rough, key=_score)[:2]]
        return min(laws, key=_score, default=None)

    def _start(self, objective: Objective, fit: Fit, attempt: int) -> Model:
        """Add a term: a proposed one, or half of a term that may be two terms merged."""
        model, rng = fit.model, self.budget.rng
        room = self.max_exponents - model.n_exponents
        if attempt % 3 and len(model.exponents):
            unit = rng.integers(len(model.exponents))
            parent = model.exponents[unit]
            if np.count_nonzero(parent) <= room:
                exponents = model.exponents.copy()
                difference = parent * rng.normal(0, 0.6, len(parent))
                exponents[unit] += difference
                return Model(exponents, model.weights).with_unit(parent - difference)
        return model.with_unit(propose(objective, fit, room, rng))

    def _rough_fit(self, objective: Objective, model: Model) -> Law:
        fit = fit_weights(objective, model)
        for _ in range(2):
            lasso = _ROUGH_LASSO * objective.loss.value(fit.outputs)
            objective = replace(objective, penalty=Penalty(lasso, lasso / 100))
            fit = fit_weights(objective, fit.model)
            fit = refine(objective, fit, _STEPS, max_exponents=self.max_exponents)
            law = self._judge(objective, fit, fit.model.exponents != 0)
            objective, fit = law.objective, law.fit
        return law

    def _simplify(self, law: Law) -> Law:
        law = self._prune(self._polish(law.objective, law.fit.model, law.free))
        if law.fit.model.n_exponents:
            unbiased = replace(law.objective, has_bias=False)
            law = min(law, self._prune(self._polish(unbiased, law.fit.model, law.free)), key=_score)
        model, free = snap(law.objective, law.fit, self.spreads, self.price / 2, np.inf)
        laws = [law, self._polish(law.objective, model, free)]
        # Exponents that make up for each other can resist one at a time, yet all move together.
        exponents = np.round(law.fit.model.exponents / self.spreads * 4) / 4 * self.spreads
        model = Model(exponents, law.fit.model.weights).without_constant_units()
        laws.append(self._polish(law.objective, model, np.zeros_like(model.exponents, bool)))
        return min(laws, key=_score)

    def _prune(self, law: Law) -> Law:
        """Drop the least significant exponent, for as long as that improves the score."""
        while law.fit.model.n_exponents and not self.budget.expired:
            model = law.fit.model
            entries = model.entries
            values = model.exponents[entries]
            spread = covariance(law.objective, law.fit)[: len(values), : len(values)]
            statistics = values**2 / spread.diagonal()
            weakest = statistics.argmin()
            if statistics[weakest] > 2 * self.price:
                break
            exponents = model.exponents.copy()
            if statistics[weakest] < self.price:
                exponents[entries] -= spread[weakest] * values[weakest] / spread[weakest, weakest]
            starts = [exponents, model.exponents.copy()]
            for start in starts:
                start[entries[0][weakest], entries[1][weakest]] = 0
            fits = (
                fit_weights(law.objective, Model(start, model.weights).without_constant_units())
                for start in starts
            )
            model = min(fits, key=lambda fit: fit.value).model
            smaller = self._polish(law.objective, model, model.exponents != 0)
            if smaller.score > law.score:
                break
            law = smaller
        return law

    def _polish(self, objective: Objective, model: Model, free: Booleans) -> Law:
        fit = fit_weights(objective, model)
        tolerance = 0.05 / self.n_rows
        fit = refine(objective, fit, _STEPS, free=free, tolerance=tolerance)
        return self._judge(objective, fit, free)

    def _judge(self, objective: Objective, fit: Fit, free: Booleans) -> Law:
        model = fit.model
        noise = fit_noise(self.loss, fit.outputs[0])
        objective = Objective(objective.logs, noise.loss, has_bias=objective.has_bias)
        # A fraction is cheaper to state than a free exponent.
        size = model.n_exponents / 2 + free.sum() + len(model.exponents) + objective.has_bias
        score = noise.deviance + self.price * size * self._optimism(objective, model)
        return Law(objective, objective.evaluate(model, fit.units), free, score)


def _score(law: Law) -> float:
    return law.score
