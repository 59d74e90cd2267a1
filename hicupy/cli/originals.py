"""The user's files as the host compiler sees them: its errors and warnings come first."""

import codecs
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from hicupy import tools
from hicupy.cli.gcc_arguments import CommandLine
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source, preprocess

_UNUSED = re.compile(r"[‘'](\w+)[’'][^‘'\n]*\[-W(?:error=|error,-W)?(unused[-\w]*)=?\]")


def plain_input(path: str) -> tuple[str, ...]:
    """The arguments that give a C file to the host compiler, whatever its name."""
    return ("-x", "cpp-output" if path.endswith(".i") else "c", path)


def rereadable(path: str, copy: Path) -> str:
    """A source is read several times, so one that comes from stdin or a pipe is copied first."""
    if path != "-" and (not os.path.exists(path) or os.path.isdir(path) or not tools.is_stream(Path(path))):
        return path
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    copy.mkdir()
    copy /= f"{Path(path).name}.c"
    copy.write_bytes(b'#line 1 "<stdin>"\n' * (path == "-") + data.removeprefix(codecs.BOM_UTF8))
    return str(copy)


def read_source(path: str, compiler: tuple[str, ...], cpp_flags: list[str], flags: list[str]) -> Source:
    if not os.path.isfile(path):
        raise UsageError(f"{path}: {'is not a file' if os.path.exists(path) else 'no such file'}")
    if path.endswith(".i"):  # a second preprocessing would expand macros twice
        return Source(path, '# 1 "<stdin>"\n' + os.fsdecode(Path(path).read_bytes()), compiler, tuple(flags))
    source = preprocess(path, compiler, cpp_flags, flags)
    if source.has_directives and "#define __LP64__ " not in source.text:
        raise UsageError("kernels need a 64-bit target; drop -m32")
    return source


def dependency_flags(line: CommandLine, output: Path) -> list[str]:
    """With the names that the real output implies, since the compiler is given a scratch one."""
    flags = line.words("depend")
    if "-MD" in flags or "-MMD" in flags:
        flags += [] if line.values("-MF") else ["-MF", f"{os.path.splitext(output)[0]}.d"]
        flags += [] if line.values("-MT") or line.values("-MQ") else ["-MQ", line.output or str(output)]
    return flags


def check_original(source: Source, flags: Sequence[str]) -> None:
    """Compile the file as plain C, for its diagnostics and dependencies alone."""
    with tools.scratch() as work:
        command = [*source.compiler, *flags, *source.flags, *OWN_FLAGS, "-Wno-unknown-pragmas", "-S"]
        command += ["-o", str(work / "checked.s"), *plain_input(source.path)]
        done = tools.capture(command)
        # What only a directive uses looks unused to the host compiler.
        named = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^#\s*pragma\s+hicuda(.*)", source.text))))
        if excused := {f"-Wno-{warning}" for name, warning in _UNUSED.findall(done.stderr) if name in named}:
            done = tools.capture([*command, *excused])
    print(tools.result(done), end="")
    for path in source.steering.files:
        _depend_on(path, flags)


def _depend_on(path: str, flags: Sequence[str]) -> None:
    """Add to the dependency file that the compiler has written. The empty rule lets `path` be deleted."""
    named = re.findall(r"\0(?:-MF\0?|-Wp,-MM?D,)([^\0]+)", "".join(f"\0{flag}" for flag in flags))
    if not named or tools.is_stream(listing := Path(named[-1])) or not listing.exists():
        return
    name = re.sub(r"[ \t#]", r"\\\g<0>", path).replace("$", "$$")
    text = os.fsdecode(listing.read_bytes())
    if end := re.search(r"(?<!\\)\n", text):
        tools.write_text(listing, f"{text[: end.start()]} \\\n {name}{text[end.start() :]}{name}:\n")
