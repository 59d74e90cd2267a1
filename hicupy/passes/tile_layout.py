"""Give each tile its place in shared memory, and turn references to it into subscripts."""

from __future__ import annotations

from dataclasses import dataclass

from hicupy.analysis.invariants import Invariants
from hicupy.analysis.ranges import upper_bound
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.geometry import Geometry
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Body,
    Builtin,
    Call,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Step,
    Stmt,
    StmtExpr,
    Symbol,
)
from hicupy.ir.poly import Poly
from hicupy.ir.tiles import TileAlias, TileClose, TileOpen
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.passes.library_calls import fault
from hicupy.passes.tile_boxes import Box, block_box

MOST_SHARED_BYTES = 227 << 10  # what the largest device gives a block
_MOST_STATIC_BYTES = 48 << 10
_HELPERS_BYTES = 1 << 10  # what the runtime's reductions use
_ALIGNMENT = 16
_MEMORY = Builtin(ty.Pointer(ty.CHAR), "hicupy_shared")
ALL_SHARED = Builtin(ty.LONG, "HICUPY_ALL_SHARED")


@dataclass
class Layout:
    """`capacities` are the lengths of the tile's dimensions in memory."""

    node: TileOpen
    geometry: Geometry
    box: Box
    origins: list[Expr]
    extents: list[Expr]
    capacities: list[Expr]
    setup: list[Stmt]
    storage: Symbol

    @property
    def bytes(self) -> Expr:
        each = build.const(ty.size_of(self.node.tile.type) or 0, ty.LONG)
        return build.product([each, *(build.cast(capacity, ty.LONG) for capacity in self.capacities)])

    @property
    def is_flat(self) -> bool:
        return not all(isinstance(capacity, Const) for capacity in self.capacities[1:])

    def element(self, offsets: list[Expr]) -> Expr:
        element: Expr = build.var(self.storage)
        if self.is_flat or not offsets:
            flat: Expr = build.const(0)
            for offset, capacity in zip(offsets, self.capacities, strict=True):
                flat = build.add(build.mul(flat, capacity), offset)
            return (
                build.index(element, flat)
                if isinstance(element.type, ty.Pointer) and self.storage.storage != "shared"
                else element
            )
        for offset in offsets:
            element = build.index(element, offset)
        return element

    def offset(self, dimension: int, subscript: Expr) -> Expr:
        """`subscript - origin`, which for the thread's own index comes to `threadIdx`."""
        origin = self.box.origins[dimension]
        if contains(subscript, (Assign, Step, Call, StmtExpr)):
            return build.cast(build.sub(subscript, self.origins[dimension]), ty.INT)
        plain = Poly.of(subscript) - Poly.of(self.origins[dimension])
        if (
            self.node.boxed
            and self.node.changing.isdisjoint(symbols(origin.atoms))
            and not contains(origin.atoms, Index)
        ):
            difference = Poly.of(subscript) - origin
            for loop in self.node.loops:
                first = build.var(loop.schedule.first)
                if first in difference.atoms and loop.schedule.thread_dimension is not None:
                    own = Poly.of(first) + Poly.of(
                        self.geometry.thread_index(loop.schedule.thread_dimension)
                    ) * Poly.of(loop.step)
                    factor, rest = difference.split(loop.index)
                    replaced = rest + factor * own
                    difference = difference if first in replaced.atoms else replaced
            plain = min(difference, plain, key=lambda poly: len(poly.terms))
        return small(plain)

    def redirected(self, node: TileAlias) -> Expr:
        view = self.node.view
        if any(
            isinstance(level.type, ty.Pointer) for level in _levels(view.base, len(set(view.depths)))[1:-1]
        ):
            message = f"a tile of the separate rows of '{self.node.tile.name}' is used through an alias"
            raise Refusal("unsupported", node.span, message, "subscript the array itself")
        start, stored = (
            build.address(_levels(view.base, len(set(view.depths)))[-1]),
            build.address(self.element([build.const(0)] * len(view.lows))),
        )
        numbers = [
            build.cast(n, ty.LONG)
            for row in zip(self.origins, self.extents, view.lengths, self.capacities, strict=True)
            for n in row
        ]
        return Intrinsic(
            node.type, "hicupy::in_tile", (node.pointer, start, stored, *numbers), span=node.span
        )


def _levels(base: Expr, count: int) -> list[Expr]:
    """`a`, `a[0]`, `a[0][0]` and so on."""
    levels = [base]
    for _ in range(count):
        levels.append(build.index(levels[-1], 0))
    return levels


def small(poly: Poly) -> Expr:
    """A value known to fit in a tile. Unsigned arithmetic gets it right from terms of any size."""
    if len(poly.terms) == 1 and poly == Poly.of(next(iter(poly.atoms), 0)) and poly.type == ty.INT:
        return poly.atoms[0]
    return build.cast(poly.expr(ty.INT if poly.type == ty.INT else ty.UINT), ty.INT)


def measure(node: TileOpen, geometry: Geometry, invariants: Invariants) -> Layout:
    box, name = block_box(node, geometry), node.tile.name
    layout = Layout(node, geometry, box, [], [], [], [], node.tile)

    def named(role: str, value: Expr) -> Expr:
        declared, value = build.bind(f"{name}_{role}", value, node.span)
        layout.setup += declared
        return value

    for n, (origin, extent) in enumerate(zip(box.origins, box.extents, strict=True)):
        layout.origins.append(named(f"origin{n}", origin.expr()))
        if not node.boxed:  # the block has been asked for the origin already
            extent += origin - Poly.of(layout.origins[n])
        if n in node.view.wrapping:
            layout.origins[n] = named(f"start{n}", node.view.exact(n, layout.origins[n]))
        # A length past any device's memory must stay too large, not wrap.
        size = build.cast(build.minimum(build.maximum(extent.expr(ty.LONG), 0), 1 << 20), ty.INT)
        fixed = invariants.value(size)
        layout.extents.append(
            invariants.hoisted(fixed, f"{name}_extent{n}") if fixed else named(f"extent{n}", size)
        )
        most = None if fixed else upper_bound(extent, {})
        layout.capacities.append(layout.extents[n] if most is None else build.const(max(most, 0)))
    return layout


def place(layouts: dict[Symbol, Layout], kernel: Kernel, invariants: Invariants) -> Expr | None:
    """Declare each tile's storage. Returns the bytes that the launch must ask for."""
    events = [node for node in walk(kernel.body) if isinstance(node, TileOpen | TileClose)]
    sizes = [build.constant(layout.bytes) for layout in layouts.values()]
    reused = any(
        isinstance(a, TileClose) and isinstance(b, TileOpen) for a, b in zip(events, events[1:], strict=False)
    )
    taken = [
        ty.size_of(node.symbol.type) for node in find(kernel.body, Declare) if node.symbol.storage == "shared"
    ]
    taken.append(_HELPERS_BYTES)
    static = sum(ty.round_up(size or 0, _ALIGNMENT) for size in (*sizes, *taken))
    if not reused and all(sizes) and static < _MOST_STATIC_BYTES:
        for layout in layouts.values():
            layout.storage = Symbol(
                f"{layout.node.tile.name}_tile", _array(layout, 0), "shared", aligned=_ALIGNMENT
            )
            layout.setup.append(Declare(layout.storage, span=layout.node.span))
        return None
    known = all(invariants.value(layout.bytes) for layout in layouts.values())
    live: dict[Symbol, tuple[Expr, Expr]] = {}
    total: Expr = build.const(0, ty.LONG)
    for event in events:
        if isinstance(event, TileClose):
            del live[event.tile]
            continue
        layout = layouts[event.tile]
        start = _first_fit(layout.bytes, list(live.values()))
        live[event.tile] = start, (end := build.add(start, layout.bytes))
        total = build.maximum(total, end)
        _check_size(layout, end, known)
        pointer = ty.Pointer(layout.node.tile.type if layout.is_flat else _array(layout, 1))
        layout.storage = build.temporary(f"{event.tile.name}_tile", pointer)
        offset = invariants.hoisted(build.cast(start, ty.INT), f"{event.tile.name}_offset")
        address = _MEMORY if build.constant(offset) == 0 else build.binary("+", _MEMORY, offset)
        layout.setup.append(Declare(layout.storage, build.cast(address, pointer), span=event.span))
    return invariants.value(total) if known else ALL_SHARED


def _array(layout: Layout, skipped: int) -> ty.Type:
    type = layout.node.tile.type
    for capacity in reversed(layout.capacities[skipped:]):
        type = ty.Array(type, build.constant(capacity))
    return type


def _aligned(offset: Expr) -> Expr:
    return build.binary("&", build.add(offset, _ALIGNMENT - 1), -_ALIGNMENT)


def _first_fit(size: Expr, taken: list[tuple[Expr, Expr]]) -> Expr:
    start: Expr = build.const(0, ty.LONG)
    for low, high in sorted(taken, key=lambda pair: build.constant(pair[0]) or 0):
        if all(isinstance(n, Const) for pair in taken for n in pair) and build.constant(
            build.binary("<=", build.add(start, size), low)
        ):
            break
        start = _aligned(high) if build.constant(start) == 0 else build.maximum(start, _aligned(high))
    return start


def _check_size(layout: Layout, end: Expr, known: bool) -> None:
    name, span = layout.node.tile.name, layout.node.span
    if (build.constant(end) or 0) > MOST_SHARED_BYTES:
        message = (
            f"with the tile of '{name}', a block needs {build.constant(end)} bytes of shared memory; "
            f"{MOST_SHARED_BYTES} is the most"
        )
        raise Refusal("too-much-shared", span, message, "use a smaller section, or fewer threads")
    if not known:
        too_large = build.binary(">", end, Intrinsic(ty.LONG, "hicupy::shared_bytes", ()))
        stop: Body = (fault(f"the tile of '{name}' does not fit in a block's shared memory", span),)
        layout.setup += build.guarded(too_large, stop, span)
