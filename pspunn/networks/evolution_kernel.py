"""EPUNN's inner loops, compiled: the structural mutations, and the score of a network.

A network is a matrix with a row for each possible unit, and a last row for the biases. A row holds
a unit's exponents and then its output weights. An absent link is 0, and an absent unit is all 0.
"""

import math
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.jit import compiled
from pspunn.model.product import MAX_LOG_VALUE
from pspunn.networks.vectors import (
    WIDE,
    entry,
    exceeds,
    exp2,
    full,
    helper,
    load,
    maximum,
    minimum,
    store,
    sum_of,
)

MAX_WEIGHT = 25.0  # of any exponent, output weight or bias, up or down
_NEW_WEIGHT = 5.0  # and of one in a new unit
_EXPONENT_SHARE, _OUTPUT_SHARE = 0.3, 0.05  # of the links, the most that a mutation adds or deletes
_N_MUTATIONS = 5
_LOG2_E = 1 / math.log(2)
_MAX_LOG2_VALUE = MAX_LOG_VALUE * _LOG2_E
_BLOCK = 64 * WIDE  # rows to one logarithm a lane: 64 factors of at most MAX_CLASSES are finite

_kernel = compiled()


# ---- Structural mutations. Each returns whether it was possible. ----


@_kernel
def _below(rng: np.random.Generator, count: int) -> int:
    return int(rng.random() * count)


@_kernel
def _new_weight(rng: np.random.Generator) -> float:
    return _NEW_WEIGHT * (2 * rng.random() - 1)


@_kernel
def _n_links(weights: Floats) -> int:
    count = 0
    for weight in weights:
        count += weight != 0
    return count


@_kernel
def _n_units(exponents: Floats) -> int:
    """Count the units, which fill the first rows."""
    count = 0
    while count < len(exponents) and _n_links(exponents[count]):
        count += 1
    return count


@_kernel
def _add_unit(rng: np.random.Generator, exponents: Floats, weights: Floats) -> bool:
    unit = _n_units(exponents)
    if unit == len(exponents):
        return False
    for links in (exponents[unit], weights[unit]):
        for _ in range(1 + _below(rng, len(links))):
            links[_below(rng, len(links))] = _new_weight(rng)
    return True


@_kernel
def _close_gap(exponents: Floats, weights: Floats, unit: int) -> None:
    """Remove a unit, and move the last one to its row."""
    last = _n_units(exponents) - 1
    for layer in (exponents, weights):
        for i in range(layer.shape[1]):
            layer[unit, i] = layer[last, i]
            layer[last, i] = 0.0


@_kernel
def _delete_unit(rng: np.random.Generator, exponents: Floats, weights: Floats) -> bool:
    unit = _below(rng, _n_units(exponents))
    for output in range(weights.shape[1]):
        if weights[unit, output] != 0 and _n_links(weights[:, output]) == 1:
            return False
    _close_gap(exponents, weights, unit)
    return True


@_kernel
def _fuse_units(rng: np.random.Generator, exponents: Floats, weights: Floats) -> bool:
    """Average the exponents that two units share, keep half of the others, and add the weights."""
    n_units = _n_units(exponents)
    first = _below(rng, n_units)
    second = (first + 1 + _below(rng, n_units - 1)) % n_units
    kept, other = exponents[first], exponents[second]
    for i in range(len(kept)):
        if kept[i] != 0 and other[i] != 0:
            kept[i] = (kept[i] + other[i]) / 2 or kept[i]
        elif rng.random() < 0.5:
            kept[i] += other[i]
        elif _n_links(kept) > 1:
            kept[i] = 0.0
    for output in range(weights.shape[1]):
        total = weights[first, output] + weights[second, output]
        weights[first, output] = max(-MAX_WEIGHT, min(total, MAX_WEIGHT))
    _close_gap(exponents, weights, second)
    return True


@_kernel
def _n_changes(rng: np.random.Generator, layer: Floats, share: float) -> int:
    n_links = 0
    for links in layer:
        n_links += _n_links(links)
    return 1 + _below(rng, int(share * n_links))


@_kernel
def _add_links(rng: np.random.Generator, layer: Floats, share: float) -> bool:
    """Give random places a small weight, whether or not they have a link."""
    for _ in range(_n_changes(rng, layer, share)):
        layer[_below(rng, len(layer)), _below(rng, layer.shape[1])] = 1 - rng.random()
    return True


@_kernel
def _delete_links(rng: np.random.Generator, layer: Floats, share: float, is_output: bool) -> bool:
    """Clear random places, linked or not. Stop at a unit or an output that has only one link."""
    for count in range(_n_changes(rng, layer, share)):
        unit, i = _below(rng, len(layer)), _below(rng, layer.shape[1])
        if _n_links(layer[unit]) == 1 or (is_output and _n_links(layer[:, i]) == 1):
            return count > 0
        layer[unit, i] = 0.0
    return True


@_kernel
def _mutate(rng: np.random.Generator, exponents: Floats, weights: Floats, kind: int) -> bool:
    n = _n_units(exponents)
    can_shrink = n > max(1, len(exponents) // 3)
    if kind == 0:
        return _add_unit(rng, exponents, weights)
    if kind == 1:
        return can_shrink and _delete_unit(rng, exponents, weights)
    if kind == 2:
        _add_links(rng, exponents[:n], _EXPONENT_SHARE)
        return _add_links(rng, weights[:n], _OUTPUT_SHARE)
    if kind == 3:
        is_changed = _delete_links(rng, exponents[:n], _EXPONENT_SHARE, False)
        return _delete_links(rng, weights[:n], _OUTPUT_SHARE, True) or is_changed
    return can_shrink and _fuse_units(rng, exponents, weights)


@_kernel
def mutate(rng: np.random.Generator, networks: Floats, n_inputs: int, temperatures: Floats) -> None:
    """Apply each mutation with a network's temperature as its chance, and at least one."""
    for i in range(len(networks)):
        exponents, weights = networks[i, :-1, :n_inputs], networks[i, :-1, n_inputs:]
        is_changed = False
        for kind in range(_N_MUTATIONS):
            if rng.random() < temperatures[i]:
                is_changed |= _mutate(rng, exponents, weights, kind)
        while not is_changed:
            is_changed = _mutate(rng, exponents, weights, _below(rng, _N_MUTATIONS))


@_kernel
def randomise(rng: np.random.Generator, networks: Floats, n_inputs: int) -> None:
    """Give blank networks their biases, and from a third to a half of the units that they hold."""
    max_hidden = networks.shape[1] - 1
    fewest, most = max(1, max_hidden // 3), max(1, max_hidden // 2)
    for network in networks:
        for _ in range(fewest + _below(rng, most - fewest + 1)):
            _add_unit(rng, network[:-1, :n_inputs], network[:-1, n_inputs:])
        for i in range(n_inputs, network.shape[1]):
            network[-1, i] = _new_weight(rng)


# ---- Scores ----


class LabelledRows(NamedTuple):
    """The training rows, each along the second axis, padded with zeros to `WIDE`."""

    logs: Floats  # (n_inputs, rows): log2 of the bases
    one_hot: Floats  # (n_classes, rows)
    scores: Floats  # (n_classes, WIDE): working memory, in bits. The last class's stay 0
    lanes: Floats  # (1, WIDE): working memory


@helper
def _fill_scores(rows: LabelledRows, network: Floats, row: int) -> None:
    n_inputs, n_outputs = len(rows.logs), len(rows.scores) - 1
    for output in range(n_outputs):
        store(rows.scores, output, 0, full(WIDE, network[-1, n_inputs + output] * _LOG2_E))
    for unit in range(len(network) - 1):
        log, n_links = full(WIDE, 0.0), 0
        for i in range(n_inputs):
            if network[unit, i] != 0:
                log, n_links = log + load(rows.logs, i, row, WIDE) * network[unit, i], n_links + 1
        if not n_links:
            return
        value = exp2(minimum(log, _MAX_LOG2_VALUE)) * _LOG2_E
        for output in range(n_outputs):
            term = value * network[unit, n_inputs + output]
            store(rows.scores, output, 0, load(rows.scores, output, 0, WIDE) + term)


@entry
def score(rows: LabelledRows, networks: Floats, out: Floats) -> None:
    """Write each network's summed cross-entropy, and its number of wrong rows, to a row of `out`.

    A row's cross-entropy is its shortfall, the highest score less its class's, plus the logarithm
    of a sum of at least 1. The sums are multiplied, so that a block of rows needs few logarithms.
    """
    n_classes, n_columns = rows.one_hot.shape
    for n in range(len(networks)):
        shortfalls = n_wrong = full(WIDE, 0.0)
        logs = 0.0
        for start in range(0, n_columns, _BLOCK):
            product = full(WIDE, 1.0)
            for row in range(start, min(start + _BLOCK, n_columns), WIDE):
                _fill_scores(rows, networks[n], row)
                highest = total = shortfall = is_row = full(WIDE, 0.0)
                for c in range(n_classes):
                    highest = maximum(highest, load(rows.scores, c, 0, WIDE))
                for c in range(n_classes):
                    gap = load(rows.scores, c, 0, WIDE) - highest
                    is_class = load(rows.one_hot, c, row, WIDE)
                    total, shortfall = total + exp2(gap), shortfall - gap * is_class
                    is_row = is_row + is_class
                product = product * maximum(total * is_row, 1.0)
                shortfalls, n_wrong = shortfalls + shortfall, n_wrong + exceeds(shortfall, 0.0)
            store(rows.lanes, 0, 0, product)
            for lane in range(WIDE):
                logs += math.log(rows.lanes[0, lane])
        out[n, 0], out[n, 1] = sum_of(shortfalls) / _LOG2_E + logs, sum_of(n_wrong)
