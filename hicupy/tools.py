"""Running the compilers, and writing files whole or not at all."""

import errno
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from typing import TypeVar

from hicupy.diagnostics import ProgramError, UsageError

RUNTIME = Path(__file__).with_name("runtime")

Command = Sequence[str | Path]
_Item = TypeVar("_Item")
# The compiler's driver, before it reads any file, names itself and no line.
_BAD_FLAG = re.compile(r"[\w.+-]+: error: (?=unrecognized|unknown argument|unsupported option|missing)")


def require(program: str) -> None:
    if shutil.which(program) is None:
        way_out = "install the CUDA toolkit, or pass --backend cpu" if program == "nvcc" else "install it"
        raise UsageError(f"cannot find '{program}' on PATH; {way_out}")


@contextmanager
def started(command: Command, given: str = "") -> Iterator[Callable[[], subprocess.CompletedProcess[str]]]:
    """Runs alongside the caller, who gets a function that gives it its input and waits for it."""
    require(str(command[0]))

    def finish() -> subprocess.CompletedProcess[str]:
        out, errors = map(os.fsdecode, process.communicate(os.fsencode(given)))
        return subprocess.CompletedProcess(command, process.returncode, out, errors)

    # Open files stay open, for make's job server.
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, close_fds=False) as process:
        try:
            yield finish
        finally:
            process.kill()


def capture(command: Command, given: str = "") -> subprocess.CompletedProcess[str]:
    with started(command, given) as finish:
        return finish()


def result(done: subprocess.CompletedProcess[str]) -> str:
    """What a compiler printed. Its diagnostics pass through."""
    if done.returncode and (prefix := _BAD_FLAG.match(done.stderr)):
        raise UsageError(done.stderr[prefix.end() :].rstrip())
    if done.returncode:
        raise ProgramError(done.stderr.rstrip() or f"hicupy: error: '{done.args[0]}' failed")
    sys.stderr.write(done.stderr)
    return done.stdout


def output(command: Command, given: str = "") -> str:
    return result(capture(command, given))


def in_parallel(action: Callable[[_Item], object], items: Iterable[_Item]) -> None:
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(action, items))


def write_text(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hicupy-") as folder:
        yield Path(folder)


def is_stream(path: Path) -> bool:
    """Such as /dev/null or a pipe. /dev/stdout counts even where it leads to a file."""
    descriptor = re.match(r"/dev/(std\w+$|fd/)|/proc/", os.path.abspath(path))
    return bool(descriptor) or (path.exists() and not path.is_file())


def check_writable(path: Path) -> None:
    if path.is_dir():
        problem = errno.EISDIR
    elif not path.parent.is_dir():
        problem = errno.ENOTDIR if path.parent.exists() else errno.ENOENT
    elif str(path) == "-" or os.access(path if is_stream(path) else path.parent, os.W_OK):
        return
    else:
        problem = errno.EACCES
    raise UsageError(f"cannot write {path}: {os.strerror(problem)}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` only if all goes well."""
    check_writable(path)
    if is_stream(path):
        yield path
        return
    try:
        beside = tempfile.TemporaryDirectory(prefix=".hicupy-", dir=path.parent)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    with beside as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
