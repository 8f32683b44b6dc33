import gzip
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pspunn import ProductUnitClassifier, ProductUnitRegressor, load_model, save_model
from pspunn.estimators.base import keep_model, model_of

NEW = 'id,a,code,n\n=1+1,2,007,1\n<r>x</r>,3,1.10,\n"two\nlines, é",4,12345678901234567890,2.5\n'


@pytest.fixture(scope="module")
def estimators():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 2)), columns=["a", "idle"])
    labels = pd.Series(np.where(X["a"] > 3, "=high", "low"), name="kind")
    return {
        "m.json": ProductUnitRegressor(random_state=0).fit(X, (3 * X["a"] ** 2).rename("y")),
        "c.json": ProductUnitClassifier(max_exponents=1, random_state=0).fit(X, labels),
    }


@pytest.fixture(autouse=True)
def saved(run, estimators):
    for name, estimator in estimators.items():
        save_model(estimator, name)


def row(printed, name):
    (line,) = (line for line in printed.out.splitlines() if line.strip().startswith(name))
    return line.strip().removeprefix(name).split()


def test_predict_needs_only_the_columns_of_the_formula(run):
    printed = run("predict m.json t.csv", "a\n2\n")
    assert (float(printed.out.split()[1]), printed.err) == (pytest.approx(12), "")
    assert "no column 'a'" in run("predict m.json t.csv", "idle\n2\n", status=1).err


def test_a_constant_needs_no_column_at_all(run):
    save_model(load_model("m.json").select(0), "m.json")
    header, *rows = run("predict m.json t.csv --keep id", "id,y\np,1\nq,2\n").out.split()
    assert (header, [line[0] for line in rows]) == ("id,prediction", ["p", "q"])
    assert "No row lies outside" in run("score m.json t.csv").out


@pytest.mark.parametrize(
    ("name", "separator"),
    [("p.csv", ","), ("p.TSV", "\t"), ("p.txt", ","), ("p", ","), ("p.tsv.gz", "\t")],
)
def test_kept_columns_come_through_a_text_file_as_written(run, name, separator):
    run(f"predict m.json t.csv --keep ID,code --keep a --out {name}", NEW)
    found = pd.read_csv(name, sep=separator, dtype=str)
    assert list(found) == ["id", "code", "a", "prediction"]
    assert found["id"].tolist() == ["'=1+1", "<r>x</r>", "two\nlines, é"]
    assert found["code"].tolist() == ["007", "1.10", "12345678901234567890"]
    np.testing.assert_allclose(found["prediction"].astype(float), [12, 27, 48])
    if name.endswith("gz"):
        assert gzip.decompress(Path(name).read_bytes()).startswith(b"id\t")


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(run):
    run("predict c.json t.csv --keep id,code,n --out p.xlsx", NEW)
    sheet = openpyxl.load_workbook("p.xlsx").active
    assert [[cell.value for cell in cells[:4]] for cells in sheet] == [
        ["id", "code", "n", "prediction"],
        ["=1+1", "007", 1, "low"],
        ["<r>x</r>", "1.10", None, sheet["D3"].value],
        ["two\nlines, é", "12345678901234567890", 2.5, "=high"],
    ]
    assert {cell.data_type for cells in sheet for cell in cells} == {"s", "n"}
    assert sheet["E2"].value + sheet["F2"].value == pytest.approx(1)


def test_a_workbook_keeps_carried_dates_and_whole_numbers(run):
    day = pd.Timestamp("2024-01-02")
    pd.DataFrame({"a": [2, 3], "day": [day, None], "n": [7, None]}).to_excel("t.xlsx")
    run("predict m.json t.xlsx --keep day,n --out p.xlsx")
    rows = list(openpyxl.load_workbook("p.xlsx").active.values)
    assert [cells[:2] for cells in rows[1:]] == [(day, 7), (None, None)]


def test_parquet(run):
    run("predict m.json t.csv --keep id,a --out p.parquet", NEW)
    found = pd.read_parquet("p.parquet")
    assert found["id"][0] == "=1+1"
    np.testing.assert_allclose(found["prediction"], 3 * found["a"] ** 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out p.xls", "writes no .xls tables"),
        ("--out p.json.gz", "writes no .json tables"),
        ("--keep nam", "Did you mean 'name'"),
        ("--keep prediction --out p.csv", "its own column of that name"),
        ("--keep name --out p.xlsx", "too long for a workbook"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_no_file(run, options, message):
    data = f"name,a,prediction\n{'x' * 40_000},2,3\n"
    assert message in run(f"predict m.json t.csv {options}", data, status=1).err
    assert not list(Path().glob("p.*"))


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs a name for a pipe")
def test_predict_writes_to_a_pipe(run):
    reader, writer = os.pipe()
    run(f"predict m.json t.csv --interval 0.9 --out /dev/fd/{writer}", "a\n2\n")
    os.close(writer)
    with open(reader) as stream:
        assert stream.read().startswith("prediction,low,high\n")


def test_typed_columns_are_carried_unchanged(run):
    long, hours = 2**60 + 1, pd.to_timedelta([-3, 2], "h")
    ids = pd.array([long, None], dtype="Int64")
    pd.DataFrame({"a": [2, 3], "id": ids, "ok": [True, False], "lag": hours}).to_parquet("t")
    lines = run("predict m.json t --keep id,ok,lag").out.split()
    assert lines[1].startswith(f"{long},True,'-3:00:00,")
    run("predict m.json t --keep id,ok --out p.xlsx")
    rows = list(openpyxl.load_workbook("p.xlsx").active.values)
    assert repr([cells[:2] for cells in rows[1:]]) == repr([(str(long), True), (None, False)])


def test_score_never_takes_the_target_for_an_input_of_a_model_without_names(run, estimators):
    unnamed = replace(model_of(estimators["m.json"]), named_columns=False)
    save_model(keep_model(ProductUnitRegressor(), unnamed), "m.json")
    for data, target in ("12,2,1\n27,3,4\n48,4,2\n", 1), ("p,y,q\n2,12,1\n3,27,4\n", "y"):
        assert row(run(f"score m.json t.csv --target {target}", data), "Saved model")[0] == "1.0000"
    refusal = run("score m.json t.csv --target 1", "2,1\n3,4\n4,2\n", status=1).err
    assert "has 1 column and the target" in refusal


def test_a_value_that_a_spreadsheet_has_rounded_is_still_inside_the_range(run, estimators):
    column = model_of(estimators["m.json"]).encoding.columns[0]
    data = pd.DataFrame({"a": [column.low - 2e-15, column.high + 5e-15], "y": [3, 75]})
    assert "No row lies outside" in run("score m.json t.csv", data).out


def test_score_tells_rows_inside_the_training_range_from_those_outside(run):
    printed = run("score m.json t.csv", "a,Y\n2,12\n3,30\n4,\n6,100\n")
    assert "Left out row 4: no target." in printed.err
    assert "1 row of 3 lies outside the training range, in 'a': row 5." in printed.out
    r2, rmse, mae, percent = map(float, row(printed, "Saved model")[:4])
    expected = 1 - 73 / (3 * np.var([12, 30, 100])), (73 / 3) ** 0.5, 11 / 3, (10 + 8) / 3
    assert (r2, rmse, mae, percent) == pytest.approx(expected, rel=1e-3)
    assert row(printed, "outside it")[:4] == ["-", "8", "8", "8"]


def test_score_counts_a_class_that_the_model_lacks_as_an_error(run):
    data = "a,truth\n1.5,LOW\n4.5,=high\n4.5,low\n2,new\n"
    printed = run("score c.json t.csv --target truth", data)
    assert "no class 'new'" in printed.err
    assert row(printed, "Saved model")[:2] == ["0.5000", "0.5000"]
    assert "No row lies outside" in printed.out


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("m.json", "a\n2\n", "no column 'y'"),
        ("m.json", "a,y\n2,\n3,\n", "has no values"),
        ("m.json", "a,y\n2,big\n3,small\n", "row 2, column 'y': 'big' is not a number"),
        ("c.json", "a,kind\n2,1\n3,2\n", "but the model predicts '=high', 'low'"),
    ],
)
def test_score_refuses_a_target_that_it_cannot_use(run, model, data, message):
    assert message in run(f"score {model} t.csv", data, status=1).err


def test_a_date_before_excels_calendar_is_kept_as_text(run):
    days = pd.to_datetime(["1899-12-31", "1900-03-01"])
    pd.DataFrame({"a": [2, 3], "day": days}).to_parquet("t")
    run("predict m.json t --keep day --out p.xlsx")
    rows = list(openpyxl.load_workbook("p.xlsx").active.values)
    assert [row[0] for row in rows[1:]] == ["1899-12-31", days[1]]
