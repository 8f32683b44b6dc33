"""The last word on a formula's exact exponents, which a start or a move may have brought along."""

from itertools import count

import numpy as np

from pspunn.formula.fitting import fit
from pspunn.formula.losses import Loss
from pspunn.formula.tree import Constant, Node, Number, constants_of, substitute
from pspunn.learner import tuning
from pspunn.learner.formulas.description import EXACT_EXPONENT, exponent_cost
from pspunn.learner.formulas.rounding import may_be_exact
from pspunn.learner.formulas.table import Table
from pspunn.model.unrounding import is_rounded, unrounded


def within_intervals(tree: Node, loss: Loss, table: Table) -> Node:
    """Return `tree`, with a fitted constant for each exact exponent that the rows reject."""
    rows = table.observations.take(slice(tuning.MOST_ROWS))
    whole, bases = unrounded(tree, rows.inputs)
    printed = constants_of(whole)
    n_rows = len(rows.target) if table.counts is None else table.counts[: len(rows.target)].sum()
    if not bases or (freedom := n_rows - len(printed)) < 1:
        return tree
    if not (free := fit(whole, rows, loss, steps=tuning.FULL_STEPS, tolerance=1e-8)).converged:
        return tree
    fitted, deviation = constants_of(free.tree), np.sqrt(free.deviance / freedom)
    sizes = np.linalg.norm(free.covariance_root, axis=0) * deviation
    errors = dict(zip(free.names, sizes.tolist(), strict=True))
    # That a law has exact exponents at all is paid for once.
    costs = {name: EXACT_EXPONENT / len(bases) + exponent_cost(printed[name]) for name in bases}
    exact: dict[str | int, Node] = {
        name: Number(printed[name])
        for name, cost in costs.items()
        if may_be_exact(printed[name], fitted[name], errors[name], freedom, cost)
    }
    if len(exact) == len(bases):
        return tree
    names = (f"c{number}" for number in count(1) if f"c{number}" not in printed)
    freed = filter(is_rounded, printed)
    new = {name: Constant(next(names), fitted[name]) for name in freed if name not in exact}
    return fit(substitute(free.tree, exact | new), rows, loss).tree
