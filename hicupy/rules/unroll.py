"""Replace short loops of constant length by a copy of the body for each value of the index."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import permutations

from hicupy.analysis.accesses import Access, accesses_of, as_counted
from hicupy.analysis.origins import addressed_in, declared_in, exposed_in
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.directives import Partition
from hicupy.ir.fold import fold, refold
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Aggregate,
    Assign,
    Binary,
    Block,
    Body,
    Case,
    Cast,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Label,
    Loop,
    Node,
    Step,
    Stmt,
    Switch,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import as_loop
from hicupy.ir.traverse import (
    contains,
    find,
    map_bodies,
    map_each,
    node_count,
    rewrite,
    rewrite_statements,
    substitute,
    symbols,
    targets_outside,
    walk,
)
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import copy_of
from hicupy.rules.nest import Axis, Nest

_MOST_ITERATIONS = 32
_MOST_PARTITIONED = 4
_FEWEST_TILED = 16  # iterations from which tiles, or threads of its own, can serve a loop better
_LARGEST_NEST = 3000  # nodes
_MOST_GROWTH = 12_000  # nodes, in a stage


def unroll(stage: Kernel, journal: Journal) -> Kernel:
    inner = [node for node in walk(stage.body) if isinstance(node, Loop | Partition)][1:]
    if not inner or contains(stage.body, Label):
        return stage
    unroller = _Unroller(stage, journal)
    body = unroller.sequence(stage.body)
    return stage if body is stage.body else replace(stage, body=_without_unread(body, unroller.settings))


class _Unroller:
    def __init__(self, stage: Kernel, journal: Journal) -> None:
        self.journal, self.nest = journal, Nest(stage, apart=True)
        self.origins = self.nest.origins
        # An index that is known by another way than its name must hold its value.
        self.exposed = exposed_in(stage) | self.origins.memory
        self.inside: dict[int, list[Access]] = {}
        for access in accesses_of(stage, self.origins):
            if access.loops:
                self.inside.setdefault(id(access.loops[-1]), []).append(access)
        self.tiled = {found[0].loops[-1].span for found in self.inside.values() if self._suits_tiles(found)}
        self.initialisers = stage.unit.variables | {
            node.symbol: node.value for node in find(stage.host.body, Declare) if node.symbol.const
        }
        self.room = _MOST_GROWTH
        self.settings: list[Stmt] = []  # of indices that outlast their loops
        self.done: dict[Span, str] = {}

    def _suits_tiles(self, accesses: list[Access]) -> bool:
        """Whether the loop forms a product, or walks along rows that other threads lie across."""
        headers = [(as_counted(loop, self.origins), loop.span) for loop in accesses[0].loops]
        axes = [Axis.of(counted, span, None) if counted else None for counted, span in headers]
        own, outer = axes[-1], list(filter(None, axes[:-1]))
        if own is None:
            return False
        moving = [access for access in accesses if access.depends_on(own.symbol)]
        uses = {frozenset(axis for axis in outer if access.depends_on(axis.symbol)) for access in moving}
        return any(one - other and other - one for one, other in permutations(uses, 2)) or any(
            own.is_near(access)
            and any(access.depends_on(axis.symbol) for axis in outer)
            and not any(axis.is_near(access) for axis in outer)
            for access in moving
        )

    def sequence(self, body: Body) -> Body:
        return map_each(body, self._statement)

    def _statement(self, node: Stmt) -> Stmt | Body:
        if isinstance(node, Loop | Partition) and all(node is not loop for loop in self.nest.loops):
            self.done = {}
            copies = self._copies(node, min(self.room, _LARGEST_NEST))
            if copies is not None and self.journal.allows("unroll", node.span):
                self.room -= max(0, node_count(copies) - node_count((node,)))
                for span, name in self.done.items():
                    self.journal.applied("unroll", span, f"the loop over '{name}' is written out in full")
                return copies
        return map_bodies(node, self.sequence)

    def _copies(self, original: Loop | Partition, room: int) -> Body | None:
        """None if it, or a loop inside it, has to stay."""
        loop = as_loop(original) if isinstance(original, Partition) else original
        match loop.init:
            case (Declare(symbol, Expr() as start) | Eval(Assign(_, Var(symbol=symbol), start, "")),):
                values = self._values(loop, symbol, start) if self._can_copy(loop, symbol) else None
            case _:
                return None
        most = _FEWEST_TILED - 1 if loop.span in self.tiled else _MOST_ITERATIONS
        if not values or len(values) - 1 > (_MOST_PARTITIONED if loop is not original else most):
            return None
        self.done[loop.span] = symbol.name
        leaving = targets_outside(loop.body)
        body = (Block(loop.body, loop.next if loop.next in leaving else None, span=loop.span),)
        lasts, copies = not isinstance(loop.init[0], Declare), list[Stmt]()
        for value in values[:-1]:
            copy = self._flattened(rewrite(copy_of(body, {symbol: value}), self._decided), room)
            if copy is None or (room := room - node_count(copy)) < 0:
                return None
            if lasts and leaving - {loop.next}:
                copies.append(self._setting(symbol, value, loop.span))
            copies += copy
        if lasts:
            copies.append(self._setting(symbol, values[-1], loop.span))
        return (Block(tuple(copies), loop.exit, span=loop.span),) if loop.exit in leaving else tuple(copies)

    def _flattened(self, body: Body, room: int) -> Body | None:
        result: list[Stmt] = []
        for statement in body:
            if isinstance(statement, Loop | Partition):
                flat = self._copies(statement, room)
            elif isinstance(statement, Block) and not statement.exit:
                flat = self._flattened(statement.body, room)
            elif isinstance(statement, If):
                then, otherwise = (
                    self._flattened(arm, room) for arm in (statement.then, statement.otherwise)
                )
                stays = then is None or otherwise is None
                flat = None if stays else (replace(statement, then=then or (), otherwise=otherwise or ()),)
            elif isinstance(statement, Block):
                inner = self._flattened(statement.body, room)
                flat = None if inner is None else (replace(statement, body=inner),)
            else:
                flat = None if contains(statement, (Loop, Partition)) else (statement,)
            if flat is None or (room := room - node_count(flat)) < 0:
                return None
            result += flat
        return tuple(result)

    def _setting(self, symbol: Symbol, value: Expr, span: Span) -> Stmt:
        self.settings.append(build.assign(build.var(symbol), fresh(value), span))
        return self.settings[-1]

    def _can_copy(self, loop: Loop, index: Symbol) -> bool:
        switched = {id(case) for switch in find(loop.body, Switch) for case in find(switch, Case)}
        return (
            loop.test_first
            and (loop.unroll or "").replace(" ", "") not in ("unroll0", "unroll1", "unroll(1)")
            and isinstance(index.type, ty.Int)
            and not index.volatile
            and index not in self.exposed
            and not any(isinstance(n, Assign | Step) and _is(n.target, index) for n in walk(loop.body))
            and index not in addressed_in(walk(loop.body))
            and not any(_is(inner.index, index) for inner in find(loop.body, Partition))
            and all(id(case) in switched for case in find(loop.body, Case))
            and not any(symbol.storage == "static" for symbol in declared_in(walk(loop.body)))
        )

    def _values(self, loop: Loop, symbol: Symbol, start: Expr) -> list[Expr] | None:
        """Those of the index in each iteration, and then after the loop."""
        index = build.var(symbol)
        match loop.step:
            case Step(_, target, op) if target == index:
                following = build.binary(op[0], index, 1)
            case Assign(_, target, value, op) if target == index:
                following = build.binary(op, index, value) if op else value
            case _:
                return None
        test, base = loop.condition, self._known(start)
        if test is None:
            return None
        if not isinstance(base, Const):
            return self._window(loop, index, start, test, Poly.of(following) - Poly.of(index))
        values: list[Expr] = [base]
        while len(values) <= _MOST_ITERATIONS + 1:
            goes_on = build.constant(self._known(substitute(test, {symbol: values[-1]})))
            if not goes_on:
                return None if goes_on is None else values
            value = self._known(substitute(build.convert(following, index.type), {symbol: values[-1]}))
            if not isinstance(value, Const):
                break
            values.append(value)
        return None

    def _window(self, loop: Loop, index: Var, start: Expr, test: Expr, step: Poly) -> list[Expr] | None:
        """Such as `y - 1` to `y + 1`. Only signed arithmetic keeps the distance between its ends."""
        if not (isinstance(test, Binary) and test.op in build.COMPARISONS and step.constant):
            return None
        nodes = list(walk([start, test]))
        if not all(isinstance(n, Var | Const | Unary | Binary | Cast) and _is_signed(n.type) for n in nodes):
            return None
        changing = self.origins.effects(loop.body).writes | self.origins.memory
        if index.symbol in symbols(start) or not changing.isdisjoint(symbols([start, test])):
            return None
        values: list[Expr] = []
        for n in range(_MOST_ITERATIONS + 1):
            assert isinstance(index.type, ty.Int)
            values.append((Poly.of(start) + step * n).expr(index.type))
            left, right = (substitute(side, {index.symbol: values[-1]}) for side in (test.left, test.right))
            gap = (Poly.of(left) - Poly.of(right)).constant
            if gap is None or not build.COMPARISONS[test.op](gap, 0):
                return None if gap is None else values
        return None

    def _decided(self, node: Node) -> Node:
        if isinstance(node, If) and isinstance(node.condition, Const) and not contains(node, Case):
            return Block(node.then if node.condition.value else node.otherwise, span=node.span)
        # With a table's offsets in place, a lattice's subscripts are affine.
        if isinstance(node, Index) and isinstance(node.type, ty.Int):
            entry = self._entry(node)
            return replace(entry, span=node.span) if isinstance(entry, Const) else node
        return refold(node)

    def _entry(self, part: Expr) -> Expr | None:
        """The initialiser of a constant table, or of a part of one."""
        match part:
            case Var(symbol=symbol) if symbol.const and not symbol.volatile:
                return symbol.value or self.initialisers.get(symbol)
            case Index(_, Expr(ty.Array(_, int(length))) as base, Const(value=position)):
                table = self._entry(base)
                if isinstance(table, Aggregate) and 0 <= position < length:
                    zero = Const(part.type, 0) if isinstance(part.type, ty.Int) else None
                    value = dict(zip(table.positions, table.values, strict=True)).get(position, zero)
                    return value if value and value.type == part.type else None
        return None

    def _known(self, expr: Expr) -> Expr:
        return self.nest.invariants.value(expr) or fold(expr)


def _is(expr: Expr, symbol: Symbol) -> bool:
    return isinstance(expr, Var) and expr.symbol is symbol


def _is_signed(type: ty.Type) -> bool:
    return isinstance(type, ty.Int) and type.signed and type == ty.promote(type)


def _without_unread(body: Body, settings: list[Stmt]) -> Body:
    """An index that was declared before its loop is seldom read after it."""
    ours = {id(setting) for setting in settings}
    targets = {
        id(node): build.root(node.expr.target)
        for node in find(body, Eval)
        if id(node) in ours and isinstance(node.expr, Assign)
    }
    reads = Counter[Symbol | None](use.symbol for use in find(body, Var))
    reads.subtract(targets.values())
    return rewrite_statements(body, lambda n: () if id(n) in targets and not reads[targets[id(n)]] else n)
