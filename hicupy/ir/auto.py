"""An `auto` region: host code, with the statements that hold parallel loops as kernels of their own."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from hicupy.diagnostics import Span
from hicupy.ir.counted import Counted
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import Region, Shape
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import Body, Expr, Stmt, Symbol


@frozen
class Note:
    """An access of `size` bytes, at `offset` from the address of the use with this `number`.

    It is `sure` if the program does make it. One that `fills` is the first to every byte between its ends.
    """

    number: int
    offset: Expr
    size: int
    writes: bool
    sure: bool
    fills: bool


@frozen
class Scan:
    """A loop on the way to some accesses. With `ends`, the first and last rounds that make them suffice."""

    header: Counted
    ends: bool


@frozen
class Strand:
    """Loops and conditions that have nothing to do with the others, and what they add to an offset."""

    path: tuple[Scan | Expr, ...]
    offset: Expr


@frozen
class Survey:
    """Loops and conditions that the host follows, to find how far some accesses reach.

    It reads the memory of the uses numbered in `reads`. With `strands`, it follows each of those by itself.
    """

    path: tuple[Scan | Expr, ...]
    notes: tuple[Note, ...]
    reads: tuple[int, ...] = ()
    strands: tuple[Strand, ...] = ()

    @property
    def is_slow(self) -> bool:
        return any(isinstance(step, Scan) and not step.ends for step in self.path)


@frozen
class Use:
    """A variable, or the memory behind a pointer. `unknown` says how it is accessed where no survey tells."""

    capture: Capture
    unknown: Literal["", "read", "written"] = ""
    reduced: bool = False  # all that is used of it is one section of a reduction


@frozen
class Footprint:
    """The memory that some statements use. They may also read or write `anywhere` else."""

    uses: tuple[Use, ...] = ()
    surveys: tuple[Survey, ...] = ()
    anywhere: Literal["", "read", "written"] = ""


@frozen
class Plan:
    """`kernel` has its variables settled and its loops partitioned. It is right if the `assumptions` hold."""

    kernel: Kernel
    footprint: Footprint
    assumptions: tuple[Expr, ...]
    nan_takers: tuple[Span, ...]  # reduced updates such as `m = m > x ? m : x`


@frozen
class Touch(Stmt):
    """Before host code, this brings back what the device has of its memory. It stands at `span.start`.

    With `releases`, the device gives up its copies. Unless `braced`, it must join the next statement.
    """

    footprint: Footprint = field(compare=False, metadata={"child": False})
    braced: bool = True
    releases: bool = False


@frozen
class Part(Region):
    """One statement of the `auto` region named `title`. The host runs it if the launch would not be right.

    The touches `afterwards` are for the headers of the host's loops around it. A declaration's initialiser
    is a part that starts at the `=`, and assigns to `value`.
    """

    title: str = field(kw_only=True)
    value: Symbol | None = field(kw_only=True, metadata={"child": False})
    plan: Plan = field(kw_only=True, compare=False, repr=False, metadata={"child": False})
    afterwards: tuple[Touch, ...] = field(kw_only=True, metadata={"child": False})


@frozen
class Automatic(Stmt):
    """`span` is the opening directive and `closing` the `kernel_end`.

    Once it is planned, `decisions` says why loops stay on the host, and nobody reads the `dead` arrays again.
    """

    name: str
    body: Body
    shapes: tuple[Shape, ...] = field(metadata={"child": False})
    closing: Span = field(compare=False)
    decisions: tuple[Decision, ...] = field(default=(), metadata={"child": False})
    planned: bool = False
    dead: tuple[Symbol, ...] = field(default=(), metadata={"child": False})
