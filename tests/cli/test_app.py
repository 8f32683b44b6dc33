import os
import subprocess
import sys
from pathlib import Path

import pytest

import pspunn
from pspunn.cli.app import run_command

MODEL = Path(__file__).parents[1] / "fixtures/version-1/ProductUnitRegressor.json"


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, check=False, **options
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fitt"], "'fitt'"),
        (["fit", "a.csv"], "--target"),
        (["fit", "a.csv", "--target", "y", "--seed", "x"], "--seed"),
        (["reproduce", "--job", "2"], "--jobs"),
    ],
)
def test_a_mistyped_command_gets_one_line(arguments, cause, capsys):
    assert run_command(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_version_and_help(capsys):
    assert run_command(["--version"]) == run_command([]) == 0
    output = capsys.readouterr().out
    assert output.startswith(f"pspunn {pspunn.__version__}\nUsage: pspunn")


def test_help_loads_no_heavy_library():
    imports = run_python("-X", "importtime", "-m", "pspunn", "--help", stdout=subprocess.PIPE)
    loaded = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "numba", "matplotlib", "pydantic"}


def test_a_closed_pipe_is_reported():
    reader, writer = os.pipe()
    os.close(reader)
    done = run_python("-m", "pspunn", "export", MODEL, "--format", "c", stdout=writer)
    os.close(writer)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "closed it early" in line


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_stdout_is_reported():
    with Path("/dev/full").open("w") as full:
        done = run_python("-m", "pspunn", "--version", stdout=full)
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
@pytest.mark.slow
def test_the_work_goes_on_when_messages_cannot_be_written(redirection):
    line = f'"$0" -m pspunn export "$1" --format excel {redirection}'  # which first says a line
    output = subprocess.check_output(["sh", "-c", line, sys.executable, MODEL], encoding="utf-8")
    assert output == pspunn.load_model(MODEL).formula("excel") + "\n"


@pytest.mark.slow
def test_importing_and_fitting_leave_no_trace(tmp_path):
    script = """
import logging, sys
from pspunn import *
for kind in PSPUNNClassifier, ProductUnitClassifier:
    kind().fit([[1], [2], [3], [4]], [0, 0, 1, 1])
assert not logging.root.handlers and logging.root.level == logging.WARNING
assert "matplotlib.pyplot" not in sys.modules
"""
    done = run_python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.iterdir())
