"""Work out from a loop's index the counters and pointers that move with it."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.trips import signed_step
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Body,
    Choice,
    Declare,
    Eval,
    Expr,
    Loop,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    children,
    find,
    rewrite,
    symbols,
    walk,
)
from hicupy.rules.loop_parts import continues, is_plain, like, trips_of


def without_inductions(loop: Loop, old: Loop, facts: Dependences) -> Stmt | Body:
    """A counter or a pointer that each iteration moves by the same amount follows from the index."""
    header = as_counted(loop, facts.origins)
    if not header or not header.declares or continues(loop):
        return loop
    assert isinstance(header.index.type, ty.Int)
    step = build.constant(signed_step(header.step, header.index.type, header.comparison))
    if step not in (1, -1):
        return loop
    if header.index.type != ty.promote(header.index.type) or not Scope(facts, (old,)).is_fixed(header.start):
        return loop
    before, body = list[Stmt](), opened(loop.body)
    declared, span = {node.symbol for node in find(loop, Declare)}, loop.span
    for symbol in symbols(body):
        amount = symbol not in declared and is_plain(symbol, facts) and increment(symbol, body, facts)
        if not amount:
            continue
        first, own = build.var(build.temporary(f"{symbol.name}_start", symbol.type)), like(symbol)
        before.append(Declare(first.symbol, build.var(symbol), span=span))
        if facts.flow.is_read(facts.flow.after(old), symbol):
            before.append(build.assign(build.var(symbol), _moved(first, trips_of(header), amount), span))
        passed = build.sub(header.index, header.start) if step == 1 else build.sub(header.start, header.index)
        start = Declare(own.symbol, _moved(first, passed, amount), span=span)
        body = (start, *_without_steps(with_values(body, {symbol: own}), own, amount))
    return (*before, replace(loop, body=body)) if before else loop


def _moved(start: Expr, times: Expr, amount: Expr) -> Expr:
    type = start.type if isinstance(start.type, ty.Int) else ty.LONG
    return fresh(build.binary("+", start, build.mul(build.cast(times, type), build.cast(amount, type))))


def _changes(symbol: Symbol, tree: Stmt | Body) -> list[Assign | Step]:
    return [n for n in walk(tree) if isinstance(n, Assign | Step) and build.root(n.target) is symbol]


def increment(symbol: Symbol, body: Body, facts: Dependences) -> Expr | None:
    """If one statement, such as `k += 2;` or `*p++ = x;`, always makes its only change."""
    changes, type = _changes(symbol, body), symbol.type
    if len(changes) != 1 or not (ty.is_data_pointer(type) or type in (ty.INT, ty.UINT, ty.LONG, ty.ULONG)):
        return None
    (change,) = changes
    statement = next(s for s in body if _changes(symbol, s))
    if isinstance(change, Step):
        amount: Expr = build.const(1 if change.op == "++" else -1)
    elif change.op in ("+", "-") and isinstance(change.value.type, ty.Int):
        amount = build.cast(change.value, type if isinstance(type, ty.Int) else ty.LONG)
        amount = amount if change.op == "+" else build.unary("-", amount)
    else:
        return None
    # Its variables may be set later in the body.
    if not isinstance(statement, Eval) or (fixed := facts.invariants.value(amount)) is None:
        return None
    if statement.expr is change:
        return fixed
    mentions = sum(use.symbol is symbol for use in find(statement, Var))
    return fixed if isinstance(change, Step) and mentions == 1 and _is_sure(statement.expr, change) else None


def _is_sure(expr: Node, part: Node) -> bool:
    """Whether evaluating it always evaluates the part."""
    if expr is part:
        return True
    if isinstance(expr, Choice | StmtExpr) or (isinstance(expr, Binary) and expr.op in ("&&", "||")):
        return False
    return any(_is_sure(child, part) for child in children(expr))


def _without_steps(body: Body, variable: Var, amount: Expr) -> Body:
    """With plain assignments, the analysis of accesses can follow the variable."""
    position = next(n for n, statement in enumerate(body) if _changes(variable.symbol, statement))
    statement, rest = body[position], body[position + 1 :]
    (change,) = _changes(variable.symbol, statement)
    moved = _moved(variable, build.const(1), amount)
    value = variable if isinstance(change, Step) and not change.prefix else moved
    assert isinstance(statement, Eval)
    kept = rewrite((statement,), lambda node: value if node == change else node)
    later = like(variable.symbol)
    return (
        *body[:position],
        *(() if statement.expr is change else kept),
        Declare(later.symbol, fresh(moved), span=statement.span),
        *with_values(rest, {variable.symbol: later}),
    )
