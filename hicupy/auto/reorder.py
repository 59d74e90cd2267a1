"""Rewrites that may free a loop of its dependences. Each returns what is to stand in the loop's place."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from hicupy.analysis.accesses import Access, Fact
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.meetings import NEVER
from hicupy.analysis.origins import declared_in
from hicupy.analysis.reducible import updates_in
from hicupy.auto.judge import Ruling, header_of
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Loop,
    Stmt,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.rules.journal import Inapplicable
from hicupy.rules.loop_parts import like, trips_of, value_at
from hicupy.rules.mapping import copy_of, replaced

Assumptions = tuple[Expr, ...]

_MOST_STATEMENTS = 24  # each pair is compared


def statements_of(loop: Loop) -> Body:
    """Without the declarations that nothing uses any more."""
    used = symbols(loop.body)
    return tuple(s for s in opened(loop.body) if not isinstance(s, Declare) or s.value or s.symbol in used)


def entered(header: Counted) -> Expr:
    return fresh(build.binary(header.comparison, header.start, header.bound))


def separable(loop: Loop, facts: Dependences) -> tuple[Body, list[Body], Assumptions]:
    """Runs of statements that may each have a loop to themselves, and the declarations that all repeat."""
    header, scope, origins = header_of(loop, facts), Scope(facts, (loop,)), facts.origins
    shared, body = list[Stmt](), list[Stmt]()
    for statement in statements_of(loop):
        known = [header.index.symbol, *declared_in(shared)]
        is_named_value = (
            isinstance(statement, Declare)
            and statement.value
            and scope.is_fixed(statement.value, known)
            and declared_in(body).isdisjoint(symbols(statement.value))  # as in `p = &own`
            and statement.symbol not in facts.exposed
            and statement.symbol
            not in origins.effects(s for s in opened(loop.body) if s is not statement).writes
        )
        (shared if is_named_value else body).append(statement)
    jumps = Jump(loop.next) in find(loop.body, Jump)
    if jumps or len(body) > _MOST_STATEMENTS or not scope.is_fixed(header.start):
        return (), [statements_of(loop)], ()
    cuts, assumptions = set(range(1, len(body))), list[Expr]()
    for first in range(len(body)):
        for last in reversed(range(first + 1, len(body))):
            if cuts.isdisjoint(between := range(first + 1, last + 1)):
                break
            tests = _can_go_later(body[first], body[last], loop, header, facts)
            if NEVER in tests:
                cuts.difference_update(between)
            else:
                assumptions += tests
    edges = [0, *sorted(cuts), len(body)]
    return tuple(shared), [tuple(body[a:b]) for a, b in pairwise(edges)], tuple(assumptions)


def _can_go_later(first: Stmt, second: Stmt, loop: Loop, header: Counted, facts: Dependences) -> list[Expr]:
    """Tests under which no iteration of `first` needs an earlier one of `second` to be done."""
    origins, scope = facts.origins, Scope(facts, (loop,))
    one, other = origins.effects(first), origins.effects(second)
    shared = one.writes & (other.reads | other.writes) | other.writes & one.reads
    declared = declared_in([first]) & symbols(second).keys()
    if (one.impure and other.impure) or declared or shared - origins.memory:
        return [NEVER]
    # Some value of the index lies between the two iterations.
    index, cut = header.index, like(header.index.symbol)
    earlier, later = ("<", ">=") if (build.constant(header.step) or 0) > 0 else (">", "<=")

    def within(access: Access, op: str) -> Access:
        return replace(access, facts=(*access.facts, Fact(loop, build.binary(op, index, cut))))

    return [
        scope.apart(within(a, later), within(b, earlier), index.symbol)
        for a in Scope(facts, (first,)).accesses
        for b in Scope(facts, (second,)).accesses
        if a.writes or b.writes
    ]


def loop_over(loop: Loop, shared: Body, statements: Body) -> Loop:
    (copy,) = copy_of((replace(loop, body=shared + statements),))
    assert isinstance(copy, Loop)
    return copy


def interchanged(loop: Loop, facts: Dependences) -> Loop:
    """Right only if the result carries no dependence: then all that share an element keep their order."""
    match statements_of(loop):
        case (Loop() as inner,):
            outer, header, scope = header_of(loop, facts), header_of(inner, facts), Scope(facts, (loop,))
            ends = [header.start, header.bound, header.step]
            # They are now evaluated even if the outer loop is empty.
            harmless = facts.origins.effects(ends).reads.isdisjoint(facts.origins.memory) and all(
                node.op not in ("/", "%") or build.constant(node.right) for node in find(ends, Binary)
            )
            if harmless and all(map(scope.is_fixed, [*ends, outer.start])):
                moved = replace(loop, body=inner.body, next=inner.next)
                return replace(inner, body=(moved,), next=loop.next)
    raise Inapplicable("it is not directly around one loop with fixed bounds")


def by_columns(loop: Loop, facts: Dependences) -> tuple[Loop, Loop]:
    """Go through a triangle column by column: first the diagonal, then the loop that is also returned.

    `for i { for j < i: S; T }` becomes `for j { T; for i > j: S }`. With `j <= i`, `S` is the diagonal too.
    """
    inner, *rest = statements_of(loop) or (None,)
    if not isinstance(inner, Loop) or Jump(loop.next) in find(loop.body, Jump):
        raise Inapplicable("it does not start with a loop")
    rows, columns = header_of(loop, facts), header_of(inner, facts)
    row, column, span = rows.index, columns.index, loop.span
    beyond = (Poly.of(columns.bound) - Poly.of(row) + int(columns.comparison == "<=")).constant
    if (
        any(build.constant(header.step) != 1 or "<" not in header.comparison for header in (rows, columns))
        or beyond not in (0, 1)
        or (row.type, rows.start) != (column.type, columns.start)
        or not Scope(facts, (loop,)).is_fixed(rows.start)
    ):
        raise Inapplicable("it is not a triangle")
    diagonal = (*(Block(inner.body, inner.next, span=inner.span),) * beyond, *rest)
    start = Declare(row.symbol, build.add(fresh(column), 1), span=span)
    below = replace(loop, init=(start,), body=inner.body, next=inner.next)
    body = (*copy_of(with_values(diagonal, {row.symbol: column})), below)
    test = loop.condition and with_values(loop.condition, {row.symbol: column})
    return replace(inner, condition=test, body=body, next=loop.next), below


def keeps_order(turned: Loop, below: Loop, facts: Dependences) -> Assumptions:
    """For `by_columns`: no element needs one that is above it and to its right, which came first by rows."""
    scope, effects = Scope(facts, (turned,)), facts.origins.effects(turned)
    own = declared_in(walk(turned))
    if effects.impure or effects.writes - facts.origins.memory - own:
        raise Inapplicable("it has effects whose order matters")
    row, column = header_of(below, facts).index, header_of(turned, facts).index
    between_rows, between_columns = like(row.symbol), like(column.symbol)
    lower = Scope(facts, (below,)).accesses

    def beside(access: Access, across: str, down: str) -> Access:
        tests = (across, column, between_columns), (down, row if access in lower else column, between_rows)
        return replace(access, facts=(*access.facts, *(Fact(turned, build.binary(*test)) for test in tests)))

    tests = [
        scope.apart(beside(first, "<", ">"), beside(second, ">=", "<="), column.symbol)
        for first in lower
        for second in scope.accesses
        if (first.writes or second.writes) and not first.places <= own
    ]
    if NEVER in tests:
        raise Inapplicable("an element needs one that is above it and to its right")
    return tuple(tests)


def localised(loop: Loop, facts: Dependences) -> tuple[Body, Loop, Body, Assumptions]:
    """Keep each element that all iterations update in a variable, which a reduction can take."""
    header, scope = header_of(loop, facts), Scope(facts, (loop,))
    always = set() if contains(loop.body, Jump) else set(map(id, opened(loop.body)))
    before, after, assumptions = list[Stmt](), list[Stmt](), list[Expr]()
    variables: dict[int, Expr] = {}
    probes: list[Access] = []
    for statement, form in updates_in(loop, facts.kernel, facts.origins):
        write = next(iter(facts.accesses.get(id(form.location), ())), None)
        sure = id(statement) in always and not form.condition
        if (
            not (write and write.lvalue and sure and scope.is_fixed_place(write))
            or id(write.node) in variables
        ):
            continue
        same = [a for a in scope.accesses if (a.lvalue, a.node.type) == (write.lvalue, write.node.type)]
        others = [a for a in scope.accesses if a not in same] + probes
        tests = [scope.apart(scope.throughout(write), other) for other in others]
        if NEVER in tests or not isinstance(write.node.type, ty.Int | ty.Float):
            continue
        probes.append(scope.throughout(write))
        own = build.var(Symbol(write.name, write.node.type, span=write.node.span))
        value = build.choice(entered(header), fresh(write.lvalue), build.convert(build.const(0), own.type))
        before.append(Declare(own.symbol, value, span=loop.span))
        after += build.guarded(
            entered(header), (build.assign(fresh(write.lvalue), own, loop.span),), loop.span
        )
        variables |= {id(access.node): replace(own, span=access.node.span) for access in same}
        assumptions += tests
    if not variables or not scope.is_fixed(header.start) or not scope.is_fixed(header.bound):
        raise Inapplicable("it updates no single element")
    return tuple(before), replace(loop, body=replaced(loop.body, variables)), tuple(after), tuple(assumptions)


def without_first_stores(body: Body) -> Body:
    """After `localised`: with `y[i] = 0;` before the loop, the variable starts at 0, and the store waits."""
    for n in range(len(body) - 3):
        match body[n : n + 4]:
            case (
                Eval(Assign(_, element, first, "")),
                Declare(own, Choice(then=loaded)) as declared,
                Partition() as loop,
                If(_, (Eval(Assign(_, stored, Var(symbol=result), "")) as store,)),
            ) if element == loaded == stored and result is own and declared.span == loop.span:
                return (
                    *body[:n],
                    replace(declared, value=first),
                    loop,
                    store,
                    *without_first_stores(body[n + 4 :]),
                )
    return body


def last_iteration(loop: Loop, ruling: Ruling) -> tuple[Body, Counted, Stmt]:
    """What comes first, the header of the other iterations, and the last, which leaves what is used later."""
    header, span = ruling.header, loop.span
    name = header.index.symbol.name
    runs, last = (
        build.temporary(f"{name}_{role}", t) for role, t in (("runs", ty.INT), ("last", header.index.type))
    )
    final = value_at(header, build.sub(trips_of(header), 1))
    before = (
        Declare(runs, entered(header), span=span),
        Declare(last, build.choice(build.var(runs), final, fresh(header.start)), span=span),
    )
    rising = (build.constant(header.step) or 0) > 0
    others = replace(header, comparison="<" if rising else ">", bound=build.var(last))
    body = (Declare(header.index.symbol, build.var(last), span=span), Block(loop.body, loop.next, span=span))
    return before, others, If(build.var(runs), copy_of(body), span=span)
