"""Where the table is among a file's or a sheet's rows: its header, and which rows are data."""

import re
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from pspunn.data.columns import Distinct, read_numbers
from pspunn.data.spelling import is_gap, is_value, is_word, parse_number
from pspunn.data.table import RawColumn, RawTable, Wanted, check_size
from pspunn.errors import InputError, Message, Option
from pspunn.text import clean, counted, match_key, row_list, shown

Record = tuple[int, list[str]]
"""A row's number, from 1, and its cells."""

HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_LONGEST_HEAD = 10_000  # with blank rows and comments
_ROWS_SEARCHED = 50  # for a header, and for footnotes and totals
_MOST_UNITS_ROWS = 3
_FEWEST_ROWS_FOR_ONE_SIGN = 10  # in fewer, a total's label or sum alone may be chance
_MARKED = "Read {} as data, in spite of a leading # or //. Delete a row that is commented out."
_YEAR = re.compile(r"(19|20)\d\d")
_ID = re.compile(r"[^\W\d]+[ -]?\d+")
_NO_READING = re.compile(r"(?i)n\.?d\.?|bdl|<? ?lo[dq]|tbd|unknown|pending|not .+")
_SUMMARY = re.compile(
    r"(?i)((?P<total>(grand )?(total[se]?|totaal|sum|summe|somme|suma|gesamt|合计|合計|итого))"
    r"|mean|average|avg|median|min(imum)?|max(imum)?|count|variance|mittelwert"
    r"|sd|std|std?\.? ?dev\.?|standard (deviation|error)):?"
)


def is_blank(cells: list[str]) -> bool:
    """Tell whether a row holds nothing."""
    return not "".join(cells).strip()


def is_comment(cells: list[str]) -> bool:
    """Tell whether a row is a remark. ``#3,1.5`` and ``#ff0000`` are data."""
    first = cells[0] if cells else ""
    return first[:1] == "#" and (first[1:2].isspace() or (first[1:2] == "#" and len(cells) == 1))


def trimmed(cells: list[str]) -> list[str]:
    """Clean a row's cells, and drop the empty ones at its end."""
    cleaned = [clean(cell) for cell in cells]
    while cleaned and not cleaned[-1]:
        cleaned.pop()
    return cleaned


def take_head(records: Iterable[Record], header: int | None = None) -> list[Record]:
    """Take enough rows to see how a table is laid out, and all up to the row `header`."""
    head, room = [], _HEAD_CELLS
    for number, cells in records:
        head.append((number, cells))
        if number >= (header or 0) and not is_blank(cells) and not is_comment(cells):
            room -= min(max(len(cells), _HEAD_CELLS // HEAD_ROWS), _HEAD_CELLS // 20)
        if room <= 0 or len(head) >= _LONGEST_HEAD:
            break
    return head


class Layout:
    """A table's column names, found in its `head`, and the data rows among those then offered.

    A sheet has no `separator`, and a short or a long row is no fault in it.
    """

    def __init__(
        self,
        head: list[Record],
        source: str,
        separator: str | None,
        header: int | None,
        wanted: Wanted,
    ) -> None:
        self.source, self.separator, self.notes = source, separator, list[str]()
        self.numbers = array("q")  # of the data rows
        self.doubtful: list[Record] = []  # rows that are data only if data follows them
        self._last: deque[Record] = deque(maxlen=_ROWS_SEARCHED)
        self._remarks: dict[str, list[int]] = defaultdict(list)

        rows = [(n, cells) for n, raw in head if not is_blank(raw) and (cells := trimmed(raw))]
        if header and header not in dict(rows):
            problem = f": that row of {source} is empty or past its end."
            raise InputError(Message(Option("header", header), problem))
        if not rows:
            raise InputError(f"{source} is empty.")
        check_size(0, max(len(cells) for _, cells in rows))
        lengths = {number: len(cells) for number, cells in head}  # with empty cells at the end
        top = _Top([row for row in rows if row[0] >= (header or 0)], lengths, separator == " ")
        index = top.header_index(wanted) if header is None else 0 if header else None
        start, cells = top.first_data_row() if index is None else top.rows[index]
        if above := [number for number, _ in rows if number < start]:
            self.notes.append(f"Skipped {row_list(above)}, above the table.")
        self.names, self.header_rows = ([], {}) if index is None else top.header_at(index)
        for number, units in list(self.header_rows.items())[1:]:
            self.notes.append(f"Skipped row {number} as units: {shown(', '.join(units))}.")
        if index is None and header is None:
            if top.may_be_names(cells):
                doubt = (
                    f"{source}, row {start}: cannot tell whether {shown(', '.join(cells))} names"
                )
                ways = Option("header", start), " if it does, or ", Option("header", 0)
                raise InputError(Message(doubt, " the columns. Pass ", *ways, " if it is data."))
            note = f"Found no header, so row {start} is data and columns are named by position"
            self.notes.append(Message(note, " (see ", Option("header"), ")."))
        self.first_row = max(self.header_rows, default=start - 1 if above else 0) + 1
        self.sample = [c for n, c in rows if n >= self.first_row and not is_comment(c)]
        self.number_columns = top.number_columns
        # Cells below an empty part of the header are columns without a name. In a text file, that
        # is only so where the header has the separators for them.
        longest = max(map(len, self.sample), default=1)
        self._fewest_cells = len(self.names) or longest
        longest = min(longest, lengths[start]) if self.names and separator else longest
        self.names += [""] * (longest - len(self.names))
        self.width = len(self.names)
        self._headers = {clean(cell): cell for cell in dict(head)[start]}
        self._header_starts = {cells[0] for cells in self.header_rows.values()}

    def offer(self, number: int, cells: list[str]) -> list[list[str]]:
        """Return the data rows that the next row settles: itself, and doubtful ones above it."""
        first = clean(cells[0]) if cells else ""
        is_marked = first.startswith(("#", "//")) and not is_gap(first)
        was_value = is_marked and 0 in self.number_columns and is_value(first.lstrip("#/ "))
        # A blank line is spacing, but a row of separators or a lone "" stands for a row of gaps.
        is_quoted_gap = self.width == 1 and self.separator and cells and not cells[0].isspace()
        if number < self.first_row:
            pass
        elif not first and is_blank(cells):
            if is_quoted_gap:
                return self._keep(number, cells)
            self.doubtful += [(number, [])] * (self.width == 1 or len(cells) > 1)
        elif first in self._header_starts and trimmed(cells) in self.header_rows.values():
            self._remarks["Skipped {}: a repeat of the header."].append(number)
        elif is_marked and (is_comment(cells) or was_value or len(cells) == 1 < self.width):
            self._remarks["Skipped {}: a comment."].append(number)
        elif not (first and len(cells) == self.width > 1 and cells[1]) and self._is_note(cells):
            self.doubtful.append((number, cells))
        else:
            if is_marked:
                self._remarks[_MARKED].append(number)
            return self._keep(number, cells)
        return []

    def finish(self) -> list[list[str]]:
        """Skip the doubtful rows at the end, unless they are all that there is or too many."""
        footer, kept = [row for row in self.doubtful if row[1]], []
        if len(footer) > _ROWS_SEARCHED or (not self.numbers and self.doubtful and self.width > 1):
            last = (footer or self.doubtful)[-1]
            self.doubtful = [row for row in self.doubtful if row[0] < last[0]]
            kept = self._keep(*last)
        for number, cells in self.doubtful if self.width > 1 else ():
            why = "a footnote" if cells else "empty, below the table"
            self._remarks[f"Skipped {{}}: {why}."].append(number)
        return kept

    def table(self, columns: list[RawColumn], **details: Any) -> RawTable:
        """Return the table of the data rows' `columns`, without its totals."""
        check_size(len(self.numbers), self.width)
        if len(self._remarks.get(_MARKED, ())) == len(self.numbers):
            self._remarks.pop(_MARKED, None)
        notes = self.notes + [note.format(row_list(rows)) for note, rows in self._remarks.items()]
        rows = np.array(self.numbers, np.intp)
        for column in columns:
            column.header = self._headers.get(column.written_name, "")
        table = RawTable(self.source, columns, rows, bool(self.header_rows), notes, **details)
        last = [(number, trimmed(cells)) for number, cells in self._last if not is_blank(cells)]
        _drop_totals(table, last, self.number_columns)
        return table

    def _is_note(self, cells: list[str]) -> bool:
        """Tell whether a row that is not full would be a footnote if it came last."""
        (index, text), *others = [(i, clean(cell)) for i, cell in enumerate(cells) if cell.strip()]
        is_short = len(cells) < self._fewest_cells and self.separator is not None
        if self.width == 1 or is_value(text):
            return False
        if (self.separator == " " and len(cells) != self.width) or (is_short and len(cells) == 1):
            return True
        if index in self.number_columns or (others and not is_short):
            return (is_short or not others) and (" " in text or _is_sentence(text))
        # Among long names, one more is a row whose other cells are gaps.
        names = (row[index] for row in self.sample if index < len(row) and _filled(row) > 1)
        return _is_sentence(text) and (is_short or not any(map(_is_sentence, names)))

    def _keep(self, number: int, cells: list[str]) -> list[list[str]]:
        kept = []
        for row, own in [*self.doubtful, (number, cells)]:
            if self.separator and (
                0 < len(own) < self._fewest_cells or not is_blank(own[self.width :])
            ):
                advice = "Give every row one cell for each column"
                if len(own) > self.width and self.separator == ",":
                    advice = "Put quotation marks around a cell that holds a comma"
                problem = (
                    f"{self.source}, row {row} has {counted(len(own), 'cell')} (from "
                    f"{shown(own[0])}), but the table has {counted(self.width, 'column')}. {advice}"
                )
                options = Option("separator"), " and ", Option("header")
                raise InputError(Message(problem, ", or check ", *options, "."))
            kept.append(own[: self.width] + [""] * (self.width - len(own)))
            self.numbers.append(row)
            self._last.append((row, kept[-1]))
        self.doubtful.clear()
        return kept


def _is_sentence(text: str) -> bool:
    return text.count(" ") >= 3 or ": " in text or text.startswith(("*", "`"))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


class _Top:
    """The first rows that are not blank, and what their columns look like."""

    def __init__(self, rows: list[Record], lengths: dict[int, int], spaced: bool) -> None:
        self.rows = rows
        self.late_length = lengths[rows[len(rows) * 3 // 4][0]]
        # The later rows are past any title.
        plain = [cells for _, cells in rows if not is_comment(cells)] or [rows[-1][1]]
        later = plain[len(plain) // 2 :]
        if spaced:  # prose falls into cells too, but only the table's rows agree in length
            length = Counter(map(len, reversed(later))).most_common(1)[0][0]
            later = [cells for cells in later if len(cells) == length]
        self.usual_fill = sorted(map(_filled, later))[len(later) * 3 // 4]
        self.sample = [cells for cells in later if self._is_wide(cells)]
        self.longest = max(map(len, self.sample))
        self.number_columns = set(filter(self._holds_values, range(self.longest)))
        distinct = {tuple(cells) for _, cells in rows}
        self.occurrences = Counter(pair for row in distinct for pair in enumerate(row) if pair[1])
        self.below_prose = self._end_of_prose() if spaced else 0

    def _holds_values(self, index: int) -> bool:
        present = [row[index] for row in self.sample if index < len(row) and not is_gap(row[index])]
        return bool(present) and 2 * sum(map(is_value, present)) >= len(present)

    def _is_wide(self, cells: list[str]) -> bool:
        return 2 * _filled(cells) > self.usual_fill

    def _over_numbers(self, cells: list[str]) -> list[str]:
        return [cells[index] for index in sorted(self.number_columns) if index < len(cells)]

    def _has_words(self, cells: list[str]) -> bool:
        return any(map(is_word, self._over_numbers(cells)))

    def _end_of_prose(self) -> int:
        """Return the index below the last line of prose that precedes a row of numbers."""
        end = 0
        for index, (_, cells) in enumerate(self.rows):
            if is_comment(cells) or not self._has_words(cells):
                if len(cells) == self.longest and not is_comment(cells):
                    return end
            elif len(self._names(cells)) != self.longest:
                end = index + 1
        return 0

    def _names(self, cells: list[str]) -> list[str]:
        """Return a header's names, without a label, a comment's mark or pandas' name for none."""
        names = [re.sub(r"^Unnamed: \d+(\.\d+)*$", "", cell) for cell in cells]
        if len(names) == self.longest + 1 and names[0].endswith(":"):
            return names[1:]
        if is_comment(names) and not re.match(r"# (of|per)\b", names[0]):
            names[0] = names[0].lstrip("# ")
        return names

    def _looks_like_names(self, cells: list[str], wanted: Wanted) -> bool:
        if not self.number_columns:
            return not (wanted.headerless or any(self.occurrences[p] > 1 for p in enumerate(cells)))
        over = self._over_numbers(cells)
        return sum(map(is_word, over)) > sum(map(is_value, over))

    def header_index(self, wanted: Wanted) -> int | None:
        """Return the row that is most like a header, of those that no full data row precedes."""
        keys, all_keys = wanted.keys, set(map(match_key, wanted.names))
        ranks: dict[int, tuple[int, ...]] = {}
        widest_data = n_searched = 0
        for index, (_, cells) in enumerate(self.rows):
            comment, is_prose = is_comment(cells), index < self.below_prose
            like_names = self._looks_like_names(cells, wanted)
            names = self._names(cells)
            found = set(map(match_key, names)) & all_keys
            # Names that are numbers count only if the first row has every one of them.
            all_found = found == all_keys and len(found) > 1 and not widest_data
            named = len(found if all_found else found & keys)
            has_values = any(map(is_value, cells))
            labels = (match_key(p[1]) for p in enumerate(cells) if self.occurrences[p] > 1)
            if named and has_values and not like_names and keys.intersection(labels):
                named = 0  # the wanted name is in fact one of its column's labels
            is_new = _filled(cells) > widest_data
            wide = self._is_wide(cells) and (not comment or len(cells) == self.longest)
            if (named and (like_names or is_new)) or (like_names and is_new and wide):
                fits = len(names) <= max(self.longest, self.late_length)
                shape = wide, not comment, not is_prose, fits, len({*cells} - {""})
                ranks[index] = (named, *shape, index if comment else -index)
            if not (comment or is_prose):
                if not like_names and (has_values or not self.number_columns):
                    widest_data = max(widest_data, _filled(cells))
                if (n_searched := n_searched + 1) >= _ROWS_SEARCHED:
                    break
        return max(ranks, key=ranks.__getitem__, default=None)

    def first_data_row(self) -> Record:
        """Return the first row below the titles and comments of a table without a header."""
        rows = (row for row in self.rows[self.below_prose :] if not is_comment(row[1]))
        return next(
            (r for r in rows if self._is_wide(r[1]) or not self._has_words(r[1])), self.rows[0]
        )

    def may_be_names(self, cells: list[str]) -> bool:
        """Tell whether a first row has words, or wavelengths, years or pandas' 0, 1, 2."""
        over = self._over_numbers(cells)
        below = [c for row in self.sample if row is not cells for c in self._over_numbers(row)]
        whole = [int(cell) for cell in over if re.fullmatch(r"\d{1,9}", cell)]
        steps = {second - first for first, second in pairwise(whole)}
        if not below or len(whole) < len(over) or len(steps) != 1 or min(steps) < 1:
            return self._has_words(cells)
        fractions = sum("." in cell or "," in cell for cell in below) >= len(below) / 2
        years = all(map(_YEAR.fullmatch, over)) and not any(map(_YEAR.fullmatch, below))
        return years or sum((len(whole) > 2, fractions, whole == list(range(len(whole))))) >= 2

    def header_at(self, index: int) -> tuple[list[str], dict[int, list[str]]]:
        """Return the names in the row at `index`, and that row with any of units below it."""
        (number, cells), *below = self.rows[index:]
        units = takewhile(lambda row: self._holds_units(row[1], cells), below[:_MOST_UNITS_ROWS])
        # R's write.table and a printed data frame have no cell above their row numbers.
        is_numbered = bool(below) and all(
            len(row) == len(cells) + 1 and row[0] == str(position)
            for position, (_, row) in enumerate(below, start=int(below[0][1][0] != "0"))
        )
        return [""] * is_numbered + self._names(cells), {number: cells, **dict(units)}

    def _holds_units(self, cells: list[str], header: list[str]) -> bool:
        over = self._over_numbers(cells)
        own = set(enumerate(cells)) - set(enumerate(header))  # a merged name spans both rows
        recurs = any(self.occurrences[pair] > 1 for pair in own if pair[1] != "-")
        has_values = any(is_value(cell.lstrip("<>~= ")) for cell in over)  # as <0.1 is
        has_id = any(_ID.fullmatch(cell) for i, cell in own if i not in self.number_columns)
        if recurs or has_values or has_id or not own or is_comment(cells):
            return False
        words = [cell for cell in over if is_word(cell) and not _NO_READING.fullmatch(cell)]
        dashes = sum(self.occurrences[i, "-"] == 1 for i in self.number_columns if (i, "-") in own)
        if not words:
            return dashes > 0 and self.longest > 1 and set(cells) <= {"-", ""}
        return len(words) + dashes > 1 or words[0][0] in "[("  # one word may be a slip


def _drop_totals(table: RawTable, rows: list[Record], number_columns: set[int]) -> None:
    """Take off the last of `rows`, as long as their labels say that they sum the table up."""
    labels = [next(filter(is_word, cells), "") for _, cells in rows]
    in_block, end = False, len(table.rows)
    while rows:
        (number, cells), label = rows.pop(), labels.pop()
        if number != table.rows[-1] and len(table.rows) == end:
            return
        table.rows = table.rows[table.rows <= number]  # without the blank rows above a total
        is_long, summary = len(table.rows) > _FEWEST_ROWS_FOR_ONE_SIGN, _SUMMARY.fullmatch(label)
        numbers = [
            table.columns[i] for i, c in enumerate(cells) if i in number_columns and parse_number(c)
        ]
        if not summary:
            if is_long and len(numbers) > 1 and all(_sums_up(table, c, True) for c in numbers):
                table.notes.append(f"Row {number} is read as data. Remove it if it is a total.")
            return
        distinct = Distinct.of(table, table.columns[cells.index(label)])
        others = {match_key(distinct.texts[code]) for code in np.unique(distinct.codes[:-1])}
        if match_key(label) in others:
            return  # a category such as "average"
        # A label may be a name, as Max or SD is, unless it stands among numbers or in a block.
        is_total = bool(summary["total"])
        in_block = in_block or bool(labels and _SUMMARY.fullmatch(labels[-1]))
        among_numbers = (cells.index(label) in number_columns or others == {""}) and len(cells) > 1
        agrees = (is_long and (is_total or in_block)) or all(
            _sums_up(table, c, is_total) for c in numbers
        )
        if not (among_numbers or (numbers and agrees)):
            table.notes.append(
                f"Row {number}, {label!r}, is read as data. Remove it if it is a summary."
            )
            return
        table.notes.append(f"Skipped row {number}: a total or an average.")
        table.rows, in_block = table.rows[:-1], not is_total


def _sums_up(table: RawTable, column: RawColumn, is_total: bool) -> bool:
    """Tell whether a column's last value is the total, or the mean, of two or more above it."""
    try:
        values = read_numbers(table, column, notes=[])
    except InputError:
        return False
    last, above = values[-1], values[:-1][~np.isnan(values[:-1])]
    # A mean is often shown with few digits.
    rounding = (
        0 if is_total else 0.5 * 0.1 ** len(np.format_float_positional(last).partition(".")[2])
    )
    summary = above.sum() / (1 if is_total else len(above) or 1)
    return bool(np.count_nonzero(above) > 1 and np.isclose(last, summary, rtol=1e-3, atol=rounding))
