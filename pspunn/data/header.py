"""The top of a block of rows: what its data look like, and which rows above them are its header."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile

from pspunn.data.spelling import is_gap, is_value, is_word, parse_limit, parse_number
from pspunn.data.table import Wanted
from pspunn.model.units import is_unit
from pspunn.text import clean

Record = tuple[int, list[str]]
"""A row's number, from 1, and its cells."""

HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_LONGEST_HEAD = 10_000  # with blank rows and comments
_MOST_HEADER_ROWS = 20
_FEWEST_ROWS_FOR_A_PATTERN = 5
_YEAR = re.compile(r"(19|20)\d\d")
_ID = re.compile(r"[^\W\d]+[ -]?\d+")
_NO_READING = re.compile(r"(?i)tbd|unknown|pending|not .+")
_WIDTH_AND_TYPE = re.compile(r"(?i)\d+[sdn]")  # as in the second row of USGS's RDB files


def is_blank(cells: list[str]) -> bool:
    """Tell whether a row holds nothing."""
    return not "".join(cells).strip()


def is_comment(cells: list[str]) -> bool:
    """Tell whether a row is a remark. ``#3,1.5`` and ``#ff0000`` are data."""
    first = cells[0] if cells else ""
    return first[:1] == "#" and (first[1:2].isspace() or (first[1:2] == "#" and len(cells) == 1))


def is_reading(text: str) -> bool:
    """Tell whether a cleaned cell is a number, a date, or a bound such as ``<0.05``."""
    return is_value(text.lstrip("~= ")) or parse_limit(text) is not None


def is_label(text: str) -> bool:
    """Tell whether a cleaned cell is neither a reading nor a gap."""
    return not is_gap(text) and not is_reading(text)


def trimmed(cells: list[str]) -> list[str]:
    """Clean a row's cells, and drop the empty ones at its end."""
    cleaned = [clean(cell) for cell in cells]
    while cleaned and not cleaned[-1]:
        cleaned.pop()
    return cleaned


def filled(cells: list[str]) -> int:
    """Count a cleaned row's cells that are not empty."""
    return len(cells) - cells.count("")


def take_head(records: Iterator[Record], wanted: Wanted) -> tuple[list[Record], list[Record]]:
    """Take enough rows to see how a block is laid out, and the row, if any, that may end it.

    That is a row of words below rows with values, if it is set apart by a blank row, by its
    length, or by a wanted name.
    """
    head: list[Record] = []
    room, n_with_values, length, is_apart = _HEAD_CELLS, 0, 0, False
    above: list[str] = []
    for number, raw in records:
        if is_blank(raw):
            is_apart = True
        elif not is_comment(raw) and (cells := trimmed(raw)):
            has_values = any(map(is_reading, cells))
            if has_values:
                may_end = is_apart and is_label(cells[0]) and any(map(is_value, above[:1]))
            else:
                is_apart = is_apart or len(raw) != length or wanted.count_in(cells) > 0
                may_end = is_apart and any(map(is_label, cells))
            if may_end and n_with_values > 1:
                return head, [(number, raw)]
            n_with_values += has_values
            above, length, is_apart = cells, len(raw), False
            room -= min(max(len(raw), _HEAD_CELLS // HEAD_ROWS), _HEAD_CELLS // 20)
        head.append((number, raw))
        if room <= 0 or len(head) >= _LONGEST_HEAD:
            break
    return head, []


class Head:
    """A block's first rows that are not blank. The later ones show what its data look like."""

    def __init__(self, records: list[Record], is_spaced: bool) -> None:
        self.rows = [(number, cells) for number, raw in records if (cells := trimmed(raw))]
        self.is_spaced = is_spaced
        self.lengths = {number: len(raw) for number, raw in records}  # with empty cells at the end
        plain = [row for row in self.rows if not is_comment(row[1])] or self.rows[-1:]
        later = plain[len(plain) // 2 :]
        steps = (b[0] - a[0] for a, b in pairwise(plain[-len(later) - 1 :]))
        self.usual_step = min(steps, default=1)  # 2 where every row has a blank one below it
        if is_spaced:  # prose falls into cells too, but only the table's rows agree in length
            length = Counter(len(cells) for _, cells in reversed(later)).most_common(1)[0][0]
            later = [row for row in later if len(row[1]) == length]
        self.usual_fill = sorted(filled(cells) for _, cells in later)[len(later) * 3 // 4]
        later = [row for row in later if self.is_wide(row[1])]
        self.sample = [cells for _, cells in later]
        lengths = Counter(self.lengths[number] for number, _ in later)
        self.usual_length = max(lengths, key=lambda length: (lengths[length], length))
        self.longest = max(map(len, self.sample))
        self.number_columns = set(filter(self._holds_values, range(self.longest)))
        distinct = {tuple(cells) for _, cells in self.rows}
        self._occurrences = Counter(pair for row in distinct for pair in enumerate(row) if pair[1])

    def _column(self, index: int) -> list[str]:
        return [row[index] for row in self.sample if index < len(row) and not is_gap(row[index])]

    def _holds_values(self, index: int) -> bool:
        present = self._column(index)
        return bool(present) and 2 * sum(map(is_reading, present)) >= len(present)

    def _over_numbers(self, cells: list[str]) -> list[str]:
        return [cells[index] for index in sorted(self.number_columns) if index < len(cells)]

    @cached_property
    def n_variables(self) -> int:
        """How many columns hold values, or labels that recur."""
        texts = (self._column(i) for i in range(self.longest) if i not in self.number_columns)
        return len(self.number_columns) + sum(len(set(own)) < len(own) for own in texts)

    def is_wide(self, cells: list[str]) -> bool:
        """Tell whether a row has over half as many cells as the data."""
        return 2 * filled(cells) > self.usual_fill

    def are_names(self, cells: list[str]) -> bool:
        """Tell whether a row surely names the columns: it has a new word above each of numbers."""
        over = [cells[i] if i < len(cells) else "" for i in self.number_columns - {0}]
        is_new = not any(cell in self._cells(i, cells) for i, cell in enumerate(cells) if cell)
        return is_new and all(over) and sum(map(is_label, self._over_numbers(cells))) > 1

    def fits(self, cells: list[str]) -> bool:
        """Tell whether a row has values where the data have, and no word there."""
        over = self._over_numbers(cells)
        if is_comment(cells) or (self.is_spaced and len(cells) != self.longest):
            return False
        if not self.number_columns:
            return self.is_wide(cells) and any(self._occurrences[p] > 1 for p in enumerate(cells))
        return self.is_wide(cells) and any(map(is_reading, over)) and not any(map(is_label, over))

    def names_row(self, wanted: Wanted) -> int | None:
        """Return the index of the row with the wanted names, or else of the one most like names."""
        ranks: dict[int, tuple[int, ...]] = {}
        is_above_prose = False
        first_data = next((i for i, row in enumerate(self.rows) if self.fits(row[1])), None)
        for index in range(len(self.rows) - 1 if first_data is None else first_data, -1, -1):
            cells = self.rows[index][1]
            names, comment, over = self._names(cells), is_comment(cells), self._over_numbers(cells)
            is_like_names = sum(map(is_word, over)) > sum(map(is_value, over))
            if not self.number_columns:
                is_like_names = not wanted.headerless and index != first_data
            named = wanted.count_in(names)
            recurring = [pair[1] for pair in enumerate(cells) if self._occurrences[pair] > 1]
            is_data_label = index == first_data and any(map(is_value, cells))
            if (is_data_label and wanted.count_in(recurring)) or len(cells) == 1 < self.longest:
                named = 0  # the name is one of its column's labels, or a title
            is_full = len(names) == self.longest or not (comment or self.is_spaced)
            is_prose = self.is_spaced and not comment and len(names) != self.longest
            is_above_prose |= is_prose and index != first_data
            is_wide = self.is_wide(cells) and (is_full or not comment)
            if named or (is_like_names and is_wide):
                fits = len(names) <= max(self.longest, self.usual_length)
                covers = len(names) >= self.longest
                shape = is_wide, not comment, not is_above_prose, covers, fits
                # Names come above their units, but at the end of a run of comments.
                place = index if comment or len(names) < len(cells) else -index
                ranks[index] = (named, *shape, len({*cells} - {""}), place)
        best = max(ranks, key=ranks.__getitem__, default=None)
        if best and not ranks[best][0]:
            # An oscilloscope numbers its channels, so only their units look like names.
            above, cells = self.rows[best - 1][1], self.rows[best][1]
            is_named = len(above) == len(cells) and not set(wanted.names).isdisjoint(above)
            if is_named and all(is_unit(cell) or is_unit(cell.lower()) for cell in cells):
                return best - 1
        return best

    def first_data_row(self) -> int:
        """Return the index of the first row below the titles of a block without a header."""
        for index, (_, cells) in enumerate(self.rows):
            has_words = any(map(is_word, self._over_numbers(cells)))
            is_full = len(cells) == self.longest if self.is_spaced else self.is_wide(cells)
            if not is_comment(cells) and (is_full or not has_words):
                return index
        return 0

    def may_be_names(self, cells: list[str]) -> bool:
        """Tell whether a first row has words, or wavelengths, years or pandas' 0, 1, 2."""
        over = self._over_numbers(cells)
        below = [c for row in self.sample if row is not cells for c in self._over_numbers(row)]
        whole = [int(cell) for cell in over if re.fullmatch(r"\d{1,9}", cell)]
        steps = {second - first for first, second in pairwise(whole)}
        if not below or len(whole) < len(over) or len(steps) != 1 or min(steps) < 1:
            return any(map(is_label, over))
        fractions = sum("." in cell or "," in cell for cell in below) >= len(below) / 2
        years = all(map(_YEAR.fullmatch, over)) and not any(map(_YEAR.fullmatch, below))
        return years or sum((len(whole) > 2, fractions, whole == list(range(len(whole))))) >= 2

    def header_at(self, index: int) -> tuple[list[str], dict[int, list[str]]]:
        """Return the names in the row at `index`, and all the rows of that header by number.

        The header goes on to the last row that is unlike the data, as units or replicates are.
        """
        (number, cells), *below = self.rows[index:]
        top = (row for row in below[:_MOST_HEADER_ROWS] if not is_comment(row[1]))
        more = list(takewhile(lambda row: self._oddness(row[1], cells) > 0, top))
        while more and self._oddness(more[-1][1], cells) < 2:  # one odd cell may be a typing error
            more.pop()
        names = self._names(cells)
        # R's write.table and a printed data frame have no cell above their row numbers.
        if below and all(
            len(row) == len(cells) + 1 and row[0] == str(position)
            for position, (_, row) in enumerate(below, start=int(below[0][1][0] != "0"))
        ):
            names = ["", *names]
        if not names[0]:  # under groups of columns, the first one's name is often a row lower
            names[0] = next((row[0] for _, row in reversed(more) if is_word(row[0])), "")
        return names, {number: cells, **dict(more)}

    def units_in(self, cells: list[str]) -> dict[int, str]:
        """Return the units in a row of the header, by column, if it is a row of units."""
        texts = {i: cell.strip("[]()") for i, cell in enumerate(cells) if i in self.number_columns}
        units = {index: text for index, text in texts.items() if cells[0] and is_unit(text)}
        return units if 2 * len(units) >= filled(list(texts.values())) else {}

    def columns_of_notes(self) -> set[int]:
        """Return the mostly empty columns that an empty one parts from the table."""
        used = [i for i in range(self.longest) if 2 * len(self._column(i)) > len(self.sample)]
        width = max(len(cells) for _, cells in self.rows)
        taken = {index for _, cells in self.rows for index, cell in enumerate(cells) if cell}
        empty = set(range(width)) - taken
        left = max((index for index in empty if used and index < used[0]), default=0)
        right = min((index for index in empty if used and index > used[-1]), default=width)
        return {*range(left), *range(right + 1, width)}

    def _names(self, cells: list[str]) -> list[str]:
        """Return a header's names, without a label, a comment's mark or pandas' name for none."""
        names = [re.sub(r"^Unnamed: \d+(\.\d+)*$", "", cell) for cell in cells]
        if len(names) == self.longest + 1 and re.fullmatch(r".*:|~.*|[%!;]+|//", names[0]):
            return names[1:]
        if is_comment(names) and not re.match(r"# (of|per)\b", names[0]):
            names[0] = names[0].lstrip("# ")
        return names

    def _oddness(self, cells: list[str], header: list[str]) -> float:
        """Count the signs that a row just below the `header` is no row of data."""
        if len(cells) > 1 and all(map(_WIDTH_AND_TYPE.fullmatch, cells)) and not self._has_units():
            return 2
        own = dict(set(enumerate(cells)) - set(enumerate(header)))  # a merged name spans both rows
        texts = [cell for index, cell in own.items() if index not in self.number_columns]
        if any(is_label(cell) and cell in self._cells(i, cells) for i, cell in own.items()):
            return 0
        over = {i: cell for i, cell in own.items() if i in self.number_columns and cell}
        words = [c for c in over.values() if is_label(c) and not _NO_READING.fullmatch(c)]
        dashes = [i for i, cell in over.items() if cell == "-" and "-" not in self._cells(i, cells)]
        values = {index: cell for index, cell in over.items() if is_reading(cell)}
        lacks_start = not cells[0] and "" not in self._cells(0, cells)
        if values and not (lacks_start or own.get(0) in words):
            return 0
        if not values and set(cells) <= {"-", ""}:
            return 2 if dashes and self.longest > 1 else 0
        if not (words or values) or (cells[0] and any(map(_ID.fullmatch, texts[:1] * (0 in own)))):
            return 2 if self._is_remark(cells) else lacks_start
        unlike = [self._is_unlike(index, cell) for index, cell in values.items()]
        is_unit = bool(words) and words[0][0] in "[("
        signs = len(words) + len(dashes) + lacks_start + is_unit + self._is_remark(cells)
        # Whole numbers among fractions are weaker signs, and count only if most values are such.
        return signs + sum(unlike) / 2 if 2 * sum(unlike) >= len(unlike) else min(signs, 1)

    def _cells(self, index: int, but: list[str]) -> set[str]:
        return {"".join(row[index : index + 1]) for row in self.sample if row is not but}

    def _is_remark(self, cells: list[str]) -> bool:
        is_alone = len(cells) == 1 < self.longest and 0 in self.number_columns
        return is_alone and is_label(cells[0]) and not cells[0].isalnum()

    def _has_units(self) -> bool:
        return any(number.unit for number in map(parse_number, self.sample[-1]) if number)

    def _is_unlike(self, index: int, cell: str) -> bool:
        """Tell whether a value has a unit that its column lacks, or far fewer decimals."""
        column, number = self._column(index), parse_number(cell)
        if len(column) < _FEWEST_ROWS_FOR_A_PATTERN or number is None or not any(number[:2]):
            return False
        if number.unit not in {other.unit for other in map(parse_number, column) if other}:
            return True
        decimals = sorted(map(_decimals, column))[len(column) // 4]
        return _decimals(cell) < min(decimals, max(decimals - 1, 1))


def _decimals(text: str) -> int:
    return len(found[1]) if (found := re.search(r"[.,](\d*)", text)) else 0
