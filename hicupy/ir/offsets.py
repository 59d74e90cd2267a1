"""Where an lvalue lies, as an expression that wraps around where its subscripts do."""

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Binary, Cast, Expr, Index, Member


def offset_of(lvalue: Expr) -> tuple[Expr, Expr]:
    """The array or pointer that it is found from, and the bytes between them."""
    match lvalue:
        case Member(base=base, field=field):
            origin, offset = offset_of(base)
            return origin, build.add(offset, field.offset)
        case Index(type, base, index) if size := build.size_of(type):
            origin, offset = offset_of(base) if isinstance(base.type, ty.Array) else _pointed(base)
            return origin, build.add(offset, _bytes(index, size))
    return lvalue, build.const(0, ty.LONG)


def _pointed(pointer: Expr) -> tuple[Expr, Expr]:
    match pointer:
        case AddressOf(operand=operand):
            return offset_of(operand)
        case Cast(operand=Expr(ty.Pointer()) as inner):
            return _pointed(inner)
        case Binary(ty.Pointer(target), "+" | "-" as op, left, right) if size := build.size_of(target):
            origin, offset = _pointed(left)
            return origin, build.binary(op, offset, _bytes(right, size))
    return pointer, build.const(0, ty.LONG)


def _bytes(count: Expr, size: Expr) -> Expr:
    return build.mul(build.cast(count, ty.LONG), build.cast(size, ty.LONG))
