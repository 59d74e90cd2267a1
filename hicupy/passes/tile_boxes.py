"""The box that holds the sections of all the iterations that a block runs together."""

from __future__ import annotations

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.geometry import Geometry
from hicupy.ir.nodes import Expr, Intrinsic
from hicupy.ir.poly import Poly
from hicupy.ir.tiles import ThreadLoop, TileStmt, View


@frozen
class Box:
    origins: list[Poly]
    extents: list[Poly]


def own_box(view: View) -> Box:
    """One iteration's section."""
    return Box(
        [Poly.of(low) for low in view.lows],
        [Poly.of(high) - Poly.of(low) + 1 for low, high in zip(view.lows, view.highs, strict=True)],
    )


def block_box(node: TileStmt, geometry: Geometry, running_only: bool = False) -> Box:
    """Covers a whole round of each loop, or only its threads that have an iteration."""
    if not node.boxed:
        ends = [
            [_agreed(name, bound, node) for bound in bounds]
            for name, bounds in (("least", node.view.lows), ("most", node.view.highs))
        ]
    else:
        counts = {loop: _round_size(loop, geometry, running_only) for loop in node.loops}
        ends = [
            [_extreme(Poly.of(bound), counts, sign) for bound in bounds]
            for sign, bounds in ((-1, node.view.lows), (1, node.view.highs))
        ]
    return Box(ends[0], [high - low + 1 for low, high in zip(*ends, strict=True)])


def _round_size(loop: ThreadLoop, geometry: Geometry, running_only: bool) -> Poly:
    schedule = loop.schedule
    assert schedule.thread_dimension is not None
    if running_only and not schedule.full:
        return Poly.of(build.var(schedule.running))
    threads, most = (
        geometry.threads(schedule.thread_dimension),
        build.constant(schedule.chunk or schedule.count),
    )
    return Poly.of(min(size, most) if (size := build.constant(threads)) and most else threads)


def _extreme(bound: Poly, counts: dict[ThreadLoop, Poly], sign: int) -> Poly:
    for loop, count in counts.items():
        factor, rest = bound.split(loop.index)
        stride = factor * Poly.of(loop.step)
        reach = stride * (count - 1)
        if stride.constant is None:
            reach = Poly.of((build.maximum if sign > 0 else build.minimum)(reach.expr(), 0))
        elif stride.constant * sign < 0:
            reach = Poly()
        bound = rest + factor * Poly.of(build.var(loop.schedule.first)) + reach
    return bound


def _agreed(name: str, bound: Expr, node: TileStmt) -> Poly:
    """The least or greatest bound among the threads that have an iteration."""
    assert node.mask
    nobody = build.const(2**60 if name == "least" else -(2**60))
    offered = build.choice(node.mask, build.cast(bound, ty.LONG), nobody)
    return Poly.of(Intrinsic(ty.LONG, f"hicupy::{name}_in_block", (offered,), pure=False))


def is_dense(view: View, loops: tuple[ThreadLoop, ...]) -> bool:
    """Whether the iterations' sections fill their box with no gaps."""
    own, taken = own_box(view), set()
    for origin, extent in zip(own.origins, own.extents, strict=True):
        moving = [loop for loop in loops if loop.index in origin.atoms or loop.index in extent.atoms]
        if not moving:
            continue
        stride = (origin.split(moving[0].index)[0] * Poly.of(moving[0].step)).constant
        if (
            len(moving) > 1
            or moving[0] in taken
            or stride is None
            or extent.constant is None
            or abs(stride) > extent.constant
        ):
            return False
        taken.add(moving[0])
    return True
