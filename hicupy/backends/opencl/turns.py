"""Let a processor run a kernel with one barrier, in one loop.

There a block's threads become loops from each barrier to the next, and PoCL 3 gets those wrong when barriers
are under conditions. So each barrier becomes a macro of templates/opencl/kernels.cl.j2. On a GPU it is a
barrier. On a processor the thread notes its place, goes to the one barrier at the end, and comes back.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier
from hicupy.ir.nodes import (
    Binary,
    Block,
    Body,
    Builtin,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Node,
    Return,
    Stmt,
    StmtExpr,
    Symbol,
    Target,
)
from hicupy.ir.traverse import contains, map_bodies, map_children, map_each, rewrite
from hicupy.passes.declarations import split_declaration


def _macro(text: str) -> Stmt:
    return Eval(Builtin(ty.VOID, text))


def in_turns(body: Body) -> Body:
    if not contains(body, Barrier):
        return body
    turns, end = _Turns(), Target("finished")
    body = turns.body(rewrite(body, lambda node: Jump(end) if isinstance(node, Return) else node))
    places = " ".join(f"HICUPY_AT({number})" for number in range(1, turns.count + 1))
    return (
        *map(Declare, turns.lasting),
        _macro(f"HICUPY_BEGIN({places})"),
        Block(body, end),
        _macro("HICUPY_END"),
    )


def _lifted(expr: Node, before: list[Stmt]) -> Node:
    """Nothing can jump into an expression, so its barriers go before it, unless they are conditional."""
    match expr:
        case _ if not contains(expr, Barrier):
            return expr
        case StmtExpr(body=body, result=result):
            before += body
            return _lifted(result, before) if result else build.cast(build.const(0), ty.VOID)
        case Choice(condition=first):
            return replace(expr, condition=_lifted(first, before))  # type: ignore[arg-type]
        case Binary(op="&&" | "||" | ",", left=first):
            return replace(expr, left=_lifted(first, before))  # type: ignore[arg-type]
    return map_children(expr, lambda child: _lifted(child, before))


def _with_plain_header(loop: Loop) -> Loop:
    """The test and the step move into the body."""
    test = (If(build.unary("!", loop.condition), (Jump(loop.exit),)),) if loop.condition else ()
    work = (Block(loop.body, loop.next), *((Eval(loop.step),) if loop.step else ()))
    body = (*test, *work) if loop.test_first else (*work, *test)
    return replace(loop, condition=None, step=None, body=body, next=Target("next"), test_first=True)


class _Turns:
    def __init__(self) -> None:
        self.count = 0
        # C keeps a variable's value only as long as the thread stays in its block.
        self.lasting: dict[Symbol, None] = {}

    def body(self, body: Body) -> Body:
        body = map_each(body, self._opened)
        last = max((n for n, statement in enumerate(body) if contains(statement, Barrier)), default=-1)
        return (*map_each(body[: last + 1], self._statement), *body[last + 1 :])

    def _opened(self, node: Stmt) -> Stmt | Body:
        if not contains(node, Barrier):
            return node
        if isinstance(node, Loop):
            if contains(node.init, Barrier):
                return Block((*node.init, replace(node, init=())))
            return (
                _with_plain_header(node)
                if contains(filter(None, (node.condition, node.step)), Barrier)
                else node
            )
        before: list[Stmt] = []
        node = map_children(node, lambda child: _lifted(child, before) if isinstance(child, Expr) else child)
        return (*map_each(before, self._opened), node)

    def _place(self, macro: str) -> Stmt:
        self.count += 1
        return _macro(f"HICUPY_{macro}({self.count})")

    def _statement(self, node: Stmt) -> Stmt | Body:
        match node:
            case Barrier():
                return replace(self._place("WAIT"), span=node.span)
            case Label():
                return node, self._place("ROUND")
            case Declare(symbol):
                self.lasting[symbol] = None
                return split_declaration(node)[1]
            case Loop(init=init) if contains(node, Barrier):
                body = (self._place("ROUND"), *self.body(node.body))
                return replace(node, init=map_each(init, self._statement), body=body)
        return map_bodies(node, self.body) if contains(node, Barrier) else node
