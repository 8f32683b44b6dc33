"""Real worker processes: crashes, Ctrl-C, kill -9 and a Dask cluster on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from pspunn import InputError
from pspunn.evaluation.processes import LocalWorkers
from pspunn.study import cluster
from pspunn.study.fingerprints import check_fingerprint, own_fingerprint

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

SPEC = """
datasets = ["iris"]
methods = [
  { method = "pspunn", params = { max_iter = 2, max_hidden = 6, backend = "numpy" } },
  { method = "pso-fhmin", params = { max_iter = 2, backend = "numpy" } },
  { estimator = "mine.Mine", params = { strategy = "uniform" } },
]
"""
# The first fit to find the file "trap" notes its process, and then crashes or never ends.
MINE = """
import functools, os, time
import helpers.util
from sklearn.dummy import DummyClassifier

@functools.cache
def size():
    from helpers import late
    return helpers.util.SIZE + late.SIZE

class Mine(DummyClassifier):
    def fit(self, X, y):
        print("fitting")
        self.n_hidden_ = size()
        if os.path.exists({folder!r} + "/passed"):
            try:
                os.rename({folder!r} + "/trap", {folder!r} + f"/trapped-{{os.getpid()}}")
            except FileNotFoundError:
                pass
            else:
                {trap}
        open({folder!r} + "/passed", "w").close()
        return super().fit(X, y)
"""
NO_FLOCK = """
import errno, fcntl
from pspunn.cli.app import main

def refuse(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock = refuse
main()
"""


def set_trap(lab, trap="time.sleep(600)"):
    """Return the numbers of an unbroken run. The next run meets the trap."""
    lab.write("mine.py", MINE.format(folder=str(lab.folder), trap=trap))
    lab.write("helpers/util.py", "SIZE = 1")
    lab.write("helpers/late.py", "SIZE = 2")
    assert lab.run(SPEC, out="unbroken") == 0
    lab.write("trap", "")
    return lab.numbers("unbroken")


def eventually(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def trapped_process(lab):
    [marker] = eventually(lambda: list(lab.folder.glob("trapped-*")))
    return psutil.Process(int(marker.name.partition("-")[2]))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def launch():
    """Start Python modules, each in a session of its own, and end them after the test."""
    with ExitStack() as stack:
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, inherited)

        def start(*arguments, **options):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(command, start_new_session=True, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.mark.slow
def test_two_jobs_give_the_same_numbers_and_a_crash_costs_one_fit(lab):
    unbroken = set_trap(lab, "os.kill(os.getpid(), 9)")
    assert lab.run(SPEC, "--jobs", 2, inline=False) == 1
    assert "The worker died with SIGKILL" in lab.stderr
    runs = lab.numbers()
    sound = runs.pop("error").isna()
    assert sound.sum() == 8
    expected = unbroken[sound].drop(columns="error")
    pd.testing.assert_frame_equal(runs[sound], expected, check_dtype=False)


@pytest.mark.parametrize("stop", ["Ctrl-C", "kill", "kill -9"])
@pytest.mark.slow
def test_a_stopped_run_leaves_no_process_and_resumes(lab, launch, stop):
    unbroken = set_trap(lab)
    Path("passed").unlink()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    lab.write("no_flock.py", NO_FLOCK)
    program = "no_flock" if stop == "kill" else "pspunn"
    runner = launch(program, "run", "spec.toml", "--out", "out", "--jobs", 1, **pipes)
    trapped_process(lab)
    children = psutil.Process(runner.pid).children(recursive=True)
    if stop == "Ctrl-C":
        os.killpg(runner.pid, signal.SIGINT)  # as a terminal sends it
    elif stop == "kill":
        assert Path("out/.runs/lock.held").exists()
        runner.terminate()
    else:
        runner.kill()
    stdout, stderr = runner.communicate(timeout=240)
    eventually(lambda: all(map(has_ended, children)))
    assert "fitting" in stderr
    assert not stdout
    assert "Traceback" not in stderr
    stored = len(lab.stored())
    assert 0 < stored < 9
    if stop == "kill":  # another host could not tell that the lock's owner has ended
        assert not Path("out/.runs/lock.held").exists()
    if stop != "kill -9":
        assert runner.returncode == (143 if stop == "kill" else 130)
        assert f"{stored} of 9 runs are stored" in stderr

    assert lab.run(SPEC) == 0
    assert len(lab.tasks) == 9 - stored
    pd.testing.assert_frame_equal(lab.numbers(), unbroken)


def test_mapping_keeps_the_order_and_a_death_is_one_line():
    with closing(LocalWorkers(2)) as workers:
        commands = [(f"sleep {0.3 * (n == 0)}; echo {n}",) for n in range(4)]
        assert list(workers.map(subprocess.getoutput, commands)) == ["0", "1", "2", "3"]
        with pytest.raises(ChildProcessError, match="SIGKILL"):
            list(workers.map(signal.raise_signal, [(signal.SIGKILL,)]))


@pytest.mark.slow
def test_a_stopped_fit_keeps_its_model_and_leaves_no_process(lab, launch):
    lab.write("t.csv", "x,y\n" + "".join(f"{x},{x % 2}\n" for x in range(400)))
    options = ["--target", "y", "--method", "pso-mlp", "--folds", 200, "--jobs", 2]
    fit = launch("pspunn", "fit", "t.csv", *options, stderr=subprocess.PIPE)
    family = psutil.Process(fit.pid).children

    def is_a_busy_worker(child):
        return "--process-name" in child.cmdline() and child.cpu_times().user > 0.3

    eventually(lambda: sum(map(is_a_busy_worker, family())) == 2)
    children = family()
    assert Path("model.json").exists()  # already, so that kill -9 would keep it too
    while fit.poll() is None:  # Ctrl-C is ignored for the instant in which a worker starts
        fit.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            fit.wait(10)
    eventually(lambda: all(map(has_ended, children)))
    assert "Traceback" not in fit.stderr.read()
    assert Path("model.json").exists()


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(
    lab, launch, tmp_path_factory, monkeypatch
):
    unbroken = set_trap(lab)
    elsewhere = tmp_path_factory.mktemp("cluster")  # mine.py cannot be imported from here
    quiet = {"cwd": elsewhere, "stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = elsewhere / "scheduler.json"
    launch(
        "distributed.cli.dask_scheduler", *local, "--port", 0, "--scheduler-file", contact, **quiet
    )
    eventually(lambda: contact.exists() and contact.read_text().rstrip().endswith("\n}"))
    address = json.loads(contact.read_text())["address"]

    messages, workers = [], []

    def start_workers_when_asked(message):
        messages.append(message)
        if "no workers yet" in message and not workers:
            options = [*local, "--no-nanny", "--nthreads", 1, "--local-directory", elsewhere]
            for _ in range(2):
                workers.append(launch("distributed.cli.dask_worker", address, *options, **quiet))

    monkeypatch.setattr("pspunn.cli.study.say", start_workers_when_asked)
    killer = threading.Thread(target=lambda: trapped_process(lab).kill(), daemon=True)
    killer.start()
    assert lab.run(SPEC, "--scheduler", address, inline=False) == 0
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    pd.testing.assert_frame_equal(lab.numbers(), unbroken)

    # The worker that is left has loaded the old file.
    lab.write("helpers/late.py", "SIZE = 20")
    assert lab.run(SPEC, "--scheduler", address, inline=False) == 0
    assert list(lab.numbers()["n_hidden"][-3:]) == [21] * 3

    with monkeypatch.context() as patch:
        patch.setattr(cluster, "sys", SimpleNamespace(version_info=(3, 99)))
        assert lab.run(SPEC, "--scheduler", address, out="other", inline=False) == 1
    assert f"runs Python 3.{sys.version_info.minor}, and this command 3.99." in lab.stderr

    monkeypatch.setattr(cluster, "own_fingerprint", lambda: {**own_fingerprint(), "numpy": "0.1"})
    assert lab.run(SPEC, "--scheduler", address, out="other", inline=False) == 1
    assert "A worker's copy of numpy differs" in lab.stderr
    assert not lab.stored("other")


def test_an_unreachable_scheduler_is_one_line(lab, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # our own port, on which nothing listens
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        text = 'datasets = ["iris"]\nmethods = ["pspunn"]'
        assert lab.run(text, "--scheduler", address, inline=False) == 1
    [line] = lab.stderr.splitlines()
    assert line.startswith(f"Error: Cannot reach a Dask scheduler at {address}")


def test_a_worker_refuses_an_outside_module_that_differs_or_is_missing():
    for name in ("sklearn.dummy", "no_such_module"):
        with pytest.raises(InputError, match=f"copy of {name} differs"):
            check_fingerprint({**own_fingerprint(), name: "1.0 abc"})


def test_the_slurm_script_ends_if_the_scheduler_does_not_start(lab):
    page = (Path(__file__).parents[3] / "docs/run-a-study.md").read_text("utf-8")
    script = page[page.index("#!/bin/bash") :].partition("```")[0]
    stand_ins = "".join(f"{name}() {{ return 1; }}\n" for name in ("dask", "srun", "python"))
    lab.write(".venv/bin/activate", stand_ins)
    ended = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (1, "The Dask scheduler did not start.\n")
