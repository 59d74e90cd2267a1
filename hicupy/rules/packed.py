"""A tile of elements that are narrower than a word, which a block loads a word at a time.

Each *line* of the tile comes from one row of the array, and lies in the tile's words as it does in
memory's. A misaligned line therefore starts some way into its first word, and needs one word more.
"""

from __future__ import annotations

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Expr, If, Intrinsic, Stmt
from hicupy.rules.domains import Domain, either
from hicupy.rules.mapping import THREAD_X, THREAD_Y, WARP, array, count_of, element, named, repeat, start_copy
from hicupy.rules.nest import Axis
from hicupy.rules.sectors import Cut, Cuts, lead_of, row_start

WORD = 4  # bytes
PERIOD = 4  # evenly spaced rows that are so many apart lie alike in their words

Places = dict[Axis, Expr]  # in a tile


class PackedTile:
    """Lines run `along` one axis and follow each other `across` the other. `first` numbers place 0."""

    def __init__(
        self, read: Access, along: Cut, across: Cut, together: int, first: Places, domain: Domain
    ) -> None:
        self.read, self.along, self.across, self.together, self.first = read, along, across, together, first
        self.lanes, self.domain = WORD // read.size, domain
        self.line_pitch = along.length + self.lanes
        # Neighbouring threads take lines that are `together` apart. An odd number of words spares the banks.
        self.group_pitch = together * self.line_pitch + self.lanes * (together > 1)
        length = across.length // together * self.group_pitch
        self.array = array(f"{read.name}_tile", read.node.type, length, shared=True)

    def _line_start(self, line: Expr) -> Expr:
        line = build.cast(line, ty.UINT)
        group, within = build.div(line, self.together), build.binary("&", line, self.together - 1)
        start = build.add(build.mul(group, self.group_pitch), build.mul(within, self.line_pitch))
        return build.cast(start, ty.INT)

    @property
    def _offset(self) -> Expr:
        """Of the present line's place 0, in its first word."""
        lead = lead_of(self.read, self.along.axis, self.lanes - 1)
        return build.binary("&", build.add(lead, self.first[self.along.axis]), self.lanes - 1)

    def subscript(self, places: Places) -> Expr:
        """The index of its line must be in scope."""
        place = build.add(places[self.along.axis], self._offset)
        return build.add(self._line_start(places[self.across.axis]), place)

    def distance(self, moved: Places) -> Expr:
        """How much a subscript grows when its places grow by multiples of `PERIOD`."""
        groups = build.binary(">>", moved[self.across.axis], self.together.bit_length() - 1)
        return build.add(build.mul(groups, self.group_pitch), moved[self.along.axis])

    def load(self, cuts: Cuts, rows: int) -> Body:
        """Start to copy each word that holds an element, with `rows` of threads, a multiple of `PERIOD`."""
        lines, length = self.across.length, self.along.length
        code = self._enter(THREAD_Y)
        offset, start = named("offset", self._offset, code), named("start", self._line_start(THREAD_Y), code)

        def row(n: Expr) -> Body:
            down = build.mul(n, rows)
            line = build.add(down, THREAD_Y)

            def column(m: Expr) -> Body:
                place = build.mul(build.add(build.mul(m, WARP), THREAD_X), self.lanes)
                target = build.add(start, self.distance({self.across.axis: down, self.along.axis: place}))
                return self._copy(cuts, line, place, offset, target)

            return (Block((*self._enter(line), *repeat("column", length // (WARP * self.lanes), column))),)

        def last_words(n: Expr) -> Body:
            line = build.add(build.mul(build.add(build.mul(n, rows), THREAD_Y), WARP), THREAD_X)
            head = self._enter(line)
            offset, target = named("offset", self._offset, head), build.add(self._line_start(line), length)
            needed = build.conjunction([build.binary("<", line, lines), build.binary("!=", offset, 0)])
            return (Block((*head, If(needed, self._copy(cuts, line, build.const(length), offset, target)))),)

        whole = Block((*code, *repeat("row", lines // rows, row)))
        return (whole, *repeat("row", -(-lines // (rows * WARP)), last_words))

    def _enter(self, line: Expr) -> list[Stmt]:
        return [self.across.axis.declare(build.add(self.first[self.across.axis], line))]

    def _copy(self, cuts: Cuts, line: Expr, place: Expr, offset: Expr, target: Expr) -> Body:
        along, across = cuts[self.along.axis], cuts[self.across.axis]
        number = build.sub(build.add(self.first[along.axis], place), offset)
        tests = [
            across.exists(build.add(self.first[across.axis], line)),
            build.binary("<", number, count_of(along.axis)),
            *[build.binary(">", number, -self.lanes)] * along.overlaps,
        ]
        tests = [] if along.inner else tests
        if self.domain.others or (self.domain and not along.inner):
            within = enumerate(self.domain.along(along.axis, number, self.lanes, along.inner))
            numbers = ((build.cast(build.add(number, lane), ty.UINT), test) for lane, test in within)
            count = count_of(along.axis)
            tests.append(
                either(build.conjunction([build.binary("<", n, count), test]) for n, test in numbers)
            )
        source = build.binary("+", row_start(self.read, along.axis), number)
        copy = start_word(element(self.array, target), source, self.lanes)
        return build.guarded(build.conjunction(tests), (copy,), self.read.node.span)


def start_word(target: Expr, source: Expr, lanes: int) -> Stmt:
    """Start to copy a word of so many elements from where `source` points."""
    ends = (build.address(target), source)
    return start_copy(
        *(build.deref(Intrinsic(end.type, f"hicupy::as_wide<{lanes}>", (end,))) for end in ends)
    )
