"""Find the inner loop whose reads are worth loading into shared memory, and choose the tiles' sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

from hicupy.analysis.accesses import Access, as_counted
from hicupy.analysis.flow import Flow
from hicupy.analysis.origins import addressed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Call, CompoundLiteral, Const, Declare, Expr, Intrinsic, Label, Loop
from hicupy.ir.sequential import sequential
from hicupy.ir.traverse import contains, targets_outside, walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import WARP, Mapping, at_least, if_worthwhile, listed, per_processor, shared_room
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.sectors import Cut, overlap_text, runs_in_rows
from hicupy.rules.tile_layout import Layout, Side, Sizes, Sweep
from hicupy.rules.tiles import Tiling

_FEWEST_TILES = 16
_SHORTEST = 8  # iterations of the inner loop
_ACCUMULATOR_WORDS = 64  # registers for a thread's results
_COSTLY_WORDS = 8  # where the arithmetic, not the loads, takes the time
_MOST_KEPT = 8 << 10  # bytes, for all the iterations of a thread
_LARGEST_CHEAP = 150
_CHEAP_CALLS = ("fmin", "fmax", "fabs", "fma", "abs", "labs", "hicupy_min", "hicupy_max")
_THREADS_TO_STREAM = 1024  # for each multiprocessor: with so many, plain loads keep memory busy
_FEW_COLUMNS, _MANY_COLUMNS = 64, 128  # likewise, counting twice those in which strips overlap
# With fewer, more blocks would fit, and their tiles would take the room in the cache that loads wait in.
_COLUMN_REGISTERS = 40


def staged(nest: Nest, journal: Journal, narrow: bool) -> list[Mapping]:
    """Tiles over two axes if reads are shared along both. Otherwise, if `narrow` allows it, over one."""
    nest = nest.with_body(sequential(nest.body)).with_plain_updates()
    found = [
        journal.attempt("stage", loop.span, partial(_sweep, nest, position))
        for position, loop in enumerate(nest.body)
        if isinstance(loop, Loop)
    ]
    sweep = max(filter(None, found), key=lambda sweep: len(sweep.reads + sweep.writes), default=None)
    if sweep is None:
        return []
    pair = _pair(nest, sweep)
    if pair and _only_gathers(nest, sweep, pair):
        journal.refused("stage", sweep.axis.span, "iterations share only a table, which the cache serves")
        return []
    if not (pair or narrow) or not journal.allows("stage", sweep.axis.span):
        return []
    buffers = 1 + journal.allows("double-buffer", sweep.axis.span)
    layouts = list(
        _wide(nest, sweep, pair, buffers, journal) if pair else _narrow(nest, sweep, buffers, journal)
    )
    for layout, _ in layouts[:1]:
        _report(layout, journal)
    text = "smaller tiles, or none, are used when there would be too few blocks"
    long_enough = at_least(sweep.axis.count, _SHORTEST)
    return [
        Tiling(layout).mapping(if_worthwhile(nest, journal, [long_enough, *tests], text))
        for layout, tests in layouts
    ]


def _sweep(nest: Nest, position: int) -> Sweep | None:
    loop = nest.body[position]
    assert isinstance(loop, Loop)
    inside = [n for n, access in enumerate(nest.accesses) if access.loops[:1] and access.loops[0] is loop]
    reads = [access for n in inside if not (access := nest.accesses[n]).writes and access.lvalue]
    if not any(nest.accesses[n].lvalue for n in inside):
        return None
    counted = as_counted(loop, nest.origins)
    axis = counted and Axis.of(counted, loop.span, nest.invariants)
    if not counted or not axis:
        raise Inapplicable(
            "this loop's iterations are not the same for all threads, or not known before it starts"
        )
    before = nest.body[:position]
    if contains(nest.body, Label) or targets_outside(before):
        raise Inapplicable("an iteration may jump past this loop")
    if contains(before, CompoundLiteral) or addressed_in(walk(before)) & {a.symbol for a in nest.axes}:
        raise Inapplicable("a pointer to a compound literal or an index would have to last through this loop")
    moving = [read for read in reads if read.depends_on(axis.symbol)]
    movable = [read for read in moving if _is_direct(nest, read, axis)]
    accesses = [nest.accesses[n] for n in inside]
    # Each iteration of the loop writes another element, which none before it has read.
    strides = {a: axis.stride(a) for a in accesses if a.writes and _is_direct(nest, a, axis)}
    moves = {
        a: nest.invariants.value(stride.expr(ty.LONG))
        for a, stride in strides.items()
        if stride and stride.terms
    }
    fresh = [write for write, move in moves.items() if move]
    given = tuple(dict.fromkeys(build.binary("!=", move, 0) for move in moves.values() if move))
    unwritten = [
        read
        for read in movable
        if nest.is_unwritten(
            read, [a for a in nest.accesses[: inside[-1] + 1] if not _follows(a, read, fresh, accesses)]
        )
    ]
    writes = [
        write
        for write in fresh
        if not write.reads
        and nest.origins.effects(build.address(write.node)).reads.isdisjoint(nest.origins.memory)
        if all(
            a is write or (a in unwritten and a.lvalue == write.lvalue)
            for a in accesses
            if nest.may_meet(a, write)
        )
    ]
    if moving and not unwritten and not writes:
        name = (movable or moving)[0].name
        raise Inapplicable(
            f"the loop, or a statement before it, may write '{name}'"
            if movable
            else f"'{name}' is read under a condition, in a deeper loop, or at a place that is computed"
        )
    return Sweep(position, axis, counted.declares, unwritten, writes, given) if unwritten or writes else None


def _is_direct(nest: Nest, access: Access, axis: Axis) -> bool:
    return len(access.loops) == 1 and nest.is_movable(access, [axis.symbol])


def _follows(write: Access, read: Access, fresh: list[Access], order: list[Access]) -> bool:
    return write in fresh and write.lvalue == read.lvalue and order.index(write) > order.index(read)


def _pair(nest: Nest, sweep: Sweep) -> tuple[Axis, Axis] | None:
    """The two axes along which most reads are shared. The second suits the other accesses best."""

    def shared(pair: tuple[Axis, Axis]) -> int:
        along = [{id(read) for read in sweep.reads if not read.depends_on(axis.symbol)} for axis in pair]
        return len(along[0] | along[1]) if all(along) else 0

    order = nest.ordered([access for access in nest.accesses if access not in sweep.reads])
    best = max(reversed(list(combinations(order, 2))), key=shared, default=None)
    return best if best and shared(best) else None


def _words(nest: Nest, sweep: Sweep) -> tuple[int, int]:
    """The registers that one iteration's results take during the loop, and how many all may take."""
    assert isinstance(loop := nest.body[sweep.position], Loop)
    kept = {s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare)} - {sweep.axis.symbol}
    first = Flow(loop.body)
    changed = [s for s in kept & nest.origins.effects(loop).writes if first.is_read(first.entry, s)]
    words = sum(-(-(ty.size_of(symbol.type) or 0) // 4) for symbol in changed)
    writes = not nest.origins.effects(loop).writes.isdisjoint(nest.origins.memory)
    # Wide operands take twice as long to fetch, so each must serve as many results.
    wide = max(read.size for read in sweep.reads) > 4
    return max(1, words), _COSTLY_WORDS if _is_costly(loop) or writes else _ACCUMULATOR_WORDS * (
        1 + (wide and words > 1)
    )


def _is_costly(loop: Loop) -> bool:
    nodes = list(walk(loop.body))
    return len(nodes) > _LARGEST_CHEAP or any(
        isinstance(node, Loop | Call)
        or (
            isinstance(node, Intrinsic)
            and node.name not in _CHEAP_CALLS
            and node.name[:-1] not in _CHEAP_CALLS
        )
        or (isinstance(node, Binary) and node.op in ("/", "%") and not isinstance(node.right, Const))
        for node in nodes
    )


def _most_copies(nest: Nest, sweep: Sweep, journal: Journal) -> int:
    """How many iterations may share a thread, which keeps the variables of them all."""
    if nest.shares_variables:
        journal.refused(
            "register-tile", nest.span, "a function or an array's length uses the loop's variables"
        )
    if nest.shares_variables or not journal.allows("register-tile", nest.span):
        return 1
    kept = (s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare))
    bytes = sum(ty.size_of(symbol.type) or 0 for symbol in kept if symbol.storage != "static")
    return max(1, _MOST_KEPT // max(1, bytes))


def _only_gathers(nest: Nest, sweep: Sweep, pair: tuple[Axis, Axis]) -> bool:
    """Whether tiles would hold only a table, such as a filter's taps, and each iteration loads its own data.

    They would then save next to nothing, and their layout would pull a warp's loads apart.
    """
    loop = nest.body[sweep.position]
    own = any(
        access.lvalue
        and access.loops[:1]
        and access.loops[0] is loop
        and all(access.depends_on(axis.symbol) for axis in (*pair, sweep.axis))
        for access in nest.accesses
    )
    y, x = pair
    return own and all(read.depends_on(x.symbol) == read.depends_on(y.symbol) for read in sweep.reads)


def _wide(
    nest: Nest, sweep: Sweep, pair: tuple[Axis, Axis], buffers: int, journal: Journal
) -> Iterator[tuple[Layout, list[Expr]]]:
    y, x = pair
    sweep = replace(
        sweep, reads=[r for r in sweep.reads if not (r.depends_on(x.symbol) and r.depends_on(y.symbol))]
    )
    sweep = replace(sweep, writes=[])
    words, budget = _words(nest, sweep)
    most = max(1, min(budget // words, _most_copies(nest, sweep, journal)))
    copies = [
        (r, c) for r, c in ((8, 8), (8, 4), (4, 8), (4, 4), (4, 2), (2, 2), (2, 1), (1, 1)) if r * c <= most
    ]

    def layout(sizes: tuple[int, ...]) -> Layout:
        down, along, rows, columns, depth = sizes
        registers = 256 if rows * columns * words > _ACCUMULATOR_WORDS else 128
        return Layout(
            nest, sweep, Sizes([Side(y, down, rows), Side(x, along, columns)], depth, buffers, registers)
        )

    def choose(name: str, copies: list[tuple[int, int]]) -> Layout | None:
        shapes = [
            (*threads, *each, depth)
            for each in copies
            # With all the registers that a thread can have, only two smaller blocks fit side by side.
            for threads in [(16, 16), (8, 16), (16, 8)][each[0] * each[1] * words > _ACCUMULATOR_WORDS :]
            for depth in (16, 8, 32, 4)
        ]
        shapes = [sizes for sizes in shapes if layout(sizes).bytes <= shared_room(nest)]
        meaning = "threads down and across, results down and across for each, depth"
        return layout(journal.choose(name, meaning, shapes)) if shapes else None

    large = choose("tiles", copies[:4])
    if large is None:
        journal.refused("stage", sweep.axis.span, "shared memory has no room for a tile of each read")
        return
    filled = [at_least(side.axis.count, side.length // 4) for side in large.sides]
    smaller = [(r, c) for r, c in copies if 4 * r * c <= copies[0][0] * copies[0][1] and r * c > 2]
    small = (
        choose("small-tiles", smaller[:3]) if smaller and journal.allows("fill-device", nest.span) else None
    )
    yield large, [*filled, at_least(large.tiles, per_processor(1) if small else _FEWEST_TILES)]
    if small:
        yield (
            small,
            [
                *(at_least(side.axis.count, side.length // 4) for side in small.sides),
                at_least(small.tiles, _FEWEST_TILES),
            ],
        )


def _narrow(nest: Nest, sweep: Sweep, buffers: int, journal: Journal) -> Iterator[tuple[Layout, list[Expr]]]:
    k, order = sweep.axis, nest.ordered(nest.accesses)
    x = min(reversed(order), key=lambda axis: sum(read.depends_on(axis.symbol) for read in sweep.reads))
    common = [read for read in sweep.reads if not read.depends_on(x.symbol)]
    own = [read for read in sweep.reads if read not in common and (k.is_near(read) or x.is_near(read))]
    writes = [
        write
        for write in sweep.writes
        if write.depends_on(x.symbol) and (k.is_near(write) or x.is_near(write))
    ]
    across = [write for write in writes if not x.is_near(write)]
    writes = across or writes
    sweep = replace(
        sweep, reads=[read for read in sweep.reads if read in common or read in own], writes=writes
    )
    if not (common or own or writes):
        return

    down_columns = not across and all(map(x.is_near, own))
    assert isinstance(loop := nest.body[sweep.position], Loop)
    registers = _COLUMN_REGISTERS if down_columns and writes and not _is_costly(loop) else 0

    def choose(name: str, shapes: Iterable[tuple[int, ...]]) -> list[Layout]:
        layouts: dict[tuple[int, ...], Layout] = {
            (threads, each, depth, crews): Layout(
                nest, sweep, Sizes([Side(x, threads, each)], depth, buffers, registers, crews)
            )
            for threads, each, depth, crews in shapes
        }
        fitting = [sizes for sizes, layout in layouts.items() if layout.bytes <= shared_room(nest)]
        if not fitting:
            journal.refused("stage", k.span, "shared memory has no room for a tile of each read")
        meaning = "threads, iterations for each, depth, crews that move data"
        return [_aligned(layouts[journal.choose(name, meaning, fitting)], journal)] if fitting else []

    filled = at_least(x.count, WARP // 2)
    if not own and not writes:
        each = (1, 2, 4)[: _most_copies(nest, sweep, journal).bit_length()]
        shapes = ((t, n, depth, 1) for n in each for t in (256, 128, 64) for depth in (256, 128, 512, 32))
        yield from ((layout, [filled]) for layout in choose("strips", shapes))
        return
    # With few threads, deep tiles keep memory busy. With many, tiles serve only to coalesce.
    few = build.binary("<", nest.total, per_processor(_THREADS_TO_STREAM))
    deep = [
        (t, 1, depth, crews)
        for t in (32, 64, 128)
        for depth in ((64, 128, 32, 16, 8) if down_columns else (128, 64, 32, 16, 8))
        for crews in ((8, 4, 2, 1) if down_columns else (4, 8, 2, 1))
    ]
    if across and not any(map(x.is_near, own)) and not _is_costly(loop):
        # Fewer rows in a block: their stores are longer, and other blocks load while this one stores.
        deep[:0] = [(8, 1, 256, 16), (8, 1, 128, 16), (16, 1, 128, 16), (16, 1, 128, 8), (8, 1, 256, 32)]
    for layout in choose("strips", deep):
        if down_columns and not _is_costly(loop) and journal.allows("fill-device", nest.span):
            yield from ((each, [filled, few, *tests]) for each, tests in _by_depth(layout, choose))
            return
        yield layout, [filled, few, *[at_least(k.count, layout.depth)] * (layout.sides[0].threads < WARP)]
    if not down_columns:
        shapes = ((t, 1, depth, 1) for depth in (32, 16, 8) for t in (64, 128, 32))
        yield from (
            (layout, [filled, at_least(k.count, 2 * _SHORTEST)]) for layout in choose("short-strips", shapes)
        )


def _by_depth(
    usual: Layout, choose: Callable[[str, Iterable[tuple[int, ...]]], list[Layout]]
) -> Iterator[tuple[Layout, list[Expr]]]:
    """Strips down columns all load at once, so their number and depth set how much is under way.

    Too little leaves memory idle. Too much drives out of the cache the lines that neighbouring strips share.
    """

    def at_most(columns: int, layout: Layout) -> list[Expr]:
        return [build.binary("<=", build.mul(layout.tiles, layout.sides[0].length), per_processor(columns))]

    deep = [(WARP, 1, depth, crews) for depth in range(128, 0, -16) for crews in (16, 8)]
    for layout in choose("deep-strips", deep):
        if 2 * layout.depth >= 3 * usual.depth:
            yield layout, at_most(_FEW_COLUMNS, layout)
    shapes = [(t, 1, depth, crews) for depth in (32, 16, 8) for t, crews in ((64, 4), (64, 8), (32, 8))]
    shallow = choose("shallow-strips", shapes) if usual.sweep.writes else []
    shallow = [layout for layout in shallow if layout.depth < usual.depth]
    yield usual, at_most(_MANY_COLUMNS, usual) if shallow else []
    yield from ((layout, []) for layout in shallow)


def _aligned(layout: Layout, journal: Journal) -> Layout:
    """Make its stores start at sectors, where they can."""
    nest, (side,), k = layout.nest, layout.sides, layout.sweep.axis
    axes, writes = [*nest.axes, k], layout.sweep.writes
    if not writes or not journal.allows("align-stores", k.span):
        return layout
    if any(layout.is_deep(write, side) for write in writes):
        layout.rotated = [w for w in writes if layout.depth > WARP and runs_in_rows(nest, w, k, axes)]
        if layout.rotated:
            names = listed(write.name for write in layout.rotated)
            journal.applied("align-stores", k.span, f"a warp's stores to {names} start where a sector does")
    elif cut := journal.attempt("align-stores", k.span, partial(_overlapping, layout)):
        layout.cuts[side.axis] = cut
        journal.applied("align-stores", k.span, overlap_text(write.name for write in writes))
    return layout


def _overlapping(layout: Layout) -> Cut:
    """Two strips then run the iterations in which they overlap, up to the end of the loop."""
    nest, sweep, (side,) = layout.nest, layout.sweep, layout.sides
    repeated = nest.body[: sweep.position + 1]
    inside = {id(node) for node in walk(repeated)}
    accesses = [a for a in nest.accesses if id(a.node) in inside and a not in sweep.writes]
    if nest.reductions or nest.origins.effects(repeated).impure or any(a.writes for a in accesses):
        raise Inapplicable("strips would overlap, and so repeat an iteration's side effects")
    for read in accesses:
        if any(other.writes and nest.may_meet(read, other) for other in nest.accesses):
            raise Inapplicable(f"strips would overlap where '{read.name}' is both read and written")
    for write in sweep.writes:
        if any(other is not write and nest.may_meet(write, other) for other in nest.accesses):
            raise Inapplicable(f"another strip would store what this one goes on to use of '{write.name}'")
    return Cut.overlapping(nest, side.axis, side.length, sweep.writes, [*nest.axes, sweep.axis])


def _report(layout: Layout, journal: Journal) -> None:
    k, sides = layout.sweep.axis, layout.sides
    block = " by ".join(f"{side.length} values of '{side.axis.name}'" for side in sides)
    names = listed(access.name for access in layout.sweep.reads + layout.sweep.writes)
    journal.applied(
        "stage",
        k.span,
        f"a block runs {block}, and moves {names} for {layout.depth} values of '{k.name}' at a time",
    )
    if layout.buffers > 1:
        journal.applied("double-buffer", k.span, "the next tiles load while these are used")
    if any(side.copies > 1 for side in sides):
        each = "x".join(str(side.copies) for side in sides)
        journal.applied(
            "register-tile",
            layout.nest.span,
            f"a thread runs {each} iterations, and loads what they share once",
        )
