"""Calls of the C library, with the meaning that they have in C."""

import os
import re

from hicupy.diagnostics import Refusal, Span
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Call, Eval, Expr, Index, Intrinsic, String

_CONVERSION = re.compile(rb"%([-+ #0]*[\d*]*(?:\.[\d*]*)?)(hh|h|ll|[lzjtL])?(.)", re.DOTALL)
_MOST_PRINTED = 32


def text(data: bytes) -> Expr:
    return build.decay(String(ty.Array(ty.CHAR, len(data) + 1), data))


def fault(message: str, span: Span) -> Eval:
    """Stop the kernel, and with it the program."""
    arguments = (text(os.fsencode(message)), text(os.fsencode(span.file)), build.const(span.line))
    return Eval(Intrinsic(ty.VOID, "hicupy::fault", arguments, pure=False, span=span), span=span)


def library_call(call: Call) -> Expr:
    name, signature = call.callee.name, library.SIGNATURES[call.callee.name]
    declared = signature.parameters or ()
    if len(call.arguments) < len(declared) or (
        len(call.arguments) > len(declared) and not signature.variadic
    ):
        message = f"'{name}' takes {len(declared)} argument(s)"
        raise Refusal("no-device-version", call.span, message, "include its header, and check the call")
    # The exact argument types choose C's function among C++'s overloads.
    arguments = (*map(build.convert, call.arguments, declared), *call.arguments[len(declared) :])
    if name == "__assert_fail":
        return Intrinsic(ty.VOID, "hicupy::assertion_failed", arguments[:3], pure=False, span=call.span)
    if name in library.IMPURE:
        formats = {"puts": (text(b"%s\n"),), "putchar": (text(b"%c"),), "printf": ()}
        result = Intrinsic(
            ty.INT, "printf", _portable(formats[name] + arguments, call.span), False, span=call.span
        )
    else:
        result = Intrinsic(signature.result, library.device_name(name), arguments, span=call.span)
    return build.convert(result, call.type)


def _portable(arguments: tuple[Expr, ...], span: Span) -> tuple[Expr, ...]:
    """CUDA's printf knows no `z`, `j`, `t` or `hh`."""
    if len(arguments) > _MOST_PRINTED + 1:
        message = f"'printf' in a kernel takes {_MOST_PRINTED} values at most"
        raise Refusal("no-device-version", span, message, "split it in two")
    match build.unwrap(arguments[0]):
        case AddressOf(operand=Index(base=String(data=format))):
            values, used = list(arguments[1:]), 0
        case _:
            return arguments

    def respell(conversion: re.Match[bytes]) -> bytes:
        nonlocal used
        options, length, letter = conversion.groups()
        if letter == b"n":
            raise Refusal("no-device-version", span, "'printf' in a kernel has no '%n'", "remove it")
        used += options.count(b"*") + (letter != b"%")
        if length == b"hh" and used <= len(values):
            narrow = ty.SCHAR if letter in b"di" else ty.UCHAR
            values[used - 1] = build.cast(build.cast(values[used - 1], narrow), ty.INT)
        return (
            b"%"
            + options
            + {b"z": b"l", b"j": b"l", b"t": b"l", b"hh": b""}.get(length, length or b"")
            + letter
        )

    return (text(_CONVERSION.sub(respell, format)), *values)
