"""Statements and functions as lines of CUDA C++, with `#line` back to the user's source."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from hicupy.analysis.origins import addressed_in
from hicupy.backends.cxx_expressions import Expressions
from hicupy.backends.names import Names, c_string
from hicupy.diagnostics import NOWHERE, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Block,
    Body,
    Case,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Node,
    Return,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Target,
)
from hicupy.ir.traverse import children, contains, walk
from hicupy.passes.static_data import is_link_time_constant

_INDENT = "    "
_DEEPEST_INDENT = 40


@frozen
class _Enclosing:
    """Where `break` and `continue` lead."""

    exit: Target | None = None
    next: Target | None = None


def _jumps_out_of_loops(body: Body) -> set[Target]:
    """The targets of jumps, other than the next iteration of the loop that is nearest to each."""
    found: set[Target] = set()
    pending: list[tuple[Node, Target | None]] = [(node, None) for node in body if contains(node, Jump)]
    while pending:
        node, nearest = pending.pop()
        if isinstance(node, Jump) and node.target is not nearest:
            found.add(node.target)
        pending += [(child, node.next if isinstance(node, Loop) else nearest) for child in children(node)]
    return found


class FunctionPrinter:
    BARRIER = "__syncthreads();"
    nothing = "{}"  # what a function returns if the user gave no value

    def __init__(self, kernel: Kernel, expressions: Expressions) -> None:
        self.kernel, self.expressions = kernel, expressions
        self.names, self.types = expressions.names, expressions.types
        self.labels = Names()
        self.lines: list[str] = []
        self.depth = 0
        self.enclosing = _Enclosing()
        self.addressed: set[Symbol | None] = set()
        self.place, self.line = NOWHERE, 0
        self.plain_return = "return;"
        self.far_jumps: set[Target] = set()
        expressions.statements = self._inline

    def parameter(self, symbol: Symbol) -> str:
        self.types.require(symbol.type)
        name = "__restrict__ " * (symbol in self.kernel.restricted) + self.names.declare(symbol, symbol.name)
        return self.types.declaration(symbol.type, name, symbol in self.kernel.read_only)

    def function(
        self, heading: str, body: Body, span: Span, has_result: bool = False, first: Sequence[str] = ()
    ) -> str:
        # C may return no value if the caller uses none. In C++ that is undefined.
        self.plain_return = f"return {self.nothing};" if has_result else "return;"
        if has_result and not (body and isinstance(body[-1], Return)):
            body = (*body, Return(None))
        self.far_jumps = _jumps_out_of_loops(body)
        self.addressed = addressed_in(walk(body))
        self._mark(span)
        self._emit(heading)
        self._emit("{")
        for line in first:
            self._emit(_INDENT + line)
        self._body(body)
        self._emit("}")
        self.names.used |= self.labels.used
        return "\n".join(self.lines)

    def _emit(self, text: str) -> None:
        self.lines.append(_INDENT * min(self.depth, _DEEPEST_INDENT) + text)
        self.line += 1 + text.count("\n")

    def _mark(self, span: Span) -> None:
        """Lines that one directive expands to share its mark."""
        if not span.file or span[:2] == self.place[:2]:
            return
        if span.file != self.place.file:
            self.lines.append(f"#line {span.line} {c_string(os.fsencode(span.file))}")
        elif span.line != self.line:
            self.lines.append(f"#line {span.line}")
        self.place, self.line = span, span.line

    def _body(self, body: Body) -> None:
        self.depth += 1
        with self.names.scope():
            for statement in body:
                self._statement(statement)
        self.depth -= 1

    def _braced(self, heading: str, body: Body) -> None:
        if len(body) == 1 and isinstance(body[0], Eval | Jump | Return) and heading:
            self._emit(heading)
            self._body(body)
        else:
            self._emit(f"{heading} {{".lstrip())
            self._body(body)
            self._emit("}")

    def _land(self, target: Target | None) -> None:
        if target in self.labels:
            self._emit(f"{self.labels[target]}:;")

    def _label(self, target: Target) -> str:
        return self.labels[target] if target in self.labels else self.labels.declare(target, target.name)

    def _statement(self, node: Stmt) -> None:
        if not isinstance(node, Block):
            self._mark(node.span)
        text = self.expressions.text
        match node:
            case Eval() | Declare():
                self._emit(self._simple(node) + ";")
            case Barrier():
                self._emit(self.BARRIER)
            case Block(body, exit):
                self._braced("", body)
                self._land(exit)
            case If():
                self._if(node)
            case Loop():
                self._loop(node)
            case Switch(selector, body, exit):
                outer, self.enclosing = self.enclosing, _Enclosing(exit, self.enclosing.next)
                self._braced(f"switch ({text(selector)})", body)
                self.enclosing = outer
                self._land(exit)
            case Case(low) if low:
                self._emit(f"case {text(low)}:;")
            case Case():
                self._emit("default:;")
            case Label(target):
                self._emit(f"{self._label(target)}:;")
            case Jump(target):
                plain = {self.enclosing.exit: "break;", self.enclosing.next: "continue;"}
                self._emit(plain.get(target) or f"goto {self._label(target)};")
            case Return(value):
                self._emit(f"return {self.expressions.converted(value)};" if value else self.plain_return)
            case _:
                raise AssertionError(f"{type(node).__name__} has no C++ spelling")

    def _simple(self, node: Eval | Declare) -> str:
        return self.expressions.text(node.expr) if isinstance(node, Eval) else self.declaration(node)

    def _qualifier(self, symbol: Symbol, value: Expr | None) -> str:
        if not isinstance(symbol.type, ty.Int | ty.Float | ty.Pointer):
            return ""
        if symbol.const and value and symbol not in self.addressed and symbol.storage == "local":
            return "const "
        return "volatile " * symbol.volatile

    def declaration(self, node: Declare) -> str:
        symbol = node.symbol
        self.types.require(symbol.type)
        static = symbol.storage == "static" and is_link_time_constant(symbol.value)
        value = symbol.value if static else node.value
        qualifier, name = self._qualifier(symbol, value), self.names.declare(symbol, symbol.name)
        if isinstance(symbol.type, ty.Pointer):
            declared = self.types.declaration(symbol.type, qualifier + name)
        else:
            declared = qualifier + self.types.declaration(symbol.type, name)
        storage = "__shared__ " if symbol.storage == "shared" else "static " * static
        aligned = f"__align__({symbol.aligned}) " if symbol.aligned > ty.align_of(symbol.type) else ""
        zero = " = {}" if static and not value else ""
        return storage + aligned + declared + (f" = {self.expressions.converted(value)}" if value else zero)

    def _if(self, node: If) -> None:
        """A chain of `else if` stays flat."""
        if not node.otherwise:
            self._braced(f"if ({self.expressions.text(node.condition)})", node.then)
            return
        opening = "if"
        rest: Body = (node,)
        while len(rest) == 1 and isinstance(test := rest[0], If):
            self._mark(test.span)
            self._emit(f"{opening} ({self.expressions.text(test.condition)}) {{")
            self._body(test.then)
            opening, rest = "} else if", test.otherwise
        if rest:
            self._emit("} else {")
            self._body(rest)
        self._emit("}")

    def _loop(self, node: Loop) -> None:
        if len(node.init) > 1 or not all(isinstance(statement, Eval | Declare) for statement in node.init):
            self._braced("", (*node.init, replace(node, init=())))
            return
        with self.names.scope():
            init = "".join(
                self._simple(statement) for statement in node.init if isinstance(statement, Eval | Declare)
            )
            condition, step = (
                self.expressions.text(part) if part else "" for part in (node.condition, node.step)
            )
            heading = (
                f"for ({init}; {condition}; {step})"
                if init or step or not condition
                else f"while ({condition})"
            )
            if node.unroll:
                self._emit(f"#pragma {node.unroll}")
            outer, self.enclosing = self.enclosing, _Enclosing(node.exit, node.next)
            # From within an inner loop, only a goto reaches this one's next iteration.
            body = (Block(node.body, node.next),) if node.next in self.far_jumps else node.body
            self._braced(heading if node.test_first else "do", body)
            self.enclosing = outer
            if not node.test_first:
                self._emit(f"while ({condition});")
        self._land(node.exit)

    def _inline(self, node: StmtExpr) -> str:
        outer, self.lines = self.lines, []
        self._body(
            node.body
            + ((Eval(node.result),) if node.result else (Eval(build.cast(build.const(0), ty.VOID)),))
        )
        inner, self.lines = self.lines, outer
        return "({\n" + "\n".join(inner) + "\n" + _INDENT * min(self.depth, _DEEPEST_INDENT) + "})"
