"""Give each partitioned loop its dimensions, and work out what is known about its iterations."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from hicupy.analysis.flow import Flow
from hicupy.analysis.invariants import Invariants
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins
from hicupy.analysis.ranges import interval, is_never_negative
from hicupy.analysis.trips import count_trips, divide_up, index_at, signed_step
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Broken, Partition, Schedule
from hicupy.ir.geometry import MAX_THREADS
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Case,
    Const,
    Declare,
    Eval,
    Expr,
    Label,
    Launched,
    Loop,
    Node,
    Stmt,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, map_children, map_each, symbols
from hicupy.passes.context import Abandoned, Context, geometry_of


def schedule_loops(kernel: Kernel, context: Context) -> Kernel:
    if contains(kernel.body, Broken):
        raise Abandoned
    scheduler = _Scheduler(kernel, context)
    body = map_each(kernel.body, lambda statement: scheduler.visit(statement, 0, 0))
    if scheduler.failed:
        raise Abandoned
    return replace(kernel, body=body)


class _Scheduler:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.report, self.geometry = kernel, context.report, geometry_of(kernel)
        self.host, self.origins = context.host, Origins(kernel)
        self.invariants = Invariants(kernel, self.origins)
        self.failed = False
        self.ceilings: dict[Symbol, int] = {}  # of the enclosing loops' indices

    @cached_property
    def flow(self) -> Flow:
        return kernel_flow(self.kernel, self.origins)

    def visit(self, node: Node, blocks_used: int, threads_used: int) -> Node:
        if not isinstance(node, Stmt):
            return node
        if not isinstance(node, Partition):
            outside, self.ceilings = self.ceilings, self.ceilings | self._halved(node)
            node = map_children(node, lambda child: self.visit(child, blocks_used, threads_used))
            self.ceilings = outside
            return node
        if not self._has_dimensions(node, blocks_used, threads_used):
            self.failed = True
            return node
        inside = blocks_used + bool(node.over_block), threads_used + node.over_thread
        body = map_each(node.body, lambda statement: self.visit(statement, *inside))
        return self._schedule(
            node, body, blocks_used if node.over_block else None, threads_used if node.over_thread else None
        )

    def _halved(self, loop: Stmt) -> dict[Symbol, int]:
        """The index of a loop such as `for (n = 32; n > 0; n /= 2)`, with the value that it starts from."""
        if not isinstance(loop, Loop):
            return {}
        match loop.init:
            case (Declare(index, Const(value=first)),) | (
                Eval(Assign(target=Var(symbol=index), value=Const(value=first), op="")),
            ):
                pass
            case _:
                return {}
        match loop.step:
            case Assign(target=Var(symbol=stepped), value=Const(value=amount), op="/" | ">>") if (
                stepped is index and min(first, amount) > 0
            ):
                rest = [*loop.body, *filter(None, [loop.condition])]
                fixed = index not in self.origins.effects(rest).writes | self.origins.memory
                return {index: first} if fixed and not contains(rest, (Label, Case)) else {}
        return {}

    def _is_within(self, loop: Partition, threads: Expr) -> bool:
        """Whether it is a step of a reduction tree, with a thread for each iteration."""
        ceiling = self.ceilings.get(loop.bound.symbol) if isinstance(loop.bound, Var) else None
        rises = loop.comparison == "<" and isinstance(loop.start, Const) and loop.start.value >= 0
        return rises and ceiling is not None and ceiling <= (build.constant(threads) or 0)

    def _has_dimensions(self, loop: Partition, blocks_used: int, threads_used: int) -> bool:
        if not loop.over_block and not loop.over_thread:
            message = "this 'loop_partition' does not say what the loop is divided among"
            self.report.error("geometry", loop.span, message, "add 'over_tblock', 'over_thread' or both")
            return False
        spaces = (
            ("tblock", loop.over_block, blocks_used, self.kernel.grid),
            ("thread", loop.over_thread, threads_used, self.kernel.block),
        )
        for space, wanted, used, sizes in spaces:
            if wanted and used >= len(sizes):
                message = f"kernel '{self.kernel.name}' has no '{space}' dimension left for this loop"
                self.report.error(
                    "out-of-dimensions",
                    loop.span,
                    message,
                    f"add a size to '{space}(...)', or drop 'over_{space}'",
                )
                return False
        return True

    def _schedule(self, loop: Partition, body: Body, block: int | None, thread: int | None) -> Stmt:
        assert isinstance(loop.index, Var) and isinstance(type := loop.index.type, ty.Int)
        name = loop.index.symbol.name
        before: list[Stmt] = []

        def once(role: str, value: Expr) -> Expr:
            value = self.invariants.hoisted(value, f"{name}_{role}")
            if isinstance(value, Launched) or self.invariants.value(value):
                return value
            declared, value = build.bind(f"{name}_{role}", value, loop.span)
            before.extend(declared)
            return value

        start, step = once("start", loop.start), once("step", signed_step(loop.step, type, loop.comparison))
        bound = self.invariants.value(loop.bound) or loop.bound
        trips, most = count_trips(start, loop.comparison, bound, step)
        counter = ty.UINT if most <= ty.UINT.max else ty.ULONG
        count = once("count", build.cast(trips, counter))
        blocks = build.const(1) if block is None else self.geometry.blocks(block)
        threads = build.const(1) if thread is None else self.geometry.threads(thread)
        slack = self._slack(loop, start, bound, step, block, thread)
        chunk = None
        if loop.over_block == "BLOCK":
            each = threads if slack == Poly() else divide_up(count, blocks)
            chunk = once("chunk", build.cast(each, counter))
        most_blocks = 1 if block is None else self.geometry.most_blocks[block]
        most_threads = build.constant(threads) or MAX_THREADS
        reach = most_blocks + most_threads if chunk else most_blocks * most_threads
        single, full, covered = _evenness(count, blocks, threads, chunk)
        single = single or (slack is not None and is_never_negative(slack))
        single = single or (block is None and self._is_within(loop, threads))
        full, covered = full or slack == Poly(), covered or slack == Poly()
        # Sizes that follow the loop's own bounds are usually meant to cover it.
        follows = block is not None and not symbols(self.kernel.grid[block]).keys().isdisjoint(symbols(bound))
        only_round = None
        if (single or follows) and isinstance(chunk, Launched) and isinstance(threads, Const):
            chunk = replace(chunk, usual=threads.value)
        if follows and not single and self.invariants.value(count):
            everyone = build.mul(build.cast(blocks, ty.ULONG), threads)
            only_round = Launched(ty.INT, build.binary("<=", count, everyone), f"{name}_once", usual=1)
        furthest = most if slack == Poly() else most_blocks * most_threads if single else most + reach
        fits = counter == ty.ULONG or furthest <= counter.max
        first, running = build.temporary(f"{name}_first", type), build.temporary(f"{name}_running", ty.INT)
        schedule = Schedule(
            block, thread, count, chunk, single, full, covered, fits, first, running, only_round
        )
        after = []
        if not loop.declares and self.flow.is_read(self.flow.after(loop), loop.index.symbol):
            after.append(build.assign(loop.index, index_at(start, step, count), loop.span))
        loop = replace(loop, start=start, step=step, bound=bound, body=body, schedule=schedule)
        return Block((*before, loop, *after), span=loop.span) if before or after else loop

    def _slack(
        self, loop: Partition, start: Expr, bound: Expr, step: Expr, block: int | None, thread: int | None
    ) -> Poly | None:
        """How many more threads there are than iterations, in the user's own variables."""
        start = self.invariants.value(start.value if isinstance(start, Launched) else start) or start
        stride = build.constant(step)
        wraps = loop.comparison == "!=" and start.type != ty.INT
        if stride not in (1, -1) or wraps or not self.invariants.value(bound):
            return None
        # The geometry is spelt without the host's temporaries.
        first, last = (Poly.of(self.host.expanded(self.kernel.host, end)) for end in (start, bound))
        count = (last - first) * stride + (loop.comparison in ("<=", ">="))
        blocks = Poly.of(1 if block is None else self.kernel.grid[block])
        threads = Poly.of(1 if thread is None else self.kernel.block[thread])
        mixed = isinstance(bound.type, ty.Int) and not bound.type.signed and interval(start)[0] < 0
        slack = blocks * threads - count
        # An unsigned `n - 2` is huge, not negative, when the loop is empty.
        may_wrap = slack == Poly() and any(atom.type == ty.UINT for atom in count.atoms)
        return None if mixed else slack + may_wrap


def _evenness(count: Expr, blocks: Expr, threads: Expr, chunk: Expr | None) -> tuple[bool, bool, bool]:
    """Schedule's `single`, `full` and `covered`, as far as constants show them."""
    n, b, t, c = map(build.constant, (count, blocks, threads, chunk))
    if n is None or b is None or t is None:
        return False, t == 1, False
    each = t if c is None else c
    full = t == 1 or (n % t == 0 if c is None else c % t == 0 and n % max(1, c) == 0)
    return n <= b * t, full, (b - 1) * each < n
