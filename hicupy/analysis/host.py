"""What the host program does with a variable, before and after a kernel."""

from __future__ import annotations

from functools import cached_property

from hicupy.analysis.calls import address_taken
from hicupy.analysis.flow import Flow, Path, Point, search
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Region, Section, Transfer
from hicupy.ir.fold import fold, refold
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    Const,
    Declare,
    Expr,
    Index,
    IndirectCall,
    Label,
    Member,
    Node,
    Opaque,
    Return,
    Step,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.program import Function, Program
from hicupy.ir.traverse import contains, find, rewrite, substitute, symbols, walk

_MOST_DEFINITIONS = 4


class Host:
    """Facts about the units that have been read. Make a new one after reading more."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.unit_count = len(program.units)
        self._flows: dict[Function, Flow] = {}
        self.transfers: dict[Symbol, list[Transfer]] = {}
        self.addressed: set[Symbol] = set()
        # Variables whose address is kept somewhere, not only lent to a call.
        self.escaped: set[Symbol] = set()
        trees: list[Node] = [statement for function in program.functions() for statement in function.body]
        trees += [value for unit in program.units for value in unit.variables.values() if value]
        lent: set[int] = set()
        for node in walk(trees, skip=lambda node: isinstance(node, Region)):
            if isinstance(node, Transfer) and (symbol := _first_symbol(node.section.variable.expr)):
                self.transfers.setdefault(symbol, []).append(node)
            elif isinstance(node, Call | IndirectCall):
                lent.update(id(build.unwrap(argument)) for argument in node.arguments)
            elif isinstance(node, AddressOf) and (symbol := build.root(node.operand)):
                self.addressed.add(symbol)
                self.escaped.update([] if id(node) in lent else [symbol])
            elif isinstance(node, Opaque):
                self.addressed.update(symbols(node))

    def flow(self, function: Function) -> Flow:
        if function not in self._flows:
            self._flows[function] = Flow(function.body)
        return self._flows[function]

    @cached_property
    def callbacks(self) -> list[Symbol]:
        return address_taken(self.program)

    def directives_for(self, path: Expr) -> list[Transfer]:
        """The transfers that name this variable or member, something in it, or what it is in."""
        named = self.transfers.get(_first_symbol(path) or Symbol("", ty.VOID), [])
        return [
            t
            for t in named
            if _is_within(path, t.section.variable.expr) or _is_within(t.section.variable.expr, path)
        ]

    def may_have_copy(self, path: Expr) -> bool:
        symbol = build.root(path)
        return (
            not symbol
            or symbol.storage == "external"
            or symbol in self.addressed
            or bool(self.directives_for(path))
        )

    def read_after(
        self, function: Function, region: Region, symbol: Symbol, path: Path, scratch: bool
    ) -> Span | None:
        """Where the value that the region leaves may be read.

        For `scratch`, reads in a partitioned loop that also writes the variable do not count:
        the user promises that such iterations do not depend on what ran before.
        """
        if symbol in self.escaped:
            return symbol.span
        return _Liveness(self, symbol, path, scratch).after(function, self.flow(function).after(region))

    def is_constant(self, function: Function, region: Region, path: Expr) -> bool:
        """Whether every way to the region leaves a contiguous copy in constant memory."""
        named = [t for t in self.directives_for(path) if t.action in ("alloc", "constant", "remove")]
        uploads = [t for t in named if t.action == "constant" and _is_within(path, t.section.variable.expr)]
        if not uploads or not all(_is_contiguous(upload.section) for upload in uploads):
            return False
        symbol = build.root(path)
        if symbol and symbol.is_global and all(t.action != "alloc" for t in named) and not _is_pointer(path):
            return True
        flow, variables = self.flow(function), symbols(path)
        uploading, ending = {id(t) for t in uploads}, {id(t) for t in named if t.action != "constant"}
        starts = [p for p in flow.points if id(p.node) in ending]
        if _is_pointer(path):
            starts += [p for p in flow.points if p.event == "set" and p.symbol in variables]
        return flow.before(region) not in search(
            [flow.entry, *starts], lambda point: id(point.node) in uploading
        )

    def keeps_value(self, function: Function, expr: Expr, since: int) -> bool:
        """Whether an expression evaluated at this offset in the text would give the same from there on."""
        if contains(expr, (Assign, Step, Call, IndirectCall, Index, Opaque, StmtExpr)):
            return False
        used = symbols(expr)
        if any(symbol.is_global or symbol.storage == "static" or symbol in self.escaped for symbol in used):
            return False
        if used and contains(function.body, Label):
            return False
        writes = (p for p in self.flow(function).points if p.event in ("set", "change") and p.symbol in used)
        return all(
            p.node is None or p.node.span.start <= since or isinstance(p.node, Declare) for p in writes
        )

    def expanded(self, function: Function, expr: Expr, depth: int = _MOST_DEFINITIONS) -> Expr:
        """Replace variables that are set only once, and one-line functions, by what they stand for."""
        declarations = {
            d.symbol: d for d in find(function.body, Declare) if d.value and isinstance(d.symbol.type, ty.Int)
        }

        def expand(node: Node) -> Node:
            if isinstance(node, Var) and (declared := declarations.get(node.symbol)) and declared.value:
                both = build.binary("+", node, declared.value)
                if self.keeps_value(function, both, declared.span.end):
                    return self.expanded(function, declared.value, depth - 1)
            if isinstance(node, Call) and (callee := self.program.function(node.callee)):
                match callee.body:
                    case (Return(Expr() as result),) if len(callee.parameters) == len(node.arguments):
                        values = map(build.convert, node.arguments, [p.type for p in callee.parameters])
                        inlined = substitute(result, dict(zip(callee.parameters, values, strict=True)))
                        return node if contains(inlined, (Assign, Step, Call)) else fold(inlined)
            return refold(node)

        return rewrite(expr, expand) if depth else expr


class _Liveness:
    """One question about one variable, followed through calls and returns if it outlives them."""

    def __init__(self, host: Host, symbol: Symbol, path: Path, scratch: bool) -> None:
        self.host, self.symbol, self.path, self.scratch = host, symbol, path, scratch
        self.lasting = symbol.is_global or symbol.storage == "static"
        self.summaries: dict[Function, tuple[Span | None, bool]] = {}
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

    def _call(self, point: Point) -> tuple[Span | None, bool]:
        if point.event != "call" or not self.lasting:
            return None, True
        callee = next(
            (u.functions[point.symbol] for u in self.host.program.units if point.symbol in u.functions), None
        )
        if callee:
            return self._summary(callee)
        return self._from_elsewhere(external=bool(point.symbol and not point.symbol.system)), True

    def _explore(self, function: Function, start: Point) -> tuple[Span | None, bool]:
        """The first read from here on, and whether the value can last until the function returns."""
        flow, returns = self.host.flow(function), False
        rewriting = {
            id(p.loop) for p in flow.points if p.loop and p.symbol is self.symbol and p.event != "read"
        }
        for point in search([start], lambda p: p.sets(self.symbol, self.path) or not self._call(p)[1]):
            excused = self.scratch and id(point.loop) in rewriting
            if point.node and point.reads(self.symbol, self.path) and not excused:
                return point.node.span, True
            if read := self._call(point)[0]:
                return read, True
            returns |= point is flow.exit
        return None, returns


def _first_symbol(path: Expr) -> Symbol | None:
    return next(iter(symbols(path)), None)


def _is_pointer(path: Expr) -> bool:
    return isinstance(path.type, ty.Pointer)


def _is_within(part: Expr, whole: Expr) -> bool:
    """`m->rows` is within `m`, as a directive names it; what `m->data` points to is not."""
    while part != whole and isinstance(part, Member | Index) and not _is_pointer(part):
        part = part.base
    return part == whole


def _is_contiguous(section: Section) -> bool:
    inner = zip(section.ranges[1:], section.extents[1:], strict=True)
    return not any(level.indirect for level in section.levels) and all(
        r.low is None or r.high is None or (r.low.expr == build.const(0) and _is_last(r.high.expr, extent))
        for r, extent in inner
    )


def _is_last(bound: Expr, extent: Expr | None) -> bool:
    return isinstance(bound, Const) and isinstance(extent, Const) and bound.value == extent.value - 1
