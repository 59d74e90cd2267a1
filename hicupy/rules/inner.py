"""A partitioned loop inside a nest's body, and how a group of threads shares its iterations."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, reduce
from itertools import takewhile

from hicupy.analysis.accesses import Access
from hicupy.analysis.flow import Flow
from hicupy.analysis.origins import addressed_in, declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Cast,
    Const,
    Declare,
    Expr,
    Loop,
    Node,
    Stmt,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.sequential import opened, sequential
from hicupy.ir.traverse import contains, find, node_count, substitute, symbols, walk
from hicupy.rules.journal import Inapplicable
from hicupy.rules.mapping import array, copy_of, digits, element, named, repeat, replaced
from hicupy.rules.nest import Axis, Nest, product

AT_ONCE = 4  # iterations whose loads a thread has under way
_LARGEST_UNROLLED = 150
_PLAIN = (Const, Var, Unary, Binary, Cast)


def inner_loops(nest: Nest) -> list[Inner]:
    loops = list(find(nest.body, Partition))
    nested = {id(inner) for loop in loops for inner in find(loop.body, Partition)}
    return [Inner(nest, loop) for loop in loops if id(loop) not in nested]


def longest_of(loops: list[Inner]) -> Expr | None:
    """The most iterations of any, if the launcher can count them all."""
    counts = [loop.count for loop in loops if loop.count]
    return reduce(build.maximum, counts) if len(counts) == len(loops) else None


def suit_threads(nest: Nest, loops: list[Inner]) -> bool:
    """Whether accesses coalesce at least as well along these loops as along the nest's own."""
    near = sum(any(axis.is_near(access) for axis in loop.axes) for loop in loops for access in loop.accesses)
    inside = [access for loop in loops for access in loop.accesses]
    return near >= max(sum(map(axis.is_near, inside)) for axis in nest.axes)


def is_quiet(nest: Nest, tree: Node | list[Node] | Body) -> bool:
    """Whether every thread may run it."""
    effects = nest.origins.effects(tree)
    return not (effects.impure or effects.writes & nest.origins.memory or effects.reads & nest.reduced)


def private_writes(nest: Nest, node: Stmt) -> list[Symbol]:
    written = nest.origins.effects(node).writes - nest.origins.memory
    inside = set() if isinstance(node, Declare) else declared_in(walk(node))
    return sorted(written - inside, key=lambda symbol: symbol.name)


class Inner:
    """`loops` are the loop, and those directly inside it that make a box with it."""

    def __init__(self, nest: Nest, outer: Partition) -> None:
        self.nest, self.outer, self.span, self.loops = nest, outer, outer.span, [outer]
        while len(body := opened(self.loops[-1].body)) == 1 and isinstance(inner := body[0], Partition):
            if not self._can_join(inner):
                break
            self.loops.append(inner)
        self.limits = [limit for loop in self.loops for limit in (loop.start, loop.bound, loop.step)]
        self.accesses = [access for access in nest.accesses if any(loop is outer for loop in access.loops)]
        axes = (
            Axis.of(loop, loop.span, nest.invariants) or Axis.of(loop, loop.span, None) for loop in self.loops
        )
        self.axes = sorted(filter(None, axes), key=lambda axis: axis.cost(self.accesses), reverse=True)
        known = all(nest.invariants.value(axis.count) for axis in self.axes)
        # For the launcher, if it can tell.
        self.count = product(axis.count for axis in self.axes) if known else None
        self.reductions = tuple(
            r for r in outer.reductions if nest.origins.covered(r.section).isdisjoint(nest.reduced)
        )

    @property
    def usual_count(self) -> Expr | None:
        """For the launcher: the count in the nest's middle iteration, if indices and sizes give it."""
        facts = (fact for access in self.accesses[:1] for fact in access.facts)
        headers = [holds for loop, holds in facts if any(loop is own for own in self.loops)]
        middle = {axis.symbol: axis.at(build.div(axis.count, 2)) for axis in self.nest.axes}
        axes = []
        for header in headers:
            assert isinstance(header, Counted)
            start, bound = substitute((header.start, header.bound), middle)
            axes.append(Axis.of(replace(header, start=start, bound=bound), self.span, self.nest.invariants))
        return product(axis.count for axis in axes if axis) if axes and all(axes) else None

    def _can_join(self, inner: Partition) -> bool:
        limits = [inner.start, inner.bound, inner.step]
        fixed = all(map(self.nest.invariants.value, limits)) or all(
            isinstance(node, _PLAIN) and getattr(node, "op", "") not in ("/", "%") for node in walk(limits)
        )
        changed = self.nest.origins.effects(self.outer).writes
        return (
            fixed
            and changed.isdisjoint(symbols(limits))
            and set(inner.reductions) <= set(self.outer.reductions)
        )

    def require_shareable(self, flow: Flow) -> None:
        """Each thread has its own of the outer iteration's variables."""
        origins = self.nest.origins
        reduced = {place for r in self.reductions for place in origins.covered(r.section)}
        if not is_quiet(self.nest, self.outer.start) or reduced & origins.memory:
            raise Inapplicable("its start has a side effect, or it reduces into an array in device memory")
        elsewhere = addressed_in(walk(self.nest.body, lambda node: node is self.outer))
        if not elsewhere.isdisjoint(axis.symbol for axis in self.axes):
            raise Inapplicable("a pointer from the loop around it leads to its index")
        after, inside = flow.after(self.outer), [flow.before(s) for s in self.loops[-1].body[:1]]
        for symbol in private_writes(self.nest, self.outer):
            points = [after] if any(symbol is axis.symbol for axis in self.axes) else [after, *inside]
            if symbol not in reduced and any(flow.is_read(point, symbol) for point in points):
                raise Inapplicable(
                    f"its iterations write '{symbol.name}', which belongs to the loop around it"
                )

    @cached_property
    def updated(self) -> list[Access]:
        """The reads that precede all writes, if it writes what it reads. nvcc would not move them."""
        origins, own = self.nest.origins, self.loops[-1]
        reads = list(takewhile(lambda access: not access.writes, self.accesses))
        if not any(a.writes and self.nest.may_meet(a, read) for a in self.accesses for read in reads):
            return []
        changed = origins.effects(own.body).writes - origins.memory | declared_in(walk(own.body))
        return [
            read
            for read in reads
            if read.lvalue
            and read.loops[-1] is own
            and not read.conditional
            and ty.is_arithmetic(read.node.type)
            if read.places <= origins.global_memory - self.nest.reduced
            and changed.isdisjoint(symbols(read.lvalue))
        ]

    def strided(self, rank: Expr, threads: Expr) -> Body:
        """Thread `rank` of so many `threads` takes its share, several iterations at a time."""
        code: list[Stmt] = []
        axes = [
            replace(
                axis,
                start=named(f"{axis.name}_start", axis.start, code),
                step=named(f"{axis.name}_step", axis.step, code),
                count=named(f"{axis.name}_count", axis.count, code),
            )
            for axis in self.axes
        ]
        total = named("iterations", build.product(axis.count for axis in axes), code)
        body = (Block(sequential(self.loops[-1].body), self.loops[-1].next),)
        short = not contains(body, Loop) and node_count(body) <= _LARGEST_UNROLLED
        each, early = (AT_ONCE, self.updated) if short else (1, [])
        loaded = {read.lvalue: array(f"{read.name}_part", read.node.type, each) for read in early}
        number = build.var(build.temporary("number", ty.ULONG, const=False))
        threads = build.cast(threads, ty.ULONG)

        def ahead(turns: Expr | int) -> Expr:
            return build.add(number, build.mul(threads, turns))

        def one(turn: Expr, body: Body = body) -> Body:
            head: list[Stmt] = []
            sizes = [(f"{axis.name}_number", axis.count) for axis in axes]
            places = digits(ahead(turn), sizes, head, on_device=True)
            return (Block((*head, *map(Axis.declare, axes, places), *copy_of(body, renamed=False))),)

        def if_left(turn: Expr) -> Body:
            return build.guarded(build.binary("<", ahead(turn), total), one(turn), self.span)

        def loads(turn: Expr) -> Body:
            return one(
                turn,
                tuple(
                    build.assign(element(part, turn), place, self.span)
                    for place, part in loaded.items()
                    if place
                ),
            )

        def work(turn: Expr) -> Body:
            values = {id(read.node): element(loaded[read.lvalue], turn) for read in early}
            return one(turn, (Block(sequential(replaced(self.loops[-1].body, values)), self.loops[-1].next),))

        first = (
            (*(Declare(part.symbol) for part in loaded.values()), *repeat("turn", each, loads))
            if early
            else ()
        )
        test, step = (
            build.binary("<", ahead(each - 1), total),
            Assign(ty.ULONG, number, build.mul(threads, each), "+"),
        )
        loop = Loop(
            (),
            test,
            step,
            (*first, *repeat("turn", each, work)),
            Target("end"),
            Target("next"),
            unroll="unroll 1",
        )
        rest = repeat("turn", each - 1, if_left) if short else ()
        return (*code, Declare(number.symbol, build.cast(rank, ty.ULONG)), loop, *rest)
