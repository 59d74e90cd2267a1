"""Send each access to memory that threads or iterations share through a hook."""

from __future__ import annotations

from dataclasses import replace
from math import gcd

from hicupy.checks.destinations import Destinations
from hicupy.checks.reads import partial_copies, peeks, way_to
from hicupy.checks.sites import ANYWHERE, FIRST_LOCAL, Site, Tables, Use, entered, hook, passing
from hicupy.diagnostics import Span
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.forms import bare
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Choice,
    Expr,
    Index,
    Intrinsic,
    Member,
    Node,
    Step,
    Var,
)
from hicupy.ir.traverse import map_children, map_each, symbols

_WIDEST_GRAIN = 16
# How the library uses its pointer arguments. The last argument of these is a size, and not of the others.
_RANGES = {
    "memcpy": (Use.WRITE, Use.READ),
    "hicupy::memmove": (Use.WRITE, Use.READ),
    "hicupy::memcmp": (Use.READ, Use.READ),
    "memset": (Use.WRITE,),
}
_WRITES_RESULTS = {name + suffix for name in ("frexp", "modf", "remquo", "sincos") for suffix in ("", "f")}


def watch_accesses(kernel: Kernel, tables: Tables, destinations: Destinations) -> Kernel:
    watcher = _Watcher(kernel, tables, destinations)
    kernel = kernel.map_bodies(lambda body: map_each(body, watcher.visit))
    start = hook("hicupy_check_thread", kernel.span, len(tables.tiles), len(tables.locals), watcher.grain)
    return replace(kernel, body=(start, *kernel.body))


def _tile_site(lvalue: Expr) -> tuple[bool, int | None]:
    """Whether it may be in a tile, and the site of the hook that finds it there."""
    pointer = whole.base if isinstance(whole := build.holder(lvalue), Index) else None
    # A launch whose arguments overlap goes past the tile.
    match pointer.otherwise if isinstance(pointer, Choice) else pointer:
        case Intrinsic(name="hicupy::check::element", arguments=(_, site, *_)):
            return True, build.constant(site)
        case Intrinsic(name="hicupy::in_tile"):
            return True, None
    return False, None


class _Watcher:
    def __init__(self, kernel: Kernel, tables: Tables, destinations: Destinations) -> None:
        self.tables, self.destinations, self.origins = tables, destinations, destinations.origins
        self.peeks, self.span = peeks(kernel), kernel.span
        self.wanted = partial_copies(kernel)
        self.operators: dict[int, str] = {}
        written = self.origins.effects(kernel.body).writes
        self.fixed = {c.symbol for c in kernel.captures if self.origins.place_of(c.symbol) not in written}
        self.grain = _WIDEST_GRAIN  # divides the size of every access to a part of an element

    def visit(self, node: Node) -> Node:
        if node.span.file and not isinstance(node, Expr):
            self.span = node.span
        match node:
            case AddressOf(operand=operand):
                return replace(node, operand=self._inside(operand))
            case Assign(target=target, value=value, op=op):
                use = Use.UPDATE if op else Use.FLAG if symbols(value).keys() <= self.fixed else Use.WRITE
                if not op and isinstance(inner := bare(value), Binary) and bare(inner.left) == target:
                    op = self.operators[id(bare(inner.left))] = inner.op
                return replace(node, value=self._value(value), target=self._access(target, use, op))
            case Step(target=target):
                return replace(node, target=self._access(target, Use.UPDATE, "+"))
            case Var() | Index() | Member():
                use = Use.PEEK if id(node) in self.peeks else Use.READ
                return self._access(node, use, self.operators.get(id(node), ""))
            case Intrinsic():
                return self._library(node)
        return map_children(node, self.visit)

    def _value(self, expr: Expr) -> Expr:
        result = self.visit(expr)
        assert isinstance(result, Expr)
        return result

    def _inside(self, lvalue: Expr) -> Expr:
        """Watch only what it takes to find the lvalue."""
        if isinstance(lvalue, Member):
            return replace(lvalue, base=self._inside(lvalue.base))
        if isinstance(lvalue, Index):
            base = (self._inside if isinstance(lvalue.base.type, ty.Array) else self._value)(lvalue.base)
            return replace(lvalue, base=base, index=self._value(lvalue.index))
        return lvalue if isinstance(lvalue, Var) else self._value(lvalue)

    def _described(self, lvalue: Expr, use: Use, operator: str = "") -> tuple[int, Use, int] | None:
        in_tile, known = _tile_site(lvalue)
        where = self.destinations.of(lvalue)
        if where is None and not in_tile:
            return None
        span: Span = lvalue.span if lvalue.span.file else self.span
        site = Site(span, self.destinations.name_of(lvalue)) if known is None else self.tables.sites[known]
        use = Use.REDUCE if not in_tile and self.destinations.is_reduced(lvalue) else use
        number = entered(self.tables.sites, site._replace(operator=operator))
        return number, use, ANYWHERE if where is None else where

    def _access(self, lvalue: Expr, use: Use, operator: str = "") -> Expr:
        found, size = self._inside(lvalue), ty.size_of(lvalue.type)
        told = size and not isinstance(lvalue.type, ty.Array) and self._described(lvalue, use, operator)
        if not size or not told:
            return found
        if isinstance(found, Member) and (field := found.field).bits is not None:
            self.grain, size = 1, -(-(field.first_bit + field.bits) // 8)
            whole = passing("part", build.address(found.base), *told, field.offset, size)
            return replace(found, base=build.deref(whole))
        if fields := self.wanted.get(id(lvalue)):
            pointer = build.address(found)
            for field in sorted(fields, key=lambda field: field.offset):
                if size := ty.size_of(field.type):
                    self.grain, pointer = (
                        gcd(self.grain, size),
                        passing("part", pointer, *told, field.offset, size),
                    )
            return build.deref(pointer)
        is_element = not any(isinstance(part, Member) for part in way_to(lvalue))
        self.grain = self.grain if is_element and told[2] > FIRST_LOCAL else gcd(self.grain, size)
        return build.deref(passing("access", build.address(found), *told))

    def _library(self, call: Intrinsic) -> Expr:
        arguments = list(map(self._value, call.arguments))
        if atomics.is_atomic(call) and not call.name.startswith(atomics.MERGE):
            arguments[0] = build.address(self._access(build.deref(call.arguments[0]), Use.ATOMIC))
        elif call.name in _WRITES_RESULTS:
            for n, pointer in enumerate(call.arguments):
                if isinstance(pointer.type, ty.Pointer):
                    arguments[n] = build.address(self._access(build.deref(pointer), Use.WRITE))
        elif call.name in _RANGES and not self.origins.effects(call.arguments[-1]).writes:
            for n, use in enumerate(_RANGES[call.name]):
                if told := self._described(build.deref(build.unwrap(call.arguments[n])), use):
                    self.grain = gcd(self.grain, build.constant(call.arguments[-1]) or _WIDEST_GRAIN)
                    arguments[n] = passing("range", arguments[n], *told, call.arguments[-1])
        return replace(call, arguments=tuple(arguments))
