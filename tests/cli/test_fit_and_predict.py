import csv
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pspunn import ProductUnitRegressor, load_model, save_model
from pspunn.methods import METHODS

EXAMPLES = Path(__file__).parents[2] / "examples"
LAW = "a,b,y\n" + "".join(
    f"{a},{b},{3 * a**2 / b}\n" for a in range(10, 21, 2) for b in (1, 2, 4, 5)
)
remembered = pytest.mark.usefixtures("remembered_fits")


def two_classes(first, second):
    return "x,y\n" + "".join(f"{x},{first if x < 9 else second}\n" for x in range(2, 16))


def records(printed):
    return list(csv.reader(io.StringIO(printed.out)))


@remembered
def test_from_file_to_formula_to_predictions(run):
    fitted = run("fit t.csv --target Y --folds 2 --jobs 1 --plots plots", LAW)
    assert "Read 24 rows from t.csv, with 2 number columns ('a', 'b')." in fitted.err
    assert "Task: regression" in fitted.err
    assert fitted.out.startswith(load_model("model.json").formula())
    assert "Always the mean" in fitted.out
    assert "saved" in fitted.out
    names = {path.name for path in Path("plots").iterdir()}
    assert names == {"front.png", "residuals.png", "exponents.png", "effects.png"}

    header, *rows = records(run("predict model.json t.csv", "note,B,a\nx,2,12\nz,4,14\n"))
    assert header == ["prediction"]
    np.testing.assert_allclose(np.array(rows, float).ravel(), [216, 147], rtol=1e-3)


def test_a_run_repeats_and_a_messy_file_gives_the_same_model(run):
    first = run("fit t.csv --target y --folds 0 --out 1.json", LAW).out
    messy = "\ufeffOur results\r\n\r\n" + LAW.replace(",", ";").replace(".", ",")
    assert run("fit t.csv --target y --folds 0 --out 2.json", messy).out == first
    assert Path("1.json").read_bytes() == Path("2.json").read_bytes()


@remembered
def test_a_base_that_is_not_positive_gives_a_warning_and_a_finite_number(run):
    run("fit t.csv --target y --folds 0", LAW)
    printed = run("predict model.json t.csv", "a,b\n0,1\n-5,1\n")
    assert np.isfinite(np.array(records(printed)[1:], float)).all()
    assert printed.err.count("Warning: Values far outside") == 1


def test_tiny_values_are_learned_and_a_constant_is_ignored(run):
    data = "x,c,y\n" + "".join(f"{x}e-19,5,{2.5 * x}\n" for x in range(1, 13))
    run("fit t.csv --target y --folds 0", data)
    rows = records(run("predict model.json t.csv", "x,c\n2.5e-19,99\n"))
    assert float(rows[1][0]) == pytest.approx(6.25)


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (("no", "yes"), None),
        (("3", "10"), None),
        (("-1", "1.50"), None),
        (("01", "02"), None),
        (("None", "größer"), None),
        (("=1+1", "@sum"), ("'=1+1", "'@sum")),
    ],
)
def test_labels_come_back_as_written(run, labels, written):
    run("fit t.csv --target y --folds 0 --max-hidden 1", two_classes(*labels))
    header, low, high = records(run("predict model.json t.csv", "x\n2\n15\n"))
    assert (low[0], high[0]) == (written or labels)
    assert header == ["prediction", *(f"probability_{label}" for label in sorted(labels))]
    assert float(low[header.index(f"probability_{labels[0]}")]) > 0.5


def test_a_rare_class_is_a_warning(run):
    data = "x,y\n1.5,0\n2,0\n3,0\n4,1\n5,1\n6,1\n7,2\n"
    printed = run("fit t.csv --target y --folds 3 --jobs 1 --max-hidden 1", data)
    assert "Warning: Class '2' has fewer rows than the 3 folds" in printed.err
    assert "3-fold" in printed.out


def test_an_unseen_category_warns_once(run):
    data = "c,y\n" + "red,a\nblue,b\nred,a\n" * 4
    run("fit t.csv --target y --folds 0 --max-hidden 1", data)
    printed = run("predict model.json t.csv", "c\nBLUE\ngreen\n")
    assert [row[0] for row in records(printed)[1:]] == ["b", "a"]
    assert printed.err.count("unseen in training ('green')") == 1


def test_a_point_of_the_front_can_be_kept(run):
    run("fit t.csv --target y --folds 0 --point 0", LAW)
    assert load_model("model.json").front_["selected"].idxmax() == 0
    assert "points run from 0" in run("fit t.csv --target y --point 99", status=1).err


def test_the_size_can_be_capped(run):
    run("fit t.csv --target y --folds 0 --max-exponents 1 --time-limit 60", LAW)
    assert np.count_nonzero(load_model("model.json").exponents_) == 1


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_and_predicts(run, method):
    run(f"fit t.csv --target y --method {method} --max-hidden 2 --folds 0", two_classes("a", "b"))
    model = load_model("model.json")
    assert METHODS[method].estimators["classification"].endswith(type(model).__name__)
    assert model.n_hidden_ <= 2
    rows = records(run("predict model.json t.csv", "x\n3\n14\n"))[1:]
    assert [row[0] for row in rows] == list(model.predict(pd.DataFrame({"x": [3, 14]})))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method psunn", "Did you mean 'pspunn'"),
        ("--method cascade", "cannot do regression"),
        ("--method cascade --task classification --point 1", "--point does not apply"),
        ("--method pspunn --task classification --time-limit 1", "--time-limit does not apply"),
        ("--method pspunn --task classification --weight a", "--weight does not apply"),
        ("--class-weight balanced", "--class-weight does not apply to regression"),
        ("--loss log", "Choose from 'auto', 'squared'"),
        ("--report r.pdf", "End it with .html"),
        ("--report m.html --out m.html", "cannot both be"),
        ("--jobs 0", "--jobs"),
        ("--folds 1", "--folds"),
        ("--time-limit nan", "--time-limit"),
        ("--drop y", "cannot be dropped"),
        ("--out t.csv", "would overwrite"),
        ("--out m.XLSX", "run: pspunn export model.json --out m.XLSX"),
        ("--out .", "is a folder"),
        ("--out nowhere/m.json", "does not exist"),
        ("--plots t.csv", "Cannot write t.csv"),
    ],
)
def test_a_mistake_gets_one_line_before_any_fit_and_damages_nothing(run, options, message):
    Path("old.json").write_text("old")
    printed = run(f"fit t.csv --target y --out old.json {options}", LAW, status=1)
    assert message in printed.err.splitlines()[-1]
    assert "Fitting" not in printed.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "t.csv": LAW,
        "old.json": "old",
    }


def test_the_default_name_never_replaces_another_programs_file(run):
    Path("model.json").write_text("{}")
    assert "--out" in run("fit t.csv --target y", LAW, status=1).err
    assert Path("model.json").read_text() == "{}"


@remembered
def test_the_model_is_saved_before_anything_is_printed(run, monkeypatch):
    class FullDisk(io.StringIO):
        def write(self, text):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(sys, "stdout", FullDisk())
    run("fit t.csv --target y --folds 0", LAW, status=1)
    assert load_model("model.json").n_features_in_ == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_refused_before_the_fit(run, monkeypatch):
    real = Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, mode="r", **how: (
            real(Path("/dev/full"), "wb") if mode == "xb" else real(path, mode, **how)
        ),
    )
    printed = run("fit t.csv --target y", LAW, status=1)
    assert printed.err == "Error: Cannot write model.json: No space left on device.\n"


@remembered
def test_a_plot_that_cannot_be_written_does_not_cost_the_scores(run):
    Path("plots/effects.png").mkdir(parents=True)
    printed = run("fit t.csv --target y --folds 2 --jobs 1 --plots plots", LAW, status=1)
    assert "Scores on unseen rows" in printed.out
    assert "effects.png is a folder" in printed.err


def test_predict_writes_a_file_whole_or_not_at_all(run):
    X = np.linspace(1, 2, 20).reshape(-1, 1)
    save_model(ProductUnitRegressor(random_state=0).fit(X, 2 * X.ravel()), "model.json")
    assert run("predict model.json t.csv --out p.csv", "1.5\n1.25\n").out == ""
    assert pd.read_csv("p.csv")["prediction"].tolist() == pytest.approx([3, 2.5], rel=1e-3)
    before = Path("p.csv").read_bytes()
    run("predict model.json t.csv --out p.csv", "1.5\noops\n", status=1)
    assert Path("p.csv").read_bytes() == before
    for kept in ("t.csv", "model.json"):
        assert "would overwrite" in run(f"predict model.json t.csv --out {kept}", status=1).err


def test_the_example_gives_back_its_law(run):
    run("fit t.csv --target deflection --folds 0", (EXAMPLES / "beams.csv").read_text())
    new = pd.read_csv(EXAMPLES / "new-beams.csv")
    modulus = new["material"].map({"aluminium": 70, "steel": 200})
    law = 4e6 * new["load"] * new["length"] ** 3 / (modulus * new["width"] * new["height"] ** 3)
    rows = records(run("predict model.json t.csv", (EXAMPLES / "new-beams.csv").read_text()))
    np.testing.assert_allclose(np.array(rows[1:], float).ravel(), law, rtol=0.03)


def speeds(unit):
    return "v,y\n" + "".join(f"{v}{unit},{3 * v**2}\n" for v in range(2, 22))


@remembered
@pytest.mark.parametrize(("fitted", "given"), [("m/s", "kg"), ("€", "$"), ("%", "kg")])
def test_predict_refuses_a_unit_that_it_cannot_convert(run, fitted, given):
    run("fit t.csv --target y --folds 0", speeds(f" {fitted}"))
    (_, (prediction,)) = records(run("predict model.json t.csv", f"v\n10 {fitted}\n"))
    assert float(prediction) == pytest.approx(300, rel=1e-3)
    refusal = run("predict model.json t.csv", f"v\n10 {given}\n", status=1).err
    assert f"is in {given!r}, but the model was fitted on {fitted!r}" in refusal


@remembered
def test_predict_takes_plain_numbers_to_be_in_the_unit_of_the_fit(run):
    run("fit t.csv --target y --folds 0", speeds(" m/s"))
    (_, (prediction,)) = records(run("predict model.json t.csv", "v\n10\n"))
    assert float(prediction) == pytest.approx(300, rel=1e-3)


@remembered
def test_predict_points_out_a_unit_that_the_fit_lacked(run):
    run("fit t.csv --target y --folds 0", speeds(""))
    assert "Check that it was fitted on 'lb'" in run("predict model.json t.csv", "v\n9 lb\n").err


def test_predict_says_when_it_respells_a_category(run):
    run("fit t.csv --target y --folds 0", "road,y\n" + "wet,1.5\ndry,2.5\n" * 10)
    printed = run("predict model.json t.csv", "road\nWet\nwet\n")
    assert "read 'Wet' as 'wet'" in printed.err
    assert records(printed)[1] == records(printed)[2]


def test_a_version_1_file_keeps_its_unit(run):
    fixture = Path(__file__).parents[1] / "fixtures" / "version-1" / "with-unit.json"
    save_model(load_model(fixture), "model.json")
    (_, (prediction,)) = records(run("predict model.json t.csv", "v\n10 m/s\n"))
    assert float(prediction) == pytest.approx(300, rel=1e-3)
    (_, (converted,)) = records(run("predict model.json t.csv", "v\n36 km/h\n"))
    assert float(converted) == pytest.approx(float(prediction))
