import importlib.metadata
import sys
import textwrap
from concurrent.futures import Future
from functools import cache

import pandas as pd
import pytest

from pspunn.cli.app import run_command
from pspunn.report.document import ReportTable
from pspunn.study.fitting import perform

_version = cache(importlib.metadata.version)  # which parses a long file at each call


class InlineWorkers:
    """One worker in the test's own process, which remembers its tasks."""

    def __init__(self):
        self.tasks = []

    def capacity(self):
        return 1

    def start(self, task):
        self.tasks.append(task)
        future = Future()
        future.set_result(perform(task.work, task.dataset and task.dataset.rows, {}))
        return future

    def describe(self):
        return {}

    def close(self):
        pass


class Lab:
    """A folder of user's files, and the command line run in it."""

    new_workers = InlineWorkers

    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        self._loaded = set(sys.modules)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def command(self, *arguments, inline=True, report=False):
        """Return the exit status. Sets `tasks`, `results`, `stdout` and `stderr`."""
        workers = InlineWorkers()
        self.forget_modules()
        with self._monkeypatch.context() as patch:
            if inline:
                patch.setattr("pspunn.runner.LocalWorkers", lambda *_: workers)
                patch.setattr("pspunn.study.fitting.threadpool_limits", int)  # it is 1 already
            if not report:
                patch.setattr("pspunn.runner.write_report", self._keep_results)
            status = run_command([str(argument) for argument in arguments])
        self.tasks = workers.tasks
        self.stdout, self.stderr = self._capsys.readouterr()
        return status

    def run(self, spec, *options, out="out", **how):
        return self.command("run", self.write("spec.toml", spec), "--out", out, *options, **how)

    def numbers(self, out="out"):
        """Return runs.csv without the times."""
        return pd.read_csv(self.folder / out / "runs.csv").drop(columns="fit_seconds")

    def stored(self, out="out"):
        return sorted((self.folder / out / ".runs").glob("*.run"))

    def forget_modules(self):
        for name in sys.modules.keys() - self._loaded:
            path = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            if path.startswith(str(self.folder)):
                del sys.modules[name]

    def _keep_results(self, results, folder):
        self.results = results
        return [ReportTable(name="runs", title="Runs", frame=results.runs[["method"]])]


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(importlib.metadata, "version", _version)
    lab = Lab(tmp_path, monkeypatch, capsys)
    yield lab
    lab.forget_modules()
