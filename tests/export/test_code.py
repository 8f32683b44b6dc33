"""The Python export is run, and the C export compiled, and both are compared with predict."""

import re
import shutil
import subprocess
import textwrap

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pspunn import ProductUnitRegressor, load_model, save_model
from pspunn.estimators.base import model_of
from pspunn.export.mathml import to_html
from pspunn.formula.operators import OPERATORS, Operator
from tests.export.cases import (
    DOSES,
    KINDS,
    assert_agrees,
    fitted,
    formula_cases,
    read_back,
    with_strange_rows,
)
from tests.export.conftest import run_python, run_sqlite

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|far outside|A limit|no value|a code)")

COMPILER = shutil.which("cc")
STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
needs_compiler = pytest.mark.skipif(COMPILER is None, reason="no C compiler")


def run_module(source):
    exec(source, namespace := {})
    return namespace


cases = given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(KINDS),
    value=st.floats(allow_nan=False, allow_infinity=False),
)


@settings(max_examples=6)
@cases
def test_code_equals_predict(run_export, random_model, tmp_path_factory, seed, kind, value):
    model, frame = random_model(seed, *kind)
    assert_agrees(run_export, model, with_strange_rows(frame, value), tmp_path_factory.mktemp("c"))


def test_every_operator_pole_and_undefined_row(run_export, tmp_path_factory):
    for model, frame in formula_cases(30 if run_export.__name__ == "run_python" else 2):
        assert_agrees(run_export, model, frame, tmp_path_factory.mktemp("c"))


def test_a_new_operator_is_one_entry(run_export, run_sql, monkeypatch, tmp_path):
    slope = (lambda u, value: 1 / np.sqrt(1 - u * u),)
    monkeypatch.setitem(OPERATORS, "asin", Operator(np.arcsin, slope))
    model = fitted("2 * asin(s / 3)", DOSES)
    save_model(model, tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert model.predict(DOSES) == pytest.approx(2 * np.arcsin(DOSES["s"] / 3))
    assert_agrees(run_export, model, DOSES, tmp_path)
    assert_agrees(run_sql, model, DOSES)
    assert model.formula() == "y = 2 * asin(s / 3)"
    assert r"\operatorname{asin}" in model.formula("latex")
    assert "<mi>asin</mi>" in to_html(model_of(model))
    assert "2*ASIN(" in model.formula("excel")
    assert str(model.to_sympy()) == "2*asin(s/3)"


def test_odd_names_and_labels(run_export, odd_model, tmp_path):
    assert_agrees(run_export, *odd_model, tmp_path)


def test_a_small_law_agrees_relatively_even_where_its_base_is_not_positive(
    run_export, make_model, tmp_path
):
    model = make_model(pd.DataFrame({"x": [10.0, 20]}), 1.5, 2.5e-6, 0, raw=True)
    assert_agrees(run_export, model, pd.DataFrame({"x": [15, 1e4, 0, -5]}), tmp_path)


@pytest.mark.parametrize(
    ("exponents", "weights"),
    [([], []), ([0, 0, 0, 0], 2), ([1, 1, 1, 1], 0), ([0, 0, 0, 1], 2), ([0, 1, 0, 0], 2)],
    ids=["no units", "no exponents", "no weights", "only a gap", "only a category"],
)
def test_models_that_leave_parts_unused(run_export, make_model, tmp_path, exponents, weights):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "kind": ["a", "b" * 5000, None]})
    assert_agrees(run_export, make_model(frame, exponents, weights, -1.5), frame, tmp_path)


def test_python_reads_values_as_people_pass_them(make_model):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "unused": [1, 2, 3], "kind": ["3", "True", "True"]})
    predict = run_module(make_model(frame, [1, 0, 1, 0], 9, 0).formula("python"))["predict"]
    for gap in (None, np.nan, pd.NA, "", np.float32("nan")):
        assert predict({"x": gap, "kind": True}) == pytest.approx(6)
    for three in (3, 3.0, "3", np.float32(3), np.int8(3)):
        assert predict({"x": " 3 ", "kind": three, "extra": 0}) == pytest.approx(27)
    with pytest.warns(UserWarning, match="unseen category 'new'"):
        assert predict({"x": 1, "kind": "new"}) == pytest.approx(3)
    with pytest.raises(KeyError, match="kind"):
        predict({"x": 1})
    for bad in ("many", np.inf):
        with pytest.raises(ValueError, match="Column 'x'"):
            predict({"x": bad, "kind": 3})


def test_a_valid_name_keeps_its_c_field(odd_model):
    source = odd_model[0].formula("c")
    assert 'double col_a_b; /* "a_b"' in source
    assert 'double col_a_b_2; /* "a b"' in source


@needs_compiler
def test_the_example_in_the_c_header_works_from_another_file(make_model, tmp_path):
    frame = pd.DataFrame({"int": [1.0, 2, 3], "a b": ["x", "y", "y"]})
    source = make_model(frame, [1, 0, 1], 9, 0).formula("c")
    example = re.search(r"pspunn_row row = .*?\(&row\);", source, re.DOTALL)[0].replace("*", "")
    main = f"""\
        #include <stdio.h>
        #define PSPUNN_DECLARATIONS_ONLY
        #include "model.c"
        int main(void) {{ {" ".join(example.split())} printf("%g", value); }}
        """
    (tmp_path / "model.c").write_text(source + "\n")
    (tmp_path / "main.c").write_text(textwrap.dedent(main))
    subprocess.run([COMPILER, *STRICT, "main.c", "model.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == b"6"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore")
def test_a_fit_to_any_small_table_agrees_with_its_text_and_its_exports(seed):
    rng = np.random.default_rng(seed)
    n_rows, scales = rng.integers(4, 21), 10.0 ** rng.integers(-9, 10, 3)
    frame = (
        pd.DataFrame({"a": rng.integers(0, 5, n_rows), "b": rng.normal(size=n_rows)}) * scales[:2]
    )
    a, b = (frame / scales[:2]).to_numpy().T
    y = scales[2] * (
        [a / (1 + a), np.exp(b) * a, b**2 - a, np.sin(2 * b)][seed % 4]
        + rng.normal(0, 0.01, n_rows)
    )
    model = ProductUnitRegressor(random_state=0).fit(frame, y)
    for run in (run_python, run_sqlite):
        assert run(model, frame)[0] == pytest.approx(model.predict(frame), abs=1e-9 * y.std())
    assert read_back(model, frame)["y"] == pytest.approx(model.predict(frame), abs=0.01 * y.std())
