"""Recognise the many spellings of `x = x op term`."""

from __future__ import annotations

from collections.abc import Mapping

from hicupy.analysis.origins import Origins
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier
from hicupy.ir.forms import MIRRORED, bare, conjuncts, unbraced
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Intrinsic,
    Node,
    Real,
    Return,
    Step,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import children, substitute, walk

_ATOMICS = {atomics.name_of(op): op for op in ("+", "-", "*", "&", "|", "^", "min", "max")}
_LIBRARY = {"fmin": "fmin", "fminf": "fmin", "fmax": "fmax", "fmaxf": "fmax"}
_MOST_STATEMENTS = 12


@frozen
class Term:
    """`op` is a clause's operator, `fmin`, `fmax`, or `raise` for setting a flag that is 0 to 1.

    `value` has the type in which C applies it. With `takes_nan`, a failed comparison picks the value.
    """

    op: str
    value: Expr
    takes_nan: bool = False


@frozen
class Form:
    """`if (condition) location = location op value`, for each term in turn."""

    location: Expr
    terms: tuple[Term, ...]
    condition: Expr | None = None


class Forms:
    def __init__(self, origins: Origins, functions: Mapping[Symbol, Function]) -> None:
        self.origins, self.functions = origins, functions

    def is_pure(self, *parts: Expr) -> bool:
        effects = self.origins.effects(parts)
        return not effects.writes and not effects.impure

    def is_repeatable(self, expr: Expr) -> bool:
        """Whether once is as good as twice. It may stop the kernel, as a call through a pointer may."""
        return not self.origins.effects(expr).writes and self._at_most_stops(expr, set())

    def _at_most_stops(self, node: Node, entered: set[Symbol]) -> bool:
        if not self.origins.effects(node).impure:
            return True
        if isinstance(node, Intrinsic) and self.origins.own_effects(node).impure:
            return node.name == "hicupy::fault"
        parts = list(children(node))
        if isinstance(node, Call) and node.callee not in entered:
            entered.add(node.callee)
            parts += self.functions[node.callee].body
        return not isinstance(node, Barrier) and all(self._at_most_stops(part, entered) for part in parts)

    def of_expression(self, expr: Expr) -> Form | None:
        """Its value must not be used."""
        match expr:
            case Step(target=target, op=op):
                return self._applied(target, op[0], build.const(1))
            case Assign(target=target, value=Const(ty.Int(), 0 | 1 as flag), op=""):
                return Form(target, (Term("||" if flag else "&&", build.const(flag)),))
            case Assign(target=target, value=value, op="") if self.is_pure(target):
                terms = self._terms(value, target, frozenset())
                return Form(target, tuple(terms)) if terms else None
            case Assign(target=target, value=value, op=op) if op:
                return self._applied(target, op, value)
            case Intrinsic(name=name, arguments=(address, operand)) if name in _ATOMICS:
                return self._applied(build.deref(address), _ATOMICS[name], operand)
        return None

    def of_test(self, test: If) -> Form | None:
        """`if (e > x) x = e;`, `if (x) x = 0;` or `if (!x) x = 1;`, perhaps with more conditions."""
        match unbraced(test.then):
            case (Eval(Assign(target=x, value=value, op="")),) if not test.otherwise:
                parts = conjuncts(test.condition)
                for n, part in enumerate(parts):
                    terms = self._picked(part, value, x, x, frozenset()) or _flagged(part, x, value)
                    if terms and self.is_repeatable(part) and self.is_pure(x, *parts[n + 1 :]):
                        rest = parts[:n] + parts[n + 1 :]
                        return Form(x, tuple(terms), build.conjunction(rest) if rest else None)
        return None

    def _applied(self, x: Expr, op: str, operand: Expr) -> Form | None:
        if not ty.is_arithmetic(x.type):
            return None
        term = _term(op, build.convert(operand, ty.common_type(x.type, operand.type)))
        return Form(x, (term,)) if term else None

    def _terms(self, value: Expr, x: Expr, entered: frozenset[Symbol]) -> list[Term] | None:
        """What `x = value` applies to `x`; nothing at all if the value is `x`."""
        value = _unconverted(value, x.type)
        if value == x:
            return []
        match value:
            case Binary(op=op, left=left, right=right) if mentions(left, x) != mentions(right, x):
                inner, other = (left, right) if mentions(left, x) else (right, left)
                if op in ("-", "/") and inner is right:
                    return None
                # `x && f()` would call `f` or not by the partial result.
                if op in ("&&", "||") and inner is left and not self.is_pure(other):
                    return None
                return _joined(self._terms(inner, x, entered), _term(op, other), inner is left)
            case Intrinsic(name=name, arguments=(left, right)) if name in _LIBRARY:
                inner, other = (left, right) if mentions(left, x) else (right, left)
                terms = None if mentions(other, x) else self._terms(inner, x, entered)
                return None if terms is None else [*terms, Term(_LIBRARY[name], other)]
            case Intrinsic(name="fma" | "fmaf", arguments=(a, b, addend)):
                return self._terms(build.binary("+", build.binary("*", a, b), addend), x, entered)
            case Choice(condition=condition, then=then, otherwise=otherwise) if self.is_repeatable(value):
                return self._picked(condition, then, otherwise, x, entered)
            case Call(callee=callee, arguments=arguments) if callee not in entered and self.is_pure(value):
                function = self.functions[callee]
                if result := _as_expression(function.body):
                    given = dict(zip(function.parameters, arguments, strict=True))
                    return self._terms(substitute(result, given), x, entered | {callee})
        return None

    def _picked(
        self, test: Expr, then: Expr, otherwise: Expr, x: Expr, entered: frozenset[Symbol]
    ) -> list[Term] | None:
        """`test ? then : otherwise`, where the test compares the two."""
        test = bare(test)
        if not isinstance(test, Binary) or test.op[0] not in "<>" or test.op not in MIRRORED:
            return None
        left, right, arms = bare(test.left), bare(test.right), (then, otherwise)
        # A constant has been converted already, in one way for the test and in another for the variable.
        kept = [{bare(arm), _unconverted(arm, x.type), build.convert(arm, test.left.type)} for arm in arms]
        if left in kept[0] and right in kept[1]:
            op = "min" if test.op[0] == "<" else "max"
        elif right in kept[0] and left in kept[1]:
            op = "max" if test.op[0] == "<" else "min"
        else:
            return None
        inner, other = (test.left, test.right) if mentions(left, x) else (test.right, test.left)
        terms = None if mentions(other, x) else self._terms(inner, x, entered)
        takes_nan = isinstance(other.type, ty.Float) and not mentions(otherwise, x)
        return None if terms is None else [*terms, Term(op, other, takes_nan)]


def mentions(expr: Expr, x: Expr) -> bool:
    return any(type(node) is type(x) and node == x for node in walk(expr))


def _unconverted(value: Expr, type: ty.Type) -> Expr:
    """Strip the conversions that lose no more than storing the value in this type does."""
    while isinstance(value, Cast) and (
        value.type == type
        or (
            ty.is_arithmetic(value.type)
            and (isinstance(type, ty.Int) or not isinstance(value.type, ty.Int))
            and (ty.size_of(value.type) or 0) >= min(ty.size_of(t) or 0 for t in (type, value.operand.type))
        )
    ):
        value = value.operand
    return value


def _flagged(test: Expr, x: Expr, value: Expr) -> list[Term] | None:
    match bare(test), value:
        case Unary(op="!", operand=tested) | Binary(op="==", left=tested, right=Const(value=0)), Const(
            value=1
        ):
            return [Term("raise", build.const(1))] if bare(tested) == x else None
        case tested, Const(value=0) if tested == x:
            return [Term("&&", build.const(0))]
    return None


def _term(op: str, value: Expr) -> Term | None:
    if op == "-":
        return Term("+", build.unary("-", value))
    if op == "/" and not isinstance(value.type, ty.Int):
        return Term("*", build.binary("/", Real(ty.FLOAT, "1.0f"), value))
    return Term(op, value) if op in ("+", "*", "&", "|", "^", "&&", "||", "min", "max") else None


def _joined(inner: list[Term] | None, outer: Term | None, inner_first: bool) -> list[Term] | None:
    """`(x + a) + b` as `x + (a + b)`."""
    if inner is None or outer is None or len(inner) > 1:
        return None
    if not inner or inner[0].op != outer.op:
        return [*inner, outer]
    sides = (inner[0].value, outer.value) if inner_first else (outer.value, inner[0].value)
    return [Term(outer.op, build.binary(outer.op, *sides))]


def _as_expression(body: Body, budget: int = _MOST_STATEMENTS) -> Expr | None:
    """The value that a short function without loops or effects returns."""
    if not body or not budget:
        return None
    rest = body[1:]
    match body[0]:
        case Return(value):
            return value
        case Block(inner, None):
            return _as_expression(inner + rest, budget - 1)
        case If(condition, then, otherwise):
            arms = [_as_expression(arm + rest, budget // 2) for arm in (then, otherwise)]
            return Choice(arms[0].type, condition, arms[0], arms[1]) if arms[0] and arms[1] else None
        case Declare(value=None):
            return _as_expression(rest, budget - 1)
        case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")):
            result = _as_expression(rest, budget - 1)
            return result and substitute(result, {symbol: value})
    return None
