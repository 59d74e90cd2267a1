"""What a launcher can compute for itself: integers, and pointers into device copies."""

from __future__ import annotations

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Capture
from hicupy.ir.launcher import Given, argument, copy_number
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Block,
    Body,
    Cast,
    Choice,
    Const,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Node,
    Step,
    Stmt,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.traverse import contains, walk

BYTES = ty.Pointer(ty.CHAR)


class OnHost:
    """`variables` maps each of the region's variables that the launcher keeps to its own."""

    def __init__(self, captures: tuple[Capture, ...], kept: list[Symbol]) -> None:
        self.captures = {capture.symbol: (number, capture) for number, capture in enumerate(captures)}
        self.variables: dict[Symbol, Given] = {}
        for symbol in kept:
            self.keep(symbol)

    def keep(self, symbol: Symbol) -> None:
        if isinstance(symbol.type, ty.Int):
            self.variables[symbol] = Given(build.var(symbol), build.const(0))
        else:
            own = Symbol(symbol.name, BYTES), Symbol(f"{symbol.name}_copy", ty.LONG)
            self.variables[symbol] = Given(*map(build.var, own))

    def computes(self, expr: Expr) -> bool:
        return all(map(self._is_integer, walk(expr)))

    def is_harmless(self, expr: Expr) -> bool:
        """Whether it may be computed earlier than the program would."""
        divides = any(
            isinstance(n, Binary) and n.op in ("/", "%") and (build.constant(n.right) or 0) <= 0
            for n in walk(expr)
        )
        return self.computes(expr) and not divides and not contains(expr, (Assign, Step))

    def _is_integer(self, node: Node) -> bool:
        if not isinstance(node, Expr) or not isinstance(node.type, ty.Int):
            return False
        match node:
            case Var(symbol=symbol):
                return symbol in self.variables or self._kind(symbol) == "value"
            case Intrinsic(name=name):
                return name.startswith("hicupy_")
        return isinstance(node, Const | Unary | Binary | Choice | Cast | Assign | Step)

    def _kind(self, symbol: Symbol) -> str:
        return self.captures[symbol][1].kind if symbol in self.captures else ""

    def statement(self, node: Stmt) -> Body | None:
        match node:
            case Eval(expr) if self.computes(expr):
                return (node,)
            case Eval(Assign(ty.Pointer(), Var(symbol=symbol) as target, value, op)) if (
                symbol in self.variables
            ):
                own, new = (
                    self.variables[symbol],
                    self._pointer(build.binary(op, target, value) if op else value),
                )
                if new:
                    pairs = ((own.value, new.value), (own.copy, new.copy))
                    return tuple(build.assign(*pair, node.span) for pair in pairs)
            case Eval(Step(ty.Pointer() as type, target, op)):
                return self.statement(Eval(Assign(type, target, build.const(1), op[0]), span=node.span))
            case Eval(Binary(op=",", left=left, right=right)):
                return self._all((Eval(left), Eval(right)))
            case Block(body, None):
                return self._all(body)
            case If(condition, then, otherwise) if self.computes(condition):
                first, second = self._all(then), self._all(otherwise)
                return None if first is None or second is None else (If(condition, first, second),)
        return None

    def _all(self, body: Body) -> Body | None:
        parts = [self.statement(statement) for statement in body]
        return None if None in parts else tuple(statement for part in parts for statement in part or ())

    def _pointer(self, expr: Expr) -> Given | None:
        match expr:
            case Var(ty.Pointer(), symbol):
                return self.variables.get(symbol) or self._argument(symbol, "pointer")
            case Cast(ty.Pointer(), Expr(ty.Pointer()) as operand):
                return self._pointer(operand)
            case AddressOf(operand=Var(symbol=symbol)):
                return self._argument(symbol, "object")
            case AddressOf(operand=Index(type, base, index)):
                return self._moved(
                    build.address(base) if isinstance(base.type, ty.Array) else base, "+", index, type
                )
            case Binary(ty.Pointer(type), "+" | "-" as op, left, right):
                return self._moved(left, op, right, type)
        return None

    def _argument(self, symbol: Symbol, kind: str) -> Given | None:
        if self._kind(symbol) != kind:
            return None
        number = self.captures[symbol][0]
        return Given(argument(number, BYTES), copy_number(number))

    def _moved(self, pointer: Expr, op: str, count: Expr, type: ty.Type) -> Given | None:
        start, size = self._pointer(pointer), build.size_of(type)
        if not start or not size or not self.computes(count) or not self.computes(size):
            return None
        bytes = build.mul(build.cast(count, ty.LONG), build.cast(size, ty.LONG))
        return Given(build.binary(op, start.value, bytes), start.copy)
