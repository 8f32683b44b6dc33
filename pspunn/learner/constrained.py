"""The search under constraints, and what they cost."""

from dataclasses import replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import ConstraintWarning, InputError, Message, Parameter
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import evaluate
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.constraints import Constraints, Reduction, reduction
from pspunn.learner.obedience import Monotony, has_symmetries
from pspunn.learner.search import Search
from pspunn.learner.selection import Candidate, reported, shortest
from pspunn.learner.substitution import Substitution
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Formula


def constrained_candidates(
    search: Search, constraints: Constraints, encoding: Encoding, budget: Budget
) -> tuple[list[Candidate], list[Candidate], list[Warning]]:
    """Return `Search.candidates` that keep to the constraints, and what the user should know.

    Unless one passes the checks of extrapolation, a free search shows what the constraints cost.
    Its formula competes too, if it keeps to them unasked.
    """
    rows, notes, free = search.rows, list[Warning](), None
    monotony = Monotony(rows.inputs, rows.is_test, constraints.directions(encoding))
    loose, guess = reduction(constraints.without_directions(), encoding), None
    if loose.lacks_unit:
        free = search.candidates(budget.halved())[0]
        guess = _leading_exponents(free, rows.inputs)
        loose = reduction(constraints.without_directions(), encoding, guess)
        notes.append(
            ConstraintWarning(
                f"No product of the columns has the target's unit, {constraints.target_unit!r}, so "
                "the formula's coefficients carry the rest. A column may be missing, such as a "
                "constant of nature."
            )
        )
    cap = Parameter("max_exponents")
    refusal = InputError(Message("The constraints need more exponents than ", cap, " allows."))
    try:
        strict = Substitution.of(rows, reduction(constraints, encoding, guess))
    except InputError as error:  # a formula may obey all the same, as a + b * c does
        strict, refusal = None, error
    change = Substitution.of(rows, loose)
    found, short = search.candidates(budget if free else budget.halved(), change, strict, monotony)
    if not (found := [each for each in found if budget.holds(each.formula)]):
        raise refusal
    if free is None and not shortest(found).doubt:
        return found, short, notes
    free = free or search.candidates(budget)[0]
    found += filter(None, (obeying(each, loose, monotony, rows.inputs) for each in free))
    ours, theirs = shortest(found), shortest(free)
    scorer = search.scorer(ours.loss)
    before = (
        theirs.error if theirs.held_out is None else scorer.mean(scorer.deviances(theirs.held_out))
    )
    is_costly = ours.error > (1 + tuning.NOTABLE_COST) * before or before == np.inf
    if is_costly and ours.length > theirs.length + tuning.CLEARLY_SHORTER:
        is_against = bool(loose.is_tied.any()) or monotony.runs_against(theirs.formula.trees[-1])
        notes.append(_cost_warning(constraints, ours, before, is_against))
        doubt = "a model without the constraints fits clearly better"
        found = [replace(each, doubt=each.doubt or doubt) for each in found]
    return found, short, notes


def obeying(
    candidate: Candidate, reduced: Reduction, monotony: Monotony, inputs: Floats
) -> Candidate | None:
    """Return a formula as it keeps to the constraints, or None if it cannot."""
    if candidate.is_regularised or not candidate.size:
        return None
    tree = monotony.upheld(candidate.formula.tree)
    if tree is None or (reduced.is_tied.any() and not has_symmetries(tree, reduced, inputs)):
        return None
    return replace(candidate, formula=Formula(tree), rivals=())


def _leading_exponents(candidates: list[Candidate], inputs: Floats) -> Floats:
    """Return the power of each input in the first term of the best formula."""
    exponents = np.zeros(inputs.shape[1])
    formulas = [each for each in candidates if not each.is_regularised]
    for unit in shortest(formulas).formula.units[:1]:
        row = np.median(inputs, axis=0)
        doubled = evaluate(unit, row * (1 + np.eye(len(row))))
        exponents = np.nan_to_num(np.log2(doubled / evaluate(unit, row[None])), posinf=0, neginf=0)
    return exponents


def _cost_warning(
    constraints: Constraints, ours: Candidate, before: float, is_against: bool
) -> ConstraintWarning:
    which = [part for name in constraints.names() for part in (", ", Parameter(name))][1:]
    measure = LOSSES[ours.loss].measure if ours.loss else "Brier score"
    cost = (
        f"raise the {measure} on held-out rows from {reported(before, ours.loss):.3g} to "
        f"{reported(ours.error, ours.loss):.3g}"
        if before < np.inf
        else "make the fit clearly worse"
    )
    if is_against:
        end = f"). They hold all the same, and {cost}. Check them, and the columns' units."
        return ConstraintWarning(Message("The data contradict the constraints (", *which, end))
    end = f"), but they must also hold far outside it, and so {cost}. Drop any that you can spare."
    return ConstraintWarning(Message("The data agree with the constraints (", *which, end))
