"""What can go wrong in the fit of a formula, said so that the user can mend it."""

import re
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError, Message, Parameter, Row
from pspunn.export.plain import written
from pspunn.formula.equation import Equation
from pspunn.formula.fitting import Fit
from pspunn.formula.tree import (
    Call,
    Column,
    Evaluator,
    Node,
    Power,
    children,
    columns_of,
    constants_of,
    evaluate,
    with_constants,
)
from pspunn.model.encoding import Encoding, NumberColumn
from pspunn.model.fitted import Model
from pspunn.model.formula import Formula
from pspunn.text import counted, listed, shown
from pspunn.uncertainty.covariance import loose_constants
from pspunn.uncertainty.record import misses_known_errors

_EXTREME = 1e130  # times the target. The squares of much more than this overflow
_LOG_NAME = re.compile(r"(?i)(?<![a-z])(log|lg|ln)(dose|conc|[cdmx]?(?![a-z]))")


def refuse_log_doses(equation: Equation, encoding: Encoding, inputs: Floats) -> None:
    """Refuse a dose-response shape of a dose's logarithm. It fits well, with a wrong Hill slope."""

    def is_log(node: Node) -> bool:
        match node:
            case Column(index):
                return bool(_LOG_NAME.search(encoding.input_name(encoding.inputs[index])))
            case Call(name, _) if name in ("exp", "log", "log10"):
                return name != "exp"
            case Power(base, _):
                return is_log(base)
        return any(map(is_log, children(node)))

    for shape, dose, _ in equation.shapes:
        if "hill" not in shape.constants or constants_of(dose):
            continue
        text = written(Model(encoding, Formula(dose)), dose, names=True)
        if (least := evaluate(dose, inputs).min(initial=0)) < 0 or is_log(dose):
            why = f"goes down to {least:g}" if least < 0 else "seems to be a logarithm"
            power = f"10^{text}" if type(dose) is Column else "the dose"
            raise InputError(
                f"A dose-response shape takes the dose itself, and {text} {why}. If that is a "
                f"dose's log10, write {power} in its place. If not, write the formula out in full."
            )


def undefined_error(
    best: Fit, encoding: Encoding, frame: pd.DataFrame, kept: Integers, loss: str
) -> InputError:
    """Return the error for a formula that no constants make defined. It names the part."""
    # A whole exponent would hide that a negative base has no other power.
    values = constants_of(best.tree).items()
    unset = {name: 0.7 for name, value in values if not value % 1 > 0}
    part, value_of = with_constants(best.tree, unset), Evaluator(best.observations.inputs)
    if not (rows := np.flatnonzero(~np.isfinite(value_of(part)))).size:
        span = "between 0 and 1" if best.loss.is_share else "above 0"
        needs = f" needs a formula {span} on every row, and no constants that were tried give one."
        if not best.loss.is_positive:
            return InputError("The formula's values are too large to fit. Rescale the columns.")
        return InputError(Message(Parameter("loss", loss), needs))
    row = rows[0]
    while deeper := [each for each in children(part) if not np.isfinite(value_of(each)[row])]:
        part = deeper[0]
    place = written(Model(encoding, Formula(part)), part, names=True)
    where = " and ".join(
        f"{encoding.input_name(encoding.inputs[i])} is {best.observations.inputs[row, i]:g}"
        for i in columns_of(part)
    )
    return InputError(
        Message(
            f"The formula is undefined on {counted(len(rows), 'row')}: ",
            f"{place} has no value at ",
            Row(int(kept[row]), frame.index[kept[row]]),
            f"{', where ' * bool(where)}{where}. Leave such rows out, or change the formula.",
        )
    )


def refuse_far_origin(best: Fit, encoding: Encoding) -> None:
    """Refuse a fit that overflow stopped short, as it does that of exp(-k * year)."""
    size = float(np.abs(best.observations.target).max())
    sizes = (abs(value) / size for value in constants_of(best.tree).values() if value * size)
    if all(1 / _EXTREME < each < _EXTREME for each in sizes):
        return
    for index in columns_of(best.tree):
        values = best.observations.inputs[:, index]
        if np.abs(values).min() > np.ptp(values):
            name = encoding.input_name(encoding.inputs[index])
            raise InputError(
                f"The constants would be too large for a computer, as {shown(name)} is far from 0. "
                f"Measure it from an origin near the data: write ({name} - {values.min():.12g})."
            )


def refuse_tiny(encoding: Encoding, target: Floats) -> None:
    """Refuse a column or a target so small that its squares are 0. A fit would ignore it."""
    numbers = (each for each in encoding.columns if isinstance(each, NumberColumn))
    sizes = {f"Column {shown(each.name)}": max(-each.low, each.high) for each in numbers}
    for name, size in {**sizes, "The target": np.abs(target).max()}.items():
        if 0 < size < 1 / limits.MAX_MAGNITUDE:
            raise InputError(
                f"{name} has no value beyond {1 / limits.MAX_MAGNITUDE:g}. Rescale it."
            )


def warn_of_doubts(best: Fit, has_sigma: bool) -> None:
    """Warn of a fit whose constants, or their intervals, mean less than they seem to."""
    if has_sigma and misses_known_errors(best):
        warnings.warn(
            "The rows scatter more than their sigmas allow, so the intervals follow the scatter. "
            "Check the formula and the sigmas.",
            stacklevel=3,
        )
    if loose := loose_constants(best):
        warnings.warn(
            f"The data cannot determine {listed(loose)}: other values fit exactly as well. Use "
            "fewer constants or bounds, and check that none is a mistyped column.",
            stacklevel=3,
        )
    elif not best.converged:
        warnings.warn(
            "The fit did not settle: it goes on improving as some constants grow without limit, so "
            "their values mean little. Try a simpler formula, or bounds.",
            ConvergenceWarning,
            stacklevel=3,
        )
