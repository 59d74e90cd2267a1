"""Make a kernel of a mapping: give its tiles to blocks, and its reductions their accumulators."""

from __future__ import annotations

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import Launch
from hicupy.ir.nodes import Assign, Block, Body, Builtin, Declare, Expr, Loop, Target
from hicupy.ir.traverse import find
from hicupy.passes.reductions import over_grid
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import BARRIER, Mapping, has_open_section, launched, listed, per_processor
from hicupy.rules.restrict import unaliased

_BLOCK = Builtin(ty.UINT, "blockIdx.x")


def as_kernel(mapping: Mapping, apart: Expr, journal: Journal) -> Kernel:
    nest, blocks, type = mapping.nest, mapping.tiles, mapping.tile.type
    if nest.reductions:
        meaning = "blocks for each multiprocessor, in a reduction"
        # The copy of a section of unknown size leaves room for six blocks at a time.
        counts = [*[12] * has_open_section(nest), 16, 4, 8, 32, 128]
        (each,) = journal.choose("blocks", meaning, [(count,) for count in counts])
        blocks = build.minimum(blocks, per_processor(each))
    elif type == ty.ULONG:
        blocks = build.minimum(blocks, ty.INT.max)
    first = Declare(mapping.tile, build.cast(_BLOCK, type))
    body = (first, *mapping.body) if blocks is mapping.tiles else _each_tile(mapping, first, blocks)
    condition = build.conjunction([*[apart] * nest.apart, mapping.condition])
    launch = Launch(
        mapping.role, condition, blocks, mapping.threads, mapping.most_threads, mapping.least_blocks
    )
    loops = tuple((axis.name, axis.span) for axis in (*nest.axes, *mapping.inner))
    launch = replace(launch, span=nest.span, loops=loops, across=mapping.across.name)
    kernel = replace(
        nest.stage,
        body=(*nest.statics, *(Declare(tile.symbol) for tile in mapping.shared), *body),
        launch=launch,
        unaliased=unaliased(nest, journal),
    )
    return _reducing(kernel, mapping, journal) if nest.reductions else kernel


def _each_tile(mapping: Mapping, first: Declare, blocks: Expr) -> Body:
    tile, type = build.var(mapping.tile), mapping.tile.type
    assert isinstance(type, ty.Int)
    test = build.binary("<", tile, launched(mapping.tiles, "tiles", type))
    step = Assign(type, tile, launched(blocks, "blocks", type), "+")
    body = (Block(mapping.body), *[BARRIER] * bool(mapping.shared))
    return (Loop((first,), test, step, body, Target("end"), Target("next"), unroll="unroll 1"),)


def _reducing(kernel: Kernel, mapping: Mapping, journal: Journal) -> Kernel:
    nest = mapping.nest
    declared = len(nest.statics) + len(mapping.shared)
    assert (launch := kernel.launch)
    scalars, arrays = (
        [r.section.variable.text for r in nest.reductions if bool(r.section.ranges) == wanted]
        for wanted in (False, True)
    )
    loose = any(reduction.loose for reduction in nest.reductions)
    shuffles = bool(scalars or loose) and journal.allows("shuffle", nest.span)
    if shuffles and scalars:
        journal.applied("shuffle", nest.span, f"warps, then blocks, combine their parts of {listed(scalars)}")
    shared = bool(arrays) and journal.allows("privatise", nest.span)
    reduced = over_grid(
        kernel,
        nest.reductions,
        kernel.body[declared:],
        launch.blocks,
        shuffles=shuffles,
        shared=shared,
        tiled=bool(mapping.shared),
    )
    if shared and any(node.symbol.storage == "shared" for node in find(reduced.before, Declare)):
        journal.applied(
            "privatise", nest.span, f"each block updates its own {listed(arrays)} in shared memory"
        )
    elif shared and not reduced.private:
        journal.refused("privatise", nest.span, f"shared memory has no room for {listed(arrays)}")
    return replace(kernel, body=(*kernel.body[:declared], *reduced.before, *reduced.body, *reduced.after))
