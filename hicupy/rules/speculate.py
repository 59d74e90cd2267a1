"""Load what the program reads only under a condition, where the launcher finds that all of it exists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.launcher import copy_holds
from hicupy.ir.nodes import Expr, Intrinsic, Var
from hicupy.ir.traverse import walk
from hicupy.rules.journal import Inapplicable
from hicupy.rules.mapping import launched
from hicupy.rules.nest import Axis, Nest, may_wrap
from hicupy.rules.restrict import copy_of_capture
from hicupy.rules.vectorise import for_launcher

_FURTHEST = 1 << 56  # bytes: no copy is so large, and a sum of such does not wrap


def always_exists(nest: Nest, read: Access, axes: Sequence[Axis]) -> Expr:
    """For the launcher: whether its device copy holds it for all values of the `axes`, none of them empty."""
    assert read.lvalue and read.offset is not None
    captures = {build.var(c.symbol): c for c in nest.stage.captures if c.kind != "value"}
    strides = [axis.stride(read) for axis in axes]
    if (
        not nest.is_movable(replace(read, conditional=False), [axis.symbol for axis in axes])
        or not nest.can_locate(read)
        or not isinstance(read.origin, Var)
        or read.origin not in captures
        or None in strides
        or any(map(may_wrap, walk(read.lvalue)))
    ):
        raise Inapplicable(
            f"'{read.name}' is read under a condition, at places that cannot be told in advance"
        )
    steps = [build.cast(for_launcher(nest, stride, {}), ty.LONG) for stride in strides if stride]

    def reach(sign: int) -> Expr:
        lengths = [
            build.minimum(Intrinsic(ty.LONG, "hicupy_times", (step, build.sub(axis.count, 1))), _FURTHEST)
            for axis, signed in zip(axes, steps, strict=True)
            if build.constant(step := build.maximum(build.mul(signed, sign), 0)) != 0
        ]
        return reduce(build.add, lengths, build.lift(0))

    offset = for_launcher(nest, read.offset, {axis.symbol: axis.start for axis in axes})
    first = build.add(build.cast(read.origin, ty.ULONG), offset)
    ends = build.sub(first, reach(-1)), build.add(first, build.add(reach(1), read.size))
    tests = [copy_holds(copy_of_capture(captures[read.origin]), *ends)]
    # The condition may be a test of the alignment.
    places = [first, *(build.cast(step, ty.ULONG) for step in steps)]
    tests += (build.unary("!", build.binary("%", place, ty.align_of(read.node.type))) for place in places)
    return launched(build.conjunction(tests), f"{read.name}_exists")
