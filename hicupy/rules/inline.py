"""Put the bodies of small functions in place of their calls, where the other rules can see their accesses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from hicupy.analysis.calls import reachable
from hicupy.analysis.origins import Origins, addressed_in, declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner, fresh
from hicupy.ir.directives import Partition, Shape
from hicupy.ir.fold import refold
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
    CompoundLiteral,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Member,
    Node,
    Real,
    Return,
    Step,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Target,
    Unary,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    children,
    contains,
    find,
    map_bodies,
    map_children,
    map_each,
    node_count,
    rewrite,
    targets_in,
    walk,
)
from hicupy.rules.journal import Journal

_LARGEST_CALLEE = 500  # nodes, with its own callees
_LARGEST_REPEATED = 24  # an argument that is written out at each use
_MOST_GROWTH = 8000
_NOTHING = Cast(ty.VOID, build.const(0))


def inline(stage: Kernel, journal: Journal) -> Kernel:
    if not stage.functions:
        return stage
    inliner = _Inliner(stage, journal, lambda call: True)
    return inliner.result(inliner.sequence(stage.body))


def inline_accessors(kernel: Kernel) -> Kernel:
    """Calls that are given a struct go first, for a whole region: its members can then become arguments."""
    calls = {
        call.callee
        for loop in find(kernel.body, Partition)
        for call in find(loop, Call)
        if any(map(_is_struct, call.arguments))
    }
    if not calls:
        return kernel
    journal = Journal(kernel.unit.settings, kernel.name)
    journal.decisions += kernel.decisions
    inliner = _Inliner(kernel, journal, lambda call: call.callee in calls)

    def visit(node: Stmt) -> Stmt | Body:
        if isinstance(node, Partition):
            return inliner.sequence((node,))
        return map_bodies(node, lambda body: map_each(body, visit))

    return replace(inliner.result(map_each(kernel.body, visit)), decisions=tuple(journal.decisions))


def _is_struct(argument: Expr) -> bool:
    """A variable that is one, or leads to one."""
    whole = build.unwrap(argument)
    whole = whole.operand if isinstance(whole, AddressOf) else whole
    type = whole.type.target if isinstance(whole.type, ty.Pointer) else whole.type
    return isinstance(whole, Var) and isinstance(type, ty.Record)


class _Inliner:
    def __init__(self, stage: Kernel, journal: Journal, is_wanted: Callable[[Call], bool]) -> None:
        self.stage, self.journal, self.is_wanted, self.room = stage, journal, is_wanted, _MOST_GROWTH
        self.depth = 0  # of the callees being prepared, in which every call is wanted
        self.functions = {function.symbol: function for function in stage.functions}
        self.prepared: dict[Symbol, Function | None] = {}
        origins = Origins(stage)
        # The variables that a callee may change, or whose reads are accesses.
        self.unsteady = addressed_in(stage.nodes()) | origins.memory
        self.unsteady.update(symbol for symbol in origins.effects(stage.body).writes if symbol.is_global)

    def result(self, body: Body) -> Kernel:
        if body is self.stage.body:
            return self.stage
        return replace(self.stage, body=body, functions=tuple(reachable(body, self.functions.get)))

    def sequence(self, body: Body) -> Body:
        return map_each(body, self._statement)

    def _statement(self, node: Stmt) -> Stmt | Body:
        if not contains(node, Call):
            return node
        # A loop's header runs many times, so nothing can go before it.
        before: list[Stmt] = []
        into = before if isinstance(node, Eval | Declare | If | Switch | Return) else None

        def visit(child: Node) -> Node | Body:
            if isinstance(child, Expr):
                return self._expression(child, into)
            if not isinstance(child, Stmt):
                return child
            if isinstance(node, Loop) and any(child is part for part in node.init):
                return map_children(child, lambda part: self._expression(part, None))
            return self._statement(child)

        changed = map_children(node, visit)
        if isinstance(changed, Eval) and changed.expr is _NOTHING:
            return tuple(before)
        return (*before, changed) if before else changed

    def _expression(self, node: Expr, before: list[Stmt] | None) -> Expr:
        """Statements go `before`, if the expression is sure to be evaluated."""
        if isinstance(node, StmtExpr):
            return node
        sequenced = isinstance(node, Choice) or (isinstance(node, Binary) and node.op in ("&&", "||", ","))
        first = children(node)[0] if sequenced else None
        node = map_children(
            node, lambda part: self._expression(part, None if sequenced and part is not first else before)
        )
        return (self._call(node, before) if isinstance(node, Call) else None) or node

    def _prepare(self, symbol: Symbol) -> Function | None:
        """The function with its own calls inlined, if it is fit to be."""
        if symbol not in self.prepared:
            self.prepared[symbol] = None
            function = self.functions.get(symbol)
            if function and node_count(function.body) <= _LARGEST_CALLEE and self._can_move(function):
                self.depth += 1
                body = self.sequence(opened(function.body))
                self.depth -= 1
                if node_count(body) <= _LARGEST_CALLEE:
                    self.prepared[symbol] = replace(function, body=body)
        return self.prepared[symbol]

    def _can_move(self, function: Function) -> bool:
        return (
            not contains(function.body, (Label, Partition, Shape))
            and not any(contains(expr, Return) for expr in find(function.body, StmtExpr))
            and not any(symbol.storage == "static" for symbol in declared_in(walk(function.body)))
            and function not in reachable(function.body, self.functions.get)
        )

    def _call(self, call: Call, before: list[Stmt] | None) -> Expr | None:
        function = self._prepare(call.callee) if self.depth or self.is_wanted(call) else None
        if not function or len(function.parameters) != len(call.arguments) or self.room < 0:
            return None
        instance = self._instance(function, call)
        if instance is None:
            return None
        head, body = instance
        value = _as_expression(body)
        if value is not None and not head:
            statements = Body()
        elif before is None:
            return None
        elif value is not None:
            statements = head
        else:
            body, value = _without_returns(body, call)
            statements = head + body
        if not self.journal.allows("inline", call.span):
            return None
        self.journal.applied("inline", call.span, f"the body of '{call.callee.name}' replaces this call")
        self.room -= node_count((*statements, value))
        if before is not None:
            before += statements
        return value

    def _instance(self, function: Function, call: Call) -> tuple[Body, Body] | None:
        """The declarations of the parameters that need a variable, and the body."""
        nodes = list(walk(function.body))
        changed = addressed_in(nodes) | {build.root(n.target) for n in nodes if isinstance(n, Assign | Step)}
        given = dict(zip(function.parameters, call.arguments, strict=True))
        steady = [p for p in given if p not in changed and not p.volatile and self._is_steady(given[p])]
        direct = {p: build.convert(given[p], p.type) for p in steady if ty.is_arithmetic(p.type)}
        # An access whose type names a local length could not be moved away from it.
        lengths = [n for n in nodes if isinstance(n, Declare) and n.symbol.host_text]
        for length in lengths:
            value = length.value and rewrite(length.value, Cloner(set(), set(), direct).clone)
            own = {*function.parameters, *declared_in(nodes)}
            if not value or not self._is_steady(value) or any(v.symbol in own for v in find(value, Var)):
                return None
            direct[length.symbol] = value
        cloner = Cloner(declared_in(nodes).union(function.parameters), targets_in(function.body), direct)
        self.unsteady.update(own for symbol, own in cloner.symbols.items() if symbol in self.unsteady)
        head: list[Stmt] = []
        for parameter, argument in given.items():
            own_parameter = cloner.symbols[parameter]
            own_parameter.storage, own_parameter.restrict, own_parameter.generated = "local", False, True
            value = build.convert(argument, own_parameter.type)
            if parameter in steady:
                direct[parameter] = value
            else:
                head.append(Declare(own_parameter, value, span=call.span))

        def clone(node: Node) -> Node | Body:
            if isinstance(node, Var) and node.symbol in direct:
                return fresh(direct[node.symbol])
            if isinstance(node, Declare) and node.symbol in direct:
                return ()
            return _simplified(cloner.clone(node))

        return tuple(head), rewrite(function.body, clone)

    def _is_steady(self, argument: Expr) -> bool:
        """Whether it is cheap, and has the same value anywhere in the callee."""

        def is_value(node: Node) -> bool:
            match node:
                case Var(symbol=symbol):
                    return symbol not in self.unsteady and not symbol.volatile
                case AddressOf(operand=operand):
                    return is_place(operand)
                case Binary(op="/" | "%", right=right) if not isinstance(right, Const):
                    return False
            plain = isinstance(node, Const | Real | Unary | Binary | Cast | Choice | Member)
            return plain and all(map(is_value, children(node)))

        def is_place(node: Expr) -> bool:
            match node:
                case Member(base=base):
                    return is_place(base)
                case Index(base=base, index=index):
                    return (is_place if isinstance(base.type, ty.Array) else is_value)(base) and is_value(
                        index
                    )
            return isinstance(node, Var)

        return node_count((argument,)) <= _LARGEST_REPEATED and is_value(argument)


def _simplified(node: Node) -> Node:
    match node:
        case Index(_, AddressOf(operand=operand), Const(value=0)) if operand.type == node.type:
            return replace(operand, span=node.span)
        case Index(_, AddressOf(operand=Index(_, array, Const(value=0)) as first), index) if (
            first.type == node.type
        ):
            return Index(node.type, array, index, span=node.span)
    return refold(node)


def _is_pure(expr: Expr) -> bool:
    return not any(
        isinstance(node, Assign | Step | Call | StmtExpr | CompoundLiteral)
        or (
            isinstance(node, Intrinsic)
            and (not node.pure or any(isinstance(part.type, ty.Pointer) for part in node.arguments))
        )
        for node in walk(expr)
    )


def _as_expression(body: Body) -> Expr | None:
    """For a body that only chooses what to return."""
    match opened(body):
        case (Return(Expr() as value), *_) if value.type != ty.VOID and _is_pure(value):
            return value
        case (If(condition, then, otherwise), *rest) if _is_pure(condition):
            first = _as_expression(then)
            second = first and _as_expression((*otherwise, *rest))
            if first and second and first.type == second.type and not isinstance(first.type, ty.Record):
                return build.choice(condition, first, second)
    return None


def _without_returns(body: Body, call: Call) -> tuple[Body, Expr]:
    """The statements, and what stands for the call after them."""
    span, name = call.span, call.callee.name
    result = build.temporary(f"{name}_result", call.type, const=False)
    value = _NOTHING if call.type == ty.VOID else build.var(result, span)
    match body:
        case (*rest, Return(Expr() as last)) if call.type != ty.VOID and not contains(rest, Return):
            return (*rest, Declare(result, last, span=span)), value
    leave = Jump(Target(f"{name}_end"), span=span)

    def without(node: Node) -> Node | Body:
        if not isinstance(node, Return):
            return node
        if node.value is None:
            return leave
        if call.type == ty.VOID:
            return Eval(node.value, span=node.span), leave
        return build.assign(build.var(result), node.value, node.span), leave

    body = rewrite(body, without)
    body = body[:-1] if body[-1:] == (leave,) else body
    if leave in find(body, Jump):
        body = (Block(body, leave.target, span=span),)
    return (body if call.type == ty.VOID else (Declare(result, span=span), *body)), value
