"""Choose the sizes of tiles over one axis."""

from __future__ import annotations

from collections.abc import Iterator

from hicupy.ir import build
from hicupy.ir.nodes import Expr
from hicupy.rules.mapping import WARP, at_least, per_processor
from hicupy.rules.nest import SECTOR
from hicupy.rules.strips import Strips
from hicupy.rules.tile_layout import Layout
from hicupy.rules.tile_sizes import most_copies

SHORTEST_SWEEP = 8  # iterations of the inner loop
_THREADS_TO_STREAM = 1024  # for each multiprocessor: with so many, plain loads keep memory busy
# Likewise, counting twice those in which strips overlap.
_FEWEST_RUNNING, _FEWEST_TOTALS, _FEW_COLUMNS, _SOME_COLUMNS, _MANY_COLUMNS = 34, 48, 64, 96, 128

_Choices = Iterator[tuple[Layout, list[Expr]]]


def strip_layouts(strips: Strips) -> _Choices:
    """Each with the conditions under which it is the quickest."""
    nest, journal, x, k = strips.nest, strips.journal, strips.x, strips.main.axis
    if not (strips.main.reads or strips.main.writes):
        return
    filled = at_least(x.count, WARP // 2)
    if not strips.own and not strips.writes:
        each = (1, 2, 4)[: most_copies(nest, strips.main, journal).bit_length()]
        shapes = ((t, n, depth, 1) for n in each for t in (256, 128, 64) for depth in (256, 128, 512, 32))
        yield from ((layout, [filled]) for layout in strips.choose("strips", shapes))
        return
    # With few threads, deep tiles keep memory busy. With many, tiles serve only to coalesce.
    few = build.binary("<", nest.total, per_processor(_THREADS_TO_STREAM))
    for usual in strips.choose("strips", _usual_shapes(strips)):
        if strips.costly or not journal.allows("fill-device", nest.span):
            choices: _Choices = iter([(usual, [])])
        else:
            choices = (_down_columns if strips.down_columns else _along_rows)(strips, usual)
        for layout, tests in choices:
            is_narrow = layout.sides[0].threads < WARP
            yield layout, [filled, few, *tests, *[at_least(k.count, layout.depth)] * is_narrow]
    if not strips.down_columns:
        shapes = ((t, 1, depth, 1) for depth in (32, 16, 8) for t in (64, 128, 32))
        for layout in strips.choose("short-strips", shapes):
            yield layout, [filled, at_least(k.count, 2 * SHORTEST_SWEEP)]


def _usual_shapes(strips: Strips) -> Iterator[tuple[int, ...]]:
    down, is_near = strips.down_columns, strips.x.is_near
    if not (strips.costly or all(map(is_near, strips.writes)) or any(map(is_near, strips.own))):
        # Fewer rows in a block: their stores are longer, and other blocks load while this one stores.
        yield from [(8, 1, 256, 16), (8, 1, 128, 16), (16, 1, 128, 16), (16, 1, 128, 8), (8, 1, 256, 32)]
    for threads in (32, 64, 128):
        for depth in (64, 128, 32, 16, 8) if down else (128, 64, 32, 16, 8):
            for crews in (8, 4, 2) if strips.has_terms else (8, 4, 2, 1) if down else (4, 8, 2, 1):
                yield threads, 1, depth, crews


def _at_most(columns: int, layout: Layout) -> list[Expr]:
    return [build.binary("<=", build.mul(layout.tiles, layout.sides[0].length), per_processor(columns))]


def _along_rows(strips: Strips, usual: Layout) -> _Choices:
    # A tile of terms takes room, and all strips should run at once.
    if strips.has_terms and usual.sides[0].threads < WARP:
        for layout in strips.choose("term-strips", [(8, 1, depth, 16) for depth in (128, 64)]):
            yield layout, _at_most(_FEW_COLUMNS, usual)
    if not strips.writes and not any(map(strips.x.is_near, strips.own)):
        shapes = [(8, 1, depth, crews) for depth in (256, 128, 64) for crews in (32, 16)]
        for layout in strips.choose("narrow-strips", shapes, relay=2):
            yield layout, _at_most(_FEWEST_TOTALS, usual)
        yield from () if strips.has_terms else _wide_relays(strips, usual)
    yield usual, []


def _wide_relays(strips: Strips, usual: Layout) -> _Choices:
    """For totals. A loop that does more than add would hold up the loads of a warp that also moves data."""
    shapes = [(WARP, 1, depth, 8) for depth in (64, 96, 32)]
    for layout in strips.choose("wide-strips", shapes, relay=3):
        yield layout, _at_most(_SOME_COLUMNS, usual)


def _down_columns(strips: Strips, usual: Layout) -> _Choices:
    """Strips down columns all load at once, so their number and depth set how much is under way.

    Too little leaves memory idle. Too much drives out of the cache the lines that neighbouring strips share.
    """
    yield from _relays(strips, usual)
    if strips.has_terms and strips.writes:
        for layout in strips.choose("term-strips", [(WARP, 1, depth, 16) for depth in (64, 32)]):
            yield layout, _at_most(_SOME_COLUMNS, usual)
    deep = [(WARP, 1, depth, crews) for depth in range(128, 0, -16) for crews in (16, 8)]
    for layout in strips.choose("deep-strips", deep):
        if 2 * layout.depth >= 3 * usual.depth:
            yield layout, _at_most(_FEW_COLUMNS, layout)
    if not strips.writes:
        shapes = [(WARP, 1, depth, 8) for depth in (80, 96, usual.depth)]
        middle = [layout for layout in strips.choose("middle-strips", shapes) if layout.depth > usual.depth]
        yield from ((layout, _at_most(_SOME_COLUMNS, layout)) for layout in middle)
        yield usual, []
        return
    shapes = [(t, 1, depth, crews) for depth in (32, 16, 8) for t, crews in ((64, 4), (64, 8), (32, 8))]
    shallow = [layout for layout in strips.choose("shallow-strips", shapes) if layout.depth < usual.depth]
    yield usual, _at_most(_MANY_COLUMNS, usual) if shallow else []
    yield from ((layout, []) for layout in shallow)


def _relays(strips: Strips, usual: Layout) -> _Choices:
    """For few columns. So few strips keep in step, and the cache joins their parts of a sector."""
    smallest = min(access.size for access in strips.own + strips.writes)
    if WARP // 2 * smallest <= SECTOR:
        return

    def choose(name: str, threads: int, crews: int) -> list[Layout]:
        depths = (96, 64, 32) if strips.writes else (128, 96, 64, 32)  # deeper stores drift out of step
        shapes = [(threads, 1, depth, each) for depth in depths for each in (crews, crews // 2)]
        return strips.choose(name, shapes, relay=3, aligned=False)

    threads = 16 if strips.writes or smallest < 8 else 8
    for layout in choose("narrow-strips", threads, 256 // threads):
        yield layout, _at_most(_FEWEST_RUNNING if strips.writes else _FEWEST_TOTALS, usual)
    if usual.cuts[strips.x].overlaps:
        yield from ((layout, _at_most(WARP, layout)) for layout in choose("single-strips", WARP, 16))
