"""Products and constants, written as a person would write them."""

import math
from fractions import Fraction
from typing import TypeAlias

from pspunn.model.expression import Apply, Expression, Variable

Powers: TypeAlias = tuple[Apply, ...]

ONE = Fraction(1)
_PI = Apply("pi", ())
# A constant is known as (n / d * pi^k)^(1 / root), for these k and root, and n * d up to this.
_PI_FORMS = ((0, 1), (1, 1), (-1, 1), (2, 1), (-2, 1), (1, 2), (-1, 2))
_SIMPLEST_RATIOS = 1000
_FOLDING_ERROR = 1e-12  # so about one fitted number in ten million is taken for an exact one


def rounded(value: float, digits: int) -> float:
    """Round `value` to a number of significant digits."""
    return float(f"{value:.{digits}g}")


def exact(value: float, with_pi: bool) -> float | None:
    """Return the short number, the fraction or the multiple of pi that `value` is, if any."""
    if math.isclose(value, short := rounded(value, 4), rel_tol=_FOLDING_ERROR):
        return short
    return float(value) if with_pi and _with_pi(abs(value)) else None


def power(base: Expression, exponent: Expression = ONE) -> Apply:
    """Return a part of a product. An exponent that is a 0/1 test makes it a switch."""
    return Apply("power", (base, exponent))


def parts(part: Expression) -> tuple[Expression, Expression]:
    """Return the base and the exponent of what `power` made."""
    assert isinstance(part, Apply)
    return part.arguments[0], part.arguments[1]


def spelled(coefficient: float, powers: Powers, with_pi: bool) -> tuple[float | Fraction, Powers]:
    """Return a coefficient and powers, with any pi or divisor in the coefficient as a power."""
    if with_pi and (form := _with_pi(abs(coefficient))):
        return form[0] * (1 if coefficient > 0 else -1), form[1] + powers
    return coefficient, powers


def term(coefficient: float, powers: Powers, with_pi: bool = False) -> Expression:
    """Return a coefficient times powers."""
    number, powers = spelled(coefficient, powers, with_pi)
    if number == 1 and len(powers) == 1 and parts(powers[0])[1] == 1:
        return parts(powers[0])[0]
    return Apply("multiply", (number, *powers)) if powers else number


def tidy(powers: Powers) -> Powers:
    """Write ``x / (K + x)`` for ``1 / (1 + K / x)``, each column once, and one ``exp``."""
    exponents: dict[Expression, float | Fraction] = {}
    others, logs = [], []
    for part in (piece for whole in powers for piece in _saturation(whole)):
        match parts(part):
            case Apply("exp", (log,)), 1:
                logs.append(log)
            case Variable() as x, float() | Fraction() as exponent:
                if x in exponents:
                    exponent += exponents[x]
                    # 0.1 + 0.2 must not gain digits.
                    exponent = rounded(exponent, 14) if isinstance(exponent, float) else exponent
                else:
                    others.append(part)
                exponents[x] = exponent
            case _:
                others.append(part)
    merged = [power(base, exponents.get(base, p)) for base, p in map(parts, others)]
    if logs:
        merged.append(power(Apply("exp", (Apply("add", tuple(logs)) if logs[1:] else logs[0],))))
    return tuple(part for part in merged if parts(part)[1] != 0)


def _saturation(part: Apply) -> Powers:
    match parts(part):
        case Apply("add", (1, Apply("multiply", (float(constant), *divisors)))), Fraction() as p:
            flipped = [
                (x, -q)
                for x, q in map(parts, divisors)
                if isinstance(x, Variable) and isinstance(q, float | Fraction) and q < 0
            ]
            if p == -1 and len(flipped) == len(divisors):
                above = tuple(power(x, q) for x, q in flipped)
                terms = (constant, term(1.0, above))
                return (*above, power(Apply("add", terms if constant > 0 else terms[::-1]), p))
    return (part,)


def _with_pi(size: float) -> tuple[Fraction, Powers] | None:
    """Return the whole number and the powers whose product is `size`, if it is no short decimal."""
    for k, root in _PI_FORMS if 1e-5 < size < 1e5 else ():
        ratio = size**root / math.pi**k
        n, d = Fraction(ratio).limit_denominator(_SIMPLEST_RATIOS).as_integer_ratio()
        if n * d > _SIMPLEST_RATIOS or not math.isclose(n / d, ratio, rel_tol=_FOLDING_ERROR):
            continue
        if root == 2 and k < 0:  # 1 / (2 * pi)^(1/2)
            n, d = d, n
        if k == 0 and 10**9 % d == 0:  # a decimal that ends
            return None
        powers = (power(Fraction(d), -ONE),) * (d > 1)
        powers += (power(_PI, ONE if root == 2 else k * ONE),) * (k != 0)
        if root == 1:
            return Fraction(n), powers
        under_root = _PI if n == d else Apply("multiply", (Fraction(n), *powers))
        return ONE, (power(under_root, Fraction(k, 2)),)
    return None
