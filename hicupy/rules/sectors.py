"""Make tiles store whole sectors, though an array's rows start anywhere.

The cache must fetch or merge a sector that is written in parts, and a tile has one at both ends of each row.
So tiles overlap by a sector, and each *owns* in every row the part that starts where a sector does.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Expr
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import substitute
from hicupy.rules.journal import Inapplicable
from hicupy.rules.mapping import at_least, count_of, launched, listed, parts
from hicupy.rules.nest import SECTOR, Axis, Nest
from hicupy.rules.vectorise import for_launcher, require_rows

_FEWEST_SECTORS = 4  # across a tile; with fewer, the overlap wastes more than it gains
_FEWEST_TILES = 4  # in a row; with fewer, so may the extra tile at its end


@frozen
class Cut:
    """An axis in tiles of `length` iterations, of which each owns `step`.

    A tile starts `spare` iterations early: 0, or one less than a sector holds. The launcher may decide that.
    """

    axis: Axis
    length: int
    spare: Expr
    step: Expr
    inner: bool = False  # for a tile in which every place has an iteration

    @staticmethod
    def plain(axis: Axis, length: int) -> Cut:
        return Cut(axis, length, build.const(0), build.const(length))

    @staticmethod
    def overlapping(
        nest: Nest,
        axis: Axis,
        length: int,
        writes: Sequence[Access],
        axes: Sequence[Axis],
        always: bool = False,
    ) -> Cut:
        """Only at the launches that find the `writes` misaligned and, unless `always`, their rows long."""
        sector = SECTOR // min(write.size for write in writes)
        if length < _FEWEST_SECTORS * sector:
            raise Inapplicable(f"a tile's rows of '{writes[0].name}' are too short to overlap")
        aligned = build.conjunction(_is_aligned(nest, write, axis, axes, sector) for write in writes)
        long = build.const(1) if always else at_least(axis.count, _FEWEST_TILES * length)
        needed = build.conjunction([build.unary("!", aligned), long])
        spare, step = (
            launched(build.choice(needed, build.const(shifted), build.const(plain)), f"{axis.name}_{name}")
            for name, shifted, plain in (("spare", sector - 1, 0), ("step", length - sector, length))
        )
        return Cut(axis, length, spare, step)

    @property
    def overlaps(self) -> bool:
        return build.constant(self.spare) != 0

    @property
    def tiles(self) -> Expr:
        return parts(build.add(self.axis.count, self.spare), self.step)

    def first(self, tile: Expr) -> Expr:
        """The number of the iteration at a tile's place 0. It may be negative."""
        return build.sub(build.mul(tile, self.step), self.spare)

    def is_inner(self, first: Expr) -> Expr:
        return build.conjunction([at_least(first, 0), self.exists(build.add(first, self.length - 1))])

    def exists(self, number: Expr) -> Expr:
        if self.inner:
            return build.const(1)
        return build.binary(
            "<", build.cast(number, ty.UINT) if self.overlaps else number, count_of(self.axis)
        )

    def clipped(self, number: Expr) -> Expr:
        """The nearest iteration that exists."""
        number = build.maximum(number, 0) if self.overlaps else number
        return build.minimum(number, build.sub(count_of(self.axis), 1))

    def start(self, write: Access | None = None) -> Expr:
        """The first place that a tile owns: in the present row of a write, or else the same in all."""
        if write is None or not self.overlaps:
            return self.spare
        return build.sub(self.spare, lead_of(write, self.axis, self.spare))

    def owns(self, past_start: Expr, limit: Expr | None = None) -> Expr:
        """A `limit` that all threads stay below lets the GPU compiler drop the test, except near the end."""
        if not self.overlaps:
            return build.const(1)
        test = build.binary("<", past_start, self.step)
        surely = self.length - self.length // _FEWEST_SECTORS
        return build.binary("||", build.binary("<=", limit, surely), test) if limit else test


Cuts = dict[Axis, Cut]


def row_start(access: Access, axis: Axis) -> Expr:
    """A pointer to what the first iteration along an axis accesses, given the other indices."""
    assert access.lvalue
    return build.address(substitute(access.lvalue, {axis.symbol: axis.at(build.const(0))}))


def lead_of(access: Access, axis: Axis, mask: Expr | int) -> Expr:
    """How many elements a row starts after a multiple of `mask + 1`, which is a power of two."""
    address = build.cast(build.cast(row_start(access, axis), ty.ULONG), ty.UINT)
    return build.binary("&", build.cast(build.div(address, access.size), ty.INT), mask)


def overlap_text(names: Iterable[str]) -> str:
    return f"if rows of {listed(names)} are misaligned, tiles overlap and store whole {SECTOR}-byte sectors"


def runs_in_rows(nest: Nest, access: Access, axis: Axis, axes: Sequence[Axis]) -> bool:
    try:
        _require_numbers(nest, access, axis, axes)
    except Inapplicable:
        return False
    return True


def _require_numbers(nest: Nest, access: Access, axis: Axis, axes: Sequence[Axis]) -> None:
    if not isinstance(access.node.type, ty.Int | ty.Float):
        raise Inapplicable(f"the elements of '{access.name}' are not plain numbers")
    # What else its address needs is the same in all rows, so it is harmless for one that does not exist.
    movable = access.lvalue and nest.is_movable(access, [each.symbol for each in axes])
    if not movable or nest.origins.effects(row_start(access, axis)).reads & nest.origins.memory:
        raise Inapplicable(f"'{access.name}' is used under a condition, or at a place that is computed")
    require_rows(nest, access, axis, axes)


def _is_aligned(nest: Nest, write: Access, axis: Axis, axes: Sequence[Axis], elements: int) -> Expr:
    """For the launcher: whether all rows start at a multiple of so many elements."""
    _require_numbers(nest, write, axis, axes)
    assert write.origin and write.offset is not None
    offset = for_launcher(nest, write.offset, {each.symbol: each.start for each in axes})
    places = [build.add(build.cast(write.origin, ty.ULONG), offset)]
    places += (for_launcher(nest, each.stride(write) or Poly(), {}) for each in axes if each is not axis)
    return build.conjunction(
        build.binary("==", build.binary("%", place, elements * write.size), 0) for place in places
    )
