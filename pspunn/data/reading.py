"""Opening a table of any known format. A file's first bytes tell which, whatever its name."""

import base64
import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pspunn.data.arff import arff_table
from pspunn.data.delimited import Lines, delimited_table
from pspunn.data.table import Declared, RawColumn, RawTable, ReadOptions, Wanted, check_size
from pspunn.data.workbook import workbook_table
from pspunn.errors import InputError, Message, Option
from pspunn.extras import import_extra
from pspunn.text import clean

# Each signature goes on to a byte that no header has: a column may be called PAR1.
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, b"\xfd7zXZ\0": lzma}
_ARROW = rb"PAR1[\0-\x08\x0e-\x1f]|ARROW1\0"
_WORKBOOK = b"PK\x03\x04|\xd0\xcf\x11\xe0"
_LIBSVM = "in LIBSVM's format. Save it as CSV, by way of sklearn.datasets.load_svmlight_file"
_OTHER_FORMATS = {
    rb"\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{256})\0ustar": "an archive. Unpack it first",
    rb"\xff{4}": "an Arrow stream. Save it as an Arrow (Feather) or Parquet file",
    rb"%PDF-\d": "a PDF document, not a table",
    rb'\{["\r\n]|\[[{\r\n]': "JSON, not a table. Save the rows as CSV",
    rb"(?i)<\?xml|<!doctype |<html[ >]|<table[ >]": "HTML or XML. Save it as CSV",
    # A label, and pairs of an index and a value that are no times of day.
    rb"(#.*\n)*[-+\d.eE]+( qid:\d+)? (1:\S+ 2:|(\d+:\d\d )*\d+:(?!\d\d[\s:])[-+.\d])": _LIBSVM,
}


def open_table(path: str | os.PathLike[str], options: ReadOptions, wanted: Wanted) -> RawTable:
    """Find the table in a file."""
    source = Path(path).name
    with open(path, "rb") as stream:
        try:
            table = _from_stream(stream, source, options, wanted, is_packed=False)
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, not the file's
                raise
            raise InputError(f"{source} is damaged or cut short: {error}.") from error
    if not len(table.rows):
        raise InputError(f"{source} has no data rows.")
    table.options = options
    return table


def _from_stream(
    stream: Any, source: str, options: ReadOptions, wanted: Wanted, is_packed: bool
) -> RawTable:
    start = stream.peek(512)
    for signature, description in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise InputError(f"{source} is {description}.")
    packer = next((module for sign, module in _PACKED.items() if re.match(sign, start)), None)
    if not (packer or re.match(_ARROW, start) or re.match(_WORKBOOK, start)):
        return _from_text(stream, source, options, wanted, is_packed)
    if is_packed:
        raise InputError(f"{source} is compressed, and does not hold text. Unpack it first.")
    if packer:
        return _from_stream(packer.open(stream), source, options, wanted, is_packed=True)
    stream = stream if stream.seekable() else io.BytesIO(stream.read())
    if re.match(_ARROW, start):
        return _arrow_table(stream, source, options, is_parquet=start.startswith(b"PAR1"))
    archive = zipfile.ZipFile(stream) if start.startswith(b"PK") else None
    if archive and not any(re.match(r"xl/|content\.xml", name) for name in archive.namelist()):
        try:
            (name,) = (name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name))
            inner = archive.open(name)
        except (ValueError, RuntimeError) as error:  # several files, a password or a rare method
            problem = "is an archive, but not of one table alone. Unpack it first."
            raise InputError(f"{source} {problem}") from error
        return _from_stream(inner, source, options, wanted, is_packed=True)
    stream.seek(0)
    return workbook_table(stream.read(), archive, source, options, wanted)


def _from_text(
    stream: Any, source: str, options: ReadOptions, wanted: Wanted, is_packed: bool
) -> RawTable:
    start = stream.peek(2)
    try:
        text = io.TextIOWrapper(stream, encoding=options.encoding or "utf-8-sig")
    except LookupError as error:
        problem = f" {options.encoding!r} is not a known text encoding."
        raise InputError(Message(Option("encoding"), problem)) from error
    try:
        with text:
            lines = Lines(text, source, is_packed, options.header or 0)
            if any(re.match(r"(?i)\s*@(relation|attribute)\s", line) for line in lines.begun):
                return arff_table(lines, options)
            return delimited_table(lines, options, wanted)
    except UnicodeError as error:
        problem = f"{source} is not {options.encoding or 'UTF-8'} text. Name its encoding"
        encoding, writer = _likely_encoding(start, options.encoding)
        advice = Message(f". If {writer}, pass ", Option("encoding", encoding), ".")
        raise InputError(Message(problem, advice)) from error


def _likely_encoding(start: bytes, tried: str | None) -> tuple[str, str]:
    """Return an encoding to suggest for a file that starts with these bytes, and who uses it."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16", "it was saved as 'Unicode text'"
    if b"\0" in start[:2]:
        return "utf-16-le" if start[0] else "utf-16-be", "it has two bytes for each character"
    if tried is None:
        return "cp1252", "it was saved on Windows in a Western language"
    return "latin-1", "only its numbers matter"


def frame_table(frame: pd.DataFrame, declared: dict[str, Declared]) -> RawTable:
    """Wrap a data frame, of whose columns its source may have `declared` more than the dtype."""
    check_size(*frame.shape)
    columns = [_column(str(name), cells, declared.get(name)) for name, cells in frame.items()]
    return RawTable("the table", columns, np.arange(len(frame)) + 1)


def _arrow_table(stream: Any, source: str, options: ReadOptions, is_parquet: bool) -> RawTable:
    """Read a Parquet or an Arrow file, unless it turns out to be past the limits."""
    arrow = import_extra("pyarrow", "parquet", "Reading Parquet and Arrow")
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet and Arrow")
    try:
        if is_parquet:
            file = parquet.ParquetFile(stream, pre_buffer=False)
            check_size(file.metadata.num_rows, len(schema := file.schema_arrow))
            data = file.read(use_threads=False)
            # Numbered categories come back as plain numbers, but the writer's schema has them.
            if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
                schema = arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(stored)))
        else:
            file, batches = arrow.ipc.open_file(stream), []
            for index in range(file.num_record_batches):
                batches.append(file.get_batch(index))
                check_size(sum(map(len, batches)), len(file.schema))
            data = arrow.Table.from_batches(batches, schema := file.schema)
        rows = np.arange(data.num_rows) + 1
        if options.skip_rows:
            rows = rows[[not options.skips(row) for row in rows.tolist()]]
            data = data.take(rows - 1)
        index_names = (data.schema.pandas_metadata or {}).get("index_columns", [])
        index_names = {clean(name) for name in index_names if isinstance(name, str)}
        kinds: Any = {f.name: "category" for f in schema if arrow.types.is_dictionary(f.type)}
        whole = {arrow.int64(): pd.Int64Dtype()}  # or one gap would round a column of long IDs
        columns = [
            _column(name, cells.to_pandas(types_mapper=whole.get), kinds.get(name))
            for name, cells in zip(data.column_names, data.columns, strict=True)
            if not name.startswith("__index_level_")  # pandas' name for an index without one
        ]
    except (InputError, MemoryError):
        raise
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source} is a damaged Parquet or Arrow file: {error}") from error
    for column in (column for column in columns if column.written_name in index_names):
        column.aside, column.has_position = "the frame's index", False
    columns.sort(key=lambda column: not column.has_position)
    return RawTable(source, columns, rows)


def _column(name: str, cells: pd.Series, declared: Declared | None) -> RawColumn:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells, declared = cells.where(~cells.isin(["?", "<null>"])), "category"
    elif cells.dtype.kind in "mM":
        declared = "date"
    elif cells.dtype == object:
        cells = cells.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))
    return RawColumn(clean(name), cells.reset_index(drop=True), declared, header=name)
