"""The ways to change a formula, each with a score test of what it would gain.

Any node is a site where something may be added, or multiplied in. The formula's derivative by the
site turns that into a direction in the residuals, so one product of matrices tests many changes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.program import Program
from pspunn.formula.tree import (
    ONE,
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    add,
    base_and_exponent,
    call,
    children,
    columns_of,
    constants_of,
    evaluate,
    factors_of,
    multiply,
    power,
    terms_of,
    with_children,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.candidates import Candidate
from pspunn.learner.formulas.curves import FACTORS, Grid, Library
from pspunn.learner.formulas.description import USUAL_CONSTANT
from pspunn.learner.formulas.forms import (
    Freeing,
    exponents_in,
    has_shape,
    is_shape,
    new_constant,
    scaling_of,
    shape_call,
    written_out,
)
from pspunn.learner.formulas.monomials import Curves, Monomial

Starts = Sequence[Mapping[str, float]]


class Move(NamedTuple):
    """Puts `new` in the place of `old`.

    Attributes
    ----------
    explained : float
        The squares that it promises to remove.
    added : Node
        What it adds, which says what it costs.
    starts : sequence of mapping
        Values to try for some constants, in place of those in the tree.
    """

    kind: str
    old: Node
    new: Node
    explained: float
    added: Node
    starts: Starts = ({},)


class _Site(NamedTuple):
    node: Node
    multiplies: bool
    is_root: bool = False


class Scan:
    """The moves from one fitted formula, all of whose coefficients are constants.

    With `frees_exponents`, what a move adds has constants for its exponents too.
    """

    def __init__(self, library: Library, parent: Candidate, frees_exponents: bool) -> None:
        self._library, self._sample, self._parent = library, library.sample, parent
        self._monomials, self._frees = library.monomials, frees_exponents
        self._freeing = Freeing(self._sample.features, self._sample.whole_only, True)
        self._basis = parent.fit.basis
        self._residuals = parent.fit.residuals - self._basis @ (parent.fit.residuals @ self._basis)
        self.total = float(self._residuals @ self._residuals)
        # What a move must explain to pay for a constant.
        self._least = -self.total * math.expm1(-2 * USUAL_CONSTANT / self._sample.n_rows)

    def moves(self) -> Iterator[Move]:
        """Yield the most promising moves, from a test of monomials at every site."""
        sites = list(_sites(self._parent.tree, len(self._library.columns) > 1))
        terms: list[tuple[float, Node, Floats, Monomial]] = []
        factors = terms.copy()
        for site, sensitivity in zip(sites, self._sensitivities(sites), strict=True):
            if not 0 < np.abs(sensitivity).max() < math.inf:
                continue
            best = self._monomials.best(sensitivity, self._residuals, self._basis, tuning.BEAM)
            tested = [(score, site.node, sensitivity, monomial) for score, monomial in best]
            (factors if site.multiplies else terms).extend(tested)
            if site.multiplies:
                yield from self._powers(site.node, sensitivity)
            if site.is_root:
                products = [each.node for _, each in best if len(each.exponents) > 1]
                yield from self._waves(site, sensitivity, products)
                yield from self._shapes(site, sensitivity, products[:1])
                if site.multiplies:
                    yield from self._breaks(site.node, sensitivity)
            elif type(site.node) is Sum:
                yield from self._waves(site, sensitivity, [])
        for place in sorted(terms, key=itemgetter(0))[: tuning.BEAM]:
            yield self._term(*place[1:])
        for place in sorted(factors, key=itemgetter(0))[: tuning.BEAM]:
            yield from self._factors(*place[1:])

    def _node(self, monomial: Monomial) -> Node:
        return self._freeing.product(monomial.node) if self._frees else monomial.node

    def _gains(self, curves: Curves, sensitivity: Floats) -> Floats:
        return curves.gains(sensitivity, self._residuals, self._basis)

    def _test(self, values: Floats, sensitivity: Floats) -> tuple[float, float]:
        """Return the squares that one curve would explain, and its coefficient."""
        explained, coefficient = self._gains(Curves(values[None]), sensitivity)[:, 0]
        return float(explained), float(coefficient)

    def _starts(self, constant: Constant, direction: Floats) -> Starts:
        """Return the values of the other constants after a Gauss-Newton step to a new one's."""
        fit, tree = self._parent.fit, self._parent.tree
        steps = fit.covariance @ ((fit.residuals - constant.value * direction) @ fit.jacobian)
        values, exponents = constants_of(tree), exponents_in(tree)
        moved = {
            name: values[name] + step
            for name, step in zip(fit.names, steps.tolist(), strict=True)
            if name in exponents or abs(step) < abs(values[name])
        }
        return [moved]

    def _sensitivities(self, sites: list[_Site]) -> Floats:
        """Differentiate by a constant that is put at each site, where it changes nothing."""
        marks: dict[int, list[tuple[str, bool]]] = {}
        for number, site in enumerate(sites):
            marks.setdefault(id(site.node), []).append((f"site {number}", site.multiplies))

        def marked(node: Node) -> Node:
            parts = children(node)
            new = with_children(node, [marked(part) for part in parts]) if parts else node
            for name, multiplies in marks.get(id(node), ()):
                new = (
                    multiply(Constant(name, 1), new) if multiplies else add(new, Constant(name, 0))
                )
            return new

        program = Program(written_out(marked(self._parent.tree)), self._sample.features)
        _, jacobian = program.differentiate(np.array(program.start(), dtype=float))
        rows = dict(zip(program.names, jacobian * self._parent.fit.roots, strict=True))
        none = np.zeros(len(self._residuals))  # for a site that an exact 0 multiplies
        return np.array([rows.get(f"site {number}", none) for number in range(len(sites))])

    def _term(self, site: Node, sensitivity: Floats, monomial: Monomial) -> Move:
        """Add a monomial."""
        explained, value = self._test(monomial.values, sensitivity)
        term = multiply(coefficient := new_constant(value), self._node(monomial))
        starts = self._starts(coefficient, sensitivity * monomial.values)
        return Move("term", site, add(site, term), explained, term, starts)

    def _powers(self, site: Node, sensitivity: Floats) -> Iterator[Move]:
        """Multiply by a power of one more column, or of the few that are most wanted."""
        present = {base_and_exponent(factor)[0] for factor in factors_of(site)}
        bases, logs = self._library.logarithms
        explained, _ = self._gains(logs, sensitivity)
        order = [k for k in np.argsort(-explained, kind="stable") if bases[k] not in present]
        for count in {min(len(order), 1), min(len(order), 5 if self._frees else 1)} - {0}:
            factors = [Power(bases[k], new_constant(0.0)) for k in order[:count]]
            promise = min(explained[order[:count]].sum(), self.total)
            yield Move("power", site, multiply(site, *factors), promise, multiply(*factors))

    def _breaks(self, site: Node, sensitivity: Floats) -> Iterator[Move]:
        """Change a column's exponent from some value on, which makes a broken power law."""
        for column in self._library.arguments:
            grid = self._library.breaks(column)
            promises, exponents = self._gains(grid.curves, sensitivity)
            for place in _best_of_each_kind(grid, promises, 1):
                base = call("max", column, new_constant(grid.starts[place]["breakpoint"]))
                factor = Power(base, exponent := new_constant(exponents[place]))
                starts = self._starts(exponent, sensitivity * grid.curves.on_rows(place))
                yield Move("break", site, multiply(site, factor), promises[place], factor, starts)

    def _factors(self, site: Node, sensitivity: Floats, monomial: Monomial) -> Iterator[Move]:
        """Multiply by functions of a monomial, or of its reciprocal."""
        inverse = tuple((atom, -each) for atom, each in monomial.exponents)
        for argument in (monomial, self._monomials.monomial(inverse)) if inverse else ():
            explained, value = self._test(argument.values, sensitivity)
            if not explained:
                continue
            inner = multiply(scale := new_constant(value), self._node(argument))
            starts = self._starts(scale, sensitivity * argument.values)
            for kind, factor in (("sum", add(1.0, inner)), ("exponential", call("exp", inner))):
                yield Move(kind, site, multiply(site, factor), explained, factor, starts)
            yield from self._functions(site, sensitivity, argument)

    def _functions(self, site: Node, sensitivity: Floats, argument: Monomial) -> Iterator[Move]:
        """Multiply by a power of one of `FACTORS`, whose logarithm the test finds a multiple of."""
        if not (grid := self._library.factors(argument.node)):
            return
        (curves, scales), node = grid, self._node(argument)
        tests = self._gains(curves, sensitivity).reshape(2, len(FACTORS), -1)
        for number, (factor, promises, estimates) in enumerate(zip(FACTORS, *tests, strict=True)):
            kind = f"function {number}"
            if self._frees and len(factor.exponents) > 2 and promises.max() > self._least:
                place = int(promises.argmax())
                base = factor.of(multiply(new_constant(scales[place]), node))
                new: Node = Power(base, exponent := new_constant(estimates[place]))
                direction = sensitivity * curves.on_rows(number * len(scales) + place)
                starts = self._starts(exponent, direction)
                yield Move(kind, site, multiply(site, new), promises[place], new, starts)
                continue
            for value in factor.exponents:
                ratios = estimates / value
                # A ratio of like quantities needs no constant at all.
                exact = promises[0] * (1 - (1 - 1 / ratios[0]) ** 2)
                if len(argument.exponents) > 1 and exact > self._least:
                    new, added = (power(f(argument.node), value) for f in (factor.whole, factor.of))
                    yield Move(kind, site, multiply(site, new), exact, added)
                # A change of scale makes up for a multiple that is not quite the exponent.
                near = np.where((ratios > 0.5) & (ratios < 2), promises, 0.0)
                if near[place := int(near.argmax())] > self._least:
                    u = multiply(scale := new_constant(scales[place]), node)
                    # The divisor's scale belongs to the coefficient, and must not be tied to `u`.
                    new = power(factor.whole(u, multiply(scale.value, node)), value)
                    added = power(factor.of(u), value)
                    starts = [{}, {scale.name: scale.value * ratios[place]}]
                    yield Move(kind, site, multiply(site, new), near[place], added, starts)

    def _waves(self, site: _Site, sensitivity: Floats, products: list[Node]) -> Iterator[Move]:
        """Add a sine, or multiply by one, at the highest peak of the periodograms."""
        sensitivity = sensitivity / (size := np.abs(sensitivity).max())
        weights, is_term = np.square(sensitivity), site.is_root and not site.multiplies
        ratios = np.where(weights > 1e-20, self._residuals / sensitivity, 0.0)
        # Noise alone gives a peak of about a nat for each factor of e in the frequencies tried.
        nat = 2 * self.total / self._sample.n_rows
        found = [
            (wave.explained - nat * math.log(len(periodogram.omegas)), wave, angle)
            for angle, periodogram in self._library.periodograms(
                products, is_term and not self._frees
            )
            for wave in periodogram.peaks(ratios, 1, weights)
        ]
        if not found:
            return
        promise, (omega, phase, explained), angle = max(found, key=itemgetter(0))
        if is_term:
            wave = shape_call("sine", angle, {"omega": omega, "phase": phase})
        else:
            amplitude = math.sqrt(2 * max(explained, 0) / weights.sum()) / size
            inner = add(multiply(new_constant(omega), angle), new_constant(phase))
            wave = multiply(new_constant(amplitude), call("sin", inner))
        new = multiply(site.node, add(1.0, wave)) if site.multiplies else add(site.node, wave)
        yield Move("wave", site.node, new, promise, wave)

    def _shapes(self, site: _Site, sensitivity: Floats, products: list[Node]) -> Iterator[Move]:
        """Add a shape of the catalogue, or put one in a term in place of its argument's factors."""
        if site.multiplies and (has_shape(site.node) or type(site.node) is Sum):
            return
        found: dict[str, tuple[float, Grid, int, Node, Node]] = {}
        grids = self._library.shapes([] if site.multiplies else products)
        residuals, basis = self._residuals, self._basis
        if site.multiplies and grids:
            residuals, basis = self._without_term(site.node, sensitivity)
        for argument, grid in grids:
            rest = self._without(site.node, argument) if site.multiplies else ONE
            scale = evaluate(rest, self._sample.inputs) * self._parent.fit.roots
            promises = (
                grid.curves.gains(scale, residuals, basis)[0] + self.total - residuals @ residuals
            )
            for place in _best_of_each_kind(grid, promises, len(SHAPES) // len(grids)):
                if promises[place] > found.get(grid.kinds[place], (0.0,))[0]:
                    found[grid.kinds[place]] = promises[place], grid, place, argument, rest
        for explained, grid, place, argument, rest in found.values():
            name = grid.kinds[place]
            shape = shape_call(name, self._library.argument(name, argument), grid.starts[place])
            new = multiply(rest, shape) if site.multiplies else add(site.node, shape)
            yield Move(name, site.node, new, explained, shape)

    def _without(self, term: Node, argument: Node) -> Node:
        """Return a term without its scale, and without its factors of one column."""
        own = columns_of(argument) if type(argument) is Column else None
        kept = multiply(*(each for each in factors_of(term) if columns_of(each) not in ([], own)))
        return self._freeing.product(kept) if scaling_of(term) else kept

    def _without_term(self, term: Node, values: Floats) -> tuple[Floats, Floats]:
        """Return the residuals of the other terms alone, and a basis of those terms."""
        roots, inputs = self._parent.fit.roots, self._sample.inputs
        others = [each for each in terms_of(self._parent.tree) if each is not term]
        columns = np.array([evaluate(written_out(each), inputs) * roots for each in others])
        basis = np.linalg.qr(columns.reshape(-1, len(roots)).T)[0]
        residuals = self._parent.fit.residuals + values
        return residuals - basis @ (residuals @ basis), basis


def _best_of_each_kind(grid: Grid, promises: Floats, count: int) -> list[int]:
    """Return the best curve of each of the `count` best kinds."""
    order = np.argsort(promises, kind="stable").tolist()
    places = dict(zip([grid.kinds[place] for place in order], order, strict=True))
    best = sorted(places.values(), key=lambda place: -promises[place])[:count]
    return [place for place in best if promises[place] > 0]


def _sites(tree: Node, has_other_columns: bool) -> Iterator[_Site]:
    def in_sum(node: Node, is_root: bool = False) -> Iterator[_Site]:
        yield _Site(node, False, is_root)
        if type(node) is Sum and is_root:
            yield _Site(node, True, True)
        for term in terms_of(node):
            yield _Site(term, True, is_root)
            for factor in factors_of(term):
                yield from in_factor(base_and_exponent(factor)[0])

    def in_factor(base: Node) -> Iterator[_Site]:
        if type(base) is Column:
            yield _Site(base, False)
        elif type(base) is Sum:
            yield from in_sum(base)
        elif type(base) is Call and is_shape(base):
            yield _Site(base.arguments[0], False)
            for argument in base.arguments if has_other_columns else ():
                if type(argument) in (Column, Constant):
                    yield _Site(argument, True)
                elif type(argument) is not Number:
                    yield from in_sum(argument)
        elif type(base) is Call and base.name not in ("abs", "sign", "max"):
            yield from in_sum(base.arguments[0])

    return in_sum(tree, True)


def cuts(node: Node) -> Iterator[Node]:
    """Yield `node` without each of its terms and factors, and each function that may be a line."""
    parts = children(node)
    if type(node) is Call and node.name in ("sin", "tanh"):
        yield parts[0]
    for place, part in enumerate(parts):
        if type(node) is Sum or (type(node) is Product and columns_of(part)):
            yield with_children(node, parts[:place] + parts[place + 1 :])
        for cut in cuts(part):
            yield with_children(node, (*parts[:place], cut, *parts[place + 1 :]))
