"""A rule as it was written. Its expressions stay syntax, since they get their types from each match."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pycparser import c_ast

from hicupy.diagnostics import Span
from hicupy.frontend.parser import Syntax
from hicupy.frontend.reader import Reader
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Body, Cast, Eval, Expr, If, Loop, Node, Stmt
from hicupy.ir.traverse import children

Often = Literal["once", "at most once", "repeatedly", "never"]


@frozen
class Written(Expr):
    """An expression of a rule, without types."""

    syntax: Syntax = field(metadata={"child": False})


@frozen
class Metavariable:
    """A `local` is a variable that the pattern declares. Without a `type`, any will do."""

    name: str
    kind: Literal["expr", "stmt", "stmts", "local"]
    type: ty.Type | None
    span: Span

    @property
    def is_code(self) -> bool:
        return self.kind in ("stmt", "stmts")


@frozen
class Use:
    """A name in a rule, and how often the code there is evaluated."""

    name: str
    span: Span
    often: Often


@frozen
class Side:
    """A pattern or a replacement. `brace` is the position of its first token."""

    tree: Written | Body
    brace: int
    span: Span
    uses: tuple[Use, ...]
    calls: dict[str, Span]


@dataclass(frozen=True, eq=False)
class Rule:
    """`text` has all its tokens, and `summary` only the two sides."""

    name: str
    span: Span
    metavariables: dict[str, Metavariable]
    conditions: tuple[Syntax, ...]
    pattern: Side
    replacement: Side
    text: str
    summary: str
    reader: Reader

    @property
    def place(self) -> str:
        return f"{self.span.file}:{self.span.line}"

    def code_named(self, statement: Stmt) -> Metavariable | None:
        """What a statement such as `A;` stands for."""
        if isinstance(statement, Eval) and isinstance(name := syntax_of(statement.expr), c_ast.ID):
            found = self.metavariables.get(name.name)
            return found if found and found.is_code else None
        return None


def syntax_of(expr: Expr | None) -> Syntax:
    while isinstance(expr, Cast):
        expr = expr.operand
    return expr.syntax if isinstance(expr, Written) else None


def arguments_of(call: Syntax) -> list[Syntax]:
    return list(call.args.exprs) if call.args else []


def _seldom(often: Often) -> Often:
    return "at most once" if often == "once" else often


def parts_of(node: Syntax, often: Often = "once") -> Iterator[tuple[Syntax, Often]]:
    """An expression and all those in it, but for the names of functions, members and types."""
    yield node, often
    inner: list[tuple[Syntax, Often]] = []
    match node:
        case c_ast.BinaryOp():
            inner = [(node.left, often), (node.right, _seldom(often) if node.op in ("&&", "||") else often)]
        case c_ast.TernaryOp():
            inner = [(node.cond, often), (node.iftrue, _seldom(often)), (node.iffalse, _seldom(often))]
        case c_ast.UnaryOp(op="sizeof" | "_Alignof"):
            inner = [] if isinstance(node.expr, c_ast.Typename) else [(node.expr, "never")]
        case c_ast.UnaryOp() | c_ast.Cast():
            inner = [(node.expr, often)]
        case c_ast.StructRef():
            inner = [(node.name, often)]
        case c_ast.FuncCall():
            inner = [(argument, often) for argument in arguments_of(node)]
        case c_ast.Assignment() | c_ast.ArrayRef() | c_ast.ExprList():
            inner = [(child, often) for child in node]
    for child, times in inner:
        yield from parts_of(child, times)


def expressions_in(node: Node, often: Often = "once") -> Iterator[tuple[Syntax, Often]]:
    """The `parts_of` every expression in a statement."""
    if isinstance(node, Written):
        yield from parts_of(node.syntax, often)
    for child in children(node):
        if isinstance(node, Loop) and not any(child is first for first in node.init):
            yield from expressions_in(child, "repeatedly")
        else:
            is_branch = isinstance(node, If) and child is not node.condition
            yield from expressions_in(child, _seldom(often) if is_branch else often)
