"""Bring loops into one form: `for` with a fixed step, an index of its own, and its temporaries inside."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.counted import bounding, count_loop, stepping
from hicupy.ir.directives import Partition
from hicupy.ir.forms import bare, conjuncts
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Body,
    Const,
    Declare,
    Eval,
    Expr,
    Loop,
    Node,
    Step,
    Stmt,
    Symbol,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    contains,
    find,
    map_bodies,
    map_each,
    outer_cases,
    rewrite_statements,
    symbols,
    targets_outside,
)
from hicupy.rules.inductions import without_inductions
from hicupy.rules.loop_parts import commas, continues, is_plain, like, trips_of, value_at

Change = Callable[[Loop, Loop, Dependences], Stmt | Body]


def normalised(kernel: Kernel, within_nests: bool = False) -> Kernel:
    """The loops outside partitioned ones, or else those inside that hold none."""
    kernel = replace(kernel, body=rewrite_statements(kernel.body, _one_effect_each))
    for change in (
        _as_for,
        _counting_down,
        _one_bound,
        _own_variables,
        _own_index,
        _unit_step,
        without_inductions,
    ):
        kernel = _each_loop(kernel, change, within_nests)
    return _each_loop(kernel, _own_variables, within_nests)


def _each_loop(kernel: Kernel, change: Change, within_nests: bool) -> Kernel:
    """Inner loops go first. `change` also gets the loop as it was, which is what the analyses know."""
    facts = Dependences(kernel)

    def visit(node: Stmt) -> Stmt | Body:
        if isinstance(node, Partition) and not within_nests:
            return node
        changed = map_bodies(node, lambda body: map_each(body, visit))
        if not isinstance(changed, Loop) or outer_cases(node) or (within_nests and contains(node, Partition)):
            return changed
        assert isinstance(node, Loop)
        return change(changed, node, facts)

    return replace(kernel, body=map_each(kernel.body, visit))


def _one_effect_each(node: Node) -> Node | Body:
    if not isinstance(node, Eval) or len(parts := commas(node.expr)) == 1:
        return node
    return tuple(Eval(part, span=node.span) for part in parts)


def _steps(expr: Expr, loop: Loop) -> tuple[Var, Expr] | None:
    try:
        return stepping(replace(loop, step=expr))
    except Refusal:
        return None


def _as_for(loop: Loop, _: Loop, facts: Dependences) -> Stmt | Body:
    """`while (i < n) { ...; i++; }` and `for (i = 0, k = 1; i < n; i++, k += 2)` step one variable."""
    if not loop.test_first or not loop.condition:
        return loop
    body, tested = opened(loop.body), symbols(loop.condition)
    steps = commas(loop.step) if loop.step else []
    if not steps and body and isinstance(last := body[-1], Eval):
        body, steps = body[:-1], [last.expr]
    own = [
        (n, found[0]) for n, s in enumerate(steps) if (found := _steps(s, loop)) and found[0].symbol in tested
    ]
    if len(own) != 1 or (continues(loop) and steps != [loop.step]):
        return loop
    ((position, index),) = own
    step, others = steps[position], steps[:position] + steps[position + 1 :]
    if others and not is_plain(index.symbol, facts):
        return loop
    written = facts.origins.effects([*body, *others]).writes - {index.symbol}
    if not facts.origins.effects(step).reads.isdisjoint([*symbols(others), *written]):
        return loop
    init = list(loop.init)
    match init:
        case [*before, Declare(index.symbol, Expr()) | Eval(Assign(_, Var(symbol=index.symbol), _, ""))]:
            start = init[-1]
        case [
            Declare(index.symbol, Const()) | Eval(Assign(_, Var(symbol=index.symbol), Const(), "")),
            *rest,
        ] if index.symbol not in symbols(rest):
            before, start = rest, init[0]
        case _:
            first = build.temporary(f"{index.symbol.name}_start", index.type)
            before = [*init, Declare(first, fresh(index), span=loop.span)]
            start = build.assign(fresh(index), build.var(first), loop.span)
    body += tuple(Eval(other, span=other.span) for other in others)
    return (*before, replace(loop, init=(start,), step=step, body=body))


def _counting_down(loop: Loop, old: Loop, facts: Dependences) -> Stmt | Body:
    """`for (i = n; i-- > 0;)`, which is how an unsigned index counts down."""
    match loop.condition and bare(loop.condition):
        case Step(ty.Int(), Var() as index, "--", False) as step:
            test = build.binary("!=", index, 0)
        case Binary(op=">" | "!=", left=Step(ty.Int(), Var() as index, "--", False) as step) as compared:
            test = replace(compared, left=index)
        case _:
            return loop
    symbol = index.symbol
    if (
        loop.step
        or not loop.test_first
        or not is_plain(symbol, facts)
        or index.type != ty.promote(index.type)
        or symbol in facts.origins.effects(loop.body).writes
        or facts.flow.is_read(facts.flow.after(old), symbol)
        or targets_outside(loop)
    ):
        return loop
    own = like(symbol)
    body = with_values(loop.body, {symbol: build.binary("-", own, 1)})
    init = (Declare(own.symbol, fresh(index), span=loop.span),)
    counted = replace(loop, condition=with_values(test, {symbol: own}), step=replace(step, target=fresh(own)))
    match loop.init:
        case (Declare(index.symbol, Expr() as start) | Eval(Assign(_, Var(symbol=index.symbol), start, "")),):
            return replace(counted, init=(Declare(own.symbol, start, span=loop.span),), body=body)
    return (*loop.init, replace(counted, init=init, body=body))


def _one_bound(loop: Loop, _: Loop, facts: Dependences) -> Stmt:
    """`i < n && i < first + 32`"""
    tests, stepped = conjuncts(loop.condition), loop.step and _steps(loop.step, loop)
    if len(tests) != 2 or not stepped:
        return loop
    try:
        (op, one), (other_op, other) = (bounding(test, stepped[0], loop) for test in tests)
    except Refusal:
        return loop
    both, second = facts.origins.effects([one, other]), facts.origins.effects(other)
    # Either may now be evaluated twice, and the second even if the first test fails.
    harmless = not (both.writes or both.impure or second.reads & facts.origins.memory) and all(
        node.op not in ("/", "%") for node in find(other, Binary)
    )
    if (
        op != other_op
        or op == "!="
        or one.type != other.type
        or not isinstance(one.type, ty.Int)
        or not harmless
    ):
        return loop
    bound = build.choice(build.binary(op[0], one, other), fresh(one), fresh(other))
    return replace(loop, condition=build.binary(op, fresh(stepped[0]), bound))


def _own_variables(loop: Loop, old: Loop, facts: Dependences) -> Stmt:
    """Declare in the body what each iteration sets before it uses it, and nobody uses afterwards."""
    if not old.body or targets_outside(loop):
        return loop
    flow, header = facts.flow, symbols([*loop.init, *filter(None, (loop.condition, loop.step))])
    declared = {node.symbol for node in find(loop, Declare)}
    written, own = facts.origins.effects(loop.body).writes, dict[Symbol, Expr]()
    for symbol in symbols(loop.body):
        if (
            symbol in written
            and is_plain(symbol, facts)
            and not (symbol in header or symbol in declared or isinstance(symbol.type, ty.Array))
            and not any(flow.is_read(start, symbol) for start in (flow.before(old.body[0]), flow.after(old)))
        ):
            own[symbol] = like(symbol)
    declarations = tuple(Declare(variable.symbol) for variable in find(own.values(), Var))
    return replace(loop, body=declarations + with_values(loop.body, own)) if own else loop


def _own_index(loop: Loop, old: Loop, facts: Dependences) -> Stmt | Body:
    """An index that is used afterwards gets its last value before the loop, which counts with another."""
    try:
        header = count_loop(loop)
    except Refusal:
        return loop
    symbol = header.index.symbol
    if header.declares or header.before or symbol in facts.origins.memory or targets_outside(loop):
        return loop
    if not is_plain(symbol, facts):
        return loop
    before = Body()
    if facts.flow.is_read(facts.flow.after(old), symbol):
        if not as_counted(loop, facts.origins) or symbol in symbols(header.start):
            return loop
        before = (build.assign(header.index, value_at(header, trips_of(header)), loop.span),)
    own = like(symbol)
    renamed = with_values(replace(loop, init=()), {symbol: own})
    return (*before, replace(renamed, init=(Declare(own.symbol, header.start, span=loop.span),)))


def _unit_step(loop: Loop, old: Loop, facts: Dependences) -> Stmt:
    """A step that is known only at run time: count the iterations, and work out the index from the count."""
    try:
        header = count_loop(loop)
    except Refusal:
        return loop
    index, type = header.index, header.index.type
    assert isinstance(type, ty.Int)
    if build.constant(header.step) is not None or header.comparison == "!=" or not header.declares:
        return loop
    by_one = replace(loop, step=Step(type, index, "++" if "<" in header.comparison else "--", False))
    scope = Scope(facts, (old,))
    if (
        not as_counted(by_one, facts.origins)
        or type != ty.promote(type)
        or not isinstance(header.bound.type, ty.Int)
        or not (scope.is_fixed(header.start) and scope.is_fixed(header.step))
        or not (type.signed or _adds_unsigned(loop))
    ):
        return loop
    count = build.var(Symbol(index.symbol.name, ty.LONG))
    value = build.add(build.cast(header.start, ty.LONG), build.mul(count, build.cast(header.step, ty.LONG)))
    return replace(
        loop,
        init=(Declare(count.symbol, build.const(0, ty.LONG), span=loop.span),),
        condition=fresh(build.binary("<", count, build.cast(trips_of(header), ty.LONG))),
        step=Step(ty.LONG, fresh(count), "++", False),
        body=(Declare(index.symbol, fresh(build.cast(value, type)), span=loop.span), *loop.body),
    )


def _adds_unsigned(loop: Loop) -> bool:
    """An unsigned index with a negative step would end by wrapping around."""
    match loop.step:
        case Assign(op="+", value=value):
            return isinstance(type := bare(value).type, ty.Int) and not type.signed
    return False
