"""Tiles whose sums of products go through the tensor cores, four iterations of the loop at a time.

A warp's threads lie 8 down and 4 across, and each keeps its own results. The factors pass between them: a
thread works out those of one iteration in four, for its own rows and for one column in eight of the warp's.
"""

from __future__ import annotations

from collections.abc import Callable

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Builtin, Declare, Eval, Expr, Intrinsic, Stmt, Var
from hicupy.rules.mapping import array, copy_of, element, named, repeat
from hicupy.rules.sweeping import Sweeping
from hicupy.rules.tile_layout import Layout, Side
from hicupy.rules.tiles import Tiling

_STEPS = 4
_DOWN, _ACROSS = 8, 4

_Located = tuple[Expr, dict[Expr | None, Expr]]  # a place along a side, and the staged reads there


def _warp(tiling: Tiling, side: int) -> Expr:
    """The rank of the warp's first thread along a side."""
    warp, across = build.binary(">>", tiling.thread, 5), tiling.sides[1].threads // _ACROSS
    place = build.binary("%", warp, across) if side else build.div(warp, across)
    return build.cast(build.mul(place, _ACROSS if side else _DOWN), ty.INT)


class _TensorSweeping(Sweeping):
    runs_whole = Builtin(ty.INT, "hicupy::has_tensor_cores")

    def __init__(self, tiling: Tiling, layout: Layout, quiet: bool) -> None:
        super().__init__(tiling, layout, quiet)
        assert layout.products
        self.products = layout.products

    def _whole(self, done: Expr, buffer: Expr) -> Body:
        return repeat(
            "deep", self.depth // _STEPS, lambda n: self._multiply(done, buffer, build.mul(n, _STEPS))
        )

    def _multiply(self, done: Expr, buffer: Expr, first: Expr) -> Body:
        code: list[Stmt] = []
        deep = named("deep", build.add(first, build.cast(self.tiling.bits(0, 2), ty.INT)), code)
        code.append(self.sweep.axis.declare(build.add(done, deep)))
        (down, across), rows, columns = self.sides, dict[Expr | None, Var](), dict[Expr | None, Expr]()
        common: dict[Expr | None, Expr] = {}
        for operand in self.layout.operands:
            row = element(operand.tile, buffer, deep)
            if operand.side is across:
                columns[operand.reads[0].lvalue] = row
            elif operand.side is down:
                rows[operand.reads[0].lvalue] = self._fetch(operand, row, code)
            else:
                registers = self._fetch(operand, row, code)
                common |= {read.lvalue: element(registers, n) for n, read in enumerate(operand.reads)}

        def in_row(copy: Expr) -> _Located:
            return self.tiling.place(down, copy), common | {
                read: element(own, copy) for read, own in rows.items()
            }

        def in_column(pair: Expr) -> _Located:
            copy = build.add(build.mul(pair, 2), build.cast(self.tiling.bits(2, 1), ty.INT))
            place = self.tiling.place(
                across, copy, build.add(_warp(self.tiling, 1), build.cast(self.tiling.bits(3, 2), ty.INT))
            )
            return place, common | {read: element(row, place) for read, row in columns.items()}

        for product in self.products.each:
            ends = (
                element(self.tiling.arrays[product.total], 0, 0),
                self._factors(product.factors[0], down, down.copies, in_row, code),
                self._factors(product.factors[1], across, across.copies // 2, in_column, code),
            )
            function = f"hicupy::multiply_add<{down.copies}, {across.copies}, {int(product.fused)}>"
            code.append(Eval(Intrinsic(ty.VOID, function, tuple(map(build.address, ends)), pure=False)))
        return (Block(tuple(code)),)

    def _factors(
        self, factor: Expr, side: Side, count: int, locate: Callable[[Expr], _Located], code: list[Stmt]
    ) -> Expr:
        """Work out a thread's share of one side's factors. Returns the first."""
        factors = array(f"{side.axis.name}_factors", ty.DOUBLE, count)

        def one(n: Expr) -> Body:
            place, reads = locate(n)
            number = self.layout.cuts[side.axis].clipped(build.add(self.tiling.first[side.axis], place))
            values = {self.products.staged[lvalue]: value for lvalue, value in reads.items()}
            assignment = build.assign(element(factors, n), factor, self.sweep.axis.span)
            return (Block((side.axis.declare(number), *copy_of((assignment,), values))),)

        code += (Declare(factors.symbol), *repeat(f"{side.axis.name}_copy", count, one))
        return element(factors, 0)


class TensorTiling(Tiling):
    sweeping = _TensorSweeping

    def _ranks(self, head: list[Stmt]) -> list[Expr]:
        return [
            named("down", build.add(_warp(self, 0), build.cast(self.bits(2, 3), ty.INT)), head),
            named("along", build.add(_warp(self, 1), build.cast(self.bits(0, 2), ty.INT)), head),
        ]
