"""The places where a reduction's updates gather before they reach its variable."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from hicupy.analysis.reduced import Goal
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Assign, Body, Builtin, Const, Declare, Expr, If, Intrinsic, Loop, Symbol, Target
from hicupy.ir.traverse import symbols
from hicupy.passes.reduction_operators import Operator, effect

THREAD_NUMBER = Builtin(ty.UINT, "hicupy::thread_number()")
_MOST_REPLICAS = 32  # one for each lane of a warp
_MOST_REPLICATED = 4096  # elements, which every block has to clear and merge


def _contends(goal: Goal) -> bool:
    """Whether lanes that update one element of shared memory have to retry in turn."""
    is_word = isinstance(goal.type, ty.Int) and goal.type.size <= 4
    return goal.op == "*" or (goal.op == "+" and not is_word)


def replicas_of(goal: Goal, capacity: int) -> int:
    """For a section of constant size."""
    count = build.constant(goal.count)
    fitting = min(capacity, _MOST_REPLICATED) // count if count and _contends(goal) else 1
    return 1 << max(1, min(fitting, _MOST_REPLICAS)).bit_length() >> 1


@dataclass
class Accumulator:
    """This one has no storage: each update goes straight to the variable."""

    goal: Goal
    operator: Operator
    runs: bool = field(default=False, init=False)  # a warp combines the updates that it does not hold

    @property
    def held(self) -> Expr:
        """How many elements it has, from the goal's first on."""
        return build.const(0)

    @property
    def holds_all(self) -> bool:
        return False

    @property
    def private(self) -> list[Symbol]:
        return []

    def start(self) -> Body:
        return ()

    def add(self, offset: Expr, partial: Expr) -> Body:
        return ()

    def _name(self, role: str) -> str:
        return f"{next(iter(symbols(self.goal.variable))).name}_{role}"


@dataclass
class Registers(Accumulator):
    """A variable in each thread for each element, of which there are few."""

    parts: list[Symbol] = field(init=False)

    def __post_init__(self) -> None:
        count = build.constant(self.goal.count) or 0
        names = [self._name(f"part{n if count > 1 else ''}") for n in range(count)]
        self.parts = [build.temporary(name, self.operator.type, const=False) for name in names]

    @property
    def held(self) -> Expr:
        return self.goal.count

    @property
    def holds_all(self) -> bool:
        return True

    @property
    def private(self) -> list[Symbol]:
        return self.parts

    def start(self) -> Body:
        return tuple(Declare(part, self.operator.identity, span=self.goal.span) for part in self.parts)

    def needs_test(self, offset: Expr) -> bool:
        return len(self.parts) > 1 and not isinstance(offset, Const)

    def add(self, offset: Expr, partial: Expr) -> Body:
        span = partial.span
        adds = [self.operator.accumulate(build.var(part), partial, span) for part in self.parts]
        if not self.needs_test(offset):
            return tuple(adds[build.constant(offset) or 0 :][:1])
        # A subscript would move the accumulators from registers to local memory.
        return tuple(If(build.binary("==", offset, n), (add,), span=span) for n, add in enumerate(adds))


@dataclass
class OwnArray(Accumulator):
    """An array in each thread, for a section of a private array that has `capacity` elements at most."""

    capacity: int
    array: Symbol = field(init=False)

    def __post_init__(self) -> None:
        self.array = build.temporary(self._name("parts"), ty.Array(self.operator.type, self.capacity), False)

    @property
    def held(self) -> Expr:
        return self.goal.count

    @property
    def holds_all(self) -> bool:
        return True

    @property
    def private(self) -> list[Symbol]:
        return [self.array]

    def each(self, work: Callable[[Expr, Expr], Body]) -> Body:
        """Run `work(offset, accumulator)` for the whole capacity, so that all threads do alike."""
        counter, span = build.var(build.temporary("element", ty.INT, const=False)), self.goal.span
        init = (Declare(counter.symbol, build.const(0), span=span),)
        test, step = build.binary("<", counter, self.capacity), Assign(ty.INT, counter, build.const(1), "+")
        body = work(counter, build.index(build.var(self.array), counter))
        return (Loop(init, test, step, body, Target("loop_end"), Target("next_iteration"), span=span),)

    def start(self) -> Body:
        span, identity = self.goal.span, self.operator.identity
        return Declare(self.array, span=span), *self.each(
            lambda _, part: (build.assign(part, identity, span),)
        )

    def add(self, offset: Expr, partial: Expr) -> Body:
        return (self.operator.accumulate(build.index(build.var(self.array), offset), partial, partial.span),)


@dataclass
class SharedCopy(Accumulator):
    """An array for each block. Elements past its `capacity` are updated in device memory.

    With room to spare, each element has several `replicas`, among which a warp's lanes spread.
    A barrier must follow `start` and precede `finish`.
    """

    capacity: int
    array: Symbol = field(init=False)
    size: Expr = field(init=False)
    replicas: Expr = field(init=False)
    named: Body = field(init=False)

    def __post_init__(self) -> None:
        goal, span, count = self.goal, self.goal.span, build.constant(self.goal.count)
        held = build.cast(build.minimum(goal.count, self.capacity), ty.UINT)
        self.named, self.size = build.bind(self._name("held"), held, span)
        replicas = replicas_of(goal, self.capacity)
        self.replicas = build.const(replicas, ty.UINT)
        if not count and _contends(goal):
            room = build.const(min(self.capacity, _MOST_REPLICATED), ty.UINT)
            fitting = Intrinsic(ty.UINT, "hicupy::replicas_in", (room, self.size))
            declared, self.replicas = build.bind(self._name("replicas"), fitting, span)
            self.named += declared
        length = count * replicas if count else self.capacity
        self.array = Symbol(self._name("copy"), ty.Array(self.operator.type, length), "shared")

    @property
    def held(self) -> Expr:
        return self.size

    @property
    def holds_all(self) -> bool:
        return bool(build.constant(self.goal.count))

    def start(self) -> Body:
        span, first = self.goal.span, build.decay(build.var(self.array))
        whole = first, build.mul(self.size, self.replicas), self.operator.identity
        return Declare(self.array, span=span), *self.named, effect("hicupy::fill_together", whole, span)

    def add(self, offset: Expr, partial: Expr) -> Body:
        if build.constant(self.replicas) != 1:
            own = build.binary("&", THREAD_NUMBER, build.sub(self.replicas, 1))
            offset = build.add(build.mul(build.cast(offset, ty.UINT), self.replicas), own)
        element = build.index(build.var(self.array), offset)
        return (self.operator.accumulate_atomically(element, partial, partial.span),)

    def finish(self) -> Body:
        copy = build.decay(build.var(self.array))
        arguments = build.address(self.goal.first), copy, self.size, self.replicas, self.operator.identity
        return (effect(f"{atomics.MERGE}_together<{self.operator.merger}>", arguments, self.goal.span),)
