"""Models with chosen or random formulas, so that no test depends on what a search finds."""

import re

import numpy as np
import pandas as pd

from pspunn import ProductUnitRegressor, load_model, save_model
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.estimators.base import keep_model, model_of
from pspunn.formula import tree
from pspunn.formula.operators import OPERATORS
from pspunn.formula.parser import parse
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import FrontPoint, Model
from pspunn.model.formula import Formula, numbered

ODD_NAMES = [
    *["N", "lambda", "temp_%", "a b", "a_b", "a  b", "a\nb", "a\\nb", "h1", "", " ", "1", "int"],
    *['say "hi"', "it's", "`", "'''", '"""', "back\\", "*/ x /*", "/*/", "what??/", "??)", "{0}"],
    *[
        "NAN",
        "errno",
        "row",
        "größe",
        "grosse",
        "Δt",
        "\u0391",
        "温度",
        "湿度",
        "🙂",
        "a\u202eb",
        "a\rb",
    ],
    *["$x^2$", "\\input{x}", "#&~", "a--b", "[1]", "x" * 70, "x" * 71, "µ°C²", "łő\u0328ǎΩςϑ"],
]


def input_nodes(encoding):
    return {encoding.input_name(s): tree.Column(i) for i, s in enumerate(encoding.inputs)}


def fitted(formula, frame, /, encoding=None, **constants):
    """Return a regressor that predicts by `formula`, which is text or a tree."""
    encoding = encoding or Encoding.fit(frame, list(frame.columns))
    if isinstance(formula, str):
        columns = input_nodes(encoding)
        formula = tree.with_constants(parse(formula, columns, constants=constants), constants)
    network = Formula(formula)
    outputs = network.outputs(encoding.expand(encoding.read(frame)))
    spread = float(np.nanstd(outputs)) if np.isfinite(outputs).any() else 1.0
    front = (FrontPoint(network, spread / 10, spread / 10),)
    model = Model(encoding, network, target_std=spread, loss="squared", front=front)
    return keep_model(ProductUnitRegressor(), model)


def read_back(estimator, frame, names=False):
    """Parse each printed equation, and return its values by its left side."""
    model = model_of(estimator)
    inputs, known = model.encoding.expand(model.encoding.read(frame)), input_nodes(model.encoding)
    constants, results = model.formula.constants, {}
    equations = re.split(r"\n(?! )", estimator.formula(names=names).split("\n\n")[0])
    for equation in sorted(equations, key=lambda equation: "' = clip(" not in equation):
        left, right = equation.split(" = ", 1)
        node = tree.with_constants(parse(right, known, constants=constants), constants)
        known[left.strip("`")], results[left] = node, tree.evaluate(node, inputs)
    return results


def random_formula(seed):
    """Return a regressor with any operators, which is defined on most of its rows, and those."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "mass": rng.uniform(1, 5, 30),
            "dose (mg)": np.tile([0.0, 0.5, 1, 2, 4], 6),
            "shift": np.where(np.arange(30) < 4, np.nan, rng.normal(size=30)),
            "colour": ["red", "dark green", "blue", None, "red"] * 6,
        }
    )

    def number():
        if rng.random() < 0.6:
            return tree.Constant("", rng.normal() * rng.choice([0.1, 1, 3]))
        return tree.Number(float(rng.choice([-1, 2, -2, 0.5, -0.5, 1 / 3, 3, np.pi])))

    def grow(depth):
        kind = rng.integers(5) if depth else -1
        if kind == 0:
            name = str(rng.choice([*OPERATORS]))
            return tree.call(name, *(grow(depth - 1) for _ in range(OPERATORS[name].arity)))
        if kind == 1:
            return tree.power(grow(depth - 1), number() if rng.random() < 0.8 else grow(0))
        if kind in (2, 3, 4):
            join = (tree.add, tree.multiply, tree.divide)[kind - 2]
            return join(grow(depth - 1), grow(rng.integers(depth)))
        return number() if rng.random() < 0.3 else tree.Column(int(rng.choice([0, 0, 1, 2, 4, 6])))

    while True:
        model = fitted(numbered([grow(4)])[0], frame)
        inner = model_of(model)
        value = tree.Evaluator(inner.encoding.expand(inner.encoding.read(frame)))
        sizes = np.abs([value(node) for node in tree.nodes(inner.formula.tree)])
        is_tame = (sizes[np.isfinite(sizes)] < 1e3).all()
        if is_tame and np.isfinite(sizes[-1]).mean() > 0.7 and inner.target_std > 1e-3:
            return model, frame


KINDS = [(None, None), (["no", "yes"], "softmax"), ([3, 10, 12], "softmax"), ([1, 2, 3], "clip")]
DOSES = pd.DataFrame({"x": [0.0, 0.5, 2, 900], "s": [-1.0, 0, 1, 2]})
# NumPy passes through infinity in each, on some row.
THROUGH_INFINITY = [
    *["1 / (1 + 2 / x)", "1 / (1 + (0.8 / x)^1.3)", "9 / (1 + (x / 0.8)^-2.5)", "exp(-3 / x)"],
    *["1 / (1 + exp(1.3 * (log(x) - 1)))", "1 / (1 + exp(x))", "1 / cosh(x)", "atan(1 / s)"],
    *["tanh(sinh(-x))", "min(1 / x, 3)", "x^s / (1 + 1 / x^2)", "atan(s^-3)"],
]
UNDEFINED = ["log(s)", "max(sqrt(s), 0.5)", "min(2, s^0.3)", "s^(1/3)", "s / x", "exp(1 / x)"]


def formula_cases(n_random):
    """Yield regressors and their rows: every operator, poles, undefined rows, and random ones."""
    calls = (
        f"{name}({', '.join(['x / 900 + 0.5', 's', '1.5'][: op.arity])})"
        for name, op in OPERATORS.items()
    )
    for text in [
        " + ".join(calls),
        *(" + ".join(THROUGH_INFINITY[i::3]) for i in range(3)),
        *UNDEFINED,
    ]:
        yield fitted(text, DOSES), DOSES
    yield from map(random_formula, range(n_random))


def assert_agrees(run, model, frame, folder=None):
    predictions, shares = run(model, frame, folder)
    if shares is None:
        assert_same_numbers(predictions, model, frame)
    else:
        assert predictions == model.predict(frame).tolist()
        expected = model.predict_proba(frame)[:, : len(shares[0])]
        np.testing.assert_allclose(shares, expected, 0, 1e-9, equal_nan=False)


def assert_same_numbers(found, estimator, frame):
    """Where predict has no value, an export must have none. NumPy alone has one for NaN^0."""
    model, found = model_of(estimator), np.array(found, float)
    value = tree.Evaluator(model.encoding.expand(model.encoding.read(frame)))
    expected = estimator.predict(frame)
    has_nan = np.isnan([value(node) for node in tree.nodes(model.formula.tree)]).any(axis=0)
    rows = np.isnan(expected) | ~has_nan
    found = np.where(np.isfinite(found), found, np.nan)
    np.testing.assert_allclose(
        found[rows], expected[rows], 1e-9, 1e-12, err_msg=estimator.formula()
    )


def with_strange_rows(frame, value):
    strange = pd.DataFrame(
        {
            "mass": [value, 0, -5, np.nan],
            "year": [1e308, value, -1e308, np.nan],
            "shift": [np.nan, -999, value, np.nan],
            "colour": ["mauve", "Red", "x", None],
            "grade": pd.Series([2.0, "1", 2.5, None], dtype=object),
            "fixed": [value, 7, 0, np.nan],
        }
    )
    return pd.concat([frame, strange], ignore_index=True)


# Columns as people's files have them. Each becomes a file beside a target, with ; between cells.
NUMBERS = {
    "gap words": ["1.5", "NA", "2.5", "n/a", "-", "#DIV/0!", "4", ""],
    "missing code": ["1.5", "-999", "2.5", "3", "-999.0", "4", "4.5", "2"],
    "decimal comma": ["1,5", "2,25", "NA", "-3,125"],
    "thousands points": ["1.200,5", "950,25", "12.000,75", "3,5"],
    "thousands commas": ["1,200.5", "950.25", "12,000.75", "3.5"],
    "unit": ["1.5 kg", "2.25kg", "0", "-3 kg"],
    "percent": ["12%", "7.5 %", "100%", "0.5%"],
    "money": ["$1,200.50", "($3.25)", "$7.00", "$ -"],
    "sigma": ["2.5 ± 0.2", "5.6 ± 0.3", "10.5±0.3", "\N{MINUS SIGN}1.5 ± 0.4"],
    "named gap": ["1.5", "broken", "2.5", "-1", "3.5"],
    "limit": ["<0.05", "0.105", "0.16", "<0.05", "0.3"],
}
TIMES = {
    "iso date": ["1988-01-15", "1990-02-28", "NA", "2000-03-01", "1850-12-31"],
    "iso moment": ["2024-03-01T10:00:00", "2024-03-01T10:00:07.25", "2024-03-01T11:02:03"],
    "zones": ["2024-03-01T10:00:00+01:00", "2024-03-01T10:30:00Z", "2024-03-01T09:00:00-03:30"],
    "day first": ["31/01/2020", "1/2/2020", "15/11/2021", "03/04/2020"],
    "dotted": ["31.01.20 08:05", "01.02.20 17:45", "15.11.99 00:00"],
    "american": ["1/31/2020 1:05:00 PM", "2/1/2020 12:10:30 AM", "2/1/2020 12:00:00 PM"],
    "month name": ["15 Jan 2020", "3 Oct 2020", "28 Aug 2021"],
    "digits": ["202403011005", "202403021130", "202412310000"],
    "compact": ["20240301T100500", "20240302T113007", "20241231T000000"],
    "logger": ["2024-03-01_10-05-00", "2024-03-02_11-30-07", "2024-12-31_00-00-00"],
    "packed clock": ["2024-03-01 100500", "2024-03-02 113007", "2024-12-31 000000"],
    "sas": ["01MAR2024:10:05:00", "02OCT2024:11:30:07", "31DEC2024:00:00:00"],
    "ctime": ["Fri Mar 1 10:05:00 2024", "Wed Oct 2 11:30:07 2024", "Tue Dec 31 00:00:00 2024"],
    "named zone": ["Fri Mar 1 10:05:00 CET 2024", "Wed Oct 2 11:30:07 CET 2024"],
    "spelt": ["1 h 15 min", "2 days 3 mins", "PT1M30.5S", "0:10:00", "3 hrs 5 secs"],
    "duration": ["00:00:00", "00:01:30", "10:03:00.5", "23:04:30"],
    "long duration": ["0:10:00", "26:00:00", "123:04:30"],
    "clock": ["11:58", "12:30", "13:05"],
}
CATEGORIES = {
    "spellings": ["brass", "Brass", "steel", "steel", "steel", "N/A", "BRASS", "steel ", "it's"],
    "named category": ["a", "Broken", "b", "b"],
    "numerals": ["6", "2.50", "0.00001", "6", "10"],
    "truths": ["yes", "no", "no", "Yes"],
    "shifts": ["8:00", "16:00", "8:00", "0:30"],
    "batches": ["15/01/2020", "16/01/2020", "15/01/2020"],
}
FILES = NUMBERS | TIMES | CATEGORIES
HEADER = "the\ncell"


def fitted_on_file(name, folder):
    """Return a regressor that uses every input of a file, the file's rows as read, and its path."""
    path = folder / f"{name}.csv"
    lines = [f"{cell};{row}.5" for row, cell in enumerate(FILES[name])]
    path.write_text("\n".join([f'"{HEADER}";y', *lines, ""]), encoding="utf-8")
    choices = {"text": ["the cell"]} if name in ("numerals", "shifts", "batches") else {}
    options = ReadOptions(
        separator=";", below_limit="half", missing="broken,-1" if "named" in name else None
    )
    table = load_training_table(
        path, "y", options=options, task="regression", columns=["the cell"], **choices
    )
    encoding = Encoding.fit(table.X, list(table.X)).as_written(table.written)
    (column,) = encoding.columns
    assert (name in CATEGORIES, name in TIMES) == (
        hasattr(column, "levels"),
        bool(getattr(column, "time", None)),
    )
    terms = (tree.multiply(2.0**i, tree.Column(i)) for i in range(len(encoding.inputs)))
    save_model(fitted(tree.add(*terms, 1), table.X, encoding), folder / "model.json")
    return load_model(folder / "model.json"), table.X, path
