"""Workbooks and pasted formulas are filled in, and recalculated by one run of LibreOffice."""

import io
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pspunn import FormulaRegressor, InputError, load_model, save_model
from pspunn.cli.app import run_command
from pspunn.estimators.base import keep_model, model_of
from pspunn.export import workbook, workbook_cells
from pspunn.model.encoding import Written
from tests.export.cases import (
    FILES,
    HEADER,
    KINDS,
    assert_same_numbers,
    fitted,
    fitted_on_file,
    formula_cases,
    with_strange_rows,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|far outside|A limit|no value|a code)")

OFFICE = shutil.which("soffice")
MODEL = Path(__file__).parents[1] / "fixtures" / "version-1" / "ProductUnitRegressor.json"
ODD = [
    "=1+1",
    "red",
    "Red",
    "r*",
    "r?d",
    "a,b",
    'say "#"',
    "a\nb",
    "x" * 300,
    "<r>&</r>",
    "1-2",
    "🙂",
]
SMALL = pd.DataFrame({"x": [1.0, 2, 3], "kind": ["a", "b", "b"]})


def has_workbook(name):
    """Both print formulas alike, and each workbook takes LibreOffice time to open."""
    is_sampled = name in ("formula0", "formula2", "spellings", "day first", "money", "gap words")
    return is_sampled or not (name in FILES or name.startswith(("formula", "wide")))


def as_opened(name, frame):
    """Return a file's cells with the types that a spreadsheet gives them."""
    cells = frame["the cell"]
    if name in ("numerals", "missing code", "digits"):
        cells = pd.Series(FILES[name]).astype(float)
    elif cells.dtype.kind == "M":  # in days, as LibreOffice counts them
        cells = (cells.dt.tz_localize(None) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    elif cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    return cells.to_frame("the cell")


def put(sheet, row, column, value):
    if not pd.isna(value) and value != "":
        cell = sheet.cell(row, column, value)
        if isinstance(value, str):
            cell.value, cell.data_type = value, "s"


def filled_workbook(model, frame):
    """Return the workbook with `frame` in Rows, and its last row in the calculator."""
    book = openpyxl.load_workbook(io.BytesIO(workbook.to_workbook(model_of(model))))
    used = frame.columns[model_of(model).used_columns]
    for row, cells in enumerate(frame[used].to_numpy(object), start=2):
        for column, value in enumerate([row, *cells], start=1):
            put(book["Rows"], row, column, value)
    for row, value in enumerate(frame[used].to_numpy(object)[-1], start=5):
        book["Calculator"].cell(row, 2).value = None
        put(book["Calculator"], row, 2, value)
    return book


def paste(sheet, model, frame):
    """Write `frame` from A1, and beside it the formulas, filled down."""
    classes = getattr(model, "classes_", [])
    labels = [None, classes[0]] if len(classes) == 2 else [None]
    formulas = [model.formula("excel", probability=label) for label in labels]
    formulas = [formula.replace("NUMBERVALUE", "_xlfn.NUMBERVALUE") for formula in formulas]
    headers = [HEADER if name == "the cell" else name for name in frame]
    for row, cells in enumerate([headers, *frame.to_numpy(object)], start=1):
        for column, value in enumerate(cells, start=1):
            put(sheet, row, column, value)
        for column, formula in enumerate(formulas if row > 1 else [], start=len(cells) + 1):
            sheet.cell(row, column, re.sub(r"(\$[A-Z]+)2\b", rf"\g<1>{row}", formula))


@pytest.fixture(scope="module")
def cases(random_model, make_model, tmp_path_factory):
    """Return each case's model and rows."""
    found = {
        f"formula{i}": (model, frame[:10]) for i, (model, frame) in enumerate(formula_cases(6))
    }
    for name in FILES:
        found[name] = fitted_on_file(name, tmp_path_factory.mktemp("files"))[:2]
    moments = pd.DataFrame({"t": 1.7e9 + np.arange(4.0)})
    found["wide angle"] = fitted("max(sin(t), 0.99) + 1e4", moments), moments
    found["named"] = (
        fitted("c1 * x^R + r + Km + km + TRUE", SMALL, c1=2, R=0.3, r=1, Km=3, km=5, TRUE=7),
        SMALL,
    )
    for i, kind in enumerate(KINDS):
        model, frame = random_model(3, *kind)
        rows = with_strange_rows(frame[:8], 1e300).replace({1e308: 1e307, -1e308: -1e307})
        found[f"kind{i}"] = model, rows
    frame = pd.DataFrame({"=A1": ODD, '"#"': np.arange(12.0)})
    model = make_model(frame, np.eye(13)[:6], np.eye(12)[:6], -np.arange(12) / 99, labels=ODD)
    found["odd"] = model, pd.concat([frame, frame[:2].assign(**{"=A1": ["RED", "*"]})])
    model = make_model(frame, np.arange(13) / 9, [9, -9], [-1, 0], labels=["=1+1", ODD[7] + ODD[8]])
    found["odd-pair"] = model, found["odd"][1]
    frame = pd.DataFrame({"kind": ["True", "False", "3", "4.50", "007", "most", "most"]})
    found["typed"] = make_model(frame, np.arange(6) / 3, 1, 0), frame
    frame = pd.DataFrame({"kind": [f"level {i}" for i in range(400)]})
    found["long"] = make_model(frame, np.sin(np.arange(400)), 1, 0), frame[::97]
    found["constant"] = make_model(SMALL, [], [], 2.5), SMALL
    return found


@pytest.fixture(scope="module")
def recalculated(cases, make_model, tmp_path_factory):
    if not OFFICE and "CI" not in os.environ:
        pytest.skip("needs LibreOffice")
    folder, pasted = tmp_path_factory.mktemp("sheets"), openpyxl.Workbook()
    typed = pd.DataFrame({"kind": [True, False, 3, 4.5, 7, "most", 8]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "_MOST_ROWS", 15)
        for name, (model, frame) in cases.items():
            frame = typed if name == "typed" else frame
            if name in FILES:
                paste(pasted.create_sheet(f"{name} typed"), model, as_opened(name, frame))
                frame = pd.DataFrame({"the cell": FILES[name]})
            if has_workbook(name):
                filled_workbook(model, frame).save(folder / f"{name}.xlsx")
            if name != "long":
                paste(pasted.create_sheet(name), model, frame)
        model = make_model(SMALL, [1, 1, 0], 1, 0)
        rows = pd.DataFrame({"x": [3, None, "2", 3.1, "many"], "kind": [*"aaAAb"]})
        filled_workbook(model, rows).save(folder / "checks.xlsx")
        assert run_command(["export", str(MODEL), "--out", str(folder / "untouched.xlsx")]) == 0
    paste(pasted.create_sheet("checks"), model, rows)
    paste(pasted.create_sheet("misplaced"), model, SMALL[["kind", "x"]])
    pasted.save(folder / "pasted.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [OFFICE, profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
    subprocess.run([*command, *os.listdir(folder)], cwd=folder, check=True, timeout=300)
    return {
        path.stem: pd.read_excel(path, None, header=None, dtype=object, engine="calamine")
        for path in (folder / "out").iterdir()
    }


def assert_results(found, model, frame):
    """Compare a column of predictions, and any of probabilities, with the model's."""
    if hasattr(model, "classes_"):
        assert found[:, 0].tolist() == model.predict(frame).tolist()
        expected = model.predict_proba(frame)[:, : found.shape[1] - 1]
        np.testing.assert_allclose(found[:, 1:].astype(float), expected, 0, 1e-9)
    else:
        assert_same_numbers(found[:, 0], model, frame)


def results_of(sheet, axis):
    titles = sheet.iloc[0] if axis else sheet[0]
    return sheet.loc(axis=axis)[titles.str.match("Predicted|Probability of", na=False)].to_numpy()


@pytest.mark.slow
def test_the_workbook_equals_predict(cases, recalculated):
    for name in filter(has_workbook, cases):
        model, frame = cases[name]
        assert_results(results_of(recalculated[name]["Rows"], 1)[1 : len(frame) + 1], model, frame)
        assert_results(results_of(recalculated[name]["Calculator"], 0).T[1:2], model, frame[-1:])


@pytest.mark.slow
def test_the_pasted_formula_equals_predict(cases, recalculated):
    for name in cases.keys() - {"long"}:
        model, frame = cases[name]
        for sheet in [name, f"{name} typed"] if name in FILES else [name]:
            if sheet == "spelt":  # which only a number can stand for, in a sheet
                continue
            found = recalculated["pasted"][sheet].reindex(range(1, len(frame) + 1))
            assert_results(found.to_numpy()[:, frame.shape[1] :], model, frame)


@pytest.mark.slow
def test_bad_input_is_flagged_and_a_word_gives_no_number(recalculated):
    rows = recalculated["checks"]["Rows"]
    assert [text.split(",")[0] for text in rows[4][1:6]] == [
        "OK",
        "x: Empty",
        "kind: New category",
        "x: Outside the training range",
        "x: Not a number",
    ]
    assert rows[3][1:7].isna().tolist() == [False] * 4 + [True] * 2  # an error, and an unused row
    assert recalculated["checks"]["Calculator"][4][4:6].tolist() == ["Not a number", "OK"]
    assert recalculated["pasted"]["checks"][2][1:].isna().tolist() == [False] * 4 + [True]
    assert "not where" in recalculated["pasted"]["misplaced"][2][1]


@pytest.mark.slow
def test_an_untouched_workbook_shows_the_typical_prediction(recalculated):
    model = load_model(MODEL)
    typical = pd.DataFrame({c.name: [c.fill] for c in model_of(model).encoding.columns})
    stored = pd.read_excel(
        io.BytesIO(workbook.to_workbook(model_of(model))), header=None, engine="calamine"
    )
    for sheet in stored, recalculated["untouched"]["Calculator"]:
        assert_results(results_of(sheet, 0).T[1:2], model, typical)
    # Steps are stored without results. Were they not computed on opening, an edit would go wrong.
    assert recalculated["untouched"]["Working"][0][1:4].tolist() == [0, 0, 2]


@pytest.mark.parametrize("name", ["odd", "long"])
def test_a_workbook_keeps_within_excels_limits_and_names_out_of_formulas(cases, name, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 1)
    model = model_of(cases[name][0])
    book = openpyxl.load_workbook(io.BytesIO(workbook.to_workbook(model)))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    formulas = [cell.value for cell in cells if cell.data_type == "f"]
    assert max(map(len, formulas)) <= 8192
    texts = set(re.findall('"([^"]*)"', "".join(formulas)))
    assert texts == {"", ": ", *workbook_cells._FINDINGS}
    rules = book["Calculator"].data_validations.dataValidation
    (choices,) = (rule.formula1.partition("!")[2] for rule in rules if rule.type == "list")
    listed = [cell.value for (cell,) in book["Working"][choices]]
    assert listed == list(model.encoding.columns[0].levels)


def test_one_formula_keeps_within_excels_limits(cases):
    formula = cases["odd-pair"][0].formula("excel")
    assert formula.isprintable()
    assert max(map(len, re.findall('"([^"]*)"', formula))) <= 255
    with pytest.raises(InputError, match=r"8,192 characters.*model\.xlsx"):
        cases["long"][0].formula("excel")


def test_the_workbook_shows_the_units_of_the_file_and_of_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workbook, "_MOST_ROWS", 1)
    frame = pd.DataFrame({"load": [1.0, 3], "share": [0.1, 0.25]})
    model = fitted("load * share", frame)
    encoding = model_of(model).encoding.as_written({"share": Written(unit="%")})
    keep_model(model, replace(model_of(model), encoding=encoding))
    save_model(model.set_params(units={"load": "kN"}, target_unit="mm"), "m.json")
    assert run_command(["export", "m.json", "--out", "m.xlsx"]) == 0
    calculator, rows, *_ = openpyxl.load_workbook("m.xlsx")
    shown = [calculator[cell].value for cell in ("C5", "D5", "C6", "D6", "C9")]
    assert shown == ["kN", "1 to 3", "%", "10% to 25%", "mm"]
    assert calculator["B6"].number_format.endswith("%")
    assert [cell.value for cell in rows[1][1:4]] == ["load (kN)", "share (%)", "Predicted y (mm)"]


def test_the_cells_compute_from_the_printed_constants_by_name(monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 1)
    frame = pd.DataFrame({"conc": [0.02, 0.06, 0.11, 0.22, 0.56, 1.1]})
    model = FormulaRegressor("Vmax * conc / (c1 + conc)").fit(frame, [50, 100, 130, 157, 181, 190])
    book = openpyxl.load_workbook(io.BytesIO(workbook.to_workbook(model_of(model))))
    rows = [[cell.value for cell in row] for row in book["Constants"]["A2:F3"]]
    assert [row[:2] for row in rows] == [["Vmax", "Vmax"], ["c1", "_c1"]]
    expected = model.summary()[["estimate", "std_error", "low", "high"]]
    np.testing.assert_allclose([row[2:] for row in rows], expected, rtol=1e-14)
    assert book.defined_names["_c1"].attr_text == "Constants!$C$3"
    assert book["Calculator"]["B8"].value == "=Vmax*Working!$A$3/(_c1+Working!$A$3)"
