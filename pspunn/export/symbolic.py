"""The formula as SymPy expressions. They are built from objects, so no name is ever parsed."""

import math
from typing import Any

from pspunn.export.rounding import multiple_of_pi, simple_fraction
from pspunn.extras import import_extra
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Call, Column, Constant, Node, Power, Product, Sum, children, nodes
from pspunn.model.fitted import ProductModel

_LARGEST_WHOLE = 1e6
_LARGEST_LOG = 100


def to_sympy(model: ProductModel, names: bool = False) -> list[Any]:
    """Return an expression for each output, with all its digits or with the constants' `names`."""
    sympy = import_extra("sympy", "sympy", "to_sympy()")
    symbols = [sympy.Symbol(name) for name in _symbol_names(model)]

    def number(value: float) -> Any:
        if value % 1 == 0 and abs(value) <= _LARGEST_WHOLE:
            return sympy.Integer(int(value))
        if found := multiple_of_pi(value):
            return sympy.Rational(found[0]) * sympy.pi ** found[1]
        fraction = simple_fraction(value)
        return (
            sympy.Rational(fraction)
            if fraction and fraction.denominator <= 8
            else sympy.Float(value)
        )

    def convert(node: Node, parts: list[Any]) -> Any:
        match node:
            case Column(index):
                return symbols[index]
            case Sum() | Product():
                return (sympy.Add if isinstance(node, Sum) else sympy.Mul)(*parts)
            case Power() if _is_steep(*parts):
                # SymPy would take the divisor out of (x / 1e-19)^80, and floats would overflow.
                return sympy.Pow(sympy.UnevaluatedExpr(parts[0]), parts[1])
            case Power():
                return sympy.Pow(*parts)
            case Call("exp") if abs(parts[0].as_coeff_Add()[0]) > _LARGEST_LOG:
                # The same holds for the exp(-2000) in exp(year - 2000).
                return sympy.exp(sympy.UnevaluatedExpr(parts[0]))
            case Call(name):
                write = OPERATORS[name].symbolic
                return write(sympy, *parts) if write else getattr(sympy, name)(*parts)
            case Constant(name) if names:
                return sympy.Symbol(name)
        return number(node.value)

    done: dict[int, Any] = {}
    for node in nodes(*model.formula.trees):
        done[id(node)] = convert(node, [done[id(child)] for child in children(node)])
    return [done[id(tree)] for tree in model.formula.trees]


def _is_steep(base: Any, exponent: Any) -> bool:
    size = abs(float(base.as_coeff_Mul()[0])) if base.is_Mul and exponent.is_Number else 1.0
    return size != 1 and abs(float(exponent) * math.log(size)) > _LARGEST_LOG


def _symbol_names(model: ProductModel) -> list[str]:
    names: dict[str, None] = {}
    for source in model.encoding.inputs:
        name = model.encoding.input_name(source)
        name = name if source.kind == "number" else f"[{name}]"
        while name in names:  # a column can be named like another's category
            name += "'"
        names[name] = None
    return list(names)
