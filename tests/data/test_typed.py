"""Sources that declare their types: Parquet, Arrow, other frames, ARFF and KEEL."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from pspunn import PSOMLPClassifier
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.errors import InputError
from pspunn.model.encoding import Encoding

ZONES, X, Y = [1, 2, 3] * 2, [1.125, 2.375, 3.5, 4, 5, 6], [1.5, 2, 4, 8, 9, 7]
DAYS = [date(2024, 1, day) for day in range(1, 7)]
ARROW = pa.table({"zone": pa.array(ZONES).dictionary_encode(), "day": DAYS, "x": X, "y": Y})
PANDAS = pd.DataFrame({"zone": pd.Categorical(ZONES), "day": pd.to_datetime(DAYS), "x": X, "y": Y})
POLARS = pl.DataFrame(
    {"zone": pl.Series(map(str, ZONES), dtype=pl.Categorical), "day": DAYS, "x": X, "y": Y}
)
DECIMALS = pa.array([Decimal(str(x)) for x in X])
WRITERS = {
    "pandas": PANDAS.to_parquet,
    "pandas, filtered": PANDAS.set_axis([7, 3, 9, 1, 20, 4]).to_parquet,
    "pandas, named index": PANDAS.set_axis(pd.Index([7, 3, 9, 1, 20, 4], name="run")).to_parquet,
    "pandas, feather": PANDAS.to_feather,
    "arrow": lambda path: pa.parquet.write_table(ARROW, path),
    "arrow, decimals": lambda path: pa.parquet.write_table(
        ARROW.set_column(2, "x", DECIMALS), path
    ),
    "polars": POLARS.write_parquet,
    "polars, ipc": POLARS.write_ipc,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_file_keeps_its_types_and_its_index_is_no_column(tmp_path, write):
    write(tmp_path / "t")
    options = ReadOptions(decimal=",")
    table = load_training_table(tmp_path / "t", "last", roles={"time": "day"}, options=options)
    assert table.X.to_dict("list") == {"zone": list("123123"), "x": X}
    assert list(table.y) == Y
    assert list(table.roles["time"].dt.date) == DAYS


def test_a_named_index_can_be_asked_for(tmp_path):
    WRITERS["pandas, named index"](tmp_path / "t")
    table = load_training_table(tmp_path / "t", "y", roles={"group": "run"})
    assert table.roles["group"][0] == "7"


@pytest.mark.parametrize("frame", [ARROW, POLARS, PANDAS], ids=["arrow", "polars", "pandas"])
def test_an_estimator_believes_any_frames_types(frame):
    def only(*names):
        return frame[list(names)] if frame is PANDAS else frame.select(list(names))

    model, y = PSOMLPClassifier(max_iter=1, random_state=0), [0, 1] * 3
    probabilities = model.fit(only("zone", "day", "x"), y).predict_proba(only("zone", "day", "x"))
    same = PANDAS[["zone", "x"]].assign(day=range(6))[["zone", "day", "x"]]
    np.testing.assert_array_equal(probabilities, model.fit(same, y).predict_proba(same))


@pytest.fixture
def arff(tmp_path):
    def write_and_load(data, labels="no,yes", more="", target="y", **choices):
        (tmp_path / "t").write_text(
            f"@relation r\n@attribute x numeric % in mm\n@attribute kind {{{labels}}}\n"
            f"@attribute y real\n{more}@data\n{data}\n"
        )
        return load_training_table(tmp_path / "t", target, **choices)

    return write_and_load


@pytest.mark.parametrize(
    ("line", "x", "kind"),
    [
        ("1.125,no,3 % checked, twice", 1.125, "no"),
        ("1,\t'no',3", 1, "no"),
        ("1\tno  3", 1, "no"),
        ("1,'?',3", 1, "?"),
        ("?,?,3", None, None),
        (r"1,'a\tb',3", 1, "a b"),
        (r"""1,"it's 5%, \"{so}\"",3""", 1, """it's 5%, "{so}\""""),
        ("1,no,3, {5}", 1, "no"),
        ("{0 1, 1 'yes', 2 3}", 1, "yes"),
        ("{2 3}", 0, "no"),
        ("{0 ?, 2 3}, {0.5}", None, "no"),
        ("1, dark blue, 3", 1, "dark blue"),
        ("<null>, 007, 3", None, "007"),
    ],
)
def test_arff_rows_are_read_as_weka_and_keel_do(arff, line, x, kind):
    table = arff(f"{line}\n% a remark\n2,yes,4", target="last")
    assert [None if pd.isna(cell) else cell for cell in table.X.iloc[0]] == [x, kind]
    assert list(table.y) == [3, 4]


def test_a_bare_label_may_hold_a_percent_sign_if_it_is_declared_so(arff):
    assert list(arff("1,5%,3\n2,9%,4", labels="5%, 9%").X["kind"]) == ["5%", "9%"]


def test_the_weights_of_arff_rows_are_offered(arff):
    data = "1,no,3,{5}\n2,yes,4"
    assert "(--weight uses them)" in " ".join(arff(data).notes)
    assert list(arff(data, roles={"weight": "row weight"}).roles["weight"]) == [5, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,no", "row 6 has 2 values"), ("{7 1}", "row 6: a faulty sparse"), ("a,no,3", "row 6, col")],
)
def test_a_faulty_arff_row_is_named(arff, line, message):
    with pytest.raises(InputError, match=message):
        arff(f"{line}\n2,yes,4")


def test_a_real_target_is_an_amount_however_few_its_values(arff):
    assert arff("1,no,1\n2,yes,2\n" * 5).task == "regression"


@pytest.mark.parametrize("roles", ["@inputs x, kind\n", "@outputs y, z\n", "@input x,kind\n"])
def test_keels_other_outputs_are_not_inputs(arff, roles):
    data, more = "1, no, 3, 9\n2, yes, 4, 12", f"@attribute z real [9, 12]\n{roles}"
    assert list(arff(data, more=more).X) == ["x", "kind"]
    assert list(arff(data, more=more, columns=["z"]).X) == ["z"]


def test_a_file_merges_spellings_that_a_frame_keeps_apart(tmp_path):
    frame = pd.DataFrame({"colour": ["red", "Red", "red", "blue"], "y": Y[:4]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    from_file = load_training_table(tmp_path / "t.csv", "y").X
    assert Encoding.fit(from_file, ["colour"]).columns[0].levels == ("blue", "red")
    assert Encoding.fit(frame, ["colour"]).columns[0].levels == ("Red", "blue", "red")
