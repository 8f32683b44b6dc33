"""From a formula's text to its tree. The text is parsed and never run.

Names, numbers and tests are first replaced by placeholders, so Python's `ast` sees nothing of the
user's but arithmetic, and a name such as ``lambda`` is as good as any other.
"""

import ast
import math
import re
from collections.abc import Callable, Collection, Mapping
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from pspunn import limits
from pspunn.errors import InputError, suggestion
from pspunn.formula import tree
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Constant, Node, Number
from pspunn.text import TO_ASCII, counted, shown

_BACKTICKED = r"`(?:\\.|[^`\\])*`"
_QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'"""
_BRACKETED = rf"""\[(?:{_BACKTICKED}|{_QUOTED}|[^]["`])*+]"""
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|(?P<test>{_BRACKETED})|(?P<symbol>\*\*|[-+*/^(),=~])"
    rf"|(?P<name>{_BACKTICKED}|[^][\s`(),=~^*/+-]++(?:{_BRACKETED})?)|(?P<stray>\S)"
)
_TEST = re.compile(rf"\[\s*({_BACKTICKED}|[^=]+?)\s*(?:==?\s*(.+?)|\sis\s+missing)\s*]", re.DOTALL)
_ESCAPE = re.compile(
    r"\\(?:[\\tnr]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[`\"])"
)
_RAISED = re.compile("\u207b?[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+$")
_TYPESET = TO_ASCII | str.maketrans("\u00d7\u00b7\u22c5\u00f7", "***/")
_OTHER_NAMES = {"ln": "log", "arctan": "atan", "arcsinh": "asinh"}
_LIKENESS_OF_A_TYPO = 0.75  # one wrong letter in four


def parse(
    text: str,
    columns: Mapping[str, Node],
    functions: Mapping[str, Callable[..., Node]] | None = None,
    constants: Collection[str] = (),
) -> Node:
    """Return the tree of a formula, in which a name that is no column is a constant.

    Parameters
    ----------
    text : str
        It may begin with the target's name and ``=`` or ``~``.
    columns : mapping
        The node of each input, under a name such as ``mass``, ``state = treated`` or
        ``mass is missing``.
    functions : mapping, optional
        Functions beyond `OPERATORS`. Each is called with its arguments' nodes, from left to right
        in the text, and may raise InputError.
    constants : collection of str, optional
        Names that are known to be constants. Any other name that is in backticks, or is nearly
        that of a column, is taken for a mistyped column.

    Raises
    ------
    InputError
        With the place of the mistake.
    """
    limits.check_limit(len(text), limits.MAX_FORMULA_CHARACTERS, "characters in the formula")
    return _Parser(text, columns, functions or {}, constants).parse()


def names_in(text: str) -> set[str]:
    """Return the names in a formula that may be columns: all but functions and the left side."""
    limits.check_limit(len(text), limits.MAX_FORMULA_CHARACTERS, "characters in the formula")
    names = set()
    for token, following in pairwise([*_tokens(text), _Token("symbol", "", len(text))]):
        if token.kind == "name" and following.text not in ("(", "=", "~"):
            names.add(_unquoted(token.text))
        elif token.kind == "test" and (found := _TEST.fullmatch(token.text)):
            names.add(_unquoted(found[1]))
    return names


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def _tokens(text: str) -> list[_Token]:
    return [
        _Token(
            str(found.lastgroup),
            text[slice(*found.span())] if found.lastgroup in ("name", "test") else found[0],
            found.start(),
        )
        for found in _TOKEN.finditer(text.translate(_TYPESET))
    ]


class _Parser:
    def __init__(
        self,
        text: str,
        columns: Mapping[str, Node],
        functions: Mapping[str, Callable[..., Node]],
        constants: Collection[str],
    ) -> None:
        self._text, self._columns = text, columns
        self._functions, self._constants = functions, constants
        self._named: dict[str, Node] = {}
        self._tokens = _tokens(text)

    def parse(self) -> Node:
        tokens = self._tokens
        if len(tokens) > 1 and tokens[0].kind == "name" and tokens[1].text in ("=", "~"):
            if _unquoted(tokens[0].text) in self._columns:
                raise self._error(tokens[0], "the left side is an input. Only the target may be")
            del tokens[:2]
        if not tokens:
            raise InputError("The formula is empty. Write one such as 'a * x + b'.")
        self._check_order()
        # One token a line, so that a node's line number leads back to its token.
        lines = [
            token.text.replace("^", "**") if token.kind == "symbol" else "x" for token in tokens
        ]
        try:
            body = ast.parse("(" + "\n".join(lines) + ")", mode="eval").body
        except (RecursionError, MemoryError):  # how `ast` refuses a chain of thousands
            raise InputError("The formula has too many operations in a row. Shorten it.") from None
        return self._node(body, 0)

    def _check_order(self) -> None:
        """Refuse unbalanced brackets, and operands and operators that do not alternate."""
        opened: list[tuple[_Token, bool]] = []  # with whether it opens a call
        previous = _Token("symbol", "(", 0)
        for token in self._tokens:
            follows_operand = previous.kind != "symbol" or previous.text == ")"
            is_call = token.text == "(" and previous.kind == "name"
            if token.kind == "stray":
                raise self._error(token, f"{token.text!r} has no partner")
            raised = token.kind == "name" and _RAISED.search(token.text)
            if raised and token.text not in self._columns:
                exponent = normalize("NFKC", raised[0]).translate(TO_ASCII)
                raise self._error(token, f"write ^{exponent} in place of {raised[0]}")
            if token.text in ("=", "~"):
                raise self._error(token, "write only the right side, which predicts the target")
            if token.kind != "symbol" or token.text == "(":
                if follows_operand and not is_call:
                    raise self._error(
                        token,
                        "an operator is missing. Write * for a product, and put a column's name "
                        "in `backticks` if it has spaces or signs",
                    )
            elif not follows_operand and token.text not in ("+", "-"):
                raise self._error(token, f"a number or a name is missing before {token.text!r}")
            if token.text == "(":
                opened.append((token, is_call))
                self._check_depth(len(opened), token)
            elif token.text == ")":
                if not opened:
                    raise self._error(token, "this bracket was never opened")
                opened.pop()
            elif token.text == "," and not (opened and opened[-1][1]):
                raise self._error(token, "a comma only separates arguments. Write 0.5, not 0,5")
            previous = token
        if opened:
            raise self._error(opened[-1][0], "this bracket is never closed")
        if previous.kind == "symbol" and previous.text != ")":
            raise self._error(previous, f"a number or a name is missing after {previous.text!r}")

    def _check_depth(self, depth: int, token: _Token) -> None:
        if depth > limits.MAX_FORMULA_DEPTH:
            raise self._error(token, f"it is nested more than {limits.MAX_FORMULA_DEPTH} deep")

    def _node(self, part: ast.expr, depth: int) -> Node:
        token = self._tokens[part.lineno - 1]
        self._check_depth(depth, token)
        match part:
            case ast.Name():
                node = self._operand(token)
            case ast.UnaryOp(sign, operand):
                node = self._node(operand, depth + 1)
                node = tree.multiply(-1.0, node) if isinstance(sign, ast.USub) else node
            case ast.BinOp(base, ast.Pow(), exponent):
                name = self._tokens[base.lineno - 1].text if isinstance(base, ast.Name) else ""
                if name == "e" and "e" not in self._columns and "e" not in self._constants:
                    node = tree.call("exp", self._node(exponent, depth + 1))
                else:
                    node = tree.power(self._node(base, depth + 1), self._node(exponent, depth + 1))
            case ast.BinOp(_, ast.Add() | ast.Sub()):
                chain = _chain(part, ast.Add, ast.Sub)
                terms = [(self._node(term, depth + 1), inverse) for term, inverse in chain]
                node = tree.add(*(tree.multiply(-1.0, t) if inverse else t for t, inverse in terms))
            case ast.BinOp(_, ast.Mult() | ast.Div()):
                chain = _chain(part, ast.Mult, ast.Div)
                factors = [(self._node(factor, depth + 1), inverse) for factor, inverse in chain]
                node = tree.multiply(
                    *(tree.power(f, -1.0) if inverse else f for f, inverse in factors)
                )
            case ast.Call(ast.Name(), arguments, []):
                node = self._call(token, [self._node(one, depth + 1) for one in arguments])
            case _:
                raise self._error(token, "this is not arithmetic")
        for number in (node, *tree.children(node)):
            if type(number) is Number and not math.isfinite(number.value):
                raise self._error(token, "this is undefined, or too large a number")
        return node

    def _call(self, token: _Token, arguments: list[Node]) -> Node:
        name = _OTHER_NAMES.get(token.text, token.text)
        if name in self._functions:
            try:
                return self._functions[name](*arguments)
            except InputError as error:
                raise self._error(token, str(error)) from None
        if name == "log2" and len(arguments) == 1:
            return tree.divide(tree.call("log", *arguments), math.log(2))
        if name not in OPERATORS:
            # A function with a name like another's, as asin is like sin, is no slip of the pen.
            meant = [each for each in OPERATORS if sorted(each) == sorted(name.lower())]
            shapes = [each for each in self._functions if _is_typo(name, each)]
            if meant := meant or [each for each in shapes if _digits(name) in ("", _digits(each))]:
                advice = suggestion(name, meant)
            else:
                advice = f"There are {', '.join(each for each in OPERATORS if '_' not in each)}."
            if name in self._columns or len(name) < 3:
                advice = "Write * for a product."
            raise self._error(token, f"there is no function {shown(name)}. {advice}")
        if len(arguments) != (arity := OPERATORS[name].arity):
            raise self._error(token, f"{name} takes {counted(arity, 'argument')}")
        return tree.call(name, *arguments)

    def _operand(self, token: _Token) -> Node:
        if token.kind == "number":
            return Number(float(token.text))
        if token.text not in self._named:
            read = self._test if token.kind == "test" else self._name
            self._named[token.text] = read(token)
        return self._named[token.text]

    def _name(self, token: _Token) -> Node:
        name = _unquoted(token.text)
        if name in self._columns:
            return self._columns[name]
        if name in self._constants:
            return Constant(name)
        if name in ("pi", "\u03c0"):
            return Number(math.pi)
        if levels := self._levels(name):
            example = f"[{token.text} = {levels[0]}]"
            raise self._error(token, f"{shown(name)} holds categories. Test for one: {example}")
        if name in OPERATORS and OPERATORS[name].arity == 1:
            raise self._error(token, f"{name} is a function. Write {name}(...)")
        if meant := next((c for c in self._column_names() if _is_typo(name, c)), None):
            raise self._error(
                token,
                f"there is no column {shown(name)}. Did you mean {shown(meant)}? If it is a "
                "constant, give it a name less like a column's",
            )
        if not token.text.isidentifier():
            known = self._column_names()
            advice = suggestion(name, known or self._constants)
            kind = "column" if known else "constant"
            raise self._error(token, f"there is no {kind} {shown(name)}. {advice}")
        return Constant(name)

    def _test(self, token: _Token) -> Node:
        if not (found := _TEST.fullmatch(token.text)):
            raise self._error(
                token,
                "square brackets hold a test, such as [state = treated] or [mass is missing]. "
                "Use round ones to group",
            )
        name, level = _unquoted(found[1]), found[2] and _unquoted(found[2])
        key = f"{name} is missing" if level is None else f"{name} = {level}"
        if key in self._columns:
            return self._columns[key]
        if name not in (known := self._column_names()):
            raise self._error(token, f"there is no column {shown(name)}. {suggestion(name, known)}")
        if level is None:
            raise self._error(token, f"{shown(name)} has no gaps")
        if name not in self._columns:
            advice = suggestion(level, self._levels(name))
            raise self._error(token, f"{shown(name)} has no category {shown(level)}. {advice}")
        if not re.fullmatch(f"[+-]?{_NUMBER}", level):
            raise self._error(token, f"{shown(name)} holds numbers, and {shown(level)} is not one")
        return tree.call("equals", self._columns[name], float(level))

    def _levels(self, name: str) -> list[str]:
        start = f"{name} = "
        return [key.removeprefix(start) for key in self._columns if key.startswith(start)]

    def _column_names(self) -> list[str]:
        names = (key.partition(" = ")[0].removesuffix(" is missing") for key in self._columns)
        return list(dict.fromkeys(names))

    def _error(self, token: _Token, problem: str) -> InputError:
        place = f"At character {token.start + 1} of the formula, {shown(self._text[token.start :])}"
        return InputError(f"{place}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")


def _chain(part: ast.expr, direct: type, inverse: type) -> list[tuple[ast.expr, bool]]:
    """Return the operands of ``a + b - c``, or of ``a * b / c``, and whether each is inverted."""
    operands = []
    while isinstance(part, ast.BinOp) and isinstance(part.op, direct | inverse):
        operands.append((part.right, isinstance(part.op, inverse)))
        part = part.left
    return [(part, False), *reversed(operands)]


def _unquoted(text: str) -> str:
    """Return a name or a category without its quotes and escapes."""
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "`\"'":
        return text

    def character(escape: re.Match[str]) -> str:
        return escape[0][1] if escape[0][1] in '`"' else escape[0].encode().decode("unicode_escape")

    return _ESCAPE.sub(character, text[1:-1])


def _digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))


def _is_typo(name: str, column: str) -> bool:
    """Tell whether `name` is nearly `column`. ``time0`` and ``time_lag`` name constants."""
    name, column = name.casefold(), column.casefold()
    if len(name) < 3 or name[0] != column[:1] or re.match(rf"{re.escape(column)}[\d_]", name):
        return False
    return SequenceMatcher(None, name, column).ratio() >= _LIKENESS_OF_A_TYPO
