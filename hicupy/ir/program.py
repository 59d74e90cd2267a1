"""Functions, the files that hold them, and the program that those make."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hicupy.diagnostics import Span
from hicupy.ir.decisions import Settings
from hicupy.ir.directives import Shape
from hicupy.ir.nodes import Body, Expr, Node, Symbol


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    """`span` is that of the braced body."""

    symbol: Symbol
    parameters: tuple[Symbol, ...]
    body: Body
    span: Span


@dataclass(eq=False)
class Unit:
    """One translation unit. `key` sets its generated names apart from those of other files."""

    key: str
    functions: dict[Symbol, Function] = field(default_factory=dict)
    # Inline functions of system headers, which are read only if a kernel calls them.
    unread: dict[Symbol, Callable[[], Function]] = field(default_factory=dict)
    # The file-scope variables and functions that it declares.
    declared: set[Symbol] = field(default_factory=set)
    # The variables that it defines, with their initialisers.
    variables: dict[Symbol, Expr | None] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)


class Incomplete(Exception):
    """A kernel depends on files that only the link will bring."""


@dataclass(eq=False)
class Program:
    """The units read so far. `read_more(name)` adds those that mention a name, or all for ''."""

    units: list[Unit]
    read_more: Callable[[str], None]
    complete: bool  # no file will be added by a later link
    is_one_file: bool

    def function(self, symbol: Symbol) -> Function | None:
        """The definition, among the units read so far."""
        for unit in self.units:
            if symbol in unit.unread:
                unit.functions[symbol] = unit.unread.pop(symbol)()
            if symbol in unit.functions:
                return unit.functions[symbol]
        return None

    def search(self, name: str) -> None:
        """Make sure that every unit which mentions `name` has been read."""
        if not self.complete:
            raise Incomplete
        self.read_more(name)

    def functions(self) -> Iterator[Function]:
        for unit in self.units:
            yield from list(unit.functions.values())

    def trees(self) -> list[Node]:
        """The statements of every function, then the initialisers of file-scope variables."""
        statements = [statement for function in self.functions() for statement in function.body]
        return [*statements, *(value for unit in self.units for value in unit.variables.values() if value)]
