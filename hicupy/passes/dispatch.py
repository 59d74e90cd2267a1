"""Calls through function pointers, as a choice among the functions whose address is taken."""

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Body, Call, Eval, Expr, If, Return, Symbol
from hicupy.ir.program import Function, Program
from hicupy.passes.library_calls import fault


def accepts(target: Symbol, call: ty.Signature, program: Program) -> bool:
    """Object-style C casts its methods, so any pointer matches any other."""
    assert isinstance(declared := target.type, ty.Signature)
    function = program.function(target)
    parameters = [p.type for p in function.parameters] if function else declared.parameters or ()
    given = call.parameters or ()
    pairs = zip((declared.result, *parameters), (call.result, *given), strict=False)
    return len(parameters) == len(given) and all(_passed_as(a) == _passed_as(b) for a, b in pairs)


def _passed_as(type: ty.Type) -> object:
    if isinstance(type, ty.Record):
        return type.tag, type.size
    return type.size if isinstance(type, ty.Int) else ty.Pointer if isinstance(type, ty.Pointer) else type


def forwarder(
    target: Symbol, call: ty.Signature, span: Span, arguments: tuple[Expr, ...] | None = None
) -> Body:
    arguments = arguments or tuple(build.var(Symbol("argument", type)) for type in call.parameters or ())
    value = Call(call.result, target, arguments, span=span)
    return (Eval(value, span=span), Return(None)) if call.result == ty.VOID else (Return(value, span=span),)


def dispatcher(symbol: Symbol, call: ty.Signature, targets: list[Symbol], span: Span) -> Function:
    pointer = Symbol("function", ty.Pointer(call), "parameter")
    parameters = [Symbol(f"argument_{n}", type, "parameter") for n, type in enumerate(call.parameters or ())]
    arguments = tuple(map(build.var, parameters))
    choices = [
        If(
            build.binary("==", build.var(pointer), build.address(build.var(target))),
            forwarder(target, call, span, arguments),
            span=span,
        )
        for target in targets
    ]
    stop = fault("a function pointer does not lead to a function that the device can run", span)
    return Function(symbol, (pointer, *parameters), (*choices, stop), span)
