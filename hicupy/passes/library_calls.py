"""Calls of the C library, with the meaning that they have in C."""

import os
import re
from collections.abc import Iterator

from hicupy.diagnostics import Refusal, Span
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Binary,
    Body,
    Call,
    Cast,
    Choice,
    Const,
    Eval,
    Expr,
    Index,
    Intrinsic,
    Loop,
    StmtExpr,
    String,
)
from hicupy.ir.traverse import walk

CONVERSION = re.compile(rb"%([-+ #0]*[\d*]*)(\.[\d*]*)?(hh|h|ll|[lzjtL])?(.)", re.DOTALL)
_LETTERS = b"%cdiouxXpeEfgGaAs"
_LENGTHS = {b"z": b"l", b"j": b"l", b"t": b"l", b"hh": b""}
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
        case AddressOf(operand=Index(base=String(data=format), index=Const(value=0))):
            return _respelt(format, list(arguments[1:]), span)
        case Choice(type, condition, then, otherwise):
            first, second = (_portable((format, *arguments[1:]), span) for format in (then, otherwise))
            if first[1:] == second[1:]:
                return Choice(type, condition, first[0], second[0]), *first[1:]
    message = "the format of a 'printf' in a kernel is not a string literal"
    raise Refusal("no-device-version", span, message, 'write it in the call; print a string with "%s"')


def _respelt(format: bytes, values: list[Expr], span: Span) -> tuple[Expr, ...]:
    kept: list[Expr] = []

    def respell(conversion: re.Match[bytes]) -> bytes:
        width, precision, length, letter = conversion.groups(b"")
        kept.extend(values.pop(0) for _ in range(min(width.count(b"*"), len(values))))
        if precision == b".*" and values and (digits := build.constant(values.pop(0))) is not None:
            precision = b".%d" % digits if digits >= 0 else b""
        if letter not in _LETTERS or precision == b".*" or length + letter in (b"lc", b"ls"):
            message = f"'printf' in a kernel has no '{os.fsdecode(conversion[0])}'"
            hint = "give a constant precision" if precision == b".*" else "print this on the host"
            raise Refusal("no-device-version", span, message, hint)
        if letter != b"%" and values:
            kept.append(values.pop(0))
            if length == b"hh":
                kept[-1] = build.cast(build.cast(kept[-1], ty.SCHAR if letter in b"di" else ty.UCHAR), ty.INT)
        return b"%" + width + precision + _LENGTHS.get(length, length) + letter

    return text(CONVERSION.sub(respell, format)), *kept, *values


def used_prints(body: Body) -> Iterator[Call]:
    """The calls that print and whose result is used. On a GPU it counts values, not characters."""
    idle: set[int] = set()
    for node in walk(body):
        unused = id(node) in idle
        match node:
            case Eval(part) | Loop(step=Expr() as part) | Cast(ty.Void(), part):
                idle.add(id(part))
            case Binary(op="," | "&&" | "||" as op, left=left, right=right):
                idle.update([id(left)] * (op == ",") + [id(right)] * unused)
            case Choice(then=then, otherwise=otherwise) if unused:
                idle.update((id(then), id(otherwise)))
            case StmtExpr(result=Expr() as part) | Cast(operand=part) if unused:
                idle.add(id(part))
            case Call(callee=callee) if callee.name in library.IMPURE and not unused and node.type != ty.VOID:
                yield node
