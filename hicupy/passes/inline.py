"""Inline the callees whose meaning depends on the caller: with directives, or near a tile or reduction."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from hicupy.analysis.calls import callers_closure, reachable
from hicupy.analysis.origins import Origins, addressed_in, declared_in
from hicupy.analysis.update_forms import Forms
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.atomics import is_atomic
from hicupy.ir.clone import Cloner
from hicupy.ir.directives import KERNEL_SIDE, Broken, Partition, Reduction, Section, Shape, SharedAlloc
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Call,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Loop,
    Node,
    Return,
    Step,
    StmtExpr,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains, find, rewrite, rewrite_statements, symbols, targets_in, walk
from hicupy.passes.context import Context
from hicupy.passes.hoist import hoist
from hicupy.passes.reduction_updates import Update, respelt

MAX_INLINED_CALLS = 5000


def inline_callees(kernel: Kernel, context: Context, also: Iterable[Symbol] = ()) -> Kernel:
    functions = {function.symbol: function for function in kernel.functions}
    required = callers_closure(kernel.functions, lambda node: isinstance(node, (*KERNEL_SIDE, Broken)))
    tiled = {
        s for node in kernel.nodes() if isinstance(node, SharedAlloc) for s in symbols(node.section.variable)
    }
    wanted = required | (
        callers_closure(kernel.functions, lambda node: _may_reach(node, tiled)) if tiled else set()
    )
    wanted |= _reaching_reductions(kernel).union(also)
    for symbol in [s for s in wanted if functions[s] in reachable(functions[s].body, functions.get)]:
        wanted.remove(symbol)
        if symbol in required:
            message = f"'{symbol.name}' is recursive and holds kernel directives"
            context.report.error("recursive", symbol.span, message, "move the directives to its caller")
            return replace(kernel, body=(Broken(span=kernel.span),), functions=())
    unsteady = addressed_in(kernel.nodes())
    count = 0

    def expand(node: Node) -> Node | Body:
        nonlocal count
        if isinstance(node, Call) and node.callee in wanted and (count := count + 1) <= MAX_INLINED_CALLS:
            return rewrite(_instance(functions[node.callee], node, unsteady), expand)
        return hoist(node) if isinstance(node, Eval | Declare | If | Switch | Loop) else node

    kernel = _with_single_calls(kernel, wanted)
    functions = {function.symbol: function for function in kernel.functions}
    body = rewrite(kernel.body, expand)
    stuck = [inner for expr in find(body, StmtExpr) for inner in walk(expr) if isinstance(inner, KERNEL_SIDE)]
    if count > MAX_INLINED_CALLS:
        message = f"kernel '{kernel.name}' needs more than {MAX_INLINED_CALLS} calls inlined"
        context.report.error("limit", kernel.span, message, "split the kernel")
    elif stuck:
        message = "this directive is reached from a partitioned loop's header or a statement expression"
        context.report.error("misplaced", stuck[0].span, message, "make the call a statement of its own")
    else:
        return replace(kernel, body=body, functions=tuple(reachable(body, functions.get)))
    return replace(kernel, body=(Broken(span=kernel.span),), functions=())


def _reduced(kernel: Kernel) -> list[Section]:
    return [node.section for node in kernel.nodes() if isinstance(node, Reduction)]


def _with_single_calls(kernel: Kernel, inlined: set[Symbol]) -> Kernel:
    """Once `f` is inlined twice, `if (f(i) < x) x = f(i);` no longer looks like a reduction's update."""
    if not inlined or not (sections := _reduced(kernel)):
        return kernel
    origins = Origins(kernel)
    places = frozenset().union(*map(origins.covered, sections))
    forms = Forms(origins, {function.symbol: function for function in kernel.functions})

    def respell(node: Node) -> Node | Body:
        if not isinstance(node, If | Eval) or not (
            calls := [c for c in find(node, Call) if c.callee in inlined]
        ):
            return node
        form = forms.of_test(node) if isinstance(node, If) else forms.of_expression(node.expr)
        if not form or places.isdisjoint(origins.places(form.location)):
            return node
        if len(set(calls)) == len(calls) and not any(term.op in ("&&", "||") for term in form.terms):
            return node
        updates = (Update(form.location, term.value, term.op, (), span=node.span) for term in form.terms)
        body = tuple(statement for update in updates for statement in respelt(update))
        return build.guarded(form.condition, body, node.span) if form.condition else body

    return kernel.map_bodies(lambda body: rewrite_statements(body, respell))


def _reaching_reductions(kernel: Kernel) -> set[Symbol]:
    """The functions that may use a reduced variable, and those that call them."""
    sections = _reduced(kernel)
    if not sections or not kernel.functions:
        return set()
    origins = Origins(kernel)
    places = frozenset().union(*map(origins.covered, sections))

    def reaches(node: Node) -> bool:
        effects = origins.effects(node)
        return not places.isdisjoint(effects.reads | effects.writes)

    return callers_closure(kernel.functions, reaches)


def _may_reach(node: Node, tiled: set[Symbol]) -> bool:
    if isinstance(node, Var):
        return node.symbol in tiled or (node.symbol.is_global and isinstance(node.type, ty.Array))
    if isinstance(node, Intrinsic):
        return (node.pure or is_atomic(node)) and any(
            ty.is_data_pointer(given.type) for given in node.arguments
        )
    return isinstance(node, Index) and isinstance(node.base.type, ty.Pointer)


def _instance(function: Function, call: Call, unsteady: set[Symbol | None]) -> Expr:
    """The callee's body as an expression, with its own variables and targets."""
    changed = {build.root(n.target) for n in walk(function.body) if isinstance(n, Assign | Step)} | unsteady
    changed |= {build.root(n.index) for n in find(function.body, Partition)}
    shaped = {s for shape in find(function.body, Shape) for s in symbols(shape.variable)}
    direct: dict[Symbol, Expr] = {}
    for parameter, argument in zip(function.parameters, call.arguments, strict=True):
        steady = (
            isinstance(argument, Var) and not argument.symbol.is_global and argument.symbol not in unsteady
        )
        if (
            (steady or isinstance(argument, Const))
            and parameter not in changed | shaped
            and argument.type == parameter.type
        ):
            direct[parameter] = argument
    cloner = Cloner(
        declared_in(walk(function.body)).union(function.parameters), targets_in(function.body), direct
    )
    unsteady.update(cloner.symbols[s] for s in list(unsteady) if s in cloner.symbols)
    body: Body = tuple(
        Declare(own := cloner.symbols[parameter], build.convert(argument, own.type), span=call.span)
        for parameter, argument in zip(function.parameters, call.arguments, strict=True)
        if parameter not in direct
    )
    inner = rewrite(function.body, cloner.clone)
    match inner:
        case (Return(Expr() as value),) if not body and not contains(value, (Assign, Step, Call, StmtExpr)):
            return value
    result, exit = (
        Symbol(f"{function.symbol.name}_result", call.type, generated=True),
        Target(f"{function.symbol.name}_end"),
    )

    def leave(node: Node) -> Node | Body:
        if not isinstance(node, Return):
            return node
        jump = Jump(exit, span=node.span)
        if node.value is None:
            return jump
        return (
            Eval(node.value, span=node.span)
            if call.type == ty.VOID
            else build.assign(build.var(result), node.value, node.span)
        ), jump

    inner = rewrite(inner, leave)
    inner = inner[:-1] if inner[-1:] == (Jump(exit),) else inner
    block = Block(body + inner, exit if Jump(exit) in find(inner, Jump) else None, span=call.span)
    if call.type == ty.VOID:
        return StmtExpr(ty.VOID, (block,), None, span=call.span)
    return StmtExpr(call.type, (Declare(result, span=call.span), block), build.var(result), span=call.span)
