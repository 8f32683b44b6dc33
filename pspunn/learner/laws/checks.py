"""Whether a law has shown that it holds outside the data."""

from dataclasses import replace

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.laws.form import Columns, Form
from pspunn.learner.laws.kernel import COEFFICIENT, MAX, ONE_PLUS, PHASE, POWER, TERM
from pspunn.learner.laws.moves import Scan
from pspunn.learner.laws.sample import Law, Sample
from pspunn.learner.laws.simplifying import covariance
from pspunn.model.arrays import Floats, Integers


def doubt(sample: Sample, law: Law, others: list[Law]) -> str:
    """Return why `law` may be only a curve fit, or nothing. `others` are laws of the same rows."""
    for reason, applies in (
        ("its shape is that of a curve fit", _looks_fitted),
        ("one of its many parts is too faint for its shape to be known", _has_a_faint_part),
        ("its residuals show a pattern", _leaves_a_pattern),
        ("without the outer rows it fails to predict them, or changes", _fails_outer_rows),
    ):
        if applies(sample, law):
            return reason
    if any(_is_rival(sample, law, other) for other in others):
        return "another formula fits as well, and differs outside the data"
    return ""


def _looks_fitted(sample: Sample, law: Law) -> bool:
    form, columns = law.form, sample.columns
    numbers = form.exponents[:, ~columns.is_switch]
    terms = columns.evaluate(form)[2][form.kinds == TERM]
    # On a typical row: a true difference cancels only where it changes sign.
    cancelling = np.median(np.abs(terms).sum(axis=0) / (np.abs(terms.sum(axis=0)) + 1e-300))
    errors = np.zeros(form.values.shape)
    errors[form.free] = np.sqrt(covariance(sample, law).diagonal())
    is_number = np.append([False, True, False], ~columns.is_switch)
    odd = errors[form.free & is_number]
    biases = form.is_constant & form.free[:, COEFFICIENT]
    settings = [len(np.unique(_values(columns, i))) for i in _used_numbers(form, columns)]
    n_broken = np.count_nonzero(form.values[:, is_number] * 2 % 1)
    is_exact = sample.variance(law) < tuning.NEGLIGIBLE**2 * np.mean(law.noise.roots**2)
    signs = (
        (form.kinds >= MAX).any(),
        np.abs(numbers).max(initial=0) > tuning.STEEPEST_LAW,
        np.abs(form.values[form.kinds == ONE_PLUS, POWER]).max(initial=0) > tuning.STEEPEST_FACTOR,
        # Powers of a shifted input cancel by nature, and hold only in a polynomial.
        cancelling > tuning.MOST_CANCELLING and not columns.is_shifted.any(),
        not np.isin(form.exponents[:, columns.is_shifted], (0, 1, 2, 3)).all(),
        # One product may have any exponents. With more parts, odd ones make up for a wrong shape.
        len(form.kinds) > 1 and odd.max(initial=0) > tuning.VAGUEST_EXPONENT,
        len(form.kinds) > 1 and n_broken > (len(form.kinds) == 2 and form.n_terms == 1),
        (form.values * (is_number & ~form.free) % 1)[form.kinds != TERM, PHASE:].any(),
        sample.evidence < tuning.ROWS_PER_NUMBER * (form.n_exponents + 1) and not is_exact,
        form.n_factors > 0 and min(settings, default=np.inf) < tuning.FEWEST_SETTINGS,
        # So does a constant that is barely there.
        (
            np.abs(form.values[biases, COEFFICIENT])
            < tuning.BEYOND_DOUBT * errors[biases, COEFFICIENT]
        ).any(),
    )
    return any(signs)


def _has_a_faint_part(sample: Sample, law: Law) -> bool:
    form = law.form.copy()
    if np.count_nonzero(~form.is_constant) < 3:
        return False
    form.free[:, COEFFICIENT] = True
    variances = np.zeros(form.values.shape)
    variances[form.free] = covariance(sample, sample.fitted(form, law.noise, 0)).diagonal()
    is_faint = form.values[:, COEFFICIENT] ** 2 < tuning.FAINT**2 * variances[:, COEFFICIENT]
    return bool(is_faint[~form.is_constant].any())


def _leaves_a_pattern(sample: Sample, law: Law) -> bool:
    return Scan(sample, law, len(sample), loosen=False).strongest_pattern() > 2 * sample.price + 4


def _fails_outer_rows(sample: Sample, law: Law) -> bool:
    """Refit without the lowest, and then the highest, rows of each column that the law uses."""
    columns, noise = sample.columns, law.noise
    n_outer = int(np.ceil(tuning.OUTER_SHARE * len(sample)))
    loose, form = columns.loosened(law.form), law.form.copy()
    form.free[:, COEFFICIENT] = True  # all rows helped to choose the simple constants
    if len(sample) - n_outer < np.count_nonzero(loose.free) + 3:
        return True
    for column in _used_numbers(law.form, columns):
        order = np.argsort(_values(columns, column), kind="stable")
        for rows in (order, order[::-1]):
            inner = sample.take(rows[n_outer:])
            kept = noise._replace(
                target=noise.target[rows[n_outer:]], roots=noise.roots[rows[n_outer:]]
            )
            refit = inner.fitted(form, kept)
            outputs = columns.take(rows[:n_outer]).outputs(refit.form)
            with np.errstate(invalid="ignore"):
                misses = (np.log(outputs) if noise.is_log else outputs) - noise.target[
                    rows[:n_outer]
                ]
            squares = np.square(misses * noise.roots[rows[:n_outer]]).sum()
            usual = (
                inner.variance(refit)
                * inner.optimism(law.form)
                * (sample.evidence - inner.evidence)
            )
            if not squares <= usual * (tuning.OUTER_ERROR + 12 / n_outer):
                return True
            # It keeps its form if freeing its exponents gains no more than chance would.
            freed = inner.fitted(loose, kept)
            n_freed = np.count_nonzero(loose.free) - np.count_nonzero(form.free)
            gain = (refit.squares - freed.squares) / inner.variance(refit) / inner.optimism(loose)
            if gain > n_freed + tuning.OUTER_STANDARD_ERRORS**2:
                return True
    return False


def _is_rival(sample: Sample, law: Law, other: Law) -> bool:
    lead = other.score - tuning.ODD_SHAPE_CHARGE * sample.columns.oddness(other.form) - law.score
    if lead > sample.price:
        return False
    beyond = _stretched(sample.columns.take(np.arange(min(len(sample), tuning.SCAN_ROWS))))
    gaps = []
    for row in range(0, beyond.logs.shape[1], max(beyond.logs.shape[1] // 60, 1)):
        # A row at a time, since a form that is undefined on one row is so on all.
        one = beyond.take(np.array([row]))
        ours, theirs = one.outputs(law.form)[0], one.outputs(other.form)[0]
        gaps.append(abs(ours - theirs) / (abs(ours) + 1e-300))
    known = [gap for gap in gaps if np.isfinite(gap)]
    return bool(known and np.quantile(known, tuning.RIVAL_ROWS) > tuning.RIVAL_GAP)


def _stretched(columns: Columns) -> Columns:
    """Move every row away from the centre, so that many lie outside the training range."""
    stretch = np.where(columns.is_switch, 1, 1 + 2 * tuning.RIVAL_REACH)[:, None]
    logs = np.where(columns.is_raw[:, None], columns.logs + np.log(stretch), columns.logs * stretch)
    return replace(columns, logs=logs)


def _used_numbers(form: Form, columns: Columns) -> Integers:
    return np.flatnonzero(form.exponents.any(axis=0) & ~columns.is_switch)


def _values(columns: Columns, column: int) -> Floats:
    return np.exp(columns.logs[column].clip(max=600)) * columns.signs[column]
