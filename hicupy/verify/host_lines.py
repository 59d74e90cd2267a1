"""The names by which a line of host code reaches memory. After a swap they are not the allocation's."""

from __future__ import annotations

from collections.abc import Iterator

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Assign, Binary, Call, Expr, Index, Member, Node, Step, Var
from hicupy.ir.program import Program
from hicupy.ir.traverse import walk
from hicupy.verify.spelling import as_written

# Those that runtime/verify/hooks.c watches, which write through their first argument.
_WRITING = {"memcpy", "memmove", "memset", "strcpy", "strncpy", "strcat", "fread"}


def _nodes_on(line: Span, program: Program) -> Iterator[Node]:
    return (node for node in walk(program.trees()) if node.span[:2] == line[:2])


def _array_of(expr: Expr) -> Expr:
    """The array or pointer that an element or an address comes from."""
    match expr := build.unwrap(expr):
        case Binary(ty.Pointer(), left=inner) | AddressOf(operand=inner) | Index(base=inner):
            return _array_of(inner)
        case Member(base=base) if not isinstance(expr.type, ty.Pointer | ty.Array):
            return _array_of(base)
    return expr


def writes_on(line: Span, program: Program, name: str) -> dict[str, str]:
    """What the line writes that may be the array `name`, each with its element if that is plain."""
    found: dict[str, str] = {}
    for node in _nodes_on(line, program):
        match node:
            case Assign(target=target) | Step(target=target):
                through, is_own = _array_of(target), build.root(target) is not None
                element = as_written(target) if isinstance(target, Index | Var) else ""
            case Call(callee=callee, arguments=(pointer, *_)) if callee.name in _WRITING:
                through, element = _array_of(pointer), ""
                is_own = build.root(build.deref(build.unwrap(pointer))) is not None
            case _:
                continue
        # A pointer's own storage is not the array, though it has its name.
        if not is_own or (as_written(through) == name and not isinstance(through.type, ty.Pointer)):
            found[as_written(through)] = "" if "..." in element else element
    return found


def named_on(line: Span, program: Program) -> set[str]:
    return {as_written(node) for node in _nodes_on(line, program) if isinstance(node, Var | Member)}
