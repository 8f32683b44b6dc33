"""Each export gives predict's answers on the training file, with its cells as they stand there."""

import csv
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

from tests.export.cases import CATEGORIES, FILES, HEADER, TIMES, fitted_on_file
from tests.export.conftest import python_module, run_c


@pytest.fixture(scope="module", params=FILES)
def case(request, tmp_path_factory):
    model, frame, path = fitted_on_file(request.param, tmp_path_factory.mktemp("files"))
    return model, path, pytest.approx(model.predict(frame), rel=1e-9)


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=";"))


def select(connection, model, table="t"):
    query = f"SELECT {model.formula('sql')} FROM {table} ORDER BY CAST(y AS FLOAT8)"
    return [value for (value,) in connection.execute(query).fetchall()]


def test_python_on_the_text_and_on_what_pandas_reads(case):
    model, path, expected = case
    predict = python_module(model)["predict"]
    assert [*map(predict, rows_of(path))] == expected
    if path.stem not in CATEGORIES:
        assert [*map(predict, pd.read_csv(path, sep=";").to_dict("records"))] == expected


def test_sqlite_on_the_text_and_on_what_pandas_reads(case):
    model, path, expected = case
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame(rows_of(path)).to_sql("t", connection)  # as the shell's .import does
        pd.read_csv(path, sep=";").to_sql("typed", connection)
        assert select(connection, model) == expected
        assert select(connection, model, "typed") == expected


def test_duckdb_with_the_types_that_it_infers(case):
    model, path, expected = case
    with duckdb.connect(config={"threads": 1}) as connection:
        query = "CREATE TABLE t AS FROM read_csv(?, sep = ';', header = true)"
        connection.execute(query, [str(path)])
        assert select(connection, model) == expected


@pytest.mark.parametrize("name", ["iso moment", "zones", "duration"])
def test_python_takes_dates_and_durations_as_objects(name, tmp_path):
    model, frame, _ = fitted_on_file(name, tmp_path)
    found = map(python_module(model)["predict"], frame.to_dict("records"))
    assert [*found] == pytest.approx(model.predict(frame), rel=1e-9)


@pytest.mark.parametrize("name", ["iso date", "spellings", "missing code"])
def test_c_takes_spellings_codes_and_seconds(name, tmp_path):
    model, frame, path = fitted_on_file(name, tmp_path)
    cells = pd.DataFrame(rows_of(path))[[HEADER]]
    if name in TIMES:
        cells = (frame["the cell"] - pd.Timestamp(0)).dt.total_seconds().to_frame()
    found, _ = run_c(model, cells if name in CATEGORIES else cells.astype(float), tmp_path)
    assert found == pytest.approx(model.predict(frame), rel=1e-9)


@pytest.mark.parametrize("kind", ["DECIMAL(9, 5)", "DOUBLE", "FLOAT"])
def test_a_category_that_is_a_number_matches_however_duckdb_prints_it(kind, tmp_path):
    model, frame, _ = fitted_on_file("numerals", tmp_path)
    with duckdb.connect() as connection:
        connection.execute(f'CREATE TABLE t ("{HEADER}" {kind}, y INTEGER)')
        connection.executemany(
            "INSERT INTO t VALUES (?, ?)", [[c, i] for i, c in enumerate(FILES["numerals"])]
        )
        assert select(connection, model) == model.predict(frame).tolist()


@pytest.mark.parametrize("name", ["iso date", "day first", "duration", "unit"])
def test_a_word_gives_no_number(name, tmp_path):
    model, _, _ = fitted_on_file(name, tmp_path)
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame({HEADER: ["soon"], "y": 1}).to_sql("t", connection)
        assert select(connection, model) == [None]
    with pytest.raises(ValueError, match="Column 'the cell' must hold a"):
        python_module(model)["predict"]({"the cell": "soon"})
