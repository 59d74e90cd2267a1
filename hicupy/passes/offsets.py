"""Hide large constant offsets in `int` arithmetic from nvcc.

It moves the constant of `a[row * n + (t - 2000000000)]` or `a[(id - 1000000) * 4000 + k]` into the
address, and then widens a remainder that has overflowed.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Expr,
    Intrinsic,
    Node,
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
    if not any(map(offsets.is_large, offsets.arithmetic)):
        return kernel

    def visit(node: Node) -> Node:
        made = map_children(node, visit)
        if not offsets.is_large(node):
            return made
        assert isinstance(made, Expr)
        return replace(made, value=_hidden(made.value)) if isinstance(made, Assign) else _hidden(made)

    return kernel.map_bodies(lambda body: map_each(body, visit))


def _hidden(value: Expr) -> Expr:
    return Intrinsic(ty.INT, "hicupy::opaque", (build.cast(value, ty.INT),), span=value.span)


class _Offsets:
    """An expression's offset is its value if all that nvcc cannot know is zero."""

    def __init__(self, kernel: Kernel) -> None:
        self.arithmetic: list[Node] = []
        self._values: defaultdict[Symbol, list[Expr]] = defaultdict(list)  # a function's are its results
        self._of_symbol: dict[Symbol, _Range] = {}
        self._of_node: dict[int, _Range] = {}
        functions = {function.symbol: function for function in kernel.functions}
        for symbol, function in functions.items():
            self._values[symbol] += (each.value for each in find(function.body, Return) if each.value)
        for node in kernel.nodes():
            match node:
                case Declare(symbol, Expr() as value):
                    self._values[symbol].append(value)
                case Assign(_, Var(symbol=symbol)):
                    self._values[symbol].append(node)
                case Call(_, callee, arguments) if callee in functions:
                    for parameter, argument in zip(functions[callee].parameters, arguments, strict=False):
                        self._values[parameter].append(argument)
            if _is_arithmetic(node):
                self.arithmetic.append(node)

    def is_large(self, node: Node) -> bool:
        if not (isinstance(node, Expr) and _is_arithmetic(node)):
            return False
        low, high = self._unhidden(node)
        return low <= -_LARGE or high > ty.INT.max - _LARGE

    def _offset(self, expr: Expr) -> _Range:
        return _NONE if not isinstance(expr.type, ty.Int) or self.is_large(expr) else self._unhidden(expr)

    def _unhidden(self, expr: Expr) -> _Range:
        if id(expr) not in self._of_node:
            self._of_node[id(expr)] = self._worked_out(expr)
        return self._of_node[id(expr)]

    def _worked_out(self, expr: Expr) -> _Range:
        match expr:
            case Const(value=int(value)):
                return (signed := (value + 2**31) % 2**32 - 2**31), signed
            case Var(symbol=symbol) | Call(callee=symbol):
                if symbol not in self._of_symbol:
                    self._of_symbol[symbol] = _NONE  # for values that depend on it
                    self._of_symbol[symbol] = _spanning(_NONE, *map(self._offset, self._values[symbol]))
                return self._of_symbol[symbol]
            case Binary(_, op, left, right) | Assign(_, left, right, op) if op in _OPERATORS:
                ends = [_OPERATORS[op](x, y) for x in self._offset(left) for y in self._offset(right)]
                return max(min(ends), -(2**32)), min(max(ends), 2**32)
            case Unary(_, "-" | "~", operand):
                low, high = self._offset(operand)
                return -high, -low
            case Choice(_, _, then, otherwise):
                return _spanning(self._offset(then), self._offset(otherwise))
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


def _spanning(*ranges: _Range) -> _Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)
