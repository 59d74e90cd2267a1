"""Access an array along one axis while threads work along another, by way of a tile in shared memory."""

from __future__ import annotations

from collections.abc import Callable

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Body, Expr, Stmt, Var
from hicupy.ir.sequential import sequential
from hicupy.rules.journal import Journal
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
    count_of,
    digits,
    element,
    if_worthwhile,
    launched,
    listed,
    named,
    parts,
    repeat,
    replaced,
    shared_room,
    start_copy,
)
from hicupy.rules.nest import Axis, Nest, product

# The side of a tile, the rows of threads, and whether blocks that run together lie on a diagonal.
_SHAPES = [(64, 16, 0), (64, 8, 0), (64, 4, 0), (32, 8, 0), (32, 4, 0), (64, 8, 1), (32, 8, 1)]
_NARROWEST = 16


def transposed(nest: Nest, journal: Journal) -> list[Mapping]:
    nest = nest.with_plain_updates()
    accesses = [access for access in nest.accesses if not access.places & nest.reduced]
    *others, x = nest.ordered([access for access in accesses if access.writes] or accesses)
    across = [a for a in accesses if a.depends_on(x.symbol) and not x.is_near(a)]
    y = max(others, key=lambda axis: sum(map(axis.is_near, across)), default=None)
    if y is None or not (across := list(filter(y.is_near, across))):
        return []
    early = nest.early_reads()
    writes = [access for access in across if access.writes and nest.can_wait(access, [])]
    if not writes and not any(read in early for read in across):
        reason = f"'{across[0].name}' is used under a condition, in a loop, or on both sides of a write to it"
        journal.refused("transpose", across[0].node.span, reason)
        return []
    # The reads that go with the grain use tiles too, so that all are under way at once.
    reads = [a for a in early if a in across or (x.is_near(a) and a.depends_on(y.symbol))]
    each = sum(read.size for read in {access.lvalue: access for access in reads + writes}.values())
    shapes = [shape for shape in _SHAPES if shape[0] * (shape[0] + 1) * each <= shared_room(nest)]
    if not shapes:
        journal.refused("transpose", nest.span, "shared memory has no room for a tile of each read")
    if not shapes or not journal.allows("transpose", nest.span):
        return []
    side, rows, skewed = journal.choose(
        "transpose", "the side of a tile, rows of threads, diagonal order", shapes
    )
    names = listed(access.name for access in reads + writes if access in across)
    text = f"padded {side}x{side} tiles let {names} move along '{y.name}' while threads work along '{x.name}'"
    journal.applied("transpose", nest.span, text)
    batch = [axis for axis in others if axis is not y]
    worthwhile = if_worthwhile(
        nest,
        journal,
        (at_least(axis.count, _NARROWEST) for axis in (x, y)),
        "very narrow nests are not tiled",
    )
    return [_Tiles(nest, batch, y, x, side, rows).mapping(reads, writes, bool(skewed), worthwhile)]


class _Tiles:
    def __init__(self, nest: Nest, batch: list[Axis], y: Axis, x: Axis, side: int, rows: int) -> None:
        self.nest, self.batch, self.y, self.x, self.side, self.rows = nest, batch, y, x, side, rows
        self.first: dict[Axis, Expr] = {}

    def mapping(self, reads: list[Access], writes: list[Access], skewed: bool, worthwhile: Expr) -> Mapping:
        x, y, head = self.x, self.y, list[Stmt]()
        sizes = [(f"{axis.name}_number", axis.count) for axis in self.batch]
        sizes += [(f"{axis.name}_tile", parts(axis.count, self.side)) for axis in (y, x)]
        tile = build.temporary("tile", ty.UINT, const=False)
        *outer, down, along = digits(build.var(tile), sizes, head)
        if skewed:  # so that a stride which is a power of two does not send all blocks to one memory channel
            down = build.binary("%", build.add(down, along), launched(sizes[-2][1], "tiles_down", ty.UINT))
        head += (
            axis.declare(build.cast(place, ty.INT)) for axis, place in zip(self.batch, outer, strict=True)
        )
        for axis, place in ((y, down), (x, along)):
            self.first[axis] = named(
                f"{axis.name}_first", build.mul(build.cast(place, ty.INT), self.side), head
            )
        tiles: dict[Expr | None, Var] = {}
        for access in reads + writes:
            if access.lvalue not in tiles:
                tile_of = array(
                    f"{access.name}_tile", access.node.type, self.side, self.side + 1, shared=True
                )
                tiles[access.lvalue] = tile_of
                head += () if access.writes else self._load(access, tile_of)

        def use(down: Expr, along: Expr) -> Body:
            values = {
                id(access.node): element(tiles[access.lvalue], down, along) for access in reads + writes
            }
            return sequential(replaced(self.nest.body, values))

        def store(along: Expr, down: Expr) -> Body:
            values = ((write, element(tiles[write.lvalue], down, along)) for write in writes)
            return tuple(build.assign(w.lvalue, value, w.node.span) for w, value in values if w.lvalue)

        stores = (BARRIER, *self._cover(x, y, store)) if writes else ()
        total = product(size for _, size in sizes)
        return Mapping(
            self.nest,
            "transposed",
            build.conjunction([are_small([*(axis.count for axis in self.nest.axes), total]), worthwhile]),
            total,
            (build.const(WARP), build.const(self.rows)),
            WARP * self.rows,
            tile,
            (*head, AWAIT_COPIES, BARRIER, *self._cover(y, x, use), *stores),
            x,
            tuple(tiles.values()),
            frozenset(tiles),
        )

    def _load(self, read: Access, tile: Var) -> Body:
        assert (source := read.lvalue)
        if self.x.is_near(read):
            return self._cover(
                self.y, self.x, lambda down, along: (start_copy(element(tile, down, along), source),)
            )
        return self._cover(
            self.x, self.y, lambda along, down: (start_copy(element(tile, down, along), source),)
        )

    def _cover(self, slow: Axis, fast: Axis, action: Callable[[Expr, Expr], Body]) -> Body:
        """Run an action for each iteration in the tile, with a warp along the `fast` axis."""

        def one(row: Expr, column: Expr) -> Body:
            places = (
                build.add(build.mul(row, self.rows), THREAD_Y),
                build.add(build.mul(column, WARP), THREAD_X),
            )
            numbers = {
                axis: build.add(self.first[axis], place)
                for axis, place in zip((slow, fast), places, strict=True)
            }
            inside = build.conjunction(build.binary("<", n, count_of(axis)) for axis, n in numbers.items())
            body = (*(axis.declare(number) for axis, number in numbers.items()), *action(*places))
            return build.guarded(inside, body, self.nest.span)

        return repeat(
            "row",
            self.side // self.rows,
            lambda row: repeat("column", self.side // WARP, lambda column: one(row, column)),
        )
