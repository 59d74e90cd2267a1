"""A stage as a box of independent iterations: the partitioned loops that it starts with, and their body."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hicupy.analysis.accesses import Access, accesses_of, as_counted
from hicupy.analysis.invariants import Invariants
from hicupy.analysis.origins import REACHED, Origins, Places, declared_in
from hicupy.analysis.trips import count_trips, index_at, signed_step
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition, Reduction
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    Index,
    Intrinsic,
    Jump,
    Label,
    Launched,
    Loop,
    Member,
    Node,
    Step,
    StmtExpr,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import contains, find, rewrite, symbols, walk

SECTOR = 32  # bytes: memory moves no less at a time
_SCATTERED = 8  # how much more an access costs when each thread needs its own sector
_REPEATED = 8  # and when an inner loop repeats it


@dataclass(frozen=True, eq=False)
class Axis:
    """A counted loop, with its iterations numbered from 0."""

    index: Var
    start: Expr
    step: Expr
    count: Expr
    span: Span
    wraps: bool = False  # a narrow index may pass the end of its range

    @staticmethod
    def of(loop: Counted | Partition, span: Span, invariants: Invariants | None) -> Axis | None:
        """With `invariants`, only if the launcher can count the iterations."""
        start, bound, step = (
            invariants.value(e) if invariants else e for e in (loop.start, loop.bound, loop.step)
        )
        if start is None or bound is None or step is None:
            return None
        assert isinstance(loop.index, Var) and isinstance(loop.index.type, ty.Int)
        step = signed_step(step, loop.index.type, loop.comparison)
        count = build.cast(count_trips(start, loop.comparison, bound, step)[0], ty.ULONG)
        if invariants and not isinstance(count, Const):
            count = Launched(ty.ULONG, count, f"{loop.index.symbol.name}_iterations")
        wraps = loop.comparison == "!=" and loop.index.type.size < ty.INT.size
        return Axis(loop.index, start, step, count, span, wraps)

    @property
    def symbol(self) -> Symbol:
        return self.index.symbol

    @property
    def name(self) -> str:
        return self.symbol.name

    def at(self, number: Expr) -> Expr:
        """Signed arithmetic, where it is safe, lets the GPU compiler step through addresses."""
        type, step = self.index.type, build.constant(self.step)
        if number.type == ty.INT and step in (1, -1) and type == ty.promote(type):
            return (build.add if step == 1 else build.sub)(
                build.cast(self.start, type), build.cast(number, type)
            )
        return build.convert(index_at(self.start, self.step, number), type)

    def declare(self, number: Expr) -> Declare:
        return Declare(self.symbol, self.at(number), span=self.span)

    def stride(self, access: Access) -> Poly | None:
        """The bytes between what two successive iterations access."""
        stride = None if self.wraps and access.depends_on(self.symbol) else access.stride(self.symbol)
        return stride and stride * Poly.of(self.step)

    def is_near(self, access: Access) -> bool:
        """Whether successive iterations access different elements of one sector, or neighbours."""
        stride = (self.stride(access) or Poly()).constant
        return bool(stride and abs(stride) <= max(access.size, SECTOR // 2))

    def cost(self, accesses: Iterable[Access]) -> tuple[float, int, int]:
        """Of giving its successive iterations to successive threads. The rest tells shorter strides."""
        total, degree, length = 0.0, 0, 0
        for access in {
            (a.lvalue or id(a), a.writes): a for a in accesses if a.depends_on(self.symbol)
        }.values():
            stride = self.stride(access) or Poly()
            waste = abs(stride.constant or 0) / max(1, access.size) if self.is_near(access) else _SCATTERED
            repeated = any(isinstance(loop, Loop) for loop in access.loops)
            total += min(waste, _SCATTERED) * (1 + access.writes) * (_REPEATED if repeated else 1)
            degree += max(map(len, stride.terms), default=0)
            length += max(map(abs, stride.terms.values()), default=0)
        return total, degree, length


class Nest:
    """`axes` are in the user's order. With `apart`, the kernel's arguments are known not to overlap."""

    def __init__(self, stage: Kernel, apart: bool) -> None:
        *self.statics, outer = stage.body
        assert isinstance(outer, Partition)
        self.origins = Origins(stage)
        self.invariants = Invariants(stage, self.origins, divides=True)
        self.apart, self.span = apart, outer.span
        self.reductions: tuple[Reduction, ...] = outer.reductions
        self.effects = self.origins.effects(outer)
        self.axes: list[Axis] = []
        self.loops: list[Partition] = []
        self.body = self._collapse(outer, ())
        self.stage = stage

    def _collapse(self, loop: Partition, sunk: Body) -> Body:
        assert (axis := Axis.of(loop, loop.span, self.invariants))
        self.axes.append(axis)
        self.loops.append(loop)
        *before, inner = opened(loop.body) or (None,)
        if isinstance(inner, Partition) and self._can_join(inner, (*sunk, *filter(None, before))):
            kept = (
                s
                for s in (*sunk, *before)
                if s and not (isinstance(s, Declare) and build.var(s.symbol) == inner.index)
            )
            return self._collapse(inner, tuple(kept))
        continues = Jump(loop.next) in find(loop.body, Jump)
        return (*sunk, *((Block(loop.body, loop.next, span=loop.span),) if continues else opened(loop.body)))

    def _can_join(self, inner: Partition, before: Body) -> bool:
        """Every inner iteration would repeat the statements `before` it."""
        work = self.origins.effects(s for s in before if not (isinstance(s, Declare) and s.value is None))
        read, written = work.reads & self.origins.memory, self.effects.writes & self.origins.memory
        unchanged = (
            not read
            or not written
            or (self.apart and read.isdisjoint(written) and REACHED not in read | written)
        )
        return (
            Axis.of(inner, inner.span, self.invariants) is not None
            and all(reduction in self.reductions for reduction in inner.reductions)
            and unchanged
            and not work.impure
            and work.writes.isdisjoint(self.origins.memory | self.origins.effects(inner).writes)
            and build.root(inner.index) not in symbols(before)
            and not contains(before, (Loop, Partition, Call, Jump, Label))
        )

    def loop_of(self, axis: Axis) -> Partition:
        """An axis as a loop that can stand anywhere in the nest."""
        loop = self.loops[self.axes.index(axis)]
        start, bound, step = (self.invariants.value(e) or e for e in (loop.start, loop.bound, loop.step))
        return replace(
            loop, start=start, bound=bound, step=step, declares=True, next=Target("next_iteration")
        )

    def with_body(self, body: Body, headers: dict[Axis, Partition] | None = None) -> Nest:
        return Nest(self._as_stage(body, headers or {}), self.apart)

    def _as_stage(self, body: Body, headers: dict[Axis, Partition]) -> Kernel:
        return self.stage_of([headers.get(axis) or self.loop_of(axis) for axis in self.axes], body)

    def stage_of(self, loops: Sequence[Partition], body: Body) -> Kernel:
        """With these loops, outermost first, around the body."""
        for loop in reversed(loops):
            body = (replace(loop, body=body),)
        return replace(self.stage, body=(*self.statics, *body))

    def count_of(self, loop: Loop) -> Expr | None:
        """The iterations of an inner loop, if the launcher can count them."""
        counted = as_counted(loop, self.origins)
        axis = counted and Axis.of(counted, loop.span, self.invariants)
        return axis.count if axis else None

    @cached_property
    def accesses(self) -> list[Access]:
        """`loops` holds only those inside the body. A read is not conditional if it repeats a sure access."""
        found: list[Access] = []
        sure: set[Hashable] = set()
        for access in accesses_of(self._as_stage(self.body, {}), self.origins):
            loops = access.loops[len(self.axes) :]
            place = _place_of(access), tuple(map(id, loops))
            if not access.conditional:
                sure.add(place)
            elif access.lvalue and not access.writes and place in sure:
                access = replace(access, conditional=False, guards=())
            found.append(replace(access, loops=loops))
        return found

    @cached_property
    def reduced(self) -> Places:
        return frozenset().union(*(self.origins.covered(r.section) for r in self.reductions))

    @cached_property
    def given(self) -> frozenset[Symbol]:
        """What an iteration starts with: the kernel's arguments and the indices."""
        return frozenset([*(c.symbol for c in self.stage.captures), *(axis.symbol for axis in self.axes)])

    @cached_property
    def total(self) -> Expr:
        return product(axis.count for axis in self.axes)

    def ordered(self, accesses: Sequence[Access]) -> list[Axis]:
        """The axis that suits neighbouring threads best goes last."""
        accesses = [access for access in accesses if access.places.isdisjoint(self.reduced)]
        return sorted(self.axes, key=lambda axis: axis.cost(accesses), reverse=True)

    def is_movable(self, access: Access, indices: Iterable[Symbol] = (), guarded: bool = False) -> bool:
        """Whether any thread can make this access for an iteration, given the axes' and other `indices`.

        With `guarded`, that thread will first evaluate the conditions under which it is made.
        """
        captures = {capture.symbol: capture for capture in self.stage.captures}
        constant = {self.origins.place_of(s) for s, capture in captures.items() if capture.constant}
        known = {*self.given, *indices}
        return (
            access.lvalue is not None
            and (not access.conditional or (guarded and self._can_guard(access, known)))
            and _is_plain_data(access.node.type)
            and access.places <= self.origins.global_memory - self.reduced - constant
            and symbols(access.lvalue).keys() <= known
            and not any(map(_is_packed, find(access.lvalue, Member)))
        )

    def can_locate(self, access: Access) -> bool:
        """Whether its address is harmless to work out for an iteration that does not exist."""
        assert access.lvalue
        reads = self.origins.effects(build.address(access.lvalue)).reads
        return reads.isdisjoint(self.origins.memory) and not any(map(divides, walk(access.lvalue)))

    def _can_guard(self, access: Access, known: set[Symbol]) -> bool:
        """Its conditions and its address must be harmless to work out where it is not made."""
        assert access.lvalue
        subscripts = [node.index for node in find(access.lvalue, Index)]
        return (
            access.guards is not None
            and symbols(access.guards).keys() <= known
            and all(map(_is_harmless, walk([*access.guards, *subscripts])))
            and self.origins.effects(access.guards).reads.isdisjoint(self.origins.memory)
            and self.can_locate(access)
            and not any(map(may_wrap, walk(access.lvalue)))
        )

    def may_meet(self, one: Access, other: Access) -> bool:
        return one.may_meet(other) or not (self.apart or (one.places | other.places) & self.reduced)

    def is_unwritten(self, read: Access, until: Sequence[Access]) -> bool:
        """Whether it reads the same before the accesses in `until`. Other iterations leave it alone."""
        assert read.lvalue
        whole = replace(read, places=self.origins.effects(read.lvalue).reads & self.origins.memory)
        return not any(other.writes and self.may_meet(whole, other) for other in until)

    def early_reads(self, guarded: bool = False) -> list[Access]:
        """Those that can be made before the iteration starts."""
        writes: list[Access] = []
        found = []
        for access in self.accesses:
            if access.writes:
                writes.append(access)
            elif (
                not access.loops
                and self.is_movable(access, (), guarded)
                and self.is_unwritten(access, writes)
            ):
                found.append(access)
        return found

    def can_wait(self, write: Access, waiting: Sequence[Access]) -> bool:
        """Whether a store can be made after the iteration, in order with the other `waiting` ones."""
        assert write.lvalue
        later = self.accesses[self.accesses.index(write) + 1 :]
        found = replace(
            write, places=self.origins.effects(build.address(write.lvalue)).reads & self.origins.memory
        )
        return (
            not (write.reads or write.loops)
            and self.is_movable(write)
            and all(other.writes and other in waiting for other in later if self.may_meet(write, other))
            and not (
                found.places and any(other.writes and self.may_meet(found, other) for other in self.accesses)
            )
        )

    def with_plain_updates(self) -> Nest:
        """`y[i] += e` becomes `y[i] = y[i] + e`, whose load and store can move apart."""

        def expand(node: Node) -> Node:
            match node:
                case Eval(
                    Assign(ty.Int() | ty.Float(), target, Expr(ty.Int() | ty.Float()) as value, op)
                ) if op:
                    pass
                case Eval(Step(ty.Int() | ty.Float(), target, step)):
                    value, op = build.const(1), step[0]
                case _:
                    return node
            in_memory = self.origins.places(target) <= self.origins.memory - self.reduced
            if not in_memory or contains([target, value], (Assign, Step, Call, StmtExpr)):
                return node
            again = rewrite(target, Cloner(set(), set(), {}).clone)
            return build.assign(target, build.binary(op, again, value), node.span)

        body = rewrite(self.body, expand)
        return self if body is self.body else self.with_body(body)

    @cached_property
    def shares_variables(self) -> bool:
        """Whether a callee or a type names one of the body's variables, which then cannot be replaced."""
        own = declared_in(walk(self.body)) | {axis.symbol for axis in self.axes}
        return not own.isdisjoint(self.stage.in_callees()) or any(symbol.host_text for symbol in own)


def _place_of(access: Access) -> Hashable:
    """The same for two spellings of one element."""
    if access.offset is None or any(may_wrap(node) or _narrows(node) for node in walk(access.lvalue)):
        return access.lvalue
    return access.origin, access.node.type, access.offset.key


def _narrows(node: Node) -> bool:
    """Whether it may change a value in a way that a polynomial does not show."""
    match node:
        case Cast(ty.Int() as to, Expr(ty.Int() as given)):
            return to.size < ty.LONG.size and not to.holds(given)
    return False


def may_wrap(node: Node) -> bool:
    """Where the access is not made, as `i - 1` does at 0. No neighbour's address follows from that one."""
    if isinstance(node, Cast) and isinstance(given := node.operand.type, ty.Int):
        return node.type == ty.UINT and given.signed
    return isinstance(node, Unary | Binary) and node.type == ty.UINT


def _is_harmless(node: Node) -> bool:
    return isinstance(node, Const | Var | Unary | Binary | Cast | Choice) and not divides(node)


def _is_plain_data(type: ty.Type) -> bool:
    small = isinstance(type, ty.Record) and 0 < (ty.size_of(type) or 0) <= 2 * SECTOR
    return ty.is_arithmetic(type) or (small and not ty.holds_pointers(type))


def divides(node: Node) -> bool:
    return isinstance(node, Binary) and node.op in ("/", "%") and (build.constant(node.right) or 0) <= 0


def _is_packed(member: Member) -> bool:
    return member.field.packed or (isinstance(member.base.type, ty.Record) and bool(member.base.type.pack))


def product(counts: Iterable[Expr]) -> Expr:
    """For the launcher. It stays too large when it overflows."""
    total: Expr = build.const(1, ty.ULONG)
    for count in counts:
        first, second = build.constant(total), build.constant(count)
        if first == 1 or second == 1:
            total = count if first == 1 else total
        elif first is not None and second is not None:
            total = build.const(min(first * second, ty.LONG.max), ty.ULONG)
        else:
            total = Launched(ty.ULONG, Intrinsic(ty.LONG, "hicupy_times", (total, count)), "product")
    return total
