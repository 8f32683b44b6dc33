"""Products of small whole powers, and the test of how much each would add to a fit."""

import math
from collections import Counter
from collections.abc import Container, Iterator
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pspunn.arrays import Floats
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Number,
    Sum,
    add,
    base_and_exponent,
    call,
    divide,
    factors_of,
    multiply,
    nodes,
    power,
    subtract,
    terms_of,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.candidates import Sample
from pspunn.learner.formulas.description import exponent_cost, part_cost

Exponents = tuple[tuple[int, float], ...]  # each atom's index, and its power


class Monomial(NamedTuple):
    """A product of powers of atoms, and its values."""

    exponents: Exponents
    node: Node
    values: Floats


class Curves:
    """Functions of the inputs, as the rows of `values`. One that is undefined explains nothing.

    With `bins`, of shape (n_bins, n_rows), `values` has a column for each bin of rows.
    """

    def __init__(self, values: Floats, bins: csr_array | None = None) -> None:
        self.values, self.squares, self._bins = values, np.square(values), bins

    def on_rows(self, place: int) -> Floats:
        """Return one curve's value on each row."""
        return self.values[place] if self._bins is None else self.values[place] @ self._bins

    def gains(self, sensitivity: Floats, residuals: Floats, basis: Floats) -> Floats:
        """Return the squares that each curve would explain, and its coefficient: (2, n_curves).

        This is Rao's score test. A curve moves the residuals by its product with `sensitivity`,
        and the fit's constants, whose directions are the orthonormal columns of `basis`, adapt.
        """
        moments = np.column_stack([residuals, basis, sensitivity]) * sensitivity[:, None]
        moments = moments if self._bins is None else self._bins @ moments
        parts, whole = self.values @ moments[:, :-1], self.squares @ moments[:, -1]
        novel = whole - np.einsum("ij,ij->i", parts[:, 1:], parts[:, 1:])
        coefficients = parts[:, 0] / novel
        return np.where(novel > 1e-11 * whole, [coefficients * parts[:, 0], coefficients], 0.0)


def atoms_of(sample: Sample) -> tuple[list[Node], list[Node]]:
    """Return the columns by relevance, and the functions of them that have no constant."""
    inputs, target = sample.inputs, sample.observations.target

    def relevance(index: int) -> float:
        pairs = (inputs[:, index], target), (np.abs(inputs[:, index]), np.abs(target))
        ranks = (np.argsort(np.argsort(pair)).astype(float) for pair in pairs)
        return float(max(abs(np.corrcoef(pair)[0, 1]) for pair in ranks))

    varying = np.flatnonzero(np.ptp(inputs, axis=0) > 0).tolist()
    if len(varying) > tuning.COMBINED:
        varying.sort(key=relevance, reverse=True)
    columns: list[Node] = [Column(index) for index in varying]
    numbers = [
        Column(index) for index in varying[: tuning.COMBINED] if index not in sample.whole_only
    ]
    functions: list[Node] = []
    angles: list[Node] = list(numbers)
    for one, other in combinations(numbers, 2):
        sizes = [np.abs(sample.features(each)).max() for each in (one, other)]
        if max(sizes) < 10 * min(sizes):  # as are quantities in one unit
            squares = power(one, 2), power(other, 2)
            functions += [subtract(one, other), add(one, other), subtract(*squares), add(*squares)]
            angles.append(subtract(one, other))
            if {one.index, other.index} <= sample.positive:
                functions.append(call("log", divide(one, other)))
    for angle in angles if len(numbers) > 1 else ():  # of one column, the sine is a shape
        values = sample.features(angle)
        if np.ptp(values) > 1 and np.abs(values).max() < 4 * math.pi:  # it may be in radians
            functions += [call("sin", angle), call("cos", angle)]
            if type(angle) is Column:
                functions.append(call("sin", multiply(0.5, angle)))
    functions += [call("log", each) for each in numbers if each.index in sample.positive]
    return columns, functions


class Monomials:
    """The simplest products of a sample's atoms, as many as can be tested at once.

    Attributes
    ----------
    atoms : list of Node
        The `n_columns` columns, and then functions of them.
    exponents : list
        Those of each listed monomial. The first is the constant.
    curves : Curves
        Their values, each divided by its entry of `scales`.
    """

    def __init__(self, sample: Sample) -> None:
        columns, functions = atoms_of(sample)
        self._sample, self.atoms, self.n_columns = sample, columns + functions, len(columns)
        n_rows = len(sample.inputs)
        self.atom_values = np.array([sample.features(atom) for atom in self.atoms]).reshape(
            -1, n_rows
        )
        self._atom_costs = [
            part_cost(multiply(-1.0, atom), sample.n_columns) for atom in self.atoms
        ]
        self._powers: dict[tuple[int, float], Floats] = {}
        most = int(tuning.LISTED * min(tuning.BINS / n_rows, 1) ** 0.75) + self.n_columns
        listed = [(), *islice(self._simplest(), most)]
        values, scales = np.empty((len(listed), n_rows)), dict[Exponents, float]()
        for exponents in listed:
            if 0 < (scale := np.abs(row := self._values(exponents)).max()) < np.inf:
                np.divide(row, scale, out=values[len(scales)])
                scales[exponents] = scale
        self.exponents, self.scales = list(scales), np.array([*scales.values()])
        self.curves = Curves(values[: len(scales)])
        self.costs = np.array([self.cost(exponents) for exponents in self.exponents])
        self._steps = [
            (atom, step)
            for atom in range(min(self.n_columns, 3 * tuning.COMBINED))
            for step in self._allowed(atom, (1, -1, 0.5, -0.5))
        ]
        n_plain = len(self._steps)
        if self.n_columns > 1:
            places = range(self.n_columns, len(self.atoms))
            self._steps += [(atom, 1.0) for atom in places]
            self._steps += [(atom, -1.0) for atom in places if self.atom_values[atom].min() > 0]
        self._kinds_of_step = np.split(np.arange(len(self._steps)), [n_plain])
        steps = np.array([*(self._power(*step) for step in self._steps), np.ones(n_rows)])
        steps /= np.maximum(steps.max(axis=1), -steps.min(axis=1))[:, None]
        self._step_curves = Curves(steps)

    def _allowed(self, atom: int, choices: tuple[float, ...]) -> list[float]:
        node, values = self.atoms[atom], self.atom_values[atom]
        if type(node) is Column and node.index in self._sample.whole_only:
            is_test = node.index < self._sample.n_columns
            return [each for each in choices if each == 1 or (each > 1 and not is_test)]
        is_nonzero, is_signed = values.all(), values.min() < 0
        return [
            each for each in choices if (each > 0 or is_nonzero) and not (each % 1 and is_signed)
        ]

    def _simplest(self) -> Iterator[Exponents]:
        combined = range(min(self.n_columns, tuning.COMBINED))
        functions = range(self.n_columns, len(self.atoms))

        def products(*atoms: range, choices: tuple[float, ...]) -> Iterator[Exponents]:
            allowed = {atom: self._allowed(atom, choices) for part in set(atoms) for atom in part}
            for chosen in product(*atoms):
                if all(map(int.__lt__, chosen, chosen[1:])):
                    for exponents in product(*(allowed[atom] for atom in chosen)):
                        yield tuple(zip(chosen, exponents, strict=True))

        def levels() -> Iterator[Exponents]:
            yield from products(range(self.n_columns), choices=(1,))
            yield from products(combined, choices=(2, -1, -2, 3, 0.5, 4))
            yield from products(combined, combined, choices=(1, -1))
            yield from products(functions, choices=(1, 2))
            yield from products(combined, combined, combined, choices=(1,))
            yield from products(combined, combined, choices=(1, -1, 2, -2))
            yield from products(combined, combined, combined, choices=(1, -1))
            yield from products(combined, functions, choices=(1,))
            yield from products(combined, combined, functions, choices=(1,))
            yield from products(combined, combined, combined, choices=(1, -1, 2, -2))

        seen = set()
        for exponents in levels():
            if exponents not in seen:
                seen.add(exponents)
                yield exponents

    def _power(self, atom: int, exponent: float) -> Floats:
        if (atom, exponent) not in self._powers:
            self._powers[atom, exponent] = self.atom_values[atom] ** exponent
        return self._powers[atom, exponent]

    def _values(self, exponents: Exponents) -> Floats:
        if not exponents:
            return np.ones(self.atom_values.shape[1])
        first, *others = (self._power(*part) for part in exponents)
        return math.prod(others, start=first)

    def cost(self, exponents: Exponents) -> float:
        """Return about the nats of a monomial's form."""
        return sum(self._atom_costs[atom] + exponent_cost(each) for atom, each in exponents)

    def monomial(self, exponents: Exponents) -> Monomial:
        """Return the monomial with these exponents."""
        node = multiply(*(power(self.atoms[atom], each) for atom, each in exponents))
        return Monomial(exponents, node, self._values(exponents))

    def groups(self, tree: Node) -> list[Exponents]:
        """Return the products of several columns that a formula is a function of, the usual first.

        Fitted exponents that are not whole stand in for a function too.
        """
        directions = []
        for node in nodes(tree):
            if type(node) is Sum:
                first, *others = map(self._direction, node.terms)
                directions += [each - first for each in others]
            elif type(node) is Call:
                directions += map(self._direction, terms_of(node.arguments[0]))
        directions += [each - each.round() for each in map(self._direction, terms_of(tree))]
        groups = Counter[Exponents]()
        for direction in directions:
            if largest := np.abs(direction).max():
                halves = np.rint(2 * direction / largest).astype(int)
                atoms = np.flatnonzero(halves)
                unit = np.gcd.reduce(halves) * np.sign(halves[atoms[0]])
                group = tuple(zip(atoms.tolist(), (halves[atoms] / unit).tolist(), strict=True))
                groups[group] += len(group) > 1
        return [group for group, count in groups.most_common() if count]

    def _direction(self, term: Node) -> Floats:
        """Return the exponent of each atom in a term."""
        exponents = np.zeros(len(self.atoms))
        for base, exponent in map(base_and_exponent, factors_of(term)):
            atom = base.arguments[0] if type(base) is Call and base.name == "abs" else base
            if atom in self.atoms and isinstance(exponent, Number | Constant):
                exponents[self.atoms.index(atom)] += exponent.value
        return exponents

    def best(
        self, sensitivity: Floats, residuals: Floats, basis: Floats, count: int
    ) -> list[tuple[float, Monomial]]:
        """Return the monomials that shorten the description most, each after that change.

        The best of those listed are improved one column at a time, which reaches longer ones.
        """
        explained, _ = self.curves.gains(sensitivity, residuals, basis)
        scores = np.where(explained > 0, self._lengths(explained, residuals) + self.costs, np.inf)
        found: dict[Exponents, float] = {}
        for place in np.argsort(scores, kind="stable")[: min(count, np.isfinite(scores).sum())]:
            score, exponents = float(scores[place]), self.exponents[place]
            if score < 0:
                score, exponents = self.climb(exponents, sensitivity, residuals, basis, found)
            found[exponents] = score
        return [(score, self.monomial(exponents)) for exponents, score in found.items()]

    def climb(
        self,
        exponents: Exponents,
        sensitivity: Floats,
        residuals: Floats,
        basis: Floats,
        taken: Container[Exponents] = (),
    ) -> tuple[float, Exponents]:
        """Change one exponent at a time while that shortens the description, but not to `taken`."""
        best, values = (math.inf, exponents), self._values(exponents)
        while True:
            values = values / np.abs(values).max()
            gains, _ = self._step_curves.gains(sensitivity * values, residuals, basis)
            lengths = np.where(gains > 0, self._lengths(gains, residuals), np.inf)
            best = min(best, (float(lengths[-1]) + self.cost(exponents), exponents))
            # Columns come first, or a sum of two would stand in for their product and block it.
            for steps in self._kinds_of_step:
                nearest = steps[np.argsort(lengths[steps], kind="stable")[: tuning.BEAM]].tolist()
                moved = {step: _times(exponents, *self._steps[step]) for step in nearest}
                reached = [(lengths[k] + self.cost(each), k) for k, each in moved.items()]
                score, step = min(reached, default=(math.inf, 0))
                if score < best[0] - 1e-6:
                    break
            if not score < best[0] - 1e-6 or moved[step] in taken:
                return best
            exponents, values = moved[step], values * self._step_curves.values[step]
            best = float(score), exponents

    def _lengths(self, explained: Floats, residuals: Floats) -> Floats:
        left = 1 - explained / (residuals @ residuals)
        return self._sample.n_rows / 2 * np.log(np.maximum(left, 1e-12))


def _times(exponents: Exponents, atom: int, step: float) -> Exponents:
    merged = dict(exponents)
    merged[atom] = merged.get(atom, 0) + step
    return tuple(sorted((index, each) for index, each in merged.items() if each))
