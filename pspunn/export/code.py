"""What the exports that compute share: printing the model's expressions in a language."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import ClassVar

from pspunn.errors import InputError, suggestion
from pspunn.limits import MAX_CATEGORIES
from pspunn.model.encoding import Encoding, NumberColumn, TextColumn, category_text
from pspunn.model.expression import Apply, Expression, Variable, inputs_of, nodes
from pspunn.model.fitted import Label, ProductModel

_INFIX = {"add": "+", "multiply": "*", "divide": "/"}
# Spreadsheets and databases read these words as booleans. DuckDB reads them all.
_TRUTHS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}


class CodePrinter(ABC):
    """Prints expressions. A subclass spells the functions, and the three ways to read a cell.

    Whatever the inputs, no step overflows, divides by zero or takes the logarithm of a number that
    is not positive, provided that a conditional evaluates only the branch that it takes.
    """

    #: A template for ``power``, ``exp``, ``log``, ``sin``, ``cos``, ``abs``, ``min``, ``max``,
    #: ``if_less`` and ``if_equal``, which needs no brackets around it. ``{0}`` is an argument.
    functions: ClassVar[Mapping[str, str]]
    #: What comes before each further term of a long sum.
    line_break: ClassVar[str] = " "
    #: `steps` also names any node whose code has more characters than this.
    longest_part: int | None = None

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.names: dict[Expression, str] = {}

    @abstractmethod
    def value(self, position: int, column: NumberColumn) -> str:
        """Write a column's number as a float, with `column.fill` for a gap."""

    @abstractmethod
    def is_gap(self, position: int) -> str:
        """Write 1 if a column's cell is a gap, and 0 otherwise."""

    @abstractmethod
    def is_among(self, position: int, levels: Sequence[str]) -> str:
        """Write 1 if a column's cell is exactly one of `levels`, and 0 otherwise or for a gap."""

    def number(self, value: float) -> str:
        """Write a number, such that dividing by it is never an integer division."""
        return repr(value)

    def columns(self, *roots: Expression) -> list[int]:
        """Return the positions of the columns that `roots` read."""
        return sorted({self.encoding.inputs[i].column for i in inputs_of(*roots)})

    def steps(
        self, roots: Sequence[Expression], name: Callable[[int], str] = "v{}".format
    ) -> list[tuple[str, str]]:
        """Name each node that would be written more than once, and return the names and their code.

        From then on `write` uses the names. Without this it writes a node out wherever it is used.
        """
        order = list(nodes(*roots))
        uses = Counter(roots)
        for node in reversed(order):
            uses.update(self.parts(node) if uses[node] else ())
        steps: list[tuple[str, str]] = []
        for node in order:
            is_long = self.longest_part and len(self.write(node)) > self.longest_part
            if node not in self.names and (uses[node] > 1 or is_long):
                steps.append((name(len(steps) + 1), self.write(node)))
                self.names[node] = steps[-1][0]
        return steps

    def parts(self, node: Expression) -> list[Expression]:
        """Return a node's arguments, each as often as the node's code holds it."""
        if not isinstance(node, Apply):
            return []
        template = self.functions.get(node.operation, "")
        counted = enumerate(node.arguments)
        return [part for i, part in counted for _ in range(template.count(f"{{{i}}}") or 1)]

    def extent(self, root: Expression) -> tuple[int, int]:
        """Return how many nodes `root` has with no `steps`, which can be vast, and their depth."""
        known: dict[Expression, tuple[int, int]] = {}
        for node in nodes(root):
            sizes, depths = zip(
                (0, 0), *(known.get(p, (0, 0)) for p in self.parts(node)), strict=True
            )
            known[node] = sum(sizes) + 1, max(depths) + 1
        return known.get(root, (0, 0))

    def winner(self, scores: Sequence[Expression], labels: Sequence[str]) -> Expression:
        """Return a node that is written as the one of `labels` whose score is the first highest."""

        def contest(among: range) -> tuple[Expression, Expression]:
            if len(among) == 1:
                leaf = Apply("pi", ())  # any node of its own would do
                self.names[leaf] = labels[among[0]]
                return scores[among[0]], leaf
            half = len(among) // 2
            (a, first), (b, second) = contest(among[:half]), contest(among[half:])
            return Apply("max", (a, b)), Apply("if_less", (a, b, second, first))

        return contest(range(len(scores)))[1]

    def result(self, model: ProductModel, probability: Label | None) -> Expression:
        """Return the prediction, or the probability of the class that `probability` names."""
        outputs, probabilities = model.expressions()
        if probability is None:
            labels = [self.constant(label) for label in model.labels]
            return self.winner(outputs, labels) if labels else outputs[0]
        if not model.labels:
            raise InputError("The model predicts a number, so it has no probabilities.")
        names = [category_text(label) for label in model.labels]
        if (name := category_text(probability)) not in names:
            raise InputError(f"There is no class {name!r}. {suggestion(name, names)}")
        return probabilities[names.index(name)]

    def constant(self, value: Label) -> str:
        """Write a label."""
        return repr(value)

    def write(self, node: Expression) -> str:
        """Return the code for one expression."""
        if node in self.names:
            return self.names[node]
        match node:
            case Variable(index):
                return self._input(index)
            case Apply("add", terms):
                first, *rest = (self._operand(term, ["add"]) for term in terms)
                space = self.line_break if len(rest) > 2 else " "
                return space.join(
                    [first, *(f"- {t[1:]}" if t[0] == "-" else f"+ {t}" for t in rest)]
                )
            case Apply("multiply" | "divide" as operation, arguments):
                operands = (self._operand(argument, list(_INFIX)) for argument in arguments)
                return f" {_INFIX[operation]} ".join(operands)
            case Apply(operation, arguments):
                return self.functions[operation].format(*map(self.write, arguments))
            case number:
                return self.number(float(number))

    def _operand(self, node: Expression, bracketed: list[str]) -> str:
        is_open = isinstance(node, Apply) and node.operation in bracketed and node not in self.names
        return f"({self.write(node)})" if is_open else self.write(node)

    def _input(self, index: int) -> str:
        source = self.encoding.inputs[index]
        column = self.encoding.columns[source.column]
        if source.kind == "gap":
            return self.is_gap(source.column)
        if not isinstance(column, TextColumn):
            return self.value(source.column, column)
        if column.levels[source.level] != column.fill:
            return self.is_among(source.column, [column.levels[source.level]])
        # A gap and an unseen category count as this level.
        others, one = [level for level in column.levels if level != column.fill], self.number(1.0)
        return f"({one} - {self.is_among(source.column, others)})" if others else one


@lru_cache(MAX_CATEGORIES)
def typed(level: str) -> bool | float | None:
    """Return the boolean or the number that a table with types may hold for a category."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", level, re.ASCII):
        return float(level)
    return _TRUTHS.get(level.lower())
