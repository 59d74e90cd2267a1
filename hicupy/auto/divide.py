"""Partition what loops of a sequential kernel can be, outermost first, reordering them where that helps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.meetings import ALWAYS
from hicupy.analysis.origins import declared_in
from hicupy.auto.judge import Ruling, header_of, nan_takers, rule_on
from hicupy.auto.reorder import (
    by_columns,
    interchanged,
    keeps_order,
    last_iteration,
    localised,
    loop_over,
    separable,
    statements_of,
    without_first_stores,
)
from hicupy.auto.rows import RowDependences
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import with_values
from hicupy.ir.counted import Counted
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import Partition, Range, Reduction, Section, Spelt
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Declare, Expr, Loop, Stmt, Symbol, Target
from hicupy.ir.traverse import bodies_of, contains, map_bodies, map_each, symbols, walk
from hicupy.rules.find_parallel import partition_of, proviso
from hicupy.rules.journal import Inapplicable
from hicupy.rules.loop_parts import like, trips_of
from hicupy.rules.mapping import listed
from hicupy.rules.nest import Axis

_FEW = 8  # iterations; the loops inside are better divided
_SHORT = 16  # iterations; not worth sharing among the threads of a block
_MOST_REWRITES = 64


def _in_place_of(body: Body, old: Stmt, new: Body) -> Body:
    def visit(node: Stmt) -> Stmt | Body:
        return new if node is old else map_bodies(node, lambda inner: map_each(inner, visit))

    return map_each(body, visit)


def outer_loops(body: Body) -> Iterator[Loop]:
    """The loops that stand in no other."""
    for statement in body:
        if isinstance(statement, Loop):
            yield statement
        elif not isinstance(statement, Partition):
            for inner in bodies_of(statement):
                yield from outer_loops(inner)


def _with_own(body: Body, variables: tuple[Symbol, ...]) -> Body:
    own = {symbol: like(symbol) for symbol in variables if symbol in symbols(body)}
    return (*(Declare(variable.symbol) for variable in own.values()), *with_values(body, {**own}))


def _length(header: Counted) -> float:
    count = build.constant(trips_of(header))
    return float("inf") if count is None else count


class Divider:
    """`limits` has, for each array that is reduced and has no constant length, its first and last index."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.facts: Dependences = RowDependences(kernel)
        self.assumptions: dict[Expr, None] = {}
        self.decisions: list[Decision] = []
        self.limits: dict[Symbol, tuple[Symbol, Symbol]] = {}
        self.nan_takers: list[Span] = []
        self._sequential: set[Target] = set()
        self._rewrites = _MOST_REWRITES
        while loop := next(self._undecided(self.kernel.body), None):
            if (new := self._decided(loop)) is None:
                self._sequential.add(loop.exit)
            else:
                self.facts = self._with(loop, new)
                self.kernel = self.facts.kernel
        self.assumptions.pop(ALWAYS, None)

    def _undecided(self, body: Body) -> Iterator[Loop]:
        for loop in outer_loops(body):
            yield from self._undecided(loop.body) if loop.exit in self._sequential else [loop]

    def _with(self, old: Stmt, new: Body, facts: Dependences | None = None) -> Dependences:
        kernel = (facts or self.facts).kernel
        return RowDependences(replace(kernel, body=_in_place_of(kernel.body, old, new)))

    def _say(self, applied: bool, span: Span, text: str) -> None:
        decision = Decision("auto", "applied" if applied else "refused", span, text)
        self.decisions += [decision] * (decision not in self.decisions)

    def _assume(self, assumptions: tuple[Expr, ...]) -> None:
        self.assumptions.update(dict.fromkeys(assumptions))

    def _decided(self, loop: Loop) -> Body | None:
        if contains(loop, Partition):
            self._say(False, loop.span, "it has no 'loop_partition', and a loop inside it has")
            return None
        try:
            ruling = rule_on(loop, self.facts)
        except Inapplicable as reason:
            conflict = str(reason)
        else:
            if self._hides_more(loop, ruling):
                self._say(False, loop.span, "it is short, and the loops inside it are divided instead")
                return None
            return self._apart_from_columns(loop) or self._partitioned(loop, ruling, self.facts)
        attempts: tuple[Callable[[Loop], Body], ...] = (
            self._localised,
            self._interchanged,
            self._distributed,
            self._by_columns,
            self._reduced,
        )
        self._rewrites -= 1
        for attempt in attempts if self._rewrites >= 0 else ():
            with suppress(Inapplicable):
                return attempt(loop)
        self._say(False, loop.span, conflict)
        return None

    def _hides_more(self, loop: Loop, ruling: Ruling) -> bool:
        """A short outer loop would leave threads idle, unless it is divided together with the inner one."""
        inner = [other for other in outer_loops(loop.body) if _is_parallel(other, self.facts)]
        longer = any(_length(header_of(other, self.facts)) > _SHORT for other in inner)
        joins = len(statements_of(loop)) == 1 and longer and not rule_on(inner[0], self.facts).reduced
        return _length(ruling.header) <= _FEW and longer and not joins

    def _apart_from_columns(self, loop: Loop) -> Body:
        """A parallel loop down the columns gets a nest of its own, whose threads can lie along the rows."""
        outer = Axis.of(header_of(loop, self.facts), loop.span, None)

        def runs_down(node: Stmt) -> bool:
            if not outer or not isinstance(node, Loop) or not _is_parallel(node, self.facts):
                return False
            header, accesses = header_of(node, self.facts), Scope(self.facts, (node,)).accesses
            written = [a for a in accesses if a.writes and a.depends_on(header.index.symbol)]
            return bool(written) and all(map(outer.is_near, written)) and _length(header) > _SHORT

        statements = statements_of(loop)
        if sum(isinstance(node, Loop) for node in statements) < 2 or not any(map(runs_down, statements)):
            return ()
        shared, runs, assumptions = separable(loop, self.facts)
        groups = [
            sum(same, ())
            for _, same in groupby(runs, lambda run: len(run) == 1 and runs_down(run[0]) and run)
        ]
        if len(groups) < 2:
            return ()
        self._assume(assumptions)
        self._say(
            True,
            loop.span,
            f"this loop becomes {len(groups)}, so that the loops inside can be divided with it",
        )
        return tuple(loop_over(loop, shared, group) for group in groups)

    def _localised(self, loop: Loop) -> Body:
        before, changed, after, assumptions = localised(loop, self.facts)
        facts = self._with(loop, (*before, changed, *after))
        ruling = rule_on(changed, facts)
        if (
            any(_is_parallel(inner, facts) for inner in outer_loops(changed.body))
            and _length(ruling.header) <= _FEW
        ):
            raise Inapplicable("the loops inside it are better divided")
        self._assume(assumptions)
        return (*before, *self._partitioned(changed, ruling, facts), *after)

    def _turned(self, loop: Loop, facts: Dependences) -> tuple[Loop, Ruling, Dependences]:
        turned = interchanged(loop, facts)
        ruling = rule_on(turned, facts := self._with(loop, (turned,), facts))
        if ruling.reduced or ruling.scratch:
            raise Inapplicable("the order of its updates would change")
        return turned, ruling, facts

    def _interchanged(self, loop: Loop) -> Body:
        turned, ruling, facts = self._turned(loop, self.facts)
        if _length(ruling.header) <= _SHORT:
            with suppress(Inapplicable):
                return self._reduced(loop)
        name = ruling.header.index.symbol.name
        self._say(
            True, loop.span, f"this loop moves inside the loop over '{name}', which can then be divided"
        )
        return self._partitioned(turned, ruling, facts)

    def _by_columns(self, loop: Loop) -> Body:
        turned, below = by_columns(loop, self.facts)
        inner = next(outer_loops(loop.body))
        if _is_parallel(inner, self.facts) or not contains(inner.body, Loop):
            raise Inapplicable("the rows are divided as they are")
        facts = self._with(loop, (turned,))
        if rule_on(below, facts).reduced:
            raise Inapplicable("the order of its updates would change")
        self._assume(keeps_order(turned, below, facts))
        self._say(True, loop.span, "the triangle is computed by columns, so that this loop can be divided")
        return (turned,)

    def _reduced(self, loop: Loop) -> Body:
        ruling = rule_on(loop, self.facts, reduce_arrays=True)
        if self._hides_more(loop, ruling):
            raise Inapplicable("the loops inside it are better divided")
        return self._partitioned(loop, ruling, self.facts)

    def _distributed(self, loop: Loop) -> Body:
        with suppress(Inapplicable):
            return self._split(loop, self.facts, ())
        # The statements that belong apart may stand together in an inner loop.
        body, assumed = loop.body, tuple[Expr, ...]()
        for inner in (statement for statement in statements_of(loop) if isinstance(statement, Loop)):
            with suppress(Inapplicable):
                shared, runs, assumptions = separable(inner, self.facts)
                if len(runs) > 1:
                    body = _in_place_of(body, inner, tuple(loop_over(inner, shared, run) for run in runs))
                    assumed += assumptions
        if body is loop.body:
            raise Inapplicable("its statements depend on each other")
        changed = replace(loop, body=body)
        return self._split(changed, self._with(loop, (changed,)), assumed)

    def _split(self, loop: Loop, facts: Dependences, assumed: tuple[Expr, ...]) -> Body:
        """Runs of statements stay together where they can be divided in the same way, or neither can."""
        shared, runs, assumptions = separable(loop, facts)

        def fate(run: Body) -> str:
            alone = loop_over(loop, shared, run)
            known = self._with(loop, (alone,), facts)
            if _is_parallel(alone, known):
                return "parallel"
            with suppress(Inapplicable):
                self._turned(alone, known)
                return "turned"
            with suppress(Inapplicable):
                rule_on(alone, known, reduce_arrays=True)
                return "reduced"
            return ""

        groups: list[tuple[Body, str]] = []
        for run in runs if len(runs) > 1 else ():
            own = fate(run)
            if groups and groups[-1][1] == own and (not own or fate(groups[-1][0] + run) == own):
                groups[-1] = groups[-1][0] + run, own
            else:
                groups.append((run, own))
        if len(groups) < 2:
            raise Inapplicable("its statements depend on each other")
        self._assume(assumed + assumptions)
        self._say(
            True, loop.span, f"this loop becomes {len(groups)}, so that some of its statements can be divided"
        )
        return tuple(loop_over(loop, shared, run) for run, _ in groups)

    def _partitioned(self, loop: Loop, ruling: Ruling, facts: Dependences) -> Body:
        header, span = ruling.header, loop.span
        before, after = Body(), Body()
        if ruling.lasting:
            before, header, last = last_iteration(loop, ruling)
            after = (last,)
        self._adopt(loop, ruling, facts)
        body = _with_own(self._inner(loop.body, [loop], ruling, facts), ruling.scratch)
        divided = replace(partition_of(header, loop, body), reductions=self._reductions(ruling, span))
        return (*before, divided, *after)

    def _adopt(self, loop: Loop, ruling: Ruling, facts: Dependences) -> None:
        text = f"the iterations over '{ruling.header.index.symbol.name}' are independent"
        if ruling.reduced:
            text += f" but for a reduction into {listed(symbol.name for symbol in ruling.reduced)}"
        if ruling.scratch:
            text += f" when each has its own {listed(symbol.name for symbol in ruling.scratch)}"
        self._say(True, loop.span, text + proviso(ruling.assumptions))
        self._assume(ruling.assumptions)
        self.nan_takers += nan_takers(loop, ruling, facts)

    def _inner(self, body: Body, around: list[Loop], outer: Ruling, facts: Dependences) -> Body:
        """Partition inner loops too, as a programmer would. The optimiser decides what to make of them."""

        def visit(node: Stmt) -> Stmt | Body:
            if isinstance(node, Loop):
                try:
                    return self._inner_loop(node, around, outer, facts, statements_of(around[-1]) == (node,))
                except Inapplicable as reason:
                    self._say(False, node.span, str(reason))
            return map_bodies(node, sequence)

        def sequence(statements: Body) -> Body:
            return without_first_stores(map_each(statements, visit))

        return sequence(body)

    def _inner_loop(
        self, loop: Loop, around: list[Loop], outer: Ruling, facts: Dependences, alone: bool
    ) -> Body:
        before, after, assumptions = Body(), Body(), tuple[Expr, ...]()
        origins, wants_sum = facts.origins, self._wants_sum(loop, around, facts)
        try:
            ruling = rule_on(loop, facts, any(origins.place_of(s) in origins.memory for s in outer.reduced))
        except Inapplicable as reason:
            try:
                before, changed, after, assumptions = localised(loop, facts)
                ruling = rule_on(changed, facts := self._with(loop, (*before, changed, *after), facts))
            except Inapplicable:
                raise reason from None
            loop = changed
        own = {symbol: op for symbol, op in ruling.reduced.items() if symbol not in outer.reduced}
        # Its iterations may take over the scratch variables from the loop directly around it.
        taken = set(ruling.scratch) if alone and set(ruling.scratch) <= set(outer.scratch) else set()
        effects, held = facts.origins.effects(loop), {*outer.scratch, *ruling.scratch, *facts.arrays}
        held &= facts.origins.effects(around[0]).writes
        private = effects.writes - facts.origins.memory | (effects.reads | effects.writes) & held
        if private := private - declared_in(walk(loop)) - ruling.reduced.keys() - taken:
            raise Inapplicable(f"it uses {listed(sorted(s.name for s in private))}, which one thread holds")
        if own and not (wants_sum and all(ty.is_arithmetic(symbol.type) for symbol in own)):
            raise Inapplicable(
                "the loops around it have work for all threads, so its updates keep their order"
            )
        if _length(ruling.header) < _SHORT and (own or not alone):
            raise Inapplicable("it is too short to share among threads")
        self._assume(assumptions)
        self._adopt(loop, ruling, facts)
        inner = self._inner(loop.body, [*around, loop], replace(outer, reduced=outer.reduced | own), facts)
        inner = _with_own(inner, ruling.scratch)
        reductions = self._reductions(replace(ruling, reduced=own), loop.span)
        return (*before, replace(partition_of(ruling.header, loop, inner), reductions=reductions), *after)

    def _wants_sum(self, loop: Loop, around: list[Loop], facts: Dependences) -> bool:
        """Whether threads should share it: the loops around it are short, or it alone runs along the rows."""
        if all(loop is not other for other in outer_loops(around[-1].body)):
            return False
        headers = [header_of(other, facts) for other in (*around, loop)]
        if (
            all(_length(header) <= _SHORT * _SHORT for header in headers[:-1])
            and _length(headers[-1]) > _SHORT**3
        ):
            return True
        *outer, inner = (Axis.of(header, loop.span, None) for header in headers)
        if len(outer) > 1 or not (outer[0] and inner) or contains(loop.body, Loop):
            return False
        accesses = Scope(facts, (loop,)).accesses
        moving = [a for a in accesses if a.depends_on(outer[0].symbol) and a.depends_on(inner.symbol)]
        return any(map(inner.is_near, moving)) and not any(map(outer[0].is_near, moving))

    def _reductions(self, ruling: Ruling, span: Span) -> tuple[Reduction, ...]:
        return tuple(
            Reduction(op, self._section(symbol, span), span=span) for symbol, op in ruling.reduced.items()
        )

    def _section(self, symbol: Symbol, span: Span) -> Section:
        type, ends = symbol.type, list[tuple[Expr, Expr]]()
        lengths = [build.const(n if isinstance(n, int) else 0) for n in ty.lengths_of(type)]
        ends += [(build.const(0), build.const(length.value - 1)) for length in lengths]
        if not ty.is_arithmetic(type) and not ty.size_of(type if isinstance(type, ty.Array) else ty.VOID):
            low, high = self.limits.setdefault(
                symbol, (Symbol(f"{symbol.name}_low", ty.LONG), Symbol(f"{symbol.name}_high", ty.LONG))
            )
            ends[:1], lengths[:1] = [(build.var(low), build.var(high))], [build.const(0)]
        ranges = tuple(Range(*(Spelt(end, _text(end)) for end in pair)) for pair in ends)
        return Section(
            Spelt(build.var(symbol), symbol.name), ranges, None, symbol.name, tuple(lengths), span=span
        )


def _text(end: Expr) -> str:
    return symbol.name if (symbol := build.root(end)) else str(build.constant(end))


def _is_parallel(loop: Loop, facts: Dependences) -> bool:
    with suppress(Inapplicable):
        return bool(rule_on(loop, facts))
    return False
