"""Store an element once, after the `if` in whose every arm it is stored. The store can then move."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import Origins, declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Body, Case, Declare, Eval, Expr, If, Label, Member, Stmt
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import contains, find, map_bodies, map_each, symbols, walk
from hicupy.rules.journal import Journal


def merge_stores(stage: Kernel, journal: Journal) -> Kernel:
    if not any(node.otherwise for node in find(stage.body, If)) or contains(stage.body, (Label, Case)):
        return stage
    origins = Origins(stage)
    reduced = (origins.covered(r.section) for loop in find(stage.body, Partition) for r in loop.reductions)
    plain = origins.global_memory.difference(*reduced)

    def visit(node: Stmt) -> Stmt | Body:
        target = _last_store((node,)) if isinstance(node, If) else None
        if (
            not target
            or not origins.places(target) <= plain
            or not _can_follow(target, node, origins)
            or not journal.allows("merge-stores", node.span)
        ):
            return map_bodies(node, lambda body: map_each(body, visit))
        name = next(iter(symbols(target))).name
        journal.applied("merge-stores", node.span, f"one store to '{name}' serves all the arms of this 'if'")
        value = build.var(build.temporary(f"{name}_value", target.type, const=False))
        store = build.assign(target, replace(value), target.span)
        return (Declare(value.symbol, span=node.span), *_redirected((node,), value), store)

    body = map_each(stage.body, visit)
    return stage if body is stage.body else replace(stage, body=body)


def _last_store(body: Body) -> Expr | None:
    """What every way through the statements ends by assigning."""
    match opened(body)[-1:]:
        case (Eval(Assign(ty.Int() | ty.Float(), target, _, "")),):
            return target
        case (If(_, then, otherwise),) if (first := _last_store(then)) and first == _last_store(otherwise):
            return first
    return None


def _can_follow(target: Expr, node: Stmt, origins: Origins) -> bool:
    """Whether it means the same after the statement as at the end of each arm."""
    found = origins.effects(build.address(target))
    return (
        bool(origins.places(target))
        and not (found.writes or found.impure)
        and not (isinstance(target, Member) and target.field.bits is not None)
        and declared_in(walk(node)).isdisjoint(symbols(target))
    )


def _redirected(body: Body, value: Expr) -> Body:
    *before, last = opened(body)
    if isinstance(last, Eval):
        assert isinstance(last.expr, Assign)
        return (*before, build.assign(replace(value), last.expr.value, last.span))
    return (*before, map_bodies(last, lambda arm: _redirected(arm, value)))
