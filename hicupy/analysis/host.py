"""What the host program does with a variable, before and after a kernel."""

from __future__ import annotations

from functools import cached_property

from hicupy.analysis.aliases import HostAliases
from hicupy.analysis.calls import address_taken, callers_closure
from hicupy.analysis.escapes import Escapes
from hicupy.analysis.fills import filled_by
from hicupy.analysis.flow import Flow, Path, Point, search
from hicupy.analysis.later_reads import Liveness
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Region, Section, Transfer
from hicupy.ir.fold import fold, refold
from hicupy.ir.nodes import (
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
    Stmt,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.program import Function, Program
from hicupy.ir.traverse import contains, find, rewrite, substitute, symbols, walk, walk_outside

_MOST_DEFINITIONS = 4


class Host:
    """Facts about the units that have been read. Make a new one after reading more."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.unit_count = len(program.units)
        self._flows: dict[Function, Flow] = {}
        self._aliases: dict[Function, HostAliases] = {}
        self._definitions: dict[Function, dict[Symbol, Declare]] = {}
        self._changed: dict[Function, dict[Symbol, int]] = {}
        self._labelled: dict[Function, bool] = {}
        self._fills: dict[Function, dict[Point, list[Symbol]]] = {}
        self.transfers: dict[Symbol, list[Transfer]] = {}
        for node in walk_outside(program.trees(), Region):
            if isinstance(node, Transfer) and (symbol := _first_symbol(node.section.variable.expr)):
                self.transfers.setdefault(symbol, []).append(node)
        self._escapes = Escapes(program, self.callbacks)
        self.addressed, self.escaped = self._escapes.addressed, self._escapes.escaped

    def unread_keepers(self, function: Function, symbol: Symbol) -> set[str]:
        """The functions to look for in other files, if one of them may keep a variable's address."""
        if symbol not in self.addressed:
            return set()
        trusted, doubted = (found.holders(function, symbol) for found in (self._escapes, self._doubted))
        return self._doubted.unseen if doubted is None and trusted is not None else set()

    @cached_property
    def _doubted(self) -> Escapes:
        return Escapes(self.program, self.callbacks, trusting=False)

    def fills(self, function: Function) -> dict[Point, list[Symbol]]:
        """The starts of the statements that overwrite whole arrays, each with those arrays."""
        if function not in self._fills:
            nodes = walk(function.body, skip=lambda node: isinstance(node, Region | Expr))
            found = ((node, filled_by(node)) for node in nodes if isinstance(node, Stmt))
            self._fills[function] = {self.flow(function).before(n): arrays for n, arrays in found if arrays}
        return self._fills[function]

    def flow(self, function: Function) -> Flow:
        if function not in self._flows:
            self._flows[function] = Flow(function.body)
        return self._flows[function]

    def aliases(self, function: Function) -> HostAliases:
        if function not in self._aliases:
            self._aliases[function] = HostAliases(function)
        return self._aliases[function]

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

    def is_only_on_host(self, symbol: Symbol) -> bool:
        """Whether no directive can reach a variable, by its name or through a pointer."""
        hidden = symbol.storage != "external" or self.program.is_one_file
        pointed = symbol in self.escaped or symbol in self._escapes.passed
        return hidden and not pointed and not self.directives_for(build.var(symbol))

    def read_after(
        self, function: Function, region: Stmt, symbol: Symbol, path: Path, scratch: bool
    ) -> Span | None:
        """Where the value that the region leaves may be read.

        For `scratch`, reads in a partitioned loop that also writes the variable (an array: before
        reading it) do not count: the user promises that such iterations do not depend on what ran before.
        """
        holders = self._escapes.holders(function, symbol)
        if holders is None or (holders and not holders.isdisjoint(symbols(region))):
            return symbol.span
        questions = [Liveness(self, symbol, path, scratch)]
        questions += [Liveness(self, holder, (), False) for holder in sorted(holders, key=lambda s: s.span)]
        reads = (question.after(function, self.flow(function).after(region)) for question in questions)
        return next(filter(None, reads), None)

    def is_constant(self, function: Function, region: Region, path: Expr) -> bool:
        """Whether every way to the region leaves a contiguous copy in constant memory."""
        named = [t for t in self.directives_for(path) if t.action in ("alloc", "constant", "remove")]
        uploads = [t for t in named if t.action == "constant" and _is_within(path, t.section.variable.expr)]
        if not uploads or not all(_is_contiguous(upload.section) for upload in uploads):
            return False
        symbol = build.root(path)
        if symbol and symbol.is_global and all(t.action != "alloc" for t in named) and not _is_pointer(path):
            return not self._is_reached_without(region, uploads, [t for t in named if t.action == "remove"])
        flow, variables = self.flow(function), symbols(path)
        uploading, ending = {id(t) for t in uploads}, {id(t) for t in named if t.action != "constant"}
        starts = [p for p in flow.points if id(p.node) in ending]
        if _is_pointer(path):
            starts += [p for p in flow.points if p.event == "set" and p.symbol in variables]
        return flow.before(region) not in search(
            [flow.entry, *starts], lambda point: id(point.node) in uploading
        )

    def _is_reached_without(self, region: Region, uploads: list[Transfer], removals: list[Transfer]) -> bool:
        """Whether a way through calls and returns leads from the start or a removal to the region."""
        functions = {function.symbol: function for function in self.program.functions()}
        uploading, removing = set(map(id, uploads)), set(map(id, removals))
        owner = next((f for f in functions.values() if self.flow(f).has(region)), None)
        if owner is None:
            return bool(removals)
        goal = self.flow(owner).before(region)
        relevant = callers_closure(functions.values(), lambda n: n is region or id(n) in uploading)
        summaries: dict[Function, bool] = {}
        reached: set[Point] = set()

        def blocks(point: Point) -> bool:
            if point.event == "call" and point.symbol in relevant:
                callee = functions[point.symbol]
                if callee not in summaries:
                    summaries[callee] = False
                    summaries[callee] = returns(callee, self.flow(callee).entry)
                return not summaries[callee]
            return id(point.node) in uploading

        def returns(function: Function, start: Point) -> bool:
            found = set(search([start], blocks))
            reached.update(found)
            return self.flow(function).exit in found

        points = [(f, p) for f in functions.values() for p in self.flow(f).points]
        pending = [(f, p) for f, p in points if id(p.node) in removing]
        pending += [(f, self.flow(f).entry) for f in functions.values() if f.symbol.name == "main"]
        left: set[Function] = set()
        while pending:
            function, start = pending.pop()
            if returns(function, start) and function not in left:
                left.add(function)
                pending += [
                    (f, p.next[0]) for f, p in points if p.event == "call" and p.symbol is function.symbol
                ]
        return goal in reached

    def keeps_value(self, function: Function, expr: Expr, since: int) -> bool:
        """Whether an expression evaluated at this offset in the text would give the same from there on."""
        if contains(expr, (Assign, Step, Call, IndirectCall, Index, Opaque, StmtExpr)):
            return False
        used = symbols(expr)
        if any(symbol.is_global or symbol.storage == "static" or symbol in self.escaped for symbol in used):
            return False
        if function not in self._changed:
            self._labelled[function] = contains(function.body, Label)
            last = self._changed[function] = {}
            for p in self.flow(function).points:
                if p.event in ("set", "change") and p.symbol and p.node and not isinstance(p.node, Declare):
                    last[p.symbol] = max(last.get(p.symbol, -1), p.node.span.start)
        if used and self._labelled[function]:
            return False
        return all(self._changed[function].get(symbol, since) <= since for symbol in used)

    def expanded(self, function: Function, expr: Expr, depth: int = _MOST_DEFINITIONS) -> Expr:
        """Replace variables that are set only once, and one-line functions, by what they stand for."""
        if function not in self._definitions:
            self._definitions[function] = {
                d.symbol: d
                for d in find(function.body, Declare)
                if d.value and isinstance(d.symbol.type, ty.Int)
            }
        declarations = self._definitions[function]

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
