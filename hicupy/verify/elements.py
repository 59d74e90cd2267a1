"""Arrays and their elements, as the runtime describes them and as the user writes them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hicupy.diagnostics import Span
from hicupy.ir import types as ty

Event = dict[str, Any]


def place_of(site: Event) -> Span:
    return Span(site["file"], site["line"], 1)


def line_of(place: Span, beside: Span) -> str:
    return f"line {place.line}" if place.file == beside.file else f"{place.file}:{place.line}"


def subscripts(number: int, lengths: Sequence[int]) -> list[int]:
    """Those of an element, from its number. A negative length is not known."""
    index: list[int] = []
    for length in reversed(lengths[1:]):
        if length > 0:
            number, inner = divmod(number, length)
            index.insert(0, inner)
    return [number, *index] if lengths else []


def row_of(array: Event) -> list[int]:
    """The first subscript, if the copy is of one separately allocated row."""
    return [array["row"]] if "row" in array else []


def bracketed(index: Sequence[object]) -> str:
    return "".join(f"[{n}]" for n in index)


def member_at(type: ty.Type, offset: int) -> tuple[str, ty.Field | None]:
    """The way to the part of an element that holds a byte, and its field."""
    path, field = "", None
    while True:
        if isinstance(type, ty.Array) and (size := ty.size_of(type.element)):
            path, type, offset = f"{path}[{offset // size}]", type.element, offset % size
        elif isinstance(type, ty.Record) and (before := [f for f in type.fields or () if f.offset <= offset]):
            field = max(before, key=lambda each: each.offset)
            path, type, offset = (
                path + f".{field.name}" * (not field.anonymous),
                field.type,
                offset - field.offset,
            )
        else:
            return path, field


@dataclass(frozen=True)
class Element:
    name: str
    index: list[int]
    text: str

    def of_member(self) -> Element:
        """In a lone struct, the member is the variable."""
        name, _, rest = self.text.partition("[")
        if self.index or not name.startswith(f"{self.name}."):
            return self
        return Element(name, [int(n) for n in re.findall(r"\d+", rest.partition(".")[0])], self.text)


@dataclass(frozen=True)
class Array:
    """A device copy. Each range has its first and last subscripts, and the dimension's length."""

    name: str
    aliases: tuple[str, str]  # what the latest kernel called it, and an earlier one
    type: ty.Type
    size: int
    ranges: list[list[int]]
    row: list[int]
    implicit: bool
    constant: bool
    place: Span

    @staticmethod
    def read(event: Event, types: Sequence[ty.Type]) -> Array:
        told = event["array"]
        return Array(
            told["name"],
            (told["alias"], told["older_alias"]),
            types[told["type"]],
            told["element"],
            told["ranges"],
            row_of(told),
            bool(told["implicit"]),
            bool(told["constant"]),
            place_of(told["site"]),
        )

    def element(self, offset: int) -> Element:
        number, within = divmod(offset, self.size or 1)
        index = self.row + subscripts(number, [length for _, _, length in self.ranges] or [-1] * bool(number))
        text = self.name + bracketed(index) + member_at(self.type, within)[0]
        return Element(self.name, index, text)

    @property
    def section(self) -> str:
        """In numbers."""
        return self.name + bracketed(self.row) + bracketed([f"{low}:{high}" for low, high, _ in self.ranges])

    @property
    def spelt(self) -> str:
        """As a directive might have it."""
        return self.spelt_as(self.name)

    def spelt_as(self, name: str) -> str:
        ranges = [
            "*" if (low, high + 1) == (0, length) else f"{low}:{high}" for low, high, length in self.ranges
        ]
        return name + "[*]" * len(self.row) + bracketed(ranges)

    def known_as(self, *names: str) -> str:
        """Words to follow an element, where kernels have other names for the array."""
        others = [f"'{name}'" for name in names if name and name != self.name]
        return f" (through {' or '.join(others)})" if others else ""
