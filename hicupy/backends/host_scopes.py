"""Additions to ordinary host code that tie device copies and extents to C's scopes and calls."""

from collections.abc import Callable

from hicupy.backends.descriptors import Descriptors, shape_text, site
from hicupy.backends.names import legal
from hicupy.backends.splice import Splicer
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Shape, Transfer
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    CompoundLiteral,
    Declare,
    IndirectCall,
    Loop,
    Node,
    Step,
    Stmt,
    StmtExpr,
    String,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains


@frozen
class Scopes:
    """`is_active` tells whether a function may make or use a device copy."""

    splicer: Splicer
    descriptors: Descriptors
    kernels: list[Kernel]
    is_active: Callable[[Symbol], bool]

    def guard_locals(self, function: Function, nodes: list[Node]) -> None:
        """End each local variable's device copies with its scope."""
        exposed = {
            build.root(n.section.variable.expr)
            for n in nodes
            if isinstance(n, Transfer) and not ty.is_data_pointer(n.section.variable.expr.type)
        }
        exposed |= {
            build.root(c.host)
            for k in self.kernels
            if k.host is function
            for c in k.captures
            if c.kind == "object"
        }
        inert = {
            id(build.unwrap(a))
            for n in nodes
            if isinstance(n, Call) and not self.is_active(n.callee)
            for a in n.arguments
        }
        exposed |= {build.root(n.operand) for n in nodes if isinstance(n, AddressOf) and id(n) not in inert}
        headers = {id(statement) for loop in nodes if isinstance(loop, Loop) for statement in loop.init}
        declarations = [
            node for node in nodes if isinstance(node, Declare) and node.symbol.storage == "local"
        ]
        places: list[tuple[Symbol, Stmt | None]] = [
            *((p, None) for p in function.parameters),
            *((d.symbol, d) for d in declarations),
        ]
        for symbol, declaration in places:
            if symbol not in exposed or symbol.generated or symbol.register:
                continue
            guard = f"HICUPY_LOCAL(hicupy_local_{legal(symbol.name)}, {symbol.name})"
            if id(declaration) in headers and declaration:
                self.splicer.insert(declaration.span.end - 1, f", {guard}")
            else:
                self.splicer.insert(
                    declaration.span.end if declaration else self.splicer.top_of(function.span),
                    f" void {guard};",
                )

    def pass_extents(self, call: Call, shapes: list[Shape]) -> None:
        """A declared extent follows its array into a callee as a shape."""
        if not self.is_active(call.callee):
            return
        given = []
        for argument, text in zip(call.arguments, call.spellings, strict=False):
            array, pointer = build.decayed(argument), build.unwrap(argument)
            declared = [shape for shape in shapes if shape.variable.expr == pointer]
            if (
                array
                and (name := _array_text(array, pointer, text))
                and None not in ty.lengths_of(array.type)
            ):
                given.append(self.descriptors.shape(name, array.type, [], name, False))
            elif declared and all(shape.origin != "block" for shape in declared):
                given.append(shape_text(declared[-1]))
        here = f"(hicupy_site){site(call.span)}"
        begun = [
            f"hicupy_shape hicupy_passed_{n} HICUPY_SHAPE_SCOPE = {shape}; "
            f"hicupy_shape_begin({here}, &hicupy_passed_{n}); "
            for n, shape in enumerate(given)
        ]
        if begun:
            self.splicer.surround(call.span, "({ " + "".join(begun), "; })")


def _array_text(array: Node, pointer: Node, text: str) -> str:
    """C for an array argument, if it can be evaluated twice."""
    if isinstance(array, Var):
        return array.symbol.name
    steady = not contains(array, (Call, IndirectCall, Assign, Step, StmtExpr, CompoundLiteral, String))
    return (
        f"({text})"
        if steady and text and isinstance(pointer, AddressOf) and pointer.decayed and not text.startswith("(")
        else ""
    )
