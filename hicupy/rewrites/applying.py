"""From a match of a rule's form to the code that takes its place.

`Inapplicable` says why the rule does not fit here. A `Refusal` says that the rule itself is wrong.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hicupy.analysis.calls import reachable
from hicupy.analysis.origins import declared_in
from hicupy.diagnostics import Refusal
from hicupy.frontend.directives import PartitionHead
from hicupy.frontend.loops import partition
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Const, Declare, Expr, Label, Loop, Node, Return, Stmt, Symbol, Var
from hicupy.ir.traverse import children, contains, find, outer_cases, rewrite, symbols, targets_outside, walk
from hicupy.rewrites.conditions import Conditions
from hicupy.rewrites.effects import Effects
from hicupy.rewrites.filling import Filler, check_result, described, ill_typed, library_functions
from hicupy.rewrites.matching import Header, Match, bare, canonical, renamed, start_of
from hicupy.rewrites.rule import Rule
from hicupy.rules.journal import Inapplicable


class Application:
    """`within` is the function that holds the match, or None in a region's own statements."""

    def __init__(
        self, rule: Rule, match: Match, effects: Effects, kernel: Kernel, within: Symbol | None
    ) -> None:
        self.rule, self.effects, self.kernel, self.within = rule, effects, kernel, within
        self.program = effects.context.program
        self.match = replace(match, values={n: self._typed(n, value) for n, value in match.values.items()})
        self._check_meaning()
        self._check_code()
        Conditions(rule, self.match, effects).require()
        self._check_headers()

    def _typed(self, name: str, value: Expr) -> Expr:
        wanted, written = self.rule.metavariables[name].type, bare(value)
        if wanted is None:
            return value
        for each in (value, build.decay(written)):
            if each.type == wanted:
                return each
        if (
            isinstance(written, Const)
            and isinstance(wanted, ty.Int)
            and wanted.wrap(written.value) == written.value
        ):
            return build.cast(written, wanted)
        raise Inapplicable(f"'{name}' would be '{described(written.type)}', not '{described(wanted)}'")

    def _check_meaning(self) -> None:
        """`x / 2` has the form of `n / 2.0`, but for an integer `x` it is another operation."""
        for callee in self.match.callees:
            if callee.name in library.SIGNATURES and self.program.function(callee):
                raise Inapplicable(f"'{callee.name}' is the program's own function, not the library's")
        filler = Filler(self.rule, self.match, self.match.callees)
        for syntax, expr in self.match.leaves:
            try:
                meant = filler.filled(filler.value(syntax))
            except Refusal:
                meant = None
            if not meant or not _is_same(meant, expr):
                raise Inapplicable("the program computes this in other types than the pattern")

    def _check_code(self) -> None:
        for name, code in self.match.code.items():
            if targets_outside(code) or contains(code, (Return, Label)) or outer_cases(code):
                raise Inapplicable(f"a jump leaves or enters '{name}'")
            if any(node.symbol.storage == "static" for node in find(code, Declare)):
                raise Inapplicable(f"'{name}' declares a static variable")

    def _check_headers(self) -> None:
        first: dict[Symbol, Header] = {}
        for header in self.match.headers:
            if _division(first.setdefault(header.index, header).loop) != _division(header.loop):
                raise Inapplicable(f"the loops over '{header.index.name}' are not partitioned alike")

    def _check_side_effects(self) -> None:
        for name, value in self.match.values.items():
            before, after = (
                [use for use in side.uses if use.name == name and use.often != "never"]
                for side in (self.rule.pattern, self.rule.replacement)
            )
            if sorted(u.often for u in before) == sorted(u.often for u in after) or self.effects.is_pure(
                (value,)
            ):
                continue
            verb = "repeat" if len(after) > len(before) else "lose" if len(after) < len(before) else "move"
            message = f"rule '{self.rule.name}' would {verb} the side effect of '{name}'"
            hint = f"add 'when pure({name})', so that the rule leaves such code alone"
            raise Refusal(
                "rule-side-effect", after[-1].span if after else self.rule.replacement.span, message, hint
            )

    def _functions(self) -> Iterator[Symbol]:
        calls = self.rule.replacement.calls
        yield from library_functions(calls)
        for name in (n for n in calls if n not in library.SIGNATURES and not n.startswith("__builtin_")):
            known = (*self.match.callees, *self.kernel.unit.declared)
            symbol = next((s for s in known if s.name == name and isinstance(s.type, ty.Signature)), None)
            if symbol is None:
                message = f"rule '{self.rule.name}' calls '{name}', which the kernel's file does not declare"
                raise Refusal("rule-unbound", calls[name], message, "check its spelling, or declare it there")
            function = self.program.function(symbol)
            reached = reachable(function.body, self.program.function) if function else []
            if self.within in (symbol, *(each.symbol for each in reached)):
                raise Inapplicable(f"'{name}' would come to call itself")
            yield symbol

    def _replacement(self) -> tuple[Filler, Expr | Body]:
        filler = Filler(self.rule, self.match, list(self._functions()))
        self._check_side_effects()
        return filler, filler.typed(self.rule.replacement)

    def expression(self, old: Expr) -> Expr:
        filler, new = self._replacement()
        assert isinstance(new, Expr)
        check_result(self.rule, new, old.type)
        return filler.filled(build.convert(new, old.type), old.span)

    def statements(self, old: Body, later: Body) -> Body:
        """`later` are the statements that follow in the block."""
        filler, new = self._replacement()
        assert isinstance(new, tuple)
        same = self._redeclared(new)
        new = rewrite(renamed(filler.filled(new, old[0].span), same), self._as_matched)
        own = declared_in(walk(old))
        if stray := next(_out_of_scope(new, own, set()), None):
            message = f"rule '{self.rule.name}' would use the program's '{stray.name}' outside its scope"
            hint = "keep its declaration around that use, or add a condition such as '!mentions(e, i)'"
            raise Refusal("rule-capture", self.rule.replacement.span, message, hint)
        kept = {node.symbol for node in new if isinstance(node, Declare)}
        if lost := next((symbol for symbol in symbols(later) if symbol in own - kept), None):
            raise Inapplicable(f"'{lost.name}' is used afterwards")
        if self.kernel.has_geometry and any(_division(header.loop) for header in self.match.headers):
            self._check_threads(old, new)
        return _declared_once(new, own)

    def _check_threads(self, old: Body, new: Body) -> None:
        """With a geometry, the partitioned loops around a statement decide which threads run it."""
        own = declared_in(walk(old + new))

        def surroundings(nodes: Iterable[Node], around: frozenset[Expr]) -> Iterator[frozenset[Expr]]:
            for node in nodes:
                if isinstance(node, Partition):
                    yield from surroundings(node.body, around | {node.index})
                elif not isinstance(node, Expr):
                    yield from surroundings(children(node), around)
                elif any(a.writes and (a.indirect or a.base not in own) for a in self.effects.of((node,))):
                    yield around

        if set(surroundings(new, frozenset())) - set(surroundings(old, frozenset())):
            raise Inapplicable("work would move into or out of a partitioned loop, to other threads")

    def _redeclared(self, new: Body) -> dict[Symbol, Symbol]:
        """A variable that both sides declare is the program's, which the metavariables may use."""
        same = {}
        for symbol in (node.symbol for node in find(new, Declare)):
            if isinstance(matched := self.match.values.get(symbol.name), Var):
                if matched.type != symbol.type:
                    raise ill_typed(self.rule, symbol.span, f"it changes the type of '{symbol.name}'")
                same[symbol] = matched.symbol
        return same

    def _as_matched(self, node: Node) -> Node:
        """A loop over a matched index declares it, and is partitioned, as the program's loop was."""
        if not isinstance(node, Loop) or not (start := start_of(node)):
            return node
        index, value, _ = start
        if not (headers := [header for header in self.match.headers if header.index is index.symbol]):
            return node
        old = headers[0].loop
        first: Stmt = build.assign(index, value, old.span)
        first = Declare(index.symbol, value, span=old.span) if headers[0].declares else first
        loop = replace(node, init=(first,), unroll=node.unroll or old.unroll, span=old.span)
        if not isinstance(old, Partition):
            return loop
        used = symbols(loop.body)
        reductions = dict.fromkeys(
            reduction
            for header in headers
            if isinstance(header.loop, Partition)
            for reduction in header.loop.reductions
            if any(symbol in used or symbol.is_global for symbol in symbols(reduction.section.variable))
        )
        head = PartitionHead(old.over_block, old.over_thread, tuple(reductions))
        try:
            return partition(head, loop, old.span, self.effects.context.report)
        except Refusal as refusal:
            raise Inapplicable(
                f"the new loop could not be partitioned: {refusal.diagnostic.message}"
            ) from None


def _is_same(meant: Expr, expr: Expr) -> bool:
    """Apart from what C converts them to where they stand."""
    there = build.decay(expr)
    return canonical(build.convert(meant, there.type)) == canonical(there) or bare(meant) == bare(expr)


def _division(loop: Loop | Partition) -> tuple[str, bool] | None:
    return (loop.over_block, loop.over_thread) if isinstance(loop, Partition) else None


def _out_of_scope(nodes: tuple[Node, ...], own: set[Symbol], visible: set[Symbol]) -> Iterator[Symbol]:
    """The uses of `own` variables that no declaration covers."""
    for node in nodes:
        if isinstance(node, Var) and node.symbol in own and node.symbol not in visible:
            yield node.symbol
        declared = declared_in([node])
        yield from _out_of_scope(tuple(children(node)), own, visible | declared if declared else visible)
        if isinstance(node, Declare):
            visible = visible | declared


def _declared_once(body: Body, own: set[Symbol]) -> Body:
    """Where a rule has made several scopes of one, each gets variables of its own."""
    seen: set[Symbol] = set()

    def separate(node: Node) -> Node:
        direct = [child for child in children(node) if isinstance(child, Declare)]
        declared = declared_in([node, *direct] if isinstance(node, Partition) else direct) & own
        again = declared & seen
        seen.update(declared)
        return rewrite(node, Cloner(again, set(), {}).clone) if again else node

    return rewrite(body, separate)
