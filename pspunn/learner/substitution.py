"""The change of variables that constraints allow, and the way back to the user's columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError
from pspunn.formula.losses import LOSSES
from pspunn.formula.simplify import simplify
from pspunn.formula.tree import (
    ONE,
    Column,
    Evaluator,
    Node,
    Sum,
    evaluate,
    multiply,
    power,
    substitute,
    terms_of,
)
from pspunn.learner.constraints import Reduction
from pspunn.learner.training import TrainingSet
from pspunn.limits import MAX_MAGNITUDE
from pspunn.model.formula import limited


@dataclass(frozen=True, eq=False)
class Substitution:
    """``prediction = common * f(*nodes)``, so that a search for f obeys the constraints.

    Attributes
    ----------
    nodes : tuple of Node
        Each is an input, or a product of their powers.
    directions : ndarray of shape (n_nodes,)
        1 or -1 where f must rise or fall with the node.
    needs_floor : bool
        Whether a direction holds only where f is not negative.
    """

    rows: TrainingSet
    nodes: tuple[Node, ...]
    common: Node
    directions: Floats
    needs_floor: bool = False

    @classmethod
    def of(cls, rows: TrainingSet, reduction: Reduction) -> "Substitution":
        """Write a reduction's products as trees."""
        nodes, common = tuple(map(_monomial, reduction.products)), _monomial(reduction.common)
        return cls(rows, nodes, common, reduction.directions, reduction.needs_floor)

    @classmethod
    def identity(cls, rows: TrainingSet) -> "Substitution":
        """Leave the inputs as they are."""
        count = rows.inputs.shape[1]
        return cls(rows, tuple(map(Column, range(count))), ONE, np.zeros(count))

    @cached_property
    def factor(self) -> Floats:
        """The value of `common` on each row."""
        return _checked(evaluate(self.common, self.rows.inputs))

    @cached_property
    def kept(self) -> Integers:
        """The rows that say something of f. Where `common` is 0, so is any prediction."""
        if not self.factor.any():
            raise InputError("The constraints multiply by a column that is 0 in every row.")
        return np.flatnonzero(self.factor)

    @cached_property
    def _changed(self) -> TrainingSet:
        rows = self.rows if len(self.kept) == len(self.factor) else self.rows.take(self.kept)
        if self.nodes == tuple(map(Column, range(rows.inputs.shape[1]))):
            return rows
        value = Evaluator(rows.inputs)
        columns = np.reshape([value(node) for node in self.nodes], (-1, len(rows.target)))
        is_test = [type(node) is Column and rows.is_test[node.index] for node in self.nodes]
        return replace(rows, inputs=_checked(columns.T), is_test=np.array(is_test, bool))

    def under(self, loss: str) -> TrainingSet:
        """Return the rows of f, weighted so that their loss is that of the user's target."""
        rows, precisions = self._changed, self.rows.precisions_under(loss)[self.kept]
        if self.common == ONE:
            return replace(rows, precisions=precisions, has_sigma=False)
        factor, deviance = self.factor[self.kept], LOSSES[loss].deviance
        sizes = np.abs(factor) / np.abs(factor).max()
        precisions = precisions * np.maximum(deviance(2 * sizes, sizes), 1e-200)
        return replace(rows, target=rows.target / factor, precisions=precisions, has_sigma=False)

    def predictions(self, values: Floats) -> Floats:
        """Turn the values of f on the rows that are kept into predictions of all rows."""
        predictions = np.zeros(len(self.factor))
        predictions[self.kept] = values * self.factor[self.kept]
        return predictions

    def formula(self, tree: Node) -> Node:
        """Return a formula of the nodes, which it holds as columns, in the user's columns."""
        restored = substitute(tree, dict(enumerate(self.nodes)))
        if self.common == ONE and all(type(node) is Column for node in self.nodes):
            return restored
        positive = np.flatnonzero(self.rows.inputs.min(axis=0) > 0).tolist()
        return simplify(multiply(restored, self.common), positive)

    def network(self, tree: Node) -> Node:
        """Multiply each term of a network, which is written in the nodes already."""
        tree = limited(tree, low=0.0) if self.needs_floor else tree
        if self.common == ONE:
            return tree
        terms = tuple(multiply(term, self.common) for term in terms_of(tree))
        return Sum(terms) if len(terms) > 1 else terms[0]


def _monomial(exponents: Floats) -> Node:
    return multiply(
        *(power(Column(i), float(exponents[i])) for i in np.flatnonzero(exponents).tolist())
    )


def _checked(values: Floats) -> Floats:
    if not (np.abs(values) < MAX_MAGNITUDE).all():
        raise InputError(
            "The constraints divide by a column that holds a zero, or ask for powers too large "
            "to compute. Drop those rows, or rescale the columns."
        )
    return values
