"""C initialisers that describe sections, shapes and kernel arguments to the runtime."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import reduce

from hicupy.backends.names import c_string
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Range, Section, Shape, Spelt, levels_of
from hicupy.ir.kernel import Capture
from hicupy.ir.nodes import AddressOf, Builtin, Const, Expr, Index, Intrinsic, Member, Var
from hicupy.ir.paths import spell

_ALL = Range(None, None)
_LARGEST_TARGET = (1 << 24) - 1  # that HICUPY_SLOT holds


def site(span: Span) -> str:
    return f"{{{c_string(os.fsencode(span.file))}, {span.line}}}"


def _guarded(path: Expr, value: str) -> str:
    """The kernel may never follow a null pointer that the launch would."""
    pointers = []
    while isinstance(path, Member | Index):
        path = path.base
        pointers += [spell(path)] if isinstance(path.type, ty.Pointer) else []
    return f"{' && '.join(reversed(pointers))} ? {value} : 0" if pointers else value


def _slot(offset: int, target: ty.Type) -> str:
    size = ty.size_of(target) if isinstance(target, ty.Record) and not target.union else None
    return f"HICUPY_SLOT({offset}, {min(size, _LARGEST_TARGET)})" if size else str(offset)


def shape_text(shape: Shape) -> str:
    return f"hicupy_shape_{shape.number}" + "()" * (shape.origin == "file")


@dataclass
class Descriptors:
    """`types` numbers the element types for `verify`; `redirected` holds the sources of `copyout ... to`."""

    verifying: bool = False
    types: list[ty.Type] = field(default_factory=lambda: [ty.VOID_POINTER])
    redirected: set[Expr] = field(default_factory=set)

    def _type_number(self, type: ty.Type) -> int:
        if type not in self.types:
            self.types.append(type)
        return self.types.index(type)

    def section(self, section: Section, base: str = "") -> str:
        text, type = section.variable.text, section.variable.expr.type
        levels, element = levels_of(type, len(section.ranges))
        indirect = isinstance(type, ty.Array) or ty.is_data_pointer(type)
        size = ty.size_of(element) or 0
        ranges = [self._range(section, n, bounds) for n, bounds in enumerate(section.ranges)]
        parts = [
            c_string(os.fsencode(text)),
            base or (text if indirect else f"&{text}"),
            str(size),
            str(len(ranges)),
        ]
        parts += ["{" + ", ".join(ranges) + "}"] if ranges else []
        if slots := [_slot(offset, pointer.target) for offset, pointer in ty.pointers_in(element)]:
            parts.append(f".pointers = HICUPY_OFFSETS({len(slots)}, {', '.join(slots)})")
        if self.verifying:
            parts.append(f".type = {self._type_number(element)}")
            parts += [".redirected = 1"] * (section.variable.expr in self.redirected)
        return "{" + ", ".join(parts) + "}"

    def _range(self, section: Section, n: int, bounds: Range) -> str:
        forms = ["HICUPY_INDIRECT"] * section.levels[n].indirect
        if bounds.low is None or bounds.high is None:
            ends, forms = "0, 0", [*forms, "HICUPY_WHOLE"]
        elif bounds.low == bounds.high:
            ends, forms = f"{_long(bounds.low)}, 0", [*forms, "HICUPY_POINT"]
        else:
            ends = f"{_long(bounds.low)}, {_long(bounds.high)}"
        return f"{{{_length(section, n)}, {ends}, {' | '.join(forms) or 0}}}"

    def shape(self, name: str, type: ty.Type, extents: list[str], pointer: str, follows: bool) -> str:
        """`type` is the pointer's. Dimensions that its type gives follow those in `extents`."""
        levels, element = levels_of(type, len(extents))
        extents = extents + [
            _declared_length(name, level.length, level.depth) for level in levels[len(extents) :]
        ]
        size = 0 if any(level.indirect for level in levels) else ty.size_of(element) or 0
        number = self._type_number(element) if self.verifying else 0
        parts = [c_string(os.fsencode(name)), len(extents), "{" + ", ".join(extents) + "}", size, pointer]
        return (
            "{" + ", ".join(map(str, [*parts, int(follows), int(ty.holds_pointers(element)), number])) + "}"
        )

    def argument(self, capture: Capture, shapes: dict[Expr, Shape], span: Span) -> str:
        path, symbol = capture.host, capture.symbol
        if isinstance(path, Intrinsic):  # the extent of a shape that a caller gave
            pointer, dimension, ranges = path.arguments
            wanted = Section(
                Spelt(pointer, spell(pointer)), (_ALL,) * (build.constant(ranges) or 0), None, ""
            )
            given = f"(hicupy_site){site(span)}, &(hicupy_section){self.section(wanted)}"
            asked = f"hicupy_extent({given}, {build.constant(dimension)})"
            return f'{{HICUPY_IMMEDIATE, {{"", (const void *){asked}}}}}'
        text = spell(path)
        if symbol.host_text or isinstance(path, AddressOf):
            return f'{{HICUPY_IMMEDIATE, {{"", (const void *)({text})}}}}'
        whole = build.root(path)
        uses = {
            "VALUE": capture.kind == "value",
            "POINTER": capture.kind == "pointer",
            "OBJECT": capture.kind == "object",
            "FINDABLE": capture.kind == "value" and capture.findable,
            "WRITTEN": capture.written,
            "RESULT": capture.needs_copy,
            "COMPARED": not capture.accessed,
            "SINGLE": capture.single,
            "BACKWARDS": capture.reach != "any",
            "BELOW": capture.reach == "below",
            "READ_ONLY": capture.kind == "object" and bool(whole and whole.const),
        }
        type, shape = symbol.type, shapes.get(path)
        uses["PART"] = bool(capture.reduced) and not shape
        use = " | ".join(f"HICUPY_{name}" for name, holds in uses.items() if holds)
        if capture.kind == "pointer" or isinstance(type, ty.Array):
            base, rank = _guarded(path, text), max(_depth(type, shape), len(shape.extents) if shape else 0)
        else:
            # A plain local is copied, which leaves it free to stay in a register.
            copied = capture.kind == "value" and not capture.findable and whole and not whole.is_global
            base, rank = f"(__typeof__({text})[1]){{{text}}}" if copied else _guarded(path, f"&{text}"), 0
            type = ty.Pointer(type)
        bounds = (_hull(capture.reduced), *(_ALL,) * (rank - 1)) if uses["PART"] else (_ALL,) * rank
        section = Section(Spelt(Var(type, symbol), text), bounds, shape if rank else None, text)
        return f"{{{use}, {self.section(section, base)}}}"


def _hull(ranges: tuple[Range, ...]) -> Range:
    def extreme(name: str, bounds: list[Spelt | None]) -> Spelt:
        texts = dict.fromkeys(f"(long)({_long(bound)})" for bound in bounds if bound)
        text = reduce(f"hicupy_{name}({{}}, {{}})".format, texts)
        return Spelt(Builtin(ty.LONG, text), text)

    return Range(extreme("min", [r.low for r in ranges]), extreme("max", [r.high for r in ranges]))


def _depth(type: ty.Type, shape: Shape | None) -> int:
    """How many subscripts lead to the data. Rows behind an array of pointers count only with a shape."""
    if isinstance(type, ty.Pointer):
        return 1 + (
            _depth(type.target, shape)
            if isinstance(type.target, ty.Array)
            else shape is None and _is_rows(type.target)
        )
    return len(ty.lengths_of(type))


def _is_rows(type: ty.Type) -> bool:
    return isinstance(type, ty.Pointer) and ty.is_arithmetic(type.target)


def _long(bound: Spelt) -> str:
    """An unsigned `n - 1` is -1 when `n` is 0, which makes the section empty."""
    if bound.expr.type == ty.UINT and not isinstance(bound.expr, Const):
        return f"(long)(({bound.text}) + 1u) - 1"
    return f"({bound.text})" if "," in bound.text else bound.text


def _declared_length(variable: str, length: Expr | None, depth: int) -> str:
    if length is None:
        return "HICUPY_UNKNOWN"
    return str(length.value) if isinstance(length, Const) else f"HICUPY_LENGTH({variable}{'[0]' * depth})"


def _length(section: Section, n: int) -> str:
    level, shape = section.levels[n], section.shape
    if level.length or not shape:
        return _declared_length(section.variable.text, level.length, level.depth)
    # Flat indices into a shaped block merge its leading dimensions.
    merged = (
        0
        if any(level.indirect for level in levels_of(shape.variable.expr.type, len(shape.extents))[0])
        else max(0, len(shape.extents) - len(section.ranges))
    )
    if n + merged >= len(shape.extents) or (
        n == 0 and len(shape.extents) < sum(not level.length for level in section.levels)
    ):
        return "HICUPY_UNKNOWN"
    return " * ".join(
        f"{shape_text(shape)}.extent[{d}]" for d in (range(merged + 1) if n == 0 else [n + merged])
    )
