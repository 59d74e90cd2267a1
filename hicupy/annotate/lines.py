"""Where whole lines can be added to the user's file, whatever its encoding and its line ends."""

from __future__ import annotations

import re
from bisect import bisect_right

from hicupy.diagnostics import Span
from hicupy.frontend.lexer import LINE_MARKER, marker_file

_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PIECE = re.compile(
    rb"/\*.*?\*/|//(?:\\\r?\n|[^\r\n])*"  # comments
    rb"""|"(?:\\\r?\n|\\.|[^"\\\r\n])*"|'(?:\\.|[^'\\\r\n])*'"""  # strings and characters
    rb"|\\[ \t]*\r?\n",
    re.DOTALL,
)
_CONDITIONAL = re.compile(rb"\s*#\s*(if|el|endif)")
_IS_DIRECTIVE = re.compile(rb"\s*(?:#|$)")
_GUARDED = re.compile(rb"[ \t]*#\s*if[^\r\n]*\s+(?:#\s*(?:pragma|el)[^\r\n]*\s+)+#\s*endif\s*\Z")
_RENUMBERING = re.compile(rb"\s*#\s*(?:line\b|\d)")


def lines_of(data: bytes) -> list[bytes]:
    return _LINE.findall(data)


class Lines:
    """`data` is the file at `path`, and `text` the same after preprocessing. Lines count from 1."""

    def __init__(self, path: str, data: bytes, text: str) -> None:
        self.path, self.text, self.rows = path, text, lines_of(data)
        # A line end within a comment or a string, or after a backslash, becomes two marks.
        blanked = _PIECE.sub(
            lambda piece: re.sub(rb"\r\n|\r|\n", b"\0\n", re.sub(rb"[^\r\n]", b" ", piece[0])), data
        )
        self._code = lines_of(blanked)
        self._renumbered = any(map(_RENUMBERING.match, self._code))
        self._branches, inside = [tuple[int, ...]()], tuple[int, ...]()
        for number, row in enumerate(self._code, start=1):
            if found := _CONDITIONAL.match(row):
                inside = inside[: len(inside) - (found[1] != b"if")] + (number,) * (found[1] != b"endif")
            self._branches.append(inside)
        # For each preprocessed line that holds code: its offset, and where it came from.
        self._starts: list[int] = []
        self._places: list[tuple[str, int]] = []
        file, line, offset = "", 0, 0
        for piece in text.split("\n"):
            if marker := LINE_MARKER.match(piece):
                file, line = marker_file(marker[2]), int(marker[1]) - 1
            elif piece.strip() and (not piece.startswith("#") or piece.startswith("#pragma")):
                self._starts.append(offset)
                self._places.append((file, line))
            line, offset = line + 1, offset + len(piece) + 1

    def _is_open(self, line: int) -> bool:
        """Whether it runs on into the next."""
        return self._code[line - 1].endswith(b"\0\n")

    def _line_at(self, offset: int, side: int) -> int | None:
        """The line of the code at an offset, if no other code is on that side of it."""
        row = bisect_right(self._starts, offset) - 1
        file, line = self._places[row]
        beside = (
            self.text[self._starts[row] : offset] if side < 0 else self.text[offset + 1 :].partition("\n")[0]
        )
        shared = self._places[row + side : row + side + 1] == [(file, line)]
        return (
            None
            if file != self.path or self._renumbered or beside.strip(" \t;" if side > 0 else None) or shared
            else line
        )

    def first(self, span: Span) -> int | None:
        """The line before which a directive comes just before a statement."""
        line = self._line_at(span.start, -1)
        while line and line > 1 and self._is_open(line - 1):
            line = None if self._code[line - 2].strip(b" \t\0\n") else line - 1
        return line and self._above_guarded_pragmas(line)

    def _above_guarded_pragmas(self, line: int) -> int:
        """As in `#ifdef _OPENMP`, a pragma and `#endif`, which must stay with their loop in every build."""
        first = last = line - 1
        while first and _IS_DIRECTIVE.match(self._code[first - 1]):
            first -= 1
        while last < len(self._code) and _IS_DIRECTIVE.match(self._code[last]):
            last += 1
        guarded = _GUARDED.search(b"".join(self._code[first:last]))
        return min(line, last + 1 - len(lines_of(guarded[0]))) if guarded else line

    def last(self, span: Span) -> int | None:
        """The line after which a directive comes just after a statement. A macro's arguments may run on."""
        if not (line := self._line_at(span.end - 1, 1)):
            return None
        row = bisect_right(self._starts, span.end - 1)
        file, following = self._places[row] if row < len(self._places) else ("", 0)
        depth = self._code[line - 1].count(b"(") - self._code[line - 1].count(b")")
        while (depth > 0 or self._is_open(line)) and line < len(self._code):
            line += 1
            depth += self._code[line - 1].count(b"(") - self._code[line - 1].count(b")")
        return None if file == self.path and following <= line else line

    def are_compiled_together(self, first: int, last: int) -> bool:
        """Whether every choice of macros keeps both, or neither."""
        return self._branches[first - 1] == self._branches[last]

    def with_added(self, added: list[tuple[int, str]]) -> bytes:
        """Each text goes after the line with its number, and ends as that does."""
        rows = list(self.rows)
        for line, text in added:
            row = self.rows[line - 1]
            rows[line - 1] += text.encode() + row[len(row.rstrip(b"\r\n")) :]
        return b"".join(rows)
