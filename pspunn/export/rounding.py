"""How many digits a printed formula needs."""

from dataclasses import replace

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.export.folding import ALL_DIGITS, Formula, fold, landmarks
from pspunn.model.encoding import TextColumn
from pspunn.model.expression import Evaluator
from pspunn.model.factors import Equals
from pspunn.model.fitted import LOSS_NOTES, ProductModel

_FEWEST_DIGITS = 4
_TOLERANCE = 2.5e-3
_NOISE = 1e-12  # the share of a number that is only the fit's own rounding error
_N_PROBES = 400
_SCORE_PER_PROBABILITY = 4.0  # the softmax's slope is at most 1/4


def shortest_formula(model: ProductModel) -> Formula:
    """Return the formula with the fewest digits that still reproduces the model.

    Terms can cancel heavily, so no fixed number of digits is enough for every model.
    """
    network, probes, full = model.network, probe_rows(model), fold(model)
    exact = network.outputs(probes)
    if LOSS_NOTES.get(model.loss):
        spread, allowed = np.abs(exact).min(), _TOLERANCE * np.abs(exact)
    else:
        spread = _SCORE_PER_PROBABILITY if model.link == "softmax" else model.spread
        # Unlikely combinations of values give outputs far from the usual, where error is harmless.
        allowed = _TOLERANCE * np.maximum(spread, np.abs(exact - exact[0]))
    allowed += _NOISE * np.abs(exact)

    def agrees(formula: Formula) -> Booleans:
        return np.abs(np.maximum(formula.outputs(probes), network.floor) - exact) <= allowed

    def logs_below_caps(formula: Formula) -> Floats:
        """Return logarithms that do not depend on the folding. A factor's can be infinite."""
        value, units = Evaluator(probes), formula.units
        return np.array([unit.log(value) - unit.log_cap for unit in units if not unit.of_factors])

    # No digits help where a root's base is negative or an inner product is capped. Notes say so.
    can_agree = agrees(full) | (not network.factors)
    for digits in range(_FEWEST_DIGITS, ALL_DIGITS):
        formula = fold(model, digits)
        # A steep product may matter on a few rows only, which the probes would miss.
        drift = logs_below_caps(formula) - logs_below_caps(full)
        if (
            (np.abs(drift) <= _TOLERANCE).all()
            and can_agree.any()
            and agrees(formula)[can_agree].all()
        ):
            constants = (c if abs(c) > _NOISE * spread else 0.0 for c in formula.constants)
            return replace(formula, constants=tuple(constants))
    return full


def probe_rows(model: ProductModel) -> Floats:
    """Return inputs from all over the training range. The first row is the most typical."""
    generator = np.random.default_rng(0)
    marks, factors = landmarks(model), model.network.used_factors()
    reach = np.linspace(0, 1, _N_PROBES)
    # A prediction that is judged by its own size is often smallest in a corner of the range.
    corners = slice(-_N_PROBES // 10, None) if LOSS_NOTES.get(model.loss) else slice(0)
    reach[corners] = 1
    common = generator.uniform(-1, 1, _N_PROBES)
    values = []
    for index, source in enumerate(model.encoding.inputs):
        column = model.encoding.columns[source.column]
        if source.kind == "number":
            places = generator.uniform(-1, 1, _N_PROBES)
            places[::4] = common[::4]  # real columns often rise together
            places[corners] = np.sign(places[corners])
            value = np.interp(places * reach, [-1, 0, 1], marks[:, index])
            if tested := [f.value for f in factors if isinstance(f, Equals) and f.input == index]:
                value[1::2] = generator.choice(tested, _N_PROBES // 2)
        elif source.kind == "level" and source.level == 0 and isinstance(column, TextColumn):
            value = generator.integers(len(column.levels), size=_N_PROBES).astype(float)
        else:
            continue
        if column.has_gaps:
            value[generator.random(_N_PROBES) < reach / 4] = np.nan
        values.append(value)
    return model.encoding.expand(values)
