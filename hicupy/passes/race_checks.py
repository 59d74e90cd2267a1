"""Warn of the races between a partitioned loop's iterations that are certain. `verify` finds the others.

A race is certain if every iteration makes both accesses, and their addresses meet a few iterations apart.
A count that is not known is taken to be large.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from hicupy.analysis.accesses import Access, accesses_of
from hicupy.analysis.origins import Origins, Places, declared_in
from hicupy.analysis.reducible import clause_hint
from hicupy.analysis.trips import count_trips
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import SHARED, Barrier, Broken, Partition, Singular
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Intrinsic, Step, Var
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.passes.context import Context

# In iterations: of the partitioned loop, and of one loop inside it.
_FURTHEST, _FURTHEST_INSIDE = 16, 2
_MOST_PAIRS = 400


def check_races(kernel: Kernel, context: Context) -> Kernel:
    loops = list(find(kernel.body, Partition))
    if not loops or contains(kernel.body, (Broken, *SHARED)):  # a tile gives each block its own
        return kernel
    origins = Origins(kernel)
    reduced = frozenset().union(*(origins.covered(r.section) for loop in loops for r in loop.reductions))
    # With a geometry each thread has its own variables, and may mean to.
    written = origins.effects(loops).writes - origins.memory if not kernel.has_geometry else frozenset()
    scalars = frozenset(symbol for symbol in written if isinstance(symbol.type, ty.Int | ty.Float))
    accesses = [a for a in accesses_of(kernel, origins, scalars) if a.places.isdisjoint(reduced)]
    for loop in loops:
        if not contains(loop, (Barrier, Singular)):
            inside = [access for access in accesses if any(loop is each for each in access.loops)]
            _Loop(kernel, origins, loop, inside, scalars).warn(context)
    return kernel


def _header(access: Access, loop: object) -> Counted | None:
    found = (fact.holds for fact in access.facts if fact.statement is loop)
    return next((holds for holds in found if isinstance(holds, Counted)), None)


def _has_more_than(header: Counted, iterations: int) -> bool:
    if not isinstance(header.start.type, ty.Int) or not isinstance(header.bound.type, ty.Int):
        return False
    count = build.constant(count_trips(header.start, header.comparison, header.bound, header.step)[0])
    return count is None or count > iterations


class _Loop:
    def __init__(
        self, kernel: Kernel, origins: Origins, loop: Partition, accesses: list[Access], scalars: Places
    ) -> None:
        assert isinstance(loop.index, Var)
        self.kernel, self.origins, self.loop, self.index = kernel, origins, loop, loop.index.symbol
        self.accesses, self.scalars = accesses, scalars - declared_in(walk(loop)) - {self.index}
        self.written = origins.effects(loop).writes

    def warn(self, context: Context) -> None:
        first, last = self.kernel.span, self.kernel.region.closing
        for write, other, words, hint in (*self._carried(), *self._meetings()):
            # One message about a variable is enough for a kernel.
            told = (d.message for d in context.report.diagnostics if first < d.span < last)
            if not any(f"'{write.name}'" in message for message in told):
                context.report.warning("race", other.node.span, f"race on '{write.name}': {words}", hint)

    def _carried(self) -> Iterator[tuple[Access, Access, str, str]]:
        """Those of an outermost loop are refused when the region is split into launches."""
        for symbol in sorted(self.scalars, key=lambda symbol: symbol.name):
            uses = [access for access in self.accesses if access.places == {symbol}]
            is_inner = uses and sum(isinstance(loop, Partition) for loop in uses[0].loops) > 1
            if is_inner and self._is_certain(uses[0]) and self._is_passed_on(uses[0]):
                words = f"each iteration of the loop over '{self.index.name}' reads what another leaves in it"
                clause = clause_hint(symbol, symbol.name, self.loop, self.kernel, self.origins)
                hint = f"{clause}; or drop the 'loop_partition'"
                yield uses[0], uses[0], words, hint

    def _is_passed_on(self, first: Access) -> bool:
        """Whether the first read of a variable is in an update of it, with nothing before that sets it."""
        for node in walk(self.loop.body):
            if isinstance(node, Call | Intrinsic) and first.places & self.origins.effects(node).writes:
                break
            if isinstance(node, Assign | Step) and node.target == first.node:
                return any(part is first.node for part in walk(node)) and first.reads
            if node is first.node or (isinstance(node, Partition) and node.index == first.node):
                break
        return False

    def _meetings(self) -> Iterator[tuple[Access, Access, str, str]]:
        memory, name = self.origins.global_memory, self.index.name
        steady = [
            a for a in self.accesses if a.places <= memory and self._is_certain(a) and self._is_steady(a)
        ]
        pairs = ((w, other) for w in steady if w.writes for other in steady if other.origin == w.origin)
        for write, other in islice(pairs, _MOST_PAIRS):
            apart = self._distance(write, other)
            if apart is None or not self._is_shared_out(write, abs(apart) or 1):
                continue
            if apart:
                uses = "reads" if other.reads else "also writes"
                shifted = f"{name} {'+' if apart > 0 else '-'} {abs(apart)}"
                words = f"iteration {name} {uses} the element that iteration {shifted} writes"
                words += f" on line {write.node.span.line}" * (write.node.span.line != other.node.span.line)
                yield write, other, words, "drop the 'loop_partition', or write the results to another array"
            elif other.reads:
                words = f"every iteration of the loop over '{name}' reads and writes the same element"
                hint = "for a sum or the like, add a 'reduction' clause, or put 'atomic' before the statement"
                yield write, other, words, hint

    def _inner(self, access: Access) -> list[Counted | None]:
        position = next(n for n, each in enumerate(access.loops) if each is self.loop)
        return [_header(access, loop) for loop in access.loops[position + 1 :]]

    def _is_certain(self, access: Access) -> bool:
        """Whether each iteration makes it, for the same values of the inner indices."""
        return not access.conditional and all(
            header
            and _has_more_than(header, 0)
            and self.written.isdisjoint(self.origins.effects([header.start, header.bound, header.step]).reads)
            for header in self._inner(access)
        )

    def _is_steady(self, access: Access) -> bool:
        """Whether its address changes only with the loops' indices."""
        if access.offset is None or access.origin is None or access.stride(self.index) is None:
            return False
        indices = {self.index, *(header.index.symbol for header in self._inner(access) if header)}
        origin = access.origin if isinstance(access.origin.type, ty.Pointer) else build.address(access.origin)
        read = self.origins.effects([origin, *access.offset.atoms]).reads
        return self.written.isdisjoint(read - indices) and indices.isdisjoint(symbols(origin))

    def _distance(self, write: Access, other: Access) -> int | None:
        """What to add to the index for `write` to reach the place of `other`; 0 if it makes no difference."""
        stride, header = write.stride(self.index), _header(write, self.loop)
        step = header and build.constant(header.step)
        if stride is None or stride != other.stride(self.index) or not header or not step:
            return None
        assert write.offset is not None and other.offset is not None
        gap = other.offset - write.offset
        if stride == Poly():
            return 0 if gap == Poly() and _has_more_than(header, 1) else None
        if gap == Poly():
            return None
        slides = [Poly()]
        for inner in filter(None, self._inner(write)):
            if (along := write.stride(inner.index.symbol)) and (each := build.constant(inner.step)):
                reach = range(-_FURTHEST_INSIDE, _FURTHEST_INSIDE + 1)
                slides += [along * (each * n) for n in reach if n and _has_more_than(inner, abs(n))]
        for apart in (sign * n for n in range(1, _FURTHEST + 1) for sign in (-1, 1)):
            if gap - stride * (step * apart) in slides and _has_more_than(header, abs(apart)):
                return apart * step
        return None

    def _is_shared_out(self, access: Access, apart: int) -> bool:
        """Whether iterations that far apart can fall to different threads."""
        if not self.kernel.has_geometry:
            return True
        around = [each for each in access.loops if isinstance(each, Partition)]
        around = around[: next(n for n, each in enumerate(around) if each is self.loop)]
        blocks = self.kernel.grid[sum(bool(each.over_block) for each in around) :][
            : bool(self.loop.over_block)
        ]
        threads = self.kernel.block[sum(each.over_thread for each in around) :][: self.loop.over_thread]
        workers = build.constant(build.product([*blocks, *threads]))
        return workers is None or apart % max(1, workers) != 0
