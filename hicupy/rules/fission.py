"""Give each inner partitioned loop a launch of its own, where threads must lie along the outer loops.

A block that shared them would read across the grain, and a thread for each outer iteration leaves the device
idle. Each part alone is a plain nest or one reduction. Variables pass between the parts in workspaces.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import declared_in, exposed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.launcher import Given, buffer, spelt_out
from hicupy.ir.nodes import Body, Declare, Expr, Label, Stmt, Symbol
from hicupy.ir.traverse import contains, find, symbols
from hicupy.rules.inner import inner_loops, is_quiet, longest_of, suit_threads
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import at_least, copy_of, listed, per_processor
from hicupy.rules.nest import Nest

_SLOTS = range(2, 8)  # of the workspaces
_SHORTEST = 64  # iterations; shorter loops find their data in the cache the second time
_ENOUGH = 1024  # outer iterations for each multiprocessor, which need no more threads


def distributed(stage: Kernel, journal: Journal) -> tuple[list[Kernel], Expr] | None:
    """The parts, and the condition under which the launcher should start them. Raises `Inapplicable`."""
    if len(list(find(stage.body, Partition))) < 3 or contains(stage.body, Label):
        return None
    nest = Nest(stage, apart=False)
    if sum(isinstance(s, Partition) for s in nest.body) < 2 or nest.reductions or nest.shares_variables:
        return None
    loops = inner_loops(nest)
    if suit_threads(nest, loops) or not (longest := longest_of(loops)):
        return None
    if any(build.constant(axis.step) not in (1, -1) or axis.wraps for axis in nest.axes):
        raise Inapplicable("the outer loops do not count in ones")
    splitter = _Splitter(nest)
    tests = [build.binary("<", nest.total, per_processor(_ENOUGH))]
    if journal.allows("fill-device", nest.span):
        tests.append(at_least(longest, _SHORTEST))
    if 0 in map(build.constant, tests) or not journal.allows("fission", nest.span):
        return None
    text = f"it becomes {len(splitter.runs)} nests"
    if splitter.homes:
        text += f", which pass on {listed(symbol.name for symbol in splitter.homes)} in device memory"
    journal.applied("fission", nest.span, text)
    return splitter.parts(), spelt_out(build.conjunction(tests))


class _Splitter:
    def __init__(self, nest: Nest) -> None:
        self.nest, self.origins = nest, nest.origins
        self.flow = kernel_flow(replace(nest.stage, body=nest.body), nest.origins)
        self.exposed = exposed_in(nest.stage)
        self.repeated = self._repeated()
        body = [s for s in nest.body if not any(s is other for other in self.repeated)]
        self.variables = [s.symbol for s in body if isinstance(s, Declare)]
        self.runs = _runs(nest, [s for s in body if not isinstance(s, Declare) or s.value])
        if stuck := [s for s in self.variables if s in self.exposed or s.storage == "static"]:
            raise Inapplicable(f"'{stuck[0].name}' must stay at one address")
        self.passed = [self._passed(number) for number in range(len(self.runs))]
        kept = list(dict.fromkeys(symbol for passed in self.passed for symbol in passed))
        if len(kept) > len(_SLOTS) or not all(isinstance(s.type, ty.Int | ty.Float) for s in kept):
            raise Inapplicable(
                f"{listed(s.name for s in kept)} would have to last from one launch to the next"
            )
        self.homes = {symbol: self._home(symbol, slot) for symbol, slot in zip(kept, _SLOTS, strict=False)}

    def _repeated(self) -> list[Declare]:
        """Every part works out for itself what follows from the indices, such as a column's address."""
        nest, found = self.nest, list[Declare]()
        known = {*(c.symbol for c in nest.stage.captures), *(axis.symbol for axis in nest.axes)}
        for node in nest.body:
            if not isinstance(node, Declare) or not node.value or node.symbol in self.exposed:
                continue
            value, others = self.origins.effects(node.value), (s for s in nest.body if s is not node)
            if (
                value.reads <= known - self.origins.memory
                and symbols(node.value).keys() <= known
                and not (value.writes or value.impure or node.symbol in self.origins.effects(others).writes)
            ):
                found.append(node)
                known.add(node.symbol)
        return found

    def _passed(self, number: int) -> list[Symbol]:
        """The variables whose values go into a run."""
        written = self.origins.effects(s for run in self.runs[:number] for s in run).writes
        start = self.flow.before(self.runs[number][0])
        return [s for s in self.variables if s in written and self.flow.is_read(start, s)]

    def _home(self, symbol: Symbol, slot: int) -> Capture:
        pointer = Symbol(f"{symbol.name}_kept", ty.Pointer(symbol.type))
        memory = buffer(slot, build.mul(self.nest.total, ty.size_of(symbol.type) or 0))
        given = Given(memory, build.const(-(1 << 62) - slot))
        return Capture(pointer, "pointer", build.var(pointer), self.nest.span, given=given)

    def _place(self, symbol: Symbol) -> Expr:
        number: Expr = build.const(0)
        for axis in self.nest.ordered(self.nest.accesses):
            ends = axis.index, build.cast(axis.start, axis.index.type)
            rank = build.sub(*ends) if build.constant(axis.step) == 1 else build.sub(*ends[::-1])
            number = build.add(build.mul(number, build.cast(spelt_out(axis.count), ty.INT)), rank)
        return fresh(build.index(build.var(self.homes[symbol].symbol), number))

    def parts(self) -> list[Kernel]:
        nest, parts = self.nest, []
        for run, entering, leaving in zip(self.runs, self.passed, [*self.passed[1:], []], strict=True):
            used, written, own = symbols(run), self.origins.effects(run).writes, declared_in(run)
            head = [
                Declare(s, self._place(s) if s in entering else None, span=nest.span)
                for s in self.variables
                if s in used and s not in own
            ]
            stores = [build.assign(self._place(s), build.var(s), nest.span) for s in leaving if s in written]
            body = copy_of((*self.repeated, *head, *run, *stores), renamed=False)
            part = nest.stage_of([nest.loop_of(axis) for axis in nest.axes], body)
            parts.append(replace(part, captures=(*part.captures, *self.homes.values())))
        return parts


def _runs(nest: Nest, body: list[Stmt]) -> list[Body]:
    """A reduction keeps the statements after it, and quiet ones before it. Another loop stands alone."""
    cuts, reducing = [0], False
    for number, statement in enumerate(body):
        if isinstance(statement, Partition):
            if reducing or not (statement.reductions and is_quiet(nest, tuple(body[cuts[-1] : number]))):
                cuts.append(number)
            reducing = bool(statement.reductions)
            cuts += [] if reducing else [number + 1]
    return [tuple(body[start:stop]) for start, stop in pairwise([*cuts, len(body)]) if start < stop]
