"""Users' names and labels: matching them, quoting them, and keeping them text in any format."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
# Full-width forms, and the minus signs and apostrophe of typeset text.
TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019", "--'"
)
_LONGEST_SHOWN = 50


def clean(text: str) -> str:
    """Drop spaces around `text`, and make those inside it, and its accents, uniform."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def match_key(text: str) -> str:
    """Return what is left of a name or a label without its case, spaces and final full stop."""
    key = clean(text).translate(TO_ASCII).casefold()
    if re.fullmatch(r"[+-]?\d+\.\d*", key):
        return key.rstrip("0").removesuffix(".")
    return key.replace(" ", "").removesuffix(".")


def natural_key(text: str) -> str:
    """Return a key that sorts ``run 2`` before ``run 10``."""
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), text)


def shown(text: str) -> str:
    """Quote a user's text for a message."""
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def listed(items: Iterable[object], most: int = 5) -> str:
    """Join the first few `items` for a message, and count the rest."""
    texts = [shown(item) if isinstance(item, str) else str(item) for item in items]
    if len(texts) <= most + 1:
        return ", ".join(texts)
    return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Return, for example, ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def row_list(rows: Iterable[int]) -> str:
    """Return, for example, ``row 3`` or ``rows 3, 8``."""
    numbers = list(rows)
    return f"row{'' if len(numbers) == 1 else 's'} {listed(numbers)}"


def one_line(text: str) -> str:
    """Replace line breaks and other control characters by spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def markdown(text: str) -> str:
    """Escape `text` for a Markdown paragraph, heading or table cell."""
    # An underscore inside a word is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def latex(text: str) -> str:
    """Escape `text` for LaTeX's text mode."""
    return one_line(text).translate(_LATEX)


def plot_label(text: str) -> str:
    """Escape `text` so that matplotlib does not read it as mathematics."""
    return one_line(text).replace("$", r"\$")


def spreadsheet_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. Plain numbers are kept."""
    runs = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    harmless = text in ("+", "-") or _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if runs and not harmless else text


def file_stem(text: str) -> str:
    """Return a portable file name for `text`. Different texts get different names."""
    stem = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")[:60]
    if stem and stem == text:
        return stem
    return f"{stem or 'name'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
