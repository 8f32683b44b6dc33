"""A formula as plain text, which `parse` reads back."""

import re
import textwrap
from fractions import Fraction

from pspunn.export.notation import BREAK, Notation, Term, break_lines, decimal, quoted, unbroken
from pspunn.export.notes import notes
from pspunn.formula.tree import Node
from pspunn.model.fitted import ProductModel
from pspunn.text import one_line

_WIDTH = 92
_WIDEST_MARGIN = 24


def to_text(model: ProductModel, names: bool = False) -> str:
    """Return the model's equations, and after an empty line any notes on them."""
    notation = Text(model, names)
    equations = "\n".join(_equation(left, terms) for left, terms in notation.equations())
    below = "\n".join(
        textwrap.fill(note, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for note in notes(notation)
    )
    return f"{equations}\n\n{below}" if below else equations


def written(model: ProductModel, node: Node, names: bool = False) -> str:
    """Return a part of the model's formula on one line, with the digits that it has there."""
    return Text(model, names).line(node)


def _equation(left: str, terms: list[Term]) -> str:
    margin = " " * min(len(left) + 1, _WIDEST_MARGIN)
    lines = break_lines(terms, _WIDTH - len(margin))
    return f"{left} " + f"\n{margin}".join(f"   {row}" if row[0] == " " else row for row in lines)


class Text(Notation):
    """The notation of plain text."""

    widest = 60

    def number(self, value: float) -> str:
        return decimal(value)

    def name(self, name: str) -> str:
        is_plain = name.isidentifier() and name.isprintable() and "\N{MIDDLE DOT}" not in name
        return name if is_plain else quoted(name, "`")

    def primed(self, name: str, count: int) -> str:
        primed = name + "'" * count
        return primed if self.name(name) == name else quoted(primed, "`")

    def constant(self, name: str) -> str:
        return one_line(name)

    def word(self, text: str) -> str:
        return text if re.fullmatch(r"[\w.+-]+", text) else quoted(text)

    def condition(self, column: str, level: str | None) -> str:
        return f"[{self.name(column)} {'is missing' if level is None else f'= {self.word(level)}'}]"

    def score(self, label: str) -> str:
        return f"score({self.word(label)})"

    def logistic(self, label: str) -> str:
        return f"P({self.word(label)}) = 1 / (1 + exp(-score))"

    def power(self, base: str, exponent: Node | Fraction) -> str:
        if isinstance(exponent, Fraction):
            return f"{base}^{exponent}" if exponent.denominator == 1 else f"{base}^({exponent})"
        text = self.write(exponent)
        return f"{base}^{text}" if self.is_atom(exponent) else f"{base}^{self.brackets(text)}"

    def call(self, function: str, arguments: list[str]) -> str:
        return function + self.brackets(", ".join(arguments)) if arguments else function

    def product(self, above: list[Node], below: list[Node]) -> str:
        divisors = [*map(self.factor, below)]
        # If a line broke inside the brackets, the rest would look like part of the numerator.
        if len(divisors) > 1 and len(group := " * ".join(divisors)) <= self.widest:
            divisors = [f"({unbroken(group)})"]
        return f"{BREAK}/ ".join([f"{BREAK}* ".join(map(self.factor, above)), *divisors])

    def inline(self, mathematics: str) -> str:
        return mathematics
