"""Formats, and finding the table in a file."""

import bz2
import gzip
import lzma
import os
import tarfile
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pspunn import limits, read_table
from pspunn.data import delimited
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.errors import InputError

CLEAN = "mass,colour,life\n1.5,red,10.5\n2.25,dark blue,20\n3,red,-30.25\n4.5,dark blue,4000.5\n"
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
ROWS = [[1.5, "red", 10.5], [2.25, "dark blue", 20], [3, "red", -30.25], [4.5, "dark blue", 4000.5]]
NAMES = ["mass", "colour", "life"]


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, target="life", **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_training_table(path, target, options=ReadOptions(**options))

    return write_and_load


def rows_of(table):
    return pd.concat([table.X, table.y], axis=1).to_numpy().tolist()


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": CLEAN.replace("\n", "\n \n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("dark blue", '"dark blue"').replace(",", "  \t "),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("4000", "4.000"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("4000", "4\xa0000"),
    "thousands commas": CLEAN.replace("4000.5", '"4,000.5"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "padded": CLEAN.replace(",", " , "),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "leading column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "separator rows": CLEAN + ",,\n,,\n",
    "title": "Life\n\n" + CLEAN,
    "title above spaces": "A long title of many words\n"
    + CLEAN.replace("dark blue", '"dark blue"').replace(",", " "),
    "padded title": "Results,,\n,,\n" + CLEAN,
    "title with commas": "Results, lab 2, 2024\n" + SEMICOLONS.replace(".", ","),
    "metadata": "Author,Kim\nRows,4\n\n" + CLEAN,
    "group names": "inputs,,output\n" + CLEAN,
    "comments": "# made, by, hand\n" + CLEAN.replace("3,red", "# checked, 2, 3\n#sic\n3,red"),
    "commented header": "# Results\n# " + CLEAN,
    "units": f"{HEADER}\nkg,,hours\n{BODY}",
    "one unit": f"{HEADER}\n[kg],,\n{BODY}",
    "dashes for units": f"{HEADER}\n-,,-\n{BODY}",
    "repeated header": CLEAN.replace("3,red", f"{HEADER}\n3,red"),
    "repeated header with its mark": CLEAN.replace("3,red", f"\ufeff{HEADER}\n3,red"),
    "total": CLEAN + "Total,,4000.75\n",
    "total in a text column": CLEAN + ",Sum,4000.75\n",
    "total and mean": CLEAN + ",,\nTotal,,4000.75\nMean,,1000.2\n",
    "footnote": CLEAN + "\nSource: our lab, 2024\n",
    "padded footnote": CLEAN + "* measured twice,,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": f"|{HEADER}|\n|---|:--|---:|\n".replace(",", "|")
    + "".join(f"| {row} |\n" for row in BODY.replace(",", " | ").splitlines()),
    "database shell": f"{HEADER}\n----+---+---\n{BODY}(4 rows)\n".replace(",", " | "),
    "underlined header": f"{HEADER}\n==========\n{BODY}",
    "printed frame": pd.DataFrame(ROWS, columns=NAMES)
    .to_string()
    .replace("dark blue", '"dark blue"'),
    "pandas index saved thrice": pd.DataFrame(ROWS, columns=NAMES).to_csv(
        index_label="Unnamed: 0.1"
    ),
    "pandas index": pd.DataFrame(ROWS, columns=NAMES).to_csv(),
    "pandas index saved twice": pd.DataFrame(ROWS, columns=NAMES).to_csv(index_label="Unnamed: 0"),
    "R row numbers": HEADER
    + "\n"
    + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines(), 1)),
    "commented row": CLEAN.replace("3,red", "#7,red,1\n3,red"),
    "total right of the numbers": CLEAN + "11.25,Total,4000.75\n",
    "preamble": "Lamp test\nData: 1 Response (y)\n4 Rows\n\nb1 = 1 0.9\n\nData: "
    + CLEAN.replace("dark blue", '"dark blue"').replace(",", " "),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "brackets": CLEAN.replace("-30.25", "(30.25)"),
    "arff": "% note\n@relation r\n@attribute mass numeric\n@attribute 'colour' {red,'dark blue'}\n"
    "@ATTRIBUTE life REAL\n\n@data\n% note\n"
    + BODY.replace("dark blue", "'dark blue'", 1).replace(",dark blue", ',"dark blue"'),
    "arff below prose": "Some words.\n\n@relation r\n@attribute mass real\n"
    "@attribute colour string\n@attribute life real\n@data\n" + BODY.replace("3,red", "03,red"),
    "keel": "@relation r\n@attribute mass real[1.5,4.5]\n@attribute colour{red, dark blue}\n"
    "@attribute life real [-31, 4001]\n@inputs mass, colour\n@outputs life\n@data\n"
    + BODY.replace(",", ", "),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
@pytest.mark.parametrize("target", ["LIFE ", "last"])
def test_a_file_as_people_save_it_gives_the_clean_table(load, content, target):
    table = load(content, target)
    assert list(table.X.columns) == ["mass", "colour"]
    assert rows_of(table) == ROWS


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("title", "Skipped row 1, above the table."),
        ("units", "Skipped row 2, a part of the header: 'kg, , hours'."),
        ("repeated header", "Skipped row 4: a repeat of the header."),
        ("total", "Skipped row 6: a total or an average."),
        ("footnote", "Skipped row 7, below the table: 'Source: our lab, 2024'."),
        ("pandas index", "Left out 'col1': no name in the header."),
        ("decimal commas", "Numbers are read with a decimal comma (see --decimal)."),
    ],
)
def test_what_is_skipped_is_mentioned(load, name, note):
    assert note in load(SAME_TABLE[name]).notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no data rows"),
        (CLEAN.replace("2.25", "2,25"), "row 3 has 4 cells"),
        (CLEAN.replace("3,red", "3"), "row 4 has 2 cells"),
        (CLEAN + "5.5,re", "row 6 has 2 cells"),
        (CLEAN.replace("3,red", "See the note\n3,red"), "row 4: 'See the note' interrupts"),
        (CLEAN.replace(",20", ',"20'), "row 3: a quotation mark is never closed"),
        (CLEAN.replace("red", "rød").encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"\xd0\xcf\x11\xe0 old", "damaged, has a password"),
        ('[{"mass": 1.5, "life": 2}]', "is JSON"),
        (pd.DataFrame(ROWS, columns=NAMES).to_html(), "is HTML"),
        (
            "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
            "only column .* in quotation marks",
        ),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1\x15 cut short", "damaged"),
        (b"\xff\xff\xff\xff\x78\0\0\0", "an Arrow stream"),
        ("Cycle,1,2,3\nmass,1.5,2,3\nlife,10,20,30\n", "'life' names row 3.* Transpose"),
        ("256 1:4 2:8\n36 1:4 2:3\n", "LIBSVM"),
        ("# made\n-1 qid:3 1:25 2:50\n", "LIBSVM"),
        ("+1 3:0.5 17:1\n-1 2:1\n", "LIBSVM"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (gzip.compress(b"PK\x03\x04", mtime=0), "Unpack it first"),
        (CLEAN.replace("red", '"', 2).replace("dark blue", '"', 1), "row 2: a quotation mark"),
        ("@relation r\n@attribute life real\n", "no @data"),
        (CLEAN.replace("life", "lifetime"), "Did you mean 'lifetime'"),
        ("name,2019,2020\na,2,3\nb,5,9\n", "--header 1"),
        ("0,1,2\n1,2,3\n4,5,9\n", "--header 1"),
        ("1.5,2,life\n2,3,life\n3,4,death\n", "seems to have no header"),
        (CLEAN.replace("2.25", "#####"), "row 3, column 'mass'"),
        ("400,410,420\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "--header 1"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_rows_are_numbered_as_in_the_file(load):
    content = "Title\n\n" + CLEAN.replace("red", '"r\ned"', 1).replace("3,red", "oops,red")
    with pytest.raises(InputError, match="row 7, column 'mass': 'oops' is not a number"):
        load(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_named_encoding_is_used(load, encoding):
    table = load(
        CLEAN.replace("red", "rød").encode(encoding), encoding=encoding.removesuffix("-sig")
    )
    assert table.X["colour"][0] == "rød"


@pytest.mark.parametrize(
    "options",
    [{"encoding": "nope"}, {"decimal": ";"}, {"separator": "ab"}, {"header": -1}, {"header": 99}],
)
def test_a_bad_option_is_named(load, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        load(CLEAN, **options)


def test_a_file_without_a_header_keeps_its_first_row(load):
    table = load(BODY, 3)
    assert list(table.X.columns) == ["col1", "col2"]
    assert rows_of(table) == ROWS


def test_a_table_of_words_has_a_header_only_if_its_first_row_is_unlike_the_rest(load):
    words = "x,s,p\nb,s,e\nx,y,e\nb,y,p\n"
    assert len(load(words, 3).y) == 4
    assert list(load("cap,skin,kind\n" + words, 3).X.columns) == ["cap", "skin"]


def test_numbers_can_be_column_names(load):
    body = "0.1,0.2,0.3\n0.4,0.5,0.6\n0.7,0.8,1.9\n"
    assert list(load("400,410,life\n" + body).X.columns) == ["400", "410"]
    assert list(load("400,410,420\n" + body, "420", header=1).X.columns) == ["400", "410"]
    assert len(load("400,410,420\n" + body, 3, header=0).y) == 4


def test_a_slip_in_the_first_data_row_is_not_taken_for_units(load):
    with pytest.raises(InputError, match="row 2, column 'life'"):
        load("colour,life\ngreen,oops\nred,1.5\nred,2.5\nblue,3.5\n")


@pytest.mark.parametrize("first", ["P-1,low,high", "Al,ND,ND", "Al,unknown,not measured"])
def test_a_first_data_row_without_readings_is_not_taken_for_units(load, first):
    with pytest.raises(InputError, match="row 2, column 'life'"):
        load(f"name,mass,life\n{first}\nBo,1.5,2.5\nCy,2.5,3.5\nDi,3.5,4.5\n")


def test_bounds_in_the_first_data_row_are_not_units(load):
    with pytest.raises(InputError, match=r"row 2, column 'life': '<0\.2'"):
        load("mass,life\n<0.1,<0.2\n1.5,2.5\n2.5,3.5\n3.5,4.5\n")


def test_dashes_for_gaps_in_the_first_data_row_are_not_units(load):
    assert len(load("name,mass,size,life\nAl,-,-,short\nBo,1.5,2,long\nCy,2,3,long\n").y) == 3


def test_a_category_called_total_or_average_is_kept(load):
    rows = "".join(f"{kind},{i}.5\n" for i, kind in enumerate(["total", "partial"] * 6))
    assert len(load(f"kind,life\n{rows}total,3\n").y) == 13
    assert len(load(f"kind,life\n{rows}average,3\n").y) == 13


KINDS = "kind,life\n" + "".join(f"{'ab'[i % 2]},{i * i}\n" for i in range(12))


@pytest.mark.parametrize(
    "footer",
    [
        "Average,42",
        "Mean,42.2\nSD,41.1",
        "Minimum,0\n,\nMaximum,121",
        "Total,506\nStandard deviation,41",
    ],
)
def test_statistics_below_a_text_column_are_skipped(load, footer):
    assert list(load(f"{KINDS}{footer}\n").y) == [i * i for i in range(12)]


def test_a_row_that_may_be_a_summary_never_passes_in_silence(load):
    table = load(f"{KINDS}SD,7\nTotal,513\n")
    assert len(table.y) == 13
    assert "Row 14, 'SD', is read as data. Remove it if it is a summary." in table.notes
    with pytest.raises(InputError, match="row 2, column 'kind': 'Total'"):
        load(KINDS.replace("life\n", "life\nTotal,506\n"))


def test_a_row_without_a_label_is_data_whatever_its_numbers(load):
    table = load("n,life\n" + "".join(f"{2**i},{8 * 2**i}\n" for i in range(20)))
    assert list(table.y) == [8 * 2**i for i in range(20)]
    assert "Row 21 is read as data. Remove it if it is a total." in table.notes


@pytest.mark.parametrize("name", ["PAR1", "BZh9", "ARROW1", "%PDF", "[mm]", "<5", "PK"])
def test_a_header_may_start_like_another_format(load, name):
    assert list(load(CLEAN.replace("mass", name)).X) == [name, "colour"]


def test_times_of_day_are_not_taken_for_libsvm(load):
    assert list(load("5 10:30 1.5\n7 11:45 2.5\n9 12:00 4\n", 3).y) == [1.5, 2.5, 4]


@pytest.mark.parametrize(
    "address", ["12 High St\r\nLeeds, UK", "12, High St\nLeeds", "a\n\n1,2\nb"]
)
def test_a_quoted_cell_may_hold_line_breaks(load, address):
    table = load(f'address,life\n"{address}",0.9\nYork,1.5\n"{address}",2.5\n')
    assert list(table.y) == [0.9, 1.5, 2.5]
    assert table.X["address"][0] == " ".join(address.split())


def test_a_row_that_may_be_commented_out_is_mentioned(load):
    table = load(KINDS.replace("b,9", "#b,9"))
    assert len(table.y) == 12
    assert any(note.startswith("Read row 5 as data, in spite of") for note in table.notes)
    assert len(load(KINDS.replace("\na", "\n#a").replace("\nb", "\n#b")).notes) == 2


@pytest.mark.parametrize(
    ("lines", "target", "header"), [(8, "y", None), (8, 1, None), (8, 1, 9), (900, 1, 901)]
)
def test_a_table_below_a_preamble_of_prose_and_numbers(load, lines, target, header):
    prose = ["Data: 1 Response (y)", "9 Observations", "y = b1 * x", "b1 = 5 3 4.0E+00"] * lines
    body = "".join(f"  {i}.5E0  {i}\n" for i in range(9))
    table = load("\n".join([*prose[:lines], "Data:  y  x", body]), target, header=header)
    assert (table.y.name, list(table.X["x"])) == ("y", list(range(9)))


def test_an_archive_is_read_if_it_holds_one_table(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "\0")
    assert rows_of(load_training_table(tmp_path / "t.zip", "life")) == ROWS
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with tarfile.open(tmp_path / "t.tgz", "w:gz") as archive:
        archive.add(tmp_path / "t.csv", "t.csv")
    for name in ("t.zip", "t.tgz"):
        with pytest.raises(InputError, match="Unpack it first"):
            load_training_table(tmp_path / name, "life")


LONG = [f"{i / 7!r},{10_000 + i},{'ab'[i % 2]},{i}.5" for i in range(1000)]
LATE_LINES = [
    "",
    ",,,",
    "# a, b, c, d",
    "#1.5,10000,a,2",
    "x,code,kind,life",
    '1,10000,"a,\nb",2',
    '1,10000,"a, ""b""",2',
    '1,10000,5" pipe,2',
    '1, 10000, "a, b", 2',
    "-,10000,NA,2",
    "#DIV/0!,10000,a,2",
    "1,01234,a,2",
    "oops,10000,a,2",
    "inf,10000,a,2",
    '"1,5",10000,a,2',
    "1,10000,2",
    "1,10000,a,2,3",
    '1,10000,"a,2',
]


@pytest.mark.parametrize("line", LATE_LINES)
def test_a_late_line_is_read_alike_in_chunks_and_row_by_row(load, monkeypatch, line):
    content = "\n".join(["x,code,kind,life", *LONG[:600], line, *LONG[600:], *[",,,"] * 400])
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 300)
    add_chunk, counts, outcomes = delimited.CleanCsv.add_chunk, [], []
    for way in (lambda *a: counts.append(add_chunk(*a)) or counts[-1], lambda *_: 0):
        monkeypatch.setattr(delimited.CleanCsv, "add_chunk", way)
        try:
            table = load(content)
            outcomes.append((table.X.to_csv(), list(table.y), list(table.rows), table.notes))
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
    assert sum(counts) > 300
    assert isinstance(outcomes[0], tuple) or "row 602" in outcomes[0]


def test_what_only_late_rows_show_still_counts(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["x,code,kind,life", *LONG, "0.1,01234,a,1"]))
    with pytest.warns(UserWarning, match="'01234' looks like a code"):
        frame = read_table(path)
    assert frame["code"].iloc[-1] == "01234"
    np.testing.assert_array_equal(frame["x"][:-1], np.arange(1000) / 7)
    path.write_text("\n".join(["x;y", *(f"{i};{i}" for i in range(300)), "1.200;1"]))
    with pytest.raises(InputError, match=r"could be 1\.2 or 1200\. Pass decimal=','"):
        read_table(path)


def test_read_table_gives_every_column_or_what_a_fit_takes(tmp_path):
    path = tmp_path / "t.csv"
    rows = [f"{i};0{i};2024-01-0{i};{i},5;{'aAb'[i % 3]};{i * i}" for i in range(1, 7)]
    path.write_text("\n".join(["Title", "id;zip;day;y;kind;x", *rows]))
    with pytest.warns(UserWarning, match=r"Skipped row 1.*\(see decimal=\.\.\.\)"):
        frame = read_table(path, drop="x")
    assert list(frame) == ["id", "zip", "day", "y", "kind"]
    assert frame.iloc[2].tolist() == [3, "03", "2024-01-03", 3.5, "A"]
    with pytest.warns(UserWarning, match="Left out 'id'"):
        frame = read_table(path, "Y", drop=[2], text=["kind"])
    assert frame.iloc[2].to_dict() == {"kind": "a", "x": 9, "y": 3.5}
    path.write_text(CLEAN)
    with warnings.catch_warnings(action="error"):
        assert read_table(path).to_numpy().tolist() == ROWS


def test_arff_escapes_are_those_of_weka(load):
    rows = "'\\101\\%',1\n'a\\u001Eb',2\n"
    table = load(f"@relation r\n@attribute k string\n@attribute life real\n@data\n{rows}")
    assert list(table.X["k"]) == ["A%", "a b"]  # a record separator is white space


def test_a_pipe_can_be_read():
    reading, writing = os.pipe()
    os.write(writing, CLEAN.encode())
    os.close(writing)
    assert rows_of(load_training_table(f"/dev/fd/{reading}", "life")) == ROWS
    os.close(reading)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, writer):
    path = tmp_path / ("t.xlsx" if writer == "to_excel" else "t")
    getattr(pd.DataFrame(ROWS, columns=NAMES), writer)(path, index=False)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="Too many"):
        load_training_table(path, "life")


def test_too_many_lines_are_refused_before_they_are_parsed(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    assert rows_of(load("Title\n" + CLEAN)) == ROWS
    with pytest.raises(InputError, match="Too many rows"):
        load("Title\n" + CLEAN + "a,ragged,row,too")


def test_an_endless_line_is_refused(load):
    with pytest.raises(InputError, match="has a line of more than"):
        load("1," * limits.MAX_LINE_CHARACTERS)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_UNPACKED_BYTES"])
def test_a_compressed_file_is_refused_before_its_end(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match="Too many"):
        load(gzip.compress((CLEAN + BODY * 50_000).encode(), 1)[:-9])


@given(
    st.lists(
        st.sampled_from([*',,;\t\n\n\n "#-.%\0', "1", "23", "a", "life", "Total"]), max_size=60
    )
)
def test_any_text_gives_a_table_or_our_own_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        table = load_training_table(path, "last")
    except InputError:
        return
    assert len(table.X) == len(table.y) > 0
