"""Check that regions and directives are nested properly, and that no jump crosses their edges."""

import math
from dataclasses import replace

from hicupy.diagnostics import Report
from hicupy.ir import build
from hicupy.ir.auto import Automatic
from hicupy.ir.directives import SHARED, Barrier, Broken, Partition, Region, Singular, Transfer, Wait
from hicupy.ir.geometry import MAX_THREADS
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Case, Jump, Label, Loop, Node, Return, Stmt
from hicupy.ir.traverse import contains, find, outer_cases, rewrite_statements, targets_in, walk
from hicupy.passes.context import Context


def check_region(kernel: Kernel, context: Context) -> Kernel:
    threads = math.prod(build.constant(size.expr) or 0 for size in kernel.region.block)
    if threads > MAX_THREADS:
        message = (
            f"kernel '{kernel.name}' asks for {threads} threads in a block, and the limit is {MAX_THREADS}"
        )
        context.report.error("too-many-threads", kernel.span, message, "use fewer threads and more blocks")
    leaving = check_edge(
        kernel.region, kernel.body, kernel.host.body, f"kernel '{kernel.name}'", context.report
    )
    return replace(kernel, body=_without(kernel.body, leaving))


def check_directives(kernel: Kernel, context: Context) -> Kernel:
    """Runs before inlining, while each jump still stands in its own function."""
    report = context.report

    def drop_host_side(node: Node) -> Node | Body:
        if not kernel.has_geometry and kernel.name and isinstance(node, (Singular, Barrier, *SHARED)):
            message = f"'{node.span.token}' needs a geometry, and kernel '{kernel.name}' has none"
            report.error(
                "misplaced", node.span, message, "remove it, or give the kernel 'tblock' and 'thread'"
            )
            return node.body if isinstance(node, Singular) else ()
        if isinstance(node, Region | Automatic):
            message = f"kernel '{node.name}' is inside kernel '{kernel.name}'"
            report.error("nested-kernel", node.span, message, "regions do not nest, not through calls either")
        elif isinstance(node, Transfer | Wait):
            message = f"a '{node.span.token}' directive is inside kernel '{kernel.name}'"
            report.error("misplaced", node.span, message, "move it before the kernel or after 'kernel_end'")
            return Block((), span=node.span)
        return Broken(span=node.span) if isinstance(node, Region | Automatic) else node

    def check(body: Body) -> Body:
        leaving = []
        for node in walk(body):
            if isinstance(node, Partition):
                leaving += check_edge(node, node.body, body, "a partitioned loop", report)
            elif isinstance(node, Singular) and not _is_last(node, body):
                leaving += check_edge(node, node.body, body, "a 'singular' region", report)
        return rewrite_statements(_without(body, leaving), drop_host_side)

    return kernel.map_bodies(check)


def check_singular(kernel: Kernel, context: Context) -> Kernel:
    """Runs after inlining, so that it sees into calls."""

    def check(node: Node) -> Node:
        if not isinstance(node, Singular):
            return node
        misplaced: list[Stmt] = [
            inner for inner in find(node.body, Stmt) if isinstance(inner, (Partition, Barrier, *SHARED))
        ]
        for inner in misplaced:
            message = f"a 'singular' region cannot hold '{inner.span.token}'"
            context.report.error("misplaced", inner.span, message, "move it past 'singular_end'")
        return Broken(span=node.span) if misplaced else node

    return replace(kernel, body=rewrite_statements(kernel.body, check))


def check_edge(node: Stmt, inside: Body, function: Body, what: str, report: Report) -> list[Stmt]:
    """Report the jumps into and out of `node`, and return those that lead out."""
    if not contains(inside, (Jump, Return, Case, Label)):
        return []
    own, leaving = targets_in(node), _leaving(node, inside)
    for jump in leaving:
        hint = "put the statements to be skipped under an 'if' instead"
        report.error("crosses-edge", jump.span, f"'{jump.span.token}' cannot leave {what}", hint)
    entering: list[Node] = [*outer_cases(inside)]
    outside = walk(function if contains(inside, Label) else (), skip=lambda n: n is node)
    entering += [n for n in outside if isinstance(n, Jump) and n.target in own]
    for entry in entering:
        report.error(
            "crosses-edge", entry.span, f"'{entry.span.token}' cannot enter {what}", "enter it from the top"
        )
    return leaving


def _is_last(singular: Singular, function: Body) -> bool:
    """Whether it has jumps that skip nothing but its own rest, as `continue` does at the end of a loop."""
    loops = [
        loop
        for loop in walk(function)
        if isinstance(loop, Loop | Partition) and _ends_with(loop.body, singular)
    ]
    harmless: list[Stmt] = [Jump(loop.next) for loop in loops] + [Return(None)] * _ends_with(
        function, singular
    )
    jumps = _leaving(singular, singular.body)
    return bool(jumps) and all(jump in harmless for jump in jumps)


def _leaving(node: Stmt, inside: Body) -> list[Stmt]:
    own = targets_in(node)
    return [
        s
        for s in find(inside, Stmt)
        if isinstance(s, Return) or (isinstance(s, Jump) and s.target not in own)
    ]


def _ends_with(body: Body, statement: Stmt) -> bool:
    while body and isinstance(body[-1], Block):
        body = body[-1].body
    return bool(body) and body[-1] is statement


def _without(body: Body, statements: list[Stmt]) -> Body:
    dropped = set(map(id, statements))
    return rewrite_statements(body, lambda node: () if id(node) in dropped else node) if dropped else body
