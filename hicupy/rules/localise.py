"""Reduce into a variable, not into device memory, where each outer iteration has an element to itself."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import Access
from hicupy.analysis.origins import Places
from hicupy.analysis.reduced import Goal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition, Reduction, Section, Spelt
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Declare, Expr, Node, Symbol
from hicupy.ir.traverse import map_children, map_each, symbols
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import copy_of, listed, replaced
from hicupy.rules.nest import Axis, Nest

_FEW = 8  # elements; each thread can keep a sum for so many


def localise(stage: Kernel, journal: Journal) -> Kernel:
    nest = Nest(stage, apart=True)
    return _by_element(nest, journal) or _inner_elements(nest, journal) or stage


def _element(accesses: list[Access], goal: Goal) -> list[Access]:
    """The accesses to a goal, if they are all to one element."""
    found = [access for access in accesses if access.places & goal.places]
    same = all(
        a.lvalue is not None and a.lvalue == found[0].lvalue and a.node.type == goal.type for a in found
    )
    return found if same and ty.is_arithmetic(goal.type) else []


def _around(loop: Partition, elements: dict[Reduction, list[Access]], places: list[Expr]) -> Body:
    """Load each element before the loop, and store it afterwards."""
    own = {
        r: build.var(Symbol(f"{found[0].name}_reduced", found[0].node.type)) for r, found in elements.items()
    }
    body = replaced(loop.body, {id(access.node): own[r] for r, found in elements.items() for access in found})
    scalars = {
        r: Reduction(
            r.op, Section(Spelt(variable, r.section.variable.text), (), None, r.section.text), span=r.span
        )
        for r, variable in own.items()
    }

    def rename(node: Node) -> Node:
        node = map_children(node, rename)
        if isinstance(node, Partition):
            return replace(node, reductions=tuple(scalars.get(r, r) for r in node.reductions))
        return node

    pairs = list(zip(own.values(), places, strict=True))
    loads = tuple(Declare(variable.symbol, place, span=loop.span) for variable, place in pairs)
    stores = tuple(build.assign(place, variable, loop.span) for variable, place in pairs)
    return (*copy_of(loads, renamed=False), *map_each([replace(loop, body=body)], rename), *copy_of(stores))


def _by_element(nest: Nest, journal: Journal) -> Kernel | None:
    """`total[j] += a[i][j]` over `i` and `j` becomes, for each `j`, a sum over `i`."""
    goals = [Goal(reduction, nest.origins) for reduction in nest.reductions]
    elements = {goal.reduction: _element(nest.accesses, goal) for goal in goals}
    if not goals or not all(elements.values()) or nest.effects.writes & nest.origins.memory - nest.reduced:
        return None
    if len(_places(goals)) < len(goals):
        return None
    # Where columns are summed too, they stay a reduction.
    fastest = nest.ordered(nest.accesses)[-1].symbol
    if rows := [goal for goal in goals if not elements[goal.reduction][0].depends_on(fastest)]:
        moving = any(elements[g.reduction][0].depends_on(axis.symbol) for g in rows for axis in nest.axes)
        goals = rows if moving else goals
    elements = {goal.reduction: elements[goal.reduction] for goal in goals}
    firsts = [found[0] for found in elements.values()]
    axes = [axis for axis in nest.axes if any(access.depends_on(axis.symbol) for access in firsts)]
    known = {capture.symbol for capture in nest.stage.captures} | {axis.symbol for axis in axes}
    if (
        len(axes) != 1
        or len(nest.axes) == 1
        or all((build.constant(goal.count) or _FEW + 1) <= _FEW for goal in goals)
        or not all(_moves(axes[0], access) and symbols(access.lvalue).keys() <= known for access in firsts)
        or any(all(a.conditional or a.loops for a in found) for found in elements.values())
        or not journal.allows("localise", nest.span)
    ):
        return None
    names = listed(goal.name for goal in goals)
    journal.applied(
        "localise", nest.span, f"each value of '{axes[0].name}' reduces its own element of {names}"
    )
    loops = {axis: nest.loop_of(axis) for axis in nest.axes}
    body, others = nest.body, [axis for axis in nest.axes if axis is not axes[0]]
    for axis in reversed(others):
        reductions = nest.reductions if axis is others[0] else ()
        body = (inner := replace(loops[axis], body=body, reductions=reductions),)
    body = _around(inner, elements, [access.lvalue for access in firsts if access.lvalue])
    # With no iterations, the elements need not exist.
    some = tuple(build.binary("!=", axis.count, 0) for axis in others)
    left = tuple(reduction for reduction in nest.reductions if reduction not in elements)
    outer = replace(loops[axes[0]], body=body, reductions=left)
    return replace(nest.stage, body=(*nest.statics, outer), assumptions=nest.stage.assumptions + some)


def _places(goals: list[Goal]) -> Places:
    return frozenset().union(*(goal.places for goal in goals))


def _moves(axis: Axis, access: Access) -> bool:
    stride = axis.stride(access)
    return bool(stride and stride.constant)


def _inner_elements(nest: Nest, journal: Journal) -> Kernel | None:
    """`reduction(+: total[i])` on a loop inside the one over `i`."""

    def visit(node: Node) -> Node:
        if not isinstance(node, Partition):
            return map_children(node, visit)
        inside = [access for access in nest.accesses if any(loop is node for loop in access.loops)]
        goals = [Goal(reduction, nest.origins) for reduction in node.reductions]
        goals = [
            g
            for g in goals
            if build.constant(g.count) == 1 and g.places <= nest.origins.memory - nest.reduced
        ]
        goals = [g for g in goals if (found := _element(inside, g)) and _is_certain(g, found)]
        if not goals or len(_places(goals)) < len(goals) or not journal.allows("localise", node.span):
            return node
        journal.applied(
            "localise", node.span, f"the element of {listed(g.name for g in goals)} is reduced in a variable"
        )
        elements = {goal.reduction: _element(inside, goal) for goal in goals}
        return Block(_around(node, elements, [goal.first for goal in goals]), span=node.span)

    body = map_each(nest.body, visit)
    return None if body is nest.body else nest.with_body(body).stage


def _is_certain(goal: Goal, accesses: list[Access]) -> bool:
    return all((hit := goal.hit(access.node)) and hit.certain for access in accesses)
