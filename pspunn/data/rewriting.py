"""How a column's text becomes its numbers, in steps so simple that every export can take them."""

import math
import re
from collections.abc import Mapping
from itertools import islice

from pspunn.model.encoding import Written

_CELLS_CHECKED, _MOST_SPELLINGS = 2000, 30
_SPACES = ((" ", ""), ("\N{NO-BREAK SPACE}", ""), ("\N{NARROW NO-BREAK SPACE}", ""))
_SIGNS = (("(", "-"), (")", ""), ("\N{MINUS SIGN}", "-"), ("\N{EN DASH}", "-"), ("D", "e"))


def record_rewriting(
    written: Written, usual: Mapping[str, float], special: Mapping[str, float], mark: str
) -> None:
    """Note replacements that turn each cell's text into its value, and the cells that they miss.

    `special` has the gaps and the values beyond a limit, and `mark` is the decimal mark.
    """
    found = re.search(r"±|\+ ?/ ?-|\+-|(?<=\d)\(", "\n".join(usual))
    written.sigma_mark = found[0] if found else ""
    whole = "\n".join(_before(text, written.sigma_mark) for text in usual)
    unit = [(written.unit + "s", ""), (written.unit, "e-2" if written.unit == "%" else "")]
    marks = [("," if mark == "." else ".", ""), ("'", ""), (",", ".")]
    written.replacements = ()
    for old, new in [*_SPACES, *(unit if written.unit else ()), *marks, *_SIGNS]:
        if old in whole:
            written.replacements += ((old, new),)
            whole = whole.replace(old, new)
    missed = (
        (text.strip(" "), None if math.isnan(value) else float(value))
        for text, value in [*special.items(), *islice(usual.items(), _CELLS_CHECKED)]
        if text.strip(" ") and not math.isclose(_rewritten(text, written), value, rel_tol=1e-12)
    )
    written.spellings = dict(islice(missed, _MOST_SPELLINGS))


def _before(text: str, mark: str) -> str:
    return text.partition(mark)[0] if mark else text


def _rewritten(text: str, written: Written) -> float:
    text = _before(text, written.sigma_mark)
    for old, new in written.replacements:
        text = text.replace(old, new)
    try:
        return float(text)
    except ValueError:
        return math.nan
