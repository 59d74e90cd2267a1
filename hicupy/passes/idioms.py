"""Integer idioms that the GPU has an instruction for, and that nvcc does not recognise."""

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Binary, Call, Cast, Expr, Intrinsic, Node, Step, StmtExpr
from hicupy.ir.traverse import contains
from hicupy.passes.context import Context

_SAD = "hicupy::add_distance"
_ZERO = build.const(0, ty.UINT)


def use_idioms(kernel: Kernel, context: Context) -> Kernel:
    if any(isinstance(node, Intrinsic) and node.name == "abs" for node in kernel.nodes()):
        return kernel.rewritten(_sum_of_distances)
    return kernel


def _sum_of_distances(node: Node) -> Node:
    """`sum + abs(a - b)` is one instruction instead of three. Calls stay out, to keep their order."""
    match node:
        case Intrinsic(name="abs", arguments=(Binary(ty.INT, "-", Expr(ty.INT) as a, b),)):
            if not contains(node, (Call, StmtExpr)):
                return _added((a, b), _ZERO, ty.INT)
        case Binary(ty.INT | ty.UINT as type, "+", left, right):
            for term, rest in (right, left), (left, right):
                if (ends := _ends(term)) and not contains(rest, (Call, StmtExpr)):
                    return _added(ends, rest, type)
        case Assign(ty.Int(size=size) as type, target, value, "+") if size <= 4 and type != ty.BOOL:
            if (ends := _ends(value)) and not contains(target, (Assign, Step, Call, StmtExpr)):
                return build.assign(target, _added(ends, target, type), node.span).expr
    return node


def _ends(term: Expr) -> tuple[Expr, ...]:
    """The `a` and `b` of a distance to which nothing is added yet."""
    match term:
        case Cast(ty.INT | ty.UINT, operand):
            return _ends(operand)
        case Intrinsic(name=name, arguments=(a, b, rest)) if name == _SAD and rest is _ZERO:
            return a, b
    return ()


def _added(ends: tuple[Expr, ...], rest: Expr, type: ty.Type) -> Expr:
    rest = rest if rest is _ZERO else build.cast(rest, ty.UINT)
    return build.cast(Intrinsic(ty.UINT, _SAD, (*ends, rest), span=ends[0].span), type)
