"""A kernel on its way through the passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from itertools import chain
from typing import Literal

from hicupy.diagnostics import Span
from hicupy.ir.decisions import Decision, Knob
from hicupy.ir.directives import Range, Region
from hicupy.ir.frozen import frozen
from hicupy.ir.launcher import Given, Launch
from hicupy.ir.nodes import Body, Expr, Node, Symbol
from hicupy.ir.program import Function, Unit
from hicupy.ir.traverse import Rewriter, is_same, rewrite, symbols, walk
from hicupy.ir.types import Type

# What the order of atomics may decide about an array: nothing, where it is written, or its values.
Dependence = Literal["none", "places", "values"]
# How a pointer is indexed: in any way, only as in `p[-i]`, or only as in `p[-1 - i]`.
Reach = Literal["any", "backwards", "below"]


@frozen
class Capture:
    """Something that the kernel takes from the host.

    A value is copied to every thread. A pointer is translated to the device copy that it leads
    to. An object, which is an array or a cell for all threads, is its device copy.
    """

    symbol: Symbol
    kind: Literal["value", "pointer", "object"]
    host: Expr  # the same thing in the host's terms
    span: Span  # its first use
    findable: bool = True  # it may have a device copy of its own
    needs_copy: bool = False  # a result, which only a directive may bring back
    constant: bool = False
    accessed: bool = True  # for a pointer: it is followed, not only compared
    written: bool = False
    single: bool = False  # for a pointer: only the one struct behind it is used
    reach: Reach = "any"
    # For a pointer: ranges that hold all that is used behind it, which do for an extent if it has none.
    reduced: tuple[Range, ...] = ()
    # In a stage: which of the region's captures it is, or else where the launcher has it.
    argument: int | None = None
    given: Given | None = None


@frozen
class Parameter:
    """A kernel parameter, and where the launcher gets it."""

    symbol: Symbol
    source: Literal["argument", "bounds", "constant", "computed", "first_block"]
    number: int = 0  # of the capture, or of the axis
    value: Expr | None = None
    usual: int | None = None
    capture: Capture | None = None  # that it passes


@frozen
class Kernel:
    """`grid` and `block` are the region's sizes in terms of the kernel's own variables."""

    region: Region
    host: Function
    unit: Unit
    body: Body
    grid: tuple[Expr, ...]
    block: tuple[Expr, ...]
    functions: tuple[Function, ...] = ()
    captures: tuple[Capture, ...] = ()
    # The variables from outside that each thread has for itself.
    privates: frozenset[Symbol] = frozenset()
    tiles: tuple[Symbol, ...] = ()
    shared_bytes: Expr | None = None  # for tiles that are laid out at the launch
    parameters: tuple[Parameter, ...] = ()
    writes_reached: bool = False  # it writes through pointers that it finds in memory
    prints: bool = False
    # The pointers that are only read through, and those that nothing else aliases.
    read_only: frozenset[Symbol] = frozenset()
    restricted: frozenset[Symbol] = frozenset()
    # Variables that stand for something else on the host, such as a member.
    paths: dict[Symbol, Expr] = field(default_factory=dict)
    # For a capture: the variable that holds the limits of its device copy.
    bounds: dict[Symbol, Symbol] = field(default_factory=dict)
    # For what it writes, by its name on the host; what pointers in memory lead to has the empty name.
    order: dict[str, Dependence] = field(default_factory=dict)
    is_unordered: bool = False  # something in it depends on the order of atomics
    # Without a geometry, the launcher runs `steps`, which start the `stages`. `body` is then not printed.
    steps: Body = ()
    stages: tuple[Kernel, ...] = ()
    decisions: tuple[Decision, ...] = ()
    knobs: tuple[Knob, ...] = ()
    # For a stage: how it is launched, and the captures that overlap nothing else when it is.
    launch: Launch | None = None
    unaliased: frozenset[Symbol] = frozenset()
    # For a stage whose loops were rewritten: what the launcher must find true of its sizes.
    assumptions: tuple[Expr, ...] = ()

    @property
    def has_geometry(self) -> bool:
        return bool(self.region.grid)

    @property
    def parts(self) -> tuple[Kernel, ...]:
        """What becomes a CUDA kernel."""
        return (self,) if self.has_geometry else self.stages

    @property
    def name(self) -> str:
        return self.region.name

    @property
    def title(self) -> str:
        """The name of its `kernel` directive, which the parts of an `auto` region share."""
        return getattr(self.region, "title", self.region.name)

    @property
    def span(self) -> Span:
        return self.region.span

    @property
    def has_usual_version(self) -> bool:
        return any(parameter.usual is not None for parameter in self.parameters)

    def dependence_of(self, name: str) -> Dependence:
        """A copy that the kernel does not name may be any of those that it writes."""
        possible = {self.order[name]} if name in self.order else set(self.order.values())
        return "values" if "values" in possible else "places" if "places" in possible else "none"

    def nodes(self) -> Iterator[Node]:
        """Every node of the kernel and of the functions that it calls."""
        return walk(chain(self.body, *(function.body for function in self.functions)))

    def in_callees(self) -> set[Symbol]:
        """The variables that its functions name."""
        return {symbol for function in self.functions for symbol in symbols(function.body)}

    def has_code_of(self, other: Kernel) -> bool:
        """Whether the passes between the two left every statement as it was."""
        return is_same(self.body, other.body) and is_same(self.functions, other.functions)

    def types(self) -> Iterable[Type]:
        """Those of its expressions, with few repeats. A pass can often tell from them that it has no work."""
        return {id(node.type): node.type for node in self.nodes() if isinstance(node, Expr)}.values()

    def map_bodies(self, change: Callable[[Body], Body]) -> Kernel:
        functions = tuple(
            function
            if is_same(function.body, body := change(function.body))
            else replace(function, body=body)
            for function in self.functions
        )
        return replace(self, body=change(self.body), functions=functions)

    def rewritten(self, change: Rewriter) -> Kernel:
        return self.map_bodies(lambda body: rewrite(body, change))
