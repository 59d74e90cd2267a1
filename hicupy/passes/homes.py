"""Decide where a region's own variables live between its launches.

The launcher keeps the integers and pointers that it can compute. The others live in the *frame*, in
device memory. A stage that needs neither the old value nor the new one has a variable to itself.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from hicupy.analysis.flow import Point, search
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, addressed_in, free_variables
from hicupy.analysis.scratch import Scratch, as_scratch
from hicupy.diagnostics import Report
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.atomics import is_atomic
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Eval, Expr, Stmt, Symbol
from hicupy.ir.sequential import opened, outermost_only
from hicupy.ir.traverse import symbols, walk
from hicupy.passes.on_host import OnHost


def _holders(kernel: Kernel, origins: Origins, variables: Iterable[Symbol]) -> list[Symbol]:
    return [*variables, *(capture.symbol for capture in kernel.captures), *origins.behind.values()]


def pointed_to(kernel: Kernel, origins: Origins, variables: list[Symbol]) -> set[Symbol]:
    """What a pointer that outlasts a launch may lead to. It must stay at one address."""
    holders = _holders(kernel, origins, variables)
    return {place for symbol in holders for place in origins.pointees(build.var(symbol))}


class Homes:
    def __init__(self, kernel: Kernel, variables: list[Symbol], work: list[Stmt], report: Report) -> None:
        self.kernel, self.variables, self.work, self.report = kernel, set(variables), work, report
        self.origins = Origins(kernel)
        self.flow = kernel_flow(kernel, self.origins)
        self.addressed = addressed_in(kernel.nodes())
        self.pinned = pointed_to(kernel, self.origins, variables)
        # The flow graph does not see the lengths in types.
        self.lengths = {s for node in kernel.nodes() if isinstance(node, Expr) for s in _lengths(node.type)}
        self._scratch: dict[tuple[int, Symbol], Scratch | None] = {}
        self._private = {
            id(loop): {s for s in self._written(loop) if self._is_private(loop, s)}
            for loop in work
            if isinstance(loop, Partition)
        }
        self.host = self._on_host([s for s in variables if s not in self.addressed and _can_be_on_host(s)])

    def _written(self, statement: Stmt) -> frozenset[Symbol]:
        return self.origins.effects(statement).writes & self.variables

    def is_read_before(self, statement: Stmt, symbol: Symbol) -> bool:
        """Whether the value that the variable has when the statement starts can matter."""
        written = any(symbol in self._written(other) for other in self.work if other is not statement)
        return written and self.flow.is_read(self.flow.before(statement), symbol)

    def outlives(self, statement: Stmt, symbol: Symbol) -> bool:
        lasting = symbol in self.pinned or symbol in self.lengths
        return lasting or self.flow.is_read(self.flow.after(statement), symbol)

    def own(self, statements: list[Stmt]) -> set[Symbol]:
        """The variables that a stage keeps to itself."""
        if statements and isinstance(statements[0], Partition):
            return self._private[id(statements[0])]
        return {
            symbol
            for statement in statements
            for symbol in self._written(statement)
            if symbol in self.host.variables or not self.outlives(statements[-1], symbol)
            if not isinstance(symbol.type, ty.Array)
        }

    def _on_host(self, candidates: list[Symbol]) -> OnHost:
        while True:
            host = OnHost(self.kernel.captures, candidates)
            lost = {
                symbol
                for statement in self.work
                if host.statement(statement) is None
                for symbol in self._written(statement) & host.variables.keys()
                if symbol not in self._private.get(id(statement), ())
                if isinstance(statement, Partition) or self.outlives(statement, symbol)
            }
            if not lost:
                return host
            candidates = [symbol for symbol in candidates if symbol not in lost]

    def _as_scratch(self, loop: Partition, symbol: Symbol) -> Scratch | None:
        if (key := (id(loop), symbol)) not in self._scratch:
            alone = replace(self.kernel, body=outermost_only((loop,)))
            whole = symbol not in self.addressed and not isinstance(symbol.type, ty.Array | ty.Record)
            self._scratch[key] = None if whole else as_scratch(symbol, alone, self.origins)
        return self._scratch[key]

    def _is_private(self, loop: Partition, symbol: Symbol) -> bool:
        if symbol is build.root(loop.index):
            return self._can_be_private(loop, symbol)
        if symbol in self._combined(loop):
            return False
        scratch = self._as_scratch(loop, symbol)
        if symbol not in free_variables(replace(self.kernel, body=(loop,))):
            if scratch and scratch.certain:
                self._can_be_private(loop, symbol)
            return False
        later = search([self.flow.after(loop)], partial(Point.sets, symbol=symbol, path=()))
        read = next(
            (
                p.node
                for p in later
                if p.reads(symbol, ()) and not (p.loop and self._sets_anew(p, p.loop, symbol))
            ),
            None,
        )
        if read is None:
            if scratch:
                return self._can_be_private(loop, symbol)
            return not (isinstance(symbol.type, ty.Array) or symbol in self.pinned)
        if scratch.certain if scratch else self._is_overwritten(loop, symbol):
            assert (index := build.root(loop.index))
            message = (
                f"all iterations over '{index.name}' write '{symbol.name}', read on line {read.span.line}"
            )
            hint = "name it in a 'reduction', make the update 'atomic', or use another variable in the loop"
            self.report.error("shared-variable", loop.span, message, hint)
        return False

    def _sets_anew(self, read: Point, loop: Partition, symbol: Symbol) -> bool:
        """Whether a read in a later loop is of what its own iteration wrote."""
        if isinstance(read.node, Call):
            callee = next(f for f in self.kernel.functions if f.symbol is read.node.callee)
            flow = kernel_flow(replace(self.kernel, body=callee.body), self.origins)
            if not flow.is_read(flow.entry, symbol):
                return True
        return bool(self._as_scratch(loop, symbol))

    def _can_be_private(self, loop: Partition, symbol: Symbol) -> bool:
        """Not if a pointer that was set before the loop leads to it."""
        leading = (s for s in _holders(self.kernel, self.origins, self.variables) if s is not symbol)
        shared = symbol in self.pinned and any(
            symbol in self.origins.pointees(build.var(s)) and self.flow.is_read(self.flow.before(loop), s)
            for s in leading
        )
        if shared:
            message = f"each iteration needs its own '{symbol.name}', but all share a pointer to it"
            self.report.error("shared-variable", loop.span, message, "set the pointer inside the loop")
        return not shared

    def _combined(self, loop: Partition) -> set[Symbol]:
        """What all iterations update together."""
        found = {place for r in loop.reductions for place in self.origins.covered(r.section)}
        for call in filter(is_atomic, walk(loop)):
            found |= self.origins.pointees(call.arguments[0])
        return found

    def _is_overwritten(self, loop: Partition, symbol: Symbol) -> bool:
        """One iteration may well set a flag that no other reads."""
        if isinstance(symbol.type, ty.Array | ty.Record):
            return False
        always = any(
            isinstance(s, Eval) and isinstance(s.expr, Assign) and build.root(s.expr.target) is symbol
            for s in opened(loop.body)
        )
        return always or symbol in self.origins.effects(loop.body).reads


def _lengths(type: ty.Type) -> list[Symbol]:
    lengths = ty.lengths_of(type.target if isinstance(type, ty.Pointer) else type)
    return list(symbols(length for length in lengths if isinstance(length, Expr)))


def _can_be_on_host(symbol: Symbol) -> bool:
    return not symbol.volatile and (isinstance(symbol.type, ty.Int) or ty.is_data_pointer(symbol.type))
