"""Run each of the programs with the same arguments, standard input and files."""

from __future__ import annotations

import math
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hicupy import tools
from hicupy.diagnostics import UsageError


@dataclass(frozen=True)
class Run:
    """`files` has a copy of each named file, which does not exist if the program left none."""

    status: int
    output: Path
    errors: str
    files: list[Path]
    untouched: list[Path]  # the named files that were there already, and that it did not write
    seconds: float


class Runner:
    """The first program reads the real standard input, and later ones get what it was given."""

    def __init__(self, name: str, arguments: list[str], files: Sequence[Path], work: Path) -> None:
        self.command, self.files, self.work = [name, *arguments], files, work
        self.runs: list[Run] = []
        for path in files:
            if tools.is_stream(path):
                raise UsageError(f"{path} is not a file, so it cannot be compared")
        self.originals = self._kept("original")
        # A program may rewind a file, so each gets the file itself.
        is_file = sys.stdin and stat.S_ISREG(os.fstat(0).st_mode)
        self.start_of_input = os.lseek(0, 0, os.SEEK_CUR) if is_file else None

    def _kept(self, name: str) -> list[Path]:
        copies = [self.work / f"{name}.file{number}" for number in range(len(self.files))]
        for path, copy in zip(self.files, copies, strict=True):
            if path.exists():
                shutil.copy2(path, copy)
        return copies

    def _put_back(self, copies: Sequence[Path]) -> None:
        for path, copy in zip(self.files, copies, strict=True):
            if copy.exists():
                with tools.replacing(Path(os.path.realpath(path))) as fresh:
                    shutil.copy2(copy, fresh)
            else:
                Path(os.path.realpath(path)).unlink(missing_ok=True)

    def finish(self) -> None:
        """The named files are left as the sequential program wrote them."""
        if self.runs:
            self._put_back(self.runs[0].files)

    def _stamps(self) -> dict[Path, int]:
        return {path: path.stat().st_ctime_ns for path in self.files if path.exists()}

    def run(
        self,
        program: Path,
        meanwhile: Callable[[], None] = lambda: None,
        limit: float = math.inf,
        **settings: str,
    ) -> Run:
        """It is killed after `limit` seconds."""
        environment = {name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"}
        name, first = f"run{len(self.runs)}", not self.runs
        output, errors = self.work / f"{name}.out", self.work / f"{name}.err"
        if not first:
            self._put_back(self.originals)
        stamps, started = self._stamps(), time.monotonic()
        with (
            output.open("wb") as out,
            errors.open("wb") as err,
            (self.work / "stdin").open("wb" if first else "rb", buffering=0) as kept,
        ):
            given: int | IO[bytes] | None = subprocess.PIPE if first else kept
            if self.start_of_input is not None:
                os.lseek(given := 0, self.start_of_input, os.SEEK_SET)
            process = subprocess.Popen(self.command, 0, program, given, out, err, env=environment | settings)
            try:
                if process.stdin:
                    # A pipe that nobody closes must not hold up a program that does not read it.
                    threading.Thread(target=_forward, args=(process.stdin, kept), daemon=True).start()
                (waiter := threading.Thread(target=process.wait, daemon=True)).start()
                while waiter.is_alive():
                    waiter.join(0.05)
                    meanwhile()
                    if time.monotonic() - started > limit:
                        process.kill()
            finally:
                process.kill()
        with errors.open("rb") as err:
            err.seek(max(0, errors.stat().st_size - (1 << 16)))
            said = os.fsdecode(err.read())
        untouched = [path for path, stamp in self._stamps().items() if stamps.get(path) == stamp]
        seconds = time.monotonic() - started
        self.runs.append(Run(process.returncode, output, said, self._kept(name), untouched, seconds))
        return self.runs[-1]


def _forward(pipe: IO[bytes], kept: IO[bytes]) -> None:
    with suppress(OSError, ValueError), pipe:
        while sys.stdin and (data := os.read(sys.stdin.fileno(), 1 << 16)):
            kept.write(data)
            pipe.write(data)
