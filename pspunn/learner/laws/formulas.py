"""Forms as candidates: the laws, their shorter versions, and the plain fits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, left_out_shifts
from pspunn.learner.laws import regressions
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import COEFFICIENT, FIRST_EXPONENT, MAX, POWER, TERM
from pspunn.learner.laws.moves import Scan
from pspunn.learner.laws.sample import Law, Sample, by_score
from pspunn.learner.laws.simplifying import covariance, simplified, tidied
from pspunn.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Formula(Candidate):
    """A form as a candidate.

    Attributes
    ----------
    row_precisions : ndarray of shape (n_rows,)
        How its own noise weighs `row_errors`.
    ridge : float
        How far a plain fit is shrunk, in rows. Zero for a law.
    n_weak : int
        How many of a law's numbers could be there by chance.
    """

    form: Form
    row_precisions: Floats
    ridge: float
    n_weak: int

    @property
    def size(self) -> int:
        """The number of exponents."""
        return self.form.n_exponents

    @property
    def n_units(self) -> int:
        """The number of product units."""
        return self.form.n_terms

    @property
    def charge(self) -> float:
        """What its weak numbers and its factors may owe to the search."""
        return tuning.WEAK_CHARGE * self.n_weak + tuning.FACTOR_CHARGE * self.form.n_factors


def assess_form(sample: Sample, form: Form, ridge: float = 0.0) -> Formula | None:
    """Fit `form` under the sample's one loss and leave out each group, if it is allowed."""
    (loss,) = sample.losses
    noise = loss.noise(sample.columns.outputs(form))
    if ridge and loss.is_quadratic:  # the textbook's fit: even weights
        noise = noise._replace(roots=np.sqrt(loss.weights))
    ridges = _ridges(sample, form, noise.is_log, noise.roots) * ridge
    form, squares, hessian = sample.trial(form, noise, tuning.LAW_STEPS, ridges=ridges)
    if not loss.is_quadratic:  # the weights follow the fit
        for _ in range(tuning.REFIT_STEPS):
            noise = loss.noise(sample.columns.outputs(form))
            form, squares, hessian = sample.trial(form, noise, tuning.LAW_STEPS, ridges=ridges)
    if not (np.isfinite(squares) and np.isfinite(hessian).all() and sample.allows(form)):
        return None
    outputs, jacobian, _ = sample.columns.evaluate(form)
    if noise.is_log:
        jacobian, outputs = jacobian / outputs, np.log(outputs)
    weights = noise.roots**2
    scales = np.sqrt(np.square(jacobian) @ weights) + 1e-100
    jacobian /= scales[:, None]
    curvature = (jacobian * weights) @ jacobian.T + np.diag(ridges[form.free] / scales**2 + 1e-9)
    slope = weights * (outputs - noise.target)
    outputs += left_out_shifts(
        curvature, lambda rows: jacobian[:, rows], slope, weights, loss.groups
    )
    left_out = loss.outputs_of(np.exp(outputs.clip(max=300)) if noise.is_log else outputs)
    n_weak = 0 if ridge else _count_weak(sample, Law(form, noise, squares, 0.0, hessian))
    precisions = loss.row_weights * (weights / (loss.weights + 1e-300) if loss.is_quadratic else 1)
    return Formula(loss, left_out, loss.row_errors(left_out[None]), form, precisions, ridge, n_weak)


def _ridges(sample: Sample, form: Form, is_log: bool, roots: Floats) -> Floats:
    """Return the ridges that weigh as one row would, for a plain fit's slopes."""
    outputs, _, pulls = sample.columns.evaluate(form._replace(free=np.zeros_like(form.free)), 2000)
    rows, ridges = len(outputs), np.zeros(form.values.shape)
    weights = (roots[:rows] / (outputs if is_log else 1)) ** 2 / sample.losses[0].row_weights.mean()
    if form.free[:, FIRST_EXPONENT:].any():
        logs = sample.columns.logs[:, :rows].clip(min=-20)
        ridges[0, FIRST_EXPONENT:] = _spread(logs, sample) * np.mean(weights * pulls[0] ** 2)
    elif not form.n_factors:
        terms = sample.columns.monomials(form.exponents, rows)
        ridges[:, COEFFICIENT] = terms.var(axis=1) * weights.mean()
    return np.nan_to_num(ridges, posinf=0.0)


def _spread(logs: Floats, sample: Sample) -> Floats:
    """Return each column's variance. A rare category's is not allowed to make it cheap."""
    return np.where(sample.columns.is_switch, np.ptp(logs, axis=1) ** 2 / 4, logs.var(axis=1))


def _count_weak(sample: Sample, law: Law) -> int:
    form = law.form
    variances = np.zeros(form.values.shape)
    variances[form.free] = covariance(sample, law).diagonal()
    scan = Scan(sample, law, tuning.LAW_ROWS, loosen=False)
    stated = (form.exponents != 0) & ~sample.columns.is_raw & (form.kinds < MAX)[:, None]
    for node, column in np.argwhere(stated & ~form.free[:, FIRST_EXPONENT:]):
        slope = scan.pulls[node] * sample.columns.logs[column, : scan.n_rows]
        novel = (
            np.square(slope - (scan.known @ slope) @ scan.known).sum() * len(sample) / len(slope)
        )
        variances[node, FIRST_EXPONENT + column] = sample.variance(law) / (novel + 1e-300)
    is_weak = form.values**2 < tuning.FIRMNESS**2 * sample.optimism(form) * variances
    # A sum's powers make up for each other, so a node with only simple ones stands by its weight.
    has_free = form.free[:, FIRST_EXPONENT:].any(axis=1)
    is_weak[~has_free & (np.count_nonzero(form.exponents, axis=1) < 2), FIRST_EXPONENT:] = False
    is_weak[has_free | (form.is_constant & (form.kinds == TERM)), COEFFICIENT] = False
    is_weak[:, POWER + 1] = False
    return int(is_weak.sum())


def plain_fits(sample: Sample) -> Iterator[Formula]:
    """Yield the power law and the linear model, on all inputs and on the useful ones, shrunk."""
    (loss,), count = sample.losses, len(sample.columns.logs)
    most = min(sample.budget.max_exponents, tuning.MOST_PLAIN_EXPONENTS)
    forms = []
    for price in (0.0, 2.0):  # AIC's
        most_terms = min(most, sample.budget.max_hidden)
        forms.append(regressions.polynomial(sample, np.eye(count), price, most_terms))
        if (loss.values >= 0).all() or (loss.values <= 0).all():
            forms.append(regressions.power_law(sample, price, most))
    for form in {form.outline(): form for form in forms if form.n_exponents}.values():
        best = None
        for ridge in tuning.PLAIN_RIDGES:
            fit = assess_form(sample, form, ridge)
            if fit is None or (best is not None and fit.cost > best.cost):
                break
            best, form = fit, fit.form
        if best is not None:
            yield best


def shorter(sample: Sample, law: Law) -> Iterator[Law]:
    """Yield `law` with fewer and fewer exponents, each time without the one least missed."""
    while law.form.n_exponents > 1 and not sample.budget.expired:
        form = sample.columns.loosened(law.form)
        if not (form.is_constant & (form.kinds == TERM)).any():
            form = form.with_node(TERM, -1, 0.0, np.zeros(form.exponents.shape[1]))
        cuts = [
            form.without(k)
            for k in np.flatnonzero(~form.is_constant).tolist()
            if len(form.kinds) > 1
        ]
        for node, column in np.argwhere(form.exponents):
            cuts.append(cut := form.copy())
            cut.exponents[node, column], cut.free[node, FIRST_EXPONENT + column] = 0, False
        rows = min(len(sample), tuning.SCAN_ROWS)
        trials = [
            sample.trial(tidied(sample, cut), law.noise, tuning.TRIAL_STEPS, rows) for cut in cuts
        ]
        best = {}
        for cut, _, _ in sorted(trials, key=lambda trial: -trial[1]):
            best[cut.n_exponents] = cut
        fits = [sample.fitted(best[size], law.noise) for size in sorted(best)[-2:] if size]
        fits = [fit for fit in fits if np.isfinite(fit.score) and sample.allows(fit.form)]
        if not fits:
            return
        yield from (simplified(sample, fit) for fit in fits)
        law = min(fits, key=by_score)
