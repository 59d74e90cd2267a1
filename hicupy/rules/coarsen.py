"""Give each thread a small box of iterations, and start all their loads before any of their work.

Memory then has more to do at a time. A box has *rows*. They follow an outer axis where that lets them
share loads, as a stencil's planes do, and otherwise lie a block's width apart. A row has one *lane*,
or as many as fill a 16-byte access.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Assign, Body, Call, Eval, Index, Label, Loop, Member, Node, Step, StmtExpr
from hicupy.ir.traverse import contains, rewrite, symbols, walk
from hicupy.rules.boxes import Box, Shape
from hicupy.rules.coalesce import thread_order
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import Mapping, at_least, if_worthwhile, listed, per_processor
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.vectorise import Vectors, vectors_of

_LARGEST_BOX = 12_000  # nodes, in all its iterations together
_MOST_LOADS = 96  # in a box; they all need registers
_LEAST_ITERATIONS = 2048  # for each multiprocessor; with fewer, more threads matter more


def coarsened(nest: Nest, journal: Journal) -> list[Mapping]:
    if contains(nest.body, (Loop, Partition, Label)) or nest.shares_variables:
        return []
    nest = nest.with_body(rewrite(nest.body, lambda node: _as_assignment(node, nest)))
    order = thread_order(nest, journal)
    reads = [read for read in nest.early_reads() if all(_is_regular(read, axis) for axis in order)]
    size = sum(1 for _ in walk(nest.body))
    if 4 * size > _LARGEST_BOX or not journal.allows("coarsen", nest.span):
        return []
    march = _marching_axis(order, reads)
    if march and not journal.allows("march", march.span):
        march = None
    vectors = journal.attempt("vectorise", nest.span, lambda: vectors_of(nest, order[-1], reads))
    if vectors and not journal.allows("vectorise", nest.span):
        vectors = None
    enough = at_least(nest.total, per_processor(_LEAST_ITERATIONS))
    mappings = []
    for wide in [vectors] * bool(vectors) + [None] * bool(reads):
        boxes = (Box(nest, order, march, wide, reads, shape) for shape in _shapes(order, march, wide))
        fitting = {
            box.shape: box for box in boxes if box.size * size <= _LARGEST_BOX and box.loads <= _MOST_LOADS
        }
        if fitting:
            name = "vectors" if wide else "box"
            box = fitting[
                Shape(*journal.choose(name, "rows in a thread's box, threads across, threads", list(fitting)))
            ]
            _report(box, journal)
            mappings.append(
                box.mapping(
                    if_worthwhile(nest, journal, [enough], "short nests keep a thread for each iteration")
                )
            )
            if wide and build.constant(wide.aligned(order)):
                break
    return mappings


def _as_assignment(node: Node, nest: Nest) -> Node | Body:
    """`y[i] += e` as `y[i] = y[i] + e`, whose load and store can move apart."""
    match node:
        case Eval(Assign(ty.Int() | ty.Float(), target, value, op)) if op:
            pass
        case Eval(Step(ty.Int() | ty.Float(), target, step)):
            value, op = build.const(1), step[0]
        case _:
            return node
    places = nest.origins.places(target)
    plain = not contains([target, value], (Assign, Step, Call, StmtExpr)) and ty.is_arithmetic(value.type)
    if not plain or not places <= nest.origins.memory - nest.reduced or isinstance(value.type, ty.Complex):
        return node
    return build.assign(target, build.binary(op, replace(target), value), node.span)


def _is_regular(read: Access, axis: Axis) -> bool:
    """Whether its address needs no load that differs from one iteration to the next."""
    assert read.offset is not None and read.origin
    parts = [part for part in (read.origin, *read.offset.atoms) if axis.symbol in symbols(part)]
    return not contains(parts, (Index, Member))


def _marching_axis(order: list[Axis], reads: list[Access]) -> Axis | None:
    """The outer axis along which most of an iteration's loads are also the next one's."""
    places = {
        (read.origin, frozenset(read.offset.terms.items())) for read in reads if read.offset is not None
    }

    def shared(axis: Axis) -> int:
        moving = [(read, axis.stride(read)) for read in reads if read.depends_on(order[-1].symbol)]
        return sum(
            (read.origin, frozenset((read.offset + stride).terms.items())) in places
            for read, stride in moving
            if read.offset is not None and stride is not None
        )

    best = max(order[:-1], key=shared, default=None)
    return best if best and shared(best) else None


def _shapes(order: list[Axis], march: Axis | None, vectors: Vectors | None) -> list[Shape]:
    if march:
        rows, widths = ([4, 2, 8] if vectors else [8, 4, 2, 16]), [32, 64, 128]
    else:
        rows, widths = ([1, 2, 4] if vectors else [4, 8, 2]), [64, 32, 256] if order[1:] else [1024]
    return [
        Shape(count, min(width, threads), threads)
        for count in rows
        for width in widths
        for threads in (256, 128, 512)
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
