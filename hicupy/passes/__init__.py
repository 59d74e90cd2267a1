"""From a region of host code to a kernel that a back end can print."""

from collections.abc import Callable
from dataclasses import replace

from hicupy.diagnostics import Refusal
from hicupy.ir.auto import Part
from hicupy.ir.directives import Region
from hicupy.ir.kernel import Kernel
from hicupy.ir.program import Function, Unit
from hicupy.passes.atomics import lower_atomics
from hicupy.passes.callees import gather_callees
from hicupy.passes.context import Abandoned, Context
from hicupy.passes.conversions import keep_c_meaning
from hicupy.passes.flatten import flatten_arrays
from hicupy.passes.gotos import structure_gotos
from hicupy.passes.idioms import use_idioms
from hicupy.passes.inline import inline_callees
from hicupy.passes.loop_checks import check_divergence, check_loops
from hicupy.passes.masks import mask_idle_threads
from hicupy.passes.members import split_members
from hicupy.passes.offsets import hide_offsets
from hicupy.passes.order_notes import note_order
from hicupy.passes.outline import outline
from hicupy.passes.parameters import bind_parameters
from hicupy.passes.qualifiers import qualify_pointers
from hicupy.passes.race_checks import check_races
from hicupy.passes.reduction_checks import check_reductions
from hicupy.passes.reduction_geometry import spread_reductions
from hicupy.passes.repeats import limit_repeats
from hicupy.passes.schedule import schedule_loops
from hicupy.passes.shapes import resolve_shapes
from hicupy.passes.structure import check_directives, check_region, check_singular
from hicupy.passes.tidy import drop_unused, legalise, simplify_blocks
from hicupy.passes.tile_barriers import separate_tiles
from hicupy.passes.tile_copies import expand_tiles
from hicupy.passes.tile_lifetimes import open_tiles
from hicupy.passes.usage import settle_captures
from hicupy.passes.variable_checks import (
    check_constants,
    check_outliving,
    check_singular_results,
    check_statics,
)

Pass = Callable[[Kernel, Context], Kernel]


def _inline_accessors(kernel: Kernel, context: Context) -> Kernel:
    if kernel.has_geometry or not kernel.functions:
        return kernel
    from hicupy.rules.inline import inline_accessors  # the optimiser takes a while to load

    return inline_accessors(kernel)


FIRST: tuple[Pass, ...] = (
    # Collect the device code.
    check_region,
    gather_callees,
    check_directives,
    lower_atomics,
    inline_callees,
    check_singular,
    structure_gotos,
    # Settle what its variables are.
    resolve_shapes,
    _inline_accessors,
    split_members,
    check_statics,
    check_outliving,
    outline,
    check_loops,
    check_reductions,
    check_races,
    note_order,
    check_singular_results,
)

# Divide the work among threads as the user says.
WITH_GEOMETRY: tuple[Pass, ...] = (
    schedule_loops,
    check_divergence,
    spread_reductions,
    open_tiles,
    check_constants,
    separate_tiles,
    limit_repeats,
    mask_idle_threads,
    expand_tiles,
)


def _split_into_stages(kernel: Kernel, context: Context) -> Kernel:
    from hicupy.passes.stages import split_into_stages  # the optimiser takes a while to load

    return split_into_stages(kernel, context)


# Or as the optimiser finds best. See `rules/versions.py`.
WITHOUT_GEOMETRY: tuple[Pass, ...] = (check_constants, drop_unused, settle_captures, _split_into_stages)

# Make a CUDA function of the kernel, or of each of its stages.
LAST: tuple[Pass, ...] = (
    drop_unused,
    settle_captures,
    bind_parameters,
    flatten_arrays,
    keep_c_meaning,
    use_idioms,
    hide_offsets,
    qualify_pointers,
    simplify_blocks,
    legalise,
)


def _run(passes: tuple[Pass, ...], kernel: Kernel, context: Context) -> Kernel:
    for run in passes:
        kernel = run(kernel, context)
    return kernel


def _planned(part: Part, host: Function) -> Kernel:
    """For a part of an `auto` region, `hicupy.auto` has done the work of the first passes."""
    return replace(part.plan.kernel, region=part, host=host)


def redone(kernel: Kernel, passes: tuple[Pass, ...], context: Context) -> Kernel:
    """A compiled kernel as it would be after only these passes."""
    region = kernel.region
    if isinstance(region, Part):
        return _planned(region, kernel.host)
    return _run(
        passes, Kernel(region, kernel.host, kernel.unit, region.body, kernel.grid, kernel.block), context
    )


def compile_region(region: Region, host: Function, unit: Unit, context: Context) -> Kernel | None:
    """None if the region has errors, which are then in the context's report."""
    grid, block = (
        tuple(context.host.expanded(host, size.expr) for size in sizes)
        for sizes in (region.grid, region.block)
    )
    kernel, errors = Kernel(region, host, unit, region.body, grid, block), context.report.error_count
    try:
        if kernel.has_geometry:
            kernel = _run(FIRST + WITH_GEOMETRY + LAST, kernel, context)
        else:
            kernel = _planned(region, host) if isinstance(region, Part) else _run(FIRST, kernel, context)
            kernel = _run(WITHOUT_GEOMETRY, kernel, context)
            kernel = replace(kernel, stages=tuple(_run(LAST, stage, context) for stage in kernel.stages))
    except Refusal as refusal:
        context.report.add(refusal.diagnostic)
    except Abandoned:
        return None
    return kernel if context.report.error_count == errors else None
