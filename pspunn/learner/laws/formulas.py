"""Forms as candidates: the laws, their shorter versions, and the plain fits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.assessment import Candidate, left_out_shifts
from pspunn.learner.laws import regressions
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import COEFFICIENT, FIRST_EXPONENT, LOG, MAX, PHASE, TERM
from pspunn.learner.laws.moves import Scan
from pspunn.learner.laws.sample import Law, Sample, by_score
from pspunn.learner.laws.simplifying import covariance, simplified, tidied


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
    flattery : float
        Its `charge`.
    """

    form: Form
    row_precisions: Floats
    ridge: float
    n_weak: int
    flattery: float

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
        """The log-likelihood that it may owe to the search."""
        return self.flattery

    @property
    def is_shrunk(self) -> bool:
        """Whether its ridge is strong enough to bias its numbers."""
        return self.ridge > tuning.PLAIN_RIDGES[1]

    def has_inputs_of(self, other: "Formula") -> bool:
        """Tell whether both are one product of plain powers of the same columns."""
        is_one = len(self.form.kinds) == len(other.form.kinds) == 1
        return is_one and np.array_equal(self.form.exponents != 0, other.form.exponents != 0)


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
    errors, n_weak, flattery = loss.row_errors(left_out[None]), 0, 0.0
    if not ridge:
        statistics = _significances(sample, Law(form, noise, squares, 0.0, hessian))
        n_weak = int(np.sum(statistics < tuning.FIRMNESS**2))
        doubts = np.minimum(tuning.BEYOND_DOUBT**2 / (statistics + 1e-9), 1)
        flattery = tuning.DOUBT_CHARGE * doubts.sum()
        flattery += (tuning.SUBSET_CHARGE + tuning.FACTOR_CHARGE * form.n_factors) * doubts.max(
            initial=0
        )
        whole = loss.row_weights @ loss.row_errors(loss.best_constant()[:, None]) + 1e-300
        noisiness = min(float(loss.row_weights @ errors / whole) / tuning.NOISY, 1.0)
        flattery = flattery * noisiness**2 + tuning.WEAK_CHARGE * n_weak
    precisions = loss.row_weights * (weights / (loss.weights + 1e-300) if loss.is_quadratic else 1)
    return Formula(loss, left_out, errors, form, precisions, ridge, n_weak, flattery)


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


def _significances(sample: Sample, law: Law) -> Floats:
    """Return the squared distance from zero, in standard errors, of each number that was chosen."""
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
    counts = variances > 0
    # A sum's powers make up for each other, so a node with only simple ones stands by its weight.
    has_free = form.free[:, FIRST_EXPONENT:].any(axis=1)
    counts[~has_free & (np.count_nonzero(form.exponents, axis=1) < 2), FIRST_EXPONENT:] = False
    counts[has_free | (form.is_constant & (form.kinds == TERM)), COEFFICIENT] = False
    # A logarithm's own coefficient only shifts it.
    counts[:, PHASE] = counts[form.kinds == LOG, COEFFICIENT] = False
    return form.values[counts] ** 2 / variances[counts] / sample.optimism(form)


def plain_fits(sample: Sample, constant_error: float) -> Iterator[Formula]:
    """Yield the power law and the linear model, on all inputs and on the useful ones, shrunk."""
    (loss,), count = sample.losses, len(sample.columns.logs)
    most = min(sample.budget.max_exponents, tuning.MOST_PLAIN_EXPONENTS)
    forms = []
    is_wide = count > max(sample.evidence / 2, tuning.MOST_INPUTS_BY_AIC)
    for price in (sample.price,) if is_wide else (0.0, 2.0):  # AIC's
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
            # The mean of its slopes' squared distances from zero.
            statistic = sample.evidence * (constant_error / best.error - 1) / best.size
            doubt = tuning.BEYOND_DOUBT**2 / max(statistic, tuning.BEYOND_DOUBT**2)
            chosen = tuning.CHOICE_CHARGE * min(best.size, max(count - best.size, 0))
            if count > max(4 * best.size, tuning.MOST_INPUTS_BY_AIC):
                chosen = best.size * np.log(count / best.size)  # what the luckiest inputs gain
            flattery = (tuning.SUBSET_CHARGE + chosen) * doubt - tuning.PLAIN_BONUS * (1 - doubt)
            is_sum = loss.has_log_link and len(form.kinds) > 1
            yield replace(best, flattery=flattery + tuning.SUM_CHARGE * is_sum)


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
