"""printf and faults, as writes to a log that the host reads. See runtime/hicupy_opencl_log.c."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import reduce

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    Body,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Intrinsic,
    Node,
    Return,
    Stmt,
    StmtExpr,
    String,
    Symbol,
)
from hicupy.passes.library_calls import CONVERSION, text

LOG = Symbol("kernel_log", ty.Pointer(ty.UINT), "parameter")
_WHOLE = build.const(-1, ty.UINT)


def _literal(pointer: Expr) -> bytes | None:
    string = build.decayed(pointer)
    return string.data.partition(b"\0")[0] if isinstance(string, String) else None


def stop(reason: bytes, span: Span) -> Eval:
    """Tells the host. Nothing in OpenCL ends a kernel early."""
    return Eval(Intrinsic(ty.VOID, "hicupy::stop", (build.var(LOG), text(reason)), pure=False), span=span)


def to_log(node: Node, may_leave: bool) -> Node:
    """A thread whose assertion fails leaves its function, unless others may wait for it at a barrier."""
    match node:
        case Intrinsic(name="printf", arguments=(format, *values)):
            bound = [build.bind("printed", value, node.span) for value in values]
            body = _printed(format, [value for _, value in bound], node.span)
            return StmtExpr(
                node.type, (*(s for declared, _ in bound for s in declared), *body), build.const(0)
            )
        case Intrinsic(
            name="hicupy::fault" | "hicupy::assertion_failed" as name, arguments=(condition, _, _)
        ):
            place = os.fsencode(f"{node.span.file}:{node.span.line}")
            reason = b"%s: assertion '%s' failed" % (place, _literal(condition) or b"?")
            # Our own faults are the same in all threads of a block, or in a function without barriers.
            leaves = may_leave or name == "hicupy::fault"
            return StmtExpr(ty.VOID, (stop(reason, node.span), *[Return(None)] * leaves), None)
    return node


def _limits(format: bytes) -> Iterator[Expr | None]:
    """For each value of a format: how much of it is printed if it is a string, and None for a number."""
    for conversion in CONVERSION.finditer(format):
        width, precision, _, letter = conversion.groups(b"")
        yield from [None] * width.count(b"*")
        if letter == b"s":
            yield build.const(int(precision[1:] or 0), ty.UINT) if precision else _WHOLE
        elif letter != b"%":
            yield None


def _printed(format: Expr, values: list[Expr], span: Span) -> Body:
    if isinstance(choice := build.unwrap(format), Choice):
        return (
            If(
                choice.condition,
                _printed(choice.then, values, span),
                _printed(choice.otherwise, values, span),
            ),
        )
    limits = list(_limits(_literal(format) or b""))
    # C leaves a missing or mismatched value undefined. The host must still be able to follow the log.
    padded = [*values, *[build.const(0)] * len(limits)]
    parts = [
        (value if not limit or isinstance(value.type, ty.Pointer) else text(b""), limit)
        for value, limit in zip([format, *padded], [_WHOLE, *limits], strict=False)
    ]
    next_word = build.var(build.temporary("entry", ty.Pointer(ty.ULONG), const=False))
    words: list[Expr] = []
    measured, written = list[Stmt](), list[Stmt]()
    for value, limit in parts:
        arguments: tuple[Expr, ...] = (
            build.cast(value, ty.ULONG) if isinstance(value.type, ty.Pointer) else value,
        )
        if limit:
            string = build.cast(value, ty.Pointer(ty.CHAR))
            declared, length = build.bind(
                "length", Intrinsic(ty.UINT, "hicupy::strnlen", (string, limit)), span
            )
            measured += declared
            words.append(build.div(length, 8))
            arguments = (string, length)
        put = Intrinsic(next_word.type, f"hicupy::put_{'text' if limit else 'word'}", (next_word, *arguments))
        written.append(build.assign(next_word, put, span))
    size = reduce(build.add, words, build.lift(len(parts)))
    entry = Declare(next_word.symbol, Intrinsic(next_word.type, "hicupy::reserve", (build.var(LOG), size)))
    return (*measured, entry, If(next_word, tuple(written)))
