"""The optimiser's order of work: from a nest to the versions among which the launcher chooses."""

from __future__ import annotations

from collections.abc import Callable

from hicupy.ir import build
from hicupy.ir.kernel import Kernel
from hicupy.rules.accumulate import accumulate
from hicupy.rules.carry import carry
from hicupy.rules.coalesce import one_each, warn_of_strides
from hicupy.rules.coarsen import coarsened
from hicupy.rules.cooperate import cooperative
from hicupy.rules.find_parallel import extend_nest, find_parallel
from hicupy.rules.inline import inline
from hicupy.rules.inner import inner_loops, suit_threads
from hicupy.rules.interchange import interchange
from hicupy.rules.inverse_root import fuse_inverse_roots
from hicupy.rules.jam import jammed
from hicupy.rules.journal import Journal
from hicupy.rules.launches import as_kernel
from hicupy.rules.localise import localise
from hicupy.rules.mapping import Mapping
from hicupy.rules.merge_stores import merge_stores
from hicupy.rules.nest import Nest
from hicupy.rules.normalise import normalise
from hicupy.rules.repeated import longest_repeated, weighed
from hicupy.rules.restrict import are_apart
from hicupy.rules.staging import staged
from hicupy.rules.transpose import transposed
from hicupy.rules.triangles import staged_triangle, turned_triangle
from hicupy.rules.unflatten import unflattened
from hicupy.rules.unroll import unroll

Rule = Callable[[Kernel, Journal], Kernel]

BODY_RULES: tuple[Rule, ...] = (inline, fuse_inverse_roots, normalise, unroll, merge_stores)
# These rewrite the loops. Their results hold only if the kernel's arguments do not overlap.
LOOP_RULES: tuple[Rule, ...] = (
    extend_nest,
    localise,
    interchange,
    find_parallel,
    accumulate,
    carry,
)


def prepared(stage: Kernel, journal: Journal) -> Kernel:
    for rule in BODY_RULES:
        stage = rule(stage, journal)
    return stage


def launches_of(stage: Kernel, journal: Journal) -> list[list[Kernel]]:
    """The versions of each launch that a nest takes."""
    stage = prepared(stage, journal)
    return unflattened(stage, journal, versions_of) or [versions_of(stage, journal)]


def plain_version(stage: Kernel, journal: Journal) -> Kernel:
    """For a nest that is too short to need any other."""
    return as_kernel(one_each(Nest(stage, apart=False), journal), build.const(1), journal)


def versions_of(stage: Kernel, journal: Journal) -> list[Kernel]:
    """Best first. Whatever the sizes and addresses, one of them applies, unless there is nothing to do."""
    improved = stage
    for rule in LOOP_RULES:
        improved = rule(improved, journal)
    safe = Nest(stage, apart=False)
    apart = build.conjunction([are_apart(safe), *improved.assumptions])
    best = Nest(improved, apart=True)
    # A version that does not rely on the rules above can also serve arguments that overlap.
    same = improved is stage and len(best.axes) == len(safe.axes) and not build.constant(apart)
    mappings = _special(best, safe if same else None, journal)
    if not same:
        mappings.append(one_each(best, journal))
    if not build.constant(apart):
        served = any(mapping.inner and not mapping.nest.apart for mapping in mappings)
        mappings += [*([] if served else cooperative(safe, journal.silent())), one_each(safe, journal)]
    warn_of_strides(best, journal, mappings[0])
    kernels = []
    for kernel in (as_kernel(mapping, apart, journal) for mapping in mappings):
        assert kernel.launch
        holds = build.constant(kernel.launch.condition)
        kernels += [kernel] * (holds != 0)
        # An unknown device may have no room for any but the plain version.
        if holds and not stage.unit.settings.portable:
            break
    return kernels


def _writes_last(nest: Nest) -> bool:
    """Whether an iteration's loops are done before it writes."""
    first = next((n for n, access in enumerate(nest.accesses) if access.writes), len(nest.accesses))
    return not any(access.loops for access in nest.accesses[first:])


def _special(nest: Nest, safe: Nest | None, journal: Journal) -> list[Mapping]:
    """`safe` is the same nest without the knowledge that its arguments are apart."""
    loops = inner_loops(nest)
    stores = any(a.writes and not a.places & nest.reduced for loop in loops for a in loop.accesses)
    teams = cooperative(nest if stores else safe or nest, journal)
    enough = any(team.role == "groups" or suit_threads(nest, loops) for team in teams)
    if teams and teams[0].role == "teams" and (repeated := longest_repeated(nest, nest.body)):
        teams, enough = [weighed(teams[0], loops, repeated, journal)], False
    if teams and teams[0].role == "groups":
        teams[:0] = jammed(nest, loops, journal)
    if turned := turned_triangle(nest, journal):
        return turned + teams
    tiled = safe if safe and _writes_last(nest) else nest
    tiles = staged_triangle(tiled, journal) or staged(tiled, journal, narrow=not enough)
    wide = [tile for tile in tiles if tile.role == "tiles"]
    if tiles or teams:
        return [*wide, *teams, *tiles[len(wide) :]]
    if turned := transposed(nest, journal):
        return turned + coarsened(nest, safe, journal.silent())[-1:]
    return coarsened(nest, safe, journal)
