"""Work in forked processes, which share the translation so far and can be stopped with their compilers."""

from __future__ import annotations

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Generic, NoReturn, TypeVar

from hicupy.diagnostics import ProgramError, UsageError
from hicupy.tune.replayer import OutOfTime

T = TypeVar("T")


class Fork(Generic[T]):
    def __init__(self, action: Callable[[], T]) -> None:
        self.connection, theirs = multiprocessing.Pipe(duplex=False)
        with theirs:
            self.pid = os.fork()
            if not self.pid:
                _serve(action, theirs.send)
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)  # in both processes, since either may come first

    def result(self, deadline: float) -> T:
        """Raises what the action raised."""
        try:
            first_done([self], deadline)
            error, value = self.connection.recv()
        except EOFError:
            raise ProgramError("hicupy: error: a compiling process was stopped") from None
        finally:
            self.stop()
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    def stop(self) -> None:
        if self.connection.closed:
            return
        self.connection.close()
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


def _serve(action: Callable[[], object], send: Callable[[object], None]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        try:
            send((None, action()))
        except (ProgramError, UsageError) as error:
            send((error, None))
        except Exception as error:  # a traceback here would land in the middle of the progress
            send((ProgramError(f"hicupy: error: {type(error).__name__}: {error}"), None))
    finally:
        os._exit(0)  # the scratch folder and the other processes are the parent's to clear up


def first_done(forks: Iterable[Fork[T]], deadline: float) -> Fork[T]:
    waiting = {fork.connection: fork for fork in forks}
    while (left := deadline - time.monotonic()) > 0:
        ready = wait(list(waiting), min(left, 3600))
        if done := [fork for connection, fork in waiting.items() if connection in ready]:
            return done[0]
    raise OutOfTime
