"""What a formula does between the rows and just beyond them, as a part of its description."""

import math
from collections.abc import Callable

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.tree import Call, Evaluator, Node, Power, columns_of, nodes
from pspunn.learner import tuning
from pspunn.learner.formulas.description import SURPRISE
from pspunn.learner.formulas.forms import WAVES
from pspunn.learner.formulas.table import Table


class Behaviour:
    """Prices what is rare in the curves that people measure.

    That is a corner, a pole, a steep rise or a turn just past the last row, and a change of sign in
    a target that never had one. `extended` adds the further columns that `rows` have.
    """

    def __init__(self, table: Table, rows: Floats, extended: Callable[[Floats], Floats]) -> None:
        self._rows, ends = rows, table.ends
        parts = {
            "rows": table.probes,
            "before ends": table.stretched(ends, -tuning.STRAYING),
            "ends": ends,
            "beyond": table.beyond(),
            "to zero": table.stretched(ends, may_reach_zero=True),
        }
        self._probes = extended(np.vstack([*parts.values()]))
        self._n_ends = len(ends)
        self._n_inside = len(table.probes) + 2 * len(ends)
        low, high = table.target.min(), table.target.max()
        self._limits = (
            -tuning.STRAYING * high if low >= 0 else -math.inf,
            -tuning.STRAYING * low if high <= 0 else math.inf,
        )

    def cost(self, tree: Node) -> float:
        """Return the nats of a written-out tree's surprises."""
        values, count, has_waves = Evaluator(self._probes), 0.0, False
        inside, near = slice(self._n_inside), slice(len(self._probes) - self._n_ends)
        is_past_pole = np.zeros(len(self._probes), bool)
        for node in nodes(tree):
            if type(node) is Call and node.name in WAVES:
                has_waves |= bool(np.ptp(values(node.arguments[0])[inside]) > math.pi)
            elif type(node) is Call and node.name == "max":
                # With a row or none on one side, a corner is free to be anywhere out there.
                one, other = map(Evaluator(self._rows), node.arguments)
                if min(np.sum(one < other), np.sum(one > other)) < 2:
                    return math.inf
                count += 1
            elif type(node) is Power:
                exponent = values(node.exponent)[0]
                if not abs(exponent) <= tuning.STEEPEST:
                    return math.inf
                if exponent < 0:
                    base = values(node.base)
                    if base[inside].min() < 0 < base[inside].max():
                        count += 1
                    elif base[near].min() < 0 < base[near].max():
                        is_past_pole |= base * base[0] < 0
        # A pole beyond the rows is the steepest rise. What lies past it is no further surprise.
        outputs = np.where(is_past_pole, np.inf, values(tree))
        finite = outputs[np.isfinite(outputs)]  # a logarithm may have no value at 0
        count += ((finite < self._limits[0]) | (finite > self._limits[1])).any()
        if len(columns_of(tree)) == 1 and not has_waves:
            around = outputs[self._n_inside - 2 * self._n_ends : self._n_inside + self._n_ends]
            last, next_ = np.diff(around.reshape(3, -1), axis=0)
            is_large = np.abs(next_) > tuning.STRAYING * np.ptp(outputs[inside])
            count += ((last * next_ < 0) & is_large & np.isfinite(next_)).any()
        growth = np.abs(outputs[near]).max() / (np.abs(outputs[inside]).max() or 1.0)
        steepness = min(math.log(max(growth, 1)), SURPRISE) if growth < math.inf else SURPRISE
        return float(SURPRISE * count + steepness)
