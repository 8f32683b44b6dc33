"""What the exports that compute share: printing the model's expressions in a language."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from pspunn.model.encoding import Encoding, NumberColumn, TextColumn
from pspunn.model.expression import Apply, Expression, Variable, inputs_of, nodes

_INFIX = {"add": "+", "multiply": "*", "divide": "/"}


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

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self._names: dict[Expression, str] = {}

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
        """Name each node that `roots` use more than once, and return the names and their code.

        From then on `write` uses the names. Without this it writes a node out wherever it is used.
        """
        order = list(nodes(*roots))
        uses = Counter(part for n in order if isinstance(n, Apply) for part in n.arguments)
        uses.update(roots)
        steps: list[tuple[str, str]] = []
        for node in order:
            if uses[node] > 1:
                steps.append((name(len(steps) + 1), self.write(node)))
                self._names[node] = steps[-1][0]
        return steps

    def write(self, node: Expression) -> str:
        """Return the code for one expression."""
        if node in self._names:
            return self._names[node]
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
        is_open = (
            isinstance(node, Apply) and node.operation in bracketed and node not in self._names
        )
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
