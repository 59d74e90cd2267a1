"""Have a kernel say which iteration it is in, which barrier it has reached, and which locals to watch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, declared_in
from hicupy.checks.sites import DEEPEST_LOOP, Loop, Site, Tables, entered, hook
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Block, Body, Expr, If, Jump, Node, Stmt, Symbol, Target, Var
from hicupy.ir.traverse import bodies_of, children, contains, find, map_children, map_each, symbols, walk


def reduced_variables(kernel: Kernel) -> set[Symbol]:
    """Those whose own storage, or the memory behind them, is reduced anywhere in the kernel."""
    origins = Origins(kernel)
    pointers = {place: pointer for pointer, place in origins.behind.items()}
    sections = (reduction.section for loop in find(kernel.body, Partition) for reduction in loop.reductions)
    return {pointers.get(place, place) for section in sections for place in origins.covered(section)}


def carried_locals(kernel: Kernel, reduced: set[Symbol]) -> dict[Span, list[Symbol]]:
    """For each partitioned loop, the privates that one iteration may leave for another."""
    origins = Origins(kernel)
    flow, found = kernel_flow(kernel, origins), {}
    # A store through a pointer that may lead to several places is not seen to set any of them.
    targets = (origins.places(node.target) for node in kernel.nodes() if isinstance(node, Assign))
    unwatched = reduced.union(origins.memory, *(places for places in targets if len(places) > 1))
    for loop in (loop for loop in find(kernel.body, Partition) if loop.body):
        outside = origins.effects(loop.body).writes - declared_in(walk(loop)) - unwatched
        found[loop.span] = [
            symbol
            for symbol in sorted(outside, key=lambda symbol: symbol.name)
            if ty.size_of(symbol.type) and flow.is_read(flow.before(loop.body[0]), symbol)
        ]
    return found


def unshared_arrays(kernel: Kernel, exempt: set[Symbol]) -> list[Symbol]:
    """The arrays that a block declares, that a loop over its threads writes, and that are read after it."""
    origins = Origins(kernel)
    loops = [loop for loop in find(kernel.body, Partition) if loop.over_thread]
    flow, declared = kernel_flow(kernel, origins), declared_in(walk(kernel.body)) - declared_in(walk(loops))
    arrays = sorted((s for s in declared - exempt if isinstance(s.type, ty.Array)), key=lambda s: s.span)
    return [
        array
        for array in arrays
        if any(
            not loop.over_block
            and array in origins.effects(loop).writes
            and flow.is_read(flow.after(loop), array)
            for loop in loops
        )
    ]


def loop_of(loop: Partition) -> Loop:
    assert isinstance(loop.index, Var)
    return Loop(loop.span, loop.index.symbol.name)


def _barriers(body: Body, marked: set[Span], tests: tuple[Expr, ...]) -> Iterator[tuple[Span, list[str]]]:
    """Each with the variables that may decide whether a thread gets there."""
    for node in body:
        own = tuple(
            part for part in children(node) if isinstance(part, Expr) and not isinstance(node, Partition)
        )
        if isinstance(node, Barrier) and node.span in marked:
            yield node.span, [symbol.name for symbol in symbols(tests) if not symbol.generated]
        for inner in bodies_of(node):
            yield from _barriers(inner, marked, tests + own)
        tests += own if contains(node, Jump) and isinstance(node, If) else ()


def mark_iterations(
    kernel: Kernel, tables: Tables, marked: set[Span], watched: dict[Span, list[Symbol]]
) -> Kernel:
    """`marked` holds the loops and barriers that the user wrote, and `watched` each loop's locals."""

    def visit(node: Node, depth: int, open: frozenset[Symbol]) -> Node | Body:
        if isinstance(node, Barrier) and node.span in marked:
            return hook(
                "hicupy_check_barrier", node.span, entered(tables.sites, Site(node.span)), depth
            ), node
        if not isinstance(node, Stmt):
            return node
        if not isinstance(node, Partition) or node.span not in marked or depth == DEEPEST_LOOP:
            return map_children(node, lambda child: visit(child, depth, open))
        span, fresh = node.span, [symbol for symbol in watched.get(node.span, ()) if symbol not in open]
        number = entered(tables.loops, loop_of(node))
        inner = map_each(node.body, lambda child: visit(child, depth + 1, open.union(fresh)))
        body = (
            hook("hicupy_check_iteration", span, depth, number, build.cast(node.index, ty.LONG)),
            Block(inner, node.next, span=span),
            hook("hicupy_check_leave", span, depth),
        )
        loop = replace(node, body=body, next=Target("next"))
        if kernel.has_geometry:
            return hook("hicupy_check_loop", span, depth), loop
        tables.locals += [symbol for symbol in fresh if symbol not in tables.locals]

        def watch(symbol: Symbol, size: int) -> Stmt:
            address = build.address(build.var(symbol))
            return hook("hicupy_check_local", span, tables.locals.index(symbol), address, size)

        return (
            *(watch(symbol, ty.size_of(symbol.type) or 0) for symbol in fresh),
            hook("hicupy_check_loop", span, depth),
            loop,
            *(watch(symbol, 0) for symbol in fresh),
        )

    tables.barriers = dict(_barriers(kernel.body, marked, ()))
    return replace(kernel, body=map_each(kernel.body, lambda node: visit(node, 0, frozenset())))
