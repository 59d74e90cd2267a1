"""One iteration for each thread, numbered so that neighbouring threads access neighbouring elements."""

from copy import copy
from dataclasses import replace
from functools import partial

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.launcher import MOST_THREADS
from hicupy.ir.nodes import Binary, Choice, Const, Node, Stmt, Symbol
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import sequential
from hicupy.ir.traverse import rewrite, symbols
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import (
    THREAD_X,
    WARP,
    Mapping,
    digits,
    launched,
    named,
    parts,
    per_processor,
    power_of_two,
)
from hicupy.rules.nest import Axis, Nest


def thread_order(nest: Nest, journal: Journal, accesses: list[Access] | None = None) -> list[Axis]:
    """The axes, with the one for neighbouring threads last."""
    order = nest.ordered(nest.accesses if accesses is None else accesses)
    if order == nest.axes or not journal.allows("coalesce", nest.span):
        return nest.axes
    if order[-1] is not nest.axes[-1]:
        journal.applied(
            "coalesce", order[-1].span, f"neighbouring threads take neighbouring values of '{order[-1].name}'"
        )
    else:
        journal.applied(
            "coalesce", nest.span, f"the loops run in the order {', '.join(a.name for a in order)}"
        )
    return order


def facing_forwards(nest: Nest, journal: Journal) -> Nest:
    """Number a loop's iterations from its last, if their writes, or else their reads, then run forwards."""

    def faced(axis: Axis) -> Axis:
        near = [a for a in nest.accesses if axis.is_near(a) and not a.places & nest.reduced]
        leading = [access for access in near if access.writes] or near
        falls = leading and all(axis.stride(access) == Poly.of(-access.size) for access in leading)
        if not falls or build.constant(axis.step) not in (1, -1) or not journal.allows("coalesce", axis.span):
            return axis
        text = f"'{axis.name}' starts from its last value, so that '{leading[0].name}' is walked forwards"
        journal.applied("coalesce", axis.span, text)
        assert isinstance(type := axis.index.type, ty.Int)
        last = launched(axis.at(build.sub(axis.count, 1)), f"{axis.name}_last", type)
        return replace(axis, start=last, step=build.unary("-", axis.step))

    if (axes := list(map(faced, nest.axes))) != nest.axes:
        nest = copy(nest)
        nest.axes = axes
    return nest


def one_each(nest: Nest, journal: Journal) -> Mapping:
    """It is right for any nest and any counts, so it is the last resort."""
    order = thread_order(nest, journal)
    (most,) = journal.choose(
        "threads", "threads in a block, with one iteration each", [(256,), (128,), (512,), (64,)]
    )
    threads = build.lift(most)
    if journal.allows("fill-device", nest.span):
        threads = launched(power_of_two(parts(nest.total, per_processor(4)), WARP, most), "threads")
    if nest.stage.unit.settings.portable:
        threads = launched(build.minimum(threads, MOST_THREADS), "threads")
    tile, head, inside = build.temporary("tile", ty.ULONG, const=False), list[Stmt](), list[Stmt]()
    number = named("number", build.add(build.mul(build.var(tile), threads), THREAD_X), head)
    places = digits(number, [(f"{axis.name}_number", axis.count) for axis in order], inside)
    inside += [*map(Axis.declare, order, places), *sequential(nest.body)]
    within = build.binary("<", number, launched(nest.total, "iterations", ty.ULONG))
    body = (*head, *build.guarded(within, tuple(inside), nest.span))
    some = build.binary("!=", nest.total, 0)
    return Mapping(nest, "plain", some, parts(nest.total, threads), (threads,), most, tile, body, order[-1])


def warn_of_strides(nest: Nest, journal: Journal, mapping: Mapping) -> None:
    """Name the accesses for which each thread of a warp needs a sector of its own."""
    index = mapping.across
    for access in nest.accesses:
        if access.lvalue in mapping.staged or access.lvalue is None or access.places & nest.reduced:
            continue
        if text := waste_of(access, index):
            journal.warn("coalesce", access.node.span, text)


def _within_a_run(index: Symbol, node: Node) -> Node:
    """For most neighbours, a remainder moves as its operand does and a quotient stands still.

    A choice between a place that moves and one that does not is for the ends of a row.
    """
    match node:
        case Binary(ty.Int(), "%" | "&", left, right) if left.type == node.type:
            return right if isinstance(left, Const) else left
        case Binary(ty.Int() as type, "/" | ">>"):
            return Const(type, 0)
        case Choice(ty.Int(), then=one, otherwise=other):
            if len(moving := [each for each in (one, other) if index in symbols(each)]) == 1:
                return moving[0]
    return node


def waste_of(access: Access, index: Axis) -> str:
    """Empty if threads that differ in `index` share their sectors."""
    assert access.lvalue
    smooth = access.moved_to(rewrite(access.lvalue, partial(_within_a_run, index.symbol)))
    if not smooth.depends_on(index.symbol) or index.is_near(access) or index.is_near(smooth):
        return ""
    how = "scattered" if access.stride(index.symbol) is None else "widely spaced"
    verb = "write" if access.writes else "read"
    return f"neighbouring threads, which differ in '{index.name}', {verb} {how} elements of '{access.name}'"
