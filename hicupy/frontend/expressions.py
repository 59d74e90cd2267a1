"""Typed expressions, from pycparser's."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend import generic, literals, operators
from hicupy.frontend.calls import lower_call
from hicupy.frontend.initializers import lower_initializer
from hicupy.frontend.layout import member_alignment
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Braced, Syntax, Unparsed
from hicupy.frontend.unparsed import own_counters
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.depth import MAX_DEPTH
from hicupy.ir.nodes import (
    Assign,
    Binary,
    CompoundLiteral,
    Const,
    Declare,
    Eval,
    Expr,
    Member,
    Opaque,
    Step,
    StmtExpr,
    Symbol,
    Var,
)

if TYPE_CHECKING:
    from hicupy.frontend.reader import Reader

UNKNOWN = ty.Foreign("a value of unknown type")
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class Expressions:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.depth = 0

    def lenient(self, node: Syntax, decay: bool = True) -> Expr:
        """Lower an expression of the program. What is not understood matters only in device code."""
        try:
            return self.value(node) if decay else self.lower(node)
        except Refusal as refusal:
            return self.refused(self.reader.extent(node), refusal)

    def refused(self, extent: range, refusal: Refusal) -> Opaque:
        found = refusal.diagnostic
        reason = found.message if found.code == "unsupported" else f"this expression, since {found.message}"
        return self.opaque(extent, reason, found.span)

    def opaque(self, extent: range, reason: str, span: Span, lasting: bool = False) -> Opaque:
        """Code that is `lasting`, as a nested function is, may use its variables at any later time."""
        tokens, uses = self.reader.tokens, list[Expr]()
        own = own_counters(tokens, extent) if lasting else ()
        for n in extent:
            name = tokens.items[n].value
            if isinstance(symbol := self.reader.scope.names.get(name), Symbol) and name not in own:
                kept = lasting or tokens.items[n - 1].type == "AND"
                uses.append(build.address(build.var(symbol, span)) if kept else build.var(symbol, span))
        return Opaque(UNKNOWN, tuple(uses), reason, span=span)

    def value(self, node: Syntax) -> Expr:
        return build.as_value(operators.first_of_row(self.lower(node)))

    def scalar(self, node: Syntax) -> Expr:
        expr = self.value(node)
        if isinstance(expr.type, ty.Record | ty.Void):
            raise unsupported(expr.span, "an operand that is not a number or a pointer")
        return expr

    def lower(self, node: Syntax) -> Expr:
        span = self.reader.span_of(node)
        self.depth += 1
        try:
            if self.depth + (len(node.exprs) if isinstance(node, c_ast.ExprList) else 0) > MAX_DEPTH:
                raise unsupported(span, f"operators that nest more than {MAX_DEPTH:,} deep")
            return self._lower(node, span)
        finally:
            self.depth -= 1

    def _lower(self, node: Syntax, span: Span) -> Expr:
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
                return operators.binary(node.op, self.scalar(node.left), self.scalar(node.right))
            case c_ast.UnaryOp():
                return self._unary(node, span)
            case c_ast.Assignment():
                target, value = self.lower(node.lvalue), self.value(node.rvalue)
                op = node.op[:-1]
                return Assign(
                    target.type, target, value if op else build.convert(value, target.type), op, span=span
                )
            case c_ast.ArrayRef():
                return operators.subscript(self.lower(node.name), self.lower(node.subscript))
            case c_ast.StructRef():
                base = operators.deref(self.value(node.name)) if node.type == "->" else self.lower(node.name)
                return operators.member(base, node.field.name)
            case c_ast.FuncCall():
                return lower_call(self, node, span)
            case c_ast.Cast():
                type = self.reader.declarators.type_of(node.to_type)
                return operators.explicit_cast(self.value(node.expr), type)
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
                return generic.select(self, node, span)
            case Braced():
                return self._statement_expression(node, span)
            case Unparsed():
                is_label = self.reader.tokens.items[node.tokens.start].type == "LAND"
                raise unsupported(span, "the address of a label" if is_label else "this GNU syntax")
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
            return self._measure(node, span)
        if node.op == "&":
            return build.address(self.lower(node.expr))
        if node.op == "*":
            return operators.deref(self.value(node.expr))
        if node.op.endswith(("++", "--")):
            target = self.lower(node.expr)
            return Step(target.type, target, node.op[-2:], node.op[0] != "p", span=span)
        operand = self.scalar(node.expr)
        if node.op.startswith("__") or (node.op == "~" and isinstance(operand.type, ty.Complex)):
            return operators.complex_part(node.op, operand, span)
        if node.op != "!" and isinstance(operand.type, ty.Pointer):
            raise unsupported(span, f"'{node.op}' on a pointer")
        if node.op == "+":
            return build.convert(operand, ty.promote(operand.type))
        return build.unary(node.op, operand)

    def _measure(self, node: Syntax, span: Span) -> Expr:
        declarators = self.reader.declarators
        operand = None if isinstance(node.expr, c_ast.Typename) else self.lower(node.expr)
        type = operand.type if operand else declarators.type_of(node.expr)
        if node.op == "sizeof":
            return size_expr(type, span)
        size_expr(type, span)  # an unknown size means an unknown alignment
        align = ty.align_of(type)
        match operand:
            case Var(symbol=symbol):
                align = symbol.aligned or align
            case Member(base=Expr(ty.Record() as record), field=field):
                align = member_alignment(record, field)
            case None:
                align = declarators.typedef_alignment(node.expr) or align
        if align < 0:
            raise unsupported(span, "the alignment of this type")
        return Const(ty.ULONG, align, span=span)

    def _choice(self, node: Syntax, span: Span) -> Expr:
        condition, otherwise = self.scalar(node.cond), self.value(node.iffalse)
        if node.iftrue is not None:
            return operators.choice(condition, self.value(node.iftrue), otherwise)
        once = build.temporary("tested", condition.type)
        result = operators.choice(build.var(once), build.var(once), otherwise)
        return StmtExpr(result.type, (Declare(once, condition, span=span),), result, span=span)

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
