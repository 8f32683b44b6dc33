"""Weka's ARFF format, and KEEL's dialect of it.

SciPy's reader takes neither KEEL's ranges nor string attributes nor sparse rows, and its errors
name no row.
"""

import re
from array import array

import numpy as np
import pandas as pd

from pspunn.data.delimited import CleanCsv, Lines
from pspunn.data.header import HEAD_ROWS
from pspunn.data.table import Declared, RawColumn, RawTable, ReadOptions, check_size
from pspunn.errors import InputError, Message, Option
from pspunn.text import clean, counted, shown

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
# KEEL separates by commas alone, so that a bare label may hold a space or a percent sign.
_KEEL_TOKEN = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,")
# Weka writes \u001E for that one character, and reads octal codes as Java's tokenizer does.
_ESCAPE = re.compile(r"\\(?:(u001E)|([0-3][0-7]{2}|[0-7]{1,2})|(.))")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\n"}
_TYPES: dict[str, Declared] = {
    "{": "category",
    "string": "category",
    "numeric": "real",
    "real": "real",
    "integer": "integer",
    "date": "date",
}


def arff_table(lines: Lines, options: ReadOptions) -> RawTable:
    """Read the declarations, and the rows that follow them."""
    columns, zeros, is_bare = _declarations(lines)
    lines.read_all(width := len(columns), lines.number)
    store, numbers, sample = CleanCsv(width + 1), array("q"), list[list[str]]()
    is_weighted = False
    for line in (line for line in lines if not options.skips(lines.number)):
        if not (tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]):
            continue
        weight = ""
        if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
            *tokens, _, weight, _ = tokens
        if tokens[0] == "{":  # a sparse row: pairs of an index and a value
            given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
            is_valid = len(tokens) == 2 * len(given) + 2 and tokens[-1] == "}"
            tokens = [given.pop(str(index), zero) for index, zero in enumerate(zeros)]
            if given or not is_valid:
                raise InputError(f"{lines.source}, row {lines.number}: a faulty sparse row.")
        elif (is_bare or len(tokens) != width) and not weight:
            between_commas = _KEEL_TOKEN.findall(line.strip().removesuffix(",") + ",")
            tokens = between_commas if len(between_commas) == width else tokens
        if len(tokens) != width:
            raise InputError(
                f"{lines.source}, row {lines.number} has {counted(len(tokens), 'value')}, but the "
                f"file declares {counted(width, 'attribute')}."
            )
        store.add([cells := [*map(_value, tokens), weight or "1"]])
        is_weighted |= bool(weight)
        sample += [cells] * (len(sample) < HEAD_ROWS)
        numbers.append(lines.number)
    *cells_of, weights = store.cells(sample, ".")
    for column, own in zip(columns, cells_of, strict=True):
        column.cells = own
    if is_weighted:
        advice = Message("the weights of the rows (", Option("weight"), " uses them)")
        columns.append(RawColumn("row weight", weights, "real", advice, has_position=False))
    rows = np.array(numbers, np.intp)
    table = RawTable(lines.source, columns, rows, decimal=".", reread=store.texts)
    table.restore_text(column for column in columns if column.declared in ("category", "date"))
    return table


def _declarations(lines: Lines) -> tuple[list[RawColumn], list[str], bool]:
    """Return the columns, their values where a sparse row has none, and if labels are KEEL's."""
    columns, zeros, is_bare = list[RawColumn](), [], False
    roles: dict[str, list[str]] = {}
    for line in map(str.strip, lines):
        if line.lower().startswith("@data"):
            break
        if found := re.match(r"(?i)@(input|output)s?\s(.*)", line):
            roles[found[1].lower()] = [
                clean(_value(n)) for n in _KEEL_TOKEN.findall(found[2] + ",")
            ]
        elif line.lower().startswith("@attribute"):
            if not (found := _ATTRIBUTE.fullmatch(line)) or found[2].lower() not in _TYPES:
                place = f"{lines.source}, row {lines.number}"
                raise InputError(f"{place}: cannot read the declaration {shown(line)}.")
            declared = _TYPES[found[2].lower()]
            columns.append(RawColumn(clean(_value(found[1])), pd.Series(), declared))
            check_size(0, len(columns))
            labels = _TOKEN.findall(found[3]) if found[2] == "{" else []
            is_bare |= found[2] == "{" and "}" not in labels
            zeros.append(labels[0] if labels else "0" if declared in ("real", "integer") else "?")
    else:
        raise InputError(f"{lines.source} starts as an ARFF file, but has no @data line.")
    if not columns:
        raise InputError(f"{lines.source} starts as an ARFF file, but has no @attribute line.")
    names = {column.written_name for column in columns}
    # A misspelt name in the list must not cost an input.
    inputs = set(roles["input"]) if "input" in roles and names >= set(roles["input"]) else names
    for column in columns:
        if column.written_name not in inputs.difference(roles.get("output", ())):
            column.aside = "not among the file's inputs"
    return columns, zeros, is_bare


def _unescaped(found: re.Match[str]) -> str:
    separator, octal, letter = found.groups()
    return "\x1e" if separator else chr(int(octal, 8)) if octal else _ESCAPES.get(letter, letter)


def _value(token: str) -> str:
    """Return what a token stands for. Only a bare question mark is a gap."""
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return _ESCAPE.sub(_unescaped, token[1:-1])
    return "" if token in ("?", "<null>") else token
