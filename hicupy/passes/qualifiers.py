"""Mark pointer parameters `const` and `__restrict__` where that is known to be true."""

from collections import Counter
from dataclasses import replace

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import AddressOf, Assign, Expr, Index, Intrinsic, Node, Step, Symbol, Var
from hicupy.passes.context import Context

_SYNCHRONISING = (
    "__syncthreads_or",
    "hicupy::least_in_block",
    "hicupy::most_in_block",
    "hicupy::from_first",
    "hicupy::reduce_",
    "hicupy::is_last_block",
    "hicupy::sync_",
)


def is_barrier(node: Node) -> bool:
    return isinstance(node, Barrier) or (isinstance(node, Intrinsic) and node.name.startswith(_SYNCHRONISING))


def has_barriers(kernel: Kernel) -> bool:
    return any(map(is_barrier, kernel.nodes()))


def _followed(lvalue: Expr) -> Symbol | None:
    whole = build.holder(lvalue)
    return whole.base.symbol if isinstance(whole, Index) and isinstance(whole.base, Var) else None


def qualify_pointers(kernel: Kernel, context: Context) -> Kernel:
    other_uses: Counter[Symbol | None] = Counter()
    for node in kernel.nodes():
        match node:
            case Var(symbol=symbol):
                other_uses[symbol] += 1
            case Index(base=Var(ty.Pointer(), symbol)):
                other_uses[symbol] -= 1
            case Assign(target=lvalue) | Step(target=lvalue) | AddressOf(operand=lvalue):
                other_uses[_followed(lvalue)] += 1
            case Intrinsic(name="hicupy::holds", arguments=(_, AddressOf(operand=lvalue))):
                other_uses[_followed(lvalue)] -= 1
    own = [parameter.symbol for parameter in kernel.parameters]
    pointers = [
        s for s in (*own, *(p for f in kernel.functions for p in f.parameters)) if ty.is_data_pointer(s.type)
    ]
    read_only = frozenset(symbol for symbol in pointers if not other_uses[symbol])

    # Distinct variables do not overlap, but a pointer may lead into any of them.
    memory = [
        capture
        for capture in kernel.captures
        if capture.kind != "value" or ty.holds_pointers(capture.symbol.type)
    ]
    roots = {build.root(capture.host) for capture in memory}
    plain = all(c.kind == "object" and not ty.holds_pointers(c.symbol.type) for c in memory)
    distinct = plain and None not in roots and len(roots) == len(memory)
    # A local pointer may be derived from a `restrict` one, which the kernel would not know.
    promised = all(
        c.symbol.restrict or c.symbol.storage == "parameter" for c in memory if c.kind == "pointer"
    )
    # Across a barrier, other threads are aliases.
    synchronised = has_barriers(kernel)
    restricted = frozenset(
        p.symbol
        for p in kernel.parameters
        if p.capture and p.symbol in pointers and not (synchronised and p.capture.written)
        if (
            p.capture.symbol in kernel.unaliased
            if kernel.launch
            else distinct or (promised and p.symbol.restrict)
        )
    )
    return replace(kernel, read_only=read_only, restricted=restricted)
