"""Give an integer index to `for (p = a; p < a + n; p++)`."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.dependences import Dependences, Scope
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.nodes import Assign, Binary, Cast, Declare, Eval, Expr, Loop, Step, Symbol, Var
from hicupy.ir.offsets import offset_of
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import targets_outside


def with_integer_index(loop: Loop, old: Loop, facts: Dependences) -> Loop:
    """`old` is the loop as the analyses know it."""
    match loop.init, loop.condition, loop.step:
        case (
            (Declare(symbol, Expr() as start) | Eval(Assign(_, Var(symbol=symbol), start, "")),),
            Binary(_, "<" | "<=" | "!=" as op, Var() | Cast(operand=Var()) as tested, bound),
            Step(ty.Pointer(target), Var() as pointer, "++"),
        ) if pointer.symbol is symbol and build.unwrap(tested) == pointer:
            size, scope = ty.size_of(target), Scope(facts, (old,))
        case _:
            return loop
    (origin, first), (other, last) = (offset_of(build.index(end, 0)) for end in (start, bound))
    distance = (Poly.of(last) - Poly.of(first)).terms
    if (
        not size
        or origin != other
        or any(bytes % size for bytes in distance.values())
        or not (scope.is_fixed(start) and scope.is_fixed(bound))
        or symbol in facts.exposed | facts.origins.effects(loop.body).writes
        or facts.flow.is_read(facts.flow.after(old), symbol)
        or targets_outside(loop)
    ):
        return loop
    count = Poly({term: bytes // size for term, bytes in distance.items()}).expr(ty.LONG)
    index, own = build.var(Symbol(symbol.name, ty.LONG)), Symbol(symbol.name, symbol.type, span=symbol.span)
    here = Declare(own, fresh(build.binary("+", start, index)), span=loop.span)
    return replace(
        loop,
        init=(Declare(index.symbol, build.const(0, ty.LONG), span=loop.span),),
        condition=fresh(build.binary(op, index, count)),
        step=Step(ty.LONG, fresh(index), "++", False),
        body=(here, *with_values(loop.body, {symbol: build.var(own)})),
    )
