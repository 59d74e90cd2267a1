"""Separate the control around a region's partitioned loops from the statements that do its work.

Afterwards the control has no side effects and declares nothing with a value, so the launcher can take it
over, and each statement under it runs as a whole, on the host or on the device.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins
from hicupy.analysis.trips import count_trips, index_at, signed_step
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Binary,
    Block,
    Body,
    CompoundLiteral,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Node,
    Stmt,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.traverse import (
    bodies_of,
    contains,
    find,
    map_bodies,
    map_each,
    outer_cases,
    rewrite,
    targets_outside,
)
from hicupy.passes.declarations import split_declaration
from hicupy.passes.static_data import is_link_time_constant


class Control:
    """`variables` are those that the control declares, and `statics` the tables among them.

    `loops` has its loops as they were written, by their exits.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.origins = Origins(kernel)
        self.flow = kernel_flow(kernel, self.origins)
        self.jumps = Counter(jump.target for jump in find(kernel.body, Jump))
        self.variables: list[Symbol] = []
        self.statics: dict[Symbol, Declare] = {}
        self.loops: dict[Target, Loop] = {}
        self.body = self._sequence(kernel.body)

    def is_control(self, statement: Stmt) -> bool:
        if isinstance(statement, Partition):
            return False
        jumps = Counter(jump.target for jump in find(statement, Jump))
        return (
            isinstance(statement, Label)
            or contains(statement, Partition)
            or bool(targets_outside(statement))
            or any(jumps[label.target] < self.jumps[label.target] for label in find(statement, Label))
            or bool(outer_cases(statement))
        )

    def work(self, body: Body) -> Iterator[Stmt]:
        """The statements under the control."""
        for statement in body:
            if self.is_control(statement):
                for inner in bodies_of(statement):
                    yield from self.work(inner)
            elif not isinstance(statement, Declare):
                yield statement

    def _sequence(self, body: Body) -> Body:
        return map_each(body, self._statement)

    def _statement(self, node: Stmt) -> Body:
        if isinstance(node, Partition):
            return self._partition(node)
        if not self.is_control(node):
            return self._work(node)
        match node:
            case If(condition):
                before, condition = self._settled(condition, "condition")
                return (*before, map_bodies(replace(node, condition=condition), self._sequence))
            case Switch(selector):
                before, selector = self._settled(selector, "selector")
                return (*before, map_bodies(replace(node, selector=selector), self._sequence))
            case Loop():
                self.loops[node.exit] = node
                return (*self._sequence(node.init), self._loop(node))
            case Eval() | Declare():
                message = "this jump leaves a statement expression, past a partitioned loop"
                raise Refusal("unsupported", node.span, message, "make the jump a statement of its own")
        return (map_bodies(node, self._sequence),)

    def _work(self, node: Stmt) -> Body:
        if isinstance(node, Declare):
            symbol = node.symbol
            if symbol.storage == "static" and is_link_time_constant(symbol.value):
                self.statics[symbol] = node
                return ()
            self.variables.append(symbol)
            return (Declare(symbol, span=node.span), *map_each(split_declaration(node)[1], self._work))
        return (rewrite(node, self._literal) if isinstance(node, Eval) else node,)

    def _literal(self, node: Node) -> Node:
        """A compound literal lasts to the end of its block, which may be several launches away."""
        if not isinstance(node, CompoundLiteral):
            return node
        self.variables.append(node.symbol)
        place = build.address(build.var(node.symbol))
        filled = build.assign(build.var(node.symbol), node.value, node.span).expr
        return build.deref(Binary(place.type, ",", filled, place))

    def _settled(self, value: Expr, name: str) -> tuple[Body, Expr]:
        effects = self.origins.effects(value)
        if not (effects.writes or effects.impure or contains(value, Jump)):
            return (), value
        symbol = build.temporary(name, value.type)
        return self._statement(Declare(symbol, value, span=value.span)), build.var(symbol)

    def _loop(self, loop: Loop) -> Loop:
        span, test = loop.span, Body()
        if loop.condition:
            before, condition = self._settled(loop.condition, "condition")
            test = (*before, If(build.unary("!", condition), (Jump(loop.exit),), span=span))
        work = (Block(self._sequence(loop.body), loop.next, span=span),)
        step = self._statement(Eval(loop.step, span=span)) if loop.step else ()
        body = test + work + step if loop.test_first else work + test
        return Loop((), None, None, body, loop.exit, Target("next_iteration"), span=span)

    def _partition(self, loop: Partition) -> Body:
        assert isinstance(index := loop.index, Var) and isinstance(index.type, ty.Int)
        before, start = self._settled(loop.start, f"{index.symbol.name}_start")
        if loop.declares or not self.flow.is_read(self.flow.after(loop), index.symbol):
            return (*before, replace(loop, start=start))
        step = signed_step(loop.step, index.type, loop.comparison)
        last = index_at(start, step, count_trips(start, loop.comparison, loop.bound, step)[0])
        kept = build.temporary(f"{index.symbol.name}_end", index.type)
        before += self._work(Declare(kept, build.cast(last, index.type), span=loop.span))
        return (*before, replace(loop, start=start), build.assign(index, build.var(kept), loop.span))
