"""The error as a function of the exponents alone, its gradient, and L-BFGS on them, compiled.

This is variable projection (Golub and Pereyra, 1973): the output weights are solved inside every
evaluation. The error is stationary in them, so the gradient need not follow how they change.
projection.py drives this file, and holds its reference.
"""

import math
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.networks.vectors import (
    WIDE,
    entry,
    exp2,
    full,
    helper,
    load,
    maximum,
    store,
    sum_of,
)

MEMORY = 10  # the steps that L-BFGS remembers
_BLOCK = 512  # rows that stay in the cache
_HALF = WIDE // 2  # six sums of this width fit in the registers
_RIDGE = 1e-14  # a share of the Gram matrix's diagonal, so that equal units have a solution
_SUFFICIENT_DECREASE, _CURVATURE = 1e-4, 0.9  # Wolfe's conditions, with the usual constants
_TRIALS = 12  # in one line search
_WINDOW = 5  # iterations over which progress is judged


class SignedRows(NamedTuple):
    """The training rows, each along the second axis, padded with zeros to `WIDE`."""

    logs: Floats  # (n_inputs, rows): log2 of the bases' sizes, less each input's mean
    signs: Floats  # (n_restricted, rows): of the inputs that are not always positive
    restricted: Integers  # (n_restricted,): which those are
    whitening: Floats  # (rank, inputs padded): its square is L-BFGS's first inverse Hessian
    n_rows: int


class Scratch(NamedTuple):
    """Working memory. `size` is max_hidden + 1."""

    values: Floats  # (size, rows): ones for the bias, then each unit
    residuals: Floats  # (n_outputs, rows)
    sensitivities: Floats  # (size, rows): of the error to each unit's logarithm
    gram: Floats  # (size, size): the lower triangle, and then its Cholesky factor
    weights: Floats  # (size, n_outputs)
    transposed: Floats  # (n_outputs, size): the same weights
    whitened: Floats  # (size, rank)


class Descent(NamedTuple):
    """The memory of L-BFGS. The arrays end in the shape of the exponents."""

    steps: Floats  # (MEMORY, ...)
    changes: Floats  # (MEMORY, ...): of the gradient, over each step
    vectors: Floats  # (5, ...)
    numbers: Floats  # (3, MEMORY): curvatures, the two-loop recursion's alphas, and errors


# ---- Products of matrices ----


@helper
def _combine(weights: Floats, source: Floats, out: Floats, start: int, stop: int) -> None:
    """Set ``out = weights @ source`` on a range of columns. `weights` may be larger."""
    for a in range(0, len(out), 3):
        b, c = min(a + 1, len(out) - 1), min(a + 2, len(out) - 1)
        for column in range(start, stop, WIDE):
            sum_a = sum_b = sum_c = full(WIDE, 0.0)
            for i in range(len(source)):
                part = load(source, i, column, WIDE)
                sum_a = sum_a + part * weights[np.uintp(a), i]
                sum_b = sum_b + part * weights[np.uintp(b), i]
                sum_c = sum_c + part * weights[np.uintp(c), i]
            store(out, a, column, sum_a)
            store(out, b, column, sum_b)
            store(out, c, column, sum_c)


@helper
def _add_products(left: Floats, right: Floats, out: Floats, start: int, stop: int) -> None:
    """Add ``left @ right.T``, over a range of columns, to `out`, which may be larger."""
    for a in range(0, len(left), 2):
        b = min(a + 1, len(left) - 1)
        for i in range(0, len(right), 3):
            j, k = min(i + 1, len(right) - 1), min(i + 2, len(right) - 1)
            ai = aj = ak = bi = bj = bk = full(_HALF, 0.0)
            for column in range(start, stop, _HALF):
                x, y = load(left, a, column, _HALF), load(left, b, column, _HALF)
                u, v = load(right, i, column, _HALF), load(right, j, column, _HALF)
                w = load(right, k, column, _HALF)
                ai, aj, ak = ai + x * u, aj + x * v, ak + x * w
                bi, bj, bk = bi + y * u, bj + y * v, bk + y * w
            # A row that is used twice, at an edge, must count once: so read all before writing.
            totals_a = out[a, i] + sum_of(ai), out[a, j] + sum_of(aj), out[a, k] + sum_of(ak)
            totals_b = out[b, i] + sum_of(bi), out[b, j] + sum_of(bj), out[b, k] + sum_of(bk)
            out[a, i], out[a, j], out[a, k] = totals_a
            out[b, i], out[b, j], out[b, k] = totals_b


@helper
def _clear(matrix: Floats, n_columns: int) -> None:
    for i in range(len(matrix)):
        for j in range(n_columns):
            matrix[i, j] = 0.0


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = full(WIDE, 0.0)
    for i in range(len(a)):
        for column in range(0, a.shape[1], WIDE):
            total = total + load(a, i, column, WIDE) * load(b, i, column, WIDE)
    return sum_of(total)


@helper
def _mix(out: Floats, share_a: float, a: Floats, share_b: float, b: Floats) -> None:
    """Set ``out = share_a * a + share_b * b``."""
    for i in range(len(out)):
        for column in range(0, out.shape[1], WIDE):
            mixed = load(a, i, column, WIDE) * share_a + load(b, i, column, WIDE) * share_b
            store(out, i, column, mixed)


@helper
def _multiply(out: Floats, factors: Floats) -> None:
    for i in range(len(out)):
        for column in range(0, out.shape[1], WIDE):
            store(out, i, column, load(out, i, column, WIDE) * load(factors, i, column, WIDE))


# ---- The error and its gradient ----


@helper
def _fill_units(rows: SignedRows, scratch: Scratch, exponents: Floats) -> None:
    """Compute each unit on every row, scaled so that its largest value is 1."""
    units, n_columns = scratch.values[1 : 1 + len(exponents)], rows.logs.shape[1]
    for start in range(0, n_columns, _BLOCK):
        _combine(exponents, rows.logs, units, start, min(start + _BLOCK, n_columns))
    for unit in range(len(units)):
        peaks = full(WIDE, 0.0)
        for row in range(0, n_columns, WIDE):
            peaks = maximum(peaks, load(units, unit, row, WIDE))
        store(scratch.residuals, 0, 0, peaks)
        peak = 0.0
        for lane in range(WIDE):
            peak = max(peak, scratch.residuals[0, lane])
        for row in range(0, n_columns, WIDE):
            store(units, unit, row, exp2(load(units, unit, row, WIDE) - peak))
        for row in range(rows.n_rows, n_columns):
            units[unit, row] = 0.0
        for i in range(len(rows.restricted)):
            exponent = exponents[unit, rows.restricted[i]]
            if exponent == 0:
                continue
            is_odd = exponent % 2 == 1
            for row in range(0, n_columns, WIDE):
                sign = load(rows.signs, i, row, WIDE)
                signed = load(units, unit, row, WIDE) * sign
                store(units, unit, row, signed if is_odd else signed * sign)


@helper
def _solve(gram: Floats, weights: Floats, size: int) -> None:
    """Solve the normal equations in place, by Cholesky. A unit that is always 0 gets no weight."""
    n_outputs = weights.shape[1]
    for i in range(size):
        least = gram[i, i] * _RIDGE
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= gram[i, k] * gram[j, k]
            if j < i:
                gram[i, j] = rest * gram[j, j]
            else:  # the diagonal holds reciprocals
                gram[i, i] = 1 / math.sqrt(max(rest, 0.0) + least) if least > 0 else 0.0
        for c in range(n_outputs):
            rest = weights[i, c]
            for k in range(i):
                rest -= gram[i, k] * weights[k, c]
            weights[i, c] = rest * gram[i, i]
    for i in range(size - 1, -1, -1):
        for c in range(n_outputs):
            rest = weights[i, c]
            for k in range(i + 1, size):
                rest -= gram[k, i] * weights[k, c]
            weights[i, c] = rest * gram[i, i]


@entry
def error(rows: SignedRows, scratch: Scratch, targets: Floats, exponents: Floats) -> float:
    """Return the MSE of these units' best output layer, and leave its residuals in `scratch`.

    It comes from the residuals themselves, so rounding cannot make a network look better.
    """
    size, n_columns = 1 + len(exponents), rows.logs.shape[1]
    values, gram, weights = scratch.values[:size], scratch.gram[:size], scratch.weights[:size]
    _fill_units(rows, scratch, exponents)
    _clear(gram, size)
    _clear(weights, len(targets))
    for start in range(0, n_columns, _BLOCK):
        stop = min(start + _BLOCK, n_columns)
        for i in range(0, size, 2):
            _add_products(values[i : i + 2], values[: i + 2], gram[i:], start, stop)
        _add_products(values, targets, weights, start, stop)
    _solve(gram, weights, size)
    for i in range(size):
        for c in range(len(targets)):
            scratch.transposed[c, i] = weights[i, c]
    for start in range(0, n_columns, _BLOCK):
        stop = min(start + _BLOCK, n_columns)
        _combine(scratch.transposed, values, scratch.residuals, start, stop)
    _mix(scratch.residuals, 1.0, scratch.residuals, -1.0, targets)
    return _dot(scratch.residuals, scratch.residuals) / rows.n_rows


@entry
def gradient(rows: SignedRows, scratch: Scratch, out: Floats) -> None:
    """Write to `out` the gradient of the last `error` by its exponents."""
    n_units, n_columns = len(out), rows.logs.shape[1]
    sensitivities = scratch.sensitivities[:n_units]
    _clear(out, out.shape[1])
    for start in range(0, n_columns, _BLOCK):
        stop = min(start + _BLOCK, n_columns)
        _combine(scratch.weights[1:], scratch.residuals, sensitivities, start, stop)
        for unit in range(n_units):
            for row in range(start, stop, WIDE):
                value = load(scratch.values, 1 + unit, row, WIDE)
                store(sensitivities, unit, row, load(sensitivities, unit, row, WIDE) * value)
        _add_products(sensitivities, rows.logs, out, start, stop)
    _mix(out, 2 * math.log(2) / rows.n_rows, out, 0.0, out)


@entry
def errors(
    rows: SignedRows,
    scratch: Scratch,
    targets: Floats,
    exponents: Floats,
    active: Booleans,
    out: Floats,
) -> None:
    """Write the MSE of each particle's active units, which move to the front of its `exponents`."""
    for particle in range(len(out)):
        units, n_units = exponents[particle], 0
        for unit in range(len(units)):
            if active[particle, unit]:
                for i in range(units.shape[1]):
                    units[n_units, i] = units[unit, i]
                n_units += 1
        out[particle] = error(rows, scratch, targets, units[:n_units])


# ---- L-BFGS (Nocedal and Wright, Numerical Optimization, algorithm 7.4) ----


@helper
def _precondition(rows: SignedRows, scratch: Scratch, free: Floats, vector: Floats) -> None:
    """Multiply each unit's part of `vector` by the inverse covariance of the inputs' logarithms."""
    whitened = scratch.whitened[: len(vector)]
    _clear(whitened, whitened.shape[1])
    _add_products(vector, rows.whitening, whitened, 0, vector.shape[1])
    _combine(whitened, rows.whitening, vector, 0, vector.shape[1])
    _multiply(vector, free)


@entry
def descend(
    rows: SignedRows,
    scratch: Scratch,
    memory: Descent,
    targets: Floats,
    exponents: Floats,
    free: Floats,
    max_gradients: int,
    tolerance: float,
) -> int:
    """Lower the error by moving the `exponents` where `free` is 1. Return the gradients taken.

    It stops when `_WINDOW` iterations gain less than the share `tolerance` of the error.
    """
    n = len(exponents)
    slope, new_slope = memory.vectors[0][:n], memory.vectors[1][:n]
    direction, trial, spare = memory.vectors[2][:n], memory.vectors[3][:n], memory.vectors[4][:n]
    curvatures, alphas, past = memory.numbers[0], memory.numbers[1], memory.numbers[2]
    mse = error(rows, scratch, targets, exponents)
    gradient(rows, scratch, slope)
    _multiply(slope, free)
    count, scale = 1, 0.0
    for iteration in range(max_gradients):
        past[iteration % _WINDOW] = mse
        oldest = max(0, iteration - MEMORY)
        _mix(direction, -1.0, slope, 0.0, slope)
        for t in range(iteration - 1, oldest - 1, -1):
            i = t % MEMORY
            alphas[i] = _dot(memory.steps[i][:n], direction) / curvatures[i]
            _mix(direction, 1.0, direction, -alphas[i], memory.changes[i][:n])
        _precondition(rows, scratch, free, direction)
        if iteration == 0:  # the first trial changes the units' logarithms by about a half
            scale = 0.5 / math.sqrt(-_dot(direction, slope))
        _mix(direction, scale, direction, 0.0, direction)
        for t in range(oldest, iteration):
            i = t % MEMORY
            beta = _dot(memory.changes[i][:n], direction) / curvatures[i]
            _mix(direction, 1.0, direction, alphas[i] - beta, memory.steps[i][:n])
        rate = _dot(direction, slope)
        if not -np.inf < rate < 0:
            break

        # Bracket a length that meets both of Wolfe's conditions.
        length, short, long = 1.0, 0.0, np.inf
        is_found, new_mse = False, mse
        for _ in range(min(_TRIALS, max_gradients - count)):
            _mix(trial, 1.0, exponents, length, direction)
            new_mse = error(rows, scratch, targets, trial)
            count += 1
            if not new_mse <= mse + _SUFFICIENT_DECREASE * length * rate:
                long = length
                length = short + 0.3 * (long - short)
                continue
            gradient(rows, scratch, new_slope)
            _multiply(new_slope, free)
            is_found = _dot(direction, new_slope) >= _CURVATURE * rate
            if is_found:
                break
            short = length
            length = min(3 * short, (short + long) / 2)
        if not is_found:
            break

        i = iteration % MEMORY
        step, change = memory.steps[i][:n], memory.changes[i][:n]
        _mix(step, length, direction, 0.0, direction)
        _mix(change, 1.0, new_slope, -1.0, slope)
        _mix(exponents, 1.0, trial, 0.0, trial)
        _mix(slope, 1.0, new_slope, 0.0, new_slope)
        _mix(spare, 1.0, change, 0.0, change)
        _precondition(rows, scratch, free, spare)
        curvatures[i] = _dot(step, change)
        scale = curvatures[i] / _dot(change, spare)
        mse = new_mse
        if iteration + 1 >= _WINDOW and past[(iteration + 1) % _WINDOW] - mse < tolerance * mse:
            break
    return count
