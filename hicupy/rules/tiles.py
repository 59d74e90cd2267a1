"""The code with which a block sweeps an inner loop, a tile of its reads at a time.

A thread may run several iterations side by side, so each of their variables becomes an array. Past the
end of an axis it repeats the last iteration, as far as that has no effect: the loop then needs no tests.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from copy import copy as alike
from functools import partial, reduce

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.fold import fold
from hicupy.ir.nodes import Assign, Block, Body, Declare, Expr, If, Loop, Stmt, Symbol, Target, Var
from hicupy.ir.traverse import map_each, node_count, substitute
from hicupy.passes.declarations import split_declaration
from hicupy.rules.mapping import (
    AWAIT_COPIES,
    BARRIER,
    THREAD_X,
    THREAD_Y,
    Mapping,
    are_small,
    array,
    await_batches,
    copy_of,
    count_of,
    digits,
    element,
    load_wide,
    named,
    repeat,
    replaced,
)
from hicupy.rules.nest import Axis
from hicupy.rules.precompute import tell_crews, work_out_terms
from hicupy.rules.tile_layout import Layout, Operand, Side
from hicupy.rules.tile_traffic import Traffic

_REGISTERS = 1 << 16  # of a multiprocessor
_MOST_BLOCKS = 32  # on one
_LARGEST_UNROLLED = 64_000  # nodes


class Tiling:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.nest, self.sweep = layout, layout.nest, layout.sweep
        self.sides, self.depth = layout.sides, layout.depth
        self.works = build.binary("==", THREAD_Y, 0) if layout.sizes.crews > 1 else build.const(1)
        self.runs_whole: Expr = build.const(1)  # whether the device can run `_whole`
        self.first: dict[Axis, Expr] = {}
        self.ranks: list[Expr] = []  # a thread's place along each side
        self.arrays: dict[Symbol, Var] = {}
        self.thread = build.var(build.temporary("thread", ty.UINT))
        self.traffic = Traffic(layout, self.first, self.thread)

    def mapping(self, worthwhile: Expr, needed: Expr | None) -> Mapping:
        nest, head = self.nest, list[Stmt]()
        tile = build.temporary("tile", ty.UINT, const=False)
        places = [build.cast(place, ty.INT) for place in digits(build.var(tile), self.layout.counts, head)]
        head += map(Axis.declare, self.layout.batch, places)
        for side, place in zip(self.sides, places[len(self.layout.batch) :], strict=True):
            self.first[side.axis] = named(
                f"{side.axis.name}_first", self.layout.cuts[side.axis].first(place), head
            )
        width = self.sides[-1].threads
        thread = build.add(build.mul(THREAD_Y, width), THREAD_X) if self.layout.threads > width else THREAD_X
        head.append(Declare(self.thread.symbol, build.cast(thread, ty.UINT)))
        self.ranks = self._ranks(head)
        work = self._iterations(head)
        body = (
            *head,
            *build.guarded(self._at_a_corner(needed) if needed else build.const(1), work, nest.span),
        )
        sweeps = [layout.sweep for layout in self.layout.all]
        small = are_small(
            [*(axis.count for axis in (*nest.axes, *(s.axis for s in sweeps))), self.layout.tiles]
        )
        given = dict.fromkeys(test for sweep in sweeps for test in (*sweep.given, *sweep.exists.values()))
        held = self.layout.sizes.registers * self.layout.threads
        return Mapping(
            nest,
            "tiles" if self.sides[1:] else "strips",
            build.conjunction([small, *given, worthwhile]),
            self.layout.tiles,
            (build.const(width), build.const(self.layout.threads // width)),
            self.layout.threads,
            tile,
            body,
            self.sides[-1].axis,
            self.layout.shared,
            frozenset(access.lvalue for sweep in sweeps for access in sweep.reads + sweep.writes),
            least_blocks=min(_REGISTERS // held, _MOST_BLOCKS) if held else 0,
        )

    def _iterations(self, head: list[Stmt]) -> Body:
        """The swept loops, and the statements around them."""
        nest, work, start, between = self.nest, list[Stmt](), 0, Body()
        effects = nest.origins.effects(nest.body[: self.sweep.position + 1])
        quiet = not (effects.impure or effects.writes & nest.origins.memory or self.layout.all[1:])
        for layout in self.layout.all:
            sweep, k = layout.sweep, layout.sweep.axis
            between += map_each(nest.body[start : sweep.position], lambda s: self._keep(s, head))
            work += build.guarded(self.works, self._around(between, quiet), nest.span)
            work += tell_crews(layout, self.works) or [BARRIER] * bool(start or sweep.waits)
            work += self._for(layout)._sweep(quiet)
            start = sweep.position + 1
            between = () if sweep.declares else (build.assign(k.index, k.at(count_of(k)), k.span),)
        after = self._owned(self._around(between + nest.body[start:], False))
        return (*work, *build.guarded(self.works, after, nest.span))

    def _around(self, body: Body, quiet: bool) -> Body:
        return self._each(lambda _: body, quiet)

    def _for(self, layout: Layout) -> Tiling:
        """The same threads and variables, for another loop."""
        other = alike(self)
        other.layout, other.sweep, other.traffic = (
            layout,
            layout.sweep,
            Traffic(layout, self.first, self.thread),
        )
        return other

    def _at_a_corner(self, condition: Expr) -> Expr:
        tests = [condition]
        for side in self.sides:
            axis, first = side.axis, self.first[side.axis]
            ends = (first, self.layout.cuts[axis].clipped(build.add(first, side.length - 1)))
            tests = [substitute(test, {axis.symbol: axis.at(end)}) for test in tests for end in ends]
        return reduce(partial(build.binary, "||"), dict.fromkeys(tests))

    def _owned(self, body: Body) -> Body:
        """Where strips overlap, only one of them finishes an iteration."""
        cut = self.layout.cuts[self.sides[-1].axis]
        past = build.cast(build.sub(THREAD_X, cut.start()), ty.UINT)
        return build.guarded(cut.owns(past), body, self.nest.span)

    def _bits(self, low: int, count: int) -> Expr:
        """Of the thread's number."""
        return build.binary("&", build.binary(">>", self.thread, low), (1 << count) - 1)

    def _ranks(self, head: list[Stmt]) -> list[Expr]:
        """A warp is 4 by 8, in zigzag order: shared memory serves twice as many lanes if pairs read alike."""
        if len(self.sides) == 1:
            return [THREAD_X]

        bits = self._bits
        warps = (self.sides[1].threads // 8).bit_length() - 1
        rows = build.add(build.mul(bits(5 + warps, 5), 2), bits(4, 1))
        down, along = (
            build.add(build.mul(rows, 2), bits(0, 1)),
            build.add(build.mul(bits(5, warps), 8), bits(1, 3)),
        )
        return [
            named("down", build.cast(down, ty.INT), head),
            named("along", build.cast(along, ty.INT), head),
        ]

    def _keep(self, statement: Stmt, head: list[Stmt]) -> Body:
        """A variable that is declared before the loop lasts through it."""
        if not isinstance(statement, Declare) or statement.symbol.storage == "static":
            head += [statement] * isinstance(statement, Declare)
            return () if isinstance(statement, Declare) else (statement,)
        symbol, lengths = statement.symbol, [side.copies for side in self.sides if side.copies > 1]
        if lengths:
            self.arrays[symbol] = array(symbol.name, symbol.type, *lengths)
        head.append(Declare(self.arrays[symbol].symbol if lengths else symbol, span=statement.span))
        return split_declaration(statement)[1]

    def _place(self, side: Side, copy: Expr, rank: Expr | None = None) -> Expr:
        """Where along its side an iteration of this thread lies, or of the one with that `rank`."""
        run, thread = min(self.layout.run, side.copies), rank or self.ranks[self.sides.index(side)]
        within = build.binary("%", copy, run) if run > 1 else build.const(0)
        return build.add(
            build.mul(build.add(build.mul(build.div(copy, run), side.threads), thread), run), within
        )

    def _each(
        self, statements: Callable[[list[Expr]], Body], quiet: bool, copies: Sequence[Expr] = ()
    ) -> Body:
        """Run statements for each of a thread's iterations. Only `quiet` ones run past the end."""
        if len(copies) < len(self.sides):
            side = self.sides[len(copies)]
            return repeat(
                f"{side.axis.name}_copy", side.copies, lambda n: self._each(statements, quiet, [*copies, n])
            )
        subscripts = [n for n, side in zip(copies, self.sides, strict=True) if side.copies > 1]
        own = {symbol: element(whole, *subscripts) for symbol, whole in self.arrays.items()}
        body = copy_of(statements(list(copies)), own, renamed=False)
        if not body:
            return ()
        head: list[Stmt] = []
        numbers = {
            side.axis: named(
                f"{side.axis.name}_number", build.add(self.first[side.axis], self._place(side, n)), head
            )
            for side, n in zip(self.sides, copies, strict=True)
        }
        cuts = self.layout.cuts
        if quiet:
            return (
                Block((*head, *(axis.declare(cuts[axis].clipped(n)) for axis, n in numbers.items()), *body)),
            )
        inside = build.conjunction(cuts[axis].exists(n) for axis, n in numbers.items())
        return (Block((*head, If(inside, (*(axis.declare(n) for axis, n in numbers.items()), *body)))),)

    def _sweep(self, quiet: bool) -> Body:
        k, depth, ahead = self.sweep.axis, self.depth, self.layout.buffers - 1
        done = build.var(build.temporary(f"{k.name}_done", ty.INT, const=False))
        head: list[Stmt] = []
        left = named(f"{k.name}_left", build.sub(count_of(k), done), head)
        rounds = build.cast(build.div(build.cast(done, ty.UINT), depth), ty.INT)
        buffer = named("buffer", self._buffer(rounds), head) if ahead else build.const(0)
        terms = work_out_terms(self.layout, self.first[self.sides[0].axis], done, buffer)
        work = (*terms, *self._work(done, left, buffer, quiet))
        stores = (BARRIER, *self.traffic.store(done, left)) if self.layout.results else ()
        if ahead:
            first = self._first_loads(ahead)
            free = self._buffer(build.add(rounds, ahead)) if ahead > 1 else build.binary("^", buffer, 1)
            following = If(
                build.binary(">", left, ahead * depth),
                self.traffic.load(build.add(done, ahead * depth), free),
            )
            body = (*head, await_batches(ahead - 1), BARRIER, following, *work, *stores)
        else:
            first, body = (
                (),
                (*head, *self.traffic.load(done, buffer), AWAIT_COPIES, BARRIER, *work, *stores, BARRIER),
            )
        init, test = (Declare(done.symbol, build.const(0)),), build.binary("<", done, count_of(k))
        step = Assign(ty.INT, done, build.const(depth), "+")
        return (
            *first,
            Loop(init, test, step, body, Target("end"), Target("next"), unroll="unroll 1", span=k.span),
            *[BARRIER] * bool(stores or (quiet and self._reads_results)),
        )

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

    def _work(self, done: Expr, left: Expr, buffer: Expr, quiet: bool) -> Body:
        """The loop's iterations for the tiles in one buffer."""
        side, works = self.sides[0], [self.works]
        alone = not self.sides[1:] and side.copies == 1
        if self.layout.idles or (alone and not quiet):  # one test serves for all the steps
            works.append(self.layout.cuts[side.axis].exists(build.add(self.first[side.axis], THREAD_X)))
            quiet = True

        count = left if build.constant(self.runs_whole) else build.minimum(left, self.depth)
        unroll = f"unroll {1 if self.sides[1:] else min(4, self._unrolled)}"
        short = repeat("deep", count, lambda n: self._steps(done, buffer, quiet, n, 1), unroll)
        is_whole = build.conjunction([self.runs_whole, build.binary(">=", left, self.depth)])
        either = If(is_whole, self._whole(done, buffer, quiet), short)
        return build.guarded(build.conjunction(works), (either,), self.sweep.axis.span)

    def _whole(self, done: Expr, buffer: Expr, quiet: bool) -> Body:
        """The loop's iterations for tiles that are full."""
        # The GPU compiler moves no load from a tile ahead of a store to another, so each would be waited for.
        words = sum(-(-read.size // 4) for operand in self.layout.operands for read in operand.reads)
        room = 1 << max(1, self.layout.sizes.unrolled // max(1, words)).bit_length() >> 1
        together = min(self._unrolled, room) if self.layout.results else 1
        return repeat(
            "deep",
            self.depth // together,
            lambda n: self._steps(done, buffer, quiet, build.mul(n, together), together),
            f"unroll {self._unrolled // together}",
        )

    def _steps(self, done: Expr, buffer: Expr, quiet: bool, first: Expr, count: int) -> Body:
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
        return (*code, *(self._step(done, *step, quiet) for step in zip(deeps, fetched, terms, strict=True)))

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
        self, done: Expr, deep: Expr, fetched: list[tuple[Operand, Var]], terms: dict[int, Expr], quiet: bool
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
                id(access.node): element(tile, deep, THREAD_X)
                for access in (*self.sweep.writes, *self.sweep.echoes)
                if (tile := self.layout.results.get(self.sweep.echoes.get(access, access)))
            }
            body = replaced(loop.body, staged | terms)
            return (index_set, Block(body, loop.next))

        return Block(self._each(statements, quiet))

    def _fetch(self, operand: Operand, row: Expr, code: list[Stmt]) -> Var:
        side, read = operand.side, operand.reads[0]
        count = side.copies if side else operand.width
        run = min(self.layout.run, count) if side else count
        registers = array(f"{read.name}_part", read.node.type, count)
        code.append(Declare(registers.symbol))
        for n in range(0, count, run):
            source = element(row, fold(self._place(side, build.const(n))) if side else 0)
            target = element(registers, n)
            code.append(
                load_wide(target, source, run) if run > 1 else build.assign(target, source, read.node.span)
            )
        return registers
