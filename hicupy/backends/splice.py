"""Edits to preprocessed text that keep every line where it was."""

import os
import re
from dataclasses import dataclass, field

from hicupy.backends.names import c_string
from hicupy.diagnostics import Span


def line_mark(file: str, line: int) -> str:
    return f"\n#line {line} {c_string(os.fsencode(file))}"


@dataclass
class Splicer:
    text: str
    # Start, then order among edits that start together, then end and replacement.
    _edits: list[tuple[int, int, int, str]] = field(default_factory=list)
    _closings: list[tuple[int, int, int, str]] = field(default_factory=list)

    def replace(self, first: Span, last: Span, code: str) -> None:
        """Replace whole lines, from one directive to another, with code indented like what follows."""
        following = re.compile(r"^[ \t]*(?=[^#\s])", re.MULTILINE).search(self.text, first.end)
        code = re.sub(r"(?m)^(?=[^#\n])", following[0] if following else "", code)
        same_lines = first.start == last.start and "\n" not in code
        if last.end - last.start <= 1:  # no directive, but the edge of a statement, whose line goes on
            code += line_mark(last.file, last.line) + "\n"
        elif not same_lines:
            code += line_mark(last.file, last.line + 1)
        # An edge lies outside whatever surrounds its statement.
        self._edits.append((first.start, 1 << (60 if first.start == first.end else 62), last.end, code))

    def insert(self, offset: int, code: str) -> None:
        self._edits.append((offset, -(1 << 62), offset, code))

    def top_of(self, block: Span) -> int:
        """Where a braced block can take its first declaration: GNU C wants local labels before all else."""
        labels = re.compile(r"(?:(?:\s|^#.*\n)*__label__\b[^;]*;)*", re.MULTILINE).match(
            self.text, block.start + 1
        )
        return labels.end() if labels else block.start + 1

    def surround(self, span: Span, opening: str, closing: str) -> None:
        if self.text[span.start] == "#":
            opening += line_mark(span.file, span.line) + "\n"
        length = span.end - span.start
        self._edits.append((span.start, (1 << 61) - length, span.start, opening))
        self._closings.append((span.end, length, span.end, closing))

    def result(self) -> str:
        pieces, done = [], 0
        # Of two around the same span, the first closes last.
        edits = [*reversed(self._closings), *self._edits]
        for start, _, end, code in sorted(edits, key=lambda edit: edit[:2]):
            if start >= done:  # not within something that has been replaced
                pieces += [self.text[done:start], code]
                done = end
        return "".join([*pieces, self.text[done:]])
