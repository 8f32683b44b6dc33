"""A formula as the law search holds it, and the columns that it is made of."""

import sys
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.bases import Bases
from pspunn.learner.laws import kernel
from pspunn.learner.laws.kernel import COEFFICIENT, FIRST_EXPONENT, PHASE, POWER, TERM

_LOG_OF_ZERO = -1e3  # any exponent that a law may have takes this to zero


class Form(NamedTuple):
    """A tree of products, as `kernel` describes it.

    Attributes
    ----------
    kinds, parents : ndarray of shape (n_nodes,)
        A term's parent is -1. The bias is a term with no exponent and no child.
    values, free : ndarray of shape (n_nodes, 3 + n_columns)
        Each node's numbers, and which of them a fit may move.
    """

    kinds: Integers
    parents: Integers
    values: Floats
    free: Booleans

    @classmethod
    def sum_of(cls, exponents: Floats, coefficients: Floats) -> "Form":
        """Return a sum of products whose exponents are fixed."""
        count = len(exponents)
        values = np.column_stack([coefficients, np.ones(count), np.zeros(count), exponents])
        free = np.zeros(values.shape, bool)
        free[:, COEFFICIENT] = True
        kinds, parents = np.full(count, TERM, np.intp), np.full(count, -1, np.intp)
        return cls(kinds, parents, np.ascontiguousarray(values), np.ascontiguousarray(free))

    @property
    def exponents(self) -> Floats:
        """The exponents of the columns: (n_nodes, n_columns)."""
        return self.values[:, FIRST_EXPONENT:]

    @property
    def is_constant(self) -> Booleans:
        """Which nodes have no exponent and no child."""
        constant = np.count_nonzero(self.exponents, axis=1) == 0
        constant[self.parents[self.parents >= 0]] = False
        return constant

    @property
    def plain_terms(self) -> list[int]:
        """The terms that have no factor, the bias included."""
        return [k for k in np.flatnonzero(self.kinds == TERM).tolist() if k not in self.parents]

    @property
    def n_factors(self) -> int:
        """The number of nodes that are not terms."""
        return int(np.count_nonzero(self.kinds))

    @property
    def n_terms(self) -> int:
        """The number of terms, without the bias."""
        return int(np.count_nonzero((self.kinds == TERM) & ~self.is_constant))

    @property
    def n_exponents(self) -> int:
        """The exponents that a reader sees. A bend has one, and any other factor one more."""
        bends = np.count_nonzero(self.kinds >= kernel.MAX)
        return int(np.count_nonzero(self.exponents)) + self.n_factors - int(bends)

    def depth(self, node: int) -> int:
        """Return how many nodes lie above `node`."""
        return 0 if self.parents[node] < 0 else 1 + self.depth(self.parents[node])

    def copy(self) -> "Form":
        """Return a form whose arrays can be changed."""
        return Form(self.kinds.copy(), self.parents.copy(), self.values.copy(), self.free.copy())

    def with_node(
        self,
        kind: int,
        parent: int,
        coefficient: float,
        exponents: Floats,
        power: float = 1.0,
        phase: float | None = None,
    ) -> "Form":
        """Add a node whose coefficient is free, and its phase too if it is given one."""
        count = len(self.kinds)
        rows = [*range(count), 0]
        form = Form(self.kinds[rows], self.parents[rows], self.values[rows], self.free[rows])
        form.kinds[count], form.parents[count] = kind, parent
        form.values[count, :FIRST_EXPONENT] = coefficient, power, phase or 0.0
        form.values[count, FIRST_EXPONENT:] = exponents
        form.free[count] = False
        form.free[count, COEFFICIENT], form.free[count, PHASE] = True, phase is not None
        return form

    def without(self, node: int) -> "Form":
        """Remove a node and all below it."""
        kept = np.arange(len(self.kinds)) != node
        for k in range(node + 1, len(kept)):
            kept[k] = self.parents[k] < 0 or kept[self.parents[k]]
        parents = np.append(np.cumsum(kept) - 1, -1)[self.parents[kept]]
        return Form(self.kinds[kept], parents, self.values[kept], self.free[kept])

    def outline(self) -> tuple[tuple[float, ...], ...]:
        """Return what is the same for two fits of one formula."""
        rounded = np.where(self.free, np.sign(self.values) * 99, self.values)
        rounded[:, COEFFICIENT] = np.append(self.kinds, -1)[self.parents]
        rounded[:, PHASE] = self.kinds
        return tuple(sorted(map(tuple, rounded.tolist())))

    def information(self) -> float:
        """Return how much there is to state, in free numbers."""
        stated = np.ones_like(self.free)
        stated[:, FIRST_EXPONENT:] = (self.exponents != 0) & (self.kinds < kernel.MAX)[:, None]
        stated[:, POWER], stated[:, COEFFICIENT], stated[:, PHASE] = self.kinds != TERM, 0, 0
        fixed, uses = self.values[stated & ~self.free], self.exponents != 0
        # Several parts in one column, and nothing else, can follow any curve in it.
        uses = uses[self.kinds < kernel.MAX]
        lone = uses[uses.sum(axis=1) == 1].sum(axis=0)
        n_echoes = np.minimum(lone, np.maximum(uses.sum(axis=0) - 1, 0)).sum()
        return float(
            np.count_nonzero(self.free)
            + tuning.COST_OF_WHOLE * np.count_nonzero(stated)
            + fraction_costs(fixed).sum()
            + tuning.COST_OF_FACTOR * self.n_factors
            + tuning.COST_OF_ECHO * n_echoes
            + tuning.COST_OF_CONSTANT * np.count_nonzero(~self.free[:, COEFFICIENT])
        )


def fraction_costs(values: Floats) -> Floats:
    """Return how much more than a small whole number each fixed exponent costs to state."""
    costs = np.where(values * 2 % 1, tuning.COST_OF_QUARTER, tuning.COST_OF_HALF) * (
        values % 1 != 0
    )
    return costs + np.interp(np.abs(values), *tuning.COST_OF_STEEPNESS)


@dataclass(frozen=True, eq=False)
class Columns:
    """The varying inputs as a form sees them: each divided by a typical value, and not shifted.

    Attributes
    ----------
    logs, signs : ndarray of shape (n_columns, n_rows)
        The logarithm of each magnitude, less `centres`, and its sign.
    centres : ndarray of shape (n_columns,)
    is_raw : ndarray of bool
        The column reaches zero or below, so it has only positive powers.
    is_signed : ndarray of bool
        It is negative somewhere, so it has only whole powers.
    is_switch : ndarray of bool
        It is a choice between two values, such as a category's test.
    is_shifted : ndarray of bool
        It is a shifted number, because only plain powers are allowed.
    may_bend : ndarray of bool
    """

    logs: Floats
    signs: kernel.Signs
    centres: Floats
    is_raw: Booleans
    is_signed: Booleans
    is_switch: Booleans
    is_shifted: Booleans
    may_bend: Booleans

    @classmethod
    def of(
        cls, bases: Bases, logs: Floats, inputs: Floats, may_bend: Booleans, has_factors: bool
    ) -> "Columns":
        """Return the columns of `inputs`, whose standardised logarithms are `logs`."""
        scaling, varying = bases.scaling, bases.varying
        logs = logs * bases.spreads[:, None]
        centres = bases.centres + np.log(scaling.scale[varying]) * (scaling.offset[varying] == 0)
        is_raw = bases.shifted_numbers & has_factors
        signs: kernel.Signs = np.ones_like(logs, np.int8)
        for i in np.flatnonzero(is_raw):
            values = inputs[:, varying[i]]
            centres[i] = np.log(np.median(np.abs(values[values != 0])))
            with np.errstate(divide="ignore"):
                logs[i] = np.maximum(np.log(np.abs(values)) - centres[i], _LOG_OF_ZERO)
            signs[i, values < 0] = -1
        is_signed = signs.min(axis=1) < 0
        is_shifted = bases.shifted_numbers & ~is_raw
        bends = may_bend[varying] & ~bases.shifted_numbers & ~bases.two_valued
        return cls(logs, signs, centres, is_raw, is_signed, bases.two_valued, is_shifted, bends)

    def take(self, rows: Integers) -> Self:
        """Return some of the rows."""
        return replace(self, logs=self.logs.take(rows, axis=1), signs=self.signs.take(rows, axis=1))

    def monomials(self, exponents: Floats, n_rows: int) -> Floats:
        """Return products of powers on the first rows: (n_products, n_rows)."""
        values = np.exp((exponents @ self.logs[:, :n_rows]).clip(-60, 60))
        if self.is_signed.any():
            values *= 1 - 2 * ((exponents % 2 == 1) * 1.0 @ (self.signs[:, :n_rows] < 0) % 2)
        return values

    def evaluate(self, form: Form, n_rows: int = sys.maxsize) -> tuple[Floats, Floats, Floats]:
        """Return the outputs, their derivatives by the free numbers, and by each node's log."""
        n_rows = min(n_rows, self.logs.shape[1])
        work, outputs = np.zeros((len(form.kinds), 6, n_rows)), np.empty(n_rows)
        jacobian = np.empty((np.count_nonzero(form.free), n_rows))
        if not kernel.evaluate(*form, self.logs, self.signs, work, outputs, jacobian):
            outputs[:] = np.nan
        return outputs, jacobian, work[:, kernel.BY_LOG]

    def outputs(self, form: Form) -> Floats:
        """Return the form's value on each row."""
        return self.evaluate(form._replace(free=np.zeros_like(form.free)))[0]

    def loosened(self, form: Form) -> Form:
        """Free every coefficient, and every exponent that is in use and need not be whole."""
        free = form.free.copy()
        free[:, COEFFICIENT] = True
        free[:, FIRST_EXPONENT:] |= (form.exponents != 0) & self.movable(form)
        return form._replace(free=free)

    def is_steep(self, form: Form) -> bool:
        """Tell whether `form` raises a number column to a power that few laws have."""
        return bool(np.abs(form.exponents[:, ~self.is_switch]).max(initial=0) > tuning.STEEPEST_LAW)

    def oddness(self, form: Form) -> int:
        """Count what sets `form` apart from the few shapes that most laws have.

        One is a wave, a logarithm, a nest with an exponential or an offset to a factor, with
        which any curve can be matched; but ``a + b * exp(-t)`` and the logistic curve are common.
        The other is broken or steep powers among several parts.
        """
        if len(form.kinds) == 1:
            return 0
        numbers, powers = form.exponents[:, ~self.is_switch], form.values[:, POWER]
        is_root_of_squares = (powers * 2 % 1 == 0) & ~(numbers % 2).any(axis=1)
        is_broken = (numbers % 1).any() or ((powers % 1 != 0) & ~is_root_of_squares).any()
        has_wave = ((form.kinds >= kernel.SIN) & (form.kinds <= kernel.LOG)).any()
        is_elementary = (
            form.n_factors == form.n_terms == 1
            and np.count_nonzero(numbers, axis=0).max(initial=0) == 1
            and np.abs(numbers[form.kinds != TERM]).max(initial=0) <= 1
        )
        has_offset = form.n_factors and form.is_constant.any() and not is_elementary
        has_nest = any(
            kernel.EXP in (form.kinds[node], form.kinds[parent])
            and (
                (form.kinds[parent], abs(powers[parent])) != (kernel.ONE_PLUS, 1)
                or np.abs(numbers[node]).max(initial=0) > 1
            )
            for node, parent in enumerate(form.parents)
            if parent >= 0 and form.kinds[parent] != TERM
        )
        return int(is_broken or self.is_steep(form)) + int(has_wave or has_offset or has_nest)

    def movable(self, form: Form) -> Booleans:
        """Return the exponents that can change by small steps."""
        is_plain = form.kinds <= kernel.EXP  # in a logarithm they would only trade with its weight
        return is_plain[:, None] & ~self.is_signed & (~self.is_raw | (form.exponents != 0))
