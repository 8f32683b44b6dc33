"""Where the table is among a file's or a sheet's rows.

The rows fall into blocks. A block is a header, if it has one, and the rows of data below it, down
to a note or another header. The table is the block with the wanted names, or else the largest.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pspunn.data.header import (
    HEAD_ROWS,
    Head,
    Record,
    filled,
    is_blank,
    is_comment,
    is_label,
    is_reading,
    take_head,
    trimmed,
)
from pspunn.data.spelling import is_gap, is_value
from pspunn.data.table import RawColumn, RawTable, ReadOptions, Wanted, check_size
from pspunn.data.totals import drop_totals
from pspunn.errors import InputError, Message, Option, one_of
from pspunn.text import clean, counted, listed, row_list, shown

_ROWS_SEARCHED = 50  # for totals
_TABLES_SEARCHED = 20  # for one that a later block continues
_MOST_TABLES_OFFERED = 5
_SMALL_SHARE = 0.1
_MARKED = "Read {} as data, in spite of a leading # or //. Delete a row that is commented out."


class Records:
    """A file's rows, less those that the user skips. Rows that were read ahead can be put back."""

    def __init__(self, records: Iterable[Record], options: ReadOptions) -> None:
        self._records = (record for record in records if not options.skips(record[0]))
        self.ahead: deque[Record] = deque()

    def __iter__(self) -> "Records":
        return self

    def __next__(self) -> Record:
        return self.ahead.popleft() if self.ahead else next(self._records)

    def put_back(self, records: list[Record]) -> None:
        """Have `records` come next."""
        self.ahead.extendleft(reversed(records))


class Layout:
    """The blocks of a file. A sheet has no `separator`, and no row is too short or long in it."""

    def __init__(
        self,
        records: Iterable[Record],
        source: str,
        separator: str | None,
        options: ReadOptions,
        wanted: Wanted,
    ) -> None:
        self.records = Records(records, options)
        self.source, self.separator, self.options, self.wanted = source, separator, options, wanted
        self.blocks: list[Block] = []
        self._first_row = self.last_row = 0  # of those so far that are not blank

    def __iter__(self) -> Iterator["Block"]:
        """Yield each block. Its `rows` must be read before the next is asked for."""
        header = self.options.header
        for number, cells in self.records:
            if not is_blank(cells) and trimmed(cells):
                self._first_row = self._first_row or number
                if header and not self.blocks and number != header:
                    if number > header:
                        break
                    self.last_row = number
                    continue
                self.records.put_back([(number, cells)])
                self.blocks.append(Block(self, None if header and self.blocks else header))
                yield self.blocks[-1]
                self.last_row = self.blocks[-1].last_row
        if header and not self.blocks:
            problem = f": that row of {self.source} is empty or past its end."
            raise InputError(Message(Option("header", header), problem))

    def chosen(self) -> "Block":
        """Return the block that is the table, or name the options that choose among several."""
        if not self.blocks:
            raise InputError(f"{self.source} is empty.")
        tables = self._tables()
        if self.options.header:
            tables = tables[:1]
        best = max(tables, key=lambda table: (bool(table.numbers), table.n_named, table.size))
        rivals = [table for table in tables if table is best or best.is_rivalled_by(table)]
        if not best.n_named:
            self._refuse_if_sideways(tables)
        if len(rivals) > 1 and (best.n_named or not self.wanted.is_by_name):
            raise InputError(self._several(rivals))
        if best.fault:
            raise InputError(best.fault)
        if best.sequels:
            raise InputError(self._interrupted(best))
        if best.start > self._first_row:
            best.notes.insert(0, f"Skipped {_span(self._first_row, best.title[0], best)}.")
        if self.last_row > best.last_row:
            number, cells = self.blocks[self.blocks.index(best) + 1].head.rows[0]
            best.notes.append(f"Skipped {_span(number, self.last_row, best)}: {_quoted(cells)}.")
        return best

    def _tables(self) -> list["Block"]:
        """Return the blocks, but for those that only continue an earlier one."""
        tables: list[Block] = []
        for block in self.blocks:
            earlier = (t for t in tables[: -_TABLES_SEARCHED - 1 : -1] if t.is_continued_by(block))
            if table := next(earlier, None):
                table.sequels.append(block)
            else:
                tables.append(block)
        return tables

    def _refuse_if_sideways(self, tables: list["Block"]) -> None:
        for table in (table for table in tables if len(table.head.number_columns) > 2):
            for number, cells in table.head.rows:
                if self.wanted.is_by_name and self.wanted.count_in(cells[:1]):
                    raise InputError(
                        f"{self.source}: {shown(cells[0])} names row {number}, and not a column. "
                        "Transpose the table, so that each quantity is a column."
                    )

    def _interrupted(self, table: "Block") -> Message:
        gaps = _rows_between([table, *table.sequels])
        number, cells = self.blocks[self.blocks.index(table) + 1].head.rows[0]
        return Message(
            f"{self.source}, row {number}: {_quoted(cells)} interrupts the table. Correct it, or "
            "pass ",
            self.options.skipping(*gaps),
            " to read the rows below it too, or ",
            self.options.skipping((number, None)),
            " to stop there.",
        )

    def _several(self, tables: list["Block"]) -> Message:
        places, ways = [], []
        for table in tables[:_MOST_TABLES_OFFERED]:
            title = f", under {_quoted(table.title[1])}" if table.title[1] else ""
            end = [table, *table.sequels][-1].last_row
            places.append(f"rows {table.start} to {end}{title}")
            others = (1, table.start - 1), (end + 1, None)
            by_header = Option("header", table.start)
            ways.append(by_header if table.header_rows else self.options.skipping(*others))
        problem = f"{self.source} has {len(tables)} tables that could be meant: {'; '.join(places)}"
        message = Message(problem, ". To choose one, pass ", one_of(ways), ".")
        if all(table.names == tables[0].names for table in tables):
            gaps = _rows_between([part for table in tables for part in (table, *table.sequels)])
            join = self.options.skipping(*gaps)
            return Message(message, " To read them as one table, pass ", join, ".")
        return message


class Block:
    """A header, or none, and the rows of data below it."""

    def __init__(self, layout: Layout, header: int | None) -> None:
        self.layout, self.notes, self.fault = layout, list[str](), ""
        self.numbers = array("q")  # of the data rows
        self.sample: list[list[str]] = []  # the first data rows, cleaned
        self._seen: set[tuple[int, str]] = set()  # their cells, each with its column
        self._n_regular = 0  # how many of them are like the rest, as lines of prose are not
        self.sequels: list[Block] = []  # further rows like these, below an interruption
        self._doubtful: list[Record] = []  # rows that are data only if data follows them
        self._last: deque[Record] = deque(maxlen=_ROWS_SEARCHED)
        self._remarks: dict[str, list[int]] = defaultdict(list)
        self._n_blank = 0  # rows since the last that was not

        records, beyond = take_head(layout.records, layout.wanted)
        self.head = head = Head(records, layout.separator == " ")
        check_size(0, max(len(cells) for _, cells in head.rows))
        index = head.names_row(layout.wanted) if header is None else 0 if header else None
        self.names, self.header_rows = ([], {}) if index is None else head.header_at(index)
        index = head.first_data_row() if index is None else index
        self.start, cells = head.rows[index]
        self.title = head.rows[index - 1] if index else (layout.last_row, [])
        self.n_named = layout.wanted.count_in(self.names)
        self._describe_header(cells, is_guess=header is None)
        self.last_row = max(self.header_rows, default=self.start - 1)  # that is not blank
        is_whole = not self.header_rows and not index  # so blank rows at the top are its own
        first = 0 if is_whole else self.last_row
        layout.records.put_back([row for row in records + beyond if row[0] > first])

        # Cells below an empty part of the header are columns without a name. In a text file, that
        # is only so where the header has the separators for them.
        below = (c for n, c in head.rows if n > self.last_row and not is_comment(c))
        longest = max(map(len, below), default=1)
        longest = max(head.longest, len(cells)) if layout.separator and not self.names else longest
        self._fewest_cells = len(self.names) or longest
        if self.names and layout.separator:
            longest = min(longest, head.lengths[self.start])
            if layout.separator != " ":  # instruments leave off the cells of unused last columns
                self._fewest_cells = min(self._fewest_cells, head.usual_length)
        self.names += [""] * (longest - len(self.names))
        self.width = len(self.names)
        self._headers = {clean(cell): cell for cell in dict(records)[self.start]}
        self._header_starts = {cells[0] for cells in self.header_rows.values()}
        self._first_number = min(head.number_columns, default=self.width)

    def _describe_header(self, first: list[str], is_guess: bool) -> None:
        for number, cells in list(self.header_rows.items())[1:]:
            self.notes.append(f"Skipped row {number}, a part of the header: {_quoted(cells)}.")
        if is_guess and not self.header_rows:
            note = f"Found no header, so row {self.start} is data and columns are named by position"
            self.notes.append(Message(note, " (see ", Option("header"), ")."))
            if self.head.may_be_names(first):
                self.fault = Message(
                    f"{self.layout.source}, row {self.start}: cannot tell whether {_quoted(first)} "
                    "names the columns. Pass ",
                    Option("header", self.start),
                    " if it does, or ",
                    Option("header", 0),
                    " if it is data.",
                )

    @property
    def is_regular(self) -> bool:
        """Whether most of its rows are alike, and as long as its header."""
        return 2 * self._n_regular > len(self.sample)

    @property
    def size(self) -> float:
        """Its rows times the columns that could be inputs. Settings and prose count for little."""
        n_rows = sum(len(block.numbers) for block in (self, *self.sequels))
        n_inputs = max(self.head.n_variables - 1, _SMALL_SHARE**2)
        return n_rows * n_inputs * (1 if self.is_regular else _SMALL_SHARE)

    def rows(self) -> Iterator[list[list[str]]]:
        """Yield the data rows, a few at a time, each with one cell for every column."""
        following: list[Record] = []
        for number, cells in self.layout.records:
            if is_blank(cells) and not self._is_quoted_gap(cells):
                self._n_blank += 1
                # A blank line is spacing, but a row of separators stands for a row of gaps.
                self._doubtful += [(number, [])] * (self.width == 1 or len(cells) > 1)
                continue
            verdict = self._judge(number, cells)
            self._n_blank = 0
            if verdict == "end":
                following = [(number, cells)]
                break
            if verdict == "doubtful":
                self._doubtful.append((number, cells))
            elif verdict == "data":
                yield self._keep(number, cells)
            else:
                self._remarks[verdict].append(number)
                self.last_row = number
        yield self._finish(following)

    def _is_quoted_gap(self, cells: list[str]) -> bool:
        return bool(self.width == 1 and self.layout.separator and cells and not cells[0].isspace())

    def _judge(self, number: int, raw: list[str]) -> str:
        """Return "data", "doubtful", "end" (of the block), or else a note on a skipped row."""
        first = clean(raw[0])
        if first in self._header_starts and trimmed(raw) in self.header_rows.values():
            has_title = any(cells for _, cells in self._doubtful)
            return "end" if has_title else "Skipped {}: a repeat of the header."
        if first.startswith(("#", "//")) and not is_gap(first):
            was_value = 0 in self.head.number_columns and is_value(first.lstrip("#/ "))
            if is_comment(raw) or was_value or len(raw) == 1 < self.width:
                return "Skipped {}: a comment."
            self._remarks[_MARKED].append(number)
            return "data"
        is_apart = self._n_blank >= self.head.usual_step
        if not first and (0, "") not in self._seen and any(c for _, c in self._doubtful):
            return "end"  # a title, and the column numbers of a plate
        has_number = "".join(raw[self._first_number :][:1]).lstrip("+-. ")[:1].isdigit()
        if not self.numbers or (has_number and not is_apart and not self._is_ragged(raw)):
            return "data"
        return self._judge_unusual(raw, is_apart) if trimmed(raw) else "data"

    def _judge_unusual(self, raw: list[str], is_apart: bool) -> str:
        """Judge a row that follows a blank one, or has another length, or may lack its numbers."""
        cells, head, is_ragged = trimmed(raw), self.head, self._is_ragged(raw)
        labels = {pair for pair in enumerate(cells) if is_label(pair[1])}
        is_alone, is_wider = filled(cells) == 1 < self.width, len(cells) > self.width
        if not labels:
            return (
                "end" if is_apart and is_ragged else "doubtful" if is_apart and is_alone else "data"
            )
        if labels & self._seen or (self.width == 1 and not is_wider):
            return "data"
        if self.layout.wanted.count_in(cells) > self.n_named and not head.fits(cells):
            return "end"
        index, text = next(pair for pair in enumerate(cells) if pair[1])
        starts_with_word, is_all_words = (index, text) in labels, not any(map(is_reading, cells))
        if is_ragged or (is_wider and is_all_words):
            is_prose = starts_with_word and (" " in text or head.is_spaced)
            return "end" if is_apart or is_all_words or is_prose else "data"
        if starts_with_word and index in head.number_columns:
            is_mark = text.endswith(":") or (is_alone and not text.isalnum())  # such as ~End
            return "end" if is_apart or is_mark else "data"
        if is_apart and is_all_words and any(i in head.number_columns for i, _ in labels):
            return "end"
        return "doubtful" if is_alone and (is_apart or self._is_footnote(cells)) else "data"

    def _is_footnote(self, cells: list[str]) -> bool:
        """Tell whether a row's one cell is a sentence, in a column of short labels."""
        index = len(cells) - 1
        others = ("".join(row[index : index + 1]) for row in self.sample if filled(row) > 1)
        return _is_sentence(cells[index]) and not any(map(_is_sentence, others))

    def _is_ragged(self, cells: list[str]) -> bool:
        is_short, has_more = len(cells) < self._fewest_cells, len(cells) > self.width
        is_odd = is_short or (has_more and not is_blank(cells[self.width :]))
        return is_odd and self.layout.separator is not None

    def _keep(self, number: int, cells: list[str]) -> list[list[str]]:
        kept = []
        for row, own in [*self._doubtful, (number, cells)]:
            if own and not self.fault and self._is_ragged(own):
                self.fault = self._ragged(row, own)
            kept.append(own[: self.width] + [""] * (self.width - len(own)))
            if len(self.sample) < len(self.head.rows) or len(self.sample) * self.width < HEAD_ROWS:
                self.sample.append(trimmed(kept[-1]))
                self._seen.update(enumerate(self.sample[-1]))
                self._n_regular += not self._is_ragged(own) and self.head.fits(self.sample[-1])
            self.numbers.append(row)
            self._last.append((row, kept[-1]))
        self._doubtful.clear()
        self.last_row = number
        return kept

    def _ragged(self, number: int, cells: list[str]) -> Message:
        problem = (
            f"{self.layout.source}, row {number} has {counted(len(cells), 'cell')} (from "
            f"{shown(cells[0])}), but the table has {counted(self.width, 'column')}. "
        )
        advice = "Give every row one cell for each column"
        if len(cells) > self.width and self.layout.separator == ",":
            advice = "Put quotation marks around a cell that holds a comma"
        if len(cells) == self.head.usual_length and self.header_rows:
            return Message(problem, f"{advice}, or give the header one name for each column.")
        way = self.layout.options.skipping((number, number))
        return Message(problem, f"{advice}, or leave the row out with ", way, ".")

    def _finish(self, following: list[Record]) -> list[list[str]]:
        """Settle the doubtful rows at the end, and hand the next block the rows that are its."""
        is_header_next = any(filled(trimmed(cells)) > 1 for _, cells in following)
        rows, end = self._doubtful, 0
        for position, (_, cells) in enumerate(rows, start=1):
            if cells and not is_header_next and not self._is_footnote(trimmed(cells)):
                end = position
        if not self.numbers and self.width > 1:
            end = len(rows)  # rows of gaps are all that there is
        self._doubtful, rest = rows[: max(end - 1, 0)], rows[end:]
        kept = self._keep(*rows[end - 1]) if end else []
        self.layout.records.put_back([row for row in rest if row[1]] + following)
        if rest and self.width > 1 and not following and not any(cells for _, cells in rest):
            self._remarks["Skipped {}: empty, below the table."] = [number for number, _ in rest]
        return kept

    def is_continued_by(self, other: "Block") -> bool:
        """Tell whether a later block has rows like these, and no sure header of its own."""
        columns, sample = self.head.number_columns, other.head.sample
        shares_a_name = any(name and name in self.names for name in other.names)
        if not self.numbers or (
            other.header_rows and (shares_a_name or other.head.are_names(other.names))
        ):
            return False
        if other.head.usual_length < self._fewest_cells or other.head.longest > self.width:
            return False
        if any(
            is_label(cell) for i in other.head.number_columns - columns for cell in self._cells(i)
        ):
            return False
        n_alike = sum(
            any(map(is_reading, row) if columns else row)
            and all(pair in self._seen for pair in enumerate(row) if self._is_misplaced(*pair))
            for row in sample
        )
        return 2 * n_alike > len(sample)

    def _cells(self, index: int) -> list[str]:
        return [cell for column, cell in self._seen if column == index]

    def _is_misplaced(self, index: int, cell: str) -> bool:
        return index in self.head.number_columns and is_label(cell)

    def is_rivalled_by(self, other: "Block") -> bool:
        """Tell whether a user could as well mean a block that is no larger than this one."""
        if other.n_named < self.n_named or not other.is_regular:
            return False
        columns = other.head.number_columns
        if (self.width, self.head.number_columns) == (other.width, columns):
            return True
        if self.n_named:
            names = [name for index, name in enumerate(other.names) if index in columns]
            return len(other.numbers) > 1 and self.layout.wanted.count_in(names) > 0
        return len(columns) > 1 and 2 * other.size >= self.size

    def table(self, columns: list[RawColumn], **details: Any) -> RawTable:
        """Return the table of the data rows' `columns`, without its totals."""
        check_size(len(self.numbers), self.width)
        if len(self._remarks.get(_MARKED, ())) == len(self.numbers):
            self._remarks.pop(_MARKED, None)
        notes = self.notes + [note.format(row_list(rows)) for note, rows in self._remarks.items()]
        if short := [name for name in self.names[self._fewest_cells :] if name]:
            notes.append(f"Rows are shorter than the header, so they have gaps in {listed(short)}.")
        below_names = list(self.header_rows.values())[1:2]
        units = self.head.units_in(below_names[0]) if below_names else {}
        beside = self.head.columns_of_notes()
        for index, column in enumerate(columns):
            column.aside = "notes beside the table" if index in beside else ""
            column.header = self._headers.get(column.written_name, "")
            column.unit = units.get(index, "")
        rows, has_header = np.array(self.numbers, np.intp), bool(self.header_rows)
        options = self.layout.options
        table = RawTable(self.layout.source, columns, rows, has_header, notes, options, **details)
        last = [(number, trimmed(cells)) for number, cells in self._last if not is_blank(cells)]
        drop_totals(table, last, self.head.number_columns)
        return table


def _rows_between(blocks: Sequence[Block]) -> list[tuple[int, int]]:
    """Return the first and last of the rows that part each block's data from the next one's."""
    gaps = []
    for above, below in pairwise(blocks):
        fitting = (number for number, cells in below.head.rows if blocks[0].head.fits(cells))
        start = below.numbers[0] if below.names == blocks[0].names else next(fitting, below.start)
        gaps.append((above.last_row + 1, start - 1))
    return gaps


def _span(first: int, last: int, table: Block) -> str:
    rows = f"row {first}" if first == last else f"rows {first} to {last}"
    return f"{rows}, {'above' if first < table.start else 'below'} the table"


def _quoted(cells: list[str]) -> str:
    return shown(", ".join(cells))


def _is_sentence(text: str) -> bool:
    return text.count(" ") >= 3 or ": " in text or text.startswith(("*", "`"))
