"""Small questions about a loop's header and variables."""

from __future__ import annotations

from hicupy.analysis.dependences import Dependences
from hicupy.analysis.trips import count_trips, index_at, signed_step
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.counted import Counted
from hicupy.ir.nodes import (
    Binary,
    Expr,
    Jump,
    Loop,
    Symbol,
    Var,
)
from hicupy.ir.traverse import (
    find,
)


def like(symbol: Symbol) -> Var:
    return build.var(Symbol(symbol.name, symbol.type, span=symbol.span, aligned=symbol.aligned))


def trips_of(header: Counted) -> Expr:
    assert isinstance(header.index.type, ty.Int)
    step = signed_step(header.step, header.index.type, header.comparison)
    return count_trips(header.start, header.comparison, header.bound, step)[0]


def value_at(header: Counted, iteration: Expr) -> Expr:
    assert isinstance(header.index.type, ty.Int)
    step = signed_step(header.step, header.index.type, header.comparison)
    return fresh(build.cast(index_at(header.start, step, iteration), header.index.type))


def is_plain(symbol: Symbol, facts: Dependences) -> bool:
    """A variable that is used only by its name."""
    return symbol not in facts.origins.memory and symbol not in facts.exposed and not symbol.host_text


def continues(loop: Loop) -> bool:
    return Jump(loop.next) in find(loop.body, Jump)


def commas(expr: Expr) -> list[Expr]:
    return commas(expr.left) + commas(expr.right) if isinstance(expr, Binary) and expr.op == "," else [expr]
