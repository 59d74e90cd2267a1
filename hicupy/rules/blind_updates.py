"""The atomic updates whose order a nest cannot tell, as it uses neither their results nor their memory."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from math import gcd

from hicupy.analysis.accesses import Access
from hicupy.analysis.origins import REACHED, Origins
from hicupy.analysis.update_forms import Forms
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.forms import bare
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Call, Eval, Expr, Node, Stmt, Symbol
from hicupy.ir.traverse import rewrite_statements
from hicupy.passes.reduction_updates import Update
from hicupy.rules.find_parallel import extend_nest
from hicupy.rules.journal import Journal
from hicupy.rules.nest import Nest

# A nest never repeats a call in an inner loop, as it may another statement that only reads.
_MARKER = Symbol("marker", ty.VOID)
_EXTREMES = {
    atomics.name_if(test, ""): op
    for op, tests in (("max", "< <="), ("min", "> >="))
    for test in tests.split()
}


@frozen
class Blind:
    """In the nest, `marker` stands for the `original` statement. It only reads, so it orders nothing."""

    original: Stmt
    marker: Stmt
    update: Update
    access: Access


def blind_updates(stage: Kernel, journal: Journal) -> tuple[Nest, list[list[Blind]]]:
    """The nest with markers, and its updates of each array or variable."""
    nest, groups = _marked(stage, None)
    refused = {place: why for place, group in groups.items() if (why := _obstacle(group, nest))}
    for place, why in refused.items():
        journal.refused("combine", groups[place][0].update.span, why)
    if refused:
        nest, groups = _marked(stage, groups.keys() - refused)
    if not groups:
        return nest, []
    nest = Nest(extend_nest(nest.stage, journal), apart=True)
    found = {id(access.node): access for access in nest.accesses}
    return nest, [
        [replace(blind, access=found[id(blind.update.location)]) for blind in group]
        for group in groups.values()
    ]


def with_statements(body: Body, replacements: dict[int, Body]) -> Body:
    return rewrite_statements(body, lambda node: replacements.get(id(node)) or node)


def _marked(stage: Kernel, places: set[Symbol] | None) -> tuple[Nest, dict[Symbol, list[Blind]]]:
    origins, marked = Origins(stage), dict[int, tuple[Stmt, Stmt, Update]]()

    def mark(node: Node) -> Node:
        if not isinstance(node, Eval) or not (update := _as_update(node, origins)):
            return node
        updated = origins.places(update.location)
        if len(updated) != 1 or not updated <= (origins.global_memory if places is None else places):
            return node
        marker = Eval(Call(ty.VOID, _MARKER, (update.location, update.term)), span=node.span)
        marked[id(update.location)] = node, marker, update
        return marker

    nest = Nest(replace(stage, body=rewrite_statements(stage.body, mark)), apart=True)
    groups: dict[Symbol, list[Blind]] = {}
    for access in nest.accesses:
        if found := marked.get(id(access.node)):
            groups.setdefault(next(iter(access.places)), []).append(Blind(*found, access))
    return nest, groups


def _as_update(node: Eval, origins: Origins) -> Update | None:
    forms = Forms(origins, {})
    if not atomics.is_atomic(call := node.expr) or not forms.is_pure(*call.arguments):
        return None
    location, *operands = (fresh(build.deref(call.arguments[0])), *call.arguments[1:])
    type = location.type
    term: Expr | None = None
    if form := forms.of_expression(call):
        op, term = form.terms[0].op, form.terms[0].value
    elif call.name in _EXTREMES:
        bound, stored = operands if operands[0].type == type else map(bare, operands)
        if bound == stored and bound.type == type:
            op, term = _EXTREMES[call.name], build.convert(bound, ty.promote(type))
    # Rounding to an integer after each term depends on the order.
    if term is None or type == ty.BOOL or (isinstance(type, ty.Int) and not isinstance(term.type, ty.Int)):
        return None
    # A product that starts from 1 may leave the range, where one that starts from the variable does not.
    if op == "*" and not isinstance(type, ty.Int):
        return None
    return Update(location, term, op, (), span=node.span)


def _obstacle(group: list[Blind], nest: Nest) -> str:
    own, first = {id(blind.access) for blind in group}, group[0].access
    if REACHED in first.places or any(blind.access.lvalue is None for blind in group):
        return f"'{first.name}' is volatile, or is reached through a pointer in memory"
    if other := next((a for a in nest.accesses if a.may_meet(first) and id(a) not in own), None):
        return f"line {other.node.span.line} may use '{first.name}' in another way"
    if not nest.reduced.isdisjoint(first.places):
        return f"'{first.name}' has a reduction already"
    if not is_uniform(group) and not all(_can_share(*pair) for pair in combinations(group, 2)):
        return f"an element of '{first.name}' may be updated in two ways"
    return ""


def is_uniform(group: list[Blind]) -> bool:
    return len({(blind.update.op, blind.access.node.type) for blind in group}) == 1


def gap(one: Access, other: Access) -> int | None:
    """The bytes between two accesses, if their spellings show it."""
    assert one.offset is not None and other.offset is not None
    return (one.offset - other.offset).constant if one.origin == other.origin else None


def _can_share(one: Blind, other: Blind) -> bool:
    """Whether they are of one kind, or are to different members or constant places."""
    first, second = one.access, other.access
    if is_uniform([one, other]):
        return True
    if (distance := gap(first, second)) is None:
        return False
    assert first.offset is not None
    period = gcd(*(factor for monomial, factor in first.offset.terms.items() if monomial))
    if not period:
        return distance >= second.size or -distance >= first.size
    return second.size <= distance % period <= period - first.size
