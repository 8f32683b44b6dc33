"""The functions that a formula may call. A new one is one entry of `OPERATORS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Operator:
    """A function of one or more arguments.

    Attributes
    ----------
    value : callable
        Must work on arrays, and compile for single numbers under numba.
    derivatives : tuple of callable
        One for each argument. Each takes the arguments and then the value.
    domain : str
        What the first argument must be, such as ``"> 0"``. Empty if it may be any number.
    spellings : mapping
        A template for each of "python", "c", "sql" and "excel" that does not have it under its
        name, which in Python is one in `math`. ``{0}`` is an argument, and the whole must need no
        brackets. "name" is the name to print, if that is not its key.
    direction : int
        1 if it never falls as an argument rises, and 0 otherwise.
    span : tuple of float
        The least and the greatest value, for one that has no direction.
    symbolic : callable or None
        Takes the module `sympy` and the arguments, if SymPy does not have it under its name.
    """

    value: Callable[..., Any]
    derivatives: tuple[Callable[..., Any], ...]
    domain: str = ""
    spellings: Mapping[str, str] = field(default_factory=dict)
    direction: int = 0
    span: tuple[float, float] = (-np.inf, np.inf)
    symbolic: Callable[..., Any] | None = None

    @property
    def arity(self) -> int:
        """The number of arguments."""
        return len(self.derivatives)


OPERATORS: dict[str, Operator] = {
    "exp": Operator(
        lambda u: np.exp(u),
        (lambda u, value: value,),
        direction=1,
        # SymPy would multiply logarithms out into powers, which can overflow.
        symbolic=lambda sympy, u: sympy.exp(u, evaluate=not u.has(sympy.log)),
    ),
    "log": Operator(
        lambda u: np.log(u),
        (lambda u, value: 1 / u,),
        "> 0",
        {"sql": "LN({0})", "excel": "LN({0})"},
        direction=1,
    ),
    "log10": Operator(
        lambda u: np.log10(u),
        (lambda u, value: 1 / (u * np.log(10.0)),),
        "> 0",
        direction=1,
        symbolic=lambda sympy, u: sympy.log(u, 10),
    ),
    "sqrt": Operator(lambda u: np.sqrt(u), (lambda u, value: 0.5 / value,), ">= 0", direction=1),
    "abs": Operator(
        lambda u: np.abs(u),
        (lambda u, value: np.sign(u),),
        spellings={"python": "abs({0})", "c": "fabs({0})"},
        span=(0, np.inf),
        symbolic=lambda sympy, u: sympy.Abs(u),
    ),
    "sign": Operator(
        lambda u: np.sign(u),
        (lambda u, value: 0.0,),
        spellings={
            "python": "(1.0 if {0} > 0 else -1.0 if {0} < 0 else {0})",
            "c": "({0} > 0 ? 1.0 : {0} < 0 ? -1.0 : {0})",
        },
        direction=1,
    ),
    "sin": Operator(lambda u: np.sin(u), (lambda u, value: np.cos(u),), span=(-1, 1)),
    "cos": Operator(lambda u: np.cos(u), (lambda u, value: -np.sin(u),), span=(-1, 1)),
    "tan": Operator(lambda u: np.tan(u), (lambda u, value: 1 + value * value,)),
    "atan": Operator(lambda u: np.arctan(u), (lambda u, value: 1 / (1 + u * u),), direction=1),
    "sinh": Operator(lambda u: np.sinh(u), (lambda u, value: np.cosh(u),), direction=1),
    "cosh": Operator(lambda u: np.cosh(u), (lambda u, value: np.sinh(u),), span=(1, np.inf)),
    "tanh": Operator(lambda u: np.tanh(u), (lambda u, value: 1 - value * value,), direction=1),
    "asinh": Operator(
        lambda u: np.arcsinh(u), (lambda u, value: 1 / np.sqrt(1 + u * u),), direction=1
    ),
    # Most languages' own max and min drop an undefined argument, and SQLite has no GREATEST.
    "max": Operator(
        lambda u, v: np.maximum(u, v),
        (lambda u, v, value: 1.0 * (u > v), lambda u, v, value: 1.0 * (u <= v)),
        spellings={
            "name": "max",
            "python": "_max({0}, {1})",
            "c": "pspunn_max({0}, {1})",
            "sql": "CASE WHEN {0} < {1} THEN {1} WHEN {0} >= {1} THEN {0} END",
        },
        direction=1,
        symbolic=lambda sympy, u, v: sympy.Max(u, v),
    ),
    "min": Operator(
        lambda u, v: np.minimum(u, v),
        (lambda u, v, value: 1.0 * (u < v), lambda u, v, value: 1.0 * (u >= v)),
        spellings={
            "name": "min",
            "python": "_min({0}, {1})",
            "c": "pspunn_min({0}, {1})",
            "sql": "CASE WHEN {0} > {1} THEN {1} WHEN {0} <= {1} THEN {0} END",
        },
        direction=1,
        symbolic=lambda sympy, u, v: sympy.Min(u, v),
    ),
    "equals": Operator(
        lambda u, v: 1.0 * (u == v),
        (lambda u, v, value: 0.0, lambda u, v, value: 0.0),
        spellings={
            "python": "float({0} == {1})",
            "c": "({0} == {1} ? 1.0 : 0.0)",
            "sql": "CASE WHEN {0} = {1} THEN 1e0 ELSE 0e0 END",
            "excel": "N({0}={1})",
        },
        span=(0, 1),
        symbolic=lambda sympy, u, v: sympy.Piecewise((1, sympy.Eq(u, v)), (0, True)),
    ),
    "clip": Operator(
        lambda u, low, high: np.minimum(np.maximum(u, low), high),
        (
            lambda u, low, high, value: 1.0 * (value == u),
            lambda u, low, high, value: 1.0 * (u < low),
            lambda u, low, high, value: 1.0 * (u > high),
        ),
        spellings={
            "python": "_min(_max({0}, {1}), {2})",
            "c": "pspunn_min(pspunn_max({0}, {1}), {2})",
            "sql": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
            "excel": "MIN(MAX({0},{1}),{2})",
        },
        direction=1,
        symbolic=lambda sympy, u, low, high: sympy.Min(sympy.Max(u, low), high),
    ),
}
# Limits on one side. They are computed and written as hinges are, but reported where they act.
OPERATORS["at_least"], OPERATORS["at_most"] = OPERATORS["max"], OPERATORS["min"]
