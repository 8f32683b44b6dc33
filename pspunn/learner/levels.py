"""Text columns with many categories, as the search over trees sees them.

Such a column is one input, the effect of each row's category. The formula that is found may add
that effect, multiply by it or hold it anywhere else, and then gets a constant for each category.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.formula.fitting import Fit, Observations, fit, gradient
from pspunn.formula.tree import (
    Column,
    Constant,
    Node,
    Product,
    Sum,
    add,
    children,
    columns_of,
    evaluate,
    multiply,
    substitute,
    with_children,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.description import description_length
from pspunn.learner.training import TrainingSet
from pspunn.model.encoding import Encoding, TextColumn
from pspunn.model.formula import mapped


@dataclass(frozen=True, eq=False)
class Levels:
    """A column of many categories.

    Attributes
    ----------
    tests : range
        Its inputs. The first of them stands for the effect.
    names : tuple of str
    codes : ndarray of shape (n_rows,)
        The category of each row.
    """

    tests: range
    names: tuple[str, ...]
    codes: Integers

    def means(self, values: Floats, weights: Floats) -> Floats:
        """Return the weighted mean of the values in each row's category."""
        return (np.bincount(self.codes, weights * values) / self.totals(weights))[self.codes]

    def totals(self, values: Floats) -> Floats:
        """Return the sum in each category, kept above zero."""
        return np.bincount(self.codes, values).astype(float) + 1e-300


def many_levelled(encoding: Encoding, inputs: Floats) -> list[Levels]:
    """Return the text columns that have too many categories to search one by one."""
    found = []
    for first, source in enumerate(encoding.inputs):
        column = encoding.columns[source.column]
        is_first = source.kind == "level" and source.level == 0
        if is_first and isinstance(column, TextColumn) and len(column.levels) > tuning.FEW_LEVELS:
            codes = inputs[:, first : first + len(column.levels)].argmax(axis=1)
            found.append(Levels(range(first, first + len(column.levels)), column.levels, codes))
    return found


def first_effects(rows: TrainingSet, columns: list[Levels]) -> dict[Levels, Floats]:
    """Return each row's effect in an additive model of the target, or of its logarithm.

    A column whose constants would lengthen that model's description is left out.
    """
    weights, n_rows = rows.counts, rows.n_rows
    is_own = np.zeros(rows.inputs.shape[1], bool)
    is_own[[index for column in columns for index in column.tests]] = True
    basis = np.linalg.qr(_features(rows.inputs[:, ~is_own]) * np.sqrt(weights)[:, None])[0]
    basis /= np.sqrt(weights)[:, None]

    def fitted(y: Floats, used: list[Levels]) -> tuple[float, dict[Levels, Floats]]:
        y = y - np.average(y, weights=weights)
        size = np.abs(y).max() or 1.0
        effects, left = {column: np.zeros(len(y)) for column in used}, y / size
        for _ in range(tuning.STEPS):  # backfitting
            left = left - basis @ (basis.T @ (weights * left))
            for column, effect in effects.items():
                effect += (change := column.means(left, weights))
                left = left - change
        count = basis.shape[1] + sum(len(column.tests) - 1 for column in used)
        errors = weights @ left**2 + 1e-25, weights @ (y / size) ** 2
        length = description_length(n_rows, *errors, count) + n_rows * math.log(size)
        return length, {column: effect * size for column, effect in effects.items()}

    y, is_log = rows.target, False
    if (y > 0).all():
        jacobian = float(weights @ np.log(y))
        is_log = fitted(np.log(y), columns)[0] + jacobian < fitted(y, columns)[0]
    y = np.log(y) if is_log else y
    for column in columns:
        fewer = [other for other in columns if other is not column]
        columns = fewer if fitted(y, fewer)[0] <= fitted(y, columns)[0] else columns
    effects = fitted(y, columns)[1]
    return {column: np.exp(each) if is_log else each for column, each in effects.items()}


def _features(inputs: Floats) -> Floats:
    """Return a constant, and each column with its square and logarithm, where that means more."""
    features = [np.ones(len(inputs))]
    for values in inputs.T[np.ptp(inputs, axis=0) > 0][: tuning.MOST_HINGED]:
        scaled = (values - values.min()) / np.ptp(values)
        features.append(scaled)
        if len(np.unique(values)) > 3:
            features += [scaled**2, np.log(values) if values.min() > 0 else np.sqrt(scaled)]
    return np.column_stack(features)


def fit_with_effects(
    tree: Node, rows: Observations, loss: str, columns: list[Levels]
) -> tuple[Fit, Floats]:
    """Fit the constants and the effects in turn.

    Return the fit, whose inputs hold the effects, and each row's leverage on them.
    """
    best, leverages = fit(tree, rows, loss, steps=tuning.STEPS**2), np.zeros(len(rows.target))
    for _ in range(tuning.STEPS if columns else 0):
        before, leverages = best.deviance, np.zeros(len(rows.target))
        for column in columns:
            index, inputs = column.tests[0], best.observations.inputs.copy()
            fixed = mapped([best.tree], _without_constant)[0]
            moved = substitute(fixed, {index: add(Column(index), Constant("shift", 0.0))})
            slopes = gradient(moved, inputs)[1][:, 0] * best.roots
            curvatures = column.totals(slopes**2)[column.codes]
            inputs[:, index] += column.totals(slopes * best.residuals)[column.codes] / curvatures
            trial = fit(best.tree, replace(rows, inputs=inputs), loss, steps=tuning.STEPS)
            best = trial if trial.deviance < best.deviance else best
            leverages += slopes**2 / curvatures
        if not best.deviance < before * (1 - tuning.TOLERANCE / len(leverages)):
            break
    return best, leverages


def _without_constant(node: Node) -> Node:
    return add(node.value) if type(node) is Constant else node


def with_tables(tree: Node, inputs: Floats, columns: list[Levels]) -> Node:
    """Put a constant for each category in place of each effect in `inputs`."""
    for number, column in enumerate(columns):
        index, stem = column.tests[0], f"effect{number + 1 if number else ''}"
        effect: Node = Column(index)
        if _count(tree, index) == 1:
            tree, effect = _absorbed(tree, index)
        values = np.zeros(len(column.tests))
        values[column.codes] = evaluate(effect, inputs)
        terms = zip(column.names, values.tolist(), column.tests, strict=True)
        table = Sum(
            tuple(
                multiply(Constant(f"{stem}[{name}]", value), Column(i)) for name, value, i in terms
            )
        )
        tree = _with_table(tree, index, table)
    return tree


def _with_table(tree: Node, index: int, table: Node) -> Node:
    """Replace a column without flattening the sum, so that the table stays one term."""
    return mapped([tree], lambda node: table if node == Column(index) else node)[0]


def _count(tree: Node, index: int) -> int:
    return (tree == Column(index)) + sum(_count(child, index) for child in children(tree))


def _absorbed(tree: Node, index: int) -> tuple[Node, Node]:
    """Cut out the largest part that reads only this column: a table can do all its work."""
    if columns_of(tree) == [index]:
        return Column(index), tree
    parts = list(children(tree))
    place = next(i for i, part in enumerate(parts) if _count(part, index))
    parts[place], effect = _absorbed(parts[place], index)
    if isinstance(tree, Sum | Product) and parts[place] == Column(index):
        effect = with_children(tree, [effect, *(part for part in parts if not columns_of(part))])
        parts = [part for part in parts if columns_of(part)]
    rebuilt = type(tree)(tuple(parts)) if isinstance(tree, Sum) else with_children(tree, parts)
    return rebuilt, effect
