"""PSPUNN's search, compiled. fitness.py is its reference, and kernel_search.py drives it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.networks.vectors import (
    NARROW,
    WIDE,
    entry,
    exp2,
    full,
    helper,
    inlined,
    load,
    maximum,
    store,
    sum_of,
)

# ---- The error of one particle ----

BLOCK = 240  # rows whose unit values stay in the cache; a multiple of WIDE
TILE = 3  # units on each side of a tile of the Gram matrix

_EPSILON = float(np.finfo(np.float64).eps)
_LARGEST_POWER = 400.0  # of two, up or down, in a unit's peak: its square must stay in range
_NOISE_MARGIN = 8.0  # on the estimate of rounding error
_TOLERANCE = 1e-8


class StagedRows(NamedTuple):
    """The training rows, in stages. Within a stage they are sorted by class.

    A number z stands as two targets, 1/2 + z / sqrt(2) and 1/2 - z / sqrt(2). Like one-hot
    targets they add up to 1, and their squared errors add up to that of z.
    """

    logs: Floats  # (n_inputs, rows padded to WIDE): log2 of the bases, less each input's mean
    ranges: Floats  # (n_inputs, 2): the least and the greatest of each input's logs
    labels: Integers  # (n_rows,)
    run_ends: Integers  # (n_rows,): the next row that has another label
    stage_ends: Integers  # (n_stages,): multiples of WIDE, but for the last, which is n_rows
    squares: Floats  # (n_stages,): the sum of the squared targets up to each stage's end
    numbers: Floats  # (1, rows padded to WIDE): z / sqrt(2); for classes, (0, 0)


class Scratch(NamedTuple):
    """Working memory. `size` is max_hidden + 1, padded to TILE."""

    units: Integers  # (max_hidden,): where each active unit's exponents start in the particle
    shifts: Floats  # (max_hidden,)
    values: Floats  # (size, BLOCK): each unit on a block of rows
    gram: Floats  # (size, size + padding): sums of products of units; the upper triangle
    class_sums: Floats  # (size, n_classes): each unit's sum over each class, then the counts
    factor: Floats  # (size, size + n_classes + padding)
    probe: Floats  # (size,): fixed numbers with no pattern, of size about 1


class Scoring(NamedTuple):
    """The constants of the fitness."""

    max_hidden: int
    n_flags: int
    unit_cost: float
    log_error: bool
    error_weight: float
    error_floor: float
    bias_only_error: float
    largest_inverse: float  # of the normalised Gram matrix, beyond which SVD must decide


@helper
def _shift(logs: Floats, ranges: Floats, spare: Floats, position: Floats, first: int) -> float:
    """Return what to subtract from a unit's logarithm. Any shift gives the same error.

    The logs have mean 0, so the largest lies between 0 and a bound that needs no pass over the
    rows. Half of that bound is near enough, unless the exponents are huge.
    """
    bound = 0.0
    for i in range(len(logs)):
        bound += max(position[first + i] * ranges[i, 0], position[first + i] * ranges[i, 1])
    if bound <= 2 * _LARGEST_POWER:
        return bound / 2
    peaks = full(WIDE, 0.0)
    for row in range(0, logs.shape[1], WIDE):
        log = full(WIDE, 0.0)
        for i in range(len(logs)):
            log = log + load(logs, i, row, WIDE) * position[np.uintp(first + i)]
        peaks = maximum(peaks, log)
    store(spare, 0, 0, peaks)
    largest = 0.0
    for i in range(WIDE):
        largest = max(largest, spare[0, i])
    return largest


@helper
def _fill_values(
    rows: StagedRows, scratch: Scratch, position: Floats, n_units: int, start: int, stop: int
) -> None:
    """Compute ``h_j = prod_i x_i ** u_ji`` on a block of rows."""
    logs, values = rows.logs, scratch.values
    for a in range(0, n_units, 2):  # two units share each load
        b = min(a + 1, n_units - 1)
        first_a, first_b = scratch.units[a], scratch.units[b]
        for row in range(start, stop, WIDE):
            log_a, log_b = full(WIDE, -scratch.shifts[a]), full(WIDE, -scratch.shifts[b])
            for i in range(len(logs)):
                base = load(logs, i, row, WIDE)
                log_a = log_a + base * position[np.uintp(first_a + i)]
                log_b = log_b + base * position[np.uintp(first_b + i)]
            store(values, a, row - start, log_a)
            store(values, b, row - start, log_b)
    for unit in range(n_units):
        for row in range(0, stop - start, WIDE):
            store(values, unit, row, exp2(load(values, unit, row, WIDE)))
        store(values, unit, stop - start, full(NARROW, 0.0))  # the padding counts for nothing


@helper
def _add_class_sums(
    rows: StagedRows, scratch: Scratch, n_units: int, start: int, stop: int
) -> None:
    """Add a block's share of the products with the one-hot targets, which are sums by class."""
    values, sums = scratch.values, scratch.class_sums
    row = start
    while row < stop:
        label, end = rows.labels[row], min(rows.run_ends[row], stop)
        rest = end - (end - row) % WIDE
        for unit in range(n_units):
            wide = full(WIDE, 0.0)
            for i in range(row - start, rest - start, WIDE):
                wide = wide + load(values, unit, i, WIDE)
            total = sum_of(wide)
            for i in range(rest - start, end - start):
                total += values[unit, np.uintp(i)]
            sums[unit, label] += total
        sums[n_units, label] += end - row
        row = end


@helper
def _add_number_sums(
    rows: StagedRows, scratch: Scratch, n_units: int, start: int, stop: int
) -> None:
    """Add a block's share of the products with the two targets that stand for a number."""
    for unit in range(n_units + 1):
        plain = weighted = full(NARROW, 0.0)
        for row in range(0, stop - start, NARROW):
            value = load(scratch.values, unit, row, NARROW) if unit < n_units else full(NARROW, 1.0)
            plain = plain + value
            weighted = weighted + value * load(rows.numbers, 0, start + row, NARROW)
        half = (sum_of(plain) if unit < n_units else stop - start) / 2
        scratch.class_sums[unit, 0] += half + sum_of(weighted)
        scratch.class_sums[unit, 1] += half - sum_of(weighted)


@helper
def _add_to_row(gram: Floats, i: int, j: int, a: Any, b: Any, c: Any) -> None:
    gram[i, j] += sum_of(a)
    gram[i, j + 1] += sum_of(b)
    gram[i, j + 2] += sum_of(c)


@helper
def _add_gram(values: Floats, gram: Floats, n_units: int, n_rows: int) -> None:
    """Add a block's share of the Gram matrix, a tile of nine sums at a time."""
    for i in range(0, n_units, TILE):
        for j in range(i, n_units, TILE):
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = full(NARROW, 0.0)
            for row in range(0, n_rows, NARROW):
                a0, b0 = load(values, i, row, NARROW), load(values, j, row, NARROW)
                a1, b1 = load(values, i + 1, row, NARROW), load(values, j + 1, row, NARROW)
                a2, b2 = load(values, i + 2, row, NARROW), load(values, j + 2, row, NARROW)
                s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
                s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
                s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
            _add_to_row(gram, i, j, s00, s01, s02)
            _add_to_row(gram, i + 1, j, s10, s11, s12)
            _add_to_row(gram, i + 2, j, s20, s21, s22)


@helper
def _solve(
    scratch: Scratch, n_units: int, squares: float, largest_inverse: float
) -> tuple[float, float]:
    """Return the least squared error on the rows so far, and how far rounding may have moved it.

    With ``G = R'R`` by Cholesky and ``R'Z = H'T``, the error is ``|T|**2 - |Z|**2``. The bias is
    the last unit. Both results are NaN if G is too near singular to trust.
    """
    gram, sums, factor = scratch.gram, scratch.class_sums, scratch.factor
    size, n_classes = n_units + 1, sums.shape[1]
    targets = size + -size % NARROW
    probe = targets + n_classes
    for i in range(size):
        for column in range(0, probe + 1, WIDE):
            store(factor, i, column, load(gram, i, min(column, size), WIDE))
        total = 0.0
        for label in range(n_classes):
            factor[i, targets + label] = sums[i, label]
            total += sums[i, label]
        factor[i, n_units] = gram[i, n_units] = total
        factor[i, probe] = scratch.probe[i] * math.sqrt(gram[i, i])

    error, inverse = squares, 0.0
    for i in range(size):
        scale = 0.0
        for column in range(i - i % WIDE, probe + 1, WIDE):
            part = load(factor, i, column, WIDE)
            for above in range(i):
                part = part - load(factor, above, column, WIDE) * factor[above, i]
            if column <= i:
                store(factor, i, column, part)
                scale = 1 / math.sqrt(factor[i, i])
            store(factor, i, column, part * scale)
        for label in range(n_classes):
            error -= factor[i, targets + label] ** 2
        # The probe's solution shows a near dependence that no single pivot does.
        inverse += gram[i, i] * scale**2 + factor[i, probe] ** 2
    if not inverse < largest_inverse:
        return np.nan, np.nan

    # Rounding in G moves the error by epsilon times the squared terms, so find the weights.
    terms = squares
    for i in range(n_units, -1, -1):
        for column in range(targets, probe, NARROW):
            weights = load(factor, i, column, NARROW)
            for below in range(n_units, i, -1):
                weights = weights - load(factor, below, column, NARROW) * factor[i, below]
            store(factor, i, column, weights * (1 / factor[i, i]))
        for label in range(n_classes):
            terms += factor[i, targets + label] ** 2 * gram[i, i]
    return error, _NOISE_MARGIN * _EPSILON * terms


@inlined
def _error(
    rows: StagedRows,
    scratch: Scratch,
    scoring: Scoring,
    position: Floats,
    n_units: int,
    ceiling: float,
) -> float:
    """Return the MSE; or infinity, once it must exceed `ceiling`; or NaN, if SVD must decide."""
    n_rows = len(rows.labels)
    for unit in range(n_units):
        first = scratch.units[unit]
        scratch.shifts[unit] = _shift(rows.logs, rows.ranges, scratch.values, position, first)
    for unit in range(n_units + 1):
        for column in range(0, n_units + 1, WIDE):
            store(scratch.gram, unit, column, full(WIDE, 0.0))
        for label in range(scratch.class_sums.shape[1]):
            scratch.class_sums[unit, label] = 0.0

    error = noise = 0.0
    start = 0
    for stage in range(len(rows.stage_ends)):
        end = rows.stage_ends[stage]
        while start < end:
            stop = min(start + BLOCK, end)
            _fill_values(rows, scratch, position, n_units, start, stop)
            if len(rows.numbers):
                _add_number_sums(rows, scratch, n_units, start, stop)
            else:
                _add_class_sums(rows, scratch, n_units, start, stop)
            _add_gram(scratch.values, scratch.gram, n_units, stop - start)
            start = stop
        if ceiling == np.inf and end < n_rows:  # nothing can be ruled out
            continue
        error, noise = _solve(scratch, n_units, rows.squares[stage], scoring.largest_inverse)
        if error - noise > ceiling * n_rows:  # more rows can only add to the least error
            return np.inf
    mse = error / n_rows
    scale = max(mse, scoring.error_floor) if scoring.log_error else scoring.bias_only_error
    return mse if noise <= _TOLERANCE * scale * n_rows else np.nan


@entry
def score(
    rows: StagedRows,
    scratch: Scratch,
    scoring: Scoring,
    positions: Floats,
    to_beat: Floats,
    out: Floats,
) -> bool:
    """Write each particle's fitness to `out`, and tell whether all of them are decided.

    A particle that cannot get below its value in `to_beat` may get infinity. One that is too
    ill-conditioned for the Gram matrix gets NaN.
    """
    decided = True
    for particle in range(len(positions)):
        position = positions[particle]
        n_units = 0
        for unit in range(scoring.max_hidden):
            scratch.units[n_units] = scoring.n_flags + unit * len(rows.logs)
            n_units += scoring.n_flags == 0 or position[unit] >= 0  # hardlim
        penalty = scoring.unit_cost * n_units
        ceiling = (to_beat[particle] - penalty) / scoring.error_weight
        if scoring.log_error:
            ceiling = math.exp(ceiling)

        if n_units == 0:
            error = scoring.bias_only_error
        elif ceiling < 0:
            error = np.inf
        else:
            error = _error(rows, scratch, scoring, position, n_units, ceiling)
        if math.isnan(error):
            decided = False
        elif scoring.log_error:
            error = math.log(max(error, scoring.error_floor))
        out[particle] = scoring.error_weight * error + penalty
    return decided


# ---- The swarm ----

_BITS_OF_2_TO_52 = np.float64(2.0**52).view(np.uint64)


class SwarmState(NamedTuple):
    """The arrays of a `Swarm`, and the constants of its `Motion`."""

    position: Floats
    velocity: Floats
    best_position: Floats
    best_value: Floats
    value: Floats  # (n_particles,): the fitness at `position`
    active: Booleans  # (n_particles, max_hidden): the units at `position`
    state: NDArray[np.uint64]  # (4,): of the SFC64 generator
    draws: NDArray[np.uint64]  # (n_dimensions,)
    c1: float
    c2: float
    velocity_limit: float
    constriction: float


@helper
def _draw(state: NDArray[np.uint64], draws: NDArray[np.uint64]) -> None:
    """Continue the stream of ``numpy.random.SFC64``, without a call for each number."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for i in range(len(draws)):  # LLVM makes the next loop twice as slow if it counts there
        draws[i] = counter + np.uint64(i)
    for i in range(len(draws)):
        draws[i] = draw = a + b + draws[i]
        a, b, c = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + draw
    state[0], state[1], state[2], state[3] = a, b, c, counter + np.uint64(len(draws))


@helper
def _to_float(whole: np.uint64) -> np.float64:
    """Convert a number below 2**52 through its bits, which vectorises where a cast does not."""
    return np.uint64(whole | _BITS_OF_2_TO_52).view(np.float64) - 2.0**52


@helper
def _leader(best_value: Floats) -> int:
    leader = 0
    for particle in range(len(best_value)):
        if best_value[particle] < best_value[leader]:
            leader = particle
    return leader


@helper
def _move(swarm: SwarmState, inertia: float, n_flags: int) -> tuple[int, int]:
    """Move every particle as `Swarm.step` does, to the bit. Count the flags on, and flipped."""
    x, v, best, draws = swarm.position, swarm.velocity, swarm.best_position, swarm.draws
    limit, leader = swarm.velocity_limit, np.uintp(_leader(swarm.best_value))
    c1, c2 = swarm.c1 * 2.0**-32, swarm.c2 * 2.0**-32  # these bring r1 and r2 to [0, 1)
    n_on = n_flipped = 0
    for p in range(len(x)):
        _draw(swarm.state, draws)
        for i in range(len(draws)):
            r1, r2 = _to_float(draws[i] >> 32), _to_float(draws[i] & np.uint64(0xFFFFFFFF))
            old = x[p, i]
            step = (
                inertia * v[p, i] + c1 * r1 * (best[p, i] - old) + c2 * r2 * (best[leader, i] - old)
            )
            v[p, i] = step = min(max(step, -limit), limit)
            x[p, i] = old + swarm.constriction * step
        for i in range(n_flags):
            on = x[p, i] >= 0
            n_on += on
            n_flipped += on != swarm.active[p, i]
            swarm.active[p, i] = on
    return n_on, n_flipped


@helper
def _update_bests(swarm: SwarmState, n_flags: int) -> tuple[float, int]:
    """Update the personal bests. Return the global best's fitness and its number of flags on."""
    for p in range(len(swarm.value)):
        if swarm.value[p] < swarm.best_value[p]:
            swarm.best_value[p] = swarm.value[p]
            for i in range(swarm.position.shape[1]):
                swarm.best_position[p, i] = swarm.position[p, i]
    leader = _leader(swarm.best_value)
    n_on = 0
    for i in range(n_flags):
        n_on += swarm.best_position[leader, i] >= 0
    return swarm.best_value[leader], n_on


@entry
def iterate(
    rows: StagedRows,
    scratch: Scratch,
    scoring: Scoring,
    swarm: SwarmState,
    inertias: Floats,
    history: Floats,
    resume: bool,
) -> int:
    """Run an iteration for each inertia, fill `history`, and return how many were finished.

    It stops short at a fitness that only SVD can decide. Replace each NaN in ``swarm.value``,
    then `resume` from that iteration.
    """
    n_fixed = scoring.max_hidden - scoring.n_flags
    for t in range(len(inertias)):
        if t > 0 or not resume:
            n_on, history[t, 3] = _move(swarm, inertias[t], scoring.n_flags)
            history[t, 2] = n_fixed + n_on / len(swarm.value)
            if not score(rows, scratch, scoring, swarm.position, swarm.best_value, swarm.value):
                return t
        history[t, 0], n_on = _update_bests(swarm, scoring.n_flags)
        history[t, 1] = n_fixed + n_on
    return len(inertias)
