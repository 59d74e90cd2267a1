"""Accesses as the user would know them, for the reasons that `auto` gives."""

from hicupy.analysis.dependences import Conflict
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Index,
    Intrinsic,
    Member,
    Symbol,
    Unary,
    Var,
)

_LONGEST = 48  # characters


def spelt(expr: Expr, enclosed: bool = False) -> str:
    match expr:
        case Var(symbol=symbol):
            return symbol.name
        case Const(value=value):
            return str(value)
        case Index(base=AddressOf(operand=Index(base=array), decayed=True) | array, index=index):
            if expr.starred:
                return f"(*{spelt(array, True)})" if enclosed else f"*{spelt(array, True)}"
            return f"{spelt(array, True)}[{spelt(index)}]"
        case Member(base=Index(starred=True, base=pointer), field=field):
            return f"{spelt(pointer, True)}->{field.name}"
        case Member(base=base, field=field):
            return f"{spelt(base, True)}.{field.name}"
        case Cast(operand=inner) | AddressOf(operand=inner):
            return spelt(inner, enclosed)
        case Unary(op=op, operand=operand):
            return op + spelt(operand, True)
        case Binary(ty.Int() | ty.Pointer(), op, left, right):
            text = f"{spelt(left, op not in '+-')} {op} {spelt(right, op != '+')}"
            return f"({text})" if enclosed else text
        case Call(callee=Symbol(name=name)) | Intrinsic(name=name):
            return f"{name.removeprefix('hicupy::')}(...)"
    return "..."


def reason_for(conflict: Conflict, index: Symbol) -> str:
    """The two accesses, where a conflict is between elements."""
    if len(conflict.accesses) != 2 or any(isinstance(access, Var) for access in conflict.accesses):
        return conflict.reason
    write, other = conflict.accesses
    if any(len(spelt(access)) > _LONGEST for access in conflict.accesses):
        return conflict.reason
    first, second = (f"'{spelt(access)}' on line {access.span.line}" for access in conflict.accesses)
    if write is other:
        return f"{first} may write one element for several values of '{index.name}'"
    return f"{first} may write what {second} uses for another value of '{index.name}'"
