"""A formula's terms: how each is written, its exponents, and its part in each prediction."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pspunn.arrays import Floats
from pspunn.export.plain import Text
from pspunn.formula.tree import (
    Call,
    Column,
    Evaluator,
    Node,
    Power,
    base_and_exponent,
    call,
    columns_of,
    multiply,
    terms_of,
)
from pspunn.model.fitted import ProductModel
from pspunn.model.formula import all_factors, inside_limits, is_limit, mapped, product_of
from pspunn.model.product import ProductNetwork


def written_terms(model: ProductModel) -> list[str]:
    """Return each unit on one line: a regressor's with its coefficient, a classifier's without."""
    notation, formula = Text(model), model.formula
    if model.labels:
        return [*map(notation.line, formula.units)]
    terms: list[list[str]] = [[] for _ in formula.units]
    for coefficient, unit in formula.terms[0]:
        if unit is not None:
            terms[unit].append(notation.line(product_of([*coefficient, formula.units[unit]])))
    return [" + ".join(alike) for alike in terms]


def exponent_table(model: ProductModel) -> tuple[list[str], Floats]:
    """Return a name for each input and each further base in use, and their exponents by unit.

    The base of a test is 2, or in PSPUNN 3, where the test holds, and 1 where it does not.
    """
    inputs = model.encoding.inputs
    names = [model.encoding.input_name(source) for source in inputs]
    if isinstance(model.network, ProductNetwork):
        return names, model.network.exponents.copy()
    notation, units = Text(model), model.formula.units
    columns: dict[int | str, Floats] = {i: np.zeros(len(units)) for i in range(len(inputs))}
    for j, unit in enumerate(mapped(units, inside_limits)):
        for base, exponent, is_test in _powers(unit, model):
            key: int | str
            if isinstance(base, Column) and is_test == (inputs[base.index].kind != "number"):
                key = base.index
            else:
                key = notation.line(base)[1:-1] if is_test else notation.line(base)
            columns.setdefault(key, np.zeros(len(units)))[j] += exponent
    return [*names, *map(str, [*columns][len(names) :])], np.column_stack([*columns.values()])


def _powers(unit: Node, model: ProductModel) -> Iterator[tuple[Node, float, bool]]:
    """Yield each base with its exponent, and whether it is a test that stands for 2 or 1."""
    value = Evaluator(np.empty((1, 0)))
    for factor in _varying_factors(unit):
        base, exponent = base_and_exponent(factor)
        if powers := _as_powers(factor, model):
            yield from _powers(product_of(powers), model)
        elif not columns_of(exponent):
            power = float(value(exponent)[0])
            is_scaled_column = [type(part) for part in _varying_factors(base)] == [Column]
            if base is not factor and (power % 1 == 0 or is_scaled_column):
                yield from ((b, p * power, is_test) for b, p, is_test in _powers(base, model))
            elif isinstance(base, Call) and base.name == "sqrt":
                yield base.arguments[0], power / 2, False
            else:
                yield base, power, False
        elif _is_test(exponent, model) and not columns_of(base) and value(base)[0] > 0:
            yield exponent, math.log2(value(base)[0]), True
        else:
            yield factor, 1.0, False


def _varying_factors(node: Node) -> list[Node]:
    return [factor for factor in all_factors(node) if columns_of(factor)]


def _as_powers(factor: Node, model: ProductModel) -> list[Node]:
    """Undo ``exp(p * log(x) + ...)``, which `scaled_product` writes where powers would overflow."""
    if not (isinstance(factor, Call) and factor.name == "exp"):
        return []
    powers: list[Node] = []
    has_log = False
    for term in filter(columns_of, terms_of(factor.arguments[0])):
        size = multiply(*(part for part in all_factors(term) if not columns_of(part)))
        match _varying_factors(term):
            case [Call(name="log", arguments=(base,))]:
                powers.append(Power(base, size))
                has_log = True
            case [test] if _is_test(test, model):
                powers.append(Power(call("exp", size), test))
            case _:
                return []
    return powers if has_log else []


def _is_test(node: Node, model: ProductModel) -> bool:
    if isinstance(node, Column):
        return model.encoding.inputs[node.index].kind != "number"
    return isinstance(node, Call) and node.name == "equals" and type(node.arguments[0]) is Column


def parts_of_terms(model: ProductModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each term. A row adds up to the prediction, or to each class's score."""
    model.outputs(frame)  # for its warnings
    with warnings.catch_warnings(action="ignore"):
        value = Evaluator(model.encoding.expand(model.encoding.read(frame)))
    units, weights, intercepts = model.formula.layer
    values = np.reshape([value(unit) for unit in units], (len(units), len(frame))).T
    names, by_output = written_terms(model), []
    for k, tree in enumerate(model.formula.trees):
        parts = pd.DataFrame(values * weights[:, k], frame.index, names)
        parts.insert(len(names), "constant", intercepts[k], allow_duplicates=True)
        if is_limit(tree) and (change := value(tree) - value(inside_limits(tree))).any():
            parts["change by the limit"] = change
        by_output.append(parts)
    if len(by_output) <= 2:
        return by_output[1].sub(by_output[0], fill_value=0) if model.labels else by_output[0]
    return pd.concat(by_output, axis=1, keys=model.labels, names=["class", "term"])
