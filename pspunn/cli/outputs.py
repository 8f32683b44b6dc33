"""Writing a table of predictions in the format that a file's ending asks for."""

import gzip
import io
import sys
from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from pspunn.errors import InputError
from pspunn.extras import import_extra
from pspunn.files import replacing
from pspunn.text import spreadsheet_cell

if TYPE_CHECKING:
    import pandas as pd

Writer = Callable[["pd.DataFrame", BinaryIO], object]

_CELLS_PER_WRITE = 100_000
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits
_FIRST_DAY = date(1900, 3, 1)  # Excel has no dates before 1900, and a 29 February in that year
_INEXACT_IN_A_SHEET = 10**15  # it keeps 15 digits
# A program would take CSV under one of these names for a damaged file. Any other name gets CSV.
BINARY_FORMATS = """
    7z arrow avro bz2 db doc docx dta duckdb feather h5 hdf5 ipc jpeg jpg mat nc npy npz numbers ods
    odt orc pdf pickle pkl png pptx rar rdata rds sas7bdat sav sqlite tar tgz xls xlsb xlsm xltx xz
    zip zst
"""
_TEXT_FORMATS = "arff fods htm html json jsonl md ndjson rtf sql svg tex toml xml yaml yml"


def table_writer(path: Path | None) -> Callable[["pd.DataFrame"], None]:
    """Return what writes a table to `path`, or to stdout. A format that we lack is refused now."""
    if path is None:
        return lambda frame: _write_text(frame, sys.stdout.buffer)
    write = _writer(path.name.lower(), path)

    def write_file(frame: "pd.DataFrame") -> None:
        with replacing(path) as stream:
            write(frame, stream)

    return write_file


def _writer(name: str, path: Path) -> Writer:
    stem, dot, ending = name.rpartition(".")
    ending = ending if dot else ""
    if ending in f"{BINARY_FORMATS} {_TEXT_FORMATS}".split():
        raise InputError(
            f"Cannot write {path}: pspunn writes no .{ending} tables. "
            "End the name with .csv, .tsv, .xlsx, .parquet or .csv.gz."
        )
    if ending == "gz":
        return partial(_write_gzip, _writer(stem, path))
    if ending == "xlsx":
        return partial(_write_workbook, import_extra("xlsxwriter", "excel", "Writing a workbook"))
    if ending in ("parquet", "pq"):
        import_extra("pyarrow", "parquet", "Writing Parquet")
        return lambda frame, stream: stream.write(_typed(frame).to_parquet(index=False))
    return partial(_write_text, separator="\t" if ending in ("tsv", "tab") else ",")


def _write_gzip(write: Writer, frame: "pd.DataFrame", stream: BinaryIO) -> None:
    packed: Any = gzip.GzipFile("", "wb", fileobj=stream, mtime=0)
    with packed:
        write(frame, packed)


def _write_text(frame: "pd.DataFrame", stream: BinaryIO, separator: str = ",") -> None:
    """Write UTF-8, whatever the terminal's encoding."""
    header = [spreadsheet_cell(name) for name in frame.columns]
    texts = [name for name in frame if frame[name].dtype.kind == "O"]
    step = _CELLS_PER_WRITE // frame.shape[1]
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step].copy()
        for name in texts:
            part[name] = part[name].map(spreadsheet_cell, na_action="ignore")
        lines = part.to_csv(
            sep=separator, index=False, header=not start and header, lineterminator="\n"
        )
        stream.write(lines.encode())


def _typed(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Make numbers of each text column that loses nothing by it, as 007 or 1.10 would."""
    import pandas as pd

    columns = dict(frame.items())
    for name, cells in frame.items():
        if cells.dtype.kind == "O":
            numbers = pd.to_numeric(cells, errors="coerce")
            spelt = numbers.map("{:.15g}".format).where(numbers.abs() < _INEXACT_IN_A_SHEET, "")
            columns[name] = numbers if (spelt == cells.fillna("")).all() else cells
    return pd.DataFrame(columns)


def _write_workbook(xlsxwriter: Any, frame: "pd.DataFrame", stream: BinaryIO) -> None:
    import pandas as pd

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError(f"A sheet holds at most {_SHEET_ROWS - 1:,} rows. Write a .csv file.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("Predictions")
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm"))
        for column, name in enumerate(frame.columns):
            sheet.set_column(column, column, min(max(len(name) + 2, 14), 40))
            sheet.write_string(0, column, name, bold)
        for row, cells in enumerate(_typed(frame).itertuples(index=False, name=None), start=1):
            for column, cell in enumerate(cells):
                if isinstance(cell, Integral) and abs(int(cell)) >= _INEXACT_IN_A_SHEET:
                    cell = str(cell)
                if isinstance(cell, datetime) and cell is not pd.NaT and cell.date() < _FIRST_DAY:
                    cell = str(cell).removesuffix(" 00:00:00")
                if isinstance(cell, str) and len(cell) > _CELL_CHARACTERS:
                    raise InputError(
                        f"Column {frame.columns[column]!r} has a text too long for a workbook's "
                        "cell. Write a .csv file."
                    )
                if isinstance(cell, str):
                    if cell:
                        sheet.write_string(row, column, cell)
                elif isinstance(cell, datetime) and cell is not pd.NaT:
                    sheet.write_datetime(
                        row, column, cell, day if cell.time() == time() else moment
                    )
                elif not pd.isna(cell) and abs(cell) < float("inf"):
                    sheet.write(row, column, cell)  # a number or a boolean
    stream.write(content.getvalue())
