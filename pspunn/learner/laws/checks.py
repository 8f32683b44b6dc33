"""Whether a law has shown that it holds outside the data."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.laws.form import Columns, Form
from pspunn.learner.laws.kernel import COEFFICIENT, LOG, MAX, ONE_PLUS, PHASE, POWER, TERM
from pspunn.learner.laws.moves import Scan
from pspunn.learner.laws.sample import Law, Sample
from pspunn.learner.laws.simplifying import covariance


def doubt(sample: Sample, law: Law, others: list[Law]) -> str:
    """Return why `law` may be only a curve fit, or nothing. `others` are laws of the same rows."""
    for reason, applies in (
        ("its shape is that of a curve fit", _looks_fitted),
        ("its terms are the start of a series", _is_a_series),
        ("one of its many parts is too faint for its shape to be known", _has_a_faint_part),
        ("its residuals show a pattern", _leaves_a_pattern),
        ("without the outer rows it fails to predict them, or changes", _fails_outer_rows),
        ("its exponents are known too loosely to say what happens outside", _is_vague_outside),
    ):
        if applies(sample, law):
            return reason
    beyond = _rows_beyond(sample, law.form)
    if any(_is_rival(sample, law, other, beyond) for other in others):
        return "another formula fits as well, and differs outside the data"
    return ""


def _looks_fitted(sample: Sample, law: Law) -> bool:
    form, columns = law.form, sample.columns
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
        _is_abrupt(form, columns),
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


def _is_a_series(sample: Sample, law: Law) -> bool:
    """Find three terms that step by powers of one product, where the last never counts for much."""
    form = law.form
    sizes = np.abs(sample.columns.evaluate(form, tuning.SCAN_ROWS)[2])
    for first, middle, last in permutations(form.plain_terms, 3):
        steps = np.diff(form.exponents[[first, middle, last]], axis=0)
        if (
            steps[0] @ steps[1] > (1 - 1e-9) * np.linalg.norm(steps, axis=1).prod()
            and (sizes[last] < tuning.MINOR_TERM * np.maximum(sizes[first], sizes[middle])).all()
        ):
            return True
    return False


def _has_a_faint_part(sample: Sample, law: Law) -> bool:
    form = law.form.copy()
    repeats_a_column = np.count_nonzero(form.exponents, axis=0).max() > 1
    if (len(form.kinds) if repeats_a_column else np.count_nonzero(~form.is_constant)) < 3:
        return False
    form.free[:, COEFFICIENT] = True
    variances = np.zeros(form.values.shape)
    variances[form.free] = covariance(sample, sample.fitted(form, law.noise, 0)).diagonal()
    # A coefficient that came out as 1 or the like is evidence in itself.
    least = np.where(law.form.free[:, COEFFICIENT], tuning.FAINT, tuning.BEYOND_DOUBT)
    is_faint = form.values[:, COEFFICIENT] ** 2 < least**2 * variances[:, COEFFICIENT]
    return bool(is_faint[~form.is_constant & (form.kinds != LOG)].any())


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
            # The inner rows may leave its numbers loose. A small miss is then excused, if a fit
            # to all rows explains it (Chow's test).
            sizes = noise.roots[rows[:n_outer]] * (noise.is_log or outputs)
            if squares < tuning.SMALL_MISS**2 * (sizes @ sizes):
                squares = min(squares, law.squares - refit.squares)
            if not squares <= usual * (tuning.OUTER_ERROR + 12 / n_outer):
                return True
            # It keeps its form if freeing its exponents gains no more than chance would.
            freed = inner.fitted(loose, kept)
            n_freed = np.count_nonzero(loose.free) - np.count_nonzero(form.free)
            gain = (refit.squares - freed.squares) / inner.variance(refit) / inner.optimism(loose)
            if gain > n_freed + tuning.OUTER_STANDARD_ERRORS**2:
                return True
    return False


def _is_vague_outside(sample: Sample, law: Law) -> bool:
    """Free the exponents of a formula of several parts, and see how far its forecasts may err."""
    if len(law.form.kinds) == 1:
        return False
    loose = sample.fitted(sample.columns.loosened(law.form), law.noise, 0)
    spread, errors = covariance(sample, loose), []
    for row in _rows_beyond(sample, law.form):
        outputs, slopes, _ = row.evaluate(loose.form)
        error = float(np.sqrt(slopes[:, 0] @ spread @ slopes[:, 0]))
        errors.append(error / _size(sample, outputs[0]))
    return _mostly(errors, law.form, sample.columns) > tuning.VAGUEST_FORECAST


def _is_rival(sample: Sample, law: Law, other: Law, beyond: list[Columns]) -> bool:
    odder = max(sample.columns.oddness(other.form) - sample.columns.oddness(law.form), 0)
    lead = other.score - tuning.ODD_SHAPE_CHARGE * odder - law.score
    # A bend or a steep power can part from any law, just past the last row.
    if lead > sample.price or _is_abrupt(other.form, sample.columns):
        return False
    pairs = ((row.outputs(law.form)[0], row.outputs(other.form)[0]) for row in beyond)
    gaps = [abs(ours - theirs) / _size(sample, ours) for ours, theirs in pairs]
    return _mostly(gaps, law.form, sample.columns) > tuning.RIVAL_GAP


def _is_abrupt(form: Form, columns: Columns) -> bool:
    return bool((form.kinds >= MAX).any()) or columns.is_steep(form)


def _rows_beyond(sample: Sample, form: Form) -> list[Columns]:
    """Move rows away from the centre, and return those that leave the training range.

    Each stands alone, since a form that is undefined on one row is so on all.
    """
    columns, used = sample.columns, _used_numbers(form, sample.columns)
    logs = columns.logs[:, : tuning.SCAN_ROWS]
    stretch = np.where(columns.is_switch, 1, 1 + 2 * tuning.RIVAL_REACH)[:, None]
    logs = np.where(columns.is_raw[:, None], logs + np.log(stretch), logs * stretch)
    low, high = columns.logs.min(axis=1, keepdims=True), columns.logs.max(axis=1, keepdims=True)
    outside = np.flatnonzero(((logs < low) | (logs > high))[used].any(axis=0))
    moved = replace(columns, logs=logs)
    return [moved.take(row) for row in outside[: tuning.ROWS_BEYOND, None]]


def _size(sample: Sample, prediction: float) -> float:
    """Return what a forecast's error is measured against. A signed target passes through zero."""
    values = sample.losses[0].values[: tuning.SCAN_ROWS]
    return max(abs(prediction), values.std() * (values.min() < 0 < values.max()), 1e-300)


def _mostly(shares: list[float], form: Form, columns: Columns) -> float:
    """Return a high quantile. With several columns, the worst rows lie far out in all of them."""
    left_aside = tuning.WORST_ROWS * min(len(_used_numbers(form, columns)), 4)
    known = [share for share in shares if np.isfinite(share)]
    return float(np.quantile(known, 1 - left_aside)) if known else 0.0


def _used_numbers(form: Form, columns: Columns) -> Integers:
    return np.flatnonzero(form.exponents.any(axis=0) & ~columns.is_switch)


def _values(columns: Columns, column: int) -> Floats:
    return np.exp(columns.logs[column].clip(max=600)) * columns.signs[column]
