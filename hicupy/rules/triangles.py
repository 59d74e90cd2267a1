"""Tile a triangle of iterations as the rectangle around it.

Tiles outside the triangle are skipped. In those on its edge, the iterations that it lacks run an inner loop
too, which must therefore be harmless: it reads only what others in their row or their column read.
A transpose has no such loop, and its tiles test each iteration.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from hicupy.analysis.accesses import as_counted
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import (
    Body,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened, sequential
from hicupy.ir.traverse import contains, substitute, symbols, walk
from hicupy.rules.coarsen import coarsened
from hicupy.rules.harmless import may_fail, only_where
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import Mapping, at_least, launched
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.staging import staged
from hicupy.rules.transpose import transposed

_SKIPPED = "tiles cover the rectangle around it, and those outside are skipped"


@dataclass(frozen=True)
class _Triangle:
    """One end of the `inner` loop moves by one from each of the `rows` to the next."""

    rows: Axis
    inner: Partition
    grows: bool
    holds: Expr  # for the iterations of the rectangle that the triangle has


def staged_triangle(nest: Nest, journal: Journal) -> list[Mapping]:
    if not (triangle := _triangle_in(nest)) or not contains(triangle.inner.body, (Loop, Partition)):
        return []
    span = triangle.inner.span
    found = journal.attempt("triangle", span, partial(_squared_loop, nest, triangle))
    if not found or not journal.allows("triangle", span):
        return []
    square, given = found
    if tiles := staged(square, journal, narrow=False, needed=triangle.holds):
        journal.applied("triangle", span, _SKIPPED)
    return [replace(each, condition=build.conjunction([*given, each.condition])) for each in tiles]


def turned_triangle(nest: Nest, journal: Journal) -> list[Mapping]:
    """For straight code that walks an array along the outer loop."""
    if not (triangle := _triangle_in(nest)) or contains(triangle.inner.body, (Loop, Partition, Label)):
        return []
    rows, inner, span = triangle.rows, triangle.inner, triangle.inner.span
    assert isinstance(inner.index, Var)
    if not any(rows.is_near(access) and access.depends_on(inner.index.symbol) for access in nest.accesses):
        return []
    found = journal.attempt("triangle", span, partial(_squared, nest, triangle, inner.body))
    if not found or not journal.allows("triangle", span):
        return []
    square, given = found
    if mappings := transposed(square, journal, (triangle.holds,)):
        journal.applied("triangle", span, _SKIPPED)
    elif square.ordered(square.accesses)[-1].symbol is rows.symbol:
        tested = square.with_body((If(triangle.holds, square.body, span=span),))
        if mappings := coarsened(tested, None, journal):
            journal.applied(
                "triangle", span, "threads cover the rectangle around it, and test each iteration"
            )
    return [replace(each, condition=build.conjunction([*given, each.condition])) for each in mappings]


def _triangle_in(nest: Nest) -> _Triangle | None:
    match nest.body:
        case (*_, Partition(comparison="<" | "<=") as inner) if build.constant(inner.step) == 1:
            pass
        case _:
            return None
    moving = [
        (axis, end) for axis in nest.axes for end in (inner.start, inner.bound) if axis.symbol in symbols(end)
    ]
    if len(moving) != 1:
        return None
    ((rows, end),) = moving
    slope, rest = Poly.of(end).split(rows.index)
    whole = all(isinstance(e.type, ty.Int) and e.type.size >= 4 for e in (rows.index, inner.index, end))
    if not whole or slope.constant not in (1, -1) or rows.symbol in symbols(rest.atoms):
        return None
    # A tile is tested before the statements between the two loops have set anything.
    others = {symbol: var for symbol, var in symbols(end).items() if symbol is not rows.symbol}
    values = {symbol: value for symbol, var in others.items() if (value := nest.invariants.value(var))}
    if build.constant(rows.step) != 1 or len(values) < len(others):
        return None
    is_bound, end = end is inner.bound, substitute(end, values)
    if is_bound:
        return _Triangle(rows, inner, slope.constant == 1, build.binary(inner.comparison, inner.index, end))
    return _Triangle(
        rows, inner, slope.constant == -1, at_least(inner.index, build.cast(end, inner.index.type))
    )


def _squared_loop(nest: Nest, triangle: _Triangle) -> tuple[Nest, list[Expr]]:
    """All but the inner loop is tested."""
    before, loop, after = _split(triangle.inner)
    body = (
        *only_where(nest, before, triangle.holds),
        loop,
        If(triangle.holds, after, span=triangle.inner.span),
    )
    square, given = _squared(nest, triangle, body)
    _require_harmless(square, [triangle.rows.symbol, square.axes[len(nest.axes)].symbol])
    return square, given


def _squared(nest: Nest, triangle: _Triangle, body: Body) -> tuple[Nest, list[Expr]]:
    """The rectangle, and what the launcher must find true. It leaves out the rows that are empty."""
    rows, inner = triangle.rows, triangle.inner

    def row(number: Expr) -> Expr:
        """Counted from the widest."""
        assert isinstance(type := rows.index.type, ty.Int)
        number = build.sub(build.sub(rows.count, 1), number) if triangle.grows else number
        return launched(rows.at(build.cast(number, ty.ULONG)), f"{rows.name}_end", type)

    def loop_in(number: Expr) -> tuple[Partition, Expr]:
        start, bound = substitute((inner.start, inner.bound), {rows.symbol: row(number)})
        loop = replace(inner, start=start, bound=bound)
        if not (axis := Axis.of(loop, loop.span, nest.invariants)):
            raise Inapplicable("the triangle's size is not known before the launch")
        return loop, axis.count

    (widest, most), (_, least) = loop_in(build.const(0)), loop_in(build.sub(rows.count, 1))
    kept = build.minimum(rows.count, most)
    first, last = (row(build.const(0)), row(build.sub(kept, 1)))[:: -1 if triangle.grows else 1]
    trimmed = replace(nest.loop_of(rows), start=first, comparison="<=", bound=last)
    square = nest.with_body((*nest.body[:-1], replace(widest, body=body)), {rows: trimmed})
    if len(square.axes) == len(nest.axes):
        raise Inapplicable("there is work between the two loops")
    # Otherwise an unsigned bound has wrapped around on the way.
    narrows = build.binary("==", least, build.sub(most, build.minimum(build.sub(rows.count, 1), most)))
    return square, [at_least(kept, 1), narrows]


def _split(inner: Partition) -> tuple[Body, Loop, Body]:
    """The body's first loop that has none inside, and what comes before and after."""
    body = opened(sequential(inner.body))
    if contains(body, (Jump, Label)):
        raise Inapplicable("the body has a jump")
    for position, loop in enumerate(body):
        if isinstance(loop, Loop) and not contains(loop.body, Loop):
            return body[:position], loop, body[position + 1 :]
    raise Inapplicable("the innermost loop is under a condition, or in another loop")


def _require_harmless(square: Nest, indices: list[Symbol]) -> None:
    (loop,) = (statement for statement in square.body if isinstance(statement, Loop))
    counted = as_counted(loop, square.origins)
    if (
        not counted
        or square.origins.effects(loop).impure
        or any(may_fail(square, node) for node in walk(loop.body))
    ):
        raise Inapplicable("the inner loop does more than arithmetic, which is unsafe outside the triangle")
    assert isinstance(counted.index, Var)
    for access in (access for access in square.accesses if access.loops and access.loops[0] is loop):
        if access.writes or not square.is_movable(access, [counted.index.symbol]):
            raise Inapplicable(f"'{access.name}' is written in the inner loop, or read under a condition")
        found = square.can_locate(access) or square.is_unwritten(access, square.accesses)
        if not found or all(map(access.depends_on, indices)):
            raise Inapplicable(f"what is read of '{access.name}' may not exist outside the triangle")
