import errno
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pspunn.study import fingerprints
from pspunn.study.store import RunStore, TaskResult, locked_store

SPEC = """
datasets = [{ path = "d.csv", target = "y" }]
methods = [{ estimator = "mine.Mine", params = { strategy = "uniform" } }]
"""
MINE = """
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    def fit(self, X, y):
        from helper import SCALE
        return super().fit(X * SCALE, y)
"""
DATA = "x,y\n" + "".join(f"{i}.5,{'ab'[i % 2]}\n" for i in range(30))


@pytest.fixture(autouse=True)
def files(lab):
    lab.write("d.csv", DATA)
    lab.write("mine.py", MINE)
    lab.write("helper.py", "SCALE = 1")


def test_a_version_1_run_can_be_read_and_is_written_the_same(tmp_path):
    fixture = Path(__file__).with_name("version-1.run")
    outcome = RunStore(fixture.parent).load("version-1")
    assert outcome == TaskResult(
        {"train_score": 0.99, "test_score": 0.94, "fit_seconds": 0.25, "n_hidden": 3},
        {"iteration": [1, 2], "best_fitness": [0.75, 0.5]},
        ["slow"],
    )
    RunStore(tmp_path).save("version-1", outcome)
    assert (tmp_path / fixture.name).read_text() == fixture.read_text()


@pytest.mark.parametrize(
    ("name", "text", "refits"),
    [
        ("d.csv", DATA.replace("7.5", "7.6"), 3),
        ("d.csv", DATA.replace("7.5", "7.50"), 0),
        ("d.csv", DATA.replace("0.5,a\n1.5,b", "0.5,b\n1.5,a"), 3),
        ("mine.py", MINE.replace("X * SCALE", "X / SCALE"), 3),
        ("helper.py", "SCALE = 2", 3),
        ("unrelated.py", "SCALE = 2", 0),
        ("spec.toml", SPEC.replace("uniform", "prior"), 3),
        ("spec.toml", SPEC + "seed = 1", 3),
        ("spec.toml", SPEC + "folds = 4", 4),
        ("spec.toml", SPEC + 'title = "New"', 0),
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.slow
def test_a_result_is_reused_only_if_nothing_behind_it_changed(lab, name, text, refits):
    assert lab.run(SPEC) == 0
    lab.write(name, text)
    assert lab.command("run", "spec.toml", "--out", "out") == 0
    assert len(lab.tasks) == refits


def test_an_edit_to_a_package_above_an_imported_module_is_noticed(lab):
    lab.write("helper.py", "import kit.tool\nSCALE = 1")
    lab.write("kit/tool.py", "")
    for source in ("", "x = 1"):
        lab.write("kit/__init__.py", source)
        assert lab.run(SPEC) == 0
        assert len(lab.tasks) == 3


def test_an_edit_to_our_numerical_code_is_noticed(lab, monkeypatch):
    copy = lab.folder / "copy"
    shutil.copytree(fingerprints._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprints, "_PACKAGE", copy)
    monkeypatch.setattr(
        "pspunn.study.plan.own_fingerprint", fingerprints.own_fingerprint.__wrapped__
    )
    lab.run(SPEC)
    for edited, refits in {
        "optimizers/inertia.py": 3,
        "grouping.py": 3,
        "study/fitting.py": 3,
        "study/plan.py": 0,
    }.items():
        with (copy / edited).open("a") as stream:
            stream.write("changed = True\n")
        lab.run(SPEC)
        assert len(lab.tasks) == refits, edited


@pytest.mark.parametrize(
    "damage",
    [
        lambda text, other: text[:-20],
        lambda text, other: text.replace(b'"test_score":0', b'"test_score":1'),
        lambda text, other: text.replace(b"pspunn-run 1", b"pspunn-run 999"),
        lambda text, other: b"\xff\x00" * 50,
        lambda text, other: other,
    ],
)
def test_a_corrupt_run_is_named_and_computed_again(lab, damage):
    lab.run(SPEC)
    before = lab.numbers()
    first, second, _ = lab.stored()
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert lab.run(SPEC) == 0
    assert f"{first.name} is damaged" in lab.stderr
    assert len(lab.tasks) == 1
    pd.testing.assert_frame_equal(lab.numbers(), before)


def test_a_full_disk_loses_nothing(lab, monkeypatch):
    lab.run(SPEC)
    earlier = Path("out/runs.csv").read_bytes()

    def sync(descriptor):
        if len(lab.stored()) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert lab.run(SPEC + "repeats = 2") == 1
    assert "No space left" in lab.stderr
    assert "4 of 6 runs are stored" in lab.stderr
    assert Path("out/runs.csv").read_bytes() == earlier
    assert lab.run(SPEC + "repeats = 2") == 0
    assert len(lab.tasks) == 2


def test_a_folder_that_cannot_be_written_is_refused_before_any_fit(lab):
    assert lab.run(SPEC, out="helper.py/out") == 1
    assert "Cannot write to the folder helper.py/out" in lab.stderr
    assert not lab.tasks


@pytest.mark.parametrize("fault", [None, "ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def test_a_second_run_into_one_folder_is_refused_even_without_flock(lab, monkeypatch, fault):
    def refuse(*_):
        raise OSError(getattr(errno, fault), fault)

    if fault:
        monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with locked_store(Path("out")):
        assert lab.run(SPEC) == 1
        assert "Another run is writing to out" in lab.stderr
        assert Path(lab.stderr.rpartition("delete ")[2].removesuffix(".\n")).is_file()
    assert lab.run(SPEC) == 0


@pytest.mark.parametrize("name", ["runs.csv", "tables/d.csv"])
def test_an_input_file_is_never_overwritten(lab, name):
    path = lab.write(name, DATA)
    assert lab.run(SPEC.replace("d.csv", name), out=".") == 1
    assert "could overwrite" in lab.stderr
    assert path.read_text() == DATA
