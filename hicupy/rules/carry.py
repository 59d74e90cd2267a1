"""Pass what one iteration of an inner loop stores to the next in a register.

A recurrence such as `a[i][j] += a[i][j - 1]` then no longer waits for memory, and tiles can serve it.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import Access, as_counted
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Body, Declare, Eval, Expr, If, Loop, Node, Stmt, Symbol
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, find, map_children, map_each, substitute
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import copy_of
from hicupy.rules.nest import Nest


def carry(stage: Kernel, journal: Journal) -> Kernel:
    if not contains(stage.body, Loop):
        return stage
    nest = Nest(stage, apart=True).with_plain_updates()
    body = map_each(nest.body, lambda statement: _carried(nest, statement, journal))
    return stage if body is nest.body else nest.with_body(body).stage


def _carried(nest: Nest, loop: Stmt, journal: Journal) -> Stmt | Body:
    if not isinstance(loop, Loop) or not (counted := as_counted(loop, nest.origins)):
        return loop
    inside = [access for access in nest.accesses if access.loops[:1] and access.loops[0] is loop]
    # Within a larger expression, the reads might be evaluated after the register is set.
    whole = {id(s.expr.target) for s in find(loop.body, Eval) if isinstance(s.expr, Assign)}
    writes = [access for access in inside if id(access.node) in whole]
    found = {write: reads for write in writes if (reads := _readers(nest, write, inside, counted))}
    if not found or not journal.allows("carry", loop.span):
        return loop
    before: list[Stmt] = []
    held: dict[int, Expr] = {}
    for write, reads in found.items():
        assert (first := reads[0].lvalue)
        previous = build.var(Symbol(f"{write.name}_previous", write.node.type))
        load = build.assign(previous, substitute(first, {counted.index.symbol: counted.start}), loop.span)
        entered = build.binary(counted.comparison, counted.start, counted.bound)
        before += [
            Declare(previous.symbol, span=loop.span),
            *copy_of((If(entered, (load,), span=loop.span),)),
        ]
        held |= {id(access.node): previous for access in (write, *reads)}
        text = f"the element of '{write.name}' that an iteration stores reaches the next in a register"
        journal.applied("carry", loop.span, text)

    def visit(node: Node) -> Node:
        if isinstance(node, Assign) and (kept := held.get(id(node.target))):
            value = visit(node.value)
            assert isinstance(value, Expr)
            return replace(node, value=Assign(kept.type, kept, value))
        return held.get(id(node)) or map_children(node, visit)

    return (*before, replace(loop, body=map_each(loop.body, visit)))


def _readers(nest: Nest, write: Access, inside: list[Access], counted: Counted) -> list[Access]:
    """The reads, before a write, of what it stored one iteration earlier."""

    def is_plain(access: Access) -> bool:
        return (
            len(access.loops) == 1
            and not (access.reads and access.writes)
            and isinstance(access.node.type, ty.Int | ty.Float)
            and nest.is_movable(access, [counted.index.symbol])
            and nest.origins.effects(build.address(access.lvalue or access.node)).reads.isdisjoint(
                nest.origins.memory
            )
        )

    stride = write.stride(counted.index.symbol)
    alone = not any(other.writes and other is not write and nest.may_meet(other, write) for other in inside)
    if not (alone and stride and stride.terms and write.offset is not None and is_plain(write)):
        return []
    earlier = write.origin, write.offset - stride * Poly.of(counted.step), write.node.type
    return [
        read
        for read in inside[: inside.index(write)]
        if (read.origin, read.offset, read.node.type) == earlier and is_plain(read)
    ]
