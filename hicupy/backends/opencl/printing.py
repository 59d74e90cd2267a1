"""Expressions and statements as OpenCL C, where that differs from CUDA C++."""

from __future__ import annotations

from hicupy.backends import cxx_expressions, cxx_statements
from hicupy.backends.cxx_expressions import ASSIGN, POSTFIX, PREFIX
from hicupy.backends.opencl.bit_fields import runs_of
from hicupy.backends.opencl.helpers import Helpers, has_helper
from hicupy.backends.opencl.spaces import LOCAL
from hicupy.backends.opencl.types import WORDS, Names, Types
from hicupy.ir import library
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Aggregate, Builtin, Declare, Expr, Intrinsic, StmtExpr, Symbol

_PLACES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}


def _unsuffixed(name: str) -> str:
    """OpenCL chooses between `sin` and `sinf` by the argument."""
    return name[:-1] if name.endswith("f") and name[:-1] in library.SIGNATURES else name


def builtin_name(name: str) -> str:
    """How OpenCL spells a function of the C library that it has itself; empty if it takes a helper."""
    name = _unsuffixed(name)
    return name if name in library.SIGNATURES and not has_helper(name) else ""


class Expressions(cxx_expressions.Expressions):
    NULL = "0"
    SUFFIXES = cxx_expressions.Expressions.SUFFIXES | {ty.LLONG: "L", ty.ULLONG: "UL"}

    def __init__(self, names: Names, types: Types) -> None:
        super().__init__(names, types)
        self.helpers = Helpers(types)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Builtin(name=name) if name[:-2] in _PLACES:
                return f"(unsigned){_PLACES[name[:-2]]}({'xyz'.index(name[-1])})", PREFIX
            case Builtin(type, name) if name.startswith("hicupy::"):
                return self._spell(Intrinsic(type, name.removesuffix("()"), ()))
            case Intrinsic(name="hicupy::shared_bytes"):
                return "hicupy_shared_bytes", POSTFIX
            case Intrinsic(type, name, arguments):
                types = tuple(argument.type for argument in arguments)
                own = builtin_name(name)
                opening = f"{own}(" if own else self.helpers.opening(_unsuffixed(name), type, types)
                return (
                    f"{opening}{', '.join(self.text(argument, ASSIGN) for argument in arguments)})",
                    POSTFIX,
                )
            case StmtExpr():
                return self.statements(expr), POSTFIX
        return super()._spell(expr)

    def _aggregate(self, aggregate: Aggregate) -> str:
        record, parts, expected = aggregate.type, [], 0
        for position, value in zip(aggregate.positions, aggregate.values, strict=True):
            designator = f"[{position}] = " * (position != expected)
            if isinstance(record, ty.Record):
                field = (*(record.fields or ()), *runs_of(record))[position]
                designator = f".{self.types.member_name(field.name)} = "
            parts.append(designator + self._part(value))
            expected = position + 1
        return "{" + ", ".join(parts) + "}"


class FunctionPrinter(cxx_statements.FunctionPrinter):
    BARRIER = "HICUPY_BARRIER;"
    types: Types

    def __init__(self, kernel: Kernel, expressions: Expressions, result: ty.Type) -> None:
        super().__init__(kernel, expressions)
        self.labels = Names(WORDS)
        self.nothing = (
            "0"
            if isinstance(result, ty.Int | ty.Float | ty.Pointer)
            else f"({self.types.declaration(result)}){{}}"
        )

    def declaration(self, node: Declare, space: str = "") -> str:
        symbol = node.symbol
        self.types.require(symbol.type)
        qualifiers = f"{space or LOCAL * (symbol.storage == 'shared')} {self._qualifier(symbol, node.value)}"
        declared = self.types.declaration(
            symbol.type, self._name(symbol, bool(space)), space=qualifiers.strip()
        )
        declared += f" __attribute__((aligned({symbol.aligned})))" * (
            symbol.aligned > ty.align_of(symbol.type)
        )
        if node.value:
            return f"{declared} = {self.expressions.converted(node.value)}"
        return declared + (
            " = 0" if isinstance(symbol.type, ty.Int | ty.Float | ty.Pointer) else " = {}"
        ) * bool(space)

    def _name(self, symbol: Symbol, at_file_scope: bool) -> str:
        """There it could meet one of OpenCL's many functions, none of which ends so."""
        return self.names.declare(symbol, symbol.name + "_" * at_file_scope)
