"""Check that each reduction means on the device what its loop means in C, whatever the geometry."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, Places, declared_in
from hicupy.analysis.reduced import Goal, accesses
from hicupy.diagnostics import Refusal
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Broken, Partition, Range, SharedAlloc, Spelt
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import Eval, Expr, Node, Stmt, Symbol
from hicupy.ir.traverse import contains, find, map_children, map_each, rewrite, symbols, walk
from hicupy.passes.context import Abandoned, Context
from hicupy.passes.reduction_updates import Update, Updates, respelt


def check_reductions(kernel: Kernel, context: Context) -> Kernel:
    """Also drops the clauses that repeat an enclosing loop's, and respells updates for the optimiser."""
    loops = list(find(kernel.body, Partition))
    has_atomics = kernel.has_geometry and any(map(atomics.is_atomic, walk(loops)))
    if not (has_atomics or any(loop.reductions for loop in loops)) or contains(kernel.body, Broken):
        return kernel
    checker, errors = _Checker(kernel, context), context.report.error_count
    body = map_each(kernel.body, lambda statement: checker.visit(statement, (), ()))
    if context.report.error_count > errors:
        raise Abandoned
    return replace(kernel, body=body, captures=tuple(map(checker.with_extent, kernel.captures)))


class _Checker:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.report, self.origins = kernel, context.report, Origins(kernel)
        self.flow, self.host = kernel_flow(kernel, self.origins), context.host
        self.goals: list[Goal] = []
        self.updated: set[Expr] = set()
        sections = (node.section.variable.expr for node in find(kernel.body, SharedAlloc))
        self.tiled = frozenset().union(*map(self.origins.viewed, sections))

    def visit(self, node: Node, loops: tuple[Partition, ...], outer: tuple[Goal, ...]) -> Node:
        if not isinstance(node, Stmt):
            if loops and self.kernel.has_geometry:
                self._check_atomics(node, loops[-1])
            return node
        if not isinstance(node, Partition):
            return map_children(node, lambda child: self.visit(child, loops, outer))
        goals: list[Goal] = []
        for reduction in node.reductions:
            try:
                goal = Goal(reduction, self.origins)
                if not any(_covers(other, goal) for other in outer):
                    self._check_section(goal, node, goals)
                    goals.append(goal)
                    self._check_enclosing(goal, node, loops)
            except Refusal as refusal:
                self.report.add(refusal.diagnostic)
        body = map_each(node.body, lambda inner: self.visit(inner, (*loops, node), (*outer, *goals)))
        if goals:
            limits = (Eval(node.bound, span=node.span), Eval(node.step, span=node.span))
            updates = Updates(self.kernel, self.origins, goals, (*limits, *body), checked=False)
            for problem in updates.problems:
                self.report.add(problem)
            self.goals += goals
            self.updated.update(update.location for update in updates.found)
            if not self.kernel.has_geometry:
                body = rewrite(
                    updates.body[len(limits) :], lambda n: respelt(n) if isinstance(n, Update) else n
                )
        return replace(node, body=body, reductions=tuple(goal.reduction for goal in goals))

    def with_extent(self, capture: Capture) -> Capture:
        """If all that is used behind a pointer is reduced, the sections say what an implicit copy holds."""
        place = self.origins.behind.get(capture.symbol)
        goals = [goal for goal in self.goals if place in goal.places]
        if not goals or any(goal.variable != build.var(capture.symbol) for goal in goals):
            return capture
        sections = [goal.reduction.section for goal in goals]
        if any(
            level.indirect or (n and not level.length) for s in sections for n, level in enumerate(s.levels)
        ):
            return capture
        written = self.origins.effects(self.kernel.body).writes
        ranges = tuple(section.ranges[0] for section in sections)
        bounds = [bound for each in ranges for bound in (each.low, each.high)]
        uses = (use for statement in self.kernel.body for use in accesses(statement))
        covered = all(
            use in self.updated or any((hit := goal.hit(use)) and hit.certain for goal in goals)
            for use in uses
            if place in self.origins.places(use)
        )
        if not covered or capture.symbol in written:
            return capture
        known = [self._for_host(bound, written) for bound in bounds]
        return (
            capture if None in known else replace(capture, reduced=tuple(map(Range, known[::2], known[1::2])))
        )

    def _for_host(self, bound: Spelt | None, written: Places) -> Spelt | None:
        """The same bound, if its text means the same at the launch."""
        if bound is None or (value := build.constant(bound.expr)) is not None:
            return bound and replace(bound, text=str(value))
        steady = {
            capture.symbol
            for capture in self.kernel.captures
            if capture.kind == "value" and not self.host.directives_for(capture.host)
        }
        own = any(
            (each.text, each.span) == (bound.text, bound.span) for each in find(self.kernel.region, Spelt)
        )
        return bound if own and self.origins.effects(bound).reads <= steady - written else None

    def _check_section(self, goal: Goal, loop: Partition, others: list[Goal]) -> None:
        finding = self.origins.effects([build.address(goal.first), goal.count])
        changed = finding.reads & self.origins.effects(loop).writes - self.origins.memory
        if finding.writes or finding.impure:
            problem, hint = "has a side effect in its bounds", "compute the bounds before the loop"
        elif moving := sorted(s.name for s in changed if not isinstance(s.type, ty.Record)):
            problem = f"depends on '{moving[0]}', which the loop changes"
            hint = "name all the elements that the loop may update"
        elif any((hit := other.hit(goal.first)) and hit.certain for other in others):
            problem, hint = "is already reduced by this loop", "name each element once"
        elif goal.places & self.origins.memory and goal.places - self.origins.memory:
            problem, hint = "may be private, or may be in device memory", "use a loop for each case"
        else:
            return
        raise Refusal("reduction-section", goal.span, f"'{goal.reduction.section.text}' {problem}", hint)

    def _check_enclosing(self, goal: Goal, loop: Partition, loops: tuple[Partition, ...]) -> None:
        """The iterations of an enclosing loop must each have their own, unless that loop reduces it too."""
        finding = self.origins.effects(build.address(goal.first)).reads
        for outer in loops:
            if goal.places & self.tiled or finding & self.origins.effects(outer).writes - self.origins.memory:
                continue
            if all(self._is_carried(place, outer, loop) for place in goal.places):
                clause = f"reduction({goal.op}: {goal.reduction.section.text})"
                message = f"all iterations of the loop on line {outer.span.line} share '{goal.name}'"
                hint = f"put '{clause}' on that loop too, or declare '{goal.name}' inside it"
                raise Refusal("reduction-shared", goal.span, message, hint)

    def _is_carried(self, place: Symbol, loop: Partition, updating: Node) -> bool:
        """Whether an iteration finds in a place what the one before has left there."""
        if place in self.origins.memory:
            return True
        if place in declared_in(walk(loop.body)):
            return False
        if not isinstance(place.type, ty.Array | ty.Record):
            return self.flow.is_read(self.flow.before(loop.body[0]), place)
        others = walk(loop.body, skip=lambda node: node is updating)
        return not any(isinstance(n, Eval) and place in self.origins.effects(n).writes for n in others)

    def _check_atomics(self, expr: Node, loop: Partition) -> None:
        for node in filter(atomics.is_atomic, walk(expr)):
            symbol = build.root(build.deref(node.arguments[0]))
            if not symbol or symbol in self.origins.memory | self.tiled or symbol not in symbols(node):
                continue
            is_read = self.flow.is_read(self.flow.after(loop), symbol)
            scalar = not isinstance(symbol.type, ty.Array | ty.Record)
            carried = (
                self._is_carried(symbol, loop, node) if scalar else symbol not in declared_in(walk(loop))
            )
            if is_read and carried:
                message = f"'{symbol.name}' is private, so this 'atomic' updates each thread's own"
                hint = f"use a reduction, or 'shared alloc {symbol.name}' to have one for the block"
                self.report.warning("atomic-private", node.span, message, hint)


def _covers(outer: Goal, inner: Goal) -> bool:
    hit = outer.hit(inner.first)
    return hit is not None and (hit.certain or (hit.named and outer.op == inner.op))
