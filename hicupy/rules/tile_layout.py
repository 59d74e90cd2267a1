"""The tiles in which a block sweeps an inner loop: what they hold, their sizes, and how many there are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Expr, Symbol, Var
from hicupy.rules.mapping import (
    WARP,
    WIDEST,
    array,
)
from hicupy.rules.nest import SECTOR, Axis, Nest, product
from hicupy.rules.sectors import Cut, Cuts


@dataclass(frozen=True, eq=False)
class Term:
    """A costly expression in a loop, with a `value` that depends on no other iteration."""

    node: Expr
    value: Expr


@dataclass(frozen=True)
class Sweep:
    """The loop at `position` in a nest's body, and the accesses in it that tiles serve."""

    position: int
    axis: Axis
    declares: bool
    reads: list[Access]
    writes: list[Access]
    given: tuple[Expr, ...]  # what the launcher must find true
    guessed: dict[Access, Expr]  # and what it must, if a tile serves one of these conditional reads
    waits: bool  # it loads what earlier statements may write
    echoes: dict[Access, Access]  # the reads of what one of the `writes` has just stored
    terms: Sequence[Term] = ()
    told: Sequence[Symbol] = ()  # the variables from before the loop that the terms use

    @property
    def exists(self) -> dict[Access, Expr]:
        return {read: test for read, test in self.guessed.items() if read in self.reads}


@dataclass(frozen=True)
class Product:
    """Each iteration adds the product of the `factors` to `total`. Each factor varies along one side only."""

    total: Symbol
    factors: tuple[Expr, Expr]
    fused: bool  # it is a call of `fma`, so it rounds once on the cpu back end too


@dataclass(frozen=True)
class Products:
    """All that a loop does. In the factors, a variable of `staged` stands for each read from a tile."""

    each: list[Product]
    staged: dict[Expr | None, Symbol]


@dataclass(frozen=True)
class Side:
    """An axis of the block, with `copies` iterations for each of its `threads`."""

    axis: Axis
    threads: int
    copies: int

    @property
    def length(self) -> int:
        return self.threads * self.copies


@dataclass(frozen=True)
class Operand:
    """A tile, indexed by buffer, by depth, and by the place along its side.

    Without a side, the last subscript picks one of several reads, which one load can then fetch together.
    """

    tile: Var
    side: Side | None
    reads: list[Access]
    width: int


@dataclass(frozen=True)
class Sizes:
    """Of a block, and of its tiles."""

    sides: list[Side]
    depth: int
    buffers: int
    # The most for a thread, so that one block can work while another waits.
    registers: int = 0
    # With one side: rows of threads, all but the first only to move data. One warp keeps few loads going.
    crews: int = 1
    # The most iterations of the loop that are written out, and words that are fetched ahead of their use.
    unrolled: int = 16
    # The warp that works is extra and moves no data, and the crews store one tile while it fills the next.
    relay: bool = False


class Layout:
    def __init__(
        self,
        nest: Nest,
        sweep: Sweep,
        sizes: Sizes,
        products: Products | None = None,
        previous: Layout | None = None,
    ) -> None:
        """With `products`, it is for the tensor cores, for which a warp reads four rows of a tile at once.

        `previous` is for an earlier loop of the same iterations, whose tiles it uses again.
        """
        self.all: list[Layout] = [*(previous.all if previous else ()), self]
        self._unused = list(previous.shared if previous else ())
        self.nest, self.sweep, self.sizes, self.products = nest, sweep, sizes, products
        self.sides, self.depth, self.buffers = sizes.sides, sizes.depth, sizes.buffers
        self.threads = math.prod(side.threads for side in self.sides) * sizes.crews  # that move data
        self.rows = (self.threads + WARP * sizes.relay) // self.sides[-1].threads  # of a block's threads
        self.distinct = list({read.lvalue: read for read in sweep.reads}.values())
        # A thread's iterations come in runs of this many, which is what one load brings.
        self.run = min(per_access(access) for access in sweep.reads + sweep.writes)
        self.run = min(self.run, 2) if products else self.run
        self.batch = [
            axis for axis in nest.ordered(nest.accesses) if all(side.axis is not axis for side in self.sides)
        ]
        self.cuts: Cuts = (
            previous.cuts if previous else {s.axis: Cut.plain(s.axis, s.length) for s in self.sides}
        )
        self.rotated: list[Access] = []  # the writes whose stores start at a sector, and wrap around

    @cached_property
    def operands(self) -> list[Operand]:
        operands, common = [], dict[ty.Type, list[Access]]()
        for read in self.distinct:
            if side := next((side for side in self.sides if read.depends_on(side.axis.symbol)), None):
                # Padding keeps a transposing store free of bank conflicts.
                padding = min(side.copies, self.run) if self.is_deep(read, side) else 0
                padding = max(1, SECTOR // read.size) if self.products else padding
                operands.append(self._operand(side, [read], side.length + padding))
            else:
                common.setdefault(read.node.type, []).append(read)
        for reads in common.values():
            together = per_access(reads[0])
            for group in (reads[n : n + together] for n in range(0, len(reads), together)):
                operands.append(self._operand(None, group, 1 << (len(group) - 1).bit_length()))
        return operands

    @cached_property
    def results(self) -> dict[Access, Var]:
        """Tiles that collect a depth's writes, which the block then stores together."""
        lengths = [*[2] * self.sizes.relay, self.depth, self.sides[-1].length + 1]
        return {w: self._tile(f"{w.name}_results", w.node.type, *lengths) for w in self.sweep.writes}

    def results_at(self, write: Access, done: Expr) -> Expr:
        """The tile for the iterations that follow the `done` ones."""
        turn = build.binary("&", build.div(build.cast(done, ty.UINT), self.depth), 1)
        return build.index(self.results[write], turn) if self.sizes.relay else self.results[write]

    @cached_property
    def terms(self) -> dict[Term, Var]:
        terms = self.sweep.terms if self.sizes.crews > 1 else ()
        return {term: self._tile("terms", term.node.type, self.depth, self.sides[0].length) for term in terms}

    @cached_property
    def told(self) -> dict[Symbol, Var]:
        told = self.sweep.told if self.terms else ()
        return {s: array(f"{s.name}_told", s.type, self.sides[0].length, shared=True) for s in told}

    @property
    def shared(self) -> tuple[Var, ...]:
        tiles: list[Var] = []
        for each in self.all:
            tiles += (operand.tile for operand in each.operands)
            tiles += (*each.results.values(), *each.terms.values(), *each.told.values())
        return tuple(dict.fromkeys(tiles))

    def _tile(self, name: str, type: ty.Type, *lengths: int) -> Var:
        new = array(name, type, *lengths, shared=True)
        if old := next((tile for tile in self._unused if tile.type == new.type), None):
            self._unused.remove(old)
        return old or new

    def _operand(self, side: Side | None, reads: list[Access], width: int) -> Operand:
        tile = self._tile(f"{reads[0].name}_tile", reads[0].node.type, self.buffers, self.depth, width)
        return Operand(tile, side, reads, width)

    @property
    def idles(self) -> bool:
        """Whether threads past the end of the only side sit the loop out, rather than repeat the last.

        Copies of one element to many places take turns, which would hold up the last strip.
        """
        side, *others = self.sides
        along = any(
            read.depends_on(side.axis.symbol) and not self.is_deep(read, side) for read in self.distinct
        )
        return along and not others and side.copies == 1

    def is_deep(self, read: Access, side: Side) -> bool:
        """Whether its neighbours in memory lie along the loop."""
        return self.sweep.axis.is_near(read) and not side.axis.is_near(read)

    @property
    def bytes(self) -> int:
        return sum(ty.size_of(tile.type) or 0 for tile in self.shared)

    @property
    def counts(self) -> list[tuple[str, Expr]]:
        sizes = [(f"{axis.name}_number", axis.count) for axis in self.batch]
        return sizes + [(f"{axis.name}_tile", cut.tiles) for axis, cut in self.cuts.items()]

    @property
    def tiles(self) -> Expr:
        return product(size for _, size in self.counts)


def per_access(access: Access) -> int:
    """How many of its elements the widest load brings."""
    return 1 if WIDEST % access.size else WIDEST // access.size
