"""A rough estimate of what a statement takes on the host, and as a kernel.

The unit is one node of an expression on the host, about a tenth of a nanosecond. Sizes that only the running
program knows are taken to be large, as far as the depth of the loops lets a program finish.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.origins import Origins
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Binary,
    Body,
    Call,
    Choice,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Loop,
    Member,
    Stmt,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import bodies_of, children, contains, substitute, walk

LAUNCH = 20_000
_SLOWER = 50  # one thread of the device, against the host
_MOST_THREADS = 20_000  # that run at once
_CALL = 100  # such as `exp`
_LENGTHS = (1e6, 1e6, 3e4, 2e3, 300)  # by how many loops of unknown length are nested
_RAGGED = 30  # iterations of a loop whose length depends on the data


class Cost(NamedTuple):
    """The device leaves the `serial` part of `host` to one thread, and takes `divided` for the rest."""

    host: float = 0
    launches: float = 0
    serial: float = 0
    divided: float = 0

    @property
    def gain(self) -> float:
        return self.host - self.launches * LAUNCH - self.serial * _SLOWER - self.divided

    @property
    def obstacle(self) -> str:
        if self.host <= 2 * LAUNCH:
            return "it is too small to pay for a launch"
        if self.launches * LAUNCH > max(self.serial * _SLOWER, self.divided):
            return "it would take many launches, each too small to pay"
        if self.serial * _SLOWER > self.divided:
            return "too much of its work is sequential"
        return "it has too few parallel iterations"


def cost_of(kernel: Kernel, expanded: Callable[[Expr], Expr]) -> Cost:
    """`expanded` gives what the host's variables are known to hold."""
    estimator = _Estimator(kernel, expanded)
    estimator.length = _LENGTHS[min(estimator.depth(kernel.body), len(_LENGTHS) - 1)]
    return estimator.outside(kernel.body)


def _within(statement: Stmt) -> Body:
    return statement.body if isinstance(statement, Loop) else sum(bodies_of(statement), ())


class _Estimator:
    def __init__(self, kernel: Kernel, expanded: Callable[[Expr], Expr]) -> None:
        self.origins, self.span, self.length = Origins(kernel), kernel.span, 0.0
        self.functions = {function.symbol: function for function in kernel.functions}
        self.known = {c.symbol: expanded(c.host) for c in kernel.captures if c.kind == "value"}
        self.values: dict[Symbol, float] = {}

    def depth(self, body: Body) -> int:
        def own(node: Stmt) -> bool:
            if not isinstance(node, Loop | Partition):
                return False
            header = as_counted(node, self.origins)
            ends = substitute((header.start, header.bound), self.known) if header else ()
            return not header or contains(ends, (Var, Index, Member))

        return max((own(s) + max(map(self.depth, bodies_of(s)), default=0) for s in body), default=0)

    def _value(self, expr: Expr) -> float:
        if not isinstance(expr.type, ty.Int):
            return self.length
        terms = Poly.of(substitute(expr, self.known)).terms.items()
        return sum(factor * math.prod(map(self._atom, monomial)) for monomial, factor in terms)

    def _atom(self, atom: Expr) -> float:
        match atom:
            case Var(symbol=symbol) if symbol in self.values:
                return self.values[symbol]
            case Binary(op="/", left=left, right=right) if (divisor := self._value(right)) > 0:
                return self._value(left) / divisor
            case Choice(_, Binary(op="<" | "<=" | ">" | ">=" as op, left=left, right=right), then, otherwise):
                return self._value(
                    then if (self._value(left) < self._value(right)) == ("<" in op) else otherwise
                )
        return self.length

    def _trips(self, loop: Loop | Partition, nested: bool) -> float:
        """Also gives the index its middle value."""
        header: Counted | None = as_counted(loop, self.origins)
        if not header or (nested and contains([header.start, header.bound], Index)):
            return _RAGGED
        start, bound = self._value(header.start), self._value(header.bound)
        self.values[header.index.symbol] = (start + bound) / 2
        distance = abs(bound - start) + ("=" in header.comparison and header.comparison != "!=")
        unknown = distance < 1 and Poly.of(header.bound) != Poly.of(header.start) and bound >= self.length
        return (self.length / 2 if unknown else distance) / abs(build.constant(header.step) or 1)

    def _own(self, statement: Stmt) -> float:
        """Of the expressions that a statement evaluates itself."""
        if isinstance(statement, Declare) and statement.value and isinstance(statement.symbol.type, ty.Int):
            self.values[statement.symbol] = self._value(statement.value)
        total = 0.0
        for node in walk(child for child in children(statement) if isinstance(child, Expr)):
            total += 1 + _CALL * isinstance(node, Intrinsic)
            if isinstance(node, Call) and (callee := self.functions.pop(node.callee, None)):
                total += self.inside(callee.body)[0]
                self.functions[node.callee] = callee
        return total

    def inside(self, body: Body, nested: bool = True) -> tuple[float, float]:
        """The work, and the most threads that share it."""
        work, threads = 0.0, 1.0
        for statement in body:
            trips = self._trips(statement, nested) if isinstance(statement, Loop | Partition) else 1
            own, (inner, width) = self._own(statement), self.inside(_within(statement))
            work += trips * (own + inner)
            threads = max(threads, width * (trips if isinstance(statement, Partition) else 1))
        return work, threads

    def outside(self, body: Body) -> Cost:
        parts, waiting = [Cost()], False
        for statement in body:
            if isinstance(statement, Partition):
                work, threads = self.inside((statement,), nested=False)
                parts.append(Cost(work, 1, 0, work * _SLOWER / min(threads, _MOST_THREADS)))
            elif contains(statement, Partition):
                trips = self._trips(statement, False) if isinstance(statement, Loop) else 1
                parts.append(Cost(*(trips * part for part in self.outside(_within(statement)))))
            else:
                # Each run of statements that writes memory is a launch of one thread.
                work, writes = (
                    self.inside((statement,), nested=False)[0],
                    self.origins.effects(statement).writes,
                )
                starts = (
                    not waiting and not writes.isdisjoint(self.origins.memory) and statement.span != self.span
                )
                parts.append(Cost(work, starts, work, 0))
                waiting |= starts
                continue
            waiting = False
        return Cost(*map(sum, zip(*parts, strict=True)))
