"""What a kernel's integer and pointer variables stand for at each statement."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field, replace

from hicupy.analysis.origins import Origins, Places, addressed_in
from hicupy.analysis.ranges import Limits
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import bounding, stepping
from hicupy.ir.directives import Barrier, Partition, SharedAlloc
from hicupy.ir.fold import fold
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Body,
    Case,
    Declare,
    Eval,
    Expr,
    Label,
    Launched,
    Loop,
    Node,
    Stmt,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import bodies_of, children, contains, find, node_count, substitute, walk

_LARGEST = 64


@frozen
class Values:
    """Each entry carries the places that it depends on, and ends when one of those is written."""

    known: dict[Symbol, tuple[Expr, Places]] = field(default_factory=dict)
    limits: dict[Expr, tuple[Limits, Places]] = field(default_factory=dict)
    # The indices of the enclosing over_thread loops, and what is computed from them.
    varying: Places = frozenset()

    def expand(self, expr: Expr) -> Expr:
        return fold(substitute(expr, {symbol: value for symbol, (value, _) in self.known.items()}))

    @property
    def facts(self) -> dict[Expr, Limits]:
        return {atom: limits for atom, (limits, _) in self.limits.items()}

    def without(self, written: Places) -> Values:
        if not written:
            return self
        known = {symbol: entry for symbol, entry in self.known.items() if written.isdisjoint(entry[1])}
        limits = {atom: entry for atom, entry in self.limits.items() if written.isdisjoint(entry[1])}
        return Values(known, limits, self.varying)


class Trace:
    def __init__(self, kernel: Kernel, origins: Origins) -> None:
        self._origins = origins
        self._before: dict[int, Values] = {}
        self._first_test: dict[int, Values] = {}
        self._addressed = addressed_in(walk(kernel.body))
        # What is read from a tile cannot be read again from the array, or the other way round.
        sections = (node.section.variable.expr for node in find(kernel.body, SharedAlloc))
        self._tiled = frozenset().union(*map(origins.viewed, sections))
        self._sequence(kernel.body, Values())

    def before(self, statement: Stmt) -> Values:
        return self._before[id(statement)]

    def first_test(self, loop: Loop) -> Values:
        return self._first_test[id(loop)]

    def _written(self, tree: Node | Iterable[Node]) -> Places:
        effects = self._origins.effects(tree)
        # After a barrier, what other threads stored can be seen.
        return effects.writes | self._origins.memory if effects.impure else effects.writes

    def _sequence(self, body: Body, values: Values) -> Values:
        for statement in body:
            self._before[id(statement)] = values
            values = self._statement(statement, values)
        return values

    def _statement(self, node: Stmt, values: Values) -> Values:
        match node:
            case Declare(symbol) if symbol.storage == "static":
                return values
            case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")):
                return self._define(symbol, value, node, values)
            case Eval(Assign(ty.Int() as type, Var(symbol=symbol) as target, value, "+" | "-" | "*" as op)):
                return self._define(
                    symbol, build.convert(build.binary(op, target, value), type), node, values
                )
            case Label() | Case():
                return Values(varying=values.varying)
            case Barrier():
                return values.without(self._origins.memory)
            case Loop():
                values = self._first_test[id(node)] = self._sequence(node.init, values)
                self._sequence(node.body, self._in_loop(node, values))
            case Partition():
                self._sequence(node.body, self._in_partition(node, values))
            case _:
                inside = self._after([child for child in children(node) if isinstance(child, Expr)], values)
                for body in bodies_of(node):
                    self._sequence(body, inside)
        return self._after([node], values)

    def _after(self, nodes: Sequence[Node], values: Values) -> Values:
        effects = self._origins.effects(nodes)
        tainted = effects.writes - self._origins.memory if effects.reads & values.varying else frozenset()
        left = values.without(self._written(nodes))
        return Values(left.known, left.limits, values.varying | tainted)

    def _define(self, symbol: Symbol, value: Expr, node: Stmt, values: Values) -> Values:
        value = values.expand(value.value if isinstance(value, Launched) else value)
        effects, after = self._origins.effects(value), self._after([node], values)
        if symbol not in self._origins.memory and effects.reads.isdisjoint(values.varying):
            after = replace(after, varying=after.varying - {symbol})
        simple = (
            not effects.writes and not effects.impure and symbol not in effects.reads | self._origins.memory
        )
        simple = simple and self._tiled.isdisjoint({symbol, *effects.reads})
        simple = simple and symbol not in self._addressed and not contains(value, StmtExpr)
        if simple and isinstance(symbol.type, ty.Int | ty.Pointer) and node_count(value) <= _LARGEST:
            return replace(after, known=after.known | {symbol: (value, effects.reads | {symbol})})
        return after

    def _in_loop(self, loop: Loop, entry: Values) -> Values:
        repeated = [part for part in (loop.condition, loop.step, *loop.body) if part]
        # Only what the header computes is tainted here; the body is followed statement by statement.
        inside = self._after(repeated[: len(repeated) - len(loop.body)], entry).without(self._written(loop))
        try:
            index, step = stepping(loop)
        except Refusal:
            return inside
        if not loop.test_first or index.symbol in self._written(loop.body) or not build.constant(step):
            return inside
        tests = []
        for condition in _conjuncts(loop.condition):
            try:
                tests.append(bounding(condition, index, loop))
            except Refusal:
                continue
        return self._limited(inside, index, entry.expand(index), step, tests, loop)

    def _in_partition(self, loop: Partition, entry: Values) -> Values:
        assert isinstance(loop.index, Var)
        inside, index = entry.without(self._written(loop)), {loop.index.symbol}
        inside = replace(
            inside, varying=inside.varying | index if loop.over_thread else inside.varying - index
        )
        tests = [(loop.comparison, loop.bound)]
        return self._limited(inside, loop.index, entry.expand(loop.start), loop.step, tests, loop)

    def _limited(
        self, inside: Values, index: Var, start: Expr, step: Expr, tests: list[tuple[str, Expr]], loop: Stmt
    ) -> Values:
        written, amount = self._written(loop), build.constant(step) or 0
        ends = [(">=" if amount > 0 else "<=", start)] if amount else []
        ends += [
            (comparison, inside.expand(bound))
            for comparison, bound in tests
            if isinstance(bound.type, ty.Int)
        ]
        lows, highs, places = [], [], frozenset([index.symbol])
        for comparison, bound in ends:
            reads = self._origins.effects(bound).reads
            if comparison != "!=" and reads.isdisjoint(written):
                margin = 0 if comparison.endswith("=") else 1
                highs += [Poly.of(bound) - margin] if comparison[0] == "<" else []
                lows += [Poly.of(bound) + margin] if comparison[0] == ">" else []
                places |= reads
        return replace(inside, limits=inside.limits | {index: ((lows, highs), places)})


def _conjuncts(condition: Expr | None) -> list[Expr]:
    if isinstance(condition, Binary) and condition.op == "&&":
        return _conjuncts(condition.left) + _conjuncts(condition.right)
    return [condition] if condition else []
