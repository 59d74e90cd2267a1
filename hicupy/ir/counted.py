"""A `for` loop as an index, a start, a bound and a step."""

from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Assign, Binary, Body, Cast, Declare, Eval, Expr, Loop, Step, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import symbols

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_FORM = "write it as 'for (i = start; i < bound; i += step)'"


@frozen
class Counted:
    """`bound` has the type of the comparison. `before` is the rest of the loop's initialisation."""

    index: Var
    start: Expr
    comparison: str
    bound: Expr
    step: Expr
    declares: bool
    before: Body


def count_loop(loop: Loop) -> Counted:
    index, step = stepping(loop)
    comparison, bound = bounding(loop.condition, index, loop)
    match loop.init:
        case (Declare(index.symbol, Expr() as start),):
            return Counted(index, start, comparison, bound, step, True, ())
        case (Eval(Assign(_, target, start, "")),) if target == index:
            return Counted(index, start, comparison, bound, step, False, ())
    saved, start = build.bind(f"{index.symbol.name}_start", index, loop.span)
    return Counted(index, start, comparison, bound, step, False, loop.init + saved)


def stepping(loop: Loop) -> tuple[Var, Expr]:
    """The index, and what each iteration adds to it."""
    match loop.step:
        case Step(ty.Int(), Var() as index, op):
            return index, build.const(1 if op == "++" else -1)
        case Assign(ty.Int(), Var() as index, value, "" | "+" | "-" as op) if isinstance(value.type, ty.Int):
            value = value.operand if not op and isinstance(value, Cast) else value
            change = Poly.of(value) * (-1 if op == "-" else 1) - (0 if op else Poly.of(index))
            if isinstance(value.type, ty.Int) and index.symbol not in symbols(change.atoms):
                return index, change.expr()
    message = "a partitioned loop adds a fixed step to one integer index, and nothing else"
    raise Refusal("loop-form", loop.span, message, _FORM)


def bounding(condition: Expr | None, index: Var, loop: Loop) -> tuple[str, Expr]:
    if isinstance(condition, Binary) and condition.op in _MIRRORED:
        sides = (
            (condition.left, condition.op, condition.right),
            (condition.right, _MIRRORED[condition.op], condition.left),
        )
        for side, comparison, bound in sides:
            if index.symbol in symbols(bound):
                continue
            if (side.operand if isinstance(side, Cast) and side.implicit else side) == index:
                if isinstance(bound.type, ty.Int):
                    return comparison, bound
                if isinstance(bound.type, ty.Float) and comparison != "!=":
                    return comparison, bound
            offset = Poly.of(side) - Poly.of(index)
            if (
                isinstance(side.type, ty.Int)
                and side.type.signed
                and index.symbol not in symbols(offset.atoms)
            ):
                return comparison, build.sub(bound, offset.expr(side.type))
    message = f"a partitioned loop compares '{index.symbol.name}' with one bound by <, <=, >, >= or !="
    raise Refusal("loop-form", loop.span, message, _FORM)
