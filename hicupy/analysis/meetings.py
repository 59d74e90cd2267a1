"""Whether two accesses can touch the same byte, as a system of integer constraints.

Whatever is not affine becomes an unknown with no constraints, so the system has a solution for each real
meeting. A product of an index and a size, as in `i * n + j`, is taken apart into rows and a place in a row.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hicupy.analysis import solver
from hicupy.analysis.accesses import Access, Fact
from hicupy.analysis.ranges import interval
from hicupy.analysis.trips import signed_step
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.nodes import Binary, Builtin, Cast, Choice, Const, Expr, Symbol, Unary, Var
from hicupy.ir.poly import Monomial, Poly

ALWAYS, NEVER = build.const(1), build.const(0)

_DEEPEST = 4  # sizes in one subscript
_MOST_CHOICES = 6  # each doubles the cases
_MOST_CONSTRAINTS = 24  # in a launcher's test
_LARGE = 1000
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


@dataclass
class _Side:
    """One access's view. `is_fixed` tells what has the same value for both, given the `indices` so far."""

    is_fixed: Callable[[Expr], bool]
    indices: dict[Symbol, Poly] = field(default_factory=dict)


class Meeting:
    """Two accesses in one execution of a *scope*. They share the indices of the loops around it.

    `is_fixed` says whether an expression keeps its value throughout the scope.
    """

    def __init__(self, is_fixed: Callable[[Expr], bool]) -> None:
        self._is_fixed = is_fixed
        self._constraints: list[str] = []
        self._unknowns: dict[Expr, None] = {}
        # What both accesses share, and the value in the program that each stands for.
        self._parameters: dict[Expr, Expr] = {}
        self._named: dict[Expr, Poly] = {}
        self._products: dict[Monomial, str] = {}
        self._choices = 0
        self._difference = Poly()
        self._ends: list[Expr] = []  # the parameters in loops' bounds
        self._lengths: list[Expr] = []  # those taken for rows' lengths, though no index multiplies them

    def around(self, facts: Iterable[Fact], is_steady: Callable[[Expr, Iterable[Symbol]], bool]) -> None:
        """What holds when the scope starts. It counts as far as it `is_steady` but for the given indices."""
        side = _Side(lambda expr: is_steady(expr, side.indices))
        for _, holds in facts:
            if isinstance(holds, Counted):
                self._loop(holds, side, self._parameter(holds.index))
            else:
                self._constraints.append(self._test(holds, True, side))

    def between(self, first: Access, second: Access, outer: int, differing: Symbol | None) -> None:
        """Their first `outer` facts are those around the scope."""
        offsets, sides = [], [_Side(self._is_fixed), _Side(self._is_fixed)]
        for access, side in zip((first, second), sides, strict=True):
            for _, holds in access.facts[outer:]:
                if isinstance(holds, Counted):
                    self._loop(holds, side, self._unknown())
                else:
                    self._constraints.append(self._test(holds, True, side))
            assert access.offset is not None
            offsets.append(self._translated(access.offset, side))
        if differing and all(differing in side.indices for side in sides):
            self._require(sides[0].indices[differing], "!=", sides[1].indices[differing])
        difference = offsets[0] - offsets[1]
        unit = math.gcd(first.size, second.size, *difference.terms.values())
        self._difference = _scaled_down(difference, unit)
        if (first.size, second.size) != (unit, unit):
            self._require(byte := self._unknown(), "<", Poly.of(first.size // unit))
            self._require(byte, ">", Poly.of(-second.size // unit))
            self._difference += byte

    def avoided(self, on_host: Callable[[Expr], Expr | None]) -> Expr:
        """When they cannot meet. The only test left to the launcher is that rows do not run into others."""
        if (test := self._avoided(on_host)) != NEVER:
            return test
        # `a[k * n + j]` and `a[p * n + j]` lie whole rows apart.
        products = [monomial for monomial in self._difference.terms if len(monomial) > 1]
        self._lengths = [
            end
            for end in self._ends
            if any(end in m and self._unknowns.keys().isdisjoint(m) for m in products)
        ]
        return self._avoided(on_host) if self._lengths else NEVER

    def _avoided(self, on_host: Callable[[Expr], Expr | None]) -> Expr:
        anywhere, in_rows = (self._zero(self._difference, spills, _DEEPEST) for spills in (True, False))
        if not solver.is_empty(self._set(in_rows, [])):
            return NEVER
        if anywhere == in_rows or solver.is_empty(self._set(anywhere, [])):
            return ALWAYS
        values = {_name(atom): on_host(value) for atom, value in self._parameters.items()}
        known = {name: build.cast(value, ty.LONG) for name, value in values.items() if value}
        known |= {
            name: build.product(known[_name(atom)] for atom in monomial)
            for monomial, name in self._products.items()
            if all(_name(atom) in known for atom in monomial)
        }
        cases = solver.parameters_with_points(self._set(anywhere, list(known)))
        if cases is None or sum(map(len, cases)) > _MOST_CONSTRAINTS or not _spares_large(cases, list(known)):
            return NEVER
        return build.conjunction(
            build.unary("!", build.conjunction(_evaluated(constraint, known) for constraint in case))
            for case in cases
        )

    def _set(self, condition: str, parameters: list[str]) -> str:
        names = [*map(_name, (*self._unknowns, *self._parameters)), *self._products.values()]
        variables = ", ".join(name for name in names if name not in parameters)
        constraints = " and ".join(f"({text})" for text in (*self._constraints, condition))
        return f"[{', '.join(parameters)}] -> {{ [{variables}] : {constraints} }}"

    def _unknown(self) -> Poly:
        self._unknowns[atom := Builtin(ty.LONG, f"u{len(self._unknowns)}")] = None
        return Poly.of(atom)

    def _parameter(self, value: Expr) -> Poly:
        if value not in self._named:
            self._parameters[atom := Builtin(ty.LONG, f"p{len(self._parameters)}")] = value
            self._named[value] = Poly.of(atom)
        return self._named[value]

    def _translated(self, poly: Poly, side: _Side) -> Poly:
        """At most one unknown stands in each of the result's terms."""
        atoms, total = {atom: self._atom(atom, side) for atom in poly.atoms}, Poly()
        for monomial, coefficient in poly.terms.items():
            factors = [atoms[atom] for atom in monomial]
            if len(varying := [f for f in factors if f.atoms[0] in self._unknowns]) > 1:
                factors = [f for f in factors if f not in varying] + [self._unknown()]
            term = Poly.of(coefficient)
            for factor in factors:
                term *= factor
            total += term
        return total

    def _value(self, expr: Expr, side: _Side) -> Poly:
        return self._translated(Poly.of(expr), side)

    def _atom(self, atom: Expr, side: _Side) -> Poly:
        if isinstance(atom, Var) and atom.symbol in side.indices:
            return side.indices[atom.symbol]
        fixed = side.is_fixed(atom)
        if fixed and atom in self._named:
            return self._named[atom]
        result = self._parameter(atom) if fixed else self._unknown()
        if self._choices < _MOST_CHOICES and (meaning := self._meaning(atom, result, side)):
            self._choices += 1
            self._constraints.append(meaning)
        return result

    def _meaning(self, atom: Expr, result: Poly, side: _Side) -> str | None:
        """What isl can say of a quotient, a remainder or a choice."""
        match atom:
            case Binary(ty.Int(), "/" | "%" as op, left, Const(value=by)) if 0 < by < 2**31 and _is_exact(
                left
            ):
                whole, other = self._value(left, side), self._unknown()
                quotient, rest = (result, other) if op == "/" else (other, result)
                total, left_over = self._affine(whole), self._affine(rest)
                return (
                    f"{total} = {self._affine(quotient * by + rest)} and {-by} < {left_over} < {by} and "
                    f"(({total} >= 0 and {left_over} >= 0) or ({total} < 0 and {left_over} <= 0))"
                )
            case Choice(ty.Int(), condition, then, otherwise) if _is_exact(then) and _is_exact(otherwise):
                self._choices += 1
                return " or ".join(
                    f"({self._test(condition, truth, side)} and "
                    f"{self._compared(result - self._value(arm, side), '==')})"
                    for arm, truth in ((then, True), (otherwise, False))
                )
        return None

    def _loop(self, loop: Counted, side: _Side, index: Poly) -> None:
        type = loop.index.type
        assert isinstance(type, ty.Int)
        step = build.constant(signed_step(loop.step, type, loop.comparison))
        # A narrow index may wrap around on its way to the bound.
        if step and type == ty.promote(type) and isinstance(loop.bound.type, ty.Int):
            start, bound = self._value(loop.start, side), self._value(loop.bound, side)
            self._ends += [atom for atom in (start - bound).atoms if atom in self._parameters]
            self._require(index, ">=" if step > 0 else "<=", start)
            self._require(
                index, ("<" if step > 0 else ">") if loop.comparison == "!=" else loop.comparison, bound
            )
            if abs(step) > 1:
                self._require(index, "==", start + self._unknown() * step)
        side.indices[loop.index.symbol] = index

    def _test(self, condition: Expr, truth: bool, side: _Side) -> str:
        """Something that is true whenever the condition has that outcome."""
        match condition:
            case Unary(op="!", operand=inner):
                return self._test(inner, not truth, side)
            case Cast(type, inner) if type == ty.BOOL or inner.type == ty.BOOL:
                return self._test(inner, truth, side)
            case Binary(op="&&" | "||" as op, left=left, right=right):
                word = "and" if (op == "&&") == truth else "or"
                return f"({self._test(left, truth, side)} {word} {self._test(right, truth, side)})"
            case Binary(op=op, left=left, right=right) if op in _NEGATED:
                if _is_exact(left) and _is_exact(right):
                    gap = self._value(left, side) - self._value(right, side)
                    return self._compared(gap, op if truth else _NEGATED[op])
            case _ if _is_exact(condition):
                return self._compared(self._value(condition, side), "!=" if truth else "==")
        return "0 = 0"

    def _require(self, left: Poly, op: str, right: Poly) -> None:
        self._constraints.append(self._compared(left - right, op))

    def _compared(self, gap: Poly, op: str) -> str:
        text = self._affine(gap)
        return f"({text} < 0 or {text} > 0)" if op == "!=" else f"{text} {'=' if op == '==' else op} 0"

    def _affine(self, poly: Poly) -> str:
        terms = []
        for monomial, coefficient in poly.terms.items():
            if len(monomial) < 2:
                name = "".join(map(_name, monomial))
            elif any(atom in self._unknowns for atom in monomial):
                name = _name(self._unknown().atoms[0])
            else:
                name = self._products.setdefault(monomial, f"q{len(self._products)}")
            terms.append(f"{coefficient:+}{name}")
        return "0" + "".join(terms)

    def _zero(self, poly: Poly, spills: bool, depth: int) -> str:
        """`rows * size + place` is zero if both are, or if the place `spills` over as many rows."""
        factors = [poly.split(atom)[0] for atom in poly.atoms if atom in self._unknowns]
        sizes = [factor for factor in factors if factor.constant is None]
        sizes = sizes or [Poly.of(n) for n in reversed(self._lengths) if poly.split(n)[0].atoms][:1]
        if not sizes or not depth:
            return self._compared(poly, "==")
        size = min(sizes, key=lambda factor: (max(map(len, factor.terms)), len(factor.terms)))
        size = _scaled_down(size, math.gcd(*size.terms.values()))
        rows, place = _divided(poly, size)
        common = math.gcd(*rows.terms.values())
        rows, size = _scaled_down(rows, common), size * common
        cases = [
            f"{self._zero(rows - n, spills, depth - 1)} and {self._compared(place + size * n, '==')}"
            for n in ((0, 1, -1) if spills else (0,))
        ]
        if spills:
            affine = not any(len(m) > 1 and any(a in self._unknowns for a in m) for m in rows.terms)
            for op, sign in ((">=", 1), ("<=", -1)):
                far = " and ".join(self._compared(place + size * n, op) for n in (2, -2))
                few, many = self._compared(rows + 2, "<="), self._compared(rows - 2, ">=")
                signs = (self._compared(size * sign, ">="), self._compared(size * sign, "<="))
                rest = f" and (({few} and {signs[0]}) or ({many} and {signs[1]}))" if affine else ""
                cases.append(far + rest)
        return "(" + " or ".join(f"({case})" for case in cases) + ")"


def _name(atom: Expr) -> str:
    assert isinstance(atom, Builtin)
    return atom.name


def _is_exact(expr: Expr) -> bool:
    """Whether it has the value of its polynomial. Unsigned arithmetic may wrap around."""
    if not isinstance(expr.type, ty.Int):
        return False
    match expr:
        case Const(value=value):
            return Poly.of(expr).constant == value
        case Cast(operand=operand) if build.uncast(expr) is not expr:
            return _is_exact(operand) and interval(expr) == interval(operand)
        case Unary(op="-", operand=operand):
            return expr.type.signed and _is_exact(operand)
        case Binary(op="+" | "-" | "*" | "<<", left=left, right=right):
            return expr.type.signed and _is_exact(left) and _is_exact(right)
    return True


def _scaled_down(poly: Poly, divisor: int) -> Poly:
    return Poly({monomial: coefficient // divisor for monomial, coefficient in poly.terms.items()})


def _divided(poly: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """The quotient and the remainder."""

    def rank(monomial: Monomial) -> tuple[int, list[str]]:
        return len(monomial), [_name(atom) for atom in monomial]

    leading, quotient, remainder = max(divisor.terms, key=rank), Poly(), Poly()
    while poly.terms:
        monomial = max(poly.terms, key=rank)
        rest, coefficient = list(monomial), poly.terms[monomial]
        for atom in leading:
            if atom in rest:
                rest.remove(atom)
        if len(rest) + len(leading) == len(monomial) and coefficient % divisor.terms[leading] == 0:
            term = Poly({tuple(rest): coefficient // divisor.terms[leading]})
            quotient, poly = quotient + term, poly - term * divisor
        else:
            term = Poly({monomial: coefficient})
            remainder, poly = remainder + term, poly - term
    return quotient, remainder


def _spares_large(cases: list[list[solver.Constraint]], names: list[str]) -> bool:
    """A test that only tiny sizes pass is of no use."""

    def text(constraint: solver.Constraint) -> str:
        terms, op = constraint
        return (
            "0" + "".join(f"{c:+}{name}" for name, c in terms.items()) + (" = 0" if op == "==" else " >= 0")
        )

    spared = [f"not ({' and '.join(map(text, case)) or '0 = 0'})" for case in cases]
    large = [f"{name} >= {_LARGE}" for name in names]
    return not solver.is_empty(f"{{ [{', '.join(names)}] : {' and '.join([*spared, *large])} }}")


def _evaluated(constraint: solver.Constraint, values: dict[str, Expr]) -> Expr:
    terms, op = constraint
    sides: list[Expr] = [build.const(0, ty.LONG)] * 2
    for name, coefficient in terms.items():
        term = build.mul(values[name] if name else 1, abs(coefficient))
        sides[coefficient < 0] = build.add(sides[coefficient < 0], term)
    return build.binary(op, *sides)
