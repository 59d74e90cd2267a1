"""Split a region without a geometry into launches, and the steps with which the launcher starts them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from hicupy.analysis.calls import reachable
from hicupy.analysis.origins import Origins, free_variables
from hicupy.analysis.trips import integer_bound
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Broken, Partition
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.launcher import FETCHED, FRAME, Fork, Given, Launch, Start, argument, buffer
from hicupy.ir.nodes import Body, Declare, Expr, If, Loop, Stmt, Switch, Symbol, Var
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import contains, map_bodies, substitute, symbols
from hicupy.passes.context import Abandoned, Context
from hicupy.passes.control import Control
from hicupy.passes.homes import Homes, pointed_to
from hicupy.passes.on_host import BYTES
from hicupy.rules.combine import combining_versions
from hicupy.rules.fission import distributed
from hicupy.rules.host_loops import absorbed
from hicupy.rules.journal import Journal
from hicupy.rules.peel import peeled
from hicupy.rules.resident import Resident, sets_its_bounds
from hicupy.rules.versions import launches_of, plain_version

_ONE = build.const(1)
_SERIAL = Launch("serial", _ONE, _ONE, (_ONE,), 1)
_FRAME_ALIGNMENT = 16


def split_into_stages(kernel: Kernel, context: Context) -> Kernel:
    if contains(kernel.body, Broken):
        raise Abandoned
    control, homes = _separated(kernel, context)
    splitter = _Splitter(homes.kernel, control, homes)
    steps = splitter.sequence(homes.kernel.body)
    journal = splitter.journal
    return replace(
        kernel,
        steps=splitter.declarations(steps) + steps,
        stages=tuple(splitter.stages),
        decisions=tuple(journal.decisions),
        knobs=tuple(journal.knobs),
    )


def check_homes(kernel: Kernel, context: Context) -> Kernel:
    """Report what `split_into_stages` would, without running the optimiser."""
    _separated(kernel, context)
    return kernel


def _separated(kernel: Kernel, context: Context) -> tuple[Control, Homes]:
    control = Control(kernel)
    inner, variables = _with_own_variables(replace(kernel, body=control.body), control.variables)
    return control, Homes(inner, variables, list(control.work(inner.body)), context.report)


def _with_own_variables(kernel: Kernel, variables: list[Symbol]) -> tuple[Kernel, list[Symbol]]:
    """A value from the host that the region changes, or points to, is copied to a variable of its own."""
    origins = Origins(kernel)
    changed = origins.effects(kernel.body).writes | pointed_to(kernel, origins, variables)
    initial = {
        c.symbol: Symbol(f"{c.symbol.name}_initial", c.symbol.type)
        for c in kernel.captures
        if c.kind != "object" and c.symbol in changed
    }
    copies = tuple(
        build.assign(build.var(own), build.var(given), kernel.span) for own, given in initial.items()
    )
    captures = tuple(replace(c, symbol=initial.get(c.symbol, c.symbol)) for c in kernel.captures)
    return replace(kernel, body=copies + kernel.body, captures=captures), [*initial, *variables]


def _nested(loops: list[Partition], body: Body) -> Body:
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return body


class _Splitter:
    def __init__(self, kernel: Kernel, control: Control, homes: Homes) -> None:
        self.kernel, self.control, self.homes, self.host = kernel, control, homes, homes.host
        self.journal = Journal(kernel.unit.settings, kernel.name)
        self.journal.decisions += kernel.decisions
        self.functions = {function.symbol: function for function in kernel.functions}
        self.stages: list[Kernel] = []
        self.frame = Symbol("frame", BYTES)
        self.fetched = Symbol("fetched", ty.LONG)
        self.offsets: dict[Symbol, int] = {}
        self.frame_bytes = 8
        self.waiting: list[Stmt] = []  # for one thread to run, in the next launch

    def declarations(self, steps: Body) -> Body:
        used = symbols(steps)
        given = [
            Declare(symbol, argument(number, symbol.type))
            for symbol, (number, _) in self.host.captures.items()
            if symbol in used
        ]
        own = [part for kept in self.host.variables.values() for part in (kept.value, kept.copy)]
        given += [
            Declare(part.symbol, build.const(0) if isinstance(part.type, ty.Int) else None)
            for part in own
            if isinstance(part, Var)
        ]
        frame = Declare(self.frame, buffer(FRAME, build.const(self.frame_bytes)))
        return (*given, *[frame] * bool(self.offsets))

    def sequence(self, body: Body) -> Body:
        steps: list[Stmt] = []
        for statement in body:
            if isinstance(statement, Declare):
                continue
            if isinstance(statement, Partition):
                steps += self._nest(statement, statement, [])
            elif self.control.is_control(statement):
                steps += self._resident(statement) or self._absorbed(statement) or self._control(statement)
            elif (on_host := self.host.statement(statement)) is not None:
                steps += [*self._flush(), *on_host]
            else:
                self.waiting.append(statement)
        return (*steps, *self._flush())

    def _resident(self, loop: Stmt) -> Body:
        """Empty if the loop is left to the launcher."""
        control, homes, journal = self.control, self.homes, self.journal
        if not isinstance(loop, Loop) or not sets_its_bounds(loop, control, homes):
            return ()
        if not journal.allows("resident", loop.span):
            return ()
        plan = journal.attempt("resident", loop.span, lambda: Resident(loop, control, homes, journal))
        if not plan:
            return ()
        steps, (body, launch) = self._flush(), plan.lowered()
        stage, _ = self._stage(body, [])
        steps += self._start([replace(stage, body=stage.body + body, launch=launch)])
        for symbol, home in plan.results.items():
            if home is not symbol:
                steps += self._flush((build.assign(build.var(self.fetched), build.var(home), loop.span),))
                steps += (build.assign(build.var(symbol), FETCHED, loop.span),)
        return steps

    def _absorbed(self, loop: Stmt) -> Body:
        """Empty if each pass of the loop needs its own launches."""
        if not isinstance(loop, Loop):
            return ()
        plan = self.journal.attempt(
            "interchange",
            loop.span,
            partial(absorbed, loop, self.control, self.homes, self._keeping, self.journal),
        )
        if not plan:
            return ()
        steps = self._flush()
        at_once = (*self._optimised(plan.stage), *plan.last)
        if build.constant(plan.condition):
            return (*steps, *at_once)
        meaning = "no arrays or rows overlap, and the passes are many or short"
        return (*steps, Fork(plan.condition, at_once, self._control(loop), meaning, span=loop.span))

    def _control(self, node: Stmt) -> Body:
        before: Body = ()
        if isinstance(node, If) and not self.host.computes(node.condition):
            before, condition = self._computed(build.cast(node.condition, ty.BOOL), "condition")
            node = replace(node, condition=condition)
        elif isinstance(node, Switch):
            before, selector = self._computed(node.selector, "selector")
            node = replace(node, selector=selector)
        before += self._flush()
        return (*before, map_bodies(node, self.sequence))

    def _computed(self, value: Expr, name: str) -> tuple[Body, Expr]:
        """Have an integer on the host, waiting for the device if only it can tell."""
        if self.host.is_harmless(value):
            return (), value
        self.host.keep(symbol := Symbol(name, value.type))
        if self.host.computes(value):
            before = self._flush()
        else:
            before, value = self._flush((build.assign(build.var(self.fetched), value, value.span),)), FETCHED
        return (*before, build.assign(build.var(symbol), value, value.span)), build.var(symbol)

    def _flush(self, last: Body = ()) -> Body:
        statements, self.waiting = self.waiting, []
        if not statements and not last:
            return ()
        stage, declared = self._stage((*statements, *last), statements)
        launch = replace(_SERIAL, span=(*statements, *last)[0].span)
        return self._start([replace(stage, body=(*stage.body, *declared, *statements, *last), launch=launch)])

    def _nest(self, original: Partition, loop: Partition, outer: list[Partition]) -> Body:
        """The launcher needs the bounds of each loop that the nest starts with."""
        assert isinstance(loop.index, Var)
        steps, bound = self._flush(), integer_bound(loop.comparison, loop.bound)
        for role, limit in (("start", loop.start), ("bound", bound), ("step", loop.step)):
            before, limit = self._computed(limit, f"{loop.index.symbol.name}_{role}")
            steps, loop = steps + before, replace(loop, **{role: limit})  # type: ignore[arg-type]
        match opened(loop.body):
            case (Partition() as inner,) if self._is_fixed(inner, original):
                rest = self._nest(original, inner, [*outer, loop])
                # An empty loop does not evaluate the bounds inside it.
                entered = build.binary(loop.comparison, loop.start, loop.bound)
                return steps + (rest if len(rest) <= 1 else (If(entered, rest),))
        return steps + self._parallel(original, [*outer, loop])

    def _is_fixed(self, inner: Partition, nest: Partition) -> bool:
        limits = self.homes.origins.effects([inner.start, inner.bound, inner.step])
        changed = self.homes.origins.effects(nest).writes
        return not limits.writes and not limits.impure and limits.reads.isdisjoint(changed)

    def _parallel(self, original: Partition, loops: list[Partition]) -> Body:
        """Each iteration gets its own of the variables that the nest keeps to itself."""
        stage, declared = self._stage(_nested(loops, loops[-1].body), [original])
        indices = symbols(loop.index for loop in loops)
        initial = {d.symbol: d.value for d in declared if isinstance(d, Declare) and d.value}
        declared = tuple(d for d in declared if not (isinstance(d, Declare) and d.symbol in indices))
        loops = [replace(loop, declares=True, start=substitute(loop.start, initial)) for loop in loops]
        return self._optimised(replace(stage, body=stage.body + _nested(loops, declared + loops[-1].body)))

    def _optimised(self, stage: Kernel) -> Body:
        span = stage.body[-1].span
        if not (found := self.journal.attempt("fission", span, partial(distributed, stage, self.journal))):
            return self._whole(stage)
        parts, condition = found
        steps = tuple(step for part in parts for step in self._whole(part))
        meaning = "the outer loops are short and the inner ones long"
        return (Fork(condition, steps, self._whole(stage), meaning, span=span),)

    def _whole(self, stage: Kernel) -> Body:
        if not (found := peeled(stage, self.journal)):
            return self._versions(stage)
        steps = self._versions(found.inside)
        for edges in found.edges:
            self.journal.nest += 1
            steps += self._start([plain_version(edges, self.journal.silent())])
        whole = self._versions(stage, silent=True)
        return (Fork(found.condition, steps, whole, "the loops are long", span=stage.body[-1].span),)

    def _versions(self, stage: Kernel, silent: bool = False) -> Body:
        self.journal.nest += 1
        journal = self.journal.silent() if silent else self.journal
        if combining := combining_versions(stage, journal):
            return self._start(combining)
        return tuple(step for versions in launches_of(stage, journal) for step in self._start(versions))

    def _start(self, versions: list[Kernel]) -> Body:
        first = len(self.stages)
        for version in versions:
            assert version.launch
            role = f"{len(self.stages) + 1}_{version.launch.role}"
            self.stages.append(replace(version, launch=replace(version.launch, role=role)))
        return (Start(tuple(range(first, len(self.stages)))),) if versions else ()

    def _stage(self, body: Body, originals: list[Stmt]) -> tuple[Kernel, Body]:
        return self._keeping(body, self.homes.own(originals), next(iter(originals), None))

    def _keeping(self, body: Body, own: set[Symbol], first: Stmt | None = None) -> tuple[Kernel, Body]:
        """A kernel that lacks only `body`, and the declarations of its `own` variables."""
        functions = tuple(reachable(body, self.functions.get))
        stage = replace(self.kernel, body=body, functions=functions, captures=())
        captures, declared, statics = [], list[Stmt](), []
        for symbol in free_variables(stage):
            if symbol in self.control.statics:
                statics.append(self.control.statics[symbol])
            elif symbol in self.host.captures:
                number, capture = self.host.captures[symbol]
                captures.append(replace(capture, argument=number))
            elif symbol not in own:
                captures.append(self._home(symbol, symbol))
            elif first and self.homes.is_read_before(first, symbol):
                initial = build.var(Symbol(f"{symbol.name}_initial", symbol.type))
                captures.append(self._home(symbol, initial.symbol))
                if isinstance(symbol.type, ty.Array):
                    declared += [Declare(symbol), build.copy(build.var(symbol), initial, first.span)]
                else:
                    declared.append(Declare(symbol, initial, span=first.span))
            else:
                declared.append(Declare(symbol))
        stage = replace(stage, body=tuple(statics), captures=tuple(captures), privates=frozenset(own))
        return stage, tuple(declared)

    def _home(self, symbol: Symbol, known_as: Symbol) -> Capture:
        path, span = build.var(symbol), self.kernel.span
        if given := self.host.variables.get(symbol):
            return Capture(
                known_as, "value" if isinstance(symbol.type, ty.Int) else "pointer", path, span, given=given
            )
        if symbol is self.fetched:
            self.offsets[symbol] = 0
        elif symbol not in self.offsets:
            alignment = max(_FRAME_ALIGNMENT, symbol.aligned, ty.align_of(symbol.type))
            self.offsets[symbol] = ty.round_up(self.frame_bytes, alignment)
            self.frame_bytes = self.offsets[symbol] + (ty.size_of(symbol.type) or 0)
        address = build.binary("+", build.var(self.frame), self.offsets[symbol])
        return Capture(
            known_as, "object", path, span, given=Given(address, build.const(-1 - self.offsets[symbol]))
        )
