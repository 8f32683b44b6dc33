"""A formula as a LaTeX fragment."""

import math
import re
import unicodedata
from fractions import Fraction

from pspunn import text
from pspunn.export.constants import LEVEL, ConstantRow, constant_rows, shown_in_interval
from pspunn.export.notation import Notation, break_lines, decimal, unbroken, visible
from pspunn.export.notes import notes
from pspunn.export.rounding import rounded
from pspunn.formula.tree import Constant, Node
from pspunn.model.fitted import ProductModel

_WIDTH = 58
_MOST_CONSTANTS, _ROWS_PER_TABLE = 30, 40  # a table cannot run over a page
_GREEK_LETTER = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
_GREEK_NAMES = {"alpha", "beta", "gamma", "delta", "theta", "lambda", "mu", "sigma", "tau", "omega"}
_COMMANDS = {
    **{name: f"\\{name}" for name in ("exp", "sin", "cos", "tan", "tanh", "min", "max", "pi")},
    **{"log": r"\ln", "log10": r"\log_{10}", "atan": r"\arctan"},
}
_ENCLOSING = {"sqrt": r"\sqrt{%s}", "abs": r"\left|%s\right|"}
# pdfLaTeX stops at a character that it has no glyph for, so there its code point stands in.
_FALLBACK = (
    r"\providecommand{\pspunnchar}[2]"
    r"{\ifdefined\Umathchar#1\else\ensuremath{\langle}U+#2\ensuremath{\rangle}\fi}"
)


def to_latex(model: ProductModel, names: bool = False, *, has_table: bool = True) -> str:
    """Return the model's equations in an ``align*`` environment, any notes, and its constants.

    A formula with few constants is written by their names, and then by their values.
    """
    constants = constant_rows(model) if has_table else []
    constants = constants if names or len(constants) <= _MOST_CONSTANTS else []
    notation = _Latex(model, names)
    equations = notation.equations()
    if constants and not names:
        pairs = zip(_Latex(model, names=True).equations(), equations, strict=True)
        equations = [
            equation
            for named, (_, terms) in pairs
            for equation in ([named] if terms == named[1] else [named, ("", terms)])
        ]
    rows = []
    for left, terms in equations:
        first, *rest = break_lines(terms, _WIDTH, notation.length)
        rows.append(f"  {left} &{first}")
        rows += [rf"    &\qquad{row}" if row[0] == " " else rf"    &\quad {row}" for row in rest]
    lines = [r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}", *notes(notation)]
    for start in range(0, len(constants), _ROWS_PER_TABLE):
        lines += _table(model, constants[start : start + _ROWS_PER_TABLE])
    body = "\n".join(lines)
    preface = [r"% Needs \usepackage{amsmath}, and \allowdisplaybreaks to run over a page."]
    if r"\pspunnchar" in body:
        preface.append(_FALLBACK)
    return "\n".join([*preface, body])


def _table(model: ProductModel, constants: list[ConstantRow]) -> list[str]:
    notation = _Latex(model)
    has_intervals = not all(math.isnan(row.low) for row in constants)
    header = ["Constant", "Value", "Standard error", rf"{LEVEL * 100:g}\% interval"]
    rows = []
    for name, is_named, value, error, low, high, _ in constants:
        cells = [f"${notation.word(name)}$", f"${_typeset(shown_in_interval(value, low, high))}$"]
        if is_named:
            cells = [f"${notation.constant(name)}$", f"${notation.line(Constant(name, value))}$"]
        ends = (shown_in_interval(end, low, high, 3) for end in (low, high))
        cells.append("--" if math.isnan(error) else f"${notation.number(rounded(error, 3))}$")
        cells.append("--" if math.isnan(low) else " to ".join(f"${_typeset(e)}$" for e in ends))
        rows.append(cells)
    width = 4 if has_intervals else 2
    top, *rest = ("  " + " & ".join(cells[:width]) + r" \\" for cells in [header, *rows])
    begin = rf"\begin{{center}}\begin{{tabular}}{{l{'r' * (width - 1)}}}"
    return [
        "",
        begin,
        r"  \hline",
        top,
        r"  \hline",
        *rest,
        r"  \hline",
        r"\end{tabular}\end{center}",
    ]


def _typeset(number: str) -> str:
    return re.sub(r"e(.+)", r" \\times 10^{\1}", number).replace("inf", r"\infty")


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
    widest = _WIDTH * 3 // 4

    def length(self, source: str) -> int:
        return len(re.sub(r"\\[A-Za-z]+|[\\{}^]", "", source))

    def number(self, value: float) -> str:
        return _typeset(decimal(value))

    def name(self, name: str) -> str:
        return rf"\textit{{{_escaped(name)}}}"

    def word(self, text: str) -> str:
        return rf"\text{{{_escaped(text)}}}"

    def condition(self, column: str, level: str | None) -> str:
        test = r"\text{ is missing}" if level is None else f" = {self.word(level)}"
        return f"[{self.name(column)}{test}]"

    def constant(self, name: str) -> str:
        if found := re.fullmatch(r"([A-Za-z])(\d*)", name):
            return f"{found[1]}_{{{found[2]}}}" if found[2] else name
        return rf"\{name}" if name in _GREEK_NAMES else self.name(name)

    def score(self, label: str) -> str:
        return rf"\operatorname{{score}}({self.word(label)})"

    def logistic(self, label: str) -> str:
        return rf"P({self.word(label)}) = 1 / (1 + e^{{-\operatorname{{score}}}})"

    def power(self, base: str, exponent: Node | Fraction) -> str:
        if isinstance(exponent, Fraction):
            return f"{base}^{{{exponent}}}"
        above = self.write(exponent)
        if self.length(above) > self.widest:  # no line can break in a superscript
            return rf"{base}\mathbin{{\hat{{}}}}{self.brackets(above)}"
        return f"{base}^{{{unbroken(above)}}}"

    def call(self, function: str, arguments: list[str]) -> str:
        content = ", ".join(arguments)
        if function in _ENCLOSING and self.length(content) <= self.widest:
            return _ENCLOSING[function] % unbroken(content)
        command = _COMMANDS.get(function, rf"\operatorname{{{text.latex(function)}}}")
        return command + self.brackets(content) if arguments else command

    def brackets(self, content: str) -> str:
        if r"\frac{" in content and self.length(content) <= self.widest:
            return rf"\left({unbroken(content)}\right)"
        return super().brackets(content)

    def product(self, above: list[Node], below: list[Node]) -> str:
        return self.fraction(above, below, r"\cdot", r"\frac{%s}{%s}")

    def inline(self, mathematics: str) -> str:
        return f"${mathematics}$"
