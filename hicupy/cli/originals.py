"""The user's files as the host compiler sees them: its errors and warnings come first."""

import os
import re
import sys
from collections.abc import Sequence

from hicupy import tools
from hicupy.diagnostics import ProgramError, UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source, preprocess

_UNUSED = re.compile(r"[‘'](\w+)[’'][^‘'\n]*\[-W(?:error=|error,-W)?(unused[-\w]*)=?\]")


def read_source(path: str, compiler: tuple[str, ...], cpp_flags: list[str], flags: list[str]) -> Source:
    if not os.path.isfile(path):
        raise UsageError(f"{path}: no such file")
    source = preprocess(path, compiler, cpp_flags, flags)
    if source.has_directives and "#define __LP64__ " not in source.text:
        raise UsageError("kernels need a 64-bit target; drop -m32")
    return source


def check_original(source: Source, flags: Sequence[str]) -> None:
    """Compile the file as plain C, for the diagnostics alone."""
    command = [
        *source.compiler,
        *flags,
        *source.flags,
        *OWN_FLAGS,
        "-Wno-unknown-pragmas",
        "-S",
        "-o",
        os.devnull,
    ]
    done = tools.capture([*command, "-x", "c", source.path])
    # What only a directive uses looks unused to the host compiler.
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^#\s*pragma\s+hicuda(.*)", source.text))))
    if excused := {f"-Wno-{warning}" for name, warning in _UNUSED.findall(done.stderr) if name in named}:
        done = tools.capture([*command, *excused, "-x", "c", source.path])
    if done.returncode:
        raise ProgramError(done.stderr.rstrip())
    sys.stderr.write(done.stderr)
