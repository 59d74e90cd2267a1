"""Compile a region again, as the user divided it, with the hooks in.

With a geometry, the threads, barriers and tiles are the real kernel's. Without one, a single thread runs the
loops as they are written, and the optimiser has no part.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hicupy import passes
from hicupy.checks.accesses import watch_accesses
from hicupy.checks.destinations import Destinations
from hicupy.checks.iterations import (
    carried_locals,
    loop_of,
    mark_iterations,
    reduced_variables,
    unshared_arrays,
)
from hicupy.checks.sites import Tables
from hicupy.checks.tiles import CheckedTiles
from hicupy.diagnostics import Report, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Partition, SharedAlloc
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.launcher import Launch, Start
from hicupy.ir.nodes import Builtin, If, Node
from hicupy.ir.paths import spell
from hicupy.ir.program import Program
from hicupy.ir.sequential import sequential
from hicupy.ir.traverse import find, symbols, walk
from hicupy.passes.context import Context
from hicupy.passes.conversions import keep_c_meaning
from hicupy.passes.flatten import flatten_arrays
from hicupy.passes.masks import mask_idle_threads
from hicupy.passes.parameters import bind_parameters
from hicupy.passes.tidy import drop_unused, legalise, simplify_blocks
from hicupy.passes.tile_copies import with_tile_code
from hicupy.passes.usage import settle_captures

_ONE = build.const(1)
_ONE_THREAD = Launch("checking", _ONE, _ONE, (_ONE,), 1)
_FINISHING = (
    bind_parameters,
    flatten_arrays,
    keep_c_meaning,
    simplify_blocks,
    legalise,
)


@dataclass(frozen=True)
class Checking:
    """`launched` is the real kernel, with any further values that the checking one takes after its own."""

    kernel: Kernel
    launched: Kernel
    written: Kernel  # with its loops as the user has them
    tables: Tables
    unsent: frozenset[str]  # the arrays among those, which the real launch does not transfer
    context: Context


def checking_kernels(kernels: list[Kernel], program: Program) -> list[Checking]:
    context = Context(program, Report())  # its warnings have been given
    written = [statement for function in program.functions() for statement in function.body]
    marked = _loops_and_barriers(written)
    return [_checking(k, context, marked | _loops_and_barriers(k.region.body)) for k in kernels]


def _loops_and_barriers(statements: Iterable[Node]) -> set[Span]:
    return {node.span for node in walk(statements) if isinstance(node, Partition | Barrier)}


def _checking(real: Kernel, context: Context, marked: set[Span]) -> Checking:
    kernel, tables = _numbered(passes.redone(real, passes.FIRST, context), real), Tables()
    written, reduced = kernel, reduced_variables(kernel)
    carried = carried_locals(kernel, reduced)
    # An array that lives only in tiles gets a copy, which shows if the host uses what is lost there.
    tiled = symbols(node.section.variable for node in find(kernel.body, SharedAlloc))
    unsent = [c for c in kernel.captures if c.argument is None and c.symbol in tiled and _is_whole_array(c)]
    if kernel.has_geometry:
        loops = find(kernel.body, Partition)
        tables.carried = {
            s.name: loop_of(loop) for loop in loops for s in carried.get(loop.span, ()) if s not in tiled
        }
        tables.unshared = unshared_arrays(kernel, reduced.union(tiled))
        for run in passes.WITH_GEOMETRY[: passes.WITH_GEOMETRY.index(mask_idle_threads)]:
            kernel = run(kernel, context)
        kernel = mask_idle_threads(mark_iterations(kernel, tables, marked, {}), context)
        kernel = with_tile_code(kernel, CheckedTiles(tables, Destinations(kernel, reduced, ())))
    else:
        kernel = mark_iterations(kernel, tables, marked, carried)
        kernel = replace(kernel, body=sequential(kernel.body), launch=_ONE_THREAD)
    kernel = settle_captures(drop_unused(kernel, context), context)
    kernel = watch_accesses(kernel, tables, Destinations(kernel, reduced, tables.locals))

    further = [replace(c, written=False) for c in kernel.captures if c.argument is None]
    numbers = {capture.symbol: len(real.captures) + n for n, capture in enumerate(further)}
    captures = (
        replace(c, constant=False, argument=numbers.get(c.symbol, c.argument)) for c in kernel.captures
    )
    kernel = replace(kernel, captures=tuple(captures))
    for run in _FINISHING:
        kernel = run(kernel, context)
    kernel = _in_one_version(kernel)
    if not kernel.has_geometry:
        kernel = replace(kernel, steps=(Start((0,)),), stages=(kernel,))
    launched = replace(real, captures=(*real.captures, *further, *unsent))
    return Checking(kernel, launched, written, tables, frozenset(spell(c.host) for c in unsent), context)


def _is_whole_array(capture: Capture) -> bool:
    return isinstance(capture.symbol.type, ty.Array) and ty.size_of(capture.symbol.type) is not None


def _numbered(kernel: Kernel, real: Kernel) -> Kernel:
    """Both kernels take their arguments from one list."""

    def key(capture: Capture) -> tuple[str, str, Span]:
        return capture.symbol.name, capture.kind, capture.span

    numbers: dict[tuple[str, str, Span], list[int]] = {}
    for number, capture in enumerate(real.captures):
        numbers.setdefault(key(capture), []).append(number)
    captures = (
        replace(c, argument=numbers[key(c)].pop(0)) if numbers.get(key(c)) else c for c in kernel.captures
    )
    return replace(kernel, captures=tuple(captures))


def _in_one_version(kernel: Kernel) -> Kernel:
    """The version for the usual launch would only take time to compile."""

    def assumes(node: Node) -> bool:
        return (
            isinstance(node, If)
            and isinstance(node.condition, Builtin)
            and node.condition.name == "hicupy_usual"
        )

    parameters = tuple(replace(parameter, usual=None) for parameter in kernel.parameters)
    return replace(kernel, body=tuple(s for s in kernel.body if not assumes(s)), parameters=parameters)
