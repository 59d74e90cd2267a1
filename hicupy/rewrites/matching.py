"""Find where the program has the form of a pattern. Types and conditions are looked at afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace

from pycparser import c_ast

from hicupy.diagnostics import Refusal
from hicupy.frontend.parser import Syntax
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.directives import SHARED, Partition, Shape
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import (
    AddressOf,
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
    Index,
    Intrinsic,
    Jump,
    Loop,
    Member,
    Node,
    Real,
    Step,
    Stmt,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.sequential import as_loop
from hicupy.ir.traverse import find, rewrite
from hicupy.rewrites.rule import Rule, arguments_of, parts_of, syntax_of


@frozen
class Header:
    """A loop that was matched, and the index that its header sets."""

    loop: Loop | Partition
    index: Symbol
    declares: bool


@frozen
class Match:
    """`leaves` pairs each whole expression of the pattern with the program's."""

    values: dict[str, Expr] = field(default_factory=dict)
    code: dict[str, Body] = field(default_factory=dict)
    leaves: tuple[tuple[Syntax, Expr], ...] = ()
    callees: tuple[Symbol, ...] = ()
    headers: tuple[Header, ...] = ()


def bare(expr: Expr) -> Expr:
    """Without the conversions that C has added."""
    while isinstance(expr, Cast) and expr.implicit:
        expr = expr.operand
    if isinstance(expr, AddressOf) and expr.decayed and isinstance(expr.operand, Index):
        return expr.operand.base
    return expr


def number(expr: Expr) -> float | None:
    """The value of a constant, however it is spelt. A `float` counts only if its digits are exact."""
    match expr:
        case Const(value=value):
            return value
        case Real(type, text) if text[0] in "0123456789." and isinstance(type, ty.Float):
            digits = text.lower().removesuffix("f")
            try:
                real = float.fromhex(digits) if digits.startswith("0x") else float(digits)
            except OverflowError:
                return None
            return real if type == ty.DOUBLE or _fits_float(real) else None
        case Unary(ty.Float(), "-", operand) if inner := number(operand):  # -0.0 is not 0
            return -inner
        case Cast(ty.Float() as type, operand) if (inner := number(operand)) is not None:
            return inner if _fits_float(inner) or (type == ty.DOUBLE and float(inner) == inner) else None
    return None


def _fits_float(value: float) -> bool:
    if not (value == 0 or 1e-37 < abs(value) < 1e38):
        return False
    whole = abs(value.as_integer_ratio()[0])
    return not whole or whole // (whole & -whole) < 1 << 24


def canonical(expr: Expr) -> Expr:
    """Equal for expressions that differ only in how their constants are spelt."""

    def respelt(node: Node) -> Node:
        if isinstance(node, Expr) and isinstance(node.type, ty.Float) and (value := number(node)) is not None:
            return Real(node.type, repr(float(value))) if value >= 0 else node
        return node

    return rewrite(expr, respelt)


def renamed(body: Body, names: dict[Symbol, Symbol]) -> Body:
    def rename(node: Node) -> Node:
        if isinstance(node, Var | Declare) and node.symbol in names:
            return replace(node, symbol=names[node.symbol])
        return node

    return rewrite(body, rename) if names else body


def _inside(body: Body) -> Body:
    while len(body) == 1 and isinstance(body[0], Block) and not body[0].exit:
        body = body[0].body
    return body


def start_of(loop: Loop) -> tuple[Var, Expr, bool] | None:
    """The index of a `for`, its first value, and whether the loop declares it."""
    match loop.init:
        case (Declare(symbol, Expr() as start),):
            return build.var(symbol, loop.span), start, True
        case (Eval(Assign(_, Var() as index, start, "")),):
            return index, start, False
    return None


class Matcher:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._constants: dict[int, Expr | None] = {}

    def expression(self, pattern: Syntax, expr: Expr | None, match: Match | None) -> Match | None:
        if match is None or pattern is None or expr is None:
            return match if pattern is None and expr is None else None
        found = self._part(pattern, expr, match)
        return found and replace(found, leaves=(*found.leaves, (pattern, expr)))

    def _parts(self, patterns: Sequence[Syntax], exprs: Sequence[Expr], match: Match) -> Match | None:
        found = match if len(patterns) == len(exprs) else None
        for pattern, expr in zip(patterns, exprs, strict=False):
            found = found and self._part(pattern, expr, found)
        return found

    def _constant(self, pattern: Syntax) -> Expr | None:
        """The meaning of a part that has no metavariable and no call."""
        if id(pattern) not in self._constants:
            names, self._constants[id(pattern)] = self.rule.metavariables, None
            parts = [part for part, _ in parts_of(pattern)]
            if not any(
                isinstance(p, c_ast.FuncCall) or (isinstance(p, c_ast.ID) and p.name in names) for p in parts
            ):
                try:
                    self._constants[id(pattern)] = self.rule.reader.expressions.value(pattern)
                except Refusal:
                    return None
        return self._constants[id(pattern)]

    def _bind(self, name: str, expr: Expr, match: Match) -> Match | None:
        """The value is the operand as C converts it, unless the pattern uses it in several types."""
        known = match.values.get(name, expr)
        if known is not expr and known != expr:
            if canonical(expr := bare(expr)) != canonical(bare(known)):
                return None
        return replace(match, values=match.values | {name: expr})

    def _part(self, pattern: Syntax, converted: Expr, match: Match) -> Match | None:
        expr = bare(converted)
        if isinstance(pattern, c_ast.ID) and pattern.name in self.rule.metavariables:
            return self._bind(pattern.name, converted, match)
        if constant := self._constant(pattern):
            is_equal = number(constant) is not None and number(constant) == number(expr)
            return match if is_equal or bare(constant) == expr else None
        match pattern, expr:
            case c_ast.BinaryOp(), Binary(_, op, left, right) if op == pattern.op:
                return self._parts([pattern.left, pattern.right], [left, right], match)
            case c_ast.ExprList(), Binary(_, ",", left, right):
                return self._parts(pattern.exprs, [left, right], match)
            case c_ast.UnaryOp(), Unary(_, op, operand) if op == pattern.op:
                return self._part(pattern.expr, operand, match)
            case c_ast.UnaryOp(), Step(_, operand, op, prefix) if "p" * (not prefix) + op == pattern.op:
                return self._part(pattern.expr, operand, match)
            case c_ast.UnaryOp(op="&"), AddressOf(_, operand):
                return self._part(pattern.expr, operand, match)
            case c_ast.UnaryOp(op="*"), Index(_, operand, Const(value=0)):
                return self._part(pattern.expr, operand, match)
            case c_ast.Assignment(), Assign(_, target, value, op) if op + "=" == pattern.op:
                return self._parts([pattern.lvalue, pattern.rvalue], [target, value], match)
            case c_ast.ArrayRef(), Index(_, base, index):
                return self._parts([pattern.name, pattern.subscript], [base, index], match)
            case c_ast.StructRef(), Member(_, base, member) if member.name == pattern.field.name:
                if pattern.type == ".":
                    return self._part(pattern.name, base, match)
                if isinstance(base, Index) and build.constant(base.index) == 0:
                    return self._part(pattern.name, base.base, match)
            case c_ast.TernaryOp(), Choice(_, test, then, otherwise):
                written = [pattern.cond, pattern.iftrue, pattern.iffalse]
                return self._parts(written, [test, then, otherwise], match)
            case c_ast.Cast(), Cast(_, operand):
                return self._part(pattern.expr, operand, match)
            case c_ast.FuncCall(), Call(_, callee, arguments) if callee.name == pattern.name.name:
                called = replace(match, callees=(*match.callees, callee))
                return self._parts(arguments_of(pattern), arguments, called)
            case c_ast.FuncCall(), Intrinsic(_, name, arguments) if pattern.name.name in library.CLASSIFIERS:
                if name == library.device_name(pattern.name.name):
                    return self._parts(arguments_of(pattern), arguments, match)
        return None

    def _effect(self, pattern: Syntax, expr: Expr | None, match: Match | None) -> Match | None:
        """Where the value is not used, `i++`, `++i` and `i += 1` are the same."""
        if isinstance(expr, Step):
            expr = Assign(expr.type, expr.target, build.const(1), expr.op[0], span=expr.span)
        if isinstance(pattern, c_ast.UnaryOp) and pattern.op.endswith(("++", "--")):
            if isinstance(expr, Assign) and expr.op == pattern.op[-1] and build.constant(expr.value) == 1:
                return self.expression(pattern.expr, expr.target, match)
            return None
        return self.expression(pattern, expr, match)

    def run(self, patterns: Body, body: Body, first: int, match: Match) -> Iterator[tuple[Match, int]]:
        """Each way in which the statements from `first` on match, and where it stops."""
        if not patterns:
            yield match, first
        elif named := self.rule.code_named(patterns[0]):
            stops = range(first, len(body) + 1)
            for stop in stops[1:2] if named.kind == "stmt" else stops:
                if found := _with_code(named.name, body[first:stop], match):
                    yield from self.run(patterns[1:], body, stop, found)
        elif first < len(body):
            for found in self._statement(patterns[0], body[first], match):
                yield from self.run(patterns[1:], body, first + 1, found)

    def _body(
        self, patterns: Body, body: Body, match: Match | None, next: Target | None = None
    ) -> Iterator[Match]:
        """A metavariable that is a whole body takes all of it. A `continue` then leads to its end."""
        patterns, inner = _inside(patterns), _inside(body)
        if match is None:
            return
        if len(patterns) != 1 or not (named := self.rule.code_named(patterns[0])):
            yield from (found for found, stop in self.run(patterns, inner, 0, match) if stop == len(inner))
            return
        if any(jump.target is next for jump in find(inner, Jump)):
            end = Target("iteration_end")
            inner = rewrite(
                inner, lambda node: Jump(end, span=node.span) if node == Jump(next or end) else node
            )
            inner = (Block(inner, end, span=body[0].span),)
        elif any(isinstance(statement, (Declare, Shape, *SHARED)) for statement in inner):
            inner = (Block(inner, span=body[0].span),)
        yield from filter(None, [_with_code(named.name, inner, match)])

    def _statement(self, pattern: Stmt, node: Stmt, match: Match) -> Iterator[Match]:
        match pattern, node:
            case Eval(written), Eval(expr):
                yield from filter(None, [self._effect(syntax_of(written), expr, match)])
            case Declare(own, written), Declare(symbol, value) if symbol.storage == "local":
                found = self._bind(own.name, build.var(symbol, node.span), match)
                yield from filter(None, [self.expression(syntax_of(written), value, found)])
            case Block(patterns), Block(body, None):
                yield from self._body(patterns, body, match)
            case If(written, then, otherwise), If(condition, first, second) if bool(otherwise) == bool(
                second
            ):
                for found in self._body(then, first, self.expression(syntax_of(written), condition, match)):
                    yield from self._body(otherwise, second, found)
            case Loop() as loop, (Loop() | Partition()) as original:
                yield from self._loop(loop, original, match)

    def _loop(self, pattern: Loop, original: Loop | Partition, match: Match) -> Iterator[Match]:
        loop = as_loop(original) if isinstance(original, Partition) else original
        name, written = _index_of(pattern)
        if pattern.test_first != loop.test_first:
            return
        if name in self.rule.metavariables and (start := start_of(loop)):
            index, value, declares = start
            known = match.values.get(name)
            if isinstance(pattern.init[0], Declare) and not declares:
                return
            # Loops that declare their indices have one header, whatever they call them.
            if isinstance(known, Var) and declares and known.type == index.type:
                if any(header.index is known.symbol and header.declares for header in match.headers):
                    (same,) = renamed((original,), {index.symbol: known.symbol})
                    assert isinstance(same, Loop | Partition)
                    original, index = same, known
                    loop = as_loop(same) if isinstance(same, Partition) else same
            match = replace(match, headers=(*match.headers, Header(original, index.symbol, declares)))
            starts = [self.expression(written, value, self._bind(name, index, match))]
        elif isinstance(original, Loop):
            starts = [*self._body(pattern.init, loop.init, match)]
        else:
            return
        for found in starts:
            found = self.expression(syntax_of(pattern.condition), loop.condition, found)
            found = self._effect(syntax_of(pattern.step), loop.step, found)
            yield from self._body(pattern.body, loop.body, found, loop.next)


def _index_of(pattern: Loop) -> tuple[str, Syntax]:
    """The name that a pattern's `for` starts by setting, and the value."""
    match pattern.init:
        case (Declare(symbol, Expr() as start),):
            return symbol.name, syntax_of(start)
        case (Eval(first),) if isinstance(written := syntax_of(first), c_ast.Assignment):
            if written.op == "=" and isinstance(written.lvalue, c_ast.ID):
                return written.lvalue.name, written.rvalue
    return "", None


def _with_code(name: str, code: Body, match: Match) -> Match | None:
    return replace(match, code=match.code | {name: code}) if match.code.get(name, code) == code else None
