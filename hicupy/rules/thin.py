"""Transpose where one loop is short, as between interleaved channels and planes.

Square tiles would be mostly empty. Here a tile spans the short loop, and takes as much of the long one as
fits. An array's short rows must adjoin, so that its part of the tile is one run of memory. That is *flat*.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Assign, Binary, Block, Body, Declare, Eval, Expr, If, Loop, Node, Stmt, Target
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import sequential
from hicupy.ir.traverse import rewrite, substitute
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import (
    AWAIT_COPIES,
    BARRIER,
    THREAD_X,
    Mapping,
    are_small,
    array,
    at_least,
    copy_of,
    count_of,
    digits,
    element,
    if_worthwhile,
    launched,
    named,
    parts,
    repeat,
    replaced,
    shared_room,
    store_wide,
)
from hicupy.rules.nest import SECTOR, Axis, Nest, product
from hicupy.rules.packed import WORD, start_word
from hicupy.rules.sectors import lead_of, row_start
from hicupy.rules.vectorise import for_launcher

_SHAPES = [(32, 512), (32, 256), (16, 256), (16, 128)]  # KiB of tiles, threads
_WIDEST = 256  # bytes in a short row
# The fewest bytes of a long row in a tile. A stored one has part of a sector at each end, which matters less
# where wider elements are read.
_SHORTEST_READ, _SHORTEST_STORED = 128, 384


def thin(nest: Nest, axes: Sequence[Axis], reads: list[Access], write: Access, journal: Journal) -> Mapping:
    """The short one of the `axes` comes first, then the long one. The accesses run in rows along either."""
    room, threads = journal.choose("thin", "KiB of tiles and threads, where one loop is short", _SHAPES)
    tiling = _Thin(nest, axes, reads, write, room << 10, threads)
    mapping = tiling.mapping(journal)
    text = f"if rows along '{axes[0].name}' adjoin and are at most {tiling.widest} long, a tile spans them"
    journal.applied("transpose", nest.span, text)
    return mapping


def _lanes(access: Access) -> int:
    return max(1, WORD // access.size)


def _divided(number: Expr, divisor: Expr, into: list[Stmt]) -> tuple[Expr, Expr]:
    """Quotient and remainder, by multiplying. Both are under 2^16, and the launcher's divisor is over 1."""
    inverse = launched(build.add(build.div(build.const(1 << 32, ty.ULONG), divisor), 1), "inverse", ty.UINT)
    scaled = build.mul(build.cast(build.cast(number, ty.UINT), ty.ULONG), inverse)
    quotient = named("quotient", build.cast(build.binary(">>", scaled, 32), ty.INT), into)
    return quotient, named("remainder", build.sub(number, build.mul(quotient, divisor)), into)


class _Thin:
    def __init__(
        self, nest: Nest, axes: Sequence[Axis], reads: list[Access], write: Access, room: int, threads: int
    ) -> None:
        self.nest, self.reads, self.write, self.threads = nest, reads, write, threads
        self.short, self.long, *self.batch = axes
        self.distinct = list({read.lvalue: read for read in reads}.values())
        held = room // sum(read.size for read in self.distinct)
        largest = max(access.size for access in (write, *reads))
        if self._is_flat(write):
            shortest = _SHORTEST_READ // min(read.size for read in reads)
        else:
            shortest = _SHORTEST_STORED // largest
        # Padding makes a short row take up to 2 elements more, and a long one a word.
        self.widest = min(held // max(shortest, SECTOR) - 2, _WIDEST // largest, threads)
        if self.widest < 2 or room > shared_room(nest):
            raise Inapplicable("shared memory has no room for tiles that span a short loop")
        self.width = launched(build.maximum(build.minimum(self.short.count, self.widest), 2), "width")
        fitting = build.div(held, build.add(self.width, 2))
        self.length = launched(build.binary("&", fitting, -SECTOR), "length")
        self.tiles = {
            read.lvalue: array(
                f"{read.name}_tile", read.node.type, held + self.widest * _lanes(read), shared=True
            )
            for read in self.distinct
        }

    def _is_flat(self, access: Access) -> bool:
        return self.short.stride(access) == Poly.of(access.size)

    def mapping(self, journal: Journal) -> Mapping:
        nest, short, long, head = self.nest, self.short, self.long, list[Stmt]()
        sizes = [(f"{axis.name}_number", axis.count) for axis in self.batch]
        sizes.append((f"{long.name}_tile", parts(long.count, self.length)))
        tile = build.temporary("tile", ty.UINT, const=False)
        *outer, along = (build.cast(place, ty.INT) for place in digits(build.var(tile), sizes, head))
        head += map(Axis.declare, self.batch, outer)
        self.first = named(f"{long.name}_first", build.mul(along, self.length), head)
        self.left = named("left", build.minimum(build.sub(count_of(long), self.first), self.length), head)
        total = product(size for _, size in sizes)
        conditions = [
            are_small([*(a.count for a in nest.axes), total]),
            build.binary("==", short.count, self.width),
        ]
        for access in filter(self._is_flat, (self.write, *self.distinct)):
            pitch = for_launcher(nest, long.stride(access) or Poly(), {})
            conditions.append(build.binary("==", pitch, build.mul(short.count, access.size)))
        filled = at_least(long.count, build.div(self.length, 4))
        conditions.append(if_worthwhile(nest, journal, [filled], "very narrow nests are not tiled"))
        return Mapping(
            nest,
            "thin",
            build.conjunction(conditions),
            total,
            (build.const(self.threads),),
            self.threads,
            tile,
            (*head, *map(self._load, self.distinct), AWAIT_COPIES, BARRIER, self._walk()),
            short if self._is_flat(self.write) else long,
            tuple(self.tiles.values()),
            frozenset(self.tiles),
        )

    def _each(self, count: Expr, stride: Expr | int, action: Callable[[Expr], Body]) -> Stmt:
        word = build.var(build.temporary("word", ty.INT, const=False))
        init, test = (Declare(word.symbol, THREAD_X),), build.binary("<", word, launched(count, "words"))
        step = Assign(ty.INT, word, build.lift(stride), "+")
        return Loop(init, test, step, action(word), Target("end"), Target("next"), unroll="unroll 4")

    def _run(self, access: Access, mask: int) -> tuple[Expr, Expr, Expr]:
        """Of a flat array's run in the tile, or else the present row's: its start, lead and length."""
        axis = self.short if self._is_flat(access) else self.long
        start, lead = rewrite((row_start(access, axis), lead_of(access, axis, mask)), self._hoist)
        if axis is self.long:
            return build.binary("+", start, self.first), lead, self.left
        start, lead = substitute((start, lead), {self.long.symbol: self.long.at(self.first)})
        return start, lead, build.mul(self.left, self.width)

    def _hoist(self, node: Node) -> Node:
        """The GPU compiler would repeat a division under a test for every element."""
        if isinstance(node, Binary) and node.op in ("/", "%"):
            return self.nest.invariants.hoisted(node, "ratio")
        return node

    def _together(self, read: Access) -> int:
        """The short rows of a flat array that make one line of its tile."""
        return max(_lanes(read), _lanes(self.write))

    def _line_words(self, read: Access) -> Expr:
        """One more where a line may start within a word. An odd number spares the banks."""
        flat, lanes = self._is_flat(read), _lanes(read)
        words = build.div(build.mul(self.width, self._together(read)) if flat else self.length, lanes)
        return launched(build.binary("|", build.add(words, int(lanes > 1)), 1), f"{read.name}_words")

    def _load(self, read: Access) -> Stmt:
        flat, lanes, words = self._is_flat(read), _lanes(read), self._line_words(read)
        start, lead, length = self._run(read, lanes - 1)

        def copy(word: Expr) -> Body:
            code: list[Stmt] = []
            line, along = _divided(word, words, code)
            code += [] if flat else [self.short.declare(line)]
            before = build.mul(build.mul(line, self._together(read)), self.width) if flat else 0
            place = named("place", build.add(build.sub(build.mul(along, lanes), lead), before), code)
            target = element(self.tiles[read.lvalue], build.mul(word, lanes))
            copying = start_word(target, build.binary("+", start, place), lanes)
            return (*code, If(build.binary("<", place, length), (copying,), span=read.node.span))

        lines = build.div(self.length, self._together(read)) if flat else self.width
        return self._each(build.mul(lines, words), self.threads, copy)

    def _held(self, read: Access, across: Expr, along: Expr) -> Expr:
        """For the iteration at these places on the short and the long axis."""
        line, place = across, along
        if self._is_flat(read):
            line = build.binary(">>", along, self._together(read).bit_length() - 1)
            row = build.binary("&", along, self._together(read) - 1)
            place = build.add(build.mul(row, self.width), across)
        start = build.mul(build.mul(line, self._line_words(read)), _lanes(read))
        lead = self._run(read, _lanes(read) - 1)[1]
        return element(self.tiles[read.lvalue], build.add(build.add(start, lead), place))

    def _walk(self) -> Stmt:
        """A thread runs the iterations of a word of results. A run's words are counted from a sector."""
        lanes, sector = _lanes(self.write), SECTOR // self.write.size
        if self._is_flat(self.write):
            words = build.div(build.add(build.mul(self.length, self.width), sector), lanes)
            if lanes > 1:
                return self._walk_rows(words, lanes, sector)

            def places(_: Expr, place: Expr, into: list[Stmt]) -> tuple[Expr, Expr]:
                return _divided(place, self.width, into)[::-1]

            return self._each(words, self.threads, lambda word: self._store(word, places))
        words = launched(build.div(build.add(self.length, sector), lanes), f"{self.write.name}_words")

        def store(word: Expr) -> Body:
            code: list[Stmt] = []
            row, word = _divided(word, words, code)
            return (*code, self.short.declare(row), *self._store(word, lambda _, place, __: (row, place)))

        return self._each(build.mul(words, self.width), self.threads, store)

    def _walk_rows(self, words: Expr, lanes: int, sector: int) -> Stmt:
        """Each round takes whole rows of a flat array, so a thread finds its lanes' places only once."""
        span, lead = self.write.node.span, self._run(self.write, sector - 1)[1]
        rows = launched(build.div(self.threads, self.width), "rows")
        stride = launched(build.mul(rows, self.width), "stride")
        across, along = (array(f"{axis.name}_place", ty.INT, lanes) for axis in (self.short, self.long))

        def find(lane: Expr) -> Body:
            """By a true division, since the GPU compiler would repeat a cheap one in every round."""
            place = build.add(build.sub(build.mul(THREAD_X, lanes), lead), lane)
            later = build.cast(build.add(place, build.mul(self.width, sector)), ty.UINT)
            return (
                build.assign(element(across, lane), build.binary("%", later, self.width), span),
                build.assign(
                    element(along, lane),
                    build.sub(build.cast(build.div(later, self.width), ty.INT), sector),
                    span,
                ),
            )

        def advance(lane: Expr) -> Body:
            return (Eval(Assign(ty.INT, element(along, lane), build.mul(rows, lanes), "+")),)

        def store(word: Expr) -> Body:
            stores = self._store(word, lambda lane, *_: (element(across, lane), element(along, lane)))
            return (*stores, *repeat("lane", lanes, advance))

        head = (Declare(across.symbol), Declare(along.symbol), *repeat("lane", lanes, find))
        return If(build.binary("<", THREAD_X, stride), (*head, self._each(words, stride, store)), span=span)

    def _store(self, word: Expr, places: Callable[[Expr, Expr, list[Stmt]], tuple[Expr, Expr]]) -> Body:
        """`places` finds an iteration on both axes, from its lane and its place in the run."""
        write, lanes, code = self.write, _lanes(self.write), list[Stmt]()
        start, lead, length = self._run(write, SECTOR // write.size - 1)
        first = named("place", build.sub(build.mul(word, lanes), lead), code)
        results = array(f"{write.name}_new", write.node.type, lanes)

        def exists(lane: Expr | int) -> Expr:
            return build.binary("<", build.cast(build.add(first, lane), ty.UINT), length)

        def iteration(lane: Expr, result: Expr) -> Body:
            head: list[Stmt] = []
            across, along = places(lane, build.add(first, lane), head)
            head.append(self.long.declare(build.add(self.first, along)))
            head += [self.short.declare(across)] * self._is_flat(write)
            values = {id(read.node): self._held(read, across, along) for read in self.reads}
            body = sequential(replaced(self.nest.body, values | {id(write.node): result}))
            return (Block((*head, *copy_of(body, renamed=False))),)

        def singly(lane: Expr) -> Body:
            return (If(exists(lane), iteration(lane, element(start, build.add(first, lane)))),)

        if lanes == 1:
            return (*code, *singly(build.const(0)))
        together = (
            Declare(results.symbol),
            *repeat("lane", lanes, lambda lane: iteration(lane, element(results, lane))),
            store_wide(element(start, first), element(results, 0), lanes),
        )
        whole = build.conjunction([exists(0), exists(lanes - 1)])
        return (*code, If(whole, together, repeat("lane", lanes, singly), span=write.node.span))
