"""Give each thread a small box of iterations, and start all their loads before any of their work.

Memory then has more to do at a time. A box has *rows*. They follow an outer axis where that lets them
share loads, as a stencil's planes do, and otherwise lie a block's width apart. A row has one *lane*,
or as many as fill a 16-byte access.
"""

from __future__ import annotations

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Index, Label, Loop, Member
from hicupy.ir.traverse import contains, node_count, symbols
from hicupy.rules.boxes import Box, Shape
from hicupy.rules.coalesce import thread_order
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import Mapping, at_least, if_worthwhile, listed, per_processor
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.vectorise import Vectors, vectors_of

_LARGEST_BOX = 12_000  # nodes, in all its iterations together
_MOST_LOADS = 128  # in a box; they all need registers
_MOST_LEFT = 16  # loads that stay where they are, for each that moves
_LEAST_ITERATIONS = 2048  # for each multiprocessor; with fewer, more threads matter more


def coarsened(nest: Nest, safe: Nest | None, journal: Journal) -> list[Mapping]:
    """With vectors, and without for when they are not aligned. `safe` is the nest for any arguments."""
    if contains(nest.body, (Loop, Partition, Label)) or nest.shares_variables:
        return []
    nest = nest.with_plain_updates()
    if 2 * node_count(nest.body) > _LARGEST_BOX or not journal.allows("coarsen", nest.span):
        return []
    x, reads = thread_order(nest, journal)[-1], _reads(nest, journal)
    vectors = journal.attempt("vectorise", nest.span, lambda: vectors_of(nest, x, reads))
    wide = _boxes(nest, vectors, journal) if vectors and journal.allows("vectorise", nest.span) else []
    if not reads or (wide and vectors and build.constant(vectors.aligned(thread_order(nest, journal)))):
        return wide
    if not wide and sum(a.reads for a in nest.accesses) - len(reads) > _MOST_LEFT * len(reads):
        journal.refused("coarsen", nest.span, "too few of its loads can start early")
        return []
    # If all loads come first anyway, it does not matter whether the arguments overlap.
    if safe and len(_reads(safe := safe.with_plain_updates(), journal)) == sum(
        not a.writes for a in nest.accesses
    ):
        nest = safe
    return wide + _boxes(nest, None, journal)


def _reads(nest: Nest, journal: Journal) -> list[Access]:
    x = thread_order(nest, journal)[-1]
    return [read for read in nest.early_reads(guarded=True) if _is_regular(read, x)]


def _boxes(nest: Nest, vectors: Vectors | None, journal: Journal) -> list[Mapping]:
    order, reads = thread_order(nest, journal), _reads(nest, journal)
    march = _marching_axis(order, reads, bool(vectors))
    march = march if march and journal.allows("march", march.span) else None
    shapes = _shapes(order, march, vectors, reads)
    by_rows = {shape.rows: shape for shape in shapes}
    boxes = {rows: Box(nest, order, march, vectors, reads, shape) for rows, shape in by_rows.items()}
    size = node_count(nest.body)
    shapes = [
        s for s in shapes if boxes[s.rows].size * size <= _LARGEST_BOX and boxes[s.rows].loads <= _MOST_LOADS
    ]
    if not shapes:
        return []
    meaning = "rows in a thread's box, threads across, threads"
    box = Box(
        nest,
        order,
        march,
        vectors,
        reads,
        Shape(*journal.choose("vectors" if vectors else "box", meaning, shapes)),
    )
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


def _marching_axis(order: list[Axis], reads: list[Access], wide: bool) -> Axis | None:
    """The outer axis along which most of an iteration's loads are also the next one's.

    Without `wide` accesses, rows that lie apart along the fastest axis serve a load that never moves better.
    """
    places = {
        (read.origin, frozenset(read.offset.terms.items())) for read in reads if read.offset is not None
    }

    def shared(axis: Axis) -> int:
        moving = [(read, axis.stride(read)) for read in reads if read.depends_on(order[-1].symbol)]
        return sum(
            (read.origin, frozenset((read.offset + stride).terms.items())) in places
            for read, stride in moving
            if read.offset is not None and stride and (stride.terms or wide)
        )

    best = max(order[:-1], key=shared, default=None)
    return best if best and shared(best) else None


def _shapes(
    order: list[Axis], march: Axis | None, vectors: Vectors | None, reads: list[Access]
) -> list[Shape]:
    """The default first."""
    if march:  # its many registers leave room for more small blocks than large ones
        rows, widths = ([4, 2, 8], [32, 64, 128]) if vectors else ([8, 4, 2, 16], [128, 64, 32])
        blocks = [128, 256]
    else:
        narrow = all(read.size <= 2 for read in reads)
        rows = [1, 2, 4] if vectors else [8, 4, 16] if narrow else [4, 8, 2]
        widths, blocks = [64, 32, 256] if order[1:] else [512], [256, 128, 512]
    return [
        Shape(count, min(width, threads), threads) for count in rows for width in widths for threads in blocks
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
    if box.march:
        text = f"a thread walks {box.shape.rows} values of '{box.march.name}', reusing neighbours{unless}"
        journal.applied("march", box.march.span, text)
    journal.applied("coarsen", span, f"a thread runs {box.size} iterations, with their loads first{unless}")
