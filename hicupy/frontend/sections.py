"""Variables, sections and shapes in directives."""

from __future__ import annotations

from dataclasses import dataclass, field

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend.constraints import check_constraints
from hicupy.frontend.reader import Reader
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Range, Section, Shape, Spelt
from hicupy.ir.nodes import Member, Var

MAX_RANK = 8


@dataclass
class Words:
    """A cursor over the tokens of one directive, which stands at `place`."""

    reader: Reader
    extent: range
    place: Span
    seen: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.position = self.extent.start
        self.place = self.place._replace(token=self.peek())

    @property
    def span(self) -> Span:
        return self.place._replace(token=self.peek() or self.place.token)

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.reader.tokens.spans[position].token if position < self.extent.stop else ""

    def next(self) -> str:
        self.position += 1
        return self.peek(-1)

    def take(self, word: str) -> bool:
        return self.peek() == word and bool(self.next())

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise Refusal("syntax", self.span, f"expected '{word}' {self._where()}", f"add the '{word}'")

    def more(self) -> bool:
        """Whether a list goes on; commas between its items are optional."""
        return self.take(",") or bool(self.peek())

    def finish(self) -> None:
        if self.peek():
            message = f"unknown clause '{self.peek()}'"
            raise Refusal("unknown-word", self.span, message, "the directive should end before it")

    def _where(self) -> str:
        return f"before '{self.peek()}'" if self.peek() else "at the end of the directive"

    def enclosed(self, opener: str, separator: str) -> list[range]:
        """Take a bracketed list, and return the tokens of each item."""
        tokens, first = self.reader.tokens, self.position
        self.expect(opener)
        closer = tokens.partner.get(first)
        if closer is None or opener + tokens.spans[closer].token not in ("()", "[]"):
            raise Refusal("syntax", self.span, f"this '{opener}' is not closed", "close it")
        parts, start, open_choices = [], self.position, 0
        while self.position < closer:
            word = self.peek()
            if word == separator and not open_choices:
                parts.append(range(start, self.position))
                start = self.position + 1
            elif word in ("?", ":"):
                open_choices += 1 if word == "?" else -1
            self.position = tokens.partner.get(self.position, self.position) + 1
        self.position = closer + 1
        return [*parts, range(start, closer)]

    def integer(self, part: range) -> Spelt:
        check_constraints(value := self.reader.spelt(part.start, part.stop))
        if isinstance(value.expr.type, ty.Float):  # old programs write tblock(ceil(n / 256.0))
            return Spelt(build.cast(value.expr, ty.LONG), f"(long)({value.text})", span=value.span)
        if not isinstance(value.expr.type, ty.Int):
            raise Refusal("not-integer", value.span, f"'{value.text}' is not an integer", "give an integer")
        return value


def parse_variable(words: Words) -> Spelt:
    """V := name | V.member | V->member | V[e].member"""
    first = words.position
    if not words.peek().isidentifier():
        found = f"not '{words.peek()}'" if words.peek() else "but the directive ends"
        raise Refusal("syntax", words.span, f"expected a variable, {found}", "name a variable here")
    words.next()
    while True:
        resume = words.position
        while words.peek() == "[":
            words.enclosed("[", ":")
        if words.peek() not in (".", "->") or not words.peek(1):
            words.position = resume
            break
        words.position += 2
    variable = words.reader.spelt(first, words.position, lvalue=True)
    check_constraints(variable)
    expr = variable.expr
    if not isinstance(expr, Var | Member) or isinstance(expr.type, ty.Signature):
        raise Refusal(
            "section", variable.span, f"'{variable.text}' is not a variable", "name a variable here"
        )
    if isinstance(expr, Member) and expr.field.bits is not None:
        raise Refusal("section", variable.span, f"'{variable.text}' is a bit-field", "name the whole struct")
    return variable


def whole(words: Words, variable: Spelt) -> Section:
    return Section(
        variable, (), words.reader.scope.shapes.get(variable.expr), variable.text, span=variable.span
    )


def parse_shape(words: Words) -> Shape:
    """V[e]..."""
    variable, reader = parse_variable(words), words.reader
    extents = []
    while words.peek() == "[":
        parts = words.enclosed("[", ",")
        extents.append(words.integer(range(parts[0].start, parts[-1].stop)))
    if not ty.is_data_pointer(variable.expr.type):
        message = f"'{variable.text}' is not a pointer"
        raise Refusal("shape", variable.span, message, "only a pointer takes a shape; an array has its own")
    if not 0 < len(extents) <= MAX_RANK:
        message = f"a shape has 1 to {MAX_RANK} extents, and '{variable.text}' is given {len(extents)}"
        raise Refusal("shape", variable.span, message, f"write '{variable.text}[rows][columns]'")
    reader.shape_count += 1
    origin = "file" if reader.scope.is_file else "block"
    shape = Shape(variable, tuple(extents), reader.shape_count, origin, span=words.place)  # type: ignore[arg-type]
    reader.scope.shapes[variable.expr] = shape
    return shape


def parse_section(words: Words) -> Section:
    """R := V, then for each dimension [lo:hi], [e] or [*]"""
    first, variable = words.position, parse_variable(words)
    ranges = []
    while words.peek() == "[":
        if (words.peek(1), words.peek(2)) == ("*", "]"):
            words.position += 3
            ranges.append(Range(None, None))
            continue
        parts = words.enclosed("[", ":")
        if len(parts) > 2:
            raise Refusal("syntax", variable.span, "a range has two bounds at most", "write [low:high]")
        low = words.integer(parts[0])
        ranges.append(Range(low, words.integer(parts[1]) if parts[1:] else low))
    text = words.reader.tokens.spelling(first, words.position)
    shape = words.reader.scope.shapes.get(variable.expr)
    type = variable.expr.type
    if isinstance(type, ty.Pointer) and 0 < len(ranges) == len(ty.lengths_of(type.target)):
        zero = Spelt(build.const(0), "0")
        ranges.insert(0, Range(zero, zero))
    section = Section(variable, tuple(ranges), shape, text, span=variable.span)
    _check_rank(section)
    _check_bounds(words, section)
    return section


def _check_rank(section: Section) -> None:
    type, name, given = section.variable.expr.type, section.variable.text, len(section.ranges)
    pointer = isinstance(type, ty.Pointer) and ty.is_data_pointer(type)
    least = (
        len(ty.lengths_of(type.target)) + 1
        if isinstance(type, ty.Pointer) and pointer
        else len(ty.lengths_of(type))
    )
    if pointer and not given and isinstance(section.element, ty.Record):
        return  # the struct that it points to
    if given < least or given > (MAX_RANK if pointer or ty.is_data_pointer(ty.element_of(type)) else least):
        hint = f"write '{name}{'[*]' * least}'" + (", or give bounds as [low:high]" if least else "")
        raise Refusal("section", section.span, f"'{name}' takes {least} range(s), not {given}", hint)
    if build.size_of(section.element) is None or section.element == ty.VOID:
        message = f"the size of an element of '{name}' is not known"
        raise Refusal("section", section.span, message, "use a variable whose element type is complete")


def _check_bounds(words: Words, section: Section) -> None:
    for extent, bounds in zip(section.extents, section.ranges, strict=True):
        length = build.constant(extent)
        low, high = (build.constant(bound.expr) if bound else None for bound in (bounds.low, bounds.high))
        empty = low is not None and high is not None and high < low
        if not empty and length is not None and ((low or 0) < 0 or (high is not None and high >= length)):
            name = section.variable.text
            message = f"'{section.text}' sticks out of '{name}', whose indices are 0 to {length - 1}"
            hint = "both bounds are inclusive; the part outside is not copied"
            words.reader.report.warning("section-outside", section.span, message, hint)
