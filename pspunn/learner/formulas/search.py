"""A best-first search over formulas, on more and more of the rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula import fitting
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.program import Program
from pspunn.formula.tree import (
    ONE,
    Call,
    Column,
    Constant,
    Node,
    Sum,
    add,
    columns_of,
    constants_of,
    nodes,
    terms_of,
    with_constants,
)
from pspunn.learner.budget import Budget
from pspunn.learner.formulas import regressions
from pspunn.learner.formulas.candidates import Candidate, Noise, Sample, Table, noise_families
from pspunn.learner.formulas.curves import Library
from pspunn.learner.formulas.description import form_cost
from pspunn.learner.formulas.forms import (
    exponents_in,
    new_constant,
    outline,
    replaced,
    shape_call,
    written_out,
)
from pspunn.learner.formulas.moves import Move, Scan, cuts
from pspunn.learner.formulas.rounding import rounded

__all__ = ["Proposal", "Table", "find_formulas"]

# The rows of each stage, and its most extensions. More rows show what the noise hid.
MOST_ROWS = 12_000
_STAGES = ((400, 14), (2_000, 4), (MOST_ROWS, 3))
_CONSTANT = 3.0  # about what a constant costs, in nats
_LEAST_GAIN = 2.0  # nats that a move must promise, to be raced
_RACED, _RACE_STEPS, _FINALISTS = 14, 8, 3
_CLOSE = 0.1  # nats a row: a formula that is further behind will not catch up on more rows
_STRAY_SHARE = 0.8
# A formula longer than this many nats, and this many more for each digit of fit, is no law in the
# making. The lasso path fits such tables sooner.
_LONGEST, _LONGER = 35, 12
_CARRIED = 4  # formulas that go on to the next stage
_MOST_CONSTANTS = 24
# What a nat of form must buy, in the logarithm of the error, for each turn to choose a parent. A
# short formula that fits worse is often the better one to build on.
_THRIFT = (0.0, 0.04, 0.12)


_Key = tuple[str, Noise]  # a form's outline, and the loss that it is fitted under


class Proposal(NamedTuple):
    """A formula on the table's columns, the loss that it was fitted under, and its lengths in nats."""

    tree: Node
    loss: str
    form_cost: float
    score: float


class _Entry(NamedTuple):
    """A formula to race, with starts for some of its constants."""

    tree: Node
    starts: Sequence[Mapping[str, float]] = ({},)
    form_cost: float = math.inf  # at most, once it is simplified


class _Trial(NamedTuple):
    """An entry after a few steps of its fit."""

    length: float
    complexity: float
    tree: Node
    constants: dict[str, float]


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
    families = noise_families(table.target, losses)
    search = None
    with np.errstate(all="ignore"):
        for size, extensions in _STAGES:
            size = len(table.target) if len(table.target) <= min(2 * size, MOST_ROWS) else size
            last, search = search, _Search(Sample(table, size, families), budget, allows)
            if last is None:
                search.begin()
            else:
                search.resume(last)
            search.extend(extensions)
            if size >= len(table.target):
                break
        assert search is not None
        return search.proposals()


def _complexity(candidate: Candidate) -> float:
    return candidate.form_cost + _CONSTANT * candidate.n_constants


def _digits(candidate: Candidate) -> float:
    """Return the powers of ten by which a candidate cuts the deviance of a constant."""
    noise = candidate.noise
    return math.log10(
        max(noise.null_deviance, noise.least) / max(candidate.fit.deviance, noise.least)
    )


def _size(candidate: Candidate) -> int:
    return sum(type(node) is Column for node in nodes(candidate.tree))


class _Search:
    def __init__(self, sample: Sample, budget: Budget, allows: Callable[[Node], bool]) -> None:
        self.sample, self._budget, self._allows = sample, budget, allows
        self._library = Library(sample)
        self._common: Node = ONE
        self._found: dict[_Key, Candidate] = {}
        self._extended: set[_Key] = set()
        self._scanned: set[_Key] = set()
        self._finished: dict[_Key, float] = {}
        constants = [sample.fitted(new_constant(), noise) for noise in sample.noises]
        self._constants = {each.noise: each for each in constants}
        self._bests = dict(self._constants)
        self._found |= {(each.outline, each.noise): each for each in constants}

    @property
    def best(self) -> Candidate:
        return min(self._bests.values(), key=lambda candidate: candidate.score)

    def ranked(self) -> list[Candidate]:
        forms: dict[str, Candidate] = {}
        for candidate in sorted(self._found.values(), key=lambda candidate: candidate.score):
            forms.setdefault(candidate.outline, candidate)
        return list(forms.values())

    def begin(self) -> None:
        """Start from regressions, and from every shape of the catalogue."""
        sample, monomials = self.sample, self._library.monomials
        commons = {}
        for noise in sample.noises:
            products = list(regressions.products(sample, monomials, noise))
            self._race([_Entry(tree) for tree, _ in products], noise)
            commons[noise] = products[0][1]
        noise, has_several = self.best.noise, len(self._library.numbers) > 1
        common = commons[noise] if has_several else monomials.monomial(())
        for each in {(): monomials.monomial(()), common.exponents: common}.values():
            if not self._is_done:
                sums = regressions.sums(sample, monomials, noise, each)
                self._race([_Entry(tree) for tree in sums], noise)
        for noise in [self.best.noise] if has_several else sample.noises:
            if not self._is_done:
                finalists = _FINALISTS * (1 if has_several else 2)
                self._race(self._shapes(noise), noise, finalists, self._constants[noise])
        if self._library.digits > _digits(self._bests[plain := sample.noises[0]]) + _CLOSE:
            # A sum of peaks begins with one, which alone fits worse than a wave does.
            for trial in self._trials(self._shapes(plain, ["gaussian"]), plain)[:1]:
                self._extend(sample.fitted(with_constants(trial.tree, trial.constants), plain))
        self._common = common.node
        self._correct_product()

    def _correct_product(self) -> None:
        """Extend the nearest product of whole powers. Most laws are one, times a correction."""
        if columns_of(self._common):
            product = self.sample.fitted(self.sample.freed(self._common), self.best.noise)
            self._extend(product, 2 * _FINALISTS)

    def _shapes(self, noise: Noise, names: Iterable[str] = SHAPES) -> Iterable[_Entry]:
        """Yield every shape, also on a baseline, of the argument on which some shape fits best."""
        library, basis = self._library, noise.roots[:, None] / np.linalg.norm(noise.roots)
        residuals = noise.target * noise.roots
        residuals = residuals - basis @ (residuals @ basis)
        arguments: list[Node] = list(library.arguments)
        if len(arguments) > 1:
            best = library.monomials.best(noise.roots, residuals, basis, 1)
            promises = {
                argument: grid.curves.gains(noise.roots, residuals, basis)[0].max()
                for argument, grid in library.shapes([monomial.node for _, monomial in best])
            }
            arguments = [max(promises, key=promises.__getitem__)]
        for argument in arguments:
            for name in names:
                shape = SHAPES[name]
                tree = shape_call(name, own := library.argument(name, argument), {})
                names = dict(zip(shape.constants, constants_of(tree), strict=True))
                guesses = shape.starts(self.sample.features(own), noise.target)
                starts = [{names[k]: value for k, value in guess.items()} for guess in guesses]
                yield _Entry(tree, starts)
                if all(type(term) is not Constant for term in terms_of(shape.template)):
                    yield _Entry(add(tree, new_constant()), starts)

    def resume(self, last: "_Search") -> None:
        """Take over the best formulas of a search on fewer rows."""
        noises = dict(zip(map(id, last.sample.noises), self.sample.noises, strict=True))
        for place, old in enumerate(last.kept()):
            noise = noises[id(old.noise)]
            is_close = old.score - last.best.score < _CLOSE * last.sample.n_rows
            self._keep(new := self.sample.fitted(old.tree, noise, _RACE_STEPS))
            if not is_close:
                self._extended.add((new.outline, noise))
            elif place < _CARRIED and not self._is_done:
                self._finish(self.sample.freed(old.tree, exponents=True), noise)

        self._common = last._common
        is_product = all(type(node) not in (Sum, Call) for node in nodes(self.best.tree))
        if (
            _digits(self.best) > 1
            and len(self.sample.inputs) < 2 * _STAGES[1][0]
            and not is_product
        ):
            self._correct_product()

    def kept(self) -> list[Candidate]:
        """Return the best formulas, those of the first loss, and the best up to each size."""
        kept, least, n_plain = [], math.inf, 0
        for place, candidate in enumerate(self.ranked()):
            is_plain = candidate.noise is self.sample.noises[0]
            n_plain += is_plain
            if (
                place < 2 * _CARRIED
                or _size(candidate) < least
                or (is_plain and n_plain <= _CARRIED)
            ):
                kept.append(candidate)
            least = min(least, _size(candidate))
        return kept

    def proposals(self) -> list[Proposal]:
        return [
            Proposal(self.sample.for_table(each.tree), each.noise.name, each.form_cost, each.score)
            for each in self.kept()
        ]

    @property
    def _is_done(self) -> bool:
        return self.best.is_exact or self._budget.expired

    def extend(self, most: int) -> None:
        """Try the moves from one formula after another, until that stops paying."""
        fruitless = 0
        for turn in range(most):
            # Large misfits always look relative, so every other turn is the first loss's.
            noise = self.sample.noises[0] if turn % 2 else self.best.noise
            before = self._bests[noise]
            if self._is_done or not (parent := self._parent(noise, _THRIFT[turn % len(_THRIFT)])):
                break
            self._extended.add((parent.outline, parent.noise))
            self._extend(parent)
            after = self._bests[noise]
            is_shorter = _complexity(after) < _complexity(before) - 1
            is_closer = before.score - after.score > _CLOSE * self.sample.n_rows
            fruitless = 0 if is_shorter or is_closer else fruitless + 1
            # The more precise the rows, the more there is to find in them.
            if fruitless > min(max(_digits(after), self._library.digits), most // 4):
                break
        if (self.best.outline, self.best.noise) not in self._extended:
            self._cut(self.best)

    def _parent(self, noise: Noise, thrift: float) -> Candidate | None:
        def priority(candidate: Candidate) -> tuple[bool, float]:
            fit = 2 * candidate.score / self.sample.n_rows
            return candidate.noise is not noise, fit + thrift * _complexity(candidate)

        def may_lead(candidate: Candidate) -> bool:
            # If the best formula cannot be improved, another can lead only to a shorter one.
            best, complexity = self._bests[candidate.noise], _complexity(candidate)
            if complexity > _LONGEST + _LONGER * _digits(candidate):
                return False
            return candidate is best or complexity + _CONSTANT < _complexity(best)

        waiting = (each for key, each in self._found.items() if key not in self._extended)
        return min(filter(may_lead, waiting), key=priority, default=None)

    def _extend(self, parent: Candidate, finalists: int = _FINALISTS) -> None:
        sample, noise = self.sample, parent.noise
        for frees_exponents in (False, True):
            tree = sample.freed(parent.tree, frees_exponents)
            if (key := (outline(tree), noise)) in self._scanned or self._is_done:
                continue
            self._scanned.add(key)
            base = sample.fitted(tree, noise)
            if base.score < math.inf and base.n_constants < _MOST_CONSTANTS and not base.is_exact:
                moves = self._promising(base, Scan(self._library, base, frees_exponents))
                own = form_cost(base.tree, sample.n_columns) + _CONSTANT
                entries = [
                    _Entry(
                        replaced(base.tree, old, new),
                        starts,
                        own + form_cost(added, sample.n_columns),
                    )
                    for _, old, new, _, added, starts in moves
                ]
                self._race(entries, noise, finalists, base)
        self._cut(parent)

    def _cut(self, parent: Candidate) -> None:
        if not self._budget.expired:
            self._race(
                [_Entry(self.sample.freed(cut)) for cut in cuts(parent.tree)], parent.noise, 1
            )

    def _promising(self, parent: Candidate, scan: Scan) -> list[Move]:
        """Return the moves that promise most, of as many kinds as promise anything."""
        sample, each = self.sample, self.sample.constant_cost(parent)
        promises, counts = [], Counter[str]()
        for move in scan.moves() if scan.total > 0 else ():
            gain = -sample.n_rows / 2 * math.log(max(1 - move.explained / scan.total, 0.05))
            n_constants = len(constants_of(move.added).keys() - exponents_in(move.added))
            if gain > _LEAST_GAIN:
                cost = form_cost(move.added, sample.n_columns) + each * n_constants
                promises.append((gain - cost, move))
        promises.sort(key=lambda promise: -promise[0])
        places = []
        for place, (_, move) in enumerate(promises):
            places.append((place + _RACED // 2 * counts[move.kind], move))
            counts[move.kind] += 1
        return [move for _, move in sorted(places, key=lambda each: each[0])[:_RACED]]

    def _race(
        self,
        entries: Iterable[_Entry],
        noise: Noise,
        finalists: int = _FINALISTS,
        parent: Candidate | None = None,
    ) -> None:
        """Finish the entries whose descriptions are shortest after a few steps."""
        best = self._bests[noise]
        for trial in self._trials(entries, noise, parent):
            if not finalists or self._budget.expired:
                break
            is_worse = (
                trial.length - _CLOSE * self.sample.n_rows > best.score + trial.complexity / 2
            )
            if is_worse and trial.complexity > _complexity(best):
                continue
            if self._finished.get(key := (outline(trial.tree), noise), math.inf) > trial.length + 1:
                self._finished[key], finalists = trial.length, finalists - 1
                self._finish(with_constants(trial.tree, trial.constants), noise)

    def _trials(
        self, entries: Iterable[_Entry], noise: Noise, parent: Candidate | None = None
    ) -> list[_Trial]:
        """Fit each entry for a few steps, and return them from the best to the worst."""
        sample, trials = self.sample, []
        steps = _RACE_STEPS * (3 if len(sample.inputs) < 100 else 1)  # on few rows they are free
        for tree, starts, most in entries:
            program = Program(written_out(tree), sample.features)
            matrix = np.array([program.start(start) for start in starts], dtype=float)
            if len(matrix) > _FINALISTS:
                errors, _, _ = program.minimise(matrix, noise.target, noise.roots, 0, 0.0)
                matrix = matrix[np.argsort(errors, kind="stable")[:2]]
            errors, _, values = program.minimise(
                matrix, noise.target, noise.roots, steps, sample.tolerance
            )
            if parent and self._serves_stray_rows(parent, values):
                continue
            # An exponent may yet be rounded, and so may a ratio near 1. They count for half.
            constants = dict(zip(program.names, matrix[errors.argmin()].tolist(), strict=True))
            near_one = {name for name, value in constants.items() if abs(abs(value) - 1) < 0.2}
            near_one = near_one if len(self._library.numbers) > 1 else set()
            count = len(constants) - len(exponents_in(tree) | near_one) / 2
            cost = min(form_cost(tree, sample.n_columns), most)
            deviance = fitting.deviance(sample.observations, noise.loss, values)
            length = sample.length(noise, deviance, count, cost)
            if length < math.inf and len(constants) < sample.n_rows:
                trials.append(_Trial(length, cost + _CONSTANT * count, tree, constants))
        return sorted(trials, key=lambda trial: trial.length)

    def _serves_stray_rows(self, parent: Candidate, predictions: Floats) -> bool:
        """Tell whether nearly all that `predictions` gain on `parent` is in a row or two."""
        rows, deviance = self.sample.observations, parent.noise.loss.deviance
        gains = deviance(rows.target, parent.fit.predictions) - deviance(rows.target, predictions)
        gains = np.sort(gains * rows.row_weights)[::-1]
        return bool(gains[: min(len(gains) // 15, 2)].sum() > _STRAY_SHARE * gains.sum() > 0)

    def _finish(self, tree: Node, noise: Noise) -> None:
        candidate = self.sample.fitted(self.sample.normalised(tree), noise)
        if candidate.score < math.inf:
            likeliest = self.sample.under_likeliest_noise(candidate)
            if likeliest is not candidate:
                self._keep(candidate)
            self._keep(rounded(self.sample, likeliest))

    def _keep(self, candidate: Candidate) -> None:
        known = self._found.get(key := (candidate.outline, candidate.noise))
        is_new = candidate.score < (known.score if known else math.inf)
        if is_new and self._allows(self.sample.for_table(candidate.tree)):
            self._found[key] = candidate
            if candidate.score < self._bests[candidate.noise].score:
                self._bests[candidate.noise] = candidate
