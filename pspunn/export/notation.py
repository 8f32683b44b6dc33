"""The layout of the short form, which text and LaTeX share."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from pspunn.export.folding import Folder, landmarks, log_of
from pspunn.export.rounding import probe_rows, shortest_formula
from pspunn.export.spelling import Powers, parts, power, rounded, spelled
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.expression import Apply, Evaluator, Expression, Variable, bounds, inputs_of, nodes
from pspunn.model.factors import MAX_INNER, InnerFactor
from pspunn.model.fitted import LOSS_NOTES, Label, ProductModel

_MOST_LISTED = 8
_CLIPPING_MATTERS_WITHIN = 10  # training spans of the training range
_CAP_MATTERS_FROM = 1e-3  # as a share of the product

Term = tuple[str, list[str]]  # a sign, and the pieces between which a line may break
Equation = tuple[str, list[Term]]  # the left side, and the terms on the right


class Notation(ABC):
    """Writes a model as equations and notes. A subclass spells the parts."""

    def __init__(self, model: ProductModel) -> None:
        self.model = model
        self.formula = shortest_formula(model)
        self.marks = landmarks(model)
        self.products = [unit for unit in self.formula.units if any(unit.coefficients)]
        self.powers = [part for product in self.products for part in product.powers]
        self.inputs = inputs_of(*self.powers)
        self.outputs = [
            k
            for k, constant in enumerate(self.formula.constants)
            if constant or any(product.coefficients[k] for product in self.products)
        ] or [len(self.formula.constants) - 1]
        self.names_units = bool(np.any([p.coefficients for p in self.products], axis=0).sum() > 1)

    @abstractmethod
    def number(self, value: float) -> str:
        """Write a number."""

    @abstractmethod
    def name(self, name: str) -> str:
        """Write a column's name."""

    @abstractmethod
    def word(self, text: str) -> str:
        """Write a category or a label."""

    @abstractmethod
    def condition(self, column: str, level: str | None) -> str:
        """Write the 0/1 test for a level of a column, or with None for a gap."""

    @abstractmethod
    def unit(self, letters: str, number: int) -> str:
        """Write the name of a product."""

    @abstractmethod
    def score(self, label: str) -> str:
        """Write the name of a class's score."""

    @abstractmethod
    def logistic(self, label: str) -> str:
        """Write the equation that gives a class's probability from the only score."""

    @abstractmethod
    def power(self, base: str, exponent: float | Fraction) -> str:
        """Write a base to an exponent."""

    @abstractmethod
    def switch(self, ratio: float, condition: str) -> str:
        """Write a number to the power of a 0/1 test."""

    @abstractmethod
    def call(self, function: str, arguments: list[str]) -> str:
        """Write a function of its arguments, or with none the constant pi."""

    @abstractmethod
    def brackets(self, content: str) -> str:
        """Put round brackets around `content`."""

    @abstractmethod
    def product(self, leading: list[str], factors: Powers) -> list[str]:
        """Write what is `leading` times the factors, in pieces between which a line may break."""

    @abstractmethod
    def inline(self, mathematics: str) -> str:
        """Set mathematics inside a sentence."""

    def write(self, node: Expression) -> str:
        """Write a part of the formula."""
        match node:
            case Variable(index):
                return self._variable(index)
            case Apply("add", terms):
                first, *rest = map(self.write, terms)
                return " ".join([first, *(f"- {t[1:]}" if t[0] == "-" else f"+ {t}" for t in rest)])
            case Apply("multiply", (float() | Fraction() as coefficient, *powers)):
                leading = [power(abs(float(coefficient)))] * (abs(coefficient) != 1)
                factors = (*leading, *(power(*parts(part)) for part in powers))
                return "-" * (coefficient < 0) + " ".join(self.product([], factors))
            case Apply("divide", (above, below)):
                return f"{self._base(above)} / {self.write(below)}"
            case Apply("if_equal", (x, value, *_)):
                return f"[{self.write(x)} = {self.write(value)}]"
            case Apply(function, arguments):
                return self.call(function, [self.write(argument) for argument in arguments])
            case number:
                return "-" * (number < 0) + self.number(abs(float(number)))

    def factor(self, factor: Apply) -> str:
        """Write one factor of a product."""
        base, exponent = parts(factor)
        if isinstance(exponent, Variable | Apply):
            return self.switch(bounds(base)[0], self.write(exponent))
        return self._base(base) if exponent == 1 else self.power(self._base(base), exponent)

    def side(self, factors: list[Apply]) -> list[str]:
        """Write the factors above or below a fraction's bar, where a lone sum needs no brackets."""
        if len(factors) == 1 and parts(factors[0])[1] == 1:
            return [self.write(parts(factors[0])[0])]
        return [*map(self.factor, factors)]

    def equations(self) -> list[Equation]:
        """Return the products that several scores share, and then the target or the scores."""
        shared = [
            (self._unit(j), [("+", self.product([], product.powers))])
            for j, product in enumerate(self.products)
            if self.names_units
        ]
        return shared + [(self._left_side(k), self._terms(k)) for k in self.outputs]

    def notes(self) -> list[str]:
        """Return the sentences that a reader needs to get the model's own predictions."""
        value = Evaluator(np.vstack([self.marks, probe_rows(self.model)]))
        with np.errstate(all="ignore"):
            notes = [
                *self._decision(),
                LOSS_NOTES.get(self.model.loss, ""),
                self._categories(),
                self._functions(value),
                self._clipping(),
                self._caps(value),
                self._floor(),
            ]
        return [note for note in notes if note]

    def _variable(self, index: int) -> str:
        source = self.model.encoding.inputs[index]
        column = self.model.encoding.columns[source.column]
        if source.kind == "gap":
            return self.condition(column.name, None)
        if isinstance(column, TextColumn):
            return self.condition(column.name, column.levels[source.level])
        return self.name(column.name)

    def _base(self, base: Expression) -> str:
        is_open = isinstance(base, Apply) and base.operation in ("add", "multiply", "divide")
        return self.brackets(self.write(base)) if is_open else self.write(base)

    def _unit(self, j: int) -> str:
        letters = "h"
        while any(re.fullmatch(rf"{letters}\d+", c.name) for c in self.model.encoding.columns):
            letters += "h"
        return self.unit(letters, j + 1)

    def _left_side(self, k: int) -> str:
        if self.model.labels:
            return self.score(str(self.model.labels[k]))
        return self.name(self.model.target)

    def _terms(self, k: int) -> list[Term]:
        terms = [
            self.term(product.coefficients[k], [self._unit(j)], ())
            if self.names_units
            else self.term(product.coefficients[k], [], product.powers)
            for j, product in enumerate(self.products)
            if product.coefficients[k]
        ]
        constant = self.formula.constants[k]
        return terms + [self.term(constant, [], ())] * bool(constant or not terms)

    def term(self, coefficient: float, names: list[str], powers: Powers) -> Term:
        """Write a coefficient times named products and powers."""
        number, powers = spelled(coefficient, powers, self.model.writes_pi)
        leading = [self.number(abs(float(number)))] * (abs(number) != 1)
        return "-" if number < 0 else "+", self.product([*leading, *names], powers)

    def _label(self, label: Label) -> str:
        return self.inline(self.word(str(label)))

    def _decision(self) -> list[str]:
        labels = self.model.labels
        if not labels:
            return []
        omitted = [self._label(label) for k, label in enumerate(labels) if k not in self.outputs]
        if len(labels) == 2 and omitted:
            label = labels[self.outputs[0]]
            rule = (
                f"Predict the class {self._label(label)} if the score is above 0, "
                f"or else the class {omitted[0]}."
            )
            chances = f"{self.inline(self.logistic(str(label)))}."
        else:
            rule = "Predict the class with the highest score."
            rule += f" The score is 0 for {', '.join(omitted)}." if omitted else ""
            chances = "The probabilities are the softmax of the scores."
        return [rule, chances] if self.model.link == "softmax" else [rule]

    def _categories(self) -> str:
        encoding = self.model.encoding
        fills, has_level = [], False
        for i in self.inputs:
            source = encoding.inputs[i]
            column = encoding.columns[source.column]
            name = self.inline(self.name(column.name))
            if source.kind == "number" and isinstance(column, NumberColumn) and column.has_gaps:
                fills.append(f"{self._value(i, column.fill)} in {name}")
            # Any other level's test is false for a gap, as a reader would assume.
            elif (
                source.kind == "level"
                and isinstance(column, TextColumn)
                and column.levels[source.level] == column.fill
            ):
                fills.append(f"{self._label(column.fill)} in {name}")
                has_level = True
        has_tests = self._uses("if_equal") or any(
            encoding.inputs[i].kind != "number" for i in self.inputs
        )
        sentences = ["A test in brackets is 1 if true, else 0."] if has_tests else []
        if fills:
            what = "A gap or a new category" if has_level else "A gap"
            sentences.append(f"{what} counts as {_listed(fills)}.")
        return " ".join(sentences)

    def _uses(self, operation: str) -> bool:
        return any(isinstance(n, Apply) and n.operation == operation for n in nodes(*self.powers))

    def _functions(self, value: Evaluator) -> str:
        sentences = ["The logarithm is the natural one."] * self._uses("log")
        if any(np.isnan(log_of(part, value)).any() for part in self.powers):
            sentences.append("Under a root or a logarithm, a negative number counts as about 0.")
        return " ".join(sentences)

    def _clipping(self) -> str:
        network, limits = self.model.network, []
        scaling = network.scaling
        for i, low, high in sorted(set(network.limits())):
            if i not in self.inputs or self.model.encoding.inputs[i].kind != "number":
                continue
            lowest, _, highest = self.marks[:, i]
            reach = _CLIPPING_MATTERS_WITHIN * (highest - lowest)
            # Any reader of a power expects x > 0, but not that 2 * (x + 3) is flat below -3.
            floor_matters = not 0 <= low <= lowest / 100
            if network.exponents[:, i].any() and (low, high) == (scaling.low[i], scaling.high[i]):
                floor, least = (bounds(scaling.base(i, float(x)))[0] for x in (low, lowest))
                floor_matters = floor > least / 100 or scaling.offset[i] != 0
            if high - highest <= reach or (lowest - low <= reach and floor_matters):
                span = f"{self._value(i, low)} to {self._value(i, high)}"
                limits.append(f"{self.inline(self._variable(i))} from {span}")
        limits = list(dict.fromkeys(limits))
        return f"Inputs are clipped to keep {_listed(limits)}." if limits else ""

    def _caps(self, value: Evaluator) -> str:
        caps = []
        for j, product in enumerate(self.products):
            greatest = sum(np.fmax.reduce(log_of(part, value)) for part in product.powers)
            if greatest > product.log_cap + _CAP_MATTERS_FROM:
                name, cap = self.inline(self._unit(j)), math.exp(product.log_cap)
                if not self.names_units:
                    name, cap = f"term {j + 1}", cap * sum(product.coefficients)
                caps.append(f"{name} at {self._rounded(cap)}")
        folder = Folder(self.model, self.formula.digits)
        factors = self.model.network.used_factors()
        for inner in dict.fromkeys(f.inner for f in factors if isinstance(f, InnerFactor)):
            written = folder.inner(inner)
            if (
                inner.cap < MAX_INNER
                and (np.abs(value(written)) > inner.cap * (1 + _CAP_MATTERS_FROM)).any()
            ):
                caps.append(
                    f"the size of {self.inline(self.write(written))} at {self._rounded(inner.cap)}"
                )
        return f"For unusual inputs, the model caps {_listed(caps)}." if caps else ""

    def _floor(self) -> str:
        network = self.model.network
        powers = (power for unit in range(network.n_hidden) for power in network.powers(unit))
        is_signed = any(factor.sign_under(exponent) != 1 for factor, exponent in powers)
        can_bind = is_signed or (network.weights < 0).any() or (network.bias < 0).any()
        if network.floor == -math.inf or not can_bind:
            return ""
        return f"No prediction is below {self._rounded(network.floor)}."

    def _rounded(self, number: float) -> str:
        return self.inline(self.number(rounded(number, self.formula.digits)))

    def _value(self, index: int, value: float) -> str:
        """Write a value of an input, with more digits if its range is narrow for its size."""
        narrowness = abs(value) / (np.ptp(self.marks[:, index]) or math.inf)
        extra = int(math.log10(max(narrowness, 1)))
        return self.inline(self.number(rounded(value, self.formula.digits + extra)))


def break_lines(terms: list[Term], width: int, measure: Callable[[str], int] = len) -> list[str]:
    """Lay out a right side. A term that does not fit begins a line, and goes on after a space."""
    lines: list[str] = []
    for sign, (first, *rest) in terms:
        first = f"{sign} {first}" if lines else f"= {sign.strip('+')}{first}"
        if lines and measure(" ".join([lines[-1], first, *rest])) <= width and lines[-1][0] != " ":
            lines[-1] += f" {first}"
        else:
            lines.append(first)
        for piece in rest:
            if measure(f"{lines[-1]} {piece}") > width:
                lines.append("")
            lines[-1] += f" {piece}"
    return lines


def split_by_sign(factors: Powers) -> tuple[list[Apply], list[Apply]]:
    """Return the factors of a fraction's numerator, and those of its denominator."""
    above, below = [], []
    for base, exponent in map(parts, factors):
        if isinstance(exponent, float | Fraction) and exponent < 0:
            below.append(power(base, -exponent))
        else:
            above.append(power(base, exponent))
    return above, below


def decimal(value: float) -> str:
    """Write `value` with the fewest digits that identify it, such as 12, 0.25 or 2.5e-6."""
    if value == 0 or 1e-4 <= abs(value) < 1e7:
        return np.format_float_positional(value + 0.0, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def visible(text: str) -> str:
    """Write control characters and backslashes as escapes, so that texts stay distinct."""
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)


def quoted(text: str, quote: str = '"') -> str:
    """Put `text` between quotes, on one line."""
    return quote + visible(text).replace(quote, f"\\{quote}") + quote


def _listed(items: list[str]) -> str:
    if (more := len(items) - _MOST_LISTED) > 1:
        items = [*items[:_MOST_LISTED], f"and {more} more (the code exports hold them all)"]
    return ", ".join(items)
