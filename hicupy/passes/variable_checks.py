"""Check the uses of variables that would not mean on the device what they mean in C."""

from functools import partial

from hicupy.analysis.flow import Point, search
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins
from hicupy.ir.directives import SharedAlloc, Singular
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Declare, Intrinsic, Step, Symbol, Var
from hicupy.ir.tiles import TileStore
from hicupy.ir.traverse import children, contains, find, symbols, walk
from hicupy.passes.context import Context


def _mentions(symbol: Symbol, point: Point) -> bool:
    return point.symbol is symbol


def _is_change(point: Point, symbol: Symbol) -> bool:
    return point.symbol is symbol and point.event in ("set", "change") and not isinstance(point.node, Declare)


def check_statics(kernel: Kernel, context: Context) -> Kernel:
    """The device has its own copy of a static local, which is right only if nothing changes it."""
    statics = [
        node for node in kernel.nodes() if isinstance(node, Declare) and node.symbol.storage == "static"
    ]
    if not statics:
        return kernel
    origins, host = Origins(kernel), context.host
    changed = origins.effects(
        [*kernel.body, *(s for function in kernel.functions for s in function.body)]
    ).writes
    later = [
        p for p in host.flow(kernel.host).points if p.node and p.node.span.start > kernel.region.closing.start
    ]
    for node in statics:
        symbol = node.symbol
        if not symbol.const and (
            symbol in changed or symbol in host.escaped or any(_is_change(p, symbol) for p in later)
        ):
            message = f"the static variable '{symbol.name}' may change, so device code cannot use it"
            context.report.error(
                "unsupported", node.span, message, "declare it at file scope, or make it const"
            )
    return kernel


def check_outliving(kernel: Kernel, context: Context) -> Kernel:
    """The host keeps the region's declarations, but of their values only constant initialisers."""
    region, flow = kernel.region, context.host.flow(kernel.host)
    inside = [
        p for p in flow.points if p.node and region.span.start < p.node.span.start < region.closing.start
    ]
    for node in [
        inner for outer in region.body for inner in (outer.body if isinstance(outer, Singular) else [outer])
    ]:
        if not isinstance(node, Declare):
            continue
        symbol = node.symbol
        changed = not symbol.const and any(_is_change(point, symbol) for point in inside)
        if changed or contains(node.value, (Var, Call)):
            uses = search([flow.after(region)], partial(_mentions, symbol))
            if read := next((p.node for p in uses if p.reads(symbol, ())), None):
                message = f"'{symbol.name}' is private to kernel '{kernel.name}', but its value is read here"
                hint = f"declare it before the region, with 'global alloc {symbol.name}' and 'global copyout'"
                context.report.error("result-without-copy", read.span, message, hint)
    return kernel


def check_singular_results(kernel: Kernel, context: Context) -> Kernel:
    regions = list(find(kernel.body, Singular))
    if not regions:
        return kernel
    origins = Origins(kernel)
    flow, inside = kernel_flow(kernel, origins), set(map(id, walk(regions)))
    tiled = {symbol for node in find(kernel.body, SharedAlloc) for symbol in symbols(node.section.variable)}
    for region in regions:
        for symbol in origins.effects(region).writes - origins.memory - tiled:
            uses = search([flow.after(region)], partial(Point.sets, symbol=symbol, path=()))
            if read := next((p.node for p in uses if p.reads(symbol, ()) and id(p.node) not in inside), None):
                message = (
                    f"'{symbol.name}' is private, so other threads do not see what 'singular' stored in it"
                )
                hint = f"make it one for the block with 'shared alloc {symbol.name}', and add a barrier"
                context.report.warning("singular-private", read.span, message, hint)
    return kernel


def check_constants(kernel: Kernel, context: Context) -> Kernel:
    if not any(capture.constant for capture in kernel.captures):
        return kernel
    origins = Origins(kernel)
    constants = {origins.place_of(c.symbol) for c in kernel.captures if c.constant and c.kind != "value"}
    for node in kernel.nodes():
        if isinstance(node, Assign | Step):
            written = origins.places(node.target)
        elif isinstance(node, Intrinsic | TileStore):
            written = origins.effects(node).writes - origins.effects(children(node)).writes
        else:
            continue
        if written and written <= constants:
            name = min(place.name for place in written)
            message = f"'{name}' is in constant memory, which a kernel cannot write"
            context.report.error(
                "writes-constant", node.span, message, f"use 'global alloc' for '{name}' instead"
            )
    return kernel
