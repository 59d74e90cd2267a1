"""What there is to say about a kernel. `--json` prints these as they are."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from hicupy.diagnostics import Span
from hicupy.ir.decisions import Sizes


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    @staticmethod
    def of(span: Span, otherwise: Span) -> Place:
        """Code that the compiler made has no place of its own."""
        known = span if span.line else otherwise
        return Place(known.file, known.line)


@dataclass(frozen=True)
class Version:
    """`threads` has the fastest dimension last. It is empty if the launch chooses, up to `most_threads`."""

    name: str
    text: str
    threads: list[int]
    most_threads: int


@dataclass(frozen=True)
class Step:
    """One thing that the host does for a kernel. A loop or branch holds further `steps`."""

    kind: Literal["launch", "loop", "branch", "wait", "check", "host"]
    place: Place
    text: str
    versions: list[Version] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Directive:
    place: Place
    action: str
    section: str


@dataclass(frozen=True)
class Variable:
    """With `runtime`, only the running program can tell whether it has a device copy or a shape.

    With `auto`, the program moves the part that is used, when one side needs what the other has.
    """

    name: str
    read: bool
    written: bool
    moved: Literal["value", "directives", "implicit", "runtime", "address", "auto"]
    directives: list[Directive] = field(default_factory=list)


@dataclass(frozen=True)
class Loop:
    place: Place
    index: str
    divided: bool
    text: str


@dataclass(frozen=True)
class Remark:
    rule: str
    place: Place
    text: str


@dataclass(frozen=True)
class Size:
    """A knob. `tuned` is the line of the tuning file that sets it."""

    name: str
    meaning: str
    value: Sizes
    options: tuple[Sizes, ...]
    tuned: Place | None


@dataclass(frozen=True)
class Explanation:
    name: str
    place: Place
    geometry: bool
    steps: list[Step]
    data: list[Variable]
    loops: list[Loop]
    applied: list[Remark]
    refused: list[Remark]
    warnings: list[Remark]
    sizes: list[Size]
