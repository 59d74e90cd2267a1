"""Lvalues as the user wrote them, for advice."""

from __future__ import annotations

from collections.abc import Mapping

from hicupy.ir import types as ty
from hicupy.ir.forms import bare
from hicupy.ir.nodes import Binary, Const, Expr, Index, Member, Symbol, Var


def as_written(expr: Expr, paths: Mapping[Symbol, Expr] | None = None) -> str:
    """`paths` has the members that became variables. Any but the simplest subscript becomes `...`."""
    match bare(expr):
        case Var(symbol=symbol):
            return as_written(paths[symbol]) if paths and symbol in paths else symbol.name
        case Const(value=value):
            return str(value)
        case Member(base=base, field=field) if field.anonymous:
            return as_written(base, paths)
        case Member(base=Index(base=Expr(type=ty.Pointer()) as pointer, starred=True), field=field):
            return f"{as_written(pointer, paths)}->{field.name}"
        case Member(base=base, field=field):
            return f"{as_written(base, paths)}.{field.name}"
        case Index(base=base, index=index):
            return f"{as_written(base, paths)}[{as_written(index, paths)}]"
        case Binary(ty.Int(), op, left, right) if not any(isinstance(bare(e), Binary) for e in (left, right)):
            return f"{as_written(left, paths)} {op} {as_written(right, paths)}"
    return "..."
