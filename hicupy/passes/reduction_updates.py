"""Find the updates of reduced variables in a loop's body, and refuse every other use of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace

from hicupy.analysis.origins import Origins
from hicupy.analysis.reduced import Goal, Hit
from hicupy.analysis.update_forms import Form, Forms, Term, mentions
from hicupy.diagnostics import Diagnostic, Span
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Reduction, SharedAlloc, SharedCopyOut, SharedRemove
from hicupy.ir.forms import bare
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Block,
    Body,
    Call,
    Cast,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Loop,
    Member,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Unary,
    Var,
)
from hicupy.ir.traverse import S, contains, find, map_bodies, map_children, substitute, symbols
from hicupy.passes.library_calls import fault

# What the updates of a clause's variable may apply. Programs mix up the bitwise and the logical operators.
_ALLOWED = {
    "+": ("+",), "*": ("*",), "^": ("^",), "min": ("min", "fmin"), "max": ("max", "fmax"),
    "&": ("&", "&&"), "&&": ("&", "&&"), "|": ("|", "||", "raise"), "||": ("|", "||", "raise"),
}  # fmt: skip
_EXAMPLES = {
    "min": "if (e < {0}) {0} = e;",
    "max": "if (e > {0}) {0} = e;",
    "&&": "{0} = {0} && e;",
    "||": "{0} = {0} || e;",
}


@frozen
class Update(Stmt):
    """`location = location op term`. One of the `hits` holds at most."""

    location: Expr
    term: Expr
    op: str
    hits: tuple[Hit, ...] = field(compare=False)


class Updates:
    """`body` has an `Update` for each update. If `checked`, it stops at any other use of a goal."""

    def __init__(
        self, kernel: Kernel, origins: Origins, goals: Sequence[Goal], body: Body, checked: bool = True
    ) -> None:
        self.origins, self.goals, self.checked = origins, goals, checked
        self.forms = Forms(origins, {function.symbol: function for function in kernel.functions})
        self.places = frozenset().union(*(goal.places for goal in goals))
        self.problems: list[Diagnostic] = []
        self._doubtful: list[tuple[Expr, Hit, bool]] = []
        self.body = self._sequence(body)
        self.found = list(find(self.body, Update))
        for lvalue, hit, written in self._doubtful:
            updated = [update.location for update in self.of(hit.goal)]
            if lvalue in updated or (written and hit.named and not updated):
                self._misused(hit.goal, lvalue.span, written)
        for goal in goals:
            self._check_terms(goal)

    def of(self, goal: Goal) -> list[Update]:
        return [update for update in self.found if any(hit.goal is goal for hit in update.hits)]

    def _error(self, code: str, span: Span, message: str, hint: str) -> None:
        self.problems.append(Diagnostic(code, span, message, hint))

    def _misused(self, goal: Goal, span: Span, written: bool) -> None:
        span = span if span.file else goal.span
        if any(problem.span[:2] == span[:2] for problem in self.problems):
            return
        if written:
            spelt = goal.name + "[k]" * bool(goal.reduction.section.ranges)
            example = _EXAMPLES.get(goal.op, f"{{0}} {goal.op}= e;").format(spelt)
            message = f"this does not update '{goal.name}' by its reduction's operator, '{goal.op}'"
            hint = f"write it as '{example}', in a statement of its own, or change the clause"
            self._error("reduction-operator", span, message, hint)
        else:
            message = f"'{goal.name}' is used while it is being reduced, when no thread has its value"
            hint = "use it after the loop; to hand out numbers or slots, drop the reduction and use 'atomic'"
            self._error("reduction-use", span, message, hint)

    def _check_terms(self, goal: Goal) -> None:
        updates = self.of(goal)
        for update in updates:
            type, first = update.term.type, updates[0]
            if isinstance(goal.type, ty.Int) and update.op in ("+", "*") and not isinstance(type, ty.Int):
                message = f"'{goal.name}' is an integer, so the order of these floating updates would matter"
                hint = "convert each term to an integer, or reduce a floating variable"
            elif goal.op in ("&", "|", "&&", "||") and update.op != first.op and goal.type != ty.BOOL:
                message = f"'{goal.name}' is updated in two ways that treat its other bits differently"
                hint = f"write this like the update on line {first.span.line}"
            elif update.op in ("min", "max") and len({_is_unsigned(type), _is_unsigned(first.term.type)}) > 1:
                message = f"'{goal.name}' is compared both as a signed and as an unsigned number"
                hint = f"convert the other operand to the type of '{goal.name}'"
            else:
                continue
            self._error("reduction-operator", update.span, message, hint)

    def _touches(self, node: Node) -> bool:
        effects = self.origins.effects(node)
        return not (self.places.isdisjoint(effects.reads) and self.places.isdisjoint(effects.writes))

    def _hits(self, lvalue: Expr) -> list[Hit]:
        hits = [hit for goal in self.goals if (hit := goal.hit(lvalue))]
        return [hit for hit in hits if hit.certain][:1] or hits

    def _sequence(self, body: Body) -> Body:
        result: list[Stmt] = []
        merged: dict[int, Body] = {}
        for n, statement in enumerate(body):
            if n in merged:
                result += merged[n]
            elif found := self._through_temporary(statement, body[n + 1 :]):
                merged[n + 1 + found[0]] = found[1]
            else:
                result += self._statement(statement)
        return tuple(result)

    def _through_temporary(self, node: Stmt, rest: Body) -> tuple[int, Body] | None:
        """`int old = h[k]; h[k] = old + 1;` gives the second statement's place, and the update."""
        if not (isinstance(node, Declare) and node.value and self._touches(node.value)):
            return None
        users = [n for n, statement in enumerate(rest) if node.symbol in symbols(statement)]
        if len(users) != 1 or not self.forms.is_pure(node.value):
            return None
        between = rest[: users[0]]
        changed = self.origins.effects(between).writes & self.origins.effects(node.value).reads
        if changed or not all(
            isinstance(statement, Declare) and not self._touches(statement) for statement in between
        ):
            return None
        merged, form = substitute(rest[users[0]], {node.symbol: node.value}), None
        if isinstance(merged, If):
            form = self.forms.of_test(merged)
        elif isinstance(merged, Eval) and isinstance(merged.expr, Assign):
            form = self.forms.of_expression(merged.expr)
        updates = self._updates(form, merged.span) if form and mentions(node.value, form.location) else ()
        return (users[0], updates) if updates else None

    def _statement(self, node: Stmt) -> Body:
        if isinstance(node, SharedAlloc):
            self._check_tile(node)
        if isinstance(node, SharedAlloc | SharedCopyOut | SharedRemove) or not self._touches(node):
            return (node,)
        if isinstance(node, Eval):
            return self._effect(node.expr, node.span)
        if isinstance(node, If) and (updates := self._updates(self.forms.of_test(node), node.span)):
            return updates
        if isinstance(node, Loop) and node.step and self._touches(node.step):
            step = StmtExpr(ty.VOID, self._effect(node.step, node.span), None, span=node.span)
            return (replace(self._parts(replace(node, step=None)), step=step),)
        return (self._parts(node),)

    def _parts(self, node: S) -> S:
        node = map_children(
            node, lambda part: part if isinstance(part, Stmt | Reduction) else self._use(part)
        )
        return map_bodies(node, self._sequence)

    def _check_tile(self, node: SharedAlloc) -> None:
        for goal in self.goals:
            if node.section.variable.expr == goal.variable:
                message = f"'{goal.name}' cannot have a shared tile inside the loop that reduces it"
                hint = "drop the 'shared' directives; each block gets a copy where that helps"
                self._error("reduction-use", node.span, message, hint)

    def _effect(self, expr: Expr, span: Span) -> Body:
        """An expression whose value is not used."""
        if not self._touches(expr):
            return (Eval(expr, span=span),)
        if updates := self._updates(self.forms.of_expression(expr), span):
            return updates
        match expr:
            case Cast(ty.Void(), operand):
                return self._effect(operand, span)
            case Binary(op=",", left=left, right=right):
                return self._effect(left, span) + self._effect(right, span)
            case Binary(op="&&" | "||" as op, left=left, right=right) if self._writes(right):
                test = left if op == "&&" else build.unary("!", left)
                return self._statement(If(test, (Eval(right, span=span),), span=span))
            case Choice(_, test, then, otherwise) if self._writes(expr):
                return self._statement(
                    If(test, (Eval(then, span=span),), (Eval(otherwise, span=span),), span=span)
                )
            case StmtExpr(body=body, result=result):
                last = (Eval(result, span=span),) if result else ()
                return (Block(self._sequence(body + last), span=span),)
            case Assign(target=x, value=value, op="") if self._hits(x) and self.forms.is_pure(x):
                if parts := self._branches(x, value, span) or self._unpacked(x, value, span):
                    return parts
        return (Eval(self._value(expr), span=span),)

    def _branches(self, x: Expr, value: Expr, span: Span) -> Body:
        """`x = c ? x + e : x`"""
        while isinstance(value, Cast) and value.type == x.type:
            value = value.operand
        if not isinstance(value, Choice) or mentions(value.condition, x) or not mentions(value, x):
            return ()
        arms = (build.assign(x, arm, span) for arm in (value.then, value.otherwise))
        then, otherwise = (() if _keeps(arm) else self._statement(arm) for arm in arms)
        return (If(self._value(value.condition), then, otherwise, span=span),)

    def _unpacked(self, x: Expr, value: Expr, span: Span) -> Body:
        """`x = ({ ...; e; })` and `x = f(x, g())`, with what comes first in statements of its own."""
        before: list[Stmt] = []
        match bare(value):
            case StmtExpr(body=body, result=Expr() as result) if body:
                before, value = list(body), result
            case Call(arguments=arguments) as call if mentions(call, x):
                given = []
                for argument in arguments:
                    is_plain = self.forms.is_pure(argument) or mentions(argument, x)
                    declared, argument = (
                        ((), argument) if is_plain else build.bind("argument", argument, span)
                    )
                    before += declared
                    given.append(argument)
                value = replace(call, arguments=tuple(given))
        return (Block(self._sequence((*before, build.assign(x, value, span))), span=span),) if before else ()

    def _writes(self, expr: Expr) -> bool:
        return not self.places.isdisjoint(self.origins.effects(expr).writes)

    def _updates(self, form: Form | None, span: Span) -> Body:
        """Nothing, if it is not an update of a goal by its own operator."""
        if form is None:
            return ()
        hits = self._hits(form.location)
        fitting = tuple(
            hit
            for hit in hits
            if hit.goal.type == form.location.type and all(_fits(term, hit.goal) for term in form.terms)
        )
        if not fitting:
            return ()
        location = self._inside(form.location)
        if location != form.location:  # the offsets have the old subscripts
            fitting = tuple(replace(hit, offset=None) for hit in fitting)
        updates = tuple(Update(location, self._value(t.value), t.op, fitting, span=span) for t in form.terms)
        return (If(self._value(form.condition), updates, span=span),) if form.condition else updates

    def _value(self, expr: Expr) -> Expr:
        result = self._use(expr)
        assert isinstance(result, Expr)
        return result

    def _use(self, node: Node) -> Node:
        if not self._touches(node):
            return node
        match node:
            case Var() | Index() | Member():
                return self._access(node, written=False)
            case AddressOf(operand=operand):
                return replace(node, operand=self._inside(operand))
            case Assign(target=target) | Step(target=target):
                # Where the operator is right, the fault is that the result is used.
                form, hits = self.forms.of_expression(node), self._hits(target)
                fits = form and hits and all(_fits(term, hits[0].goal) for term in form.terms)
                node = replace(node, target=self._access(target, written=not fits))
                return replace(node, value=self._value(node.value)) if isinstance(node, Assign) else node
            case StmtExpr(body=body, result=result):
                return replace(node, body=self._sequence(body), result=result and self._value(result))
            case Intrinsic(arguments=(address, *rest)) if atomics.is_atomic(node):
                location = self._access(build.deref(address), written=True)
                return replace(node, arguments=(build.address(location), *map(self._value, rest)))
            case Call() | Intrinsic():
                self._check_call(node)
        return map_children(node, self._use)

    def _check_call(self, call: Call | Intrinsic) -> None:
        effects = self.origins.effects(replace(call, arguments=()) if isinstance(call, Call) else call)
        reached = effects.reads | effects.writes
        if isinstance(call, Intrinsic):
            pointers = [argument for argument in call.arguments if ty.is_data_pointer(argument.type)]
            reached = frozenset().union(*map(self.origins.pointees, pointers))
        name = call.callee.name if isinstance(call, Call) else call.name.removeprefix("hicupy::")
        for goal in self.goals:
            if reached & goal.places:
                message = f"'{name}' may use '{goal.name}', which is being reduced"
                hint = f"update '{goal.name}' by plain statements, outside recursive and library functions"
                self._error("reduction-use", call.span, message, hint)

    def _inside(self, lvalue: Expr) -> Expr:
        """Look at what it takes to find an lvalue."""
        if isinstance(lvalue, Member):
            return replace(lvalue, base=self._inside(lvalue.base))
        if isinstance(lvalue, Index):
            visit = self._inside if isinstance(lvalue.base.type, ty.Array) else self._value
            return replace(lvalue, base=visit(lvalue.base), index=self._value(lvalue.index))
        return lvalue if isinstance(lvalue, Var) else self._value(lvalue)

    def _access(self, lvalue: Expr, written: bool) -> Expr:
        hits, found = self._hits(lvalue), self._inside(lvalue)
        if not hits or not isinstance(build.holder(lvalue), Var | Index):
            return found
        if hits[0].certain:
            self._misused(hits[0].goal, lvalue.span, written)
            return found
        self._doubtful += [(lvalue, hit, written) for hit in hits]
        if not self.checked:
            return found
        declared, pointer = build.bind("used", build.address(found), lvalue.span)
        checks = (check for hit in hits for check in _outside(pointer, hit.goal, lvalue.span))
        return build.deref(StmtExpr(pointer.type, (*declared, *checks), pointer, span=lvalue.span))


def respelt(update: Update) -> Body:
    """An update in plain C that can still be recognised after its parts have been rewritten one by one."""
    x, term, op, span = update.location, update.term, update.op, update.span
    if op in ("+", "*", "&", "|", "^"):
        return (Eval(Assign(x.type, x, term, op, span=span), span=span),)
    before: list[Stmt] = []

    def named(name: str, value: Expr) -> Expr:
        declared, value = ((), value) if isinstance(value, Var) else build.bind(name, value, span)
        before.extend(declared)
        return value

    def located(lvalue: Expr) -> Expr:
        if isinstance(lvalue, Member):
            return replace(lvalue, base=located(lvalue.base))
        if not isinstance(lvalue, Index):
            return lvalue
        base = located(lvalue.base) if isinstance(lvalue.base, Var | Index | Member) else lvalue.base
        subscript = (
            named("element", bare(lvalue.index)) if contains(lvalue.index, (Index, Call)) else lvalue.index
        )
        return replace(lvalue, base=base, index=subscript)

    if op in ("&&", "||") and build.constant(term) == (op == "||"):
        return (build.assign(x, term, span),)
    term, x = named("term", term), located(x)
    if op in ("min", "max", "raise"):
        test = build.unary("!", x) if op == "raise" else build.binary("<" if op == "min" else ">", term, x)
        updated: Stmt = If(test, (build.assign(x, term, span),), span=span)
    elif op in ("&&", "||"):
        updated = build.assign(x, build.binary(op, term, x), span)
    else:
        name = op + "f" * (term.type == ty.FLOAT)
        updated = build.assign(x, Intrinsic(term.type, name, (build.convert(x, term.type), term)), span)
    return (Block((*before, updated), span=span),) if before else (updated,)


def _outside(pointer: Expr, goal: Goal, span: Span) -> Body:
    """Stop the kernel if the pointer leads into the goal."""
    assert isinstance(pointer.type, ty.Pointer)
    first = build.address(goal.first)
    if pointer.type.target == goal.type:
        inside = goal.holds(build.binary("-", pointer, first))
    else:
        inside = Intrinsic(ty.BOOL, "hicupy::overlaps", (pointer, first, goal.count))
    span = span if span.file else goal.span
    return (If(inside, (fault(f"'{goal.name}' is used while it is being reduced", span),), span=span),)


def _fits(term: Term, goal: Goal) -> bool:
    if isinstance(term.value.type, ty.Complex) and not isinstance(goal.type, ty.Complex):
        return False
    subtracts = (
        isinstance(term.value, Unary) and term.value.op == "-" or (build.constant(term.value) or 0) < 0
    )
    return term.op in _ALLOWED[goal.op] and not (goal.type == ty.BOOL and term.op == "+" and subtracts)


def _keeps(statement: Eval) -> bool:
    """`x = x`"""
    assert isinstance(statement.expr, Assign)
    return bare(statement.expr.value) == statement.expr.target


def _is_unsigned(type: ty.Type) -> bool:
    return isinstance(type, ty.Int) and not type.signed
