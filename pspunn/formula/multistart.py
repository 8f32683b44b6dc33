"""The best fit of a stated formula, with no starting values needed.

Many starts are tried at once, and the best are fitted in full. Then the constants of one term at a
time are drawn again, to explain what the other terms leave, until that no longer helps.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeAlias

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.equation import Equation, in_category, separated
from pspunn.formula.fitting import Fit, Observations, best_starts, deviance, fit
from pspunn.formula.losses import Loss
from pspunn.formula.program import Bounds, linear_constants
from pspunn.formula.starts import WAVES, drawn_starts
from pspunn.formula.tree import (
    Call,
    Constant,
    Node,
    Number,
    Sum,
    columns_of,
    constants_of,
    evaluate,
    factors_of,
    nodes,
    substitute,
    terms_of,
    with_constants,
)

Values: TypeAlias = Mapping[str, float]

_STARTS_PER_CONSTANT, _MOST_STARTS = 150, 900
_SEMIFINALISTS, _SEMIFINAL_STEPS, _FINALISTS = 30, 12, 3
_MOST_ROWS = 1_500  # that starts are tried on
_MOST_ROUNDS, _MOST_REDRAWS = 4, 40
_MOST_COMPARED = 12  # constants among which to look for the same curve under other values
_SAME = 1e-7  # a change of the deviance, as a share of it, that is no change
_STEPS = 1_000


@dataclass(frozen=True)
class Problem:
    """A stated formula, and what it is fitted to.

    Attributes
    ----------
    initial, bounds : mapping
        By name. The name of a constant that differs by category stands for all its categories.
    """

    equation: Equation
    rows: Observations
    loss: Loss
    initial: Values
    bounds: Bounds
    rng: np.random.Generator

    def best_fit(self) -> Fit:
        """Return the best fit that was found. Its deviance is infinite if none is defined."""
        given, names = self._fit(with_constants(self.equation.tree, self.initial)), self._nonlinear
        if not names or (set(names) <= set(self.initial) and _is_sound(given)):
            return given
        sample = self
        if len(self.rows.target) > _MOST_ROWS:
            some = self.rng.choice(len(self.rows.target), _MOST_ROWS, replace=False)
            sample = replace(self, rows=self.rows.take(np.sort(some)))
        best = sample._searched()
        best = best if sample is self else self._fit(best.tree)
        if not _is_better(best, given):
            return given if set(names) <= set(self.initial) else self._tidied(given)
        return self._tidied(best)

    def best_fit_by_category(self, tests: Mapping[str, Mapping[str, Node]]) -> Fit:
        """Return the best fit in which some constants have a value in each category.

        `tests` has, for each such constant, the 0/1 input of each category. Every category starts
        from the fit to all rows, and also gets a search of its own.
        """
        pooled = self.best_fit()
        tree = with_constants(separated(pooled.tree, tests), self.initial)
        whole = replace(self, equation=Equation(tree), bounds=self.bounds_by_category(tests))
        best = whole._fit(tree)
        if not set(tests) & set(self._nonlinear):
            return min(best, whole._tidied(best), key=lambda each: each.deviance)
        cells: dict[Node, dict[str, str]] = {}
        for name, categories in tests.items():
            for category, test in categories.items():
                cells.setdefault(test, {})[name] = in_category(name, category)
        for _ in range(_MOST_ROUNDS):
            values = constants_of(best.tree)
            for test, own in cells.items():
                values |= self._category_fit(pooled, tests, test, own, values, whole.bounds)
            last, best = best, whole._fit(with_constants(tree, values))
            if not _is_better(best, last) or len(tests) == len(constants_of(pooled.tree)):
                return last if _is_better(last, best) else best
        return best

    def bounds_by_category(self, tests: Mapping[str, Mapping[str, Node]]) -> Bounds:
        """Return the bounds, with those of a constant in `tests` on each of its categories."""
        spread = {
            in_category(name, category): self.bounds[name]
            for name in tests.keys() & self.bounds.keys()
            for category in tests[name]
        }
        return spread | {name: pair for name, pair in self.bounds.items() if name not in tests}

    def _category_fit(
        self,
        pooled: Fit,
        tests: Mapping[str, Mapping[str, Node]],
        test: Node,
        own: Mapping[str, str],
        values: Values,
        bounds: Bounds,
    ) -> dict[str, float]:
        """Return one category's best constants, with all others held at `values`."""
        rows = self.rows.take(np.flatnonzero(evaluate(test, self.rows.inputs)))
        tree = separated(pooled.tree, {name: tests[name] for name in tests if name not in own})
        held: dict[str | int, Node] = {
            name: Number(values[name]) for name in constants_of(tree) if name not in own
        }
        tree = substitute(tree, held)
        if not len(rows.target) or constants_of(tree).keys() != own.keys():
            return {}
        limits = {name: bounds[full] for name, full in own.items() if full in bounds}
        part = replace(self, equation=self.equation._replace(tree=tree), rows=rows, bounds=limits)
        near = part._fit(with_constants(tree, {name: values[full] for name, full in own.items()}))
        found = replace(part, initial={}).best_fit()
        best = part._tidied(found if _is_better(found, near) else near, constants_of(pooled.tree))
        return {own[name]: value for name, value in constants_of(best.tree).items()}

    @property
    def _nonlinear(self) -> list[str]:
        linear = linear_constants(self.equation.tree)
        return [name for name in constants_of(self.equation.tree) if name not in linear]

    @property
    def _bounds(self) -> Bounds:
        names = constants_of(self.equation.tree) if self.bounds else {}
        return {name: pair for name, pair in self.bounds.items() if name in names}

    def _fit(self, tree: Node) -> Fit:
        return fit(tree, self.rows, self.loss, bounds=self._bounds, steps=_STEPS)

    def _searched(self) -> Fit:
        tree, target = self.equation.tree, self.rows.target
        best = self._race(tree, list(constants_of(tree)), target - np.median(target))
        blocks, redraws = self._blocks(), 0
        for _ in range(_MOST_ROUNDS):
            before = best
            for block in blocks if len(blocks) > 1 and best.deviance < np.inf else ():
                if (redraws := redraws + 1) > _MOST_REDRAWS:
                    return best
                tried = self._race(best.tree, block, self._unexplained(best, block))
                best = tried if _is_better(tried, best) else best
            if not best.converged:
                tried = self._race(tree, list(constants_of(tree)), target - np.median(target))
                best = tried if _is_better(tried, best) else best
            if best is before:
                break
        return best

    def _unexplained(self, best: Fit, block: Sequence[str]) -> Floats:
        """Return the residuals once the terms with these constants are left out."""
        terms = [t for t in _terms(best.tree) if not constants_of(t).keys() & set(block)]
        if len(terms) in (0, len(_terms(best.tree))) or type(best.tree) is not Sum:
            return self.rows.target - best.predictions
        rest = Sum(tuple(terms)) if len(terms) > 1 else terms[0]
        return self.rows.target - np.nan_to_num(fit(rest, self.rows, steps=0).predictions)

    def _race(self, tree: Node, names: Sequence[str], unexplained: Floats) -> Fit:
        """Return the best fit from many starts of the constants `names`."""
        free = [name for name in self._nonlinear if name in names]
        count = min(_STARTS_PER_CONSTANT * len(free), _MOST_STARTS)
        drawn = drawn_starts(tree, names, self.rows, unexplained, count, self.rng)
        columns = {name: self._within_bounds(name, drawn[name]) for name in free}
        for shape, argument, own in self.equation.shapes:
            if own.values() & columns.keys() and not constants_of(argument):
                x = evaluate(argument, self.rows.inputs)
                is_finite = np.isfinite(x)
                guesses = (
                    shape.starts(x[is_finite], unexplained[is_finite]) if is_finite.any() else []
                )
                order = self.rng.permutation(max(len(guesses), count // 2))[: count // 2]
                for name in shape.nonlinear if guesses else ():
                    if own.get(name) in columns:
                        picked = [guesses[place % len(guesses)][name] for place in order]
                        columns[own[name]][: len(picked)] = picked
        for name in self.initial.keys() & columns.keys():
            columns[name][::3] = self.initial[name]
        starts = [
            dict(zip(free, row, strict=True)) for row in np.array([*columns.values()]).T.tolist()
        ]
        # Those that begin best often share one valley, so others get their chance too.
        leaders = self._best_of(tree, starts, _SEMIFINALISTS, 0)
        starts = [*map(constants_of, leaders), *starts[:: count // _SEMIFINALISTS + 1]]
        finalists = self._best_of(tree, starts, _FINALISTS, _SEMIFINAL_STEPS)
        return min(map(self._fit, finalists or [tree]), key=lambda each: each.deviance)

    def _best_of(self, tree: Node, starts: Sequence[Values], count: int, steps: int) -> list[Node]:
        unset = with_constants(tree, dict.fromkeys(linear_constants(tree), math.nan))
        return best_starts(
            unset, self.rows, starts, count, self.loss, bounds=self._bounds, steps=steps
        )

    def _within_bounds(self, name: str, values: Floats) -> Floats:
        """Reflect values that pass a single bound, and draw again those that pass one of two."""
        low, high = self.bounds.get(name, (None, None))
        if low is not None and high is not None:
            inside = self.rng.uniform(low, high, len(values))
            return np.where((low < values) & (values < high), values, inside)
        if low is not None:
            return low + np.abs(values - low)
        return values.copy() if high is None else high - np.abs(high - values)

    def _blocks(self) -> list[list[str]]:
        """Return the nonlinear constants of each term. Terms that have the same ones count once."""
        names = self._nonlinear
        blocks = (
            [n for n in constants_of(term) if n in names] for term in _terms(self.equation.tree)
        )
        return [list(block) for block in dict.fromkeys(map(tuple, blocks)) if block]

    def _tidied(self, best: Fit, reference: Values | None = None) -> Fit:
        """Of the constants that give this same curve, return those that people would write.

        They are positive where they can be, and a phase is within pi of 0. Terms that could change
        places come in the order in which they act, or else as in `reference`.
        """
        names, x = self._nonlinear, columns_of(best.tree)
        if not 0 < len(names) <= _MOST_COMPARED or not x or not best.deviance < np.inf:
            return best
        phases = _phases(best.tree) & set(names)
        ranks = self.rows.inputs[:, x[0]].argsort().argsort()
        enough = best.deviance * (1 + _SAME) + _rounding(best)

        def awkwardness(tree: Node) -> tuple[float, ...]:
            values = constants_of(tree)
            signs = sum(value < 0 for name, value in values.items() if name not in phases)
            sizes = (sum(abs(values[name]) for name in phases),)
            if reference:
                pairs = ((values[name], reference[name]) for name in names)
                return signs, *sizes, sum(abs(a - b) / (abs(a) + abs(b) or 1) for a, b in pairs)
            parts = [np.abs(evaluate(term, self.rows.inputs)) for term in _terms(tree)]
            lateness = [part @ ranks / (part.sum() or 1) for part in parts]
            return signs, *sizes, -float(np.arange(len(parts)) @ lateness)

        tree = best.tree
        with np.errstate(all="ignore"):
            for _ in names:
                values = {
                    name: value for name, value in constants_of(tree).items() if name in names
                }
                starts = list(_equivalents(values, self._blocks(), phases))
                same = [tree]
                for other in self._best_of(tree, starts, len(starts), 0):
                    if self.loss.is_positive:  # the starts are only near the best under such a loss
                        other = fit(other, self.rows, self.loss, bounds=self._bounds, steps=5).tree
                    if (
                        not deviance(self.rows, self.loss, evaluate(other, self.rows.inputs))
                        <= enough
                    ):
                        break
                    same.append(other)
                last, tree = tree, min(same, key=lambda t: np.round(awkwardness(t), 6).tolist())
                if tree is last:
                    break
        return best if tree is best.tree else self._fit(tree)


def _terms(tree: Node) -> tuple[Node, ...]:
    """Return the terms of a sum, or of the longest sum among a product's factors."""
    return max(map(terms_of, factors_of(tree)), key=len)


def _phases(tree: Node) -> set[str]:
    """Return the constants that are added to the argument of a sine or cosine."""
    angles = (n.arguments[0] for n in nodes(tree) if type(n) is Call and n.name in WAVES)
    terms = (term for angle in angles for term in terms_of(angle) if not columns_of(term))
    return {node.name for term in terms for node in nodes(term) if type(node) is Constant}


def _equivalents(values: Values, blocks: list[list[str]], phases: set[str]) -> Iterator[Values]:
    """Yield constants that may give the same curve: with other signs, order or phases."""
    changes: list[dict[str, float]] = [{}]
    for names in (*combinations(values, 1), *combinations(values, 2)):
        changes.append({name: -values[name] for name in names})
    for first, second in combinations(blocks, 2):
        if len(first) == len(second):
            pairs = zip(first + second, second + first, strict=True)
            changes.append({name: values[other] for name, other in pairs})
    for change in changes:
        yield (changed := {**values, **change})
        for phase in phases:
            for turn in (0, math.pi):
                yield changed | {phase: math.remainder(changed[phase] + turn, 2 * math.pi)}


def _rounding(best: Fit) -> float:
    """Return the deviance that rounding alone can cause."""
    return 1e-26 * float(np.sum(np.square(best.predictions * best.roots)))


def _is_better(one: Fit, other: Fit) -> bool:
    if not (one.deviance < np.inf and other.deviance < np.inf):
        return one.deviance < other.deviance
    return one.deviance < other.deviance * (1 - _SAME) - _rounding(other)


def _is_sound(given: Fit) -> bool:
    """Tell whether a fit from the user's starts leaves no sign that a better one exists.

    A wrong minimum leaves a constant with nothing to do, or a good part of the target unexplained,
    in residuals that follow a curve.
    """
    if not given.converged or given.basis.shape[1] < len(given.names):
        return False
    rows, residuals = given.observations, given.residuals
    spread = np.square((rows.target - rows.target.mean()) * given.roots).sum()
    if (squares := residuals @ residuals) < 1e-3 * spread:
        return True
    steps = (np.diff(residuals[rows.inputs[:, i].argsort()]) for i in columns_of(given.tree))
    return squares < spread / 2 and all(step @ step > squares for step in steps)
