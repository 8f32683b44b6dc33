"""Every factor, in every export and in the model file."""

import json
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pspunn import InputError, ProductUnitRegressor, load_model, save_model
from pspunn.estimators.base import keep_model, model_of
from pspunn.export.mathml import to_html
from pspunn.model.factors import FACTORS, Bend, Equals, Exp, Log, OnePlus, Plain, Sin
from tests.export.factor_cases import FRAME, LAWS, STRANGE, A, B, S, law, u

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|far outside)")

each_law = pytest.mark.parametrize("text", LAWS)


def evaluate(text, frame=FRAME):
    text = re.sub(r"\[(\w+) = (\w+)\]", r"(\1 == \2)", text).replace("^", "**")
    names = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "pi")}
    return eval(f"({text})", {**names, "max": np.maximum, "min": np.minimum, "q": "q", **frame})


def test_the_laws_hold_every_factor():
    used = {
        type(f) for parts in LAWS.values() for f in model_of(law(*parts)).network.used_factors()
    }
    assert used == set(FACTORS.values())


@each_law
def test_a_law_prints_as_one_would_write_it_and_predicts_that(text):
    model = law(*LAWS[text])
    assert model.formula().split("\n")[0] == f"y = {text}"
    np.testing.assert_allclose(model.predict(FRAME), evaluate(text), 1e-9, 1e-12)
    latex = model.formula("latex")
    assert latex.count("{") == latex.count("}")
    ElementTree.fromstring(f"<div>{to_html(model_of(model))}</div>".replace("<wbr>", ""))


@each_law
def test_the_attributes_describe_the_whole_formula(text):
    model = law(*LAWS[text])
    product = model.output_weights_[0]
    for name, exponent in zip(model.input_names_, model.exponents_[0], strict=True):
        if exponent:
            is_test = re.fullmatch(r"\w+ = \w+", name)
            product *= evaluate(f"2^[{name}]" if is_test else name) ** exponent
    np.testing.assert_allclose(product + model.intercept_, model.predict(FRAME), 1e-9, 1e-12)


def test_a_factor_is_an_entry_only_where_a_column_cannot_stand_for_it():
    model = law(1, (S, 2), (Equals(4, 1.0), 3), (Exp(u(2, (A, 1))), 0), (Log(u(1, (B, 1))), -1))
    assert model.input_names_.tolist() == ["a", "b", "s", "n", "kind = p", "kind = q", "log(b)"]
    assert model.exponents_[0] == pytest.approx([0, 0, 2, 0, 3, 0, -1])
    model = law(1, (S, 2), own=(0, 0, 1, 0, 0, 0))
    assert model.input_names_[-1] == "s (not shifted)"
    assert model.exponents_.tolist() == [[0, 0, 1, 0, 0, 0, 2]]


@each_law
def test_code_equals_predict(text, run_export, tmp_path):
    model, rows = law(*LAWS[text], floor=-7.0), pd.concat([FRAME, STRANGE])
    predictions, _ = run_export(model, rows, tmp_path)
    np.testing.assert_allclose(predictions, model.predict(rows), 1e-9, 1e-12, equal_nan=False)


@each_law
def test_sympy_gives_the_same_formula(text):
    sympy = pytest.importorskip("sympy")
    model, rows = law(*LAWS[text]), FRAME[:4].assign(n=[4.0, 1, 2, 3])
    expression = model.to_sympy()
    assert expression.has(sympy.pi) == ("pi" in text)
    known = rows.drop(columns="kind").assign(**{"[kind = q]": 1.0 * (rows.kind == "q")})
    values = [
        float(expression.subs({sympy.Symbol(name): value for name, value in row.items()}))
        for row in known.to_dict("records")
    ]
    np.testing.assert_allclose(values, model.predict(rows), 1e-9)


@each_law
def test_a_file_holds_it(text, tmp_path):
    model = law(*LAWS[text], floor=0.1, loss="poisson", gross_values=((3, "a", 1e9),))
    save_model(model, tmp_path / "model.json")
    again = load_model(tmp_path / "model.json")
    assert model_of(again).network.factors == model_of(model).network.factors
    assert model_of(again).gross_values == ((3, "a", 1e9),)
    assert model_of(again).front[0].loss == 0.5
    assert again.formula() == model.formula()
    np.testing.assert_array_equal(again.predict(STRANGE), model.predict(STRANGE))


def nested(depth):
    inner = {"coefficient": 1, "cap": 1, "powers": []}
    if depth:
        inner["powers"].append({"factor": nested(depth - 1), "exponent": 1})
    return {"kind": "exp", "inner": inner}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "tan"}, "no factor 'tan'"),
        ({"input": 6}, "below 6"),
        ({"input": -1}, "input"),
        ({"scale": 0}, "finite"),
        ({"low": 1e9}, "low must not exceed"),
        ({"side": "max"}, "side"),
        (nested(9), "nest"),
    ],
)
def test_a_damaged_factor_is_named(tmp_path, change, message):
    save_model(law(1, (S, 2)), path := tmp_path / "model.json")
    fields = json.loads(path.read_bytes())
    factors = fields["front"][0]["network"]["factors"]
    factors[0] = change if "inner" in change else factors[0] | change
    path.write_text(json.dumps(fields))
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        load_model(path)


def test_a_file_of_version_1_keeps_its_text_and_a_column_keeps_the_name_pi(tmp_path):
    model = law(2 * math.pi, (A, 1))
    assert model.formula() == "y = 2 * pi * a"
    save_model(model, path := tmp_path / "model.json")
    path.write_text(path.read_text().replace('"version": 2', '"version": 1'))
    save_model(load_model(path), path)
    assert load_model(path).formula() == "y = 6.283 * a"
    assert (
        law(math.pi, (A, 1), frame=FRAME.rename(columns={"a": "pi"})).formula() == "y = 3.142 * pi"
    )


def test_latex_sets_inner_products_as_fractions():
    assert r"\exp\left(-\frac{5.2}{\textit{a}}\right)" in law(*LAWS["exp(-5.2 / a)"]).formula(
        "latex"
    )


@pytest.mark.parametrize(
    ("model", "note"),
    [
        (lambda: law(2, (A, 1), floor=0.01), ""),
        (
            lambda: law(2, (A, 1), floor=0.01, loss="relative"),
            "relative error, and gives the median.",
        ),
        (lambda: law(2, (A, 1), loss="poisson"), "gives the mean."),
        (lambda: law(2, (A, 1), bias=-1, floor=0.01), "is below 0.01."),
        (lambda: law(2, (S, 3), floor=0.01), "is below 0.01."),
        (lambda: law(2, (S, 0.5)), "a negative number counts as about 0."),
        (lambda: law(2, (Exp(u(1, (B, 1), (A, -1), cap=4)), 1)), "the size of b / a at 4."),
        (lambda: law(2, (Exp(u(1, (Plain(2, -3, 3), 1))), 1)), "keep s from -3 to 3."),
    ],
)
def test_notes_say_what_the_formula_does_not(model, note):
    notes = " ".join(model().formula().partition("\n\n")[2].split())
    assert notes.endswith(note)
    assert bool(notes) == bool(note)


def test_digits_are_judged_by_each_prediction_under_a_relative_loss():
    edge = 1.0001 * FRAME.a.max() ** 8
    model = law(-1.00004, (A, 8), bias=edge, loss="relative")
    printed = evaluate(model.formula().split("\n")[0][4:])
    np.testing.assert_allclose(printed, model.predict(FRAME), 0.01)
    squared = keep_model(ProductUnitRegressor(), replace(model_of(model), loss="squared"))
    assert squared.formula().startswith("y = -a^8")


def test_a_huge_exponential_keeps_a_coefficient_that_a_float_holds():
    frame = FRAME.assign(a=FRAME.a + 2000)
    model = law(1e-130, (Exp(u(0.5, (A, 1))), 1), frame=frame)
    printed = evaluate(model.formula().split("\n")[0][4:], frame)
    np.testing.assert_allclose(printed, model.predict(frame), 0.003)


def test_a_columns_bends_stand_together_in_order():
    bends = Bend(1, 7, "max", 0, 99), Bend(0, 1.5, "max", 0, 99), Bend(1, 4, "min", 0, 99)
    model = law(1, *((factor, 1) for factor in (*bends, B, Sin(u(1, (A, 1))))))
    assert model.formula().startswith("y = max(a, 1.5) * b * min(b, 4) * max(b, 7) * sin(a)")


def test_a_fraction_has_no_idle_brackets_or_ones():
    model = law(3, (OnePlus(u(2, (A, 1))), -1))
    assert r"= \frac{3}{1 + 2 \cdot \textit{a}}" in model.formula("latex")
    assert "(" not in to_html(model_of(model))
