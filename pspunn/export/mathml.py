"""A formula as a fragment of a web page, typeset in MathML."""

import re
from fractions import Fraction
from html import escape

from pspunn.export.notation import BREAK, TERM_BREAK, Notation, decimal, unbroken, visible
from pspunn.export.notes import notes
from pspunn.formula.tree import Node
from pspunn.model.fitted import ProductModel

_MARKUP_OR_BARE_TEXT = re.compile(r"<(mi|mn|mo|mtext)\b[^<]*</\1>|<[^>]*>|([a-z][a-z0-9_]*)|(\S)")
_PLACES = re.compile(f"[{BREAK}{TERM_BREAK}]")
_SIGNS = {"-": "\N{MINUS SIGN}", "*": "\N{DOT OPERATOR}", "'": "\N{PRIME}"}


def to_html(model: ProductModel, names: bool = False) -> str:
    """Return a paragraph for each of the model's equations, and for each note on them."""
    notation = _MathML(model, names)
    paragraphs = []
    for left, terms in notation.equations():
        (sign, first), *rest = terms
        spans = map(_span, [left, f"= {sign.strip('+')}{first}", *map(" ".join, rest)])
        paragraphs.append(f'<p class="equation">{"".join(spans)}</p>')
    return "\n".join([*paragraphs, *(f"<p>{note}</p>" for note in notes(notation))])


def _span(term: str) -> str:
    """Return a term. Browsers never break a line inside <math>, so each piece has its own."""
    # A sign that begins a piece would otherwise be spaced as a prefix.
    pieces = (re.sub("^([-+*/=]) ", r"<mrow></mrow>\1", piece) for piece in _PLACES.split(term))
    typeset = (_math(piece, ' displaystyle="true"') for piece in pieces)
    return f"<span>{'<wbr>'.join(typeset)}</span>"


def _math(source: str, attributes: str = "") -> str:
    """Mark up the brackets, signs and functions that the shared layout leaves as bare text."""

    def marked(found: re.Match[str]) -> str:
        if word := found[2]:
            return f"<mi>{word}</mi>"
        if sign := found[3]:
            return f'<mo stretchy="false">{_SIGNS.get(sign, sign)}</mo>'
        return found[0]

    return f"<math{attributes}>{_MARKUP_OR_BARE_TEXT.sub(marked, source)}</math>"


class _MathML(Notation):
    widest = 24  # this much fits a telephone

    def length(self, source: str) -> int:
        return len(re.sub(r"<[^>]*>|\s", "", source))

    def number(self, value: float) -> str:
        digits, _, power = decimal(value).replace("-", _SIGNS["-"]).partition("e")
        scale = f"\N{MULTIPLICATION SIGN}<msup><mn>10</mn><mn>{power}</mn></msup>" if power else ""
        return f"<mn>{digits}</mn>{scale}"

    def name(self, name: str) -> str:
        return f'<mtext class="name">{escape(visible(name))}</mtext>'

    def word(self, text: str) -> str:
        return f"<mtext>{escape(visible(text))}</mtext>"

    def condition(self, column: str, level: str | None) -> str:
        test = "<mtext>&nbsp;is missing</mtext>" if level is None else f"={self.word(level)}"
        return f"[{self.name(column)}{test}]"

    def constant(self, name: str) -> str:
        if found := re.fullmatch(r"([A-Za-z])(\d+)", name):
            return f"<msub>{self.name(found[1])}<mn>{found[2]}</mn></msub>"
        return self.name(name)

    def score(self, label: str) -> str:
        return f"score({self.word(label)})"

    def logistic(self, label: str) -> str:
        return f"<mi>P</mi>({self.word(label)}) = <mn>1</mn> / (<mn>1</mn> + exp(-score))"

    def power(self, base: str, exponent: Node | Fraction) -> str:
        if isinstance(exponent, Fraction):
            above = f"<mn>{exponent}</mn>"
        elif self.length(above := self.write(exponent)) > self.widest:
            return f"{base}^{self.brackets(above)}"
        # A base that can break carries the exponent on its closing bracket.
        before, base = (base[:-1], base[-1]) if _PLACES.search(base) else ("", base)
        return f"{before}<msup><mrow>{base}</mrow><mrow>{unbroken(above)}</mrow></msup>"

    def call(self, function: str, arguments: list[str]) -> str:
        if not arguments:
            return "<mi>\N{GREEK SMALL LETTER PI}</mi>"
        content = f",{BREAK}".join(arguments)
        if function == "sqrt" and self.length(content) <= self.widest:
            return f"<msqrt>{unbroken(content)}</msqrt>"
        return f"{'ln' if function == 'log' else function}{self.brackets(content)}"

    def brackets(self, content: str) -> str:
        if "<mfrac>" in content and self.length(content) <= self.widest:
            return f"<mrow><mo>(</mo>{unbroken(content)}<mo>)</mo></mrow>"
        return super().brackets(content)

    def product(self, above: list[Node], below: list[Node]) -> str:
        return self.fraction(above, below, "*", "<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>")

    def inline(self, mathematics: str) -> str:
        return _math(mathematics)
