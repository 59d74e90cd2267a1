"""Fold the integer constants that a substitution has exposed."""

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Cast, Choice, Const, Node, Unary
from hicupy.ir.traverse import Tree, rewrite


def refold(node: Node) -> Node:
    """Fold one node whose operands are already folded."""
    match node:
        case Binary(ty.Int(), "&&", Const(value=0)):
            return build.const(0)
        case Binary(ty.Int(), "||", Const(value=value)) if value:
            return build.const(1)
        case Binary(ty.Int(), op, Const(ty.Int()) as left, Const(ty.Int()) as right) if op != ",":
            return build.binary(op, left, right)
        case Unary(ty.Int(), op, Const() as operand):
            return build.unary(op, operand)
        case Cast(ty.Int() as type, Const() as operand):
            return build.cast(operand, type)
        case Choice(_, Const() as condition, then, otherwise):
            return build.choice(condition, then, otherwise)
    return node


def fold(tree: Tree) -> Tree:
    return rewrite(tree, refold)
