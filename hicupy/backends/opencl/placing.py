"""Give each pointer the address space that `spaces.py` has inferred.

One that may lead into several is *tagged*: it is declared global, its top byte tells the true space, and each
access through it chooses. A global pointer is its own tagged form, so memory keeps the host's layout.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from hicupy.backends.opencl.spaces import (
    CONSTANT,
    GLOBAL,
    LOCAL,
    ONLY_GLOBAL,
    PRIVATE,
    SEARCHES,
    Inference,
    Spaces,
    Version,
    is_pointer,
)
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Builtin,
    Call,
    Cast,
    Choice,
    Declare,
    Eval,
    Expr,
    Index,
    Intrinsic,
    Loop,
    Member,
    Node,
    Return,
    Step,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import map_children, map_each

# No device has addresses near these, and a pointer may stray below 0 in its space and still come back.
TAGS = {LOCAL: 0x41, PRIVATE: 0x42, CONSTANT: 0x43}
# Helpers that follow no pointer, and those that write through none.
_ARITHMETIC = ("hicupy::in_tile", "hicupy::holds", "hicupy::overlaps")
_READERS = (
    *SEARCHES,
    *(f"hicupy::{n}" for n in ("strlen", "strnlen", "strcmp", "strncmp", "memcmp", "get_bits")),
)


def _declared(spaces: Spaces) -> str:
    return next(iter(spaces)) if len(spaces) == 1 else GLOBAL


def _in(space: str, type: ty.Type) -> ty.Type:
    return (
        ty.Pointer(type.target, space="" if space == GLOBAL else space)
        if isinstance(type, ty.Pointer)
        else type
    )


def _moved(pointer: Expr, space: str) -> Expr:
    """From a space to the tagged form, or back."""
    assert isinstance(pointer.type, ty.Pointer)
    if (pointer.type.space or GLOBAL) == space:
        return pointer
    return Intrinsic(_in(space, pointer.type), "hicupy::moved", (pointer,))


def _is_in(space: str, tagged: Expr) -> Expr:
    return build.binary(
        "==", build.binary(">>", Cast(ty.ULONG, tagged), 56), Builtin(ty.ULONG, f"{TAGS[space]:#x}")
    )


def place(inference: Inference) -> list[Function]:
    """The versions that are called, each before its callers. The kernel itself is last."""
    placed: dict[Version, Function] = {}
    _Placer(inference.main, placed)
    return list(placed.values())


class _Placer:
    def __init__(self, version: Version, placed: dict[Version, Function]) -> None:
        self.version, self.of, self.placed = version, version.of, placed
        self.symbols: dict[Symbol, Symbol] = {}
        function = version.function
        assert isinstance(signature := function.symbol.type, ty.Signature)
        symbol = replace(
            function.symbol, type=replace(signature, result=_in(_declared(version.result), signature.result))
        )
        parameters = tuple(map(self._symbol, function.parameters))
        placed[version] = Function(symbol, parameters, map_each(function.body, self._node), function.span)

    def _symbol(self, symbol: Symbol) -> Symbol:
        if (
            not isinstance(symbol.type, ty.Pointer)
            or (space := _declared(self.of(build.var(symbol)))) == GLOBAL
        ):
            return symbol
        return self.symbols.setdefault(symbol, replace(symbol, type=_in(space, symbol.type)))

    def _type(self, expr: Expr) -> ty.Type:
        return _in(_declared(self.of(expr)), expr.type) if is_pointer(expr) else expr.type

    def _for(self, spaces: Spaces, expr: Expr) -> Expr:
        """A value for a place that may hold pointers into these spaces."""
        value = self._value(expr)
        return _moved(value, _declared(spaces)) if is_pointer(expr) else value

    def _node(self, node: Node) -> Node:
        """Wherever nothing better is known, a pointer is tagged."""
        match node:
            case Expr():
                return self._for(ONLY_GLOBAL, node)
            case Eval(expr):
                return replace(node, expr=self._value(expr))
            case Declare(symbol, value):
                own = build.var(symbol)
                spaces = self.of(own) if is_pointer(own) else ONLY_GLOBAL
                return replace(node, symbol=self._symbol(symbol), value=value and self._for(spaces, value))
            case Return(Expr() as value):
                return replace(node, value=self._for(self.version.result, value))
            case Loop(step=Expr() as step):
                return replace(map_children(replace(node, step=None), self._node), step=self._value(step))
        return map_children(node, self._node)

    def _value(self, expr: Expr) -> Expr:
        match expr:
            case Var(symbol=symbol):
                return build.var(self._symbol(symbol), expr.span)
            case Builtin():
                return replace(expr, type=self._type(expr))
            case AddressOf(operand=lvalue):
                return replace(expr, type=self._type(expr), operand=self._lvalue(lvalue))
            case Index() | Member():
                return self._access(expr, False, lambda lvalue: lvalue)
            case Step():
                return self._access(expr.target, True, lambda to: replace(expr, type=to.type, target=to))
            case Assign():
                return self._assignment(expr)
            case Binary(op=",", left=left, right=right) | Binary(ty.Pointer(), left=left, right=right):
                return replace(expr, type=self._type(expr), left=self._value(left), right=self._value(right))
            case Binary(left=Expr(ty.Pointer()) as left, right=Expr(ty.Pointer()) as right) if (
                expr.op not in "&& ||"
            ):
                both = self.of(left) | self.of(right)
                return replace(expr, left=self._for(both, left), right=self._for(both, right))
            case Cast(ty.Pointer() | ty.Void(), operand):
                return replace(expr, type=self._type(expr), operand=self._value(operand))
            case Choice(ty.Pointer(), condition, then, otherwise):
                branches = (self._for(self.of(expr), branch) for branch in (then, otherwise))
                return Choice(self._type(expr), self._for(ONLY_GLOBAL, condition), *branches, span=expr.span)
            case StmtExpr(_, body, result):
                return StmtExpr(self._type(expr), map_each(body, self._node), result and self._value(result))
            case Call():
                return self._call(expr)
            case Intrinsic() if expr.name not in _ARITHMETIC:
                return self._helper(expr)
        return map_children(expr, self._node)

    def _lvalue(self, lvalue: Expr, whole: Expr | None = None) -> Expr:
        """`whole` replaces the object that it is part of."""
        match lvalue:
            case Member(base=base):
                return replace(lvalue, base=self._lvalue(base, whole))
            case Index(base=Expr(ty.Array()) as base, index=index):
                return replace(lvalue, base=self._lvalue(base, whole), index=self._value(index))
            case Index(base=base, index=index):
                return whole or replace(lvalue, base=self._value(base), index=self._value(index))
        return self._value(lvalue)

    def _is_settled(self, spaces: Spaces, writes: bool) -> bool:
        """A write to constant memory does not compile. Tagged, it faults if it is ever made."""
        return len(spaces) <= 1 and not (writes and CONSTANT in spaces)

    def _in_each_space(self, pointer: Expr, writes: bool, use: Callable[[Expr], Expr]) -> Expr:
        if self._is_settled(spaces := self.of(pointer), writes):
            return use(self._value(pointer))
        *tested, last = sorted(spaces - {CONSTANT} if writes else spaces, key=lambda s: (s == GLOBAL, s)) or [
            GLOBAL
        ]
        declared, tagged = build.bind("anywhere", self._for(ONLY_GLOBAL, pointer), pointer.span)
        result = use(_moved(tagged, last))
        for space in tested:
            result = Choice(result.type, _is_in(space, tagged), use(_moved(tagged, space)), result)
        return StmtExpr(result.type, declared, result)

    def _access(self, lvalue: Expr, writes: bool, use: Callable[[Expr], Expr]) -> Expr:
        whole = build.holder(lvalue)
        if not isinstance(whole, Index) or self._is_settled(self.of(whole.base), writes):
            return use(self._lvalue(lvalue))
        return self._in_each_space(
            build.address(whole), writes, lambda to: use(self._lvalue(lvalue, build.deref(to)))
        )

    def _assignment(self, node: Assign) -> Expr:
        value = self._for(self.of(node) if is_pointer(node) else ONLY_GLOBAL, node.value)
        is_chosen = len(self.version.holding(node.target)) > 1
        declared, value = build.bind("stored", value, node.span) if is_chosen else ((), value)
        done = self._access(node.target, True, lambda to: replace(node, type=to.type, target=to, value=value))
        return StmtExpr(done.type, declared, done) if declared else done

    def _call(self, call: Call) -> Expr:
        if (callee := self.version.callee(call)) not in self.placed:
            _Placer(callee, self.placed)
        arguments = tuple(
            self._for(callee.of(build.var(parameter)), argument)
            for parameter, argument in zip(callee.function.parameters, call.arguments, strict=True)
        )
        return Call(self._type(call), self.placed[callee].symbol, arguments, span=call.span)

    def _helper(self, call: Intrinsic, ready: Sequence[Expr] = ()) -> Expr:
        """A helper takes no tagged pointer. It returns none either, unless it is a search."""
        rest = call.arguments[len(ready) :]
        plain = (*ready, *map(self._value, takewhile(lambda argument: not is_pointer(argument), rest)))
        if len(plain) < len(call.arguments):
            writes = not plain and not call.name.startswith(_READERS)
            pointer = call.arguments[len(plain)]
            return self._in_each_space(pointer, writes, lambda to: self._helper(call, (*plain, to)))
        done = replace(call, arguments=plain)
        if not isinstance(call.type, ty.Pointer) or call.name in SEARCHES:
            return done
        assert isinstance(first := plain[0].type, ty.Pointer)
        done = replace(done, type=_in(first.space, call.type))  # that of its first argument
        return _moved(done, _declared(self.of(call)))
