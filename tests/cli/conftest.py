import shlex
from copy import deepcopy
from pathlib import Path

import pytest

from pspunn.cli.app import run_command
from pspunn.evaluation.recipe import Recipe

FITTED = {}


@pytest.fixture
def remembered_fits(monkeypatch):
    """Search only once for each recipe and table. A later fit repeats no warning."""
    fit = Recipe.fit

    def remembered(recipe, table, progress=None):
        key = repr(recipe), *(part.to_csv() for part in (table.X, table.y, *table.roles.values()))
        if key not in FITTED:
            FITTED[key] = fit(recipe, table, progress)
        return deepcopy(FITTED[key])

    monkeypatch.setattr(Recipe, "fit", remembered)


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
