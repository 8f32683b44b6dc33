"""From a tree to the program that the kernel runs."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula import kernel
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import (
    Call,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    evaluate,
)
from pspunn.jit import announcing_compilation

Bounds = Mapping[str, tuple[float | None, float | None]]


def _run(*arguments: Any) -> tuple[Floats, Floats]:
    if getattr(kernel.minimise, "overloads", True):  # it is compiled, or never will be
        return kernel.minimise(*arguments)
    with announcing_compilation("the fit of formulas"):
        return kernel.minimise(*arguments)


class Features:
    """The values of subtrees that have no constant, each computed once for a table's rows."""

    def __init__(self, inputs: Floats) -> None:
        self.inputs = inputs
        self._known: dict[Node, Floats] = {}
        self._middles: dict[Node, float] = {}

    def __call__(self, node: Node) -> Floats:
        """Return an array of shape (n_rows,), which must not be changed."""
        if (values := self._known.get(node)) is None:
            values = self._known[node] = evaluate(node, self.inputs)
        return values

    def middle(self, node: Node) -> float:
        """Return the mean of a node's finite values."""
        if node not in self._middles:
            values = self(node)[np.isfinite(self(node))]
            self._middles[node] = float(values.mean()) if len(values) else 0.0
        return self._middles[node]


class _Dependencies:
    """The constants under each node of a tree."""

    def __init__(self, tree: Node) -> None:
        self.values: dict[str, float] = {}
        self.under: dict[int, frozenset[str]] = {}
        self.nonlinear: set[str] = set()
        self.multiplied: list[list[frozenset[str]]] = []
        self.uses: Counter[str] = Counter()
        self._visit(tree)

    def _visit(self, node: Node) -> frozenset[str]:
        if (names := self.under.get(id(node))) is not None and type(node) is not Constant:
            return names
        if type(node) is Constant:
            self.uses[node.name] += 1
            self.values[node.name] = node.value
            names = frozenset((node.name,))
        else:
            parts = [part for part in map(self._visit, children(node)) if part]
            names = parts[0] if len(parts) == 1 else frozenset().union(*parts)
            if type(node) is Product:
                if len(parts) > 1:
                    self.multiplied.append(parts)
            elif type(node) is not Sum:
                self.nonlinear |= names
        self.under[id(node)] = names
        return names

    def linear(self, excluded: Collection[str] = ()) -> list[str]:
        """Return constants in which the tree is jointly linear: of a product, one factor's."""
        names = self.values.keys() - self.nonlinear - set(excluded)
        for parts in reversed(self.multiplied):
            parts = sorted((part & names for part in parts), key=len, reverse=True)
            names = names.difference(*parts[1:])
        return [name for name in self.values if name in names]


def linear_constants(tree: Node) -> list[str]:
    """Return the constants that a fit solves for, and that so need no starting value."""
    return _Dependencies(tree).linear()


class Program:
    """A tree that is ready to be fitted to the rows of `features`.

    Attributes
    ----------
    values : dict
        The tree's constants, in the order of reading.
    names : list of str
        The constants in the kernel's order, which begins with the `n_linear` linear ones.
    """

    def __init__(self, tree: Node, features: Features, bounds: Bounds | None = None) -> None:
        dependencies = _Dependencies(tree)
        self.values, self._under = dependencies.values, dependencies.under
        linear = dependencies.linear(bounds or ())
        self.n_linear = len(linear)
        self.names = linear + [name for name in self.values if name not in linear]
        self._bounds = np.full((2, len(self.names)), [[-np.inf], [np.inf]])
        for name, limits in (bounds or {}).items():
            for side, limit in enumerate(limits):
                if limit is not None:
                    self._bounds[side, self.names.index(name)] = limit
        self._features = features
        self._coefficients = {
            name
            for name in self.names[self.n_linear :]
            if dependencies.uses[name] == 1 and name not in (bounds or ())
        }
        self._centres: list[tuple[int, int, float]] = []
        self._code: list[tuple[int, int, int, int, int]] = []
        self._numbers: list[float] = []
        self._columns: list[Floats] = []
        self._places: dict[int | str, int] = {}
        self._compile(tree)
        self._arrays = (
            np.array(self._code, dtype=np.intp),
            np.array(self._numbers, dtype=float),
            np.array(self._columns, dtype=float).reshape(len(self._columns), len(features.inputs)),
        )

    def start(self, values: Mapping[str, float] | None = None) -> list[float]:
        """Return the tree's constants in the kernel's order, with `values` for some of them."""
        merged = self.values | dict(values) if values else self.values
        return [1.0 if math.isnan(merged[name]) else merged[name] for name in self.names]

    def minimise(
        self, starts: Floats, target: Floats, roots: Floats, steps: int, tolerance: float
    ) -> tuple[Floats, Floats, Floats]:
        """Improve each row of `starts` in place, by weighted least squares.

        Returns the error of each, whether each converged, and the best one's values on the rows.
        """
        outputs = np.empty((1, len(target)))
        problem = (*self._arrays, target, roots, self.n_linear)
        self._centre(starts, 1)
        errors, converged = _run(problem, starts, self._bounds, steps, tolerance, outputs)
        self._centre(starts, -1)
        return errors, converged, outputs[0]

    def within_bounds(self, starts: Floats) -> Floats:
        """Return `starts`, each moved to the nearest point inside the bounds."""
        return np.clip(starts, *self._bounds)

    def differentiate(self, constants: Floats, jacobian: bool = True) -> tuple[Floats, Floats]:
        """Return the values, and the derivatives: (n_constants, n_rows), in the kernel's order."""
        outputs = np.empty((len(self.names) * jacobian + 1, len(self._features.inputs)))
        problem = (*self._arrays, outputs[-1], outputs[-1], self.n_linear)
        centred = np.array([constants])
        self._centre(centred, 1)
        _run(problem, centred, self._bounds, -1, 0.0, outputs)
        with np.errstate(all="ignore"):
            for coefficient, exponent, centre in self._centres if jacobian else ():
                outputs[exponent] += outputs[coefficient] * centred[0, coefficient] * centre
            for coefficient, exponent, centre in self._centres if jacobian else ():
                outputs[coefficient] *= np.exp(constants[exponent] * centre)
        return outputs[-1], outputs[:-1]

    def _centre(self, constants: Floats, direction: int) -> None:
        """Turn coefficients into the kernel's, which are those at the middle of the data, or back.

        Otherwise ``c * x^p``, for x far from 1, is a narrow and curved valley in c and p.
        """
        for coefficient, exponent, centre in self._centres:
            with np.errstate(all="ignore"):
                constants[:, coefficient] *= np.exp(constants[:, exponent] * (direction * centre))

    def _leaf(self, kind: int, index: int, level: int = kernel.ON_NOTHING) -> int:
        self._code.append((kind, index, index, level, 0))
        return len(self._code) - 1

    def _feature(self, values: Floats) -> int:
        self._columns.append(values)
        return self._leaf(kernel.FEATURE, len(self._columns) - 1)

    def _apply(self, kind: int, *arguments: int) -> int:
        left, right = arguments[0], arguments[-1]
        level = max(self._code[left][3], self._code[right][3])
        self._code.append((kind, left, right, level, len(arguments)))
        return len(self._code) - 1

    def _fold(self, kind: int, places: list[int]) -> int:
        place = places[0]
        for other in places[1:]:
            place = self._apply(kind, place, other)
        return place

    def _call(self, name: str, *arguments: int) -> int:
        return self._apply(kernel.FIRST_OPERATOR + list(OPERATORS).index(name), *arguments)

    def _compile(self, node: Node) -> int:
        key = node.name if type(node) is Constant else id(node)
        if (place := self._places.get(key)) is None:
            place = self._places[key] = self._new(node)
        return place

    def _new(self, node: Node) -> int:
        if type(node) is Constant:
            index = self.names.index(node.name)
            level = kernel.ON_LINEAR if index < self.n_linear else kernel.ON_NONLINEAR
            return self._leaf(kernel.CONSTANT, index, level)
        if type(node) is Number:
            self._numbers.append(node.value)
            return self._leaf(kernel.NUMBER, len(self._numbers) - 1)
        if not self._under[id(node)]:
            return self._feature(self._features(node))
        if type(node) is Sum:
            return self._fold(kernel.ADD, [self._compile(term) for term in node.terms])
        if type(node) is Product:
            return self._product(node.factors)
        if type(node) is Call and node.name == "clip":  # an instruction has two arguments
            inside, low, high = map(self._compile, node.arguments)
            return self._call("min", self._call("max", inside, low), high)
        if type(node) is Call:
            return self._call(node.name, *map(self._compile, node.arguments))
        assert type(node) is Power
        if not self._under[id(node.base)]:
            return self._product((node,))
        return self._apply(kernel.POWER, self._compile(node.base), self._compile(node.exponent))

    def _product(self, factors: tuple[Node, ...]) -> int:
        """Compile a product, whose powers of features share one exponential, as a product unit."""
        plain, logarithms = [], []
        names = (factor.name for factor in factors if type(factor) is Constant)
        coefficient = next((name for name in names if name in self._coefficients), None)
        for factor in factors:
            is_fitted_power = type(factor) is Power and self._under[id(factor.exponent)]
            if type(factor) is Power and is_fitted_power and not self._under[id(factor.base)]:
                values = self._features(Call("log", (factor.base,)))
                if coefficient and type(factor.exponent) is Constant:
                    centre = self._features.middle(Call("log", (factor.base,)))
                    places = map(self.names.index, (coefficient, factor.exponent.name))
                    self._centres.append((next(places), next(places), centre))
                    values = values - centre
                logarithm = self._feature(values)
                exponent = self._compile(factor.exponent)
                logarithms.append(self._apply(kernel.MULTIPLY, exponent, logarithm))
            else:
                plain.append(self._compile(factor))
        if logarithms:
            plain.append(self._call("exp", self._fold(kernel.ADD, logarithms)))
        return self._fold(kernel.MULTIPLY, plain)
