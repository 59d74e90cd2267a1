"""Run the user's preprocessor, and expand the macros in directives, which it leaves alone."""

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING

from hicupy import tools
from hicupy.diagnostics import ProgramError, Report, Span

if TYPE_CHECKING:
    from hicupy.steering import Steering

MAX_TEXT_BYTES = 256 << 20
OWN_FLAGS = ("-D__HICUPY__=1", "-idirafter", str(tools.RUNTIME / "include"))

_DIRECTIVE = re.compile(r"^#\s*pragma\s+hicuda\b", re.MULTILINE)
_DEFINITION = re.compile(r"^#(?:define|undef) .*\n", re.MULTILINE)
_WORD = re.compile(r"\w+|\S")
_SHIELD = "__hicupy_word_"
_KEYWORDS = {
    "kernel": {"tblock", "thread", "nowait", "auto"},
    "loop_partition": {"over_tblock", "over_thread", "reduction"},
    "global": {"copyin", "clear", "to"},
    "shared": {"copyin", "to"},
}
_OPTIONS = {"BLOCK": "over_tblock", "CYCLIC": "over_tblock", "nobndcheck": "copyin copyout"}


class Source:
    """A preprocessed file, with its macro definitions and the command that compiles it."""

    # Where `path` starts. Only `hicupy-cc --verify` keeps it, so that other builds are reproducible.
    folder = ""

    def __init__(self, path: str, text: str, compiler: tuple[str, ...], flags: tuple[str, ...]) -> None:
        self.path, self.text, self.compiler, self.flags = path, text, compiler, flags

    @cached_property
    def steering(self) -> "Steering":
        """Until the command line sets it."""
        from hicupy.steering import Steering  # a file with no directive does without it

        return Steering()

    @cached_property
    def has_directives(self) -> bool:
        return "hicuda" in self.text and bool(_DIRECTIVE.search(self.text))

    @cached_property
    def key(self) -> str:
        import hashlib  # slow to import, and a plain file needs it only once its compiler is running

        return hashlib.sha256(os.fsencode(self.path + self.text)).hexdigest()[:8]


def preprocess(path: str, compiler: tuple[str, ...], cpp_flags: list[str], flags: list[str]) -> Source:
    command = [*compiler, "-E", "-dD", "-dI", "-w", *cpp_flags, *flags, "-x", "c", path]
    text = tools.output([*command, *OWN_FLAGS])
    if len(text) > MAX_TEXT_BYTES:
        raise ProgramError(
            f"{path}:1:1: error: the preprocessed file is over {MAX_TEXT_BYTES >> 20} MiB; split it"
        )
    return Source(path, text, compiler, tuple(flags))


def expand_directives(source: Source, directives: list[tuple[Span, str]], report: Report) -> list[str]:
    """Replay the definitions through the preprocessor, with each directive where it stood."""
    if not directives:
        return []
    script, done = [], 0
    for number, (span, text) in enumerate(directives):
        script += _DEFINITION.findall(source.text, done, span.start)
        done = span.start
        # An open bracket would swallow the directives that follow; the parser reports it.
        balanced = text.count("(") == text.count(")")
        shielded = _shield(text) if balanced else re.sub(r"\b(?=[A-Za-z_])", _SHIELD, text)
        script.append(f'#line {span.line} "{number}"\n{_SHIELD}@ {shielded}\n')
    command = [*source.compiler, "-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c", "-"]
    result = tools.capture(command, "".join(script))
    for number, problem in re.findall(r"(?m)^(\d+):\d+:\d+: error: (.*)", result.stderr):
        report.error("macro", directives[int(number)][0], problem, "check the macro's use in this directive")
    expanded = [
        text.replace(_SHIELD, "").replace("\n", " ").strip()
        for text in result.stdout.split(f"{_SHIELD}@")[1:]
    ]
    return expanded if len(expanded) == len(directives) else [text for _, text in directives]


def _shield(text: str) -> str:
    """Hide the keywords, so that `#define BLOCK 16` leaves `over_tblock(BLOCK)` alone."""
    words = list(_WORD.finditer(text))
    directive = words[0][0] if words else ""
    fixed = 2 if directive in ("kernel", "global", "constant", "shared") else 1
    pieces, done, depth = [], 0, 0
    for n, word in enumerate(words):
        depth += (word[0] in "([") - (word[0] in ")]")
        is_option = n >= 2 and words[n - 1][0] == "(" and words[n - 2][0] in _OPTIONS.get(word[0], "").split()
        if word[0].isidentifier() and (
            n < fixed or is_option or (not depth and word[0] in _KEYWORDS.get(directive, ()))
        ):
            pieces += [text[done : word.start()], _SHIELD]
            done = word.start()
    return "".join([*pieces, text[done:]])
