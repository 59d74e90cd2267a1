"""The code with which a block sweeps an inner loop, a tile of its reads at a time.

A thread may run several iterations side by side, so each of their variables becomes an array. Past the
end of an axis it repeats the last iteration, as far as that has no effect: the loop then needs no tests.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.fold import fold
from hicupy.ir.nodes import Assign, Block, Body, Declare, Expr, If, Loop, Stmt, Symbol, Target, Var
from hicupy.ir.traverse import map_each, node_count
from hicupy.passes.declarations import split_declaration
from hicupy.rules.mapping import (
    AWAIT_COPIES,
    BARRIER,
    THREAD_X,
    THREAD_Y,
    WARP,
    WIDEST,
    Mapping,
    are_small,
    array,
    copy_of,
    count_of,
    digits,
    element,
    load_wide,
    named,
    parts,
    repeat,
    replaced,
    start_copy,
)
from hicupy.rules.nest import Axis, Nest, product

_REGISTERS = 1 << 16  # of a multiprocessor
_MOST_UNROLLED = 16
_LARGEST_UNROLLED = 64_000  # nodes


@dataclass(frozen=True)
class Sweep:
    """The loop at `position` in a nest's body, and the accesses in it that tiles serve."""

    position: int
    axis: Axis
    declares: bool
    reads: list[Access]
    writes: list[Access]
    given: tuple[Expr, ...]  # what the launcher must find true


@dataclass(frozen=True)
class Side:
    """An axis of the block, with `copies` iterations for each of its `threads`."""

    axis: Axis
    threads: int
    copies: int

    @property
    def length(self) -> int:
        return self.threads * self.copies


@dataclass(frozen=True)
class _Operand:
    """A tile, indexed by buffer, by depth, and by the place along its side.

    Without a side, the last subscript picks one of several reads, which one load can then fetch together.
    """

    tile: Var
    side: Side | None
    reads: list[Access]
    width: int


@dataclass(frozen=True)
class Sizes:
    """Of a block, and of its tiles."""

    sides: list[Side]
    depth: int
    buffers: int
    # The most for a thread, so that one block can work while another waits.
    registers: int = 0
    # With one side: rows of threads, all but the first only to move data. One warp keeps few loads going.
    crews: int = 1


class Tiling:
    def __init__(self, nest: Nest, sweep: Sweep, sizes: Sizes) -> None:
        self.nest, self.sweep, self.sizes = nest, sweep, sizes
        self.sides, self.depth, self.buffers = sizes.sides, sizes.depth, sizes.buffers
        self.threads = math.prod(side.threads for side in self.sides) * sizes.crews
        self.works = build.binary("==", THREAD_Y, 0) if sizes.crews > 1 else build.const(1)
        self.distinct = list({read.lvalue: read for read in sweep.reads}.values())
        # A thread's iterations come in runs of this many, which is what one load brings.
        self.run = min(_per_access(access) for access in sweep.reads + sweep.writes)
        self.batch = [
            axis for axis in nest.ordered(nest.accesses) if all(side.axis is not axis for side in self.sides)
        ]
        self.first: dict[Axis, Expr] = {}
        self.ranks: list[Expr] = []  # a thread's place along each side
        self.arrays: dict[Symbol, Var] = {}
        self.thread = build.var(build.temporary("thread", ty.UINT))

    @cached_property
    def operands(self) -> list[_Operand]:
        operands, common = [], dict[ty.Type, list[Access]]()
        for read in self.distinct:
            if side := next((side for side in self.sides if read.depends_on(side.axis.symbol)), None):
                # Padding keeps a transposing store free of bank conflicts.
                padding = min(side.copies, self.run) if self._is_deep(read, side) else 0
                operands.append(self._operand(side, [read], side.length + padding))
            else:
                common.setdefault(read.node.type, []).append(read)
        for reads in common.values():
            together = _per_access(reads[0])
            for group in (reads[n : n + together] for n in range(0, len(reads), together)):
                operands.append(self._operand(None, group, 1 << (len(group) - 1).bit_length()))
        return operands

    @cached_property
    def results(self) -> dict[Access, Var]:
        """Tiles that collect a depth's writes, which the block then stores together."""
        width = self.sides[-1].length + 1
        return {
            w: array(f"{w.name}_results", w.node.type, self.depth, width, shared=True)
            for w in self.sweep.writes
        }

    @property
    def _shared(self) -> tuple[Var, ...]:
        return (*(operand.tile for operand in self.operands), *self.results.values())

    def _operand(self, side: Side | None, reads: list[Access], width: int) -> _Operand:
        tile = array(
            f"{reads[0].name}_tile", reads[0].node.type, self.buffers, self.depth, width, shared=True
        )
        return _Operand(tile, side, reads, width)

    def _is_deep(self, read: Access, side: Side) -> bool:
        """Whether its neighbours in memory lie along the loop."""
        return self.sweep.axis.is_near(read) and not side.axis.is_near(read)

    @property
    def bytes(self) -> int:
        return sum(ty.size_of(tile.type) or 0 for tile in self._shared)

    @property
    def _sizes(self) -> list[tuple[str, Expr]]:
        sizes = [(f"{axis.name}_number", axis.count) for axis in self.batch]
        return sizes + [(f"{s.axis.name}_tile", parts(s.axis.count, s.length)) for s in self.sides]

    @property
    def tiles(self) -> Expr:
        return product(size for _, size in self._sizes)

    def mapping(self, worthwhile: Expr) -> Mapping:
        nest, k, head = self.nest, self.sweep.axis, list[Stmt]()
        tile = build.temporary("tile", ty.UINT, const=False)
        places = [build.cast(place, ty.INT) for place in digits(build.var(tile), self._sizes, head)]
        head += map(Axis.declare, self.batch, places)
        for side, place in zip(self.sides, places[len(self.batch) :], strict=True):
            self.first[side.axis] = named(f"{side.axis.name}_first", build.mul(place, side.length), head)
        width = self.sides[-1].threads
        thread = build.add(build.mul(THREAD_Y, width), THREAD_X) if self.threads > width else THREAD_X
        head.append(Declare(self.thread.symbol, build.cast(thread, ty.UINT)))
        self.ranks = self._ranks(head)
        before, after = nest.body[: self.sweep.position], nest.body[self.sweep.position + 1 :]
        effects = nest.origins.effects(nest.body[: self.sweep.position + 1])
        quiet = not effects.impure and effects.writes.isdisjoint(nest.origins.memory)
        before = map_each(before, lambda statement: self._keep(statement, head))
        if not self.sweep.declares:
            after = (build.assign(k.index, k.at(count_of(k)), k.span), *after)
        body = (
            *head,
            *build.guarded(self.works, self._each(lambda _: before, quiet), nest.span),
            *self._sweep(quiet),
            *build.guarded(self.works, self._each(lambda _: after, False), nest.span),
        )
        small = are_small([*(axis.count for axis in (*nest.axes, k)), self.tiles])
        return Mapping(
            nest,
            "tiles" if self.sides[1:] else "strips",
            build.conjunction([small, *self.sweep.given, worthwhile]),
            self.tiles,
            (build.const(width), build.const(self.threads // width)),
            self.threads,
            tile,
            body,
            self.sides[-1].axis,
            self._shared,
            frozenset(access.lvalue for access in self.sweep.reads + self.sweep.writes),
            least_blocks=_REGISTERS // (self.sizes.registers * self.threads) if self.sizes.registers else 0,
        )

    def _ranks(self, head: list[Stmt]) -> list[Expr]:
        """A warp is 4 by 8, in zigzag order: shared memory serves twice as many lanes if pairs read alike."""
        if len(self.sides) == 1:
            return [THREAD_X]

        def bits(low: int, count: int) -> Expr:
            return build.binary("&", build.binary(">>", self.thread, low), (1 << count) - 1)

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

    def _place(self, side: Side, copy: Expr) -> Expr:
        """Where along its side a thread's iteration lies."""
        run, thread = min(self.run, side.copies), self.ranks[self.sides.index(side)]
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
        if quiet:
            return (Block((*head, *(axis.declare(_clipped(axis, n)) for axis, n in numbers.items()), *body)),)
        inside = build.conjunction(build.binary("<", n, count_of(axis)) for axis, n in numbers.items())
        return (Block((*head, If(inside, (*(axis.declare(n) for axis, n in numbers.items()), *body)))),)

    def _sweep(self, quiet: bool) -> Body:
        k, depth = self.sweep.axis, self.depth
        done = build.var(build.temporary(f"{k.name}_done", ty.INT, const=False))
        head: list[Stmt] = []
        left = named(f"{k.name}_left", build.sub(count_of(k), done), head)
        buffer = (
            named("buffer", build.binary("&", build.binary(">>", done, depth.bit_length() - 1), 1), head)
            if self.buffers > 1
            else build.const(0)
        )
        steps = If(
            build.binary(">=", left, depth),
            repeat(
                "deep", depth, lambda deep: self._step(done, buffer, deep, quiet), f"unroll {self._unrolled}"
            ),
            repeat(
                "deep",
                left,
                lambda deep: self._step(done, buffer, deep, quiet),
                f"unroll {1 if self.sides[1:] else min(4, self._unrolled)}",
            ),
        )
        work = build.guarded(self.works, (steps,), k.span)
        stores = (BARRIER, *self._store(done, left)) if self.results else ()
        if self.buffers > 1:
            first = self._load(build.const(0), build.const(0))
            following = If(
                build.binary(">", left, depth),
                self._load(build.add(done, depth), build.binary("^", buffer, 1)),
            )
            body = (*head, AWAIT_COPIES, BARRIER, following, *work, *stores)
        else:
            first, body = (
                (),
                (*head, *self._load(done, buffer), AWAIT_COPIES, BARRIER, *work, *stores, BARRIER),
            )
        init, test = (Declare(done.symbol, build.const(0)),), build.binary("<", done, count_of(k))
        step = Assign(ty.INT, done, build.const(depth), "+")
        return (
            *first,
            Loop(init, test, step, body, Target("end"), Target("next"), unroll="unroll 1", span=k.span),
            *[BARRIER] * bool(stores or (quiet and self._reads_results)),
        )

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
        return max(1, min(self.depth, _MOST_UNROLLED, 1 << (_LARGEST_UNROLLED // size).bit_length() >> 1))

    def _step(self, done: Expr, buffer: Expr, deep: Expr, quiet: bool) -> Body:
        """One iteration of the loop, for each of the thread's own."""
        k, loop, code = self.sweep.axis, self.nest.body[self.sweep.position], list[Stmt]()
        assert isinstance(loop, Loop)
        fetched = [
            (operand, self._fetch(operand, element(operand.tile, buffer, deep), code))
            for operand in self.operands
        ]
        index = k.at(build.add(done, deep))
        index_set = Declare(k.symbol, index) if self.sweep.declares else build.assign(k.index, index, k.span)

        def statements(copies: list[Expr]) -> Body:
            values = {
                read.lvalue: element(registers, copies[self.sides.index(operand.side)] if operand.side else n)
                for operand, registers in fetched
                for n, read in enumerate(operand.reads)
            }
            staged = {id(read.node): values[read.lvalue] for read in self.sweep.reads}
            staged |= {id(write.node): element(tile, deep, THREAD_X) for write, tile in self.results.items()}
            body = replaced(loop.body, staged)
            return (index_set, Block(body, loop.next))

        return (*code, *self._each(statements, quiet))

    def _fetch(self, operand: _Operand, row: Expr, code: list[Stmt]) -> Var:
        side, read = operand.side, operand.reads[0]
        count = side.copies if side else operand.width
        run = min(self.run, count) if side else count
        registers = array(f"{read.name}_part", read.node.type, count)
        code.append(Declare(registers.symbol))
        for n in range(0, count, run):
            source = element(row, fold(self._place(side, build.const(n))) if side else 0)
            target = element(registers, n)
            code.append(
                load_wide(target, source, run) if run > 1 else build.assign(target, source, read.node.span)
            )
        return registers

    def _load(self, done: Expr, buffer: Expr) -> Body:
        """Start to fill the tiles. Only the last ones can be short."""
        left = build.sub(count_of(self.sweep.axis), done)
        whole, short = (
            tuple(s for operand in self.operands for s in self._fill(operand, done, buffer, limit))
            for limit in (None, left)
        )
        return (If(build.binary(">=", left, self.depth), whole, short),)

    def _fill(self, operand: _Operand, done: Expr, buffer: Expr, limit: Expr | None) -> Body:
        k, side, read = self.sweep.axis, operand.side, operand.reads[0]
        length = side.length if side else 1

        def one(deep: Expr, place: Expr) -> Body:
            code: list[Stmt] = []
            deep, place = named("deep", deep, code), named("place", place, code)
            copies: list[Stmt] = [k.declare(build.add(done, deep))]
            if side:
                copies.append(side.axis.declare(_clipped(side.axis, build.add(self.first[side.axis], place))))
            copies += (
                start_copy(element(operand.tile, buffer, deep, place if side else n), each.lvalue)
                for n, each in enumerate(operand.reads)
                if each.lvalue
            )
            present = build.binary("<", deep, limit) if limit else build.const(1)
            return (Block((*code, *build.guarded(present, tuple(copies), read.node.span))),)

        if side and not self._is_deep(read, side):
            return self._cover(self.depth, length, length, one, bool(limit))
        # Beside another side, a warp's stores must spread over the banks, so it takes short runs.
        lanes = 2 * _per_access(read) if side and side.copies > 1 else WARP if side else self.threads
        return self._cover(length, self.depth, lanes, lambda place, deep: one(deep, place), bool(limit))

    def _store(self, done: Expr, left: Expr) -> Body:
        k, x = self.sweep.axis, self.sides[-1].axis

        def one(place: Expr, deep: Expr) -> Body:
            number = build.add(self.first[x], place)
            stores = (
                build.assign(write.lvalue, element(tile, deep, place), write.node.span)
                for write, tile in self.results.items()
                if write.lvalue
            )
            exists = build.conjunction(
                [build.binary("<", number, count_of(x)), build.binary("<", deep, left)]
            )
            return (If(exists, (x.declare(number), k.declare(build.add(done, deep)), *stores)),)

        length = self.sides[-1].length
        if any(self._is_deep(write, self.sides[-1]) for write in self.results):
            return self._cover(length, self.depth, WARP, one, False)
        return self._cover(self.depth, length, length, lambda deep, place: one(place, deep), False)

    def _cover(
        self, slow: int, fast: int, lanes: int, action: Callable[[Expr, Expr], Body], rare: bool
    ) -> Body:
        """Share out a `slow` by `fast` grid, with `lanes` neighbouring threads along a row."""
        lanes = min(lanes, fast, self.threads)
        rows, unroll = self.threads // lanes, f"unroll {1 if self.sides[1:] else 4}" if rare else "unroll"
        thread = self.thread
        down = build.cast(build.div(thread, lanes), ty.INT) if rows > 1 else build.const(0)
        along = build.cast(build.binary("%", thread, lanes) if rows > 1 else thread, ty.INT)

        def row(n: Expr) -> Body:
            place = build.add(build.mul(n, rows), down)
            return repeat(
                "column",
                fast // lanes,
                lambda m: action(place, build.add(build.mul(m, lanes), along)),
                unroll,
            )

        body = repeat("row", max(1, slow // rows), row, unroll)
        return build.guarded(build.binary("<", down, slow), body, self.nest.span) if rows > slow else body


def _per_access(access: Access) -> int:
    """How many of its elements the widest load brings."""
    return 1 if WIDEST % access.size else WIDEST // access.size


def _clipped(axis: Axis, number: Expr) -> Expr:
    return build.minimum(number, build.sub(count_of(axis), 1))
