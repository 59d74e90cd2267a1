"""Typed expressions, from pycparser's."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend import literals
from hicupy.frontend.calls import lower_call
from hicupy.frontend.initializers import lower_initializer
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Braced, Syntax, Unparsed
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    Assign,
    Binary,
    CompoundLiteral,
    Const,
    Declare,
    Eval,
    Expr,
    Index,
    Intrinsic,
    Member,
    Opaque,
    Real,
    Step,
    StmtExpr,
    Symbol,
    Var,
)

if TYPE_CHECKING:
    from hicupy.frontend.reader import Reader

UNKNOWN = ty.Foreign("unknown")
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")
_INTEGER_ONLY = ("%", "&", "|", "^", "<<", ">>")


class Expressions:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def lenient(self, node: Syntax, decay: bool = True) -> Expr:
        """Lower an expression of the program. What is not understood matters only in device code."""
        try:
            return self.value(node) if decay else self.lower(node)
        except Refusal as refusal:
            return self.opaque(self.reader.extent(node), refusal.diagnostic.message, refusal.diagnostic.span)

    def opaque(self, extent: range, reason: str, span: Span) -> Opaque:
        items, names = self.reader.tokens.items, self.reader.scope.names
        meanings = (names.get(items[n].value) for n in extent)
        uses = tuple(build.var(symbol, span) for symbol in meanings if isinstance(symbol, Symbol))
        return Opaque(UNKNOWN, uses, reason, span=span)

    def value(self, node: Syntax) -> Expr:
        return build.as_value(self.lower(node))

    def scalar(self, node: Syntax) -> Expr:
        expr = self.value(node)
        if isinstance(expr.type, ty.Record | ty.Void):
            raise unsupported(expr.span, "an operand that is not a number or a pointer")
        return expr

    def lower(self, node: Syntax) -> Expr:
        span = self.reader.span_of(node)
        match node:
            case c_ast.ID():
                return self._name(node.name, span)
            case c_ast.Constant(type="STRING_LITERAL"):
                return literals.string(node.value, self.reader.char, span)
            case c_ast.Constant(type="CHAR_CONST"):
                return literals.character(node.value, self.reader.char, span)
            case c_ast.Constant():
                return literals.number(node.value, span)
            case c_ast.BinaryOp():
                return _binary(node.op, self.scalar(node.left), self.scalar(node.right))
            case c_ast.UnaryOp():
                return self._unary(node, span)
            case c_ast.Assignment():
                target, value = self.lower(node.lvalue), self.value(node.rvalue)
                op = node.op[:-1]
                return Assign(
                    target.type, target, value if op else build.convert(value, target.type), op, span=span
                )
            case c_ast.ArrayRef():
                return _subscript(self.lower(node.name), self.lower(node.subscript))
            case c_ast.StructRef():
                base = _deref(self.value(node.name)) if node.type == "->" else self.lower(node.name)
                return member(base, node.field.name)
            case c_ast.FuncCall():
                return lower_call(self, node, span)
            case c_ast.Cast():
                return _explicit_cast(self.value(node.expr), self.reader.declarators.type_of(node.to_type))
            case c_ast.TernaryOp():
                return self._choice(node, span)
            case c_ast.ExprList():
                result = self.value(node.exprs[0])
                for item in map(self.value, node.exprs[1:]):
                    result = Binary(item.type, ",", result, item, span=span)
                return result
            case c_ast.CompoundLiteral():
                type, value = lower_initializer(self, self.reader.declarators.type_of(node.type), node.init)
                return CompoundLiteral(type, build.temporary("literal", type, const=False), value, span=span)
            case c_ast.GenericSelection():
                return self._generic(node, span)
            case Braced():
                return self._statement_expression(node, span)
            case Unparsed():
                raise unsupported(span, "this GNU syntax")
        raise unsupported(span, "this expression")

    def _name(self, name: str, span: Span) -> Expr:
        match self.reader.scope.names.get(name):
            case Symbol() as symbol:
                return Var(self.reader.type_seen(symbol), symbol, span=span)
            case Const() as value:
                return replace(value, span=span)
        if name in _FUNCTION_NAMES:
            return literals.string([f'"{self.reader.function_name}"'], self.reader.char, span)
        raise Refusal(
            "undeclared", span, f"'{name}' is not declared here", "check its spelling and its scope"
        )

    def _unary(self, node: Syntax, span: Span) -> Expr:
        if node.op in ("sizeof", "_Alignof"):
            named = isinstance(node.expr, c_ast.Typename)
            type = self.reader.declarators.type_of(node.expr) if named else self.lower(node.expr).type
            size = size_expr(type, span)
            return size if node.op == "sizeof" else Const(ty.ULONG, ty.align_of(type), span=span)
        if node.op == "&":
            return build.address(self.lower(node.expr))
        if node.op == "*":
            return _deref(self.value(node.expr))
        if node.op.endswith(("++", "--")):
            target = self.lower(node.expr)
            return Step(target.type, target, node.op[-2:], node.op[0] != "p", span=span)
        operand = self.scalar(node.expr)
        if node.op.startswith("__") or (node.op == "~" and isinstance(operand.type, ty.Complex)):
            if not isinstance(operand.type, ty.Complex):
                raise unsupported(span, f"'{node.op}' of a value that is not complex")
            if node.op == "~":
                return Intrinsic(operand.type, "hicupy::conj", (operand,), span=span)
            part = ty.Field("re" if "real" in node.op else "im", operand.type.part, 0)
            return Member(part.type, operand, part, span=span)
        return (
            build.convert(operand, ty.promote(operand.type))
            if node.op == "+"
            else build.unary(node.op, operand)
        )

    def _choice(self, node: Syntax, span: Span) -> Expr:
        condition, otherwise = self.scalar(node.cond), self.value(node.iffalse)
        if node.iftrue is not None:
            return _choice(condition, self.value(node.iftrue), otherwise)
        once = build.temporary("tested", condition.type)
        result = _choice(build.var(once), build.var(once), otherwise)
        return StmtExpr(result.type, (Declare(once, condition, span=span),), result, span=span)

    def _generic(self, node: Syntax, span: Span) -> Expr:
        type = self.value(node.expr).type
        matching = [
            a for a in node.associations if a.type and self.reader.declarators.type_of(a.type) == type
        ]
        chosen = matching or [a for a in node.associations if not a.type]
        # The IR has no qualifiers, so it cannot tell `const char *` from `char *`.
        if len(chosen) != 1 or (matching and isinstance(type, ty.Pointer)):
            raise unsupported(span, "a _Generic that selects on a pointer type")
        return self.lower(chosen[0].expr)

    def _statement_expression(self, node: Braced, span: Span) -> Expr:
        body = self.reader.nested_block(node.position)
        if body and isinstance(last := body[-1], Eval) and last.expr.type != ty.VOID:
            return StmtExpr(last.expr.type, body[:-1], last.expr, span=span)
        return StmtExpr(ty.VOID, body, None, span=span)


def size_expr(type: ty.Type, span: Span) -> Expr:
    size = build.size_of(type)
    if size is None:
        raise unsupported(span, "the size of this type")
    return replace(size, span=span)


def member(base: Expr, name: str) -> Expr:
    path = ty.member_path(base.type, name)
    if not path:
        raise Refusal(
            "no-member", base.span, f"there is no member '{name}' here", "check the type and the name"
        )
    for field in path:
        base = Member(field.type, base, field, span=base.span)
    return base


def _deref(pointer: Expr) -> Expr:
    if not isinstance(pointer.type, ty.Pointer):
        raise unsupported(pointer.span, "following a value that is not a pointer")
    if isinstance(pointer, Binary) and pointer.op == "+":
        return build.index(pointer.left, pointer.right)
    return build.deref(pointer)


def _subscript(base: Expr, subscript: Expr) -> Index:
    if isinstance(base.type, ty.Int):
        base, subscript = subscript, base
    if not isinstance(base.type, ty.Array | ty.Pointer) or not isinstance(subscript.type, ty.Int):
        raise unsupported(base.span, "a subscript of something that is not an array")
    return build.index(base, build.as_value(subscript))


def _binary(op: str, left: Expr, right: Expr) -> Expr:
    types = (left.type, right.type)
    pointers = [type for type in types if isinstance(type, ty.Pointer)]
    integers = [type for type in types if isinstance(type, ty.Int)]
    if op in _INTEGER_ONLY:
        valid = len(integers) == 2 or any(isinstance(type, ty.Foreign) for type in types)
    elif pointers and op not in ("&&", "||"):
        valid = op not in "*/" and len(pointers) + len(integers) == 2 and (op, len(pointers)) != ("+", 2)
    else:
        valid = True
    if not valid:
        raise unsupported(left.span, f"'{op}' on these operands")
    return build.binary(op, left, right)


def _explicit_cast(operand: Expr, type: ty.Type) -> Expr:
    if isinstance(type, ty.Record) and type != operand.type:
        raise unsupported(operand.span, "a cast to a union")
    if isinstance(operand, Real) and operand.type == ty.LONG_DOUBLE and isinstance(type, ty.Float):
        # This is how <float.h> spells DBL_MAX.
        return Real(type, operand.text[:-1] + "f" * (type == ty.FLOAT), span=operand.span)
    return build.cast(operand, type)


def _choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    types = (then.type, otherwise.type)
    pointers = [
        e.type for e in (then, otherwise) if isinstance(e.type, ty.Pointer) and not isinstance(e, Const)
    ]
    if ty.VOID in types:
        type: ty.Type = ty.VOID
    elif any(isinstance(t, ty.Pointer) for t in types):
        type = pointers[0] if len(set(pointers)) == 1 else ty.VOID_POINTER
    else:
        type = then.type if isinstance(then.type, ty.Record) else ty.common_type(*types)
    then, otherwise = build.convert(then, type), build.convert(otherwise, type)
    return build.choice(condition, then, otherwise)
