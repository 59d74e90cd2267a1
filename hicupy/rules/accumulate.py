"""Keep an element that an inner loop updates in a private variable, with one load and one store at most."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from hicupy.analysis.accesses import Access
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.meetings import ALWAYS, NEVER
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.directives import Partition
from hicupy.ir.fold import fold
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Label,
    Loop,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Switch,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    N,
    children,
    contains,
    find,
    map_bodies,
    map_children,
    map_each,
    outer_cases,
    substitute,
    targets_outside,
    walk,
)
from hicupy.rules.find_parallel import assuming, proviso
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.nest import Nest

_MOST_ELEMENTS = 32  # that are tried in a nest; each may take a register


@frozen
class _Element:
    """`total` stands for it in a `run` of statements. `loaded` and `stored` say when memory is accessed."""

    probe: Access
    run: range
    nodes: frozenset[int]
    total: Var
    loaded: Expr
    stored: Expr
    changed: Var | None  # notes the writes, where nothing simpler tells whether there were any


def accumulate(stage: Kernel, journal: Journal) -> Kernel:
    if not contains(stage.body, Loop) or contains(stage.body, Label):
        return stage
    nest = Nest(stage, apart=True)
    nest = nest.with_body(nest.body)
    planner = _Planner(nest, journal)
    planner.sequence(nest.body)
    if not planner.elements:
        return stage
    return assuming(nest.with_body(_Editor(planner.elements).sequence(nest.body)).stage, planner.assumptions)


class _Planner:
    def __init__(self, nest: Nest, journal: Journal) -> None:
        self.nest, self.journal, self.origins = nest, journal, nest.origins
        self.dependences = Dependences(nest.stage)
        self.elements: dict[int, list[_Element]] = {}  # by the `id` of their first statements
        self.assumptions: tuple[Expr, ...] = ()
        self.taken: set[int] = set()
        self.attempts = _MOST_ELEMENTS

    def sequence(self, body: Body) -> None:
        body, found = opened(body), list[_Element]()
        for position, statement in enumerate(body):
            if isinstance(statement, Loop) and not contains(statement, Partition):
                for write in self._steady_writes(statement):
                    try:
                        found += filter(None, [self._element(write, body, position, found)])
                    except Inapplicable as reason:
                        self.journal.refused("accumulate", write.node.span, str(reason))
            if contains(statement, Loop):
                for name in ("body", "then", "otherwise"):
                    self.sequence(getattr(statement, name, ()))
        for element in found:
            self.elements.setdefault(id(body[element.run.start]), []).append(element)

    def _steady_writes(self, loop: Loop) -> Iterator[Access]:
        """One for each element whose address is the same throughout the loop."""
        if self.origins.effects(loop).writes.isdisjoint(self.origins.memory - self.nest.reduced):
            return
        scope, seen = Scope(self.dependences, (loop,)), list[Access]()
        for access in scope.accesses:
            if (
                access.writes
                and self.attempts > 0
                and id(access.node) not in self.taken
                and isinstance(access.node.type, ty.Int | ty.Float)
                and access.places <= self.origins.memory - self.nest.reduced
                and scope.is_fixed_place(access)
                and not any(_is_same(access, other) for other in seen)
            ):
                self.attempts -= 1
                seen.append(access)
                yield access

    def _element(self, write: Access, body: Body, position: int, others: list[_Element]) -> _Element | None:
        """It covers the other statements that use the element too, if it can."""
        using = [
            n
            for n, statement in enumerate(body)
            for access in Scope(self.dependences, (statement,)).accesses
            if _is_same(access, write) and id(access.node) not in self.taken
        ]
        first, last = using[0], using[-1]
        ends = [(first, last), (first, position), (position, last), (position, position)]
        *longer, shortest = dict.fromkeys(range(start, stop + 1) for start, stop in ends)
        for run in longer:
            try:
                return self._over(run, write, body, position, others)
            except Inapplicable:
                continue
        return self._over(shortest, write, body, position, others)

    def _over(
        self, run: range, write: Access, body: Body, position: int, others: list[_Element]
    ) -> _Element | None:
        statements, loop, name = body[run.start : run.stop], body[position], write.name
        assert write.lvalue and isinstance(loop, Loop)
        scope = Scope(self.dependences, statements)
        if self.origins.effects(statements).impure or contains(statements, Partition):
            raise Inapplicable("the loop prints, stops or holds an atomic update")
        if targets_outside(statements) or outer_cases(statements):
            raise Inapplicable(f"a jump would pass the store to '{name}'")
        if not scope.is_fixed_place(write) or not self._reads_nothing_written(build.address(write.lvalue)):
            raise Inapplicable(f"its place in '{name}' is read from memory that may change")
        own = [access for access in scope.accesses if _is_same(access, write)]
        used = frozenset(id(access.node) for access in own)
        if not used.isdisjoint(self.taken):
            raise Inapplicable(f"another variable already stands for this element of '{name}'")
        written = frozenset(id(access.node) for access in own if access.writes)
        loaded, stored = (self._when(nodes, scope, loop) for nodes in (used, written))
        if loaded is None:
            raise Inapplicable(f"an iteration may not use this element of '{name}' at all")
        probe = scope.throughout(write)
        tests = [self._apart(scope, probe, other) for other in scope.accesses if id(other.node) not in used]
        # Loads and stores move, so they may meet where the accesses that they stand for did not.
        for other in others:
            if other.run.start < run.stop and run.start < other.run.stop:
                both = body[min(run.start, other.run.start) : max(run.stop, other.run.stop)]
                tests.append(self._apart(Scope(self.dependences, both), probe, other.probe))
        if not self.journal.allows("accumulate", write.node.span):
            return None
        assumptions = tuple(test for test in tests if test != ALWAYS)
        text = f"this element of '{name}' stays in a register during the loop on line {loop.span.line}"
        self.journal.applied("accumulate", write.node.span, text + proviso(assumptions))
        self.assumptions += assumptions
        self.taken |= used
        total = build.var(build.temporary(f"{name}_element", write.node.type, const=False))
        changed = build.var(build.temporary(f"{name}_changed", ty.BOOL, const=False))
        return _Element(probe, run, used, total, loaded, stored or changed, None if stored else changed)

    def _when(self, nodes: frozenset[int], scope: Scope, loop: Loop) -> Expr | None:
        """A test that passes exactly if the statements evaluate one of the nodes."""
        if _is_sure(scope.body, nodes):
            return ALWAYS
        inside = nodes <= set(map(id, walk(loop.body))) and _is_sure(loop.body, nodes)
        return self._entered(loop, scope) if inside else None

    def _apart(self, scope: Scope, probe: Access, other: Access) -> Expr:
        if (test := scope.apart(probe, other)) == NEVER:
            verb = "write" if other.writes else "read"
            raise Inapplicable(f"line {other.node.span.line} may {verb} the same element of '{probe.name}'")
        return test

    def _reads_nothing_written(self, expr: Expr) -> bool:
        """What is written may be in a register for a while."""
        return self.dependences.whole.is_fixed(expr, self.origins.effects(expr).reads - self.origins.memory)

    def _entered(self, loop: Loop, scope: Scope) -> Expr | None:
        """Whether the loop's body runs, in a form that holds before and after the scope."""
        test = loop.condition if loop.test_first and loop.condition else ALWAYS
        if self.origins.effects(test).writes:  # as in `k-- > 0`
            return None
        for statement in reversed(loop.init):
            match statement:
                case Declare(symbol, Expr() as start) | Eval(Assign(_, Var(symbol=symbol), start, "")) if (
                    not self.origins.effects(start).writes and symbol not in self.origins.memory
                ):
                    test = substitute(test, {symbol: start})
                case _:
                    return None
        test = fold(test)
        return test if scope.is_fixed(test) and self._reads_nothing_written(test) else None


class _Editor:
    def __init__(self, elements: dict[int, list[_Element]]) -> None:
        self.elements = elements
        self.by_node = {node: e for found in elements.values() for e in found for node in e.nodes}

    def sequence(self, body: Body) -> Body:
        result: list[Stmt] = []
        ending: dict[int, list[_Element]] = {}
        for position, statement in enumerate(opened(body)):
            starting = self.elements.get(id(statement), [])
            for element in starting:
                ending.setdefault(element.run.stop - 1, []).append(element)
                result.append(
                    Declare(element.total.symbol, build.convert(build.const(0), element.total.type))
                )
                result += (
                    [Declare(element.changed.symbol, build.const(0, ty.BOOL))] if element.changed else []
                )
            result += self._started(statement, starting)
            for element in ending.pop(position, ()):
                store = build.assign(_place(element), replace(element.total), element.probe.node.span)
                result += build.guarded(fresh(element.stored), (store,), store.span)
        return tuple(result)

    def _started(self, node: Stmt, elements: list[_Element]) -> Body:
        """The first statement to use these elements, after the loads that it needs."""
        if elements and isinstance(node, If) and not contains(node, Loop):
            if not any(_uses(node.condition, e) for e in elements):
                arms = (self._arm(arm, elements) for arm in (node.then, node.otherwise))
                return (If(self._node(node.condition), *arms, span=node.span),)
        return (*(s for e in elements if not _only_sets(node, e) for s in _load(e)), self._node(node))

    def _arm(self, body: Body, elements: list[_Element]) -> Body:
        """An arm that starts by overwriting an element, as `if (beta == 0) c[i] = 0;` does, needs no load."""
        first = opened(body)[:1]
        loads = (s for e in elements if not (first and _only_sets(first[0], e)) for s in _load(e))
        return (*loads, *map_each(body, self._node))

    def _node(self, node: N) -> N:
        if element := self.by_node.get(id(node)):
            return cast(N, replace(element.total, span=node.span))
        if isinstance(node, Stmt) and contains(node, Loop):
            return map_bodies(
                map_children(node, lambda child: child if isinstance(child, Stmt) else self._node(child)),
                self.sequence,
            )
        changed = map_children(node, self._node)
        element = self.by_node.get(id(node.target)) if isinstance(node, Assign | Step) else None
        if element and element.changed:
            assert isinstance(changed, Expr)
            noted = build.assign(replace(element.changed), ALWAYS, node.span).expr
            return cast(N, Binary(changed.type, ",", noted, changed, span=node.span))
        return changed


def _is_same(one: Access, other: Access) -> bool:
    """Given that what their addresses depend on does not change between them."""
    return (one.origin, one.offset, one.places, one.node.type) == (
        other.origin,
        other.offset,
        other.places,
        other.node.type,
    )


def _is_sure(body: Body, nodes: frozenset[int]) -> bool:
    """Whether every way through the statements evaluates one of the nodes."""

    def evaluates(node: Node) -> bool:
        match node:
            case If(condition, then, otherwise):
                return evaluates(condition) or (_is_sure(then, nodes) and _is_sure(otherwise, nodes))
            case Choice(_, condition, then, otherwise):
                return evaluates(condition) or (evaluates(then) and evaluates(otherwise))
            case Binary(op="&&" | "||", left=first) | Switch(selector=first):
                return evaluates(first)
            case Block(inner):
                return _is_sure(inner, nodes)
            case Loop(init, condition, test_first=test_first):
                return _is_sure(init, nodes) or bool(test_first and condition and evaluates(condition))
            case StmtExpr() | Partition():
                return False
        return id(node) in nodes or any(map(evaluates, children(node)))

    for statement in body:
        if any(map(targets_outside, find(statement, StmtExpr))):
            break
        if evaluates(statement):
            return True
        if targets_outside(statement):
            break
    return False


def _uses(tree: Node, element: _Element) -> bool:
    return not element.nodes.isdisjoint(map(id, walk(tree)))


def _only_sets(node: Stmt, element: _Element) -> bool:
    match node:
        case Eval(Assign(_, target, value, "")):
            return id(target) in element.nodes and not _uses(value, element)
    return False


def _place(element: _Element) -> Expr:
    assert element.probe.lvalue
    return fresh(element.probe.lvalue)


def _load(element: _Element) -> Body:
    load = build.assign(replace(element.total), _place(element), element.probe.node.span)
    return build.guarded(fresh(element.loaded), (load,), load.span)
