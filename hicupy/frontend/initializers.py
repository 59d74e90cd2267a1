"""Initialisers, with designators and elided braces resolved into positions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Span
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Syntax
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Aggregate, Expr, String

if TYPE_CHECKING:
    from hicupy.frontend.expressions import Expressions

_LONGEST_RANGE = 65536


@dataclass
class _Object:
    """An array or record being filled; `position` is the next part to get a value."""

    type: ty.Array | ty.Record
    parts: dict[int, _Object | Expr] = field(default_factory=dict)
    position: int = 0

    def part_type(self) -> ty.Type | None:
        if isinstance(self.type, ty.Array):
            full = isinstance(self.type.length, int) and self.position >= self.type.length
            return None if full else self.type.element
        fields = self.type.fields or ()
        while (
            self.position < len(fields)
            and fields[self.position].anonymous
            and fields[self.position].bits is not None
        ):
            self.position += 1
        return fields[self.position].type if self.position < len(fields) else None

    def put(self, value: _Object | Expr) -> None:
        if isinstance(self.type, ty.Record) and self.type.union:
            self.parts.clear()
        self.parts[self.position] = value

    def advance(self) -> None:
        union = isinstance(self.type, ty.Record) and self.type.union
        self.position = _LONGEST_RANGE if union else self.position + 1

    def enter(self, span: Span) -> _Object:
        inner, type = self.parts.get(self.position), self.part_type()
        if not isinstance(type, ty.Array | ty.Record) or isinstance(inner, Expr):
            raise unsupported(span, "this initialiser")
        inner = inner or _Object(type)
        inner.position = 0
        self.put(inner)
        return inner

    def freeze(self, span: Span) -> Aggregate:
        positions = tuple(sorted(self.parts))
        values = [part if isinstance(part := self.parts[n], Expr) else part.freeze(span) for n in positions]
        type = self.type
        if isinstance(type, ty.Array) and type.length is None:
            type = ty.Array(type.element, positions[-1] + 1 if positions else 0)
        return Aggregate(type, positions, tuple(values), span=span)


def lower_initializer(expressions: Expressions, type: ty.Type, node: Syntax) -> tuple[ty.Type, Expr]:
    """Returns the type too, since an initialiser completes `a[]`."""
    value = _whole(expressions, type, node)
    value = value if isinstance(value, Expr) else value.freeze(expressions.reader.span_of(node))
    return value.type, value


def _whole(expressions: Expressions, type: ty.Type, node: Syntax) -> _Object | Expr:
    if not isinstance(node, c_ast.InitList):
        return _single(type, expressions.lower(node), expressions.reader.span_of(node), required=True)
    if not isinstance(type, ty.Array | ty.Record):
        return _whole(expressions, type, node.exprs[0]) if node.exprs else build.convert(build.const(0), type)
    if len(node.exprs) == 1 and _is_text(type) and getattr(node.exprs[0], "type", "") == "STRING_LITERAL":
        return _whole(expressions, type, node.exprs[0])
    path = [_Object(type)]
    for item in node.exprs:
        if isinstance(item, c_ast.NamedInitializer):
            path = _designate(expressions, path[:1], item.name, item.expr)
        else:
            _place(expressions, path, item)
    return path[0]


def _is_text(type: ty.Type) -> bool:
    return isinstance(type, ty.Array) and isinstance(type.element, ty.Int)


def _single(type: ty.Type, value: Expr, span: Span, required: bool) -> _Object | Expr:
    if isinstance(value, String) and isinstance(type, ty.Array) and _is_text(type):
        data = [*value.units, 0][: type.length if isinstance(type.length, int) else None]
        return _Object(
            type, {n: build.convert(build.const(unit), type.element) for n, unit in enumerate(data)}
        )
    if required and isinstance(type, ty.Array):
        raise unsupported(span, "this initialiser")
    return build.convert(build.as_value(value), type)


def _place(expressions: Expressions, path: list[_Object], node: Syntax) -> None:
    span = expressions.reader.span_of(node)
    while (type := path[-1].part_type()) is None:
        if len(path) == 1:
            return  # the host compiler has warned of the excess
        path.pop()
        path[-1].advance()
    if isinstance(node, c_ast.InitList):
        path[-1].put(_whole(expressions, type, node))
    else:
        value = expressions.lower(node)
        while isinstance(type, ty.Array | ty.Record) and value.type != type:
            if isinstance(value, String) and _is_text(type):
                break
            path.append(path[-1].enter(span))
            type = path[-1].part_type()
        if type is None:
            raise unsupported(span, "an initialiser for an empty type")
        path[-1].put(_single(type, value, span, required=False))
    path[-1].advance()


def _designate(
    expressions: Expressions, path: list[_Object], designators: list[Syntax], node: Syntax
) -> list[_Object]:
    first, *rest = designators
    span = expressions.reader.span_of(first)
    if isinstance(first, c_ast.ArrayDesignator):
        low, high = (build.constant(expressions.value(bound)) for bound in first.expr)
        if low is None or high is None or high - low > _LONGEST_RANGE:
            raise unsupported(span, "this designator")
        positions = range(low, high + 1)
    else:
        fields = ty.member_path(path[-1].type, first.name)
        if not fields:
            raise unsupported(span, "this designator")
        for depth, member in enumerate(fields):
            path = [*path, path[-1].enter(span)] if depth else path
            assert isinstance(record := path[-1].type, ty.Record)
            path[-1].position = (record.fields or ()).index(member)
        positions = range(path[-1].position, path[-1].position + 1)
    reached = path
    for position in positions:
        path[-1].position = position
        if rest:
            reached = _designate(expressions, [*path, path[-1].enter(span)], rest, node)
        else:
            reached = list(path)
            _place(expressions, reached, node)
    return reached
