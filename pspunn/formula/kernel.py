"""The compiled fit: values, derivatives and Levenberg-Marquardt steps of a formula's program.

A program has one row of `code` for each node, after the rows of its arguments: what it does, its
two arguments, and what it depends on. The linear constants come first among the constants. They
are solved for at every trial of the others, which is variable projection (Golub and Pereyra, 1973).
"""

from typing import Any

import numba
import numpy as np
from numba.extending import overload

from pspunn.arrays import Floats, Integers
from pspunn.formula import operators
from pspunn.jit import compiled

FEATURE, CONSTANT, NUMBER, ADD, MULTIPLY, POWER, FIRST_OPERATOR = range(7)
# Not Python's integers, for each of which numba would compile a function again.
_INTEGERS: Any = np.arange(-1, 3)
_VALUE, _ZERO, _ONE = _INTEGERS[:3]
ON_NOTHING, ON_NONLINEAR, ON_LINEAR = _INTEGERS[1:]

_BLOCK = 512  # rows at a time, so that memory does not grow with the table
_ROUNDING = 1e-13  # what is left of a column that is a combination of the others

# What only `minimise` calls allocates nothing. Without wrappers and reference counts, it compiles
# in a fraction of the time.
_INNER: Any = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_kernel = numba.njit(fastmath={"reassoc", "contract"}, **_INNER)
_inlined = numba.njit(inline="always")


def _operate(index: int, which: int, u: Floats, v: Floats, value: Floats, out: Floats) -> None:
    """Write an operator's values to `out`, or if `which` >= 0 its derivatives by that argument."""
    operator = list(operators.OPERATORS.values())[index]
    arguments = (u, v)[: operator.arity]
    if which < 0:
        out[:] = operator.value(*arguments)
    else:
        out[:] = operator.derivatives[which](*arguments, value)


def _cases(entries: list[operators.Operator], start: int) -> Any:
    """Return a compiled search of the table by halves, for one row's value or derivative."""
    if len(entries) > 1:
        middle = start + len(entries) // 2
        lower = _cases(entries[: middle - start], start)
        upper = _cases(entries[middle - start :], middle)
        return _inlined(
            lambda index, which, u, v, value: (
                lower(index, which, u, v, value)
                if index < middle
                else upper(index, which, u, v, value)
            )
        )
    operator = entries[0]
    if operator.arity > 2:  # a program holds it as instructions of two arguments
        return _inlined(lambda index, which, u, v, value: np.nan)
    function, first, last = map(
        _inlined, (operator.value, operator.derivatives[0], operator.derivatives[-1])
    )
    if operator.arity == 1:
        return _inlined(
            lambda index, which, u, v, value: function(u) if which < 0 else first(u, value)
        )
    return _inlined(
        lambda index, which, u, v, value: (
            function(u, v) if which < 0 else last(u, v, value) if which else first(u, v, value)
        )
    )


@overload(_operate, jit_options=_INNER, strict=False)
def _compiled_operate(*types: Any) -> Any:
    cases = _cases(list(operators.OPERATORS.values()), 0)

    def operate(index: int, which: int, u: Floats, v: Floats, value: Floats, out: Floats) -> None:
        for i in range(len(out)):
            out[i] = cases(index, which, u[i], v[i], value[i])

    return operate


@_kernel
def _raise(base: Floats, exponent: Floats, less: float, out: Floats) -> None:
    for i in range(len(out)):
        u, p = base[i], exponent[i] - less
        if p == 1:
            out[i] = u
        elif p == 2:
            out[i] = u * u
        elif p == -1:
            out[i] = 1 / u
        elif p == -2:
            out[i] = 1 / (u * u)
        else:
            out[i] = u**p


@_kernel
def _forward(
    code: Integers,
    numbers: Floats,
    features: Floats,
    constants: Floats,
    start: int,
    size: int,
    level: int,
    values: Floats,
) -> None:
    """Compute, for `size` rows, the nodes that depend on at least `level`."""
    for node in range(len(code)):
        kind, left, right = code[node, 0], code[node, 1], code[node, 2]
        if code[node, 3] < level:
            continue
        out = values[node, :size]
        if kind == FEATURE:
            u = features[left, start:]
            for i in range(size):
                out[i] = u[i]
        elif kind in (CONSTANT, NUMBER):
            out[:] = constants[left] if kind == CONSTANT else numbers[left]
        else:
            u, v = values[left], values[right]
            if kind == ADD:
                for i in range(size):
                    out[i] = u[i] + v[i]
            elif kind == MULTIPLY:
                for i in range(size):
                    out[i] = u[i] * v[i]
            elif kind == POWER:
                _raise(u, v, 0.0, out)
            else:
                _operate(kind - FIRST_OPERATOR, _VALUE, u[:size], v[:size], out, out)


@_kernel
def _backward(
    code: Integers, size: int, level: int, values: Floats, adjoints: Floats, jacobian: Floats
) -> None:
    """Differentiate the last node in reverse mode, by the constants of at least `level`."""
    for node in range(len(code)):
        if code[node, 3] >= level:
            adjoints[node, :size] = 1.0 if node == len(code) - 1 else 0.0
    scratch = adjoints[-1, :size]
    for node in range(len(code) - 1, -1, -1):
        kind, left, right = code[node, 0], code[node, 1], code[node, 2]
        if code[node, 3] < level:
            continue
        adjoint = adjoints[node]
        if kind == CONSTANT:
            out = jacobian[left]
            for i in range(size):
                out[i] = adjoint[i]
            continue
        u, v, value = values[left], values[right], values[node]
        for which in range(1 + (code[node, 4] > 1)):
            argument = right if which else left
            if code[argument, 3] < level:
                continue
            slope, out = scratch, adjoints[argument]
            if kind == ADD:
                slope[:] = 1.0
            elif kind == MULTIPLY:
                slope = u if which else v
            elif kind == POWER and which:
                for i in range(size):
                    slope[i] = value[i] * np.log(u[i])
            elif kind == POWER:
                _raise(u, v, 1.0, slope)
                for i in range(size):
                    slope[i] *= v[i]
            else:
                _operate(kind - FIRST_OPERATOR, which, u[:size], v[:size], value[:size], slope)
            for i in range(size):
                # Zero times infinity, as for 0^p, is a place where the value does not move.
                change = adjoint[i] * slope[i]
                out[i] += change if abs(change) < np.inf else 0.0


@_kernel
def _absorb(triangle: Floats, block: Floats, width: int, size: int) -> None:
    """Update a QR factor by Householder reflections with `size` rows, held as `block`'s columns."""
    for j in range(width):
        column = block[j]
        squares = 0.0
        for i in range(size):
            squares += column[i] * column[i]
        if squares == 0:
            continue
        norm = np.sqrt(squares + triangle[j, j] ** 2)
        head = triangle[j, j] + norm
        for k in range(j + 1, width):
            other = block[k]
            product = head * triangle[j, k]
            for i in range(size):
                product += column[i] * other[i]
            product /= norm * head
            triangle[j, k] = product * head - triangle[j, k]
            for i in range(size):
                other[i] -= product * column[i]
        triangle[j, j] = norm


@_kernel
def _norm(triangle: Floats, first: int, column: int) -> float:
    squares = 0.0
    for i in range(first, column + 1):
        squares += triangle[i, column] ** 2
    return float(np.sqrt(squares))


@_kernel
def _penalise(triangle: Floats, width: int, column: int, weight: float, block: Floats) -> None:
    """Add a row that pulls one unknown towards 0."""
    for j in range(width):
        block[j, 0] = weight if j == column else 0.0
    _absorb(triangle, block, width, _ONE)


@_kernel
def _solve(triangle: Floats, first: int, count: int, solution: Floats) -> None:
    """Find unknowns `first` to `count` by back-substitution."""
    for j in range(count - 1, first - 1, -1):
        total = triangle[j, count]
        for k in range(j + 1, count):
            total -= triangle[j, k] * solution[k]
        solution[j] = total / triangle[j, j]


@_kernel
def _factorise(
    problem: Any, constants: Floats, level: int, stale: int, work: Any, triangle: Floats
) -> float:
    """Write the QR factor of the weighted Jacobian and residuals, and return the least error.

    At `ON_LINEAR` the Jacobian has the linear constants alone. Where one block holds all rows, the
    nodes below level `stale` keep their values from the last call.
    """
    code, numbers, features, target, roots, n_linear = problem
    values, adjoints, block = work[:3]
    count = n_linear if level == ON_LINEAR else len(constants)
    triangle[:] = 0.0
    stale = stale if len(target) <= _BLOCK else ON_NOTHING
    for start in range(0, len(target), _BLOCK):
        size = min(_BLOCK, len(target) - start)
        _forward(code, numbers, features, constants, start, size, stale, values)
        _backward(code, size, level, values, adjoints, block)
        root, wanted, value, residuals = roots[start:], target[start:], values[-1], block[count]
        for i in range(size):
            residuals[i] = wanted[i] - value[i]
        for j in range(count + 1):
            column = block[j]
            for i in range(size):
                column[i] *= root[i]
        _absorb(triangle, block, count + 1, size)
    for j in range(n_linear):
        norm = _norm(triangle, _ZERO, j)
        if triangle[j, j] <= _ROUNDING * norm:
            _penalise(triangle, count + 1, j, norm if norm else 1.0, block)
    error = triangle[count, count] ** 2
    return float(error) if error < np.inf else np.inf


@_inlined
def _project(problem: Any, constants: Floats, stale: int, work: Any, triangle: Floats) -> float:
    """Solve for the linear constants, and return the error."""
    n_linear = problem[5]
    constants[:n_linear] = 0.0
    error = _factorise(problem, constants, ON_LINEAR, stale, work, triangle)
    _solve(triangle, _ZERO, n_linear, constants)
    return error


@_kernel
def _descend(
    problem: Any, constants: Floats, bounds: Floats, steps: int, tolerance: float, work: Any
) -> tuple[float, bool]:
    n_linear, count = problem[5], len(constants)
    triangle, damped, trial, step, scales = work[3:]
    scales[:] = 0.0
    error = _project(problem, constants, ON_NOTHING, work, damped)
    if error == np.inf or n_linear == count:
        return error, error < np.inf
    damping, growth, has_moved = 1e-4, 2.0, True
    for _ in range(steps):
        if has_moved:
            _factorise(problem, constants, ON_NONLINEAR, ON_LINEAR, work, triangle)
        for j in range(count + 1):
            for k in range(count + 1):
                damped[j, k] = triangle[j, k] if j >= n_linear else 0.0
        for j in range(n_linear, count):
            scales[j] = max(scales[j], _norm(triangle, n_linear, j))  # as in MINPACK
            slope = 0.0
            for i in range(n_linear, j + 1):
                slope += triangle[i, j] * triangle[i, count]
            is_held = constants[j] <= bounds[0, j] if slope < 0 else constants[j] >= bounds[1, j]
            if is_held or not scales[j] > _ROUNDING * _norm(triangle, _ZERO, j):
                for i in range(j + 1):
                    damped[i, j] = 0.0
        for j in range(n_linear, count):
            _penalise(damped, count + 1, j, np.sqrt(damping) * scales[j] or 1.0, work[2])
        _solve(damped, n_linear, count, step)
        promised = undamped = 0.0
        for j in range(n_linear, count):
            undamped += triangle[j, count] ** 2
            trial[j] = min(max(constants[j] + step[j], bounds[0, j]), bounds[1, j])
            moved = 0.0
            for k in range(j, count):
                moved += triangle[j, k] * step[k]
            promised += moved * (2 * triangle[j, count] - moved)
        if not promised > tolerance * error:
            if has_moved and damping > _ROUNDING**2 and undamped > 10 * tolerance * error:
                damping *= 1e-6  # only the damping holds it back, as in a narrow valley
                continue
            return error, promised == promised
        trial_error = _project(problem, trial, ON_NONLINEAR, work, damped)
        has_moved = trial_error < error
        if has_moved:  # Nielsen's (1999) rule
            damping *= max(0.1, 1 - (2 * (error - trial_error) / promised - 1) ** 3)
            error, growth = trial_error, 2.0
            for j in range(count):
                constants[j] = trial[j]
        else:
            damping, growth = max(damping * growth, 1e-3 * growth), growth * 2
    return error, False


@compiled(includes=operators.__spec__)
def minimise(
    problem: Any, starts: Floats, bounds: Floats, steps: int, tolerance: float, outputs: Floats
) -> tuple[Floats, Any]:
    """Improve each row of `starts` in place. Return the errors, and which converged.

    `problem` is the code, numbers, features, target, square-root weights and number of linear
    constants. A fit has converged when a step promises less than `tolerance` times its error.
    For the best start, `outputs` receives the derivatives by as many constants as it has rows for,
    all or none, and then the values.
    """
    code, numbers, features, target = problem[:4]
    size, count = min(_BLOCK, len(target)), starts.shape[1]
    values, adjoints = np.empty((len(code), size)), np.empty((len(code) + 1, size))
    block, squares = np.empty((count + 1, size)), np.empty((2, count + 1, count + 1))
    vectors = np.empty((3, count))
    work = values, adjoints, block, squares[0], squares[1], vectors[0], vectors[1], vectors[2]
    errors, converged = np.empty(len(starts)), np.empty(len(starts))
    best = 0
    for row in range(len(starts) if steps >= 0 else 0):
        errors[row], converged[row] = _descend(problem, starts[row], bounds, steps, tolerance, work)
        best = row if errors[row] < errors[best] else best
    for start in range(0, outputs.shape[1], _BLOCK):
        size = min(_BLOCK, len(target) - start)
        _forward(code, numbers, features, starts[best], start, size, ON_NOTHING, values)
        if len(outputs) > 1:
            _backward(code, size, ON_NONLINEAR, values, adjoints, block)
        for j in range(len(outputs)):
            source = values[-1] if j == len(outputs) - 1 else block[j]
            for i in range(size):
                outputs[j, start + i] = source[i]
    return errors, converged
