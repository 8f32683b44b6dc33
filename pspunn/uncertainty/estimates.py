"""Least-squares estimates of a formula's numbers, and their standard errors."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import expit, stdtrit

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError
from pspunn.learner.assessment import left_out_shifts
from pspunn.model.fitted import ProductModel
from pspunn.model.uncertainty import Estimate, Finding, Number, Scatter
from pspunn.uncertainty.evidence import Evidence
from pspunn.uncertainty.numbers import Parametrised

SET_BY_CONSTRAINTS = "set by the constraints"
UNDETERMINED = "the rows do not determine it"
BY_CHANCE = "its term may be there by chance"
SIMPLE = "moved to a simple value; the interval is that of the free estimate"
HELD = "with the simple exponents as printed"

_MOST_STEPS = 20
_SETTLED, _UNSETTLED = 0.1, 1.0  # the length of the next step, in standard errors
_COLLINEAR = 1e-11  # an eigenvalue of the correlations between slopes that is only rounding error
_WIDEST_LOG = 50.0
_LONGEST_LOG_STEP = 1.0  # a ratio on its way to 0 has next to no slope, and would leap
_ROUNDING = 1e-9
# A dropped input may have an effect too weak to keep. These say how likely that is before the
# rows are seen, and the variance of such an effect in squared standard errors.
_ODDS_OF_AN_EFFECT, _WEAK_EFFECT = 1 / 3, 9.0
_MOST_DROPPED_VALUES = 2_000_000
_SHAPES_OF_A_TERM = 20  # about how many distinct powers of one input a search tries for a new term
_CHANCE = 0.05


class _Solution(NamedTuple):
    """The formula near some values of its numbers, with rows weighted to have equal noise."""

    values: Floats
    misses: Floats
    slopes: Floats  # (n_numbers, n_rows), by each number or by its logarithm
    basis: Floats  # orthonormal, of the slopes along which the numbers may move
    moves: Floats  # how far each number moves for a step along each of `basis`
    strengths: Floats  # how far each of `basis` is from collinear, from the least
    is_loose: Booleans  # can move without any change in the predictions


def findings_of(
    model: ProductModel, rows: Evidence, scatter: Scatter, freedoms: Floats | None
) -> tuple[Finding, ...]:
    """Estimate each number. Exponents move only along the rows of `freedoms`, if that is given."""
    try:
        formula = Parametrised(model, rows.inputs)
    except InputError:  # numbers too large to print must not fail a fit, which can still predict
        return ()
    if not formula.numbers:
        return ()
    with np.errstate(all="ignore"):
        problem = _Problem(model, formula, rows, scatter, freedoms)
        directions = problem.directions([])
        free = problem.estimates(directions)
        held = problem.estimates(problem.directions(formula.simple)) if formula.simple else free
        doubted = problem.doubted_terms(held)
    findings = []
    for place, number in enumerate(formula.numbers):
        is_exponent = number.kind == "exponent"
        given = None if is_exponent or held is free else held[place]
        note = HELD if given else SIMPLE * (place in formula.simple)
        if not (given or free[place]):
            note = UNDETERMINED if directions[place].any() else SET_BY_CONSTRAINTS
        elif number.term in doubted:  # without the term, its other numbers would mean nothing
            findings.append(_of_doubted_term(number, given or free[place]))
            continue
        findings.append(Finding(number, given, free[place], note))
    return tuple(findings)


def _of_doubted_term(number: Number, estimate: Estimate | None) -> Finding:
    """Leave an interval only to the term's coefficient, and only if it can reach 0."""
    if number.kind != "coefficient" or number.within or estimate is None or estimate.is_log:
        return Finding(number, None, None, BY_CHANCE)
    return Finding(number, estimate, None, BY_CHANCE)


class _Problem:
    def __init__(
        self,
        model: ProductModel,
        formula: Parametrised,
        rows: Evidence,
        scatter: Scatter,
        freedoms: Floats | None,
    ) -> None:
        self.formula, self.rows, self.freedoms, self.network = (
            formula,
            rows,
            freedoms,
            model.network,
        )
        self.printed = np.array([number.value for number in formula.numbers])
        self.terms = {
            each.coefficient: each.inputs
            for each in formula.monomials
            if each.is_term and each.coefficient is not None
        }
        self.n_candidates = max(model.network.n_inputs if freedoms is None else len(freedoms), 1)
        self.is_ratio = np.array([number.kind == "ratio" for number in formula.numbers])
        self.in_logs = model.loss == "relative"
        self.target = np.log(rows.target) if self.in_logs else rows.target
        fitted = model.network.outputs(rows.inputs)[:, 0]
        noise = scatter.sizes(fitted)
        if model.loss == "poisson":
            noise = noise * np.sqrt(np.maximum(fitted, fitted.mean() / 1000))
        self.roots = np.sqrt(rows.counts) / noise
        self.roots /= np.abs(self.roots * (1 if self.in_logs else self.target)).max() or 1
        sizes = self.roots * (1 if self.in_logs else self.target)
        self.least_variance = _ROUNDING**2 * float(np.mean(sizes**2))
        self.groups = (
            None if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
        )

    def directions(self, held: list[int]) -> Floats:
        """Return the ways in which the numbers may move, in a column each."""
        count = len(self.printed)
        is_free = np.ones(count, bool)
        is_free[held] = False
        if self.freedoms is None:
            return np.eye(count)[:, is_free]
        blocks, forbidden = [], null_space(self.freedoms).T
        for monomial in self.formula.monomials:
            tied = {
                i: k
                for i, k in monomial.exponents.items()
                if np.abs(forbidden[:, i]).max() > 1e-9 and is_free[k]
            }
            if tied:
                allowed = null_space(forbidden[:, list(tied)], rcond=1e-9)
                blocks.append(np.zeros((count, allowed.shape[1])))
                blocks[-1][list(tied.values())] = np.where(np.abs(allowed) > 1e-9, allowed, 0)
                is_free[list(tied.values())] = False
        return np.hstack([np.eye(count)[:, is_free], *blocks])

    def estimates(self, directions: Floats) -> list[Estimate | None]:
        """Return an estimate of each number, or None where there is no honest one."""
        is_log, nothing = self._logs(directions), list[Estimate | None]([None] * len(directions))
        if (solution := self._solved(directions, is_log)) is None:
            return nothing
        values, misses, _, basis, moves, _, is_loose = solution
        degrees = round(self.rows.counts.sum(), 6) - len(basis)
        if self.groups is not None:
            degrees = min(degrees, self.groups.max())
        if degrees < 1:
            return nothing
        variance = self._variance(solution)
        # The jackknife allows for uneven noise and for groups, but few rows can make it too small.
        shifts = left_out_shifts(
            np.eye(len(basis)),
            lambda rows: basis[:, rows],
            misses,
            np.ones(len(misses)),
            self.groups,
        )
        pulls = basis * (misses + shifts)
        if self.groups is not None:
            pulls = np.array([np.bincount(self.groups, row) for row in pulls])
        jackknife = np.square(moves @ pulls).sum(axis=1) * (1 - 1 / pulls.shape[1])
        classical = variance * np.square(moves).sum(axis=1)
        variances = np.maximum(jackknife, classical)
        choices = self._choices(is_log)
        tests = np.where(is_log, np.log(np.abs(values)), values) ** 2 / variances
        variances += self._from_dropped(solution, variance)
        errors = np.sqrt(variances * _flattery(tests, choices, self.rows.counts.sum() - len(basis)))
        is_known = directions.any(axis=1) & ~is_loose & np.isfinite(errors * values)
        is_known &= ~is_log | (errors < _WIDEST_LOG)
        return [
            Estimate(
                float(values[k]), float(errors[k]), float(degrees), bool(is_log[k]), choices[k]
            )
            if is_known[k]
            else None
            for k in range(len(values))
        ]

    def doubted_terms(self, held: list[Estimate | None]) -> set[int]:
        """Return the terms of a sum that add no more to the others than the best of many would."""
        numbers, directions = self.formula.numbers, self.directions(self.formula.simple)
        whole = self._at(self.printed, directions, np.zeros(len(numbers), bool))
        if whole is None or len(self.terms) < 2:
            return set()
        degrees = max(self.rows.counts.sum() - len(whole.basis), 1)
        least = stdtrit(degrees, _CHANCE / 2 / (self.n_candidates * _SHAPES_OF_A_TERM)) ** 2
        doubted = set()
        for place in self.terms:
            is_own = np.array([number.term == numbers[place].term for number in numbers])
            others = directions[:, ~directions[is_own].any(axis=0)].T @ whole.slopes
            others /= np.linalg.norm(others, axis=1, keepdims=True) + 1e-300
            part = whole.slopes[place] * self.printed[place]
            novel = part - np.linalg.lstsq(others @ others.T, others @ part)[0] @ others
            test = novel @ novel / self._variance(whole)
            if (estimate := held[place]) and not estimate.is_log:  # which allows for groups
                test = min(test, np.divide(estimate.centre, estimate.error) ** 2)
            if test < least:
                doubted.add(numbers[place].term)
        return doubted

    def _choices(self, is_log: Booleans) -> list[int]:
        """Return how many numbers the search could have put in each one's place."""
        choices = [
            self.n_candidates * len(self.terms) if number.kind in ("exponent", "ratio") else 1
            for number in self.formula.numbers
        ]
        for place in self.terms:
            if not is_log[place] and len(self.terms) > 1:
                choices[place] = self.n_candidates * _SHAPES_OF_A_TERM
        return choices

    def _logs(self, directions: Floats) -> Booleans:
        """Mark ratios, and coefficients that trade against an exponent: their errors multiply."""
        is_log = self.is_ratio.copy()
        is_one_product = self.in_logs and self.formula.numbers[-1].term == 1
        for monomial in self.formula.monomials:
            if monomial.coefficient is not None:
                moves = directions[[*monomial.exponents.values(), *monomial.others]].any()
                is_log[monomial.coefficient] = moves or (is_one_product and monomial.is_term)
        return is_log

    def _solved(self, directions: Floats, is_log: Booleans) -> _Solution | None:
        """Go from the printed numbers to least squares, by damped Gauss-Newton steps."""
        now, damping = self._at(self.printed, directions, is_log), 0.0
        if now is None:
            return None
        for _ in range(_MOST_STEPS):
            if self._distance(now) < _SETTLED:
                break
            step = now.moves @ (now.basis @ now.misses / (1 + damping / now.strengths))
            step[self.is_ratio] = step[self.is_ratio].clip(-_LONGEST_LOG_STEP, _LONGEST_LOG_STEP)
            trial = self._at(
                np.where(is_log, now.values * np.exp(step), now.values + step), directions, is_log
            )
            if trial is not None and trial.misses @ trial.misses < now.misses @ now.misses:
                now, damping = trial, damping / 10
            else:
                damping = max(10 * damping, now.strengths[0])
        return now if self._distance(now) < _UNSETTLED else None

    def _at(self, values: Floats, directions: Floats, is_log: Booleans) -> _Solution | None:
        fitted, slopes = self.formula(values)
        slopes[:, fitted < self.network.floor] = 0
        fitted = np.maximum(fitted, self.network.floor)
        slopes *= np.where(is_log, values, 1)[:, None]
        slopes *= self.roots / fitted if self.in_logs else self.roots
        misses = self.roots * (self.target - (np.log(fitted) if self.in_logs else fitted))
        allowed = directions.T @ slopes
        # A ratio that the fit drove to nothing would take an endless step.
        is_idle = np.square(allowed).sum(axis=1) * _WIDEST_LOG**2 < np.mean(misses**2)
        allowed[is_idle & directions[is_log].any(axis=0)] = 0
        products = allowed @ allowed.T
        if not (np.isfinite(misses).all() and np.isfinite(products).all()):
            return None
        lengths = np.sqrt(products.diagonal()) + 1e-150
        strengths, axes = np.linalg.eigh(products / np.outer(lengths, lengths))
        is_firm = strengths > _COLLINEAR
        root = axes[:, is_firm] / np.sqrt(strengths[is_firm]) / lengths[:, None]
        is_loose = (np.abs(directions) @ np.abs(axes[:, ~is_firm]) > 1e-4).any(axis=1)
        basis, moves = root.T @ allowed, directions @ root
        return _Solution(values, misses, slopes, basis, moves, strengths[is_firm], is_loose)

    def _variance(self, solution: _Solution) -> float:
        share_left = max(1 - len(solution.basis) / self.rows.counts.sum(), 1e-3)
        return float(np.mean(solution.misses**2)) / share_left + self.least_variance

    def _distance(self, solution: _Solution) -> float:
        return float(
            np.linalg.norm(solution.basis @ solution.misses) / self._variance(solution) ** 0.5
        )

    def _from_dropped(self, solution: _Solution, variance: float) -> Floats:
        """Return the variance that the search hid, by averaging over the inputs that it dropped.

        Had a term kept one of them, the other numbers would have moved, and been less sure. Each
        counts by the chance that it belongs there (Buckland, Burnham and Augustin, 1997).
        """
        logs = self.network.scaling.log_bases(self.rows.inputs).T
        logs = logs if self.freedoms is None else self.freedoms @ logs
        logs -= logs.mean(axis=1, keepdims=True)
        slopes = np.empty((0, logs.shape[1]))
        for place, kept in self.terms.items():
            is_new: Any = ~np.isin(np.arange(len(logs)), kept)
            if self.freedoms is not None:
                is_new = np.delete(self.freedoms, kept, axis=1).any(axis=1)
            if slopes.size < _MOST_DROPPED_VALUES:  # the weightiest terms come first
                slopes = np.vstack([slopes, solution.slopes[place] * logs[is_new]])
        shared = slopes @ solution.basis.T
        novel = slopes - shared @ solution.basis
        squares = np.square(novel).sum(axis=1)
        is_dropped = squares > 1e-9 * np.square(slopes).sum(axis=1)
        shared, novel, squares = shared[is_dropped], novel[is_dropped], squares[is_dropped]
        noises = variance * squares
        if self.groups is not None:
            pulls = (np.bincount(self.groups, row * solution.misses) for row in novel)
            noises = np.maximum(noises, [each @ each for each in pulls])
        tests = (novel @ solution.misses) ** 2 / noises
        odds = min(_ODDS_OF_AN_EFFECT, 1 / max(len(tests), 1)) / np.sqrt(1 + _WEAK_EFFECT)
        chances = expit(np.log(odds) + tests / 2 * _WEAK_EFFECT / (1 + _WEAK_EFFECT))
        return np.square(solution.moves @ shared.T) @ (chances * (1 + tests) * noises / squares**2)


def _flattery(tests: Floats, choices: list[int], degrees: float) -> float:
    """Return how much larger the noise's variance is than weak numbers make it look.

    A number that was picked for its size soaks up its squared t statistic, and not just 1.
    """
    by_chance = 2 * np.log(choices)
    is_weak = (by_chance > 0) & (tests < (by_chance**0.5 + 1) ** 2)
    soaked = np.minimum(tests, by_chance)[is_weak]
    return max(float((degrees + soaked.sum()) / (degrees + len(soaked))), 1.0)
