"""Which of a nest's accesses can be made for several iterations at once, and when they are aligned."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Binary, Const, Expr, Symbol, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import find, substitute, symbols
from hicupy.rules.coalesce import waste_of
from hicupy.rules.journal import Inapplicable
from hicupy.rules.mapping import WIDEST
from hicupy.rules.nest import Axis, Nest

_LONGEST_RUN = 80  # bytes of structs, in a thread's row


@frozen
class Vectors:
    """Rows of `lanes` iterations start where the first of the `accesses` is aligned.

    The others are taken to be aligned at the same constant subscript, the `anchor`, as arrays with like rows
    are. The launcher checks that.
    """

    nest: Nest
    accesses: list[Access]
    lanes: int
    exchanged: Sequence[Access] = ()  # the writes of structs that a warp sorts into whole lines

    @property
    def anchor(self) -> int:
        return constant_part(self.accesses[0]) // self.accesses[0].size

    @property
    def lead(self) -> Expr:
        """How many lanes of the first row come before the first iteration."""
        first = self.accesses[0]
        unit = gcd(first.size, WIDEST)
        units = build.div(self._address(first), unit)
        return build.binary("%", build.mul(units, pow(first.size // unit, -1, self.lanes)), self.lanes)

    def _address(self, access: Access) -> Expr:
        """At the anchor, in the nest's first iteration."""
        assert access.origin and access.offset is not None
        offset = access.offset - constant_part(access) + self.anchor * access.size
        starts = {axis.symbol: axis.start for axis in self.nest.axes}
        return build.add(build.cast(access.origin, ty.ULONG), for_launcher(self.nest, offset, starts))

    def aligned(self, order: list[Axis]) -> Expr:
        tests: dict[Expr, None] = {}
        for access in self.accesses:
            strides = (axis.stride(access) or Poly() for axis in order[:-1])
            values = [for_launcher(self.nest, stride, {}) for stride in strides]
            values.append(build.sub(self._address(access), build.mul(self.lead, access.size)))
            width = (run := self.lanes * access.size) & -run
            tests |= {build.binary("==", build.binary("%", value, width), 0): None for value in values}
        return build.const(0) if Const(ty.INT, 0) in tests else build.conjunction(tests)


def constant_part(access: Access) -> int:
    assert access.offset is not None
    return access.offset.terms.get((), 0)


def for_launcher(nest: Nest, bytes: Poly, starts: dict[Symbol, Expr]) -> Expr:
    value = nest.invariants.value(substitute(bytes.expr(ty.ULONG), starts))
    if value is None:
        raise Inapplicable("the launcher cannot work out where the rows start")
    return value


def _lanes(access: Access) -> int:
    """The fewest elements that fill whole accesses."""
    return WIDEST // gcd(access.size, WIDEST)


def _can_be_wide(nest: Nest, access: Access) -> bool:
    if isinstance(access.node.type, ty.Record) and not nest.stage.unit.settings.portable:
        # Four structs for each thread would spread a warp's accesses too far.
        return (access.size == 4 or access.size % 8 == 0) and 0 < _lanes(access) * access.size <= _LONGEST_RUN
    return isinstance(access.node.type, ty.Int | ty.Float)


def vectors_of(nest: Nest, x: Axis, early: list[Access]) -> Vectors | None:
    """All accesses that follow `x` must take part, since one that did not would no longer coalesce."""
    moving = [a for a in nest.accesses if x.is_near(a) and a.places.isdisjoint(nest.reduced)]
    if not moving or not all(_can_be_wide(nest, access) for access in moving):
        return None
    for write in (a for a in nest.accesses if a.writes and a.places.isdisjoint(nest.reduced)):
        remainders = [node.left for node in find(write.lvalue, Binary) if node.op in ("%", "&")]
        if x.symbol in symbols(remainders) and not waste_of(write, x):
            raise Inapplicable(f"'{write.name}' is written in runs that may wrap around anywhere")
    for read in early:
        is_neighbour = any(read.origin == other.origin for other in moving)
        if is_neighbour and read.depends_on(x.symbol) and x.stride(read) is None and not waste_of(read, x):
            raise Inapplicable(f"'{read.name}' is also read in runs that may wrap around")
    moving.sort(key=lambda access: not access.writes)
    for access in moving:
        require_rows(nest, access, x, nest.axes)
        if not (access.lvalue and nest.can_wait(access, moving) if access.writes else access in early):
            raise Inapplicable(f"'{access.name}' is used under a condition, or again after it is written")
    vectors = Vectors(nest, moving, min(map(_lanes, moving)))
    for access in moving:
        if access.writes and (constant_part(access) // access.size - vectors.anchor) % vectors.lanes:
            raise Inapplicable(f"'{access.name}' and '{moving[0].name}' are written out of step")
    if build.constant(vectors.aligned([*(axis for axis in nest.axes if axis is not x), x])) == 0:
        raise Inapplicable(f"the length of a row is no multiple of {vectors.lanes}")
    return vectors


def require_rows(nest: Nest, access: Access, x: Axis, axes: Sequence[Axis]) -> None:
    """That it runs along `x` without gaps, in rows that the `axes` space evenly from one of the arguments."""
    name, stride = access.name, x.stride(access)
    by_one = build.constant(x.step) in (1, -1)
    if stride != Poly.of(access.size) or not by_one or constant_part(access) % access.size:
        raise Inapplicable(f"successive values of '{x.name}' do not access successive elements of '{name}'")
    captures = {build.var(capture.symbol) for capture in nest.stage.captures}
    if not isinstance(access.origin, Var) or access.origin not in captures or _is_cell(nest, access.origin):
        raise Inapplicable(f"'{name}' is reached through a pointer that is read from memory")
    if any(axis.stride(access) is None for axis in axes):
        raise Inapplicable(f"the rows of '{name}' are not evenly spaced")


def _is_cell(nest: Nest, pointer: Var) -> bool:
    return isinstance(pointer.type, ty.Pointer) and pointer.symbol in nest.origins.memory
