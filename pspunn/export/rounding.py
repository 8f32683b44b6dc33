"""How many digits a printed formula needs."""

from dataclasses import replace

import numpy as np

from pspunn.export.folding import ALL_DIGITS, Formula, fold, landmarks
from pspunn.model.arrays import Floats
from pspunn.model.encoding import TextColumn
from pspunn.model.fitted import ProductModel

_FEWEST_DIGITS = 4
_TOLERANCE = 2.5e-3
_NOISE = 1e-12  # the share of a number that is only the fit's own rounding error
_N_PROBES = 400
_SCORE_PER_PROBABILITY = 4.0  # the softmax's slope is at most 1/4


def shortest_formula(model: ProductModel) -> Formula:
    """Return the formula with the fewest digits that still reproduces the model.

    Terms can cancel heavily, so no fixed number of digits is enough for every model.
    """
    probes = _probes(model)
    exact = model.network.outputs(probes)
    spread = _SCORE_PER_PROBABILITY if model.link == "softmax" else model.spread
    # Unlikely combinations of values give outputs far from the usual, where more error is harmless.
    allowed = _TOLERANCE * np.maximum(spread, np.abs(exact - exact[0]))
    allowed += _NOISE * np.abs(exact)
    full = fold(model)
    for digits in range(_FEWEST_DIGITS, ALL_DIGITS):
        formula = fold(model, digits)
        # A steep product may matter on a few rows only, which the probes would miss.
        drift = _logs_below_caps(formula, probes) - _logs_below_caps(full, probes)
        errors = formula.outputs(probes) - exact
        if (np.abs(drift) <= _TOLERANCE).all() and (np.abs(errors) <= allowed).all():
            constants = (c if abs(c) > _NOISE * spread else 0.0 for c in formula.constants)
            return replace(formula, constants=tuple(constants))
    return full


def _logs_below_caps(formula: Formula, inputs: Floats) -> Floats:
    """Return the products' logarithms on a scale that does not depend on how they are folded."""
    return np.array([product.log(inputs) - product.log_cap for product in formula.products])


def _probes(model: ProductModel) -> Floats:
    """Return inputs from all over the training range. The first row is the most typical."""
    generator = np.random.default_rng(0)
    marks = landmarks(model)
    reach = np.linspace(0, 1, _N_PROBES)
    common = generator.uniform(-1, 1, _N_PROBES)
    values = []
    for index, source in enumerate(model.encoding.inputs):
        column = model.encoding.columns[source.column]
        if source.kind == "number":
            places = generator.uniform(-1, 1, _N_PROBES)
            places[::4] = common[::4]  # real columns often rise together
            value = np.interp(places * reach, [-1, 0, 1], marks[:, index])
        elif source.kind == "level" and source.level == 0 and isinstance(column, TextColumn):
            value = generator.integers(len(column.levels), size=_N_PROBES).astype(float)
        else:
            continue
        if column.has_gaps:
            value[generator.random(_N_PROBES) < reach / 4] = np.nan
        values.append(value)
    return model.encoding.expand(values)
