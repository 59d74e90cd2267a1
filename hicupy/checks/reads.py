"""Reads that may race with a write and do no harm."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from hicupy.analysis.origins import addressed_in, declared_in
from hicupy.ir import atomics
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Call,
    Choice,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Loop,
    Member,
    Node,
    Symbol,
    Var,
)
from hicupy.ir.traverse import symbols, walk


def peeks(kernel: Kernel) -> set[int]:
    """The nodes whose values go into a test or an atomic's operands, directly or by way of a variable."""
    nodes = list(kernel.nodes())
    deciding = [operand for node in nodes if atomics.is_atomic(node) for operand in node.arguments[1:]]
    if not deciding:
        return set()
    deciding += [n.condition for n in nodes if isinstance(n, If | Loop | Choice) and n.condition]
    # A value that picks the place of a plain store is a ticket, which only an atomic can draw.
    stores = (node.target for node in nodes if isinstance(node, Assign))
    picking = symbols(part.index for store in stores for part in way_to(store) if isinstance(part, Index))
    named = symbols(deciding).keys() - picking.keys()
    for node in nodes:
        match node:
            case Declare(symbol, Expr() as value) | Assign(target=Var(symbol=symbol), value=value):
                deciding += [value] if symbol in named else []
    return set(map(id, walk(deciding)))


def members_used(nodes: Sequence[Node], parameters: Iterable[Symbol]) -> dict[Symbol, set[ty.Field]]:
    """For each struct variable that is only ever used through members, which those are."""
    used = dict[Symbol, set[ty.Field]]()
    uses = Counter(node.symbol for node in nodes if isinstance(node, Var))
    for node in nodes:
        match node:
            case Member(base=Var(symbol=symbol), field=field) if field.bits is None:
                used.setdefault(symbol, set()).add(field)
                uses[symbol] -= 1
            case Eval(Assign(ty.Record(), Var(symbol=symbol))):
                uses[symbol] -= 1
    # A member's address may lead on to its neighbours.
    exposed = addressed_in(nodes)
    own = declared_in(nodes).union(parameters)
    return {symbol: used[symbol] for symbol in used.keys() & own - exposed if not uses[symbol]}


def partial_copies(kernel: Kernel) -> dict[int, set[ty.Field]]:
    """The structs that are copied into such a variable. The rest of them counts as unread."""
    parameters = {f.symbol: f.parameters for f in kernel.functions}
    used = members_used(list(kernel.nodes()), chain(*parameters.values()))
    copies: list[tuple[Symbol, Expr]] = []
    for node in kernel.nodes():
        match node:
            case Declare(symbol, Expr() as value) | Eval(Assign(target=Var(symbol=symbol), value=value)):
                copies.append((symbol, value))
            case Call(callee=callee, arguments=arguments):
                copies += zip(parameters.get(callee, ()), arguments, strict=False)
    return {id(value): used[symbol] for symbol, value in copies if symbol in used}


def way_to(lvalue: Expr) -> list[Expr]:
    """The lvalue, and the structs and arrays that hold it."""
    parts = [lvalue]
    while isinstance(last := parts[-1], Member | Index) and not isinstance(last.base.type, ty.Pointer):
        parts.append(last.base)
    return parts
