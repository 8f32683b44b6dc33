"""A model as one spreadsheet formula."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

import numpy as np

from pspunn.errors import InputError
from pspunn.export.code import Code, Listing, Printer, extent, filled, probability_tree, typed
from pspunn.export.dates import FIELD_WIDTH, ISO, MONTHS, date_layout
from pspunn.formula.bounds import Bounds
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import Call, Power
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.fitted import Label, ProductModel
from pspunn.model.formula import is_limit
from pspunn.model.times import SECONDS_IN, TimeScale
from pspunn.text import shown

# Excel's limits. A string may hold 255 units of UTF-16, which is at least half as many characters.
LONGEST_FORMULA, _LONGEST_STRING = 8192, 127
DEEPEST = 24  # steps, each of up to two of the 64 levels of functions, with room to read a cell
_SMALLEST, _LARGEST = 2.2251e-308, 9.99999999999999e307
_WIDEST_ANGLE = 2**27
_HUGE = "1E+150"  # stands in for infinity, and can still be multiplied
_MISPLACED = "The columns are not where this formula expects them"


def to_excel(model: ProductModel, probability: Label | None = None) -> str:
    """Return a formula for row 2 of a sheet that has the model's columns from A on."""
    columns = model.encoding.columns
    printer = ExcelPrinter(model, {c: f"${letters(c)}2" for c in range(len(columns))})
    if probability is not None:
        (result,) = printer.translate(probability_tree(model, probability))
    else:
        result = (
            _best_label(model, printer)
            if model.labels
            else printer.translate(model.formula.tree)[0]
        )
    length, depth = extent(result)
    if length < 2 * LONGEST_FORMULA and depth <= DEEPEST:
        code = Listing().write(result)
        # Another column's cells would pass for numbers or new categories, with no error.
        if model.named_columns and model.used_columns:
            names = {c: _trimmed(columns[c].header or columns[c].name) for c in model.used_columns}
            tests = (f"TRIM(${letters(c)}$1)={printer.literal(name)}" for c, name in names.items())
            code = f'IF(AND({",".join(tests)}),{code},"{_MISPLACED}")'
        if len(formula := packed(code)) + len(re.findall("[^\0-\uffff]", code)) <= LONGEST_FORMULA:
            return formula
    raise InputError(
        f"The model does not fit in one cell, where Excel allows {LONGEST_FORMULA:,} characters. "
        "Write a workbook with: pspunn export MODEL --out model.xlsx"
    )


def layout(model: ProductModel) -> str:
    """Return a sentence on where the formula of `to_excel` looks for its inputs."""
    places = [
        f"{shown(model.encoding.columns[c].name)} in {letters(c)}" for c in model.used_columns
    ]
    return "Paste it in row 2, and fill down." + f" It needs {', '.join(places)}." * bool(places)


def _best_label(model: ProductModel, printer: "ExcelPrinter") -> Code:
    trees, labels = model.formula.trees, [*map(printer.literal, model.labels)]
    if len(trees) == 2:
        return filled("IF({0}<{1},{3},{2})", *printer.translate(*trees), *labels)
    if any(map(is_limit, trees)):
        places = "{" + ",".join(str(k + 1) for k in range(len(trees))) + "}"
        each = ",".join(f"{{{k + 1}}}" for k in range(len(trees)))
        scores = filled(f"CHOOSE({{0}},{each})", places, *printer.translate(*trees))
    else:  # as one array, in which a unit stands once however many the classes
        units, weights, intercepts = model.formula.layer
        rows = ["{" + ",".join(map(printer.number, row)) + "}" for row in [*weights, intercepts]]
        terms = [
            filled("{0}*({1})", *pair)
            for pair in zip(rows, printer.translate(*units), strict=False)
        ]
        scores = filled("+".join(f"{{{j}}}" for j in range(len(rows))), *terms, rows[-1])
    return filled("CHOOSE(MATCH(MAX({0}),{0},0),{1})", scores, ",".join(labels))


def _trimmed(name: str) -> str:
    return re.sub(" +", " ", name).strip(" ")


def letters(position: int) -> str:
    """Return the name of a sheet's column, where A is 0."""
    return (letters(position // 26 - 1) if position > 25 else "") + ascii_uppercase[position % 26]


def packed(code: str) -> str:
    """Return code as a cell's formula, without the spaces outside its strings."""
    return "=" + re.sub(r'("[^"]*")| ', r"\1", code)


def stored_as(cell: str, column: TextColumn) -> bool | float | None:
    """Return the boolean or the number that a sheet makes of a category that is typed in."""
    value = typed(cell)
    if value is None or (isinstance(value, bool) and cell.lower() not in ("true", "false")):
        return None
    alike = [level for level in column.levels if repr(typed(level)) == repr(value)]
    return value if len(alike) <= 1 else None


class ExcelPrinter(Printer):
    """Translates trees over `cells`, the address of each column's value by its position."""

    language = "excel"

    def __init__(self, model: ProductModel, cells: Mapping[int, str]) -> None:
        super().__init__(model)
        self.cells, ranges = cells, model.expected_ranges()
        sources = enumerate(model.encoding.inputs)
        spans = {
            i: ranges[s.column] for i, s in sources if s.column in ranges and s.kind == "number"
        }
        # A guard makes a formula harder to audit, so it is written only where rows near the data
        # could need it. Further out, a cell may show an error.
        self.bounds = Bounds(spans | self.tests)

    def function(self, name: str) -> str:
        """Return a function's name. With the operator for a power, -x^2 would be positive."""
        return "POWER" if name == "pow" else name.upper()

    def guarded(self, template: str, node: Call | Power) -> str:
        """Give a huge number where NumPy has an infinity that a later step takes away."""
        is_absorbed, (least, most) = self.is_absorbed(node), self.bounds(node)
        if isinstance(node, Power):
            low, high = self.bounds(node.exponent)
            if is_absorbed and max(-least, most) > float(_HUGE):
                template = (
                    f"IF({{0}}<0,{template},MIN(IFERROR({template},{_HUGE}+0*{{1}}),{_HUGE}))"
                )
            if low < high and self.can_be_zero(node.base):  # Excel refuses 0^0
                return f"IF({{1}}=0,1,{template})"
            # Excel takes an odd root of a negative number, and NumPy does not.
            is_odd_root = low == high and 0 < abs(low) < 1 and round(1 / low, 9) % 2 == 1
            return f"IF({{0}}<0,NA(),{template})" if is_odd_root else template
        low, high = self.bounds(node.arguments[0])
        if node.name in ("sin", "cos", "tan") and max(-low, high) >= _WIDEST_ANGLE:
            return template.format("MOD({0},2*PI())")
        operator = OPERATORS[node.name]
        if not is_absorbed or operator.arity > 1:
            return template
        with np.errstate(all="ignore"):
            at_zero, far_left, far_right = operator.value(np.array([0.0, -1e3, 1e3]))
        if at_zero == -np.inf and low <= 0:
            return f"IF({{0}}=0,-{_HUGE},{template})"
        argument = "MAX({0},-345)" if np.isinf(far_left) else "{0}"
        return template.format(f"MIN({argument},345)" if np.isinf(far_right) else argument)

    def divisor(self, node: Power) -> str:
        """Return a division."""
        is_guarded = self.is_absorbed(node) and self.can_be_zero(node.base)
        return f"* IF({{0}}=0,{_HUGE},1/{{0}})" if is_guarded else "/ {0}"

    def number(self, value: float) -> str:
        """Write the nearest number that Excel takes."""
        size = min(max(abs(float(value)), _SMALLEST), _LARGEST) if value else 0.0
        return ("-" if value < 0 else "") + repr(size).upper().removesuffix(".0")

    def literal(self, value: Label) -> str:
        """Write a label, a name or a category. A control character would break up a paste."""
        if not isinstance(value, str):
            return str(value).upper() if isinstance(value, int) else self.number(value)
        pieces = [
            f"CHAR({ord(control)})" if control else '"' + text.replace('"', '""') + '"'
            for control, text in re.findall(
                rf"([\0-\x1f])|([^\0-\x1f]{{1,{_LONGEST_STRING}}})", value
            )
        ]
        return "&".join(pieces) or '""'

    def value(self, position: int, column: NumberColumn) -> Code:
        """Return a cell's number, or the fill for a gap."""
        parts = self.is_empty(position), self.number(column.fill), self.number_in(position, column)
        return filled("IF({0},{1},{2})", *parts)

    def number_in(self, position: int, column: NumberColumn) -> str:
        """Write a cell's number. The signs make a word an error, where MAX would skip it."""
        cell = text = self.cells[position]
        if column.time:
            return self._time(cell, column.time)
        if column.sigma_mark:
            mark = self.literal(column.sigma_mark)
            text = f"LEFT({cell},FIND({mark},{cell}&{mark})-1)"
        for pair in column.replacements:
            text = f"SUBSTITUTE({text},{','.join(map(self.literal, pair))})"
        number = f'NUMBERVALUE({text},".")' if column.is_rewritten else f"--{cell}"
        for spelling, value in column.spellings:
            if value is not None:
                number = f"IF(TRIM({cell})={self.literal(spelling)},{self.number(value)},{number})"
        return number if number == f"--{cell}" else f"IF(ISNUMBER({cell}),{cell},{number})"

    def is_empty(self, position: int) -> str:
        """Write whether a cell is a gap."""
        column, cell = self.columns[position], self.cells[position]
        gaps = [text for text, meant in column.spellings if meant is None]
        tests = [f'{cell}=""']
        if isinstance(column, TextColumn):
            tests += [f"EXACT({cell},{self.literal(gap)})" for gap in gaps]
        elif column.has_gaps:  # equality ignores case
            words = {self.literal(word.lower()) for word in column.gap_words if word.isprintable()}
            tests = [f"OR(TRIM({cell})={{{','.join(sorted(words))}}})"]
        test = f"OR({','.join(tests)})" if tests[1:] else tests[0]
        if any(gap.startswith("#") for gap in gaps):  # the reader took an error for a gap
            test = f"IFERROR({test},TRUE)"
        if isinstance(column, TextColumn) or not column.codes:
            return test
        codes = ",".join(map(self.number, column.codes))
        return f"IF({test},TRUE,OR({self.number_in(position, column)}={{{codes}}}))"

    def is_gap(self, position: int) -> str:
        """Write 1 for a gap, and otherwise 0."""
        return f"N({self.is_empty(position)})"

    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> str:
        """Write 1 for one of `levels`. Unlike EXACT, = ignores case and MATCH sees wildcards."""
        cells = [cell for level in levels for cell in column.cells_of(level) if cell]
        stored = [stored_as(cell, column) for cell in cells if not re.fullmatch(r"[1-9]\d*", cell)]
        values = dict.fromkeys(self.literal(v) for v in [*cells, *stored] if v is not None)
        tests = [f"EXACT({self.cells[position]},{value})" for value in values]
        return f"N({'+'.join(tests)}>0)" if tests[1:] else f"N({tests[0]})" if tests else "0"

    def _time(self, cell: str, time: TimeScale) -> str:
        """Write the number for a date or a duration, which a sheet holds in days or as text."""
        if time.kind == "duration":
            return f"((86400*{cell}-{time.origin})/{SECONDS_IN[time.unit]})"
        days = f"IF(ISNUMBER({cell}),{cell}-DATE(1970,1,1),{self._days(cell, time)})"
        if re.fullmatch("%Y%m%d(%.)*", time.format):  # which a sheet takes for a plain number
            days = f"IF(N({cell})>1E7,{self._days(cell, time)},{days})"
        return f"(ROUND(86400*{days}-{time.origin},4)/{SECONDS_IN[time.unit]})"

    def _days(self, cell: str, time: TimeScale) -> str:
        """Write the days from 1970 to a date that is text, whatever the sheet's language."""
        own, text, offset = date_layout(time.format), f"UPPER({cell})", ""
        if time.utc:
            start = f'MIN(FIND({{"+","-","Z","U"}},{text}&"+-ZU",FIND(":",{cell})))'
            zone = f'SUBSTITUTE(SUBSTITUTE(MID({text},{start},9),":",""),"UTC","")'
            minutes = f'60*("0"&MID({zone},2,2))+("0"&MID({zone},4,2))'
            offset = f'-IF(LEFT({zone})="-",-1,1)*({minutes})/1440'
            text = f"LEFT({text},{start}-1)"
        for count in range(len(own.widths), 0, -1):
            text = f'REPLACE({text},{sum(own.widths[:count]) + 1},0," ")'
        halves = ["AM", "PM"] if "%p" in time.format else []
        for mark in [*own.separators, *(["T"] if own is ISO else []), *halves]:
            text = f'SUBSTITUTE({text},{self.literal(mark)}," ")'
        spread = f'SUBSTITUTE(TRIM({text})," ",REPT(" ",{FIELD_WIDTH}))'
        texts = {
            letter: f"TRIM(MID({spread},{FIELD_WIDTH * place + 1},{FIELD_WIDTH}))"
            for place, letter in enumerate(own.fields)
        }
        year, month, day, hour, minute, second, fraction = (
            f'("0"&{texts[letter]})' if letter in texts else "0" for letter in ISO.fields
        )
        if "%y" in time.format:
            year = f"MOD({year}-69,100)+1969"
        if "%b" in time.format.lower():
            month = f'(FIND(LEFT({texts["m"]},3),"{MONTHS}")+2)/3'
        if halves:
            hour = f'(MOD({hour},12)+12*ISNUMBER(SEARCH("PM",{cell})))'
        if "f" in texts:
            second += f"+{fraction}/10^LEN({texts['f']})"
        # DATE misreads years before 1900, and the calendar repeats every 400 years.
        date = f"DATE({year}+2000,{month},MAX(1*{day},1))-DATE(3970,1,1)"
        code = f"{date}+(3600*{hour}+60*{minute}+{second})/86400{offset}"
        return (
            f"IF(AND(ISNUMBER(-LEFT({cell},4)),1*{hour}<=24),{code},NA())" if own is ISO else code
        )
