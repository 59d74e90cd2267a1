"""Find where a loop's body splits its index into coordinates, with `/` and `%`.

Each such value is a *part* of the index, `index % high / low`. The divisors `low` and `high` are *cuts*.
Two cuts are taken for one if their polynomials agree, and the launcher checks that their values do.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hicupy.analysis.origins import exposed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.nodes import Assign, Binary, Body, Cast, Const, Declare, Eval, Expr, Node, Stmt, Symbol, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import map_bodies, map_children, rewrite, walk
from hicupy.rules.mapping import are_small
from hicupy.rules.nest import Nest, product


@dataclass(frozen=True)
class Cut:
    terms: frozenset[tuple[tuple[Expr, ...], int]]
    value: Expr = field(compare=False)  # for the launcher


ONE = Cut(frozenset(Poly.of(1).terms.items()), build.const(1, ty.ULONG))


class Part(NamedTuple):
    low: Cut
    high: Cut | None  # none for a quotient


Known = dict[Symbol, Part]


def with_plain_divisions(body: Body) -> Body:
    """`rest /= n` becomes `rest = rest / n`, and so on, which the analysis of addresses can follow."""

    def expand(node: Node) -> Node:
        match node:
            case Eval(
                Assign(ty.Int(), Var() as target, Expr(ty.Int()) as value, "/" | "%" | "-" | ">>" as op)
            ):
                return build.assign(target, build.binary(op, fresh(target), value), node.span)
        return node

    return rewrite(body, expand)


def _as_division(node: Node) -> tuple[str, Expr, Expr] | None:
    match node:
        case Binary(ty.Int(), "/" | "%" as op, left, right):
            return op, left, right
        case Binary(ty.Int(), ">>", left, Const(value=bits)) if 0 < bits < 31:
            return "/", left, build.const(1 << bits)
        case Binary(ty.Int(), "&", left, Const(value=mask)) if mask > 0 and not mask & (mask + 1):
            return "%", left, build.const(mask + 1)
    return None


class Coordinates:
    """In `body`, the `variables` stand for parts of the index. That is right if the `conditions` hold."""

    def __init__(self, nest: Nest, index: Var, end: Expr) -> None:
        """The index stays from 0 to below `end`."""
        self._nest, self._index, self._end = nest, index, end
        self._exposed = exposed_in(nest.stage) | nest.origins.memory
        # Other divisions have no bearing on how memory is walked.
        found = (_as_division(node) for access in nest.accesses for node in walk(access.lvalue))
        self._divisors = {nest.invariants.value(division[2]) for division in found if division}
        self.cuts = {ONE: ONE}
        self.ratios: dict[tuple[Cut, Cut], Expr] = {}  # as the program spells them
        self.order: set[tuple[Cut, Cut | None]] = set()  # the first of each must divide the second
        self.conditions: dict[Expr, None] = {}
        self.variables: dict[tuple[Part, ty.Type], Symbol] = {}
        self.names: dict[Part, str] = {}
        whole = {} if index.symbol in self._exposed else {index.symbol: Part(ONE, None)}
        self.body = self._sequence(nest.body, whole)

    def _sequence(self, body: Body, known: Known) -> Body:
        known, made = dict(known), list[Stmt]()
        for statement in body:
            match statement:
                case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")) if (
                    symbol not in self._exposed and not symbol.volatile and (part := self._part(value, known))
                ):
                    new = self._variable(part, value.type)
                    made.append(
                        replace(statement, value=new)
                        if isinstance(statement, Declare)
                        else build.assign(build.var(symbol), new, statement.span)
                    )
                    known[symbol], self.names[part] = part, self.names.get(part, symbol.name)
                case _:
                    for symbol in self._nest.origins.effects(statement).writes:
                        known.pop(symbol, None)
                    made.append(self._inside(statement, known))
        return tuple(made)

    def _inside(self, statement: Stmt, known: Known) -> Stmt:
        def visit(node: Node) -> Node:
            if isinstance(node, Expr) and (part := self._part(node, known)):
                return replace(self._variable(part, node.type), span=node.span)
            return self._inside(node, known) if isinstance(node, Stmt) else map_children(node, visit)

        headed = map_children(statement, lambda node: node if isinstance(node, Stmt) else visit(node))
        return map_bodies(headed, lambda body: self._sequence(body, known))

    def _variable(self, part: Part, type: ty.Type) -> Var:
        return build.var(self.variables.setdefault((part, type), build.temporary("part", type)))

    def _part(self, value: Node, known: Known) -> Part | None:
        match value:
            case Var(symbol=symbol):
                return known.get(symbol)
            case Cast(ty.Int() as type, operand) if type.size >= 4 and (part := self._part(operand, known)):
                return self._fitted(part, type)
            case Binary(ty.Int(), "-", left, right) if whole := self._part(left, known):
                return self._remainder(whole, right, known)
        if (division := _as_division(value)) and (part := self._part(division[1], known)):
            divisor = self._nest.invariants.value(division[2])
            if divisor and divisor in self._divisors and _is_new(part, divisor):
                cut = self._cut(part.low, [divisor])
                self.order.add((cut, part.high))
                return Part(cut, part.high) if division[0] == "/" else Part(part.low, cut)
        return None

    def _remainder(self, whole: Part, taken: Expr, known: Known) -> Part | None:
        """As in `i - i / n * n`."""
        factors = [(factor, self._part(factor, known)) for factor in _factors(taken)]
        quotients = [part for _, part in factors if part]
        sizes = [size for e, part in factors if not part and (size := self._nest.invariants.value(e))]
        if len(quotients) != 1 or not 0 < len(sizes) == len(factors) - 1 or quotients[0].high != whole.high:
            return None
        if _terms(whole.low, sizes) != quotients[0].low.terms or quotients[0].low == whole.low:
            return None
        for node in walk(taken):  # the product is at most `whole`
            if isinstance(node, Binary | Cast) and isinstance(node.type, ty.Int):
                self._fitted(whole, node.type)
        return Part(whole.low, self._cut(whole.low, sizes))

    def _fitted(self, part: Part, type: ty.Int) -> Part:
        assert isinstance(self._index.type, ty.Int)
        if type.max < self._index.type.max:
            values = build.div(part.high.value if part.high else self._end, build.maximum(part.low.value, 1))
            self.conditions[build.binary("<", values, build.const(type.max, ty.ULONG))] = None
        return part

    def _cut(self, low: Cut, sizes: list[Expr]) -> Cut:
        new = Cut(_terms(low, sizes), product([low.value, *(build.cast(size, ty.ULONG) for size in sizes)]))
        cut = self.cuts.setdefault(new, new)
        self.order.add((low, cut))
        self.conditions[are_small(sizes)] = None
        if cut.value != new.value:
            self.conditions[build.binary("==", cut.value, new.value)] = None
        if len(sizes) == 1:
            self.ratios.setdefault((low, cut), sizes[0])
        return cut


def _terms(low: Cut, sizes: list[Expr]) -> frozenset[tuple[tuple[Expr, ...], int]]:
    total = Poly(dict(low.terms))
    for size in sizes:
        total *= Poly.of(size)
    return total.key


def _is_new(part: Part, divisor: Expr) -> bool:
    return Cut(_terms(part.low, [divisor]), divisor) not in part


def _factors(value: Expr) -> list[Expr]:
    match build.uncast(value):
        case Binary(ty.Int(), "*", left, right):
            return _factors(left) + _factors(right)
    return [value]
