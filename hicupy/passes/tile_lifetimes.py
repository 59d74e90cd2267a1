"""Turn `shared` directives into tiles, each with a lifetime, bounds, and the accesses that go to it."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.aliases import HostAliases
from hicupy.analysis.origins import Origins, Places
from hicupy.analysis.ranges import at_most
from hicupy.analysis.values import Trace, Values
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import (
    SHARED,
    Barrier,
    Partition,
    Section,
    SharedAlloc,
    SharedCopyOut,
    SharedRemove,
    Spelt,
    levels_of,
)
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Binary, Block, Body, Cast, Declare, Expr, Jump, Loop, Node, Stmt, Symbol, Var
from hicupy.ir.poly import Poly, may_wrap
from hicupy.ir.tiles import ThreadLoop, TileClose, TileLoad, TileOpen, TileStore, View
from hicupy.ir.traverse import (
    bodies_of,
    children,
    contains,
    find,
    map_bodies,
    map_children,
    rewrite,
    rewrite_statements,
    symbols,
)
from hicupy.passes.context import Context
from hicupy.passes.tile_access import LiveTile, Redirector, peel, with_prefix

Loops = tuple[ThreadLoop, ...]


def open_tiles(kernel: Kernel, context: Context) -> Kernel:
    if not contains(kernel.body, SHARED):
        return kernel
    kernel = replace(kernel, body=rewrite_statements(kernel.body, _open_up))
    opener = _Opener(kernel, context.host.aliases(kernel.host))
    return replace(kernel, body=opener.sequence(kernel.body, [], ()), tiles=tuple(opener.tiles))


def _open_up(node: Node) -> Node | Body:
    """A tile may outlive the braces, or the callee, in which it is allocated."""
    if not isinstance(node, Block) or node.exit:
        return node
    allocated = [s.section.variable.expr for s in node.body if isinstance(s, SharedAlloc)]
    removed = [s.variable.expr for s in node.body if isinstance(s, SharedRemove)]
    return node if set(allocated) == set(removed) else node.body


class _Opener:
    def __init__(self, kernel: Kernel, aliases: HostAliases) -> None:
        self.origins = Origins(kernel)
        self.trace = Trace(kernel, self.origins)
        self.aliases = aliases
        self.tiles: list[Symbol] = []
        self.live: list[LiveTile] = []
        # Tiles that ended with a loop or condition. One may still be removed, if it has not been used since.
        self.ended: list[LiveTile] = []
        # The private variables that have had a value, which a tile of them must start with.
        self.filled: set[Symbol] = {capture.symbol for capture in kernel.captures}

    def sequence(self, body: Body, outer: list[LiveTile], loops: Loops) -> Body:
        live = list(outer)
        result: list[Stmt] = []
        for position, statement in enumerate(body):
            values, self.live = self.trace.before(statement), list(live)
            if isinstance(statement, SharedAlloc):
                if old := _tile_named(statement.section.variable, live[len(outer) :], values):
                    live.remove(old)
                    result.append(TileClose(old.symbol, span=statement.span))
                live.append(self._tile(statement, body[position + 1 :], loops))
                result += self._opening(statement, live[-1], loops)
            elif isinstance(statement, SharedCopyOut):
                result.append(
                    self._store(statement, _required(statement.section.variable, live, values), loops)
                )
            elif isinstance(statement, SharedRemove):
                if not _tile_named(statement.variable, live, values) and _tile_named(
                    statement.variable, self.ended, values
                ):
                    continue
                if (tile := _required(statement.variable, live, values)) not in outer:
                    result.append(TileClose(tile.symbol, span=statement.span))
                elif not isinstance(body[-1], Jump):
                    message = f"'{statement.variable.text}' is removed deeper than it is allocated"
                    raise Refusal(
                        "tile-lifetime", statement.span, message, "put both directives in one block"
                    )
                live.remove(tile)
            else:
                result.append(self._statement(statement, live, loops))
        unremoved = [tile for tile in live if tile not in outer]
        self.ended += unremoved
        return (*result, *(TileClose(tile.symbol) for tile in unremoved))

    def _statement(self, node: Stmt, live: list[LiveTile], loops: Loops) -> Stmt:
        parts = (
            [node]
            if isinstance(node, Loop)
            else [child for child in children(node) if not isinstance(child, Stmt)]
        )
        values = self.trace.before(node).without(self.origins.effects(parts).writes)
        used = self.origins.effects(parts)
        self.ended = [tile for tile in self.ended if tile.places.isdisjoint(used.reads | used.writes)]
        redirector = Redirector(live, values, self.origins)
        if isinstance(node, Partition) and node.over_thread:
            assert isinstance(node.index, Var) and node.schedule
            loops = (*loops, ThreadLoop(node.index, node.step, node.schedule))
        changed = map_children(
            node, lambda child: child if isinstance(child, Stmt) or not live else redirector.visit(child)
        )
        if not bodies_of(node) and not (isinstance(node, Declare) and node.value is None):
            self.filled |= self.origins.effects(changed).writes
        return map_bodies(changed, lambda body: self.sequence(body, live, loops))

    def _tile(self, node: SharedAlloc, following: Body, loops: Loops) -> LiveTile:
        section, values = node.section, self.trace.before(node)
        variable = section.variable.expr
        ends = (
            n for n, s in enumerate(following) if isinstance(s, SharedRemove) and s.variable.expr == variable
        )
        lifetime = following[: next(ends, len(following))]
        changing = self.origins.effects([s for s in lifetime if not isinstance(s, SHARED)]).writes
        pointer = isinstance(variable.type, ty.Pointer)
        if (
            changing
            & self.origins.effects(variable if pointer else build.address(variable)).reads
            - self.origins.memory
        ):
            message = f"'{section.variable.text}' changes while it has a shared tile"
            raise Refusal("tile-lifetime", section.span, message, "remove the tile first")
        view, prefix = self._view(section, values, loops)
        names = [variable, expanded := values.expand(variable), build.decayed(expanded) or expanded]
        names = [
            name
            for name in names
            if name is variable or changing.isdisjoint(set(symbols(name)) - self.origins.memory)
        ]
        places = self._with_aliases(self.origins.covered(section))
        symbol = Symbol(next(iter(symbols(variable))).name, section.element)
        self.tiles.append(symbol)
        mirror = node.copyin is not None and changing.isdisjoint(places)
        return LiveTile(symbol, view, tuple(names), prefix, places, changing, mirror)

    def _with_aliases(self, places: Places) -> Places:
        """Add the other names that the host function has for the same memory."""
        pointers = {place: pointer for pointer, place in self.origins.behind.items()}
        shared = self.origins.global_memory
        return places.union(
            other
            for place in places & shared
            for other in shared
            if self.aliases.may_overlap(pointers.get(place, place), pointers.get(other, other))
        )

    def _view(self, section: Section, values: Values, loops: Loops) -> tuple[View, tuple[Expr, ...]]:
        """Where each thread names a row of its own, the view is of the array that holds the rows."""
        base, depths = values.expand(section.variable.expr), [level.depth for level in section.levels]
        lows = [values.expand(r.low.expr) for r in section.ranges if r.low]
        highs = [values.expand(r.high.expr) for r in section.ranges if r.high]
        lengths = [values.expand(length) for length in section.lengths]
        prefix: list[Expr] = []
        state = (base, [build.lift(0)]) if len(set(depths)) == len(depths) > 0 else None
        while state and values.varying & set(symbols(base)):
            if state := peel(*state, values):
                base, prefix = state
        if prefix:
            lows, highs = with_prefix(tuple(prefix), lows), with_prefix(tuple(prefix), highs)
            depths = list(range(len(lows)))
            lengths = [level.length or build.const(0) for level in levels_of(base.type, len(lows))[0]]
        # A bound may itself be in a tile.
        redirect = Redirector(self.live, values, self.origins).value
        least, most = (
            tuple(redirect(_affine(bound, section, values, loops)) for bound in ends)
            for ends in (lows, highs)
        )
        wrapping = tuple(n for n, low in enumerate(lows) if may_wrap(low) and not _is_wide(low))
        view = View(base, least, most, tuple(lengths), tuple(depths), wrapping, span=section.span)
        return view, tuple(prefix)

    def _opening(self, node: SharedAlloc, tile: LiveTile, loops: Loops) -> list[Stmt]:
        span = node.span
        result: list[Stmt] = [TileOpen(tile.symbol, tile.view, loops, tile.changing, span=span)]
        if node.copyin:
            result.append(
                TileLoad(
                    tile.symbol, self._part(node.copyin, node, tile, loops), loops, node.checked, span=span
                )
            )
        elif tile.places <= self.filled - self.origins.memory:
            result += [TileLoad(tile.symbol, tile.view, loops, True, span=span), Barrier(span=span)]
        return result

    def _part(self, section: Section, node: Stmt, tile: LiveTile, loops: Loops) -> View:
        part, whole = self._view(section, self.trace.before(node), loops)[0], tile.view
        if part.depths != whole.depths:
            message = f"'{section.text}' does not have the same dimensions as its tile"
            raise Refusal("section", section.span, message, "give a range for each dimension of the tile")
        pairs = [*zip(part.lows, whole.lows, strict=True), *zip(whole.highs, part.highs, strict=True)]
        same_round = tile.changing.isdisjoint(symbols([*whole.lows, *whole.highs]))
        if same_round and any(at_most(Poly.of(below) + 1, Poly.of(above), {}) for below, above in pairs):
            raise Refusal(
                "section",
                section.span,
                f"'{section.text}' is not within its tile",
                "widen the 'shared alloc'",
            )
        return part

    def _store(self, node: SharedCopyOut, tile: LiveTile, loops: Loops) -> Stmt:
        part = self._part(node.section, node, tile, loops)
        target = self._view(node.to, self.trace.before(node), loops)[0] if node.to else part
        if node.to and (_count(part) - _count(target)).constant not in (0, None):
            message = f"'{node.section.text}' and '{node.to.text}' have different numbers of elements"
            raise Refusal("section", node.to.span, message, "make the two sections the same size")
        return TileStore(tile.symbol, part, loops, target, node.checked, span=node.span)


def _is_wide(bound: Expr) -> bool:
    """Whether a part of it that cannot wrap may need more than 32 bits."""
    return any(
        isinstance(node, Var) or (isinstance(node, Binary) and node.op in ("*", "<<") and not may_wrap(node))
        for node in find(bound, Expr)
        if isinstance(node.type, ty.Int) and node.type.size > ty.INT.size
    )


def _count(view: View) -> Poly:
    count = Poly.of(1)
    for low, high in zip(view.lows, view.highs, strict=True):
        count *= Poly.of(high) - Poly.of(low) + 1
    return count


def _affine(bound: Expr, section: Section, values: Values, loops: Loops) -> Expr:
    def widened(node: Node) -> Node:
        """`(int)i` is as affine as `i`."""
        if (
            isinstance(node, Cast)
            and isinstance(node.type, ty.Int)
            and node.type.size == 4
            and ty.size_of(node.operand.type) == 8
        ):
            return (
                node.operand
                if isinstance(node.operand.type, ty.Int) and values.varying & set(symbols(node))
                else node
            )
        return node

    poly, indices = Poly.of(rewrite(bound, widened)), [loop.index for loop in loops]
    for monomial in poly.terms:
        moving = [atom for atom in monomial if values.varying & set(symbols(atom))]
        if len(moving) > 1 or (moving and moving[0] not in indices):
            names = ", ".join(f"'{index.symbol.name}'" for index in indices)
            message = f"the bounds of '{section.text}' are not affine in {names}"
            raise Refusal(
                "not-affine",
                section.span,
                message,
                "use bounds such as 'a*i + b', or allocate a range that covers all",
            )
    return poly.expr()


def _tile_named(variable: Spelt, live: list[LiveTile], values: Values) -> LiveTile | None:
    expanded = values.expand(variable.expr)
    names = (variable.expr, expanded, build.decayed(expanded))
    return next((tile for tile in reversed(live) if any(name in tile.names for name in names)), None)


def _required(variable: Spelt, live: list[LiveTile], values: Values) -> LiveTile:
    if tile := _tile_named(variable, live, values):
        return tile
    hint = f"put 'shared alloc {variable.text}...' before it, in the same block"
    raise Refusal("tile-lifetime", variable.span, f"'{variable.text}' has no shared tile here", hint)
