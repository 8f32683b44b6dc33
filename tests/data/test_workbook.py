"""Workbooks: typed cells, formulas, merged cells and tabs."""

import re
import zipfile
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

from pspunn import limits, read_table
from pspunn.data.matching import load_prediction_table
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.errors import InputError
from pspunn.model.encoding import Encoding

NAMES = ["mass", "colour", "life"]
ROWS = [[1.125, "red", 10.5], [2.375, "red", 20], [3, "blue", -30.25], [4.5, "blue", 4000.5]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


def save(path, rows, merged=(), **others):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, own in {**others, "Data": rows}.items():
        sheet = book.create_sheet(title)
        for row in own:
            sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.save(path)
    return path


def load(path, target="life", **options):
    table = load_training_table(path, target, options=ReadOptions(**options))
    return pd.concat([table.X, table.y], axis=1).to_numpy().tolist()


def test_the_sheet_with_the_target_is_used_unless_one_is_named(path):
    save(path, [["A title"], [], *([None, *row] for row in [NAMES, *ROWS])], Notes=[["Read me"]])
    assert load(path) == load(path, sheet="data") == load(path, sheet=2, decimal=",") == ROWS
    assert "Used the sheet 'Data', not 'Notes' (see --sheet)." in load_training_table(path, 4).notes
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        load(path, sheet="Dat")


def test_errors_are_gaps_and_words_are_named(path):
    save(path, [NAMES, *ROWS, ["#DIV/0!", "red", 1]])
    note = "Column 'mass': spreadsheet errors count as gaps (row 6)."
    assert note in load_training_table(path, "life").notes
    with pytest.raises(InputError, match="row 6, column 'life'"):
        load(save(path, [NAMES, *ROWS, [5, "red", "x"]]))


@pytest.mark.parametrize(("text", "value"), [("1,5", 1.5), ("1.5", 1.5), ("1.234,5", 1234.5)])
def test_a_number_cell_is_never_read_again(path, text, value):
    save(path, [NAMES, *ROWS[:2], [text, "red", 1]])
    assert [row[0] for row in load(path)] == [1.125, 2.375, value]


def test_a_formula_without_a_value_is_refused_where_it_is_needed(path):
    rows = [NAMES, *([mass, colour, "=A2*2"] for mass, colour, _ in ROWS)]
    with pytest.raises(InputError, match="row 2, column 'life': its formula was never computed"):
        load(save(path, rows))
    assert len(load_training_table(path, "colour", drop=["life"]).y) == 4
    assert load(save(path, [NAMES, *ROWS, ["Total", None, "=SUM(C2:C5)"]])) == ROWS


def test_xlsxwriters_zeros_are_told_from_computed_ones(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "stale", "life"])
        for row in range(1, 5):
            sheet.write_row(row, 0, [row, "=A2*2"])
            sheet.write_formula(row, 2, "=A2-1", None, row - 1)
    with pytest.raises(InputError, match=r"column 'stale'.*never computed"):
        load(path)
    assert list(load_training_table(path, "life", drop=["stale"]).y) == [0, 1, 2, 3]


def test_a_merged_cell_fills_its_rows_but_a_merged_title_is_no_header(path):
    rows = [["Lamps"], NAMES, ["kg", None, "h"], *ROWS]
    assert load(save(path, rows, ["A1:C1", "B2:B3", "B4:B5", "B6:B7"])) == ROWS
    rows = [["inputs", None, "life"], ["mass", "colour"], *ROWS]
    assert load(save(path, rows, ["A1:B1", "C1:C2"])) == ROWS


def test_xls_and_ods_with_merged_cells(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for index, (mass, colour, life) in enumerate([NAMES, *ROWS]):
        sheet.write(index, 0, mass)
        sheet.write(index, 2, life)
        if index in (0, 1, 3):
            sheet.write_merge(index, index + bool(index), 1, 1, colour)
    book.save(tmp_path / "t.xls")
    assert load(tmp_path / "t.xls") == ROWS
    pd.DataFrame(ROWS, columns=NAMES).set_index(["colour", "mass"]).to_excel(tmp_path / "t.ods")
    assert load(tmp_path / "t.ods") == [[colour, mass, life] for mass, colour, life in ROWS]


@pytest.mark.filterwarnings("ignore:t.xlsx")
def test_a_workbook_is_read_as_a_spreadsheet_shows_it(path, tmp_path):
    with xlsxwriter.Workbook(path) as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$A$2:$A$5"})
        book.add_chartsheet("Plot").set_chart(chart)
        sheet = book.add_worksheet("Data")
        book.add_worksheet("Other").write(0, 0, "nothing")
        for index, row in enumerate([["dry\r\nmass", "colour", "life", "took"], *ROWS]):
            sheet.write_row(index, 0, row)
        sheet.write_column(1, 3, [0.5, 1.5, 5, 7], book.add_format({"num_format": "[h]:mm"}))
    assert [[*row[:2], row[3]] for row in load(path, sheet=2)] == ROWS
    frame = read_table(path)
    assert (frame.columns[0], frame["took"][1]) == ("dry mass", "36:00:00")
    time = load_training_table(path, "life", roles={"time": "took"}).roles["time"]
    assert time[3] - time[0] == timedelta(days=6.5)
    with pytest.raises(InputError, match="'Plot' holds no cells"):
        load(path, sheet=1)
    with zipfile.ZipFile(path) as usual, zipfile.ZipFile(tmp_path / "strict", "w") as strict:
        for name in usual.namelist():
            xml = usual.read(name).decode()
            for part in ("spreadsheetml/2006/main", "officeDocument/2006/relationships"):
                ours = f"purl.oclc.org/ooxml/{part.replace('/2006', '')}"
                xml = xml.replace(f"schemas.openxmlformats.org/{part}", ours)
            strict.writestr(name, xml)
    assert load(tmp_path / "strict") == load(path)


def test_carried_cells_keep_their_types_and_a_row_of_errors_is_a_row(path):
    day = date(2024, 1, 2)
    save(path, [["x", "n", "zip", "day"], [1.5, 7, "007", day], [2, 8, 12, day], ["#N/A"]])
    known = Encoding.fit(pd.DataFrame({"x": [1.0, 2.0]}), ["x"])
    kept = load_prediction_table(path, known, True, ReadOptions(), keep=["n,zip,day"]).kept
    assert kept.to_csv(index=False).split() == ["n,zip,day", f"7,007,{day}", f"8,12,{day}", ",,"]
    assert [dtype.kind for dtype in kept.dtypes] == ["i", "O", "M"]


def test_a_workbook_past_a_limit_is_not_loaded(path, monkeypatch):
    book = openpyxl.load_workbook(save(path, [NAMES, *ROWS], Stray=[]))
    book["Stray"]["A1"] = book["Stray"]["XFD1048576"] = 1
    book.save(path)
    assert load(path) == ROWS
    with pytest.raises(InputError, match="Too many columns"):
        load(path, sheet="Stray")
    monkeypatch.setattr(limits, "MAX_WORKBOOK_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="Too many bytes"):
        load(path)


def test_a_stopwatch_in_the_format_of_a_clock_runs_past_a_day(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["t", "life"])
        sheet.write_column(1, 0, [0, 0.5, 1, 2.25], book.add_format({"num_format": "h:mm:ss"}))
        sheet.write_column(1, 1, [1.5, 2, 3, 4])
    assert [row[0] for row in load(path)] == [timedelta(hours=h) for h in (0, 12, 24, 54)]


def test_a_number_beyond_any_time_is_refused(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write(0, 0, 1e15, book.add_format({"num_format": "[h]:mm"}))
    with pytest.raises(InputError, match="too large for its format"):
        load(path)


def test_cells_need_not_name_their_places(path, tmp_path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["x", "life", "w"], [1, "=A2*2", 5], [2, "=A3*2", 6]]):
            sheet.write_row(index, 0, row)
    with zipfile.ZipFile(path) as usual, zipfile.ZipFile(tmp_path / "bare", "w") as bare:
        for name in usual.namelist():
            bare.writestr(name, re.sub(rb' r="\w+"', b"", usual.read(name)))
    with pytest.raises(InputError, match="row 2, column 'life': its formula was never computed"):
        load(tmp_path / "bare")
