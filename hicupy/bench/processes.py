"""Run a suite's commands, and say in a few words how one ended."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LINES_SHOWN = 12


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if it could not start or was stopped for its time
    problem: str  # empty after success
    output: str = ""
    overdue: bool = False

    @property
    def account(self) -> str:
        return "\n".join([self.problem, *self.output.rstrip().splitlines()[-_LINES_SHOWN:]])


def execute(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], timeout: float | None = None
) -> Finished:
    """With a time limit the command gets a process group, so that its children end with it."""
    try:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=timeout is not None,
        )
    except OSError as error:
        return Finished(None, f"cannot run {command[0]}: {error.strerror}")
    with child:
        try:
            output = child.communicate(timeout=timeout)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            return Finished(None, f"still running after {timeout:g} s; --timeout allows more", overdue=True)
        finally:
            if timeout is not None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
    if child.returncode < 0:
        return Finished(child.returncode, f"stopped: {signal.strsignal(-child.returncode)}", output)
    return Finished(child.returncode, f"exit status {child.returncode}" * bool(child.returncode), output)
