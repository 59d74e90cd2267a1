"""Recognise the counted loops that `loop_partition` can divide."""

from hicupy.diagnostics import Refusal, Report, Span
from hicupy.frontend.directives import PartitionHead
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import count_loop
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Block, Jump, Loop, Stmt
from hicupy.ir.traverse import find, rewrite


def partition(head: PartitionHead, loop: Loop, span: Span, report: Report) -> Stmt:
    counted = count_loop(loop)
    name = counted.index.symbol.name
    step = build.constant(counted.step)
    away = (
        step is not None and counted.comparison != "!=" and (step > 0) != counted.comparison.startswith("<")
    )
    assert isinstance(counted.index.type, ty.Int)
    # Adding 255 to an `unsigned char` takes one away.
    subtracts = not counted.index.type.signed and (step or 0) > counted.index.type.max // 2
    if step == 0 or (away and not subtracts):
        message = f"'{name}' does not move towards its bound"
        hint = "check the comparison and the sign of the step"
        hint += "" if counted.index.type.signed else "; a loop that ends by wrapping around needs '!='"
        raise Refusal("loop-form", loop.span, message, hint)
    body = loop.body
    if breaks := [jump for jump in find(body, Jump) if jump.target is loop.exit]:
        hint = "iterations run in no order; skip the unwanted ones with 'continue'"
        for jump in breaks:
            report.error(
                "leaves-loop", jump.span, f"'break' cannot leave the partitioned loop over '{name}'", hint
            )
        body = rewrite(body, lambda node: Jump(loop.next, span=node.span) if node == breaks[0] else node)
    divided = Partition(
        counted.index,
        counted.start,
        counted.comparison,
        counted.bound,
        counted.step,
        body,
        loop.next,
        counted.declares,
        head.over_block,
        head.over_thread,
        loop.unroll,
        reductions=head.reductions,
        span=span,
    )
    return (
        Block((*counted.before, divided), span=loop.span._replace(token="{")) if counted.before else divided
    )
