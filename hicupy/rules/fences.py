"""Where a loop that stays on the device needs a barrier before a statement that writes memory.

Every thread reads what the loop's control needs, and none may change that until all have read it. Since a
barrier follows every write, only the reads since the last write matter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from hicupy.analysis.accesses import Access, accesses_of
from hicupy.analysis.origins import REACHED, Origins, Places
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.atomics import is_atomic
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import copy_number
from hicupy.ir.nodes import AddressOf, Block, Body, Eval, Expr, If, Jump, Loop, Stmt, Target
from hicupy.rules.mapping import launched


class _Read(NamedTuple):
    places: Places
    access: Access | None  # while its address still means what it did


_Reads = frozenset[_Read]


def _placed(write: Access) -> Access:
    """An atomic writes only the element that it names."""
    if is_atomic(write.node) and isinstance(address := write.node.arguments[0], AddressOf):
        return write.moved_to(address.operand)
    return write


class Fences:
    """`memory` is all that threads share. `writes` tells the statements that a barrier follows."""

    def __init__(
        self, kernel: Kernel, origins: Origins, memory: Places, loop: Loop, writes: Callable[[Stmt], bool]
    ) -> None:
        self.kernel, self.origins, self.memory, self.writes = kernel, origins, memory, writes
        self.numbers = {origins.place_of(c.symbol): n for n, c in enumerate(kernel.captures)}
        self._before: dict[int, _Reads] = defaultdict(frozenset)
        self._at: dict[Target | None, _Reads] = defaultdict(frozenset)
        self._accesses: dict[int, list[Access]] = {}
        self._statement(loop, frozenset())

    def needed_before(self, statement: Stmt) -> Expr:
        """The launcher decides where it depends on two arguments being one array."""
        pairs: set[tuple[int, int]] = set()
        written = [
            _placed(a) for a in accesses_of(self._alone(statement), self.origins, self.memory) if a.writes
        ]
        for read in self._before[id(statement)]:
            for write in written:
                if self._are_apart(read.access, write, statement):
                    continue
                if REACHED in read.places | write.places or read.places & write.places:
                    return build.const(1)
                ours, theirs = (places & self.numbers.keys() for places in (read.places, write.places))
                pairs |= {(self.numbers[one], self.numbers[other]) for one in ours for other in theirs}
        if not pairs:
            return build.const(0)
        apart = build.conjunction(build.binary("!=", *map(copy_number, pair)) for pair in sorted(pairs))
        return launched(build.unary("!", apart), "may_overlap", ty.INT)

    def _are_apart(self, read: Access | None, write: Access, statement: Stmt) -> bool:
        """Such as `size[level]` and `size[level + 1]`."""
        if not read or read.offset is None or write.offset is None or read.origin != write.origin:
            return False
        changed = self.origins.effects(statement).writes | self.memory
        distance = (write.offset - read.offset).constant
        return (
            distance is not None
            and (distance >= read.size or -distance >= write.size)
            and changed.isdisjoint(self._located_by(read) | self._located_by(write))
        )

    def _located_by(self, access: Access) -> Places:
        return self.origins.effects(build.address(access.lvalue)).reads if access.lvalue else frozenset()

    def _alone(self, node: Stmt | Expr) -> Kernel:
        return replace(self.kernel, body=(Eval(node) if isinstance(node, Expr) else node,))

    def _after(self, node: Stmt | Expr, reads: _Reads) -> _Reads:
        """All threads evaluate the node."""
        if id(node) not in self._accesses:
            self._accesses[id(node)] = accesses_of(self._alone(node), self.origins, self.memory)
        changed = self.origins.effects(node).writes
        return frozenset(
            _Read(places, access if access and changed.isdisjoint(self._located_by(access)) else None)
            for places, access in reads | {_Read(a.places, a) for a in self._accesses[id(node)]}
        )

    def _sequence(self, body: Body, reads: _Reads) -> _Reads:
        for statement in body:
            reads = self._statement(statement, reads)
        return reads

    def _statement(self, node: Stmt, reads: _Reads) -> _Reads:
        if self.writes(node):
            for limit in (node.start, node.bound, node.step) if isinstance(node, Partition) else ():
                reads = self._after(limit, reads)
            self._before[id(node)] |= reads
            return frozenset()
        match node:
            case Jump(target):
                self._at[target] |= reads
                return frozenset()
            case Block(body, exit):
                return self._sequence(body, reads) | self._at[exit]
            case If(condition, then, otherwise):
                reads = self._after(condition, reads)
                return self._sequence(then, reads) | self._sequence(otherwise, reads)
            case Loop(init=(), condition=None, step=None):
                while not (again := self._sequence(node.body, reads) | self._at[node.next]) <= reads:
                    reads |= again
                return self._at[node.exit]
        return self._after(node, reads)
