"""Many reductions side by side, one for each iteration of a nest: row sums, column sums and their like.

The launcher sizes the *group* of threads that shares one, from a single thread to a whole block. Groups
lie along whichever direction coalesces. If there are too few to fill the device, several blocks each
reduce a chunk. The last of a batch of chunks to finish combines them in order, and so on up a tree.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import REACHED
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.atomics import is_atomic
from hicupy.ir.launcher import copy_bytes, workspace
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Call,
    Declare,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Stmt,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, symbols, targets_outside, walk
from hicupy.passes.accumulators import Registers
from hicupy.passes.reductions import Reducer, keep, start
from hicupy.rules.coalesce import thread_order
from hicupy.rules.inner import Inner, is_quiet, suit_threads
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import (
    BARRIER,
    THREAD_X,
    THREAD_Y,
    WARP,
    Mapping,
    are_small,
    digits,
    launched,
    listed,
    named,
    parts,
    per_processor,
    power_of_two,
)
from hicupy.rules.nest import Axis, Nest

THREADS = 256
_MOST_SPLIT = 4096  # blocks, before they are split
_FIRST_SLOT = 8  # of the workspaces
_BATCH = 32  # chunks for each thread that combines them; the device is idle while the last group does
_RAGGED_SHARE = 6  # iterations for each thread, in a row of the mean length
_SHORTEST_CHUNK = 16  # iterations for each thread


def grouped(
    nest: Nest, loops: list[Inner], journal: Journal, kind: type[Groups] | None = None
) -> list[Mapping]:
    """For a body that only prepares one reduction, runs it, and uses the result."""
    if len(loops) != 1 or not (inner := loops[0]).reductions or contains(nest.body, Label):
        return []
    position = next((n for n, statement in enumerate(nest.body) if statement is inner.outer), None)
    if position is None or any(r.section.ranges for r in inner.reductions):
        return []
    before, after = nest.body[:position], nest.body[position + 1 :]
    if (
        not _stands_alone(nest, inner, (*before, *after))
        or not is_quiet(nest, before)
        or targets_outside(before)
    ):
        return []
    inner.require_shareable(kernel_flow(replace(nest.stage, body=nest.body), nest.origins))
    return [(kind or Groups)(nest, inner, journal).mapping(before, after)]


def _stands_alone(nest: Nest, inner: Inner, around: Body) -> bool:
    """Whether no barrier need come between the loop's effects and the statements around it."""
    origins, memory = nest.origins, nest.origins.memory - nest.reduced
    calls = (node for node in walk(inner.outer) if isinstance(node, Call | Intrinsic) and not is_atomic(node))
    if any(origins.own_effects(call).impure for call in calls):
        return False
    written, others = origins.effects(inner.outer).writes & memory, origins.effects((*around, *inner.limits))
    used = (others.reads | others.writes) & memory
    return not written or (nest.apart and written.isdisjoint(used) and REACHED not in written | used)


class Groups:
    wanted_blocks = 32  # for each multiprocessor

    def __init__(self, nest: Nest, inner: Inner, journal: Journal) -> None:
        self.nest, self.inner, self.journal = nest, inner, journal
        self.in_rows = suit_threads(nest, [inner])
        self.rank, self.lane = (THREAD_X, THREAD_Y) if self.in_rows else (THREAD_Y, THREAD_X)
        self.size = launched(self._size(), "group_size")
        self.lanes = launched(build.div(THREADS, self.size), "groups")
        self.blocks = parts(nest.total, self.lanes)
        self.chunks = launched(self._chunks(), "chunks", ty.UINT)
        self.shared: list[Var] = []
        self.shuffles = journal.allows("shuffle", inner.span)

    def _size(self) -> Expr:
        count, choose = self.inner.count, self.journal.choose
        most = build.lift(THREADS)
        if not self.in_rows:
            (widest,) = choose("columns", "the most reductions side by side", [(128,), (64,), (32,), (256,)])
            most = build.div(THREADS, power_of_two(self.nest.total, 1, widest))
        if count:
            (each,) = choose(
                "group", "iterations for each thread of a short reduction", [(8,), (4,), (16,), (64,)]
            )
            return build.minimum(power_of_two(parts(count, each), 1, THREADS), most)
        # Lengths that are read from memory, as a sparse matrix's are, tend to be short.
        ragged = contains([axis.count for axis in self.inner.axes], Index)
        sizes = [8, 4, 2, 16, 32, 64, 256] if ragged else [64, 32, 8, 128, 256]
        mean = self._mean_length() if ragged else None
        meaning = "threads for each reduction" + ", or 0 to go by their mean length" * bool(mean)
        (size,) = choose("group", meaning, [(n,) for n in [0] * bool(mean) + sizes])
        if mean and not size:
            return build.minimum(power_of_two(build.div(mean, _RAGGED_SHARE), 4, WARP), most)
        return build.minimum(size, most)

    def _mean_length(self) -> Expr | None:
        """A guess for the launcher: between them, the rows cover the arrays that they run along."""
        axis, origins = self.inner.axes[-1], self.nest.origins
        if symbols(axis.start).keys() <= {c.symbol for c in self.nest.stage.captures}:
            return None  # they all start in one place
        numbers = {origins.place_of(c.symbol): c.argument for c in self.nest.stage.captures}
        lengths = [
            build.div(copy_bytes(number), abs(stride))
            for access in self.inner.accesses
            if (stride := (axis.stride(access) or Poly()).constant)
            for place in access.places
            if len(access.places) == 1 and (number := numbers.get(place)) is not None
        ]
        if not lengths:
            return None
        return Intrinsic(ty.ULONG, "hicupy_divide", (lengths[0], self.nest.total))

    def _chunks(self) -> Expr:
        if not self.inner.count or not self.journal.allows("split-reduction", self.inner.span):
            return build.const(1)
        text = "where the reductions are too few to fill the device, several blocks share each"
        self.journal.applied("split-reduction", self.inner.span, text)
        wanted = build.minimum(per_processor(self.wanted_blocks), 2 * _MOST_SPLIT)
        idle = Intrinsic(ty.ULONG, "hicupy_divide", (build.cast(wanted, ty.ULONG), self.blocks))
        long = build.div(self.inner.count, build.mul(self.size, _SHORTEST_CHUNK))
        return build.maximum(build.minimum(idle, long), 1)

    def mapping(self, before: Body, after: Body) -> Mapping:
        nest, inner, head = self.nest, self.inner, list[Stmt]()
        order, tile = thread_order(nest, self.journal), build.temporary("tile", ty.UINT, const=False)
        split = build.constant(self.chunks) != 1
        *chunk, block = digits(
            build.var(tile), [("chunk", self.chunks)] * split + [("block", self.blocks)], head
        )
        number = named("group", build.add(build.mul(block, self.lanes), self.lane), head)
        total = launched(nest.total, "iterations", ty.UINT)
        exists = named("exists", build.binary("<", number, total), head)
        # A group past the end repeats the last one's preparations, and so reaches every barrier.
        sizes = [(f"{axis.name}_number", axis.count) for axis in order]
        places = digits(build.minimum(number, build.sub(total, 1)), sizes, head)
        head += (axis.declare(build.cast(place, ty.INT)) for axis, place in zip(order, places, strict=True))
        rank = build.add(build.mul(chunk[0], self.size), self.rank) if split else self.rank
        reducer = Reducer(
            nest.stage, inner.reductions, inner.strided(rank, build.mul(self.chunks, self.size))
        )
        sums = [Registers(goal, reducer.operator(goal)) for goal in reducer.goals]
        work = (*start(sums), If(exists, reducer.lowered(sums)), *self._gathered(sums))
        leads = build.conjunction([exists, build.binary("==", self.rank, 0)])
        finish: Body = (If(leads, (*(s for each in sums for s in keep(each)), *after)),)
        if split:
            finish = self._combined(sums, block, chunk[0], number, finish)
        # A repeating group must not see what the last one goes on to write, which may be no valid subscript.
        read = nest.origins.effects(before).reads & nest.origins.memory
        written = nest.origins.effects(after).writes & nest.origins.memory
        if read and written and (read & written or REACHED in read | written or not nest.apart):
            work = (BARRIER, *work)
        self._report(order)
        tiles = build.mul(self.blocks, self.chunks)
        return Mapping(
            nest,
            "groups",
            are_small([nest.total]),
            tiles,
            (self.size, self.lanes) if self.in_rows else (self.lanes, self.size),
            THREADS,
            tile,
            (*head, *before, *work, *finish),
            inner.axes[-1] if self.in_rows else order[-1],
            tuple(self.shared),
            inner=tuple(inner.axes),
        )

    def _gathered(self, sums: list[Registers]) -> Body:
        """The first thread of each group gets its result."""
        return self._to_first(sums, self.rank, self.size, build.const(1) if self.in_rows else self.lanes)

    def _to_first(self, sums: list[Registers], rank: Expr, size: Expr, pitch: Expr) -> Body:
        code = []
        for each in sums:
            name = f"hicupy::reduce_to_first<{each.operator.combiner}, {str(self.shuffles).lower()}>"
            part = build.var(each.parts[0])
            gathered = Intrinsic(part.type, name, (part, rank, size, pitch), pure=False)
            code.append(build.assign(part, gathered, self.inner.span))
        return tuple(code)

    def _combined(self, sums: list[Registers], block: Expr, chunk: Expr, number: Expr, finish: Body) -> Body:
        """Each level of the tree has `count` results, which the workspaces hold after the `earlier` ones."""
        span, chunks, done = self.inner.span, self.chunks, Target("tile_done")
        is_split, row = build.binary(">", chunks, 1), build.mul(self.blocks, self.lanes)
        pitch = launched(row, "groups_in_all", ty.UINT)
        most = launched(build.mul(self.size, _BATCH), "batch_size", ty.UINT)
        own, count, earlier, other = (
            build.var(build.temporary(name, ty.UINT, const=False))
            for name in ("own", "count", "earlier", "other")
        )
        level: list[Stmt] = []
        batch = named("batch", build.div(own, most), level)
        first = named("first", build.mul(batch, most), level)
        members = named("members", build.minimum(build.sub(count, first), most), level)
        stores, resets, loads = [], [], []
        for slot, each in enumerate(sums, _FIRST_SLOT):
            part = build.var(each.parts[0])
            bytes = build.product([row, chunks, build.const(2 * (ty.size_of(part.type) or 0))])
            results = workspace(slot, build.choice(is_split, bytes, build.const(0, ty.ULONG)), part.type)
            mine, theirs = (
                build.index(results, build.add(build.mul(build.add(earlier, n), pitch), number))
                for n in (own, build.add(first, other))
            )
            stores.append(build.assign(mine, part, span))
            resets.append(build.assign(part, each.operator.identity, span))
            loads.append(each.operator.accumulate(part, theirs, span))
        # A counter for each result above the lowest level. There are at most half as many as chunks.
        arrived = Symbol("arrived", ty.Array(ty.ULLONG, _MOST_SPLIT), "static", generated=True)
        above = build.add(build.sub(build.add(earlier, count), chunks), batch)
        place = build.add(build.mul(above, launched(self.blocks, "block_size", ty.UINT)), block)
        counter = build.address(build.index(build.var(arrived), place))
        is_last = Intrinsic(ty.BOOL, "hicupy::is_last_block", (counter, members), pure=False)
        level += (
            If(build.binary("==", self.rank, 0), tuple(stores)),
            If(build.unary("!", is_last), (Jump(done),)),
            *resets,
            _loop(
                Declare(other.symbol, build.cast(self.rank, ty.UINT)),
                build.binary("<", other, members),
                Assign(ty.UINT, other, self.size, "+"),
                tuple(loads),
                "unroll 8",
            ),
            *self._gathered(sums),
            build.assign(own, batch, span),
            build.assign(earlier, build.add(earlier, count), span),
        )
        fewer = Assign(ty.UINT, count, build.add(build.div(build.sub(count, 1), most), 1))
        tree = _loop(
            Declare(count.symbol, chunks), build.binary(">", count, 1), fewer, tuple(level), "unroll 1"
        )
        head = (
            Declare(arrived),
            Declare(own.symbol, chunk),
            Declare(earlier.symbol, build.const(0, ty.UINT)),
        )
        return (Block((*head, tree, *finish), done, span=span),)

    def _report(self, order: list[Axis]) -> None:
        inner, names = self.inner, listed(axis.name for axis in self.inner.axes)
        along = inner.axes[-1] if self.in_rows else order[-1]
        text = f"a group of threads shares {names}, and neighbouring threads differ in '{along.name}'"
        self.journal.applied("cooperate", inner.span, text)
        if self.shuffles:
            results = listed(r.section.variable.text for r in inner.reductions)
            self.journal.applied(
                "shuffle", inner.span, f"the group's threads combine their parts of {results}"
            )


def _loop(init: Stmt, test: Expr, step: Expr, body: Body, unroll: str) -> Loop:
    return Loop((init,), test, step, body, Target("end"), Target("next"), unroll=unroll)
