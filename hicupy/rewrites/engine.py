"""Apply the user's rules to device code, round after round, until none applies."""

from __future__ import annotations

from itertools import islice

from hicupy.diagnostics import Diagnostic, ProgramError, Refusal, Span
from hicupy.ir import types as ty
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import SHARED, Atomic, Reduction, Region, Shape, Transfer
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Body,
    Expr,
    Loop,
    Member,
    Node,
    Opaque,
    Step,
    Stmt,
    Symbol,
)
from hicupy.ir.traverse import find, is_same, map_bodies, map_children, map_each, node_count, symbols
from hicupy.passes.context import Context
from hicupy.rewrites.applying import Application
from hicupy.rewrites.effects import Effects
from hicupy.rewrites.matching import Match, Matcher, bare
from hicupy.rewrites.reading import rules_in
from hicupy.rewrites.rule import Rule, Written
from hicupy.rules.journal import Inapplicable, Journal

MOST_ROUNDS = 100
# The nodes that rules may add to a body: this many, and so many for each that it had.
_SPARE_NODES, _GROWTH = 5000, 20
_MOST_WAYS = 200  # in which a pattern with `stmts` is tried at one place
# Directives keep their expressions, and an atomic update its form.
_LEFT_ALONE = (Atomic, Reduction, Shape, Transfer, Region, Opaque, *SHARED)


def rewritten(
    body: Body, within: Symbol | None, kernel: Kernel, context: Context
) -> tuple[Body, list[Decision]]:
    """`body` is the kernel's own, or that of the function `within`."""
    engine = _Engine(body, within, kernel, context)
    body, decisions = engine.result(), engine.journal.decisions
    done = {(d.rule, d.span[:2]) for d in decisions if d.outcome == "applied"}
    # What a rule has made often comes close to matching it again.
    return body, [d for d in decisions if d.outcome == "applied" or (d.rule, d.span[:2]) not in done]


class _Engine:
    def __init__(self, body: Body, within: Symbol | None, kernel: Kernel, context: Context) -> None:
        self.body, self.within, self.kernel = body, within, kernel
        self.journal, self.effects = Journal(kernel.unit.settings, kernel.name), Effects(context)
        self.matchers = [Matcher(rule) for rule in rules_in(kernel.unit.settings.rule_files)]
        self.reduced = symbols(reduction.section.variable for reduction in find(body, Reduction)).keys()
        self.room = _SPARE_NODES + _GROWTH * node_count(body)
        self.rounds: list[list[tuple[Rule, Span]]] = []
        self.settled: dict[int, Node] = {}  # by identity: no rule applies anywhere in these

    def result(self) -> Body:
        body, seen = self.body, {self.body: 0}
        while True:
            self.rounds.append([])
            body = self._sequence(map_each(body, self._visit))
            if not self.rounds[-1]:
                return body
            if (first := seen.setdefault(body, len(self.rounds))) < len(self.rounds):
                raise self._endless("the code comes back to what it was", first)
            if len(self.rounds) == MOST_ROUNDS:
                raise self._endless(f"the code still changes after {MOST_ROUNDS} rounds", MOST_ROUNDS // 2)

    def _endless(self, how: str, since: int) -> ProgramError:
        recent = [step for steps in self.rounds[since:] for step in steps]
        rules, site = list(dict.fromkeys(rule for rule, _ in recent)), recent[-1][1]
        names = " and ".join(f"'{rule.name}'" for rule in rules)
        message = f"rewriting by rule{'s' * (len(rules) > 1)} {names} never ends: {how}"
        hint = "add a condition that the replacement does not meet, or leave a rule out with '--disable-rule'"
        return self._error(Diagnostic("rule-endless", rules[0].span, message, hint), site)

    def _error(self, problem: Diagnostic, site: Span) -> ProgramError:
        """Not for the report: in an `auto` region, errors there only keep a loop on the host."""
        site = site if site.file else self.kernel.span
        return ProgramError(
            f"{problem.render()}\n{site.file}:{site.line}:{site.column}: note: it matched here"
        )

    def _visit(self, node: Node, is_place: bool = False) -> Node:
        """An expression that `is_place` is assigned to or has its address taken, so it must stay one."""
        if isinstance(node, _LEFT_ALONE) or id(node) in self.settled:
            return node
        place = _place_in(node, is_place)
        new = map_children(node, lambda child: self._visit(child, child is place))
        if isinstance(new, Loop):  # its header is no list of statements
            init = new.init
            new = map_bodies(new, lambda body: body if body is init else self._sequence(body))
        elif isinstance(new, Stmt):
            new = map_bodies(new, self._sequence)
        if isinstance(new, Expr) and not is_place and bare(new) is new and not isinstance(new.type, ty.Array):
            new = self._expression(new)
        if new is node and not is_place:
            self.settled[id(node)] = node
        return new

    def _expression(self, old: Expr) -> Expr:
        for matcher in self.matchers:
            if isinstance(pattern := matcher.rule.pattern.tree, Written):
                if match := matcher.expression(pattern.syntax, old, Match()):
                    if isinstance(new := self._attempt(matcher.rule, match, old), Expr):
                        return new
        return old

    def _sequence(self, body: Body) -> Body:
        result: list[Stmt] = []
        first = 0
        while first < len(body):
            new, first = self._statements(body, first)
            result += new
        return body if is_same(body, result) else tuple(result)

    def _statements(self, body: Body, first: int) -> tuple[Body, int]:
        """What takes the place of some statements from `first` on, and where the others start."""
        for matcher in self.matchers:
            if isinstance(pattern := matcher.rule.pattern.tree, tuple):
                for match, stop in islice(matcher.run(pattern, body, first, Match()), _MOST_WAYS):
                    new = self._attempt(matcher.rule, match, body[first:stop], body[stop:])
                    if isinstance(new, tuple):
                        return new, stop
        return body[first : first + 1], first + 1

    def _attempt(self, rule: Rule, match: Match, old: Expr | Body, later: Body = ()) -> Expr | Body | None:
        site = old.span if isinstance(old, Expr) else old[0].span

        def apply() -> Expr | Body | None:
            application = Application(rule, match, self.effects, self.kernel, self.within)
            if not self.journal.allows(rule.name, site):
                return None
            if isinstance(old, tuple):
                return application.statements(old, later)
            if reduced := next((symbol for symbol in symbols(old) if symbol in self.reduced), None):
                raise Inapplicable(f"the updates of '{reduced.name}' must keep the form of a reduction")
            return application.expression(old)

        try:
            new = self.journal.attempt(rule.name, site, apply)
        except Refusal as refusal:
            raise self._error(refusal.diagnostic, site) from None
        if new is None or new == old:
            return None
        self.journal.applied(rule.name, site, f"rewritten by {rule.place}")
        self.rounds[-1].append((rule, site))
        self.room -= node_count(new if isinstance(new, tuple) else [new])
        self.room += node_count(old if isinstance(old, tuple) else [old])
        if self.room < 0:
            raise self._endless("the code keeps growing", len(self.rounds) // 2)
        return new


def _place_in(node: Node, is_place: bool) -> Expr | None:
    match node:
        case Assign(target=place) | Step(target=place) | AddressOf(operand=place):
            return place
        case Member(base=place) if is_place:
            return place
    return getattr(node, "index", None) if isinstance(node, Stmt) else None
