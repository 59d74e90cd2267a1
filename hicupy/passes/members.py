"""Give the members of a host struct their own variables, when a kernel uses it only member by member.

Each is then found by its own address, so `m->data[i]` needs no device copy of `*m`.
"""

from collections import Counter
from dataclasses import replace

from hicupy.analysis.origins import free_variables
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import AddressOf, Assign, Expr, Index, Member, Node, Step, Symbol, Var
from hicupy.ir.traverse import rewrite, substitute
from hicupy.passes.context import Context


def split_members(kernel: Kernel, context: Context) -> Kernel:
    while separable := _separable(kernel):
        kernel = _split(kernel, separable)
    return kernel


def _owner(node: Node) -> Symbol | None:
    """`s` in `s.member` or `s->member`."""
    if not isinstance(node, Member) or not isinstance(node.base.type, ty.Record):
        return None
    base = node.base
    if isinstance(base, Index) and isinstance(base.base.type, ty.Pointer) and build.constant(base.index) == 0:
        base = base.base
    whole_only = node.base.type.union or node.field.bits is not None or node.field.packed
    return base.symbol if isinstance(base, Var) and not whole_only else None


def _separable(kernel: Kernel) -> set[Symbol]:
    other_uses: Counter[Symbol | None] = Counter()
    for node in kernel.nodes():
        if isinstance(node, Var):
            other_uses[node.symbol] += 1
        other_uses[_owner(node)] -= 1
        # From a member's address, C code can get back to the whole.
        if isinstance(node, AddressOf):
            other_uses[_owner(node.operand)] += 1
        # A member behind a pointer is a result; with a shape, the whole struct brings it back.
        if isinstance(node, Assign | Step) and isinstance(through := build.holder(node.target), Index):
            if isinstance(through.base, Var) and any(
                s.variable.expr == through.base for s in kernel.region.shapes
            ):
                other_uses[through.base.symbol] += 1
    used = {_owner(node) for node in kernel.nodes()}
    return {symbol for symbol in free_variables(kernel) if symbol in used and not other_uses[symbol]}


def _split(kernel: Kernel, separable: set[Symbol]) -> Kernel:
    paths = dict(kernel.paths)
    made: dict[Expr, Symbol] = {}

    def split(node: Node) -> Node:
        if isinstance(node, Member) and (owner := _owner(node)) in separable and owner:
            if node not in made:
                name = owner.name if node.field.anonymous else f"{owner.name}_{node.field.name}"
                made[node] = Symbol(
                    name, node.type, span=node.span, const=owner.const and isinstance(node.base, Var)
                )
                paths[made[node]] = substitute(node, paths)
            return build.var(made[node], node.span)
        return node

    kernel = kernel.rewritten(split)
    grid, block = (
        rewrite(sizes, lambda n: build.var(made[n]) if n in made else n)
        for sizes in (kernel.grid, kernel.block)
    )
    return replace(kernel, paths=paths, grid=grid, block=block)
