"""printf and faults, as writes to a log that the host reads. See runtime/hicupy_opencl_log.c."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from hicupy.analysis.calls import callers_closure
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Body,
    Call,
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
    Var,
)
from hicupy.ir.traverse import rewrite
from hicupy.passes.library_calls import CONVERSION, text
from hicupy.passes.qualifiers import has_barriers

LOG = Symbol("kernel_log", ty.Pointer(ty.UINT), "parameter")
FAILED = Symbol("failed", ty.Pointer(ty.BOOL))  # the thread's own flag, which tells its callers to leave too
_WHOLE = build.const(-1, ty.UINT)


def _literal(pointer: Expr) -> bytes | None:
    string = build.decayed(pointer)
    return string.data.partition(b"\0")[0] if isinstance(string, String) else None


def stop(reason: bytes, span: Span) -> Eval:
    """Tells the host. Nothing in OpenCL ends a kernel early."""
    return Eval(Intrinsic(ty.VOID, "hicupy::stop", (build.var(LOG), text(reason)), pure=False), span=span)


def with_log(kernel: Kernel) -> Kernel:
    """A thread whose assertion fails leaves the kernel, unless others may wait for it at a barrier."""
    failing, may_leave = callers_closure(kernel.functions, _is_fault), not has_barriers(kernel)
    functions = (
        replace(f, body=rewrite(f.body, lambda n: _logged(n, True, failing))) for f in kernel.functions
    )
    body = rewrite(kernel.body, lambda node: _logged(node, may_leave, failing))
    return replace(kernel, body=body, functions=tuple(functions))


def failure_flag(kernel: Kernel) -> Body:
    flag = build.temporary("has_failed", ty.BOOL, const=False)
    is_used = any(isinstance(node, Var) and node.symbol is FAILED for node in kernel.nodes())
    return (Declare(flag, build.const(0)), Declare(FAILED, build.address(build.var(flag)))) * is_used


def _is_fault(node: Node) -> bool:
    return isinstance(node, Intrinsic) and node.name in ("hicupy::fault", "hicupy::assertion_failed")


def _logged(node: Node, may_leave: bool, failing: set[Symbol]) -> Node:
    match node:
        case Intrinsic(name="printf", arguments=(format, *values)):
            bound = [build.bind("printed", value, node.span) for value in values]
            body = _printed(format, [value for _, value in bound], node.span)
            return StmtExpr(
                node.type, (*(s for declared, _ in bound for s in declared), *body), build.const(0)
            )
        case Intrinsic(name=name, arguments=(condition, _, _)) if _is_fault(node):
            place = os.fsencode(f"{node.span.file}:{node.span.line}")
            reason = b"%s: assertion '%s' failed" % (place, _literal(condition) or b"?")
            # Our own faults are the same in all threads of a block, or in a function without barriers.
            leaves = may_leave or name == "hicupy::fault"
            raised = build.assign(build.deref(build.var(FAILED)), build.const(1), node.span)
            return StmtExpr(ty.VOID, (stop(reason, node.span), *[raised, Return(None)] * leaves), None)
        case Call(callee=callee) if may_leave and callee in failing:
            leave = If(build.deref(build.var(FAILED)), (Return(None),))
            if node.type == ty.VOID:
                return StmtExpr(ty.VOID, (Eval(node), leave), None, span=node.span)
            result = build.temporary("result", node.type)
            return StmtExpr(node.type, (Declare(result, node), leave), build.var(result), span=node.span)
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
