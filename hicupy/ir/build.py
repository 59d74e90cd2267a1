"""Constructors that give expressions their C types and fold integer constants."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce

from hicupy.diagnostics import NOWHERE, Span
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Body,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Member,
    Real,
    Step,
    Symbol,
    Unary,
    Var,
)

COMPARISONS: dict[str, Callable[[int, int], int]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_FOLD: dict[str, Callable[[int, int], int]] = COMPARISONS | {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b),
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift,
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b),
}  # fmt: skip


@lru_cache(maxsize=1024, typed=True)
def const(value: int, type: ty.Int | None = None) -> Const:
    type = type or (ty.INT if ty.INT.min <= value <= ty.INT.max else ty.LONG)
    return Const(type, type.wrap(value))


def lift(value: Expr | int) -> Expr:
    return const(value) if isinstance(value, int) else value


def constant(expr: Expr | None) -> int | None:
    return expr.value if isinstance(expr, Const) else None


def var(symbol: Symbol, span: Span = NOWHERE) -> Var:
    return Var(symbol.type, symbol, span=span)


def temporary(name: str, type: ty.Type, const: bool = True) -> Symbol:
    return Symbol(name, type, const=const, generated=True)


def bind(name: str, value: Expr, span: Span) -> tuple[Body, Expr]:
    """Name a value, unless it is a constant. Returns the declaration and what to use."""
    if isinstance(value, Const):
        return (), value
    symbol = temporary(name, value.type)
    return (Declare(symbol, value, span=span),), var(symbol)


def cast(expr: Expr, type: ty.Type, implicit: bool = False) -> Expr:
    if expr.type == type:
        return expr
    if isinstance(expr, Const) and isinstance(type, ty.Int):
        return Const(type, type.wrap(expr.value), span=expr.span)
    if isinstance(expr, Const) and isinstance(type, ty.Pointer) and expr.value == 0:
        return Const(type, 0, span=expr.span)
    if isinstance(expr, Real) and expr.type == ty.LONG_DOUBLE and isinstance(type, ty.Float):
        # This is how <float.h> spells DBL_MAX.
        return Real(type, expr.text[:-1] + "f" * (type == ty.FLOAT), span=expr.span)
    if isinstance(expr, Cast) and isinstance(expr.type, ty.Pointer) and isinstance(type, ty.Pointer):
        if ty.is_variable_array(expr.type.target):  # its lengths are of no further use
            return cast(expr.operand, type, implicit)
    return Cast(type, expr, implicit, span=expr.span)


def convert(expr: Expr, type: ty.Type) -> Expr:
    return cast(expr, type, implicit=True)


def unary(op: str, operand: Expr) -> Expr:
    type = ty.INT if op == "!" else ty.promote(operand.type)
    if isinstance(operand, Const) and isinstance(type, ty.Int):
        value = {"-": -operand.value, "~": ~operand.value, "!": int(not operand.value)}[op]
        return Const(type, type.wrap(value), span=operand.span)
    return Unary(type, op, operand if op == "!" else convert(operand, type), span=operand.span)


def binary(op: str, left: Expr | int, right: Expr | int) -> Expr:
    left, right = lift(left), lift(right)
    if op in ("&&", "||"):
        type: ty.Type = ty.INT
    elif isinstance(left.type, ty.Pointer) or isinstance(right.type, ty.Pointer):
        return _pointer_operation(op, left, right)
    elif op in ("<<", ">>"):
        type = ty.promote(left.type)
        left = convert(left, type)
    else:
        type = ty.common_type(left.type, right.type)
        left, right = _operand(left, type), _operand(right, type)
        type = ty.INT if op in COMPARISONS else type
    if isinstance(left, Const) and isinstance(right, Const) and isinstance(type, ty.Int):
        by_zero = op in ("/", "%") and right.value == 0
        too_far = op in ("<<", ">>") and not 0 <= right.value < 8 * type.size
        if not by_zero and not too_far:
            return Const(type, type.wrap(int(_FOLD[op](left.value, right.value))), span=left.span)
    return Binary(type, op, left, right, span=left.span)


def _operand(expr: Expr, type: ty.Type) -> Expr:
    """A real operand of a complex operation stays real."""
    real = isinstance(type, ty.Complex) and not isinstance(expr.type, ty.Complex)
    return convert(expr, type.part if real and isinstance(type, ty.Complex) else type)


def _pointer_operation(op: str, left: Expr, right: Expr) -> Expr:
    if op in COMPARISONS:
        type = left.type if isinstance(left.type, ty.Pointer) else right.type
        return Binary(ty.INT, op, convert(left, type), convert(right, type), span=left.span)
    if not isinstance(left.type, ty.Pointer):
        left, right = right, left
    if left.type == ty.VOID_POINTER:  # GNU C counts in bytes
        in_bytes = ty.Pointer(ty.CHAR)
        if isinstance(right.type, ty.Pointer):
            return binary(op, cast(left, in_bytes), cast(right, in_bytes))
        return cast(binary(op, cast(left, in_bytes), right), left.type)
    return Binary(
        ty.LONG if isinstance(right.type, ty.Pointer) else left.type, op, left, right, span=left.span
    )


def add(left: Expr | int, right: Expr | int) -> Expr:
    """`left + right` for integers of generated code, without the needless terms."""
    left, right = lift(left), lift(right)
    type = ty.common_type(left.type, right.type)
    if constant(left) == 0 or constant(right) == 0:
        return cast(right if constant(left) == 0 else left, type)
    if isinstance(right, Const) and right.value < 0:
        return binary("-", left, unary("-", right))
    return binary("+", left, right)


def sub(left: Expr | int, right: Expr | int) -> Expr:
    left, right = lift(left), lift(right)
    if isinstance(right, Const) and right.value <= 0:
        return add(left, unary("-", right))
    return binary("-", left, right)


def mul(left: Expr | int, right: Expr | int) -> Expr:
    left, right = lift(left), lift(right)
    type = ty.common_type(left.type, right.type)
    if constant(left) == 0 or constant(right) == 0:
        return Const(type, 0)
    if constant(left) == 1 or constant(right) == 1:
        return cast(right if constant(left) == 1 else left, type)
    return binary("*", left, right)


def div(left: Expr | int, right: Expr | int) -> Expr:
    return lift(left) if constant(lift(right)) == 1 else binary("/", left, right)


def product(factors: Iterable[Expr]) -> Expr:
    return reduce(mul, factors, lift(1))


def choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    return Choice(then.type, condition, then, otherwise, span=condition.span)


def _extreme(name: str, pick: Callable[[int, int], int], left: Expr | int, right: Expr | int) -> Expr:
    type = ty.common_type(lift(left).type, lift(right).type)
    left, right = cast(lift(left), type), cast(lift(right), type)
    if isinstance(left, Const) and isinstance(right, Const):
        return Const(type, pick(left.value, right.value))
    return Intrinsic(type, name, (left, right))


def minimum(left: Expr | int, right: Expr | int) -> Expr:
    return _extreme("hicupy_min", min, left, right)


def maximum(left: Expr | int, right: Expr | int) -> Expr:
    return _extreme("hicupy_max", max, left, right)


def conjunction(conditions: Iterable[Expr]) -> Expr:
    terms = [term for term in conditions if not constant(term)]
    return reduce(lambda left, right: binary("&&", left, right), terms) if terms else const(1)


def guarded(condition: Expr, body: Body, span: Span) -> Body:
    return body if constant(condition) or not body else (If(condition, body, span=span),)


def index(base: Expr, subscript: Expr | int) -> Index:
    assert isinstance(base.type, ty.Array | ty.Pointer)
    type = base.type.element if isinstance(base.type, ty.Array) else base.type.target
    return Index(type, base, lift(subscript), span=base.span)


def deref(pointer: Expr) -> Expr:
    if isinstance(pointer, AddressOf):
        return pointer.operand
    return replace(index(pointer, 0), starred=True)


def qualifiers_of(lvalue: Expr) -> frozenset[str]:
    match lvalue:
        case Var(symbol=symbol):
            return frozenset(["const"] * symbol.const + ["volatile"] * symbol.volatile)
        case Member(base=base, field=field):
            return field.qualifiers | qualifiers_of(base)
        case Index(base=base):
            return base.type.qualifiers if isinstance(base.type, ty.Pointer) else qualifiers_of(base)
    return frozenset()


def address(lvalue: Expr) -> Expr:
    if isinstance(lvalue, Index) and lvalue.starred and isinstance(lvalue.base.type, ty.Pointer):
        return lvalue.base
    return AddressOf(ty.Pointer(lvalue.type, qualifiers_of(lvalue)), lvalue, span=lvalue.span)


def decay(expr: Expr) -> Expr:
    """An array or function used as a value."""
    if isinstance(expr.type, ty.Array):
        type = ty.Pointer(expr.type.element, qualifiers_of(expr))
        return AddressOf(type, index(expr, 0), decayed=True, span=expr.span)
    return address(expr) if isinstance(expr.type, ty.Signature) else expr


def decayed(pointer: Expr) -> Expr | None:
    """The array that a pointer stands for: a row for the value `m[0]`, and all of `m` for `&m[0][0]`."""
    pointer = unwrap(pointer)
    if not isinstance(pointer, AddressOf):
        return None
    array = pointer.operand
    while isinstance(array, Index) and isinstance(array.base.type, ty.Array) and constant(array.index) == 0:
        array = array.base
        if pointer.decayed:
            break
    return array if isinstance(array.type, ty.Array) else None


def assign(target: Expr, value: Expr, span: Span) -> Eval:
    return Eval(Assign(target.type, target, convert(value, target.type), span=span), span=span)


def copy(target: Expr, source: Expr, span: Span) -> Eval:
    """Assign a whole array, or anything else."""
    ends = (cast(address(end), ty.VOID_POINTER) for end in (target, source))
    size = const(ty.size_of(target.type) or 0, ty.ULONG)
    return Eval(Intrinsic(ty.VOID_POINTER, "memcpy", (*ends, size), span=span), span=span)


def holder(lvalue: Expr) -> Expr:
    """The whole object that an lvalue is part of: a variable, or `p[i]` for a pointer `p`."""
    while isinstance(lvalue, Member) or (
        isinstance(lvalue, Index) and isinstance(lvalue.base.type, ty.Array)
    ):
        lvalue = lvalue.base
    return lvalue


def root(lvalue: Expr) -> Symbol | None:
    """The variable whose own storage holds the lvalue, if no pointer is followed."""
    whole = holder(lvalue)
    return whole.symbol if isinstance(whole, Var) else None


def uncast(expr: Expr) -> Expr:
    """Strip conversions that keep every integer value."""
    while (
        isinstance(expr, Cast)
        and isinstance(expr.type, ty.Int)
        and isinstance(expr.operand.type, ty.Int)
        and expr.type.size >= expr.operand.type.size
        and expr.type != ty.BOOL
    ):
        expr = expr.operand
    return expr


def size_of(type: ty.Type) -> Expr | None:
    if isinstance(type, ty.Array) and ty.is_variable_array(type) and type.length is not None:
        each = size_of(type.element)
        return None if each is None else mul(cast(lift(type.length), ty.ULONG), each)
    size = 1 if isinstance(type, ty.Void) else ty.size_of(type)
    return None if size is None else Const(ty.ULONG, size)


def unwrap(pointer: Expr) -> Expr:
    """Strip conversions from one pointer type to another."""
    while isinstance(pointer, Cast) and isinstance(pointer.operand.type, ty.Pointer):
        pointer = pointer.operand
    return pointer


def as_value(expr: Expr) -> Expr:
    if isinstance(expr, Var) and expr.symbol.const and isinstance(expr.symbol.value, Const):
        return replace(expr.symbol.value, span=expr.span)
    field = expr.target if isinstance(expr, Assign | Step) else expr
    if (
        isinstance(field, Member)
        and isinstance(field.type, ty.Int)
        and (bits := field.field.bits or 64) <= 32
    ):
        return convert(expr, ty.INT if bits < 32 or field.type.signed else ty.UINT)
    return decay(expr)
