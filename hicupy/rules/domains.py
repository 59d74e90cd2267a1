"""The iterations of a nest that do anything, where a test of indices and sizes tells them from the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Cast, Const, Expr, Node, Symbol, Unary, Var
from hicupy.ir.traverse import substitute, symbols, walk
from hicupy.rules.nest import Axis, Nest, divides

Corners = Sequence[dict[Symbol, Expr]]  # the indices at those of a box of iterations


@dataclass(frozen=True)
class Domain:
    """All its tests hold in it. Each of the `edges` cuts along a straight line, so a box's corners tell."""

    edges: tuple[Expr, ...] = ()
    others: tuple[Expr, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.edges or self.others)

    def holds(self, enclosed: bool) -> Expr:
        """For the present iteration, which may be known to lie within the edges."""
        return build.conjunction(self.others if enclosed else self.edges + self.others)

    def along(self, axis: Axis, first: Expr, count: int, enclosed: bool) -> list[Expr]:
        """The same for so many iterations along an axis, from the number `first` on."""
        holds = self.holds(enclosed)
        return [substitute(holds, {axis.symbol: axis.at(build.add(first, n))}) for n in range(count)]

    def touches(self, corners: Corners) -> Expr:
        """False only for a box that lies outside."""
        return build.conjunction(either(substitute(edge, at) for at in corners) for edge in self.edges)

    def encloses(self, corners: Corners) -> Expr:
        """Whether a box lies within the edges."""
        return build.conjunction(dict.fromkeys(substitute(e, at) for e in self.edges for at in corners))


def either(conditions: Iterable[Expr]) -> Expr:
    terms = list(dict.fromkeys(conditions))
    return (
        build.const(1)
        if any(map(build.constant, terms))
        else reduce(lambda a, b: build.binary("||", a, b), terms)
    )


def confined(nest: Nest, edges: tuple[Expr, ...] = ()) -> tuple[Nest, Domain]:
    """Add the tests that guard all its accesses to known `edges`. The new nest's accesses lack them."""
    common = _common_guards(nest)
    others: list[Expr] = []
    for test in (part for guard in common for part in _conjuncts(guard)):
        if edge := _as_edge(test, {axis.symbol for axis in nest.axes}):
            edges += (edge,)
        else:
            others.append(test)
    if common:
        accesses, nest = nest.accesses, copy(nest)
        rests = (tuple(guard for guard in a.guards or () if guard not in common) for a in accesses)
        nest.accesses = [
            replace(access, guards=rest, conditional=bool(rest))
            for access, rest in zip(accesses, rests, strict=True)
        ]
    if any(loop.comparison == "!=" for loop in nest.loops):  # its index may wrap around
        return nest, Domain((), (*edges, *others))
    return nest, Domain(edges, tuple(others))


def _common_guards(nest: Nest) -> list[Expr]:
    if nest.effects.impure or not nest.accesses or not nest.reduced <= nest.origins.memory:
        return []
    return [
        guard
        for guard in nest.accesses[0].guards or ()
        if all(guard in (access.guards or ()) for access in nest.accesses)
        if symbols(guard).keys() <= nest.given - nest.origins.memory and all(map(_is_harmless, walk(guard)))
    ]


def _is_harmless(node: Node) -> bool:
    plain = isinstance(node, Const | Var | Unary | Binary | Cast) and isinstance(node.type, ty.Int)
    return plain and not divides(node)


def _conjuncts(test: Expr) -> Iterator[Expr]:
    match test:
        case Binary(op="&&", left=left, right=right):
            yield from (*_conjuncts(left), *_conjuncts(right))
        case Unary(op="!", operand=Binary(op="||", left=left, right=right)):
            yield from (*_conjuncts(build.unary("!", left)), *_conjuncts(build.unary("!", right)))
        case Unary(op="!", operand=Unary(op="!", operand=inner)):
            yield from _conjuncts(inner)
        case _:
            yield test


def _as_edge(test: Expr, indices: set[Symbol]) -> Expr | None:
    match test:
        case Unary(op="!", operand=operand) if edge := _as_edge(operand, indices):
            return build.unary("!", edge)
        case Binary(op="<" | "<=" | ">" | ">=" as op, left=left, right=right):
            one, other = _straight(left, indices), _straight(right, indices)
            if one and other and one.type != other.type:  # a conversion that is gone may have kept a sign
                common = ty.ULONG if left.type == ty.ULONG else ty.LONG
                one, other = build.cast(one, common), build.cast(other, common)
            return one and other and build.binary(op, one, other)
    return None if indices & symbols(test).keys() else test


def _straight(value: Expr, indices: set[Symbol]) -> Expr | None:
    """A sum of indices that cannot wrap around. It gets 64 bits, for corners that the program never tests."""
    if isinstance(value, Var) or indices.isdisjoint(symbols(value)):
        return value
    match value:
        case Cast(ty.Int() as to, Expr(ty.Int() as given) as operand):
            return _straight(operand, indices) if to.holds(given) else None
        case Binary(ty.Int(signed=True), "+" | "-" as op, left, right):
            one, other = _straight(left, indices), _straight(right, indices)
            return one and other and build.binary(op, build.cast(one, ty.LONG), other)
    return None
