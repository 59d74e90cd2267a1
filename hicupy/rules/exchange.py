"""Find the stores with which each iteration fills its own struct, so that a warp can make them together.

One member at a time, every store of a warp would touch all its sectors, and the cache takes each separately.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Eval, Expr, Intrinsic, Stmt
from hicupy.ir.poly import Poly
from hicupy.rules.nest import SECTOR, Axis, Nest
from hicupy.rules.vectorise import constant_part

_MOST_PIECES = 16  # in a struct; the cost of sorting them grows with the square
_MOST_PASSES = 2  # over each sector, which the cache keeps up with


@frozen
class Exchange:
    """Each of the `members` has its first write, and then the accesses that must use the same register."""

    stride: int
    members: list[list[Access]]

    @property
    def first(self) -> Access:
        return self.members[0][0]

    def store(self, pointer: Expr, registers: list[Expr]) -> Stmt:
        """`pointer` leads to the first member."""
        offsets = (constant_part(member[0]) - constant_part(self.first) for member in self.members)
        name = f"hicupy::store_members<{', '.join(map(str, (self.stride, *offsets)))}>"
        return Eval(Intrinsic(ty.VOID, name, (pointer, *map(build.address, registers)), pure=False))


def exchanges_of(nest: Nest, x: Axis) -> list[Exchange]:
    """For straight code, with neighbouring threads along `x`."""
    structs: dict[Hashable, list[Access]] = defaultdict(list)
    for access in nest.accesses:
        if access.offset is not None:
            structs[access.origin, (access.offset - constant_part(access)).key].append(access)
    return [found for accesses in structs.values() if (found := _exchange(nest, x, accesses))]


def _exchange(nest: Nest, x: Axis, accesses: list[Access]) -> Exchange | None:
    writes: dict[int, Access] = {}
    for access in accesses:
        if access.writes:
            writes.setdefault(constant_part(access), access)
    firsts = [writes[offset] for offset in sorted(writes)]
    if not firsts or not _gains(firsts, stride := (x.stride(firsts[0]) or Poly()).constant or 0):
        return None
    members = []
    for write in firsts:
        if write.reads or not nest.is_movable(write) or not nest.can_locate(write):
            return None
        later = nest.accesses[nest.accesses.index(write) + 1 :]
        met = [a for a in later if nest.may_meet(write, a) and (a not in accesses or _overlap(write, a))]
        if any(a.lvalue != write.lvalue for a in met):
            return None
        members.append([write, *met])
    return Exchange(stride, members)


def _overlap(one: Access, other: Access) -> bool:
    return -one.size < constant_part(one) - constant_part(other) < other.size


def _gains(writes: list[Access], stride: int) -> bool:
    """Whether they are whole words, side by side in one struct, that would each pass over its sectors."""
    start = constant_part(writes[0])
    spans = [(constant_part(write) - start, write.size) for write in writes]
    bits = stride | 8
    for write, (offset, size) in zip(writes, spans, strict=True):
        bits |= offset | size | ty.align_of(write.node.type)
    piece = bits & -bits
    return (
        piece >= 4
        and 0 < stride <= _MOST_PIECES * piece
        and all(at + size <= following for (at, size), (following, _) in pairwise([*spans, (stride, 0)]))
        and sum(size for _, size in spans) // piece * min(stride, SECTOR) > _MOST_PASSES * stride
    )
