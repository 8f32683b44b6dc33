"""Arithmetic as a tree, which NumPy evaluates and every export prints.

Build a tree with the functions here. They work out what is constant, and leave out what cannot
change the result. A node that is used twice is one object, which a printer may give a name.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from pspunn.arrays import Floats

Operation: TypeAlias = Literal[
    "add", "multiply", "divide", "power", "exp", "log", "sin", "cos", "abs", "min", "max",
    "if_less", "if_equal", "pi",
]  # fmt: skip

_NUMPY: Mapping[Operation, Callable[..., Any]] = {
    "add": lambda *terms: sum(terms),
    "multiply": lambda *factors: math.prod(factors),
    "divide": np.divide,
    "power": np.power,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "if_less": lambda a, b, then, otherwise: np.where(a < b, then, otherwise),
    "if_equal": lambda a, b, then, otherwise: np.where(a == b, then, otherwise),
    "pi": lambda: math.pi,
}
_LONGEST_CHAIN = 64  # Python and SQLite parse a + b + ... by recursion, and give up on long ones


@dataclass(frozen=True)
class Variable:
    """One of `Encoding.inputs`: a number with its gaps filled, or 0/1 for a level or a gap."""

    input: int
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), compare=False)


@dataclass(frozen=True, eq=False)
class Apply:
    """An operation on its arguments.

    ``add`` and ``multiply`` take two or more, and ``min`` and ``max`` two. ``if_less`` and
    ``if_equal`` compare the first two, and evaluate only the third or else only the fourth.
    """

    operation: Operation
    arguments: tuple["Expression", ...]

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """Two numbers that the value lies between, whatever the inputs."""
        spans = [bounds(argument) for argument in self.arguments]
        values: Any
        match self.operation:
            case "sin" | "cos":
                values = [-1, 1]
            case "if_less" | "if_equal":
                values = spans[2:]
            case "add":
                values = [sum(ends) for ends in zip(*spans, strict=True)]
            case "multiply":
                values = [1.0]
                for span in spans:
                    values = [a * b for a in (min(values), max(values)) for b in span]
                    if any(map(math.isnan, values)):
                        break
            case _:
                # Each of the others is monotonic in each argument on either side of zero.
                ends = [
                    (low, high, -0.0, 0.0) if low < 0 < high else (low, high) for low, high in spans
                ]
                with np.errstate(all="ignore"):
                    values = [_NUMPY[self.operation](*at) for at in itertools.product(*ends)]
        low, high = float(np.min(values)), float(np.max(values))
        return (-math.inf, math.inf) if math.isnan(low) else (low, high)


Expression: TypeAlias = float | Fraction | Variable | Apply


def bounds(expression: Expression) -> tuple[float, float]:
    """Return two numbers that the value lies between, whatever the inputs."""
    if isinstance(expression, Variable | Apply):
        return expression.bounds
    return float(expression), float(expression)


def apply(operation: Operation, *arguments: Expression) -> Expression:
    """Return the operation's node, or its value if every argument is a number."""
    node = Apply(operation, arguments)
    if any(isinstance(argument, Variable | Apply) for argument in arguments):
        return node
    return float(Evaluator(np.empty((1, 0)))(node)[0])


def add(*terms: Expression) -> Expression:
    """Return a sum, taken from left to right."""
    return _chain("add", [term for term in terms if term != 0] or [0.0])


def multiply(*factors: Expression) -> Expression:
    """Return a product of finite factors, taken from left to right."""
    return 0.0 if 0 in factors else _chain("multiply", [f for f in factors if f != 1] or [1.0])


def subtract(left: Expression, right: Expression) -> Expression:
    """Return a difference."""
    return add(left, multiply(-1.0, right))


def divide(above: Expression, below: Expression) -> Expression:
    """Return a quotient."""
    return above if below == 1 else apply("divide", above, below)


def least(a: Expression, b: Expression) -> Expression:
    """Return the smaller of two."""
    return a if bounds(a)[1] <= bounds(b)[0] else apply("min", a, b)


def greatest(a: Expression, b: Expression) -> Expression:
    """Return the larger of two."""
    return a if bounds(a)[0] >= bounds(b)[1] else apply("max", a, b)


def clip(value: Expression, low: float, high: float) -> Expression:
    """Return `value`, held between two numbers."""
    return least(greatest(value, low), high)


def _chain(operation: Operation, parts: list[Expression]) -> Expression:
    if len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        parts = [_chain(operation, parts[i : i + _LONGEST_CHAIN]) for i in starts]
    return parts[0] if len(parts) == 1 else apply(operation, *parts)


def nodes(*roots: Expression) -> Iterator[Variable | Apply]:
    """Yield every node under `roots` once, each after its arguments."""
    seen = set()

    def visit(node: Expression) -> Iterator[Variable | Apply]:
        if isinstance(node, Variable | Apply) and node not in seen:
            seen.add(node)
            for argument in node.arguments if isinstance(node, Apply) else ():
                yield from visit(argument)
            yield node

    for root in roots:
        yield from visit(root)


def inputs_of(*roots: Expression) -> list[int]:
    """Return the inputs that `roots` read, in order."""
    return sorted(node.input for node in nodes(*roots) if isinstance(node, Variable))


class Evaluator:
    """Gives the value of expressions on each row of (n_rows, n_inputs), computing a node once."""

    def __init__(self, inputs: Floats) -> None:
        self._inputs = inputs
        self._known: dict[Apply, Any] = {}

    def __call__(self, expression: Expression) -> Floats:
        """Return a read-only array of shape (n_rows,)."""
        with np.errstate(all="ignore"):  # NumPy also computes the branch that is not taken
            return np.broadcast_to(self._value(expression), len(self._inputs))

    def _value(self, node: Expression) -> Any:
        if isinstance(node, Variable):
            return self._inputs[:, node.input]
        if not isinstance(node, Apply):
            return float(node)
        if node not in self._known:
            self._known[node] = _NUMPY[node.operation](*map(self._value, node.arguments))
        return self._known[node]
