"""The elements that a reduction clause names, and which accesses fall among them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from hicupy.analysis.origins import REACHED, Origins, Places
from hicupy.analysis.ranges import interval
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Reduction
from hicupy.ir.fold import fold
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import AddressOf, Binary, Call, Expr, Index, Intrinsic, Member, Node, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import children


@frozen
class Hit:
    """An access that may be to a goal. It is `named` if it is spelt as a part of the goal's variable.

    `offset` counts elements from the goal's first, where the subscripts show it.
    """

    goal: Goal
    certain: bool
    named: bool
    offset: Expr | None = None


class Goal:
    """A reduced variable or section, as the `count` consecutive elements from `first` on.

    Where its rows are not whole, `rows` holds the stride, length and extent of the inner dimensions.
    """

    def __init__(self, reduction: Reduction, origins: Origins) -> None:
        section = reduction.section
        self.reduction, self.origins = reduction, origins
        self.op, self.type, self.span = reduction.op, section.element, section.span
        self.name, self.variable = section.variable.text, section.variable.expr
        lengths = [build.cast(length, ty.LONG) for length in section.lengths]
        bounds = [
            _clamped(fold(r.low.expr), fold(r.high.expr), length)
            for r, length in zip(section.ranges, lengths, strict=True)
            if r.low and r.high
        ]
        extents = [_extent(low, high) for low, high in bounds]
        levels, self.first = section.levels, self.variable
        for _, group in groupby(range(len(levels)), lambda n: levels[n].depth):
            first, *rest = group
            flat = bounds[first][0]
            for n in rest:
                flat = build.add(build.mul(flat, lengths[n]), bounds[n][0])
            self.first = build.index(self.first, flat)
        start = max((n for n, level in enumerate(levels) if level.indirect), default=0)
        if any(build.constant(extent) != 1 for extent in extents[:start]):
            message = f"the rows of '{self.name}' are separate arrays, which one section cannot reduce"
            raise Refusal("reduction-section", self.span, message, "make them one block, or use 'atomic'")
        strides = [build.product(lengths[n + 1 :]) for n in range(len(lengths))]
        self.count = _span(extents[start:], strides[start:])
        whole = [
            build.constant(low) == 0 and Poly.of(high) + 1 == Poly.of(length)
            for (low, high), length in zip(bounds, lengths, strict=True)
        ]
        self.is_whole = all(whole)
        self.rows = [
            (strides[n], lengths[n], extents[n]) for n in range(start + 1, len(whole)) if not whole[n]
        ]
        self.places: Places = origins.places(self.first)

    def element(self, offset: Expr | int) -> Expr:
        if build.constant(build.lift(offset)) == 0:
            return self.first
        if isinstance(self.first, Index) and not isinstance(self.first.base, Index):
            return build.index(self.first.base, build.add(self.first.index, offset))
        return build.index(build.address(self.first), offset)

    def spans(self, offset: Expr) -> Expr:
        return build.binary("<", build.cast(offset, ty.ULONG), build.cast(self.count, ty.ULONG))

    def holds(self, offset: Expr) -> Expr:
        """Unlike `spans`, this leaves out the gaps between rows."""
        inner = (
            build.binary("<", build.binary("%", build.div(offset, stride), length), extent)
            for stride, length, extent in self.rows
        )
        return build.conjunction([self.spans(offset), *inner])

    def hit(self, lvalue: Expr) -> Hit | None:
        places = self.origins.places(lvalue)
        if places.isdisjoint(self.places) or _are_apart(lvalue, self.first):
            return None
        if lvalue == self.first:
            return self._at(build.const(0))
        if not ty.is_arithmetic(lvalue.type):
            return Hit(self, True, True) if _is_part(self.first, lvalue) else Hit(self, False, False)
        (base, flat), (own_base, own_flat) = _flattened(lvalue), _flattened(self.first)
        if lvalue.type != self.type or base != own_base:
            alone = isinstance(self.variable, Var) and not isinstance(self.variable.type, ty.Pointer)
            certain = alone and self.is_whole and places == self.places
            if certain or lvalue.type == self.type or ty.size_of(lvalue.type) == 1:
                return Hit(self, certain, False)
            return None if REACHED in places else Hit(self, False, False)
        if (distance := (flat - own_flat).constant) is not None and not self.origins.effects(lvalue).writes:
            return self._at(build.const(distance))
        if not (
            isinstance(lvalue, Index) and isinstance(self.first, Index) and lvalue.base == self.first.base
        ):
            return Hit(self, self.is_whole, True)
        offset = build.uncast(lvalue.index) if _keeps_value(lvalue.index) else lvalue.index
        if build.constant(self.first.index) != 0:
            offset = build.sub(build.cast(offset, ty.LONG), build.cast(self.first.index, ty.LONG))
        least, most = interval(offset)
        within = least >= 0 and most < (build.constant(self.count) or 0) and not self.rows
        return Hit(self, self.is_whole or within, True, offset)

    def _at(self, offset: Expr) -> Hit | None:
        if self.reduction.loose:
            return Hit(self, False, True, offset)
        held = build.constant(fold(self.holds(offset)))
        if held == 0 or (build.constant(offset) or 0) < 0:
            return None
        return Hit(self, held is not None or self.is_whole, True, offset)


def accesses(node: Node) -> Iterator[Expr]:
    """The lvalues that are read or written. A function is taken to use what its arguments point to."""
    parts = children(node)
    if isinstance(node, Var | Index | Member):
        yield node
        parts = _locating(node)
    elif isinstance(node, AddressOf):
        parts = _locating(node.operand)
    elif isinstance(node, Call | Intrinsic):
        pointers = (
            build.unwrap(argument) for argument in node.arguments if ty.is_data_pointer(argument.type)
        )
        yield from map(build.deref, pointers)
    for part in parts:
        yield from accesses(part)


def _locating(lvalue: Expr) -> list[Node]:
    """What is evaluated to find an lvalue."""
    if isinstance(lvalue, Member):
        return _locating(lvalue.base)
    if isinstance(lvalue, Index):
        return [
            *(_locating(lvalue.base) if isinstance(lvalue.base.type, ty.Array) else [lvalue.base]),
            lvalue.index,
        ]
    return [] if isinstance(lvalue, Var) else [lvalue]


def _keeps_value(subscript: Expr) -> bool:
    """Whether its conversions keep its value."""
    return interval(build.uncast(subscript)) == interval(subscript)


def _clamped(low: Expr, high: Expr, length: Expr) -> tuple[Expr, Expr]:
    """Constant bounds stay within the array."""
    if (least := build.constant(low)) is not None and build.constant(length):
        low = build.const(max(least, 0))
    if (most := build.constant(high)) is not None and (size := build.constant(length)):
        high = build.const(min(most, size - 1))
    return low, high


def _extent(low: Expr, high: Expr) -> Expr:
    extent = Poly.of(high) - Poly.of(low) + 1
    return build.maximum(extent.expr(ty.LONG), 0)


def _span(extents: list[Expr], strides: list[Expr]) -> Expr:
    if len(extents) == 1:
        return extents[0]
    span: Expr = build.const(1, ty.LONG)
    for extent, stride in zip(extents, strides, strict=True):
        span = build.add(span, build.mul(build.sub(extent, 1), stride))
    some = fold(build.conjunction(build.binary(">", extent, 0) for extent in extents))
    return build.choice(some, span, build.const(0, ty.LONG))


def _flattened(lvalue: Expr) -> tuple[Expr, Poly]:
    """An element as the array or pointer that it belongs to, and its number there."""
    flat, stride, base = Poly(), Poly.of(1), lvalue
    while isinstance(base, Index):
        if isinstance(base.type, ty.Array):
            stride *= Poly.of(base.type.length or 0)
        elif base.type != lvalue.type:
            break
        flat, base = flat + Poly.of(base.index) * stride, base.base
        while isinstance(base, Binary) and isinstance(base.type, ty.Pointer) and base.op in ("+", "-"):
            flat, base = flat + Poly.of(base.right) * stride * (1 if base.op == "+" else -1), base.left
        if isinstance(base, AddressOf) and isinstance(base.operand, Index) and stride == Poly.of(1):
            base = base.operand
        elif isinstance(base.type, ty.Pointer):
            break
    return base, flat


def _field(lvalue: Expr) -> Member | None:
    while isinstance(lvalue, Index) and isinstance(lvalue.base.type, ty.Array):
        lvalue = lvalue.base
    return lvalue if isinstance(lvalue, Member) and isinstance(lvalue.base.type, ty.Record) else None


def _are_apart(access: Expr, element: Expr) -> bool:
    """Different members of a struct do not overlap, and a pointer is not a number."""
    one, other = _field(access), _field(element)
    if isinstance(access.type, ty.Pointer) or (one and one.field.bits is not None):
        return True
    if not (one and other and ty.is_arithmetic(access.type)):
        return False
    in_union = any(isinstance(m.base.type, ty.Record) and m.base.type.union for m in (one, other))
    return not in_union and (one.field != other.field or one.base.type != other.base.type)


def _is_part(part: Expr, whole: Expr) -> bool:
    while part != whole and isinstance(part, Member | Index) and not isinstance(part.base.type, ty.Pointer):
        part = part.base
    return part == whole
