"""Integer expressions as polynomials, for reasoning about subscripts and bounds.

The arithmetic is that of the integers, so `u - 1` is below `u` for an unsigned `u` too.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Binary, Builtin, Cast, Const, Expr, Unary
from hicupy.ir.traverse import walk

Monomial = tuple[Expr, ...]

_MOST_TERMS = 64


@frozen
class Poly:
    """Coefficients by product of atoms. An atom is any expression that is not a sum or product."""

    terms: dict[Monomial, int] = field(default_factory=dict)

    @staticmethod
    def of(expr: Expr | int) -> Poly:
        if isinstance(expr, int):
            return Poly({(): expr} if expr else {})
        expr = _uncast(expr)
        match expr:
            case Const(ty.Int() as type, value):
                # `u + -1` reaches here with the constant converted to unsigned.
                return Poly.of(
                    value - type.max - 1 if not type.signed and value >= type.max - 2**20 > 0 else value
                )
            case Unary(ty.Int(), "-", operand):
                return -Poly.of(operand)
            case Binary(ty.Int(), "+" | "-" | "*" as op, left, right) if isinstance(left.type, ty.Int):
                a, b = Poly.of(left), Poly.of(right)
                if len(a.terms) * len(b.terms) <= _MOST_TERMS:
                    return a + b if op == "+" else a - b if op == "-" else a * b
            case Binary(ty.Int(), "<<", left, Const(value=shift)) if 0 <= shift < 31:
                return Poly.of(left) * (1 << shift)
        return Poly({(expr,): 1})

    @staticmethod
    def _sum(terms: Iterable[tuple[Monomial, int]]) -> Poly:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        return Poly(total if all(total.values()) else {monomial: c for monomial, c in total.items() if c})

    def __add__(self, other: Poly | int) -> Poly:
        return self._plus(_lift(other), 1)

    def __neg__(self) -> Poly:
        return Poly()._plus(self, -1)

    def __sub__(self, other: Poly | int) -> Poly:
        return self._plus(_lift(other), -1)

    def _plus(self, other: Poly, times: int) -> Poly:
        """Hashing a monomial walks its atoms, so this does it as seldom as it can."""
        total = self.terms.copy()
        for monomial, coefficient in other.terms.items():
            if value := total.get(monomial, 0) + coefficient * times:
                total[monomial] = value
            else:
                total.pop(monomial, None)
        return Poly(total)

    def __mul__(self, other: Poly | int) -> Poly:
        pairs = [(a + b, c * d) for a, c in self.terms.items() for b, d in _lift(other).terms.items()]
        return Poly._sum((tuple(sorted(m, key=repr)) if len(m) > 1 else m, c) for m, c in pairs)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def key(self) -> frozenset[tuple[Monomial, int]]:
        """For a set or a dictionary."""
        return frozenset(self.terms.items())

    @property
    def atoms(self) -> list[Expr]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def split(self, atom: Expr) -> tuple[Poly, Poly]:
        """`(q, r)` with `self == q * atom + r`, and no `atom` in `r`."""
        quotient, remainder = {}, {}
        for monomial, coefficient in self.terms.items():
            if atom in monomial:
                at = monomial.index(atom)
                quotient[monomial[:at] + monomial[at + 1 :]] = coefficient
            else:
                remainder[monomial] = coefficient
        return Poly(quotient), Poly(remainder)

    @property
    def type(self) -> ty.Int:
        """A signed type that holds every atom and coefficient."""
        narrow = all(ty.promote(atom.type) == ty.INT or _is_thread_index(atom) for atom in self.atoms)
        return ty.INT if narrow and all(abs(c) <= ty.INT.max for c in self.terms.values()) else ty.LONG

    def expr(self, type: ty.Int | None = None) -> Expr:
        type = type or self.type
        total: Expr = Const(type, 0)
        for monomial, coefficient in sorted(self.terms.items(), key=lambda term: (not term[0], term[1] < 0)):
            factors = [build.const(abs(coefficient), type), *(build.cast(atom, type) for atom in monomial)]
            term = build.product(factors)
            if coefficient < 0:
                total = build.unary("-", term) if build.constant(total) == 0 else build.sub(total, term)
            else:
                total = build.add(total, term)
        return total


def may_wrap(expr: Expr) -> bool:
    """Whether its polynomial may be off by 2^32, as that of `u + offset` is if an unsigned offset is -1."""
    for node in walk(expr):
        if isinstance(node, Binary) and node.type == ty.UINT and node.op in ("+", "-"):
            constants = [side.value for side in (node.left, node.right) if isinstance(side, Const)]
            adds_unsigned = node.op == "+" and ty.UINT in (_uncast(node.left).type, _uncast(node.right).type)
            if max(constants) > ty.INT.max if constants else adds_unsigned:
                return True
    return False


def _uncast(expr: Expr) -> Expr:
    """Programs rely on `(unsigned char)c` to differ from `c`."""
    inner = build.uncast(expr)
    while expr is not inner:
        assert isinstance(expr, Cast) and isinstance(to := expr.type, ty.Int)
        assert isinstance(given := expr.operand.type, ty.Int)
        if to.size < ty.INT.size and not to.holds(given):
            break
        expr = expr.operand
    return expr


def _is_thread_index(atom: Expr) -> bool:
    while isinstance(atom, Binary) and atom.op in ("/", "%"):
        atom = atom.left
    return isinstance(atom, Builtin) and atom.name.startswith("threadIdx")


def _lift(value: Poly | int) -> Poly:
    return Poly.of(value) if isinstance(value, int) else value
