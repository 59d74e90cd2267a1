"""Dependences for arrays whose rows have a constant length, under loops whose bounds are not constant.

`a[i][j]` with `j < n` stays in its row only if `n` is at most the row's length. C demands that, but programs
do run on into the next row, so it becomes a test at the launch, as it does for `a[i * m + j]`.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from hicupy.analysis.accesses import Access, locate
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.meetings import NEVER
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.fold import fold
from hicupy.ir.forms import conjuncts
from hicupy.ir.nodes import Expr, Index, Symbol
from hicupy.ir.traverse import substitute


@cache
def _length(value: int) -> Symbol:
    return Symbol(f"length{value}", ty.LONG, value=build.const(value, ty.LONG))


def _unknown_lengths(type: ty.Type, found: set[Symbol]) -> ty.Type:
    if not isinstance(type, ty.Array) or not isinstance(type.length, int):
        return type
    found.add(_length(type.length))
    return ty.Array(_unknown_lengths(type.element, found), build.var(_length(type.length)))


def _in_rows(lvalue: Expr, found: set[Symbol]) -> Expr:
    if not isinstance(lvalue, Index):
        return lvalue
    base = _in_rows(lvalue.base, found) if isinstance(lvalue.base.type, ty.Array) else lvalue.base
    return replace(lvalue, type=_unknown_lengths(lvalue.type, found), base=base)


class RowDependences(Dependences):
    def second_try(self, scope: Scope, first: Access, second: Access, differing: Symbol | None) -> Expr:
        assert first.lvalue and second.lvalue
        lengths: set[Symbol] = set()
        one, other = (
            replace(a, offset=locate(_in_rows(a.lvalue, lengths))[1]) for a in (first, second) if a.lvalue
        )
        if not lengths:
            return NEVER
        values = {symbol: symbol.value for symbol in lengths if symbol.value}
        test = fold(
            scope.solved(one, other, differing, lambda e: self.invariants.value(substitute(e, values)))
        )
        return NEVER if NEVER in conjuncts(test) else test
