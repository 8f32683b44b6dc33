import re

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from pspunn import (
    FormulaRegressor,
    InputError,
    ProductUnitClassifier,
    ProductUnitRegressor,
    PSPUNNClassifier,
)
from pspunn.data.embedded import load_embedded
from pspunn.errors import LimitWarning, UndefinedWarning
from pspunn.estimators.base import keep_model, model_of
from pspunn.export.rounding import printed_constants
from pspunn.formula import tree
from pspunn.model.fitted import Model
from pspunn.model.formula import Formula, limited
from tests.export.cases import ODD_NAMES, fitted, random_formula, read_back

AB = pd.DataFrame({"a": [1.0, 2, 3, 5], "b": [4.0, 1, 2, 3]})


@pytest.mark.parametrize(
    "text",
    [
        *["a * b / (a + b)", "sqrt(a^2 + b^2)", "1 / a - 1 / b", "3 / (a * b^2)", "-a^2 + 1"],
        *["2 * pi * sqrt(a / b)", "4 * pi * a^3 / 3", "a / (4 * pi * b^2)", "a / 8.314", "a / 3"],
        *["2.5e-6 * a^(3/2)", "a^-0.72", "exp(-(a - 633)^2 / b)", "a - (b - 1)", "(-a)^2", "0"],
        *["2^[a = 3] * b", "a^(b + 1)", "(a^2)^b", "(a / b)^1.3", "max(a - 18, 0)", "1 / sqrt(a)"],
        *["a * b^2 / 2", "exp(-(a - 633)^2 / 50)", "1e-6 * a + 0.5"],
        *["(a - 1700000000.5) * b", "6.02214076e23 * a", "(2.5e-6)^a", "-(a + b) * a", "a^-b"],
    ],
)
def test_a_formula_prints_as_people_write_it(text):
    assert fitted(text, AB).formula().split("\n")[0] == f"y = {text}"


def test_constants_print_by_value_or_by_name_and_have_one_value():
    model = fitted("Vmax * a / (Km + a) - k * b", AB, Vmax=212.68363, Km=0.06412111, k=-1.2345678)
    assert model.formula() == "y = 212.68 * a / (0.06412 + a) + 1.235 * b"
    assert model.formula(names=True) == "y = Vmax * a / (Km + a) - k * b"
    assert printed_constants(model_of(model)) == {"Vmax": 212.68, "Km": 0.06412, "k": -1.235}
    with pytest.raises(InputError, match="only in the formats text and latex"):
        model.formula("sql", names=True)


def test_a_coefficient_of_one_takes_its_brackets_with_it():
    assert fitted("k * (32 + 1.8 * a)", AB, k=1).formula() == "y = 32 + 1.8 * a"


def test_a_constant_has_the_digits_to_lie_inside_its_interval():
    x = pd.DataFrame({"x": np.linspace(1, 2, 50)})
    y = 1.00043217 * x["x"] + np.random.default_rng(0).normal(0, 1e-6, 50)
    model = FormulaRegressor("k * x").fit(x, y)
    (row,) = model.summary().itertuples()
    assert row.low < float(model.formula().split()[2]) < row.high


def test_a_constant_that_is_only_near_pi_or_a_half_keeps_its_decimals():
    assert fitted("k * a^p", AB, k=3.141597, p=0.50000234).formula() == "y = 3.142 * a^0.5"


def test_only_the_constants_that_cancel_get_more_digits():
    frame = pd.DataFrame({"t": 1.7e9 + np.arange(100.0), "b": np.linspace(1, 2, 100)})
    model = fitted("m * t + c + k * b", frame, m=0.0040123456789, c=-6820984.123456, k=0.1234567)
    assert model.formula().endswith(" + 0.1235 * b")
    assert read_back(model, frame)["y"] == pytest.approx(model.predict(frame), abs=5e-4)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_printed_formula_parses_back_to_the_same_predictions(seed):
    model, frame = random_formula(seed)
    expected = model.predict(frame)
    named, rounded = (read_back(model, frame, names)["y"] for names in (True, False))
    for values in (named, rounded):
        error = np.abs(values - expected) / np.maximum(model_of(model).target_std, np.abs(expected))
        assert np.nanmax(error) < 0.01
        assert (np.isfinite(values) == np.isfinite(expected)).all()


def test_any_name_and_category_parses_back():
    names = [*ODD_NAMES, "pi", "e", "exp", "a\xb7b", "a\uff40b", "a'"]
    frame = pd.DataFrame(np.arange(len(names) ** 2).reshape(len(names), -1), columns=names)
    frame["the kind"] = names
    columns = map(tree.Column, range(2 * len(names)))
    model = fitted(tree.add(*(tree.multiply(i + 2, x) for i, x in enumerate(columns))), frame)
    assert (read_back(model, frame)["y"] == model.predict(frame)).all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore::pspunn.errors.LimitWarning")
def test_a_dense_network_is_its_trees_and_its_text(random_model, seed):
    estimator, frame = random_model(seed, labels=["p", "q", "r"] if seed % 2 else None)
    model = model_of(estimator)
    frame = pd.concat([frame, frame.assign(year=frame["year"] + 4)])
    inputs = model.encoding.expand(model.encoding.read(frame))
    expected = model.network.outputs(inputs)
    assert model.formula.outputs(inputs) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    outputs, is_limited = model.formula.outputs_and_limited(inputs)
    assert outputs == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert (is_limited <= model.network.outputs_and_limited(inputs)[1]).all()
    printed = read_back(estimator, frame)
    for k, left in enumerate([f"score({label})" for label in model.labels] or ["y"]):
        assert printed[left] == pytest.approx(expected[:, k], abs=0.03)


def test_pspunn_prints_its_limits_and_names_the_rows_that_they_change():
    X, y = load_embedded("iris")
    model = PSPUNNClassifier(max_iter=30, random_state=0).fit(X, y)
    assert "clip(" in model.formula()
    new = pd.DataFrame(X).iloc[[0, 60]].astype(float)
    new.iloc[1] = pd.DataFrame(X).max() + 0.1
    with pytest.warns(LimitWarning, match=r"1 row \(index 60\)"):
        model.predict(new)


def test_a_steep_power_keeps_its_coefficient_readable(make_model):
    frame = pd.DataFrame({"a": [1.51, 1.52, 1.53]})
    model = make_model(frame, 100, 2 / 1.52**100, 0, raw=True)
    assert re.match(r"y = 2 \* min\(\(clip\(a, .*\) / 1.52\)\^100, ", model.formula())


def test_a_formula_is_followed_beyond_the_data():
    model = fitted("m * C + c", pd.DataFrame({"C": [0.0, 50, 100]}), m=1.8, c=32)
    assert model.predict(pd.DataFrame({"C": [-40.0]})) == [-40]


def test_undefined_rows_are_named_and_a_classifier_refuses_them():
    model, new = fitted("log(a - 0.9) + 1 / (b - 1.5)", AB), AB.assign(b=[1.5, 1, 1, 1])
    new.loc[2, "a"] = 0.5
    with pytest.warns(UndefinedWarning, match=r"2 rows \(index 0, index 2\)"):
        assert np.isnan(model.predict(new)).tolist() == [True, False, True, False]
    scores = Formula(tree.ZERO, model_of(model).formula.tree)
    classes = Model(model_of(model).encoding, scores, classes=np.array([0, 1]), link="softmax")
    with pytest.raises(InputError, match="no value for 2 rows"):
        keep_model(ProductUnitClassifier(), classes).predict(new)


@pytest.mark.filterwarnings("error")
def test_a_limit_is_printed_and_reported_only_where_it_changes_a_prediction():
    a, b = tree.Column(0), tree.Column(1)
    model = fitted(tree.multiply(tree.call("max", b, 2), limited(a, high=4), tree.add(b, -3)), AB)
    assert model.formula() == "y = max(b, 2) * min(a, 4) * (b - 3)"
    model.predict(AB)  # the limit acts on the last row, where the product is 0 all the same
    with pytest.warns(LimitWarning, match=r"1 row \(index 3\)"):
        assert model.predict(AB.assign(b=4.0))[3] == 16


def test_long_brackets_break_but_a_denominator_does_not():
    frame = pd.DataFrame(np.arange(1.0, 19).reshape(2, 9)).add_prefix("a_long_name_")
    for n_below in range(2, 9):
        text = " * ".join(frame.columns[n_below:]) + " / " + " / ".join(frame.columns[:n_below])
        lines = fitted(text, frame).formula().splitlines()
        assert len(lines) > 1
        assert all(line.count("(") == line.count(")") for line in lines)
    lines = fitted(f"exp(-1 / ({' + '.join(frame)}))", frame).formula().splitlines()
    assert max(map(len, lines)) <= 96


def test_exponents_weights_and_intercept_describe_the_whole_formula():
    frame = AB.assign(kind=["u", "v", "u", "v"])
    text = "k * sqrt(a) / (a - b)^2 * r^[kind = v] - b * exp(a) + 3 * [kind = u] + c"
    model = fitted(text, frame, k=2.5, r=8, c=7)
    assert [*model.input_names_] == [
        *["a", "b", "kind = u", "kind = v", "a - b", "exp(a)", "[kind = u]"]
    ]
    assert model.exponents_.tolist() == [
        [0.5, 0, 0, 3, -2, 0, 0],
        [0, 1, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 0, 1],
    ]
    assert (model.output_weights_.tolist(), model.intercept_) == ([2.5, -1, 3], 7)
    parts = model.explain(frame)
    assert [*parts][1:] == ["-b * exp(a)", "3 * [kind = u]", "constant"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(model.predict(frame))


@pytest.mark.parametrize(
    ("text", "exponents", "weights"),
    [
        ("3 * a * (0.5 * b^2 - 1 / a^2)", [[1, 2], [-1, 0]], [1.5, -3]),
        ("3 * a * (b - 2000)", [[1, 0, 1]], [3]),
        ("3 * exp(a) * (a - b)", [[0, 0, 1, 1]], [3]),
    ],
)
def test_a_common_factor_is_multiplied_out_only_among_plain_powers(text, exponents, weights):
    model = fitted(text, AB)
    assert (model.exponents_.tolist(), model.output_weights_.tolist()) == (exponents, weights)
    assert model.n_hidden_ == len(weights)
    assert model.explain(AB).sum(axis=1).to_numpy() == pytest.approx(model.predict(AB))


def test_the_notes_say_what_a_gap_and_a_date_count_as():
    days = pd.to_datetime(["2020-03-01", "2020-03-05", "2020-03-09", "2020-03-20"])
    frame = pd.DataFrame({"day": days, "a": [1.0, np.nan, 2, 4], "kind": [*"uuvu"]})
    notes = fitted("day * a + [kind = u]", frame).formula().split("\n\n")[1]
    assert "day is in days since 2020-03-01." in notes
    assert "A gap or a new category counts as 2 in a, u in kind." in notes


def test_an_unfitted_model_and_an_unknown_format_are_refused():
    with pytest.raises(NotFittedError):
        ProductUnitRegressor().formula()
    with pytest.raises(InputError, match="Did you mean 'latex'"):
        fitted("a", AB).formula("tex")
