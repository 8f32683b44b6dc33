"""A best-first search over formulas, on more and more of the rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import (
    ONE,
    Call,
    Constant,
    Node,
    Sum,
    add,
    columns_of,
    constants_of,
    nodes,
    terms_of,
)
from pspunn.learner.budget import Budget
from pspunn.learner.formulas import regressions
from pspunn.learner.formulas.candidates import Candidate, Noise, Sample, Table, noise_families
from pspunn.learner.formulas.curves import Library
from pspunn.learner.formulas.description import USUAL_CONSTANT, form_cost
from pspunn.learner.formulas.forms import exponents_in, new_constant, outline, replaced, shape_call
from pspunn.learner.formulas.moves import Move, Scan, cuts
from pspunn.learner.formulas.pool import CLOSE, FINALISTS, RACE_STEPS, Entry, Key, Pool

__all__ = ["MOST_ROWS", "Proposal", "Table", "find_formulas"]

MOST_ROWS = 12_000
# The rows of each stage, and its most extensions. More rows show what the noise hid.
_STAGES = ((400, 14), (2_000, 4), (MOST_ROWS, 3))
_CARRIED = 4  # formulas that go on to the next stage
_RACED = 14  # moves from one formula
# A formula longer than this many nats, and this many more for each digit of its fit, is no law in
# the making. The lasso path fits such tables sooner.
_LONGEST, _LONGER = 35, 12
# What a nat of complexity must buy, in the logarithm of the error, at each turn to choose a parent.
# A short formula that fits worse is often the better one to build on.
_THRIFT = (0.0, 0.04, 0.12)


class Proposal(NamedTuple):
    """A formula on the table's columns, its loss, and the nats of its form and of the whole."""

    tree: Node
    loss: str
    form_cost: float
    score: float


def find_formulas(
    table: Table,
    losses: Sequence[str],
    budget: Budget,
    allows: Callable[[Node], bool] = lambda tree: True,
) -> list[Proposal]:
    """Return the best formulas that the search met, and the best of each size, from the best down.

    Parameters
    ----------
    table : Table
    losses : sequence of str
        Keys of `LOSSES` that accept the target. Each formula takes the likeliest.
    budget : Budget
        Its deadline ends the search early.
    allows : callable
        Tells whether a formula keeps to the caps and constraints.
    """
    n_rows, stages = min(len(table.target), MOST_ROWS), list[_Stage]()
    with np.errstate(all="ignore"):
        families = noise_families(table.target, losses)
        for size, extensions in _STAGES:
            is_last = n_rows <= 2 * size
            stage = _Stage(Sample(table, n_rows if is_last else size, families), budget, allows)
            if stages:
                stage.resume(stages.pop())
            else:
                stage.begin()
            stage.extend(extensions)
            stages.append(stage)
            if is_last:
                break
        return [
            Proposal(stage.sample.for_table(each.tree), each.noise.name, each.form_cost, each.score)
            for each in stage.pool.leaders(_CARRIED)
        ]


class _Stage:
    """The search on one sample."""

    def __init__(self, sample: Sample, budget: Budget, allows: Callable[[Node], bool]) -> None:
        self.sample, self._budget = sample, budget
        self.pool, self._library = Pool(sample, budget, allows), Library(sample)
        self.product: Node = ONE  # the product of whole powers that is nearest to the target
        self._extended: set[Key] = set()
        self._scanned: set[Key] = set()

    @property
    def _is_done(self) -> bool:
        return self.pool.best.is_exact or self._budget.expired

    def begin(self) -> None:
        """Start from regressions, and from every shape of the catalogue."""
        sample, pool, monomials = self.sample, self.pool, self._library.monomials
        nearest, one = {}, monomials.monomial(())
        for noise in sample.noises:
            products = list(regressions.products(sample, monomials, noise))
            pool.race([Entry(tree) for tree, _ in products], noise)
            pool.race(map(Entry, regressions.polynomials(sample, monomials, noise)), noise, 2)
            nearest[noise] = products[0][1]
        noise, has_several = pool.best.noise, len(self._library.numbers) > 1
        common = nearest[noise] if has_several else one
        for factor in (one, common) if common.exponents else (one,):
            if not self._is_done:
                pool.race(map(Entry, regressions.sums(sample, monomials, noise, factor)), noise)
        if self._budget.has_factors and not self._is_done:
            self._begin_with_shapes([pool.best.noise] if has_several else sample.noises)
        self.product = common.node
        self._correct_product()

    def _begin_with_shapes(self, noises: list[Noise]) -> None:
        for noise in noises:
            finalists = FINALISTS * len(noises)
            self.pool.race(self._shapes(noise), noise, finalists, self.pool.constants[noise])
        # A sum of peaks begins with one peak, and a broken power law with one power. Alone they
        # fit worse than many other curves, so they get a turn unless a short one has done.
        for name, noise in (("gaussian", noises[0]), ("power", noises[-1])):
            best = self.pool.bests[noise]
            if self._library.digits(noise) > best.digits + CLOSE or best.complexity > _LONGEST:
                entries = [*self._shapes(noise, [name])][: 1 if name == "power" else None]
                for trial in self.pool.trials(entries, noise)[:1]:
                    self._extend(self.sample.fitted(trial.tree, noise))

    def _shapes(self, noise: Noise, names: Iterable[str] = SHAPES) -> Iterator[Entry]:
        """Yield each shape, also on a baseline, of the argument on which some shape fits best."""
        if (argument := self._library.best_argument(noise)) is None:
            return
        for name in names:
            shape, own = SHAPES[name], self._library.argument(name, argument)
            tree = shape_call(name, own, {})
            new_names = dict(zip(shape.constants, constants_of(tree), strict=True))
            starts = [
                {new_names[old]: value for old, value in start.items()}
                for start in shape.starts(self.sample.features(own), noise.target)
            ]
            yield Entry(tree, starts)
            if all(type(term) is not Constant for term in terms_of(shape.template)):
                yield Entry(add(tree, new_constant()), starts)

    def _correct_product(self) -> None:
        """Extend the nearest product of whole powers. Most laws are one, times a correction."""
        if columns_of(self.product):
            product = self.sample.fitted(self.sample.freed(self.product), self.pool.best.noise)
            self._extend(product, 2 * FINALISTS)

    def resume(self, last: "_Stage") -> None:
        """Take over the best formulas of the search on fewer rows."""
        noises = dict(zip(last.sample.noises, self.sample.noises, strict=True))
        for place, old in enumerate(last.pool.leaders(_CARRIED)):
            self.pool.keep(new := self.sample.fitted(old.tree, noises[old.noise], RACE_STEPS))
            if old.score - last.pool.best.score > CLOSE * last.sample.n_rows:
                self._extended.add(new.key)
            elif place < _CARRIED and not self._is_done:
                self.pool.finish(self.sample.freed(old.tree, exponents=True), new.noise)
        self.product, best = last.product, self.pool.best
        is_corrected = any(type(node) in (Sum, Call) for node in nodes(best.tree))
        if is_corrected and best.digits > 1 and self._library.has_room:
            self._correct_product()

    def extend(self, most: int) -> None:
        """Try the moves from one formula after another, until that stops paying."""
        pool, fruitless = self.pool, 0
        for turn in range(most):
            # Large misfits always look relative, so every other turn is the first loss's.
            noise = self.sample.noises[0] if turn % 2 else pool.best.noise
            before = pool.bests[noise]
            if self._is_done or not (parent := self._parent(noise, _THRIFT[turn % len(_THRIFT)])):
                break
            self._extended.add(parent.key)
            self._extend(parent)
            after = pool.bests[noise]
            is_shorter = after.complexity < before.complexity - 1
            is_closer = before.score - after.score > CLOSE * self.sample.n_rows
            fruitless = 0 if is_shorter or is_closer else fruitless + 1
            # The more precise the rows, the more there is to find in them.
            if fruitless > min(max(after.digits, self._library.digits(noise)), most // 4):
                break
        if pool.best.key not in self._extended:
            self._cut(pool.best)

    def _parent(self, noise: Noise, thrift: float) -> Candidate | None:
        def priority(candidate: Candidate) -> tuple[bool, float]:
            fit = 2 * candidate.score / self.sample.n_rows
            return candidate.noise is not noise, fit + thrift * candidate.complexity

        def may_lead(candidate: Candidate) -> bool:
            # If the best formula cannot be improved, another can lead only to a shorter one.
            best = self.pool.bests[candidate.noise]
            is_shorter = candidate.complexity + USUAL_CONSTANT < best.complexity
            is_short = candidate.complexity <= _LONGEST + _LONGER * candidate.digits
            return is_short and (is_shorter or candidate is best)

        waiting = (each for key, each in self.pool.found.items() if key not in self._extended)
        return min(filter(may_lead, waiting), key=priority, default=None)

    def _extend(self, parent: Candidate, finalists: int = FINALISTS) -> None:
        """Race the moves from a formula, with its exponents first held and then freed."""
        sample, noise = self.sample, parent.noise
        for frees_exponents in (False, True):
            if self._is_done or not parent.score < math.inf:
                return
            tree = sample.freed(parent.tree, frees_exponents)
            if (key := (outline(tree), noise)) in self._scanned:
                continue
            self._scanned.add(key)
            base = sample.fitted(tree, noise)
            if base.score < math.inf and not base.is_exact:
                moves = self._promising(base, Scan(self._library, base, frees_exponents))
                own = form_cost(base.tree, sample.n_columns) + USUAL_CONSTANT
                entries = [
                    Entry(replaced(base.tree, move.old, move.new), move.starts, own + cost)
                    for move, cost in moves
                ]
                self.pool.race(entries, noise, finalists, base)
        self._cut(parent)

    def _cut(self, parent: Candidate) -> None:
        if not self._budget.expired:
            entries = (Entry(self.sample.freed(cut)) for cut in cuts(parent.tree))
            self.pool.race(entries, parent.noise, 1)

    def _promising(self, parent: Candidate, scan: Scan) -> list[tuple[Move, float]]:
        """Return the moves that promise most, of many kinds, each with the cost of its form."""
        sample, each = self.sample, self.sample.constant_cost(parent)
        promises = []
        for move in scan.moves() if scan.total > 0 else ():
            # A linear test cannot tell apart the moves that explain nearly everything.
            gain = -sample.n_rows / 2 * math.log(max(1 - move.explained / scan.total, 0.05))
            if gain > 2 and (self._budget.has_factors or move.kind in ("term", "power")):
                cost = form_cost(move.added, sample.n_columns)
                n_constants = len(constants_of(move.added).keys() - exponents_in(move.added))
                promises.append((gain - cost - each * n_constants, move, cost))
        promises.sort(key=lambda promise: -promise[0])
        places, counts = [], Counter[str]()
        for place, (_, move, _) in enumerate(promises):
            places.append(place + _RACED // 2 * counts[move.kind])
            counts[move.kind] += 1
        return [promises[k][1:] for k in np.argsort(places, kind="stable")[:_RACED].tolist()]
