"""The formula as SymPy expressions. They are built from objects, so no name is ever parsed."""

import math
from fractions import Fraction
from typing import Any

from pspunn.export.folding import LARGEST_FOLDED_LOG, fold
from pspunn.export.spelling import term
from pspunn.extras import import_extra
from pspunn.model.expression import Apply, Expression, Variable
from pspunn.model.fitted import ProductModel


def to_sympy(model: ProductModel) -> list[Any]:
    """Return an expression for each output, with all its digits."""
    sympy = import_extra("sympy", "sympy", "to_sympy()")
    symbols = [sympy.Symbol(name) for name in _symbol_names(model)]
    functions = {
        **{name: getattr(sympy, name) for name in ("exp", "log", "sin", "cos")},
        **{name: getattr(sympy, name.title()) for name in ("add", "abs", "min", "max")},
        "multiply": sympy.Mul,
        "divide": lambda above, below: above / below,
        "power": sympy.Pow,
        "if_less": lambda a, b, then, other: sympy.Piecewise((then, a < b), (other, True)),
        "if_equal": lambda a, b, then, other: sympy.Piecewise(
            (then, sympy.Eq(a, b)), (other, True)
        ),
        "pi": lambda: sympy.pi,
    }

    def convert(node: Expression, is_extreme: bool = False) -> Any:
        match node:
            case Variable(index):
                return symbols[index]
            case Apply("power", (Apply("divide") as base, exponent)) if is_extreme:
                # SymPy takes the divisor out of a power, and out of exp(log()) too. That would
                # overflow once compiled to floats.
                return sympy.Float(math.e) ** (convert(exponent) * sympy.log(convert(base)))
            case Apply(operation, arguments):
                is_extreme = operation == "multiply" and _is_extreme(arguments)
                return functions[operation](*(convert(part, is_extreme) for part in arguments))
            case Fraction():
                return sympy.Rational(node.numerator, node.denominator)
            case number:
                return sympy.Integer(int(number)) if number in (-1, 0, 1) else sympy.Float(number)

    formula, with_pi = fold(model), True
    return [
        sympy.Add(
            convert(term(constant, (), with_pi)),
            *(convert(term(unit.coefficients[k], unit.powers, with_pi)) for unit in formula.units),
        )
        for k, constant in enumerate(formula.constants)
    ]


def _is_extreme(powers: tuple[Expression, ...]) -> bool:
    reach = 0.0
    for part in powers:
        match part:
            case Apply("power", (Apply("divide", (_, float(divisor))), float() | Fraction() as p)):
                reach += abs(p * math.log(divisor))
    return reach > LARGEST_FOLDED_LOG


def _symbol_names(model: ProductModel) -> list[str]:
    names: dict[str, None] = {}
    for source in model.encoding.inputs:
        name = model.encoding.input_name(source)
        name = name if source.kind == "number" else f"[{name}]"
        while name in names:  # a column can be named like another's category
            name += "'"
        names[name] = None
    return list(names)
