"""Looking through what C lets the user spell in several ways."""

from hicupy.ir.nodes import Binary, Block, Body, Cast, Expr

# The same comparison with its sides exchanged.
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def bare(expr: Expr) -> Expr:
    """Strip the conversions that C makes by itself."""
    while isinstance(expr, Cast) and expr.implicit:
        expr = expr.operand
    return expr


def unbraced(body: Body) -> Body:
    while len(body) == 1 and isinstance(body[0], Block) and not body[0].exit:
        body = body[0].body
    return body


def conjuncts(condition: Expr | None) -> list[Expr]:
    if isinstance(condition, Binary) and condition.op == "&&":
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition] if condition else []
