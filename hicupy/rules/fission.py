"""Give each inner loop a launch of its own, where no one way of sharing out the work suits them all.

A block that shared them would read across the grain, or wait for a loop that must run in order. A thread for
each outer iteration leaves the device idle. Variables pass between the parts in workspaces.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.dependences import Dependences
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import declared_in, exposed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.launcher import Given, buffer, spelt_out
from hicupy.ir.nodes import Body, Declare, Expr, Label, Loop, Stmt, Symbol
from hicupy.ir.traverse import contains, symbols, walk
from hicupy.rules.find_parallel import independent
from hicupy.rules.inner import inner_loops, is_quiet, longest_of, suit_threads
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import SMALL, at_least, copy_of, listed, per_processor
from hicupy.rules.nest import Axis, Nest

_SLOTS = range(2, 8)  # of the workspaces
_SHORTEST = 64  # iterations; shorter loops find their data in the cache the second time
_SHORTEST_SWEPT = 512  # the same in strips, which have fewer rows under way
_ENOUGH = 1024  # outer iterations for each multiprocessor, which need no more threads


class _Plan(NamedTuple):
    """By their `id`, the loops that get a launch, and whether their iterations are independent."""

    loops: dict[int, bool]
    long_enough: Expr
    enough: Expr  # outer iterations


def distributed(stage: Kernel, journal: Journal) -> tuple[list[Kernel], Expr] | None:
    """The parts, and the condition under which the launcher should start them. Raises `Inapplicable`."""
    loops = sum(isinstance(node, Partition | Loop) for node in walk(stage.body))
    if loops < 3 or contains(stage.body, Label):
        return None
    nest = Nest(stage, apart=False)
    if nest.reductions or nest.shares_variables or not (plan := _across(nest) or _mixed(nest, journal)):
        return None
    if any(build.constant(axis.step) not in (1, -1) or axis.wraps for axis in nest.axes):
        raise Inapplicable("the outer loops do not count in ones")
    splitter = _Splitter(nest, plan.loops)
    tests = [build.binary("<", nest.total, plan.enough)]
    if journal.allows("fill-device", nest.span):
        tests.append(plan.long_enough)
    if 0 in map(build.constant, tests) or not journal.allows("fission", nest.span):
        return None
    text = f"it becomes {len(splitter.runs)} nests"
    if splitter.homes:
        text += f", which pass on {listed(symbol.name for symbol in splitter.homes)} in device memory"
    journal.applied("fission", nest.span, text)
    return splitter.parts(), spelt_out(build.conjunction(tests))


def _across(nest: Nest) -> _Plan | None:
    """For partitioned loops along which accesses do not coalesce."""
    own = {id(s): not s.reductions for s in nest.body if isinstance(s, Partition)}
    if len(own) < 2 or suit_threads(nest, loops := inner_loops(nest)) or not (longest := longest_of(loops)):
        return None
    return _Plan(own, at_least(longest, _SHORTEST), per_processor(_ENOUGH))


def _mixed(nest: Nest, journal: Journal) -> _Plan | None:
    """For passes along a row or column that strips would run in order, though some are independent."""
    loops = [s for s in nest.body if isinstance(s, Partition | Loop)]
    if any(contains(loop.body, (Loop, Partition)) for loop in loops):
        return None
    passes = [(loop, axis) for loop in loops if (axis := _streaming(nest, loop))]
    if len(passes) < 2:
        return None
    dependences, silent = Dependences(nest.stage), journal.silent()
    free, shareable = dict[int, bool](), True
    for loop, axis in passes:
        if isinstance(loop, Partition):
            free[id(loop)] = not loop.reductions
        elif silent.allows("find-parallel", loop.span) and (
            verdict := silent.attempt(
                "find-parallel", loop.span, partial(independent, loop, dependences, nest)
            )
        ):
            free[id(loop)] = not verdict.reductions
            shareable &= nest.stage.unit.settings.reassociate or all(r.exact for r in verdict.reductions)
        else:
            free[id(loop)] = shareable = False
        shareable &= axis.cost(nest.accesses) <= min(outer.cost(nest.accesses) for outer in nest.axes)
    if shareable or not (counts := [axis.count for loop, axis in passes if free[id(loop)]]):
        return None
    return _Plan(free, at_least(reduce(build.maximum, counts), _SHORTEST_SWEPT), build.const(SMALL))


def _streaming(nest: Nest, loop: Loop | Partition) -> Axis | None:
    """Its axis, if the launcher can count it and each outer iteration walks through its own data."""
    counted = as_counted(loop, nest.origins)
    if not counted or not (axis := Axis.of(counted, loop.span, nest.invariants)):
        return None
    inside = (
        access for access in nest.accesses if access.lvalue and access.loops[:1] and access.loops[0] is loop
    )
    own = any(all(access.depends_on(each.symbol) for each in (axis, *nest.axes)) for access in inside)
    return axis if own else None


class _Splitter:
    def __init__(self, nest: Nest, loops: dict[int, bool]) -> None:
        self.nest, self.origins = nest, nest.origins
        self.flow = kernel_flow(replace(nest.stage, body=nest.body), nest.origins)
        self.exposed = exposed_in(nest.stage)
        self.repeated = self._repeated()
        body = [s for s in nest.body if not any(s is other for other in self.repeated)]
        self.variables = [s.symbol for s in body if isinstance(s, Declare)]
        self.runs = _runs(nest, [s for s in body if not isinstance(s, Declare) or s.value], loops)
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
        known = set(nest.given)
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


def _runs(nest: Nest, body: list[Stmt], loops: dict[int, bool]) -> list[Body]:
    """An independent loop stands alone. Another keeps the statements after it, and quiet ones before it."""
    cuts, reducing = [0], False
    for number, statement in enumerate(body):
        if (free := loops.get(id(statement))) is not None:
            if reducing or free or not is_quiet(nest, tuple(body[cuts[-1] : number])):
                cuts.append(number)
            reducing = not free
            cuts += [] if reducing else [number + 1]
    return [tuple(body[start:stop]) for start, stop in pairwise([*cuts, len(body)]) if start < stop]
