"""Calls, and the built-ins that system headers expand to."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Span
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Syntax
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Call, Const, Expr, IndirectCall, Intrinsic, Real, Var

if TYPE_CHECKING:
    from hicupy.frontend.expressions import Expressions

_SPECIAL_VALUES = {"inf": "INFINITY", "huge_val": "INFINITY", "nan": "NAN"}


def lower_call(expressions: Expressions, node: Syntax, span: Span) -> Expr:
    reader = expressions.reader
    written = node.args.exprs if node.args else []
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
    if bare == "expect" and written:
        return build.convert(expressions.scalar(written[0]), ty.LONG)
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
        return _type_generic([expressions.value(argument) for argument in written], span)
    return None


def _type_generic(values: list[Expr], span: Span) -> Expr:
    """<tgmath.h> lists a function's versions, then its arguments."""
    versions = [
        v.operand for v in values if isinstance(v, AddressOf) and isinstance(v.operand.type, ty.Signature)
    ]
    arguments = values[len(versions) :]
    signatures = [version.type for version in versions if isinstance(version.type, ty.Signature)]
    generic = [
        n for n in range(len(arguments)) if len({(s.parameters or ())[n : n + 1] for s in signatures}) > 1
    ]
    wanted: ty.Type = ty.FLOAT
    for n in generic:
        wanted = ty.common_type(
            wanted, ty.DOUBLE if isinstance(arguments[n].type, ty.Int) else arguments[n].type
        )
    for type in (wanted, ty.Complex(wanted) if isinstance(wanted, ty.Float) else wanted):
        for version, signature in zip(versions, signatures, strict=True):
            if isinstance(version, Var) and generic and (signature.parameters or ())[generic[0]] == type:
                return Call(
                    signature.result, version.symbol, _pass_arguments(signature, arguments), span=span
                )
    raise unsupported(span, "this type-generic call")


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
