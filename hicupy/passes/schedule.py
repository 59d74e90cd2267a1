"""Give each partitioned loop its dimensions, and work out what is known about its iterations."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.invariants import Invariants
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins
from hicupy.analysis.ranges import interval, is_never_negative
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Broken, Partition, Schedule
from hicupy.ir.geometry import MAX_THREADS
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Const, Expr, Intrinsic, Launched, Node, Stmt, Var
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
        origins = Origins(kernel)
        self.invariants, self.flow = Invariants(kernel, origins), kernel_flow(kernel, origins)
        self.failed = False

    def visit(self, node: Node, blocks_used: int, threads_used: int) -> Node:
        if not isinstance(node, Stmt):
            return node
        if not isinstance(node, Partition):
            return map_children(node, lambda child: self.visit(child, blocks_used, threads_used))
        if not self._has_dimensions(node, blocks_used, threads_used):
            self.failed = True
            return node
        inside = blocks_used + bool(node.over_block), threads_used + node.over_thread
        body = map_each(node.body, lambda statement: self.visit(statement, *inside))
        return self._schedule(
            node, body, blocks_used if node.over_block else None, threads_used if node.over_thread else None
        )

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

        start, step = once("start", loop.start), once("step", _signed(loop.step, type, loop.comparison))
        bound = self.invariants.value(loop.bound) or loop.bound
        trips, most = _trips(start, loop.comparison, bound, step)
        counter = ty.UINT if most <= ty.UINT.max else ty.ULONG
        count = once("count", build.cast(trips, counter))
        blocks = build.const(1) if block is None else self.geometry.blocks(block)
        threads = build.const(1) if thread is None else self.geometry.threads(thread)
        slack = self._slack(loop, start, bound, step, block, thread)
        chunk = None
        if loop.over_block == "BLOCK":
            each = threads if slack == Poly() else _divide_up(count, blocks)
            chunk = once("chunk", build.cast(each, counter))
        most_blocks = 1 if block is None else self.geometry.most_blocks[block]
        most_threads = build.constant(threads) or MAX_THREADS
        reach = most_blocks + most_threads if chunk else most_blocks * most_threads
        single, full, covered = _evenness(count, blocks, threads, chunk)
        single = single or (slack is not None and is_never_negative(slack))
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
        count = (Poly.of(bound) - Poly.of(start)) * stride + (loop.comparison in ("<=", ">="))
        blocks = Poly.of(1 if block is None else self.kernel.grid[block])
        threads = Poly.of(1 if thread is None else self.kernel.block[thread])
        mixed = isinstance(bound.type, ty.Int) and not bound.type.signed and interval(start)[0] < 0
        slack = blocks * threads - count
        # An unsigned `n - 2` is huge, not negative, when the loop is empty.
        may_wrap = slack == Poly() and any(atom.type == ty.UINT for atom in count.atoms)
        return None if mixed else slack + may_wrap


def index_at(start: Expr, step: Expr, iteration: Expr) -> Expr:
    """Unsigned arithmetic, so that the value past the last iteration does no harm."""
    assert isinstance(type := ty.promote(start.type), ty.Int)
    wrapping = ty.unsigned(type)
    start, iteration = build.cast(start, wrapping), build.cast(iteration, wrapping)
    if isinstance(step, Const) and step.value < 0:
        return build.binary("-", start, build.mul(iteration, build.const(-step.value, wrapping)))
    return build.add(start, build.mul(iteration, build.cast(step, wrapping)))


def _signed(step: Expr, index: ty.Int, comparison: str) -> Expr:
    """A step in a signed type. Adding 255 to an `unsigned char` that counts down takes one away."""
    if not isinstance(step, Const):
        return build.cast(step, ty.INT if index.size <= 4 else ty.LONG)
    values = 1 << 8 * index.size
    rising = step.value % values < values // 2 if comparison == "!=" else comparison.startswith("<")
    return build.const(step.value % values - (0 if rising else values), ty.LONG)


def _divide_up(count: Expr, parts: Expr) -> Expr:
    if isinstance(count, Const) and isinstance(parts, Const):
        return build.const(-(-count.value // parts.value))
    if build.constant(parts) == 1:
        return count
    return Intrinsic(ty.ULONG, "hicupy_divide_up", (build.cast(count, ty.ULONG), build.cast(parts, ty.ULONG)))


def _trips(start: Expr, comparison: str, bound: Expr, step: Expr) -> tuple[Expr, int]:
    """The number of iterations, and the most that it can be."""
    assert isinstance(index := start.type, ty.Int)
    if comparison == "!=":
        up, down = (
            _steps(ty.unsigned(index), *ends)
            for ends in ((start, bound, step), (bound, start, build.unary("-", step)))
        )
        trips = build.choice(build.binary(">", step, 0), up, down)
        ordered = index.signed and index.size >= 4
        return trips, build.constant(trips) or (_widest(start, bound) if ordered else ty.unsigned(index).max)
    rising = comparison.startswith("<")
    if isinstance(bound.type, ty.Float):
        rounding = "ceil" if comparison in ("<", ">=") else "floor"
        bound = build.cast(Intrinsic(ty.DOUBLE, rounding, (build.cast(bound, ty.DOUBLE),)), ty.LONG)
    assert isinstance(compared := ty.common_type(index, bound.type), ty.Int)
    start, bound = build.cast(start, compared), build.cast(bound, compared)
    low, high = (start, bound) if rising else (bound, start)
    stride = step if rising else build.unary("-", step)
    wide = ty.unsigned(compared)
    distance = build.sub(build.cast(high, wide), build.cast(low, wide))
    if comparison.endswith("="):
        some = build.add(_divide(distance, stride), 1)
    else:
        some = _divide_up(distance, stride)
    trips = build.choice(
        build.binary("<=" if comparison.endswith("=") else "<", low, high),
        build.cast(some, wide),
        Const(wide, 0),
    )
    if isinstance(trips, Const):
        return trips, trips.value
    # A loop that ends stays within its index's range.
    least, most = interval(low)[0], interval(high)[1]
    most = min(most - least, index.max - index.min) // max(
        1, build.constant(stride) or 1
    ) + comparison.endswith("=")
    return trips, max(0, min(most, ty.unsigned(index).max))


def _divide(distance: Expr, stride: Expr) -> Expr:
    if isinstance(stride, Const) and stride.value > 0:
        return build.div(distance, build.cast(stride, distance.type))
    return Intrinsic(
        ty.ULONG, "hicupy_divide", (build.cast(distance, ty.ULONG), build.cast(stride, ty.ULONG))
    )


def _steps(type: ty.Int, low: Expr, high: Expr, stride: Expr) -> Expr:
    distance = build.cast(
        build.cast(build.sub(build.cast(high, type), build.cast(low, type)), type), ty.ULONG
    )
    return _divide(distance, stride)


def _widest(start: Expr, bound: Expr) -> int:
    (a, b), (c, d) = interval(start), interval(bound)
    assert isinstance(start.type, ty.Int)
    return min(max(d - a, b - c), ty.unsigned(start.type).max)


def _evenness(count: Expr, blocks: Expr, threads: Expr, chunk: Expr | None) -> tuple[bool, bool, bool]:
    """Schedule's `single`, `full` and `covered`, as far as constants show them."""
    n, b, t, c = map(build.constant, (count, blocks, threads, chunk))
    if n is None or b is None or t is None:
        return False, t == 1, False
    each = t if c is None else c
    full = t == 1 or (n % t == 0 if c is None else c % t == 0 and n % max(1, c) == 0)
    return n <= b * t, full, (b - 1) * each < n
