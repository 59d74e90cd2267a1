"""Check that partitioned loops are counted loops, and that all threads reach each barrier."""

from collections.abc import Iterator

from hicupy.analysis.accesses import locate
from hicupy.analysis.origins import Origins
from hicupy.analysis.values import Trace
from hicupy.ir import build
from hicupy.ir.atomics import is_atomic
from hicupy.ir.directives import Barrier, Partition
from hicupy.ir.fold import fold
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Expr, If, Index, Intrinsic, Loop, Node, Step, Stmt, Switch, Var
from hicupy.ir.traverse import children, contains, find, rewrite, substitute, symbols, walk
from hicupy.passes.context import Context, geometry_of

_MOST_TRIED = 4096
_WARP = 32


def check_loops(kernel: Kernel, context: Context) -> Kernel:
    origins = Origins(kernel)
    for loop in find(kernel.body, Partition):
        assert isinstance(loop.index, Var)
        index, limits = loop.index.symbol, origins.effects([loop.bound, loop.step])
        if limits.writes or limits.impure:
            message = f"the bound or step of the partitioned loop over '{index.name}' has a side effect"
            context.report.error("loop-form", loop.bound.span, message, "compute it before the loop")
        fixed = {index} | (limits.reads - origins.memory)
        for node in walk(loop.body):
            if isinstance(node, Assign | Step | Partition):
                written = origins.places(node.index if isinstance(node, Partition) else node.target)
            elif isinstance(node, Call | Intrinsic):
                written = origins.effects(node).writes - origins.effects(node.arguments).writes
            else:
                continue
            if written & fixed and _is_beside_limits(node, loop, origins):
                continue
            for symbol in written & fixed:
                role = "the index" if symbol is index else "in the bound or step"
                message = f"'{symbol.name}' is {role} of a partitioned loop, whose body may not assign it"
                context.report.error("index-assigned", node.span, message, "assign to another variable")
    return kernel


def _is_beside_limits(write: Node, loop: Partition, origins: Origins) -> bool:
    """Whether it sets another element than the limits read, as `size[level + 1]` is beside `size[level]`."""
    target = build.deref(write.arguments[0]) if is_atomic(write) else getattr(write, "target", None)
    if not isinstance(target, Index) or not (array := build.root(target)):
        return False
    offset = locate(target)[1]

    def without_others(node: Node) -> Node:
        if not isinstance(node, Index) or node.type != target.type or build.root(node) is not array:
            return node
        return build.const(0) if (offset - locate(node)[1]).constant else node

    rest = origins.effects(rewrite((loop.bound, loop.step), without_others))
    return array not in rest.reads and origins.effects(loop).writes.isdisjoint(symbols(offset.atoms))


def check_divergence(kernel: Kernel, context: Context) -> Kernel:
    """Evaluate each condition around a barrier for the iterations that a block runs together."""
    if not contains(kernel.body, Barrier):
        return kernel
    trace = Trace(kernel, Origins(kernel))

    def differs(statement: Stmt, loops: list[Partition]) -> bool:
        match statement:
            case If(condition):
                test = build.unary("!", trace.before(statement).expand(condition))
            case Switch(selector):
                test = trace.before(statement).expand(selector)
            case Loop(condition=Expr() as condition, test_first=True):
                test = build.unary("!", trace.first_test(statement).expand(condition))
            case _:
                return False
        return any(_differs(test, loop, loops, kernel, trace) for loop in loops if loop.over_thread)

    def visit(node: Node, loops: list[Partition]) -> None:
        if not isinstance(node, Stmt) or not contains(node, Barrier):
            return
        if differs(node, loops):
            for barrier in find(node, Barrier):
                message = f"only some threads of a block reach this barrier, because of line {node.span.line}"
                context.report.error(
                    "divergent-barrier", barrier.span, message, "move it out of the condition"
                )
            return
        for child in children(node):
            visit(child, [*loops, node] if isinstance(node, Partition) else loops)

    for statement in kernel.body:
        visit(statement, [])
    return kernel


def _differs(test: Expr, varied: Partition, loops: list[Partition], kernel: Kernel, trace: Trace) -> bool:
    def at(iteration: int) -> int | None:
        value = test
        for loop in reversed(loops):
            assert isinstance(loop.index, Var)
            index = build.add(loop.start, build.mul(loop.step, iteration if loop is varied else 0))
            value = substitute(
                value, {loop.index.symbol: build.cast(trace.before(loop).expand(index), loop.index.type)}
            )
        return build.constant(fold(value))

    if at(0) is None and at(1) is None:
        return False
    return any(len({at(iteration) for iteration in group} - {None}) > 1 for group in _groups(varied, kernel))


def _groups(loop: Partition, kernel: Kernel) -> Iterator[range]:
    """The first rounds of iterations that run together. Unknown counts are taken to be large."""
    schedule = loop.schedule
    assert schedule and schedule.thread_dimension is not None
    threads = build.constant(geometry_of(kernel).threads(schedule.thread_dimension))
    count, chunk = build.constant(schedule.count), build.constant(schedule.chunk or schedule.count)
    if count is None or chunk is None or threads is None:
        yield range(min(filter(None, (threads or _WARP, count, chunk))) if count != 0 else 0)
        return
    for block in range(0, min(count, _MOST_TRIED), max(1, chunk)):
        end = min(count, block + chunk)
        yield from (
            range(first, min(end, first + threads)) for first in range(block, min(end, _MOST_TRIED), threads)
        )
