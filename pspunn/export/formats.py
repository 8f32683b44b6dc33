"""The export formats. A new format is one module and one entry here."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pspunn.errors import InputError, suggestion

if TYPE_CHECKING:
    from pspunn.model.fitted import ProductModel

# Import paths, so that the command line can list the formats without loading NumPy.
FORMATS = {
    "text": "pspunn.export.plain:to_text",
    "latex": "pspunn.export.latex:to_latex",
    "python": "pspunn.export.python:to_python",
    "c": "pspunn.export.c:to_c",
}
FORMAT_OF_SUFFIX = {".tex": "latex", ".py": "python", ".c": "c", ".h": "c"}


def exporter(name: str) -> Callable[["ProductModel"], str]:
    """Return the function that writes a model in the format called `name`."""
    if name.casefold() not in FORMATS:
        meant = FORMAT_OF_SUFFIX.get("." + name.casefold().lstrip("."), name)
        raise InputError(f"There is no format {name!r}. {suggestion(meant, FORMATS)}")
    return resolve_name(FORMATS[name.casefold()])
