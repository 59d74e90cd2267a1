"""Turn the gotos around barriers and tiles into blocks and loops, which threads can be masked through."""

from collections import Counter
from dataclasses import replace

from hicupy.ir.directives import SHARED, Barrier, Reduction
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Jump, Label, Loop, Stmt, Target
from hicupy.ir.traverse import contains, find, map_bodies, rewrite
from hicupy.passes.context import Context
from hicupy.passes.declarations import split_declarations


def structure_gotos(kernel: Kernel, context: Context) -> Kernel:
    everywhere = Counter(jump.target for jump in find(kernel.body, Jump))
    # With a geometry, a reduction ends in a barrier too.
    meetings = (Barrier, *SHARED, *[Reduction] * kernel.has_geometry)

    def has_work(tree: Stmt | Body) -> bool:
        return contains(tree, Label) and contains(tree, meetings)

    def visit(body: Body) -> Body:
        if len(body) == 1 and isinstance(body[0], Block):
            return (replace(body[0], body=visit(body[0].body)),)
        body = tuple(map_bodies(statement, visit) if has_work(statement) else statement for statement in body)
        # A label that is reached from outside this body has to stay.
        inside = Counter(jump.target for jump in find(body, Jump))
        labels = [s for s in body if isinstance(s, Label) and inside[s.target] == everywhere[s.target]]
        # Each round frees the labels that enclose those of the round before.
        for _ in labels:
            for label in [label for label in labels if label in body]:
                body = _forwards(_backwards(body, label), label)
        return body

    return replace(kernel, body=visit(kernel.body)) if has_work(kernel.body) else kernel


def _jumping(body: Body, label: Label) -> list[int]:
    return [n for n, statement in enumerate(body) if Jump(label.target) in find(statement, Jump)]


def _enclosed(body: Body, label: Label, target: Target) -> tuple[Body, Body]:
    """The declarations, which later statements may need, and the rest with its jumps led to `target`."""
    declarations, rest = split_declarations(body)
    jump = Jump(label.target)
    rest = rewrite(rest, lambda node: Jump(target, span=node.span) if node == jump else node)
    return declarations, rest


def _backwards(body: Body, label: Label) -> Body:
    start = body.index(label) + 1
    stop = max(_jumping(body, label), default=0) + 1
    if stop <= start or any(isinstance(statement, Label) for statement in body[start:stop]):
        return body
    exit, again = Target("loop_end"), Target(label.target.name)
    declarations, rest = _enclosed(body[start:stop], label, again)
    loop = Loop((), None, None, (*rest, Jump(exit)), exit, again, span=label.span)
    return (*body[:start], *declarations, loop, *body[stop:])


def _forwards(body: Body, label: Label) -> Body:
    stop = body.index(label)
    jumps = _jumping(body, label)
    start = min(jumps, default=stop)
    if max(jumps, default=0) > stop or any(isinstance(statement, Label) for statement in body[start:stop]):
        return body
    exit = Target(label.target.name)
    declarations, rest = _enclosed(body[start:stop], label, exit)
    return (*body[:start], *declarations, Block(rest, exit, span=label.span), *body[stop + 1 :])
