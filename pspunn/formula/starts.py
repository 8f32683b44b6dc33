"""Starting values for any formula's constants, drawn on the data's own scales.

A constant is drawn so that it matters on some row. One in a sum is made about as large as the
other terms there, or cancels them, as the centre of a peak does. One inside ``exp`` makes the
argument about 1. One inside a sine takes a frequency from the periodogram.
"""

from collections.abc import Collection

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.formula.fitting import Observations
from pspunn.formula.periodogram import Periodogram
from pspunn.formula.tree import (
    Call,
    Column,
    Node,
    Power,
    Product,
    Sum,
    add,
    columns_of,
    constants_of,
    evaluate,
    multiply,
    substitute,
)

WAVES = ("sin", "cos")

_BLIND = 0.1  # the share of values that ignore the formula, in case its form misleads
_PEAKS = 6  # of the periodogram


def drawn_starts(
    tree: Node,
    names: Collection[str],
    rows: Observations,
    unexplained: Floats,
    count: int,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """Return `count` values for each constant of `names`. The others keep their values in `tree`.

    `unexplained` is what these constants should account for on each row. Peaks and frequencies are
    sought in it.
    """
    names = [name for name in constants_of(tree) if name in names]
    first = rows.inputs.shape[1]
    draw = _Draw(rows.inputs, unexplained, len(names), count, rng)
    with np.errstate(all="ignore"):
        wanted = rng.choice(rows.target, count) * draw.factors(3)
        draw.assign(substitute(tree, {n: Column(first + i) for i, n in enumerate(names)}), wanted)
    values = draw.constants
    is_blind = (rng.random(values.shape) < _BLIND) | ~np.isfinite(values)
    blind = 10 ** rng.normal(0, 1.5, values.shape) * rng.choice([-1, 1], values.shape)
    values = np.where(is_blind, blind, values)
    values[::2] = np.abs(values[::2])  # people write formulas so that their constants are positive
    return dict(zip(names, values.T, strict=True))


class _Draw:
    """Many starts at once. The constants to draw are columns, after the inputs."""

    def __init__(
        self,
        inputs: Floats,
        unexplained: Floats,
        n_constants: int,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._inputs, self._unexplained, self._count, self._rng = inputs, unexplained, count, rng
        self._first = inputs.shape[1]
        self._unknown = set(range(self._first, self._first + n_constants))
        self.constants = np.full((count, n_constants), np.nan)
        squares = np.square(unexplained / (np.abs(unexplained).max() or 1))
        chances = squares + (squares.mean() or 1)
        self._chances = np.cumsum(chances) / chances.sum()

    def factors(self, most: float) -> Floats:
        """Return numbers between 1 / `most` and `most`, even in their logarithm."""
        return most ** self._rng.uniform(-1, 1, self._count)

    def assign(self, node: Node, wanted: Floats, is_angle: bool = False) -> None:
        """Draw the unknown constants under `node`, so that it is about `wanted` on some row."""
        if not self._is_unknown(node):
            return
        if type(node) is Column:
            self.constants[:, node.index - self._first] = wanted
            self._unknown.remove(node.index)
        elif type(node) is Sum:
            self._sum(node, wanted, is_angle)
        elif type(node) is Product:
            self._product(node, wanted, is_angle)
        elif type(node) is Power:
            most = 10 if self._reads_rows(node.exponent) else 5
            self.assign(node.exponent, self._signs() * self.factors(most))
            sizes = np.abs(wanted) ** (1 / self._values(node.exponent))
            self.assign(node.base, np.where(self._either(), np.sign(wanted), 1) * sizes)
        elif type(node) is Call:
            self._call(node)

    def _call(self, node: Call) -> None:
        known = [argument for argument in node.arguments if not self._is_unknown(argument)]
        for argument in node.arguments:
            wanted = self._signs() * self.factors(20)
            if known and self._reads_rows(known[0]):  # as the threshold of max(x, threshold)
                wanted = self._values(known[0])
            self.assign(argument, wanted, node.name in WAVES)

    def _sum(self, node: Sum, wanted: Floats, is_angle: bool) -> None:
        known = [term for term in node.terms if not self._is_unknown(term)]
        rest = [term for term in node.terms if self._is_unknown(term)]
        for term in sorted(rest, key=self._reads_rows, reverse=True):
            if is_angle:
                wanted = self._rng.uniform(-np.pi, np.pi, self._count)
            elif known:
                others = self._values(add(*known))
                cancelling = -others + 0.05 * self._rng.random(self._count) * self._changes(
                    add(*known)
                )
                is_near = self._either() & self._reads_rows(add(*known))
                wanted = np.where(is_near, cancelling, others * self._signs() * self.factors(30))
            self.assign(term, wanted, is_angle)
            known.append(term)

    def _product(self, node: Product, wanted: Floats, is_angle: bool) -> None:
        # The factor that is freest to set the product's size comes last.
        *others, last = sorted(
            node.factors,
            key=lambda f: (self._is_unknown(f), not self._reads_rows(f), type(f) is not Call),
        )
        for factor in others:
            self.assign(factor, self.factors(10))
        rest = multiply(*others)
        sizes = self._values(rest)
        if self._reads_rows(rest):
            # Far from its origin, a column matters by how much it varies.
            changes = self._changes(rest)
            sizes = np.where(self._either() & (changes != 0), changes, sizes)
            if is_angle:
                wanted, sizes = self._frequencies(rest), np.ones(self._count)
        self.assign(last, wanted / sizes, is_angle and self._reads_rows(last))

    def _frequencies(self, argument: Node) -> Floats:
        typical = np.broadcast_to(self.constants[0], (len(self._inputs), self.constants.shape[1]))
        x = evaluate(argument, np.hstack([self._inputs, typical]))
        if not 0 < (span := np.ptp(x)) < np.inf:
            return self.factors(100)
        trend = np.vander((x - x.mean()) / span, 3)
        waves = self._unexplained - trend @ np.linalg.lstsq(trend, self._unexplained)[0]
        slow = 2 * np.pi / span * self.factors(8)
        if not (peaks := [wave.omega for wave in Periodogram(x).peaks(waves, _PEAKS)]):
            return slow
        return np.where(self._either(0.75), self._rng.choice(peaks, self._count), slow)

    def _values(self, node: Node) -> Floats:
        """Return each start's value of `node` on a random row. Unexplained rows are likelier."""
        rows = np.searchsorted(self._chances, self._rng.random(self._count) * self._chances[-1])
        return evaluate(node, np.hstack([self._inputs[rows], self.constants]))

    def _changes(self, node: Node) -> Floats:
        return self._values(node) - self._values(node)

    def _is_unknown(self, node: Node) -> bool:
        return not self._unknown.isdisjoint(columns_of(node))

    def _reads_rows(self, node: Node) -> bool:
        return any(index < self._first for index in columns_of(node))

    def _either(self, chance: float = 0.5) -> Booleans:
        return self._rng.random(self._count) < chance

    def _signs(self) -> Floats:
        return np.where(self._either(), 1.0, -1.0)
