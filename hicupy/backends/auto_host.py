"""The host's side of `auto` regions: finding what is used, then a launch or the user's own text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.trips import count_trips, index_at, signed_step
from hicupy.backends.descriptors import Descriptors, site
from hicupy.backends.splice import Splicer, line_mark
from hicupy.backends.templating import render
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic, Footprint, Note, Part, Scan, Survey, Touch
from hicupy.ir.directives import Shape
from hicupy.ir.kernel import Capture
from hicupy.ir.nodes import (
    Binary,
    Builtin,
    Cast,
    Choice,
    Const,
    Expr,
    Index,
    Intrinsic,
    Member,
    Real,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.offsets import offset_of
from hicupy.ir.paths import spell
from hicupy.ir.program import Function
from hicupy.ir.traverse import find, walk

_MARGIN = re.compile(r"^[ \t]*(?=[^#\s])", re.MULTILINE)
_HOW = {"": "0", "read": "HICUPY_READS", "written": "HICUPY_WRITES"}


def write_automatic(function: Function, splicer: Splicer, descriptors: Descriptors) -> None:
    for region in find(function.body, Automatic):
        if region.planned:
            _Writer(region, splicer, descriptors).write()
        else:  # the link will compile this file again
            splicer.insert(region.span.start, render("deferred.c").rstrip() + _resumed(region.span))


def _resumed(span: Span) -> str:
    return line_mark(span.file, span.line) + "\n"


def _here(span: Span) -> str:
    return f"(hicupy_site){site(span)}"


class _Writer:
    def __init__(self, region: Automatic, splicer: Splicer, descriptors: Descriptors) -> None:
        self.region, self.splicer, self.descriptors = region, splicer, descriptors
        self.shapes: dict[Expr, Shape] = {shape.variable.expr: shape for shape in region.shapes}

    def write(self) -> None:
        region, insert = self.region, self.splicer.insert
        for node in walk(region.body):
            if isinstance(node, Part):
                self._part(node)
            elif isinstance(node, Touch):
                code = self._touch(node)
                code = code if node.braced else f"if (__extension__({{ {code} 0; }})) {{}} else"
                insert(node.span.start, self._indented(code, node.span) + _resumed(node.span))
        ending = [f"hicupy_auto_discard({array.name}, sizeof {array.name});" for array in region.dead]
        ending.append(f"hicupy_auto_end({_here(region.closing)});")
        following = region.closing._replace(line=region.closing.line + 1)
        insert(region.closing.end, "\n" + "\n".join(ending) + line_mark(following.file, following.line))

    def _part(self, part: Part) -> None:
        plan = part.plan
        printer = _Printer(plan.kernel.captures)
        head = render(
            "part.c",
            here=_here(part.span),
            **self._surveyed(plan.footprint, printer, part.span),
            assumed=printer.text(build.conjunction(plan.assumptions)),
        )
        start, opening, closing, assigning = part.span.end, "", "", ""
        if value := part.value:
            opening, closing = (
                f"= __extension__({{ {_name_of(value.type)} {value.name}; ",
                f" {value.name}; }});",
            )
            self.splicer.insert(start, assigning := f"{value.name} =")
        original = _resumed(part.span) + assigning + self.splicer.text[start : part.closing.start]
        tail = render(
            "fallback.c",
            here=_here(part.span),
            count=len(plan.footprint.uses),
            original="\0",
            afterwards=[self._touch(touch) for touch in part.afterwards],
        )
        self.splicer.insert(part.span.start, opening + self._indented(head, part.span) + _resumed(part.span))
        tail = self._indented(tail, part.span).replace("\0", original) + closing
        if part.closing.start == part.closing.end:  # this comes after what else ends there
            self.splicer.replace(part.closing, part.closing, tail)
        else:
            line = part.closing.line + (self.splicer.text[part.closing.end - 1] == "\n")
            self.splicer.insert(part.closing.end, "\n" + tail + _resumed(part.closing._replace(line=line)))

    def _indented(self, code: str, span: Span) -> str:
        """Like the statement that starts there."""
        margin = _MARGIN.search(self.splicer.text, self.splicer.text.rfind("\n", 0, span.start) + 1)
        return code.rstrip().replace("\n", "\n" + (margin[0] if margin else ""))

    def _touch(self, touch: Touch) -> str:
        footprint = touch.footprint
        printer = _Printer(tuple(use.capture for use in footprint.uses))
        return render(
            "touch.c",
            here=_here(touch.span),
            **self._surveyed(footprint, printer, touch.span),
            anywhere=_HOW[footprint.anywhere] + " | HICUPY_RELEASES" * touch.releases,
        ).rstrip()

    def _surveyed(self, footprint: Footprint, printer: _Printer, span: Span) -> dict[str, object]:
        uses, lines = [], []
        for number, use in enumerate(footprint.uses):
            capture = replace(use.capture, kind="object") if use.capture.kind == "value" else use.capture
            argument = self.descriptors.argument(capture, self.shapes, span)
            uses.append(f"{{{site(span)}, {argument}, {_HOW[use.unknown]}, {int(use.reduced)}}}")
            # The surveys may need its value.
            if not isinstance(capture.symbol.type, ty.Array | ty.Pointer):
                lines.append(f"hicupy_auto_read(&hicupy_uses[{number}]);")
        for survey in footprint.surveys:
            lines += _survey(survey, printer)
        return {"surveyed": render("uses.c", uses=uses, surveys=lines).rstrip(), "count": len(uses)}


def _survey(survey: Survey, printer: _Printer) -> Iterator[str]:
    writes, use = any(note.writes for note in survey.notes), f"&hicupy_uses[{survey.notes[0].number}]"
    yield f"if (hicupy_auto_surveys({use}, {int(writes)}, {int(bool(survey.reads))})) " * survey.is_slow + "{"
    yield from (f"    hicupy_auto_read(&hicupy_uses[{number}]);" for number in survey.reads)
    if not survey.strands:
        yield from _followed(survey.path, (_note(note, printer) for note in survey.notes), printer)
    else:
        names = [f"hicupy_strand_{number}" for number in range(len(survey.strands))]
        for name, strand in zip(names, survey.strands, strict=True):
            yield f"    hicupy_reach {name} = {{0, 0}};"
            yield from _followed(strand.path, _widening(name, strand.offset, printer), printer)
        yield f"    if ({' && '.join(f'{name}.begin < {name}.end' for name in names)}) {{"
        for ends in ([f"{name}.begin" for name in names], [f"{name}.end - 1" for name in names]):
            added = Builtin(ty.LONG, " + ".join(ends))
            moved = (replace(note, offset=build.add(note.offset, added)) for note in survey.notes)
            yield from ("        " + _note(note, printer) for note in moved)
        yield "    }"
    yield "}"


def _widening(reach: str, offset: Expr, printer: _Printer) -> Iterator[str]:
    yield f"const long hicupy_offset = {printer.text(offset)};"
    yield f"hicupy_widen(&{reach}, hicupy_offset, hicupy_offset + 1);"


def _followed(path: tuple[Scan | Expr, ...], innermost: Iterator[str], printer: _Printer) -> Iterator[str]:
    """`innermost` is read once the indices have their names."""
    for depth, step in enumerate(path, start=1):
        lines = _scan(step, printer) if isinstance(step, Scan) else [f"if ({printer.text(step)}) {{"]
        yield from ("    " * depth + line for line in lines)
    yield from ("    " * (len(path) + 1) + line for line in (*innermost, "hicupy_notes++;"))
    yield from ("    " * depth + "}" for depth in range(len(path), 0, -1))


def _scan(scan: Scan, printer: _Printer) -> list[str]:
    header, number = scan.header, next(printer.numbers)
    name = f"hicupy_scan_{number}"
    assert isinstance(type := header.index.type, ty.Int)
    step = signed_step(header.step, type, header.comparison)
    count = printer.text(count_trips(header.start, header.comparison, header.bound, step)[0])
    value = printer.text(build.cast(index_at(header.start, step, Builtin(ty.ULONG, f"{name}.at")), type))
    notes = "hicupy_notes" if scan.ends else "0"
    index = printer.names[header.index.symbol] = f"hicupy_{header.index.symbol.name}_{number}"
    return [
        f"hicupy_scan {name} = {{{count}, {notes}}};",
        f"while (hicupy_scan_on(&{name}, {notes})) {{",
        f"    __attribute__((unused)) const {_name_of(type)} {index} = {value};",
    ]


def _note(note: Note, printer: _Printer) -> str:
    flags = {"READS": True, "WRITES": note.writes, "SURE": note.sure, "FILLS": note.fills}
    how = " | ".join(f"HICUPY_{name}" for name, holds in flags.items() if holds)
    return f"hicupy_note(&hicupy_uses[{note.number}], {printer.text(note.offset)}, {note.size}, {how});"


def _name_of(type: ty.Type) -> str:
    assert isinstance(type, ty.Int | ty.Float)
    return "_Bool" if type == ty.BOOL else type.name


class _Printer:
    """Arithmetic in the host's terms. Memory is read by its address, so no type has to be named."""

    def __init__(self, captures: tuple[Capture, ...]) -> None:
        self.names: dict[Symbol, str] = {}
        self.numbers = itertools.count(1)
        self.paths = {capture.symbol: capture.host for capture in captures}

    def _operand(self, expr: Expr) -> str:
        text = self.text(expr)
        return f"({text})" if isinstance(expr, Binary | Choice | Unary) or text.startswith("-") else text

    def text(self, expr: Expr) -> str:
        match expr:
            case Const(ty.Int() as type, value):
                suffix = "u" * (not type.signed and type.size >= 4) + "l" * (type.size > 4)
                return f"({value + 1}{suffix} - 1)" if value == type.min < 0 else f"{value}{suffix}"
            case Real(text=text) | Builtin(name=text):
                return text
            case Var(symbol=symbol):
                return self.names.get(symbol) or spell(self.paths.get(symbol, expr))
            case Index() | Member():
                origin, offset = offset_of(expr)
                address = f"(const char *){self.text(origin)} + {self._operand(offset)}"
                return f"*(const {_name_of(expr.type)} *)({address})"
            case Unary(op=op, operand=operand):
                return op + self._operand(operand)
            case Cast(type, operand):
                return f"({_name_of(type)}){self._operand(operand)}"
            # The program may never come to this division.
            case Binary(ty.Int(), "/" | "%" as op, left, right) if not build.constant(right):
                return f"{self._operand(left)} {op} (__extension__({self._operand(right)} ?: 1))"
            case Binary(op=op, left=left, right=right):
                return f"{self._operand(left)} {op} {self._operand(right)}"
            case Choice(_, condition, then, otherwise):
                return "{} ? {} : {}".format(*map(self._operand, (condition, then, otherwise)))
        assert isinstance(expr, Intrinsic)
        name = expr.name if expr.name.startswith("hicupy_") else f"__builtin_{expr.name}"
        return f"{name}({', '.join(map(self._operand, expr.arguments))})"
