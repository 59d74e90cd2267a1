"""Give each thread a small box of iterations, and start all their loads before any of their work.

Memory then has more to do at a time. A box has *rows*. They follow an outer axis where that lets them
share loads, as a stencil's planes do, and otherwise lie a block's width apart. Where a second axis shares
most loads too, *sheets* of rows follow that. A row has one *lane*, or as many as fill a 16-byte access.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Index, Label, Loop, Member
from hicupy.ir.traverse import contains, node_count, symbols
from hicupy.rules.boxes import Box, Shape
from hicupy.rules.coalesce import facing_forwards, thread_order
from hicupy.rules.exchange import Exchange, exchanges_of
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import (
    WIDEST,
    Mapping,
    at_least,
    has_open_section,
    if_worthwhile,
    listed,
    per_processor,
)
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.vectorise import Vectors, vectors_of

_LARGEST_BOX = 12_000  # nodes, in all its iterations together
_MOST_LOADS = 128  # in a box; they all need registers
_MOST_STREAMED = 216  # words, where they need not all be in registers at once
_SQUARE = Shape(2, 1, 1, 2)
_MANY_WRITES = 6  # in an iteration; a block should then keep to one short run of each array
_MOST_LEFT = 16  # loads that stay where they are, for each that moves
_LEAST_ITERATIONS = 2048  # for each multiprocessor; with fewer, more threads matter more


def coarsened(nest: Nest, safe: Nest | None, journal: Journal) -> list[Mapping]:
    """With vectors, and without for when they are not aligned. `safe` is the nest for any arguments."""
    if contains(nest.body, (Loop, Partition, Label)) or nest.shares_variables:
        return []
    nest = facing_forwards(nest.with_plain_updates(), journal)
    if 2 * node_count(nest.body) > _LARGEST_BOX or not journal.allows("coarsen", nest.span):
        return []
    x, reads = thread_order(nest, journal)[-1], _reads(nest, journal)
    vectors = journal.attempt("vectorise", nest.span, lambda: vectors_of(nest, x, reads))
    wide, exchanges = [], _exchanges(nest, journal)
    if vectors and any(exchange.first not in vectors.accesses for exchange in exchanges):
        journal.refused("vectorise", nest.span, "a warp's structs would no longer adjoin")
    elif vectors and journal.allows("vectorise", nest.span):
        structs = [a for a in vectors.accesses if a.writes and isinstance(a.node.type, ty.Record)]
        long = [write for write in structs if write.size * vectors.lanes > WIDEST]
        exchanged = long if long and journal.allows("exchange", nest.span) else []
        wide = _boxes(nest, replace(vectors, exchanged=exchanged), journal)
    if wide and vectors and build.constant(vectors.aligned(thread_order(nest, journal))):
        return wide
    if not reads and not exchanges:
        return wide
    if not (wide or exchanges) and sum(a.reads for a in nest.accesses) - len(reads) > _MOST_LEFT * len(reads):
        journal.refused("coarsen", nest.span, "too few of its loads can start early")
        return []
    # If all loads come first anyway, it does not matter whether the arguments overlap.
    if safe and len(_reads(safe := safe.with_plain_updates(), journal)) == sum(
        not a.writes for a in nest.accesses
    ):
        nest = safe if len(_exchanges(safe, journal)) == len(exchanges) else nest
    return wide + _boxes(nest, None, journal)


def _exchanges(nest: Nest, journal: Journal) -> list[Exchange]:
    found = exchanges_of(nest, thread_order(nest, journal)[-1])
    return found if found and journal.allows("exchange", nest.span) else []


def _reads(nest: Nest, journal: Journal) -> list[Access]:
    x = thread_order(nest, journal)[-1]
    return [read for read in nest.early_reads(guarded=True) if _is_regular(read, x)]


def _boxes(nest: Nest, vectors: Vectors | None, journal: Journal) -> list[Mapping]:
    exchanges = [] if vectors else _exchanges(nest, journal)
    order, reads = thread_order(nest, journal), _reads(nest, journal)
    marches = _marching_axes(order, reads, bool(vectors))
    marches = marches if marches and journal.allows("march", marches[0].span) else []
    if (
        vectors
        and vectors.lanes <= 2
        and marches[1:]
        and Box(nest, order, marches, None, reads, _SQUARE).streams
    ):
        journal.refused("vectorise", nest.span, "a larger box of single elements saves more loads")
        return []
    most = _LARGEST_BOX // node_count(nest.body) // (vectors.lanes if vectors else 1)

    @cache
    def fits(rows: int, sheets: int) -> bool:
        if rows * sheets > most:
            return False
        box = Box(nest, order, marches, vectors, reads, Shape(rows, 1, 1, sheets))
        return (box.words if sheets > 1 else box.loads) <= (_MOST_STREAMED if box.streams else _MOST_LOADS)

    shapes = _shapes(order, marches, vectors, reads, bool(exchanges))
    if vectors and not marches and has_open_section(nest):  # its copy leaves room for fewer threads
        shapes.sort(key=lambda shape: shape.rows != 2)
    if not (vectors or marches or exchanges) and sum(a.writes for a in nest.accesses) >= _MANY_WRITES:
        shapes.sort(key=lambda shape: (shape.rows, shape.width < shape.threads))
    shapes = [shape for shape in shapes if fits(shape.rows, shape.sheets)]
    if not shapes:
        return []
    meaning = "rows in a thread's box, threads across, threads" + ", sheets of rows" * bool(marches[1:])
    options = [shape if shape.sheets > 1 else shape[:3] for shape in shapes]
    shape = Shape(*journal.choose("vectors" if vectors else "box", meaning, options))
    box = Box(nest, order, marches, vectors, reads, shape, exchanges)
    _report(box, journal)
    enough = at_least(nest.total, per_processor(_LEAST_ITERATIONS))
    return [
        box.mapping(if_worthwhile(nest, journal, [enough], "short nests keep a thread for each iteration"))
    ]


def _is_regular(read: Access, axis: Axis) -> bool:
    """Whether its address needs no load that differs from one iteration to the next."""
    assert read.offset is not None and read.origin
    parts = [part for part in (read.origin, *read.offset.atoms) if axis.symbol in symbols(part)]
    return not contains(parts, (Index, Member))


def _marching_axes(order: list[Axis], reads: list[Access], wide: bool) -> list[Axis]:
    """The outer axis whose next iteration shares most loads, and a second if that shares over half.

    Without `wide` accesses, rows that lie apart along the fastest axis serve a load that never moves better.
    """
    places = {(read.origin, read.offset.key) for read in reads if read.offset is not None}

    def shared(axis: Axis) -> int:
        moving = [(read, axis.stride(read)) for read in reads if read.depends_on(order[-1].symbol)]
        return sum(
            (read.origin, (read.offset + stride).key) in places
            for read, stride in moving
            if read.offset is not None and stride and (stride.terms or wide)
        )

    counts = {axis: shared(axis) for axis in order[:-1]}
    best = sorted(filter(counts.get, counts), key=lambda axis: -counts[axis])
    moving = sum(read.depends_on(order[-1].symbol) for read in reads)
    return best[:2] if best[1:] and 2 * counts[best[1]] > moving else best[:1]


def _shapes(
    order: list[Axis], marches: list[Axis], vectors: Vectors | None, reads: list[Access], structs: bool
) -> list[Shape]:
    """The default first."""
    if marches:  # its many registers leave room for more small blocks than large ones
        rows, widths = ([4, 2, 8], [32, 64, 128]) if vectors else ([8, 4, 2, 16], [128, 64, 32])
        blocks = [128, 256]
    else:
        narrow = all(read.size <= 2 for read in reads)
        rows = [1, 2, 4] if vectors or structs else [8, 4, 16] if narrow else [4, 8, 2, 1]
        widths, blocks = [64, 32, 256] if order[1:] else [512], [256, 128, 512]
    boxes = [(count, 1) for count in rows]
    if marches[1:]:
        boxes[:0] = [(2, 2), (3, 2), (4, 2)] if vectors else [(4, 4), (4, 3), (3, 3), (2, 4), (4, 2), (2, 2)]
    return [
        Shape(count, min(width, threads), threads, sheets)
        for count, sheets in boxes
        for width in widths
        for threads in blocks
    ]


def _report(box: Box, journal: Journal) -> None:
    span, x = box.nest.span, box.order[-1]
    unless = (
        ", where they are not aligned" if not box.vectors and journal.has_applied("vectorise", span) else ""
    )
    if box.vectors:
        names = listed(access.name for access in box.vectors.accesses)
        text = (
            f"{names}: {box.vectors.lanes} values of '{x.name}' at a time, if the launch finds them aligned"
        )
        journal.applied("vectorise", span, text)
    for axis, steps in box.marches.items():
        text = f"a thread walks {steps} values of '{axis.name}', reusing neighbours{unless}"
        journal.applied("march", axis.span, text)
    if structs := [*(each.first for each in box.exchanges), *(box.vectors.exchanged if box.vectors else ())]:
        text = (
            f"a warp stores its structs of {listed(access.name for access in structs)} in whole lines{unless}"
        )
        journal.applied("exchange", span, text)
    journal.applied("coarsen", span, f"a thread runs {box.size} iterations, with their loads first{unless}")
