"""C++ has no variable-length arrays: step through them with pointers to their elements."""

from __future__ import annotations

import copy
from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Cast,
    CompoundLiteral,
    Declare,
    Expr,
    Index,
    Node,
    Step,
    Symbol,
    Var,
)
from hicupy.ir.traverse import map_children, map_each
from hicupy.passes.context import Context


def _is_variable(type: ty.Type) -> bool:
    return isinstance(type, ty.Array) and not all(isinstance(length, int) for length in ty.lengths_of(type))


def _flat(type: ty.Type) -> ty.Type:
    """A variable array becomes, like a pointer to one, a pointer to its first part of constant size."""
    if isinstance(type, ty.Pointer) or ty.is_variable_array(type):
        inner = type.target if isinstance(type, ty.Pointer) else type
        while isinstance(inner, ty.Array) and _is_variable(inner):
            inner = inner.element
        return ty.Pointer(_flat(inner))
    return ty.Array(_flat(type.element), type.length) if isinstance(type, ty.Array) else type


def _stride(type: ty.Type) -> Expr:
    """How many flat elements one step of a pointer to `type` covers."""
    stride: Expr = build.const(1, ty.LONG)
    while isinstance(type, ty.Array) and _is_variable(type):
        stride, type = build.mul(stride, build.lift(type.length or 1)), type.element
    return stride


def flatten_arrays(kernel: Kernel, context: Context) -> Kernel:
    renamed: dict[Symbol, Symbol] = {}

    def flat_symbol(symbol: Symbol) -> Symbol:
        if _flat(symbol.type) != symbol.type and symbol not in renamed:
            renamed[symbol] = copy.copy(symbol)
            renamed[symbol].type = _flat(symbol.type)
        return renamed.get(symbol, symbol)

    def value(expr: Expr) -> Expr:
        result = visit(expr)
        assert isinstance(result, Expr)
        return result

    def scaled(pointer: Expr, count: Expr) -> Expr:
        target = (
            pointer.type.target
            if isinstance(pointer.type, ty.Pointer)
            else getattr(pointer.type, "element", ty.VOID)
        )
        return build.mul(build.cast(value(count), ty.LONG), value(_stride(target)))

    def visit(node: Node) -> Node:
        match node:
            case Index(type, base, index) if ty.is_variable_array(type):
                return build.binary("+", value(base), scaled(base, index))
            case AddressOf(_, operand) if ty.is_variable_array(operand.type):
                return value(operand)
            case Binary(type, "+" | "-" as op, Expr(ty.Pointer(target)) as left, right) if (
                ty.is_variable_array(target)
            ):
                if isinstance(type, ty.Pointer):
                    return build.binary(op, value(left), scaled(left, right))
                return build.div(build.binary("-", value(left), value(right)), value(_stride(target)))
            case Assign(ty.Pointer(target), pointer, count, "+" | "-" as op) if ty.is_variable_array(target):
                return Assign(_flat(node.type), value(pointer), scaled(pointer, count), op)
            case Step(ty.Pointer(target), pointer, op, prefix) if ty.is_variable_array(target):
                moved = value(Assign(node.type, pointer, build.const(1), op[0]))
                return (
                    moved
                    if prefix
                    else build.binary("-" if op == "++" else "+", moved, value(_stride(target)))
                )
            case Var() | Declare() | CompoundLiteral() if flat_symbol(node.symbol) is not node.symbol:
                node = replace(node, symbol=flat_symbol(node.symbol))
        node = map_children(node, visit)
        if not isinstance(node, Expr) or _flat(node.type) == node.type:
            return node
        return (
            build.cast(node.operand, _flat(node.type))
            if isinstance(node, Cast)
            else replace(node, type=_flat(node.type))
        )

    named = {node.symbol for node in kernel.nodes() if isinstance(node, (Var, Declare, CompoundLiteral))}
    if any(_flat(type) != type for type in (*kernel.types(), *(symbol.type for symbol in named))):
        kernel = kernel.map_bodies(lambda body: map_each(body, visit))
    functions = tuple(replace(f, parameters=tuple(map(flat_symbol, f.parameters))) for f in kernel.functions)
    parameters = tuple(replace(p, symbol=flat_symbol(p.symbol)) for p in kernel.parameters)
    return replace(kernel, functions=functions, parameters=parameters)
