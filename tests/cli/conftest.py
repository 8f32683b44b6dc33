import shlex
from pathlib import Path

import pytest

from pspunn.cli.app import run_command


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, with `data` as t.csv, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line, data=None, status=0):
        if data is not None:
            data = data if isinstance(data, str) else data.to_csv(index=False)
            Path("t.csv").write_text(data, encoding="utf-8")
        found = run_command(shlex.split(line))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return command
