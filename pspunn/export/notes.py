"""The sentences below a printed formula."""

import math

from pspunn.export.notation import Notation
from pspunn.export.rounding import rounded
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Call, nodes
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import Label

_MOST_LISTED = 8
_LOSS_NAMES = {"relative": "relative error", "poisson": "the Poisson loss"}


def notes(notation: Notation) -> list[str]:
    """Return the sentences that a reader needs to get the model's own predictions."""
    model = notation.model
    calls = {node.name for node in nodes(*model.formula.trees) if type(node) is Call}
    kinds = {model.encoding.inputs[index].kind for index in model.used_inputs}
    has_tests = "equals" in calls or bool(kinds - {"number"})
    remarks = {
        "A test in square brackets is 1 if true, else 0.": has_tests,
        "The logarithm is the natural one.": "log" in calls,
        "clip(x, low, high) is x, held between low and high.": "clip" in calls,
    }
    sentences = [
        *_decision(notation),
        _loss(model.loss),
        _times(notation),
        " ".join(remark for remark, applies in remarks.items() if applies),
        _gaps(notation),
    ]
    return [sentence for sentence in sentences if sentence]


def _loss(loss: str) -> str:
    if loss in ("", "squared"):
        return ""
    name = _LOSS_NAMES.get(loss, f"the {loss} loss")
    return f"The formula was fitted by {name}, and gives the {LOSSES[loss].predicts}."


def _label(notation: Notation, label: Label) -> str:
    return notation.inline(notation.word(str(label)))


def _decision(notation: Notation) -> list[str]:
    labels = notation.model.labels
    if not labels:
        return []
    omitted = [
        _label(notation, label) for k, label in enumerate(labels) if k not in notation.outputs
    ]
    if len(labels) == 2 and omitted:
        label = labels[notation.outputs[0]]
        rule = (
            f"Predict the class {_label(notation, label)} if the score is above 0, "
            f"or else the class {omitted[0]}."
        )
        chances = f"{notation.inline(notation.logistic(str(label)))}."
    else:
        rule = "Predict the class with the highest score."
        rule += f" The score is 0 for {', '.join(omitted)}." if omitted else ""
        chances = "The probabilities are the softmax of the scores."
    return [rule, chances] if notation.model.link == "softmax" else [rule]


def _times(notation: Notation) -> str:
    columns = (
        notation.model.encoding.columns[position] for position in notation.model.used_columns
    )
    return " ".join(
        f"{notation.inline(notation.name(column.name))} is in {column.time.description}."
        for column in columns
        if isinstance(column, NumberColumn) and column.time
    )


def _gaps(notation: Notation) -> str:
    encoding = notation.model.encoding
    fills, has_level = [], False
    for source in (encoding.inputs[index] for index in notation.model.used_inputs):
        column = encoding.columns[source.column]
        name = notation.inline(notation.name(column.name))
        if isinstance(column, NumberColumn):
            if source.kind == "number" and column.has_gaps:
                narrowness = abs(column.fill) / (column.high - column.low or math.inf)
                fill = rounded(column.fill, 5 + int(math.log10(max(narrowness, 1))))
                fills.append(f"{notation.inline(notation.signed(fill))} in {name}")
        # Any other level's test is false for a gap, as a reader would assume.
        elif source.kind == "level" and column.levels[source.level] == column.fill:
            fills.append(f"{_label(notation, column.fill)} in {name}")
            has_level = True
    if (more := len(fills) - _MOST_LISTED) > 1:
        fills[_MOST_LISTED:] = [f"and {more} more (the code exports hold them all)"]
    what = "A gap or a new category" if has_level else "A gap"
    return f"{what} counts as {', '.join(fills)}." if fills else ""
