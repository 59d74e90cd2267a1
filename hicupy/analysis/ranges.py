"""Bounds on integer expressions: numeric ones from their types, and symbolic ones from loops."""

from collections.abc import Mapping

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Cast, Choice, Const, Expr, Intrinsic, Launched, Unary
from hicupy.ir.poly import Poly

# For an atom: the values that it is not below, and those that it is not above.
Limits = tuple[list[Poly], list[Poly]]
Facts = Mapping[Expr, Limits]

_DEEPEST = 6


def interval(expr: Expr) -> tuple[int, int]:
    """The least and greatest value, given that signed arithmetic does not overflow."""
    type = expr.type
    assert isinstance(type, ty.Int)
    low, high = type.min, type.max
    match expr:
        case Const(value=value):
            return value, value
        case Launched(value=inner) | Cast(operand=Expr(type=ty.Int()) as inner):
            least, most = interval(inner)
            return (least, most) if low <= least and most <= high else (low, high)
        case Unary(op="-", operand=operand):
            return interval(Binary(type, "-", Const(type, 0), operand))
        case Choice(then=left, otherwise=right):
            ends = [*interval(left), *interval(right)]
        case Intrinsic(name="hicupy_min" | "hicupy_max" as name, arguments=(left, right)):
            ends = list(map(min if name == "hicupy_min" else max, interval(left), interval(right)))
        case Binary(op="+" | "-" | "*" as op, left=Expr(type=ty.Int()) as left, right=right):
            pairs = [(a, b) for a in interval(left) for b in interval(right)] if _is_small(expr) else []
            ends = [a + b if op == "+" else a - b if op == "-" else a * b for a, b in pairs] or [low, high]
        case Binary(op="/", left=left, right=Const(value=divisor)) if divisor > 0:
            ends = [abs(end) // divisor * (-1 if end < 0 else 1) for end in interval(left)]
        case _:
            return low, high
    if type.signed or (low <= min(ends) and max(ends) <= high):
        return max(low, min(ends)), min(high, max(ends))
    return low, high


def _is_small(expr: Expr, depth: int = 6) -> bool:
    return not isinstance(expr, Binary) or (
        depth > 0 and _is_small(expr.left, depth - 1) and _is_small(expr.right, depth - 1)
    )


def upper_bound(poly: Poly, facts: Facts, depth: int = _DEEPEST) -> int | None:
    """A constant that the polynomial does not exceed."""
    if poly.constant is not None or not depth:
        return poly.constant
    # An inner loop's limits may mention an outer index, and cancel it, so the innermost goes first.
    nesting = {atom: position for position, atom in enumerate(facts)}
    for atom in sorted(poly.atoms, key=lambda atom: -nesting.get(atom, len(nesting))):
        factor, rest = poly.split(atom)
        if factor.constant is not None:
            lows, highs = facts.get(atom) or _limits(atom, facts, depth - 1)
            if limits := highs if factor.constant > 0 else lows:
                found = [upper_bound(rest + limit * factor, facts, depth - 1) for limit in limits]
                return min((bound for bound in found if bound is not None), default=None)
    return None


def at_most(left: Poly, right: Poly, facts: Facts, depth: int = _DEEPEST) -> bool:
    excess = upper_bound(left - right, facts, depth)
    return excess is not None and excess <= 0


def _limits(atom: Expr, facts: Facts, depth: int) -> Limits:
    match atom:
        case Choice(_, Binary(_, "<" | "<=" | ">" | ">=" as op, left, right), then, otherwise) if isinstance(
            left.type, ty.Int
        ):
            compared, picked = Poly.of(left) - Poly.of(right), Poly.of(then) - Poly.of(otherwise)
            if picked in (compared, -compared):
                both = [Poly.of(then), Poly.of(otherwise)]
                return ([], both) if op.startswith("<") == (picked == compared) else (both, [])
        case Binary(_, "&", _, Const(value=mask)) if mask >= 0:
            return [Poly()], [Poly.of(mask)]
        case Binary(_, "/" | ">>" as op, left, Const(value=amount)) if (
            0 < amount < (2**62 if op == "/" else 62)
        ):
            divisor = amount if op == "/" else 1 << amount
            least, most = (upper_bound(Poly.of(left) * sign, facts, depth) for sign in (-1, 1))
            lows = [] if least is None else [Poly.of(-least // divisor)]
            return lows, [] if most is None else [Poly.of(max(0, most) // divisor)]
        case Binary(_, "%", left, Const(value=divisor)) if divisor > 0:
            positive = interval(left)[0] >= 0 or at_most(Poly(), Poly.of(left), facts, depth)
            return [Poly()] if positive else [], [Poly.of(divisor - 1)]
    return [], []


def is_never_negative(slack: Poly) -> bool:
    """Knows that a quotient may round up, as in `(n + 15) / 16 * 16 - n`."""
    for atom in slack.atoms:
        # An unsigned 32-bit sum can wrap in a real program; a signed one may not.
        if isinstance(atom, Binary) and atom.op == "/" and atom.type != ty.UINT:
            factor, rest = slack.split(atom)
            if factor == Poly.of(atom.right) and (build.constant(atom.right) or 1) > 0:
                slack = rest + Poly.of(atom.left) - factor + 1
    return slack.constant is not None and slack.constant >= 0
