"""Who calls whom."""

from collections.abc import Callable, Iterable

from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Call, Node, Symbol, Var
from hicupy.ir.program import Function, Program
from hicupy.ir.traverse import find, walk

Lookup = Callable[[Symbol], Function | None]


def reachable(tree: Iterable[Node], lookup: Lookup) -> list[Function]:
    """The functions that a tree calls, directly or not."""
    found: dict[Symbol, Function | None] = {}
    pending = [tree]
    while pending:
        for call in find(pending.pop(), Call):
            if call.callee not in found:
                function = found[call.callee] = lookup(call.callee)
                pending += [function.body] if function else []
    return [function for function in found.values() if function]


def callers_closure(functions: Iterable[Function], holds: Callable[[Node], bool]) -> set[Symbol]:
    """The functions with a node that `holds`, and all that call them."""
    callers: dict[Symbol, set[Symbol]] = {}
    found: set[Symbol] = set()
    for function in functions:
        for node in walk(function.body):
            if holds(node):
                found.add(function.symbol)
            if isinstance(node, Call):
                callers.setdefault(node.callee, set()).add(function.symbol)
    pending = list(found)
    while pending:
        more = callers.get(pending.pop(), set()) - found
        found |= more
        pending += more
    return found


def function_address(node: Node) -> Symbol | None:
    if (
        isinstance(node, AddressOf)
        and isinstance(node.operand, Var)
        and isinstance(node.operand.type, ty.Signature)
    ):
        return node.operand.symbol
    return None


def address_taken(program: Program) -> list[Symbol]:
    """The functions that a pointer may lead to."""
    trees = program.trees()
    trees += [
        value for node in walk(trees) if (value := getattr(getattr(node, "symbol", None), "value", None))
    ]
    named = (node.symbol for node in find(trees, Var) if isinstance(node.type, ty.Signature))
    return list(dict.fromkeys(named))
