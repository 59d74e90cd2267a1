"""What it takes to run a loop's iterations in parallel, or why they cannot be."""

from __future__ import annotations

from dataclasses import field

from hicupy.analysis.accesses import Access, as_counted
from hicupy.analysis.dependences import Dependences, Scope
from hicupy.analysis.flow import Flow
from hicupy.analysis.origins import declared_in
from hicupy.analysis.reducible import reduces, updates_in
from hicupy.auto.outline import LARGEST_SCRATCH
from hicupy.auto.wording import reason_for
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Expr, Index, Jump, Loop, Symbol, Var
from hicupy.ir.traverse import find, symbols, targets_in, walk
from hicupy.rules.journal import Inapplicable


@frozen
class Ruling:
    """The iterations are independent if the `assumptions` hold, and each has its own `scratch` variables.

    Of those, what the last iteration leaves in the `lasting` ones is used later.
    """

    header: Counted
    assumptions: tuple[Expr, ...] = ()
    reduced: dict[Symbol, str] = field(default_factory=dict)  # variables and arrays, with their operators
    scratch: tuple[Symbol, ...] = ()
    lasting: tuple[Symbol, ...] = ()


def header_of(loop: Loop, facts: Dependences) -> Counted:
    header = as_counted(loop, facts.origins)
    if not header:
        leaving = [
            jump for jump in find(loop.body, Jump) if jump.target not in targets_in(loop) - {loop.exit}
        ]
        raise Inapplicable(
            f"line {leaving[0].span.line} may end it early"
            if leaving
            else "its iterations cannot be counted before it starts"
        )
    index = header.index
    if not header.declares:
        raise Inapplicable(f"a pointer or a function may use its index '{index.symbol.name}'")
    if index.type != ty.promote(index.type) and (
        header.comparison == "!=" or abs(build.constant(header.step) or 0) != 1
    ):
        raise Inapplicable(f"its index '{index.symbol.name}' may wrap around")
    return header


def rule_on(loop: Loop, facts: Dependences, reduce_arrays: bool = False) -> Ruling:
    """Raises `Inapplicable`. With `reduce_arrays`, elements that are only updated may be shared."""
    header, origins = header_of(loop, facts), facts.origins
    own, flow = declared_in(walk(loop)), Flow(loop.body)
    reduced: dict[Symbol, str] = {}
    scratch, lasting, ignored = list[Symbol](), list[Symbol](), set[Symbol]()
    written = origins.effects(loop.body).writes - own
    for symbol in symbols(loop.body):
        place = origins.place_of(symbol)
        if place not in written:
            continue
        if place in origins.memory or isinstance(symbol.type, ty.Array):
            lasts = _is_used_elsewhere(symbol, loop, facts)
            if _is_scratch(symbol, loop, facts) and (not lasts or _ends_alike(symbol, loop, facts)):
                scratch.append(symbol)
                lasting += [symbol] * lasts
            elif reduce_arrays and (op := _reduces_array(symbol, loop, facts)):
                reduced[symbol] = op
            else:
                continue
        elif symbol in facts.exposed:
            continue
        elif not flow.is_read(flow.entry, symbol) and flow.always_sets(symbol):
            scratch.append(symbol)
            lasting.append(symbol)
        elif ty.is_arithmetic(symbol.type) and (op := reduces(symbol, loop, facts.kernel, origins)):
            reduced[symbol] = op
        else:
            continue
        ignored.add(place)
    verdict = facts.carried(loop, frozenset(ignored))
    if verdict.conflict:
        raise Inapplicable(reason_for(verdict.conflict, header.index.symbol))
    for symbol in (*verdict.privates, *(reducible.symbol for reducible in verdict.reductions)):
        raise Inapplicable(f"all its iterations write '{symbol.name}'")
    return Ruling(header, verdict.assumptions, reduced, tuple(scratch), tuple(lasting))


def nan_takers(loop: Loop, ruling: Ruling, facts: Dependences) -> list[Span]:
    """The updates that a NaN starts afresh in C, which no reduction does."""
    places = {facts.origins.place_of(symbol) for symbol, op in ruling.reduced.items() if op in ("min", "max")}
    return [
        statement.span
        for statement, form in (updates_in(loop, facts.kernel, facts.origins) if places else ())
        if facts.origins.places(form.location) <= places and any(term.takes_nan for term in form.terms)
    ]


def _accesses(place: Symbol, scope: Scope, facts: Dependences) -> list[Access]:
    """In the order in which an iteration makes them: `a[k] = a[k] + 1` reads first."""
    inside = set(map(id, scope.accesses))
    made = (access for found in facts.accesses.values() for access in found)
    return [access for access in made if id(access) in inside and place in access.places]


def _reduces_array(symbol: Symbol, loop: Loop, facts: Dependences) -> str | None:
    """For an array that iterations do share, which one section can describe."""
    place, type = facts.origins.place_of(symbol), symbol.type
    element = type.target if isinstance(type, ty.Pointer) else ty.element_of(type)
    scope, index = Scope(facts, (loop,)), header_of(loop, facts).index.symbol
    accesses = _accesses(place, scope, facts)
    if (
        not isinstance(type, ty.Pointer | ty.Array)
        or (isinstance(type, ty.Array) and not ty.size_of(type.element))
        or (isinstance(type, ty.Pointer) and place is symbol)
        or not all(isinstance(a.node, Index) and a.node.type == element for a in accesses)
        or all(build.constant(scope.apart(a, b, index)) == 1 for a in accesses if a.writes for b in accesses)
    ):
        return None
    op = reduces(place, loop, facts.kernel, facts.origins)
    return None if op in ("&&", "||") else op


def _is_scratch(array: Symbol, loop: Loop, facts: Dependences) -> bool:
    """Whether all iterations use the same elements, and each first writes those that it reads."""
    origins, scope, own = facts.origins, Scope(facts, (loop,)), declared_in(walk(loop))
    if not isinstance(array.type, ty.Array) or not 0 < (ty.size_of(array.type) or 0) <= LARGEST_SCRATCH:
        return False
    pointers = (s for s in symbols(loop) if s not in own and s is not array and ty.holds_pointers(s.type))
    named = array in facts.kernel.in_callees()
    if named or any(array in origins.pointees(build.var(pointer)) for pointer in pointers):
        return False
    accesses, index, written = (
        _accesses(array, scope, facts),
        header_of(loop, facts).index.symbol,
        list[Access](),
    )
    if not any(a.reads for a in accesses) or any(a.writes and a.depends_on(index) for a in accesses):
        return False
    for access in accesses:
        if access.reads and not any(scope.covers(write, access) for write in written):
            return False
        if access.writes and access.places == {array} and not access.conditional:
            written.append(access)
    return True


def _is_used_elsewhere(array: Symbol, loop: Loop, facts: Dependences) -> bool:
    inside = set(map(id, walk(loop)))
    return array in facts.origins.memory - facts.kernel.privates or any(
        use.symbol is array and id(use) not in inside for use in find(facts.kernel.body, Var)
    )


def _ends_alike(array: Symbol, loop: Loop, facts: Dependences) -> bool:
    """Whether the last iteration writes every element that any other does."""
    scope = Scope(facts, (loop,))
    for write in (access for access in _accesses(array, scope, facts) if access.writes):
        inner = write.loops[[id(other) for other in write.loops].index(id(loop)) + 1 :]
        headers = [as_counted(other, facts.origins) for other in inner]
        indices = [header.index.symbol for header in headers if header]
        ends = [end for header in headers if header for end in (header.start, header.bound, header.step)]
        if write.conditional or None in headers or not scope.is_fixed_place(write, indices):
            return False
        if not all(scope.is_fixed(end, indices) for end in ends):
            return False
    return True
