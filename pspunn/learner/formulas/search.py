"""A best-first search over formulas, on more and more of the rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import (
    Constant,
    Node,
    add,
    columns_of,
    constants_of,
    terms_of,
)
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.formulas import regressions
from pspunn.learner.formulas.candidates import Candidate, Noise, Sample, noise_families
from pspunn.learner.formulas.curves import Library
from pspunn.learner.formulas.description import USUAL_CONSTANT, form_cost, part_cost
from pspunn.learner.formulas.forms import exponents_in, new_constant, outline, replaced, shape_call
from pspunn.learner.formulas.monomials import Exponents, Monomial
from pspunn.learner.formulas.moves import Move, Scan, cuts
from pspunn.learner.formulas.pool import Entry, Key, Pool
from pspunn.learner.formulas.table import Table

_PLAIN = ("term", "power")  # the moves that keep a sum of products of powers one


class Proposal(NamedTuple):
    """A formula on the table's columns, its loss, and its nats: own, with the rows, and of form."""

    tree: Node
    loss: str
    cost: float
    score: float
    form_cost: float = 0.0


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
    n_rows, stages = min(len(table.target), tuning.MOST_ROWS), list[_Stage]()
    with np.errstate(all="ignore"):
        families = noise_families(table.target, losses)
        for size, extensions in tuning.SAMPLES:
            is_last = n_rows <= 2 * size
            if stages and stages[-1].pool.best.is_rounded and not is_last:
                continue
            stage = _Stage(Sample(table, n_rows if is_last else size, families), budget, allows)
            if stages:
                stage.resume(stages.pop())
            else:
                stage.begin()
            stage.extend(extensions)
            stages.append(stage)
            if is_last:
                break
        kept = dict.fromkeys(stage.pool.leaders(tuning.BEAM) + stage.pool.simpler())
        return [
            Proposal(
                stage.sample.for_table(each.tree),
                each.noise.name,
                each.cost,
                each.score,
                each.form_cost,
            )
            for each in sorted(kept, key=lambda each: each.score)
        ]


def _is_short(candidate: Candidate) -> bool:
    return candidate.complexity <= candidate.noise.longest(candidate.fit.deviance)


class _Stage:
    """The search on one sample."""

    def __init__(self, sample: Sample, budget: Budget, allows: Callable[[Node], bool]) -> None:
        self.sample, self._budget = sample, budget
        self.pool, self._library = Pool(sample, budget, allows), Library(sample)
        self._extended: set[Key] = set()
        self._scanned: set[Key] = set()
        self._groups: set[Exponents] = set()

    @property
    def _is_done(self) -> bool:
        best = self.pool.best
        return (
            best.is_exact
            or self._budget.expired
            or (best.is_rounded and best.key in self._extended)
        )

    def begin(self) -> None:
        """Start from regressions, and from every shape of the catalogue."""
        sample, pool, monomials = self.sample, self.pool, self._library.monomials
        nearest = {}
        for noise in sample.noises:
            nearest[noise] = self._race_products(noise, noise.target)
            pool.race(map(Entry, regressions.polynomials(sample, monomials, noise)), noise, 2)
        noise, has_several = pool.best.noise, len(self._library.numbers) > 1
        self._race_sums(noise, noise.target, nearest[noise])
        if self.pool.best.is_rounded:
            self.extend(1)
        if self._budget.has_factors and not self._is_done:
            # With one column that matters, there is time to try every shape under every noise.
            is_curve = not has_several or len(columns_of(pool.best.tree)) < 2
            self._begin_with_shapes(sample.noises if is_curve else [pool.best.noise])
        self._correct([nearest[noise].node] if has_several else [])

    def _race_products(self, noise: Noise, guide: Floats) -> Monomial:
        """Return the product of whole powers that is nearest to the target."""
        found = [*regressions.products(self.sample, self._library.monomials, noise, guide)]
        self.pool.race([Entry(tree) for tree, _ in found], noise)
        return found[0][1]

    def _race_sums(self, noise: Noise, guide: Floats, common: Monomial) -> None:
        monomials = self._library.monomials
        is_common = common.exponents and len(self._library.numbers) > 1
        for factor in (monomials.monomial(()), common)[: 2 if is_common else 1]:
            if not self._is_done:
                trees = regressions.sums(self.sample, monomials, noise, guide, factor)
                self.pool.race(map(Entry, trees), noise)

    def _race_corrections(self) -> None:
        best = self.pool.best
        if self._budget.has_factors and best.digits > 1 and not (best.is_rounded or self._is_done):
            for group in self._library.monomials.groups(best.tree)[:2]:
                if group not in self._groups:
                    self._groups.add(group)
                    trees = regressions.corrections(self._library, best, group)
                    self.pool.race(map(Entry, trees), best.noise)

    def _begin_with_shapes(self, noises: list[Noise]) -> None:
        for noise in noises:
            finalists = tuning.BEAM * len(noises)
            self.pool.race(self._shapes(noise), noise, finalists, self.pool.constants[noise])
        if len(self._library.numbers) > 1:
            return
        # A sum of peaks begins with one peak, and a broken power law with one power. Alone they
        # fit worse than many other curves, so they get a turn unless a short one has done.
        for name, noise in (("gaussian", noises[0]), ("power", noises[-1])):
            best = self.pool.bests[noise]
            if (
                self._library.digits(noise) > best.digits + tuning.CLOSE
                or best.complexity > tuning.LONGEST
            ):
                entries = [*self._shapes(noise, [name])][: 1 if name == "power" else None]
                for trial in self.pool.trials(entries, noise):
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

    def _correct(self, trees: Iterable[Node]) -> None:
        """Extend the best of some plain formulas. Most laws are one, times a correction."""
        noise = self.pool.best.noise
        entries = (Entry(self.sample.freed(tree)) for tree in trees if columns_of(tree))
        trials = self.pool.trials(entries, noise)
        trials.sort(key=lambda each: -self._yield(noise, each.length, each.complexity))
        for trial in trials[:1]:
            if _is_short(plain := self.sample.fitted(trial.tree, noise)):
                self._extend(plain, 2 * tuning.BEAM)

    def resume(self, last: "_Stage") -> None:
        """Take over the best formulas of the search on fewer rows."""
        noises = dict(zip(last.sample.noises, self.sample.noises, strict=True))
        for place, old in enumerate(last.pool.leaders(tuning.BEAM)):
            self.pool.keep(new := self.sample.fitted(old.tree, noises[old.noise], tuning.STEPS))
            if old.score - last.pool.best.score > tuning.CLOSE * last.sample.n_rows:
                self._extended.add(new.key)
            elif place < tuning.BEAM and not self._is_done:
                self.pool.finish(self.sample.freed(old.tree, exponents=True), new.noise)
        best = self.pool.best
        self._extended |= {each.key for each in self.pool.constants.values()}
        if not best.is_rounded and best.digits > 1 and len(last.sample.inputs) <= tuning.FIRST_ROWS:
            nearest = self._race_products(best.noise, best.fit.predictions)
            self._race_sums(best.noise, best.fit.predictions, nearest)
            self._correct([nearest.node, *cuts(self.pool.best.tree)])

    def extend(self, most: int) -> None:
        """Try the moves from one formula after another, until that stops paying."""
        pool, fruitless = self.pool, 0
        for turn in range(most):
            self._race_corrections()
            # Large misfits always look relative, so every other turn is the first loss's.
            noise = self.sample.noises[0] if turn % 2 else pool.best.noise
            before = pool.bests[noise]
            if self._is_done or not (parent := self._parent(noise, turn % 3 > 0)):
                break
            self._extend(parent)
            self._extended.add(parent.key)
            after = pool.bests[noise]
            is_shorter = after.complexity < before.complexity - 1
            is_closer = before.score - after.score > tuning.CLOSE * self.sample.n_rows
            fruitless = 0 if is_shorter or is_closer else fruitless + 1
            # The more precise the rows, the more there is to find in them.
            if fruitless > min(max(after.digits, self._library.digits(noise)), most // 4):
                break
        if pool.best.key not in self._extended:
            self._cut(pool.best)

    def _yield(self, noise: Noise, length: float, complexity: float) -> float:
        """Return the nats that a formula saves for each that it spends."""
        return (self.pool.constants[noise].score - length) / (complexity + 1)

    def _parent(self, noise: Noise, by_yield: bool) -> Candidate | None:
        """Return the formula to extend next. A short one that fits worse is often the better."""

        def priority(each: Candidate) -> tuple[bool, float]:
            merit = (
                self._yield(each.noise, each.score, each.complexity) if by_yield else -each.score
            )
            return each.noise is not noise, -merit

        def may_lead(candidate: Candidate) -> bool:
            # If the best formulas cannot be improved, another can lead only to a shorter one.
            best = self.pool.bests[candidate.noise]
            is_shorter = candidate.complexity + USUAL_CONSTANT < best.complexity
            return _is_short(candidate) and (
                is_shorter or candidate.score < best.score + USUAL_CONSTANT
            )

        waiting = (each for key, each in self.pool.found.items() if key not in self._extended)
        return min(filter(may_lead, waiting), key=priority, default=None)

    def _extend(self, parent: Candidate, finalists: int = tuning.BEAM) -> None:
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
                moves = self._promising(Scan(self._library, base, frees_exponents))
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

    def _promising(self, scan: Scan) -> list[tuple[Move, float]]:
        """Return the moves that promise most, of many kinds, each with the cost of its form."""
        sample, promises = self.sample, []
        for move in scan.moves() if scan.total > 0 else ():
            # A linear test cannot tell apart the moves that explain nearly everything.
            gain = -sample.n_rows / 2 * math.log(max(1 - move.explained / scan.total, 0.05))
            if gain < USUAL_CONSTANT or not (self._budget.has_factors or move.kind in _PLAIN):
                continue
            n_constants = len(constants_of(move.added).keys() - exponents_in(move.added))
            cost = part_cost(move.added, sample.n_columns)
            whole = cost + n_constants * USUAL_CONSTANT
            if gain > whole / 2:  # the test is only an estimate, and the move may replace a part
                promises.append((gain - whole, move, cost))
        promises.sort(key=lambda promise: -promise[0])
        places, counts = [], Counter[str]()
        for place, (_, move, _) in enumerate(promises):
            places.append(place + tuning.RACED // 2 * counts[move.kind])
            counts[move.kind] += 1
        return [promises[k][1:] for k in np.argsort(places, kind="stable")[: tuning.RACED].tolist()]
