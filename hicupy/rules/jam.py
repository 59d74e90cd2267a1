"""Let a group of threads sum several rows at once, where each element also goes into a sum for its column.

A thread then adds up its part of a column in a register, and updates the column once for all those rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hicupy.analysis.origins import REACHED, Places
from hicupy.analysis.reduced import Goal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.directives import Partition, Reduction
from hicupy.ir.launcher import spelt_out
from hicupy.ir.nodes import Block, Body, Declare, Expr, If, Loop, Node, Stmt, Symbol, Target, Var
from hicupy.ir.traverse import contains, node_count, rewrite_statements, symbols
from hicupy.passes.accumulators import Registers
from hicupy.passes.reduction_operators import Operator
from hicupy.passes.reduction_updates import Update, Updates, respelt
from hicupy.rules.groups import THREADS, Groups, grouped
from hicupy.rules.harmless import only_where
from hicupy.rules.inner import Inner, inner_loops, suit_threads
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import (
    BARRIER,
    WARP,
    Mapping,
    are_small,
    array,
    at_least,
    copy_of,
    element,
    if_worthwhile,
    launched,
    listed,
    parts,
    repeat,
)
from hicupy.rules.nest import Nest

_LARGEST = 400  # nodes, in a body that is written out twice for each row
_MOST_SUMS = 32  # for all the rows together
_LONG = 1024  # columns; with fewer, their sums gather in a block's copy, as atomics would queue up


def jammed(nest: Nest, loops: list[Inner], journal: Journal) -> list[Mapping]:
    """For a nest that groups suit."""
    (inner,) = loops
    if len(nest.axes) != 1 or len(inner.loops) != 1 or not inner.count or not suit_threads(nest, loops):
        return []
    if (
        contains(inner.outer.body, (Loop, Partition))
        or node_count(nest.body) > _LARGEST
        or nest.shares_variables
    ):
        return []
    # Some OpenCL compilers take seconds for each sum.
    sizes = (4, 8, 16) if nest.stage.unit.settings.portable else (16, 8, 32, 4)
    counts = [(n,) for n in sizes if n * len(inner.reductions) <= _MOST_SUMS]
    columns = _Columns(nest, inner)
    if not (counts and columns.places and journal.allows("jam", nest.span)):
        return []

    def mappings(knob: str, counts: list[tuple[int]], direct: bool) -> list[Mapping]:
        (rows,) = journal.choose(knob, "rows that are summed together", counts)
        together = Nest(replace(nest.stage, body=(*nest.statics, columns.nest_of(rows, direct))), nest.apart)
        found = grouped(together, inner_loops(together), journal.silent(), _Blocks if direct else Groups)
        assert inner.count
        enough = if_worthwhile(
            nest, journal, [at_least(nest.total, 2 * rows)], "a few rows are summed singly"
        )
        tests = [are_small([nest.total]), enough, *[at_least(inner.count, _LONG)] * direct]
        return [replace(each, condition=build.conjunction([*tests, each.condition])) for each in found]

    found = journal.attempt("jam", nest.span, partial(mappings, "jam", counts, True)) or []
    if found and len(columns.updates) == len(columns.merges):
        found += mappings("short-jam", sorted(counts, key=lambda count: count[0] > 8), False)
    if found:
        text = f"a group takes several values of '{nest.axes[0].name}' together"
        journal.applied("jam", nest.span, f"{text}, with one update of {listed(columns.names)}")
    return found


class _Blocks(Groups):
    """A whole block is a group. Its many sums share their barriers, during which it loads nothing."""

    wanted_blocks = 3

    def _size(self) -> Expr:
        return build.const(THREADS)

    def _gathered(self, sums: list[Registers]) -> Body:
        warps, span = THREADS // WARP, self.inner.span
        parts = [build.var(each.parts[0]) for each in sums]
        self.shared = self.shared or [array(f"{p.symbol.name}s", p.type, warps, shared=True) for p in parts]
        lane, warp = build.binary("&", self.rank, WARP - 1), build.div(self.rank, WARP)
        told = (
            build.assign(element(row, warp), part, span) for row, part in zip(self.shared, parts, strict=True)
        )

        def add(other: Expr) -> Iterator[Stmt]:
            for each, row, part in zip(sums, self.shared, parts, strict=True):
                yield each.operator.accumulate(part, element(row, build.add(other, 1)), span)

        return (
            *self._to_first(sums, lane, build.const(WARP), build.const(1)),
            If(build.binary("==", lane, 0), tuple(told)),
            BARRIER,
            If(build.binary("==", self.rank, 0), repeat("warp", warps - 1, add)),
        )


class _Columns:
    """In `body`, the updates of the columns' `places` go to variables, and from there to memory.

    `merges` do that directly. `updates` leave it to the reductions, for those that C can spell.
    """

    def __init__(self, nest: Nest, inner: Inner) -> None:
        self.nest, self.inner, self.body = nest, inner, nest.body
        self.column = build.var(Symbol(inner.axes[0].name, inner.axes[0].index.type, generated=True))
        self.places: Places = frozenset()
        self.names: list[str] = []
        self.starts: list[Stmt] = []
        self.merges: list[Stmt] = []
        self.updates: list[Stmt] = []
        for reduction in nest.reductions:
            if reduction.section.ranges:
                self._take(Goal(reduction, nest.origins))

    def _take(self, goal: Goal) -> None:
        nest, index, span = self.nest, self.inner.axes[0].symbol, goal.span
        updates = Updates(nest.stage, nest.origins, [goal], self.body)
        if not updates.found or updates.problems or not isinstance(goal.type, ty.Int | ty.Float):
            return
        place, operator = updates.found[0].location, Operator.of(goal.type, updates.found)
        accesses = [a for a in nest.accesses if REACHED in a.places or a.places & goal.places]
        known = {index, *(capture.symbol for capture in nest.stage.captures)}
        if (
            any(update.location != place for update in updates.found)
            or any(a.lvalue != accesses[0].lvalue or a not in self.inner.accesses for a in accesses)
            # Where columns share an element, there may be so few that their sums must keep one order.
            or not (accesses[0].lvalue and self.inner.axes[0].is_near(accesses[0]))
            or not nest.can_locate(accesses[0])
            or not symbols(accesses[0].lvalue).keys() <= known
            or any(
                nest.origins.covered(r.section) & goal.places
                for r in nest.reductions
                if r is not goal.reduction
            )
        ):
            return
        part = build.var(Symbol(f"{goal.name}_part", operator.type, generated=True))

        def collect(node: Node) -> Node:
            return (
                operator.accumulate(fresh(part), operator.partial(node), node.span)
                if isinstance(node, Update)
                else node
            )

        body = rewrite_statements(updates.body, collect)
        left = nest.origins.effects(_without_clauses(body))
        if goal.places & (left.reads | left.writes):
            return
        place = with_values(fresh(accesses[0].lvalue), {index: self.column})
        self.body, self.places = body, self.places | goal.places
        self.names.append(goal.name)
        self.starts.append(Declare(part.symbol, operator.identity, span=span))
        self.merges.append(
            If(operator.touched(fresh(part)), (operator.merge_atomically(place, fresh(part), span),))
        )
        if goal.type != ty.BOOL and operator.op == goal.op and goal.op not in ("&&", "||"):
            update = replace(updates.found[0], location=fresh(place), term=fresh(part), op=goal.op)
            self.updates.append(If(operator.touched(fresh(part)), respelt(update)))

    def nest_of(self, rows: int, direct: bool) -> Partition:
        nest, (axis,), inner = self.nest, self.nest.axes, self.inner.outer
        position = next(n for n, statement in enumerate(nest.body) if statement is inner)
        group = build.var(Symbol(f"{axis.name}_group", ty.INT, generated=True))
        count = build.cast(spelt_out(axis.count), ty.INT)
        before: list[Stmt] = []
        whole: list[Stmt] = []
        tested: list[Stmt] = []
        after: list[Stmt] = []
        own: list[Reduction] = []

        def exists(row: int) -> Expr:
            return build.binary("<", build.add(build.mul(fresh(group), rows), row), fresh(count))

        for row in range(rows):
            index = axis.declare(build.add(build.mul(fresh(group), rows), row))
            guarded = only_where(nest, self.body[:position], exists(row))
            *head, loop, tail = copy_of(
                (index, *guarded, self.body[position], If(exists(row), self.body[position + 1 :]))
            )
            assert isinstance(loop, Partition)
            before += head
            whole.append(step := self._step(loop))
            tested.append(If(exists(row), copy_of((step,), renamed=False)))
            after.append(tail)
            own += (
                r
                for r, old in zip(loop.reductions, inner.reductions, strict=True)
                if old in self.inner.reductions
            )
        kept = tuple(
            r for r in nest.reductions if not (direct and nest.origins.covered(r.section) & self.places)
        )
        work = (
            *self.starts,
            If(exists(rows - 1), tuple(whole), tuple(tested)),
            *(self.merges if direct else self.updates),
        )
        start, bound, stride = (nest.invariants.value(e) or e for e in (inner.start, inner.bound, inner.step))
        shared = replace(inner, index=self.column, start=start, bound=bound, step=stride, declares=True)
        shared = replace(shared, body=work, next=Target("next"))
        shared = replace(shared, reductions=(*own, *(r for r in inner.reductions if r in kept)))
        header = group, build.const(0), "<", launched(parts(axis.count, rows), "groups"), build.const(1)
        outer = Partition(*header, (*before, shared, *after), Target("next"), True, "", False, span=nest.span)
        return replace(outer, reductions=kept)

    def _step(self, loop: Partition) -> Stmt:
        """One row's iteration for the present column."""
        assert isinstance(index := loop.index, Var)
        return Block((Declare(index.symbol, fresh(self.column)), Block(loop.body, loop.next)), span=loop.span)


def _without_clauses(body: Body) -> Body:
    return rewrite_statements(
        body, lambda node: replace(node, reductions=()) if isinstance(node, Partition) else node
    )
