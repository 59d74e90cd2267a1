"""The types of C's operators, given operands that are already lowered."""

from __future__ import annotations

import math
import operator
import struct
from dataclasses import replace

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend.literals import unsupported
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Binary,
    Call,
    Cast,
    CompoundLiteral,
    Const,
    Expr,
    Index,
    IndirectCall,
    Intrinsic,
    Member,
    Real,
    Step,
    Unary,
    Var,
)
from hicupy.ir.traverse import contains

_INTEGER_ONLY = ("%", "&", "|", "^", "<<", ">>")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def member(base: Expr, name: str) -> Expr:
    path = ty.member_path(base.type, name)
    if not path:
        _refuse_foreign(base)
        message = f"there is no member '{name}' here"
        raise Refusal("no-member", base.span, message, "check the type and the name")
    for field in path:
        base = Member(field.type, base, field, span=base.span)
    return base


def _refuse_foreign(operand: Expr) -> None:
    if isinstance(operand.type, ty.Foreign):
        raise unsupported(operand.span, operand.type.described)


def deref(pointer: Expr) -> Expr:
    if not isinstance(pointer.type, ty.Pointer):
        _refuse_foreign(pointer)
        raise unsupported(pointer.span, "following a value that is not a pointer")
    if isinstance(pointer, Binary) and pointer.op == "+":
        return build.index(pointer.left, pointer.right)
    return build.deref(pointer)


def subscript(base: Expr, index: Expr) -> Expr:
    if isinstance(base.type, ty.Int):
        base, index = index, base
    if not isinstance(base.type, ty.Array | ty.Pointer) or not isinstance(index.type, ty.Int):
        _refuse_foreign(base)
        _refuse_foreign(index)
        raise unsupported(base.span, "a subscript of something that is not an array")
    base, index = first_of_row(base), build.as_value(index)
    return build.deref(_stepped("+", base, index)) if _has_own_lengths(base) else build.index(base, index)


def _has_own_lengths(pointer: Expr) -> bool:
    """As in `(float (*)[n])p`. Such lengths have no variable, and later passes do not look into types."""
    if not (isinstance(pointer, Cast) and isinstance(pointer.type, ty.Pointer)):
        return False
    lengths = [length for length in ty.lengths_of(pointer.type.target) if isinstance(length, Expr)]
    return not all(isinstance(length, Var) and length.symbol.host_text for length in lengths)


def _stepped(op: str, pointer: Expr, count: Expr) -> Expr:
    assert isinstance(pointer, Cast) and isinstance(pointer.type, ty.Pointer)
    element = pointer.type.target
    while isinstance(element, ty.Array) and ty.is_variable_array(element):
        count = build.mul(build.cast(count, ty.LONG), build.cast(build.lift(element.length or 0), ty.LONG))
        element = element.element
    flat = build.cast(pointer.operand, ty.Pointer(element))
    return Cast(pointer.type, build.binary(op, flat, count), span=pointer.span)


def first_of_row(row: Expr) -> Expr:
    """A pointer in place of `*(float (*)[n])p`, which leaves the length behind. Anything else stays."""
    match row:
        case Index(ty.Array(element), Cast(operand=start) as pointer, Const(value=0)):
            return build.cast(start, ty.Pointer(element)) if _has_own_lengths(pointer) else row
    return row


def binary(op: str, left: Expr, right: Expr) -> Expr:
    types = (left.type, right.type)
    pointers = [type for type in types if isinstance(type, ty.Pointer)]
    integers = [type for type in types if isinstance(type, ty.Int)]
    if op in _INTEGER_ONLY:
        valid = len(integers) == 2 or any(isinstance(type, ty.Foreign) for type in types)
    elif pointers and op not in ("&&", "||"):
        valid = op not in "*/" and len(pointers) + len(integers) == 2 and (op, len(pointers)) != ("+", 2)
    else:
        valid = True
    if not valid:
        raise unsupported(left.span, f"'{op}' on these operands")
    if op in ("+", "-") and integers:
        for pointer, count in ((left, right), (right, left)):
            if _has_own_lengths(pointer):
                return _stepped(op, pointer, count)
    return build.binary(op, left, right)


def complex_part(op: str, operand: Expr, span: Span) -> Expr:
    """GNU's `__real__` and `__imag__`, and `~` for the conjugate."""
    if not isinstance(operand.type, ty.Complex):
        if "real" in op:
            return operand
        zero = build.convert(build.const(0), operand.type)
        return Binary(operand.type, ",", operand, zero, span=span)
    if op == "~":
        return Intrinsic(operand.type, "hicupy::conj", (operand,), span=span)
    part = operand.type.part
    field = ty.Field("re", part, 0) if "real" in op else ty.Field("im", part, part.size)
    return Member(part, operand, field, span=span)


def explicit_cast(operand: Expr, type: ty.Type) -> Expr:
    if isinstance(type, ty.Record) and type != operand.type:
        return _to_union(operand, type)
    if isinstance(type, ty.Pointer):
        lengths = [length for length in ty.lengths_of(type.target) if isinstance(length, Expr)]
        if contains(lengths, (Assign, Step, Call, IndirectCall)):
            raise unsupported(operand.span, "a cast to an array whose length has a call or a side effect")
        if type == operand.type:
            return replace(operand, type=type)  # the qualifiers may differ
    if isinstance(type, ty.Int):
        # Both may stand where C wants a constant: `(int)(1.5 * N)` and `(size_t)&((T *)0)->member`.
        value = _offset_from_null(operand.operand) if isinstance(operand, AddressOf) else _real_value(operand)
        if value is not None and type != ty.BOOL and type.min <= value <= type.max:
            return Const(type, int(value), span=operand.span)
    return build.cast(operand, type)


def _to_union(operand: Expr, union: ty.Record) -> Expr:
    for position, field in enumerate(union.fields or ()):
        if union.union and field.type == operand.type:
            value = Aggregate(union, (position,), (operand,), span=operand.span)
            return CompoundLiteral(union, build.temporary("literal", union, False), value, span=operand.span)
    raise unsupported(operand.span, "this cast")


def _offset_from_null(lvalue: Expr) -> int | None:
    match lvalue:
        case Member(base=base, field=field) if ty.size_of(base.type):
            start = _offset_from_null(base)
            return None if start is None else start + field.offset
        case Index(type, base, Const(value=count)) if size := ty.size_of(type):
            start = _offset_from_null(base) if isinstance(base.type, ty.Array) else build.constant(base)
            return None if start is None else start + count * size
    return None


def _real_value(expr: Expr) -> float | None:
    """The value of a floating expression made of constants, rounded as C rounds it."""
    if not isinstance(expr.type, ty.Float):
        return None
    value = None
    match expr:
        case Real():
            value = expr.decimal
        case Cast(operand=Const(value=whole)):
            value = float(whole)
        case Cast(operand=operand):
            value = _real_value(operand)
        case Unary(op="-", operand=operand) if (inner := _real_value(operand)) is not None:
            value = -inner
        case Binary(op=op, left=left, right=right) if op in _ARITHMETIC:
            if (second := _real_value(right)) and (first := _real_value(left)) is not None:
                value = _ARITHMETIC[op](first, second)
    if value is None or not math.isfinite(value) or abs(value) > 1e38:
        return None
    return float(struct.unpack("f", struct.pack("f", value))[0]) if expr.type == ty.FLOAT else value


def choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    types = (then.type, otherwise.type)
    pointers = [type for type in types if isinstance(type, ty.Pointer)]
    if ty.VOID in types:
        type: ty.Type = ty.VOID
    elif pointers:
        # A null constant takes the other side's type.
        typed = [
            side.type
            for side in (then, otherwise)
            if isinstance(side.type, ty.Pointer) and side != Const(ty.VOID_POINTER, 0)
        ] or pointers
        target = ty.VOID if ty.VOID_POINTER in typed else typed[0].target
        type = ty.Pointer(target, pointers[0].qualifiers | pointers[-1].qualifiers)
    elif isinstance(then.type, ty.Record) or isinstance(otherwise.type, ty.Record):
        type = then.type
    else:
        type = ty.common_type(*types)
    chosen = build.choice(condition, build.convert(then, type), build.convert(otherwise, type))
    return replace(chosen, type=type)
