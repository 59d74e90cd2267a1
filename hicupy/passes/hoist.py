"""Turn inlined calls from parts of an expression into statements before it."""

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import KERNEL_SIDE
from hicupy.ir.nodes import (
    Binary,
    Block,
    Body,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Loop,
    Stmt,
    StmtExpr,
    Target,
    Var,
)
from hicupy.ir.traverse import contains, map_children, walk

_NOTHING = Cast(ty.VOID, build.const(0))


def hoist(statement: Stmt) -> Body:
    """Only what is sure to be evaluated moves, unless it holds directives: then it gets an `if`."""
    if isinstance(statement, Loop):
        return (_unheaded(statement),)
    before: list[Stmt] = []
    span = statement.span

    def branch(condition: Expr, type: ty.Type, then: Expr, otherwise: Expr) -> Expr:
        if type == ty.VOID:
            before.append(
                If(lift(condition), *(hoist(Eval(arm, span=span)) for arm in (then, otherwise)), span=span)
            )
            return _NOTHING
        result = build.var(build.temporary("result", type, const=False))
        arms = (hoist(build.assign(result, arm, span)) for arm in (then, otherwise))
        before.extend([Declare(result.symbol, span=span), If(lift(condition), *arms, span=span)])
        return result

    def lift(node: Expr) -> Expr:
        match node:
            case StmtExpr(_, (*_, Block()) as body, Var() | None as result):
                before.extend(body)
                return result or _NOTHING
            case Binary(op=",", left=left, right=right) if contains(right, KERNEL_SIDE):
                before.extend(hoist(Eval(left, span=span)))
                return lift(right)
            case Binary(op="&&" | "||" as op, left=left, right=right) if contains(right, KERNEL_SIDE):
                arms = (build.cast(right, ty.BOOL), build.const(op == "||"))
                return branch(left, ty.INT, *(arms if op == "&&" else arms[::-1]))
            case Binary(op="&&" | "||" | ",", left=left):
                return replace(node, left=lift(left))
            case Choice(type, condition, then, otherwise) if contains([then, otherwise], KERNEL_SIDE):
                return branch(condition, type, then, otherwise)
            case Choice(condition=condition):
                return replace(node, condition=lift(condition))
        return node if isinstance(node, StmtExpr) else map_children(node, lift)

    if not any(
        isinstance(node, StmtExpr)
        for node in walk(statement, lambda n: isinstance(n, Stmt) and n is not statement)
    ):
        return (statement,)
    lifted = map_children(statement, lambda child: lift(child) if isinstance(child, Expr) else child)
    idle = isinstance(lifted, Eval) and all(
        isinstance(node, Const | Var | Cast) for node in walk(lifted.expr)
    )
    return (*before, *([] if idle else [lifted]))


def _unheaded(loop: Loop) -> Loop:
    """A test or step that holds directives moves into the body."""
    if not contains(filter(None, (loop.condition, loop.step)), KERNEL_SIDE):
        return loop
    span = loop.span
    test = (
        hoist(If(build.unary("!", loop.condition), (Jump(loop.exit),), span=span)) if loop.condition else ()
    )
    work = (Block(loop.body, loop.next, span=span), *(hoist(Eval(loop.step, span=span)) if loop.step else ()))
    body = test + work if loop.test_first else work + test
    return Loop(loop.init, None, None, body, loop.exit, Target("next_iteration"), span=span)
