"""Turn what a kernel takes from outside into its parameters, and pass on to callees what they use."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import Origins
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.geometry import first_block
from hicupy.ir.kernel import Kernel, Parameter
from hicupy.ir.nodes import (
    AddressOf,
    Body,
    Builtin,
    Call,
    Cast,
    Declare,
    Expr,
    Index,
    Launched,
    Node,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import find, rewrite, symbols
from hicupy.passes.context import Context

_IS_USUAL = Builtin(ty.BOOL, "hicupy_usual")
_CONSTANT_MEMORY = Builtin(ty.Pointer(ty.CHAR), "hicupy_constant_memory")


def bind_parameters(kernel: Kernel, context: Context) -> Kernel:
    binder = _Binder(kernel)
    functions = tuple(binder.function(function) for function in kernel.functions)
    parameters, prologue = binder.from_captures()
    body = binder.body(kernel.body, {s: binder.pointers[s] for s in binder.objects})
    assumed = tuple(
        build.assign(build.var(parameter.symbol), build.const(parameter.usual), kernel.span)
        for parameter in binder.computed.values()
        if parameter.usual is not None
    )
    return replace(
        kernel,
        body=(*build.guarded(_IS_USUAL, assumed, kernel.span), *prologue, *body),
        functions=functions,
        parameters=(*parameters, *binder.computed.values()),
    )


def _pointer_to(symbol: Symbol) -> Symbol:
    return Symbol(
        symbol.name,
        build.decay(build.var(symbol)).type if isinstance(symbol.type, ty.Array) else ty.Pointer(symbol.type),
        "parameter",
    )


def _through(symbol: Symbol, pointer: Symbol, use: Var) -> Expr:
    return build.deref(build.cast(build.var(pointer, use.span), ty.Pointer(symbol.type)))


class _Binder:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.objects = [capture.symbol for capture in kernel.captures if capture.kind == "object"]
        outside = [
            *(capture.symbol for capture in kernel.captures),
            *sorted(kernel.privates, key=lambda s: s.name),
        ]
        changed = Origins(kernel).effects(kernel.body).writes
        addressed = {build.root(node.operand) for node in kernel.nodes() if isinstance(node, AddressOf)}
        self.pointers = {
            s: _pointer_to(s)
            for s in outside
            if s in self.objects or s in changed or s in addressed or isinstance(s.type, ty.Array)
        }
        self.computed: dict[Expr, Parameter] = {}
        needed = {f.symbol: set(symbols(f.body)) & set(outside) for f in kernel.functions}
        callees = {f.symbol: {call.callee for call in find(f.body, Call)} for f in kernel.functions}
        while lacking := [(f, g) for f in needed for g in callees[f] if not needed[g] <= needed[f]]:
            for caller, callee in reversed(lacking):
                needed[caller] |= needed[callee]
        self.extra = {function: [s for s in outside if s in used] for function, used in needed.items()}

    def function(self, function: Function) -> Function:
        extra = tuple(self.pointers.get(symbol, symbol) for symbol in self.extra[function.symbol])
        return replace(
            function, parameters=function.parameters + extra, body=self.body(function.body, self.pointers)
        )

    def body(self, body: Body, indirect: dict[Symbol, Symbol]) -> Body:
        def passed(symbol: Symbol) -> Expr:
            if symbol in indirect or symbol not in self.pointers:
                return build.var(indirect.get(symbol, symbol))
            value = build.var(symbol)
            return build.decay(value) if isinstance(symbol.type, ty.Array) else build.address(value)

        def bind(node: Node) -> Node:
            match node:
                case Var(symbol=symbol) if symbol in indirect:
                    return _through(symbol, indirect[symbol], node)
                case Index(
                    base=Index(ty.Array(), Cast(operand=Var(symbol=pointer) as start), starred=True)
                ) if pointer in indirect.values():
                    return replace(node, base=start)
                case Call(callee=callee, arguments=arguments):
                    return replace(node, arguments=(*arguments, *map(passed, self.extra[callee])))
                case Launched(type, value, name, usual):
                    parameter = Parameter(Symbol(name, type, "parameter"), "computed", 0, value, usual)
                    return build.var(self.computed.setdefault(node, parameter).symbol)
                case Builtin(type, name) if node in (axes := [first_block(axis) for axis in range(3)]):
                    symbol = Symbol(name, type, "parameter")
                    parameter = Parameter(symbol, "first_block", axes.index(node), usual=0)
                    return build.var(self.computed.setdefault(node, parameter).symbol)
            return node

        return rewrite(body, bind)

    def from_captures(self) -> tuple[list[Parameter], list[Declare]]:
        parameters, prologue = [], []
        for position, capture in enumerate(self.kernel.captures):
            number = position if capture.argument is None else capture.argument
            symbol = self.pointers[capture.symbol] if capture.kind == "object" else capture.symbol
            if capture.given:
                parameters.append(Parameter(symbol, "computed", 0, capture.given.value, capture=capture))
            elif capture.constant:
                offset = Symbol(f"{symbol.name}_offset", ty.INT, "parameter")
                parameters.append(Parameter(offset, "constant", number))
                start = build.binary("+", _CONSTANT_MEMORY, build.var(offset))
                prologue.append(Declare(symbol, build.cast(start, symbol.type), span=self.kernel.span))
            else:
                parameters.append(Parameter(symbol, "argument", number, capture=capture))
            if bounds := self.kernel.bounds.get(capture.symbol):
                parameters.append(Parameter(bounds, "bounds", number))
        return parameters, prologue
