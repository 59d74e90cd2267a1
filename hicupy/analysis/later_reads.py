"""Whether the host program may read the value that a kernel leaves in a variable."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hicupy.analysis.flow import Path, Point, search
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Body, Symbol
from hicupy.ir.program import Function
from hicupy.ir.traverse import find

if TYPE_CHECKING:
    from hicupy.analysis.host import Host


class Liveness:
    """One question about one variable, followed through calls and returns if it outlives them."""

    def __init__(self, host: Host, symbol: Symbol, path: Path, scratch: bool) -> None:
        self.host, self.symbol, self.path, self.scratch = host, symbol, path, scratch
        self.lasting = symbol.is_global or symbol.storage == "static"
        self.summaries: dict[Function, tuple[Span | None, bool]] = {}
        self.filling: dict[Function, bool | None] = {}
        self.left: set[Function] = set()

    def after(self, function: Function, start: Point) -> Span | None:
        read, returns = self._explore(function, start)
        if read or not returns or not self.lasting or function in self.left:
            return read
        self.left.add(function)
        program = self.host.program
        for caller in program.functions():
            for point in self.host.flow(caller).points:
                if (
                    point.event == "call"
                    and point.symbol is function.symbol
                    and (read := self.after(caller, point.next[0]))
                ):
                    return read
        if function.symbol.name == "main":
            return self._from_elsewhere(external=False)
        outside = function.symbol.storage == "external" and not program.is_one_file
        return self._from_elsewhere(True) if outside or function.symbol in self.host.callbacks else None

    def _from_elsewhere(self, external: bool) -> Span | None:
        """Code that is out of sight may call any function that it can name or has a pointer to."""
        for function in self.host.program.functions():
            symbol = function.symbol
            visible = external and symbol.storage == "external" and symbol.name != "main"
            if (visible or symbol in self.host.callbacks) and (read := self._summary(function)[0]):
                return read
        return None

    def _summary(self, function: Function) -> tuple[Span | None, bool]:
        if function not in self.summaries:
            self.summaries[function] = (None, True)
            self.summaries[function] = self._explore(function, self.host.flow(function).entry)
        return self.summaries[function]

    def _callee(self, call: Point) -> Function | None:
        units = self.host.program.units
        return next((u.functions[call.symbol] for u in units if call.symbol in u.functions), None)

    def _may_fill(self, point: Point, within: Body) -> bool | None:
        """Whether it, or a callee's first use, writes the variable or takes its address. None for no use."""
        if point.symbol is self.symbol and point.path[: len(self.path)] == self.path[: len(point.path)]:
            pointed = (build.holder(node.operand) for node in find(within, AddressOf))
            return point.event != "read" or any(node is point.node for node in pointed)
        if point.event != "call" or not self.lasting or not (callee := self._callee(point)):
            return None
        if callee not in self.filling:
            self.filling[callee] = None
            uses = (self._may_fill(each, callee.body) for each in self.host.flow(callee).points)
            self.filling[callee] = next((use for use in uses if use is not None), None)
        return self.filling[callee]

    def _filling_loops(self, points: list[Point]) -> set[int]:
        """The partitioned loops whose first use of an array or a struct may fill it."""
        firsts: dict[int, bool | None] = {}
        for point in points if isinstance(self.symbol.type, ty.Array | ty.Record) else []:
            if point.loop and firsts.get(id(point.loop)) is None:
                firsts[id(point.loop)] = self._may_fill(point, (point.loop,))
        return {loop for loop, fills in firsts.items() if fills}

    def _call(self, point: Point) -> tuple[Span | None, bool]:
        if point.event != "call" or not self.lasting:
            return None, True
        if callee := self._callee(point):
            return self._summary(callee)
        return self._from_elsewhere(external=bool(point.symbol and not point.symbol.system)), True

    def _explore(self, function: Function, start: Point) -> tuple[Span | None, bool]:
        """The first read from here on, and whether the value can last until the function returns."""
        flow, returns = self.host.flow(function), False
        in_loops = [point for point in flow.points if point.loop] if self.scratch else []
        filling = self._filling_loops(in_loops)
        fills: dict[Point, list[Symbol]] = {}
        if isinstance(self.symbol.type, ty.Array):
            rewriting = filling
            # What the host stores does not replace the values in a device copy.
            fills = self.host.fills(function) if self.host.is_only_on_host(self.symbol) else {}
        else:
            rewriting = {id(p.loop) for p in in_loops if p.symbol is self.symbol and p.event != "read"}

        def ends(point: Point) -> bool:
            replaced = point.sets(self.symbol, self.path) or self.symbol in fills.get(point, ())
            return replaced or not self._call(point)[1]

        for point in search([start], ends):
            if point.node and point.reads(self.symbol, self.path) and id(point.loop) not in rewriting:
                return point.node.span, True
            if id(point.loop) not in filling and (read := self._call(point)[0]):
                return read, True
            returns |= point is flow.exit
        return None, returns
