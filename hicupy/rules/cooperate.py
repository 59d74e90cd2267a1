"""A block for each outer iteration, whose threads share its inner partitioned loops.

Every thread follows the statements around those loops, so all hold the same variables. One thread runs
what has an effect beyond them, and tells the others what it has set.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from hicupy.analysis.invariants import Invariants
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Case,
    Cast,
    Const,
    Declare,
    Expr,
    If,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Node,
    Stmt,
    Switch,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.sequential import opened, sequential
from hicupy.ir.traverse import children, contains, find, map_bodies, symbols, targets_in, walk
from hicupy.passes.declarations import split_declaration
from hicupy.passes.reductions import over_block
from hicupy.rules.coalesce import thread_order
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import (
    BARRIER,
    THREAD_X,
    WARP,
    Mapping,
    at_least,
    copy_of,
    digits,
    if_worthwhile,
    launched,
    listed,
    named,
    parts,
    per_processor,
    power_of_two,
    repeat,
)
from hicupy.rules.nest import Axis, Nest, product

_AT_ONCE = 4  # iterations whose loads a thread has under way
_LARGEST_UNROLLED = 150
_SHORTEST = 16
_PLAIN = (Const, Var, Unary, Binary, Cast)


def inner_suits_better(nest: Nest) -> bool:
    """Whether accesses coalesce better along the inner partitioned loops than along the nest's own."""
    loops = [loop for loop in _inner_loops(nest.body) for loop in _perfect(loop)]
    inside = [access for access in nest.accesses if any(isinstance(loop, Partition) for loop in access.loops)]
    axes = [axis for loop in loops if (axis := Axis.of(loop, loop.span, None))]
    near = sum(any(axis.is_near(access) for axis in axes) for access in inside)
    return bool(axes) and near >= max(sum(map(axis.is_near, inside)) for axis in nest.axes)


def cooperative(nest: Nest, journal: Journal) -> list[Mapping]:
    loops = _inner_loops(nest.body)
    if not loops or not journal.allows("cooperate", loops[0].span):
        return []
    mapping = journal.attempt("cooperate", loops[0].span, lambda: _Team(nest, journal, loops).mapping())
    return [mapping] if mapping else []


def _inner_loops(body: Body) -> list[Partition]:
    nested = {id(inner) for loop in find(body, Partition) for inner in find(loop.body, Partition)}
    return [loop for loop in find(body, Partition) if id(loop) not in nested]


def _perfect(loop: Partition) -> list[Partition]:
    """It, and the loops directly inside it whose bounds do not depend on it."""
    loops = [loop]
    while len(body := opened(loops[-1].body)) == 1 and isinstance(inner := body[0], Partition):
        limits = [inner.start, inner.bound, inner.step]
        indices = {symbol for outer in loops for symbol in symbols(outer.index)}
        risky = any(
            not isinstance(node, _PLAIN) or getattr(node, "op", "") in ("/", "%") for node in walk(limits)
        )
        if (
            risky
            or not indices.isdisjoint(symbols(limits))
            or not set(inner.reductions) <= set(loop.reductions)
        ):
            break
        loops.append(inner)
    return loops


class _Team:
    def __init__(self, nest: Nest, journal: Journal, loops: list[Partition]) -> None:
        self.nest, self.journal, self.loops, self.origins = nest, journal, loops, nest.origins
        self.flow = kernel_flow(replace(nest.stage, body=nest.body), nest.origins)
        self.counts = [_launch_count(loop, nest.invariants) for loop in loops]
        known = None not in self.counts
        sizes = [(256,), (128,), (64,), (32,), (512,), (1024,)] if known else [(64,), (32,), (128,), (256,)]
        (self.most,) = journal.choose("team", "the most threads that share an iteration", sizes)
        self.longest = reduce(build.maximum, filter(None, self.counts)) if known else None
        self.threads = (
            launched(power_of_two(parts(self.longest, _AT_ONCE), WARP, self.most), "threads")
            if self.longest
            else build.const(self.most)
        )
        self.across: Axis | None = None
        self.divided: list[Axis] = []

    def mapping(self) -> Mapping:
        nest, journal, head = self.nest, self.journal, list[Stmt]()
        if contains(nest.body, Label):
            raise Inapplicable("the loop around it holds a 'goto'")
        order = thread_order(nest, journal)
        tile = build.temporary("tile", ty.ULONG, const=False)
        places = digits(build.var(tile), [(f"{axis.name}_number", axis.count) for axis in order], head)
        body = list(self._sequence(nest.body))
        # Another iteration shares nothing with this one.
        while body and body[-1] == BARRIER:
            body.pop()
        first = next(
            n
            for n, s in enumerate(body)
            if s == BARRIER or self.origins.effects(s).reads & self.origins.memory or n == len(body) - 1
        )
        if body[first] == BARRIER:
            del body[first]
        names = listed(symbol.name for loop in self.loops for symbol in symbols(loop.index))
        text = (
            f"a block runs one value of {listed(axis.name for axis in order)}, and its threads share {names}"
        )
        journal.applied("cooperate", self.loops[0].span, text)
        conditions = [at_least(self.longest, _SHORTEST)] if self.longest else []
        if not inner_suits_better(nest):
            conditions.append(build.binary("<", nest.total, per_processor(WARP)))
        worthwhile = if_worthwhile(
            nest, journal, conditions, "a block shares an iteration only where that keeps more threads busy"
        )
        assert self.across
        return Mapping(
            "teams",
            build.conjunction([build.binary("!=", nest.total, 0), worthwhile]),
            nest.total,
            (self.threads,),
            self.most,
            tile,
            (*head, *map(Axis.declare, order, places), *body),
            self.across,
            inner=tuple(self.divided),
        )

    def _is_quiet(self, tree: Node | list[Node]) -> bool:
        """Whether every thread may run it."""
        effects = self.origins.effects(tree)
        shared = effects.writes & self.origins.memory or effects.reads & self.nest.reduced
        return not effects.impure and not shared

    def _sequence(self, body: Body) -> Body:
        result: list[Stmt] = []
        for statement in opened(body):
            for part in self._statement(statement):
                result += [] if part == BARRIER and result[-1:] == [BARRIER] else [part]
        return tuple(result)

    def _statement(self, node: Stmt) -> Body:
        if isinstance(node, Partition):
            return self._fenced(node, self._shared(node))
        leaves = not targets_in(node).issuperset(jump.target for jump in find(node, Jump))
        entered = any(isinstance(n, Case) for n in walk(node, skip=lambda n: isinstance(n, Switch)))
        if not contains(node, Partition) and self._is_quiet(node):
            return (node,)
        if not (contains(node, Partition) or leaves or entered):
            return self._alone(node)
        header = [child for child in children(node) if isinstance(child, Expr)] + list(
            getattr(node, "init", ())
        )
        if not isinstance(node, Block | If | Loop | Switch) or not self._is_quiet(header):
            raise Inapplicable(f"the condition on line {node.span.line} has a side effect")
        return (map_bodies(node, self._sequence),)

    def _fenced(self, node: Stmt, code: Body) -> Body:
        writes = self.origins.effects(node).writes & self.origins.memory - self.nest.reduced
        return (BARRIER, *code, BARRIER) if writes else code

    def _private_writes(self, node: Stmt) -> list[Symbol]:
        written = self.origins.effects(node).writes - self.origins.memory
        inside = set() if isinstance(node, Declare) else declared_in(walk(node))
        return sorted(written - inside, key=lambda symbol: symbol.name)

    def _alone(self, node: Stmt) -> Body:
        told = [s for s in self._private_writes(node) if self.flow.is_read(self.flow.after(node), s)]
        if unfit := [s for s in told if not ty.is_arithmetic(s.type)]:
            raise Inapplicable(f"line {node.span.line} sets '{unfit[0].name}' and writes to memory too")
        declaration, work = split_declaration(node)
        first = build.guarded(build.binary("==", THREAD_X, 0), work, node.span)
        telling = (
            build.assign(
                variable, Intrinsic(variable.type, "hicupy::from_first", (variable,), pure=False), node.span
            )
            for variable in map(build.var, told)
        )
        return (*filter(None, [declaration]), *self._fenced(node, (*first, *telling)))

    def _shared(self, outer: Partition) -> Body:
        loops, code = _perfect(outer), list[Stmt]()
        reductions = tuple(
            r
            for r in outer.reductions
            if self.origins.viewed(r.section.variable.expr).isdisjoint(self.nest.reduced)
        )
        reduced = {place for r in reductions for place in self.origins.viewed(r.section.variable.expr)}
        if not self._is_quiet([outer.start]) or reduced & self.origins.memory:
            raise Inapplicable("its start has a side effect, or it reduces into device memory")
        indices = {symbol for loop in loops for symbol in symbols(loop.index)}
        starts = [
            self.flow.after(outer),
            *(self.flow.before(loop.body[0]) for loop in loops[-1:] if loop.body),
        ]
        for symbol in self._private_writes(outer):
            if symbol not in reduced and any(
                self.flow.is_read(p, symbol) for p in starts[: 1 if symbol in indices else 2]
            ):
                raise Inapplicable(
                    f"its iterations write '{symbol.name}', which belongs to the loop around it"
                )
        axes = [self._axis(loop, code) for loop in loops]
        inside = [access for access in self.nest.accesses if any(loop is outer for loop in access.loops)]
        axes.sort(key=lambda axis: axis.cost(inside), reverse=True)
        self.across = self.across or axes[-1]
        self.divided += axes
        body = self._strided(axes, (Block(sequential(loops[-1].body), loops[-1].next),), code)
        if reductions:
            shuffles = self.journal.allows("shuffle", outer.span)
            if shuffles:
                names = listed(r.section.variable.text for r in reductions)
                self.journal.applied(
                    "shuffle", outer.span, f"the block's warps combine their parts of {names}"
                )
            result = over_block(self.nest.stage, reductions, body, shuffles=shuffles)
            body = (*result.before, *result.body, *result.after)
        return (Block((*code, *body), span=outer.span),)

    def _axis(self, loop: Partition, code: list[Stmt]) -> Axis:
        assert (axis := Axis.of(loop, loop.span, None))
        start, step, count = (
            self.nest.invariants.hoisted(value, f"{axis.name}_{role}")
            if self.nest.invariants.value(value)
            else named(f"{axis.name}_{role}", value, code)
            for role, value in (("start", axis.start), ("step", axis.step), ("count", axis.count))
        )
        return replace(axis, start=start, step=step, count=count)

    def _strided(self, axes: list[Axis], body: Body, code: list[Stmt]) -> Body:
        """Each thread takes every so-manyth iteration, several at a time while that many are left."""
        total = named("iterations", build.product(axis.count for axis in axes), code)
        threads = build.cast(self.threads, ty.ULONG)
        number = build.var(build.temporary("number", ty.ULONG, const=False))

        def one(number: Expr) -> Body:
            head: list[Stmt] = []
            places = digits(
                number, [(f"{axis.name}_number", axis.count) for axis in axes], head, on_device=True
            )
            return (Block((*head, *map(Axis.declare, axes, places), *copy_of(body, renamed=False))),)

        def loop(each: int) -> Loop:
            test = build.binary("<", build.add(number, build.mul(threads, each - 1)), total)
            step = Assign(ty.ULONG, number, build.mul(threads, each), "+")
            work = repeat("turn", each, lambda turn: one(build.add(number, build.mul(threads, turn))))
            return Loop((), test, step, work, Target("end"), Target("next"), unroll="unroll 1")

        short = not contains(body, Loop) and sum(1 for _ in walk(body)) <= _LARGEST_UNROLLED
        return (
            Declare(number.symbol, build.cast(THREAD_X, ty.ULONG)),
            *map(loop, [_AT_ONCE, 1] if short else [1]),
        )


def _launch_count(loop: Partition, invariants: Invariants) -> Expr | None:
    axes = [Axis.of(inner, inner.span, invariants) for inner in _perfect(loop)]
    return None if None in axes else product(axis.count for axis in axes if axis)
