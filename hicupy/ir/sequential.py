"""Partitioned loops as the ordinary loops that they were written as."""

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Assign, Block, Body, Declare, Loop, Node, Step, Target, Var
from hicupy.ir.traverse import map_children, map_each, rewrite


def as_loop(loop: Partition) -> Loop:
    index, span, amount = loop.index, loop.span, build.constant(loop.step)
    assert isinstance(index, Var)
    init = (
        Declare(index.symbol, loop.start, span=span)
        if loop.declares
        else build.assign(index, loop.start, span)
    )
    step = (
        Step(index.type, index, "++" if amount == 1 else "--", False)
        if amount in (1, -1)
        else Assign(index.type, index, loop.step, "+")
    )
    test = build.binary(loop.comparison, index, loop.bound)
    return Loop((init,), test, step, loop.body, Target("loop_end"), loop.next, unroll=loop.unroll, span=span)


def sequential(body: Body) -> Body:
    return rewrite(body, lambda node: as_loop(node) if isinstance(node, Partition) else node)


def outermost_only(body: Body) -> Body:
    """Only the partitioned loops that stand in no other stay so."""

    def visit(node: Node) -> Node:
        if isinstance(node, Partition):
            return replace(node, body=sequential(node.body))
        return map_children(node, visit)

    return map_each(body, visit)


def opened(body: Body) -> Body:
    """The statements of a body, without the braces that no jump needs."""
    return map_each(
        body, lambda node: opened(node.body) if isinstance(node, Block) and not node.exit else node
    )
