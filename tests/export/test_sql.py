"""The SQL export is run in SQLite and DuckDB, and compared with predict."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from pspunn import InputError
from pspunn.export import sql
from tests.export.cases import DOSES, KINDS, assert_agrees, fitted, formula_cases, with_strange_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|far outside|A limit|no value|a code)")

SMALL = pd.DataFrame({"x": [1.0, 2, 3, np.nan], "kind": ["a", "b", "b", None]})
each_engine = pytest.mark.parametrize("engine", [sqlite3, duckdb], ids=["sqlite", "duckdb"])


@pytest.fixture(params=["flat", "subquery"])
def _each_form(request, monkeypatch):
    if request.param == "subquery":
        monkeypatch.setattr(sql, "_LONGEST", 0)


def select(engine, model, fields, rows):
    with closing(engine.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({fields})")
        connection.execute(f"INSERT INTO t VALUES {rows}")
        return [
            row[0] for row in connection.execute(f"SELECT {model.formula('sql')} FROM t").fetchall()
        ]


def test_every_operator_pole_and_undefined_row(run_sql):
    for model, frame in formula_cases(30 if run_sql.__name__ == "run_sqlite" else 4):
        assert_agrees(run_sql, model, frame)


@pytest.mark.usefixtures("_each_form")
@pytest.mark.parametrize("kind", KINDS)
def test_numbers_categories_and_gaps(run_sql, random_model, kind):
    model, frame = random_model(3, *kind)
    assert_agrees(run_sql, model, with_strange_rows(frame[:9], 1e300))


def test_deep_nesting_stays_within_sqlites_parser(run_sql):
    text = "s"
    for depth in range(16):
        text = ("sin(0.7 * {})", "max(1 / (3 + {}), 0.3)", "log(2 + {})")[depth % 3].format(text)
        if depth % 3 == 0:
            assert_agrees(run_sql, fitted(text, DOSES), DOSES)


def test_odd_names_and_labels(run_sql, make_model):
    names = ['a"b', "it's", "table", "x--", "/*", "v1", "2020", "Δ t", "a\nb", "'); DROP TABLE t"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (10, 10)), columns=names).assign(kind=names)
    weights = rng.normal(size=(3, 10)) * 9
    model = make_model(frame, rng.normal(size=(3, 20)) / 5, weights, np.zeros(10), labels=names)
    assert "WITH" in model.formula("sql")
    assert_agrees(run_sql, model, frame)


@each_engine
@pytest.mark.parametrize(
    ("levels", "column", "cells"),
    [
        (["4", "3"], "INTEGER", "4 3"),
        (["3", "4.50"], "DOUBLE", "3 4.5"),
        (["True", "False"], "BOOLEAN", "TRUE FALSE"),
        (["yes", "no"], "BOOLEAN", "TRUE FALSE"),  # as DuckDB reads such a file
        (["M", "F"], "TEXT", "'0' 'F'"),  # an unseen category, and no boolean
        (["red", "Red"], "TEXT", "'red' 'Red'"),
        (["kind", "other"], "TEXT", "'kind' 'other'"),
    ],
)
def test_typed_columns_and_whole_numbers(engine, make_model, levels, column, cells):
    frame = pd.DataFrame({"x": [1, 2, 4], "kind": pd.Categorical([*levels, levels[0]])})
    model = make_model(frame, [-1, 1, 2], 1, 0)
    rows = "(1, {}), (2, {})".format(*cells.split())
    assert select(engine, model, f"x INTEGER, kind {column}", rows) == pytest.approx(
        model.predict(frame[:2]), 1e-9
    )


def test_gaps_as_each_engine_imports_them(make_model):
    model = make_model(SMALL, [1, 1, 0, 2, 3], 1, 0)
    expected = pytest.approx(model.predict(SMALL.iloc[[0, 3]]), 1e-9)
    for engine in sqlite3, duckdb:
        assert select(engine, model, "x TEXT, kind TEXT", "('1.0', 'a'), ('', '')") == expected
    assert select(duckdb, model, "x DOUBLE, kind TEXT", "(1, 'a'), ('NaN', NULL)") == expected


@pytest.mark.parametrize("names", [["x", "kind"], ["2020", "a"]])
def test_sqlite_gives_null_for_a_missing_column_or_a_word(make_model, names):
    model = make_model(SMALL.set_axis(names, axis=1), [1, 1, 0, 2, 3], 1, 0)
    number, text = (f'"{name}"' for name in names)
    assert select(sqlite3, model, f"other, {text}", "(1, 'a')") == [None]
    assert select(sqlite3, model, f"{number}, other", "(1, 'a')") == [None]
    found = select(sqlite3, model, f"{number}, {text}", "('many', 'a'), ('1,5', 'a'), (2020, 'a')")
    assert [value is None for value in found] == [True, True, False]


def test_a_whole_number_that_no_float_holds_is_no_word(make_model):
    model = make_model(pd.DataFrame({"x": [1e18, 2e18]}), 1, 3, 0)
    assert select(sqlite3, model, "x INTEGER", f"({15 * 10**17 + 1})") == pytest.approx([2])


@each_engine
def test_a_small_model_can_be_a_generated_column(engine, make_model):
    formula = make_model(SMALL[["x"]].dropna(), 2, 9, 1).formula("sql")
    with closing(engine.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t (x INTEGER, y DOUBLE GENERATED ALWAYS AS ({formula}))")
        connection.execute("INSERT INTO t (x) VALUES (2)")
        assert connection.execute("SELECT y FROM t").fetchone() == pytest.approx((5,))


@pytest.mark.parametrize(("names", "message"), [("mM", "only in case"), ("a\0", "zero character")])
def test_names_that_sql_cannot_hold_are_refused(make_model, names, message):
    model = make_model(DOSES.set_axis(list(names), axis=1), [1, 1], 1, 0)
    with pytest.raises(InputError, match=message):
        model.formula("sql")


def test_a_wide_model_stays_within_sqlites_2000_columns(make_model):
    frame = pd.DataFrame([[1.0] * 1100, [2.0] * 1100]).add_prefix("x")
    model = make_model(frame, [[1e-3] * 1100, [-1e-3] * 1100], [1, 1], 0)
    found = select(sqlite3, model, ", ".join(frame), f"({', '.join('2' * 1100)})")
    assert found == pytest.approx(model.predict(frame[1:]), 1e-9)
