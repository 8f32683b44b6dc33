"""Where a longer form could start: score tests on the residuals pick the products to try."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.laws import kernel
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import COEFFICIENT, FIRST_EXPONENT, ONE_PLUS, PHASE, POWER, TERM
from pspunn.learner.laws.sample import Law, Sample


class Start(NamedTuple):
    """A form to fit. The best few of each `family` get a longer trial."""

    family: str
    form: Form


class Scan:
    """The residuals of a law on its first rows, and what could explain them."""

    def __init__(self, sample: Sample, law: Law, n_rows: int, loosen: bool = True) -> None:
        self.sample, self.columns, self.law = sample, sample.columns, law
        self.n_rows = n_rows = min(n_rows, len(sample))
        self.form = self.columns.loosened(law.form)
        outputs, jacobian, pulls = self.columns.evaluate(self.form if loosen else law.form, n_rows)
        noise, roots = law.noise, law.noise.roots[:n_rows]
        self.scales = roots / outputs if noise.is_log else roots
        self.pulls = pulls * self.scales
        known = jacobian * self.scales
        known /= np.linalg.norm(known, axis=1, keepdims=True) + 1e-300
        sizes, directions = np.linalg.eigh(known @ known.T)
        self.known = (directions[:, sizes > 1e-11] / np.sqrt(sizes[sizes > 1e-11])).T @ known
        residuals = roots * (noise.target[:n_rows] - (np.log(outputs) if noise.is_log else outputs))
        residuals -= (self.known @ residuals) @ self.known
        self.residuals = residuals / np.sqrt(sample.variance(law))
        self.active = self._active_columns()
        self.exponents = self._on_active(_short_products(len(self.active)))
        self.monomials = self.columns.monomials(self.exponents, n_rows)

    def gains(self, shapes: Floats, host: Floats) -> Floats:
        """Return the deviance that each of `shapes`, times `host`, would save as one more term."""
        host = host / (np.abs(host).max() + 1e-300)
        total = np.square(shapes) @ np.square(host)
        novel = total - np.square(shapes @ (self.known * host).T).sum(axis=1)
        return (shapes @ (self.residuals * host)) ** 2 / np.maximum(novel, 1e-9 * total + 1e-300)

    def hosts(self) -> list[int]:
        """Return the nodes that may take a factor."""
        form = self.form
        idle = form.is_constant & (len(form.kinds) > 1)
        nodes = np.flatnonzero(~idle & (form.kinds < kernel.LOG)).tolist()
        return [node for node in nodes if form.depth(node) < tuning.DEEPEST]

    def strongest_pattern(self) -> float:
        """Return the most that any short product would save, alone or times a node."""
        hosts = [self.scales, *self.pulls[self.hosts()]]
        return max(float(self.gains(self.monomials, host).max(initial=0)) for host in hosts)

    def entering(self) -> Form | None:
        """Return the law with the one more exponent, or the bias, that would pay best."""
        form, logs = self.law.form, self.columns.logs[:, : self.n_rows]
        gains = np.array([self.gains(logs, pull) for pull in self.pulls])
        gains *= self.columns.movable(form) & (form.exponents == 0)
        node, column = np.unravel_index(gains.argmax(), gains.shape)
        if (bias := self.gains(np.ones((1, self.n_rows)), self.scales)[0]) > gains.max():
            longer = self.form.with_node(TERM, -1, 0.0, np.zeros(len(logs)))
        else:
            longer = self.form.copy()
            longer.free[node, FIRST_EXPONENT + column] = True
        return longer if max(bias, gains.max()) > self.sample.price else None

    def starts(self, has_factors: bool) -> Iterator[Start]:
        """Yield forms with one more term or factor, or with a factor of another kind."""
        gains = {node: self.gains(self.monomials, self.pulls[node]) for node in self.hosts()}
        hosts = sorted(gains, key=lambda node: -gains[node].max(initial=0))[: tuning.MOST_HOSTS]
        yield from self._terms({node: gains[node] for node in hosts})
        if not has_factors:
            return
        yield from self._other_kinds()
        yield from self._shorter()
        if self.form.n_factors >= tuning.MOST_FACTORS:
            return
        yield from self.logarithms()
        for rank, node in enumerate(hosts):
            scored = self.exponents[_best(gains[node], max(tuning.PRODUCTS_TRIED - rank, 1))]
            tried = np.unique(np.vstack([scored, self._own_products(node)]), axis=0)
            for exponents, inner in zip(
                tried, self.columns.monomials(tried, self.n_rows), strict=True
            ):
                yield from self._factors(node, exponents, inner)
            if self.form.kinds[node] == TERM:
                yield from self._bends(node)
        yield from self._waves([node for node in hosts if self.form.kinds[node] <= ONE_PLUS])

    def logarithms(self) -> Iterator[Start]:
        """Yield forms in which a term's small exponents become a logarithm, as ``x^a`` tends to."""
        form, columns = self.law.form, self.columns
        for node in form.plain_terms:
            own = form.exponents[node] * ~(columns.is_switch | columns.is_raw)
            small = own * (np.abs(own) < tuning.SMALL_EXPONENT)
            if not small.any():
                continue
            slope = small[np.abs(small).argmax()]
            inner = np.round(2 * small / slope) / 2
            if (inner % 1).any():
                inner, slope = 2 * inner, slope / 2
            rest, weight = form.exponents[node] - small, form.values[node, COEFFICIENT]
            # A term without those powers only shifts the logarithm.
            gaps = np.abs(form.exponents - rest).max(axis=1)
            twins = [k for k in form.plain_terms if k != node and gaps[k] < tuning.NEARLY_SIMPLE]
            shift = (weight + form.values[twins, COEFFICIENT].sum()) / (weight * slope)
            longer = form.with_node(kernel.LOG, node, np.exp(np.clip(shift, -100, 100)), inner)
            longer.values[node, COEFFICIENT], longer.exponents[node] = weight * slope, rest
            longer.free[node, FIRST_EXPONENT:] &= rest != 0
            for twin in reversed(twins):
                longer = longer.without(twin)
            yield Start("logarithm", longer)

    def _active_columns(self) -> Integers:
        """Return the few columns that new products are made of."""
        count = len(self.columns.logs)
        if count <= tuning.MOST_ACTIVE:
            return np.arange(count)
        ranks = self.columns.logs[:, : self.n_rows].clip(-3, 3)
        plain = self.columns.monomials(np.eye(count), self.n_rows)
        shapes = np.where(self.columns.is_raw[:, None], plain, ranks)
        hosts = [self.scales, *self.pulls[self.hosts()][: tuning.MOST_HOSTS]]
        appeal = np.max([self.gains(shapes**k, host) for k in (1, 2, 3) for host in hosts], axis=0)
        appeal += self.form.exponents.any(axis=0) * 2 * self.sample.price
        return np.sort(_best(appeal, tuning.MOST_ACTIVE))

    def _on_active(self, short: Floats) -> Floats:
        """Spread exponents of the active columns over all, and keep those that are defined."""
        exponents = np.zeros((len(short), len(self.columns.logs)))
        exponents[:, self.active] = short
        is_defined = (exponents[:, self.columns.is_raw] >= 0).all(axis=1)
        return exponents[is_defined & (exponents[:, self.columns.is_switch] < 2).all(axis=1)]

    def _opened(self, form: Form, *nodes: int) -> Form:
        """Free the exponents of all active columns in `nodes`."""
        movable = self.columns.movable(form)
        for node in nodes:
            form.free[node, FIRST_EXPONENT + self.active] = movable[node, self.active]
        return form

    def _terms(self, gains: dict[int, Floats]) -> Iterator[Start]:
        form, rng = self.form, self.sample.budget.rng
        if form.n_terms >= min(tuning.MOST_TERMS, self.sample.budget.max_hidden):
            return
        alone = self.gains(self.monomials, self.scales)
        new = [self.exponents[best] for best in _best(alone, tuning.PRODUCTS_TRIED)]
        for node in (node for node in gains if form.kinds[node] == TERM):
            near = self.exponents[_best(gains[node], tuning.PRODUCTS_TRIED)]
            new += [form.exponents[node] + exponents for exponents in near]
            # Half of a term that may be two terms merged.
            split = form.with_node(
                TERM, -1, form.values[node, COEFFICIENT] / 2, form.exponents[node]
            )
            step = form.exponents[node] * rng.normal(0, tuning.NUDGE, len(self.columns.logs))
            split.exponents[node] += step * ~self.columns.is_raw
            split.exponents[-1] -= step * ~self.columns.is_raw
            split.values[node, COEFFICIENT] /= 2
            yield Start("split", self._opened(split, node, -1))
        for exponents in new:
            yield Start("rigid term", form.with_node(TERM, -1, 0.0, exponents))
            yield Start("term", self._opened(form.with_node(TERM, -1, 0.0, exponents), -1))

    def _factors(self, node: int, exponents: Floats, inner: Floats) -> Iterator[Start]:
        largest = inner[np.abs(inner).argmax()]
        typical = np.median(np.abs(inner[inner != 0]))
        is_positive = not self.columns.is_raw[exponents != 0].any()
        shapes = [
            *((ONE_PLUS, -0.5 / largest, power) for power in (-1, -0.5, 0.5, 1)),
            *((ONE_PLUS, 1 / typical if inner.min() >= 0 else 0.5 / largest, p) for p in (-1, 0.5)),
            *((ONE_PLUS, -1 / typical, power) for power in (1, 2)),
            *((kernel.EXP, sign / largest, 1) for sign in (-1, 1)),
            *((kernel.LOG, level, 1) for level in (1, np.e / inner.min()) if is_positive),
        ]
        # A power of the same columns may have been standing in for the factor.
        shared, rigid = (exponents != 0) & ~self.columns.is_switch, []
        replaced = self.law.form.exponents[node] * shared
        for kept in {tuple(np.round(replaced[shared])), (0.0,) * int(shared.sum())}:
            rigid.append(form := self.law.form.copy())
            form.exponents[node, shared], form.free[node, FIRST_EXPONENT:][shared] = kept, False
        for kind, coefficient, power in shapes:
            for form in rigid:
                yield Start(
                    f"rigid {kind}", form.with_node(kind, node, coefficient, exponents, power)
                )
            longer = self.form.with_node(kind, node, coefficient, exponents, power)
            yield Start(f"{kind} {power}", self._opened(longer, node, -1))
        bare = min(rigid, key=lambda form: np.count_nonzero(form.exponents))
        if is_positive and (slope := replaced @ exponents / (exponents @ exponents)):
            yield Start("rigid slope", bare.with_node(kernel.EXP, node, slope, exponents))
            knee = bare.with_node(ONE_PLUS, node, 1 / typical, exponents, 2 * slope)
            knee.free[-1, POWER] = True
            yield Start("rigid knee", knee)
        if self.form.kinds[node] == TERM:
            nests = [
                *((ONE_PLUS, level, p, kernel.EXP, rate) for level, rate, p in tuning.SIGMOIDS),
                (kernel.EXP, -4, 1, kernel.EXP, -3),  # Gompertz's curve
                (kernel.LOG, 1, 1, ONE_PLUS, 1),
            ]
            for kind, level, power, inner_kind, rate in nests:
                nest = bare.with_node(kind, node, level, 0 * exponents, power)
                nest = nest.with_node(inner_kind, len(bare.kinds), rate / typical, exponents)
                nest.values[node, COEFFICIENT] *= -1 if level < 0 < rate else 1
                yield Start(f"nest {kind}", nest)
                if level == power == -1:  # it tends to 1 / u, and so hides a power of u
                    nest = nest.copy()
                    nest.exponents[node] = self.law.form.exponents[node] + exponents
                    nest.free[len(bare.kinds), COEFFICIENT] = False
                    yield Start("pole", self._opened(nest, node))

    def _own_products(self, node: int) -> Floats:
        """Return the product of which a node's odd exponents are a power, both ways up."""
        own = self.law.form.exponents[node] * ~(self.columns.is_switch | self.columns.is_raw)
        own = own * ((own % 1 != 0) | (np.abs(own) > tuning.STEEPEST_LAW))
        if not own.any():
            return np.zeros((0, len(own)))
        return np.round(own / np.abs(own).max()) * [[1], [-1]] + 0.0

    def _other_kinds(self) -> Iterator[Start]:
        form = self.form
        for node in np.flatnonzero(form.kinds != TERM):
            coefficient, power = form.values[node, [COEFFICIENT, POWER]]
            if form.kinds[node] in (ONE_PLUS, kernel.EXP):
                # Near u = 0 they all agree, so each starts with the same slope.
                for kind, other in [(kernel.EXP, 1), *((ONE_PLUS, p) for p in tuning.USUAL_POWERS)]:
                    changed = form.copy()
                    changed.kinds[node], changed.free[node, POWER] = kind, False
                    changed.values[node, [COEFFICIENT, POWER]] = coefficient * power / other, other
                    if (kind, other) != (form.kinds[node], power):
                        yield Start(f"as {kind} {other}", self._opened(changed, form.parents[node]))
            if form.kinds[node] != kernel.EXP:
                changed = form.copy()
                changed.free[node, PHASE] = form.kinds[node] in (kernel.SIN, kernel.COS)
                changed.free[node, POWER] = not changed.free[node, PHASE]
                yield Start("freed", changed)

    def _shorter(self) -> Iterator[Start]:
        """Drop a term or a factor that a later factor, perhaps upside down, makes needless."""
        form = self.form
        for node in range(len(form.kinds) if form.n_factors else 0):
            rest = form.without(node)
            if not rest.n_factors:
                continue
            yield Start("shorter", self._opened(rest.copy(), *range(len(rest.kinds))))
            for k in np.flatnonzero(rest.kinds == ONE_PLUS):
                if k not in rest.parents and not self.columns.is_raw[rest.exponents[k] != 0].any():
                    turned = rest.copy()
                    turned.exponents[k] *= -1
                    turned.values[k, COEFFICIENT] **= -1
                    yield Start("turned", self._opened(turned, rest.parents[k]))

    def _bends(self, node: int) -> Iterator[Start]:
        columns = self.columns
        usable = self.active[columns.may_bend[self.active]]
        if not len(usable):
            return
        logs = columns.logs[usable, : self.n_rows]
        knees = np.quantile(logs, tuning.BEND_QUANTILES, axis=1).T
        hinges = np.maximum(logs[:, None] - knees[:, :, None], 0).reshape(-1, self.n_rows)
        for best in _best(self.gains(hinges, self.pulls[node]), 2):
            exponents = np.eye(1, len(columns.logs), usable[best // knees.shape[1]])[0]
            for kind in (kernel.MAX, kernel.MIN):
                longer = self.form.with_node(kind, node, np.exp(-knees.flat[best]), exponents, 0.01)
                longer.free[-1, POWER] = True
                longer.free[node, FIRST_EXPONENT:] |= (exponents != 0) & (kind == kernel.MAX)
                yield Start("bend", longer)

    def _waves(self, hosts: list[int]) -> Iterator[Start]:
        columns, form = self.columns, self.form
        exponents = self._on_active(_angles(len(self.active)))
        exponents = exponents[~exponents[:, columns.is_switch].any(axis=1)]
        n_rows = min(self.n_rows, tuning.WAVE_ROWS)
        inner = columns.monomials(exponents, n_rows)
        spans = np.ptp(np.quantile(inner, [0.02, 0.98], axis=1), axis=0)[:, None] + 1e-9
        # Angles are often in radians already; otherwise only the range hints at a frequency.
        given = np.exp((exponents @ columns.centres).clip(-50, 50))[:, None] * tuning.USUAL_RATES
        rates = np.hstack([given, np.pi * np.array(tuning.HALF_TURNS) / spans])
        products, choices = np.nonzero((rates * spans > 1) & (rates * spans < n_rows / 4))
        rates = rates[products, choices]
        angles = (inner[products] * rates[:, None]).astype(np.float32)
        waves = np.stack([np.sin(angles), np.cos(angles)])
        is_single = np.count_nonzero(exponents[products], axis=1) == 1
        for node in (-1, *hosts):
            host = (self.scales if node < 0 else self.pulls[node])[:n_rows]
            host = host / (np.abs(host).max() + 1e-300)
            pulls = waves @ (self.residuals[:n_rows] * host).astype(np.float32)
            total = np.square(waves) @ np.square(host).astype(np.float32)
            known = waves @ (self.known[:, :n_rows] * host).T.astype(np.float32)
            novel = total - np.square(known).sum(axis=2) * self.n_rows / n_rows
            gains = (pulls**2 / np.maximum(novel, 0.02 * total + 1e-30)).sum(axis=0)
            tried = {*_best(gains, 2), *_best(gains * is_single, tuning.PRODUCTS_TRIED)}
            for best in sorted(tried):
                angle, rate = exponents[products[best]], rates[best]
                if node < 0 or form.kinds[node] == TERM:
                    # A term with nothing but the wave, or with the powers of the host too.
                    powers = (angle == 0) * form.exponents[node] * (node >= 0)
                    longer = self._opened(
                        form.with_node(TERM, -1, 0.0, powers), *[-1] * (node >= 0)
                    )
                    phase = float(np.arctan2(pulls[1, best], pulls[0, best]))
                    wave = longer.with_node(kernel.SIN, len(form.kinds), rate, angle, 1, phase)
                    yield Start("added wave", wave)
                if node >= 0:
                    yield from self._wave_factors(node, angle, rate)
            # Less than half a turn looks like a power, and so leaves no mark on the residuals.
            if node >= 0 and len(gains):
                best = products[(gains * is_single).argmax()]
                bare = _without_powers(self.law.form, node, exponents[best])
                for kind, arc in (kernel.SIN, tuning.SHORT_ARC), (kernel.COS, tuning.SHORT_ARC / 2):
                    rate = arc / np.abs(inner[best]).max()
                    yield Start("arc", bare.with_node(kind, node, rate, exponents[best]))

    def _wave_factors(self, node: int, angle: Floats, rate: float) -> Iterator[Start]:
        form = _without_powers(self._opened(self.form.copy(), node), node, angle)
        for kind in (kernel.SIN, kernel.COS):
            yield Start("wave", form.with_node(kind, node, rate, angle, 1, 0.0))
            yield Start("wave", form.with_node(kind, node, rate / 2, angle, 2))
            for power in (1, -1):
                ripple = form.with_node(ONE_PLUS, node, 0.01, np.zeros(len(angle)), power)
                yield Start("ripple", ripple.with_node(kind, len(form.kinds), rate, angle, 1, 0.0))


def _without_powers(form: Form, node: int, angle: Floats) -> Form:
    """Remove a node's powers of an angle, which may have been standing in for a wave."""
    form = form.copy()
    form.exponents[node, angle != 0] = 0
    form.free[node, FIRST_EXPONENT:][angle != 0] = False
    return form


def _best(gains: Floats, count: int) -> Integers:
    return np.argsort(-gains, kind="stable")[:count]


@cache
def _short_products(count: int) -> Floats:
    """Return the exponents of every power of one column, and product or ratio of two."""
    single = np.eye(count)
    pairs = [
        power * (first * single[i] + second * single[j])
        for i, j in combinations(range(count), 2)
        for first, second, power in product((1, -1), (1, -1), (1, 2))
        if power == 1 or first != second
    ]
    return np.vstack([single, -single, 2 * single, -2 * single, *pairs])


@cache
def _angles(count: int) -> Floats:
    """Return the exponents of each column, of two multiplied, and of those over a third."""
    single = np.eye(count)
    pairs = [single[i] + single[j] for i, j in combinations(range(count), 2)]
    ratios = [above - below for above in (*single, *pairs) for below in single if not above @ below]
    return np.vstack([single, *pairs, *ratios[: tuning.MOST_ANGLES]])
