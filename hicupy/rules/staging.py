"""Offer versions in which inner loops read from tiles in shared memory."""

from __future__ import annotations

from itertools import combinations

from hicupy.ir.nodes import Expr
from hicupy.ir.sequential import sequential
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import Mapping, at_least, if_worthwhile, listed
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.strip_sizes import SHORTEST_SWEEP, strip_layouts
from hicupy.rules.strips import Strips
from hicupy.rules.sweeps import sweeps_of
from hicupy.rules.tensor_tiles import TensorTiling
from hicupy.rules.tile_layout import Layout, Sweep
from hicupy.rules.tile_sizes import tile_layouts
from hicupy.rules.tiles import Tiling


def staged(nest: Nest, journal: Journal, narrow: bool, needed: Expr | None = None) -> list[Mapping]:
    """Tiles over two axes if reads are shared along both. Otherwise, if `narrow` allows it, over one.

    A tile is skipped if `needed` is false in the iterations at all its corners.
    """
    nest = nest.with_body(sequential(nest.body)).with_plain_updates()
    sweeps = sweeps_of(nest, journal)
    sweep = max(sweeps, key=lambda sweep: len(sweep.reads + sweep.writes), default=None)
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
        else strip_layouts(Strips(nest, sweep, sweeps, buffers, journal))
    )
    for layout, _ in layouts[:1]:
        for each in layout.all:
            _report(each, journal)
    text = "smaller tiles, or none, are used when there would be too few blocks"
    long_enough = at_least(sweep.axis.count, SHORTEST_SWEEP)
    return [
        (TensorTiling(layout) if layout.products else Tiling(layout)).mapping(
            if_worthwhile(nest, journal, [long_enough, *tests], text), needed
        )
        for layout, tests in layouts
    ]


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
    for read in layout.sweep.exists:
        text = f"'{read.name}' is loaded whatever the condition, if the launch finds it in bounds"
        journal.applied("speculate", read.node.span, text)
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
