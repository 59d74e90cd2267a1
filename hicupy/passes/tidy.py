"""Remove the scaffolding that turned out to be needless, and mend what C allows and C++ does not."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Call,
    Case,
    CompoundLiteral,
    Declare,
    If,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.traverse import contains, find, map_bodies, rewrite, walk
from hicupy.passes.context import Context
from hicupy.passes.declarations import split_declaration


def drop_unused(kernel: Kernel, context: Context) -> Kernel:
    def clean(body: Body) -> Body:
        uses = Counter(node.symbol for node in find(body, Var))
        dead: set[Symbol] = set()
        for node in reversed(list(find(body, Declare))):
            ours = node.symbol.generated or node.symbol in kernel.privates or node.value is None
            # A hidden array length is used by types, which no walk sees.
            if ours and not uses[node.symbol] and not node.symbol.host_text and not _has_effect(node):
                dead.add(node.symbol)
                uses.subtract(use.symbol for use in find(node, Var))
        return rewrite(body, lambda node: () if isinstance(node, Declare) and node.symbol in dead else node)

    return kernel.map_bodies(clean)


def _has_effect(node: Node) -> bool:
    return any(
        isinstance(n, Assign | Step | Call | StmtExpr) or (isinstance(n, Intrinsic) and not n.pure)
        for n in walk(node)
    )


def simplify_blocks(kernel: Kernel, context: Context) -> Kernel:
    def clean(body: Body) -> Body:
        body = rewrite(body, _drop_last_jump)
        wanted = {jump.target for jump in find(body, Jump)}
        return _opened(rewrite(body, lambda node: _merge(node, wanted)))

    return kernel.map_bodies(clean)


def _drop_last_jump(node: Node) -> Node:
    return (
        replace(node, body=_without_jump(node.body, node.exit))
        if isinstance(node, Block) and node.exit
        else node
    )


def _without_jump(body: Body, target: Target) -> Body:
    """A jump to the end of a block, at the end of that block, does nothing."""
    match body[-1] if body else None:
        case Jump(last) if last is target:
            return body[:-1]
        case If(_, then, otherwise) as test:
            return (
                *body[:-1],
                replace(test, then=_without_jump(then, target), otherwise=_without_jump(otherwise, target)),
            )
        case Block(inner) as block:
            return (*body[:-1], replace(block, body=_without_jump(inner, target)))
    return body


def _opened(body: Body) -> Body:
    """The last block of a body needs no braces of its own."""
    last = body[-1] if body else None
    return (*body[:-1], *last.body) if isinstance(last, Block) and not last.exit else body


def _merge(node: Node, wanted: set[Target]) -> Node | Body:
    match node:
        case Block(body, exit):
            exit = exit if exit in wanted else None
            scoped = exit or any(isinstance(statement, Declare) for statement in body)
            return replace(node, body=_opened(body), exit=exit) if scoped else body
        case If(_, then, otherwise):
            return replace(node, then=_opened(then), otherwise=_opened(otherwise))
        case Loop(body=body) | Switch(body=body):
            return replace(node, body=_opened(body))
    return node


def legalise(kernel: Kernel, context: Context) -> Kernel:
    def mend(body: Body) -> Body:
        literals = tuple(Declare(literal.symbol) for literal in find(body, CompoundLiteral))
        literals = tuple(dict.fromkeys(literals))
        return literals + (_split_before_labels(body) if contains(body, (Label, Case)) else body)

    return kernel.map_bodies(mend)


def _split_before_labels(body: Body) -> Body:
    """C++ lets no jump pass an initialiser."""
    last = max((n for n, statement in enumerate(body) if contains(statement, (Label, Case))), default=-1)
    result: list[Stmt] = []
    for position, statement in enumerate(body):
        statement = _split_inside(statement)
        declaration, rest = (
            split_declaration(statement, zeroed=False) if position < last else (None, (statement,))
        )
        result += [*filter(None, [declaration]), *rest]
    return tuple(result)


def _split_inside(node: Stmt) -> Stmt:
    if isinstance(node, Loop) and node.init and contains(node.body, (Label, Case)):
        return Block(_split_before_labels((*node.init, replace(node, init=()))), span=node.span)
    return map_bodies(node, _split_before_labels)
