"""The short form as a LaTeX fragment."""

import re
import unicodedata
from fractions import Fraction

from pspunn import text
from pspunn.export.notation import Notation, break_lines, decimal, split_by_sign, visible
from pspunn.export.spelling import Powers
from pspunn.model.fitted import ProductModel

_WIDTH = 58
_GREEK_LETTER = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
# pdfLaTeX stops at a character that it has no glyph for, so there its code point stands in.
_FALLBACK = (
    r"\providecommand{\pspunnchar}[2]"
    r"{\ifdefined\Umathchar#1\else\ensuremath{\langle}U+#2\ensuremath{\rangle}\fi}"
)


def to_latex(model: ProductModel) -> str:
    """Return the model's equations in an ``align*`` environment, followed by any notes."""
    notation = _Latex(model)
    rows = []
    for left, terms in notation.equations():
        first, *rest = break_lines(terms, _WIDTH, _printed_length)
        rows.append(f"  {left} &{first}")
        rows += [rf"    &\qquad{row}" if row[0] == " " else rf"    &\quad {row}" for row in rest]
    body = "\n".join([r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}", *notation.notes()])
    preface = [r"% Needs \usepackage{amsmath}, and \allowdisplaybreaks to run over a page."]
    if r"\pspunnchar" in body:
        preface.append(_FALLBACK)
    return "\n".join([*preface, body])


def _printed_length(source: str) -> int:
    return len(re.sub(r"\\[A-Za-z]+|[\\{}^]", "", source))


def _escaped(name: str) -> str:
    # TeX would merge runs of spaces, and join pairs such as -- and ?` into one glyph.
    spaced = "".join(map(_character, visible(name))).replace(" ", r"\ ")
    return re.sub(r"(?<=[-`'!?,])(?=[-`',])", "{}", spaced)


def _character(character: str) -> str:
    if character.isascii():
        return text.latex(character)
    if re.fullmatch(
        "[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆøØłŁœŒ°±²³µ£€]",
        unicodedata.normalize("NFD", character) if character < "\u017f" else character,
    ):
        return character
    if greek := _GREEK_LETTER.fullmatch(unicodedata.name(character, "")):
        letter = greek[2].lower().replace("lamda", "lambda")
        if greek[1] == "CAPITAL" and letter.title() in _GREEK_CAPITALS:
            return rf"\ensuremath{{\{letter.title()}}}"
        if "\u03b1" <= character <= "\u03c9" and letter != "omicron":
            return rf"\ensuremath{{\{letter}}}"
    return rf"\pspunnchar{{{character}}}{{{ord(character):04X}}}"


class _Latex(Notation):
    def number(self, value: float) -> str:
        return re.sub(r"e(.+)", r" \\times 10^{\1}", decimal(value))

    def name(self, name: str) -> str:
        return rf"\textit{{{_escaped(name)}}}"

    def word(self, text: str) -> str:
        return rf"\text{{{_escaped(text)}}}"

    def condition(self, column: str, level: str | None) -> str:
        test = r"\text{ is missing}" if level is None else f" = {self.word(level)}"
        return f"[{self.name(column)}{test}]"

    def unit(self, letters: str, number: int) -> str:
        return f"{letters}_{{{number}}}"

    def score(self, label: str) -> str:
        return rf"\operatorname{{score}}({self.word(label)})"

    def logistic(self, label: str) -> str:
        return rf"P({self.word(label)}) = 1 / (1 + e^{{-\operatorname{{score}}}})"

    def power(self, base: str, exponent: float | Fraction) -> str:
        return f"{base}^{{{exponent if isinstance(exponent, Fraction) else self.number(exponent)}}}"

    def switch(self, ratio: float, condition: str) -> str:
        number = self.number(ratio)
        return f"({number})^{{{condition}}}" if "^" in number else f"{number}^{{{condition}}}"

    def call(self, function: str, arguments: list[str]) -> str:
        command = "ln" if function == "log" else function
        return f"\\{command}{self.brackets(', '.join(arguments)) if arguments else ''}"

    def brackets(self, content: str) -> str:
        return rf"\left({content}\right)" if r"\frac{" in content else f"({content})"

    def product(self, leading: list[str], factors: Powers) -> list[str]:
        above, below = (r" \cdot ".join(self.side(side)) for side in split_by_sign(factors))
        if below and max(map(_printed_length, (above, below))) < _WIDTH * 3 // 4:
            *before, above = [*leading, above] if above else leading or ["1"]
            first, *rest = [*before, rf"\frac{{{above}}}{{{below}}}"]
        else:
            first, *rest = [*leading, *map(self.factor, factors)] or ["1"]
        return [first, *(rf"\cdot {piece}" for piece in rest)]

    def inline(self, mathematics: str) -> str:
        return f"${mathematics}$"
