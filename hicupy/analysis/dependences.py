"""Whether a loop's iterations depend on one another, and if so, through what.

The answers hold where the kernel's arguments do not overlap. A pointer read from memory may lead anywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from hicupy.analysis.accesses import Access, accesses_of, as_counted
from hicupy.analysis.flow import Flow
from hicupy.analysis.invariants import Invariants
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.meetings import ALWAYS, NEVER, Meeting
from hicupy.analysis.origins import NOTHING, REACHED, Origins, Places, declared_in, exposed_in
from hicupy.analysis.update_forms import Forms
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Call, Eval, Expr, If, Intrinsic, Loop, Symbol, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import find, substitute, symbols, walk

# For a kernel, so that the time stays in proportion to its size. Past these, accesses are taken to meet.
_MOST_PAIRS = 10_000
_MOST_SYSTEMS = 400
_LONG = 16  # iterations
_INDIRECT = ("call_through", "hicupy::fault")  # a call through a pointer, and its trace once inlined
_REDUCING = ("+", "*", "&", "|", "^", "min", "max")


@dataclass(frozen=True)
class Conflict:
    """`reason` is in the user's names. Where two accesses conflict, the first is a write."""

    reason: str
    accesses: tuple[Expr, ...] = ()


class Reducible(NamedTuple):
    """A scalar that a loop only updates, with one operator. If `exact`, any order gives the same bits."""

    symbol: Symbol
    op: str
    exact: bool


@dataclass(frozen=True)
class Verdict:
    """Without a `conflict`, iterations may run in any order, in the launches where the `assumptions` hold.

    They then need the `reductions`, and each its own of the `privates`, which are declared outside the loop.
    """

    conflict: Conflict | None = None
    assumptions: tuple[Expr, ...] = ()
    reductions: tuple[Reducible, ...] = ()
    privates: Places = NOTHING


class Dependences:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.origins = kernel, Origins(kernel)
        self._pairs, self._systems = _MOST_PAIRS, _MOST_SYSTEMS
        self._verdicts: dict[tuple[int, Places], Verdict] = {}

    @cached_property
    def invariants(self) -> Invariants:
        return Invariants(self.kernel, self.origins)

    @cached_property
    def flow(self) -> Flow:
        return kernel_flow(self.kernel, self.origins)

    @cached_property
    def whole(self) -> Scope:
        return Scope(self, self.kernel.body)

    @cached_property
    def exposed(self) -> set[Symbol | None]:
        return exposed_in(self.kernel)

    @cached_property
    def arrays(self) -> Places:
        """The private ones, whose elements are told apart like those in memory."""
        written = self.origins.effects(self.kernel.body).writes - self.origins.memory
        return frozenset(symbol for symbol in written if isinstance(symbol.type, ty.Array))

    @cached_property
    def accesses(self) -> dict[int, list[Access]]:
        """By the `id` of their nodes."""
        found: dict[int, list[Access]] = {}
        for access in accesses_of(self.kernel, self.origins, self.arrays):
            found.setdefault(id(access.node), []).append(access)
        return found

    def carried(self, loop: Loop | Partition, ignored: Places = NOTHING) -> Verdict:
        """For a loop of the kernel's own body. Accesses to the `ignored` places do not count."""
        if (id(loop), ignored) not in self._verdicts:
            self._verdicts[id(loop), ignored] = self._judge(loop, ignored)
        return self._verdicts[id(loop), ignored]

    def _judge(self, loop: Loop | Partition, ignored: Places) -> Verdict:
        counted = as_counted(loop, self.origins)
        if not counted:
            return Verdict(Conflict("its iterations cannot be counted before it starts"))
        effects, index = self.origins.effects(loop.body), counted.index.symbol
        if effects.impure:
            call = next(n for n in walk(loop) if isinstance(n, Call | Intrinsic) and self._is_impure(n))
            is_indirect = (call.callee.name if isinstance(call, Call) else call.name) in _INDIRECT
            action = "calls through a pointer" if is_indirect else "prints, stops or is atomic"
            return Verdict(Conflict(f"line {call.span.line} {action}", (call,)))
        own, scope = declared_in(walk(loop)), Scope(self, (loop,))
        outside = (effects.writes | {index}) - self.origins.memory - own - ignored
        reductions, privates = [], set()
        for symbol in sorted(outside, key=lambda symbol: symbol.name):
            if symbol in self.arrays:
                privates |= {symbol} if self._is_scratch(symbol, scope) else set()
            elif not self.is_live(symbol, loop, counted):
                privates.add(symbol)
            elif reducible := symbol is not index and self._reducible(symbol, loop):
                reductions.append(reducible)
            else:
                return Verdict(self._passed_on(symbol, loop, counted))
        shared = [a for a in scope.accesses if not a.places <= own | privates | ignored]
        assumptions: dict[Expr, None] = {}
        for write, other in _pairs(shared):
            condition = scope.apart(write, other, index)
            if condition == NEVER:
                return Verdict(Conflict(_described(write, other, index), (write.node, other.node)))
            assumptions[condition] = None
        assumptions.pop(ALWAYS, None)
        return Verdict(None, tuple(assumptions), tuple(reductions), frozenset(privates))

    def second_try(self, scope: Scope, first: Access, second: Access, differing: Symbol | None) -> Expr:
        """For two accesses to one array that the solver could not keep apart."""
        return NEVER

    def _is_impure(self, call: Call | Intrinsic) -> bool:
        return self.origins.own_effects(call).impure

    def is_live(self, symbol: Symbol, loop: Loop | Partition, counted: Counted) -> bool:
        """Whether a private variable's value passes into an iteration, or out of the loop."""
        starts = [self.flow.after(loop)]
        if symbol is not counted.index.symbol:
            starts += map(self.flow.before, loop.body[:1])
        return any(self.flow.is_read(start, symbol) for start in starts)

    def _passed_on(self, symbol: Symbol, loop: Loop | Partition, counted: Counted) -> Conflict:
        body = Flow(loop.body)
        if symbol is not counted.index.symbol and body.is_read(body.entry, symbol):
            reason = f"an iteration may read the '{symbol.name}' that an earlier one has set"
        else:
            reason = f"the value that it leaves in '{symbol.name}' is used later"
        return Conflict(reason, tuple(use for use in find(loop, Var) if use.symbol is symbol)[:2])

    def _reducible(self, symbol: Symbol, loop: Loop | Partition) -> Reducible | None:
        type, functions = symbol.type, {function.symbol: function for function in self.kernel.functions}
        if (
            symbol in self.exposed
            or symbol.volatile
            or not isinstance(type, ty.Int | ty.Float)
            or type == ty.BOOL
        ):
            return None
        forms, ops, covered = Forms(self.origins, functions), set(), set[int]()
        for node in walk(loop.body):
            if id(node) in covered or not isinstance(node, Eval | If):
                continue
            form = forms.of_test(node) if isinstance(node, If) else forms.of_expression(node.expr)
            if form is None or form.location != build.var(symbol):
                continue
            parts = [term.value for term in form.terms] + [*filter(None, [form.condition])]
            if symbol in symbols(parts) or not all(_keeps_type(t.op, t.value.type, type) for t in form.terms):
                return None
            ops |= {term.op for term in form.terms}
            covered.update(map(id, walk(node)))
        if len(ops) != 1 or any(use.symbol is symbol and id(use) not in covered for use in find(loop, Var)):
            return None
        return Reducible(symbol, ops.pop(), isinstance(type, ty.Int))

    def _is_scratch(self, array: Symbol, scope: Scope) -> bool:
        """Whether only this loop reads it, and each iteration first writes the elements that it reads."""
        inside = {id(access.node) for access in scope.accesses}
        written: list[Access] = []
        for access in (a for found in self.accesses.values() for a in found if array in a.places):
            own = id(access.node) in inside
            if access.reads and not (own and any(scope.covers(write, access) for write in written)):
                return False
            if own and access.writes and not access.conditional and access.places == {array}:
                written.append(access)
        return True


class Scope:
    """Some statements of a kernel, side by side. Its questions are about one execution of them."""

    def __init__(self, dependences: Dependences, body: Body) -> None:
        self._owner, self.body = dependences, body
        self._effects = dependences.origins.effects
        self._written = self._effects(body).writes

    @cached_property
    def _nodes(self) -> dict[int, None]:
        return dict.fromkeys(map(id, walk(self.body)))

    @cached_property
    def accesses(self) -> list[Access]:
        return [access for node in self._nodes for access in self._owner.accesses.get(node, ())]

    def is_fixed(self, expr: Expr, apart_from: Iterable[Symbol] = ()) -> bool:
        """Whether it has the same value wherever these statements evaluate it."""
        effects, memory = self._effects(expr), self._owner.origins.memory
        read, written = effects.reads & memory, self._written & memory
        return (
            not (effects.writes or effects.impure)
            and self._written.isdisjoint(effects.reads.difference(apart_from))
            and not (read and written and REACHED in read | written)
        )

    def _outer(self, access: Access) -> int:
        """How many of its facts hold before the scope starts."""
        return sum(id(fact.statement) not in self._nodes for fact in access.facts)

    def throughout(self, access: Access) -> Access:
        """An access to the same place that is made whichever way the statements go."""
        return replace(access, facts=access.facts[: self._outer(access)])

    def apart(self, first: Access, second: Access, differing: Symbol | None = None) -> Expr:
        """`ALWAYS`, `NEVER`, or a launcher's test under which the two touch no common byte.

        With `differing`, only those made for different values of that loop index count.
        """
        if not first.may_meet(second) or self._is_one_private(first, second):
            return ALWAYS
        self._owner._pairs -= 1
        if (
            self._owner._pairs < 0
            or first.origin is None
            or (first.origin, first.places) != (second.origin, second.places)
            or not (first.size and second.size)
            or not (_is_object(first) or self.is_fixed(first.origin))
        ):
            return NEVER
        if self._is_plainly_apart(first, second, differing):
            return ALWAYS
        if self._is_plainly_met(first, second, differing) or self._owner._systems <= 0:
            return NEVER
        self._owner._systems -= 1
        test = self.solved(first, second, differing, self._owner.invariants.value)
        return self._owner.second_try(self, first, second, differing) if test == NEVER else test

    def solved(
        self, first: Access, second: Access, differing: Symbol | None, on_host: Callable[[Expr], Expr | None]
    ) -> Expr:
        meeting, outer = Meeting(self.is_fixed), min(self._outer(first), self._outer(second))
        meeting.around(first.facts[:outer], self._owner.whole.is_fixed)
        meeting.between(first, second, outer, differing)
        return meeting.avoided(on_host)

    def _is_one_private(self, first: Access, second: Access) -> bool:
        """No pointer in memory leads to a private array, unless the analysis has seen it get there."""
        private = any(access.places <= self._owner.arrays for access in (first, second))
        return private and first.places.isdisjoint(second.places)

    def _is_plainly_apart(self, first: Access, second: Access, differing: Symbol | None) -> bool:
        """They lie a constant distance apart, and move by one constant stride, if at all."""
        assert first.offset is not None and second.offset is not None
        gap, rest, stride = (first.offset - second.offset).constant, first.offset, 0
        if differing and all(differing in _indices(access) for access in (first, second)):
            factor, rest = rest.split(build.var(differing))
            if factor.constant is None:
                return False
            stride = abs(factor.constant)
        if gap is None or not all(map(self.is_fixed, rest.atoms)):
            return False
        shifts = range(gap - second.size + 1, gap + first.size)
        if not stride:
            return 0 not in shifts
        nearest = -(-shifts.start // stride) * stride
        return not any(shift in shifts for shift in (nearest or stride, nearest + stride))

    def _is_plainly_met(self, first: Access, second: Access, differing: Symbol | None) -> bool:
        """They are spelt alike, and neither the index nor a condition steers them apart."""
        assert first.offset is not None
        headers = [fact.holds for fact in (*first.facts, *second.facts)]
        ends = [end for h in headers if isinstance(h, Counted) for end in (h.start, h.bound)]
        return (
            first.offset == second.offset
            and (first is second or all(map(self.is_fixed, first.offset.atoms)))
            and differing not in symbols([*first.offset.atoms, *ends])
            and all(map(_may_be_long, headers))
        )

    def covers(self, write: Access, read: Access) -> bool:
        """Whether an unconditional write, earlier in an iteration of this loop, sets all that a read gets."""
        if write.offset is None or read.lvalue is None or write.origin != read.origin:
            return False
        assert write.lvalue
        shared = sum(one is other for one, other in zip(write.loops, read.loops, strict=False))
        headers = [{id(f.statement): f.holds for f in access.facts} for access in (write, read)]
        if not all(id(loop) in headers[0] for loop in write.loops) or len(write.loops) > len(read.loops):
            return False
        names: dict[Symbol, Expr] = {}
        known = [symbol for loop in write.loops[:shared] for symbol in _index_of(headers[0][id(loop)])]
        for ours, theirs in zip(write.loops[shared:], read.loops[shared:], strict=False):
            one, other = headers[0][id(ours)], headers[1].get(id(theirs))
            if not (isinstance(one, Counted) and isinstance(other, Counted) and are_alike(one, other)):
                return False
            if not all(self.is_fixed(end, known) for end in (one.start, one.bound, one.step)):
                return False
            names[one.index.symbol] = other.index
        return self.is_fixed_place(write, [*known, *names]) and substitute(write.lvalue, names) == read.lvalue

    def is_fixed_place(self, access: Access, apart_from: Iterable[Symbol] = ()) -> bool:
        """Whether its address is the same wherever these statements find it."""
        if access.lvalue is None or access.offset is None:
            return False
        # Only the offset shows the lengths in its types.
        parts = (build.address(access.lvalue), *access.offset.atoms)
        return all(self.is_fixed(part, apart_from) for part in parts)


def are_alike(one: Counted, other: Counted) -> bool:
    """Whether two headers give the same values, if what they read stays the same."""
    return one.index.type == other.index.type and all(
        getattr(one, part) == getattr(other, part) for part in ("start", "comparison", "bound", "step")
    )


def _may_be_long(holds: Counted | Expr) -> bool:
    if not isinstance(holds, Counted):
        return False
    distance = (Poly.of(holds.bound) - Poly.of(holds.start)).constant
    return distance is None or abs(distance) >= _LONG


def _index_of(holds: Counted | Expr) -> list[Symbol]:
    return [holds.index.symbol] if isinstance(holds, Counted) else []


def _indices(access: Access) -> list[Symbol]:
    return [symbol for fact in access.facts for symbol in _index_of(fact.holds)]


def _is_object(access: Access) -> bool:
    """Whether its origin is the variable that holds it, and not a pointer to be read."""
    return isinstance(access.origin, Var) and access.places == {access.origin.symbol}


def _keeps_type(op: str, term: ty.Type, variable: ty.Type) -> bool:
    """Wrapping commutes with these operators. Rounding to an integer does not, nor narrowing with `min`."""
    if op in ("min", "max") or isinstance(variable, ty.Float):
        return term == variable and op in _REDUCING
    return isinstance(term, ty.Int) and op in _REDUCING


def _pairs(accesses: list[Access]) -> Iterator[tuple[Access, Access]]:
    """Each write with each access that may share an array with it, apart from repeats."""
    distinct: dict[object, Access] = {}
    for access in accesses:
        key = access.lvalue or id(access), tuple(map(id, access.facts))
        if key not in distinct or access.writes:
            distinct[key] = access
    kept = list(distinct.values())
    for n, write in enumerate(kept):
        if write.writes:
            yield from ((write, other) for m, other in enumerate(kept) if m >= n or not other.writes)


def _described(write: Access, other: Access, index: Symbol) -> str:
    first, second = write.node.span.line, other.node.span.line
    if write is other:
        return (
            f"several values of '{index.name}' may write the same element of '{write.name}' on line {first}"
        )
    verb, array = "write" if other.writes else "read", f" through '{other.name}'" * (other.name != write.name)
    return (
        f"what line {first} writes to '{write.name}', line {second} may {verb}{array} "
        f"for another value of '{index.name}'"
    )
