"""The code with which a block runs a tile of iterations.

A thread may run several iterations side by side, so each of their variables becomes an array. Past the
end of an axis it repeats the last iteration, as far as that has no effect: the loop then needs no tests.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Declare, Expr, If, Stmt, Symbol, Var
from hicupy.ir.traverse import map_each, substitute
from hicupy.passes.declarations import split_declaration
from hicupy.rules.mapping import (
    BARRIER,
    THREAD_X,
    THREAD_Y,
    WARP,
    Mapping,
    are_small,
    array,
    copy_of,
    count_of,
    digits,
    element,
    named,
    repeat,
)
from hicupy.rules.nest import Axis
from hicupy.rules.precompute import tell_crews
from hicupy.rules.sweeping import Sweeping
from hicupy.rules.tile_layout import Layout, Side

_REGISTERS = 1 << 16  # of a multiprocessor
_MOST_BLOCKS = 32  # on one


class Tiling:
    sweeping = Sweeping

    def __init__(self, layout: Layout) -> None:
        self.layout, self.nest, self.sweep = layout, layout.nest, layout.sweep
        self.sides = layout.sides
        self.works = build.binary("==", THREAD_Y, 0) if layout.sizes.crews > 1 else build.const(1)
        self.first: dict[Axis, Expr] = {}
        self.ranks: list[Expr] = []  # a thread's place along each side
        self.arrays: dict[Symbol, Var] = {}
        self.thread = build.var(build.temporary("thread", ty.UINT))

    def mapping(self, worthwhile: Expr, needed: Expr | None) -> Mapping:
        nest, head = self.nest, list[Stmt]()
        tile = build.temporary("tile", ty.UINT, const=False)
        places = [build.cast(place, ty.INT) for place in digits(build.var(tile), self.layout.counts, head)]
        head += map(Axis.declare, self.layout.batch, places)
        for side, place in zip(self.sides, places[len(self.layout.batch) :], strict=True):
            self.first[side.axis] = named(
                f"{side.axis.name}_first", self.layout.cuts[side.axis].first(place), head
            )
        width = self.sides[-1].threads
        thread = build.add(build.mul(THREAD_Y, width), THREAD_X) if self.layout.threads > width else THREAD_X
        thread = build.sub(thread, WARP * self.layout.sizes.relay)
        head.append(Declare(self.thread.symbol, build.cast(thread, ty.UINT)))
        self.ranks = self._ranks(head)
        work = self._iterations(head)
        body = (
            *head,
            *build.guarded(self._at_a_corner(needed) if needed else build.const(1), work, nest.span),
        )
        sweeps = [layout.sweep for layout in self.layout.all]
        small = are_small(
            [*(axis.count for axis in (*nest.axes, *(s.axis for s in sweeps))), self.layout.tiles]
        )
        given = dict.fromkeys(test for sweep in sweeps for test in (*sweep.given, *sweep.exists.values()))
        held = self.layout.sizes.registers * width * self.layout.rows
        return Mapping(
            nest,
            "tiles" if self.sides[1:] else "strips",
            build.conjunction([small, *given, worthwhile]),
            self.layout.tiles,
            (build.const(width), build.const(self.layout.rows)),
            width * self.layout.rows,
            tile,
            body,
            self.sides[-1].axis,
            self.layout.shared,
            frozenset(access.lvalue for sweep in sweeps for access in sweep.reads + sweep.writes),
            least_blocks=min(_REGISTERS // held, _MOST_BLOCKS) if held else 0,
        )

    def _iterations(self, head: list[Stmt]) -> Body:
        """The swept loops, and the statements around them."""
        nest, work, start, between = self.nest, list[Stmt](), 0, Body()
        effects = nest.origins.effects(nest.body[: self.sweep.position + 1])
        quiet = not (effects.impure or effects.writes & nest.origins.memory or self.layout.all[1:])
        for layout in self.layout.all:
            sweep, k = layout.sweep, layout.sweep.axis
            between += map_each(nest.body[start : sweep.position], lambda s: self._keep(s, head))
            work += build.guarded(self.works, self._around(between, quiet), nest.span)
            work += tell_crews(layout, self.works) or [BARRIER] * bool(start or sweep.waits)
            work += self.sweeping(self, layout, quiet).loop()
            start = sweep.position + 1
            between = () if sweep.declares else (build.assign(k.index, k.at(count_of(k)), k.span),)
        after = self._owned(self._around(between + nest.body[start:], False))
        return (*work, *build.guarded(self.works, after, nest.span))

    def _around(self, body: Body, quiet: bool) -> Body:
        return self.each(lambda _: body, quiet)

    def _at_a_corner(self, condition: Expr) -> Expr:
        tests = [condition]
        for side in self.sides:
            axis, first = side.axis, self.first[side.axis]
            ends = (first, self.layout.cuts[axis].clipped(build.add(first, side.length - 1)))
            tests = [substitute(test, {axis.symbol: axis.at(end)}) for test in tests for end in ends]
        return reduce(partial(build.binary, "||"), dict.fromkeys(tests))

    def _owned(self, body: Body) -> Body:
        """Where strips overlap, only one of them finishes an iteration."""
        cut = self.layout.cuts[self.sides[-1].axis]
        past = build.cast(build.sub(THREAD_X, cut.start()), ty.UINT)
        return build.guarded(cut.owns(past), body, self.nest.span)

    def bits(self, low: int, count: int) -> Expr:
        """Of the thread's number."""
        return build.binary("&", build.binary(">>", self.thread, low), (1 << count) - 1)

    def _ranks(self, head: list[Stmt]) -> list[Expr]:
        """A warp is 4 by 8, in zigzag order: shared memory serves twice as many lanes if pairs read alike."""
        if len(self.sides) == 1:
            return [THREAD_X]

        bits = self.bits
        warps = (self.sides[1].threads // 8).bit_length() - 1
        rows = build.add(build.mul(bits(5 + warps, 5), 2), bits(4, 1))
        down, along = (
            build.add(build.mul(rows, 2), bits(0, 1)),
            build.add(build.mul(bits(5, warps), 8), bits(1, 3)),
        )
        return [
            named("down", build.cast(down, ty.INT), head),
            named("along", build.cast(along, ty.INT), head),
        ]

    def _keep(self, statement: Stmt, head: list[Stmt]) -> Body:
        """A variable that is declared before the loop lasts through it."""
        if not isinstance(statement, Declare) or statement.symbol.storage == "static":
            head += [statement] * isinstance(statement, Declare)
            return () if isinstance(statement, Declare) else (statement,)
        symbol, lengths = statement.symbol, [side.copies for side in self.sides if side.copies > 1]
        if lengths:
            self.arrays[symbol] = array(symbol.name, symbol.type, *lengths)
        head.append(Declare(self.arrays[symbol].symbol if lengths else symbol, span=statement.span))
        return split_declaration(statement)[1]

    def place(self, side: Side, copy: Expr, rank: Expr | None = None) -> Expr:
        """Where along its side an iteration of this thread lies, or of the one with that `rank`."""
        run, thread = min(self.layout.run, side.copies), rank or self.ranks[self.sides.index(side)]
        within = build.binary("%", copy, run) if run > 1 else build.const(0)
        return build.add(
            build.mul(build.add(build.mul(build.div(copy, run), side.threads), thread), run), within
        )

    def each(
        self, statements: Callable[[list[Expr]], Body], quiet: bool, copies: Sequence[Expr] = ()
    ) -> Body:
        """Run statements for each of a thread's iterations. Only `quiet` ones run past the end."""
        if len(copies) < len(self.sides):
            side = self.sides[len(copies)]
            return repeat(
                f"{side.axis.name}_copy", side.copies, lambda n: self.each(statements, quiet, [*copies, n])
            )
        subscripts = [n for n, side in zip(copies, self.sides, strict=True) if side.copies > 1]
        own = {symbol: element(whole, *subscripts) for symbol, whole in self.arrays.items()}
        body = copy_of(statements(list(copies)), own, renamed=False)
        if not body:
            return ()
        head: list[Stmt] = []
        numbers = {
            side.axis: named(
                f"{side.axis.name}_number", build.add(self.first[side.axis], self.place(side, n)), head
            )
            for side, n in zip(self.sides, copies, strict=True)
        }
        cuts = self.layout.cuts
        if quiet:
            return (
                Block((*head, *(axis.declare(cuts[axis].clipped(n)) for axis, n in numbers.items()), *body)),
            )
        inside = build.conjunction(cuts[axis].exists(n) for axis, n in numbers.items())
        return (Block((*head, If(inside, (*(axis.declare(n) for axis, n in numbers.items()), *body)))),)
