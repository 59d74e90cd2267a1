"""Find the inner loop whose reads are worth loading into shared memory, and offer versions with tiles."""

from __future__ import annotations

from functools import partial
from itertools import combinations

from hicupy.analysis.accesses import Access, as_counted
from hicupy.analysis.origins import addressed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import CompoundLiteral, Expr, Label, Loop
from hicupy.ir.sequential import sequential
from hicupy.ir.traverse import contains, targets_outside, walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import Mapping, at_least, if_worthwhile, listed
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.strip_sizes import SHORTEST_SWEEP, strip_layouts
from hicupy.rules.tensor_tiles import TensorTiling
from hicupy.rules.tile_layout import Layout, Sweep
from hicupy.rules.tile_sizes import tile_layouts
from hicupy.rules.tiles import Tiling


def staged(nest: Nest, journal: Journal, narrow: bool, needed: Expr | None = None) -> list[Mapping]:
    """Tiles over two axes if reads are shared along both. Otherwise, if `narrow` allows it, over one.

    A tile is skipped if `needed` is false in the iterations at all its corners.
    """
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
        tile_layouts(nest, sweep, pair, buffers, journal)
        if pair
        else strip_layouts(nest, sweep, buffers, journal)
    )
    for layout, _ in layouts[:1]:
        _report(layout, journal)
    text = "smaller tiles, or none, are used when there would be too few blocks"
    long_enough = at_least(sweep.axis.count, SHORTEST_SWEEP)
    return [
        (TensorTiling(layout) if layout.products else Tiling(layout)).mapping(
            if_worthwhile(nest, journal, [long_enough, *tests], text), needed
        )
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
    if layout.products:
        text = "they add up this loop's products, if the GPU has them and -ffp-contract=off is not given"
        journal.applied("tensor-cores", k.span, text)
    if any(side.copies > 1 for side in sides):
        each = "x".join(str(side.copies) for side in sides)
        journal.applied(
            "register-tile",
            layout.nest.span,
            f"a thread runs {each} iterations, and loads what they share once",
        )
