"""Infer which address spaces each pointer may lead into.

A function has a version for each combination of spaces that its arguments come with. Pointers that are kept
in memory, as members and elements are, have one answer among them all, so casts and unions need no care.
"""

from __future__ import annotations

from collections.abc import Iterable

from hicupy.analysis.origins import addressed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Binary,
    Builtin,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Node,
    Return,
    Step,
    StmtExpr,
    String,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import walk

GLOBAL, LOCAL, PRIVATE, CONSTANT = "__global", "__local", "__private", "__constant"
Spaces = frozenset[str]
NOWHERE: Spaces = frozenset()
# A null pointer counts as global, so a pointer of another space alone is never null.
ONLY_GLOBAL: Spaces = frozenset([GLOBAL])

BUILTINS = {"hicupy_shared": LOCAL, "hicupy_constant_memory": CONSTANT}
SEARCHES = ("hicupy::memchr", "hicupy::strchr", "hicupy::strrchr")


def is_pointer(expr: Node) -> bool:
    return isinstance(expr, Expr) and isinstance(expr.type, ty.Pointer)


class Inference:
    def __init__(self, main: Function, functions: Iterable[Function], tables: Iterable[Symbol]) -> None:
        self.functions, self.tables = {f.symbol: f for f in functions}, set(tables)
        self.in_memory, known = ONLY_GLOBAL, NOWHERE
        while known != self.in_memory:
            known = self.in_memory
            self.versions: dict[tuple[Symbol, tuple[Spaces, ...]], Version] = {}
            self.main = Version(self, main, [ONLY_GLOBAL] * len(main.parameters))


class Version:
    """One function, for arguments in these spaces."""

    def __init__(self, inference: Inference, function: Function, given: Iterable[Spaces]) -> None:
        self.inference, self.function = inference, function
        self.addressed = addressed_in(walk(function.body))
        self.variables: dict[Symbol, Spaces] = {}
        self.result = NOWHERE
        for parameter, spaces in zip(function.parameters, given, strict=True):
            if isinstance(parameter.type, ty.Pointer):
                self._store(build.var(parameter), spaces)
        known = None
        while known != self.variables:
            known = dict(self.variables)
            for node in walk(function.body):
                self._follow(node)

    def _is_in_memory(self, symbol: Symbol) -> bool:
        return symbol in self.addressed or symbol.storage == "shared" or symbol in self.inference.tables

    def _store(self, target: Expr | None, spaces: Spaces) -> None:
        if isinstance(target, Var) and not self._is_in_memory(target.symbol):
            self.variables[target.symbol] = self.of(target) | spaces
        else:
            self.inference.in_memory |= spaces

    def _follow(self, node: Node) -> None:
        match node:
            case Declare(symbol, Expr(ty.Pointer()) as value):
                self._store(build.var(symbol), self.of(value))
            case Assign(ty.Pointer(), target, value, ""):
                self._store(target, self.of(value))
            case Aggregate(values=values):
                self._store(None, NOWHERE.union(*(self.of(value) for value in values if is_pointer(value))))
            case Cast(ty.Int() as type, Expr(ty.Pointer()) as pointer) if type != ty.BOOL:
                self._store(None, self.of(pointer))
            case Return(Expr(ty.Pointer()) as value):
                self.result |= self.of(value)
            case Call():
                self.callee(node)

    def callee(self, call: Call) -> Version:
        given = tuple(self.of(argument) if is_pointer(argument) else NOWHERE for argument in call.arguments)
        versions = self.inference.versions
        if (key := (call.callee, given)) not in versions:
            versions[key] = Version(self.inference, self.inference.functions[call.callee], given)
        return versions[key]

    def of(self, pointer: Expr) -> Spaces:
        match pointer:
            case Const():
                return ONLY_GLOBAL
            case Var(symbol=symbol) if not self._is_in_memory(symbol):
                return self.variables.get(symbol, NOWHERE)
            case Builtin(name=name):
                return frozenset([BUILTINS[name]])
            case AddressOf(operand=lvalue):
                return self.holding(lvalue)
            case (
                Binary(op=",", right=source)
                | Binary(left=source)
                | Assign(target=source)
                | Step(target=source)
            ):
                return self.of(source)
            case Cast(operand=Expr(ty.Pointer()) as source) | StmtExpr(result=Expr() as source):
                return self.of(source)
            case Choice(then=then, otherwise=otherwise):
                return self.of(then) | self.of(otherwise)
            case Call():
                return self.callee(pointer).result
            case Intrinsic(name="hicupy::in_tile", arguments=(source, _, tile, *_)):
                return self.of(source) | self.of(tile)
            case Intrinsic(name=name, arguments=(source, *_)):
                return self.of(source) | (ONLY_GLOBAL if name in SEARCHES else NOWHERE)
        return self.inference.in_memory

    def holding(self, lvalue: Expr) -> Spaces:
        match build.holder(lvalue):
            case Index(base=pointer):
                return self.of(pointer)
            case String():
                return frozenset([CONSTANT])
            case Var(symbol=symbol) if symbol in self.inference.tables:
                return frozenset([CONSTANT])
            case Var(symbol=Symbol(storage="shared")):
                return frozenset([LOCAL])
        return frozenset([PRIVATE])
