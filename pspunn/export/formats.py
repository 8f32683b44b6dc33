"""The export formats. A new format is one module and one entry here.

Its function turns a `ProductModel` into text. For a language that computes, subclass `Printer`, as
c.py does. For another way to write a formula for reading, subclass `Notation`, as plain.py does.
The command, ``formula()`` and the tests read this table.
"""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pspunn.errors import InputError, suggestion

if TYPE_CHECKING:
    from pspunn.model.fitted import Label, ProductModel

# Import paths, so that the command line can list the formats without loading NumPy.
FORMATS = {
    "text": "pspunn.export.plain:to_text",
    "latex": "pspunn.export.latex:to_latex",
    "python": "pspunn.export.python:to_python",
    "c": "pspunn.export.c:to_c",
    "sql": "pspunn.export.sql:to_sql",
    "excel": "pspunn.export.excel:to_excel",
}
FORMAT_OF_SUFFIX = {
    ".tex": "latex", ".py": "python", ".c": "c", ".h": "c", ".sql": "sql", ".xlsx": "excel",
}  # fmt: skip
_WITH_ONE_RESULT = ("sql", "excel")  # their functions also take the class whose probability to give
_FOR_READING = ("text", "latex")  # their functions can write the constants' names


def exporter(
    name: str, probability: "Label | None" = None, names: bool = False
) -> Callable[["ProductModel"], str]:
    """Return the function that writes a model in the format called `name`."""
    if name.casefold() not in FORMATS:
        meant = FORMAT_OF_SUFFIX.get("." + name.casefold().lstrip("."), name)
        raise InputError(f"There is no format {name!r}. {suggestion(meant, FORMATS)}")
    write = resolve_name(FORMATS[name.casefold()])
    if names:
        if name.casefold() not in _FOR_READING:
            raise InputError("Constants can be named only in the formats text and latex.")
        write = partial(write, names=True)
    if probability is None:
        return write
    if name.casefold() not in _WITH_ONE_RESULT:
        raise InputError(
            "One class's probability can be written only in the formats sql and excel."
        )
    return partial(write, probability=probability)
