"""Note what the finished kernel does with each capture, and drop those that tiles have made needless."""

from collections import Counter, defaultdict
from dataclasses import replace

from hicupy.analysis.origins import REACHED, Origins, free_variables
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Part
from hicupy.ir.kernel import Capture, Kernel, Reach
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Binary,
    Cast,
    Const,
    Expr,
    Index,
    Intrinsic,
    Launched,
    Node,
    Step,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import find, symbols
from hicupy.passes.context import Context


def settle_captures(kernel: Kernel, context: Context) -> Kernel:
    origins = Origins(kernel)
    effects = origins.effects(kernel.body)
    launched = [node.value for node in kernel.nodes() if isinstance(node, Launched)]
    launched += [kernel.shared_bytes] if kernel.shared_bytes else []
    if launch := kernel.launch:
        launched += [launch.condition, launch.blocks, *launch.threads]
    used = {*free_variables(kernel), *symbols(_with_inner(launched))}
    has_structs = any(isinstance(t, ty.Pointer) and isinstance(t.target, ty.Record) for t in kernel.types())
    stepped = filter(None, map(_moved, kernel.nodes())) if has_structs else ()
    moved = {place for pointer in stepped for place in origins.pointees(pointer)}
    # Two arguments that are compared may be one array, so both must stay where its copy is.
    compared = {
        place
        for node in kernel.nodes()
        if isinstance(node, Binary) and _compares_pointers(node) and len(places := origins.pointees(node)) > 1
        for place in places
    }

    # A later launch may follow a pointer that this one leaves in memory.
    objects = {capture.symbol for capture in kernel.captures if capture.kind == "object"}
    stored = {
        place
        for node in kernel.nodes()
        for value in _stored(node, objects)
        for place in origins.pointees(value)
    }

    # The copies for a part of an `auto` region start at its pointers.
    reaches = {} if isinstance(kernel.region, Part) else _reaches(kernel)

    def settled(capture: Capture) -> Capture:
        if capture.kind == "value":
            return replace(capture, constant=False)
        symbol, place = capture.symbol, origins.place_of(capture.symbol)
        data = symbol.type.target if isinstance(symbol.type, ty.Pointer) else symbol.type
        written, checked = place in effects.writes, symbol in kernel.bounds
        accessed = capture.kind == "object" or written or checked or place in effects.reads
        movable = accessed and not (written or checked or place in compared or ty.holds_pointers(data))
        single = capture.kind == "pointer" and _is_closed_struct(data) and place not in moved
        return replace(
            capture,
            reach=reaches.get(symbol, "any"),
            written=written,
            accessed=accessed,
            single=single,
            constant=capture.constant and movable and place not in stored,
        )

    return replace(
        kernel,
        captures=tuple(settled(capture) for capture in kernel.captures if capture.symbol in used),
        writes_reached=REACHED in effects.writes,
        prints=any(isinstance(node, Intrinsic) and node.name == "printf" for node in kernel.nodes()),
    )


def _stored(node: Node, objects: set[Symbol]) -> list[Expr]:
    """The pointers that it puts in members, elements or variables with a device copy."""
    match node:
        case Assign(target=target, value=value) if not isinstance(target, Var) or target.symbol in objects:
            return [value] * ty.is_data_pointer(value.type)
        case Aggregate(values=values):
            return [value for value in values if ty.is_data_pointer(value.type)]
    return []


def _reaches(kernel: Kernel) -> dict[Symbol, Reach]:
    """The pointers that are only indexed downwards, which is how the end of an array is used."""
    pointers = {capture.symbol for capture in kernel.captures if capture.kind == "pointer"}
    offsets: dict[Symbol, list[Poly]] = defaultdict(list)
    unexplained: Counter[Symbol] = Counter()
    for node in kernel.nodes() if pointers and not kernel.launch else ():
        if isinstance(node, Var):
            unexplained[node.symbol] += 1
        elif isinstance(node, AddressOf) and (found := _indexed(node.operand)):
            unexplained[found[0]] += 1
        elif (found := _indexed(node)) and found[0] in pointers:
            offset = Poly.of(found[1])
            if offset.terms and all(factor < 0 for factor in offset.terms.values()):
                offsets[found[0]].append(offset)
                unexplained[found[0]] -= 1
            else:
                pointers.remove(found[0])
    return {
        symbol: "below" if all(() in offset.terms for offset in each) else "backwards"
        for symbol, each in offsets.items()
        if not unexplained[symbol]
    }


def _indexed(node: Node) -> tuple[Symbol, Expr] | None:
    """The pointer and the whole offset in `p[i]` or `*(p - i - 1)`."""
    if not isinstance(node, Index):
        return None
    base, offset = node.base, node.index
    while isinstance(base, Binary) and base.op in ("+", "-"):
        offset, base = build.binary(base.op, offset, base.right), base.left
    return (base.symbol, offset) if isinstance(base, Var) else None


def _with_inner(values: list[Expr]) -> list[Expr]:
    inner = [node.value for node in find(values, Launched)]
    return values + _with_inner(inner) if inner else values


def _compares_pointers(node: Binary) -> bool:
    sides = (node.left, node.right)
    return all(isinstance(side.type, ty.Pointer) and not isinstance(side, Const) for side in sides)


def _moved(node: Node) -> Expr | None:
    """The pointer to a struct that a node steps away from, or reads as something of another size."""
    match node:
        case Index(base=Expr(ty.Pointer(ty.Record())) as pointer, index=index):
            return None if build.constant(index) == 0 else pointer
        case Cast(ty.Pointer(target), Expr(ty.Pointer(ty.Record() as record)) as pointer):
            return None if ty.size_of(target) == ty.size_of(record) else pointer
        case Binary(ty.Pointer(ty.Record()), "+" | "-", pointer):
            return pointer
        case Step(ty.Pointer(ty.Record()), pointer) | Assign(ty.Pointer(ty.Record()), pointer, _, "+" | "-"):
            return pointer
    return None


def _is_closed_struct(type: ty.Type) -> bool:
    """One that ends in `data[]`, or in the older `data[1]`, goes on past its size."""
    if not isinstance(type, ty.Record) or not type.fields or not ty.size_of(type):
        return False
    return ty.lengths_of(type.fields[-1].type)[:1] not in ([None], [0], [1])
