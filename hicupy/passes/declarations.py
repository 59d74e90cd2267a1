"""Separate a declaration from its initialiser."""

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Body, Declare, Stmt


def split_declaration(node: Stmt, zeroed: bool = True) -> tuple[Declare | None, Body]:
    """What a statement declares, and what it does.

    With `zeroed`, an integer has a value even in the threads that skip the assignment.
    """
    if not isinstance(node, Declare):
        return None, (node,)
    if node.value is None:
        return node, ()
    symbol = node.symbol
    symbol.const = False
    zero = build.convert(build.const(0), symbol.type) if zeroed and isinstance(symbol.type, ty.Int) else None
    return Declare(symbol, zero, span=node.span), (build.assign(build.var(symbol), node.value, node.span),)


def split_declarations(body: Body) -> tuple[Body, Body]:
    """All that a body declares, and all that it does."""
    parts = [split_declaration(statement) for statement in body]
    declarations = tuple(declaration for declaration, _ in parts if declaration)
    return declarations, tuple(statement for _, statements in parts for statement in statements)
