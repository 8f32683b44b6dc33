"""The short form as plain text."""

import math
import re
import textwrap
from fractions import Fraction

import numpy as np

from pspunn.arrays import Floats
from pspunn.export.folding import fold
from pspunn.export.notation import Notation, Term, break_lines, decimal, quoted, split_by_sign
from pspunn.export.spelling import Powers, parts
from pspunn.model.expression import Apply, Variable, bounds
from pspunn.model.fitted import ProductModel

_WIDTH = 92
_WIDEST_MARGIN = 24
_WIDEST_DENOMINATOR = 60


def to_text(model: ProductModel) -> str:
    """Return the model's equations, and after an empty line any notes on them."""
    notation = _Text(model)
    equations = "\n".join(_equation(left, terms) for left, terms in notation.equations())
    notes = "\n".join(
        textwrap.fill(note, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for note in notation.notes()
    )
    return f"{equations}\n\n{notes}" if notes else equations


def written_terms(model: ProductModel) -> list[str]:
    """Return each term on one line: a regressor's with its coefficient, a classifier's without."""
    notation, terms = _Text(model), []
    for unit in notation.products:
        sign, pieces = notation.term(1.0 if model.labels else unit.coefficients[0], [], unit.powers)
        terms.append(sign.strip("+") + " ".join(pieces))
    return terms


def exponent_table(model: ProductModel) -> tuple[list[str], Floats]:
    """Return a name for each input and each further factor in use, and their exponents by unit."""
    network, encoding = model.network, model.encoding
    names = [encoding.input_name(source) for source in encoding.inputs]
    own = network.exponents[:, : network.n_inputs]
    if not network.factors:
        return names, own.copy()
    notation, scaling = _Text(model), network.scaling
    columns = dict(enumerate(own.T.copy()))
    further: dict[str, Floats] = {}
    is_shifted = own.any(axis=0) & (scaling.offset * scaling.scale != scaling.origin)
    # The names have the formula's digits, and the exponents have all theirs.
    for j, (short, full) in enumerate(zip(notation.formula.units, fold(model).units, strict=True)):
        for named, part in zip(short.of_factors, full.of_factors, strict=True):
            base, exponent = parts(part)
            key: int | str = notation.write(parts(named)[0])
            amount = bounds(exponent)[0]
            match base, exponent:
                case float(ratio), Variable(i):
                    step = scaling.log_step(i) if own[:, i].any() else 0
                    key, amount = i, math.log(ratio) / (step or math.log(2))
                case float(ratio), Apply(_, (Variable(i), value, *_)):
                    key, amount = f"{names[i]} = {notation.write(value)}", math.log2(ratio)
                case (Variable(i) | Apply("divide", (Variable(i), _)), _) if (
                    encoding.inputs[i].kind == "number"
                ):
                    key = f"{names[i]} (not shifted)" if is_shifted[i] else i
            column = (
                columns[key]
                if isinstance(key, int)
                else further.setdefault(key, np.zeros(len(own)))
            )
            column[j] += amount
    return [*names, *further], np.column_stack([*columns.values(), *further.values()])


def _equation(left: str, terms: list[Term]) -> str:
    margin = " " * min(len(left) + 1, _WIDEST_MARGIN)
    lines = break_lines(terms, _WIDTH - len(margin))
    return f"{left} " + f"\n{margin}".join(f"   {row}" if row[0] == " " else row for row in lines)


class _Text(Notation):
    def number(self, value: float) -> str:
        return decimal(value)

    def name(self, name: str) -> str:
        return name if name.isidentifier() and name.isprintable() else quoted(name, "`")

    def word(self, text: str) -> str:
        return text if re.fullmatch(r"[\w.+-]+", text) else quoted(text)

    def condition(self, column: str, level: str | None) -> str:
        return f"[{self.name(column)} {'is missing' if level is None else f'= {self.word(level)}'}]"

    def unit(self, letters: str, number: int) -> str:
        return f"{letters}{number}"

    def score(self, label: str) -> str:
        return f"score({self.word(label)})"

    def logistic(self, label: str) -> str:
        return f"P({self.word(label)}) = 1 / (1 + exp(-score))"

    def power(self, base: str, exponent: float | Fraction) -> str:
        if isinstance(exponent, Fraction):
            return f"{base}^{exponent}" if exponent.denominator == 1 else f"{base}^({exponent})"
        return f"{base}^{decimal(exponent)}"

    def switch(self, ratio: float, condition: str) -> str:
        number = decimal(ratio)
        return f"({number})^{condition}" if "e" in number else f"{number}^{condition}"

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{function}({', '.join(arguments)})" if arguments else function

    def brackets(self, content: str) -> str:
        return f"({content})"

    def product(self, leading: list[str], factors: Powers) -> list[str]:
        above, below = split_by_sign(factors)
        first, *rest = [*leading, *map(self.factor, above)] or ["1"]
        pieces = [first, *(f"* {piece}" for piece in rest)]
        divisors = [self.factor(factor) for factor in below]
        # If a line broke inside the brackets, the rest would look like part of the numerator.
        if len(divisors) > 1 and len(group := " * ".join(divisors)) <= _WIDEST_DENOMINATOR:
            divisors = [f"({group})"]
        return pieces + [f"/ {divisor}" for divisor in divisors]

    def inline(self, mathematics: str) -> str:
        return mathematics
