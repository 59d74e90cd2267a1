"""Decide the tests and remainders that come out alike in all but a few iterations at the ends of an axis.

The index and the size that bounds it range over a quadrangle. A value that is linear in both is known by
what it is at the four corners, and a comparison that holds at all of them holds throughout.
"""

from __future__ import annotations

import operator
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from hicupy.analysis.origins import exposed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.fold import refold
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Node,
    Stmt,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.traverse import find, map_bodies, rewrite, symbols
from hicupy.rules.mapping import at_least
from hicupy.rules.nest import Axis, Nest

_WIDEST = 8  # iterations at either end
_SIZES = (64, 1 << 29)  # the least and the most
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}

Corners = tuple[int, ...]
Values = dict[Symbol, Corners]


class Interior(NamedTuple):
    """Given the `condition`, the `body` is right for all iterations but so many at the `front` and `back`."""

    body: Body
    front: int
    back: int
    condition: Expr


def interior_of(nest: Nest, axis: Axis, body: Body) -> Interior | None:
    """The body has no loops or labels."""
    loop = nest.loop_of(axis)
    sizes = symbols([loop.start, loop.bound])
    if len(sizes) > 1 or loop.comparison not in ("<", "<=") or build.constant(axis.step) != 1:
        return None
    given: Values = dict.fromkeys(sizes, (*_SIZES, *_SIZES))
    first, bound = _value(loop.start, given), _value(loop.bound, given)
    if not first or not bound or min(first) < 0:
        return None
    last = [end - (loop.comparison == "<") for end in bound]
    assert isinstance(type := axis.index.type, ty.Int)
    if min(map(operator.sub, last, first)) < 4 * _WIDEST or max(last) >= min(type.max, ty.INT.max):
        return None
    decider = _Decider(nest)

    def between(front: int, back: int) -> Body:
        index = (*(n + front for n in first[:2]), *(n - back for n in last[2:]))
        return decider.sequence(body, given | {axis.symbol: index})

    decided = between(_WIDEST, _WIDEST)
    if decided == body:
        return None
    front = bisect_left(range(_WIDEST), True, key=lambda n: between(n, _WIDEST) == decided)
    back = bisect_left(range(_WIDEST), True, key=lambda n: between(front, n) == decided)
    tests = (
        t
        for size in sizes.values()
        for t in (at_least(size, _SIZES[0]), at_least(build.const(_SIZES[1]), size))
    )
    return Interior(between(front, back), front, back, build.conjunction(tests))


def _common(values: Iterable[int]) -> int | None:
    return found.pop() if len(found := set(values)) == 1 else None


def _value(expr: Expr, known: Values) -> Corners | None:
    """Only of what has no side effect. It may wrap around, if it does so alike at all corners."""
    if not isinstance(type := expr.type, ty.Int) or type == ty.BOOL:
        return None
    found: Corners | None = None
    match expr:
        case Const(value=value):
            found = (value,) * 4
        case Var(symbol=symbol):
            found = known.get(symbol)
        case Cast(operand=operand):
            found = _value(operand, known)
        case Unary(op="-", operand=operand) if negated := _value(operand, known):
            found = tuple(-n for n in negated)
        case Binary(op="+" | "-" | "*" as op, left=left, right=right):
            one, other = _value(left, known), _value(right, known)
            if one and other and (op != "*" or 1 in (len(set(one)), len(set(other)))):
                found = tuple(map(_ARITHMETIC[op], one, other))
    if not found or _common(n - type.wrap(n) for n in found) is None:
        return None
    return tuple(map(type.wrap, found))


def _truth(condition: Expr, known: Values) -> Expr:
    """A constant, if a value is zero everywhere or has one sign."""
    value = _value(condition, known)
    sign = _common((n > 0) - (n < 0) for n in value) if value else None
    return condition if sign is None else build.const(abs(sign))


def _decided(node: Node, known: Values) -> Node:
    match node:
        case Binary(ty.Int(), "&&" | "||", left, right):
            node = replace(node, left=_truth(left, known), right=_truth(right, known))
        case Unary(ty.Int(), "!", operand):
            node = replace(node, operand=_truth(operand, known))
        case Choice(condition=condition):
            node = replace(node, condition=_truth(condition, known))
        case Binary(ty.Int(), "%" | "<" | "<=" | ">" | ">=" | "==" | "!=", left, right):
            if (one := _value(left, known)) and (other := _value(right, known)):
                node = _between(node, one, other)
    return refold(node)


def _between(node: Binary, one: Corners, other: Corners) -> Expr:
    if node.op == "%":
        laps = _common(map(operator.floordiv, one, other)) if min(one) >= 0 < min(other) else None
        if laps is None:
            return node
        assert isinstance(node.type, ty.Int)
        return (
            build.sub(node.left, build.mul(build.const(laps, node.type), node.right)) if laps else node.left
        )
    # Two values that are unequal at all corners may still cross between them.
    if (
        node.op in ("==", "!=")
        and _common((a > b) - (a < b) for a, b in zip(one, other, strict=True)) is None
    ):
        return node
    outcome = _common(map(build.COMPARISONS[node.op], one, other))
    return node if outcome is None else build.const(int(outcome))


class _Decider:
    """It follows the variables through a body. `known` has their values, and is changed on the way."""

    def __init__(self, nest: Nest) -> None:
        self.origins, self.hidden = nest.origins, exposed_in(nest.stage) | nest.origins.memory

    def sequence(self, body: Body, known: Values) -> Body:
        done: list[Stmt] = []
        for statement in body:
            done += self._statement(statement, known)
        return tuple(done)

    def _forget(self, node: Node, known: Values) -> None:
        for symbol in self.origins.effects(node).writes:
            known.pop(symbol, None)

    def _expression(self, expr: Expr, known: Values) -> Expr:
        self._forget(expr, known)
        return rewrite(expr, lambda node: _decided(node, known))

    def _statement(self, node: Stmt, known: Values) -> Body:
        match node:
            case Declare(symbol, Expr(ty.Int()) as value):
                return (replace(node, value=self._set(symbol, value, known)),)
            case Eval(Assign(ty.Int(), Var(symbol=symbol) as target, Expr(ty.Int()) as value, op) as update):
                if op and symbol in known and _value(value, known):
                    value, op = build.convert(build.binary(op, replace(target), value), target.type), ""
                if not op:
                    return (
                        replace(node, expr=replace(update, value=self._set(symbol, value, known), op="")),
                    )
            case Block(body, exit):
                body = self.sequence(body, known)
                if any(jump.target is exit for jump in find(body, Jump)):
                    self._forget(node, known)
                    return (replace(node, body=body),)
                return (replace(node, body=body, exit=None),)
            case If(condition, then, otherwise):
                condition = _truth(self._expression(condition, known), known)
                if isinstance(condition, Const):
                    return (
                        Block(self.sequence(then if condition.value else otherwise, known), span=node.span),
                    )
                node = map_bodies(
                    replace(node, condition=condition), lambda arm: self.sequence(arm, known.copy())
                )
                self._forget(node, known)
                return (node,)
        self._forget(node, known)
        return rewrite((node,), lambda part: _decided(part, known))

    def _set(self, symbol: Symbol, value: Expr, known: Values) -> Expr:
        value = self._expression(value, known)
        found = _value(build.convert(value, symbol.type), known)
        known.pop(symbol, None)
        if found and symbol not in self.hidden and not symbol.volatile and symbol.storage != "static":
            known[symbol] = found
        return value
