"""Choose the sizes of tiles over one axis."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir.nodes import Expr, Loop
from hicupy.ir.traverse import walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import WARP, at_least, listed, per_processor, shared_room
from hicupy.rules.nest import SECTOR, Axis, Nest
from hicupy.rules.precompute import with_terms
from hicupy.rules.sectors import Cut, overlap_text, runs_in_rows
from hicupy.rules.tile_layout import Layout, Side, Sizes, Sweep
from hicupy.rules.tile_sizes import is_costly, most_copies

SHORTEST_SWEEP = 8  # iterations of the inner loop
_THREADS_TO_STREAM = 1024  # for each multiprocessor: with so many, plain loads keep memory busy
# Likewise, counting twice those in which strips overlap.
_FEWEST_COLUMNS, _FEW_COLUMNS, _SOME_COLUMNS, _MANY_COLUMNS = 32, 64, 96, 128
# With fewer, more blocks would fit, and their tiles would take the room in the cache that loads wait in.
_COLUMN_REGISTERS = 40
# Two narrow strips share a multiprocessor. Their one working warp sets the pace, so it fetches far ahead.
_NARROW_REGISTERS, _NARROW_UNROLLED = 64, 32


def strip_layouts(
    nest: Nest, main: Sweep, found: list[Sweep], buffers: int, journal: Journal
) -> Iterator[tuple[Layout, list[Expr]]]:
    """For the `main` loop and, if that streams through memory, all the others."""
    k, order = main.axis, nest.ordered(nest.accesses)
    x = min(reversed(order), key=lambda axis: sum(read.depends_on(axis.symbol) for read in main.reads))
    main = _served(main, x)
    if not (main.reads or main.writes):
        return
    streams = any(access.depends_on(x.symbol) for access in main.reads + main.writes)
    served = (_served(each, x) for each in found)
    sweeps = [each for each in served if each.reads or each.writes] if streams else [main]
    if streams:
        sweeps = [_shared_out(nest, sweep, journal) for sweep in sweeps]
    own = [read for sweep in sweeps for read in sweep.reads if read.depends_on(x.symbol)]
    writes = [write for sweep in sweeps for write in sweep.writes]
    across = [write for write in writes if not x.is_near(write)]
    down_columns = not across and all(map(x.is_near, own))
    costly = any(isinstance(loop := nest.body[s.position], Loop) and is_costly(loop, s.terms) for s in sweeps)
    has_terms = any(sweep.terms for sweep in sweeps)
    registers = _COLUMN_REGISTERS if down_columns and writes and not (costly or has_terms) else 0

    def is_narrow(threads: int) -> bool:
        return down_columns and threads < WARP

    def layout_of(threads: int, each: int, depth: int, crews: int) -> Layout:
        sizes = Sizes([Side(x, threads, each)], depth, buffers, registers, crews)
        if is_narrow(threads):
            sizes = replace(sizes, registers=_NARROW_REGISTERS, unrolled=_NARROW_UNROLLED)
        layout = Layout(nest, sweeps[0], sizes)
        for sweep in sweeps[1:]:
            layout = Layout(nest, sweep, sizes, previous=layout)
        return layout

    def choose(name: str, shapes: Iterable[tuple[int, ...]]) -> list[Layout]:
        layouts = {shape: layout_of(*shape) for shape in shapes}
        fitting = [sizes for sizes, layout in layouts.items() if layout.bytes <= shared_room(nest)]
        if not fitting:
            journal.refused("stage", k.span, "shared memory has no room for a tile of each read")
        meaning = "threads, iterations for each, depth, crews that move data"
        chosen = [layouts[journal.choose(name, meaning, fitting)]] if fitting else []
        # Narrow strips have no room to overlap.
        return [each if is_narrow(each.sides[0].threads) else _aligned(each, journal) for each in chosen]

    filled = at_least(x.count, WARP // 2)
    if not own and not writes:
        each = (1, 2, 4)[: most_copies(nest, main, journal).bit_length()]
        shapes = ((t, n, depth, 1) for n in each for t in (256, 128, 64) for depth in (256, 128, 512, 32))
        yield from ((layout, [filled]) for layout in choose("strips", shapes))
        return
    # With few threads, deep tiles keep memory busy. With many, tiles serve only to coalesce.
    few = build.binary("<", nest.total, per_processor(_THREADS_TO_STREAM))
    deep = [
        (t, 1, depth, crews)
        for t in (32, 64, 128)
        for depth in ((64, 128, 32, 16, 8) if down_columns else (128, 64, 32, 16, 8))
        for crews in ((8, 4, 2, 1) if down_columns or has_terms else (4, 8, 2, 1))
    ]
    if across and not any(map(x.is_near, own)) and not costly:
        # Fewer rows in a block: their stores are longer, and other blocks load while this one stores.
        deep[:0] = [(8, 1, 256, 16), (8, 1, 128, 16), (16, 1, 128, 16), (16, 1, 128, 8), (8, 1, 256, 32)]
    for layout in choose("strips", deep):
        if down_columns and not costly and journal.allows("fill-device", nest.span):
            yield from ((each, [filled, few, *tests]) for each, tests in _by_depth(layout, choose))
            return
        yield layout, [filled, few, *[at_least(k.count, layout.depth)] * (layout.sides[0].threads < WARP)]
    if not down_columns:
        shapes = ((t, 1, depth, 1) for depth in (32, 16, 8) for t in (64, 128, 32))
        yield from (
            (layout, [filled, at_least(k.count, 2 * SHORTEST_SWEEP)])
            for layout in choose("short-strips", shapes)
        )


def _served(sweep: Sweep, x: Axis) -> Sweep:
    """With only the accesses that a strip along `x` can share or coalesce."""

    def is_near(access: Access) -> bool:
        return sweep.axis.is_near(access) or x.is_near(access)

    writes = [write for write in sweep.writes if write.depends_on(x.symbol) and is_near(write)]
    reads = [read for read in sweep.reads if not read.depends_on(x.symbol) or is_near(read)]
    return replace(sweep, reads=reads, writes=[write for write in writes if not x.is_near(write)] or writes)


def _shared_out(nest: Nest, sweep: Sweep, journal: Journal) -> Sweep:
    shared = with_terms(nest, sweep)
    if not shared.terms or not journal.allows("precompute", sweep.axis.span):
        return sweep
    for term in shared.terms:
        text = f"all of a strip's threads work this out, ahead of the loop over '{sweep.axis.name}'"
        journal.applied("precompute", term.node.span, text)
    return shared


def _by_depth(
    usual: Layout, choose: Callable[[str, Iterable[tuple[int, ...]]], list[Layout]]
) -> Iterator[tuple[Layout, list[Expr]]]:
    """Strips down columns all load at once, so their number and depth set how much is under way.

    Too little leaves memory idle. Too much drives out of the cache the lines that neighbouring strips share.
    """

    def at_most(columns: int, layout: Layout) -> list[Expr]:
        return [build.binary("<=", build.mul(layout.tiles, layout.sides[0].length), per_processor(columns))]

    narrow = [(WARP // 2, 1, depth, crews) for depth in range(256, 0, -32) for crews in (32, 16)]
    accesses = [access for each in usual.all for access in each.sweep.reads + each.sweep.writes]
    has_sectors = all(WARP // 2 * access.size > SECTOR for access in accesses)
    for layout in choose("narrow-strips", narrow) if has_sectors else []:
        yield layout, [*at_most(_FEWEST_COLUMNS, usual), at_least(layout.sweep.axis.count, layout.depth)]
    deep = [(WARP, 1, depth, crews) for depth in range(128, 0, -16) for crews in (16, 8)]
    for layout in choose("deep-strips", deep):
        if 2 * layout.depth >= 3 * usual.depth:
            yield layout, at_most(_FEW_COLUMNS, layout)
    if not any(access.writes for access in accesses):
        shapes = [(WARP, 1, depth, 8) for depth in (80, 96, usual.depth)]
        middle = [layout for layout in choose("middle-strips", shapes) if layout.depth > usual.depth]
        yield from ((layout, at_most(_SOME_COLUMNS, layout)) for layout in middle)
        yield usual, []
        return
    shapes = [(t, 1, depth, crews) for depth in (32, 16, 8) for t, crews in ((64, 4), (64, 8), (32, 8))]
    shallow = [layout for layout in choose("shallow-strips", shapes) if layout.depth < usual.depth]
    yield usual, at_most(_MANY_COLUMNS, usual) if shallow else []
    yield from ((layout, []) for layout in shallow)


def _aligned(layout: Layout, journal: Journal) -> Layout:
    """Make its stores start at sectors, where they can."""
    for each in layout.all:
        _align(each, each is layout, journal)
    return layout


def _align(layout: Layout, is_last: bool, journal: Journal) -> None:
    nest, (side,), k = layout.nest, layout.sides, layout.sweep.axis
    axes, writes = [*nest.axes, k], layout.sweep.writes
    if not writes or not journal.allows("align-stores", k.span):
        return
    if any(layout.is_deep(write, side) for write in writes):
        layout.rotated = [w for w in writes if layout.depth > WARP and runs_in_rows(nest, w, k, axes)]
        if layout.rotated:
            names = listed(write.name for write in layout.rotated)
            journal.applied("align-stores", k.span, f"a warp's stores to {names} start where a sector does")
    elif is_last and (cut := journal.attempt("align-stores", k.span, partial(_overlapping, layout))):
        layout.cuts[side.axis] = cut
        journal.applied("align-stores", k.span, overlap_text(write.name for write in writes))


def _overlapping(layout: Layout) -> Cut:
    """Two strips then run the iterations in which they overlap, up to the end of the loop."""
    nest, sweep, (side,) = layout.nest, layout.sweep, layout.sides
    repeated = nest.body[: sweep.position + 1]
    inside = {id(node) for node in walk(repeated)}
    accesses = [
        a for a in nest.accesses if id(a.node) in inside and sweep.echoes.get(a, a) not in sweep.writes
    ]
    if nest.reductions or nest.origins.effects(repeated).impure or any(a.writes for a in accesses):
        raise Inapplicable("strips would overlap, and so repeat an iteration's side effects")
    for read in accesses:
        if any(other.writes and nest.may_meet(read, other) for other in nest.accesses):
            raise Inapplicable(f"strips would overlap where '{read.name}' is both read and written")
    for write in sweep.writes:
        if any(
            sweep.echoes.get(other, other) is not write and nest.may_meet(write, other)
            for other in nest.accesses
        ):
            raise Inapplicable(f"another strip would store what this one goes on to use of '{write.name}'")
    return Cut.overlapping(nest, side.axis, side.length, sweep.writes, [*nest.axes, sweep.axis])
