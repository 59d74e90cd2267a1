"""What the numbers in a checking kernel's calls stand for. See runtime/verify/kernel.h."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, TypeVar

from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Eval, Expr, Intrinsic, Symbol

_Entry = TypeVar("_Entry")

# Where an access should lead, if not to the copy of one argument.
SOME_COPY, ANYWHERE, FIRST_LOCAL = -1, -2, -3
DEEPEST_LOOP = 16


class Use(IntEnum):
    READ = 0
    PEEK = 1
    WRITE = 2
    FLAG = 3
    UPDATE = 4
    ATOMIC = 5
    REDUCE = 6
    LOAD = 7
    STORE = 8
    SKIP = 9


class Site(NamedTuple):
    """`operator` is that of an update such as `x += e` or `x = x + e`, and of the read in the second."""

    span: Span
    name: str = ""
    operator: str = ""
    stores: bool = False  # it is a `shared copyout`


class Loop(NamedTuple):
    span: Span
    name: str  # of its index


class Tile(NamedTuple):
    span: Span
    name: str
    element: ty.Type


@dataclass
class Tables:
    sites: list[Site] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    barriers: dict[Span, list[str]] = field(default_factory=dict)  # with the variables of the tests around
    locals: list[Symbol] = field(default_factory=list)
    # With a geometry: what each thread has for itself, though one iteration leaves it for the next.
    carried: dict[str, Loop] = field(default_factory=dict)
    # And its own arrays that a block's threads fill together, as if they shared them.
    unshared: list[Symbol] = field(default_factory=list)


def entered(table: list[_Entry], entry: _Entry) -> int:
    table.append(entry)
    return len(table) - 1


def hook(name: str, span: Span, *arguments: Expr | int) -> Eval:
    return Eval(Intrinsic(ty.VOID, name, _lifted(arguments), pure=False), span=span)


def passing(name: str, pointer: Expr, *arguments: Expr | int) -> Expr:
    """A hook that gives back the pointer."""
    return Intrinsic(
        pointer.type, f"hicupy::check::{name}", _lifted((pointer, *arguments)), span=pointer.span
    )


def _lifted(arguments: tuple[Expr | int, ...]) -> tuple[Expr, ...]:
    return tuple(build.const(int(each)) if isinstance(each, int) else each for each in arguments)
