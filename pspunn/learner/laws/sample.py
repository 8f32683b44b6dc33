"""Fitting a form to rows under the likeliest noise, and scoring it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.laws import kernel
from pspunn.learner.laws.form import Columns, Form
from pspunn.learner.laws.monotony import is_monotonic
from pspunn.learner.losses import Noise, NumericLoss


class Law(NamedTuple):
    """A fitted form.

    Attributes
    ----------
    squares : float
        The sum of its squared residuals under `noise`.
    score : float
        An information criterion, on the scale of a deviance: lower is better.
    hessian : ndarray
        The Gauss-Newton matrix of the free numbers.
    """

    form: Form
    noise: Noise
    squares: float
    score: float
    hessian: Floats


def by_score(law: Law) -> float:
    """Return the key by which laws are sorted."""
    return law.score


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order, the losses whose kinds of noise they may have, and the constraints."""

    columns: Columns
    losses: tuple[NumericLoss, ...]
    budget: Budget
    directions: Floats

    def take(self, rows: Integers) -> Self:
        """Return some of the rows."""
        losses = tuple(loss.subset(rows, loss.row_weights[rows]) for loss in self.losses)
        return replace(self, columns=self.columns.take(rows), losses=losses)

    def __len__(self) -> int:
        return len(self.losses[0].target)

    @cached_property
    def evidence(self) -> float:
        """The number of independent rows that these are worth."""
        return float(self.losses[0].row_weights.sum())

    @cached_property
    def price(self) -> float:
        """The deviance that a number must save: BIC's, plus the cost of choosing its column."""
        return float(np.log(max(self.evidence, 2)) + 2 * np.log(len(self.columns.logs)))

    def optimism(self, form: Form) -> float:
        """Return how far few rows make `form` understate its noise, as in the corrected AIC."""
        fractions = np.count_nonzero(form.exponents * ~form.free[:, kernel.FIRST_EXPONENT :])
        spare = self.evidence - np.count_nonzero(form.free) - fractions / 2 - 1
        return self.evidence / max(spare, 1e-9)

    def variance(self, law: Law) -> float:
        """Return the variance of the residuals under the law's noise."""
        return law.squares / self.evidence + law.noise.least_variance

    def constant(self) -> Law:
        """Return the law with no input."""
        loss = self.losses[0]
        level = loss.predictions(loss.best_constant())
        return self.judged(Form.sum_of(np.zeros((1, len(self.columns.logs))), level))

    @cached_property
    def _constant_score(self) -> float:
        return self.constant().score

    def unexplained(self, law: Law) -> float:
        """Return the share of the variance that `law` leaves, after the price of its numbers."""
        return float(np.exp((law.score - self._constant_score) / self.evidence))

    def trial(
        self,
        form: Form,
        noise: Noise,
        steps: int,
        n_rows: int | None = None,
        ridges: Floats | None = None,
    ) -> tuple[Form, float, Floats]:
        """Fit `form` to the first rows. Return it, its sum of squares and its curvature."""
        rows, form = slice(n_rows), form._replace(values=form.values.copy())
        hessian = np.zeros((np.count_nonzero(form.free),) * 2)
        squares = kernel.fit(
            *form,
            np.zeros_like(form.values) if ridges is None else ridges,
            self.columns.logs,
            self.columns.signs,
            noise.target[rows],
            noise.roots[rows],
            noise.is_log,
            steps,
            tuning.LAW_TOLERANCE / min(n_rows or np.inf, max(self.evidence, 50)),
            hessian,
        )
        return form, squares, hessian

    def fitted(self, form: Form, noise: Noise, steps: int = tuning.LAW_STEPS) -> Law:
        """Fit `form` to all rows under `noise`."""
        form, squares, hessian = self.trial(form, noise, steps)
        deviance = self.evidence * np.log(squares / self.evidence + noise.least_variance)
        score = deviance + noise.offset + self.price * form.information() * self.optimism(form)
        score += tuning.ODD_SHAPE_CHARGE * self.columns.oddness(form)
        is_usable = np.isfinite(score) and np.isfinite(hessian).all()
        return Law(form, noise, squares, float(score) if is_usable else np.inf, hessian)

    def judged(self, form: Form) -> Law:
        """Fit `form` under the noise that its present residuals make likeliest."""
        outputs = self.columns.outputs(form)
        noises = [loss.noise(outputs) for loss in self.losses]
        return self.fitted(form, min(noises, key=lambda noise: noise.deviance))

    def allows(self, form: Form) -> bool:
        """Tell whether `form` keeps to the caps and constraints, and has ordinary exponents."""
        has_bias = bool((form.is_constant & (form.kinds == kernel.TERM)).any())
        on_raw = form.exponents[:, self.columns.is_raw]
        return bool(
            self.budget.holds(form.n_terms, form.n_exponents, has_bias)
            and np.abs(form.exponents[:, ~self.columns.is_switch]).max(initial=0) < tuning.STEEPEST
            and np.abs(form.values[:, kernel.POWER]).max() < tuning.STEEPEST
            and (on_raw[on_raw != 0] >= tuning.LEAST_POWER_OF_ZERO).all()
            and self._has_rows_past_bends(form)
            and is_monotonic(form, self.columns, self.directions)
        )

    def _has_rows_past_bends(self, form: Form) -> bool:
        for node in np.flatnonzero(form.kinds >= kernel.MAX):
            inner = self.columns.monomials(form.exponents[[node]], len(self))
            above = np.count_nonzero(inner * form.values[node, kernel.COEFFICIENT] > 1)
            if min(above, len(self) - above) < max(tuning.FEWEST_PAST_A_KINK, len(self) / 100):
                return False
        return True
