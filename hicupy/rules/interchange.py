"""Make one outer loop of the parallel loops over the same range that sequential code encloses.

Each iteration of the new loop runs all of that code for itself, with one iteration of each old loop. So
the code may only set private variables, and whatever happens to an element happens in the same order.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.dependences import Dependences, Scope, are_alike
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Binary,
    Block,
    Body,
    Call,
    Cast,
    Const,
    Declare,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Node,
    Stmt,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import bodies_of, children, contains, find, map_bodies, map_each, symbols, walk
from hicupy.rules.find_parallel import assuming, independent, partition_of, proviso
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import copy_of, listed
from hicupy.rules.nest import Axis, Nest

_MOST_ATTEMPTS = 8  # for a nest; each analyses all of it

Loops = list[Loop | Partition]


def interchange(stage: Kernel, journal: Journal) -> Kernel:
    if contains(stage.body, Label):
        return stage
    attempts = _MOST_ATTEMPTS
    while attempts > 0:
        nest = Nest(stage, apart=True)
        if sum(isinstance(node, Loop | Partition) for node in walk(nest.body)) < 2:
            break
        mover = _Mover(nest.with_body(nest.body), journal, attempts)
        if (moved := mover.moved()) is None:
            break
        stage, attempts = moved, mover.attempts
    return stage


class _Mover:
    def __init__(self, nest: Nest, journal: Journal, attempts: int) -> None:
        self.nest, self.journal, self.attempts = nest, journal, attempts
        self.dependences = Dependences(nest.stage)

    def moved(self) -> Kernel | None:
        """All the parallel loops together if that works, and otherwise those inside one statement."""
        body = self.nest.body
        found = {n: loops for n, statement in enumerate(body) if (loops := self._parallel(statement))}
        runs = [range(min(found), max(found) + 1)] if len(found) > 1 else []
        runs += [range(n, n + 1) for n, loops in found.items() if loops[0] is not body[n]]
        for run in runs:
            loops = [loop for n in run for loop in found.get(n, ())]
            around = self._around(body[run.start : run.stop], loops)
            if around is None or not (around or loops[1:]) or self.attempts <= 0:
                continue
            span = (around or loops)[0].span
            if stage := self.journal.attempt("interchange", span, partial(self._merged, run, loops, around)):
                return stage
        return None

    def _parallel(self, node: Stmt) -> Loops:
        """The outermost loops whose iterations are independent, or said to be."""
        if isinstance(node, Partition):
            return [node]
        if isinstance(node, Loop):
            verdict = self.dependences.carried(node, self.nest.reduced)
            if not verdict.conflict and not verdict.reductions:
                return [node]
        return [loop for body in bodies_of(node) for inner in body for loop in self._parallel(inner)]

    def _around(self, body: Body, loops: Loops) -> list[Loop] | None:
        """The sequential loops that enclose these. None if other work would be costly to repeat."""
        chosen = set(map(id, loops))
        rest = list(walk(body, skip=lambda node: id(node) in chosen))
        around = [node for node in rest if isinstance(node, Loop)]
        if any(isinstance(node, Call) for node in rest) or any(
            isinstance(p, Partition) and p.reductions for p in loops
        ):
            return None
        return around if all(not chosen.isdisjoint(map(id, walk(loop))) for loop in around) else None

    def _merged(self, run: range, loops: Loops, around: list[Loop]) -> Kernel | None:
        nest, body = self.nest, self.nest.body[run.start : run.stop]
        scope = Scope(self.dependences, body)
        headers = [self._header(loop, scope) for loop in loops]
        if not all(are_alike(headers[0], header) for header in headers):
            if not around:
                return None
            raise Inapplicable("the parallel loops beside and inside it have different bounds")
        later = symbols(nest.body[run.stop :])
        if kept := [s.symbol.name for s in body if isinstance(s, Declare) and s.symbol in later]:
            raise Inapplicable(f"the loops have {listed(kept)} between them, which is used later")
        self.attempts -= 1
        assumptions = tuple(
            a for loop in loops for a in independent(loop, self.dependences, nest).assumptions
        )
        first = headers[0].index.symbol
        index = build.var(Symbol(first.name, first.type, span=first.span))
        bodies = {
            id(loop): _iteration(loop, header, index) for loop, header in zip(loops, headers, strict=True)
        }
        header = replace(headers[0], index=index, declares=True)
        merged = partition_of(header, loops[0], self._replaced(body, bodies))
        merged = replace(merged, next=Target("next_iteration"), unroll=None)
        result = nest.with_body((*nest.body[: run.start], merged, *nest.body[run.stop :]))
        axis = Axis.of(merged, merged.span, None)
        assert axis
        if len(result.axes) == len(nest.axes) and not any(map(axis.is_near, result.accesses)):
            return None
        verdict = independent(merged, Dependences(result.stage), result)
        if verdict.reductions:
            names = listed(reducible.symbol.name for reducible in verdict.reductions)
            raise Inapplicable(f"the value that it leaves in {names} is used later")
        span, assumptions = (around or loops)[0].span, assumptions + verdict.assumptions
        if not self.journal.allows("interchange", span):
            return None
        parts = [f"the {len(loops)} loops over '{first.name}' become one"] * bool(loops[1:])
        parts += [f"this loop moves inside the loop over '{first.name}'"] * bool(around)
        self.journal.applied("interchange", span, ", and ".join(parts) + proviso(assumptions))
        return assuming(result.stage, assumptions)

    def _header(self, loop: Loop | Partition, scope: Scope) -> Counted:
        """One that can be evaluated before the statements of the scope."""
        assert (header := as_counted(loop, self.nest.origins))
        index = header.index.symbol
        if index in self.dependences.exposed:
            raise Inapplicable(f"a pointer or a function may read '{index.name}'")
        ends = [header.start, header.bound, header.step]
        known = [self.nest.invariants.value(end) for end in ends]
        for end, value in zip(ends, known, strict=True):
            harmless = all(map(_is_harmless, walk(end))) and scope.is_fixed(end)
            if not (value or harmless) or index.type != ty.promote(index.type):
                raise Inapplicable(
                    f"the bounds of the loop over '{index.name}' may change from one time to the next"
                )
        start, bound, step = (value or end for end, value in zip(ends, known, strict=True))
        return replace(header, start=start, bound=bound, step=step)

    def _replaced(self, body: Body, bodies: dict[int, Body]) -> Body:
        def visit(node: Stmt) -> Stmt | Body:
            if id(node) in bodies:
                return bodies[id(node)]
            holds = isinstance(node, Loop | If | Block) and not bodies.keys().isdisjoint(map(id, walk(node)))
            effects = self.nest.origins.effects(
                [c for c in children(node) if isinstance(c, Expr)] if holds else node
            )
            if written := effects.writes & self.nest.origins.memory:
                names = listed(sorted(place.name for place in written))
                raise Inapplicable(f"line {node.span.line} writes {names} outside the parallel loop")
            if effects.impure or (not holds and contains(node, (Loop, Partition))):
                raise Inapplicable(f"line {node.span.line} cannot be repeated for each parallel iteration")
            return map_bodies(node, lambda inner: self._replaced(inner, bodies)) if holds else node

        return map_each(opened(body), visit)


def _iteration(loop: Loop | Partition, header: Counted, index: Var) -> Body:
    body = (
        (Block(loop.body, loop.next, span=loop.span),) if Jump(loop.next) in find(loop, Jump) else loop.body
    )
    return opened(copy_of(body, {header.index.symbol: index}, renamed=False))


def _is_harmless(node: Node) -> bool:
    """Whether it can be evaluated even where the loop is never reached."""
    return isinstance(node, Const | Var | Unary | Cast) or (
        isinstance(node, Binary) and node.op not in ("/", "%")
    )
