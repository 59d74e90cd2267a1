"""Access an array along one axis while threads work along another, by way of a tile in shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir.nodes import Call, Expr, Label, Loop
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, node_count, walk
from hicupy.rules.coalesce import facing_forwards
from hicupy.rules.domains import Domain, confined
from hicupy.rules.halo import Halo, halos_of
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import WARP, Mapping, at_least, if_worthwhile, listed, shared_room
from hicupy.rules.nest import Axis, Nest, may_wrap
from hicupy.rules.packed import WORD
from hicupy.rules.sectors import Cut, overlap_text, runs_in_rows
from hicupy.rules.thin import thin
from hicupy.rules.transpose_tiles import Plan, Turning, Walk

# The side of a tile, the rows of threads, and whether blocks that run together lie on a diagonal.
# A side counts words where elements are packed.
_SHAPES = [(64, 16, 0), (64, 8, 0), (64, 4, 0), (32, 8, 0), (32, 4, 0), (64, 8, 1), (32, 8, 1)]
_SIDES = (64, 32)
_NARROWEST = 16
_LARGEST_REPEATED = 200  # nodes, in a body that is written out more than once


@dataclass(frozen=True)
class _Turn:
    """Threads work along `x`. The accesses `across` it run along `y`, and tiles serve the `reads`."""

    nest: Nest
    domain: Domain
    y: Axis
    x: Axis
    across: list[Access]
    reads: list[Access]
    deferred: list[Access]
    direct: bool = False  # a stencil reads along `x`, without tiles
    halos: Sequence[Halo] = ()

    def grain(self, access: Access) -> Axis:
        return self.x if self.x.is_near(access) and access not in self.across else self.y

    @property
    def writes(self) -> list[Access]:
        return [a for a in self.nest.accesses if a.writes and not a.places & self.nest.reduced]

    @property
    def strays(self) -> list[Access]:
        """Those that run across and that no tile serves."""
        return [access for access in self.across if access not in self.reads + self.deferred]

    @property
    def is_stencil(self) -> bool:
        """Whether it reads several elements of a turned array, and writes one. None are narrow."""
        reads = {a.lvalue: a.origin for a in self.nest.accesses if a.reads and not self.x.is_near(a)}
        several = any(list(reads.values()).count(access.origin) > 1 for access in self.across)
        wide = all(access.size >= WORD for access in self.across + self.reads + self.writes)
        return several and wide and len(self.writes) == 1

    def can_pack(self, access: Access) -> bool:
        """Words are found from the start of a row. That may lie outside the domain, so no sum may wrap."""
        return not self.domain or (self.can_lead(access) and not any(map(may_wrap, walk(access.lvalue))))

    def can_lead(self, write: Access) -> bool:
        """Whether the start of its row is harmless to work out where it is not made."""
        return not (write.conditional or self.domain) or (bool(write.lvalue) and self.nest.can_locate(write))

    def is_constant(self, read: Access) -> bool:
        return bool(read.lvalue) and self.nest.is_unwritten(read, self.nest.accesses)

    @property
    def is_simple(self) -> bool:
        body = self.nest.body
        return node_count(body) <= _LARGEST_REPEATED and not contains(body, (Loop, Call, Label))


def _turn_along(nest: Nest, domain: Domain, x: Axis) -> _Turn | None:
    accesses = [access for access in nest.accesses if not access.places & nest.reduced]
    across = [a for a in accesses if a.depends_on(x.symbol) and not x.is_near(a)]
    across = across or [a for a in accesses if a.reads and any(_interleaves(a, x, y) for y in nest.axes)]
    others = [axis for axis in _ordered(nest) if axis is not x]
    y = max(others, key=lambda axis: sum(map(axis.is_near, across)), default=None)
    if y is None or not (across := list(filter(y.is_near, across))):
        return None
    writes = [access for access in across if access.writes and nest.can_wait(access, [])]
    # The reads that go with the grain use tiles too, so that all are under way at once.
    early = nest.early_reads(guarded=True)
    reads = [a for a in early if a in across or (x.is_near(a) and a.depends_on(y.symbol))]
    return _Turn(nest, domain, y, x, across, reads, writes)


def _interleaves(access: Access, x: Axis, y: Axis) -> bool:
    """Whether rows along `y` adjoin, and are so short that they share sectors."""
    length = build.constant(y.count) or 0
    size = Poly.of(access.size)
    return length > 1 and y.stride(access) == size and x.stride(access) == size * length


def _ordered(nest: Nest) -> list[Axis]:
    accesses = [access for access in nest.accesses if not access.places & nest.reduced]
    return nest.ordered([access for access in accesses if access.writes] or accesses)


def _better(turn: _Turn) -> _Turn:
    """A stencil's neighbours share a tile, or threads work along the other axis if that suits better."""
    sure = all(a in turn.reads and not a.conditional and turn.is_constant(a) for a in turn.across)
    if turn.is_stencil and sure and not turn.domain:
        if halos := halos_of(turn.across, turn.y, turn.x):
            return replace(turn, halos=halos)
    other = _turn_along(turn.nest, turn.domain, turn.y)
    if not other or other.y is not turn.x or other.strays or other.x.is_near(other.across[0]):
        return turn
    # These neighbours would need a tile each. Read from memory, they share the cache's lines.
    if turn.is_stencil and other.deferred:
        return replace(other, reads=[read for read in other.reads if read in other.across], direct=True)
    return other if any(access.writes for access in turn.strays) else turn


def transposed(nest: Nest, journal: Journal, edges: tuple[Expr, ...] = ()) -> list[Mapping]:
    """Only the iterations within the `edges` exist."""
    nest, domain = confined(facing_forwards(nest.with_plain_updates(), journal), edges)
    if not (usual := _turn_along(nest, domain, _ordered(nest)[-1])):
        return []
    batch = [axis for axis in _ordered(nest) if axis not in (usual.x, usual.y)]
    if usual.x.is_near(usual.across[0]):  # square tiles would never be full
        return _thin(usual, batch, journal) if journal.allows("transpose", nest.span) else []
    turn = _better(usual)
    if turn.strays == turn.across:
        access = turn.across[0]
        reason = f"'{access.name}' is used under a condition, in a loop, or on both sides of a write to it"
        journal.refused("transpose", access.node.span, reason)
        return []
    x, y = turn.x, turn.y
    if not journal.allows("transpose", nest.span):
        return []
    if not (plans := _plans(turn, journal)):
        journal.refused("transpose", nest.span, "shared memory has no room for a tile of each read")
        return []

    def mapping(plans: dict[tuple[int, ...], Plan], journal: Journal) -> tuple[Plan, Mapping]:
        meaning = "the side of a tile, rows of threads, diagonal order"
        plan = plans[shape := journal.choose("transpose", meaning, list(plans))]
        _report(turn, plan, journal)
        least = dict.fromkeys((x, y), _NARROWEST)
        least |= {walk.axis: plan.cuts[walk.axis].length // 2 for walk in plan.walks if walk.lanes > 1}
        tests = (at_least(axis.count, count) for axis, count in least.items())
        worthwhile = if_worthwhile(nest, journal, tests, "very narrow nests are not tiled")
        return plan, Turning(nest, plan, domain).mapping(batch, bool(shape[2]), worthwhile)

    plan, best = mapping(plans, journal)
    # Rows that are too short for a warp's words are stored an element at a time.
    short = any(walk.lanes > 1 for walk in plan.walks) and _fitting(turn, [Walk(x)], plan.packed)
    return [*_thin(usual, batch, journal), best, *([mapping(short, journal.silent())[1]] if short else [])]


def _thin(turn: _Turn, batch: list[Axis], journal: Journal) -> list[Mapping]:
    """In case either loop is short."""
    nest = turn.nest
    if len(turn.writes) != 1 or not turn.is_simple or not nest.can_wait(write := turn.writes[0], []):
        return []
    reads = [read for read in turn.reads if turn.is_constant(read) and _can_copy(turn, read)]
    turned = [read for read in turn.reads if read in turn.across and not read.conditional]
    if turn.domain or not turned or any(read not in reads for read in turned):
        return []
    packs = min(access.size for access in (write, *reads)) < WORD
    if not runs_in_rows(nest, write, turn.x, nest.axes) or (packs and not journal.allows("pack", nest.span)):
        return []
    found = (
        journal.attempt(
            "transpose", nest.span, partial(thin, nest, (short, long, *batch), reads, write, journal)
        )
        for short, long in ((turn.x, turn.y), (turn.y, turn.x))
    )
    return list(filter(None, found))


def _fitting(turn: _Turn, walks: list[Walk], packed: list[Access]) -> dict[tuple[int, ...], Plan]:
    """The plan for each shape that fits."""
    plans = {_SIDES[0]: _plan(turn, walks, packed, _SIDES[0])}
    with suppress(Inapplicable):  # it may be too short to overlap
        plans[_SIDES[1]] = _plan(turn, walks, packed, _SIDES[1])
    room = shared_room(turn.nest)
    fit = {side for side, plan in plans.items() if Turning(turn.nest, plan, turn.domain).bytes <= room}
    return {shape: replace(plans[shape[0]], rows=shape[1]) for shape in _SHAPES if shape[0] in fit}


def _plans(turn: _Turn, journal: Journal) -> dict[tuple[int, ...], Plan]:
    """Of the best kind for which any shape fits."""
    nest = turn.nest
    plain = [Walk(turn.x)]
    walks = journal.attempt("align-stores", nest.span, partial(_walks, turn)) if turn.writes else None
    walks = walks if walks and journal.allows("align-stores", nest.span) else plain
    packed = [read for read in turn.reads if read.size < WORD and _can_copy(turn, read)]
    wide = [replace(walk, lanes=_lanes(turn, walk)) for walk in walks]
    kinds: list[tuple[list[Walk], list[Access]]] = [(walks, []), (plain, [])]
    if (packed or wide != walks) and journal.allows("pack", nest.span):
        turned = [read for read in packed if read in turn.across]
        kinds[:0] = [(wide, packed), (wide, turned), (plain, packed)]
    found = (journal.attempt("align-stores", nest.span, partial(_fitting, turn, *kind)) for kind in kinds)
    return next(filter(None, found), {})


def _walks(turn: _Turn) -> list[Walk]:
    """One for each direction of the writes. With two, the body runs twice and makes some writes each time."""
    nest, x = turn.nest, turn.x
    along = {
        axis: [w for w in turn.writes if axis.is_near(w) and turn.grain(w) is axis] for axis in (x, turn.y)
    }
    reads = [access for access in nest.accesses if access.reads]
    if not all(map(turn.can_lead, turn.writes)):
        raise Inapplicable("the start of a row may not exist where nothing is written")
    if not turn.deferred:
        return [Walk(x, write) for write in along[x][:1]]
    for read in reads:
        if not turn.is_constant(read):
            raise Inapplicable(f"tiles would overlap where '{read.name}' is both read and written")
    if turn.direct and not (nest.reductions or nest.effects.impure):
        return [Walk(x, follower=turn.deferred[0])]
    if nest.reductions or nest.effects.impure or not turn.is_simple:
        raise Inapplicable("the body does too much to run once for each direction of its writes")
    for write in turn.writes:
        alone = not any(other is not write and nest.may_meet(write, other) for other in turn.writes)
        if not (alone and runs_in_rows(nest, write, turn.grain(write), nest.axes)):
            raise Inapplicable(f"'{write.name}' is not written just once, in rows along one of the two loops")
    for read in reads:
        if read not in turn.reads and read.depends_on(x.symbol) and read.depends_on(turn.y.symbol):
            raise Inapplicable(f"no tile serves '{read.name}', which would be read in both directions")
    return [
        Walk(axis, own[0], omitted=[write for write in turn.writes if write not in own])
        for axis, own in along.items()
        if own
    ]


def _can_copy(turn: _Turn, read: Access) -> bool:
    """A row at a time, with whatever shares its words. That is not used, so others may write it."""
    return runs_in_rows(turn.nest, read, turn.grain(read), turn.nest.axes) and turn.can_pack(read)


def _lanes(turn: _Turn, walk: Walk) -> int:
    write = walk.leader
    alone = len(turn.writes) == len(walk.omitted) + 1
    narrow = all(read.size < WORD for read in turn.reads)  # wider ones would crowd the banks
    if (
        write
        and alone
        and narrow
        and turn.is_simple
        and turn.nest.can_wait(write, [])
        and turn.can_pack(write)
    ):
        return max(1, WORD // write.size)
    return 1


def _plan(turn: _Turn, walks: list[Walk], packed: list[Access], side: int) -> Plan:
    nest, cuts = turn.nest, {}
    for axis in (turn.y, turn.x):
        walk = next((walk for walk in walks if walk.axis is axis), Walk(axis))
        lines = (WARP * WORD // read.size for read in packed if turn.grain(read) is axis)
        length = max([side * walk.lanes, *lines])
        if leader := walk.leader or (walks[0].follower if axis is turn.y else None):
            writes = [replace(leader, conditional=False)]  # only its address counts
            cuts[axis] = Cut.overlapping(nest, axis, length, writes, nest.axes, always=walk.lanes > 1)
        else:
            cuts[axis] = Cut.plain(axis, length)
    deferred = [] if walks[0].leader else turn.deferred
    # With so few bytes for each instruction, the tests at the edges would take the time.
    twice = turn.is_simple and any(read.size < WORD for read in turn.reads)
    # They would also keep a stencil's loads from starting together.
    return Plan(
        cuts, 1, walks, turn.reads, packed, deferred, twice or turn.direct or bool(turn.halos), turn.halos
    )


def _report(turn: _Turn, plan: Plan, journal: Journal) -> None:
    span, x, y = turn.nest.span, turn.x, turn.y
    names = listed(access.name for access in turn.reads + turn.deferred if access in turn.across)
    size = "x".join(str(cut.length) for cut in plan.cuts.values())
    text = f"padded {size} tiles let {names} move along '{y.name}' while threads work along '{x.name}'"
    journal.applied("transpose", span, text)
    leaders = {walk.leader: walk for walk in plan.walks if walk.leader}
    shifted = [write.name for write, walk in leaders.items() if plan.cuts[walk.axis].overlaps]
    if shifted := shifted or [write.name for write in plan.deferred if plan.cuts[y].overlaps]:
        journal.applied("align-stores", span, overlap_text(shifted))
    if words := [*plan.packed, *(write for write, walk in leaders.items() if walk.lanes > 1)]:
        journal.applied("pack", span, f"{listed(access.name for access in words)}: {WORD} bytes at a time")
