import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from pspunn import InputError, ProductUnitRegressor, PSPUNNClassifier
from pspunn.data.embedded import load_embedded
from pspunn.estimators.base import keep_model, model_of
from pspunn.model.product import Scaling

AB = pd.DataFrame({"a": [1.0, 2, 3, 5], "b": [4.0, 1, 2, 3]})


def evaluate(text, frame):
    """Compute each printed equation as a reader would, and return them by their left sides."""
    filled = frame.fillna({name: values.mode()[0] for name, values in frame.items()})
    known = {name: frame[name].fillna(frame[name].median()) for name in frame.select_dtypes(float)}
    known["holds"] = lambda name, level: filled[name].astype(str) == level
    known["missing"] = lambda name: frame[name].isna()
    results = {}
    for equation in re.split(r"\n(?! )", text.split("\n\n")[0]):
        left, right = equation.split(" = ", 1)
        right = re.sub(r"\[(\w+) = (\w+)\]", r"holds('\1', '\2')", right)
        right = re.sub(r"\[(\w+) is missing\]", r"missing('\1')", right)
        value = eval(f"({right.replace('^', '**')})", known)
        known[left] = results[left] = np.zeros(len(frame)) + np.asarray(value)
    return results


@pytest.mark.parametrize(
    ("exponents", "weights", "bias", "expected"),
    [
        ([1.5, -0.5], 6.283185, 0, "y = 6.283 * a^(3/2) / b^(1/2)"),
        ([1.5, 0], 2.5e-6, 0, "y = 2.5e-6 * a^(3/2)"),
        ([[-1, 0], [0, -1]], [1, -1], 0, "y = 1 / a - 1 / b"),
        ([2, 1 / 3], -0.5, -3, "y = -0.5 * a^2 * b^(1/3) - 3"),
        ([-1, -2], 3, 0, "y = 3 / (a * b^2)"),
        ([0.3, 0], 2, 1, "y = 2 * a^0.3 + 1"),
        ([[1, 1], [0, 0], [2, 2]], [2, 3, 0], 1, "y = 2 * a * b + 4"),
        ([1, 1], 2, 3e-16, "y = 2 * a * b"),
        ([], [], 0.1 + 0.2, "y = 0.3"),
        ([], [], 4.25, "y = 4.25"),
        ([], [], 0, "y = 0"),
    ],
)
def test_a_law_prints_as_one_would_write_it(make_model, exponents, weights, bias, expected):
    assert make_model(AB, exponents, weights, bias, raw=True).formula() == expected


def test_a_steep_power_keeps_its_coefficient_readable(make_model):
    frame = pd.DataFrame({"a": [1.51, 1.52, 1.53]})
    model = make_model(frame, 400, 2 / 1.52**400, 0, raw=True)
    assert model.formula() == "y = 2 * (a / 1.52)^400"


def test_no_line_breaks_inside_a_denominator(make_model):
    frame = pd.DataFrame(np.arange(1.0, 19).reshape(2, 9)).add_prefix("a_long_name_")
    for n_below in range(2, 10):
        text = make_model(frame, [1] * (9 - n_below) + [-1] * n_below, 2, 0, raw=True).formula()
        assert "\n" in text
        assert all(line.count("(") == line.count(")") for line in text.splitlines())


def test_the_floor_of_a_shifted_column_is_stated_but_not_that_of_a_positive_one(make_model):
    model = make_model(pd.DataFrame({"x": [1.0, 2, 3]}), 1, 2, 0, raw=True)
    assert model.formula() == "y = 2 * x"
    shifted = Scaling(*np.array([[-3 + 1e-6], [3e6], [1.0], [4.0], [1.0]]))
    keep_model(
        model, replace(model_of(model), network=replace(model_of(model).network, scaling=shifted))
    )
    assert (
        model.formula() == "y = 0.5 * (x + 3)\n\nInputs are clipped to keep x from -3 to 3000000."
    )


def test_shifts_categories_and_gaps_are_shown(make_model):
    frame = pd.DataFrame({"t (C)": [-1, np.nan, 3], "colour": ["dark red", "dark red", "blue"]})
    # The bases are (t + 3) / 2, and 1 or 3. The unit is greatest in the last row, at 9.
    model = make_model(frame, [2, 0, -1, 1], 72, 0)
    assert " ".join(model.formula().split()) == (
        'y = 2 * (`t (C)` + 3)^2 * 0.3333^[colour = "dark red"] * 3^[`t (C)` is missing] '
        "A test in brackets is 1 if true, else 0. "
        'A gap or a new category counts as 1 in `t (C)`, "dark red" in colour. '
        "Inputs are clipped to keep `t (C)` from -1 to 3."
    )
    assert list(model.input_names_) == [
        "t (C)",
        "colour = blue",
        "colour = dark red",
        "t (C) is missing",
    ]
    assert model.output_weights_ == pytest.approx([2])


def test_a_cap_inside_the_training_range_is_stated(make_model):
    frame = pd.DataFrame({"a": [1.0, 3], "b": [3.0, 1]})
    model = make_model(frame, [1, 1], -6, 0, capped=True)
    assert model.formula().startswith("y = -2 * a * b\n")
    assert model.formula().endswith("the model caps term 1 at -6.")
    assert model.predict(pd.DataFrame({"a": [3], "b": [3]})) == pytest.approx(-6)


def test_two_classes_have_one_score(make_model):
    model = make_model(AB, [1, -2], [0, 3], [0, -1], labels=["no", "yes"], raw=True)
    assert model.formula() == (
        "score(yes) = 3 * a / b^2 - 1\n\n"
        "Predict the class yes if the score is above 0, or else the class no.\n"
        "P(yes) = 1 / (1 + exp(-score))."
    )


def test_classes_share_named_units_that_no_column_is_called(make_model):
    frame = AB.rename(columns={"a": "h1"})
    model = make_model(frame, [1, 2], [0, 3, -1], [0, 1, 0], labels=[3, 10, 12], raw=True)
    assert model.formula().startswith(
        "hh1 = h1 * b^2\nscore(10) = 3 * hh1 + 1\nscore(12) = -hh1\n\n"
        "Predict the class with the highest score. The score is 0 for 3."
    )


def test_terms_that_cancel_get_more_digits(make_model):
    a = np.linspace(1, 5, 50)
    frame = pd.DataFrame({"a": a, "b": a + np.sin(9 * a) * 1e-5})
    model = make_model(frame, np.eye(2), [123456.789, -123456.123], 0, raw=True)
    printed = evaluate(model.formula(), frame)["y"]
    assert printed == pytest.approx(model.predict(frame), abs=0.01)


@pytest.mark.parametrize("scale", [1e-19, 1e19, 1e-140])
@pytest.mark.parametrize("exponent", [2, 80, -80.3])
def test_extreme_scales_and_exponents_do_not_overflow(make_model, scale, exponent):
    model = make_model(AB * scale, [exponent, 1], 5, 0)
    printed = evaluate(model.formula(), AB * scale)["y"]
    assert printed == pytest.approx(model.predict(AB * scale), abs=0.01)
    assert np.isfinite(model.output_weights_).all()


def test_a_hundred_columns_with_exponents_of_ten(make_model):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 100))).add_prefix("x")
    model = make_model(frame, [10] * 100, 5, 1)
    assert evaluate(model.formula(), frame)["y"] == pytest.approx(model.predict(frame), abs=0.01)


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_the_printed_text_reproduces_a_regressor(random_model, seed):
    model, frame = random_model(seed)
    expected = model.predict(frame)
    printed = evaluate(model.formula(), frame)["y"]
    scale = np.maximum(expected.std(), np.abs(expected - np.median(expected)))
    assert (np.abs(printed - expected) <= 0.01 * scale + 1e-11).all()


def test_the_printed_text_reproduces_a_swarm_trained_classifier():
    X, y = load_embedded("iris")
    model = PSPUNNClassifier(max_iter=5, backend="numpy", random_state=0).fit(X, y)
    equations = evaluate(model.formula(), X)
    scores = np.column_stack([equations[f"score({label})"] for label in model.classes_])
    assert scores == pytest.approx(model_of(model).outputs(X), abs=0.005)


def test_odd_names_stay_distinct_and_on_one_line(odd_model, make_model):
    names = odd_model[1].columns
    texts = [make_model(pd.DataFrame({n: [1, 2]}), 1, 1, 0, raw=True).formula() for n in names]
    assert len(set(texts)) == len(names)
    assert all(text.isprintable() for text in texts)


def test_attributes_give_the_formula_in_the_users_units(make_model):
    frame = pd.DataFrame({"a": [10.0, 20, 30]})  # its base is a / 10
    model = make_model(frame, [[2], [-1]], [18, 3], 4)
    assert model.exponents_.tolist() == [[2], [-1]]
    assert model.output_weights_ == pytest.approx([0.02, 30])
    assert model.intercept_ == 4


@pytest.mark.parametrize("name", ["text", "latex", "python", "c"])  # those that show the short form
def test_numbers_beyond_any_fit_are_refused(make_model, name):
    model = make_model(AB, [1, 1], 1, 0)
    keep_model(
        model,
        replace(
            model_of(model), network=replace(model_of(model).network, log_shifts=np.array([1e9]))
        ),
    )
    with pytest.raises(InputError, match="too large"):
        model.formula(name)


def test_mistakes_are_named(make_model):
    with pytest.raises(InputError, match="Did you mean 'python'"):
        make_model(AB, [], [], 0).formula("pyton")
    with pytest.raises(NotFittedError):
        ProductUnitRegressor().formula()
