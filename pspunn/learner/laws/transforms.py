"""Forms that a regression can find once the target is transformed, as on an Arrhenius plot.

A step from a power law seldom reaches them: a steep exponential, or a sum under a root or a bar.
"""

from collections.abc import Iterator

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import COEFFICIENT, EXP, FIRST_EXPONENT, ONE_PLUS
from pspunn.learner.laws.moves import Scan
from pspunn.learner.laws.regressions import stepwise
from pspunn.learner.laws.sample import Sample, by_score


def starts(sample: Sample, product: Form) -> Iterator[Form]:
    """Yield the forms that fit better than the power law `product`."""
    if not sample.budget.has_factors or sample.budget.expired:
        return
    law = sample.judged(product)
    if not np.isfinite(law.score):
        return
    scan = Scan(sample, law, tuning.SCAN_ROWS)
    families = [(start.form for start in scan.logarithms()), _relaxations(scan)]
    values = sample.losses[0].values[: scan.n_rows]
    # A row's logarithm is as well known as its value is, for its size.
    weights = np.square(law.noise.roots[: scan.n_rows] * (law.noise.is_log or values)) * (
        values > 0
    )
    if np.mean(values > 0) > tuning.MOSTLY_POSITIVE and weights.any():
        logs = np.log(np.where(values > 0, values, 1.0))
        families += [_exponentials(scan, logs, weights), _sums(scan, logs, weights)]
    for forms in families:
        trials = [sample.trial(form, law.noise, tuning.TRIAL_STEPS, scan.n_rows) for form in forms]
        trials.sort(key=lambda trial: trial[1])
        best = trials[: tuning.SEMIFINALISTS]
        fits = sorted((sample.fitted(form, law.noise) for form, _, _ in best), key=by_score)
        # In much noise, such a flexible shape only crowds out plainer ones.
        fits = [fit for fit in fits if sample.unexplained(fit) < tuning.NOISY]
        fits = [fit for fit in fits if fit.squares < law.squares]
        yield from (fit.form for fit in fits[: tuning.FINALISTS])


def _regressed(
    scan: Scan, shapes: Floats, target: Floats, weights: Floats, most: int
) -> tuple[list[int], Floats]:
    evidence = scan.sample.evidence * scan.n_rows / len(scan.sample)
    return stepwise(shapes, target, weights * evidence / weights.sum(), scan.sample.price, most)


def _exponentials(scan: Scan, logs: Floats, weights: Floats) -> Iterator[Form]:
    """Yield a power law times ``exp(u)``, for the short products that best fit the logarithm."""
    columns = scan.columns
    usable = np.flatnonzero(~columns.is_raw)
    shapes = np.vstack([columns.logs[usable, : scan.n_rows], scan.monomials])
    in_use = np.flatnonzero(scan.law.form.exponents[0, usable]).tolist()
    sets = [_regressed(scan, shapes, logs, weights, len(in_use) + tuning.MOST_EXPONENTIALS)[0]]
    # Over a narrow range, a power and an exponential are too alike for a stepwise choice.
    gains = scan.gains(scan.monomials, scan.pulls[0])
    for best in np.argsort(-gains, kind="stable")[: tuning.PRODUCTS_TRIED + 1].tolist():
        others = [i for i in in_use if not scan.exponents[best, usable[i]]]
        sets += [[*kept, len(usable) + best] for kept in (others, in_use)]
    roots = np.sqrt(weights)
    for chosen in dict.fromkeys(tuple(sorted(each)) for each in sets):
        design = np.vstack([shapes[list(chosen)], np.ones(scan.n_rows)]) * roots
        numbers = np.linalg.lstsq(design.T, logs * roots)[0]
        form = Form.sum_of(np.zeros((1, len(columns.logs))), np.exp(numbers[-1:].clip(-200, 200)))
        for index, number in zip(chosen, numbers, strict=False):
            if index < len(usable):
                form.exponents[0, usable[index]] = number
                form.free[0, FIRST_EXPONENT + usable[index]] = True
            else:
                form = form.with_node(EXP, 0, number, scan.exponents[index - len(usable)])
        if 0 < form.n_factors <= tuning.MOST_EXPONENTIALS:
            yield form


def _relaxations(scan: Scan) -> Iterator[Form]:
    """Yield sums of columns, alone or times an exponential of one more: ``a + b * exp(-t)``."""
    columns, noise = scan.columns, scan.law.noise
    values = scan.sample.losses[0].values[: scan.n_rows]
    weights = np.square(noise.roots[: scan.n_rows] / (values if noise.is_log else 1))
    singles = np.eye(len(columns.logs))[scan.active]
    plain = columns.monomials(singles, scan.n_rows)
    for i in np.flatnonzero(~columns.is_switch[scan.active]):
        hosts = singles * (np.arange(len(singles)) != i)[:, None]
        levels = columns.monomials(hosts, scan.n_rows)
        for rates in tuning.RELAXATION_RATES:
            scaled = np.array([0, *rates]) / (np.ptp(plain[i]) + 1e-300)
            decays = np.exp(np.outer(scaled, plain[i]).clip(-100, 100))
            shapes = (decays[:, None] * levels).reshape(-1, scan.n_rows)
            chosen, numbers = _regressed(scan, shapes, values, weights, 3)
            speeds, owners = np.divmod(np.array(chosen, np.intp), len(hosts))
            form = Form.sum_of(np.vstack([hosts[owners], 0 * singles[i]]), numbers)
            for node in np.flatnonzero(speeds).tolist():
                form = form.with_node(EXP, node, scaled[speeds[node]], singles[i])
            if form.n_factors:
                yield form


def _sums(scan: Scan, logs: Floats, weights: Floats) -> Iterator[Form]:
    """Yield a product times a power of a sum of two or three short products."""
    columns, own = scan.columns, scan.law.form.exponents[0]
    halves = np.round(2 * own) / 2
    common = halves * (np.abs(own - halves) < tuning.NEARLY_SIMPLE) * ~columns.is_raw
    common += own * columns.is_switch
    for outside in np.unique([common, own * columns.is_switch], axis=0):
        rest = logs - outside @ columns.logs[:, : scan.n_rows].clip(min=-60)
        for power in tuning.POWERS_OF_SUMS:
            exponents = np.unique(np.vstack([scan.exponents, scan.exponents / abs(power)]), axis=0)
            shapes = columns.monomials(exponents, scan.n_rows)
            target = np.exp((rest / power).clip(-60, 60))
            chosen, numbers = _regressed(scan, shapes, target, weights / target**2, 3)
            terms = np.vstack([exponents[chosen], np.zeros(len(own))])
            sizes = numbers * np.append(
                np.abs(shapes[chosen] / target).mean(axis=1), 1 / target.mean()
            )
            first = sizes.argmax()
            others = [k for k in np.argsort(-np.abs(sizes)) if k != first][:2]
            if not others or sizes[first] <= 0:
                continue
            # a + b + c is a * (1 + b / a * (1 + c / b)).
            form = Form.sum_of(outside + power * terms[[first]], np.ones(1))
            form.values[0, COEFFICIENT] = numbers[first] ** power
            for node, (above, k) in enumerate(zip([first, *others], others, strict=False)):
                ratio, inner = numbers[k] / numbers[above], terms[k] - terms[above]
                form = form.with_node(ONE_PLUS, node, ratio, inner, 1.0 if node else power)
            if scan.sample.allows(form):
                yield form
