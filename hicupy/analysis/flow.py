"""A control-flow graph of reads and writes, for asking whether a value is still needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition, Region, Singular, Transfer
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Block,
    Body,
    Call,
    Case,
    Choice,
    Declare,
    Expr,
    If,
    Index,
    IndirectCall,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Member,
    Node,
    Opaque,
    Return,
    Step,
    Stmt,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.traverse import children

Path = tuple[str, ...]
# "set" replaces the whole of a variable or member, and "change" some or all of it.
Event = Literal["", "read", "set", "change", "call", "transfer"]


@dataclass(eq=False, slots=True)
class Point:
    event: Event = ""
    node: Node | None = None
    symbol: Symbol | None = None
    path: Path = ()
    loop: Partition | None = None  # the outermost partitioned loop around it
    next: list[Point] = field(default_factory=list)

    def reads(self, symbol: Symbol, path: Path) -> bool:
        common = min(len(path), len(self.path))
        return self.event == "read" and self.symbol is symbol and path[:common] == self.path[:common]

    def sets(self, symbol: Symbol, path: Path) -> bool:
        return self.event == "set" and self.symbol is symbol and path[: len(self.path)] == self.path


def path_of(lvalue: Expr) -> tuple[Path, bool]:
    """The members that lead from a variable to an lvalue, and whether they reach all the way."""
    if not isinstance(lvalue, Member | Index) or isinstance(lvalue.base.type, ty.Pointer):
        return (), True
    path, exact = path_of(lvalue.base)
    if (
        exact
        and isinstance(lvalue, Member)
        and isinstance(lvalue.base.type, ty.Record)
        and not lvalue.base.type.union
    ):
        return (*path, lvalue.field.name), True
    return path, False


def search(starts: Iterable[Point], blocked: Callable[[Point], bool]) -> Iterator[Point]:
    """The points that can be reached, up to and including those that block the way."""
    pending = list(starts)
    seen = set(pending)
    while pending:
        yield (point := pending.pop())
        if not blocked(point):
            fresh = [following for following in point.next if following not in seen]
            seen.update(fresh)
            pending += fresh


class Flow:
    """`hidden` gives the variables that a call, or an access through a pointer, may read."""

    def __init__(self, body: Body, hidden: Callable[[Expr], Iterable[Symbol]] = lambda expr: ()) -> None:
        self.entry = self._here = Point()
        self.exit = Point()
        self.points: list[Point] = []
        self._hidden = hidden
        self._around: dict[int, tuple[Point, Point]] = {}
        self._targets: dict[Target | None, Point] = {}
        self._switches: list[Point] = []
        self._loop: Partition | None = None
        self._visit_all(body)
        self._move(self.exit)
        for target in self._targets.values():  # one outside the body, as for `continue` in a loop's
            target.next = target.next or [self.exit]

    def has(self, statement: Stmt) -> bool:
        return id(statement) in self._around

    def before(self, statement: Stmt) -> Point:
        return self._around[id(statement)][0]

    def after(self, statement: Stmt) -> Point:
        return self._around[id(statement)][1]

    def is_read(self, start: Point, symbol: Symbol) -> bool:
        return any(point.reads(symbol, ()) for point in search([start], lambda point: point.sets(symbol, ())))

    def always_sets(self, symbol: Symbol) -> bool:
        return self.exit not in search([self.entry], lambda point: point.sets(symbol, ()))

    def _move(self, point: Point) -> Point:
        self._here.next.append(point)
        self._here = point
        return point

    def _emit(self, event: Event, node: Node, symbol: Symbol | None = None, path: Path = ()) -> None:
        self.points.append(self._move(Point(event, node, symbol, path, self._loop)))

    def _target(self, target: Target | None) -> Point:
        return self._targets.setdefault(target, Point()) if target else Point()

    def _either(self, *branches: Iterable[Node]) -> None:
        fork, join = self._here, Point()
        for branch in branches:
            self._here = fork
            self._visit_all(branch)
            self._move(join)

    def _visit_all(self, nodes: Iterable[Node | None]) -> None:
        for node in nodes:
            if isinstance(node, Stmt):
                before = self._move(Point())
                self._statement(node)
                self._around[id(node)] = (before, self._move(Point()))
            elif node is not None:
                self._expression(node)

    def _statement(self, node: Stmt) -> None:
        match node:
            case Declare(symbol, value) if symbol.storage != "static":
                self._visit_all([value])
                self._emit("set", node, symbol)
            case If(condition, then, otherwise):
                self._expression(condition)
                self._either(then, otherwise)
            case Singular(body):
                self._either(body, ())
            case Block(body, exit):
                self._visit_all(body)
                self._move(self._target(exit))
            case Loop():
                self._visit_all(node.init)
                self._repeat(node.condition, node.body, node.step, node.exit, node.next, node.test_first)
            case Partition():
                outer, self._loop = self._loop, self._loop or node
                self._expression(Assign(node.index.type, node.index, node.start))
                ranges = [bounds for reduction in node.reductions for bounds in reduction.section.ranges]
                self._visit_all([node.bound, node.step, *ranges])
                self._repeat(node.index, node.body, None, None, node.next, True)
                self._loop = outer
            case Switch(selector, body, exit):
                self._expression(selector)
                self._switches.append(self._move(Point(next=[self._target(exit)])))
                self._here = Point()
                self._visit_all(body)
                self._switches.pop()
                self._move(self._target(exit))
            case Case() if self._switches:
                self._switches[-1].next.append(self._here)
            case Label(target):
                self._move(self._target(target))
            case Jump() | Return():
                self._visit_all(children(node))
                self._move(self._target(node.target) if isinstance(node, Jump) else self.exit)
                self._here = Point()
            case Transfer(action, section):
                self._visit_all(section.ranges)
                variable = section.variable.expr
                if action in ("copyin", "copyout", "constant") or isinstance(variable.type, ty.Pointer):
                    self._expression(variable)
                self._emit("transfer", node)
            case Region():
                self._visit_all([*node.grid, *node.block, *node.body])
            case _:
                self._visit_all(children(node))

    def _repeat(
        self,
        test: Expr | None,
        body: Body,
        step: Expr | None,
        exit: Target | None,
        next: Target,
        test_first: bool,
    ) -> None:
        top, start, done = Point(), Point(), self._target(exit)
        self._move(top if test_first else start)
        self._here = top
        self._visit_all([test])
        if test is not None and not build.constant(test):
            self._here.next.append(done)
        self._move(start)
        self._visit_all(body)
        self._move(self._target(next))
        self._visit_all([step])
        self._move(top)
        self._here = done

    def _expression(self, node: Node) -> None:
        match node:
            case Var() | Index() | Member():
                self._access("read", node)
            case AddressOf(operand=operand):
                self._access("read", operand)
                self._access("change", operand)
            case Assign(target=target, value=value, op=op):
                self._visit_all([value, target if op else None])
                self._access("set", target)
            case Step(target=target):
                self._expression(target)
                self._access("set", target)
            case Binary(op="&&" | "||", left=left, right=right):
                self._expression(left)
                self._either([right], ())
            case Choice(condition=condition, then=then, otherwise=otherwise):
                self._expression(condition)
                self._either([then], [otherwise])
            case Call() | IndirectCall() | Intrinsic() | Opaque():
                self._visit_all(children(node))
                for use in node.uses if isinstance(node, Opaque) else ():
                    self._access("change", use)
                for symbol in self._hidden(node):
                    self._emit("read", node, symbol)
                self._emit("call", node, node.callee if isinstance(node, Call) else None)
            case _:
                self._visit_all(children(node))

    def _access(self, event: Event, lvalue: Expr) -> None:
        part = lvalue
        while isinstance(part, Member | Index) and not isinstance(part.base.type, ty.Pointer):
            self._visit_all([part.index] if isinstance(part, Index) else [])
            part = part.base
        if isinstance(part, Var):
            path, exact = path_of(lvalue)
            self._emit("change" if event == "set" and not exact else event, part, part.symbol, path)
            return
        self._visit_all(children(part) if isinstance(part, Index) else [part])
        for symbol in self._hidden(part) if event == "read" else ():
            self._emit("read", part, symbol)
