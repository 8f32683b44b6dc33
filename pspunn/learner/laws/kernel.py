"""A form's values and derivatives, and Levenberg-Marquardt steps on its free numbers.

A form is a tree. Each node is a coefficient times powers of the columns times its children. A
root is a term of the sum; any other node enters its parent as ``base(node) ** power``. A parent
comes before its children. Only the first rows are read, so that a short trial copies nothing.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.jit import compiled

TERM, ONE_PLUS, EXP, SIN, COS, LOG, MAX, MIN = range(8)
# A node's row of numbers. The exponents of the columns follow.
COEFFICIENT, POWER, PHASE, FIRST_EXPONENT = range(4)
# What is kept for each node and row. The last two are derivatives of the sum.
MONOMIAL, PRODUCT, BASE, SLOPE, BY_INNER, BY_LOG = range(6)

Signs = NDArray[np.int8]

_LARGEST_LOG = 150.0
_TINY = 1e-150
# Everything is a plain loop, which compiles several times as fast as an array expression.


@compiled()
def base_and_slope(kind: int, inner: float, phase: float) -> tuple[float, float]:
    """Return a factor's base, and its derivative by the inner product."""
    if kind == ONE_PLUS:
        return 1.0 + inner, 1.0
    if kind == EXP:
        base = math.exp(min(max(inner, -_LARGEST_LOG), _LARGEST_LOG))
        return base, base
    if kind == SIN:
        return np.sin(inner + phase), np.cos(inner + phase)
    if kind == COS:
        return np.cos(inner + phase), -np.sin(inner + phase)
    if kind == LOG:
        return np.log(inner), 1.0 / inner
    return (inner, 1.0) if (inner > 1) == (kind == MAX) else (1.0, 0.0)


@compiled(fastmath={"reassoc", "contract"})
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@compiled()
def _monomial(numbers: Floats, logs: Floats, signs: Signs, out: Floats) -> None:
    out.fill(0.0)
    for i in range(len(logs)):
        exponent = numbers[FIRST_EXPONENT + i]
        if exponent != 0:
            for row in range(len(out)):
                out[row] += exponent * logs[i, row]
    for row in range(len(out)):
        out[row] = math.exp(min(max(out[row], -_LARGEST_LOG), _LARGEST_LOG))
    for i in range(len(logs)):
        if numbers[FIRST_EXPONENT + i] % 2 == 1:
            for row in range(len(out)):
                out[row] *= signs[i, row]


@compiled()
def _forward(kinds: Integers, parents: Integers, values: Floats, work: Floats, mend: bool) -> bool:
    """Fill in each node's product, base and slope, and tell whether the form is defined.

    `mend` shrinks a coefficient that takes ``1 + u`` below zero where it must be positive.
    """
    n = work.shape[2]
    for k in range(len(kinds)):
        for row in range(n):
            work[k, PRODUCT, row] = work[k, MONOMIAL, row]
    for k in range(len(kinds) - 1, -1, -1):
        if kinds[k] == TERM:
            continue
        power, product, parent = values[k, POWER], work[k, PRODUCT], work[parents[k], PRODUCT]
        if kinds[k] == ONE_PLUS and (power % 1 != 0 or power < 0):
            lowest, highest = np.inf, -np.inf
            for row in range(n):
                inner = values[k, COEFFICIENT] * product[row]
                lowest, highest = min(lowest, inner), max(highest, inner)
            if lowest <= -1 and (power % 1 != 0 or highest >= -1):
                if not mend:
                    return False
                values[k, COEFFICIENT] *= -0.97 / lowest
        kind, coefficient, phase, n_negative = kinds[k], values[k, COEFFICIENT], values[k, PHASE], 0
        for row in range(n):
            base, work[k, SLOPE, row] = base_and_slope(kind, coefficient * product[row], phase)
            base += _TINY  # the derivatives divide by it
            work[k, BASE, row] = base
            n_negative += base < 0
            if abs(power) == 0.5:
                base = np.sqrt(base)
            elif abs(power) == 2:
                base *= base
            elif abs(power) != 1:
                base **= abs(power)
            parent[row] *= base if power > 0 else 1.0 / base
        if power < 0 < n_negative < n:  # a pole among the rows
            return False
    return True


@compiled()
def _total(kinds: Integers, values: Floats, work: Floats, out: Floats) -> None:
    out.fill(0.0)
    for k in range(len(kinds)):
        if kinds[k] == TERM:
            for row in range(len(out)):
                out[row] += values[k, COEFFICIENT] * work[k, PRODUCT, row]


@compiled()
def _backward(
    parents: Integers,
    values: Floats,
    free: Booleans,
    logs: Floats,
    work: Floats,
    scales: Floats,
    out: Floats,
) -> None:
    """Fill `out` with the derivatives of the sum, times `scales`, by the free numbers."""
    n, p = len(scales), 0
    for k in range(len(parents)):
        by_inner, by_log, product = work[k, BY_INNER], work[k, BY_LOG], work[k, PRODUCT]
        above, base, slope = work[parents[k], BY_LOG], work[k, BASE], work[k, SLOPE]
        is_term, coefficient, power = parents[k] < 0, values[k, COEFFICIENT], values[k, POWER]
        for row in range(n):
            by_inner[row] = scales[row] if is_term else above[row] * power * slope[row] / base[row]
            by_log[row] = by_inner[row] * coefficient * product[row]
        for slot in range(values.shape[1]):
            if not free[k, slot]:
                continue
            if slot == POWER:
                for row in range(n):
                    out[p, row] = above[row] * np.log(abs(base[row]))
            elif slot >= FIRST_EXPONENT:
                for row in range(n):
                    out[p, row] = by_log[row] * logs[slot - FIRST_EXPONENT, row]
            else:
                for row in range(n):
                    out[p, row] = by_inner[row] * (product[row] if slot == COEFFICIENT else 1.0)
            p += 1


@compiled()
def _normal_equations(design: Floats, misses: Floats, matrix: Floats, right: Floats) -> None:
    for i in range(len(design)):
        right[i] = _dot(design[i], misses)
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = _dot(design[i], design[j])


@compiled()
def _solve(matrix: Floats, added: Floats, right: Floats, size: int, out: Floats) -> None:
    """Solve with `added` on the diagonal, by Cholesky's method. A dependent row gets zero."""
    factor = np.empty((size, size))
    for i in range(size):
        out[i] = right[i]
        for j in range(i + 1):
            rest = matrix[i, j]
            for m in range(j):
                rest -= factor[i, m] * factor[j, m]
            if j < i:
                factor[i, j] = rest / factor[j, j]
                out[i] -= factor[i, j] * out[j]
            else:
                rest += added[i]
                factor[i, i] = np.sqrt(rest) if rest > 1e-14 * matrix[i, i] else 1e150
        out[i] /= factor[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            out[i] -= factor[j, i] * out[j]
        out[i] /= factor[i, i]


@compiled()
def evaluate(
    kinds: Integers,
    parents: Integers,
    values: Floats,
    free: Booleans,
    logs: Floats,
    signs: Signs,
    work: Floats,
    outputs: Floats,
    jacobian: Floats,
) -> bool:
    """Fill in `work`, the outputs and their derivatives, and tell whether the form is defined."""
    for k in range(len(kinds)):
        _monomial(values[k], logs, signs, work[k, MONOMIAL])
    defined = _forward(kinds, parents, values, work, len(kinds) < 0)
    outputs.fill(1.0)
    _backward(parents, values, free, logs, work, outputs, jacobian)
    _total(kinds, values, work, outputs)
    return defined


@compiled()
def _project(
    kinds: Integers,
    values: Floats,
    free: Booleans,
    ridges: Floats,
    work: Floats,
    roots: Floats,
    misses: Floats,
    design: Floats,
) -> None:
    """Give the terms their best free coefficients (variable projection)."""
    size, small = 0, np.empty((len(kinds) + 3, len(kinds)))
    for k in range(len(kinds)):
        if kinds[k] == TERM and free[k, COEFFICIENT]:
            for row in range(len(roots)):
                design[size, row] = roots[row] * work[k, PRODUCT, row]
            size += 1
    right, added, change = small[-1], small[-2], small[-3]
    _normal_equations(design[:size], misses, small, right)
    p = 0
    for k in range(len(kinds)):
        if kinds[k] == TERM and free[k, COEFFICIENT]:
            added[p] = ridges[k, COEFFICIENT]
            right[p] += added[p] * values[k, COEFFICIENT]
            p += 1
    _solve(small, added, right, size, change)
    for k in range(len(kinds) - 1, -1, -1):
        if kinds[k] == TERM and free[k, COEFFICIENT]:
            p -= 1
            values[k, COEFFICIENT] -= change[p]


@compiled()
def fit(
    kinds: Integers,
    parents: Integers,
    values: Floats,
    free: Booleans,
    ridges: Floats,
    logs: Floats,
    signs: Signs,
    target: Floats,
    roots: Floats,
    is_log: bool,
    max_steps: int,
    tolerance: float,
    hessian: Floats,
) -> float:
    """Lower ``sum (roots * (output - target)) ** 2 + sum ridges * values ** 2``, in place.

    With `is_log`, the target is a logarithm and so is the output. Return the sum, which is
    infinite if the form is undefined, and leave the Gauss-Newton matrix in `hessian`.
    """
    n, (count, width), size = len(target), values.shape, len(hessian)
    work, trial = np.empty((count, 6, n)), np.empty((count, width))
    jacobian, rows, vectors = np.empty((size, n)), np.empty((3, n)), np.empty((3, size))
    outputs, misses, scales = rows[0], rows[1], rows[2]
    gradient, added, change = vectors[0], vectors[1], vectors[2]
    change.fill(0.0)
    least, damping, failures = np.inf, 1e-3, 0
    for step in range(max_steps + 1):
        p, total, can_rescale = 0, 0.0, True
        for k in range(count):
            is_stale = step == 0
            for slot in range(width):
                trial[k, slot] = values[k, slot] - (change[p] if free[k, slot] else 0.0)
                p += free[k, slot]
                is_stale |= free[k, slot] and slot >= FIRST_EXPONENT
            can_rescale &= kinds[k] != TERM or free[k, COEFFICIENT]
            if is_stale:
                _monomial(trial[k], logs, signs, work[k, MONOMIAL])
        defined = _forward(kinds, parents, trial, work, step == 0)
        for is_last in (False, True):
            _total(kinds, trial, work, outputs)
            for row in range(n):
                misses[row] = roots[row] * (
                    (np.log(outputs[row]) if is_log else outputs[row]) - target[row]
                )
            if is_last or not defined or (is_log and not (step == 0 and can_rescale)):
                break
            if not is_log:
                _project(kinds, trial, free, ridges, work, roots, misses, jacobian)
                continue
            # A new factor changes the level, which on a log scale is a shift of all terms.
            level = np.exp(-_dot(roots, misses) / _dot(roots, roots))
            for k in range(count):
                trial[k, COEFFICIENT] *= level if kinds[k] == TERM else 1.0
        for k in range(count):
            for slot in range(width):
                total += ridges[k, slot] * trial[k, slot] ** 2 * free[k, slot]
        total = total + _dot(misses, misses) if defined else np.inf
        is_better = total < least
        if is_better:
            for row in range(n):
                scales[row] = roots[row] / outputs[row] if is_log else roots[row]
            _backward(parents, trial, free, logs, work, scales, jacobian)
            _normal_equations(jacobian, misses, hessian, gradient)
            is_done = least - total < tolerance * total and damping < 0.1
            least, damping, failures = total, damping / 5, 0
        else:
            is_done = step == 0 or failures == 6 or total - least < 1e-3 * tolerance * least
            damping, failures = max(damping * 10, 1e-4), failures + 1
        p = 0
        for k in range(count):
            for slot in range(width):
                if is_better:
                    values[k, slot] = trial[k, slot]
                if free[k, slot] and least < np.inf:
                    is_linear = kinds[k] == TERM and slot == COEFFICIENT and not is_log
                    added[p] = ridges[k, slot] + hessian[p, p] * (1e-13 if is_linear else damping)
                    gradient[p] += ridges[k, slot] * values[k, slot] * is_better
                    p += 1
        if is_done or not size:
            break
        _solve(hessian, added, gradient, size, change)
    return least
