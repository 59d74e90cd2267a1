"""Building blocks that turn a loop with reductions into one whose threads keep partial results.

They know nothing of a geometry, and work for blocks of any size and shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hicupy.analysis.origins import Origins
from hicupy.analysis.reduced import Goal, Hit
from hicupy.diagnostics import Refusal, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Partition, Reduction
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import workspace
from hicupy.ir.nodes import Block, Body, Builtin, Const, Declare, Expr, If, Intrinsic, Node, Stmt, Symbol, Var
from hicupy.ir.traverse import map_children, map_each
from hicupy.passes.accumulators import (
    THREAD_NUMBER,
    Accumulator,
    OwnArray,
    Registers,
    SharedCopy,
    replicas_of,
)
from hicupy.passes.reduction_operators import Operator
from hicupy.passes.reduction_updates import Update, Updates

_UNKNOWN_SIZE_ROOM = 32 << 10
_REPLICA_ROOM = 16 << 10
_MOST_REGISTERS = 8

IS_FIRST_THREAD = build.binary("==", THREAD_NUMBER, 0)

# Whether this thread's updates count, given the partitioned loops of the body that enclose them.
Counts = Callable[[Goal, tuple[Partition, ...]], Expr]


@frozen
class Reduced:
    """All threads of a block run `before` and `after`, once. `body` updates the accumulators."""

    before: Body
    body: Body
    after: Body
    private: frozenset[Symbol]


class Grid(NamedTuple):
    """`most` is what the launcher knows of the number of blocks; the others are the kernel's."""

    most: Expr
    blocks: Expr = Builtin(ty.ULONG, "hicupy::block_count()")
    number: Expr = Builtin(ty.ULONG, "hicupy::block_number()")


def shared_room(kernel: Kernel) -> int:
    """For the copies of its sections. With the helpers', they stay within CUDA's 48 KiB or OpenCL's 32."""
    return 20 << 10 if kernel.unit.settings.portable else 40 << 10


def over_grid(
    kernel: Kernel,
    reductions: Sequence[Reduction],
    body: Body,
    blocks: Expr,
    *,
    shuffles: bool = True,
    shared: bool = True,
    tiled: bool = False,
    slot: int = 1,
) -> Reduced:
    """Reduce into device memory. The result is there when the launch ends.

    Sections of more than a few elements get static shared copies, `shared_room` bytes in all, and never
    use `Kernel.shared_bytes`. Two calls for the same launch need different workspace slots.
    """
    reducer = Reducer(kernel, reductions, body)
    room = shared_room(kernel) if shared else 0
    accumulators = [
        reducer.in_memory(goal, reducer.share(goal, room, 0 if tiled else _REPLICA_ROOM))
        for goal in reducer.goals
    ]
    for accumulator in accumulators:
        accumulator.runs = shuffles and accumulator.goal.reduction.loose
    after = finish_grid(accumulators, Grid(blocks), slot, shuffles)
    return Reduced(start(accumulators), reducer.lowered(accumulators), after, _private(accumulators))


def over_block(
    kernel: Kernel,
    reductions: Sequence[Reduction],
    body: Body,
    *,
    shuffles: bool = True,
    width: Expr | None = None,
) -> Reduced:
    """Reduce into private variables that all threads hold alike, and leave the result in each.

    With a `width`, which divides the block's size, each run of that many threads has a result of its own.
    A constant one is faster even for a whole block, and one that divides 32 needs no barrier on a GPU.
    """
    reducer = Reducer(kernel, reductions, body)
    accumulators = [reducer.in_thread(goal) for goal in reducer.goals]
    after = tuple(s for each in accumulators for s in (*gather(each, shuffles, width), *keep(each)))
    return Reduced(start(accumulators), reducer.lowered(accumulators), after, _private(accumulators))


def _private(accumulators: Sequence[Accumulator]) -> frozenset[Symbol]:
    return frozenset(symbol for accumulator in accumulators for symbol in accumulator.private)


def _is_small(goal: Goal) -> bool:
    return isinstance(goal.count, Const) and goal.count.value <= _MOST_REGISTERS


def _bytes(goal: Goal) -> int:
    """Of a shared copy, or 0 if only the launch will tell."""
    return (build.constant(goal.count) or 0) * max(4, ty.size_of(goal.type) or 0)


def _share(goal: Goal, large: Sequence[Goal], room: int) -> int:
    """The bytes for a goal's shared copy. Those of constant size go first; the others share the rest."""
    unknown = [other for other in large if not isinstance(other.count, Const)]
    for other in large:
        wanted = _bytes(other)
        granted = wanted if wanted <= room else 0
        if other is goal and other not in unknown:
            return granted
        room -= granted
    return min(room, _UNKNOWN_SIZE_ROOM) // len(unknown) if unknown else 0


class Reducer:
    """`goals` holds those of the reductions that the body updates."""

    def __init__(
        self, kernel: Kernel, reductions: Sequence[Reduction], body: Body, origins: Origins | None = None
    ) -> None:
        self.origins = origins or Origins(replace(kernel, body=kernel.body + body))
        named = [Goal(reduction, self.origins) for reduction in reductions]
        self.updates = Updates(kernel, self.origins, named, body)
        for problem in self.updates.problems:
            raise Refusal(problem.code, problem.span, problem.message, problem.hint)
        self.goals = [goal for goal in named if self.updates.of(goal)]

    def operator(self, goal: Goal) -> Operator:
        return Operator.of(goal.type, self.updates.of(goal))

    def share(self, goal: Goal, room: int, spare: int) -> int:
        """Replicas may fill so many `spare` bytes, unless another section could use them."""
        large = [other for other in self.goals if not _is_small(other)]
        each = spare // max(1, len(large))
        wanted = {g: _bytes(g) * replicas_of(g, each // max(4, ty.size_of(g.type) or 0)) for g in large}
        if all(wanted.values()) and sum(wanted.values()) <= room:
            return wanted.get(goal, 0)
        return _share(goal, large, room)

    def in_memory(self, goal: Goal, room: int, home: Goal | None = None) -> Accumulator:
        """`home` is the same goal in terms that hold where the accumulator starts and finishes."""
        operator, home = self.operator(goal), home or goal
        if _is_small(home):
            return Registers(home, operator)
        require_indivisible(goal, operator)
        capacity, count = room // (ty.size_of(operator.type) or 1), build.constant(home.count)
        if capacity and (count or 0) <= capacity:
            return SharedCopy(home, operator, capacity)
        return Accumulator(home, operator)

    def in_thread(self, goal: Goal) -> Accumulator:
        if _is_small(goal):
            return Registers(goal, self.operator(goal))
        largest = max(ty.size_of(place.type) or 0 for place in goal.places)
        capacity = build.constant(goal.count) or largest // (ty.size_of(goal.type) or 1)
        return OwnArray(goal, self.operator(goal), max(1, capacity))

    def lowered(self, accumulators: Sequence[Accumulator], counts: Counts | None = None) -> Body:
        """The body, given an accumulator for each of `goals`."""
        by_goal = dict(zip(self.goals, accumulators, strict=True))

        def visit(node: Node, loops: tuple[Partition, ...]) -> Node | Body:
            inside = (*loops, node) if isinstance(node, Partition) else loops
            node = map_children(node, lambda child: visit(child, inside))
            if not isinstance(node, Update):
                return node
            guards = [counts(hit.goal, loops) if counts else build.const(1) for hit in node.hits]
            body = _Lowering(node, self.origins, by_goal, guards).statements()
            return (Block(body, span=node.span),) if len(body) > 1 else body

        return map_each(self.updates.body, lambda statement: visit(statement, ()))


class _Lowering:
    """One update, sent to the accumulator that holds its element, or else to the location itself."""

    def __init__(
        self, update: Update, origins: Origins, by_goal: dict[Goal, Accumulator], guards: list[Expr]
    ) -> None:
        self.update, self.origins, self.by_goal, self.guards = update, origins, by_goal, guards
        self.span = update.span
        self.before: list[Stmt] = []

    def _named(self, name: str, value: Expr) -> Expr:
        if isinstance(value, Var):
            return value
        declared, value = build.bind(name, value, self.span)
        self.before += declared
        return value

    def statements(self) -> Body:
        update, hit = self.update, self.update.hits[0]
        first = self.by_goal[hit.goal]
        branches = not (hit.certain and (first.holds_all or build.constant(first.held) == 0))
        branches |= isinstance(first, Registers) and first.needs_test(hit.offset or update.location)
        # Threads whose updates do not count still need the side effects.
        evaluated = self.origins.effects([update.location, update.term])
        if branches or evaluated.writes or evaluated.impure:
            update = replace(update, term=self._named("term", update.term))
        effects = self.origins.effects(update.location)
        if effects.writes or effects.impure:
            location = build.deref(self._named("updated", build.address(update.location)))
            update = replace(
                update, location=location, hits=tuple(replace(h, offset=None) for h in update.hits)
            )
        body = self._routed(update, list(zip(update.hits, self.guards, strict=True)))
        return (*self.before, *body)

    def _routed(self, update: Update, hits: list[tuple[Hit, Expr]]) -> Body:
        if not hits:
            return self._direct(update)
        (hit, counts), span = hits[0], self.span
        accumulator = self.by_goal[hit.goal]
        if build.constant(accumulator.held) == 0:
            return self._routed(update, hits[1:])
        offset = hit.offset or build.binary(
            "-", build.address(update.location), build.address(hit.goal.first)
        )
        sure = hit.certain and accumulator.holds_all
        if not sure or (isinstance(accumulator, Registers) and accumulator.needs_test(offset)):
            offset = self._named("offset", offset)
        partial = replace(accumulator.operator.partial(update), span=span)
        added = build.guarded(counts, accumulator.add(offset, partial), span)
        if sure:
            return added
        held = build.binary("<", build.cast(offset, ty.ULONG), build.cast(accumulator.held, ty.ULONG))
        return (If(held, added, self._routed(update, hits[1:]), span=span),)

    def _direct(self, update: Update) -> Body:
        goal = update.hits[0].goal
        operator, runs = self.by_goal[goal].operator, self.by_goal[goal].runs
        require_indivisible(goal, operator)
        merge = operator.merge_atomically(update.location, operator.partial(update), self.span, runs)
        is_common = self.origins.places(update.location) <= self.origins.memory or update.hits[0].certain
        return build.guarded(self.guards[0], (merge,), self.span) if is_common else (merge,)


def require_indivisible(goal: Goal, operator: Operator) -> None:
    if not operator.is_indivisible:
        message = f"products of complex numbers cannot be reduced into this section of '{goal.name}'"
        raise Refusal("reduction-type", goal.span, message, "reduce into a scalar, and store that afterwards")


def start(accumulators: Sequence[Accumulator]) -> Body:
    body = tuple(statement for accumulator in accumulators for statement in accumulator.start())
    copies = [accumulator for accumulator in accumulators if isinstance(accumulator, SharedCopy)]
    return (*body, Barrier(span=copies[0].goal.span)) if copies else body


def gather(accumulator: Accumulator, shuffles: bool, width: Expr | None = None) -> Body:
    """Leave in each thread's accumulators what those of its block, or its run of threads, come to."""
    parts = [build.var(part) for part in accumulator.private]
    if isinstance(accumulator, OwnArray):
        return accumulator.each(lambda _, part: (_gathered(accumulator, part, shuffles, width),))
    return tuple(_gathered(accumulator, part, shuffles, width) for part in parts)


def _gathered(accumulator: Accumulator, part: Expr, shuffles: bool, width: Expr | None) -> Stmt:
    options = accumulator.operator.combiner + ("" if shuffles else ", false")
    name = f"hicupy::reduce_{'group' if width else 'block'}<{options}>"
    arguments = (part, build.cast(width, ty.UINT)) if width else (part,)
    return build.assign(part, Intrinsic(part.type, name, arguments, pure=False), accumulator.goal.span)


def keep(accumulator: Accumulator) -> Body:
    """Merge gathered accumulators into the thread's own variable."""
    goal, operator = accumulator.goal, accumulator.operator

    def merged(offset: Expr, part: Expr) -> Body:
        return build.guarded(
            goal.spans(offset), (operator.merge(goal.element(offset), part, goal.span),), goal.span
        )

    if isinstance(accumulator, OwnArray):
        return accumulator.each(merged)
    return tuple(
        s for n, part in enumerate(accumulator.private) for s in merged(build.const(n), build.var(part))
    )


def publish(accumulator: Accumulator) -> Body:
    """Merge gathered accumulators into memory. One thread of those that gathered runs this."""
    goal, operator = accumulator.goal, accumulator.operator
    body: list[Stmt] = []
    for n, symbol in enumerate(accumulator.private):
        part = build.var(symbol)
        merge = operator.merge_atomically(goal.element(n), part, goal.span)
        body.append(If(operator.touched(part), (merge,), span=goal.span))
    return tuple(body)


def finish_grid(
    accumulators: Sequence[Accumulator],
    grid: Grid,
    slot: int,
    shuffles: bool,
    width: Expr | None = None,
    ordered: bool = False,
) -> Body:
    """With `ordered`, no block merges its registers before every block has come this far."""
    copies = [each for each in accumulators if isinstance(each, SharedCopy)]
    registers = [each for each in accumulators if isinstance(each, Registers) and each.parts]
    body: list[Stmt] = [Barrier(span=copies[0].goal.span)] if copies else []
    body += [statement for copy in copies for statement in copy.finish()]
    body += [statement for each in registers for statement in gather(each, shuffles, width)]
    alone = build.constant(grid.most) == 1
    waiting = [each for each in registers if not alone and (ordered or not each.operator.is_exact)]
    for each in registers:
        if all(each is not other for other in waiting):
            body += build.guarded(IS_FIRST_THREAD, publish(each), each.goal.span)
    return (*body, *_in_order(waiting, grid, slot, shuffles, width)) if waiting else tuple(body)


def _in_order(waiting: list[Registers], grid: Grid, slot: int, shuffles: bool, width: Expr | None) -> Body:
    """Each block leaves its result in the workspace, and the last to do so combines them by their numbers."""
    span: Span = waiting[0].goal.span
    # The widest go first, so that each row is aligned.
    parts = sorted(((part, each) for each in waiting for part in each.parts), key=lambda p: -_size(p[0]))
    bytes = build.mul(build.cast(grid.most, ty.ULONG), sum(_size(part) for part, _ in parts))
    memory, taken = workspace(slot, bytes, ty.CHAR), 0
    stores, loads = [], []
    for part, each in parts:
        row = build.binary("+", memory, build.mul(grid.blocks, taken)) if taken else memory
        row, taken = build.cast(row, ty.Pointer(part.type)), taken + _size(part)
        stores.append(build.assign(build.index(row, grid.number), build.var(part), span))
        arguments = (row, grid.blocks, each.operator.identity)
        share = Intrinsic(part.type, f"hicupy::share_of<{each.operator.combiner}>", arguments, pure=False)
        loads.append(build.assign(build.var(part), share, span))
    arrived = Symbol("arrived", ty.ULLONG, "static", generated=True)
    is_last = Intrinsic(
        ty.BOOL, "hicupy::is_last_block", (build.address(build.var(arrived)), grid.blocks), False
    )
    total = (
        *loads,
        *(statement for each in waiting for statement in gather(each, shuffles, width)),
        If(IS_FIRST_THREAD, tuple(statement for each in waiting for statement in publish(each)), span=span),
    )
    stored = If(IS_FIRST_THREAD, tuple(stores), span=span)
    return (Block((Declare(arrived, span=span), stored, If(is_last, total, span=span)), span=span),)


def _size(part: Symbol) -> int:
    return ty.size_of(part.type) or 0
