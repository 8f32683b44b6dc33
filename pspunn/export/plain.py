"""The short form as plain text."""

import re
import textwrap
from fractions import Fraction

from pspunn.export.folding import Factor
from pspunn.export.notation import Notation, Term, break_lines, decimal, quoted, split_by_sign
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

    def product(self, leading: list[str], factors: tuple[Factor, ...]) -> list[str]:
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
