"""A model as one file of C99."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pspunn.export.code import CodePrinter
from pspunn.export.notation import quoted
from pspunn.export.plain import to_text
from pspunn.model.encoding import EncodedColumn, Encoding, NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel

_LONGEST_FIELD = 50  # C99 tells names apart by their first 63 characters
_LONGEST_LITERAL = 4095

_MANUAL = """\
A product-unit model, exported by pspunn. It is C99, and needs only -lm.

{formula}

Include this file in one source file, fill in a pspunn_row with raw values, and call:

    pspunn_row row = {{{example}}};
    {call}

Set every field that is not marked as unused. A gap is NAN in a number and NULL in a text.
Texts are UTF-8 and must match exactly; a category unseen in training counts as the most
frequent one. The functions keep no state and allocate nothing. Do not compile with
-ffast-math, which cannot test for NAN.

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
    return outputs[0];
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
    for (int k = 1; k < PSPUNN_N_CLASSES; k++)
        if (outputs[k] > outputs[best])
            best = k;
    return best;
}}

const char *pspunn_predict(const pspunn_row *row)
{{
    return pspunn_classes[pspunn_predict_index(row)];
}}

void pspunn_predict_proba(const pspunn_row *row, double probabilities[PSPUNN_N_CLASSES])
{{
    double outputs[2 * PSPUNN_N_CLASSES];
    pspunn_outputs(row, outputs);
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        probabilities[k] = outputs[PSPUNN_N_CLASSES + k];
}}
"""

_AMONG = """\
/* 1 if the text is one of the levels, which end with NULL, and 0 otherwise or for a gap. */
static double pspunn_among(const char *text, const char *const *levels)
{
    for (; text != NULL && *levels != NULL; levels++)
        if (strcmp(text, *levels) == 0)
            return 1.0;
    return 0.0;
}
"""


def to_c(model: ProductModel) -> str:
    """Return a file that defines ``pspunn_row``, ``pspunn_predict`` and their companions."""
    if model.link:
        interface = _CLASSIFIER_INTERFACE.format(n_classes=len(model.labels))
        labels = ", ".join(_string(str(label)) for label in model.labels)
        functions = _CLASSIFIER.format(labels=labels)
    else:
        interface, functions = _REGRESSOR_INTERFACE, _REGRESSOR
    printer, results = _C(model.encoding), sum(model.expressions(), ())
    fields, used = printer.fields, printer.columns(*results)
    lines = [
        "/* The prediction, or the scores and then the probabilities. */",
        "static void pspunn_outputs(const pspunn_row *row, double *outputs)\n{\n    (void)row;",
        *(f"    const double {name} = {code};" for name, code in printer.steps(results)),
        *(f"    outputs[{k}] = {printer.write(result)};" for k, result in enumerate(results)),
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
            *[_AMONG] * printer.reads_levels,  # compilers warn of a function that is never called
            *lines,
            functions,
            "#endif /* PSPUNN_DECLARATIONS_ONLY */\n#endif /* PSPUNN_MODEL_H */",
        ]
    )


class _C(CodePrinter):
    line_break = "\n        "
    functions: ClassVar[Mapping[str, str]] = {
        **{name: f"{name}({{0}})" for name in ("exp", "log", "sin", "cos")},
        "power": "pow({0}, {1})",
        "abs": "fabs({0})",
        "min": "fmin({0}, {1})",
        "max": "fmax({0}, {1})",
        "if_less": "({0} < {1} ? {2} : {3})",
        "if_equal": "({0} == {1} ? {2} : {3})",
    }

    def __init__(self, encoding: Encoding) -> None:
        super().__init__(encoding)
        self.fields = _field_names(encoding.columns)
        self.reads_levels = False

    def value(self, position: int, column: NumberColumn) -> str:
        field = f"row->{self.fields[position]}"
        return f"(isnan({field}) ? {column.fill!r} : {field})"

    def is_gap(self, position: int) -> str:
        field = f"row->{self.fields[position]}"
        is_text = isinstance(self.encoding.columns[position], TextColumn)
        return f"({f'{field} == NULL' if is_text else f'isnan({field})'} ? 1.0 : 0.0)"

    def is_among(self, position: int, levels: Sequence[str]) -> str:
        self.reads_levels = True
        texts = ", ".join([*map(_string, levels), "NULL"])
        return f"pspunn_among(row->{self.fields[position]}, (const char *const[]){{{texts}}})"


def _manual(model: ProductModel, fields: list[str], used: list[int]) -> str:
    values = []
    for c in used or [0]:
        fill = model.encoding.columns[c].fill
        values.append(f".{fields[c]} = {_string(fill) if isinstance(fill, str) else f'{fill:g}'}")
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
