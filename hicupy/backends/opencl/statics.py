"""Homes for static variables and strings. OpenCL C 1.2 has only constant memory for them."""

from __future__ import annotations

from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Body,
    Cast,
    Const,
    Declare,
    Expr,
    If,
    Index,
    Intrinsic,
    Node,
    Stmt,
    StmtExpr,
    String,
    Symbol,
    Var,
)
from hicupy.ir.traverse import contains
from hicupy.passes.static_data import is_link_time_constant

BYTES = ty.Pointer(ty.CHAR)


def _stores_pointers(node: Node) -> bool:
    match node:
        case Assign(type, target):
            return ty.holds_pointers(type) and isinstance(build.holder(target), Index)
        case Intrinsic(name="memcpy" | "hicupy::memmove", arguments=(target, *_)):
            return ty.holds_pointers(getattr(build.unwrap(target).type, "target", ty.VOID))
    return False


class _Buffer:
    def __init__(self, name: str) -> None:
        self.start, self.bytes = Symbol(name, BYTES, "parameter"), 0

    def room_for(self, type: ty.Type) -> Expr:
        offset = ty.round_up(self.bytes, max(ty.align_of(type), 16))
        self.bytes = offset + (ty.size_of(type) or 1)
        return build.deref(Cast(ty.Pointer(type), build.binary("+", build.var(self.start), offset)))


class Statics:
    """The user's never change, and become constant tables. Ours are counters, which go in a buffer.

    A table that takes code to set up is `kept` in global memory, which the first launch fills. So are
    all tables and strings of a kernel that stores pointers, since another kernel may follow those.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.keeps_all = any(map(_stores_pointers, kernel.nodes()))
        self.counters, self.kept = _Buffer("counters"), _Buffer("kept")
        self.tables: list[Declare] = []
        self._lasting: set[Symbol] = set()
        self._places: dict[Symbol | String, Expr] = {}
        self._filling: list[Stmt] = []

    def expose(self, node: Node) -> Node:
        """Puts their values where the other steps will see them."""
        match node:
            case Declare(Symbol(storage="static") as symbol) if is_link_time_constant(symbol.value):
                self._lasting.add(symbol)
                return replace(node, value=symbol.value)
        return node

    def take(self, node: Node) -> Node | Body:
        match node:
            case String(type) if self.keeps_all or ty.element_of(type) != ty.CHAR:
                if node not in self._places:
                    units = tuple(build.cast(Const(ty.LONG, n), ty.element_of(type)) for n in node.units)
                    value = Aggregate(type, tuple(range(len(units))), units)
                    self._places[node] = self._table(Declare(Symbol("text", type), value))
                return self._places[node]
            case Declare(symbol) if symbol in self._lasting:
                if symbol not in self._places:
                    self._places[symbol] = self._home(node)
                return ()
        return node

    def _home(self, node: Declare) -> Expr:
        if node.symbol.generated:
            return self.counters.room_for(node.symbol.type)
        if node.value and contains(node.value, (AddressOf, StmtExpr)):
            self._filling.append(
                build.assign(place := self.kept.room_for(node.symbol.type), node.value, node.span)
            )
            return place
        return self._table(node)

    def _table(self, node: Declare) -> Expr:
        self.tables.append(node)
        if not self.keeps_all:
            return build.var(node.symbol)
        self._filling.append(
            build.copy(place := self.kept.room_for(node.symbol.type), build.var(node.symbol), node.span)
        )
        return place

    def redirect(self, node: Node) -> Node:
        return self._places.get(node.symbol, node) if isinstance(node, Var) else node

    def entry(self) -> tuple[list[Symbol], Body]:
        """The parameters for what is kept, and the code that fills it. All threads store the same bytes."""
        if not self.kept.bytes:
            return [], ()
        buffer, offset, is_empty = (
            Symbol(f"kept_{role}", type, "parameter")
            for role, type in (("buffer", BYTES), ("offset", ty.LONG), ("is_empty", ty.LONG))
        )
        start = Declare(self.kept.start, build.binary("+", build.var(buffer), build.var(offset)))
        return [buffer, offset, is_empty], (start, If(build.var(is_empty), tuple(self._filling)))
