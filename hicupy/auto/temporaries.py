"""Write subscripts and conditions without their temporaries, so that the host can evaluate them."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import Origins, addressed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import with_values
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Call,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Label,
    Node,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Var,
)
from hicupy.ir.traverse import contains, map_bodies, node_count, rewrite, symbols

_LARGEST = 64  # nodes

Values = dict[Symbol, Expr]


def without_temporaries(kernel: Kernel) -> Kernel:
    """Unlike the analysis of accesses, this follows floating values, and those that an `if` may change."""
    if contains(kernel.body, (Label, Switch)):
        return kernel
    return replace(kernel, body=_Follower(kernel).sequence(kernel.body, {}))


class _Follower:
    def __init__(self, kernel: Kernel) -> None:
        self.origins = Origins(kernel)
        self.shared = addressed_in(kernel.nodes()) | self.origins.memory
        self.changing = self.origins.effects(kernel.body).writes & self.shared

    def sequence(self, body: Body, values: Values) -> Body:
        return tuple(self._statement(statement, values) for statement in body)

    def _statement(self, node: Stmt, values: Values) -> Stmt:
        match node:
            case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")) if (
                self._is_plain(value)
            ):
                changed, known = self._in_subscripts(node, values), self._known(value, values)
                self._forget(node, values)
                plain = isinstance(symbol.type, ty.Int | ty.Float) and symbol not in self.shared
                if known and plain and symbol not in symbols(known):
                    values[symbol] = known
                return changed
            case Block(body, None):
                return replace(node, body=self.sequence(body, values))
            case If(condition, then, otherwise) if self._is_plain(condition):
                test, arms = self._known(condition, values), (dict(values), dict(values))
                node = replace(node, condition=with_values(condition, values))
                node = replace(
                    node, then=self.sequence(then, arms[0]), otherwise=self.sequence(otherwise, arms[1])
                )
                self._forget(node, values)
                steady = test and self.origins.effects(node).writes.isdisjoint(symbols(test))
                for symbol in arms[0].keys() & arms[1].keys() - values.keys() if test and steady else ():
                    values[symbol] = build.choice(test, arms[0][symbol], arms[1][symbol])  # type: ignore[arg-type]
                return node
        self._forget(node, values)
        if isinstance(node, Eval | Declare):
            return self._in_subscripts(node, values)
        return map_bodies(node, lambda body: self.sequence(body, dict(values)))

    def _is_plain(self, value: Expr) -> bool:
        effects = self.origins.effects(value)
        return not (effects.writes or effects.impure or contains(value, StmtExpr))

    def _known(self, value: Expr, values: Values) -> Expr | None:
        value = with_values(value, values)
        steady = self.origins.effects(value).reads.isdisjoint(self.changing) and not contains(value, Call)
        return value if steady and node_count(value) <= _LARGEST else None

    def _forget(self, node: Stmt, values: Values) -> None:
        written = self.origins.effects(node).writes
        for symbol in [
            s for s, value in values.items() if s in written or not written.isdisjoint(symbols(value))
        ]:
            del values[symbol]

    def _in_subscripts(self, statement: Stmt, values: Values) -> Stmt:
        def change(node: Node) -> Node:
            return replace(node, index=with_values(node.index, values)) if isinstance(node, Index) else node

        return rewrite(statement, change) if values else statement
