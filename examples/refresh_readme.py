"""Run the commands of the README and the tutorial, and put their output into those pages."""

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
    """Rewrite the pages that are named, or else both, and examples/enzyme.png."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        for page in (ROOT / name for name in sys.argv[1:] or ("README.md", "docs/tutorial.md")):
            text = re.sub(
                r"(?s)(?<=```console\n).*?(?=```)",
                lambda session: _rerun(session[0], folder),
                page.read_text("utf-8"),
            )
            page.write_text(text, "utf-8")
        if (picture := Path(folder, "plots", "effects.png")).exists():
            shutil.copy(picture, ROOT / "examples" / "enzyme.png")


if __name__ == "__main__":
    main()
