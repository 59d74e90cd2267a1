"""Replace tiles by plain code: their storage, the cooperative copies, and subscripts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from hicupy.analysis.invariants import Invariants
from hicupy.analysis.origins import Origins
from hicupy.analysis.ranges import at_most
from hicupy.diagnostics import Refusal, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Loop,
    Member,
    Node,
    Step,
    Stmt,
    Symbol,
    Target,
)
from hicupy.ir.poly import Poly
from hicupy.ir.tiles import TileAlias, TileClose, TileLoad, TileOpen, TileRef, TileStore, View
from hicupy.ir.traverse import contains, find, rewrite, symbols
from hicupy.passes.context import Context, geometry_of
from hicupy.passes.library_calls import fault
from hicupy.passes.tile_boxes import Box, block_box, is_dense, own_box
from hicupy.passes.tile_bypass import bypassed
from hicupy.passes.tile_layout import Layout, measure, place, small

BOUNDS = ty.Foreign("hicupy::Bounds", 16)
_MOST_UNROLLED = 16


class TileCode:
    """How tiles are opened, used and filled. `verify` has a version that checks each of these."""

    def opening(self, layout: Layout) -> Body:
        return tuple(layout.setup)

    def element(self, node: TileRef, layout: Layout) -> Expr:
        return layout.element([layout.offset(n, subscript) for n, subscript in enumerate(node.subscripts)])

    def move(self, node: TileLoad | TileStore, tile: Expr, array: Expr, checks: list[Expr]) -> Body:
        """One element, if the array's device copy holds it, which the `checks` tell."""
        if isinstance(node, TileLoad) and checks and isinstance(array.type, ty.Int | ty.Float):
            # With no branch in the way, the loads of several tiles are in flight together.
            held = reduce(partial(build.binary, "&"), checks)
            checks, array = [], build.choice(held, array, build.cast(build.const(0), array.type))
        ends = (tile, array) if isinstance(node, TileLoad) else (array, tile)
        return build.guarded(build.conjunction(checks), (build.assign(*ends, node.span),), node.span)


def expand_tiles(kernel: Kernel, context: Context) -> Kernel:
    return with_tile_code(kernel, TileCode())


def with_tile_code(kernel: Kernel, code: TileCode) -> Kernel:
    if not kernel.tiles:
        return kernel
    origins, geometry = Origins(kernel), geometry_of(kernel)
    invariants = Invariants(kernel, origins)
    layouts = {node.tile: measure(node, geometry, invariants) for node in find(kernel.body, TileOpen)}
    shared_bytes = place(layouts, kernel, invariants)
    copier, overlap = _Copier(kernel, origins, code), bypassed(kernel, origins)

    def expand(node: Node) -> Node | Body:
        match node:
            case TileOpen(tile):
                return code.opening(layouts[tile])
            case TileStore(tile) if tile in overlap:
                stored = (copier.copy(node, layouts[tile]),)
                return build.guarded(build.unary("!", overlap[tile]), stored, node.span)
            case TileLoad(tile) | TileStore(tile):
                return copier.copy(node, layouts[tile])
            case TileClose():
                return ()
            case TileRef(_, tile, subscripts) if tile in overlap:
                ends = _element(layouts[tile].node.view, list(subscripts)), code.element(node, layouts[tile])
                return build.deref(build.choice(overlap[tile], *map(build.address, ends)))
            case TileAlias(_, tile, pointer) if tile in overlap:
                return build.choice(overlap[tile], pointer, layouts[tile].redirected(node))
            case TileRef(_, tile):
                return code.element(node, layouts[tile])
            case TileAlias(_, tile):
                return layouts[tile].redirected(node)
        return node

    body = rewrite(kernel.body, expand)
    if contains(body, (TileRef, TileAlias)):  # a bound may itself read another tile
        body = rewrite(body, expand)
    return replace(kernel, body=body, shared_bytes=shared_bytes, bounds=copier.bounds)


class _Split(NamedTuple):
    """The subscripts of an element in its box, as a part for the thread plus a part for the turn."""

    own: list[Expr]
    turn: list[Expr]


def _split(sizes: list[Expr], own: Expr, turn: Expr, threads: int) -> _Split | None:
    """The parts add up without a carry if each turn covers whole rows, or each row takes whole turns."""
    blocks = [build.constant(build.product(sizes[n:])) for n in range(1, len(sizes))]
    if not blocks or not all(block and (block % threads == 0 or threads % block == 0) for block in blocks):
        return None
    numbers = own, build.cast(build.mul(turn, threads), ty.UINT)
    return _Split(*([build.convert(digit, ty.INT) for digit in _digits(n, sizes)] for n in numbers))


class _Copier:
    def __init__(self, kernel: Kernel, origins: Origins, code: TileCode) -> None:
        self.origins, self.geometry, self.code = origins, geometry_of(kernel), code
        self.captured = {origins.place_of(c.symbol): c.symbol for c in kernel.captures if c.kind != "value"}
        self.bounds: dict[Symbol, Symbol] = {}

    def copy(self, node: TileLoad | TileStore, layout: Layout) -> Stmt:
        """All threads share the block's box if they can; otherwise each iteration copies its section."""
        far = node.to if isinstance(node, TileStore) else node.view
        private = not self._is_global(far)
        shifts = _shifts(node)
        if isinstance(node, TileStore):
            regular = node.boxed and not node.strict and shifts is not None
            together = regular and is_dense(node.view, node.loops)
        else:
            together = not private and (node.boxed or node.view == layout.node.view)
            together = together and (node.checked or (node.boxed and not node.strict))
        used = set() if together else {loop.schedule.thread_dimension for loop in node.loops}
        threads = [d for d in range(len(self.geometry.block)) if d not in used]
        if not together:
            box = own_box(node.view)
        elif node.boxed:
            box = block_box(node, self.geometry, running_only=isinstance(node, TileStore) or not node.checked)
        else:
            box = _whole(layout)
        return self._emit(node, layout, box, threads, together, shifts)

    def _is_global(self, view: View) -> bool:
        return self.origins.places(_element(view, list(view.lows))) <= self.origins.global_memory

    def _emit(
        self,
        node: TileLoad | TileStore,
        layout: Layout,
        box: Box,
        threads: Sequence[int],
        together: bool,
        shifts: list[Poly] | None,
    ) -> Stmt:
        span, name = node.span, node.tile.name
        setup: list[Stmt] = []

        def size(role: str, extent: Poly) -> Expr:
            declared, value = build.bind(f"{name}_{role}", build.maximum(small(extent), 0), span)
            setup.extend(declared)
            return value

        sizes = [
            layout.extents[n] if extent == layout.box.extents[n] and node.boxed else size(f"count{n}", extent)
            for n, extent in enumerate(box.extents)
        ]
        far = node.to if isinstance(node, TileStore) else node.view
        if shifts is None:
            far_sizes = [size(f"to_count{n}", extent) for n, extent in enumerate(own_box(far).extents)]
            message = f"the sections of this 'shared copyout' of '{name}' differ in size"
            unequal = build.binary("!=", build.product(sizes), build.product(far_sizes))
            setup += (
                () if isinstance(unequal, Const) else build.guarded(unequal, (fault(message, span),), span)
            )
        inside = _is_within(node, layout)

        def one(steps: list[Expr], number: Expr, split: _Split | None) -> Body:
            near = [origin + Poly.of(step) for origin, step in zip(box.origins, steps, strict=True)]
            if shifts is None:
                there = [
                    Poly.of(low) + Poly.of(step)
                    for low, step in zip(far.lows, _digits(number, far_sizes), strict=True)
                ]
            else:
                there = [position + shift for position, shift in zip(near, shifts, strict=True)]
            same_origin = [
                node.boxed and origin == layout.box.origins[n] and inside
                for n, origin in enumerate(box.origins)
            ]
            offsets = [
                steps[n] if same_origin[n] else layout.offset(n, near[n].expr()) for n in range(len(near))
            ]
            tests = (
                []
                if inside
                else [_below(offset, extent) for offset, extent in zip(offsets, layout.extents, strict=True)]
            )
            subscripts = [far.exact(n, position.expr()) for n, position in enumerate(there)]
            checks = self._checks(far, subscripts, span) if node.checked else []
            tile, array = layout.element(offsets), _element(far, subscripts)
            is_linear = len(set(far.depths)) == 1 and not far.wrapping
            if split and shifts is not None and is_linear and self._is_global(far):
                # All turns start from one address, which saves the 64-bit arithmetic of each.
                parts = zip(box.origins, shifts, split.own, strict=True)
                first = _element(
                    far, [(origin + shift + Poly.of(own)).expr() for origin, shift, own in parts]
                )
                array = _element(replace(far, base=build.address(first)), split.turn)
            return build.guarded(build.conjunction(tests), self.code.move(node, tile, array, checks), span)

        body = (*setup, *self._for_each(sizes, threads, one, span))
        assert node.mask
        return Block(body if together else build.guarded(node.mask, body, span), span=span)

    def _for_each(
        self,
        sizes: list[Expr],
        dimensions: Sequence[int],
        one: Callable[[list[Expr], Expr, _Split | None], Body],
        span: Span,
    ) -> Body:
        """Neighbouring threads take neighbouring elements, so that the accesses coalesce."""
        geometry = self.geometry
        total, threads = build.product(sizes), geometry.thread_count(dimensions)
        own = build.cast(geometry.thread_number(dimensions), ty.UINT)
        if sizes == [geometry.threads(d) for d in dimensions]:
            return one([geometry.thread_index(d) for d in dimensions], own, None)
        number = build.var(build.temporary("element", ty.INT, const=False))
        digits = _digits(build.cast(number, ty.UINT), sizes)
        named = [
            build.bind(f"step{n}", build.convert(digit, ty.INT), span) if len(sizes) > 1 else ((), number)
            for n, digit in enumerate(digits)
        ]
        count, each = build.constant(total), build.constant(threads)
        turn = build.var(build.temporary("turn", ty.INT, const=False))
        split = (
            _split(sizes, own, turn, each) if count and each and 1 < count / each <= _MOST_UNROLLED else None
        )
        body = (
            *(declared for declarations, _ in named for declared in declarations),
            *one([value for _, value in named], number, split),
        )
        if count is None or each is None or count > _MOST_UNROLLED * each:
            step = Assign(ty.INT, number, threads, "+")
            return (_loop(number.symbol, own, total, step, body, span),)
        body = build.guarded(build.binary("<", number, count), body, span) if count % each else body
        if count <= each:
            return Declare(number.symbol, build.convert(own, ty.INT), span=span), *body
        body = (
            Declare(number.symbol, build.convert(build.add(build.mul(turn, each), own), ty.INT), span=span),
            *body,
        )
        return (
            replace(
                _loop(
                    turn.symbol,
                    build.const(0),
                    build.const(-(-count // each)),
                    Step(ty.INT, turn, "++", False),
                    body,
                    span,
                ),
                unroll="unroll",
            ),
        )

    def _checks(self, view: View, subscripts: list[Expr], span: Span) -> list[Expr]:
        """A copy skips what lies outside a row, or outside the device copy."""
        element = _element(view, subscripts)
        places = self.origins.places(element)
        limited = bool(subscripts) and places <= self.captured.keys()
        tests = [
            _below(subscript, length)
            for subscript, length in list(zip(subscripts, view.lengths, strict=True))[limited:]
        ]
        if not limited:
            if build.const(0) in view.lengths:
                name = (
                    view.base.field.name
                    if isinstance(view.base, Member)
                    else next(iter(symbols(view.base))).name
                )
                message = f"the extent of '{name}' is not known, so its copy cannot be checked"
                raise Refusal("unknown-extent", span, message, "give it a 'shape', or write '(nobndcheck)'")
            return tests
        held: Expr = build.const(0)
        for symbol in (symbol for behind, symbol in self.captured.items() if behind in places):
            bounds = self.bounds.setdefault(symbol, Symbol(f"{symbol.name}_bounds", BOUNDS))
            holds = Intrinsic(ty.INT, "hicupy::holds", (build.var(bounds), build.address(element)))
            held = holds if isinstance(held, Const) else build.binary("||", held, holds)
        return [*tests, held]


def _whole(layout: Layout) -> Box:
    return Box([Poly.of(origin) for origin in layout.origins], [Poly.of(extent) for extent in layout.extents])


def _shifts(node: TileLoad | TileStore) -> list[Poly] | None:
    """How far each element moves, if the two ends have the same shape and all iterations agree."""
    near, far = own_box(node.view), own_box(node.to if isinstance(node, TileStore) else node.view)
    if near.extents != far.extents:
        return None
    shifts = [there - here for here, there in zip(near.origins, far.origins, strict=True)]
    moving = {symbol for loop in node.loops for symbol in symbols(loop.index)}
    return None if any(moving & set(symbols(shift.atoms)) for shift in shifts) else shifts


def _is_within(node: TileLoad | TileStore, layout: Layout) -> bool:
    part, whole = node.view, layout.node.view
    if isinstance(node, TileStore) and not layout.node.changing.isdisjoint(
        symbols([*whole.lows, *whole.highs])
    ):
        return False
    pairs = [*zip(whole.lows, part.lows, strict=True), *zip(part.highs, whole.highs, strict=True)]
    return node.loops == layout.node.loops and all(at_most(Poly.of(a), Poly.of(b), {}) for a, b in pairs)


def _below(index: Expr, length: Expr) -> Expr:
    """`0 <= index && index < length`, in one comparison."""
    type = ty.common_type(index.type, length.type)
    assert isinstance(type, ty.Int)
    return build.binary("<", build.cast(index, ty.unsigned(type)), build.cast(length, ty.unsigned(type)))


def _digits(number: Expr, sizes: list[Expr]) -> list[Expr]:
    digits: list[Expr] = []
    for size in sizes[:0:-1]:
        digits.insert(
            0,
            build.const(0)
            if build.constant(size) == 1
            else build.binary("%", number, build.cast(size, number.type)),
        )
        number = build.div(number, build.cast(size, number.type))
    return [build.const(0) if build.constant(sizes[0]) == 1 else number, *digits] if sizes else []


def _element(view: View, subscripts: list[Expr]) -> Expr:
    element = view.base
    for n, (subscript, depth) in enumerate(zip(subscripts, view.depths, strict=True)):
        if n and depth == view.depths[n - 1]:
            assert isinstance(element, Index)
            whole = build.constant(build.product(build.cast(length, ty.LONG) for length in view.lengths))
            row = element.index if whole and whole <= ty.INT.max // 2 else build.cast(element.index, ty.LONG)
            element = replace(element, index=build.add(build.mul(row, view.lengths[n]), subscript))
        else:
            element = build.index(element, subscript)
    return element


def _loop(counter: Symbol, start: Expr, stop: Expr, step: Expr, body: Body, span: Span) -> Loop:
    init = (Declare(counter, build.convert(start, ty.INT), span=span),)
    return Loop(
        init,
        build.binary("<", build.var(counter), stop),
        step,
        body,
        Target("copied"),
        Target("next"),
        span=span,
    )
