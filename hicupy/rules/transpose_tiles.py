"""The code of a block that turns tiles: it loads them, then walks through them along one axis or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Declare, Expr, If, Stmt, Var
from hicupy.ir.sequential import sequential
from hicupy.rules.domains import Corners, Domain, either
from hicupy.rules.halo import Halo, HaloTile
from hicupy.rules.mapping import (
    AWAIT_COPIES,
    BARRIER,
    THREAD_X,
    THREAD_Y,
    WARP,
    Mapping,
    are_small,
    array,
    at_least,
    copy_of,
    digits,
    element,
    launched,
    named,
    repeat,
    replaced,
    start_copy,
    store_wide,
)
from hicupy.rules.nest import Axis, Nest, product
from hicupy.rules.packed import PERIOD, PackedTile, Places
from hicupy.rules.sectors import Cut, Cuts, row_start

_LONGEST_ROW = 1024  # of tiles that run one after another


class _Spot(NamedTuple):
    """An iteration in the tile. It lies `moved` from the base of its `lane`."""

    places: Places
    moved: Places
    lane: Expr = build.const(0)


@dataclass(frozen=True)
class Walk:
    """The nest's body, run for a tile with a warp along `axis`."""

    axis: Axis
    leader: Access | None = None  # the write whose sectors it follows
    lanes: int = 1  # neighbouring iterations for each thread, whose results one store takes
    omitted: list[Access] = field(default_factory=list)  # writes that another walk makes
    follower: Access | None = None  # a deferred write that keeps to sectors, and may need any place's value


@dataclass(frozen=True)
class Plan:
    """`cuts` has the axis of the first walk last. Tiles also turn the `deferred` writes."""

    cuts: Cuts
    rows: int  # of threads
    walks: list[Walk]
    reads: list[Access]
    packed: list[Access] = field(default_factory=list)  # the reads that are copied in words
    deferred: list[Access] = field(default_factory=list)
    twice: bool = False  # tiles that reach no edge have code of their own, without tests
    halos: Sequence[Halo] = ()  # for those of the reads that share a tile


class Turning:
    def __init__(self, nest: Nest, plan: Plan, domain: Domain) -> None:
        self.nest, self.plan, self.cuts, self.domain = nest, plan, plan.cuts, domain
        self.y, self.x = plan.cuts
        self.first: dict[Axis, Expr] = {}

    def _other(self, axis: Axis) -> Axis:
        return self.y if axis is self.x else self.x

    def _grain(self, access: Access) -> Axis:
        return self.x if self.x.is_near(access) else self.y

    @cached_property
    def packed(self) -> dict[Expr | None, PackedTile]:
        tiles = {}
        for read in self.plan.packed:
            grain = self._grain(read)
            together = max((walk.lanes for walk in self.plan.walks if walk.axis is not grain), default=1)
            cuts = self.cuts[grain], self.cuts[self._other(grain)]
            tiles[read.lvalue] = PackedTile(read, *cuts, together, self.first, self.domain)
        return tiles

    @cached_property
    def halos(self) -> dict[Expr | None, HaloTile]:
        tiles = (HaloTile(halo, self.cuts, self.first) for halo in self.plan.halos)
        return {lvalue: tile for tile in tiles for lvalue in tile.moves}

    @cached_property
    def tiles(self) -> dict[Expr | None, Var]:
        lengths = (self.cuts[self.y].length, self.cuts[self.x].length + 1)
        padded = {
            access.lvalue: array(f"{access.name}_tile", access.node.type, *lengths, shared=True)
            for access in self.plan.reads + self.plan.deferred
        }
        return padded | {
            lvalue: tile.array for tiles in (self.packed, self.halos) for lvalue, tile in tiles.items()
        }

    @property
    def bytes(self) -> int:
        return sum(ty.size_of(tile.type) or 0 for tile in set(self.tiles.values()))

    def _held(self, access: Access, places: Places) -> Expr:
        if tile := self.packed.get(access.lvalue):
            return element(tile.array, tile.subscript(places))
        if halo := self.halos.get(access.lvalue):
            return halo.held(access, places)
        return element(self.tiles[access.lvalue], places[self.y], places[self.x])

    def mapping(self, batch: list[Axis], skewed: bool, worthwhile: Expr) -> Mapping:
        nest, plan, head = self.nest, self.plan, list[Stmt]()
        sizes = [(f"{axis.name}_number", axis.count) for axis in batch]
        tall, wide = (cut.tiles for cut in self.cuts.values())
        # Tiles above each other read parts of the same lines, so the second must run while those are cached.
        swapped = launched(at_least(wide, build.maximum(tall, _LONGEST_ROW)), "downwards")
        sizes += [("slow", build.choice(swapped, wide, tall)), ("fast", build.choice(swapped, tall, wide))]
        tile = build.temporary("tile", ty.UINT, const=False)
        *outer, slow, fast = digits(build.var(tile), sizes, head)
        down, along = build.choice(swapped, fast, slow), build.choice(swapped, slow, fast)
        if skewed:  # so that a stride which is a power of two does not send all blocks to one memory channel
            down = build.binary("%", build.add(down, along), launched(tall, "tiles_down", ty.UINT))
        head += (axis.declare(build.cast(place, ty.INT)) for axis, place in zip(batch, outer, strict=True))
        for (axis, cut), place in zip(self.cuts.items(), (down, along), strict=True):
            self.first[axis] = named(f"{axis.name}_first", cut.first(build.cast(place, ty.INT)), head)
        corners = self._corners(head) if self.domain.edges else []
        work = build.guarded(self.domain.touches(corners), self._work(corners), nest.span)
        total = product(size for _, size in sizes)
        return Mapping(
            nest,
            "transposed",
            build.conjunction([are_small([*(axis.count for axis in nest.axes), total]), worthwhile]),
            total,
            (build.const(WARP), build.const(plan.rows)),
            WARP * plan.rows,
            tile,
            (*head, *work),
            self.x,
            tuple(dict.fromkeys(self.tiles.values())),
            frozenset([*self.tiles, *(write.lvalue for walk in plan.walks for write in walk.omitted)]),
        )

    def _corners(self, code: list[Stmt]) -> Corners:
        def ends(cut: Cut) -> list[Expr]:
            numbers = (cut.clipped(build.add(self.first[cut.axis], place)) for place in (0, cut.length - 1))
            return [named(f"{cut.axis.name}_corner", cut.axis.at(number), code) for number in numbers]

        ys, xs = map(ends, self.cuts.values())
        return [{self.y.symbol: y, self.x.symbol: x} for y in ys for x in xs]

    def _work(self, corners: Corners) -> Body:
        code: list[Stmt] = []
        tests = [cut.is_inner(self.first[axis]) for axis, cut in self.cuts.items()]
        tests += (test for halo in dict.fromkeys(self.halos.values()) for test in halo.is_inner)
        if self.plan.twice:
            inner = named("inner", build.conjunction([*tests, self.domain.encloses(corners)]), code)

        def phase(make: Callable[[Cuts], Body]) -> Body:
            if not self.plan.twice:
                return make(self.cuts)
            cuts = {axis: replace(cut, inner=True) for axis, cut in self.cuts.items()}
            return (If(inner, make(cuts), make(self.cuts)),)

        code += (*phase(self._loads), AWAIT_COPIES, BARRIER) if self.plan.reads else ()
        code += phase(self._walks)
        code += (BARRIER, *phase(self._stores)) if self.plan.deferred else ()
        return tuple(code)

    def _loads(self, cuts: Cuts) -> Body:
        reads = {read.lvalue: read for read in self.plan.reads if read.lvalue not in self.halos}
        loads = [halo.load(cuts, self.plan.rows) for halo in dict.fromkeys(self.halos.values())]
        loads += (self._load(cuts, read) for read in reads.values())
        return tuple(statement for load in loads for statement in load)

    def _walks(self, cuts: Cuts) -> Body:
        return tuple(statement for walk in self.plan.walks for statement in self._walk(cuts, walk))

    def _load(self, cuts: Cuts, read: Access) -> Body:
        assert (source := read.lvalue)
        if tile := self.packed.get(source):
            return tile.load(cuts, self.plan.rows)
        uses = [use.guards if use.conditional else () for use in self.plan.reads if use.lvalue == source]
        needed = either(build.conjunction(guards or ()) for guards in uses)
        # Another block may be writing what this one does not own.
        whole, leader = self.nest.is_unwritten(read, self.nest.accesses), self.plan.walks[0].leader
        turned = leader and self._grain(read) is self.y

        def copy(spot: _Spot) -> Body:
            tests, cut = [needed], cuts[self.x]
            if turned and not whole:
                tests.append(cut.owns(build.cast(build.sub(spot.places[self.x], cut.start(leader)), ty.UINT)))
            copying = start_copy(self._held(read, spot.places), source)
            return build.guarded(build.conjunction(tests), (copying,), read.node.span)

        if whole or turned:
            return self._cover(cuts, Walk(self._grain(read)), copy, owned=False)
        return self._cover(cuts, Walk(self._grain(read), leader), copy)

    def _stores(self, cuts: Cuts) -> Body:
        def store(spot: _Spot) -> Body:
            values = ((write, self._held(write, spot.places)) for write in self.plan.deferred)
            return tuple(build.assign(w.lvalue, value, w.node.span) for w, value in values if w.lvalue)

        return self._cover(cuts, Walk(self.y, self.plan.walks[0].follower), store)

    def _walk(self, cuts: Cuts, walk: Walk) -> Body:
        code: list[Stmt] = []
        bases = self._bases(walk, code)

        def body(spot: _Spot, results: dict[int, Expr] | None = None) -> Body:
            unused = {
                id(write.node): array(f"{write.name}_unused", write.node.type) for write in walk.omitted
            }
            values = {id(a.node): self._held(a, spot.places) for a in self.plan.reads + self.plan.deferred}
            for read in self.plan.packed:
                tile = self.packed[read.lvalue]
                subscript = build.add(element(bases[tile], spot.lane), tile.distance(spot.moved))
                values[id(read.node)] = element(tile.array, subscript)
            statements = sequential(replaced(self.nest.body, {**values, **unused, **(results or {})}))
            return (*(Declare(each.symbol) for each in unused.values()), *copy_of(statements, renamed=False))

        return (*code, *self._cover(cuts, walk, body, owned=not walk.follower))

    def _bases(self, walk: Walk, code: list[Stmt]) -> dict[PackedTile, Var]:
        """Where a thread's lanes lie in packed tiles, apart from whole periods. That is worked out once."""
        fast, slow = self.cuts[walk.axis], self.cuts[self._other(walk.axis)]
        bases = {tile: array(f"{tile.read.name}_base", ty.INT, walk.lanes) for tile in self.packed.values()}
        line = build.add(slow.start(), THREAD_Y)
        start = build.binary("&", fast.start(walk.leader), PERIOD - 1)

        def lane(n: Expr) -> Body:
            head: list[Stmt] = [slow.axis.declare(build.add(self.first[slow.axis], line))]
            place = named("place", build.add(build.add(start, build.mul(THREAD_X, walk.lanes)), n), head)
            head.append(fast.axis.declare(build.add(self.first[fast.axis], place)))
            for tile, base in bases.items():
                subscript = tile.subscript({slow.axis: line, fast.axis: place})
                head.append(build.assign(element(base, n), subscript, tile.read.node.span))
            return (Block(tuple(head)),)

        if bases:
            code += (*(Declare(base.symbol) for base in bases.values()), *repeat("lane", walk.lanes, lane))
        return bases

    def _cover(self, cuts: Cuts, walk: Walk, action: Callable[..., Body], owned: bool = True) -> Body:
        """Run an action for the iterations that the tile owns, or else for all that it holds."""
        fast, slow = cuts[walk.axis], cuts[self._other(walk.axis)]

        def row(n: Expr) -> Body:
            code: list[Stmt] = []
            down = build.add(build.mul(n, self.plan.rows), THREAD_Y)
            line = named("line", build.add(slow.start(), down) if owned else down, code)
            number = named(f"{slow.axis.name}_number", build.add(self.first[slow.axis], line), code)
            code.append(slow.axis.declare(number))
            start = named("start", fast.start(walk.leader), code) if owned else build.const(0)

            def column(m: Expr) -> Body:
                along = build.mul(build.add(build.mul(m, WARP), THREAD_X), walk.lanes)
                periods = build.add(build.binary("&", start, -PERIOD), build.mul(m, WARP * walk.lanes))
                spot = _Spot(
                    {slow.axis: line, fast.axis: build.add(start, along)},
                    {slow.axis: build.mul(n, self.plan.rows), fast.axis: periods},
                )
                rows, columns = (
                    build.mul(build.add(n, 1), self.plan.rows),
                    build.mul(build.add(m, 1), WARP * walk.lanes),
                )
                tests = [slow.exists(number), *[slow.owns(down, rows), fast.owns(along, columns)] * owned]
                if walk.lanes > 1:
                    word = self._word(fast, walk, spot, action)
                    return (Block(build.guarded(build.conjunction(tests), word, self.nest.span)),)
                return self._one(fast, spot, tests, action)

            return (Block((*code, *repeat("column", fast.length // (WARP * walk.lanes), column))),)

        seldom = self.plan.twice and not fast.inner and walk.lanes > 1
        return repeat("row", slow.length // self.plan.rows, row, "unroll 2" if seldom else "unroll")

    def _one(self, fast: Cut, spot: _Spot, tests: list[Expr], action: Callable[[_Spot], Body]) -> Body:
        number = build.add(self.first[fast.axis], spot.places[fast.axis])
        within = self.domain.holds(fast.inner)
        body = (fast.axis.declare(number), *build.guarded(within, action(spot), self.nest.span))
        return (Block(build.guarded(build.conjunction([*tests, fast.exists(number)]), body, self.nest.span)),)

    def _word(self, fast: Cut, walk: Walk, spot: _Spot, body: Callable[..., Body]) -> Body:
        """A thread's iterations share a store, except in the words at the ends of a row."""
        axis, write, code = walk.axis, walk.leader, list[Stmt]()
        assert write
        first = named(f"{axis.name}_number", build.add(self.first[axis], spot.places[axis]), code)
        results = array(f"{write.name}_new", write.node.type, walk.lanes)

        def lane_of(lane: Expr) -> _Spot:
            return _Spot(spot.places | {axis: build.add(spot.places[axis], lane)}, spot.moved, lane)

        def collect(lane: Expr) -> Body:
            result = {id(write.node): element(results, lane)}
            return (
                axis.declare(build.add(first, lane)),
                *body(lane_of(lane), result),
            )

        store = store_wide(element(row_start(write, axis), first), element(results, 0), walk.lanes)
        together = (Declare(results.symbol), *repeat("lane", walk.lanes, collect), store)
        if fast.inner and not self.domain.others:
            return (*code, *together)
        singly = repeat("lane", walk.lanes, lambda n: self._one(fast, lane_of(n), [], body))
        tests = [fast.exists(first), fast.exists(build.add(first, walk.lanes - 1))]
        whole = build.conjunction([*tests, *self.domain.along(axis, first, walk.lanes, fast.inner)])
        return (*code, If(whole, together, singly, span=write.node.span))
