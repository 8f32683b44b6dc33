"""Where each constant stands in a formula."""

from collections.abc import Sequence

from pspunn.formula.tree import Call, Constant, Node, Power, Product, Sum, columns_of, terms_of
from pspunn.model.formula import inside_limits
from pspunn.model.uncertainty import Place


def places_of(tree: Node, input_names: Sequence[str], within: str = "") -> dict[str, Place]:
    """Return the first place of each constant, by its name and in the order of reading."""
    places: dict[str, Place] = {}

    def names(*nodes: Node) -> str:
        return ", ".join(input_names[index] for index in columns_of(*nodes))

    def factor_name(node: Node) -> str:
        match inside_limits(node):
            case Sum():
                return f"bracket with {names(node)}"
            case Call(function) if function != "equals":
                return f"{function} of {names(node)}"
        return ""

    def visit(node: Node, place: Place) -> None:
        match node:
            case Constant(name):
                places.setdefault(name, place)
            case Product(factors):
                for factor in factors:
                    has_role = place.kind in ("exponent", "threshold") and not columns_of(node)
                    visit(
                        factor, place if has_role else place._replace(kind="coefficient", input="")
                    )
            case Power(base, exponent):
                is_ratio = type(base) is Constant and columns_of(exponent)
                visit(
                    base, place._replace(kind="ratio", input=names(exponent)) if is_ratio else place
                )
                visit(
                    exponent,
                    place._replace(kind="exponent", input=names(base), base=factor_name(base)),
                )
            case Sum(terms):
                is_argument = place.kind in ("phase", "threshold")
                inside = Place(place.term, "constant", "", factor_name(node))
                for term in terms:
                    visit(term, place if is_argument else inside)
            case Call(function, arguments):
                kinds = {"sin": "phase", "cos": "phase", "max": "threshold", "min": "threshold"}
                kind = kinds.get(function, "constant")
                tested = names(node) if kind == "threshold" else ""
                for argument in arguments:
                    visit(argument, Place(place.term, kind, tested, f"{function} of {names(node)}"))

    for number, term in enumerate(terms_of(inside_limits(tree)), 1):
        visit(term, Place(number, "constant", "", within))
    return places
