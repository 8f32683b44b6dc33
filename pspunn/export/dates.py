"""Where the fields of a date stand in its text, for languages that have no ``strptime``."""

import re
from typing import NamedTuple

MONTHS = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"
FIELD_WIDTH = 40  # each separator becomes so many spaces, which puts each field in its own window

_SAME = {"y": "Y", "b": "m", "B": "m", "I": "H"}
_WIDTHS = {"Y": 4, "b": 3, "a": 3}


class DateLayout(NamedTuple):
    """How to split a date.

    Attributes
    ----------
    fields : str
        A letter for each field in order, such as ``dmYHM``.
    separators : list of str
        The signs and words between them, in capitals.
    widths : list of int
        For fields that touch, as in ``20240131``, the width of each piece of text before a cut.
    """

    fields: str
    separators: list[str]
    widths: list[int]


ISO = DateLayout("YmdHMSf", [*"-/.:,"], [])


def date_layout(form: str) -> DateLayout:
    """Return the layout of a ``strptime`` format. AM, PM and a time zone are no fields."""
    is_zone_inside = re.search("%[zZ].*%", form)  # such text then gives no number
    form = re.sub(" ?%[pzZ]", "", form)
    if not form or is_zone_inside:
        return ISO
    fields = "".join(_SAME.get(letter, letter) for letter in re.findall("%(.)", form))
    separators = sorted(set(re.findall(r"[^\W\d_]+|\S", re.sub("%.", " ", form).upper())))
    widths = [
        len(re.sub("%(.)", lambda field: "0" * _WIDTHS.get(field[1], 2), piece))
        for piece in re.split("(?<=%.)(?=%)", form)[:-1]
    ]
    return DateLayout(fields, separators, widths)
