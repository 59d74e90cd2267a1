"""Divide the inner loops that the user left sequential, where their iterations are provably independent."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.dependences import Dependences, Verdict
from hicupy.analysis.origins import declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition, Reduction, Section, Spelt
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Expr, Index, Label, Loop, Stmt
from hicupy.ir.traverse import contains, map_bodies, map_each, symbols, walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import listed
from hicupy.rules.nest import Axis, Nest

_SHORTEST_SHARED = 16  # iterations that a block's threads can share
_LARGEST_REPEATED = 256  # bytes


def extend_nest(stage: Kernel, journal: Journal, explains: bool = False) -> Kernel:
    """Add the loop that a nest's body ends with to its axes, as often as that works.

    A refusal waits until `interchange` has had its turn.
    """
    while contains(stage.body, Loop) and not contains(stage.body, Label):
        finder = _Finder(stage, journal)
        if (extended := finder.extended(explains)) is None:
            break
        stage = extended
    return stage


def find_parallel(stage: Kernel, journal: Journal) -> Kernel:
    """Then divide the other loops along which accesses coalesce, for a block's threads to share."""
    stage = extend_nest(stage, journal, explains=True)
    if not contains(stage.body, Loop) or contains(stage.body, Label):
        return stage
    finder = _Finder(stage, journal)
    body = finder.sequence(finder.nest.body)
    return stage if body is finder.nest.body else finder.result(body)


def partition_of(header: Counted, loop: Loop | Partition, body: Body) -> Partition:
    ends = header.start, header.comparison, header.bound, header.step
    return Partition(
        header.index, *ends, body, loop.next, header.declares, "", False, loop.unroll, span=loop.span
    )


def independent(loop: Loop | Partition, dependences: Dependences, nest: Nest) -> Verdict:
    """The verdict on a loop that different threads can run. `Inapplicable` says why they cannot."""
    verdict, origins = dependences.carried(loop, nest.reduced), dependences.origins
    if verdict.conflict:
        raise Inapplicable(verdict.conflict.reason)
    accounted = verdict.privates | nest.reduced | {reducible.symbol for reducible in verdict.reductions}
    if arrays := origins.effects(loop).writes - origins.memory - declared_in(walk(loop)) - accounted:
        raise Inapplicable(f"it fills {listed(sorted(a.name for a in arrays))}, which only one thread holds")
    return verdict


def assuming(stage: Kernel, assumptions: tuple[Expr, ...]) -> Kernel:
    return replace(stage, assumptions=tuple(dict.fromkeys(stage.assumptions + assumptions)))


def proviso(assumptions: tuple[Expr, ...]) -> str:
    return ", if the launch finds that rows do not overlap" * bool(assumptions)


class _Finder:
    def __init__(self, stage: Kernel, journal: Journal) -> None:
        outer = Nest(stage, apart=True)
        self.nest, self.journal = outer.with_body(outer.body), journal
        self.dependences = Dependences(self.nest.stage)
        self.assumptions: tuple[Expr, ...] = ()

    def result(self, body: Body) -> Kernel:
        return assuming(self.nest.with_body(body).stage, self.assumptions)

    def _header(self, node: Stmt | None) -> Counted | None:
        counted = as_counted(node, self.nest.origins) if isinstance(node, Loop) else None
        # A narrow index may wrap around on its way to the bound.
        return counted if counted and counted.index.type == ty.promote(counted.index.type) else None

    def extended(self, explains: bool) -> Kernel | None:
        *before, loop = self.nest.body or (None,)
        if not isinstance(loop, Loop) or not (header := self._header(loop)):
            return None
        body = (*filter(None, before), partition_of(header, loop, loop.body))
        if len(self.nest.with_body(body).axes) == len(self.nest.axes):
            return None
        try:
            verdict = independent(loop, self.dependences, self.nest)
        except Inapplicable as reason:
            if explains and len(self.nest.axes) == 1:
                self.journal.refused("find-parallel", loop.span, str(reason))
            return None
        return self.result(body) if not verdict.reductions and self._adopt(loop, header, verdict) else None

    def _adopt(self, loop: Loop, header: Counted, verdict: Verdict) -> bool:
        if not self.journal.allows("find-parallel", loop.span):
            return False
        text = f"the iterations over '{header.index.symbol.name}' are independent"
        if verdict.reductions:
            text += f" but for a reduction into {listed(r.symbol.name for r in verdict.reductions)}"
        self.journal.applied("find-parallel", loop.span, text + proviso(verdict.assumptions))
        self.assumptions += verdict.assumptions
        return True

    def sequence(self, body: Body) -> Body:
        return map_each(body, self._statement)

    def _statement(self, node: Stmt) -> Stmt:
        if isinstance(node, Partition):
            return node
        if isinstance(node, Loop) and (header := self._header(node)) and self._suits_threads(node, header):
            loop = node
            if divided := self.journal.attempt(
                "find-parallel", loop.span, lambda: self._divided(loop, header)
            ):
                return divided
        return map_bodies(node, self.sequence)

    def _suits_threads(self, loop: Loop, header: Counted) -> bool:
        """Whether it is long, and walks along rows that the nest's own threads would lie across."""
        axis, axes = Axis.of(header, loop.span, None), self.nest.axes
        assert axis
        known = Axis.of(header, loop.span, self.nest.invariants)
        ends = [header.start, header.bound]
        triangular = not contains(ends, Index) and any(outer.symbol in symbols(ends) for outer in axes)
        count = build.constant(known.count) if known else None
        if not (known or triangular) or (count is not None and count < _SHORTEST_SHARED):
            return False
        # Every thread of the block would have to fill such an array for itself.
        own = self.nest.origins.effects(loop).reads & self.dependences.arrays
        if any((ty.size_of(array.type) or 0) > _LARGEST_REPEATED for array in own):
            return False
        nodes = set(map(id, walk(loop.body)))
        inside = [access for node in nodes for access in self.dependences.accesses.get(node, ())]
        inside = [
            access for access in inside if access.places <= self.nest.origins.memory - self.nest.reduced
        ]
        gained = sum(
            axis.is_near(access)
            and any(access.depends_on(outer.symbol) for outer in axes)
            and not any(outer.is_near(access) for outer in axes)
            for access in inside
        )
        return gained > max(sum(map(outer.is_near, inside)) for outer in axes)

    def _divided(self, loop: Loop, header: Counted) -> Partition | None:
        verdict = independent(loop, self.dependences, self.nest)
        rounded = [reducible.symbol.name for reducible in verdict.reductions if not reducible.exact]
        if rounded and not self.nest.stage.unit.settings.reassociate:
            raise Inapplicable(
                f"another order would round {listed(rounded)} differently; a 'reduction' clause allows it"
            )
        if not self._adopt(loop, header, verdict):
            return None
        reductions = tuple(
            Reduction(
                op, Section(Spelt(build.var(symbol), symbol.name), (), None, symbol.name), span=loop.span
            )
            for symbol, op, _ in verdict.reductions
        )
        return replace(partition_of(header, loop, loop.body), reductions=reductions)
