"""Spell out the operations that C++ lacks or does another way: _Bool, `void *`, complex, case ranges."""

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Body,
    Call,
    Case,
    Cast,
    Choice,
    Expr,
    If,
    Intrinsic,
    Loop,
    Member,
    Node,
    Step,
    StmtExpr,
    Switch,
    Unary,
)
from hicupy.ir.traverse import contains, find, rewrite, rewrite_statements
from hicupy.passes.context import Context


def keep_c_meaning(kernel: Kernel, context: Context) -> Kernel:
    updated = {node.type for node in kernel.nodes() if isinstance(node, (Step, Assign))}
    if updated & {ty.BOOL, ty.VOID_POINTER} or any(isinstance(type, ty.Complex) for type in kernel.types()):
        kernel = kernel.rewritten(_spell_update).rewritten(_spell_complex)
    return kernel.map_bodies(lambda body: rewrite_statements(body, _spell_ranges))


def _spell_ranges(node: Node) -> Node:
    """nvcc takes `case 3 ... 9` for `case 3` in device code, so each range is mapped to its first value."""
    if not isinstance(node, Switch):
        return node
    ranges = [(c.low, c.high) for c in find(node.body, Case) if c.low and c.high and c.low != c.high]
    if not ranges:
        return node
    selector = build.cast(node.selector, type := ty.promote(node.selector.type))
    for ends in ranges:
        selector = Intrinsic(type, "hicupy::case_range", (selector, *(build.cast(end, type) for end in ends)))

    def first_only(inner: Node) -> Node:
        return replace(inner, high=inner.low) if isinstance(inner, Case) else inner

    return replace(node, selector=selector, body=rewrite(node.body, first_only))


def _spell_update(node: Node) -> Node:
    """`x op= e` and `x++` as plain assignments, with `x` found once."""
    match node:
        case Step(type, target, op) if type in (ty.BOOL, ty.VOID_POINTER) or isinstance(type, ty.Complex):
            operator, value, after = op[0], build.lift(1), not node.prefix
        case Assign(type, target, value, op) if op and (
            type == ty.VOID_POINTER or _is_complex(target, value)
        ):
            operator, after = op, False
        case _:
            return node
    before: Body = ()
    if contains(target, (Assign, Step, Call, StmtExpr)):
        before, pointer = build.bind("updated", build.address(target), node.span)
        target = build.deref(pointer)
    saved, old = build.bind("previous", target, node.span) if after else ((), target)
    update = build.assign(target, build.binary(operator, old, value), node.span)
    if after:
        return StmtExpr(type, (*before, *saved, update), old, span=node.span)
    return StmtExpr(type, before, update.expr, span=node.span) if before else update.expr


def _is_complex(*values: Expr) -> bool:
    return any(isinstance(value.type, ty.Complex) for value in values)


def _truth(value: Expr) -> Expr:
    return Intrinsic(ty.BOOL, "hicupy::is_nonzero", (value,)) if _is_complex(value) else value


def _spell_complex(node: Node) -> Node:
    match node:
        case Cast(ty.Complex(part) as type, operand):
            return Intrinsic(type, f"hicupy::to_complex<{part.name}>", (operand,), span=node.span)
        case Cast(type, Expr(ty.Complex(part)) as operand) if type != ty.VOID:
            return build.cast(
                _truth(operand) if type == ty.BOOL else Member(part, operand, ty.Field("re", part, 0)), type
            )
        case Binary(_, "==" | "!=" as op, left, right) if _is_complex(left, right):
            same = Intrinsic(ty.INT, "hicupy::same_complex", (left, right), span=node.span)
            return same if op == "==" else build.unary("!", same)
        case Binary(_, "&&" | "||", left, right) if _is_complex(left, right):
            return replace(node, left=_truth(left), right=_truth(right))
        case Unary(_, "!", operand) if _is_complex(operand):
            return replace(node, operand=_truth(operand))
        case If(condition=condition) | Choice(condition=condition) | Loop(condition=Expr() as condition) if (
            _is_complex(condition)
        ):
            return replace(node, condition=_truth(condition))
    return node
