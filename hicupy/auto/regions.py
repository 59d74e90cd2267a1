"""Divide each `auto` region between the host and the device.

The outermost statements that the device can run, and that hold parallel loops, become kernels. The rest stays
the user's host code, with a `Touch` before each statement that may need what the device has.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from hicupy.analysis.calls import reachable
from hicupy.auto.cautions import warn_of_changes
from hicupy.auto.outline import has_loops
from hicupy.auto.plans import host_footprint, plan_of
from hicupy.auto.teams import Teams
from hicupy.diagnostics import Span
from hicupy.frontend.lexer import LINE_MARKER
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic, Footprint, Part, Plan, Touch
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import Broken, Partition, Region, Shape
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Block, Body, Declare, Eval, Expr, If, Loop, Node, Stmt, Switch, Symbol
from hicupy.ir.paths import spell
from hicupy.ir.program import Function, Incomplete, Unit
from hicupy.ir.traverse import children, contains, find, map_bodies, map_each, symbols, walk
from hicupy.passes.context import Context
from hicupy.passes.structure import check_directives, check_edge
from hicupy.rules.journal import Inapplicable

_LOOP_PRAGMA = re.compile(r'(?m)^#pragma +(?:omp|acc|GCC ivdep|clang loop)\b.*\n(?:\s|# \d+ ".*\n)*\Z')
_DECLARATOR = re.compile(r"[\w\s]+=")


def plan_regions(unit: Unit, text: str, context: Context) -> bool:
    """False if some depend on files that only the link will bring."""
    complete = True
    names = {node.name for f in unit.functions.values() for node in walk(f.body) if isinstance(node, Region)}
    titles = set(names)
    names.update(node.name for f in unit.functions.values() for node in find(f.body, Automatic))
    for function in [f for f in unit.functions.values() if contains(f.body, Automatic)]:

        def visit(node: Stmt, function: Function = function) -> Stmt:
            nonlocal complete
            if isinstance(node, Region):
                return node
            if not isinstance(node, Automatic):
                return map_bodies(node, lambda body: map_each(body, visit))
            if node.name in titles:
                message = f"there is already a kernel named '{node.name}' in this file"
                context.report.error("duplicate-kernel", node.span, message, "give this one another name")
            elif _is_well_formed(node, function, unit, context):
                titles.add(node.name)
                try:
                    return _Splitter(node, Planner(function, unit, text, context), names).result()
                except Incomplete:
                    complete = False
                    return node
            return Broken(span=node.span)

        unit.functions[function.symbol] = replace(function, body=map_each(function.body, visit))
    return complete


def _is_well_formed(node: Automatic, host: Function, unit: Unit, context: Context) -> bool:
    errors = context.report.error_count
    region = Region(node.name, (), (), False, node.body, node.shapes, node.closing, span=node.span)
    functions = tuple(reachable(node.body, lambda s: None if s.system else context.program.function(s)))
    check_edge(node, node.body, host.body, f"kernel '{node.name}'", context.report)
    check_directives(Kernel(region, host, unit, node.body, (), (), functions), context)
    return context.report.error_count == errors and not contains(node, Broken)


class Planner:
    """Plans the statements of one function. `text` is its preprocessed file."""

    def __init__(self, host: Function, unit: Unit, text: str, context: Context) -> None:
        self.host, self.unit, self.text, self.context = host, unit, text, context
        self._plans: dict[int, Plan | str] = {}
        self.teams = Teams(host, unit, text, self.start_of)

    def reaches_loops(self, statement: Stmt) -> bool:
        callees = reachable((statement,), lambda s: None if s.system else self.context.program.function(s))
        return has_loops(statement) or any(has_loops(callee.body) for callee in callees)

    def region(self, statement: Stmt) -> Region:
        """Its `closing` is the blank after the statement, if there is one."""
        span = statement.span
        end = self._end(statement)
        line = span.line
        for row in self.text[span.start : end].split("\n")[1:]:
            line = int(marker[1]) - 1 if (marker := LINE_MARKER.match(row)) else line + 1
        closing = Span(span.file, line, 1, "", end, end + self.text[end].isspace())
        opening = self.start_of(span)._replace(token="kernel")
        if isinstance(statement, Declare) and statement.value and (equals := self._equals(statement)):
            value = build.var(build.temporary("hicupy_value", statement.symbol.type, const=False))
            opening = opening._replace(start=equals - 1, end=equals)
            statement = build.assign(value, statement.value, span)
        return Region("", (), (), False, (statement,), (), closing, span=opening)

    def start_of(self, span: Span) -> Span:
        """Where code can go before a statement, which is above the pragmas that apply to it."""
        start, lines = span.start, 0
        while True:
            above = self.text[max(0, start - 4096) : start]
            pragma = _LOOP_PRAGMA.search(above) if "#pragma" in above else None
            if not pragma:
                return span._replace(line=span.line - lines, start=start, end=start)
            start, lines = start - len(pragma[0]), lines + pragma[0].count("\n")

    def _equals(self, node: Declare) -> int:
        """Where the initialiser starts, if this is all that a declaration has, and it is a number."""
        start = _DECLARATOR.match(self.text, node.span.start, node.span.end)
        alone = sum(other.span == node.span for other in find(self.host.body, Declare)) == 1
        return start.end() if start and alone and isinstance(node.symbol.type, ty.Int | ty.Float) else 0

    def _end(self, statement: Stmt) -> int:
        if isinstance(statement, Partition) and statement.body:
            return self._end(statement.body[-1])
        return statement.span.end

    def plan(self, statement: Stmt) -> Plan | str:
        """Or the reason why the device cannot run it."""
        if id(statement) not in self._plans:
            region = self.region(statement)
            try:
                if isinstance(region.body[0], Declare):
                    raise Inapplicable("it is part of a declaration")
                if region.closing.end == region.closing.start and self.text[region.closing.end] not in "};":
                    raise Inapplicable("the next statement follows it without a blank")
                if self.teams.share(statement):
                    raise Inapplicable("several OpenMP threads run it, or share it out")
                self._plans[id(statement)] = plan_of(statement, region, self.host, self.unit, self.context)
            except Inapplicable as reason:
                self._plans[id(statement)] = str(reason)
        return self._plans[id(statement)]

    def planned(self) -> Iterator[tuple[Stmt, Plan | str]]:
        """The statements that have been planned so far."""
        return (
            (node, self._plans[id(node)]) for node in find(self.host.body, Stmt) if id(node) in self._plans
        )

    def unsized(self, plan: Plan) -> list[str]:
        """The pointers whose extents neither the accesses nor this function tell."""
        shapes = {s.variable.expr for s in (*find(self.host.body, Shape), *self.unit.shapes)}
        return [
            spell(use.capture.host)
            for use in plan.footprint.uses
            if use.unknown and use.capture.kind == "pointer" and use.capture.host not in shapes
            if not self.context.host.directives_for(use.capture.host)
        ]

    def is_kernel(self, statement: Stmt) -> bool:
        """Otherwise the statements inside it may be."""
        if not self.reaches_loops(statement) or isinstance(statement, Block | If | Switch):
            return False
        plan = self.plan(statement)
        if isinstance(plan, str) or not contains(plan.kernel.body, Partition):
            return False
        # Round by round, the host may be able to tell how far a pointer reaches.
        divided = any(loop.span == statement.span for loop in find(plan.kernel.body, Partition))
        return (
            divided
            or not isinstance(statement, Loop)
            or not self.unsized(plan)
            or not has_loops(statement.body)
        )

    def reasons(self, statement: Stmt) -> Iterator[Decision]:
        """Why the loops of a statement that is no kernel, or those that it calls, stay on the host."""
        if isinstance(statement, Block | If | Switch) or not self.reaches_loops(statement):
            return
        plan = self.plan(statement)
        if isinstance(plan, str):
            yield Decision("auto", "refused", statement.span, plan)
            return
        refused = [d for d in plan.kernel.decisions if (d.rule, d.outcome) == ("auto", "refused")]
        own = [d for d in refused if d.span == statement.span or not isinstance(statement, Loop)]
        yield from own or [Decision("auto", "refused", statement.span, "no loop in it can be divided")]


def header_of(statement: Stmt) -> Body:
    """What a compound statement evaluates itself."""
    parts: list[Node] = [child for child in children(statement) if isinstance(child, Expr)]
    init = statement.init if isinstance(statement, Loop) else ()
    return (*init, *(Eval(part, span=statement.span) for part in parts if isinstance(part, Expr)))


class _Splitter:
    def __init__(self, region: Automatic, planner: Planner, names: set[str]) -> None:
        self.region, self.planner, self.names = region, planner, names
        self.decisions: list[Decision] = []
        self.parts: list[Part] = []

    def result(self) -> Automatic:
        region, report = self.region, self.planner.context.report
        body = self._sequence(region.body, True, ())
        if not self.parts:
            first = next(iter(self.decisions), None)
            reason = (
                f": line {first.span.line} stays sequential, as {first.text}" if first else ": it has no loop"
            )
            hint = "'hicupy explain' gives the reason for each loop"
            report.warning(
                "sequential", region.span, f"kernel '{region.name}' runs on the host{reason}", hint
            )
        for part in self.parts:
            warn_of_changes(part, report)
            for name in self.planner.unsized(part.plan):
                message = f"the extent of '{name}' is not known, so without a device copy the host runs this"
                report.warning(
                    "unknown-extent", part.span, message, f"add '#pragma hicuda shape {name}[...]'"
                )
        return replace(
            region, body=body, decisions=tuple(dict.fromkeys(self.decisions)), dead=self._dead(), planned=True
        )

    def _dead(self) -> tuple[Symbol, ...]:
        own = {node.symbol for node in find(self.region, Declare)}
        used = {c.symbol for part in self.parts for c in part.plan.kernel.captures if c.kind == "object"}
        arrays = (s for s in symbols(self.region) if s in used - own and isinstance(s.type, ty.Array))
        return tuple(filter(self._is_dead, arrays))

    def _is_dead(self, array: Symbol) -> bool:
        host, function = self.planner.context.host, self.planner.host
        # A caller may have passed it in, to be read under a parameter's name.
        passed = array.storage != "local" and array in host.addressed and function.symbol.name != "main"
        elsewhere = array.storage == "external" and not host.program.is_one_file
        if passed or elsewhere or host.unread_keepers(function, array):
            return False
        return not host.read_after(function, self.region, array, (), scratch=False)

    def _sequence(self, body: Body, braced: bool, afterwards: Body) -> Body:
        """`afterwards` are the touches for the headers of the loops around, to follow each kernel."""
        result: list[Stmt] = []
        # The declarators of one declaration share its span.
        for span, group in groupby(body, lambda statement: statement.span):
            first, *rest = statements = tuple(group)
            if not rest and self.planner.is_kernel(first):
                result += self._part(first, afterwards)
            elif not rest and isinstance(first, Block | If | Switch | Loop) and self._splits(first):
                result += self._compound(first, braced, afterwards)
            else:
                self._explain(statements)
                result += [*self._touch(statements, span, braced), *statements]
        return tuple(result)

    def _explain(self, statements: Body) -> None:
        for statement in walk(statements, skip=lambda node: isinstance(node, Expr)):
            if isinstance(statement, Loop | Eval | Declare | Partition):
                self.decisions += self.planner.reasons(statement)

    def _splits(self, statement: Stmt) -> bool:
        """A loop is touched once as a whole, unless it holds a kernel. Other code, only where it runs."""
        if self.planner.teams.starts(statement):
            return False
        if isinstance(statement, Block) and any(
            inner.span.start < statement.span.start for inner in statement.body
        ):
            return False  # a partitioned loop with the rest of its header, which has no braces
        inner = walk(statement, skip=lambda node: isinstance(node, Expr))
        return not isinstance(statement, Loop) or any(
            isinstance(s, Stmt) and self.planner.is_kernel(s) for s in inner
        )

    def _compound(self, node: Stmt, braced: bool, afterwards: Body) -> Body:
        self.decisions += self.planner.reasons(node)
        if isinstance(node, Block):
            return (replace(node, body=self._sequence(node.body, bool(node.span.token), afterwards)),)
        before = self._touch(header_of(node), node.span, braced, node)
        if not isinstance(node, Loop):
            return (*before, map_bodies(node, lambda body: self._sequence(body, False, afterwards)))
        return (*before, replace(node, body=self._sequence(node.body, False, afterwards + before)))

    def _touch(self, statements: Body, span: Span, braced: bool, around: Stmt | None = None) -> Body:
        planner = self.planner
        if not statements or all(isinstance(s, Shape) for s in statements):
            return ()
        region = Region("", (), (), False, statements, (), span, span=span)
        footprint = host_footprint(statements, planner.host, planner.unit, planner.context, region)
        if not (footprint.surveys or footprint.anywhere or any(use.unknown for use in footprint.uses)):
            return ()
        footprint = _throughout(footprint, around) if isinstance(around, Loop) else footprint
        return (Touch(footprint, braced, isinstance(around, Loop), span=planner.start_of(span)),)

    def _part(self, statement: Stmt, afterwards: Body) -> Body:
        plan = self.planner.plan(statement)
        assert isinstance(plan, Plan)
        region, value, declared = plan.kernel.region, None, Body()
        if isinstance(statement, Declare):
            value = next(iter(symbols(region.body)))
            declared = (replace(statement, value=build.var(value)),)
        name, number = self.region.name, len(self.parts)
        while number and (name := f"{self.region.name}_{number + 1}") in self.names:
            number += 1
        self.names.add(name)
        whole = len(self.region.body) == 1 and self.region.body[0] is statement and not value
        span, closing = (self.region.span, self.region.closing) if whole else (region.span, region.closing)
        touches = tuple(touch for touch in afterwards if isinstance(touch, Touch))
        part = Part(
            name, (), (), False, region.body, self.region.shapes, closing,
            title=self.region.name, plan=plan, value=value, afterwards=touches, span=span,
        )  # fmt: skip
        self.parts.append(part)
        return (part, *declared)


def _throughout(footprint: Footprint, loop: Loop) -> Footprint:
    """A header's footprint must hold in every round, and be stated in names that no inner block hides."""
    surveyed = symbols(note.offset for survey in footprint.surveys for note in survey.notes)
    named = {*surveyed, *(use.capture.symbol for use in footprint.uses)}
    hidden = {node.symbol.name for node in find(loop, Declare)}
    pointers = {symbol for symbol in named if isinstance(symbol.type, ty.Pointer)}
    changed = {
        build.root(target)
        for node in walk(loop)
        if (target := getattr(node, "target", None)) and isinstance(target, Expr)
    }
    steady = (
        not surveyed
        and changed.isdisjoint(pointers)
        and not any(s.path or s.strands for s in footprint.surveys)
    )
    if steady and all(symbol.name not in hidden for symbol in named):
        return footprint
    writes = footprint.anywhere == "written" or any(use.unknown == "written" for use in footprint.uses)
    writes |= any(note.writes for survey in footprint.surveys for note in survey.notes)
    return Footprint(anywhere="written" if writes else "read")
