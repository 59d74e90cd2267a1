"""The loop that runs one thread's share of a partitioned loop's iterations."""

from __future__ import annotations

from hicupy.analysis.trips import index_at
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.geometry import Geometry
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Builtin,
    Const,
    Declare,
    Expr,
    If,
    Intrinsic,
    Launched,
    Loop,
    Stmt,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.traverse import contains, symbols


def any_thread(condition: Expr) -> Expr:
    """True in all of a block's threads if it is true in one. They must all ask."""
    return Intrinsic(
        ty.INT, "__syncthreads_or", (build.convert(build.cast(condition, ty.BOOL, True), ty.INT),), pure=False
    )


class Rounds:
    """A block's iterations are `first` up to `last`; a round is one for each of its threads."""

    def __init__(self, loop: Partition, geometry: Geometry) -> None:
        assert loop.schedule and isinstance(loop.index, Var)
        self.loop, self.schedule, self.name = loop, loop.schedule, loop.index.symbol.name
        schedule, self.type = loop.schedule, loop.schedule.count.type
        block, thread = schedule.block_dimension, schedule.thread_dimension
        self.thread = build.cast(
            build.const(0) if thread is None else geometry.thread_index(thread), self.type
        )
        self.threads = build.cast(build.const(1) if thread is None else geometry.threads(thread), self.type)
        self.stride: Expr = self.threads
        self.first: Expr = Const(self.type, 0)
        self.before: list[Stmt] = []
        if block is not None:
            self.first = self._scaled(geometry.block_index(block), schedule.chunk or self.threads)
            if schedule.chunk is None:
                self.stride = self._all_threads(geometry.blocks(block))

    def _scaled(self, block: Expr, each: Expr) -> Expr:
        if self.schedule.fits or build.constant(block) == 0:
            return build.mul(build.cast(block, self.type), each)
        return Intrinsic(
            self.type, "hicupy::scaled", (build.cast(block, ty.ULONG), each, self.schedule.count)
        )

    def _all_threads(self, blocks: Expr) -> Expr:
        assert isinstance(self.type, ty.Int)
        total = build.mul(build.cast(blocks, ty.ULONG), build.cast(self.threads, ty.ULONG))
        total = build.cast(
            total if self.schedule.fits else build.minimum(total, build.const(self.type.max, ty.ULONG)),
            self.type,
        )
        return total if isinstance(total, Const) else Launched(self.type, total, f"{self.name}_stride")

    def _named(self, role: str, value: Expr) -> Expr:
        declared, value = build.bind(f"{self.name}_{role}", value, self.loop.span)
        self.before += declared
        return value

    def _advanced(self, counter: Expr, amount: Expr, last: Expr, safely: bool = False) -> Expr:
        """A sum that stops at `last` where it could otherwise wrap."""
        if (self.schedule.fits and not safely) or 0 in (build.constant(counter), build.constant(amount)):
            return build.add(counter, amount)
        return Intrinsic(self.type, "hicupy::advanced", (counter, amount, last))

    def _span(self) -> tuple[Expr, Expr]:
        count, chunk = self.schedule.count, self.schedule.chunk
        first = self._named("begin", self.first)
        if chunk is None or build.constant(first) == 0:
            return first, count
        end = self._advanced(first, chunk, count)
        exact = self.schedule.covered and self._chunks_divide()
        return first, self._named(
            "end", end if exact or not self.schedule.fits else build.minimum(end, count)
        )

    def _index(self, iteration: Expr) -> Stmt:
        loop = self.loop
        assert isinstance(loop.index, Var)
        value = build.convert(index_at(loop.start, loop.step, iteration), loop.index.type)
        return (
            Declare(loop.index.symbol, value, span=loop.span)
            if loop.declares
            else build.assign(loop.index, value, loop.span)
        )

    def _for(self, counter: Symbol, start: Expr, test: Expr, following: Expr, body: Body) -> Stmt:
        span, variable = self.loop.span, build.var(counter)
        step = Assign(counter.type, variable, following)
        if isinstance(following, Binary) and following.left == variable:
            step = Assign(counter.type, variable, following.right, "+")
        init = (Declare(counter, start, span=span),)
        loop = Loop(
            init, test, step, body, Target("loop_end"), self.loop.next, unroll=self.loop.unroll, span=span
        )
        return Block((*self.before, loop), span=span)

    def _once(self, condition: Expr, head: Body, body: Body) -> Stmt:
        span = self.loop.span
        return Block(
            (*self.before, *head, *build.guarded(condition, (Block(body, self.loop.next, span=span),), span)),
            span=span,
        )

    def independent(self, body: Body) -> Stmt:
        """For a body that each thread runs alone."""
        schedule = self.schedule
        if schedule.single and schedule.fits:
            tests = []
            if schedule.chunk and not schedule.full and schedule.chunk != self.threads:
                tests.append(build.binary("<", self.thread, schedule.chunk))
            number = build.add(self.first, self.thread)
            counter = build.temporary(f"{self.name}_number", self.type)
            exact = schedule.covered and (schedule.full or self._chunks_divide())
            head = () if exact else (Declare(counter, number, span=self.loop.span),)
            number = number if exact else build.var(counter)
            tests += [] if exact else [build.binary("<", number, schedule.count)]
            return self._merged(head, tests, self._index(number), body)
        first, last = self._span()
        counter = build.temporary(f"{self.name}_number", self.type, const=False)
        number = build.var(counter)
        start, following = self._advanced(first, self.thread, last), self._advanced(number, self.stride, last)
        test = build.binary("<", number, last)
        if schedule.single:
            return self._once(
                test, (Declare(counter, start, span=self.loop.span),), (self._index(number), *body)
            )
        return self._for(
            counter, start, test, self._unless_done(following, last), (self._index(number), *body)
        )

    def _unless_done(self, following: Expr, last: Expr) -> Expr:
        once = self.schedule.only_round
        return build.choice(once, last, following) if once else following

    def _merged(self, head: Body, tests: list[Expr], index: Stmt, body: Body) -> Stmt:
        """A nest has one test, not one for each loop: branches before the first load delay it."""
        inner = body
        while len(inner) == 1 and isinstance(inner[0], Block) and not inner[0].exit:
            inner = inner[0].body
        counters = tuple(s for s in inner[:-1] if isinstance(s, Declare) and s.symbol.generated)
        if counters and len(counters) == len(inner) - 1 and isinstance(test := inner[-1], If):
            moved = [*counters, test.condition]
            from_launch = symbols(moved).keys() <= {counter.symbol for counter in counters}
            if from_launch and contains(counters, Builtin) and not test.otherwise:
                head, tests, body = head + counters, [*tests, test.condition], test.then
        return self._once(build.conjunction(tests), head, (index, *body))

    def _chunks_divide(self) -> bool:
        count, chunk = build.constant(self.schedule.count), build.constant(self.schedule.chunk)
        return bool(count and chunk and count % chunk == 0)

    def together(self, active: Symbol | None, body: Body) -> Stmt:
        """For a body with barriers: every thread runs every round, and `active` says who has an iteration."""
        schedule, span = self.schedule, self.loop.span
        first, last = self._span()
        counter = build.temporary(f"{self.name}_round", self.type, const=False)
        round = first if schedule.single else build.var(counter)
        left = build.sub(last, round)
        running = self.threads if schedule.full else build.minimum(left, self.threads)
        origin = build.convert(index_at(self.loop.start, self.loop.step, round), schedule.first.type)
        head: list[Stmt] = [
            Declare(schedule.first, origin, span=span),
            Declare(schedule.running, build.convert(running, ty.INT), span=span),
        ]
        head += (
            [Declare(active, build.convert(build.binary("<", self.thread, left), ty.BOOL), span=span)]
            if active
            else []
        )
        body = (*head, self._index(build.add(round, self.thread)), *body)
        if schedule.single:
            return self._once(
                build.const(1) if schedule.covered else build.binary("<", first, last), (), body
            )
        following = self._unless_done(self._advanced(round, self.stride, last), last)
        return self._for(counter, first, build.binary("<", round, last), following, body)

    def voted(self, mask: Expr, active: Symbol, body: Body) -> Stmt:
        """For threads whose counts differ: rounds go on while any thread has an iteration."""
        span = self.loop.span
        first, last = self._span()
        counter = build.temporary(f"{self.name}_number", self.type, const=False)
        number = build.var(counter)
        has_one = build.conjunction([mask, build.binary("<", number, last)])
        index = self._index(number)
        head: Body = (Declare(active, build.convert(has_one, ty.BOOL), span=span),)
        head += (index,) if self.loop.declares else build.guarded(build.var(active), (index,), span)
        start, following = (
            self._advanced(first, self.thread, last),
            self._advanced(number, self.stride, last, safely=True),
        )
        return self._for(counter, start, any_thread(has_one), following, (*head, *body))
