"""Which device copy, or which watched local, an access is meant for, and what the user calls it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from hicupy.analysis.origins import Origins, Places
from hicupy.checks.sites import ANYWHERE, FIRST_LOCAL, SOME_COPY
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Expr, Symbol
from hicupy.ir.paths import spell
from hicupy.ir.traverse import symbols


class Destinations:
    def __init__(self, kernel: Kernel, reduced: Collection[Symbol], locals: Sequence[Symbol]) -> None:
        self.kernel, self.origins = kernel, Origins(kernel)
        place_of = self.origins.place_of
        self.captures = {place_of(c.symbol): c for c in kernel.captures if c.kind != "value"}
        self.reduced: Places = frozenset(map(place_of, reduced))
        self.locals = {frozenset([symbol]): FIRST_LOCAL - number for number, symbol in enumerate(locals)}

    def of(self, lvalue: Expr) -> int | None:
        """None for what no other thread or iteration can use."""
        places, memory = self.origins.places(lvalue), self.origins.global_memory
        if places.isdisjoint(memory):
            return self.locals.get(places)
        if not places <= memory:
            return ANYWHERE
        capture = self.captures.get(next(iter(places))) if len(places) == 1 else None
        return SOME_COPY if capture is None or capture.argument is None else capture.argument

    def is_reduced(self, lvalue: Expr) -> bool:
        return not self.reduced.isdisjoint(self.origins.places(lvalue))

    def name_of(self, lvalue: Expr) -> str:
        """Empty if only the compiler's own variables lead to it."""
        named = [s for s in symbols(lvalue) if isinstance(s.type, ty.Array) or ty.holds_pointers(s.type)]
        symbol = build.root(lvalue) or next(iter(named), None)
        if symbol in self.kernel.paths:
            return spell(self.kernel.paths[symbol])
        return symbol.name if symbol and not symbol.generated else ""
