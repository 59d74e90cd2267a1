"""The code with which all a block's threads fill a sweep's tiles, and store its results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Expr, If, Stmt
from hicupy.rules.mapping import (
    WARP,
    at_least,
    count_of,
    element,
    named,
    repeat,
    start_copy,
)
from hicupy.rules.nest import SECTOR, Axis
from hicupy.rules.sectors import Cut, lead_of
from hicupy.rules.tile_layout import Layout, Operand, per_access


class Traffic:
    """`first` numbers the block's place 0 along each side."""

    def __init__(self, layout: Layout, first: dict[Axis, Expr], thread: Expr) -> None:
        self.layout, self.first, self.thread = layout, first, thread

    def load(self, done: Expr, buffer: Expr) -> Body:
        """Start to fill the tiles. Only the last ones can be short."""
        left = build.sub(count_of(self.layout.sweep.axis), done)
        whole, short = (
            tuple(s for operand in self.layout.operands for s in self._fill(operand, done, buffer, limit))
            for limit in (None, left)
        )
        return (If(build.binary(">=", left, self.layout.depth), whole, short),)

    def _fill(self, operand: Operand, done: Expr, buffer: Expr, limit: Expr | None) -> Body:
        k, side, read = self.layout.sweep.axis, operand.side, operand.reads[0]
        length = side.length if side else 1

        def one(deep: Expr, place: Expr) -> Body:
            code: list[Stmt] = []
            deep, place = named("deep", deep, code), named("place", place, code)
            copies: list[Stmt] = [k.declare(build.add(done, deep))]
            if side:
                copies.append(
                    side.axis.declare(
                        self.layout.cuts[side.axis].clipped(build.add(self.first[side.axis], place))
                    )
                )
            copies += (
                start_copy(element(operand.tile, buffer, deep, place if side else n), each.lvalue)
                for n, each in enumerate(operand.reads)
                if each.lvalue
            )
            present = build.binary("<", deep, limit) if limit else build.const(1)
            return (Block((*code, *build.guarded(present, tuple(copies), read.node.span))),)

        if side and not self.layout.is_deep(read, side):
            copies = self._cover(self.layout.depth, length, length, one, bool(limit))
            number = build.add(
                self.first[side.axis], build.cast(build.binary("%", self.thread, length), ty.INT)
            )
            exists = self.layout.cuts[side.axis].exists(number) if self.layout.idles else build.const(1)
            return build.guarded(exists, copies, read.node.span)
        # Beside another side, a warp's stores must spread over the banks, so it takes short runs.
        lanes = 2 * per_access(read) if side and side.copies > 1 else WARP if side else self.layout.threads
        return self._cover(
            length, self.layout.depth, lanes, lambda place, deep: one(deep, place), bool(limit)
        )

    def store(self, done: Expr, left: Expr) -> Body:
        """Only the tiles at an edge need tests, which would keep a thread's stores from overlapping."""
        layout, x = self.layout, self.layout.sides[-1].axis
        cut = layout.cuts[x]
        inner = build.conjunction([at_least(left, layout.depth), cut.is_inner(self.first[x])])
        whole, edge = (
            tuple(s for write in layout.results for s in self._store(write, each, done, left))
            for each in (replace(cut, inner=True), cut)
        )
        return (If(inner, whole, edge),)

    def _store(self, write: Access, cut: Cut, done: Expr, left: Expr) -> Body:
        layout, k, x = self.layout, self.layout.sweep.axis, cut.axis
        assert (target := write.lvalue)

        def stored(place: Expr, deep: Expr) -> Body:
            tests = [cut.exists(build.add(self.first[x], place))]
            tests += [] if cut.inner else [build.binary("<", deep, left)]
            store = build.assign(
                target, element(layout.results_at(write, done), deep, place), write.node.span
            )
            return build.guarded(build.conjunction(tests), (store,), write.node.span)

        def along_loop(place: Expr, deep: Expr) -> Body:
            code: list[Stmt] = [x.declare(build.add(self.first[x], place))]
            if write in layout.rotated:
                lead = lead_of(write, k, SECTOR // write.size - 1)
                deep = named("deep", build.binary("&", build.sub(deep, lead), layout.depth - 1), code)
            return (Block((*code, k.declare(build.add(done, deep)), *stored(place, deep))),)

        def along_side(deep: Expr, past: Expr) -> Body:
            code: list[Stmt] = [k.declare(build.add(done, deep))]
            place = named("place", build.add(cut.start(write), past), code)
            code.append(x.declare(build.add(self.first[x], place)))
            return (Block((*code, *stored(place, deep))),)

        if layout.is_deep(write, layout.sides[-1]):
            return self._cover(cut.length, layout.depth, WARP, along_loop, not cut.inner)
        stores = self._cover(layout.depth, cut.length, cut.length, along_side, not cut.inner)
        return build.guarded(cut.owns(build.binary("%", self.thread, cut.length)), stores, write.node.span)

    def _cover(
        self, slow: int, fast: int, lanes: int, action: Callable[[Expr, Expr], Body], rare: bool
    ) -> Body:
        """Share out a `slow` by `fast` grid, with `lanes` neighbouring threads along a row."""
        lanes = min(lanes, fast, self.layout.threads)
        rows, unroll = (
            self.layout.threads // lanes,
            f"unroll {1 if self.layout.sides[1:] else 4}" if rare else "unroll",
        )
        assert fast % lanes == 0 and (slow < rows or slow % rows == 0)
        thread, wraps = self.thread, self.layout.threads > lanes
        down = build.cast(build.div(thread, lanes), ty.INT) if wraps else build.const(0)
        along = build.cast(build.binary("%", thread, lanes) if wraps else thread, ty.INT)

        def row(n: Expr) -> Body:
            place = build.add(build.mul(n, rows), down)
            return repeat(
                "column",
                fast // lanes,
                lambda m: action(place, build.add(build.mul(m, lanes), along)),
                unroll,
            )

        body = repeat("row", max(1, slow // rows), row, unroll)
        spare = self.layout.threads > min(rows, slow) * lanes
        works = build.binary("<", down, min(rows, slow)) if spare else build.const(1)
        return build.guarded(works, body, self.layout.nest.span)
