"""Tiles that test each subscript, and whose copies the runtime makes, so that it can follow each element."""

from __future__ import annotations

from hicupy.checks.destinations import Destinations
from hicupy.checks.sites import ANYWHERE, Site, Tables, Tile, Use, entered, hook, passing
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Body, Expr, If, Stmt, Symbol
from hicupy.ir.tiles import TileLoad, TileRef, TileStore
from hicupy.passes.tile_copies import TileCode
from hicupy.passes.tile_layout import Layout


class CheckedTiles(TileCode):
    def __init__(self, tables: Tables, destinations: Destinations) -> None:
        self.tables, self.destinations = tables, destinations
        self.numbers: dict[Symbol, int] = {}

    def _number(self, layout: Layout) -> int:
        if (tile := layout.node.tile) not in self.numbers:
            name = self.destinations.name_of(layout.node.view.base) or tile.name
            self.numbers[tile] = entered(self.tables.tiles, Tile(layout.node.span, name, tile.type))
        return self.numbers[tile]

    def opening(self, layout: Layout) -> Body:
        rows = zip(layout.origins, layout.extents, layout.capacities, strict=True)
        sizes = (build.cast(size, ty.LONG) for row in rows for size in row)
        told = hook("hicupy::check::open", layout.node.span, _start(layout), self._number(layout), *sizes)
        return (*layout.setup, told)

    def element(self, node: TileRef, layout: Layout) -> Expr:
        number = self._number(layout)
        site = entered(self.tables.sites, Site(node.span, self.tables.tiles[number].name))
        subscripts = (build.cast(subscript, ty.LONG) for subscript in node.subscripts)
        return build.deref(passing("element", _start(layout), site, number, *subscripts))

    def move(self, node: TileLoad | TileStore, tile: Expr, array: Expr, checks: list[Expr]) -> Body:
        name = self.destinations.name_of(array)
        site = entered(self.tables.sites, Site(node.span, name, stores=isinstance(node, TileStore)))
        where = self.destinations.of(array)

        def moving(use: Use, other: Expr) -> Stmt:
            given = build.address(tile), build.address(other), site, use, ANYWHERE if where is None else where
            return hook("hicupy::check::move", node.span, *given, node.checked)

        moved = moving(Use.LOAD if isinstance(node, TileLoad) else Use.STORE, array)
        skipped = (moving(Use.SKIP, tile),) if isinstance(node, TileLoad) else ()
        return (If(build.conjunction(checks), (moved,), skipped, span=node.span),)


def _start(layout: Layout) -> Expr:
    return build.address(layout.element([build.const(0)] * len(layout.capacities)))
