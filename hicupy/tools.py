"""Running the compilers, and writing files whole or not at all."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hicupy.diagnostics import ProgramError, UsageError

RUNTIME = Path(__file__).with_name("runtime")

Command = Sequence[str | Path]


def require(program: str) -> None:
    if shutil.which(program) is None:
        way_out = "install the CUDA toolkit, or pass --backend cpu" if program == "nvcc" else "install it"
        raise UsageError(f"cannot find '{program}' on PATH; {way_out}")


def capture(command: Command, given: str = "") -> subprocess.CompletedProcess[str]:
    require(str(command[0]))
    done = subprocess.run(command, input=os.fsencode(given), capture_output=True, check=False)
    return subprocess.CompletedProcess(
        done.args, done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr)
    )


def output(command: Command, given: str = "") -> str:
    """Run a compiler and return what it prints. Its diagnostics pass through."""
    done = capture(command, given)
    if done.returncode:
        raise ProgramError(done.stderr.rstrip() or f"hicupy: error: '{command[0]}' failed")
    sys.stderr.write(done.stderr)
    return done.stdout


def write_text(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hicupy-") as folder:
        yield Path(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` only if all goes well."""
    if path.exists() and not path.is_file():  # such as /dev/null
        yield path
        return
    with tempfile.TemporaryDirectory(prefix=".hicupy-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
