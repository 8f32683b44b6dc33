"""Run the README's commands, and put their output and their picture into it."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def _rerun(session: str, folder: str) -> str:
    steps = []
    for command in re.findall(r"^\$ (.+)", session, re.M):
        arguments = [sys.executable, "-m", *shlex.split(command)]
        steps.append(f"$ {command}\n{subprocess.check_output(arguments, cwd=folder, text=True)}")
    return "".join(steps)


def main() -> None:
    """Rewrite README.md and examples/friction.png."""
    readme = ROOT / "README.md"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        text = re.sub(
            r"(?s)(?<=```console\n).*?(?=```)",
            lambda session: _rerun(session[0], folder),
            readme.read_text("utf-8"),
        )
        shutil.copy(Path(folder, "plots", "effects.png"), ROOT / "examples" / "friction.png")
    readme.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
