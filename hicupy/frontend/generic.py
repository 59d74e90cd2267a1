"""Choices made by type: `_Generic`, and what <tgmath.h> expands to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hicupy.diagnostics import Span
from hicupy.frontend.literals import unsupported
from hicupy.frontend.parser import Syntax
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Expr, Symbol, Var

if TYPE_CHECKING:
    from hicupy.frontend.expressions import Expressions
    from hicupy.frontend.reader import Reader


def compatible(a: ty.Type, b: ty.Type) -> bool:
    """Unlike `==`, this tells `const char *` from `char *`, and takes `int[]` for `int[3]`."""
    if isinstance(a, ty.Pointer) and isinstance(b, ty.Pointer):
        return a.qualifiers == b.qualifiers and compatible(a.target, b.target)
    if isinstance(a, ty.Array) and isinstance(b, ty.Array):
        known = isinstance(a.length, int) and isinstance(b.length, int)
        return (not known or a.length == b.length) and compatible(a.element, b.element)
    if isinstance(a, ty.Signature) and isinstance(b, ty.Signature) and None in (a.parameters, b.parameters):
        return compatible(a.result, b.result)
    return a == b


def select(expressions: Expressions, node: Syntax, span: Span) -> Expr:
    declarators, type = expressions.reader.declarators, expressions.value(node.expr).type
    matching = [
        association
        for association in node.associations
        if association.type
        and not declarators.qualifiers(association.type) - {"restrict"}
        and compatible(declarators.type_of(association.type), type)
    ]
    chosen = matching or [association for association in node.associations if not association.type]
    # Enums are plain integers here, so two of them cannot be told apart.
    if len(chosen) != 1 or (isinstance(type, ty.Foreign) and not type.size):
        raise unsupported(span, "a _Generic that selects on this type")
    return expressions.lower(chosen[0].expr)


def floating_type(arguments: list[Expr]) -> ty.Type:
    """The type in which a type-generic function works."""
    wanted: ty.Type = ty.FLOAT
    for argument in arguments:
        wanted = ty.common_type(wanted, ty.DOUBLE if isinstance(argument.type, ty.Int) else argument.type)
    return wanted


def gcc_version(values: list[Expr], span: Span) -> tuple[Symbol, list[Expr]]:
    """`__builtin_tgmath` lists a function's versions, then its arguments."""
    versions = {
        value.operand.symbol: value.operand.type.parameters or ()
        for value in values
        if isinstance(value, AddressOf)
        and isinstance(value.operand, Var)
        and isinstance(value.operand.type, ty.Signature)
    }
    arguments = values[len(versions) :]
    generic = [n for n in range(len(arguments)) if len({types[n : n + 1] for types in versions.values()}) > 1]
    wanted = floating_type([arguments[n] for n in generic])
    for type in (wanted, ty.Complex(wanted) if isinstance(wanted, ty.Float) else wanted):
        for version, parameters in versions.items():
            if generic and parameters[generic[0]] == type:
                return version, arguments
    raise unsupported(span, "this type-generic call")


def clang_overload(reader: Reader, name: str, arguments: list[Expr], span: Span) -> Symbol | Expr:
    """Clang's <tgmath.h> overloads `__tg_sqrt` and its like. `__tg_promote` is used only for its type."""
    if name == "promote":
        return build.convert(build.const(0), floating_type(arguments))
    type = floating_type([argument for argument in arguments[:1] if name != "nexttoward"])
    part = type.part if isinstance(type, ty.Complex) else type
    if isinstance(type, ty.Complex) and "c" + name.replace("fabs", "abs") in library.SIGNATURES:
        name = "c" + name.replace("fabs", "abs")
    if not isinstance(part, ty.Float) or name not in library.SIGNATURES:
        raise unsupported(span, "this type-generic call")
    return reader.implicit(name + "f" * (part == ty.FLOAT))
