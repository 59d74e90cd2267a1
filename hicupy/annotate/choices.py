"""Choose the statements of a file that become `auto` regions, and say why the other loops do not.

A region keeps its data on the device, so it is made as large as it can be: a whole time loop, with the
functions that it calls, and every neighbour that works on the same arrays.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from hicupy.analysis.calls import reachable
from hicupy.annotate.cost import LAUNCH, Cost, cost_of
from hicupy.annotate.lines import Lines
from hicupy.auto.regions import Planner
from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic, Plan
from hicupy.ir.directives import KERNEL_SIDE, Partition, Region, Transfer, Wait
from hicupy.ir.fold import fold
from hicupy.ir.nodes import (
    Block,
    Body,
    Call,
    Const,
    Declare,
    Eval,
    Expr,
    IndirectCall,
    Label,
    Loop,
    Return,
    Stmt,
    Symbol,
)
from hicupy.ir.program import Function, Unit
from hicupy.ir.traverse import (
    bodies_of,
    contains,
    find,
    outer_cases,
    substitute,
    symbols,
    targets_outside,
    walk,
)
from hicupy.passes.context import Context

_DIRECTED = (Region, Automatic, Transfer, Wait, *KERNEL_SIDE)
_DEEPEST = 4  # calls through which a constant is followed
_TOLERATED = 4 * LAUNCH  # for a small loop between two that pay, whose data then stays on the device


@dataclass(frozen=True, eq=False)
class Choice:
    """Statements of one block, from line `first` to line `last`."""

    function: Function
    statements: Body
    first: int
    last: int


def _statements(tree: Stmt | Body) -> Iterator[Stmt]:
    return (node for node in walk(tree, skip=lambda node: isinstance(node, Expr)) if isinstance(node, Stmt))


class Chooser:
    """`fates` has, for each loop of the file, the reason why it is left, or nothing if it is divided."""

    def __init__(self, unit: Unit, text: str, lines: Lines, context: Context) -> None:
        self.unit, self.lines, self.context = unit, lines, context
        self.planners = {f: Planner(f, unit, text, context) for f in unit.functions.values()}
        self._reasons: dict[Span, str] = {}
        self._costs: dict[int, Cost] = {}
        trees = [statement for function in self.planners for statement in function.body]
        directed = [node for node in walk(trees) if isinstance(node, Region | Automatic)]
        taken = {
            *self._callees(tuple(directed)),
            *(f for f in self.planners if contains(f.body, KERNEL_SIDE)),
        }
        functions = [f for f in self.planners if f.span.file == lines.path and f not in taken]
        self._loops = [
            node
            for function in functions
            for node in walk(function.body, skip=lambda node: isinstance(node, Region | Automatic))
            if isinstance(node, Loop) and not _runs_once(node)
        ]
        self._possible: dict[Function, list[Choice]] = {}
        self.choices: list[Choice] = []
        if contains(trees, Transfer):
            self._leave(
                tuple(self._loops), "this file's directives move data, which a new kernel would then use"
            )
        else:
            self._choose(functions)
        self.fates = self._fates()

    def _callees(self, body: Body) -> list[Function]:
        found = reachable(body, self.unit.functions.get)
        if contains([*body, *(s for function in found for s in function.body)], IndirectCall):
            targets = [f for f in self.planners if f.symbol in self.context.host.callbacks]
            found += [*targets, *reachable((s for f in targets for s in f.body), self.unit.functions.get)]
        return list(dict.fromkeys(found))

    def _choose(self, functions: list[Function]) -> None:
        """Callers come first. Regions do not nest, so what a region calls gets none."""
        functions = sorted(functions, key=lambda function: len(self._callees(function.body)))
        for function in functions:
            self._possible[function] = list(self._in_block(function, function.body))
        possible = [choice for f in reversed(functions) for choice in self._possible[f]]
        wide = {
            f
            for choice in possible
            if not self._is_one_call(choice)
            for f in self._callees(choice.statements)
        }
        covered: set[Function] = set()
        for choice in possible:
            callees = self._callees(choice.statements)
            # The directives are of more use beside the loops, if that moves no more data.
            defers = self._is_one_call(choice) and wide.isdisjoint(callees)
            nests = choice.function in callees or any(other.function in callees for other in self.choices)
            if choice.function not in covered and not defers and not nests:
                self.choices.append(choice)
                covered.update(callees)
            elif nests:
                self._leave(
                    choice.statements, "it calls a function that has a kernel, and kernels do not nest"
                )
        self.choices.sort(key=lambda choice: choice.first)

    def _is_one_call(self, choice: Choice) -> bool:
        (first, *rest), callees = choice.statements, self._callees(choice.statements)
        single = not rest and isinstance(first, Eval | Declare) and len(list(find(first, Call))) == 1
        return single and bool(self._possible.get(callees[0]))

    def _expanded(self, function: Function, expr: Expr, depth: int = _DEEPEST) -> Expr:
        """With the constants that variables hold, and the largest that the calls give each parameter."""
        host, expr = self.context.host, self.context.host.expanded(function, expr)
        exported = function.symbol.storage == "external" and not self.context.program.is_one_file
        if exported or function.symbol in host.callbacks or not depth:
            return expr
        calls = [
            (f, call) for f in self.planners for call in find(f.body, Call) if call.callee is function.symbol
        ]
        values: dict[Symbol, Expr] = {}
        for position, parameter in enumerate(function.parameters):
            if parameter in symbols(expr) and calls and all(call.arguments[position:] for _, call in calls):
                given = [
                    self._expanded(caller, call.arguments[position], depth - 1) for caller, call in calls
                ]
                constants = [value for value in given if isinstance(value, Const)]
                if len(constants) == len(given):
                    values[parameter] = max(constants, key=lambda constant: constant.value)
        return fold(substitute(expr, values))

    def _leave(self, body: Body, reason: str) -> None:
        for loop in find(body, Loop):
            self._reasons[loop.span] = reason

    def _gain(self, function: Function, statement: Stmt) -> float:
        """What it saves within a region."""
        planner = self.planners[function]
        if not planner.is_kernel(statement):
            inner = [inner for body in bodies_of(statement) for inner in body]
            return sum(self._gain(function, inner) for inner in inner)
        plan = planner.plan(statement)
        assert isinstance(plan, Plan)
        if unsized := planner.unsized(plan):
            self._leave(
                (statement,), f"the extent of '{unsized[0]}' is not known; a 'shape' directive would tell"
            )
            return 0
        if id(statement) not in self._costs:
            self._costs[id(statement)] = cost_of(plan.kernel, partial(self._expanded, function))
        if (cost := self._costs[id(statement)]).gain <= 0:
            self._leave((statement,), cost.obstacle)
        return cost.gain

    def _may_enclose(self, statement: Stmt) -> bool:
        reached = [statement, *(inner for callee in self._callees((statement,)) for inner in callee.body)]
        jumps = targets_outside(statement) or outer_cases(statement) or contains(statement, (Return, Label))
        return not jumps and not contains(reached, _DIRECTED)

    def _hides_kernel(self, function: Function, statement: Stmt) -> bool:
        """Whether the host would make a call in it, to a function that pays for a region of its own."""
        if self.planners[function].is_kernel(statement):
            return False
        if inner := [inner for body in bodies_of(statement) for inner in body]:
            return any(self._hides_kernel(function, each) for each in inner)
        return self._calls_candidate(statement)

    def _calls_candidate(self, statement: Stmt) -> bool:
        return any(self._possible.get(callee) for callee in self._callees((statement,)))

    def _arrays(self, statement: Stmt) -> set[Symbol]:
        in_callees = (s for f in self._callees((statement,)) for s in symbols(f.body) if s.is_global)
        return {
            s
            for s in (*symbols(statement), *in_callees)
            if isinstance(s.type, ty.Array | ty.Pointer | ty.Record)
        }

    def _in_block(self, function: Function, body: Body) -> Iterator[Choice]:
        run: list[Stmt] = []  # it starts with a statement that pays
        paying, arrays = 0, set[Symbol]()  # the length of the run up to the last that does, and their arrays
        for statement in body:
            gain = self._gain(function, statement)
            pays = gain > 0 and self._may_enclose(statement) and not self._hides_kernel(function, statement)
            if (
                pays
                and run
                and arrays & self._arrays(statement)
                and self._placed(function, (*run, statement))
            ):
                run.append(statement)
                paying, arrays = len(run), arrays | self._arrays(statement)
                continue
            if pays and (self._placed(function, (statement,)) or self._may_start(statement)):
                yield from self._ended(function, run[:paying])
                run, paying, arrays = [statement], 1, self._arrays(statement)
                continue
            inner = list(self._inside(function, statement, gain))
            calls = self._calls_candidate(statement)
            if run and not inner and not calls and gain >= -_TOLERATED and self._may_enclose(statement):
                run.append(statement)
            else:
                yield from (*self._ended(function, run[:paying]), *inner)
                run, paying = [], 0
        yield from self._ended(function, run[:paying])

    def _may_start(self, statement: Stmt) -> bool:
        """A neighbour on the same line may end the region."""
        return isinstance(statement, Eval) and self.lines.first(statement.span) is not None

    def _ended(self, function: Function, run: list[Stmt]) -> Iterator[Choice]:
        if run and (choice := self._placed(function, tuple(run))):
            yield choice

    def _inside(self, function: Function, statement: Stmt, gain: float) -> Iterator[Choice]:
        """For a statement that cannot be a region as a whole."""
        if isinstance(statement, Region | Automatic) or (
            gain <= 0 and self.planners[function].is_kernel(statement)
        ):
            return
        if gain > 0 and self.planners[function].is_kernel(statement):
            alone = "a directive needs a line of its own before it and after it, in a braced block"
            self._leave(
                (statement,), alone if self._may_enclose(statement) else "it reaches other directives"
            )
            return
        if isinstance(statement, Block) and statement.span.token:
            yield from self._in_block(function, statement.body)
            return
        for inner in (inner for body in bodies_of(statement) for inner in body):
            yield from self._inside(function, inner, self._gain(function, inner))

    def _placed(self, function: Function, run: Body) -> Choice | None:
        planner, lines = self.planners[function], self.lines
        first, last = lines.first(planner.start_of(run[0].span)), lines.last(run[-1].span)
        return (
            Choice(function, run, first, last)
            if first and last and lines.are_compiled_together(first, last)
            else None
        )

    def _fates(self) -> dict[Span, str]:
        """What a kernel does with a loop comes first, then the loop's own obstacle, then that of its nest."""
        divided, refused, within = set[Span](), dict[Span, str](), set[Span]()
        chosen = {id(s) for choice in self.choices for s in _statements(choice.statements)}
        for planner in self.planners.values():
            for statement, plan in planner.planned():
                if isinstance(plan, str):
                    refused.setdefault(statement.span, plan)
                    continue
                runs = id(statement) in chosen and planner.is_kernel(statement) and not planner.unsized(plan)
                for decision in plan.kernel.decisions:
                    if decision.outcome == "refused" and (runs or statement.span == decision.span):
                        refused[decision.span] = decision.text
                    elif decision.outcome == "refused":
                        refused.setdefault(decision.span, decision.text)
                if runs:
                    divided.update(loop.span for loop in find(plan.kernel.body, Partition))
                    reached = (statement, *(s for f in self._callees((statement,)) for s in f.body))
                    within.update(loop.span for loop in find(reached, Loop))
        fates = {}
        for span in sorted({loop.span for loop in self._loops}):
            otherwise = (
                "each thread runs it, within a loop that is divided" if span in within else "the host runs it"
            )
            reason = refused.get(span) or (
                otherwise if span in within else self._reasons.get(span, otherwise)
            )
            fates[span] = "" if span in divided else reason
        return fates


def _runs_once(loop: Loop) -> bool:
    """`do { ... } while (0)`"""
    return not loop.test_first and getattr(loop.condition, "value", None) == 0
