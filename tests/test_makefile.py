import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("system", "folder", "other"), [("Windows_NT", "Scripts", "bin"), ("", "bin", "Scripts")]
)
def test_programs_are_looked_for_where_venv_puts_them(system, folder, other):
    command = ["make", "--dry-run", f"OS={system}", "VENV=absent", "reproduce", "test", "lint"]
    planned = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert f"absent/{folder}/pspunn reproduce" in planned
    assert f"absent/{other}" not in planned
