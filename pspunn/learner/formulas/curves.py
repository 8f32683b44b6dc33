"""The curves that a move may try of an argument, each on a grid of its constants."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import Column, Node, Number, add, call, evaluate, multiply, subtract
from pspunn.learner.formulas.candidates import Sample

# Shapes whose constants would be out of all proportion, were they counted from a far origin.
_FROM_ORIGIN = {
    *("line", "quadratic", "decay", "plateau", "association", "two_decays", "absorption"),
    *("sine", "damped_sine"),
}

# Factors that may stand to any power, as functions of a monomial times a constant.
FACTORS: tuple[Callable[[Node], Node], ...] = (
    lambda u: add(1.0, u),
    lambda u: subtract(1.0, u),
    lambda u: subtract(1.0, call("exp", multiply(-1.0, u))),
    lambda u: subtract(call("exp", u), 1.0),
    lambda u: call("tanh", u),
    lambda u: call("cosh", u),
    lambda u: call("log", add(1.0, u)),
)


class Grid(NamedTuple):
    """Curves as the rows of `values`, with the kind and the constants of each."""

    values: Floats
    kinds: list[str | int]
    starts: list[dict[str, float]]


def argument_of(sample: Sample, shape: str, argument: Node) -> Node:
    """Return `argument`, counted from its origin if it is a column with a far one."""
    if shape in _FROM_ORIGIN and type(argument) is Column:
        return Column(sample.from_origin.get(argument.index, argument.index))
    return argument


@cache
def _single_curves() -> dict[str, Node]:
    """Return the shapes that are one curve times a constant, with columns for their constants."""
    curves = {}
    for name, shape in SHAPES.items():
        if len(shape.constants) - len(shape.nonlinear) == 1 and not name.endswith("sine"):
            constants: dict[str, Node] = dict.fromkeys(shape.constants, Number(1.0))
            constants |= {each: Column(k) for k, each in enumerate(shape.nonlinear, start=1)}
            curves[name] = shape.tree(Column(0), constants)
    return curves


def shapes_of(sample: Sample, argument: Node) -> Grid:
    """Return each shape that is one curve, at each of its starts, scaled to a height of 1."""
    blocks, kinds, starts = [], list[str | int](), []
    for name, curve in _single_curves().items():
        x = sample.features(argument_of(sample, name, argument))
        guesses = SHAPES[name].starts(x, x)
        constants = np.array([list(guess.values()) for guess in guesses])
        columns = np.vstack([np.tile(x, len(guesses)), np.repeat(constants.T, len(x), axis=1)])
        blocks.append(evaluate(curve, columns.T).reshape(len(guesses), -1))
        kinds += [name] * len(guesses)
        starts += guesses
    values = np.vstack(blocks)
    values /= np.abs(values).max(axis=1, keepdims=True)
    kept = np.flatnonzero(np.isfinite(values).all(axis=1))
    return Grid(values[kept], [kinds[k] for k in kept], [starts[k] for k in kept])


def factors_of_monomial(values: Floats) -> Grid:
    """Return the logarithm of the size of each of `FACTORS`, at several scales of a monomial."""
    sizes = np.abs(values[values != 0])
    typical, largest = np.median(sizes), sizes.max()
    scales = np.array([*(np.array([0.1, 0.3, 1, 3, 10]) / typical), 0.6 / largest, 0.95 / largest])
    scaled = np.outer(scales, values).reshape(-1, 1)
    factors = np.vstack(
        [evaluate(each(Column(0)), scaled).reshape(len(scales), -1) for each in FACTORS]
    )
    logs = np.log(factors)
    kept = np.flatnonzero(np.isfinite(logs).all(axis=1)).tolist()
    starts = [{"scale": float(scales[k % len(scales)])} for k in kept]
    return Grid(logs[kept], [k // len(scales) for k in kept], starts)
