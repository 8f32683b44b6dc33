"""Text files with a separator between cells: CSV, TSV and space-separated.

The data rows are copied into a clean CSV in memory, which pandas parses. A chunk of lines in which
every row is plainly data is copied whole, and only the others are looked at row by row.
"""

import csv
import io
import re
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.data.header import HEAD_ROWS, Record, is_blank, is_comment
from pspunn.data.layout import Block, Layout
from pspunn.data.spelling import is_gap, is_value, marks_in, parse_number
from pspunn.data.table import RawColumn, RawTable, ReadOptions, Wanted, check_size
from pspunn.errors import InputError
from pspunn.model.missing_codes import USUAL_GAPS
from pspunn.text import clean

# In order of preference, each with a head start: text often holds spaces, and seldom a tab.
_SEPARATORS = {"\t": 0.3, ";": 0.0, "|": 0.0, ",": 0.0, " ": -0.2}
_NO_SEPARATOR = "\x1f"
_CELLS_SAMPLED = 40  # of each row
_LINES_SAMPLED = 1_000
_ROWS_SAMPLED = 30
_BEFORE_UNIT = re.compile(r"(?<=\w) (?=[(\[][^\d\s()\[\]]\S*[)\]])")
_LINES_SEARCHED = 10_000  # for the separator, past blank lines and comments
_LAST_LINES = 100
_TOP_BYTES = 500_000
_CHUNK_CHARACTERS = 1 << 16
_SURELY_TEXT = re.compile(r"(?i)(?!true$|false$|inf)([^\W\d]|\d+[-/:]\d)")
_FEW = 10
# pandas rounds some numbers wrongly before 3.1, which deprecates the cure.
_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACTLY = {} if _VERSION >= (3, 1) else {"float_precision": "round_trip"}


class Lines:
    """A text file's lines, read ahead in chunks of whole lines, and within the limits."""

    def __init__(self, text: TextIO, source: str, is_packed: bool, skipped: int) -> None:
        self.source, self._text, self._is_packed = source, text, is_packed
        self.chunks: deque[bytes] = deque()
        self.begun: deque[str] = deque()  # the lines before the chunks, at first the file's top
        self.number = self._n_read = self._size = 0
        while self._size < _TOP_BYTES and self._read_chunk():
            if self._n_read > skipped + HEAD_ROWS and self.chunks[-1][:1] not in b"%#":
                break
        self.begun.extend(io.StringIO(b"".join(self.chunks).decode().removeprefix("\ufeff")))
        self.chunks.clear()

    def __iter__(self) -> Iterator[str]:
        while self.begun or self.chunks or self._read_chunk():
            if not self.begun:
                self.begun.extend(io.StringIO(self.chunks.popleft().decode()))
            self.number += 1
            yield self.begun.popleft()

    def read_all(self, width: int, above: int) -> None:
        """Read to the end, which refuses too many rows far sooner than parsing them would."""
        check_size(self._n_read - above, width)
        while self._read_chunk():
            check_size(self._n_read - above, width)

    def regroup(self) -> None:
        """Make a chunk of the lines that are begun, and a short one of the file's last rows."""
        if self.begun:
            self.chunks.appendleft("".join(self.begun).encode())
            self.begun.clear()
        if len(self.chunks) > 1:
            end = self.chunks[-2] + self.chunks[-1]
            del self.chunks[-1], self.chunks[-1]
            lines = end.splitlines(keepends=True)
            cut = max(end.rstrip(b',;|" \t\n').count(b"\n") - _LAST_LINES, 0)
            self.chunks.extend(filter(None, (b"".join(lines[:cut]), b"".join(lines[cut:]))))

    def _read_chunk(self) -> bool:
        longest = limits.MAX_LINE_CHARACTERS
        text = self._text.read(_CHUNK_CHARACTERS) + self._text.readline(longest)
        if len(text) - text.rfind("\n", 0, -1) > longest + 1:
            raise InputError(f"{self.source} has a line of more than {longest:,} characters.")
        if "\0" in text and text.count("\0") > len(text) / 4 and not self._size:
            raise UnicodeError  # UTF-16 without its mark is valid UTF-8
        if text:
            chunk = text.encode().replace(b"\0", b"") + b"\n" * (text[-1] != "\n")
            self.chunks.append(chunk)
            self._n_read += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            self._size += len(text)
        limits.check_limit(
            self._size * self._is_packed, limits.MAX_UNPACKED_BYTES, "bytes unpacked"
        )
        return bool(text)


class CleanCsv:
    """Rows of equal length, kept as text for pandas to parse."""

    def __init__(self, width: int, separator: str = ",") -> None:
        self.width, self._bytes = width, io.BytesIO()
        self._is_spaced = separator == " "
        self._is_padded = False  # skipping spaces before cells makes pandas half as slow again
        self.separator = "\t" if self._is_spaced else separator if separator.isascii() else ","
        text = io.TextIOWrapper(self._bytes, "utf-8", newline="", write_through=True)
        self.add = csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows
        self.add([range(width)])
        self._content = bytes(range(256)).translate(None, f'{self.separator}"\n'.encode())

    def add_chunk(self, chunk: bytes, length: int, header_lines: list[bytes]) -> int:
        """Add a chunk and count its rows, if all have `length` cells and all are plainly data."""
        separator = self.separator.encode()
        if any(line[:1] in chunk and line in chunk for line in header_lines):
            return 0
        if self._is_spaced:
            chunk = _with_tabs(chunk)
        if length < self.width:
            chunk = chunk.replace(b"\n", separator * (self.width - length) + b"\n")
        elif length > self.width:
            chunk = chunk.replace(separator * (length - self.width) + b"\n", b"\n")
        marks = re.sub(rb'"[^"\n]*"', b"", chunk.translate(None, self._content).replace(b'""', b""))
        n_rows, empty = len(marks) // self.width, separator * (self.width - 1) + b"\n"
        if (
            marks != empty * n_rows
            or ((b"#" in chunk or b"/" in chunk) and re.search(rb'\n[ "]*(#|//)', b"\n" + chunk))
            or (self._is_spaced and b'"' in chunk)
            or chunk.startswith(empty)
            or b"\n" + empty in chunk
            or not chunk[chunk.rfind(b"\n", 0, -1) + 1 :].strip(separator + b'" \t\n')
        ):
            return 0
        self._bytes.write(chunk)
        if b" " in chunk and not self._is_padded:
            codes = np.frombuffer(chunk, np.uint8)
            before = codes[np.flatnonzero(codes == ord(" ")) - 1]  # a chunk ends in a line break
            self._is_padded = bool(((before == separator[0]) | (before == ord("\n"))).any())
        return n_rows

    def texts(self, indices: list[int]) -> pd.DataFrame:
        """Return the columns at `indices` as written."""
        return self._parse(usecols=indices, dtype=str)

    def cells(self, sample: list[list[str]], mark: str | None) -> list[pd.Series]:
        """Return each column as numbers if all its cells are plain ones, and else as text."""
        mark = mark or "\1"  # while it is in doubt, only whole numbers are plain
        plain = re.compile(rf"(?i)[+-]?(\d*[{mark}]\d*|0|[1-9]\d*)(e[+-]?\d+)?")
        tops = [
            {c for r in sample for c in r[i : i + 1] if not is_gap(c)} for i in range(self.width)
        ]
        numbers = {i for i, top in enumerate(tops) if top and all(map(plain.fullmatch, top))}
        whole = {i for i in numbers if "".join(tops[i]).isdecimal()}
        if len(labels := {i for i in whole if len(tops[i]) <= _FEW}) <= _FEW:
            numbers -= labels  # their text may be wanted, and a second pass costs more
        # pandas reads text faster if it is left to see that for itself.
        words = {i for i, top in enumerate(tops) if any(map(_SURELY_TEXT.match, top))}
        forced = dict.fromkeys(set(range(self.width)) - numbers - words, str)
        gaps = dict.fromkeys(numbers, USUAL_GAPS)
        columns = dict(self._parse(dtype=forced, na_values=gaps, decimal=mark, **_EXACTLY).items())
        odd = {i for i in numbers if columns[i].dtype.kind not in "if"}
        odd |= {i for i in words if pd.api.types.infer_dtype(columns[i]) != "string"}
        for index in (whole & numbers) - odd:
            # Among codes of one length, a shorter number may have lost its leading zero.
            length, *others = set(map(len, tops[index]))
            if not others and length > 1 and columns[index].min() < 10 ** min(length - 1, 18):
                odd.add(index)
        return list((columns | dict(self.texts(sorted(odd)).items() if odd else ())).values())

    def _parse(self, **how: Any) -> pd.DataFrame:
        self._bytes.seek(0)
        how |= {
            "keep_default_na": False,
            "skip_blank_lines": False,
            "skipinitialspace": self._is_padded,
        }
        how |= {"sep": self.separator, "header": 0, "names": range(self.width)}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(self._bytes, **how)


def _with_tabs(chunk: bytes) -> bytes:
    """Put one tab for each run of spaces between cells, and none at the ends of a line."""
    codes = np.frombuffer(chunk.replace(b" ", b"\t"), np.uint8)
    is_repeat = codes == ord("\t")
    is_repeat[1:] &= codes[:-1] <= ord("\n")
    return codes[~is_repeat].tobytes().replace(b"\t\n", b"\n")


def delimited_table(lines: Lines, options: ReadOptions, wanted: Wanted) -> RawTable:
    """Read the table in `lines`."""
    separator, first = options.delimiter, max((options.header or 0) - 1, 0)
    top = list(islice(lines.begun, first + _LINES_SEARCHED))
    for index, line in enumerate(top[:HEAD_ROWS]):
        declared = not index and re.fullmatch(r'(?i)"?sep=(.)"?[;,\t]*\n', line)
        separator = separator or (declared[1] if declared else None)
        # Markdown and database shells draw lines around a header.
        if declared or (not line.strip("-=+|: \t\n") and ("---" in line or "===" in line)):
            top[index] = lines.begun[index] = "\n"
    separator = separator or _choose_separator(top[first:], wanted)
    layout = Layout(_records(lines, separator), lines.source, separator, options, wanted)
    stores = {block: _store(block, lines, top) for block in layout}
    store = stores[block := layout.chosen()]

    seen = marks_in(cell for cells in block.sample for cell in cells)
    marks = set(options.decimal or seen or (".," if separator == ";" else "."))
    cells = store.cells(block.sample, marks.pop() if len(marks) == 1 else None)
    columns = [RawColumn(*pair) for pair in zip(block.names, cells, strict=True)]
    numbers = {"decimal": options.decimal, "marks_seen": seen, "semicolons": separator == ";"}
    return block.table(columns, reread=store.texts, **numbers)


def _store(block: Block, lines: Lines, top: list[str]) -> CleanCsv:
    """Read a block's rows of data."""
    layout, separator = block.layout, str(block.layout.separator)
    lines.read_all(block.width, block.last_row)
    store = CleanCsv(block.width, separator)
    header_lines = [top[n - 1].strip().encode() for n in block.header_rows if n <= len(top)]
    header_lines = header_lines or [name.encode() for name in block.names[:1] if name]
    is_past_head = False
    for rows in block.rows():
        store.add(rows)
        if not (is_past_head or layout.records.ahead) and len(block.numbers) >= HEAD_ROWS:
            is_past_head = True
            lines.regroup()
        # The last chunk may hold totals.
        while is_past_head and len(lines.chunks) > 1 and not (lines.begun or layout.records.ahead):
            chunk, first = lines.chunks[0], lines.number + 1
            if layout.options.skip_rows and layout.options.skips(first, chunk.count(b"\n")):
                break
            if not (n_rows := store.add_chunk(chunk, block.head.usual_length, header_lines)):
                break
            block.numbers.frombytes((np.arange(n_rows) + first).astype("q").tobytes())
            lines.number = block.last_row = lines.number + n_rows
            lines.chunks.popleft()
    return store


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        # A no-break space keeps the mark of a comment in one cell with its first word.
        # It keeps a unit in brackets with its name too.
        lines = (re.sub(r"^#+ +", "#\xa0", line.replace("\t", " ").strip()) for line in lines)
        lines = (_BEFORE_UNIT.sub("\xa0", line) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(lines: Lines, separator: str) -> Iterator[Record]:
    """Yield each row with the number of the line on which it starts."""
    own: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            own.append(line)
            yield line

    try:
        for cells in _reader(recorded(), separator):
            if len(own) > 1:
                # A stray quotation mark runs on to the end, or to the next quoted cell, or over
                # lines that are rows of their own.
                next(_reader(own, separator, strict=True))
                shapes = {tuple(is_value(clean(c)) for c in line.split(separator)) for line in own}
                if separator == " " or (len(shapes) == 1 and any(shapes.pop())):
                    raise csv.Error
            yield lines.number - len(own) + 1, cells
            own.clear()
    except csv.Error as error:
        cause = f", or a cell is too long ({error})" if "limit" in str(error) else ""
        place = f"{lines.source}, row {lines.number - len(own) + 1}"
        raise InputError(f"{place}: a quotation mark is never closed{cause}.") from error


def _choose_separator(top: list[str], wanted: Wanted) -> str:
    """Prefer the separator that shows a wanted name, and then even rows and many numbers."""
    kept = (line for line in top if line.strip() and not is_comment([line]))
    lines = list(islice(kept, _LINES_SAMPLED))
    scores: dict[str, tuple[bool, float]] = {}
    for separator, head_start in _SEPARATORS.items():
        try:
            rows = [cells for cells in _reader(lines, separator) if not is_blank(cells)]
        except csv.Error:
            continue
        searched = enumerate(rows if wanted.is_by_name else rows[:_ROWS_SAMPLED])
        header = next((i for i, row in searched if len(row) > 1 and wanted.count_in(row)), None)
        rows = rows if header is None else rows[header : header + _ROWS_SAMPLED]
        later = rows[len(rows) // 2 :] if header is None else rows[1:] or rows
        lengths = Counter(len(cells) for cells in later if len(cells) > 1)
        if not lengths or (header is None and 2 * lengths.total() < len(later) - 2):
            continue
        length = lengths.most_common(1)[0][0]
        regular = sum(len(cells) == length for cells in rows) / len(rows)
        sample = [clean(cell) for cells in later[:_ROWS_SAMPLED] for cell in cells[:_CELLS_SAMPLED]]
        numeric = sum(parse_number(cell) is not None for cell in sample) / len(sample)
        scores[separator] = (header is not None, regular + numeric + head_start)
    # A name on a line of its own heads one column, unless it is a title above rows with tabs.
    alone = (line.strip().strip('"') for line in lines[:_ROWS_SAMPLED])
    if wanted.count_in(alone) and "\t" not in scores:
        scores[_NO_SEPARATOR] = (True, -1.0)
    return max(scores, key=scores.__getitem__, default=_NO_SEPARATOR)
