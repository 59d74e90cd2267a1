"""How spaces of any rank map onto CUDA's x, y and z. The last dimension is x."""

from collections.abc import Sequence
from functools import cache

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Builtin, Const, Expr, Launched

MAX_THREADS = 1024
GRID_LIMITS = (2**31 - 1, 65535, 65535)
_DEEPEST_BLOCK = 64


@cache
def first_block(axis: int) -> Builtin:
    """A grid too large for CUDA runs in slices; this is where the present one starts."""
    return Builtin(ty.ULONG, f"first_block_{'xyz'[axis]}")


@frozen
class Geometry:
    """`grid` and `block` are the user's sizes, and `most_blocks` the largest that each grid size can be."""

    grid: tuple[Expr, ...]
    block: tuple[Expr, ...]
    most_blocks: tuple[int, ...]

    def blocks(self, dimension: int) -> Expr:
        type = ty.UINT if self.most_blocks[dimension] <= ty.INT.max else ty.ULONG
        return _size(self.grid[dimension], type, "grid", dimension, "blocks")

    def threads(self, dimension: int) -> Expr:
        return _size(self.block[dimension], ty.INT, "block", dimension, "threads")

    def thread_count(self, dimensions: Sequence[int] | None = None) -> Expr:
        return build.product(
            self.threads(d) for d in (range(len(self.block)) if dimensions is None else dimensions)
        )

    @property
    def grid_axes(self) -> list[range]:
        return _axes(len(self.grid), 3)

    @property
    def block_axes(self) -> list[range]:
        shallow = len(self.block) == 3 and (build.constant(self.block[0]) or MAX_THREADS) <= _DEEPEST_BLOCK
        return _axes(len(self.block), 3 if shallow else 2)

    def block_index(self, dimension: int) -> Expr:
        axis, sharing = next((n, dims) for n, dims in enumerate(self.grid_axes) if dimension in dims)
        most = 1
        for shared in sharing:
            most *= self.most_blocks[shared]
        index: Expr = Builtin(ty.UINT, f"blockIdx.{'xyz'[axis]}")
        if most > GRID_LIMITS[axis]:
            index = build.add(
                build.cast(first_block(axis), ty.UINT if most <= ty.INT.max else ty.ULONG), index
            )
        found = _digit(index, [self.blocks(d) for d in sharing], dimension - sharing.start)
        return build.cast(found, ty.UINT if self.most_blocks[dimension] <= ty.INT.max else ty.ULONG)

    def thread_index(self, dimension: int) -> Expr:
        axis, sharing = next((n, dims) for n, dims in enumerate(self.block_axes) if dimension in dims)
        index = Builtin(ty.UINT, f"threadIdx.{'xyz'[axis]}")
        return _digit(index, [self.threads(d) for d in sharing], dimension - sharing.start)

    def thread_number(self, dimensions: Sequence[int] | None = None) -> Expr:
        """A thread's place among those that differ from it only along these dimensions."""
        number: Expr = build.const(0)
        for d in range(len(self.block)) if dimensions is None else dimensions:
            number = build.add(build.mul(number, self.threads(d)), self.thread_index(d))
        return number

    def is_first(self, dimensions: Sequence[int]) -> Expr:
        return build.conjunction(build.binary("==", self.thread_index(d), 0) for d in dimensions)


def _size(size: Expr, type: ty.Int, space: str, dimension: int, name: str) -> Expr:
    if isinstance(size, Const):
        return build.const(max(1, size.value))  # an empty launch runs nothing
    return Launched(type, Builtin(type, f"region->{space}[{dimension}]"), f"{name}_{dimension}")


def _axes(rank: int, most: int) -> list[range]:
    """The dimensions on each axis. The last axis takes all that are left."""
    count = min(rank, most)
    return [range(rank - 1 - n if n < count - 1 else 0, rank - n) for n in range(count)]


def _digit(number: Expr, sizes: list[Expr], position: int) -> Expr:
    if build.constant(sizes[position]) == 1:
        return Const(number.type, 0)
    for size in sizes[position + 1 :]:
        number = build.div(number, size)
    return build.binary("%", number, sizes[position]) if position else number
