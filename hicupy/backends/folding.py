"""Fold system headers in preprocessed text back into `#include` lines, for people to read."""

import os
import re

from hicupy import tools
from hicupy.backends.comments import Remarks, opening_of, read_remarks
from hicupy.backends.names import c_string
from hicupy.backends.toolchain import DEVICE_PRAGMA
from hicupy.frontend.lexer import LINE_MARKER, marker_file

_DEFINITION = re.compile(r"#(define|undef) (\w+)(.*)")
_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|([A-Za-z_]\w*)')
_MOST_BLANK_LINES = 3
# What -std=c99 and the like do to names, for a build that does not pass the flag.
_STRICT_C = "#define __STRICT_ANSI__ 1\n#undef linux\n#undef unix"


class _Output:
    """Lines, with the user's comments, and with `#line` wherever they do not follow on."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.file, self.next = "", 0
        self.remarks: dict[str, dict[int, Remarks]] = {}
        self.beside = ""  # of the last line, which may still grow

    def _continues(self, file: str, line: int) -> bool:
        return (file, line) == (self.file, self.next - 1) and not self.lines[-1].startswith("#")

    def _end_line(self) -> None:
        if self.beside:
            self.lines[-1] += self.beside
        self.beside = ""

    def _place(self, text: str, file: str, line: int) -> None:
        self._end_line()
        if file == self.file and 0 <= line - self.next <= _MOST_BLANK_LINES:
            self.lines += [""] * (line - self.next)
        elif line and file and not file.startswith("<"):
            named = f" {c_string(os.fsencode(file))}" if file != self.file else ""
            self.lines.append(f"#line {line}{named}")
        self.lines.append(text)
        self.file, self.next = file, line + 1 + text.count("\n")

    def add(self, text: str, file: str, line: int) -> None:
        """A system macro splits its line in pieces, which come together again here."""
        if self._continues(file, line) and not text.startswith("#"):
            before, text = self.lines[-1].rstrip(), text.strip()
            tight = before.endswith(("(", "[", ".", "->")) or text.startswith((")", "]", ",", ";"))
            self.lines[-1] = before + " " * (not tight) + text
            return
        if file not in self.remarks:
            self.remarks[file] = read_remarks(file)
        # Generated lines take up the numbers of those that they replace, but not their comments.
        remarks = self.remarks[file].get(line)
        if remarks is None or remarks.opening != opening_of(text):
            remarks = Remarks("", "", "")
        if remarks.above:
            self._place(remarks.above, file, line - 1 - remarks.above.count("\n"))
        self._place(text, file, line)
        self.beside = remarks.beside

    def aside(self, text: str, file: str, line: int) -> None:
        """A preprocessor line of our own, before the user's line and never within it."""
        if self._continues(file, line):
            self.lines[-1:-1] = [text, f"#line {line}"]
            return
        self._end_line()
        self.lines.append(text)
        self.next = 1 << 60

    def text(self) -> str:
        self._end_line()
        return "\n".join(self.lines) + "\n"


def fold_headers(text: str) -> str:
    output = _Output()
    macros: set[str] = set()
    file, line = "", 0
    included: tuple[str, str, int] | None = None
    in_system: list[bool] = []
    for piece in DEVICE_PRAGMA.sub("", text).split("\n"):
        hidden = True in in_system or file == "<built-in>"
        if hidden and not piece.startswith("#"):
            line += 1
            continue
        if marker := LINE_MARKER.match(piece):
            file, line = marker_file(marker[2]), int(marker[1])
            if "1" in marker[3]:
                in_system.append("3" in marker[3] and not file.startswith((str(tools.RUNTIME), "<")))
                if included and in_system[-1]:
                    output.add(*included)
                included = None
            elif "2" in marker[3] and in_system:
                in_system.pop()
            continue
        if definition := _DEFINITION.match(piece):
            # The text is expanded already. A name that is still a macro must not be expanded again.
            matters = (
                definition[1] == "define" and definition[3].strip() != definition[2] and file != "<built-in>"
            )
            if definition[2] == "__STRICT_ANSI__" and file == "<built-in>":
                output.aside(_STRICT_C, file, 0)
            (macros.add if matters else macros.discard)(definition[2])
        if piece.startswith("#include") and file:
            included = None if hidden else (piece, file, line)
        elif piece.strip() and not hidden:
            for name in () if piece.startswith("#") else sorted(macros.intersection(_NAME.findall(piece))):
                macros.remove(name)
                output.aside(f"#undef {name}", file, line)
            output.add(piece, file, line)
        line += 1
    return output.text()
