"""Trees in a model file: a list of nodes, in which each refers to earlier ones by position."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, Literal

from pspunn import limits
from pspunn.errors import suggestion
from pspunn.formula.operators import OPERATORS
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    nodes,
)
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Formula
from pspunn.modelfile.records import Count, Items, Record, require

_KINDS = {Sum: "sum", Product: "product", Power: "power"}


class TreesRecord(Record):
    """Trees that may share nodes. `outputs` has the position of each one's root."""

    nodes: Items[Items[str | int | float]]
    outputs: Items[Count]


class FormulaRecord(TreesRecord):
    """A `Formula`."""

    kind: Literal["formula"]

    @staticmethod
    def describe(formula: Formula) -> dict[str, Any]:
        """Return the fields for `formula`."""
        return {"kind": "formula", **describe_trees(formula.trees)}

    def build(self, encoding: Encoding, n_outputs: int) -> Formula:
        """Return the formula, which must have so many outputs."""
        require(len(self.outputs) == n_outputs, f"outputs must have {n_outputs} entries")
        return Formula(*build_trees(self, len(encoding.inputs)))


def describe_trees(trees: Sequence[Node]) -> dict[str, Any]:
    """Return the fields of a `TreesRecord`."""
    entries: list[list[Any]] = []
    places: dict[Hashable, int] = {}

    def key(node: Node) -> Hashable:
        return id(node) if children(node) else node

    for node in (node for node in nodes(*trees) if key(node) not in places):
        parts = [places[key(child)] for child in children(node)]
        match node:
            case Number(value):
                entries.append(["number", float(value)])
            case Constant(name, value):
                entries.append(["constant", name, float(value)])
            case Column(index):
                entries.append(["input", int(index)])
            case Call(name):
                entries.append(["call", name, *parts])
            case _:
                entries.append([_KINDS[type(node)], *parts])
        places[key(node)] = len(entries) - 1
    return {"nodes": entries, "outputs": [places[key(tree)] for tree in trees]}


def build_trees(record: TreesRecord, n_inputs: int) -> tuple[Node, ...]:
    """Return the trees of a record, or raise a ValueError."""
    limits.check_limit(len(record.nodes), limits.MAX_TREE_NODES, "nodes in a formula")
    built: list[Node] = []
    extents: dict[int, tuple[int, int]] = {}  # the depth, and the size with nothing shared
    values: dict[str, float] = {}
    for entry in record.nodes:
        node = _node(entry, built, n_inputs)
        below = [extents[id(child)] for child in children(node)]
        depth, size = 1 + max((d for d, _ in below), default=0), 1 + sum(s for _, s in below)
        limits.check_limit(depth, limits.MAX_TREE_DEPTH, "levels in a formula")
        limits.check_limit(size, limits.MAX_TREE_NODES, "nodes in a formula")
        if isinstance(node, Constant):
            is_alike = values.setdefault(node.name, node.value) == node.value
            require(is_alike, f"the constant {node.name!r} has two values")
        extents[id(node)] = depth, size
        built.append(node)
    require(all(root < len(built) for root in record.outputs), "an output is not among the nodes")
    return tuple(built[root] for root in record.outputs)


def _node(entry: list[Any], built: list[Node], n_inputs: int) -> Node:
    def earlier(places: list[Any]) -> tuple[Node, ...]:
        are_earlier = all(type(place) is int and 0 <= place < len(built) for place in places)
        require(are_earlier, f"node {len(built)} must refer to earlier nodes")
        return tuple(built[place] for place in places)

    match entry:
        case ["number", int() | float() as value] if abs(value) <= sys.float_info.max:
            return Number(float(value))
        case ["constant", str(name), int() | float() as value] if abs(value) <= sys.float_info.max:
            return Constant(name, float(value))
        case ["input", int(index)] if 0 <= index < n_inputs:
            return Column(index)
        case ["sum" | "product" as kind, *places] if len(places) > 1:
            return (Sum if kind == "sum" else Product)(earlier(places))
        case ["power", *places] if len(places) == 2:
            return Power(*earlier(places))
        case ["call", str(name), *places]:
            if name not in OPERATORS:
                raise ValueError(f"there is no function {name!r}. {suggestion(name, OPERATORS)}")
            if len(places) == OPERATORS[name].arity:
                return Call(name, earlier(places))
    raise ValueError(f"node {len(built)} is not valid: {entry[:5]}")
