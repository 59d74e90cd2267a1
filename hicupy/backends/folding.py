"""Fold system headers in preprocessed text back into `#include` lines, for people to read."""

import os
import re

from hicupy import tools
from hicupy.backends.names import c_string
from hicupy.backends.toolchain import DEVICE_PRAGMA
from hicupy.frontend.lexer import LINE_MARKER, marker_file

_DEFINITION = re.compile(r"#(define|undef) (\w+)(.*)")
_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|([A-Za-z_]\w*)')
_MOST_BLANK_LINES = 3


class _Output:
    """Lines, with `#line` wherever they do not follow on."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.file, self.next = "", 0

    def add(self, text: str, file: str, line: int) -> None:
        """A system macro splits its line in pieces, which come together again here."""
        if (file, line) == (self.file, self.next - 1) and not (
            text.startswith("#") or self.lines[-1].startswith("#")
        ):
            self.lines[-1] = f"{self.lines[-1].rstrip()} {text.strip()}"
            return
        if file == self.file and 0 <= line - self.next <= _MOST_BLANK_LINES:
            self.lines += [""] * (line - self.next)
        elif line and file and not file.startswith("<"):
            self.lines.append(
                f"#line {line}" + (f" {c_string(os.fsencode(file))}" if file != self.file else "")
            )
        self.lines.append(text)
        self.file, self.next = file, line + 1

    def aside(self, text: str) -> None:
        self.lines.append(text)
        self.next = 1 << 60


def fold_headers(text: str) -> str:
    output = _Output()
    macros: set[str] = set()
    file, line = "", 0
    included: tuple[str, str, int] | None = None
    in_system: list[bool] = []
    for piece in DEVICE_PRAGMA.sub("", text).split("\n"):
        hidden = any(in_system) or file == "<built-in>"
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
            (macros.add if matters else macros.discard)(definition[2])
        if piece.startswith("#include") and file:
            included = None if hidden else (piece, file, line)
        elif piece.strip() and not hidden:
            for name in () if piece.startswith("#") else sorted(macros.intersection(_NAME.findall(piece))):
                macros.remove(name)
                output.aside(f"#undef {name}")
            output.add(piece, file, line)
        line += 1
    return "\n".join(output.lines) + "\n"
