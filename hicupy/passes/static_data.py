"""Static data whose initialiser holds addresses, which differ on the device."""

from dataclasses import replace
from functools import cached_property

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    CompoundLiteral,
    Declare,
    Expr,
    Node,
    Opaque,
    Return,
    Step,
    String,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.passes.context import Context


def is_link_time_constant(value: Expr | None) -> bool:
    """Whether CUDA takes the value as the initialiser of a static variable."""
    return not any(
        isinstance(node, Var | CompoundLiteral | Opaque) or isinstance(node.type, ty.Complex | ty.Foreign)
        for node in find(value, Expr)
    )


def localise_static(node: Node) -> Node:
    """If a static local cannot be set up before the launch, each thread makes its own."""
    if isinstance(node, Declare) and node.symbol.storage == "static":
        return node if is_link_time_constant(node.symbol.value) else replace(node, value=node.symbol.value)
    return node


class StringTables:
    """File-scope pointers to string literals. No directive can name a literal, so the device gets its own."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._readers: dict[Symbol, Function | None] = {}

    def reader_of(self, symbol: Symbol) -> Function | None:
        """A function that returns the address of the device's table, if the host's never changes."""
        if symbol.is_global and symbol not in self._readers:
            self._readers[symbol] = self._reader(symbol) if ty.holds_pointers(symbol.type) else None
        return self._readers.get(symbol)

    def _reader(self, symbol: Symbol) -> Function | None:
        program = self.context.program
        value = next(filter(None, (unit.variables.get(symbol) for unit in program.units)), None)
        if not contains(value, String) or not is_link_time_constant(value):
            return None
        private = symbol.storage == "file" or program.is_one_file
        if symbol in self.context.host.transfers or not (
            symbol.const or (private and symbol not in self._changed)
        ):
            return None
        span = symbol.span
        table = Symbol(symbol.name, symbol.type, "static", span, const=True, value=value)
        reader = Symbol(f"{symbol.name}_address", ty.Signature(ty.Pointer(symbol.type), ()), "file", span)
        body = (Declare(table, span=span), Return(build.address(build.var(table)), span=span))
        return Function(reader, (), body, span)

    @cached_property
    def _changed(self) -> set[Symbol | None]:
        """The variables that anything in the program may write."""
        trees = self.context.program.trees()
        trees += [node.symbol.value for node in find(trees, Declare) if node.symbol.value]
        changed: set[Symbol | None] = set()
        for node in walk(trees):
            match node:
                case Assign(target=lvalue) | Step(target=lvalue) | AddressOf(operand=lvalue):
                    changed.add(build.root(lvalue))
                case Opaque():
                    changed.update(symbols(node))
        return changed
