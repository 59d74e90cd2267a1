"""The code with which a thread runs its box of iterations: all the loads, then row after row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import product as pairs
from typing import NamedTuple

from hicupy.analysis.accesses import Access
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    Aggregate,
    Assign,
    Block,
    Body,
    Cast,
    Const,
    Declare,
    Expr,
    If,
    Index,
    Node,
    Stmt,
    Switch,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, substitute, symbols, walk
from hicupy.rules.domains import either
from hicupy.rules.exchange import Exchange
from hicupy.rules.harmless import may_fail
from hicupy.rules.mapping import (
    THREAD_X,
    THREAD_Y,
    Mapping,
    are_small,
    array,
    at_least,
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

# A box with sheets is held to the registers that so many threads can have, if its loads leave enough over.
_LEAST_RESIDENT = 512
_MOST_HELD_WORDS = 108
_MANY_LANES = 8


class Shape(NamedTuple):
    rows: int
    width: int  # the most threads along the fastest axis
    threads: int
    sheets: int = 1  # of so many rows each, along a second axis


class _Use(NamedTuple):
    row: int
    lane: int
    read: Access


class Box:
    def __init__(
        self,
        nest: Nest,
        order: list[Axis],
        marches: list[Axis],
        vectors: Vectors | None,
        reads: list[Access],
        shape: Shape,
        exchanges: Sequence[Exchange] = (),
    ) -> None:
        self.nest, self.order, self.vectors, self.shape = nest, order, vectors, shape
        self.marches = dict(zip(marches, (shape.rows, shape.sheets)[: 1 + (shape.sheets > 1)], strict=False))
        # Then the last boxes move back inside the nest, so that their many loads need no tests.
        self.is_pulled_back = shape.sheets > 1
        # Where each row lies in the box, along the axes of the march or else along the fastest.
        self.rows = list(pairs(*map(range, self.marches.values() or [shape.rows])))
        self.reads, self.exchanges = reads, exchanges
        self.x, self.lanes = order[-1], vectors.lanes if vectors else 1
        self.wide = vectors.accesses if vectors else []
        self.size = len(self.rows) * self.lanes
        # Loads whose addresses differ by a constant form a run. Each has its uses, by that constant.
        self.runs: dict[Hashable, dict[int, list[_Use]]] = defaultdict(lambda: defaultdict(list))
        for use in map(_Use._make, pairs(range(len(self.rows)), range(self.lanes), reads)):
            run, bytes = self._place(use)
            self.runs[run][bytes].append(use)
        self.loads = sum(map(len, self.runs.values()))
        self.words = sum(-(-uses[0].read.size // 4) for run in self.runs.values() for uses in run.values())
        self.code: list[Stmt] = []
        self.values: dict[tuple[int, int], dict[int, Expr]] = defaultdict(dict)
        # For each row: the number of its first lane, of its first iteration, and its steps in the march.
        self.starts: list[Expr] = []
        self.firsts: list[Expr] = []
        self.steps: list[dict[Axis, Expr]] = []
        self.has_row: list[Expr] = []
        self.reached: dict[Expr, Expr] = {}
        self.has_lane: list[list[Expr]] = []

    def _place(self, use: _Use) -> tuple[Hashable, int]:
        read, offset = use.read, use.read.offset or Poly()
        apart: list[Hashable] = []
        for axis, steps in zip(self.marches or [self.x], self.rows[use.row], strict=True):
            along = axis.stride(read) if self.marches else None
            if along is not None:
                offset += along * steps
            elif read.depends_on(axis.symbol):
                apart += [steps, bool(self.marches) and read.lvalue]
        if read in self.wide:
            offset += use.lane * read.size
        elif read.depends_on(self.x.symbol):
            apart += [use.lane, self.lanes > 1 and read.lvalue]
        bytes = offset.terms.get((), 0)
        lap = round(bytes / read.size / 2**30)  # constants that are far apart may be neighbours in 32 bits
        terms = (offset - bytes).key
        return (read.origin, read.node.type, terms, bytes % read.size, lap, *apart), bytes

    def mapping(self, worthwhile: Expr) -> Mapping:
        x, shape, head = self.x, self.shape, list[Stmt]()
        lead = self.vectors.lead if self.vectors else build.const(0)
        spread = 1 if self.marches else shape.rows
        boxes = parts(build.add(x.count, lead), self.lanes * spread)
        outer = [
            (f"{a.name}_number", parts(a.count, self.marches[a]) if a in self.marches else a.count)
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
        self._work()
        total = product(size for _, size in sizes)
        aligned = self.vectors.aligned(self.order) if self.vectors else build.const(1)
        small = are_small(dict.fromkeys([*(axis.count for axis in self.order), lines, total]))
        long = [at_least(axis.count, steps) for axis, steps in self.marches.items() if self.is_pulled_back]
        held = shape.sheets > 1 and (self.streams or self.words <= _MOST_HELD_WORDS)
        return Mapping(
            self.nest,
            "vectors" if self.vectors else "boxes",
            build.conjunction([worthwhile, small, aligned, *long]),
            total,
            (width, height),
            shape.threads,
            tile,
            (*head, If(build.conjunction(tests), tuple(self.code), span=self.nest.span)),
            x,
            least_blocks=_LEAST_RESIDENT // shape.threads if held else 0,
        )

    def _number_rows(self, places: dict[Axis, Expr], start: Expr, width: Expr) -> None:
        x, code = self.x, self.code
        code += (axis.declare(place) for axis, place in places.items() if axis not in self.marches)
        walks = [self._walk(axis, places[axis]) for axis in self.marches]
        for row, place in enumerate(self.rows):
            if walks and row:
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
            steps = [walk[step] for walk, step in zip(walks, place, strict=False)]
            self.steps.append({axis: number for axis, (number, _) in zip(self.marches, steps, strict=True)})
            flags = [self._flag(x, self.starts[row])] if row and not walks else [flag for _, flag in steps]
            self.has_row.append(build.conjunction(flags))

    def _walk(self, axis: Axis, place: Expr) -> list[tuple[Expr, Expr]]:
        """The number of each step along an axis, and whether the thread has that iteration."""
        length, steps = self.marches[axis], []
        own = first = build.mul(place, length)
        if self.is_pulled_back:
            last = build.sub(count_of(axis), length)
            first = named(f"{axis.name}_first", build.minimum(own, last), self.code)
        for step in range(length):
            number = named(f"{axis.name}_number", build.add(first, step), self.code)
            if self.is_pulled_back:
                steps.append((number, at_least(number, own) if step < length - 1 else build.const(1)))
            else:
                steps.append((number, self._flag(axis, number) if step else build.const(1)))
        return steps

    def _flag(self, axis: Axis, number: Expr) -> Expr:
        inside = build.cast(build.binary("<", number, count_of(axis)), ty.BOOL, implicit=True)
        return named(f"has_{axis.name}", inside, self.code)

    def _indices(self, row: int, number: Expr) -> dict[Symbol, Expr]:
        return {axis.symbol: axis.at(n) for axis, n in ({self.x: number} | self.steps[row]).items()}

    def _any(self, uses: Iterable[_Use]) -> Expr:
        """Whether one of these iterations exists. The box has some, and its rows run out from the end."""
        first: dict[int, int] = {}
        tests = []
        for use in uses:
            if use.read.conditional or (self.is_pulled_back and self._is_written(use.read)):
                tests.append(self._reaches(use))
            elif self.is_pulled_back:
                first[use.lane] = 0
            else:
                first[use.lane] = min(use.row, first.get(use.lane, use.row))
        for row in sorted(set(first.values())):
            lanes = [lane for lane in first if first[lane] == row]
            some = [] if len(lanes) == self.lanes else [either(self.has_lane[row][lane] for lane in lanes)]
            tests.append(build.conjunction([*[self.has_row[row]] * (row > 0), *some]))
            if not some:
                break
        return either(tests)

    def _is_written(self, read: Access) -> bool:
        return any(access.writes and access.may_meet(read) for access in self.nest.accesses)

    def _reaches(self, use: _Use) -> Expr:
        """Whether the thread has an iteration, and that makes a read which may be under conditions."""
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
            if wide and isinstance(read.node.type, ty.Record):
                self._load_structs(read, build.binary("+", pointer, first), elements)
                continue
            whole = len(elements) > 1
            registers = array(f"{read.name}_part", read.node.type, *[self.lanes] * whole)
            load = (
                load_wide(element(registers, 0), element(pointer, first), self.lanes)
                if whole
                else build.assign(registers, element(pointer, first + min(elements)), read.node.span)
            )
            needed = self._any(use for uses in elements.values() for use in uses)
            zeros = (
                Aggregate(registers.type, (), ()) if whole else build.convert(build.const(0), registers.type)
            )
            cleared = self._runs_all_lanes and isinstance(read.node.type, ty.Int | ty.Float)
            self.code += [
                Declare(registers.symbol, zeros if cleared else None),
                *build.guarded(needed, (load,), read.node.span),
            ]
            for within, uses in elements.items():
                for use in uses:
                    self.values[use.row, use.lane][id(use.read.node)] = element(registers, *[within] * whole)

    def _load_structs(self, read: Access, pointer: Expr, elements: dict[int, list[_Use]]) -> None:
        """Together only if all are needed, since they may reach far beyond the array."""
        registers, span = array(f"{read.name}_part", read.node.type, self.lanes), read.node.span
        needed = {within: self._any(uses) for within, uses in elements.items()}
        loads: Body = ()
        for within, test in needed.items():
            load = build.assign(element(registers, within), element(pointer, within), span)
            loads += build.guarded(test, (load,), span)
            for use in elements[within]:
                self.values[use.row, use.lane][id(use.read.node)] = element(registers, within)
        if len(elements) == self.lanes:
            together = load_wide(element(registers, 0), element(pointer, 0), self.lanes)
            loads = (If(build.conjunction(needed.values()), (together,), loads, span=span),)
        self.code += (Declare(registers.symbol), *loads)

    @cached_property
    def _is_inert(self) -> bool:
        """Whether a lane or row without an iteration may work on whatever its registers hold."""
        nest, writes = self.nest, [access for access in self.nest.accesses if access.writes]
        return (
            not (nest.reductions or nest.effects.impure or self.exchanges)
            and (not self.vectors or all(write in self.wide for write in writes))
            and all(nest.can_wait(a, writes) if a.writes else a in self.reads for a in nest.accesses)
            and all(_cannot_fail(nest, node) for node in walk(nest.body))
        )

    @cached_property
    def _is_harmless(self) -> bool:
        """Whether all rows do so. With no branches between them, the long sums of a large stencil overlap."""
        floating = all(isinstance(access.node.type, ty.Float) for access in self.nest.accesses)
        return self.is_pulled_back and floating and not contains(self.nest.body, If) and self._is_inert

    @cached_property
    def _runs_all_lanes(self) -> bool:
        """Narrow lanes then share the work of unpacking their neighbours."""
        return self.lanes >= _MANY_LANES and self._is_inert

    @property
    def streams(self) -> bool:
        """Whether no test stands among its loads and sums, so that the GPU compiler can take them in turn."""
        tested = any(read.conditional or self._is_written(read) for read in self.reads)
        return self._is_harmless and not (self.vectors or tested)

    def _work(self) -> None:
        """Harmless rows all work before any of them stores."""
        stores = [a for a in self.nest.accesses if a.writes and (self._is_harmless or a in self.wide)]
        last: list[Stmt] = []
        for row, exists in enumerate(self.has_row):
            results = {store: array(f"{store.name}_new", store.node.type, self.lanes) for store in stores}
            storing = tuple(s for store, result in results.items() for s in self._store(row, store, result))
            storing += tuple(self._exchange(row, each, results) for each in self.exchanges)
            work = (*map(Declare, symbols(results.values())), *self._row(row, results))
            if self._is_harmless:
                self.code += work
            last += build.guarded(
                exists, (Block(storing if self._is_harmless else work + storing),), self.nest.span
            )
        self.code += last

    def _exchange(self, row: int, exchange: Exchange, results: dict[Access, Var]) -> Stmt:
        """It adds the members' registers to the `results`."""
        for member in exchange.members:
            results |= dict.fromkeys(member, array(f"{member[0].name}_new", member[0].node.type, 1))
        registers = [element(results[member[0]], 0) for member in exchange.members]
        return exchange.store(self._pointer(exchange.first, row), registers)

    def _row(self, row: int, results: dict[Access, Var]) -> Body:
        code: list[Stmt] = []
        for lane in range(self.lanes):
            values = self.values[row, lane] | {id(s.node): element(r, lane) for s, r in results.items()}
            indices = self._indices(row, build.add(self.starts[row], lane))
            body = (
                *(Declare(symbol, value) for symbol, value in indices.items()),
                *replaced(self.nest.body, values),
            )
            exists = build.const(1) if self._is_harmless or self._runs_all_lanes else self.has_lane[row][lane]
            code += build.guarded(exists, (Block(copy_of(body)),), self.nest.span)
        return tuple(code)

    def _store(self, row: int, store: Access, result: Var) -> Body:
        code, span, has_lane = list[Stmt](), store.node.span, self.has_lane[row]
        pointer = named(f"{store.name}_at", self._pointer(store, row), code)
        if not self.vectors:
            return (*code, build.assign(element(pointer, 0), element(result, 0), span))
        singly = tuple(
            If(has_lane[lane], (build.assign(element(pointer, lane), element(result, lane), span),))
            for lane in range(self.lanes)
        )
        together = (
            store_wide(element(pointer, 0), element(result, 0), self.lanes, store in self.vectors.exchanged),
        )
        return (*code, If(build.conjunction([has_lane[0], has_lane[-1]]), together, singly, span=span))


def _cannot_fail(nest: Nest, node: Node) -> bool:
    """Whatever values its operands have. The accesses to memory have moved out of the body."""
    match node:
        case Assign(ty.Int(), op="/" | "%") | Cast(ty.Int(), Expr(ty.Float())) | Switch():
            return False
        case Index(base=Expr(ty.Array()), index=Const()):
            return True
    return not may_fail(nest, node)
