"""The short form as a fragment of a web page, typeset in MathML."""

import re
from fractions import Fraction
from html import escape

from pspunn.export.notation import Notation, decimal, split_by_sign, visible
from pspunn.export.spelling import Powers
from pspunn.model.fitted import ProductModel

_WIDEST_FRACTION = 30  # characters; a fraction cannot break, and this much fits a telephone
_MARKUP_OR_BARE_TEXT = re.compile(r"<(mi|mn|mo|mtext)\b[^<]*</\1>|<[^>]*>|([a-z]+)|(\S)")
_SIGNS = {"-": "\N{MINUS SIGN}", "*": "\N{DOT OPERATOR}"}


def to_html(model: ProductModel) -> str:
    """Return a paragraph for each of the model's equations, and for each note on them."""
    notation = _MathML(model)
    paragraphs = []
    for left, terms in notation.equations():
        spans = [_span([left])]
        for index, (sign, (first, *rest)) in enumerate(terms):
            lead = f'<mo form="infix">{_SIGNS.get(sign, sign)}</mo>'
            first = lead + first if index else f"= {sign.strip('+')}{first}"
            spans.append(_span([first, *rest]))
        paragraphs.append(f'<p class="equation">{"".join(spans)}</p>')
    return "\n".join([*paragraphs, *(f"<p>{note}</p>" for note in notation.notes())])


def _span(pieces: list[str]) -> str:
    """Return a term. Browsers never break a line inside <math>, so each piece has its own."""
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


def _printed_length(source: str) -> int:
    return len(re.sub(r"<[^>]*>", "", source))


class _MathML(Notation):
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

    def unit(self, letters: str, number: int) -> str:
        return f"<msub>{self.name(letters)}<mn>{number}</mn></msub>"

    def score(self, label: str) -> str:
        return f"score({self.word(label)})"

    def logistic(self, label: str) -> str:
        return f"<mi>P</mi>({self.word(label)}) = <mn>1</mn> / (<mn>1</mn> + exp(-score))"

    def power(self, base: str, exponent: float | Fraction) -> str:
        above = self.number(float(exponent))
        if isinstance(exponent, Fraction):
            above = f"<mn>{str(exponent).replace('-', _SIGNS['-'])}</mn>"
        return f"<msup><mrow>{base}</mrow><mrow>{above}</mrow></msup>"

    def switch(self, ratio: float, condition: str) -> str:
        base = f"({self.number(ratio)})" if "e" in decimal(ratio) else self.number(ratio)
        return f"<msup><mrow>{base}</mrow><mrow>{condition}</mrow></msup>"

    def call(self, function: str, arguments: list[str]) -> str:
        if not arguments:
            return "<mi>\N{GREEK SMALL LETTER PI}</mi>"
        return f"{'ln' if function == 'log' else function}{self.brackets(', '.join(arguments))}"

    def brackets(self, content: str) -> str:
        return (
            f"<mrow><mo>(</mo>{content}<mo>)</mo></mrow>"
            if "<mfrac>" in content
            else f"({content})"
        )

    def product(self, leading: list[str], factors: Powers) -> list[str]:
        over, under = split_by_sign(factors)
        above, below = [*map(self.factor, over)], self.side(under)
        if below and _printed_length(denominator := "*".join(below)) <= _WIDEST_FRACTION:
            before = [*leading]
            while _printed_length("*".join(above)) > _WIDEST_FRACTION:
                before.append(above.pop(0))
            above = self.side(over[len(over) - len(above) :])
            numerator = "*".join(above) or (before.pop() if before else self.number(1))
            fraction = f"<mfrac><mrow>{numerator}</mrow><mrow>{denominator}</mrow></mfrac>"
            first, *rest = [*before, fraction]
        else:
            first, *rest = [*leading, *map(self.factor, factors)] or [self.number(1)]
        return [first, *(f"* {piece}" for piece in rest)]

    def inline(self, mathematics: str) -> str:
        return _math(mathematics)
