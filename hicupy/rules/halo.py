"""One tile, with a border, for all the neighbours that a stencil reads across the grain."""

from __future__ import annotations

from collections import defaultdict
from itertools import product

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Expr, If, Stmt
from hicupy.rules.mapping import (
    THREAD_X,
    THREAD_Y,
    WARP,
    array,
    at_least,
    count_of,
    element,
    named,
    repeat,
    start_copy,
)
from hicupy.rules.nest import Axis
from hicupy.rules.packed import Places
from hicupy.rules.sectors import Cuts

_FARTHEST = 4  # iterations between two neighbours
_MOST_NEIGHBOURS = 32

# Each read is of what the first one reads so many iterations further along each axis.
Halo = dict[Access, dict[Axis, int]]


def halos_of(reads: list[Access], y: Axis, x: Axis) -> list[Halo]:
    """Empty unless every array's reads are neighbours."""
    arrays: dict[Expr | None, dict[Expr | None, Access]] = defaultdict(dict)
    for read in reads:
        arrays[read.origin].setdefault(read.lvalue, read)
    halos = [_halo(list(same.values()), y, x) for same in arrays.values() if len(same) > 1]
    return halos if all(halos) else []


def _halo(reads: list[Access], y: Axis, x: Axis) -> Halo:
    first = reads[0]
    down, along = y.stride(first), x.stride(first)
    if not down or not along or first.offset is None or len(reads) > _MOST_NEIGHBOURS:
        return {}
    near = sorted(range(-_FARTHEST, _FARTHEST + 1), key=abs, reverse=True)
    moves = {(down * a + along * b).key: {y: a, x: b} for a, b in product(near, near)}
    halo: Halo = {}
    for read in reads:
        assert read.offset is not None
        move = moves.get((read.offset - first.offset).key)
        if move is None or read.node.type != first.node.type:
            return {}
        halo[read] = move
    return halo


class HaloTile:
    """Memory runs along the first of the `cuts`. `first` numbers the first place inside the border."""

    def __init__(self, halo: Halo, cuts: Cuts, first: Places) -> None:
        self.halo, self.first, (self.y, self.x) = halo, first, cuts
        self.moves = {read.lvalue: move for read, move in halo.items()}
        self.before = {axis: -min(move[axis] for move in halo.values()) for axis in cuts}
        self.lengths = {
            axis: self.before[axis] + cut.length + max(move[axis] for move in halo.values())
            for axis, cut in cuts.items()
        }
        read = next(iter(halo))
        lengths = self.lengths[self.y], self.lengths[self.x] | 1
        self.array = array(f"{read.name}_tile", read.node.type, *lengths, shared=True)

    def held(self, read: Access, places: Places) -> Expr:
        move = self.moves[read.lvalue]
        return element(
            self.array, *(build.add(places[a], self.before[a] + move[a]) for a in (self.y, self.x))
        )

    @property
    def is_inner(self) -> list[Expr]:
        """Whether the border has iterations too."""
        return [
            test
            for axis, before in self.before.items()
            for test in (
                at_least(self.first[axis], before),
                at_least(count_of(axis), build.add(self.first[axis], self.lengths[axis] - before)),
            )
        ]

    def load(self, cuts: Cuts, rows: int) -> Body:
        """A tile's own width of each line goes first, since a thread then keeps its place in all lines."""
        own, inner = cuts[self.y].length, cuts[self.y].inner
        spans = ((0, own), (own, self.lengths[self.y] - own)) if inner else ((0, self.lengths[self.y]),)
        return tuple(
            s for start, width in spans if width for s in self._cover(start, width, rows * WARP, inner)
        )

    def _cover(self, start: int, width: int, threads: int, inner: bool) -> Body:
        lines, together = self.lengths[self.x], threads // width
        code: list[Stmt] = []
        thread = build.cast(build.add(build.mul(THREAD_Y, WARP), THREAD_X), ty.UINT)
        top = named("top", build.cast(build.div(thread, width), ty.INT), code)
        place = named("place", build.add(build.cast(build.binary("%", thread, width), ty.INT), start), code)

        def turn(n: Expr) -> Body:
            line = build.add(build.mul(n, together), top)
            whole = build.binary("<=", build.mul(build.add(n, 1), together), lines)
            present = build.binary("||", whole, build.binary("<", line, lines))
            return (If(present, self._copy({self.y: place, self.x: line}, inner)),)

        turns = repeat("turn", -(-lines // together), turn, "unroll" if inner else "unroll 1")
        return (
            Block((*code, *((If(build.binary("<", top, together), turns),) if threads % width else turns))),
        )

    def _copy(self, places: Places, inner: bool) -> Body:
        """An element is copied as some iteration reads it, since no other need exist."""
        copies: Body = ()
        for read, move in reversed(list(self.halo.items())[: 1 if inner else None]):
            assert read.lvalue
            numbers = {
                a: build.sub(build.add(self.first[a], at), self.before[a] + move[a])
                for a, at in places.items()
            }
            cell = element(self.array, places[self.y], places[self.x])
            copy = (*(axis.declare(n) for axis, n in numbers.items()), start_copy(cell, read.lvalue))
            exists = (
                build.binary("<", build.cast(n, ty.UINT), count_of(axis)) for axis, n in numbers.items()
            )
            copies = copy if inner else (If(build.conjunction(exists), copy, copies, span=read.node.span),)
        return copies
