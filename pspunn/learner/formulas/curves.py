"""The curves that moves may try on a sample: shapes, factors and waves, on grids of constants."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property, wraps
from itertools import combinations
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.parser import parse
from pspunn.formula.periodogram import Periodogram
from pspunn.formula.tree import (
    Column,
    Node,
    Number,
    call,
    columns_of,
    divide,
    evaluate,
    multiply,
    substitute,
    subtract,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.candidates import Noise, Sample
from pspunn.learner.formulas.monomials import Curves, Monomials

_SCALES = 2.0 ** np.arange(-6, 5)  # of a function's argument on a usual row

# Shapes whose constants would be out of all proportion, were they counted from a far origin.
_FROM_ORIGIN = {
    *("line", "quadratic", "cubic", "decay", "plateau", "association", "two_decays", "absorption"),
    *("sine", "damped_sine"),
}


class Factor(NamedTuple):
    """A function that tends to 1 at one end, where a formula may already be right.

    One that begins as its argument does is divided by it, which merges with the powers around it.
    """

    text: str
    exponents: tuple[float, ...] = (1.0, -1.0)
    is_divided: bool = False

    def of(self, u: Node) -> Node:
        """Return the function of `u`, without its divisor."""
        return substitute(_parsed(self.text), {0: u})

    def whole(self, u: Node, divisor: Node | None = None) -> Node:
        """Return the function of `u`. A `divisor` stands for `u` below the line."""
        return divide(self.of(u), divisor or u) if self.is_divided else self.of(u)


_ROOTS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
FACTORS = (
    Factor("1 + u", _ROOTS),
    Factor("1 - u", _ROOTS),
    Factor("1 - exp(-u)"),
    Factor("tanh(u)"),
    Factor("cosh(u)"),
    Factor("exp(u) - 1", is_divided=True),
    Factor("1 - exp(-u)", is_divided=True),
    Factor("tanh(u)", is_divided=True),
    Factor("log(1 + u)", is_divided=True),
)


@cache
def _parsed(text: str) -> Node:
    return parse(text, {"u": Column(0)})


class Grid(NamedTuple):
    """Curves, with the kind and the constants of each."""

    curves: Curves
    kinds: list[str]
    starts: list[dict[str, float]]


@cache
def _single_curves() -> dict[str, Node]:
    """Return the shapes that are one curve times a constant, with columns for their constants."""
    curves = {}
    for name, shape in SHAPES.items():
        if len(shape.constants) - len(shape.nonlinear) == 1 and not name.endswith("sine"):
            constants: dict[str, Node] = dict.fromkeys(shape.constants, Number(1.0))
            constants |= {each: Column(k) for k, each in enumerate(shape.nonlinear, start=1)}
            curves[name] = shape.tree(Column(0), constants)
    return curves


_Result = TypeVar("_Result")


def _remembered(method: Callable[..., _Result]) -> Callable[..., _Result]:
    """Keep a method's results in its library. A cache of bound methods would keep that alive."""

    @wraps(method)
    def recalled(library: "Library", *arguments: Hashable) -> _Result:
        if (key := (method, *arguments)) not in library._known:
            library._known[key] = method(library, *arguments)
        return cast(_Result, library._known[key])

    return recalled


class Library:
    """What the moves on one sample draw from. Curves are computed once, when first needed.

    Attributes
    ----------
    columns : list of Column
        Those that vary, the most relevant first. `numbers` leaves out the tests.
    arguments : list of Column
        The columns whose shapes are tried.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.monomials = sample, Monomials(sample)
        self.columns = [
            atom
            for atom in self.monomials.atoms
            if type(atom) is Column and atom.index < sample.n_columns
        ]
        self.numbers = [atom for atom in self.columns if atom.index not in sample.whole_only]
        self._known: dict[Hashable, Any] = {}
        self._varied = list(filter(self._is_curved, self.numbers))
        self.arguments = self._varied[: tuning.ARGUMENTS]

    def digits(self, noise: Noise) -> float:
        """Return how many digits a formula of one column could reach, by the steps between rows."""
        if len(self._varied) != 1:
            return 0.0
        order = np.argsort(self.sample.features(self._varied[0]), kind="stable")
        rows = self.sample.observations.take(order)
        steps = noise.loss.deviance(rows.target[1:], rows.target[:-1]) @ rows.row_weights[1:]
        return float(np.nan_to_num(np.log10(2 * noise.null_deviance / steps)))

    def best_argument(self, noise: Noise) -> Node | None:
        """Return the column, or product of columns, on which some shape fits the target best."""
        if len(self.arguments) < 2:
            return next(iter(self.arguments), None)
        basis = noise.roots[:, None] / np.linalg.norm(noise.roots)
        residuals = noise.target * noise.roots
        residuals = residuals - basis @ (residuals @ basis)
        products = [each.node for _, each in self.monomials.best(noise.roots, residuals, basis, 1)]
        promises = {
            argument: grid.curves.gains(noise.roots, residuals, basis)[0].max()
            for argument, grid in self.shapes(products)
        }
        return max(promises, key=promises.__getitem__)

    @_remembered
    def _is_curved(self, node: Node) -> bool:
        values = self.sample.features(node)
        return bool(np.ptp(values) < np.inf and len(np.unique(values)) >= tuning.FEWEST_SETTINGS)

    def argument(self, shape: str, argument: Node) -> Node:
        """Return `argument`, counted from its origin if it is a column with a far one."""
        if shape in _FROM_ORIGIN and type(argument) is Column:
            return Column(self.sample.from_origin.get(argument.index, argument.index))
        return argument

    @cached_property
    def logarithms(self) -> tuple[list[Node], Curves]:
        """The bases that a fitted exponent may have, and their logarithms."""
        features = self.sample.features
        bases = [
            column if features(column).min() > 0 else call("abs", column)
            for column in self.numbers
            if features(column).all()
        ]
        functions = self.monomials.atoms[self.monomials.n_columns :]
        bases += [each for each in functions if features(each).min() > 0]
        logs = np.array([np.log(features(base)) for base in bases])
        return bases, Curves(logs.reshape(len(bases), len(self.sample.inputs)))

    def shapes(self, products: list[Node]) -> list[tuple[Node, Grid]]:
        """Return the shapes of each argument, and of some products of columns."""
        # A power of one column would take that column's place, and hide its standard shapes.
        several = (each for each in products if len(columns_of(each)) > 1)
        products = list(filter(self._is_curved, several)) if self.arguments else []
        return [(each, self._shape_grids(each)) for each in (*self.arguments, *products)]

    @_remembered
    def _binned(self, node: Node) -> tuple[Floats, csr_array | None]:
        """Return a node's values or, if they are many, their means in bins, and the bins."""
        values = self.sample.features(node)
        if len(values) <= tuning.BINS:
            return values, None
        order = np.argsort(values, kind="stable")
        edges = np.linspace(0, len(values), tuning.BINS + 1).astype(np.intp)
        bins = csr_array((np.ones(len(values)), order, edges))
        return bins @ values / np.diff(edges), bins

    @_remembered
    def _shape_grids(self, argument: Node) -> Grid:
        blocks, kinds, starts = [], list[str](), []
        _, bins = self._binned(argument)
        for name, curve in _single_curves().items():
            x, _ = self._binned(self.argument(name, argument))
            guesses = SHAPES[name].starts(x, x)
            if len(self._varied) > 1:  # a coarser grid
                guesses = guesses[: tuning.COARSE]
            constants = np.array([list(guess.values()) for guess in guesses])
            columns = np.vstack([np.tile(x, len(guesses)), np.repeat(constants.T, len(x), axis=1)])
            blocks.append(evaluate(curve, columns.T).reshape(len(guesses), -1))
            kinds += [name] * len(guesses)
            starts += guesses
        values = np.vstack(blocks)
        return Grid(Curves(values / np.abs(values).max(axis=1, keepdims=True), bins), kinds, starts)

    @_remembered
    def breaks(self, column: Node) -> Grid:
        """Return the logarithm of a column, held from below at each of some breakpoints."""
        x, bins = self._binned(column)
        starts = SHAPES["hinge"].starts(x, x)
        logs = np.log(np.maximum(x, [[start["breakpoint"]] for start in starts]))
        return Grid(Curves(logs, bins), ["break"] * len(starts), starts)

    @_remembered
    def factors(self, monomial: Node) -> tuple[Curves, Floats] | None:
        """Return the logarithm of each of `FACTORS` at some scales of a monomial, and the scales.

        The first scale is 1.
        """
        if not self._is_curved(monomial):
            return None
        values, bins = self._binned(monomial)
        typical = np.median(np.abs(values[values != 0]))
        largest = np.abs(self.sample.features(monomial)).max()
        scales = np.array([1.0, *(_SCALES / typical), *(1 - _SCALES[[1, 4]]) / largest])
        scaled = np.outer(scales, values).reshape(-1, 1)
        logs = np.log([evaluate(factor.whole(Column(0)), scaled) for factor in FACTORS])
        return Curves(logs.reshape(-1, len(values)), bins), scales

    def periodograms(
        self, products: list[Node], is_term: bool
    ) -> Iterator[tuple[Node, Periodogram]]:
        """Yield the angles that a wave may have. Only a term of its own may have many cycles."""
        for column in self._varied[: tuning.COMBINED]:
            angle = self.argument("sine", column)
            yield angle, self._periodogram(angle, is_term)
        pairs = list(combinations(self.arguments, 2))
        angles = [multiply(*pair) for pair in pairs]
        angles += [each for pair in pairs if (each := subtract(*pair)) in self.monomials.atoms]
        for angle in filter(self._is_curved, (*angles, *products)):
            yield angle, self._periodogram(angle, False)

    @_remembered
    def _periodogram(self, angle: Node, has_many_cycles: bool) -> Periodogram:
        values = self.sample.features(angle)
        return Periodogram(values, len(values) if has_many_cycles else tuning.FEW_CYCLES)
