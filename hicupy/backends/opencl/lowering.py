"""Bring a kernel to what OpenCL C can say, address spaces apart."""

from __future__ import annotations

from dataclasses import replace

from hicupy.backends.opencl.bit_fields import lower_bit_fields
from hicupy.backends.opencl.collectives import lower_collective
from hicupy.backends.opencl.log import FAILED, LOG, failure_flag, stop, with_log
from hicupy.backends.opencl.statics import BYTES, Statics
from hicupy.backends.opencl.turns import in_turns
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel, Parameter
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Binary,
    Body,
    Builtin,
    Call,
    Cast,
    Choice,
    CompoundLiteral,
    Const,
    Declare,
    Expr,
    If,
    Index,
    Intrinsic,
    Member,
    Node,
    Step,
    Stmt,
    StmtExpr,
    String,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import find, map_each, rewrite, rewrite_statements

_MOVED = b"the OpenCL driver has moved memory that pointers in the kernel's data lead to"
_WIDE = "hicupy::as_wide<"
_UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}


@frozen
class Lowered:
    """`letters` tell the runtime how to pass `main`'s parameters; see runtime/hicupy_opencl.h."""

    main: Function
    functions: tuple[Function, ...]
    letters: str
    statics: Statics
    restricted: frozenset[Symbol]
    read_only: frozenset[Symbol]
    roams: bool


def lower(kernel: Kernel) -> Lowered:
    statics = Statics(kernel)
    kernel = kernel.rewritten(statics.expose).map_bodies(lambda body: map_each(body, lower_bit_fields))
    kernel = with_log(kernel).rewritten(statics.take).rewritten(statics.redirect)
    entry, (keeping, filling) = _Entry(kernel), statics.entry()
    shared, body = _without_shared(rewrite(rewrite(kernel.body, entry.redirect), lower_collective))
    body = (*shared, *entry.prologue, *filling, *failure_flag(kernel), *in_turns(body))
    if roams := entry.roams or bool(keeping) or any(map(_needs_addresses, kernel.nodes())):
        body = (If(Builtin(ty.BOOL, "HICUPY_MEMORY_MOVED"), (stop(_MOVED, kernel.span),)), *body)
    kernel = replace(kernel, body=body).rewritten(_plainer).map_bodies(_with_temporaries)
    used = {node.symbol for node in kernel.nodes() if isinstance(node, Var)}
    hidden = {
        "N": [statics.counters.start] * bool(statics.counters.bytes),
        "L": [LOG] * (LOG in used),
        "K": keeping,
    }
    kernel = _pass_down(kernel, [LOG, FAILED, statics.kept.start])
    parameters = (*entry.parameters, *(symbol for given in hidden.values() for symbol in given))
    return Lowered(
        Function(Symbol(kernel.name, ty.Signature(ty.VOID, ())), parameters, kernel.body, kernel.span),
        kernel.functions,
        entry.letters + "".join(letter for letter in hidden if hidden[letter]),
        statics,
        frozenset(entry.buffers[symbol] for symbol in kernel.restricted if symbol in entry.buffers),
        frozenset(entry.buffers[symbol] for symbol in kernel.read_only if symbol in entry.buffers),
        roams,
    )


def _plainer(node: Node) -> Node:
    """What OpenCL C cannot say as C++ does."""
    match node:
        case Assign(type, target, Aggregate() as value) | CompoundLiteral(type, target, value):
            return _assigned(target, value, node)
        case Binary(ty.Complex(), op, left, right) if op != ",":
            return Intrinsic(node.type, f"hicupy::arithmetic<{op}>", (left, right), span=node.span)
        case Choice(condition=Expr(ty.Float()) as number):  # OpenCL takes no such condition
            return replace(node, condition=build.binary("!=", number, 0))
        case Binary(ty.INT, "+" | "-", left, right):
            return replace(node, left=_hidden_if_large(left), right=_hidden_if_large(right))
        case Unary(ty.Complex() as type, "-", operand):
            return Intrinsic(type, "hicupy::negated", (operand,), span=node.span)
        case Intrinsic(ty.Pointer(element), name, (pointer,)) if name.startswith(_WIDE):
            size, lanes = ty.size_of(element) or 1, int(name.removeprefix(_WIDE).rstrip(">"))
            return Cast(
                ty.Pointer(ty.Foreign(_UNSIGNED[size] + str(lanes) * (lanes > 1), size * lanes)), pointer
            )
    return node


def _hidden_if_large(term: Expr) -> Expr:
    """NVIDIA's compiler adds up the constants of a subscript, and misses that their sum overflows."""
    return Intrinsic(term.type, "hicupy::hidden", (term,)) if abs(build.constant(term) or 0) >> 30 else term


def _assigned(target: Expr | Symbol, value: Expr, node: Node) -> Expr:
    """An array or a struct gets its value by way of a variable that is initialised with it."""
    whole = build.var(target) if isinstance(target, Symbol) else target
    declared, value = build.bind("initial", value, node.span)
    copy = (build.copy if isinstance(whole.type, ty.Array) else build.assign)(whole, value, node.span)
    if isinstance(target, Symbol):
        address = build.address(whole)
        return build.deref(StmtExpr(address.type, (*declared, copy), address, span=node.span))
    return StmtExpr(copy.expr.type, declared, copy.expr, span=node.span)


def _with_temporaries(body: Body) -> Body:
    """A struct that is only a value, as in `f().array`, is in no address space until a variable holds it."""
    declared: list[Stmt] = []

    def stored(part: Expr) -> Expr:
        if isinstance(part, Member | Index):
            return replace(part, base=stored(part.base))
        declared.append(Declare(symbol := build.temporary("returned", part.type, const=False)))
        return _assigned(symbol, part, part)

    def addressed(node: Node) -> Node:
        if isinstance(node, AddressOf) and not isinstance(build.holder(node.operand), Var | Index | String):
            return replace(node, operand=stored(node.operand))
        return node

    body = rewrite(body, addressed)
    return (*declared, *body)


def _needs_addresses(node: Node) -> bool:
    """Whether it may meet a pointer as the host wrote it: a number, not a buffer and an offset."""
    match node:
        case Index(type) | Member(type) | AddressOf(operand=Var(type)):
            return ty.is_data_pointer(type)
        case Cast(type, Expr(ty.Int()) as number):
            return ty.is_data_pointer(type) and not isinstance(number, Const)
    return False


def _without_shared(body: Body) -> tuple[Body, Body]:
    """OpenCL wants local memory declared in the kernel's outermost block."""
    shared = {node.symbol: node for node in find(body, Declare) if node.symbol.storage == "shared"}
    rest = rewrite_statements(body, lambda n: () if isinstance(n, Declare) and n.symbol in shared else n)
    return tuple(shared.values()), rest


def _pass_down(kernel: Kernel, ambient: list[Symbol]) -> Kernel:
    """OpenCL has no variables at file scope, so functions get these from their callers."""
    named = kernel.in_callees()
    if not (passed := tuple(symbol for symbol in ambient if symbol in named)):
        return kernel
    values = tuple(map(build.var, passed))
    kernel = kernel.rewritten(
        lambda n: replace(n, arguments=n.arguments + values) if isinstance(n, Call) else n
    )
    return replace(
        kernel, functions=tuple(replace(f, parameters=f.parameters + passed) for f in kernel.functions)
    )


class _Entry:
    """The parameters that an OpenCL kernel can have, and the code that makes the real ones of them."""

    def __init__(self, kernel: Kernel) -> None:
        self.parameters: list[Symbol] = []
        self.prologue: list[Declare] = []
        self.buffers: dict[Symbol, Symbol] = {}
        self.in_place: dict[Symbol, Expr] = {}
        self.roams = False
        self.changed = {
            build.root(node.operand if isinstance(node, AddressOf) else node.target)
            for node in kernel.nodes()
            if isinstance(node, AddressOf | Assign | Step)
        }
        self.letters = "".join(map(self._add, kernel.parameters))

    def _given(self, symbol: Symbol, role: str, type: ty.Type) -> Var:
        self.parameters.append(given := Symbol(f"{symbol.name}_{role}", type, "parameter"))
        return build.var(given)

    def _add(self, parameter: Parameter) -> str:
        symbol, type = parameter.symbol, parameter.symbol.type
        self.roams |= parameter.source == "bounds"
        if ty.is_data_pointer(type) and (not parameter.capture or parameter.capture.accessed):
            buffer, offset = self._given(symbol, "buffer", BYTES), self._given(symbol, "offset", ty.LONG)
            self.prologue.append(Declare(symbol, build.cast(build.binary("+", buffer, offset), type)))
            self.buffers[symbol] = buffer.symbol
            # The runtime cannot tell which copy a pointer that the launcher has moved belongs to.
            self.roams |= (
                parameter.source == "computed" and getattr(parameter.value, "name", "") != "hicupy_workspace"
            )
            return "p"
        if isinstance(type, ty.Record | ty.Complex):
            value = build.deref(Cast(ty.Pointer(type), self._given(symbol, "value", BYTES)))
            if symbol in self.changed:
                self.prologue.append(Declare(symbol, value))
            else:
                self.in_place[symbol] = value
            return "b"
        if isinstance(type, ty.Pointer) or type == ty.BOOL:
            self.roams |= ty.is_data_pointer(type)
            number = self._given(symbol, "value", ty.UCHAR if type == ty.BOOL else ty.ULONG)
            self.prologue.append(Declare(symbol, Cast(type, number)))
        else:
            self.parameters.append(symbol)
        return "v"

    def redirect(self, node: Node) -> Node:
        return self.in_place.get(node.symbol, node) if isinstance(node, Var) else node
