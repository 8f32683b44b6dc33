"""Write reference.md from the docstrings of the public names."""

import inspect
import re
from pathlib import Path

import pspunn

PAGE = Path(__file__).with_name("reference.md")
_HEAD = """# Parameters and attributes

`python docs/write_reference.py` writes this page from the docstrings.
[The Python interface](python.md) says what to use when.
"""


def _table(section: str, text: str) -> str:
    """Return a numpydoc list of names as a table."""
    lines = [f"| {section} | Type | Meaning |", "|---|---|---|"]
    for heading, meaning in re.findall(r"^(\S.*)\n((?:(?: +.*)?\n)*)", text + "\n", re.M):
        name, _, kind = heading.partition(" : ")
        cells = (f"`{name}`", kind, meaning)
        lines.append(f"| {' | '.join(_in_markdown(cell) for cell in cells)} |")
    return "\n".join(lines)


def _in_markdown(text: str) -> str:
    return " ".join(text.split()).replace("``", "`").replace("|", "\\|")


def page() -> str:
    """Return the whole page."""
    parts = [_HEAD]
    for name in pspunn.__all__:
        introduction, *rest = re.split(
            r"\n(\w[\w ]*)\n-{3,}\n", inspect.getdoc(getattr(pspunn, name)) or ""
        )
        sections = dict(zip(rest[::2], rest[1::2], strict=True))
        parts += [f"## {name}\n", _in_markdown(introduction.split("\n\n")[0]) + "\n"]
        parts += [
            _table(title[:-1], sections[title]) + "\n"
            for title in ("Parameters", "Attributes")
            if title in sections
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
