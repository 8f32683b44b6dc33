"""Vector arithmetic for the compiled kernels.

numba's own vectoriser cannot keep a tile of sums in registers. These are LLVM's generic vectors,
which it splits into whatever the processor has. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from pspunn.arrays import Floats
from pspunn.jit import compiled

# For kernels that use this file. They allocate nothing, so numba need not count references, which
# costs atomic operations. Python can call an entry, and only another kernel can call a helper.
_OPTIONS: Any = {"includes": __spec__, "_nrt": False, "no_cfunc_wrapper": True}
entry = compiled(**_OPTIONS)
helper = compiled(**_OPTIONS, no_cpython_wrapper=True)
inlined = compiled(**_OPTIONS, inline="always")  # each level of calls compiles all below it again

NARROW = 4  # numbers in a vector, where a loop has many independent sums
WIDE = 16  # and where it has one long chain, whose latency the width must hide
_CACHE_LINE = 64
# Compiled code does not see Ctrl-C, so it returns after this many multiply-adds: under a second.
WORK_PER_CALL = 5e9


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.width))


def _primitive(typer: Callable[..., Any]) -> Any:
    """Make a compiled operation from a function that returns its signature and its LLVM code."""
    return intrinsic(prefer_literal=True)(typer)


def _address(context: Any, builder: Any, matrix: Any, args: Any, vector: _Vector) -> Any:
    array = context.make_array(matrix)(context, builder, args[0])
    offset = builder.add(builder.mul(args[1], builder.extract_value(array.shape, 1)), args[2])
    pointer = builder.gep(array.data, [offset])
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


@_primitive
def load(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """Return ``matrix[row, column : column + width]``."""
    vector = _Vector(width.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, matrix, args, vector), align=8)

    return vector(matrix, types.intp, types.intp, width), emit


@_primitive
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` to ``matrix[row, column:]``."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, args, vector), align=8)

    return types.void(matrix, types.intp, types.intp, vector), emit


@_primitive
def full(_: Any, width: Any, value: Any) -> Any:
    """Return a vector of one value."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _broadcast(builder, args[1], width.literal_value)

    return _Vector(width.literal_value)(width, types.float64), emit


@_primitive
def sum_of(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's numbers, by adding halves."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            picks = ir.VectorType(ir.IntType(32), half)
            low = builder.shuffle_vector(value, value, picks(list(range(half))))
            high = builder.shuffle_vector(value, value, picks(list(range(half, 2 * half))))
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(vector), emit


def _elementwise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an operation on a vector, and a vector or a float."""

    def typer(_: Any, vector: Any, other: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
            return operation(builder, args[0], _broadcast(builder, args[1], vector.width))

        return vector(vector, other), emit

    return _primitive(typer)


def _define_operator(symbol: Any, instruction: str) -> None:
    # "contract" allows fused multiply-adds, and no other liberty with rounding.
    apply = _elementwise(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Vector) else None)


def _add_to_exponent(builder: Any, value: Any, power: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), value.type.count)
    shifted = builder.shl(builder.bitcast(power, bits), bits([52] * bits.count))
    return builder.bitcast(builder.add(builder.bitcast(value, bits), shifted), value.type)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
exceeds = _elementwise(
    lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)
)
_times_power_of_two = _elementwise(_add_to_exponent)  # the power is in the lowest bits

_SMALLEST_POWER = -500.0  # of two, in any value, so that no product is subnormal, which is slow
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, and leaves that in the lowest bits

# 2**x on [-1/2, 1/2] to about 1e-16, highest power first: its Taylor series, economised.
_SERIES = Polynomial([math.log(2) ** n / math.factorial(n) for n in range(18)])
_EXP2 = tuple(
    _SERIES.convert([-0.5, 0.5], Chebyshev).cutdeg(10).convert(kind=Polynomial).coef[::-1].tolist()
)


@helper
def exp2(x: Any) -> Any:
    """Return ``2**x``: a polynomial in the fraction of x, scaled by the whole part."""
    x = maximum(x, _SMALLEST_POWER)
    whole = x + _ROUNDER
    fraction = x - (whole - _ROUNDER)
    value = fraction * _EXP2[0]
    for i in range(1, len(_EXP2) - 1):
        value = (value + _EXP2[i]) * fraction
    return _times_power_of_two(value + _EXP2[-1], whole)


def padded(count: int, multiple: int = WIDE) -> int:
    """Round `count` up to a multiple."""
    return count + -count % multiple


def aligned(n_rows: int, n_columns: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(n_rows * n_columns + _CACHE_LINE // 8)
    skip = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


def aligned_copy(matrix: Floats) -> Floats:
    """Return `matrix`, aligned, with zeros after each row up to a whole number of vectors."""
    copy = aligned(len(matrix), padded(matrix.shape[1]))
    copy[:, : matrix.shape[1]] = matrix
    return copy
