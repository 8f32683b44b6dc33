import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pspunn import load_model
from pspunn.cli.app import run_command
from pspunn.export.formats import FORMATS

MODELS = Path(__file__).parents[1] / "fixtures" / "version-1"
MODEL = MODELS / "PSPUNNClassifier.json"


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_goes_to_stdout_or_a_file(name, capsys, tmp_path):
    expected = load_model(MODEL).formula(name) + "\n"
    assert run_command(["export", str(MODEL), "--format", name]) == 0
    printed, said = capsys.readouterr()
    assert printed == expected
    assert "'mass' in A, 'tilt (°)' in B" in said if name == "excel" else not said
    assert run_command(["export", str(MODEL), "--format", name, "--out", str(tmp_path / "f")]) == 0
    assert (tmp_path / "f").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("m.c", "c"),
        ("m.PY", "python"),
        ("m.txt", "text"),
        ("m.c --format latex", "latex"),
        ("m.sql", "sql"),
        ("m.md", "text"),
        ("m.html --format c", "c"),
    ],
)
def test_the_files_name_suggests_the_format(options, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_command(["export", str(MODEL), "--out", *options.split()]) == 0
    (written,) = tmp_path.iterdir()
    assert written.read_text(encoding="utf-8") == load_model(MODEL).formula(name) + "\n"


def test_the_output_is_utf_8_on_any_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert run_command(["export", str(MODEL)]) == 0
    assert "`tilt (°)`" in sys.stdout.buffer.getvalue().decode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([MODELS / "PSOMLPClassifier.json"], "has no product units"),
        ([MODELS / "CascadeCorrelationClassifier.json"], "has no product units"),
        ([MODELS / "expected.json"], "not a pspunn model file"),
        ([MODELS / "absent.json"], "absent.json"),
        ([MODEL, "--format", "txt"], "Did you mean 'text'"),
        ([MODEL, "--format", "tex"], "Did you mean 'latex'"),
        ([MODEL, "--format", ".py"], "Did you mean 'python'"),
        ([MODEL, "--format", "xlsx"], "Did you mean 'excel'"),
        ([MODEL, "--probability", "x"], "only in the formats sql and excel"),
        ([MODEL, "--format", "sql", "--probability", "x"], "no class 'x'"),
        ([MODELS / "with-unit.json", "--format", "sql", "--probability", "x"], "predicts a number"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_output_alone(arguments, message, capsys, tmp_path):
    (tmp_path / "kept").write_text("earlier")
    assert run_command(["export", *map(str, arguments), "--out", str(tmp_path / "kept")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "kept").read_text() == "earlier"


@pytest.mark.parametrize(
    "options", ["m.xls", "m.ODS --format excel", "m.pdf", "m.db --format sql", "m.xlsx --format c"]
)
def test_an_ending_that_promises_another_kind_of_file_is_refused(
    options, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert run_command(["export", str(MODEL), "--out", *options.split()]) == 1
    assert "Cannot write m." in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["m.html", "m.JSON", "m.js"])
def test_another_text_ending_gets_plain_text_and_a_warning(name, capsys, tmp_path):
    assert run_command(["export", str(MODEL), "--out", str(tmp_path / name)]) == 0
    assert "as plain text" in capsys.readouterr().err
    assert (tmp_path / name).read_text(encoding="utf-8") == load_model(MODEL).formula() + "\n"


def test_the_model_file_is_never_overwritten(tmp_path):
    path = shutil.copy(MODEL, tmp_path)
    assert run_command(["export", path, "--out", path]) == 1
    assert Path(path).read_bytes() == MODEL.read_bytes()


def test_predict_and_export_import_no_slow_library(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures" / "version-1"
    rows = json.loads((fixtures / "expected.json").read_text(encoding="utf-8"))["rows"]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    commands = [
        ["predict", str(path), str(tmp_path / "rows.csv")]
        for path in fixtures.glob("*Classifier.json")
    ] + [["export", str(fixtures / "ProductUnitRegressor.json"), "--format", f] for f in FORMATS]
    regressor = str(fixtures / "ProductUnitRegressor.json")
    commands.append(["predict", regressor, str(tmp_path / "rows.csv"), "--interval", "0.9"])
    script = (
        "import sys; from pspunn.cli.app import run_command\n"
        f"assert not any(map(run_command, {commands!r}))\n"
        "sys.exit(' '.join({'sklearn', 'scipy', 'numba', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
