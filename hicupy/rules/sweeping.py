"""The code with which a block sweeps an inner loop, a tile of its reads at a time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.fold import fold
from hicupy.ir.nodes import Assign, Block, Body, Declare, Expr, If, Loop, Stmt, Target, Var
from hicupy.ir.traverse import node_count
from hicupy.rules.mapping import (
    AWAIT_COPIES,
    BARRIER,
    THREAD_X,
    THREAD_Y,
    WARP,
    array,
    at_least,
    await_batches,
    count_of,
    element,
    load_wide,
    named,
    repeat,
    replaced,
)
from hicupy.rules.precompute import work_out_terms
from hicupy.rules.tile_layout import Layout, Operand
from hicupy.rules.tile_traffic import Traffic

if TYPE_CHECKING:
    from hicupy.rules.tiles import Tiling

_LARGEST_UNROLLED = 64_000  # nodes


class Sweeping:
    """A `quiet` loop has no effect beyond its variables, so threads past the end may run it."""

    runs_whole: Expr = build.const(1)  # whether the device can run `_whole`

    def __init__(self, tiling: Tiling, layout: Layout, quiet: bool) -> None:
        self.tiling, self.layout, self.nest, self.sweep = tiling, layout, layout.nest, layout.sweep
        self.sides, self.depth, self.quiet = layout.sides, layout.depth, quiet
        self.traffic = Traffic(layout, tiling.first, tiling.thread)
        alone = not self.sides[1:] and self.sides[0].copies == 1
        self.tested_once = layout.idles or (alone and not quiet)  # for all the steps

    def loop(self) -> Body:
        k, depth, ahead = self.sweep.axis, self.depth, self.layout.buffers - 1
        done = build.var(build.temporary(f"{k.name}_done", ty.INT, const=False))
        head: list[Stmt] = []
        left = named(f"{k.name}_left", build.sub(count_of(k), done), head)
        rounds = build.cast(build.div(build.cast(done, ty.UINT), depth), ty.INT)
        buffer = named("buffer", self._buffer(rounds), head) if ahead else build.const(0)
        terms = work_out_terms(self.layout, self.tiling.first[self.sides[0].axis], done, buffer)
        work = (*terms, *self._work(done, left, buffer))
        stores = (BARRIER, *self.traffic.store(done, left)) if self.layout.results else ()
        end = count_of(k)
        if ahead:
            first = self._first_loads(ahead)
            free = self._buffer(build.add(rounds, ahead)) if ahead > 1 else build.binary("^", buffer, 1)
            following = If(
                build.binary(">", left, ahead * depth),
                self.traffic.load(build.add(done, ahead * depth), free),
            )
            if self.layout.sizes.relay:
                moves = at_least(THREAD_Y, WARP // self.sides[0].threads)
                traffic = (following, *self._late_stores(done, left))
                first, stores = (If(moves, first),), ()
                following, end = If(moves, traffic), build.add(end, depth * bool(self.layout.results))
            body = (*head, await_batches(ahead - 1), BARRIER, following, *work, *stores)
        else:
            first, body = (
                (),
                (*head, *self.traffic.load(done, buffer), AWAIT_COPIES, BARRIER, *work, *stores, BARRIER),
            )
        init, test = (Declare(done.symbol, build.const(0)),), build.binary("<", done, end)
        step = Assign(ty.INT, done, build.const(depth), "+")
        return (
            *first,
            Loop(init, test, step, body, Target("end"), Target("next"), unroll="unroll 1", span=k.span),
            *[BARRIER] * bool(self.layout.results or (self.quiet and self._reads_results)),
        )

    def _late_stores(self, done: Expr, left: Expr) -> Body:
        """Of the last round's results."""
        stores = self.traffic.store(build.sub(done, self.depth), build.add(left, self.depth))
        return (If(done, stores),) if self.layout.results else ()

    def _buffer(self, round: Expr) -> Expr:
        buffers = self.layout.buffers
        return build.binary("&", round, 1) if buffers == 2 else build.binary("%", round, buffers)

    def _first_loads(self, count: int) -> Body:
        """Each is a batch of its own."""
        if count == 1:
            return self.traffic.load(build.const(0), build.const(0))
        return repeat(
            "buffer",
            count,
            lambda n: (await_batches(count), *self.traffic.load(build.mul(n, self.depth), n)),
            "unroll 1",
        )

    def _work(self, done: Expr, left: Expr, buffer: Expr) -> Body:
        """The loop's iterations for the tiles in one buffer."""
        side, works = self.sides[0], [self.tiling.works]
        if self.tested_once:
            works.append(
                self.layout.cuts[side.axis].exists(build.add(self.tiling.first[side.axis], THREAD_X))
            )

        count = left if build.constant(self.runs_whole) else build.minimum(left, self.depth)
        unroll = f"unroll {1 if self.sides[1:] else min(4, self._unrolled)}"
        short = repeat("deep", count, lambda n: self._steps(done, buffer, n, 1), unroll)
        is_whole = build.conjunction([self.runs_whole, build.binary(">=", left, self.depth)])
        either = If(is_whole, self._whole(done, buffer), short)
        return build.guarded(build.conjunction(works), (either,), self.sweep.axis.span)

    def _whole(self, done: Expr, buffer: Expr) -> Body:
        """The loop's iterations for tiles that are full."""
        # The GPU compiler moves no load from a tile ahead of a store to another, so each would be waited for.
        words = sum(-(-read.size // 4) for operand in self.layout.operands for read in operand.reads)
        room = 1 << max(1, self.layout.sizes.unrolled // max(1, words)).bit_length() >> 1
        together = min(self._unrolled, room) if self.layout.results else 1
        return repeat(
            "deep",
            self.depth // together,
            lambda n: self._steps(done, buffer, build.mul(n, together), together),
            f"unroll {self._unrolled // together}",
        )

    def _steps(self, done: Expr, buffer: Expr, first: Expr, count: int) -> Body:
        code: list[Stmt] = []
        deeps, operands = [build.add(first, n) for n in range(count)], self.layout.operands
        fetched = [
            [(each, self._fetch(each, element(each.tile, buffer, deep), code)) for each in operands]
            for deep in deeps
        ]
        terms = [
            {
                id(term.node): named("term", element(tile, deep, THREAD_X), code)
                for term, tile in self.layout.terms.items()
            }
            for deep in deeps
        ]
        return (*code, *(self._step(done, *step) for step in zip(deeps, fetched, terms, strict=True)))

    @property
    def _reads_results(self) -> bool:
        """Then a thread that repeats the last iteration must be done before that iteration writes."""
        loop = self.nest.body[self.sweep.position]
        direct = (
            a for a in self.nest.accesses if a.loops and a.loops[0] is loop and a not in self.sweep.reads
        )
        writes = [access for access in self.nest.accesses if access.writes]
        return any(self.nest.may_meet(access, write) for access in direct for write in writes)

    @property
    def _unrolled(self) -> int:
        """As far as the code stays small."""
        size = node_count(self.nest.body[self.sweep.position]) * math.prod(side.copies for side in self.sides)
        room = 1 << (_LARGEST_UNROLLED // size).bit_length() >> 1
        return max(1, min(self.depth, self.layout.sizes.unrolled, room))

    def _step(
        self, done: Expr, deep: Expr, fetched: list[tuple[Operand, Var]], terms: dict[int, Expr]
    ) -> Stmt:
        """One iteration of the loop, for each of the thread's own."""
        k, loop = self.sweep.axis, self.nest.body[self.sweep.position]
        assert isinstance(loop, Loop)
        index = k.at(build.add(done, deep))
        index_set = Declare(k.symbol, index) if self.sweep.declares else build.assign(k.index, index, k.span)

        def statements(copies: list[Expr]) -> Body:
            values = {
                read.lvalue: element(registers, copies[self.sides.index(operand.side)] if operand.side else n)
                for operand, registers in fetched
                for n, read in enumerate(operand.reads)
            }
            staged = {id(read.node): values[read.lvalue] for read in self.sweep.reads}
            staged |= {
                id(access.node): element(self.layout.results_at(write, done), deep, THREAD_X)
                for access in (*self.sweep.writes, *self.sweep.echoes)
                if (write := self.sweep.echoes.get(access, access)) in self.layout.results
            }
            body = replaced(loop.body, staged | terms)
            return (index_set, Block(body, loop.next))

        return Block(self.tiling.each(statements, self.quiet or self.tested_once))

    def _fetch(self, operand: Operand, row: Expr, code: list[Stmt]) -> Var:
        side, read = operand.side, operand.reads[0]
        count = side.copies if side else operand.width
        run = min(self.layout.run, count) if side else count
        registers = array(f"{read.name}_part", read.node.type, count)
        code.append(Declare(registers.symbol))
        for n in range(0, count, run):
            source = element(row, fold(self.tiling.place(side, build.const(n))) if side else 0)
            target = element(registers, n)
            code.append(
                load_wide(target, source, run) if run > 1 else build.assign(target, source, read.node.span)
            )
        return registers
