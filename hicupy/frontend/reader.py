"""The state of reading one file, and its declarations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pycparser import c_ast

from hicupy.diagnostics import Refusal, Report, Span
from hicupy.frontend.declarators import Declarators
from hicupy.frontend.expressions import Expressions
from hicupy.frontend.initializers import lower_initializer
from hicupy.frontend.lexer import Tokens
from hicupy.frontend.parser import ParseError, Parser, Syntax
from hicupy.frontend.scope import Scope, Typedef, predefined
from hicupy.frontend.unparsed import declared_names
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.directives import Spelt
from hicupy.ir.nodes import Body, Const, Declare, Eval, Expr, Opaque, Stmt, Symbol
from hicupy.ir.program import Unit

_CLEANUP = re.compile(r"\b(?:__)?cleanup(?:__)?\b")


class Reader:
    def __init__(self, tokens: Tokens, unit: Unit, externals: dict[str, Symbol], report: Report) -> None:
        self.tokens, self.unit, self.externals, self.report = tokens, unit, externals, report
        self.scope = self.file_scope = predefined()
        self.parser = Parser(tokens, lambda name: isinstance(self.scope.names.get(name), Typedef))
        self.declarators = Declarators(self)
        self.expressions = Expressions(self)
        self.char = ty.PLAIN_UCHAR if "#define __CHAR_UNSIGNED__ " in tokens.text else ty.CHAR
        self.short_enums = False
        self.layout_flag = ""  # one that gives structs a layout which the device does not follow
        self.function_name = ""
        self.directive_texts: dict[int, str] = {}
        self.shape_count = 0
        self.nested_block: Callable[[int], Body] = lambda position: ()
        # Files share an external symbol, but each has its own copy of the types.
        self._types: dict[Symbol, ty.Type] = {}

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def span_of(self, node: Syntax) -> Span:
        return self.tokens.spans[node.coord.line if node.coord else self.extent(node).start]

    def extent(self, node: Syntax) -> range:
        return self.parser.extent(node)

    def spelling(self, node: Syntax) -> str:
        extent = self.extent(node)
        return self.tokens.spelling(extent.start, extent.stop)

    def type_seen(self, symbol: Symbol) -> ty.Type:
        return self._types.get(symbol, symbol.type)

    def spelt(self, first: int, stop: int, lvalue: bool = False) -> Spelt:
        """Parse exactly these tokens as one expression."""
        span, text = self.tokens.spans[first], self.tokens.spelling(first, stop)
        try:
            node = self.parser.exactly(first, stop)
        except ParseError:
            problem = f"'{text}' is not a C expression" if text else "an expression is missing"
            raise Refusal("syntax", span, problem, "write a C expression here") from None
        return Spelt(
            self.expressions.lower(node) if lvalue else self.expressions.value(node), text, span=span
        )

    def implicit(self, name: str) -> Symbol:
        """Old C calls functions that it has not declared."""
        type = library.SIGNATURES.get(name, ty.Signature(ty.INT, None))
        return self.externals.setdefault(name, Symbol(name, type, "external"))

    def declare(self, nodes: list[Syntax], extent: range) -> list[Stmt]:
        """Bring one declaration's names into scope; returns what it does when it runs."""
        nodes = [node for node in nodes if isinstance(node, c_ast.Decl | c_ast.Typedef)]
        span = self.tokens.span(extent.start, extent.stop)
        effects: list[Stmt] = []
        for node, attributes in zip(
            nodes, self.declarators.attributes(nodes, extent) if nodes else (), strict=True
        ):
            if isinstance(node.type, c_ast.Struct | c_ast.Union) and node.type.name and not node.type.decls:
                # `struct s;` hides the `struct s` of an outer scope.
                fresh = ty.Record(node.type.name, isinstance(node.type, c_ast.Union))
                self.scope.tags.maps[0].setdefault(node.type.name, fresh)
            type = self.declarators.attributed(self.declarators.type_of(node), attributes)
            if node.name is None:
                continue
            aligned = self.declarators.alignment(attributes, node) or self.declarators.typedef_alignment(node)
            if isinstance(node, c_ast.Typedef):
                if isinstance(type, ty.Record) and not type.tag:
                    type.tag = node.name
                type = self.fix_lengths(type, f"(*({node.name} *)0)", node.name, span, effects)
                self.scope.names[node.name] = Typedef(type, self.declarators.qualifiers(node), aligned)
                continue
            symbol = self.bind(node, self.fix_lengths(type, node.name, node.name, span, effects))
            symbol.aligned = max(aligned, 0)
            value = self._initial_value(symbol, node.init) if node.init else None
            if symbol.storage == "static" or (
                symbol.const and not symbol.volatile and isinstance(value, Const)
            ):
                symbol.value = value
            if not symbol.is_global:
                effects.append(Declare(symbol, None if symbol.storage == "static" else value, span=span))
                if _CLEANUP.search(attributes):
                    kept = (build.address(build.var(symbol, span)),)
                    effects.append(
                        Eval(Opaque(ty.VOID, kept, "the attribute 'cleanup'", span=span), span=span)
                    )
            elif not isinstance(type, ty.Signature) and (value or "extern" not in node.storage):
                self.unit.variables[symbol] = value or self.unit.variables.get(symbol)
        return effects

    def declare_unparsed(self, extent: range) -> None:
        """The names of a declaration that is not understood must still hide those further out."""
        tokens = self.tokens
        is_typedef = any(tokens.items[n].type == "TYPEDEF" for n in extent[:3])
        for n in declared_names(tokens, extent):
            name = tokens.items[n].value
            type = ty.Foreign(f"'{name}', whose declaration uses a compiler's extension")
            if is_typedef:
                self.scope.names[name] = Typedef(type)
            elif not self.scope.is_file:
                self.scope.names[name] = Symbol(name, type, "local", tokens.spans[n])

    def bind(self, node: Syntax, type: ty.Type) -> Symbol:
        name, span = node.name, self.tokens.spans[max(0, self.declarators.name_position(node))]
        if self.scope.is_file or "extern" in node.storage or isinstance(type, ty.Signature):
            symbol = self._linked(node, type, span)
        else:
            symbol = Symbol(name, type, "static" if "static" in node.storage else "local", span)
        qualifiers = self.declarators.qualifiers(node)
        symbol.const, symbol.volatile = "const" in qualifiers, "volatile" in qualifiers
        symbol.restrict, symbol.register = "restrict" in qualifiers, "register" in node.storage
        self.scope.names[name] = symbol
        return symbol

    def _linked(self, node: Syntax, type: ty.Type, span: Span) -> Symbol:
        symbol = self.file_scope.names.get(node.name)
        if not isinstance(symbol, Symbol):
            symbol = Symbol(node.name, type, "file" if "static" in node.storage else "external", span)
            symbol = self.externals.setdefault(node.name, symbol) if symbol.storage == "external" else symbol
        symbol.system |= self.tokens.system[max(0, self.declarators.name_position(node))]
        self.retype(symbol, type)
        self.unit.declared.update([symbol] if self.scope.is_file else [])
        return symbol

    def retype(self, symbol: Symbol, type: ty.Type) -> None:
        """A later declaration may complete a type, but never makes it less complete."""
        if symbol.is_global and (symbol not in self._types or not _is_partial(type)):
            self._types[symbol] = type
        if _is_partial(symbol.type) or not symbol.is_global:
            symbol.type = type

    def _initial_value(self, symbol: Symbol, node: Syntax) -> Expr:
        extent = self.extent(node)
        try:
            if symbol.type == ty.Foreign("__auto_type"):
                symbol.type = self.expressions.value(node).type
            type, value = lower_initializer(self.expressions, self.type_seen(symbol), node)
            if isinstance(type, ty.Array):
                self.retype(symbol, type)
        except Refusal as refusal:
            value = self.expressions.refused(extent, refusal)
        whole = self.tokens.span(extent.start, extent.stop)
        return replace(value, span=value.span._replace(start=whole.start, end=whole.end))

    def fix_lengths(self, type: ty.Type, text: str, name: str, span: Span, effects: list[Stmt]) -> ty.Type:
        """A variable length is evaluated once, at the declaration: give each its own variable."""
        if isinstance(type, ty.Pointer):
            return replace(type, target=self.fix_lengths(type.target, f"{text}[0]", name, span, effects))
        if not isinstance(type, ty.Array):
            return type
        length = type.length
        if isinstance(length, Expr):
            fixed = build.temporary(f"{name}_length{text.count('[')}", ty.LONG)
            fixed.host_text = f"HICUPY_LENGTH({text})"
            effects.append(Declare(fixed, build.convert(length, ty.LONG), span=span))
            length = build.var(fixed, span)
        return ty.Array(self.fix_lengths(type.element, f"{text}[0]", name, span, effects), length)


def _is_partial(type: ty.Type) -> bool:
    if isinstance(type, ty.Signature):
        return type.parameters is None
    return ty.size_of(type) is None
