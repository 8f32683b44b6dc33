"""Workbooks: xlsx, xls and ods. python-calamine reads the cells, and they keep their types."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.data.header import Record, is_blank
from pspunn.data.layout import Layout
from pspunn.data.spelling import cell_text, marks_in
from pspunn.data.table import RawColumn, RawTable, ReadOptions, Wanted, check_size
from pspunn.errors import InputError, Message, Option, suggestion
from pspunn.extras import import_extra
from pspunn.text import clean, listed, match_key, shown

_CELL = rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>/]*>'
_CELL_WITHOUT_PLACE = rb'<(?:\w+:)?c(?![^>]*\sr=")[\s>]'
_DAY_ZERO = datetime(1899, 12, 31)  # of a spreadsheet's calendar
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class _Sheet:
    cells: np.ndarray[Any, Any]  # of objects, from A1
    merged: list[Any]  # pairs of corners, each a row and a column from 0
    uncomputed: dict[int, list[int]] = field(default_factory=dict)  # row numbers, by column

    def layout(self, source: str, options: ReadOptions, wanted: Wanted) -> Layout:
        # Until the header is found, a merged title must not look like a row of names.
        for (top, left), (bottom, _) in self.merged:
            self.cells[top : bottom + 1, left] = self.cells[top, left]
        layout = Layout(self._records(), source, None, options, wanted)
        for block in layout:
            deque(block.rows(), maxlen=0)
        return layout

    def _records(self) -> Iterator[Record]:
        for number, row in enumerate(self.cells, start=1):
            texts = [cell if isinstance(cell, str) else cell_text(cell) for cell in row]
            yield number, [] if is_blank(texts) else texts


def workbook_table(
    content: bytes, archive: ZipFile | None, source: str, options: ReadOptions, wanted: Wanted
) -> RawTable:
    """Read the sheet that holds the table. `archive` is the workbook, if it is a zip file."""
    for part in archive.infolist() if archive else ():
        if re.search(r"(sharedStrings|styles|workbook)\.xml", part.filename):
            most, what = limits.MAX_WORKBOOK_TEXT_BYTES, "bytes of text in a workbook"
            limits.check_limit(part.file_size, most, what)
        elif "media/" not in part.filename:
            limits.check_limit(part.file_size, limits.MAX_UNPACKED_BYTES, "bytes in a sheet")
    calamine = import_extra("python_calamine", "excel", "Reading a workbook")
    try:
        book = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
        sheet, layout, notes = _choose_sheet(book, archive, source, options, wanted)
    except (calamine.CalamineError, ElementTree.ParseError, KeyError) as error:
        raise InputError(
            f"{source} is damaged, has a password, or is no workbook ({error}). "
            "Save it again as xlsx or CSV."
        ) from error

    block = layout.chosen()
    block.notes[:0] = notes
    for (top, left), (bottom, right) in sheet.merged:
        sheet.cells[top : bottom + 1, left : right + 1] = sheet.cells[top, left]
    data = sheet.cells[np.array(block.numbers, np.intp) - 1]
    columns = [
        RawColumn(name, _typed(data[:, i]), uncomputed=sheet.uncomputed.get(i, ()))
        for i, name in enumerate(block.names)
    ]
    texts = (cell for cell in data[: len(block.sample)].flat if isinstance(cell, str))
    seen = marks_in(map(clean, texts))
    return block.table(columns, decimal=options.decimal, marks_seen=seen)


def _typed(cells: np.ndarray[Any, Any]) -> pd.Series:
    values = [str(c).upper() if isinstance(c, bool) else None if c == "" else c for c in cells]
    types = set(map(type, values))
    if time in types and types & {date, datetime}:
        values = list(map(_as_duration, values))
    return pd.Series(values, dtype=float if types <= {float, int, type(None)} else object)


def _as_duration(cell: Any) -> Any:
    """Undo the format h:mm:ss, in which a stopwatch's 36 hours are noon on 1 January 1900."""
    if not isinstance(cell, date) or cell >= type(cell)(1900, 3, 1):
        return cell
    return pd.Timestamp(cell).to_pydatetime() - _DAY_ZERO


def _choose_sheet(
    book: Any, archive: ZipFile | None, source: str, options: ReadOptions, wanted: Wanted
) -> tuple[_Sheet, Layout, list[str]]:
    tabs = {tab.name: tab for tab in book.sheets_metadata}
    names = [name for name, tab in tabs.items() if tab.typ == type(tab.typ).WorkSheet]
    if (choice := options.sheet) is not None:
        choices = {str(position): name for position, name in enumerate(tabs, start=1)}
        choices |= {match_key(name): name for name in tabs}
        if (name := choices.get(match_key(str(choice)))) not in names:
            problem = f"{name!r} holds no cells" if name else f"there is no sheet {choice!r}"
            raise InputError(f"{source}: {problem}. {suggestion(str(choice), names)}")
        names = [str(name)]
    if not names:
        raise InputError(f"{source} has no sheet of cells.")
    best: tuple[tuple[bool, int, bool, bool], str, _Sheet, Layout] | None = None
    refusals = []
    for name in names:
        try:
            sheet = _load(book, archive, name)
            layout = sheet.layout(source, options, wanted)
        except InputError as error:  # past a limit, which matters only if this sheet is the one
            refusals.append(error)
            continue
        blocks = [block for block in layout.blocks if block.numbers]
        promise = (
            tabs[name].visible == type(tabs[name].visible).Visible,
            max((block.n_named for block in blocks), default=0),
            any(block.width > 1 for block in blocks),
            bool(layout.blocks),
        )
        if best is None or promise > best[0]:
            best = promise, name, sheet, layout
        if promise >= (True, len(wanted.keys) * wanted.is_by_name, True, True):
            break
    if best is None or (refusals and best[0] < (True, wanted.is_by_name, True, True)):
        raise refusals[0]
    _, name, sheet, layout = best
    note = f"Used the sheet {shown(name)}, not {listed(n for n in names if n != name)}"
    notes: list[str] = [Message(note, " (see ", Option("sheet"), ").")] if len(names) > 1 else []
    return sheet, layout, notes


def _load(book: Any, archive: ZipFile | None, name: str) -> _Sheet:
    parts = archive.namelist() if archive else []
    xml = _sheet_xml(archive, name) if archive and "xl/workbook.xml" in parts else b""
    xml = _with_places(xml) if re.search(_CELL_WITHOUT_PLACE, xml) else xml
    # calamine allots every cell up to the farthest one, and aborts if memory runs out.
    height, letters = 1, {b"A"}
    for cell in re.finditer(_CELL, xml):
        height = max(height, int(cell[2]))
        letters.add(cell[1])
    width = max(map(_column_number, letters))
    check_size(height, width)
    read = book.get_sheet_by_name(name)
    check_size(*(size := np.add(read.end or (0, 0), 1)))
    cells = np.full(np.maximum(size, (height, width)), "", dtype=object)
    try:
        cells[: size[0], : size[1]] = read.to_python(skip_empty_area=False) or ""
    except OverflowError as error:
        raise InputError(
            f"The sheet {shown(name)} has a number that is too large for its format of a date or "
            "a time. Give its cell the format General."
        ) from error
    merged = read.merged_cell_ranges or []
    if archive and "content.xml" in parts:
        merged = _ods_merged(archive.read("content.xml"), name)
    sheet = _Sheet(cells, [area for area in merged if np.less(area[0], cells.shape).all()])
    if archive and re.search(rb'[<:]f[ >/]| t="e"', xml):
        _add_formulas(sheet, xml, archive.read("xl/workbook.xml"))
    return sheet


def _sheet_xml(archive: ZipFile, name: str) -> bytes:
    book, links = map(archive.read, ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
    tab = next(
        t for t in ElementTree.fromstring(book).iterfind(".//{*}sheet") if t.get("name") == name
    )
    link = next(value for key, value in tab.items() if key.endswith("}id"))
    target = {e.get("Id"): e.attrib["Target"] for e in ElementTree.fromstring(links)}[link]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _with_places(xml: bytes) -> bytes:
    """Give each cell its reference. ECMA-376 lets a cell that follows the last go without."""
    row = column = 0

    def placed(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        given = re.search(rb"\sr=[\"']([A-Z]*)(\d+)[\"']", tag[2])
        if tag[1].endswith(b"row"):
            row, column = int(given[2]) if given else row + 1, 0
            return tag[0]
        column = _column_number(given[1]) if given else column + 1
        letters, rest = b"", column
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = bytes([65 + letter]) + letters
        return b'%s r="%s%d"%s' % (tag[1], letters, int(given[2]) if given else row, tag[2])

    return re.sub(rb"(<(?:\w+:)?(?:row|c))((?:\s[^>]*)?/?>)", placed, xml)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _add_formulas(sheet: _Sheet, xml: bytes, workbook_xml: bytes) -> None:
    """Add what calamine shows as an empty cell or 0: errors, and formulas without a value."""
    results: dict[int, dict[int, bytes]] = defaultdict(dict)
    for cell in re.finditer(_CELL + rb"(.*?)</(?:\w+:)?c>", xml, re.DOTALL):
        row, column = int(cell[2]), _column_number(cell[1]) - 1
        value = found[1] if (found := re.search(rb"<(?:\w+:)?v>([^<]*)", cell[3])) else b""
        if b' t="e"' in cell[0]:
            sheet.cells[row - 1, column] = "#VALUE!"  # a gap that is mentioned, whatever the error
        elif re.match(rb"\s*<(?:\w+:)?f\b", cell[3]) and b' t="str"' not in cell[0]:
            results[column][row] = value
            sheet.cells[row - 1, column] = sheet.cells[row - 1, column] if value else 0.0
    # XlsxWriter stores 0 for every formula, and asks whoever opens the file to compute them.
    is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml)
    for column, values in results.items():
        are_zeros = is_stale and set(values.values()) == {b"0"}
        sheet.uncomputed[column] = [row for row, value in values.items() if are_zeros or not value]


def _ods_merged(xml: bytes, name: str) -> list[Any]:
    """Find the merged cells, which calamine reports for xlsx and xls alone."""
    if b"-spanned" not in xml:
        return []

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table")
    merged, top = [], 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == name).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            corner = (
                top + count(cell, "rows-spanned") - 1,
                left + count(cell, "columns-spanned") - 1,
            )
            merged += [((top, left), corner)] * (corner != (top, left))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return merged
