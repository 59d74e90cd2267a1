"""Atomic operations as intrinsics. Each takes its location's address first, and gives the old value."""

from typing import TypeGuard

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir.nodes import Expr, Intrinsic, Node

PREFIX = "hicupy::atomic"
# Those that bring a part of a reduction to its variable, and give no value.
MERGE = f"{PREFIX}_merge"

# The runtime's name for each operator; the empty one is plain assignment.
OPERATORS = {
    "": "Store", "+": "Add", "-": "Subtract", "*": "Multiply", "/": "Divide", "%": "Remainder",
    "<<": "ShiftLeft", ">>": "ShiftRight", "&": "And", "|": "Or", "^": "Xor", "min": "Min", "max": "Max",
    "<": "Less", "<=": "AtMost", ">": "Greater", ">=": "AtLeast", "==": "Equal", "!=": "Unequal",
}  # fmt: skip


def is_atomic(node: Node) -> TypeGuard[Intrinsic]:
    return isinstance(node, Intrinsic) and node.name.startswith(PREFIX)


def is_exchange(atomic: Intrinsic) -> bool:
    """Whether it stores its last operand, perhaps after a test."""
    return atomic.name.endswith(f"::{OPERATORS['']}>")


def name_of(op: str) -> str:
    return f"{PREFIX}<hicupy::{OPERATORS[op]}>"


def name_if(test: str, op: str) -> str:
    return f"{PREFIX}_if<hicupy::{OPERATORS[test]}, hicupy::{OPERATORS[op]}>"


def update(location: Expr, op: str, operand: Expr, span: Span) -> Intrinsic:
    """`location op= operand`"""
    return Intrinsic(location.type, name_of(op), (build.address(location), operand), pure=False, span=span)


def update_if(location: Expr, test: str, bound: Expr, op: str, operand: Expr, span: Span) -> Intrinsic:
    """`if (location test bound) location op= operand`"""
    arguments = (build.address(location), bound, operand)
    return Intrinsic(location.type, name_if(test, op), arguments, pure=False, span=span)
