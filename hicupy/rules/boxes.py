"""The code with which a thread runs its box of iterations: all the loads, then row after row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import reduce
from typing import NamedTuple

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Body, Declare, Expr, If, Stmt, Symbol
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import substitute
from hicupy.rules.mapping import (
    THREAD_X,
    THREAD_Y,
    Mapping,
    are_small,
    array,
    copy_of,
    count_of,
    digits,
    element,
    launched,
    load_wide,
    named,
    parts,
    power_of_two,
    replaced,
    store_wide,
)
from hicupy.rules.nest import Axis, Nest, product
from hicupy.rules.vectorise import Vectors


class Shape(NamedTuple):
    rows: int
    width: int  # the most threads along the fastest axis
    threads: int


class _Use(NamedTuple):
    row: int
    lane: int
    read: Access


class Box:
    def __init__(
        self,
        nest: Nest,
        order: list[Axis],
        march: Axis | None,
        vectors: Vectors | None,
        reads: list[Access],
        shape: Shape,
    ) -> None:
        self.nest, self.order, self.march, self.vectors, self.shape = nest, order, march, vectors, shape
        self.x, self.lanes = order[-1], vectors.lanes if vectors else 1
        self.wide = vectors.accesses if vectors else []
        self.size = shape.rows * self.lanes
        # Loads whose addresses differ by a constant form a run. Each has its uses, by that constant.
        self.runs: dict[Hashable, dict[int, list[_Use]]] = defaultdict(lambda: defaultdict(list))
        for use in (
            _Use(row, lane, read) for row in range(shape.rows) for lane in range(self.lanes) for read in reads
        ):
            run, bytes = self._place(use)
            self.runs[run][bytes].append(use)
        self.loads = sum(map(len, self.runs.values()))
        self.code: list[Stmt] = []
        self.values: dict[tuple[int, int], dict[int, Expr]] = defaultdict(dict)
        # For each row: the number of its first lane, of its first iteration, and its place along `march`.
        self.starts: list[Expr] = []
        self.firsts: list[Expr] = []
        self.steps: list[Expr] = []
        self.has_row: list[Expr] = []
        self.reached: dict[Expr, Expr] = {}
        self.has_lane: list[list[Expr]] = []

    def _place(self, use: _Use) -> tuple[Hashable, int]:
        read, offset = use.read, use.read.offset or Poly()
        apart: list[Hashable] = []
        along = self.march.stride(read) if self.march else None
        if along is not None:
            offset += along * use.row
        elif read.depends_on((self.march or self.x).symbol):
            apart += [use.row, self.march and read.lvalue]
        if read in self.wide:
            offset += use.lane * read.size
        elif read.depends_on(self.x.symbol):
            apart += [use.lane, self.lanes > 1 and read.lvalue]
        bytes = offset.terms.get((), 0)
        lap = round(bytes / read.size / 2**30)  # constants that are far apart may be neighbours in 32 bits
        terms = frozenset((offset - bytes).terms.items())
        return (read.origin, read.node.type, terms, bytes % read.size, lap, *apart), bytes

    def mapping(self, worthwhile: Expr) -> Mapping:
        x, shape, head = self.x, self.shape, list[Stmt]()
        lead = self.vectors.lead if self.vectors else build.const(0)
        spread = 1 if self.march else shape.rows
        boxes = parts(build.add(x.count, lead), self.lanes * spread)
        outer = [
            (f"{a.name}_number", parts(a.count, shape.rows) if a is self.march else a.count)
            for a in self.order[:-1]
        ]
        lines = product(size for _, size in outer)
        width = (
            launched(power_of_two(boxes, 1, shape.width), "width") if outer else build.const(shape.threads)
        )
        height = launched(build.div(shape.threads, width), "height")
        sizes = [("line_tile", parts(lines, height))] * bool(outer) + [
            (f"{x.name}_tile", parts(boxes, width))
        ]
        tile = build.temporary("tile", ty.UINT, const=False)
        *down, along = (build.cast(place, ty.INT) for place in digits(build.var(tile), sizes, head))
        box = build.add(build.mul(along, build.mul(width, spread)), THREAD_X)
        start = named(f"{x.name}_number", build.sub(build.mul(box, self.lanes), launched(lead, "lead")), head)
        tests, places = [build.binary("<", start, count_of(x))], []
        if outer:
            line = named("line", build.add(build.mul(down[0], height), THREAD_Y), head)
            tests.append(build.binary("<", line, launched(lines, "lines")))
            places = [
                build.cast(place, ty.INT) for place in digits(build.cast(line, ty.UINT), outer, self.code)
            ]
        self._number_rows(dict(zip(self.order, places, strict=False)), start, width)
        for run in self.runs.values():
            self._load(run)
        for row in range(shape.rows):
            self.code += build.guarded(self.has_row[row], (Block(self._row(row)),), self.nest.span)
        total = product(size for _, size in sizes)
        aligned = self.vectors.aligned(self.order) if self.vectors else build.const(1)
        small = are_small(dict.fromkeys([*(axis.count for axis in self.order), lines, total]))
        return Mapping(
            self.nest,
            "vectors" if self.vectors else "boxes",
            build.conjunction([worthwhile, small, aligned]),
            total,
            (width, height),
            shape.threads,
            tile,
            (*head, If(build.conjunction(tests), tuple(self.code), span=self.nest.span)),
            x,
        )

    def _number_rows(self, places: dict[Axis, Expr], start: Expr, width: Expr) -> None:
        x, march, code = self.x, self.march, self.code
        code += (axis.declare(place) for axis, place in places.items() if axis is not march)
        for row in range(self.shape.rows):
            if march and row:
                for shared in (self.starts, self.firsts):
                    shared.append(shared[0])
                self.has_lane.append(self.has_lane[0])
            else:
                number = named(f"{x.name}_number", build.add(start, build.mul(width, row * self.lanes)), code)
                self.starts.append(number)
                clipped = self.vectors and not row
                self.firsts.append(
                    named(f"{x.name}_first", build.maximum(number, 0), code) if clipped else number
                )
                lanes = (build.cast(build.add(number, lane), ty.UINT) for lane in range(self.lanes))
                self.has_lane.append(
                    [self._flag(x, lane) if self.vectors else build.const(1) for lane in lanes]
                )
            number = (
                named(f"{march.name}_number", build.add(build.mul(places[march], self.shape.rows), row), code)
                if march
                else self.starts[row]
            )
            self.steps.append(number)
            self.has_row.append(self._flag(march or x, number) if row else build.const(1))

    def _flag(self, axis: Axis, number: Expr) -> Expr:
        inside = build.cast(build.binary("<", number, count_of(axis)), ty.BOOL, implicit=True)
        return named(f"has_{axis.name}", inside, self.code)

    def _indices(self, row: int, number: Expr) -> dict[Symbol, Expr]:
        return {self.x.symbol: self.x.at(number)} | (
            {self.march.symbol: self.march.at(self.steps[row])} if self.march else {}
        )

    def _any(self, uses: Iterable[_Use]) -> Expr:
        """Whether one of these iterations exists. The box has some, and its rows run out from the end."""
        first: dict[int, int] = {}
        tests = []
        for use in uses:
            if use.read.conditional:
                tests.append(self._reaches(use))
            else:
                first[use.lane] = min(use.row, first.get(use.lane, use.row))
        for row in sorted(set(first.values())):
            lanes = [lane for lane in first if first[lane] == row]
            some = [] if len(lanes) == self.lanes else [_either(self.has_lane[row][lane] for lane in lanes)]
            tests.append(build.conjunction([self.has_row[row], *some]))
            if not some:
                break
        return _either(tests)

    def _reaches(self, use: _Use) -> Expr:
        """Whether an iteration exists, and makes a read that is under conditions."""
        indices = self._indices(use.row, build.add(self.starts[use.row], use.lane))
        guards = substitute(use.read.guards or (), indices)
        test = build.conjunction([self.has_row[use.row], self.has_lane[use.row][use.lane], *guards])
        if test not in self.reached:
            self.reached[test] = named("reached", build.cast(test, ty.BOOL, implicit=True), self.code)
        return self.reached[test]

    def _pointer(self, access: Access, row: int) -> Expr:
        """To a row's first lane. It is found from an iteration that exists, so that no sum wraps."""
        assert access.lvalue
        found = build.address(substitute(access.lvalue, self._indices(row, self.firsts[row])))
        if access not in self.wide or self.firsts[row] is self.starts[row]:
            return found
        return build.binary("+", found, build.sub(self.starts[row], self.firsts[row]))

    def _load(self, run: dict[int, list[_Use]]) -> None:
        bytes, (row, lane, read) = min(
            ((bytes, uses[0]) for bytes, uses in run.items()), key=lambda pair: pair[1].row
        )
        size, wide = read.size, read in self.wide
        assert read.lvalue
        if wide or not lane:
            found = self._pointer(read, row)
        else:
            found = build.address(
                substitute(read.lvalue, self._indices(row, build.add(self.starts[row], lane)))
            )
        pointer = named(f"{read.name}_at", found, self.code) if self.nest.can_locate(read) else found
        zero = bytes // size - lane * wide  # the element that it points to
        anchor = self.vectors.anchor if self.vectors and wide else 0
        chunks: dict[int, dict[int, list[_Use]]] = defaultdict(dict)
        for at, uses in sorted(run.items()):
            chunk, within = divmod(at // size - anchor, self.lanes if wide else 1)
            chunks[chunk][within] = uses
        for chunk, elements in chunks.items():
            first = anchor + chunk * (self.lanes if wide else 1) - zero
            whole = len(elements) > 1
            registers = array(f"{read.name}_part", read.node.type, *[self.lanes] * whole)
            load = (
                load_wide(element(registers, 0), element(pointer, first), self.lanes)
                if whole
                else build.assign(registers, element(pointer, first + min(elements)), read.node.span)
            )
            needed = self._any(use for uses in elements.values() for use in uses)
            self.code += [Declare(registers.symbol), *build.guarded(needed, (load,), read.node.span)]
            for within, uses in elements.items():
                for use in uses:
                    self.values[use.row, use.lane][id(use.read.node)] = element(registers, *[within] * whole)

    def _row(self, row: int) -> Body:
        span, stores = (
            self.nest.span,
            [access for access in self.nest.accesses if access.writes and access in self.wide],
        )
        results = [array(f"{store.name}_new", store.node.type, self.lanes) for store in stores]
        code: list[Stmt] = [Declare(result.symbol) for result in results]
        for lane in range(self.lanes):
            values = self.values[row, lane] | {
                id(s.node): element(r, lane) for s, r in zip(stores, results, strict=True)
            }
            indices = self._indices(row, build.add(self.starts[row], lane))
            body = (
                *(Declare(symbol, value) for symbol, value in indices.items()),
                *replaced(self.nest.body, values),
            )
            code += build.guarded(self.has_lane[row][lane], (Block(copy_of(body)),), span)
        ends = build.conjunction([self.has_lane[row][0], self.has_lane[row][-1]])
        for store, result in zip(stores, results, strict=True):
            pointer = named(f"{store.name}_at", self._pointer(store, row), code)
            singly = tuple(
                If(
                    self.has_lane[row][lane],
                    (build.assign(element(pointer, lane), element(result, lane), store.node.span),),
                )
                for lane in range(self.lanes)
            )
            code.append(
                If(
                    ends,
                    (store_wide(element(pointer, 0), element(result, 0), self.lanes),),
                    singly,
                    span=store.node.span,
                )
            )
        return tuple(code)


def _either(conditions: Iterable[Expr]) -> Expr:
    terms = list(dict.fromkeys(conditions))
    return (
        build.const(1)
        if any(map(build.constant, terms))
        else reduce(lambda a, b: build.binary("||", a, b), terms)
    )
