"""A model as a Python module that needs only the standard library."""

from collections.abc import Sequence
from typing import Any

from pspunn.export.code import Listing, Printer, result_trees
from pspunn.export.plain import to_text
from pspunn.formula.tree import Call, Power
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel
from pspunn.model.times import DURATION, SECONDS_IN, SPELT_DURATION

_DEEPEST = 40  # Python's parser takes 200 brackets

_HEADER = '''\
"""A model exported by pspunn. It needs only the standard library.

Call predict(row), where row is a dict from each name in COLUMNS to its raw value, or to its text as
in the training file. Other keys are ignored. None or NaN is a gap. A category unseen in training
counts as the most frequent one. Where the formula has no value, the prediction is NaN.
"""

import math
import numbers
import warnings
'''

_IMPORTS_FOR_TIMES = "import datetime\nimport math\nimport numbers\nimport re"

_READ = '''\
def _read(row, name):
    """Return a column's number or category, and whether it is a gap."""
    column = COLUMNS[name]
    keys = [key for key in (column.get("header"), name) if key is not None and key in row]
    keys = keys or [key for key in row.keys() if str(key).split() == name.split()]
    value = row[keys[0] if keys else name]
    try:
        if value is None or value != value:
            value = None
    except TypeError:  # pandas.NA
        value = None
    if value is not None:
        value = (_category if "categories" in column else _number)(name, column, value)
    return (column["fill"], True) if value is None else (value, False)


def _category(name, column, value):
    is_float = isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational)
    text = str(int(value)) if is_float and float(value).is_integer() else str(value)
    if text in column["categories"]:
        return text
    if text in column.get("spellings", ()) or not text:
        return column.get("spellings", {}).get(text)
    fill = column["fill"]
    warnings.warn(f"Column {name!r} has the unseen category {text!r}. It counts as {fill!r}.")
    return fill


def _number(name, column, value):
    number = value
    if isinstance(value, str):
        number = value.strip()
        if number in column.get("spellings", ()) or not number:
            return column.get("spellings", {}).get(number)
        number = number.partition(column.get("sigma_mark", "\\n"))[0]
        for old, new in column.get("replacements", ()):
            number = number.replace(old, new)
    try:
        number = _time(column, number) if "origin" in column else float(number)
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} must hold {column['holds']}, not {value!r}.") from None
    if math.isinf(number):
        raise ValueError(f"Column {name!r} holds infinity. Use None for a missing value.")
    return None if math.isnan(number) or number in column.get("codes", ()) else number
'''

_TIME = f'''\
def _time(column, value):
    """Return a date or a duration as the time since the column's origin, in its unit."""
    text = value.isoformat() if hasattr(value, "timetuple") else str(value).strip()
    if column["holds"] == "a date":
        try:
            moment = datetime.datetime.strptime(text.removesuffix(".0"), column["format"])
        except ValueError:
            fields = re.match(r"(\\d{{4}})[-/.](\\d\\d?)(?:[-/.](\\d\\d?))?", text)
            if fields:
                day = datetime.date(*map(int, fields.groups("1")))
                rest = re.sub(r"^[ T](\\d:)", r" 0\\1", text[fields.end() :])
                text = day.isoformat() + re.sub(" ?(Z|UTC)$", "+00:00", rest)
            moment = datetime.datetime.fromisoformat(text)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc)
        origin = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
        seconds = (moment - origin - datetime.timedelta(seconds=column["origin"])).total_seconds()
        return seconds / column["seconds"]
    if hasattr(value, "total_seconds"):
        return (value.total_seconds() - column["origin"]) / column["seconds"]
    fields = re.match({DURATION.pattern!r}, text)
    if not fields:
        fields = re.fullmatch({SPELT_DURATION.pattern!r}, text)
        if not fields or not any(fields.groups()):
            raise ValueError
        parts = zip(fields.groups("0"), (86400, 3600, 60, 1))
        return (sum(float(n) * size for n, size in parts) - column["origin"]) / column["seconds"]
    sign, days, hours, minutes, seconds, fraction, half = fields.groups("")
    if fraction and not seconds:
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hours)
    rest = 3600 * hour + 60 * int(minutes) + float("0" + seconds + "." + fraction[1:])
    rest = -rest if sign and "day" not in text else rest
    return (86400 * int(sign + (days or "0")) + rest - column["origin"]) / column["seconds"]
'''

_HELPERS = {
    "_max(": """\
def _max(a, b):
    return a if a > b or a != a else b
""",
    "_min(": """\
def _min(a, b):
    return a if a < b or a != a else b
""",
    "_extended(": '''\
def _extended(function, x, *more):
    """Call a function of `math`, but give infinity where it overflows or has a pole at 0."""
    try:
        return function(x, *more)
    except (OverflowError, ValueError) as error:
        if x and isinstance(error, ValueError):
            raise
        if more:  # a power
            return math.copysign(math.inf, x if more[0] % 2 == 1 else 1)
        return math.copysign(math.inf, function(math.copysign(2.0, x) if x else 0.5))
''',
}

_REGRESSOR = '''\
def predict(row: dict) -> float:
    """Return the predicted value of TARGET."""
    return _outputs(row)[0]'''

_CLASSIFIER = '''\
def predict(row: dict):
    """Return the predicted label, one of CLASSES."""
    scores = _outputs(row)[: len(CLASSES)]
    if any(map(math.isnan, scores)):
        raise ValueError("The formula has no value for this row.")
    return CLASSES[scores.index(max(scores))]


def predict_proba(row: dict) -> dict:
    """Return the probability of each label."""
    return dict(zip(CLASSES, _outputs(row)[len(CLASSES) :]))'''


def to_python(model: ProductModel) -> str:
    """Return a module that defines ``predict(row)`` and, for classes, ``predict_proba(row)``."""
    formula = "".join(f"# {line}".rstrip() + "\n" for line in to_text(model).split("\n"))
    names = f"TARGET = {model.target!r}\n"
    if model.labels:
        names += f"CLASSES = {model.labels!r}\n"
    listing, results = Listing(), _Python(model).translate(*result_trees(model))
    used = [model.encoding.columns[position] for position in model.used_columns]
    columns = [
        "# The columns that the model uses: what a gap counts as, and how their cells are read.",
        "COLUMNS = {",
        *(f"    {column.name!r}: {_described(column)!r}," for column in used),
        "}\n",
    ]
    steps = listing.steps(results, deepest=_DEEPEST)
    outputs = [
        "def _outputs(row):",
        '    """Return the prediction, or the scores and then the probabilities."""',
        "    cells = {name: _read(row, name) for name in COLUMNS}",
        "    try:",
        *(f"        {listing.names[code]} = {text}" for code, text in steps),
        "        outputs = [",
        *(f"            {listing.write(result)}," for result in results),
        "        ]",
        "    except (ArithmeticError, ValueError):",
        f"        return [math.nan] * {len(results)}",
        "    return [output if math.isfinite(output) else math.nan for output in outputs]\n",
    ]
    body, header = "\n".join(outputs), _HEADER
    functions = [_READ, *(text for call, text in _HELPERS.items() if call in body)]
    if any(isinstance(column, NumberColumn) and column.time for column in used):
        header = header.replace("import math\nimport numbers", _IMPORTS_FOR_TIMES)
        functions.append(_TIME)
    interface = _CLASSIFIER if model.link else _REGRESSOR
    top = "\n".join([header, formula, names, *columns])
    return "\n\n".join([top, *functions, body, interface])


def _described(column: EncodedColumn) -> dict[str, Any]:
    fields: dict[str, Any] = {"header": column.header, "spellings": dict(column.spellings)}
    if isinstance(column, TextColumn):
        always: dict[str, Any] = {"categories": column.levels}
    else:
        always = {"holds": f"a {column.time.kind if column.time else 'number'}"}
        if time := column.time:
            always |= {"origin": time.origin, "seconds": SECONDS_IN[time.unit]}
            always["format"] = time.format or "%Y%m%d"
        fields["spellings"] |= dict.fromkeys(
            filter(None, column.gap_words) if column.has_gaps else ()
        )
        fields |= {"sigma_mark": column.sigma_mark, "replacements": column.replacements}
        fields["codes"] = column.codes
    return {"fill": column.fill, **always, **{key: given for key, given in fields.items() if given}}


class _Python(Printer):
    language = "python"
    line_break = " \\\n                "

    def function(self, name: str) -> str:
        return f"math.{name}"

    def guarded(self, template: str, node: Call | Power) -> str:
        if not (self.is_absorbed(node) and template.startswith("math.")):
            return template
        return "_extended(" + template.replace("(", ", ", 1)

    def divisor(self, node: Power) -> str:
        is_extended = self.is_absorbed(node) and self.can_be_zero(node.base)
        return "* _extended(math.pow, {0}, -1.0)" if is_extended else "/ {0}"

    def value(self, position: int, column: NumberColumn) -> str:
        return f"cells[{column.name!r}][0]"

    def is_gap(self, position: int) -> str:
        return f"float(cells[{self.columns[position].name!r}][1])"

    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> str:
        return f"float(cells[{column.name!r}][0] in {tuple(levels)!r})"
