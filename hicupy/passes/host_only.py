"""The parts of C that a GPU cannot run."""

from collections.abc import Iterator

from hicupy.diagnostics import Diagnostic
from hicupy.ir import types as ty
from hicupy.ir.directives import Region, Transfer
from hicupy.ir.nodes import Assign, Binary, Body, Declare, Expr, Index, Node, Opaque, Step
from hicupy.ir.traverse import find, walk_outside

MOVE_IT = "do this on the host, outside the kernel"


def unsupported(body: Body) -> Iterator[Diagnostic]:
    """The most telling problem of each line comes first."""
    nodes = list(walk_outside(body, (Region, Transfer)))
    for node in nodes:
        if isinstance(node, Declare) and ty.is_variable_array(node.symbol.type):
            message = f"'{node.symbol.name}' is a variable-length array, which device code cannot declare"
            yield Diagnostic(
                "unsupported", node.span, message, "give it a constant size that is large enough"
            )
    for describe in (_not_understood, _host_type):
        for node in nodes:
            if node.span.file and (problem := describe(node)):
                yield Diagnostic("unsupported", node.span, f"device code cannot hold {problem}", MOVE_IT)


def _not_understood(node: Node) -> str | None:
    if isinstance(node, Declare):
        return next((opaque.reason for opaque in find(node.symbol.value, Opaque)), None)
    return node.reason if isinstance(node, Opaque) else None


def _host_type(node: Node) -> str | None:
    match node:
        case Declare(symbol):
            return _flaw(symbol.type)
        # A pointer to such a type may be passed around, but not moved.
        case (
            Binary(op="+" | "-", left=Expr(ty.Pointer(target)))
            | Assign(ty.Pointer(target), op="+" | "-")
            | Step(ty.Pointer(target))
            | Index(target)
        ):
            return _flaw(target)
        case Expr(type) if not isinstance(node, Opaque):
            return _flaw(type)
    return None


def _flaw(type: ty.Type) -> str | None:
    type = ty.element_of(type)
    if isinstance(type, ty.Foreign):
        return type.described
    if isinstance(type, ty.Record) and type.fields is not None and (type.flaw or not type.size):
        name = f"'{type.tag}'" if type.tag else "this struct"
        return f"{name}, since {type.flaw or 'it is empty'}"
    return None
