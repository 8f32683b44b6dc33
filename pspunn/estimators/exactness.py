"""The last word on a found formula's exact exponents: each must lie inside its printed interval."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from pspunn.formula.fitting import fit
from pspunn.formula.tree import (
    Constant,
    Node,
    Number,
    constants_of,
    multiply,
    substitute,
    with_constants,
)
from pspunn.learner.constrained import obeying
from pspunn.learner.constraints import Constraints, reduction
from pspunn.learner.formulas.rounding import SAME_EXPONENT
from pspunn.learner.learning import Learned
from pspunn.learner.obedience import Monotony
from pspunn.learner.selection import Candidate, Scorer
from pspunn.model.formula import Formula
from pspunn.model.uncertainty import STORED_LEVEL, Uncertainty
from pspunn.model.unrounding import is_rounded, rounded_exponents, unrounded


def within_intervals(
    learned: Learned, constraints: Constraints, uncertainty_of: Callable[[Candidate], Uncertainty]
) -> Candidate:
    """Return the selected model, with a fitted constant for each exact exponent that is rejected.

    An exponent stays if the constraints need it.
    """
    best, rows, encoding = learned.best, learned.rows, learned.encoding
    if rows.n_classes or best.is_regularised or not unrounded(best.formula.tree, rows.inputs).bases:
        return best
    monotony = Monotony(rows.inputs, rows.is_test, constraints.directions(encoding))
    reduced = reduction(constraints.without_directions(), encoding)
    taken = {column.name for column in encoding.columns}
    # The intervals of those that are left are narrower, since they are fewer.
    while tree := _freed(uncertainty_of(best), taken):
        found = obeying(_refitted(best, tree, learned), reduced, monotony, rows.inputs)
        if found is None or not found.error < float("inf"):
            break
        best = replace(found, rivals=best.rivals)
    return best


def _freed(uncertainty: Uncertainty, taken: set[str]) -> Node | None:
    """Return the formula with only the exponents rounded that may be, or None if all may."""
    if uncertainty.formula is None:
        return None
    whole, intervals = uncertainty.formula.tree, uncertainty.intervals(STORED_LEVEL)
    exponents, exact = rounded_exponents(whole), dict[str | int, Node]()
    for name in exponents:
        value = uncertainty.findings[name].value
        low, high = intervals.get(name, (value, value))
        if low - SAME_EXPONENT <= value <= high + SAME_EXPONENT:
            exact[name] = Number(value)
    if len(exact) == len(exponents):
        return None
    values = constants_of(whole)
    names = (name for k in count(1) if (name := f"c{k}") not in taken | values.keys())
    freed = [name for name in values if is_rounded(name) and name not in exact]
    return substitute(whole, exact | {name: Constant(next(names), values[name]) for name in freed})


def _refitted(candidate: Candidate, tree: Node, learned: Learned) -> Candidate:
    loss, rows, sign = candidate.loss, learned.rows, learned.sign
    scorer = Scorer(replace(rows, target=sign * rows.target), loss)
    best = fit(multiply(sign, tree), scorer.observations, loss)
    held_out = best.held_out_predictions
    return replace(
        candidate,
        formula=Formula(with_constants(tree, constants_of(best.tree))),
        held_out=sign * held_out,
        error=scorer.mean(scorer.deviances(held_out)),
    )
