"""The ways to change a formula, each with a score test of what it would gain.

Any node is a site where something may be added, or multiplied in. The formula's derivative by the
site turns that into a direction in the residuals, so one product of matrices tests many changes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.catalogue import strongest_waves
from pspunn.formula.program import Program
from pspunn.formula.tree import (
    ONE,
    Call,
    Column,
    Constant,
    Node,
    Power,
    Product,
    Sum,
    add,
    base_and_exponent,
    call,
    children,
    columns_of,
    evaluate,
    factors_of,
    multiply,
    subtract,
    terms_of,
    with_children,
)
from pspunn.learner.formulas.candidates import Candidate, Sample
from pspunn.learner.formulas.curves import (
    FACTORS,
    Grid,
    argument_of,
    factors_of_monomial,
    shapes_of,
)
from pspunn.learner.formulas.forms import (
    Freeing,
    has_shape,
    is_shape,
    new_constant,
    scaling_of,
    shape_call,
    written_out,
)
from pspunn.learner.formulas.monomials import Monomial, Monomials, gains

_PER_SITE = 2  # monomials, or shapes, that are tried at one site
_ARGUMENTS = 6  # columns whose shapes and waves are tried


@dataclass(frozen=True)
class Move:
    """Puts `new` in the place of `old`.

    Attributes
    ----------
    explained : float
        The squares that it promises to remove.
    added : Node
        What it adds, which says what it costs.
    starts : sequence of mapping
        Values to try for some constants, in place of those in `new`.
    """

    old: Node
    new: Node
    explained: float
    added: Node
    starts: Sequence[Mapping[str, float]] = field(default_factory=lambda: [{}])


class _Site(NamedTuple):
    node: Node
    multiplies: bool
    is_root: bool = False


class Library:
    """What the moves on one sample draw from. Curves are computed once, when first needed."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.monomials = sample, Monomials(sample)
        self.shapes = cache(partial(shapes_of, sample))
        self.factors = cache(lambda node: factors_of_monomial(sample.features(node)))
        self.columns = [
            atom
            for atom in self.monomials.atoms
            if type(atom) is Column and atom.index < sample.n_columns
        ]
        self.numbers = [atom for atom in self.columns if atom.index not in sample.whole_only]
        # With few settings, any shape passes through the mean of each.
        self.arguments: list[Node] = [
            atom for atom in self.numbers if len(np.unique(sample.features(atom))) > 3
        ][:_ARGUMENTS]
        self.angles: list[Node] = [argument_of(sample, "sine", each) for each in self.arguments]
        for one, other in combinations(self.arguments, 2):
            self.angles.append(multiply(one, other))
            if subtract(one, other) in self.monomials.atoms:
                self.angles.append(subtract(one, other))


class Scan:
    """The moves from one fitted formula, all of whose coefficients are constants.

    With `frees_exponents`, what a move adds has constants for its exponents too.
    """

    def __init__(self, library: Library, parent: Candidate, frees_exponents: bool) -> None:
        self._library, self._sample, self._parent = library, library.sample, parent
        self._frees = frees_exponents
        self._freeing = Freeing(self._sample.features, self._sample.whole_only, True)
        self._basis = parent.fit.basis
        self._residuals = parent.fit.residuals - self._basis @ (parent.fit.residuals @ self._basis)
        self.total = float(self._residuals @ self._residuals)

    def moves(self) -> Iterator[Move]:
        """Yield the most promising moves at every site."""
        sites = list(_sites(self._parent.tree, len(self._library.columns) > 1))
        for site, sensitivity in zip(sites, self._sensitivities(sites), strict=True):
            size = float(np.abs(sensitivity).max())
            if not 0 < size < math.inf:
                continue
            best = self._library.monomials.best(
                sensitivity, self._residuals, self._basis, _PER_SITE
            )
            if site.multiplies:
                yield from self._powers(site.node, sensitivity)
                for found in best:
                    yield from self._factors(site.node, sensitivity, *found)
            else:
                for monomial, explained, value in best:
                    term = multiply(new_constant(value), self._node(monomial))
                    starts = [{factors_of(term)[0].name: value * share} for share in (1, 0.1)]  # type: ignore[union-attr]
                    yield Move(site.node, add(site.node, term), explained, term, starts)
            if site.is_root or type(site.node) is Sum:
                arguments = [
                    monomial.node for monomial, _, _ in best if len(monomial.exponents) > 1
                ]
                yield from self._waves(site, sensitivity, arguments)
                if site.is_root:
                    yield from self._shapes(site, sensitivity, arguments[:1])

    def _node(self, monomial: Monomial) -> Node:
        return self._freeing.product(monomial.node) if self._frees else monomial.node

    def _gains(self, curves: Floats, sensitivity: Floats) -> Floats:
        return gains(curves, sensitivity, self._residuals, self._basis)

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
                    multiply(Constant(name, 1.0), new)
                    if multiplies
                    else add(new, Constant(name, 0.0))
                )
            return new

        program = Program(written_out(marked(self._parent.tree)), self._sample.features)
        _, jacobian = program.differentiate(np.array(program.start()))
        rows = dict(zip(program.names, jacobian * self._parent.fit.roots, strict=True))
        missing = np.zeros(len(self._residuals))
        return np.array([rows.get(f"site {number}", missing) for number in range(len(sites))])

    def _powers(self, site: Node, sensitivity: Floats) -> Iterator[Move]:
        """Multiply by a power of one more column, or of all that the site lacks."""
        present = {base_and_exponent(factor)[0] for factor in factors_of(site)}
        bases: list[Node] = []
        for column in self._library.numbers:
            values = self._sample.features(column)
            base = column if values.min() >= 0 else call("abs", column)
            bases += [base] if values.all() and base not in present else []
        if not bases:
            return
        logs = np.array([self._sample.features(call("log", base)) for base in bases])
        explained, _ = self._gains(logs, sensitivity)
        order = np.argsort(-explained, kind="stable")
        for chosen in [order[:1], order[:_ARGUMENTS]][: 1 + (self._frees and len(bases) > 1)]:
            factors = [Power(bases[k], new_constant(0.0)) for k in chosen]
            promise = min(explained[chosen].sum(), 0.99 * self.total)
            yield Move(
                site, multiply(site, *factors), max(promise, explained[order[0]]), factors[0]
            )

    def _factors(
        self, site: Node, sensitivity: Floats, monomial: Monomial, explained: float, value: float
    ) -> Iterator[Move]:
        """Multiply by functions of a monomial."""
        if not monomial.exponents:
            return
        largest = float(np.abs(monomial.values).max())
        gentle = math.copysign(min(abs(value), 0.3 / largest), value)
        scale = new_constant(value)
        inner = multiply(scale, self._node(monomial))
        starts = [{scale.name: each} for each in {value, gentle}]
        for factor in (add(1.0, inner), call("exp", inner)):
            yield Move(site, multiply(site, factor), explained, factor, starts)
        if len(np.unique(monomial.values[:100])) < 4:
            return
        # A function that levels off may do so at either end.
        inverse = [(atom, -each) for atom, each in monomial.exponents]
        for each in (monomial, self._library.monomials.monomial(tuple(inverse))):
            if (
                not np.isfinite(each.values).all()
                or set(columns_of(each.node)) & self._sample.whole_only
            ):
                continue
            grid = self._library.factors(each.node)
            promises, exponents = self._gains(grid.values, sensitivity)
            for place in _best_of_each_kind(grid, promises, _PER_SITE):
                scale, exponent = new_constant(grid.starts[place]["scale"]), new_constant()
                base = FACTORS[int(grid.kinds[place])](multiply(scale, self._node(each)))
                estimate = float(exponents[place])
                values = {0.05 * estimate, max(-2, min(2, estimate))}
                factor = Power(base, exponent)
                starts = [{exponent.name: value} for value in values]
                yield Move(site, multiply(site, factor), promises[place], factor, starts)

    def _waves(self, site: _Site, sensitivity: Floats, arguments: list[Node]) -> Iterator[Move]:
        """Add a sine, or multiply by one, at the highest peak of the periodograms."""
        sensitivity = sensitivity / (size := np.abs(sensitivity).max())
        weights, found = np.square(sensitivity), []
        ratios = np.divide(
            self._residuals, sensitivity, np.zeros(len(weights)), where=weights > 1e-20
        )
        for angle in (*self._library.angles, *arguments):
            x = self._sample.features(angle)
            if np.isfinite(x).all() and np.ptp(x) > 0:
                found += [(*wave, angle) for wave in strongest_waves(x, ratios, 1, weights)]
        for omega, explained, phase, angle in sorted(found, key=lambda wave: -wave[1])[:1]:
            if site.is_root and not site.multiplies:
                wave = shape_call("sine", angle, {"omega": omega, "phase": phase})
                yield Move(site.node, add(site.node, wave), explained, wave)
                continue
            amplitude = math.sqrt(2 * explained / weights.sum()) / size
            inner = add(multiply(new_constant(omega), angle), new_constant(phase))
            wave = multiply(new_constant(amplitude), call("sin", inner))
            new = multiply(site.node, add(1.0, wave)) if site.multiplies else add(site.node, wave)
            yield Move(site.node, new, explained, wave)

    def _shapes(self, site: _Site, sensitivity: Floats, arguments: list[Node]) -> Iterator[Move]:
        """Add a shape of the catalogue, or put one in a term in place of its argument's factors."""
        if site.multiplies and (has_shape(site.node) or type(site.node) is Sum):
            return
        found = []
        for argument in (*self._library.arguments, *arguments):
            if not np.isfinite(self._sample.features(argument)).all():
                continue
            grid, rest = self._library.shapes(argument), ONE
            if site.multiplies:
                rest = self._without(site.node, argument)
                promises = self._replacing(grid, site.node, sensitivity, rest)
            else:
                promises, _ = self._gains(grid.values, sensitivity)
            found += [
                (promises[place], grid, place, argument, rest)
                for place in _best_of_each_kind(grid, promises, 2 * _PER_SITE)
            ]
        for explained, grid, place, argument, rest in sorted(found, key=lambda each: -each[0])[
            : 2 * _PER_SITE
        ]:
            name = str(grid.kinds[place])
            shape = shape_call(name, argument_of(self._sample, name, argument), grid.starts[place])
            new = multiply(rest, shape) if site.multiplies else add(site.node, shape)
            yield Move(site.node, new, explained, shape)

    def _without(self, term: Node, argument: Node) -> Node:
        """Return a term without its scale, and without its factors of one column."""
        own = columns_of(argument) if type(argument) is Column else None
        kept = [each for each in factors_of(term) if columns_of(each) not in ([], own)]
        return self._freeing.product(multiply(*kept)) if scaling_of(term) else multiply(*kept)

    def _replacing(self, grid: Grid, term: Node, sensitivity: Floats, rest: Node) -> Floats:
        """Return the squares that each curve times `rest` would remove, in the place of `term`."""
        roots, inputs = self._parent.fit.roots, self._sample.inputs
        others = [each for each in terms_of(self._parent.tree) if each is not term]
        columns = np.array([evaluate(written_out(each), inputs) * roots for each in others])
        basis = np.linalg.qr(columns.reshape(-1, len(roots)).T)[0]
        residuals = self._parent.fit.residuals + sensitivity
        residuals = residuals - basis @ (residuals @ basis)
        explained, _ = gains(grid.values, evaluate(rest, inputs) * roots, residuals, basis)
        return np.asarray(self.total - (residuals @ residuals - explained))


def _best_of_each_kind(grid: Grid, promises: Floats, count: int) -> list[int]:
    places: dict[str | int, int] = {}
    for place in np.argsort(-promises, kind="stable").tolist():
        places.setdefault(grid.kinds[place], place)
        if len(places) == count:
            break
    return list(places.values())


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
                else:
                    yield from in_sum(argument)
        elif type(base) is Call and base.name not in ("abs", "sign"):
            yield from in_sum(base.arguments[0])

    return in_sum(tree, True)


def cuts(tree: Node) -> Iterator[Node]:
    """Yield `tree` without each of its terms, and without each of its factors."""

    def within(node: Node) -> Iterator[Node]:
        parts = children(node)
        for place, part in enumerate(parts):
            if type(node) is Sum or (type(node) is Product and columns_of(part)):
                yield with_children(node, parts[:place] + parts[place + 1 :])
            if not (type(node) is Power and place):
                for cut in within(part):
                    yield with_children(node, (*parts[:place], cut, *parts[place + 1 :]))

    return within(tree)
