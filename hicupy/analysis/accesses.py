"""Each read and write of device memory in a kernel, with its address as a polynomial in the loop indices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from hicupy.analysis.origins import NOTHING, REACHED, Origins, Places, addressed_in, variable_lengths
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted, count_loop
from hicupy.ir.directives import Partition
from hicupy.ir.fold import fold
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Block,
    Body,
    Call,
    Case,
    Cast,
    Choice,
    CompoundLiteral,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Member,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import children, contains, find, outer_cases, substitute, symbols, targets_in, walk

_LARGEST_VALUE = 96
_MOST_FACTS = 16
_UNREPEATABLE = (Assign, Step, Call, StmtExpr, CompoundLiteral)


class Fact(NamedTuple):
    """A counted loop's header or an `if`'s outcome, with temporaries replaced by their values."""

    statement: Stmt
    holds: Counted | Expr


@dataclass(frozen=True, eq=False)
class Access:
    """`node` is the lvalue as written, or a call that may touch any part of `places`.

    `lvalue` is the same with temporaries replaced by their values. It lies `offset` bytes from `origin`,
    an array or a pointer. All three are None for a call, and if it cannot be found a second time.
    """

    node: Expr
    places: Places
    reads: bool
    writes: bool
    loops: tuple[Loop | Partition, ...]  # around it, outermost first
    conditional: bool  # an iteration of those loops may pass it by
    lvalue: Expr | None = None
    origin: Expr | None = None
    offset: Poly | None = None
    facts: tuple[Fact, ...] = ()  # that hold on the way to it, outermost first
    guards: tuple[Expr, ...] | None = None  # if they are known: it is made exactly when all these hold

    @property
    def size(self) -> int:
        return ty.size_of(self.node.type) or 0

    @property
    def name(self) -> str:
        named = symbols(self.origin or self.node)
        return next(iter(named)).name if named else min(place.name for place in self.places)

    def depends_on(self, index: Symbol) -> bool:
        return self.lvalue is None or index in self._variables

    @cached_property
    def _variables(self) -> dict[Symbol, Var]:
        return symbols(self.lvalue)

    def stride(self, index: Symbol) -> Poly | None:
        """How many bytes it moves when the index grows by one, if that is the same for all its values."""
        if self.offset is None or self.origin is None:
            return None
        if index not in self._strides:
            factor, rest = self.offset.split(build.var(index))
            even = index not in symbols([self.origin, *factor.atoms, *rest.atoms])
            self._strides[index] = factor if even else None
        return self._strides[index]

    @cached_property
    def _strides(self) -> dict[Symbol, Poly | None]:
        return {}

    def moved_to(self, lvalue: Expr) -> Access:
        origin, offset = locate(lvalue)
        return replace(self, lvalue=lvalue, origin=origin, offset=offset)

    def may_meet(self, other: Access) -> bool:
        """Given that the kernel's arguments do not overlap."""
        return REACHED in self.places | other.places or not self.places.isdisjoint(other.places)


def as_counted(loop: Loop | Partition, origins: Origins) -> Counted | None:
    """The header of a loop whose iterations can be counted before it starts."""
    if isinstance(loop, Partition):
        assert isinstance(loop.index, Var)
        return Counted(loop.index, loop.start, loop.comparison, loop.bound, loop.step, loop.declares, ())
    try:
        counted = count_loop(loop)
    except Refusal:
        return None
    limits, written = origins.effects([counted.bound, counted.step]), origins.effects(loop.body).writes
    own = targets_in(loop) - {loop.exit}
    step = build.constant(counted.step) or 0
    steady = (
        loop.test_first
        and not (counted.before or limits.writes or limits.impure or origins.effects(counted.start).writes)
        and counted.index.symbol not in origins.memory
        and written.isdisjoint({counted.index.symbol, *limits.reads})
        and not (limits.reads & origins.memory and written & origins.memory)
        and (
            abs(step) == 1
            if counted.comparison == "!="
            else step and (step > 0) == ("<" in counted.comparison)
        )
        and all(jump.target in own for jump in find(loop.body, Jump))
        and not _can_be_entered(loop)
    )
    return counted if steady else None


def _can_be_entered(tree: Stmt | Body) -> bool:
    if not contains(tree, (Label, Case)):
        return False
    return contains(tree, Label) or bool(outer_cases(tree))


def accesses_of(kernel: Kernel, origins: Origins, private: Places = NOTHING) -> list[Access]:
    """In the order in which one iteration makes them. Those to the `private` arrays count too."""
    collector = _Collector(kernel, origins, origins.memory | private)
    collector.sequence(kernel.body)
    return collector.found


def locate(lvalue: Expr) -> tuple[Expr, Poly]:
    """The array or pointer that an lvalue is found from, and the bytes between them."""
    match lvalue:
        case Member(base=base, field=field):
            origin, offset = locate(base)
            return origin, offset + field.offset
        case Index(type, base, index) if size := build.size_of(type):
            origin, offset = locate(base) if isinstance(base.type, ty.Array) else _pointed(base)
            return origin, offset + Poly.of(index) * Poly.of(size)
    return lvalue, Poly()


def _pointed(pointer: Expr) -> tuple[Expr, Poly]:
    match pointer:
        case AddressOf(operand=operand):
            return locate(operand)
        case Cast(operand=Expr(ty.Pointer()) as inner):
            return _pointed(inner)
        case Binary(ty.Pointer(target), "+" | "-" as op, left, right) if size := build.size_of(target):
            origin, offset = _pointed(left)
            return origin, offset + Poly.of(right) * Poly.of(size) * (1 if op == "+" else -1)
    return pointer, Poly()


def _is_small(tree: Expr | tuple[Expr, ...]) -> bool:
    return not any(islice(walk(tree), _LARGEST_VALUE, None))


def _bounded(guards: tuple[Expr | None, ...]) -> tuple[Expr | None, ...]:
    """So that a long chain of conditions costs no more for each link."""
    return guards if len(guards) <= _MOST_FACTS and None not in guards else (None,)


class _Collector:
    def __init__(self, kernel: Kernel, origins: Origins, watched: Places) -> None:
        self.origins, self.watched, self.addressed = origins, watched, addressed_in(kernel.nodes())
        self.has_labels = contains(kernel.body, (Label, Case))
        self.lengths = {node.symbol for node in find(kernel.body, Declare) if node.symbol.host_text}
        self.facts: tuple[Fact, ...] = ()
        self.found: list[Access] = []
        self.values: dict[Symbol, Expr] = {}
        self.loops: tuple[Loop | Partition, ...] = ()
        self.branches: tuple[Expr | None, ...] = ()  # the conditions around, where they can be repeated
        # Where the jumps that have been passed lead, and the conditions under which they were not taken.
        self.awaited: dict[Target, tuple[Expr | None, ...]] = {}

    def _expanded(self, expr: Expr) -> Expr:
        return fold(substitute(expr, self.values))

    def _forget(self, trees: Iterable[Node | None]) -> None:
        written = self.origins.effects(filter(None, trees)).writes
        if not written.isdisjoint(self.origins.memory):
            written |= self.origins.memory  # any two may be the same
        if written:
            self.values = {
                symbol: value
                for symbol, value in self.values.items()
                if symbol not in written and written.isdisjoint(self.origins.effects(value).reads)
            }

    def sequence(self, body: Body) -> None:
        facts = self.facts
        for statement in body:
            self._statement(statement)
        self.facts = facts

    def _branch(
        self, nodes: Iterable[Node | None], given: tuple[Fact, ...] = (), guard: Expr | None = None
    ) -> None:
        branches, values, facts = self.branches, dict(self.values), self.facts
        self.branches = _bounded((*branches, guard))
        self.facts += given
        for node in filter(None, nodes):
            self._statement(node) if isinstance(node, Stmt) else self._expression(node)
        self.branches, self.values, self.facts = branches, values, facts

    def _statement(self, node: Stmt) -> None:
        match node:
            case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")) if (
                symbol not in self.origins.memory
            ):
                self._define(symbol, value, node)
                if symbol in self.watched and isinstance(node, Eval) and isinstance(node.expr, Assign):
                    self._access(node.expr.target, False, True)
                return
            case Eval(Assign() | Step() as expr):
                self._forget(children(expr))
                self._expression(expr)
            case Block(body, None):
                self.sequence(body)
                return
            case Block(body, Target() as exit):
                self.sequence(body)
                self.awaited.pop(exit, None)
            case If(condition, then, otherwise):
                self._evaluate(condition)
                passed, failed = self._outcomes(node)
                true, false = self._guards(condition)
                self._branch(then, passed, true)
                self._branch(otherwise, failed, false)
                if (last := opened(then)[-1:]) and isinstance(last[0], Jump):
                    self.facts += failed
            case Switch(selector, body, exit):
                self._evaluate(selector)
                self._branch(body)
                self.awaited.pop(exit, None)
            case Loop() | Partition():
                self._loop(node)
            case Jump(target):
                taken = self._path()
                passed_by = None if taken is None else build.unary("!", build.conjunction(taken))
                self.awaited[target] = _bounded((*self.awaited.get(target, ()), passed_by))
            case Label() | Case():
                self.values = {}
            case _:
                for child in children(node):
                    self._evaluate(child)
        self._forget([node])

    def _outcomes(self, test: If) -> tuple[tuple[Fact, ...], tuple[Fact, ...]]:
        if self.has_labels or len(self.facts) >= _MOST_FACTS or not self._is_repeatable(test.condition):
            return (), ()
        condition = self._expanded(test.condition)
        return (Fact(test, condition),), (Fact(test, build.unary("!", condition)),)

    def _guards(self, condition: Expr) -> tuple[Expr | None, Expr | None]:
        if self.has_labels or not _is_small(condition) or not self._is_repeatable(condition):
            return None, None
        return (condition := self._expanded(condition)), build.unary("!", condition)

    def _path(self) -> tuple[Expr, ...] | None:
        guards = [*self.branches, *(guard for passed in self.awaited.values() for guard in passed)]
        known = tuple(guard for guard in guards if guard is not None)
        return known if len(known) == len(guards) and _is_small(known) else None

    def _evaluate(self, node: Node) -> None:
        self._forget([node])
        self._expression(node)

    def _define(self, symbol: Symbol, value: Expr, node: Stmt) -> None:
        self._evaluate(value)
        value = self._expanded(value)
        self._forget([node])
        if (
            isinstance(symbol.type, ty.Int | ty.Pointer)
            and symbol not in self.addressed
            and not symbol.volatile
            and self._is_repeatable(value)
            and symbol not in symbols(value)
            and _is_small(value)
        ):
            self.values[symbol] = value

    def _is_repeatable(self, expr: Expr) -> bool:
        effects = self.origins.effects(expr)
        return not (
            effects.writes or effects.impure or contains(expr, _UNREPEATABLE) or self._has_own_length(expr)
        )

    def _has_own_length(self, expr: Expr) -> bool:
        """Only a type names such a variable, so no rule would see that it is needed."""
        lengths = (length for node in find(expr, Expr) for length in variable_lengths(node.type))
        return bool(self.lengths) and not self.lengths.isdisjoint(symbols(lengths))

    def _loop(self, loop: Loop | Partition) -> None:
        counted = as_counted(loop, self.origins)
        start = self._expanded(counted.start) if counted and self._is_repeatable(counted.start) else None
        if isinstance(loop, Loop):
            self.sequence(loop.init)
            header = [loop.condition, loop.step]
            self._forget([*header, *loop.body])
        else:
            self._evaluate(loop.start)
            header = [loop.bound, loop.step]
            self._forget([loop])
        outer, self.loops = self.loops, (*self.loops, loop)
        self._branch(header)
        facts = self.facts
        if counted and start:
            bound, step = self._expanded(counted.bound), self._expanded(counted.step)
            self.facts += (Fact(loop, replace(counted, start=start, bound=bound, step=step)),)
        self.sequence(loop.body)
        self.facts = facts
        for target in (loop.next, getattr(loop, "exit", loop.next)):
            self.awaited.pop(target, None)
        self.loops = outer

    def _expression(self, node: Node) -> None:
        match node:
            case Var() | Index() | Member() if not isinstance(node.type, ty.Array):
                self._access(node, True, False)
            case AddressOf(operand=operand):
                self._subscripts(operand)
            case Assign(target=target, value=value, op=op):
                self._expression(value)
                self._access(target, bool(op), True)
            case Step(target=target):
                self._access(target, True, True)
            case Binary(op="&&" | "||" as op, left=left, right=right):
                self._expression(left)
                self._branch([right], (), self._guards(left)[op == "||"])
            case Choice(condition=condition, then=then, otherwise=otherwise):
                self._expression(condition)
                for arm, guard in zip((then, otherwise), self._guards(condition), strict=True):
                    self._branch([arm], (), guard)
            case StmtExpr():
                self._branch(children(node))
            case _:
                for child in children(node):
                    self._expression(child)
                if isinstance(node, Call | Intrinsic):
                    self._call(node)

    def _call(self, call: Call | Intrinsic) -> None:
        effects = self.origins.own_effects(call)
        for place in sorted((effects.reads | effects.writes) & self.watched, key=lambda p: p.name):
            reads, writes = place in effects.reads, place in effects.writes
            self.found.append(
                Access(call, frozenset([place]), reads, writes, self.loops, True, facts=self.facts)
            )

    def _subscripts(self, lvalue: Expr) -> None:
        match lvalue:
            case Index(base=base, index=index):
                self._subscripts(base) if isinstance(base.type, ty.Array) else self._expression(base)
                self._expression(index)
            case Member(base=base):
                self._subscripts(base)
            case Var():
                pass
            case _:
                self._expression(lvalue)

    def _access(self, node: Expr, reads: bool, writes: bool) -> None:
        self._subscripts(node)
        places = self.origins.places(node)
        if places.isdisjoint(self.watched):
            return
        common = node, places, reads, writes, self.loops, bool(self.branches or self.awaited)
        bit_field = isinstance(node, Member) and node.field.bits is not None
        if bit_field or "volatile" in build.qualifiers_of(node) or not self._is_repeatable(node):
            self.found.append(Access(*common, facts=self.facts))
        else:
            lvalue = self._expanded(node)
            self.found.append(Access(*common, lvalue, *locate(lvalue), self.facts, self._path()))
