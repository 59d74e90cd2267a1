"""C's rules for the expressions in directives, which the host compiler skips when it checks a file."""

from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Spelt
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    CompoundLiteral,
    Const,
    Expr,
    Index,
    Member,
    Node,
    Step,
    Unary,
    Var,
)
from hicupy.ir.traverse import walk


def check_constraints(value: Spelt) -> None:
    if problem := next(filter(None, map(broken_constraint, walk(value.expr))), None):
        raise Refusal("syntax", value.span, f"'{value.text}' {problem}", "write a valid C expression")


def broken_constraint(node: Node) -> str:
    match node:
        case Assign(target=target) | Step(target=target) if not _is_variable(target):
            return "changes something that is not a variable"
        case Assign(target=target) | Step(target=target) if "const" in build.qualifiers_of(target):
            return "changes a constant"
        case AddressOf(operand=Const() | Binary() | Unary() | Cast() | Call()):
            return "takes the address of something that is not a variable"
        case AddressOf(operand=Member(field=member)) if member.bits is not None:
            return "takes the address of a bit-field"
        case Cast(type, operand) if type != ty.VOID and not _converts(operand.type, type):
            return "converts a value to a type that C cannot make of it"
        case Unary(op="~", operand=Expr(type=ty.Float())):
            return "applies '~' to a floating value"
        case Binary(op="-", left=Expr(ty.Pointer(one)), right=Expr(ty.Pointer(other))):
            return "subtracts pointers of different types" * (one != other and ty.is_arithmetic(one))
        case Call(callee=callee, arguments=arguments) if isinstance(declared := callee.type, ty.Signature):
            wanted = len(arguments if declared.parameters is None else declared.parameters)
            if len(arguments) < wanted or (len(arguments) > wanted and not declared.variadic):
                return f"gives '{callee.name}' {len(arguments)} arguments, and it takes {wanted}"
    return ""


def _is_variable(target: Expr) -> bool:
    return isinstance(build.holder(target), Var | Index | CompoundLiteral)


def _converts(given: ty.Type, wanted: ty.Type) -> bool:
    if given == ty.VOID or (isinstance(given, ty.Record) and not isinstance(wanted, ty.Record)):
        return False
    return {type(given), type(wanted)} != {ty.Pointer, ty.Float}
