"""Carry out the reductions of a kernel with a geometry.

A result that one block works out is ready when its loop ends. One that spans blocks gathers until the
kernel ends, however often the loop runs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hicupy.analysis.flow import Point, path_of, search
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins
from hicupy.analysis.reduced import Goal, Hit, accesses
from hicupy.analysis.values import Trace
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Collective, Partition, SharedAlloc, SharedCopyOut, SharedRemove
from hicupy.ir.fold import fold
from hicupy.ir.geometry import MAX_THREADS
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Expr, Label, Loop, Node, Stmt
from hicupy.ir.traverse import children, contains, find, map_children, map_each, substitute, symbols, walk
from hicupy.passes import reductions
from hicupy.passes.accumulators import Accumulator, Registers, SharedCopy
from hicupy.passes.context import Context, geometry_of
from hicupy.passes.reductions import Grid, Reducer, shared_room

_ROOM_BESIDE_TILES = 8 << 10
_REPLICA_ROOM = 4 << 10  # a block may make few updates
# Where each thread makes one update, clearing and merging a larger copy costs more than it saves.
_ROOM_FOR_ONE_UPDATE = 16


def spread_reductions(kernel: Kernel, context: Context) -> Kernel:
    if not any(loop.reductions for loop in find(kernel.body, Partition)):
        return kernel
    spreader = _Spreader(kernel, context)
    body = map_each(kernel.body, lambda statement: spreader.visit(statement, 0, 0))
    return replace(kernel, body=spreader.around(body))


class _Spreader:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.report, self.geometry = kernel, context.report, geometry_of(kernel)
        self.origins = Origins(kernel)
        self.flow, self.trace = kernel_flow(kernel, self.origins), Trace(kernel, self.origins)
        has_tiles = contains(kernel.body, SharedAlloc)
        self.room, self.spare = (_ROOM_BESIDE_TILES, 0) if has_tiles else (shared_room(kernel), _REPLICA_ROOM)
        # The accumulators that last as long as the kernel, and whether they must wait for all blocks.
        self.lasting: list[Accumulator] = []
        self.ordered = False

    def around(self, body: Body) -> Body:
        if not self.lasting:
            return body
        geometry, span = self.geometry, self.lasting[0].goal.span
        count: Expr = build.const(1, ty.ULONG)
        number: Expr = build.const(0, ty.ULONG)
        for d in range(len(self.kernel.grid)):  # CUDA's own numbers start again in each slice of a huge grid
            count = build.mul(count, geometry.blocks(d))
            number = build.add(build.mul(number, geometry.blocks(d)), geometry.block_index(d))
        grid, width = Grid(count, count, number), geometry.thread_count()
        finish = reductions.finish_grid(self.lasting, grid, 1, True, width, self.ordered)
        return (
            *reductions.start(self.lasting),
            Block(body),
            *([Collective(finish, span=span)] if finish else []),
        )

    def visit(self, node: Node, blocks_used: int, threads_used: int) -> Node:
        if not isinstance(node, Stmt):
            return node
        if not isinstance(node, Partition):
            return map_children(node, lambda child: self.visit(child, blocks_used, threads_used))
        inside = blocks_used + bool(node.over_block), threads_used + node.over_thread
        body = map_each(node.body, lambda statement: self.visit(statement, *inside))
        if not node.reductions:
            return replace(node, body=body)
        return self._reduce(
            node, Reducer(self.kernel, node.reductions, body, self.origins), blocks_used, threads_used
        )

    def _reduce(self, loop: Partition, reducer: Reducer, blocks_used: int, threads_used: int) -> Stmt:
        group = range(threads_used, len(self.kernel.block))
        width, span = self.geometry.thread_count(group), loop.span
        is_block = not _are_many(self.kernel.block[:threads_used])
        accumulators: list[Accumulator] = []
        before: list[Stmt] = []
        after: list[Stmt] = []
        fenced = False
        for goal in reducer.goals:
            tiled = self._is_tiled(goal, loop)
            if not tiled and goal.places.isdisjoint(self.origins.memory):
                self._check_own(goal, loop)
                accumulators.append(accumulator := reducer.in_thread(goal))
                before += accumulator.start()
                after += (*self._gathered(accumulator, width, is_block), *reductions.keep(accumulator))
                continue
            across = not tiled and _are_many(self.kernel.grid[blocks_used:])
            home = self._at_start(goal, loop) if across else None
            room = reducer.share(goal, self._room_for(loop), self.spare) if is_block and not tiled else 0
            accumulators.append(accumulator := reducer.in_memory(goal, room, home))
            if isinstance(accumulator, SharedCopy):
                self.room -= ty.round_up(ty.size_of(accumulator.array.type) or 0, 16)
            if across:
                self._check_across(
                    goal, loop, can_wait=home is not None and isinstance(accumulator, Registers)
                )
            elif tiled:
                self._check_tile(goal, loop)
            if home:
                self.lasting.append(accumulator)
                continue
            if across:
                reductions.require_indivisible(goal, accumulator.operator)
            fenced |= tiled or any(self._other_uses(goal, loop))
            before += reductions.start([accumulator])
            after += self._gathered(accumulator, width, is_block)
            after += build.guarded(self.geometry.is_first(group), reductions.publish(accumulator), span)
            if isinstance(accumulator, SharedCopy):
                after += (Barrier(span=span), *accumulator.finish(), Barrier(span=span))

        def counts(goal: Goal, inner: tuple[Partition, ...]) -> Expr:
            """Of the threads that repeat an iteration, the first one's update counts."""
            nest = (loop, *inner)
            threads = range(threads_used + sum(each.over_thread for each in nest), len(self.kernel.block))
            blocks = range(blocks_used + sum(bool(each.over_block) for each in nest), len(self.kernel.grid))
            if self._is_tiled(goal, loop) or goal.places.isdisjoint(self.origins.memory):
                blocks = range(0)
            firsts = (build.binary("==", self.geometry.block_index(d), 0) for d in blocks)
            return build.conjunction([*firsts, self.geometry.is_first(threads)])

        fence = (Barrier(span=span),) if fenced and build.constant(width) != 1 else ()
        lowered = replace(loop, body=reducer.lowered(accumulators, counts), reductions=())
        return Block((*fence, *before, lowered, *after, *fence), span=span)

    def _gathered(self, accumulator: Accumulator, width: Expr, is_block: bool) -> Body:
        body = () if build.constant(width) == 1 else reductions.gather(accumulator, True, width)
        return (Collective(body, agreed=is_block, span=accumulator.goal.span),) if body else ()

    def _room_for(self, loop: Partition) -> int:
        assert loop.schedule
        if not (loop.schedule.single or loop.schedule.only_round) or contains(loop.body, (Loop, Partition)):
            return self.room
        threads = build.constant(self.geometry.thread_count()) or MAX_THREADS
        return min(self.room, _ROOM_FOR_ONE_UPDATE * threads)

    def _at_start(self, goal: Goal, loop: Partition) -> Goal | None:
        """The goal in terms that mean the same throughout the kernel, if there are any."""
        known = {symbol: value for symbol, (value, _) in self.trace.before(loop).known.items()}
        home = Goal(fold(substitute(goal.reduction, known)), self.origins)
        finding = [build.address(home.first), home.count]
        given = {capture.symbol for capture in self.kernel.captures}
        changed = self.origins.effects(finding).reads & self.origins.effects(self.kernel.body).writes
        return home if symbols(finding).keys() <= given and not changed else None

    def _is_tiled(self, goal: Goal, loop: Partition) -> bool:
        tiled = False
        for node in walk(self.kernel.body):
            if node is loop:
                break
            if isinstance(node, SharedAlloc | SharedRemove):
                variable = node.section.variable if isinstance(node, SharedAlloc) else node.variable
                if goal.places & self.origins.viewed(variable.expr):
                    tiled = isinstance(node, SharedAlloc)
        return tiled

    def _spans_blocks(self, loop: Partition) -> bool:
        dimensions = (each.schedule.block_dimension for each in find(loop, Partition) if each.schedule)
        return _are_many([self.kernel.grid[d] for d in dimensions if d is not None])

    def _other_uses(self, goal: Goal, loop: Partition) -> Iterator[tuple[Expr, Hit, bool]]:
        """The accesses outside the loops that reduce it alike, and whether each may come after `loop`."""
        passed = contains(self.kernel.body, Label)

        def uses(node: Node, reducing: bool) -> Iterator[tuple[Expr, Hit, bool]]:
            nonlocal passed
            if isinstance(node, Expr) and not reducing:
                yield from ((use, hit, passed) for use in accesses(node) if (hit := goal.hit(use)))
            if not isinstance(node, Stmt):
                return
            passed |= isinstance(node, Loop) and any(inner is loop for inner in walk(node))
            alike = isinstance(node, Partition) and any(
                other.op == goal.op and goal.hit(Goal(other, self.origins).first) for other in node.reductions
            )
            for child in children(node):
                yield from uses(child, reducing or (alike and isinstance(child, Stmt)))
            passed |= node is loop

        for statement in self.kernel.body:
            yield from uses(statement, False)

    def _check_across(self, goal: Goal, loop: Partition, can_wait: bool) -> None:
        for use, hit, later in self._other_uses(goal, loop):
            if can_wait and not later:
                self.ordered = True
            elif hit.certain or hit.named:
                self._say_unfinished(goal, loop, use.span, hit.certain, later)

    def _check_own(self, goal: Goal, loop: Partition) -> None:
        for place in goal.places if self._spans_blocks(loop) else ():
            points = search([self.flow.after(loop)], partial(Point.sets, symbol=place, path=()))
            inside = set(map(id, walk(loop)))
            path = path_of(goal.first)[0] if build.root(goal.first) else ()
            if read := next(
                (p.node for p in points if p.reads(place, path) and id(p.node) not in inside), None
            ):
                self._say_unfinished(goal, loop, read.span, certain=True, later=True)

    def _check_tile(self, goal: Goal, loop: Partition) -> None:
        for store in find(self.kernel.body, SharedCopyOut) if self._spans_blocks(loop) else ():
            if goal.places & self.origins.viewed(store.section.variable.expr):
                message = f"each block has its own tile of '{goal.name}', with only a part of the reduction"
                hint = "drop the 'shared' directives; each block gets a copy where that helps"
                self.report.error("reduction-unfinished", store.span, message, hint)

    def _say_unfinished(self, goal: Goal, loop: Partition, span: Span, certain: bool, later: bool) -> None:
        message = (
            f"'{goal.name}' {'is' if certain else 'may be'} used here, while other blocks "
            f"{'are still' if later else 'are already'} in its reduction on line {loop.span.line}"
        )
        hint = "do this in another kernel, or drop 'tblock' and 'thread' to have the region split for you"
        say = self.report.error if certain else self.report.warning
        say("reduction-unfinished", span if span.file else goal.span, message, hint)


def _are_many(sizes: Sequence[Expr]) -> bool:
    return any(build.constant(size) != 1 for size in sizes)
