"""Calls, and the built-ins that system headers expand to."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Span
from hicupy.frontend import generic
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Syntax
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    Cast,
    Const,
    Expr,
    IndirectCall,
    Intrinsic,
    Real,
    Step,
    Symbol,
    Var,
)
from hicupy.ir.traverse import contains

if TYPE_CHECKING:
    from hicupy.frontend.expressions import Expressions

_SPECIAL_VALUES = {"inf": "INFINITY", "huge_val": "INFINITY", "nan": "NAN"}
# What `printf` expands to under clang with _FORTIFY_SOURCE. The first argument is a flag.
_FORTIFIED = ("printf_chk", "builtin___printf_chk")
# The functions that glibc's macros call under -Os or before C99.
_CLASSIFIER = re.compile(r"(?:__)?(fpclassify|isnan|isinf|finite|signbit)f?")
_CLASSES = (0, 1, 4, 3, 2)  # FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO


def lower_call(expressions: Expressions, node: Syntax, span: Span) -> Expr:
    reader = expressions.reader
    written = node.args.exprs if node.args else []
    if isinstance(node.name, c_ast.ID) and node.name.name.startswith("__tg_"):
        values = list(map(expressions.value, written))
        found = generic.clang_overload(reader, node.name.name.removeprefix("__tg_"), values, span)
        return _call_of(found, values, span) if isinstance(found, Symbol) else found
    if isinstance(node.name, c_ast.ID) and node.name.name.strip("_") in _FORTIFIED and written:
        return _call_of(reader.implicit("printf"), list(map(expressions.value, written[1:])), span)
    if isinstance(node.name, c_ast.ID) and node.name.name not in reader.scope.names:
        name = node.name.name
        if name.startswith("__builtin_") and (value := _builtin(expressions, name, written, span)):
            return value
        bare = name.removeprefix("__builtin_")
        callee: Expr = build.decay(
            build.var(reader.implicit(bare if bare in library.SIGNATURES else name), span)
        )
    else:
        callee = expressions.value(node.name)
    if not (
        isinstance(callee.type, ty.Pointer) and isinstance(signature := callee.type.target, ty.Signature)
    ):
        raise unsupported(span, "a call of something that is not a function")
    arguments = _pass_arguments(signature, [expressions.value(argument) for argument in written])
    if isinstance(callee, AddressOf) and isinstance(callee.operand, Var) and callee.operand.symbol.system:
        if classifier := _CLASSIFIER.fullmatch(callee.operand.symbol.name):
            return _classify(classifier[1], arguments, span)
    if not (isinstance(callee, AddressOf) and isinstance(callee.operand, Var)):
        return IndirectCall(signature.result, callee, arguments, span=span)
    closing = reader.tokens.partner.get(node.name.coord.line + 1)
    if closing is None or not isinstance(node.name, c_ast.ID):
        return Call(signature.result, callee.operand.symbol, arguments, span=span)
    spellings = tuple(
        reader.spelling(syntax) if isinstance(build.unwrap(argument), AddressOf) else ""
        for syntax, argument in zip(written, arguments, strict=True)
    )
    whole = reader.tokens.span(node.name.coord.line, closing + 1)
    return Call(signature.result, callee.operand.symbol, arguments, spellings, span=whole)


def _classify(name: str, arguments: tuple[Expr, ...], span: Span) -> Expr:
    answers = tuple(map(build.const, _CLASSES)) if name == "fpclassify" else ()
    name = {"finite": "isfinite", "isinf": "isinf_sign"}.get(name, name)
    return Intrinsic(ty.INT, library.device_name(f"__builtin_{name}"), answers + arguments, span=span)


def _pass_arguments(signature: ty.Signature, values: list[Expr]) -> tuple[Expr, ...]:
    declared = signature.parameters or ()
    promoted = [
        ty.DOUBLE if value.type == ty.FLOAT else ty.promote(value.type) for value in values[len(declared) :]
    ]
    return tuple(map(build.convert, values, [*declared, *promoted]))


def _builtin(expressions: Expressions, name: str, written: list[Syntax], span: Span) -> Expr | None:
    bare = name.removeprefix("__builtin_")
    if bare in _SPECIAL_VALUES:
        return build.convert(Real(ty.FLOAT, _SPECIAL_VALUES[bare], span=span), ty.DOUBLE)
    if bare.removesuffix("f") in _SPECIAL_VALUES:
        return Real(ty.FLOAT, _SPECIAL_VALUES[bare[:-1]], span=span)
    if bare == "offsetof":
        offset, _ = _offset(expressions, expressions.reader.declarators.type_of(written[0]), written[1], span)
        return replace(build.cast(offset, ty.ULONG), span=span)
    if bare == "constant_p" and written:
        return Const(ty.INT, int(isinstance(expressions.value(written[0]), Const | Real)), span=span)
    if bare == "complex" and len(written) == 2:
        parts = tuple(expressions.scalar(part) for part in written)
        if isinstance(parts[0].type, ty.Float):
            return Intrinsic(ty.Complex(parts[0].type), "hicupy::make_complex", parts, span=span)
    if name in library.CLASSIFIERS:
        values = tuple(expressions.scalar(argument) for argument in written)
        return Intrinsic(ty.INT, library.device_name(name), values, span=span)
    if bare == "tgmath":
        return _call_of(*generic.gcc_version(list(map(expressions.value, written)), span), span)
    return _compile_time(expressions, bare, written, span) or _hint(expressions, bare, written, span)


def _compile_time(expressions: Expressions, name: str, written: list[Syntax], span: Span) -> Expr | None:
    if name == "types_compatible_p":
        same = generic.compatible(*map(expressions.reader.declarators.type_of, written))
        return Const(ty.INT, int(same), span=span)
    if name == "choose_expr" and len(written) == 3:
        if (condition := build.constant(expressions.value(written[0]))) is not None:
            return expressions.lower(written[1 if condition else 2])
    return None


def _hint(expressions: Expressions, name: str, written: list[Syntax], span: Span) -> Expr | None:
    """Advice for the host's optimiser, of which only the operand remains."""
    if name == "unreachable":
        return Cast(ty.VOID, build.const(0), span=span)
    results: dict[str, ty.Type] = {"expect": ty.LONG, "assume_aligned": ty.VOID_POINTER, "prefetch": ty.VOID}
    if name not in results or not written:
        return None
    operand = expressions.scalar(written[0])
    # Naming the address would count as a use of the memory.
    idle = name == "prefetch" and not contains(operand, (Assign, Step, Call, IndirectCall))
    return build.cast(Const(ty.INT, 0, span=span) if idle else operand, results[name])


def _call_of(function: Symbol, arguments: list[Expr], span: Span) -> Expr:
    assert isinstance(signature := function.type, ty.Signature)
    return Call(signature.result, function, _pass_arguments(signature, arguments), span=span)


def _offset(expressions: Expressions, type: ty.Type, node: Syntax, span: Span) -> tuple[Expr, ty.Type]:
    offset: Expr = build.const(0, ty.LONG)
    if not isinstance(node, c_ast.ID):
        offset, type = _offset(expressions, type, node.name, span)
    if isinstance(node, c_ast.ArrayRef):
        if isinstance(type, ty.Array) and (size := ty.size_of(type.element)):
            return build.add(offset, build.mul(expressions.scalar(node.subscript), size)), type.element
    elif ty.size_of(type) and (
        path := ty.member_path(type, (node.field if isinstance(node, c_ast.StructRef) else node).name)
    ):
        return build.add(offset, sum(field.offset for field in path)), path[-1].type
    raise unsupported(span, "this use of offsetof")
