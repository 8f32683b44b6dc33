"""Checking a finished front against the constraints, and telling what they cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import InputError, Message, Parameter
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.constraints import Reduction
from pspunn.learner.search import Found, Outcome
from pspunn.model.factors import Factor, InnerFactor, InputFactor, Plain
from pspunn.model.product import ProductNetwork


def only(outcome: Outcome, is_kept: Sequence[bool]) -> Outcome:
    """Keep some points, and select the chosen one or else the nearest smaller one."""
    front = [found for found, kept in zip(outcome.front, is_kept, strict=True) if kept]
    return outcome._replace(front=front, selected=max(sum(is_kept[: outcome.selected + 1]) - 1, 0))


def within_caps(outcome: Outcome, budget: Budget) -> Outcome:
    """Drop the points that the constraints' own exponents take past a cap, or past a better one."""
    fits = [
        budget.holds(found.network.n_hidden, found.network.n_exponents, has_bias=False)
        for found in outcome.front
    ]
    if not any(fits):
        cap = Parameter("max_exponents")
        raise InputError(Message("The constraints need more exponents than ", cap, " allows."))
    outcome = only(outcome, fits)
    sizes = [found.network.n_exponents for found in outcome.front]
    is_kept = [
        i == outcome.selected
        or (
            size < min(sizes[i + 1 :], default=np.inf)
            and (i < outcome.selected or size > sizes[outcome.selected])
        )
        for i, size in enumerate(sizes)
    ]
    return only(outcome, is_kept)


def with_law(outcome: Outcome, free: Outcome, reduced: Reduction) -> Outcome:
    """Select the law of a search without constraints, if it has the reduction's shape unasked."""
    law = free.front[free.selected]
    network = law.network
    is_comparable = type(free.loss) is type(outcome.loss)
    if not (law.extrapolates and is_comparable and _is_reducible(network, reduced)):
        return outcome
    law = law._replace(network=replace(network, floor=min(network.floor, 0.0)))
    smaller = [
        found
        for found in outcome.front
        if found.network.n_exponents < network.n_exponents and found.loss > law.loss
    ]
    return outcome._replace(front=[*smaller, law], selected=len(smaller), is_capped=False)


def _is_reducible(network: ProductNetwork, reduced: Reduction) -> bool:
    """Tell whether each term is the common factor times a function of the reduction's products."""

    def is_of_products(exponents: Floats, powers: Iterable[tuple[Factor, float]]) -> bool:
        for factor, power in powers:
            if isinstance(factor, InnerFactor):
                if not is_of_products(0 * exponents, factor.inner.powers):
                    return False
            elif isinstance(factor, Plain) and not factor.shift:
                exponents = exponents + power * (np.arange(len(exponents)) == factor.input)
            elif isinstance(factor, InputFactor) and reduced.is_tied[factor.input]:
                return False
        mix = np.linalg.lstsq(reduced.products.T, exponents)[0]
        return bool(np.abs(mix @ reduced.products - exponents).max() < 1e-9)

    plain = network.exponents[:, : network.n_inputs]
    return (
        not plain[:, reduced.is_tied & (network.scaling.offset != 0)].any()
        and (not network.bias.any() or is_of_products(-reduced.common, []))
        and all(
            is_of_products(exponents - reduced.common, network.powers(unit))
            for unit, exponents in enumerate(plain)
        )
    )


def cost(outcome: Outcome, rival: Found, y: Floats, weights: Floats) -> tuple[float, str]:
    """Return the factor by which the error clearly exceeds the rival's, or 1, and that in words."""
    ours, loss = outcome.front[outcome.selected], outcome.loss
    errors, name = [ours.row_errors, rival.row_errors], "Brier score"
    if numbers := loss.as_numbers():
        loss = numbers = type(numbers).of(y, weights, None, None)
        outputs = (numbers.outputs_of(each.left_out / numbers.unit) for each in (ours, rival))
        errors, name = [loss.row_errors(each[None]) for each in outputs], numbers.measure
    excess = weights * (errors[0] - errors[1])
    if outcome.loss.groups is not None:
        excess = np.bincount(outcome.loss.groups, excess).astype(float)
    after, before = (max(np.average(each, weights=weights), tuning.PRECISION) for each in errors)
    is_clear = excess.mean() > tuning.CONTRADICTION * excess.std() / np.sqrt(len(excess))
    return (
        after / before if is_clear else 1.0,
        f"raise the {name} on left-out rows from {loss.reported(before):.3g} to "
        f"{loss.reported(after):.3g}",
    )


def runs_against(network: ProductNetwork, inputs: Floats, directions: Floats) -> bool:
    """Tell whether `network` goes the wrong way for a notable share of its moves in the data."""
    inputs = inputs[:: max(len(inputs) // tuning.SCAN_ROWS, 1)]
    for column in np.flatnonzero(directions):
        moved, outputs = inputs.copy(), []
        for value in np.quantile(inputs[:, column], np.linspace(0, 1, 11)):
            moved[:, column] = value
            outputs.append(network.outputs(moved)[:, -1])
        steps = np.diff(outputs, axis=0) * directions[column]
        if -steps[steps < 0].sum() > tuning.WRONG_WAY * np.abs(steps).sum():
            return True
    return False
