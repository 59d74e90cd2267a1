"""Keep the threads that would only repeat another's work from running it, or warn that they do."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from hicupy.analysis.flow import Flow, search
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, Places
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Collective, Partition, Singular
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Block, Body, Call, Declare, Expr, If, Label, Node, Step, Stmt, Symbol, Var
from hicupy.ir.tiles import COLLECTIVE
from hicupy.ir.traverse import contains, find, map_children, map_each, symbols, walk
from hicupy.passes.context import Context, geometry_of
from hicupy.passes.declarations import split_declarations


def limit_repeats(kernel: Kernel, context: Context) -> Kernel:
    limiter = _Limiter(kernel, context)
    return replace(kernel, body=map_each(kernel.body, lambda node: limiter.visit(node, 0, frozenset())))


class _Limiter:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.report, self.geometry = kernel, context.report, geometry_of(kernel)
        self.origins = Origins(kernel)
        self.functions = {function.symbol: function for function in kernel.functions}
        self.wide = {d for d, size in enumerate(kernel.block) if build.constant(size) != 1}
        self.read = self.origins.effects(kernel.body).reads
        self.loaded: dict[Symbol, Expr] = {}
        # The private variables in which each thread has the result of its own iterations.
        self.own: Places = frozenset()

    @cached_property
    def flow(self) -> Flow:
        return kernel_flow(self.kernel, self.origins)

    def visit(self, node: Node, blocks_used: int, settled: frozenset[int]) -> Node | Body:
        """`settled` holds the thread dimensions along which no work is repeated."""
        if isinstance(node, Expr):
            self._warn(node, blocks_used, settled)
            return node
        if isinstance(node, Collective):
            return node
        if isinstance(node, Declare) and node.value:
            self._warn(node.value, blocks_used, settled)
            self.loaded[node.symbol] = node.value
            return node
        if isinstance(node, Singular):
            body = map_each(node.body, lambda inner: self.visit(inner, blocks_used, settled | self.wide))
            return self._alone(body, sorted(self.wide - settled), node)
        if not isinstance(node, Partition):
            return map_children(node, lambda child: self.visit(child, blocks_used, settled))
        assert node.schedule
        used = {loop.schedule.thread_dimension for loop in find(node, Partition) if loop.schedule}
        idle = sorted(self.wide - settled - used) if self._is_self_contained(node) else []
        settled = settled.union(idle, self.wide & {node.schedule.thread_dimension})
        body = map_each(
            node.body, lambda inner: self.visit(inner, blocks_used + bool(node.over_block), settled)
        )
        return self._alone((replace(node, body=body),), idle, node)

    def _alone(self, body: Body, dimensions: list[int], node: Stmt) -> Body:
        """A `singular` region is no scope, so its declarations stay outside the test."""
        if not dimensions and not contains(body, Label):
            return body
        declarations, inside = split_declarations(body)
        if not dimensions:  # its gotos must not come to stand beside a barrier
            return (*declarations, Block(inside, span=node.span))
        return (*declarations, If(self.geometry.is_first(dimensions), inside, span=node.span))

    def _is_self_contained(self, loop: Partition) -> bool:
        if contains(loop, (Singular, *COLLECTIVE)):
            return False
        effects = self.origins.effects(loop)
        if not effects.impure and effects.writes & self.origins.memory & (self.read - effects.reads):
            # No barrier need follow a plain store that each thread makes for itself.
            if effects.writes.isdisjoint(effects.reads & self.origins.global_memory):
                return False
        # A reduction's accumulators are right whichever of the repeating threads run.
        written = effects.writes - self.origins.memory - set(symbols(loop.index))
        private = {symbol for symbol in written if not symbol.generated and symbol.storage != "shared"}
        return not any(self._is_read_after(loop, symbol) for symbol in private - _declared(loop))

    def _is_read_after(self, loop: Partition, symbol: Symbol) -> bool:
        if symbol not in self.kernel.privates or not isinstance(symbol.type, ty.Array):
            return self.flow.is_read(self.flow.after(loop), symbol)
        # Such an array is private because each iteration fills it first.
        later = search([self.flow.after(loop)], lambda point: False)
        return any(point.reads(symbol, ()) and not point.loop for point in later)

    def _warn(self, expr: Expr, blocks_used: int, settled: frozenset[int]) -> None:
        other_blocks = any(build.constant(size) != 1 for size in self.kernel.grid[blocks_used:])
        other_threads = not self.wide <= settled
        effects = self.origins.effects(expr)
        if not other_threads and not other_blocks:
            self.own |= effects.writes - self.origins.memory
        elif self.own.isdisjoint(effects.reads):
            self.own -= effects.writes
        for node in walk(expr):
            if atomics.is_atomic(node) and not self.own.isdisjoint(symbols(node.arguments[1:])):
                continue
            updated = self._updated(node, set())
            repeated = updated & (self.origins.memory if other_threads else self.origins.global_memory)
            if repeated and (other_threads or other_blocks):
                name = min(place.name for place in repeated)
                message = f"several {'threads' if other_threads else 'blocks'} repeat this update of '{name}'"
                hint = (
                    "put it in a 'singular' region"
                    if other_threads
                    else "put it in a loop with 'over_tblock', or use one block"
                )
                self.report.warning("repeated-update", node.span, message, hint)

    def _updated(self, node: Node, entered: set[Symbol]) -> Places:
        """The places that a node reads, changes and writes back."""
        if isinstance(node, Call) and node.callee not in entered:
            entered.add(node.callee)
            inner = (self._updated(part, entered) for part in walk(self.functions[node.callee].body))
            return frozenset().union(*inner)
        if atomics.is_atomic(node) and not node.name.startswith(atomics.MERGE):
            return self.origins.pointees(node.arguments[0])
        if isinstance(node, Step) or (isinstance(node, Assign) and node.op):
            return self.origins.places(node.target)
        if isinstance(node, Assign):
            if isinstance(node.target, Var) and node.target.symbol not in self.origins.memory:
                self.loaded[node.target.symbol] = node.value
                return frozenset()
            sources = [
                node.value,
                *(self.loaded[symbol] for symbol in symbols(node.value) if symbol in self.loaded),
            ]
            if any(type(part) is type(node.target) and part == node.target for part in walk(sources)):
                return self.origins.places(node.target)
        return frozenset()


def _declared(loop: Partition) -> set[Symbol]:
    return {node.symbol for node in find(loop.body, Declare)}
