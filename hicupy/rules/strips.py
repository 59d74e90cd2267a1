"""The layouts of tiles over one axis, for any sizes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from hicupy.analysis.accesses import Access
from hicupy.ir.nodes import Loop
from hicupy.ir.traverse import walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import WARP, listed, shared_room
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.precompute import with_terms
from hicupy.rules.sectors import Cut, overlap_text, runs_in_rows
from hicupy.rules.tile_layout import Layout, Side, Sizes, Sweep
from hicupy.rules.tile_sizes import is_costly

# With fewer, more blocks would fit, and their tiles would take the room in the cache that loads wait in.
_COLUMN_REGISTERS = 40
_TERM_REGISTERS = 64  # so that all the strips of a few thousand columns run at once
# In a relay the one working warp sets the pace, so it fetches far ahead.
_RELAY_REGISTERS, _RELAY_UNROLLED = 56, 32


class Strips:
    """For the `main` loop and, if that streams through memory, all the others."""

    def __init__(self, nest: Nest, main: Sweep, found: list[Sweep], buffers: int, journal: Journal) -> None:
        self.nest, self.buffers, self.journal = nest, buffers, journal
        order = nest.ordered(nest.accesses)
        self.x = x = min(reversed(order), key=lambda axis: sum(r.depends_on(axis.symbol) for r in main.reads))
        self.main = main = _served(main, x)
        self.sweeps = [main]
        if any(access.depends_on(x.symbol) for access in main.reads + main.writes):
            served = (_served(each, x) for each in found)
            self.sweeps = [_shared_out(nest, each, journal) for each in served if each.reads or each.writes]
        self.own = [read for sweep in self.sweeps for read in sweep.reads if read.depends_on(x.symbol)]
        self.writes = [write for sweep in self.sweeps for write in sweep.writes]
        self.down_columns = all(map(x.is_near, self.own + self.writes))
        self.has_terms = any(sweep.terms for sweep in self.sweeps)
        loops = [(nest.body[sweep.position], sweep.terms) for sweep in self.sweeps]
        self.costly = any(isinstance(loop, Loop) and is_costly(loop, terms) for loop, terms in loops)

    def choose(
        self, name: str, shapes: Iterable[tuple[int, ...]], relay: int = 0, aligned: bool = True
    ) -> list[Layout]:
        """The first that fits, or the tuned one. A `relay` has so many buffers."""
        if relay and self.buffers == 1:
            return []
        layouts = {shape: self._layout(relay, *shape) for shape in shapes}
        fitting = [sizes for sizes, layout in layouts.items() if layout.bytes <= shared_room(self.nest)]
        if not fitting:
            if not relay:
                self.journal.refused(
                    "stage", self.main.axis.span, "shared memory has no room for a tile of each read"
                )
            return []
        meaning = "threads, iterations for each, depth, crews that move data"
        layout = layouts[self.journal.choose(name, meaning, fitting)]
        for each in layout.all if aligned else ():
            _align(each, each is layout, self.journal)
        return [layout]

    def _layout(self, relay: int, threads: int, each: int, depth: int, crews: int) -> Layout:
        sizes = Sizes([Side(self.x, threads, each)], depth, self.buffers, 0, crews)
        if relay:
            sizes = replace(
                sizes, buffers=relay, registers=_RELAY_REGISTERS, unrolled=_RELAY_UNROLLED, relay=True
            )
        elif self.has_terms and crews > 1 and not self.costly:
            sizes = replace(sizes, registers=_TERM_REGISTERS)
        elif self.down_columns and self.writes and not self.costly:
            sizes = replace(sizes, registers=_COLUMN_REGISTERS)
        layout = Layout(self.nest, self.sweeps[0], sizes)
        for sweep in self.sweeps[1:]:
            layout = Layout(self.nest, sweep, sizes, previous=layout)
        return layout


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
