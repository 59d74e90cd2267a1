"""The nodes that stand for directives."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Body, Const, Expr, Node, Stmt, Symbol, Target


@frozen
class Spelt(Node):
    """An expression of a directive with its C text, which is what host code evaluates."""

    expr: Expr
    text: str


@frozen
class Range(Node):
    """Inclusive bounds. `[*]` has neither."""

    low: Spelt | None
    high: Spelt | None


@frozen
class Shape(Stmt):
    """The leading extents behind a pointer. A declared shape comes from a parameter such as `a[n]`."""

    variable: Spelt
    extents: tuple[Spelt, ...]
    number: int  # names it in host code
    origin: Literal["block", "file", "declared"]


@frozen
class Section(Node):
    variable: Spelt
    ranges: tuple[Range, ...]
    shape: Shape | None = field(metadata={"child": False})
    text: str
    lengths: tuple[Expr, ...] = ()  # of each dimension, for device code; the first may be unknown (0)

    @property
    def levels(self) -> list[Level]:
        return levels_of(self.variable.expr.type, len(self.ranges))[0]

    @property
    def element(self) -> ty.Type:
        return levels_of(self.variable.expr.type, len(self.ranges))[1]

    @property
    def extents(self) -> list[Expr | None]:
        """The length of each dimension, where the declaration or a shape in scope gives it."""
        return extents_of(self.levels, self.shape)


@frozen
class Level:
    """One dimension of a section. `depth` counts the C subscripts that lead to it."""

    length: Expr | None
    depth: int
    indirect: bool  # reached through a pointer held in the level above


def levels_of(type: ty.Type, rank: int) -> tuple[list[Level], ty.Type]:
    """Match `rank` ranges to a type; returns the levels and the element type.

    Ranges that the type has no subscript for divide the innermost pointer's flat block.
    """
    levels: list[Level] = []
    flat = 0
    if rank == 0 and isinstance(type, ty.Pointer) and ty.is_data_pointer(type):
        return levels, type.target
    while isinstance(type, ty.Array) or (len(levels) < rank and ty.is_data_pointer(type)):
        if isinstance(type, ty.Array):
            length = Const(ty.LONG, type.length) if isinstance(type.length, int) else type.length
            levels.append(Level(length, len(levels), False))
            type = type.element
        elif isinstance(type, ty.Pointer):
            flat = len(levels)
            levels.append(Level(None, flat, flat > 0))
            type = type.target
    levels[flat + 1 : flat + 1] = [Level(None, flat, False)] * (rank - len(levels))
    return levels, type


def extents_of(levels: list[Level], shape: Shape | None) -> list[Expr | None]:
    given: list[Expr] = [extent.expr for extent in shape.extents] if shape else []
    if len(given) > len(levels) and not any(level.indirect for level in levels):
        while len(given) > max(1, len(levels)):  # flat indices into a shaped block
            given[:2] = [build.mul(given[0], given[1])]
    return [level.length or (given[n] if n < len(given) else None) for n, level in enumerate(levels)]


@frozen
class Transfer(Stmt):
    """One section's part of a `global` or `constant` directive."""

    action: Literal["alloc", "clear", "copyin", "copyout", "free", "constant", "remove"]
    section: Section
    to: Section | None = None


@frozen
class Region(Stmt):
    """`span` is the opening directive and `closing` the `kernel_end`."""

    name: str
    grid: tuple[Spelt, ...]
    block: tuple[Spelt, ...]
    nowait: bool
    body: Body
    shapes: tuple[Shape, ...] = field(metadata={"child": False})
    closing: Span = field(compare=False)
    declarations: tuple[str, ...] = ()  # C text of what stays declared on the host


@frozen
class Broken(Stmt):
    """Stands for a directive that was refused, so that it causes no further errors."""


@frozen
class Schedule(Node):
    """How a partitioned loop's iterations, numbered from 0, reach blocks and threads."""

    block_dimension: int | None
    thread_dimension: int | None
    count: Expr
    chunk: Expr | None  # iterations for each block, in a BLOCK distribution
    single: bool  # no thread has a second iteration
    full: bool  # every thread has an iteration in every round
    covered: bool  # every block has an iteration
    fits: bool  # counting one round past the end cannot overflow
    first: Symbol  # the index value of a round's first thread
    running: Symbol  # how many threads have an iteration in this round
    only_round: Expr | None  # true in a launch where it is `single` after all


@frozen
class Reduction(Node):
    """One variable or section of a `reduction` clause. `op` is one of `+ * min max & | ^ && ||`."""

    op: str
    section: Section
    loose: bool = False  # it stands for atomic updates, which may also fall outside the section


@frozen
class Partition(Stmt):
    """`for (index = start; index comparison bound; index += step)`, divided among blocks or threads."""

    index: Expr
    start: Expr
    comparison: str
    bound: Expr
    step: Expr
    body: Body
    next: Target
    declares: bool
    over_block: Literal["", "BLOCK", "CYCLIC"]
    over_thread: bool
    unroll: str | None = None
    schedule: Schedule | None = None
    reductions: tuple[Reduction, ...] = ()


@frozen
class Singular(Stmt):
    body: Body


@frozen
class Barrier(Stmt):
    pass


@frozen
class Collective(Stmt):
    """Generated code that every thread of a block runs, even one with no iteration.

    If it is `agreed`, the private variables that it sets are then the same in all of them.
    """

    body: Body
    agreed: bool = False


@frozen
class Atomic(Stmt):
    """`body` is the statement as the host runs it. In a kernel it soon becomes an intrinsic."""

    body: Body


@frozen
class Wait(Stmt):
    pass


@frozen
class SharedAlloc(Stmt):
    section: Section
    copyin: Section | None
    checked: bool


@frozen
class SharedCopyOut(Stmt):
    section: Section
    to: Section | None
    checked: bool


@frozen
class SharedRemove(Stmt):
    variable: Spelt


SHARED = (SharedAlloc, SharedCopyOut, SharedRemove)
KERNEL_SIDE = (Partition, Singular, Barrier, *SHARED)
