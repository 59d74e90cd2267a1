"""Shared-memory tiles, between the directives that ask for them and the code that fills them."""

from __future__ import annotations

from dataclasses import field

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Collective, Schedule
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Expr, Node, Stmt, Symbol, Var

_HALO = 1 << 20


@frozen
class ThreadLoop:
    """An enclosing `over_thread` loop, over whose running iterations a tile is widened."""

    index: Var
    step: Expr
    schedule: Schedule


@frozen
class View(Node):
    """The section that one iteration needs, with temporaries replaced by what they stand for.

    `depths[n]` is the C subscript that dimension n belongs to; several share a flat one. The bounds
    of the dimensions in `wrapping` are right only in their low 32 bits.
    """

    base: Expr
    lows: tuple[Expr, ...]
    highs: tuple[Expr, ...]
    lengths: tuple[Expr, ...]
    depths: tuple[int, ...]
    wrapping: tuple[int, ...] = ()

    def exact(self, dimension: int, position: Expr) -> Expr:
        """A subscript that was worked out from the bounds. That of a halo may be a little below 0."""
        if dimension not in self.wrapping:
            return position
        return build.sub(build.cast(build.cast(build.add(position, _HALO), ty.UINT), ty.LONG), _HALO)


@frozen
class TileRef(Expr):
    """An element of a tile, by the array's own subscripts."""

    tile: Symbol
    subscripts: tuple[Expr, ...]


@frozen
class TileAlias(Expr):
    """A pointer, moved into the tile if it points at something that the tile holds."""

    tile: Symbol
    pointer: Expr


@frozen
class TileStmt(Stmt):
    """`mask` is true in the threads that have an iteration.

    Unless it is `strict`, those are the first threads of each loop. If it is `boxed`, every
    thread can work out the block's bounds; otherwise the threads must tell each other.
    """

    tile: Symbol
    view: View
    loops: tuple[ThreadLoop, ...] = field(compare=False)
    mask: Expr | None = field(default=None, kw_only=True)
    boxed: bool = field(default=True, kw_only=True)
    strict: bool = field(default=False, kw_only=True)


@frozen
class TileOpen(TileStmt):
    # The variables that are written while the tile lives.
    changing: frozenset[Symbol] = field(compare=False)


@frozen
class TileLoad(TileStmt):
    checked: bool


@frozen
class TileStore(TileStmt):
    to: View
    checked: bool


@frozen
class TileClose(Stmt):
    tile: Symbol


# What all of a block's threads must reach together.
COLLECTIVE = (Barrier, Collective, TileStmt, TileClose)
