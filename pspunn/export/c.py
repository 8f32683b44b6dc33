"""A model as one file of C99."""

import re
import unicodedata
from collections.abc import Iterable

from pspunn.export.model import scaling_of, used_columns, used_inputs, used_units
from pspunn.export.notation import quoted
from pspunn.export.plain import to_text
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn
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

static int pspunn_highest(const double *scores)
{{
    int best = 0;
    for (int k = 1; k < PSPUNN_N_CLASSES; k++)
        if (scores[k] > scores[best])
            best = k;
    return best;
}}

int pspunn_predict_index(const pspunn_row *row)
{{
    double scores[PSPUNN_N_CLASSES];
    pspunn_outputs(row, scores);
    return pspunn_highest(scores);
}}

const char *pspunn_predict(const pspunn_row *row)
{{
    return pspunn_classes[pspunn_predict_index(row)];
}}

void pspunn_predict_proba(const pspunn_row *row, double probabilities[PSPUNN_N_CLASSES])
{{
    double scores[PSPUNN_N_CLASSES];
    pspunn_outputs(row, scores);
    const double highest = scores[pspunn_highest(scores)];
{shares}
    double total = 0.0;
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        total += probabilities[k];
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        probabilities[k] /= total;
}}
"""

_SHARES = {
    "softmax": """\
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        probabilities[k] = exp(scores[k] - highest);""",
    "clip": """\
    double sum = 0.0;
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        sum += scores[k] - highest;
    for (int k = 0; k < PSPUNN_N_CLASSES; k++)
        probabilities[k] =
            fmax(scores[k] - highest - sum / PSPUNN_N_CLASSES + 1.0 / PSPUNN_N_CLASSES, 0.0);""",
}

_LOG_BASE = """\
static double pspunn_log_base(
    double x, double low, double high, double origin, double scale, double offset)
{
    return log((fmin(fmax(x, low), high) - origin) / scale + offset);
}
"""

_LEVEL = """\
/* The position of a text among the levels, or fill for a gap or an unseen category. */
static int pspunn_level(const char *text, const char *const *levels, int count, int fill)
{
    for (int i = 0; text != NULL && i < count; i++)
        if (strcmp(text, levels[i]) == 0)
            return i;
    return fill;
}
"""


def to_c(model: ProductModel) -> str:
    """Return a file that defines ``pspunn_row``, ``pspunn_predict`` and their companions."""
    fields = _field_names(model.encoding.columns)
    if model.link:
        interface = _CLASSIFIER_INTERFACE.format(n_classes=len(model.labels))
        labels = ", ".join(_string(str(label)) for label in model.labels)
        functions = _CLASSIFIER.format(labels=labels, shares=_SHARES[model.link])
    else:
        interface, functions = _REGRESSOR_INTERFACE, _REGRESSOR
    kinds = {model.encoding.inputs[i].kind for i in used_inputs(model)}
    # Compilers warn of a function that is never called.
    helpers = [_LOG_BASE] * bool(kinds) + [_LEVEL] * ("level" in kinds)
    return "\n".join(
        [
            _manual(model, fields),
            "#ifndef PSPUNN_MODEL_H\n#define PSPUNN_MODEL_H\n",
            "#include <math.h>\n#include <string.h>\n",
            _row_type(model, fields),
            interface,
            "#ifndef PSPUNN_DECLARATIONS_ONLY\n",
            *helpers,
            _outputs(model, fields),
            functions,
            "#endif /* PSPUNN_DECLARATIONS_ONLY */\n#endif /* PSPUNN_MODEL_H */",
        ]
    )


def _manual(model: ProductModel, fields: list[str]) -> str:
    values = []
    for c in used_columns(model) or [0]:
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


def _row_type(model: ProductModel, fields: list[str]) -> str:
    used = set(used_columns(model))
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


def _outputs(model: ProductModel, fields: list[str]) -> str:
    network, encoding = model.network, model.encoding
    sources = {i: encoding.inputs[i] for i in used_inputs(model)}
    lines = [] if sources else ["(void)row;"]
    for c in sorted({source.column for source in sources.values() if source.kind != "gap"}):
        lines += _read_column(encoding.columns[c], c, f"row->{fields[c]}")
    for i, source in sources.items():
        field = f"row->{fields[source.column]}"
        is_text = isinstance(encoding.columns[source.column], TextColumn)
        x = {
            "number": f"x{source.column}",
            "level": f"x{source.column} == {source.level}",
            "gap": f"{field} == NULL" if is_text else f"isnan({field}) != 0",
        }[source.kind]
        scaling = ", ".join(map(repr, scaling_of(model, i)))
        lines.append(f"const double ln{i} = pspunn_log_base({x}, {scaling});")
    for j in used_units(model):
        log = _sum((network.exponents[j, i], f"ln{i}") for i in sources)
        shift, cap = float(network.log_shifts[j]), float(network.log_caps[j])
        lines.append(f"const double unit{j} = exp(fmin({log}{_signed(-shift)}, {cap!r}));")
    for k, bias in enumerate(network.bias):
        total = _sum((network.weights[j, k], f"unit{j}") for j in used_units(model))
        lines.append(f"outputs[{k}] = {total}{_signed(bias)};")
    body = "".join(f"    {line}\n" for line in lines)
    return f"static void pspunn_outputs(const pspunn_row *row, double *outputs)\n{{\n{body}}}\n"


def _read_column(column: EncodedColumn, c: int, field: str) -> list[str]:
    if isinstance(column, NumberColumn):
        return [f"const double x{c} = isnan({field}) ? {column.fill!r} : {field};"]
    count, fill = len(column.levels), column.levels.index(column.fill)
    return [
        f"const char *const levels{c}[] = {{{', '.join(map(_string, column.levels))}}};",
        f"const int x{c} = pspunn_level({field}, levels{c}, {count}, {fill});",
    ]


def _sum(terms: Iterable[tuple[float, str]]) -> str:
    written = [f"{_signed(weight)} * {name}" for weight, name in terms if weight]
    return "\n       ".join(written).removeprefix(" +").lstrip() or "0.0"


def _signed(value: float) -> str:
    return f" {'-' if value < 0 else '+'} {abs(float(value))!r}" if value else ""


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
