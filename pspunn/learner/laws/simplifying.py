"""Making a fitted form as simple as the rows allow."""

from collections.abc import Iterator

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.laws import kernel
from pspunn.learner.laws.form import Form, fraction_costs
from pspunn.learner.laws.kernel import COEFFICIENT, FIRST_EXPONENT, PHASE, POWER, TERM
from pspunn.learner.laws.sample import Law, Sample, by_score
from pspunn.learner.objective import inverse_root

_QUARTER_TURN = np.pi / 2


def covariance(sample: Sample, law: Law) -> Floats:
    """Return the covariance of the free numbers."""
    scales = np.sqrt(law.hessian.diagonal()) + 1e-100
    root = inverse_root(law.hessian / np.outer(scales, scales)) / scales
    return root.T @ root * sample.variance(law)


def simplified(sample: Sample, law: Law) -> Law:
    """Drop numbers and move others to simple values, for as long as the score improves."""
    refused: set[tuple[int, float]] = set()
    while np.isfinite(law.score) and len(refused) < tuning.MOST_REFUSALS:
        plan = list(_plan(sample, law, refused))
        if not plan:
            break
        # The plan rests on a quadratic model, so go only as far as the fit bears it out.
        while True:
            move, form, gain = plan[-1]
            trial = sample.fitted(tidied(sample, form), law.noise)
            if trial.score < law.score - (len(plan) > 1) * (gain - sample.price / 2):
                if trial.form.values.shape != law.form.values.shape:
                    refused.clear()
                law = trial
            elif len(plan) > 1:
                plan = plan[: len(plan) // 2]
                continue
            else:
                refused.add(move)
            break
    if not np.isfinite(law.score):
        return law
    others = [sample.fitted(form, law.noise) for form in _rewritten(sample, law.form)]
    return min([law, *(other for other in others if sample.allows(other.form))], key=by_score)


def _plan(
    sample: Sample, law: Law, refused: set[tuple[int, float]]
) -> Iterator[tuple[tuple[int, float], Form, float]]:
    """Yield moves by Wald tests, each with the form after it and the gain so far."""
    form = law.form
    places = np.flatnonzero(form.free)
    nodes, slots = np.divmod(places, form.values.shape[1])
    spread, values = covariance(sample, law), form.values.ravel()[places]
    price = sample.price * sample.optimism(form)
    is_exponent = slots >= FIRST_EXPONENT
    is_number = is_exponent & ~sample.columns.is_switch[(slots - FIRST_EXPONENT) * is_exponent]
    may_snap = is_number | (slots == POWER)
    # Zero saves an exponent, or for a coefficient or a power its whole node.
    whole_node = 1 + form.free[:, 1:].sum(axis=1) + np.count_nonzero(form.exponents, axis=1) / 2
    zero_saves = np.where(is_exponent, 1 + tuning.COST_OF_WHOLE, whole_node[nodes])
    zero_saves[(slots == PHASE) | ((nodes == 0) & ~is_exponent & (sum(form.kinds == TERM) < 2))] = 0
    denominators = np.array(tuning.DENOMINATORS)[:, None]
    is_open, total = np.ones(len(places), bool), 0.0
    while is_open.any():
        aims = np.vstack([np.zeros(len(values)), np.round(values * denominators) / denominators])
        saves = (1 - fraction_costs(aims)) * (may_snap & (aims != 0))
        saves[0] = zero_saves
        turns = np.round(values / _QUARTER_TURN) * _QUARTER_TURN
        aims[1], saves[1] = np.where(
            slots == PHASE, [turns, np.ones(len(turns))], [aims[1], saves[1]]
        )
        variances = np.maximum(spread.diagonal(), 1e-300)
        costs = (aims - values) ** 2 / variances
        # The surest moves go first, and a node goes only once its own exponents have settled.
        order = np.minimum(saves, 1 + tuning.COST_OF_WHOLE * is_exponent) * price - costs
        order[(saves * price <= costs) | ~is_open] = -np.inf
        for place, value in refused:
            order[(places == place) & (aims == value)] = -np.inf
        choice, p = np.unravel_index(order.argmax(), order.shape)
        if order[choice, p] == -np.inf:
            return
        aim, response = aims[choice, p], spread[p] / variances[p] * is_open
        followed = values + response * (aim - values[p])
        is_near = (np.abs(followed - values) < 0.5 + np.abs(values)).all()
        values = followed if is_near else values.copy()
        values[p], is_open[p] = aim, False
        spread = spread - np.outer(spread[:, p], response)
        total += float(saves[choice, p] * price - costs[choice, p])
        form = form.copy()
        form.values.ravel()[places], form.free.ravel()[places] = values, is_open
        yield (int(places[p]), float(aim)), form, total
        if not is_near or (choice == 0 and not is_exponent[p]):
            return


def tidied(sample: Sample, form: Form) -> Form:
    """Remove nodes that do nothing, and write a fixed phase as a sine or a cosine."""
    form = form.copy()
    for k in range(len(form.kinds) - 1, -1, -1):
        coefficient, power, phase = form.values[k, :FIRST_EXPONENT]
        parent = form.parents[k]
        if parent < 0:
            alike = (form.exponents[:k] == form.exponents[k]).all(axis=1) & (form.parents[:k] < 0)
            twins = [j for j in np.flatnonzero(alike) if j not in form.parents]
            if twins and k not in form.parents:
                form.values[twins[0], COEFFICIENT] += coefficient
                form = form.without(k)
            elif not coefficient and not form.free[k, COEFFICIENT] and sum(form.parents < 0) > 1:
                form = form.without(k)
        elif not coefficient or not power or form.is_constant[k]:
            with np.errstate(all="ignore"):
                level = np.power(kernel.base_and_slope(form.kinds[k], coefficient, phase)[0], power)
            form.values[parent, COEFFICIENT] *= level if np.isfinite(level) and level else 1.0
            form.free[parent, COEFFICIENT] = True
            form = form.without(k)
        elif form.kinds[k] in (kernel.SIN, kernel.COS) and not form.free[k, PHASE]:
            turns = round(phase / _QUARTER_TURN) + (form.kinds[k] == kernel.COS)
            is_negated = (turns % 4 >= 2) ^ (turns % 2 == 0 and coefficient < 0)
            if not (is_negated and power % 1):
                form.kinds[k] = kernel.COS if turns % 2 else kernel.SIN
                form.values[k, [COEFFICIENT, PHASE]] = abs(coefficient), 0.0
                form.values[parent, COEFFICIENT] *= (-1) ** power if is_negated else 1
    return form


def _rewritten(sample: Sample, form: Form) -> Iterator[Form]:
    """Yield other ways to write `form`, which may be shorter."""
    is_number = np.append([False, True, False], ~sample.columns.is_switch)
    # Exponents that make up for each other can resist one at a time, yet all move together.
    for denominator in (1, 2):
        rounded = form.copy()
        numbers = rounded.values[:, is_number]
        numbers[:, 0] = np.copysign(
            np.maximum(np.abs(numbers[:, 0]), 1 / denominator), numbers[:, 0]
        )
        rounded.values[:, is_number] = np.round(numbers * denominator) / denominator
        rounded.free[:, is_number] = False
        if (rounded.values != form.values).any():
            yield tidied(sample, rounded)
    for k in np.flatnonzero(form.kinds == kernel.ONE_PLUS):
        coefficient, power = form.values[k, [COEFFICIENT, POWER]]
        if k not in form.parents and (coefficient > 0 or power % 1 == 0):
            # (1 + u)^p is u^p (1 + 1 / u)^p.
            flipped, parent = form.copy(), form.parents[k]
            flipped.values[parent, COEFFICIENT] *= coefficient**power
            flipped.exponents[parent] += power * form.exponents[k]
            flipped.values[k, COEFFICIENT], flipped.exponents[k] = (
                1 / coefficient,
                -form.exponents[k],
            )
            is_loose = form.free[k, FIRST_EXPONENT:] | (
                form.free[k, POWER] & (form.exponents[k] != 0)
            )
            flipped.free[parent, FIRST_EXPONENT:] |= is_loose
            if not sample.columns.is_raw[form.exponents[k] != 0].any():
                yield flipped


def expanded(form: Form) -> Form:
    """Multiply out each term whose only factor is ``1 + u``."""
    for k in np.flatnonzero(form.kinds == kernel.ONE_PLUS):
        term = form.parents[k]
        is_only_factor = form.parents[term] < 0 and np.count_nonzero(form.parents == term) == 1
        if is_only_factor and form.values[k, POWER] == 1 and not form.free[k, POWER]:
            form = form.copy()
            form.kinds[k], form.parents[k] = TERM, -1
            form.values[k, COEFFICIENT] *= form.values[term, COEFFICIENT]
            form.exponents[k] += form.exponents[term]
            form.free[k] |= form.free[term]
    return form


def with_simple_constants(sample: Sample, law: Law, n_tiers: int | None = None) -> Law:
    """Move each coefficient that is known well, and is near 1, 1/2, 2 pi or the like, to that."""
    columns, is_open = sample.columns, np.ones(len(law.form.kinds), bool)
    while True:
        form = law.form
        errors = np.zeros(form.values.shape)
        errors[form.free] = np.sqrt(covariance(sample, law).diagonal())
        is_open &= form.free[:, COEFFICIENT]
        is_open &= ~(form.free[:, FIRST_EXPONENT:] | (form.exponents != 0) * columns.is_switch).any(
            1
        )
        moves = []
        for k in np.flatnonzero(is_open & (form.kinds < kernel.MAX)):
            value, error = abs(form.values[k, COEFFICIENT]), errors[k, COEFFICIENT]
            is_term = form.kinds[k] == TERM
            log_unit = form.exponents[k] @ columns.centres - is_term * np.log(sample.losses[0].unit)
            vaguest = tuning.VAGUEST_WEIGHT if is_term else tuning.VAGUEST_CONSTANT
            if abs(log_unit) > 100 or error > vaguest * value:
                continue
            for tier, (reach, simple) in enumerate(tuning.SIMPLE_CONSTANTS[:n_tiers]):
                aims = np.array(simple) * np.exp(log_unit)
                aim = aims[np.abs(aims - value).argmin()]
                # The longer the list, the likelier that one of it lies near by chance.
                if abs(aim - value) < reach * error and error < vaguest * value / 3**tier:
                    moves.append((tier, abs(aim - value) / error, k, aim))
        if not moves:
            return law if n_tiers else _with_simple_ratios(sample, law)
        *_, k, aim = min(moves)
        is_open[k], form = False, form.copy()
        form.values[k, COEFFICIENT] = np.copysign(aim, form.values[k, COEFFICIENT])
        form.free[k, COEFFICIENT] = False
        trial = sample.fitted(form, law.noise)
        if trial.score < law.score + sample.price and trial.form.values[k, 0] == form.values[k, 0]:
            law = trial


def _with_simple_ratios(sample: Sample, law: Law) -> Law:
    """Tie the terms' coefficients, as in ``k * a + 2 * k * b``, if all their ratios are simple."""
    form = law.form.copy()
    terms = np.flatnonzero((form.kinds == TERM) & form.free[:, COEFFICIENT])
    if len(terms) < 2 or np.count_nonzero(form.free) > len(terms):
        return law
    values, spread = form.values[terms, COEFFICIENT], covariance(sample, law)
    logs = np.log(np.abs(values)) - form.exponents[terms] @ sample.columns.centres
    reach, simple = tuning.SIMPLE_CONSTANTS[0]
    gaps = np.log(simple)[:, None] - (logs - logs[0])
    tied = values * np.exp(gaps[np.abs(gaps).argmin(axis=0), np.arange(len(terms))].clip(-9, 9))
    pull = law.hessian @ tied
    form.values[terms, COEFFICIENT] = tied * (pull @ values) / (pull @ tied)
    form.free[terms, COEFFICIENT] = False
    trial = sample.fitted(form, law.noise)
    is_sure = (np.sqrt(spread.diagonal()) < tuning.VAGUEST_WEIGHT * np.abs(values)).all()
    cost = (trial.squares - law.squares) / sample.variance(law)
    return trial._replace(score=law.score) if is_sure and cost < reach**2 + len(terms) else law
