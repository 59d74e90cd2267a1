"""The accesses that an explicit geometry leaves uncoalesced."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from hicupy.analysis.accesses import Access, accesses_of
from hicupy.analysis.origins import Origins
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir.counted import count_loop
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Loop
from hicupy.ir.traverse import find, substitute
from hicupy.rules.coalesce import waste_of
from hicupy.rules.nest import Axis


def _in_step(access: Access) -> Access:
    """The threads of a warp go through an inner loop together, each from its own start."""
    lvalue = access.lvalue
    assert lvalue
    for loop in reversed(access.loops):
        with suppress(Refusal):
            if isinstance(loop, Loop):
                counted = count_loop(loop)
                lvalue = substitute(lvalue, {counted.index.symbol: build.add(counted.start, counted.index)})
    return access.moved_to(lvalue)


def _over_threads(access: Access) -> dict[int, Axis]:
    """The loops around an access, by their thread dimensions."""
    loops = [loop for loop in access.loops if isinstance(loop, Partition) and loop.over_thread]
    axes = (Axis.of(loop, loop.span, None) for loop in loops)
    return {dimension: axis for dimension, axis in enumerate(axes) if axis}


def uncoalesced(kernel: Kernel) -> Iterator[Decision]:
    """For a kernel whose tiles have taken over their accesses, and whose loops are still there."""
    origins = Origins(kernel)
    wide = [dimension for dimension, size in enumerate(kernel.block) if build.constant(size) != 1]
    reduced = (r.section.variable.expr for loop in find(kernel.body, Partition) for r in loop.reductions)
    constant = (origins.place_of(c.symbol) for c in kernel.captures if c.constant)
    exempt = {*kernel.tiles, *constant}.union(*map(origins.viewed, reduced))
    for access in accesses_of(kernel, origins) if wide else ():
        axes = _over_threads(access)
        if access.lvalue is None or wide[-1] not in axes or not exempt.isdisjoint(access.places):
            continue
        access = _in_step(access)
        if text := waste_of(access, axes[wide[-1]]):
            better = [f"; '{axis.name}' would suit it" for axis in axes.values() if axis.is_near(access)]
            yield Decision("coalesce", "warning", access.node.span, text + "".join(better[:1]))
