"""Hide large constant offsets in `int` arithmetic from nvcc.

It moves the constant of `a[row * n + (t - 2000000000)]` or `a[(id - 1000000) * 4000 + k]` into the
address, and then widens a remainder that has overflowed.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace

from hicupy.analysis.origins import Origins, Places
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Aggregate,
    Assign,
    Binary,
    Call,
    Cast,
    Choice,
    CompoundLiteral,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Member,
    Node,
    Real,
    Return,
    StmtExpr,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.traverse import find, map_children, map_each
from hicupy.passes.context import Context

# With a smaller offset, the remainder overflows only in a subscript that comes this close to INT_MAX.
_LARGE = 1 << 24
_MOST_ROUNDS = 4  # through all the stores
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": lambda x, n: x << n % 32,
}

_Range = tuple[int, int]
_NONE = (0, 0)


def hide_offsets(kernel: Kernel, context: Context) -> Kernel:
    offsets = _Offsets(kernel)
    if not any(map(offsets.is_large, kernel.nodes())):
        return kernel

    def visit(node: Node) -> Node:
        made = map_children(node, visit)
        if not offsets.is_large(node):
            return made
        assert isinstance(made, Expr)
        return replace(made, value=_hidden(made.value)) if isinstance(made, Assign) else _hidden(made)

    return kernel.map_bodies(lambda body: map_each(body, visit))


def _hidden(value: Expr) -> Expr:
    hidden = Intrinsic(ty.INT, "hicupy::opaque", (build.cast(value, ty.INT),), span=value.span)
    return build.cast(hidden, value.type)


class _Offsets:
    """An expression's offset is its value if all that nvcc cannot know is zero.

    A variable's spans those of all that is stored in any part of it, and a function's those of its results.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._origins = Origins(kernel)
        self._of_symbol: dict[Symbol, _Range] = {}
        self._of_node: dict[int, _Range] = {}
        stores = list(self._stores(kernel))
        for _ in range(_MOST_ROUNDS):
            before = dict(self._of_symbol)
            for symbol, value in stores:
                if (offset := self._offset(value)) != _NONE:
                    self._of_symbol[symbol] = _spanning(self._of_symbol.get(symbol, _NONE), offset)
                self._of_node.clear()
            # A counter's offset grows for ever, but too slowly to matter.
            if all(_width(now) <= 3 * _width(before.get(s, _NONE)) for s, now in self._of_symbol.items()):
                break

    def _stores(self, kernel: Kernel) -> Iterator[tuple[Symbol, Expr]]:
        functions = {function.symbol: function for function in kernel.functions}
        for node in kernel.nodes():
            match node:
                case Declare(symbol, Expr() as value):
                    yield symbol, value
                case Assign(target=target):
                    yield from ((place, node) for place in self._places(target))
                case Call(_, callee, arguments) if callee in functions:
                    yield from zip(functions[callee].parameters, arguments, strict=False)
        for symbol, function in functions.items():
            yield from ((symbol, each.value) for each in find(function.body, Return) if each.value)

    def _places(self, lvalue: Expr) -> Places:
        return self._origins.places(lvalue) - self._origins.global_memory

    def is_large(self, node: Node) -> bool:
        if not (isinstance(node, (Binary, Assign, Cast)) and _is_arithmetic(node)):
            return False
        low, high = self._unhidden(node)
        return low <= -_LARGE or high > ty.INT.max - _LARGE

    def _offset(self, expr: Expr) -> _Range:
        return _NONE if isinstance(expr.type, ty.Pointer) or self.is_large(expr) else self._unhidden(expr)

    def _unhidden(self, expr: Expr) -> _Range:
        if id(expr) not in self._of_node:
            self._of_node[id(expr)] = self._worked_out(expr)
        return self._of_node[id(expr)]

    def _worked_out(self, expr: Expr) -> _Range:
        match expr:
            case Const(value=value):
                return (signed := ty.INT.wrap(value)), signed
            case Real():
                return (whole := int(min(expr.decimal or 0, ty.INT.max))), whole
            case Var(symbol=symbol) | Call(callee=symbol):
                return self._of_symbol.get(symbol, _NONE)
            case Binary(ty.Int(), op, left, right) | Assign(ty.Int(), left, right, op) if op in _OPERATORS:
                ends = [_OPERATORS[op](x, y) for x in self._offset(left) for y in self._offset(right)]
                return max(min(ends), -(2**32)), min(max(ends), 2**32)
            case Unary(_, "-" | "~", operand):
                low, high = self._offset(operand)
                return -high, -low
            case Choice(_, _, then, otherwise):
                return _spanning(self._offset(then), self._offset(otherwise))
            case Aggregate(values=values):
                return _spanning(_NONE, *map(self._offset, values))
            case Index() | Member() if places := self._places(expr):
                return _spanning(*(self._of_symbol.get(place, _NONE) for place in places))
            case Binary(ty.Int(), "/" | ">>", inner) | Member(base=inner) | CompoundLiteral(value=inner):
                return self._offset(inner)
            case Cast(_, inner) | Assign(_, _, inner, "") | StmtExpr(_, _, Expr() as inner):
                return self._offset(inner)
        return _NONE


def _is_arithmetic(node: Node) -> bool:
    match node:
        case Binary(ty.INT, op) | Assign(ty.INT, _, Expr(ty.INT | ty.UINT), op):
            return op in _OPERATORS
        case Cast(ty.INT, Binary() | Var() as operand):
            return operand.type != ty.INT
    return False


def _width(offset: _Range) -> int:
    return offset[1] - offset[0]


def _spanning(*ranges: _Range) -> _Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)
