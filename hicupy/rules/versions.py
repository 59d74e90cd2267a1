"""The optimiser's order of work: from a nest to the versions among which the launcher chooses."""

from __future__ import annotations

from collections.abc import Callable

from hicupy.ir import build
from hicupy.ir.kernel import Kernel
from hicupy.rules.accumulate import accumulate
from hicupy.rules.coalesce import one_each, warn_of_strides
from hicupy.rules.coarsen import coarsened
from hicupy.rules.cooperate import cooperative, inner_suits_better
from hicupy.rules.find_parallel import extend_nest, find_parallel
from hicupy.rules.inline import inline
from hicupy.rules.interchange import interchange
from hicupy.rules.journal import Journal
from hicupy.rules.launches import as_kernels
from hicupy.rules.mapping import Mapping
from hicupy.rules.nest import Nest
from hicupy.rules.restrict import are_apart
from hicupy.rules.staging import staged
from hicupy.rules.transpose import transposed
from hicupy.rules.unroll import unroll

# These rewrite the loops. Their results hold only if the kernel's arguments do not overlap.
LOOP_RULES: tuple[Callable[[Kernel, Journal], Kernel], ...] = (
    extend_nest,
    interchange,
    find_parallel,
    accumulate,
)


def versions_of(stage: Kernel, journal: Journal) -> list[Kernel]:
    """Best first. Whatever the sizes and addresses, one of them applies, unless there is nothing to do."""
    improved = stage = unroll(inline(stage, journal), journal)
    for rule in LOOP_RULES:
        improved = rule(improved, journal)
    best, safe = Nest(improved, apart=True), Nest(stage, apart=False)
    apart = build.conjunction([are_apart(safe), *improved.assumptions])
    teams = cooperative(best, journal)
    special = _special(best, journal, teams)
    if build.constant(apart):
        plans = [(best, [*special, one_each(best, journal)])]
    elif improved is stage and len(best.axes) == len(safe.axes):
        # Neither of these relies on the arguments being apart.
        special = [mapping for mapping in special if mapping not in teams]
        plans = [(best, special), (safe, [*teams, one_each(safe, journal)])]
    else:
        plans = [(best, [*special, one_each(best, journal)]), (safe, [one_each(safe, journal)])]
    warn_of_strides(best, journal, next(mapping for _, mappings in plans for mapping in mappings))
    kernels = [
        kernel
        for nest, mappings in plans
        for mapping in mappings
        for kernel in as_kernels(nest, mapping, apart if nest.apart else build.const(1), journal)
    ]
    certain = (
        n for n, kernel in enumerate(kernels) if kernel.launch and build.constant(kernel.launch.condition)
    )
    return kernels[: next(certain, len(kernels)) + 1]


def _special(nest: Nest, journal: Journal, teams: list[Mapping]) -> list[Mapping]:
    tiles = staged(nest, journal, narrow=not (teams and inner_suits_better(nest)))
    wide = [tile for tile in tiles if len(tile.threads) > 1]
    if tiles or teams:
        return [*wide, *teams, *(tile for tile in tiles if tile not in wide)]
    return transposed(nest, journal) or coarsened(nest, journal)
