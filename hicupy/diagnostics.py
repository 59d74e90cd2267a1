"""Source positions, and the messages that point at them.

The modules that compile a file with no directive, such as this one, do without `dataclasses`, which is
slow to import.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

_SHOWN_COLUMNS = 160


class Span(NamedTuple):
    """A place in the user's files; `start` and `end` are offsets into the preprocessed text."""

    file: str
    line: int
    column: int
    token: str = ""
    start: int = 0
    end: int = 0


NOWHERE = Span("", 0, 0)


class Diagnostic(NamedTuple):
    code: str
    span: Span
    message: str
    hint: str
    severity: Literal["error", "warning"] = "error"

    def render(self) -> str:
        source = source_line(self.span)
        column = _column_in(source, self.span)
        place = f"{self.span.file}:{self.span.line}:{column}"
        lines = [f"{place}: {self.severity}: {self.message} [{self.code}]"]
        if source.strip():
            skipped = max(0, column - _SHOWN_COLUMNS + 20)
            shown = source[skipped : skipped + _SHOWN_COLUMNS]
            padding = re.sub(r"[^\t]", " ", shown[: column - 1 - skipped])
            lines += [f"{self.span.line:5} | {shown}", f"      | {padding}^"]
        return "\n".join([*lines, f"{place}: note: {self.hint}"])


def source_line(span: Span) -> str:
    path = Path(span.file)
    if not path.is_file():
        return ""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return lines[span.line - 1] if 0 < span.line <= len(lines) else ""


def _column_in(source: str, span: Span) -> int:
    """Preprocessing moves tokens along their line, so look for the nearest one in the original."""
    edge = r"\b" if span.token.isidentifier() else ""
    found = [m.start() + 1 for m in re.finditer(edge + re.escape(span.token) + edge, source)]
    if span.token and found:
        return min(found, key=lambda column: abs(column - span.column))
    return len(source) - len(source.lstrip()) + 1


class Refusal(Exception):
    """Abandons one construct; whoever catches it reports the diagnostic and carries on."""

    def __init__(self, code: str, span: Span, message: str, hint: str) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, span, message, hint)


class ProgramError(Exception):
    """The user's program is at fault (exit status 1). The text, if any, is ready to print."""


class UsageError(Exception):
    """The command line is wrong or a tool is missing (exit status 2)."""


class Report:
    """Everything found in one run. A callee shared by two kernels is reported once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int, str, str], Diagnostic] = {}
        self.error_count = 0

    def add(self, diagnostic: Diagnostic) -> None:
        span = diagnostic.span
        self._found.setdefault((span.file, span.line, diagnostic.code, diagnostic.message), diagnostic)
        self.error_count += diagnostic.severity == "error"

    def error(self, code: str, span: Span, message: str, hint: str) -> None:
        self.add(Diagnostic(code, span, message, hint))

    def warning(self, code: str, span: Span, message: str, hint: str) -> None:
        self.add(Diagnostic(code, span, message, hint, "warning"))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [self._found[key] for key in sorted(self._found)]
