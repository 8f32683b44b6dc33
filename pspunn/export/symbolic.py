"""The formula as SymPy expressions. They are built from objects, so no name is ever parsed."""

import math
from fractions import Fraction
from typing import Any

from pspunn.export.folding import LARGEST_FOLDED_LOG, Factor, Power, Product, Switch, fold
from pspunn.extras import import_extra
from pspunn.model.fitted import ProductModel


def to_sympy(model: ProductModel) -> list[Any]:
    """Return an expression for each output, with all its digits."""
    sympy = import_extra("sympy", "sympy", "to_sympy()")
    symbols = [sympy.Symbol(name) for name in _symbol_names(model)]

    def number(value: float | Fraction) -> Any:
        if isinstance(value, Fraction):
            return sympy.Rational(value.numerator, value.denominator)
        return sympy.Integer(int(value)) if value in (-1, 0, 1) else sympy.Float(value)

    def factor(part: Factor, is_extreme: bool) -> Any:
        symbol = symbols[part.input]
        if isinstance(part, Switch):
            return number(part.ratio) ** symbol
        base = (number(part.sign) * symbol + number(part.shift)) / number(part.divisor)
        if not is_extreme:
            return base ** number(part.exponent)
        # SymPy takes the divisor out of a power, and out of exp(log()) too. That would overflow
        # once compiled to floats.
        return sympy.Float(math.e) ** (number(part.exponent) * sympy.log(base))

    formula = fold(model)
    values = [
        sympy.Mul(*(factor(part, _is_extreme(product)) for part in product.factors))
        for product in formula.products
    ]
    return [
        sympy.Add(
            number(constant),
            *(number(p.coefficients[k]) * v for p, v in zip(formula.products, values, strict=True)),
        )
        for k, constant in enumerate(formula.constants)
    ]


def _is_extreme(product: Product) -> bool:
    powers = (part for part in product.factors if isinstance(part, Power))
    return sum(abs(p.exponent * math.log(p.divisor)) for p in powers) > LARGEST_FOLDED_LOG


def _symbol_names(model: ProductModel) -> list[str]:
    names: dict[str, None] = {}
    for source in model.encoding.inputs:
        name = model.encoding.input_name(source)
        name = name if source.kind == "number" else f"[{name}]"
        while name in names:  # a column can be named like another's category
            name += "'"
        names[name] = None
    return list(names)
