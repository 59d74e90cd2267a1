"""Keep a loop on the device when each of its rounds works out the next one's bounds, as a graph search does.

The launcher would have to wait in every round. Instead one launch, whose blocks all run at once, has a
barrier across them after each partitioned loop. Every thread follows the control with variables of its own,
and one thread runs the other statements that write memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.calls import reachable
from hicupy.analysis.origins import declared_in
from hicupy.analysis.trips import integer_bound
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.launcher import RESIDENT_BLOCKS, Launch
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Builtin,
    Declare,
    Eval,
    Expr,
    If,
    Intrinsic,
    Jump,
    Loop,
    Stmt,
    Symbol,
    Target,
)
from hicupy.ir.sequential import opened, sequential
from hicupy.ir.traverse import (
    bodies_of,
    contains,
    find,
    map_bodies,
    substitute,
    symbols,
    targets_outside,
    walk,
)
from hicupy.passes.control import Control
from hicupy.passes.homes import Homes
from hicupy.rules.fences import Fences
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import THREAD_X, WARP, listed, named
from hicupy.rules.nest import Axis

_BLOCK, _BLOCKS = (build.cast(Builtin(ty.UINT, name), ty.INT) for name in ("blockIdx.x", "gridDim.x"))
_IS_FIRST = build.binary("==", build.binary("|", _BLOCK, THREAD_X), 0)
_SYNC_WARP = Eval(Intrinsic(ty.VOID, "hicupy::sync_warp", (), pure=False))


def _limits(loop: Partition) -> list[Expr]:
    return [loop.start, integer_bound(loop.comparison, loop.bound), loop.step]


def _by_name(variables: set[Symbol] | frozenset[Symbol]) -> list[Symbol]:
    return sorted(variables, key=lambda symbol: (symbol.name, symbol.span.line))


def _copy(symbol: Symbol) -> Symbol:
    return Symbol(symbol.name, symbol.type, aligned=symbol.aligned)


def sets_its_bounds(loop: Loop, control: Control, homes: Homes) -> bool:
    return any(_is_worklist(s, loop, homes) for s in control.work(loop.body) if isinstance(s, Partition))


def _is_worklist(nest: Partition, loop: Loop, homes: Homes) -> bool:
    unknown = [limit for limit in _limits(nest) if not homes.host.computes(limit)]
    return not homes.origins.effects(unknown).reads.isdisjoint(homes.origins.effects(loop).writes)


class Resident:
    """Raises `Inapplicable`. `results` are the launcher's variables, and where the kernel leaves each."""

    def __init__(self, loop: Loop, control: Control, homes: Homes, journal: Journal) -> None:
        self.loop, self.control, self.homes, self.journal = loop, control, homes, journal
        self.origins, self.flow = homes.origins, homes.flow
        self.work = list(control.work(loop.body))
        self.nests = [s for s in self.work if isinstance(s, Partition)]
        self.memory, self.writers = self._shared()
        self.followed = {s: _copy(s) for s in _by_name(self._followed())}
        lasting = [s for s in self.followed if homes.outlives(loop, s)]
        self.results = {s: _copy(s) if s in homes.host.variables else s for s in lasting}
        self._check()
        self.fences = Fences(homes.kernel, self.origins, self.memory, loop, lambda s: id(s) in self.writers)
        self.phase = build.var(build.temporary("phase", ty.UINT, const=False))
        self.barrier = build.assign(
            self.phase, Intrinsic(ty.UINT, "hicupy::sync_grid", (self.phase,), pure=False), loop.span
        )
        journal.nest += 1
        (self.threads,) = journal.choose(
            "resident", "threads for each multiprocessor", [(1024,), (512,), (256,), (128,)]
        )
        self.divided: list[Axis] = []

    def _shared(self) -> tuple[frozenset[Symbol], set[int]]:
        """What all threads must see in one place, and the statements that write it or print."""
        homes = self.homes
        memory = self.origins.memory | {
            s
            for s in homes.variables
            if s in homes.addressed or s.volatile or isinstance(s.type, ty.Array | ty.Record)
        }
        while True:
            writers = [
                s
                for s in self.work
                if isinstance(s, Partition)
                or (effects := self.origins.effects(s)).impure
                or effects.writes & memory
            ]
            written = {
                symbol
                for s in writers
                for symbol in self.origins.effects(s).writes & homes.variables - homes.own([s])
            }
            if written <= memory:
                return memory, set(map(id, writers))
            memory |= written

    def _followed(self) -> frozenset[Symbol]:
        written = self.origins.effects(s for s in self.work if id(s) not in self.writers).writes
        return written & self.homes.variables

    def _controls(self, body: Body) -> Iterator[Stmt]:
        for statement in filter(self.control.is_control, body):
            yield statement
            for inner in bodies_of(statement):
                yield from self._controls(inner)

    def _check(self) -> None:
        loop, homes = self.loop, self.homes
        plain = all(isinstance(s, Block | If | Loop | Jump) for s in self._controls(loop.body))
        if not plain or targets_outside(loop):
            raise Inapplicable("a 'goto' or a 'switch' steers its partitioned loops")
        if any(inner.reductions for inner in find(loop, Partition)):
            raise Inapplicable("it holds a reduction")
        for nest in self.nests:
            inner = list(find(nest.body, Partition))
            simple = _is_worklist(nest, loop, homes) or not contains(nest.body, (Loop, Partition))
            if not simple or len(inner) > 1 or not all(map(self._is_ragged, inner)):
                raise Inapplicable(f"the nest on line {nest.span.line} gains more from a launch of its own")
        functions = {function.symbol: function for function in homes.kernel.functions}
        tied = homes.lengths.union(*(symbols(f.body) for f in reachable((loop,), functions.get)))
        own = set(self.followed).union(*(homes.own([s]) for s in self.work))
        if stuck := [s for s in _by_name(own) if s in tied or s.host_text]:
            raise Inapplicable(f"it sets '{stuck[0].name}', which a function or an array's length uses")
        if stuck := [s for s in self.results if s in homes.host.variables and not isinstance(s.type, ty.Int)]:
            raise Inapplicable(f"it moves the pointer '{stuck[0].name}', which is used after it")

    def _is_ragged(self, inner: Partition) -> bool:
        return not all(map(self.homes.host.computes, _limits(inner)))

    def lowered(self) -> tuple[Body, Launch]:
        loop, span, entry = self.loop, self.loop.span, self.flow.before(self.loop)
        first = [
            Declare(own, build.var(s) if self.flow.is_read(entry, s) else None, span=span)
            for s, own in self.followed.items()
        ]
        phase = Declare(self.phase.symbol, Intrinsic(ty.UINT, "hicupy::grid_phase", (), pure=False))
        rounds = substitute(self._sequence((loop,)), {s: build.var(own) for s, own in self.followed.items()})
        kept = tuple(
            build.assign(build.var(home), build.var(self.followed[s]), span)
            for s, home in self.results.items()
        )
        last = (self.barrier, If(_IS_FIRST, kept)) if kept else ()
        names = listed(axis.name for axis in self.divided)
        self.journal.applied("resident", span, f"one launch runs every round, and its threads share {names}")
        launch = Launch(
            "resident",
            build.const(1),
            RESIDENT_BLOCKS,
            (build.const(self.threads),),
            self.threads,
            span=span,
            loops=tuple((axis.name, axis.span) for axis in self.divided),
            across=self.divided[-1].name,
            together=True,
        )
        return (*first, phase, *rounds, *last), launch

    def _sequence(self, body: Body) -> Body:
        code: list[Stmt] = []
        for node in body:
            if isinstance(node, Partition):
                code.append(Block(self._nest(node), span=node.span))
            elif id(node) in self.writers:
                alone = If(_IS_FIRST, self._with_own(node, (node,)), span=node.span)
                if code[-1:] == [self.barrier]:  # the same thread has made the writes before this one
                    code[-1:] = [alone, self.barrier]
                else:
                    code += [*self._fence(node), alone, self.barrier]
            elif self.control.is_control(node):
                code.append(map_bodies(node, self._sequence))
            elif not isinstance(node, Declare):
                code.append(node)
        return tuple(code)

    def _fence(self, node: Stmt) -> Body:
        needed = self.fences.needed_before(node)
        return () if build.constant(needed) == 0 else build.guarded(needed, (self.barrier,), node.span)

    def _with_own(self, original: Stmt, body: Body) -> Body:
        """`body` stands for a statement, or an iteration of it, and gets the variables that this keeps."""
        own, declared = self.homes.own([original]), declared_in(walk(body))
        copies = {s: _copy(s) for s in _by_name(own & symbols(body).keys() - declared)}
        first: list[Stmt] = []
        for symbol, copy in copies.items():
            first.append(Declare(copy))
            if self.homes.is_read_before(original, symbol):
                first.append(build.copy(build.var(copy), build.var(symbol), original.span))
        return (*first, *substitute(body, {s: build.var(copy) for s, copy in copies.items()}))

    def _axis(self, loop: Partition, into: list[Stmt]) -> Axis:
        """Its limits are evaluated once, and it has an index of its own."""
        assert (index := build.root(loop.index))
        limits: list[Expr] = []
        for role, limit in zip(("start", "bound", "step"), _limits(loop), strict=True):
            if build.constant(limit) is None:
                into.append(Declare(kept := build.temporary(f"{index.name}_{role}", limit.type), limit))
                limit = build.var(kept)
            limits.append(limit)
        own = replace(loop, index=build.var(_copy(index)), start=limits[0], bound=limits[1], step=limits[2])
        assert (axis := Axis.of(own, loop.span, None))
        self.divided.append(axis)
        return replace(axis, count=named(f"{index.name}_count", axis.count, into))

    def _iteration(self, loop: Partition, axis: Axis, number: Expr, body: Body) -> Body:
        assert (index := build.root(loop.index))
        return (axis.declare(number), Block(substitute(body, {index: axis.index}), loop.next))

    def _nest(self, nest: Partition) -> Body:
        code: list[Stmt] = []
        axis, inner = self._axis(nest, code), self._shareable(nest)
        lanes, body = 1, sequential(nest.body)
        if inner and self.journal.allows("cooperate", inner.span):
            sizes = [(n,) for n in (8, 4, 2, 1, 16, WARP)]
            (lanes,) = self.journal.choose("lanes", "threads that share an inner loop", sizes)
        # Successive warps are in different blocks, so that a short loop uses all the multiprocessors.
        warp, lane = build.add(build.mul(build.div(THREAD_X, WARP), _BLOCKS), _BLOCK), _rest(THREAD_X, WARP)
        first = build.var(build.temporary("first", ty.ULONG, const=False))
        number, head = build.add(first, build.div(lane, lanes)), list[Stmt]()
        exists = named("exists", build.binary("<", number, axis.count), head)
        if inner and lanes > 1:
            # Threads past the end repeat the last iteration's preparations, and so the warp stays whole.
            number = build.minimum(number, build.sub(axis.count, 1))
            body = (*opened(nest.body)[:-1], *self._shared_loop(inner, _rest(lane, lanes), lanes, exists))
            exists = build.const(1)
        work = self._with_own(nest, self._iteration(nest, axis, number, body))
        each = WARP // lanes
        rounds = _strided(
            first,
            build.mul(warp, each),
            build.mul(_BLOCKS, self.threads // lanes),
            axis.count,
            (*head, *build.guarded(exists, work, nest.span)),
        )
        return (*code, *self._fence(nest), rounds, self.barrier)

    def _shareable(self, nest: Partition) -> Partition | None:
        """The loop that ends an iteration, if several threads can each do what comes before it."""
        *before, inner = opened(nest.body) or (None,)
        if not isinstance(inner, Partition):
            return None
        prepared = [*filter(None, before), *_limits(inner)]
        own = self.homes.own([nest])
        effects, shared = self.origins.effects(prepared), self.memory - own
        if effects.impure or effects.writes & shared or contains(prepared, Jump):
            return None
        carried = self.origins.effects(inner.body).writes - shared - declared_in(walk(inner))
        if any(self.flow.is_read(self.flow.before(s), symbol) for s in inner.body[:1] for symbol in carried):
            return None
        return inner

    def _shared_loop(self, inner: Partition, rank: Expr, lanes: int, exists: Expr) -> Body:
        code: list[Stmt] = []
        axis, number = self._axis(inner, code), build.var(build.temporary("number", ty.ULONG, const=False))
        body = self._iteration(inner, axis, number, inner.body)
        self.journal.applied("cooperate", inner.span, f"a group of threads shares '{axis.name}'")
        return (
            *code,
            _SYNC_WARP,
            If(exists, (_strided(number, rank, build.const(lanes), axis.count, body),)),
        )


def _rest(value: Expr, power_of_two: int) -> Expr:
    return build.binary("&", value, power_of_two - 1)


def _strided(counter: Expr, first: Expr, stride: Expr, count: Expr, body: Body) -> Loop:
    assert (symbol := build.root(counter))
    init, test = Declare(symbol, build.cast(first, ty.ULONG)), build.binary("<", counter, count)
    step = Assign(ty.ULONG, counter, build.cast(stride, ty.ULONG), "+")
    return Loop((init,), test, step, body, Target("end"), Target("next"), unroll="unroll 1")
