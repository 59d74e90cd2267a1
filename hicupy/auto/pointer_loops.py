"""Give an integer index to `for (p = a; p < end; p++)` and `while (p < end) *q++ = *p++;`."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.dependences import Dependences, Scope
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh, with_values
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import Assign, Binary, Body, Declare, Eval, Expr, Loop, Node, Step, Stmt, Symbol, Var
from hicupy.ir.offsets import offset_of
from hicupy.ir.paths import spell
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    find,
    map_bodies,
    map_each,
    outer_cases,
    rewrite_statements,
    symbols,
    targets_outside,
)
from hicupy.rules.inductions import increment
from hicupy.rules.loop_parts import commas, continues, is_plain, like


def with_integer_indices(kernel: Kernel) -> Kernel:
    if not any(map(_tested, find(kernel.body, Loop))):
        return kernel
    facts, counter = Dependences(kernel), _Counter(kernel)

    def visit(node: Stmt) -> Stmt | Body:
        if isinstance(node, Partition):
            return node
        loop = map_bodies(node, lambda body: map_each(body, visit))
        if not (isinstance(loop, Loop) and isinstance(node, Loop) and (count := counter.count(loop))):
            return loop
        return _by_index(loop, node, count, facts) or _by_count(loop, count, facts) or loop

    body = map_each(kernel.body, visit)
    used = symbols(body)
    distances = (capture for capture in counter.distances if capture.symbol in used)
    return replace(kernel, body=body, captures=(*kernel.captures, *distances))


def _tested(loop: Loop) -> tuple[Var, str, Expr] | None:
    match loop.condition:
        case Binary(_, "<" | "<=" | "!=" as op, Expr(ty.Pointer()) as left, Expr(ty.Pointer()) as bound):
            pointer = build.unwrap(left)
            if loop.test_first and isinstance(pointer, Var) and isinstance(pointer.type, ty.Pointer):
                return pointer, op, bound
    return None


class _Counter:
    """`distances` are between pointers that the kernel is given apart, so only the host can subtract them."""

    def __init__(self, kernel: Kernel) -> None:
        self.distances: list[Capture] = []
        self._captures = {capture.symbol: capture for capture in kernel.captures}
        probes: dict[object, list[Expr]] = {}

        def probed(node: Node) -> Node | Body:
            if not isinstance(node, Loop) or not (tested := _tested(node)):
                return node
            ends = (build.cast(fresh(end), ty.Pointer(ty.CHAR)) for end in tested[::2])
            probes[node.exit] = [build.index(end, 0) for end in ends]
            return (*node.init, *map(Eval, probes[node.exit]), replace(node, init=()))

        # The analysis of accesses knows what variables stand for, so it is shown a read at each end.
        found = Dependences(replace(kernel, body=rewrite_statements(kernel.body, probed))).accesses
        self._ends = {
            loop: [offset_of(a.lvalue) for probe in pair for a in found.get(id(probe), ()) if a.lvalue]
            for loop, pair in probes.items()
        }

    def count(self, loop: Loop) -> Expr | None:
        """The elements from the pointer to its bound, once the loop's `init` has run."""
        tested, ends = _tested(loop), self._ends.get(loop.exit, [])
        if not tested or len(ends) != 2 or outer_cases(loop) or not (size := _stride(tested[0].type)):
            return None
        (origin, first), (other, last) = ends
        terms = (Poly.of(last) - Poly.of(first)).terms
        if any(bytes % size for bytes in terms.values()):
            return None
        count = Poly({term: bytes // size for term, bytes in terms.items()}).expr(ty.LONG)
        if origin == other:
            return count
        distance = self._distance(origin, other, size)
        return distance and build.add(distance, count)

    def _distance(self, origin: Expr, other: Expr, size: int) -> Var | None:
        if not (isinstance(origin, Var) and isinstance(other, Var)):
            return None
        start, end = self._captures.get(origin.symbol), self._captures.get(other.symbol)
        if not (start and end and _stride(origin.type) == _stride(other.type) == size):
            return None
        text = f"((const char *){spell(end.host)} - (const char *){spell(start.host)}) / {size}"
        distance = build.var(Symbol(f"{end.symbol.name}_distance", ty.LONG, host_text=f"({text})"))
        self.distances.append(Capture(distance.symbol, "value", distance, end.span, findable=False))
        return distance


def _stride(type: ty.Type) -> int | None:
    return ty.size_of(type.target if isinstance(type, ty.Pointer) else ty.element_of(type))


def _counting(loop: Loop, count: Expr, index: Var, body: Body) -> Loop:
    assert isinstance(loop.condition, Binary)
    return replace(
        loop,
        init=(Declare(index.symbol, build.const(0, ty.LONG), span=loop.span),),
        condition=fresh(build.binary(loop.condition.op, index, count)),
        step=Step(ty.LONG, fresh(index), "++", False),
        body=body,
    )


def _by_index(loop: Loop, old: Loop, count: Expr, facts: Dependences) -> Loop | None:
    """If only the header moves the pointer, nothing need go before the loop, so a nest stays perfect."""
    match loop.init, loop.step, _tested(loop):
        case (
            (Declare(symbol, Expr() as start) | Eval(Assign(_, Var(symbol=symbol), start, "")),),
            Step(_, Var() as stepped, "++"),
            (Var() as pointer, _, Expr() as bound),
        ) if pointer.symbol is symbol is stepped.symbol:
            scope = Scope(facts, (old,))
        case _:
            return None
    if (
        not all(map(scope.is_fixed, (start, bound, count)))
        or symbol in facts.exposed | facts.origins.effects(old.body).writes
        or facts.flow.is_read(facts.flow.after(old), symbol)
        or targets_outside(loop)
    ):
        return None
    index, own = build.var(Symbol(symbol.name, ty.LONG)), like(symbol)
    here = Declare(own.symbol, fresh(build.binary("+", start, index)), span=loop.span)
    return _counting(loop, count, index, (here, *with_values(loop.body, {symbol: own})))


def _by_count(loop: Loop, count: Expr, facts: Dependences) -> Body | None:
    """The pointer keeps moving, as one of the loop's inductions."""
    tested = _tested(loop)
    assert tested
    pointer, _, bound = tested
    steps = tuple(Eval(step, span=loop.span) for step in commas(loop.step)) if loop.step else ()
    body = (*opened(loop.body), *steps)
    if (
        continues(loop)
        or targets_outside(loop)
        or not is_plain(pointer.symbol, facts)
        or build.constant(increment(pointer.symbol, body, facts)) != 1
        or not Scope(facts, body).is_fixed(bound)
    ):
        return None
    counted, count = build.bind(f"{pointer.symbol.name}_count", fresh(count), loop.span)
    index = build.var(Symbol(pointer.symbol.name, ty.LONG))
    return (*loop.init, *counted, _counting(loop, count, index, body))
