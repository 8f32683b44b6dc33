import math

import numpy as np
import pytest

from pspunn.errors import InputError
from pspunn.formula.parser import parse
from pspunn.formula.tree import Column, call, constants_of, evaluate, with_constants

NAMES = ["x", "conc", "body `mass`\n", "yield", "state = treated", "state = a b", "x is missing"]
COLUMNS = {name: Column(i) for i, name in enumerate(NAMES)}
ROW = np.array([[2.0, 3.0, 5.0, 7.0, 1.0, 0.0, 1.0]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - x - conc / x / 3", -1.5),
        ("-x^2 + 2^-x + x**conc^2", -4 + 0.25 + 512),
        ("rate = 1.5e1 * pi", 15 * math.pi),
        ("rate ~ e^x + ln(conc)\n + max(x, conc)", math.exp(2) + math.log(3) + 3),
        (r"`body \`mass\`\n` * yield", 35),
        ('3^[state = treated] + [state = "a b"] + [x is missing]', 4),
        ("log2(x^5)", 5),
        ("[conc = 3] - [conc == -3]", 1),
        ("x \u00d7 conc \u2212 007", -1),
        (" + ".join(["x"] * 1000), 2000),
    ],
)
def test_values(text, expected):
    assert evaluate(parse(text, COLUMNS), ROW)[0] == pytest.approx(expected)


def test_other_names_are_constants():
    tree = parse("min + lambda * conc / (conc50 + e) + X + conk", COLUMNS, constants=["conk"])
    assert list(constants_of(tree)) == ["min", "lambda", "conc50", "e", "X", "conk"]


def test_a_known_constant_may_have_a_category():
    tree = parse("Km[a b] - `Km[c]`", {}, constants=["Km[a b]", "Km[c]"])
    assert evaluate(with_constants(tree, {"Km[a b]": 5, "Km[c]": 3}), ROW)[0] == 2


def test_callers_functions():
    tree = parse("bump(x)", COLUMNS, {"bump": lambda u: call("exp", u)})
    assert tree == call("exp", Column(0))


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("V * conc / (K + conk)", 17, "Did you mean 'conc'"),
        ("V * Conc", 5, "Did you mean 'conc'"),
        ("a * `body weight`", 5, "no column"),
        ("a * epx(x)", 5, "Did you mean 'exp'"),
        ("a * exp^x", 5, "is a function"),
        ("a(1 + x)", 1, "for a product"),
        ("2x", 2, "operator is missing"),
        ("a * (x + (b)", 5, "never closed"),
        ("a * x) + b", 6, "never opened"),
        ("a * `x", 5, "no partner"),
        ("a * / x", 5, "missing before"),
        ("a * x +", 7, "missing after"),
        ("0,5 * x", 2, "comma"),
        ("max(x)", 1, "2 arguments"),
        ("a * state", 5, "holds categories"),
        ("[state = treatd]", 1, "Did you mean 'treated'"),
        ("[conc is missing]", 1, "no gaps"),
        ("a * [x + 1]", 5, "round ones"),
        ("log(y) = a * x", 8, "right side"),
        ("x + 1 / 0", 5, "undefined"),
        ("a * x\u00b2", 5, r"write \^2 in"),
        ("(1 + x)\u207b\u00b9", 8, r"write \^-1 in"),
        ("asin(x)", 1, "There are exp, log"),
        ("__import__('os').system('true')", 17, "operator is missing"),
        ("(" * 60 + "x" + ")" * 60, 51, "nested"),
        ("-" * 60 + "x", 52, "nested"),
    ],
)
def test_errors_point_at_the_place(text, place, words):
    with pytest.raises(InputError, match=f"At character {place} .*{words}"):
        parse(text, COLUMNS)


@pytest.mark.parametrize(
    "text", ["", "x+" * 30_000, "x+" * 20_000 + "x", "x^" * 20_000 + "x"], ids=len
)
def test_empty_and_huge_texts_are_refused(text):
    with pytest.raises(InputError):
        parse(text, COLUMNS)


def test_random_text_gives_a_tree_or_one_line_of_error():
    pieces = [*"()+-*/^,[]`\"'=~ .\\\0\n#:ax12", "**", "exp(", "max(", "[x = 2]", "if", "1e", "x+"]
    random = np.random.default_rng(0)
    messages = []
    for _ in range(5000):
        try:
            evaluate(parse("".join(random.choice(pieces, random.integers(1, 8))), COLUMNS), ROW)
        except InputError as error:
            messages.append(str(error))
    assert 100 < len(messages) < 4900
    assert all(message.isprintable() for message in messages)


def test_random_arithmetic_agrees_with_python():
    random = np.random.default_rng(1)

    def expression(depth):
        if not depth:
            return random.choice(["x", "conc", "0.5", "-x"])
        left, right = expression(depth - 1), expression(random.integers(depth))
        form = random.choice(["{}+{}", "{}-{}", "{}*{}", "{}/{}", "({})*{}", "{}*abs({})**-2"])
        return form.format(left, right)

    for _ in range(300):
        text = expression(4)
        with np.errstate(all="ignore"):
            expected = eval(text, {"x": np.float64(math.e), "conc": np.float64(math.pi)})
        found = evaluate(parse(text, COLUMNS), np.array([[math.e, math.pi]]))[0]
        assert found == pytest.approx(expected, nan_ok=True), text
