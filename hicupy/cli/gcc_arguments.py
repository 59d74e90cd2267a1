"""A gcc command line, sorted by what each argument is for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from hicupy.diagnostics import UsageError

Role = Literal["source", "input", "preprocess", "depend", "warn", "compile", "link"]

_OURS = ("--backend", "--arch", "--host-cc", "--link-with", "--disable-rule", "--tuning", "--rules")
_PREPROCESS: tuple[str, ...] = ("-I", "-D", "-U", "-include", "-imacros", "-isystem", "-iquote")
_PREPROCESS += ("-idirafter", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-isysroot", "-Xpreprocessor")
_LINK = ("-L", "-l", "-Xlinker", "-T", "-u", "-z", "-e", "-rpath")
_WITH_VALUE = {*_OURS, *_PREPROCESS, *_LINK, "-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-B", "-target"}
_WITH_VALUE |= {"-Xassembler", "-Xclang", "-mllvm", "--param", "--sysroot", "-aux-info", "-dumpbase"}
_WITH_VALUE |= {"-dumpdir", "-dumpbase-ext", "-specs"}
# These change what the compiler prints, and must not reach the preprocessing that hicupy reads.
_REPORTING = ("-w", "-v", "-H", "-P", "-C", "-CC", "-dD", "-dM", "-dN", "-dU", "-ftime-report")
_LINK_ONLY = ("-Wl,", "-L", "-l", "-static", "-shared", "-fuse-ld=")
_LINK_WORDS = {"-s", "-r", "-rdynamic", "-pie", "-no-pie", "-nostdlib", "-nostartfiles", "-nodefaultlibs"}
_NO_CODE = {"-E", "-M", "-MM", "-fsyntax-only", "-###"}
_DEEPEST_FILE = 20


class Argument(NamedTuple):
    role: Role
    words: tuple[str, ...]


class CommandLine:
    def __init__(self) -> None:
        self.arguments: list[Argument] = []
        self.options: dict[str, str] = {}  # hicupy's own
        self.disabled_rules: list[str] = []
        self.rule_files: list[str] = []
        self.host_words: list[str] = []  # all the rest, as given
        self.output: str | None = None
        self.stage: Literal["none", "-S", "-c", "link"] = "link"

    def words(self, *roles: Role) -> list[str]:
        return [word for argument in self.arguments if argument.role in roles for word in argument.words]

    def values(self, option: str) -> list[str]:
        """Of an option such as -L, whether its value is joined to it or not."""
        given = (argument.words for argument in self.arguments if argument.words[0].startswith(option))
        return ["".join(words).removeprefix(option) for words in given]


def _expanded(words: list[str], depth: int = 0) -> Iterator[str]:
    for word in words:
        if not (word.startswith("@") and os.path.isfile(word[1:])):
            yield word
            continue
        if depth > _DEEPEST_FILE:
            raise UsageError(f"the response file {word[1:]} includes itself")
        try:
            listed = shlex.split(Path(word[1:]).read_text(encoding="utf-8-sig", errors="surrogateescape"))
        except ValueError as error:
            raise UsageError(f"cannot read the response file {word[1:]}: {error}") from error
        yield from _expanded(listed, depth + 1)


def _role(option: str) -> Role:
    if option.startswith(("-M", "-Wp,-M")):
        return "depend"
    if option.startswith((*_PREPROCESS, "-Wp,", "-nostdinc", "-finput-charset=")):
        return "preprocess"
    if option in _LINK or option in _LINK_WORDS or option.startswith(_LINK_ONLY):
        return "link"
    quiet = option in _REPORTING or option.startswith(("-pedantic", "-save-temps"))
    return "warn" if quiet or (option.startswith("-W") and not option.startswith("-Wa,")) else "compile"


def parse(words: list[str]) -> CommandLine:
    line, language, stages = CommandLine(), "none", set()
    pending = _expanded(words)
    for word in pending:
        given: tuple[str, ...] = (word,)
        if word in _WITH_VALUE:
            if (value := next(pending, None)) is None:
                raise UsageError(f"'{word}' needs a value")
            given = (word, value)
        if (name := word.partition("=")[0]) in _OURS or word in ("--no-tuning", "--verify"):
            line.options[name] = given[1] if given[1:] else word.partition("=")[2]
            line.disabled_rules += [line.options[name]] * (name == "--disable-rule")
            line.rule_files += [line.options[name]] * (name == "--rules")
            continue
        line.host_words += given
        if word in ("-c", "-S") or word in _NO_CODE:
            stages.add("none" if word in _NO_CODE else word)
        elif word.startswith("-o"):
            line.output = "".join(given)[2:]
        elif word.startswith("-x"):
            language = "".join(given)[2:]
        elif word.startswith("-Wl,"):  # apart, since any of them may name a library
            line.arguments += [Argument("link", (f"-Wl,{part}",)) for part in word.split(",")[1:]]
        elif word == "-Xlinker" and "," not in given[1]:
            line.arguments.append(Argument("link", (f"-Wl,{given[1]}",)))
        elif word.startswith("-") and word != "-":
            line.arguments.append(Argument(_role(word), given))
        elif language in ("c", "cpp-output") or (language == "none" and word.endswith((".c", ".i"))):
            line.arguments.append(Argument("source", given))
        else:
            named = given if language == "none" else ("-x", language, word, "-x", "none")
            line.arguments.append(Argument("input", named))
    line.stage = "none" if "none" in stages else "-S" if "-S" in stages else "-c" if stages else "link"
    return line
