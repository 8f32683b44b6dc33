"""A model as one file of C99."""

import re
import unicodedata
from collections.abc import Sequence

from pspunn.export.code import Code, Listing, Printer, filled, parts_of, result_trees
from pspunn.export.notation import quoted
from pspunn.export.plain import to_text
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel
from pspunn.model.times import SECONDS_IN

_LONGEST_FIELD = 50  # C99 tells names apart by their first 63 characters
_LONGEST_LITERAL = 4095
_DEEPEST = 20  # C99 takes 63 brackets

_MANUAL = """\
A model exported by pspunn. It is C99, and needs only -lm.

{formula}

Include this file in one source file, fill in a pspunn_row with raw values, and call:

    pspunn_row row = {{{example}}};
    {call}

Set every field that is not marked as unused. A gap is NAN in a number and NULL in a text.
Texts are UTF-8 and must be spelt as in the training file; a category unseen there counts as
the most frequent one. Where the formula has no value, a number is NAN, a label NULL and an
index -1. The functions keep no state and allocate nothing. Do not compile with -ffast-math,
which cannot test for NAN.

In further source files, define PSPUNN_DECLARATIONS_ONLY before including this one. To use
two models in one program, replace the prefixes pspunn_ and PSPUNN_ in one of them."""

_REGRESSOR_INTERFACE = """\
/* The predicted value. */
double pspunn_predict(const pspunn_row *row);
"""

_REGRESSOR = """\
double pspunn_predict(const pspunn_row *row)
{
    double outputs[1];
    pspunn_outputs(row, outputs);
    return isfinite(outputs[0]) ? outputs[0] : NAN;
}
"""

_CLASSIFIER_INTERFACE = """\
#define PSPUNN_N_CLASSES {n_classes}
extern const char *const pspunn_classes[PSPUNN_N_CLASSES];

/* The predicted label, and its position in pspunn_classes. */
const char *pspunn_predict(const pspunn_row *row);
int pspunn_predict_index(const pspunn_row *row);

/* The probability of each class, in the order of pspunn_classes. */
void pspunn_predict_proba(const pspunn_row *row, double probabilities[PSPUNN_N_CLASSES]);
"""

_CLASSIFIER = """\
const char *const pspunn_classes[PSPUNN_N_CLASSES] = {{{labels}}};

int pspunn_predict_index(const pspunn_row *row)
{{
    double outputs[2 * PSPUNN_N_CLASSES];
    int best = 0;
    pspunn_outputs(row, outputs);
    for (int k = 0; k < PSPUNN_N_CLASSES; k++) {{
        if (!isfinite(outputs[k]))
            return -1;
        if (outputs[k] > outputs[best])
            best = k;
    }}
    return best;
}}

const char *pspunn_predict(const pspunn_row *row)
{{
    const int best = pspunn_predict_index(row);
    return best < 0 ? NULL : pspunn_classes[best];
}}

void pspunn_predict_proba(const pspunn_row *row, double probabilities[PSPUNN_N_CLASSES])
{{
    double outputs[2 * PSPUNN_N_CLASSES];
    pspunn_outputs(row, outputs);
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        probabilities[k] = outputs[PSPUNN_N_CLASSES + k];
}}
"""

# Compilers warn of a function that is never called, so each is written only if it is.
_HELPERS = {
    "pspunn_among(": """\
/* 1 if the text is one of the levels, which end with NULL, and 0 otherwise or for a gap. */
static double pspunn_among(const char *text, const char *const *levels)
{
    for (; text != NULL && *levels != NULL; levels++)
        if (strcmp(text, *levels) == 0)
            return 1.0;
    return 0.0;
}
""",
    "pspunn_max(": """\
static double pspunn_max(double a, double b)
{
    return a > b || a != a ? a : b;
}
""",
    "pspunn_min(": """\
static double pspunn_min(double a, double b)
{
    return a < b || a != a ? a : b;
}
""",
}


def to_c(model: ProductModel) -> str:
    """Return a file that defines ``pspunn_row``, ``pspunn_predict`` and their companions."""
    if model.link:
        interface = _CLASSIFIER_INTERFACE.format(n_classes=len(model.labels))
        labels = ", ".join(_string(str(label)) for label in model.labels)
        functions = _CLASSIFIER.format(labels=labels)
    else:
        interface, functions = _REGRESSOR_INTERFACE, _REGRESSOR
    printer, listing, used = _C(model), Listing(), model.used_columns
    fields, results = printer.fields, printer.translate(*result_trees(model))
    steps = listing.steps(results, deepest=_DEEPEST)
    templates = "".join(code.template for code in parts_of(*results))
    lines = [
        "/* The prediction, or the scores and then the probabilities. */",
        "static void pspunn_outputs(const pspunn_row *row, double *outputs)\n{\n    (void)row;",
        *(f"    const double {listing.names[code]} = {text};" for code, text in steps),
        *(f"    outputs[{k}] = {listing.write(result)};" for k, result in enumerate(results)),
        "}\n",
    ]
    return "\n".join(
        [
            _manual(model, fields, used),
            "#ifndef PSPUNN_MODEL_H\n#define PSPUNN_MODEL_H\n",
            "#include <math.h>\n#include <string.h>\n",
            _row_type(model, fields, used),
            interface,
            "#ifndef PSPUNN_DECLARATIONS_ONLY\n",
            *(text for call, text in _HELPERS.items() if call in templates),
            *lines,
            functions,
            "#endif /* PSPUNN_DECLARATIONS_ONLY */\n#endif /* PSPUNN_MODEL_H */",
        ]
    )


class _C(Printer):
    language = "c"
    line_break = "\n        "

    def __init__(self, model: ProductModel) -> None:
        super().__init__(model)
        self.fields = _field_names(model.encoding.columns)

    def function(self, name: str) -> str:
        return name

    def value(self, position: int, column: NumberColumn) -> Code:
        number = f"row->{self.fields[position]}"
        if time := column.time:
            number = f"({number} - {float(time.origin)!r}) / {float(SECONDS_IN[time.unit])!r}"
        return filled("({0} ? {1} : {2})", self._is_gap(position), repr(column.fill), number)

    def is_gap(self, position: int) -> Code:
        return filled("({0} ? 1.0 : 0.0)", self._is_gap(position))

    def is_among(self, position: int, column: TextColumn, levels: Sequence[str]) -> Code:
        return self._among(position, [cell for level in levels for cell in column.cells_of(level)])

    def _among(self, position: int, cells: Sequence[str]) -> Code:
        texts = ", ".join([*map(_string, cells), "NULL"])
        field = f"row->{self.fields[position]}"
        return filled("pspunn_among({0}, (const char *const[]){1})", field, f"{{{texts}}}")

    def _is_gap(self, position: int) -> Code:
        column, field = self.columns[position], f"row->{self.fields[position]}"
        if isinstance(column, NumberColumn):
            return " || ".join([f"isnan({field})", *(f"{field} == {c!r}" for c in column.codes)])
        gaps = [cell for cell, level in column.spellings if level is None]
        gaps += [] if "" in column.levels else [""]
        return filled("{0} == NULL || {1} > 0", field, self._among(position, gaps))


def _manual(model: ProductModel, fields: list[str], used: list[int]) -> str:
    values = []
    for c in used or [0]:
        column = model.encoding.columns[c]
        fill = column.fill
        if isinstance(column, NumberColumn) and column.time:
            fill = round(column.time.origin + column.fill * SECONDS_IN[column.time.unit])
        values.append(
            f".{fields[c]} = {_string(fill) if isinstance(fill, str) else f'{fill:.12g}'}"
        )
    example = ", ".join(values)
    if len(example) > 68:
        example = "".join(f"\n        {value}," for value in values) + "\n    "
    result = "const char *label" if model.labels else "double value"
    manual = _MANUAL.format(
        formula=to_text(model), example=example, call=f"{result} = pspunn_predict(&row);"
    )
    return (
        "/*\n"
        + "".join(f" * {_comment(row)}".rstrip() + "\n" for row in manual.split("\n"))
        + " */"
    )


def _row_type(model: ProductModel, fields: list[str], used: list[int]) -> str:
    lines = []
    for c, (column, field) in enumerate(zip(model.encoding.columns, fields, strict=True)):
        if c not in used:
            about = "unused"
        elif isinstance(column, TextColumn):
            about = ", ".join(map(quoted, column.levels[:8])) + ", ..." * (len(column.levels) > 8)
        elif time := column.time:
            since = " since 1970-01-01 00:00 UTC" if time.kind == "date" else ""
            about = (
                f"seconds{since}; trained on {time.text(column.low)} to {time.text(column.high)}"
            )
        else:
            about = f"trained on {column.low:g} to {column.high:g}"
        kind = "const char *" if isinstance(column, TextColumn) else "double "
        lines.append(f"    {kind}{field}; /* {_comment(f'{quoted(column.name)}: {about}')} */\n")
    return f"typedef struct {{\n{''.join(lines)}}} pspunn_row;\n"


def _field_names(columns: tuple[EncodedColumn, ...]) -> list[str]:
    """Return a distinct name for each column. The prefix keeps clear of keywords and macros."""
    names = [column.name for column in columns]
    unaccented = [re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", n)) for n in names]
    stems = [re.sub(r"\W+", "_", name, flags=re.ASCII)[:_LONGEST_FIELD] for name in unaccented]
    fields: dict[int, str] = {}
    taken = set()
    # A name that is valid as it stands has the first claim.
    for c in sorted(range(len(names)), key=lambda c: stems[c] != names[c]):
        stem = stems[c] if stems[c] == names[c] else stems[c].strip("_") or str(c + 1)
        field, copy = f"col_{stem}", 1
        while field in taken:
            copy += 1
            field = f"col_{stem}_{copy}"
        fields[c] = field
        taken.add(field)
    return [fields[c] for c in range(len(names))]


def _string(text: str) -> str:
    # A zero byte would end the string, so it takes its two-byte form, as in Java's modified UTF-8.
    data = text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(data) > _LONGEST_LITERAL:
        return "(const char[]){" + "".join(f"'\\{byte:03o}', " for byte in data) + "0}"
    escaped = "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{escaped}"'


def _comment(text: str) -> str:
    """Break up what would end a comment, begin another, or make a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", text)
