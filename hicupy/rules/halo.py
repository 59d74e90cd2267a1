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
    moves = {frozenset((down * a + along * b).terms.items()): {y: a, x: b} for a, b in product(near, near)}
    halo: Halo = {}
    for read in reads:
        assert read.offset is not None
        move = moves.get(frozenset((read.offset - first.offset).terms.items()))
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
        """Each element is copied as some iteration reads it, since no other need exist."""
        inner, cells, width = (
            cuts[self.y].inner,
            self.lengths[self.y] * self.lengths[self.x],
            self.lengths[self.y],
        )

        def cell(turn: Expr) -> Body:
            code: list[Stmt] = []
            thread = build.add(build.mul(THREAD_Y, WARP), THREAD_X)
            number = named("cell", build.cast(build.add(build.mul(turn, rows * WARP), thread), ty.UINT), code)
            line = named("line", build.cast(build.div(number, width), ty.INT), code)
            places = {
                self.y: named("place", build.sub(build.cast(number, ty.INT), build.mul(line, width)), code),
                self.x: line,
            }
            copies: Body = ()
            for read in reversed(list(self.halo)[: 1 if inner else None]):
                assert read.lvalue
                numbers = {
                    axis: build.sub(
                        build.add(self.first[axis], place), self.before[axis] + self.halo[read][axis]
                    )
                    for axis, place in places.items()
                }
                copy = (
                    *(axis.declare(n) for axis, n in numbers.items()),
                    start_copy(element(self.array, *places.values()), read.lvalue),
                )
                exists = (
                    build.binary("<", build.cast(n, ty.UINT), count_of(axis)) for axis, n in numbers.items()
                )
                copies = (
                    copy if inner else (If(build.conjunction(exists), copy, copies, span=read.node.span),)
                )
            return (Block((*code, If(build.binary("<", number, cells), copies))),)

        return repeat("turn", -(-cells // (rows * WARP)), cell, "unroll" if inner else "unroll 1")
