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
from hicupy.ir.traverse import contains, find, map_bodies, map_each, rewrite, rewrite_statements, walk
from hicupy.passes.context import Context
from hicupy.passes.declarations import split_declaration


def drop_unused(kernel: Kernel, context: Context) -> Kernel:
    in_callees = [use for f in kernel.functions for use in find(f.body, Var) if use.symbol in kernel.privates]

    def clean(body: Body) -> Body:
        uses = Counter(node.symbol for node in (*find(body, Var), *in_callees))
        dead: set[Symbol] = set()
        for node in reversed(list(find(body, Declare))):
            ours = node.symbol.generated or node.symbol in kernel.privates or node.value is None
            # A hidden array length is used by types, which no walk sees.
            if ours and not uses[node.symbol] and not node.symbol.host_text and not _has_effect(node):
                dead.add(node.symbol)
                uses.subtract(use.symbol for use in find(node, Var))
        return rewrite_statements(body, lambda n: () if isinstance(n, Declare) and n.symbol in dead else n)

    return kernel.map_bodies(clean)


def _has_effect(node: Node) -> bool:
    return any(
        isinstance(n, Assign | Step | Call | StmtExpr) or (isinstance(n, Intrinsic) and not n.pure)
        for n in walk(node)
    )


def simplify_blocks(kernel: Kernel, context: Context) -> Kernel:
    def clean(body: Body) -> Body:
        body = rewrite_statements(body, _drop_last_jump)
        wanted = {jump.target for jump in find(body, Jump)}
        return _opened(rewrite_statements(body, lambda node: _merge(node, wanted)))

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
        literals = dict.fromkeys(literal.symbol for literal in find(body, CompoundLiteral))
        return (*map(Declare, literals), *_Splitter().everywhere(body))

    return kernel.map_bodies(mend)


class _Splitter:
    """C++ lets no jump pass an initialiser, so those before a label become assignments."""

    def __init__(self) -> None:
        self.labels = 0  # how many have been passed

    def everywhere(self, body: Body) -> Body:
        return self._body(rewrite(body, self._in_expression)) if contains(body, (Label, Case)) else body

    def _in_expression(self, node: Node) -> Node:
        return replace(node, body=self._body(node.body)) if isinstance(node, StmtExpr) else node

    def _body(self, body: Body) -> Body:
        result: list[Stmt] = []
        settled = 0
        for statement in body:
            before = self.labels
            statement = self._statement(statement)
            if self.labels > before:
                result[settled:] = map_each(result[settled:], _split)
                settled = len(result)
            result.append(statement)
        return tuple(result)

    def _statement(self, node: Stmt) -> Stmt:
        before = self.labels
        self.labels += isinstance(node, Label | Case)
        node = map_bodies(node, self._body)
        if isinstance(node, Loop) and node.init and self.labels > before:
            return Block((*map_each(node.init, _split), replace(node, init=())), span=node.span)
        return node


def _split(statement: Stmt) -> Body:
    declaration, rest = split_declaration(statement, zeroed=False)
    return (*filter(None, [declaration]), *rest)
