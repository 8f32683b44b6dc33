"""What the user knows: fixed powers, directions and units, as a smaller table to search.

Fixed powers and units make the prediction one known product times any function of some products
of the columns (Buckingham's theorem). The search sees only those, so every model obeys.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError, Message, Parameter, suggestion
from pspunn.model.encoding import Encoding, NumberColumn
from pspunn.model.units import dimension


@dataclass(frozen=True)
class Constraints:
    """The estimators' parameters of the same names. Keys are columns' names or positions."""

    fixed: Mapping[Any, float] = field(default_factory=dict)
    monotonic: Mapping[Any, int] = field(default_factory=dict)
    units: Mapping[Any, str] = field(default_factory=dict)
    target_unit: str | None = None

    def names(self) -> list[str]:
        """Return the kinds of constraint that are in force."""
        given = self.fixed, any(self.monotonic.values()), self.units or self.target_unit is not None
        return [
            name
            for name, value in zip(("fixed", "monotonic", "units"), given, strict=True)
            if value
        ]

    def without_directions(self) -> "Constraints":
        """Return the constraints that tie exponents."""
        return replace(self, monotonic={})

    def tied_inputs(self, encoding: Encoding) -> list[int]:
        """Return the inputs whose exponents the constraints set, whatever the rows say."""
        if not (self.fixed or self.units):
            return []
        reduced = reduction(self.without_directions(), encoding)
        if reduced.lacks_unit:  # the rows chose the exponents that the units left open
            reduced = reduction(Constraints(self.fixed), encoding)
        return np.flatnonzero(reduced.is_tied & ~reduced.products.any(axis=0)).tolist()

    def directions(self, encoding: Encoding) -> Floats:
        """Return 1, -1 or 0 for each input."""
        signs = _by_input(self.monotonic, encoding, "monotonic")
        return np.array([signs.get(i, 0) for i in range(len(encoding.inputs))], float)


@dataclass(frozen=True, eq=False)
class Reduction:
    """``prediction = prod(inputs ** common) * f(prod(inputs ** row) for row in products)``.

    Attributes
    ----------
    common : ndarray of shape (n_inputs,)
    products : ndarray of shape (n_products, n_inputs)
    directions : ndarray of shape (n_products,)
        1 or -1 where f must rise or fall with the product.
    is_tied : ndarray of bool, of shape (n_inputs,)
        The inputs with a fixed power or a dimension, which a search sees only in products.
    needs_floor : bool
        Whether a direction holds only where f is not negative.
    lacks_unit : bool
        Whether the columns cannot make the target's unit, so that `common` is not determined.
    """

    common: Floats
    products: Floats
    directions: Floats
    is_tied: Booleans
    needs_floor: bool = False
    lacks_unit: bool = False


def reduction(
    constraints: Constraints, encoding: Encoding, guess: Floats | None = None
) -> Reduction:
    """Return the reduction. `guess` gives the common exponents where the units leave them open."""
    count = len(encoding.inputs)
    common, is_fixed = np.zeros(count), np.zeros(count, bool)
    for index, power in _by_input(constraints.fixed, encoding, "fixed").items():
        common[index], is_fixed[index] = power, True
    directions = constraints.directions(encoding)
    dimensions, wanted = _dimensions(constraints, encoding)
    is_tied = is_fixed | dimensions.any(axis=0)
    lows = np.array([getattr(encoding.columns[each.column], "low", 0) for each in encoding.inputs])

    # Every other column is measured against a few. Those are raised to any power and stand in
    # many products, so positive columns with no direction serve best.
    pivots: list[int] = []
    for i in sorted(
        np.flatnonzero(is_tied & ~is_fixed).tolist(),
        key=lambda i: (lows[i] <= 0, directions[i] != 0),
    ):
        if np.linalg.matrix_rank(dimensions[:, [*pivots, i]]) > len(pivots):
            pivots.append(int(i))

    def solved(powers: Floats) -> Floats:
        exponents = np.zeros(count)
        exponents[pivots] = np.linalg.lstsq(dimensions[:, pivots], powers)[0]
        return np.array([float(Fraction(each).limit_denominator(720)) for each in exponents])

    rest = wanted - dimensions @ common
    lacks_unit = not np.allclose(dimensions @ solved(rest), rest)
    if lacks_unit:
        rest = dimensions @ (np.zeros(count) if guess is None else guess * ~is_fixed)
    common += solved(rest)
    others = [i for i in np.flatnonzero(~is_fixed).tolist() if i not in pivots]
    products = np.zeros((len(others), count))
    for row, i in zip(products, others, strict=True):
        row -= solved(dimensions[:, i]) if is_tied[i] else 0
        row[i] = 1

    for i in np.flatnonzero(is_tied).tolist():
        powers, name = np.append(products[:, i], common[i]), encoding.input_name(encoding.inputs[i])
        if (powers < 0).any() if lows[i] == 0 else lows[i] < 0 and (powers % 1).any():
            raise InputError(
                f"The constraints raise column {name!r} to a "
                f"{'broken' if lows[i] else 'negative'} power, but it reaches {lows[i]:g}. "
                "Drop those rows, or the constraint."
            )
        turns_round = (
            (common[i] % 2 and directions.any())
            or (directions[i] and powers.any())
            or directions[products[products[:, i] != 0].any(axis=0)].any()
        )
        unmet = Message(Parameter("monotonic"), " cannot be met: the other constraints ")
        if lows[i] < 0 and turns_round:
            why = f"multiply by a power of {name!r}, which changes sign, and so turns the direction"
            raise InputError(Message(unmet, why, " round."))
        if common[i] * directions[i] < 0:
            why = f"make the prediction proportional to {name!r} to the power {common[i]:g}."
            raise InputError(Message(unmet, why))
    ways = np.sign(products) * directions
    rises, falls = ways.max(axis=1, initial=0) > 0, ways.min(axis=1, initial=0) < 0
    kept = ~(rises & falls)
    signs = (rises * 1.0 - falls)[kept]
    return Reduction(
        common, products[kept], signs, is_tied, bool((common * directions).any()), lacks_unit
    )


def describe_groups(constraints: Constraints, encoding: Encoding) -> list[str]:
    """Return the dimensionless products of the number columns, such as ``v * d / nu``."""
    if "units" not in constraints.names():
        return []
    groups = []
    for row in reduction(constraints.without_directions(), encoding).products:
        sides: tuple[list[str], list[str]] = [], []
        for i in np.flatnonzero(row):
            power = Fraction(abs(row[i])).limit_denominator(720)
            raised = "" if power == 1 else f"^{power}" if power.denominator == 1 else f"^({power})"
            sides[int(row[i] < 0)].append(encoding.input_name(encoding.inputs[i]) + raised)
        if encoding.inputs[row.argmax()].kind == "number":
            groups.append(" / ".join([" * ".join(sides[0]), *sides[1]]))
    return groups


def _by_input(values: Mapping[Any, Any], encoding: Encoding, parameter: str) -> dict[int, Any]:
    """Key `values` by the index of their number column's input."""
    names = [column.name for column in encoding.columns]
    first_inputs = {each.column: i for i, each in reversed(list(enumerate(encoding.inputs)))}
    found = {}
    for key, value in values.items():
        position = names.index(key) if key in names else key
        if isinstance(position, str) or not 0 <= position < len(names):
            raise InputError(
                f"{parameter} names {key!r}, which is not a column. {suggestion(str(key), names)}"
            )
        if not isinstance(encoding.columns[position], NumberColumn):
            raise InputError(f"{parameter} names {key!r}, which holds categories and not numbers.")
        found[first_inputs[position]] = value
    return found


def _dimensions(constraints: Constraints, encoding: Encoding) -> tuple[Floats, Floats]:
    """Return each input's powers of the base dimensions, in a column each, and the target's."""
    if constraints.units and constraints.target_unit is None:
        raise InputError("units needs target_unit too. Give '1' for a target with no dimension.")
    given = _by_input(constraints.units, encoding, "units")
    parsed = {index: dimension(unit) for index, unit in given.items()}
    target = {} if constraints.target_unit is None else dimension(constraints.target_unit)
    names = sorted({name for each in (target, *parsed.values()) for name in each}) or [""]
    matrix = np.zeros((len(names), len(encoding.inputs)))
    for index, powers in parsed.items():
        matrix[:, index] = [powers.get(name, 0) for name in names]
    return matrix, np.array([target.get(name, 0) for name in names], float)
