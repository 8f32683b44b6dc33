"""Made-up files in the layouts of plate readers, loggers, oscilloscopes and gauges."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pspunn.data import delimited
from pspunn.data.matching import load_prediction_table
from pspunn.data.reading import open_table
from pspunn.data.table import ReadOptions, Wanted
from pspunn.data.training import load_training_table
from pspunn.errors import InputError
from pspunn.model.encoding import Encoding

X = [0.5 * i for i in range(12)]
Y = [round(0.0313 + 0.1171 * x**1.5, 4) for x in X]


def rows(form, shift=0):
    """Write a line for each x and y, with its number i and a time t."""
    lines = (
        form.format(i=i, x=f"{x:.2f}", y=f"{y + shift:.4f}", t=f"2024-03-01 10:{i:02}:00")
        for i, (x, y) in enumerate(zip(X, Y, strict=True))
    )
    return "".join(line + "\n" for line in lines)


PLAIN = "x,y\n" + rows("{x},{y}")
SETTINGS = "".join(f"Setting {i},{i if i % 3 else 'on'}\n" for i in range(260))
PLATE = "Results\n,1,2\nA,0.118,0.117\nB,0.211,0.093\n"
FILES = {
    "replicate and dose under the names": "x,w,y\n,1,2\n,10,50\n" + rows("{x},{y},{y}"),
    "labelled header rows": "x,w,y\ndose,0,50\nstrain,K12,B\n" + rows("{x},{y},{y}"),
    "doses with units under the names": "x,w,y\n,10 uM,50 uM\n" + rows("{x},{y},{y}"),
    "the first name a row lower": ",w,y\nx,OD,OD\n" + rows("{x},{y},{y}"),
    "widths and types": "# A gauge\nx,y,flag\n16N,16N,1S\n" + rows("{x},{y},*"),
    "units and a comment": "x,y\nV,mA\n,Sample A\n" + rows("{x},{y}"),
    "a remark under the names": "x,y\nall in mm\n" + rows("{x},{y}"),
    "units and a blank line": "x,y\n(ms),(V)\n\n" + rows("{x},{y}"),
    "a logger's four header rows": "TOA5,hill,CR300,812,Std.10,CPU:a.cr3,771,Min\n"
    "TIMESTAMP,RECORD,x,y\nTS,RN,Volts,Deg C\n,,Smp,Avg\n" + rows('"{t}",{i},{x},{y}'),
    "an unused last column": "Writer,2\n***End***,\n,\nChannels,2,,\nSamples,12,12,\n***End***,,,\n"
    "X_Value,x,y,Comment\n" + rows("{i},{x},{y}"),
    "settings beside the units": "x,y,Start,Increment,\nSequence,Volt,-6e-03,1e-05,\n"
    + rows("{x},{y},"),
    "events in the last columns": '"Plot Title: 7"\n#,x,y,Attached,Stopped\n'
    + rows("{i},{x},{y},,").replace(",,\n", ",Logged,\n", 1),
    "a first column that is empty": "CURVE,TABLE\n,Pt,x,y\n,#,s,V vs. Ref.\n"
    + rows(",{i},{x},{y}"),
    "sections": "[Header]\nINFO,sample 3,NAME\nINFO,2.5,MASS\nFIELDS,A,B\n[Data]\nComment,x,y\n"
    + rows(",{x},{y}"),
    "a long preamble": SETTINGS + "\n" + PLAIN,
    "a setting with the target's name": "Mode,fast\ny,25\nGain,3\nRuns,2\n\n" + PLAIN,
    "a title with the target's name": "y\n\n" + PLAIN,
    "a plate below": "Version,1.0\n\n600\n\nx,w,y\n" + rows("{x},{y},{y}") + "\n" + PLATE,
    "a plate above": PLATE + "\nx,w,y\n" + rows("{x},{y},{y}"),
    "an end mark": "##BLOCKS= 1\nPlate:,P1,1.3,Kinetic\n" + PLAIN + "\n~End\nSaved: 1 March\n",
    "an end time": PLAIN + "End Time:,2024-03-01 11:00\n",
    "longer settings below": PLAIN + "\n" + SETTINGS,
    "statistics below": PLAIN + "\nMax V,0.41\nLag time,2.5\n",
    "a summary above": "Specimen,Peak,Modulus\n,(N),(MPa)\n1,50.1,210\n\n" + PLAIN,
    "blank lines between groups": PLAIN.replace("\n2.00", "\n\n\n2.00"),
}
BY_NAME_ONLY = {
    "a long preamble with no gap": SETTINGS + PLAIN,
    "another block below": PLAIN + "\n450\n\nx,z\n" + rows("{x},{y}", 1),
    "another block above": "x,z\n" + rows("{x},{y}", 1) + "\n450\n\n" + PLAIN,
    "a far longer block above": "x,z\n" + rows("{x},{y}", 1) * 30 + "\n" + PLAIN,
    "standards below": PLAIN + "\nconc,signal\n" + rows("{x},{y}", 1),
}
SPACED = {
    "marked names and units": "#YY x y\n#yr m degC\n" + rows("24  {x}   {y}"),
    "a well log": "~Well\nSTRT.M 0.0 : START\nSTOP.M 5.5 : STOP\nNULL. -999.25 : NULL\n~A x y\n"
    + rows(" {x} {y}"),
    "names in a comment": "% Model: beam\n% Version: 6\n% x y\n" + rows("{x}  {y}"),
    "prose below": "x y\n" + rows("{x} {y}") + "Run ended after 12 steps\n",
}


def as_typed(cell):
    try:
        return float(cell)
    except ValueError:
        return cell or None


@pytest.fixture
def save(tmp_path):
    """Save comma-separated text as the instrument would, or as a spreadsheet saves it again."""

    def write(content, way="commas"):
        table = list(csv.reader(io.StringIO(content)))
        if way == "workbook":
            book = openpyxl.Workbook()
            for row in table:
                book.active.append(list(map(as_typed, row)))
            book.save(tmp_path / "t")
            return tmp_path / "t"
        if way == "tabs":
            content = "".join("\t".join(row).replace(".", ",") + "\r\n" for row in table)
        elif way == "padded":
            width = max(map(len, table))
            content = "".join(";".join((row + [""] * width)[:width]) + "\n" for row in table)
        (tmp_path / "t").write_text(content, newline="")
        return tmp_path / "t"

    return write


def load(path, target="y", **options):
    return load_training_table(path, target, options=ReadOptions(**options))


WAYS = ["commas", "tabs", "padded", "workbook"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", FILES | BY_NAME_ONLY)
def test_the_block_with_the_target_is_the_table(save, name, way):
    table = load(path := save((FILES | BY_NAME_ONLY)[name], way))
    assert (list(table.X["x"]), list(table.y)) == (X, Y)
    known = Encoding.fit(table.X[["x"]], ["x"])
    new = load_prediction_table(path, known, True, ReadOptions(), target="y")
    assert (list(new.X["x"].dropna()), list(new.y.dropna())) == (X, Y)


@pytest.mark.parametrize("name", FILES | SPACED)
def test_the_table_is_found_without_a_name_too(save, name):
    path = save((FILES | SPACED)[name])
    table = load(path, load(path).names.index("y") + 1)
    assert (list(table.X["x"]), table.y.name, list(table.y)) == (X, "y", Y)


def test_a_unit_in_brackets_stays_with_its_name_between_spaces(save):
    table = load(save("Time (s)  Load [kN]\n" + rows("{x}  {y}")), "load [kN]")
    assert list(table.X["Time (s)"]) == X


@pytest.mark.parametrize("way", WAYS)
def test_data_without_names_between_marks(save, way):
    content = "Pixels,12\nScans,3\nDark,on\n>>>Begin Data<<<\n" + rows("{x},{y}") + ">>>End<<<\n"
    assert list(load(save(content, way), 2).y) == Y


def test_a_row_of_units_is_compared_with_that_of_the_training_file(save):
    table = load(save("x,y\n(ms),(°C)\n" + rows("{x},{y}")))
    known = Encoding.fit(table.X, ["x"]).as_written(table.written, "y")
    new = load_prediction_table(
        save("x,y\n(s),(°C)\n2,1\n"), known, True, ReadOptions(), target="y"
    )
    assert (new.X["x"][0], new.y[0]) == (2000, 1)
    with pytest.raises(InputError, match="'y' is in '°F', but the model was fitted on '°C'"):
        load_prediction_table(save("x,y\nms,°F\n2,1\n"), known, True, ReadOptions(), target="y")
    assert not load(save("x,w,y\n,A,B\n" + rows("{x},{y},{y}"))).written["y"].unit


def test_a_channels_number_is_its_name_and_not_a_position(save):
    table = load(save("x-axis,1,2\nsecond,Volt,Volt\n" + rows("{x},{x},{y}")), "2")
    assert (list(table.X), list(table.y)) == (["x-axis", "1"], Y)
    assert load(save("Channels,2\n" + PLAIN), "2").y.name == "y"


def test_notes_beside_the_table_are_no_inputs(save):
    right = "x,y,,Slope,0.3\n" + rows("{x},{y},,,").replace(",,,\n", ",,R2,0.99\n", 1)
    assert "Left out 'Slope', '0.3': notes beside the table." in load(save(right)).notes
    left = rows(",,,{x},{y}").replace(",,,", "Length,12,,", 1).replace(",,,", "Source,CH1,,", 1)
    table = load(save(left), "last")
    assert (table.X.to_dict("list"), list(table.y)) == ({"col4": X}, Y)


def test_all_that_is_skipped_is_mentioned(save):
    notes = load(save(FILES["a plate below"])).notes
    assert "Skipped rows 1 to 3, above the table." in notes
    assert "Skipped rows 19 to 22, below the table: 'Results'." in notes
    notes = load(save(FILES["replicate and dose under the names"])).notes
    assert "Skipped row 3, a part of the header: ', 10, 50'." in notes


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "first", [",0.0211,0.0207", ",0,0", "0,0,1", ",,1", "-1,,0.5", ",5,0.0207"]
)
def test_a_first_row_with_gaps_or_round_numbers_is_data(save, first, way):
    assert len(load(save(f"x,w,y\n{first}\n" + rows("{x},{y},{y}"), way)).y) == 13


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("last", ["\n7,,", "\n,0.5,2", "7,,\n\n8,,", "\n<0.1,0.5,2"])
def test_a_last_row_with_gaps_is_data(save, last, way):
    path = save("x,w,y\n" + rows("{x},{y},{y}") + last + "\n", way)
    known = Encoding.fit(pd.DataFrame({"w": [1.0, 2]}), ["w"])
    table = load_prediction_table(path, known, True, ReadOptions())
    assert table.rows[-1] == 14 + last.count("\n")


def test_no_row_of_a_plain_table_is_lost_among_gaps_and_blank_lines(save):
    rng = np.random.default_rng(0)
    forms = ["{:.3f}", "{:.0f}", "S{:.0f}", "Anna Berg {:.0f}", "red", "2024-01-{:02.0f}"]
    for _ in range(300):
        chosen, gaps = rng.choice(forms, rng.integers(2, 5)), rng.choice([0, 0.4])
        table = [
            [rng.choice(["", "NA"]) if rng.random() < gaps else f.format(n) for f in chosen]
            for n in rng.uniform(1, 28, rng.integers(2, 12))
        ]
        lines = [",".join(row) for row in table if any(row)] or ["1" + "," * (len(chosen) - 1)]
        names, blanks = ",".join("abcy"[-len(chosen) :]), rng.choice([0, 0.3, 1])
        body = "".join("\n" * int(rng.random() < blanks) + line + "\n" for line in lines)
        found = open_table(save(f"{names}\n{body}"), ReadOptions(), Wanted(("y",)))
        assert len(found.rows) == len(lines), body


TWICE = "600\n\n" + PLAIN + "\n450\n\nx,y\n" + rows("{x},{y}", 1)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("target", ["y", "last"])
def test_two_blocks_with_the_target_need_a_choice(save, target, way):
    path = save(TWICE, way)
    with pytest.raises(InputError, match=r"'450'.*--header 3 or --header 19.*--skip-rows 16-19"):
        load(path, target)
    assert list(load(path, target, header=3).y) == Y
    np.testing.assert_allclose(load(path, target, header=19).y, np.add(Y, 1))
    assert len(load(path, target, skip_rows="16-19").y) == 24


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("note", ["Day 2", "\nDay 2", "\nRestarted\n", "\nRun,2", "\noops,0.5"])
@pytest.mark.parametrize("target", ["y", "last"])
def test_rows_below_an_interruption_are_never_dropped(save, note, target, way):
    with pytest.raises(InputError, match=r"interrupts the table.*--skip-rows"):
        load(save(PLAIN.replace("\n2.00", f"\n{note}\n2.00"), way), target)


@pytest.mark.parametrize(
    ("top", "form", "gap"),
    [
        ("x,y", "{x},{y}", ",\nx,z"),
        ("x,y,Comment", "{x},{y}", "\nx,z"),
        ("x,y", "{x},{y},", "\nx,z"),
        (" x  y", "  {x} \t {y} ", "\nx z"),
    ],
)
def test_a_long_block_is_copied_in_chunks_up_to_its_end(save, monkeypatch, top, form, gap):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 300)
    add, counts = delimited.CleanCsv.add_chunk, []
    monkeypatch.setattr(
        delimited.CleanCsv, "add_chunk", lambda *a: counts.append(add(*a)) or counts[-1]
    )
    table = load(save(f"{top}\n{rows(form) * 60}{gap}\n{rows(form, 1) * 60}"), skip_rows="602-613")
    assert (list(table.X["x"]), list(table.y)) == (X * 59, Y * 59)
    assert list(table.rows) == [*range(2, 602), *range(614, 722)]
    assert sum(counts) > 600
