"""First formulas, from stepwise regressions that are linear on some scale of the target.

Noise would bias a logarithm or a reciprocal of the target. So each scale is linearised at a
`guide`, as in a generalised linear model: the best predictions so far, or at first the target.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pspunn.arrays import Floats
from pspunn.formula.tree import (
    ONE,
    Column,
    Node,
    Power,
    add,
    base_and_exponent,
    call,
    columns_of,
    divide,
    evaluate,
    factors_of,
    multiply,
    power,
    terms_of,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.candidates import Candidate, Noise, Sample
from pspunn.learner.formulas.curves import FACTORS, Library
from pspunn.learner.formulas.description import description_length
from pspunn.learner.formulas.forms import new_constant, outline
from pspunn.learner.formulas.monomials import Curves, Exponents, Monomial, Monomials


class _Solution(NamedTuple):
    """A least-squares fit, with the inverse of R and the Q of its curves."""

    length: float
    residuals: Floats
    coefficients: Floats
    inverse: Floats
    basis: Floats


class _Stepwise:
    """Chooses rows of `curves` that add up to `target`, by adding, dropping and exchanging them."""

    def __init__(
        self, curves: Floats, costs: Floats, target: Floats, roots: Floats, n_rows: float
    ) -> None:
        roots = roots / (np.abs(target * roots).max() or 1.0)
        self._curves, self._costs, self._n_rows, self._roots = curves, costs, n_rows, roots
        self._target = target * roots
        self._squares = np.square(curves) @ np.square(roots)
        self._total = float(self._target @ self._target)
        self.rows, self._all_costs = list(curves), costs.tolist()
        self._products: dict[int, Floats] = {}
        self._solutions: dict[tuple[int, ...], _Solution] = {}

    def _solved(self, chosen: list[int]) -> _Solution:
        if (key := tuple(chosen)) not in self._solutions:
            self._solutions[key] = self._solve(chosen)
        return self._solutions[key]

    def _solve(self, chosen: list[int]) -> _Solution:
        basis, triangle = np.linalg.qr((np.array([self.rows[k] for k in chosen]) * self._roots).T)
        if np.count_nonzero(np.diagonal(triangle)) < len(chosen):  # the rows cannot tell them apart
            return _Solution(
                np.inf, self._target, np.zeros(len(chosen)), np.eye(len(chosen)), basis
            )
        inverse = solve_triangular(triangle, np.eye(len(chosen)), check_finite=False)
        along = self._target @ basis
        residuals = self._target - basis @ along
        error = max(float(residuals @ residuals), 1e-28 * self._total)
        cost = sum(self._all_costs[k] for k in chosen)
        length = description_length(self._n_rows, error, self._total, len(chosen), cost)
        return _Solution(length, residuals, inverse @ along, inverse, basis)

    def _next(self, chosen: list[int]) -> int | None:
        """Return the curve that shortens the description most."""
        residuals, novel = self._target, self._squares
        if chosen:
            _, residuals, _, inverse, _ = self._solved(chosen)
            for each in set(chosen) - self._products.keys():
                self._products[each] = self._curves @ (self.rows[each] * self._roots**2)
            shared = inverse.T @ np.array([self._products[each] for each in chosen])
            novel = novel - np.einsum("ij,ij->j", shared, shared)
        shares = (
            np.square(self._curves @ (residuals * self._roots)) / novel / (residuals @ residuals)
        )
        lengths = self._n_rows / 2 * np.log(np.maximum(1 - shares, 1e-10)) + self._costs
        lengths[~((novel > 1e-10 * self._squares) & (lengths < np.inf))] = np.inf
        lengths[[k for k in chosen if k < len(lengths)]] = np.inf
        # Of curves that do equally well, such as the two tests of one column, the first is taken.
        best = int(lengths.round(6).argmin())
        return self._improved(best, chosen) if lengths[best] < np.inf else None

    def _improved(self, place: int, others: list[int]) -> int:
        """Return a curve like the one at `place` that suits `others` as well or better."""
        return place

    def _pruned(self, chosen: list[int]) -> tuple[float, list[int]]:
        length, _, coefficients, inverse, _ = self._solved(chosen)
        if len(chosen) > 1:
            weakest = np.argmin(coefficients**2 / np.square(inverse).sum(axis=1))
            fewer = chosen[:weakest] + chosen[weakest + 1 :]
            if self._solved(fewer)[0] <= length:
                return self._pruned(fewer)
        return length, chosen

    def run(
        self,
        most: int = tuning.COMBINED,
        first: Iterable[int] = (0,),
        patience: int = tuning.PATIENCE,
    ) -> dict[int, float]:
        """Return the coefficient of each chosen curve. By default the constant is chosen first."""
        best = self._pruned(chosen := list(first))
        while len(chosen) < min(most, self._n_rows - 2, len(best[1]) + patience + 1):
            if (new := self._next(chosen)) is None or self._solved([*chosen, new]).length == np.inf:
                break
            chosen = [*chosen, new]
            if (reached := self._pruned(chosen))[0] < best[0]:
                best, chosen = reached, reached[1]
        for old in best[1]:
            others = [each for each in best[1] if each != old]
            if len(others) < len(best[1]):
                for new in {self._next(others), self._improved(old, others)} - {old, *others}:
                    best = best if new is None else min(best, self._pruned([*others, new]))
        return dict(zip(best[1], self._solved(best[1])[2].tolist(), strict=True)) if best[1] else {}


class _Monomials(_Stepwise):
    """Chooses among the listed monomials, and longer ones that they lead to."""

    def __init__(self, monomials: Monomials, target: Floats, roots: Floats, n_rows: float) -> None:
        super().__init__(monomials.curves.values, monomials.costs, target, roots, n_rows)
        self._monomials, self._exponents = monomials, list(monomials.exponents)
        self._scales = monomials.scales.tolist()

    def _improved(self, place: int, others: list[int]) -> int:
        if not others:
            return place
        fit, start = self._solved(others), self._exponents[place]
        _, reached = self._monomials.climb(start, self._roots, fit.residuals, fit.basis)
        if any(self._exponents[k] == reached for k in others):
            return place
        if reached not in self._exponents:
            values = self._monomials.monomial(reached).values
            if not 0 < (scale := float(np.abs(values).max())) < np.inf:
                return place
            self._exponents.append(reached)
            self._scales.append(scale)
            self.rows.append(values / scale)
            self._all_costs.append(self._monomials.cost(reached))
        return self._exponents.index(reached)

    def tree(self) -> Node:
        """Return the best sum."""
        terms = (
            (value / self._scales[k], self._monomials.monomial(self._exponents[k]).node)
            for k, value in sorted(self.run().items())
        )
        return add(*(multiply(new_constant(value), node) for value, node in terms))


def products(
    sample: Sample, monomials: Monomials, noise: Noise, guide: Floats
) -> Iterator[tuple[Node, Monomial]]:
    """Yield products of powers that fit the logarithm of the target's size.

    The first is of columns alone. With each comes its columns' product with whole exponents.
    """
    y, atoms, values = guide, monomials.atoms, monomials.atom_values
    is_linear = np.array(
        [type(atom) is Column and atom.index in sample.whole_only for atom in atoms]
    )
    logs = np.where(is_linear[:, None], values, np.log(np.abs(values)))
    # A row where the target is 0 says nothing of the powers. An atom must be defined on the rest.
    rows = y != 0
    exponentials = monomials.curves.values[1:]
    curves = np.vstack([np.ones(len(y)), logs, exponentials])[:, rows]
    curves[~np.isfinite(curves).all(axis=1)] = 0.0
    costs = np.array([0.0, *(monomials.cost(((atom, 1),)) for atom in range(len(atoms)))])
    costs = np.concatenate([costs, monomials.costs[1 : 1 + len(exponentials)] + 3])
    target = (np.log(np.abs(y)) + noise.target / y - 1)[rows]
    roots = np.abs(y * noise.roots)[rows]
    powers = [0]
    for count in (1 + monomials.n_columns, 1 + len(atoms), len(curves)):
        stepwise = _Stepwise(
            curves[:count], costs[:count], target, roots, sample.n_rows * rows.mean()
        )
        chosen = stepwise.run(min(monomials.n_columns + 3, 2 * tuning.COMBINED), powers)
        powers = list(chosen) if count == 1 + monomials.n_columns else powers
        factors, whole = list[Node](), []
        for place, value in sorted(chosen.items()):
            atom = place - 1
            if atom >= len(atoms):
                k = atom - len(atoms) + 1
                inside = monomials.monomial(monomials.exponents[k]).node
                factors.append(
                    call("exp", multiply(new_constant(value / monomials.scales[k]), inside))
                )
            elif atom >= 0 and is_linear[atom]:
                factors.append(call("exp", multiply(new_constant(value), atoms[atom])))
            elif atom >= 0:
                factors.append(_power(monomials, atom, value))
                if round(value) and atom < monomials.n_columns:
                    whole.append((atom, float(round(value))))
        yield multiply(new_constant(), *factors), monomials.monomial(tuple(whole))


def corrections(library: Library, best: Candidate, group: Exponents) -> Iterator[Node]:
    """Yield the likeliest products of powers, each times one function of a power of `group`.

    They are for a formula that has found the right group of columns, but the wrong function of it.
    """
    fit, monomials = best.fit, library.monomials
    parts: set[Node] = {*map(Column, columns_of(best.tree))}
    parts |= {base_and_exponent(each)[0] for each in factors_of(terms_of(best.tree)[0])}
    values = monomials.atom_values
    atoms = [k for k, atom in enumerate(monomials.atoms) if atom in parts and values[k].all()]
    roots = fit.predictions * fit.roots
    target = np.nan_to_num(np.log(np.abs(fit.predictions)) * roots + fit.residuals)
    design = (np.vstack([np.ones(len(roots)), np.log(np.abs(values[atoms]))]) * roots).T
    basis, inverse = np.linalg.qr(design)[0], np.linalg.pinv(design)
    residuals, gains = target - basis @ (target @ basis), dict[str, tuple[float, Node]]()
    for multiple in (1, -1, 2, -2):
        u = monomials.monomial(tuple((atom, multiple * each) for atom, each in group))
        for gain, node in _functions_of(library, u, roots, residuals, basis):
            gains[outline(node)] = gain, node
    for _, node in sorted(gains.values(), key=lambda each: -each[0])[: tuning.COMBINED]:
        logs = np.log(np.abs(evaluate(node, library.sample.inputs)))
        exponents = (inverse @ np.nan_to_num(target - logs * roots, posinf=0, neginf=0))[1:]
        yield multiply(new_constant(), *map(partial(_power, monomials), atoms, exponents), node)


def _functions_of(library: Library, u: Monomial, *test: Floats) -> Iterator[tuple[float, Node]]:
    """Yield each function at its best scale, after the squares that its logarithm explains."""
    if grid := library.factors(u.node):
        gain, slope = Curves(u.values[None]).gains(*test)[:, 0]
        yield gain, call("exp", multiply(new_constant(slope), u.node))
        curves, scales = grid
        tests = curves.gains(*test).reshape(2, len(FACTORS), -1)
        for factor, gains, estimates in zip(FACTORS, *tests, strict=True):
            for exponent in factor.exponents:
                left = np.nan_to_num(gains * (1 - (1 - exponent / estimates) ** 2), nan=-np.inf)
                argument = multiply(new_constant(scales[left.argmax()]), u.node)
                yield left.max(), power(factor.of(argument), exponent)


def _power(monomials: Monomials, atom: int, value: float) -> Node:
    """Return an atom to about this power. Only a positive column's exponent is left to the fit."""
    exponent: Node | float = new_constant(value)
    if monomials.atom_values[atom].min() < 0:
        exponent = round(value)
    elif atom >= monomials.n_columns:
        exponent = round(2 * value) / 2
    return power(monomials.atoms[atom], exponent)


def polynomials(sample: Sample, monomials: Monomials, noise: Noise) -> Iterator[Node]:
    """Yield polynomials of each low degree. Among all monomials they are easily missed."""
    degrees = np.array(
        [
            sum(
                each if each > 0 and atom < monomials.n_columns and each % 1 == 0 else np.inf
                for atom, each in exponents
            )
            for exponents in monomials.exponents
        ]
    )
    for degree in (1, 2, 3):
        places = np.flatnonzero(degrees <= degree)
        curves, costs = monomials.curves.values[places], monomials.costs[places]
        stepwise = _Stepwise(curves, costs, noise.target, noise.roots, sample.n_rows)
        chosen = stepwise.run(2 * tuning.COMBINED, patience=tuning.COMBINED // degree**2 + 1)
        yield _sum(monomials, {places[k]: value for k, value in chosen.items()})


def _sum(monomials: Monomials, chosen: dict[int, float]) -> Node:
    terms = (
        (value / monomials.scales[k], monomials.monomial(monomials.exponents[k]).node)
        for k, value in sorted(chosen.items())
    )
    return add(*(multiply(new_constant(value), node) for value, node in terms))


def sums(
    sample: Sample, monomials: Monomials, noise: Noise, guide: Floats, common: Monomial
) -> Iterator[Node]:
    """Yield `common` times a sum of monomials, a power of such a sum, or a ratio of two."""
    ratios = np.array([guide, noise.target - guide]) / common.values
    y, residuals = np.where(np.isfinite(ratios), ratios, 0.0)
    roots = noise.roots * np.abs(common.values)
    size = float(np.abs(y).max())
    if not 0 < size < 1e100 or size < 1e-100:
        return

    transforms: list[tuple[float, Callable[[Node], Node]]] = [(1, lambda total: total)]
    if y.all():
        transforms.append((-1, lambda total: divide(ONE, total)))
    # Noise may carry a few values of a root across zero.
    if abs(np.sign(y).mean()) > 0.9:
        transforms.append((2, lambda total: Power(total, new_constant(0.5))))
        if y.all():
            transforms.append((-2, lambda total: Power(total, new_constant(-0.5))))
    for exponent, restore in transforms:
        # The delta method gives the weights. A value near 0 is not known to a share of itself.
        sizes = np.maximum(np.abs(y), np.quantile(np.abs(y), 0.05) or size)
        weights = roots * (sizes / size) ** (1 - exponent)
        target = y**exponent + exponent * y ** (exponent - 1) * residuals
        total = _Monomials(monomials, target, weights, sample.n_rows).tree()
        yield multiply(new_constant(), common.node, restore(total))
    # y = N / (1 + D) is y = N - y * D, which is linear in the coefficients of both.
    count = min(len(monomials.curves.values), 200)
    curves = np.vstack(
        [monomials.curves.values[:count], monomials.curves.values[1:count] * (-y / size)]
    )
    costs = np.concatenate([monomials.costs[:count], monomials.costs[1:count] + 1])
    chosen = _Stepwise(curves, costs, y + residuals, roots, sample.n_rows).run()
    above = {k: value for k, value in chosen.items() if k < count}
    below = {k - count + 1: value / size for k, value in chosen.items() if k >= count}
    if above and below:
        yield multiply(
            common.node, divide(_sum(monomials, above), add(1.0, _sum(monomials, below)))
        )
