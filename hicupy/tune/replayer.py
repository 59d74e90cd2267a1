"""The tuner's end of a replaying process, which it starts again after a candidate has spoilt it."""

from __future__ import annotations

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time

from hicupy.tune.jobs import Built, Reply, Request, Setup

# A candidate is given up when it has taken this many times as long as the default, and these seconds more.
_PATIENCE, _GRACE = 20, 5.0


class OutOfTime(Exception):
    """The budget is spent."""


class Rejected(Exception):
    """A candidate failed, or its results are wrong. The text says how."""


class Unreplayable(Exception):
    """The launch cannot be loaded, or fails with the default sizes. The text says how."""


class Replayer:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.log = setup, setup.sample.stem.with_suffix(".log")
        self.process: subprocess.Popen[bytes] | None = None
        self.patience: float | None = None  # until the process has its reference results

    def start(self) -> None:
        """It loads the launch while the caller does something else."""
        self.connection, theirs = multiprocessing.Pipe()
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "hicupy.tune.worker", str(theirs.fileno())]
        environment = {name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"}
        with theirs, self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno()],
            )
        self._send(self.setup)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.connection.close()
        self.process = self.patience = None

    def measure(self, built: Built, default: Built, seconds: float, deadline: float) -> Reply:
        try:
            if self.patience is None:
                self._prepare(default, deadline)
            assert self.patience
            self._send(Request(built, seconds))
            reply = self._receive(deadline, self.patience + seconds)
            if reply.difference:
                raise Rejected(reply.difference)
        except BaseException:
            self.stop()  # a wrong kernel may have written anywhere
            raise
        return reply

    def _prepare(self, default: Built, deadline: float) -> None:
        if not self.process:
            self.start()
        try:
            self._receive(deadline)
            began = time.monotonic()
            self._send(Request(default, 0))
            self._receive(deadline)
        except Rejected as failure:
            raise Unreplayable(str(failure)) from None
        self.patience = _PATIENCE * (time.monotonic() - began) + _GRACE

    def _send(self, message: Setup | Request) -> None:
        try:
            self.connection.send(message)
        except ConnectionError:
            pass  # the process has ended, and the next `_receive` tells why

    def _receive(self, deadline: float, patience: float = float("inf")) -> Reply:
        left = min(deadline - time.monotonic(), 86400)
        if not self.connection.poll(max(0, min(left, patience))):
            raise OutOfTime if left <= patience else Rejected(f"it did not finish in {patience:.0f} s")
        try:
            reply: Reply = self.connection.recv()
        except (EOFError, ConnectionError):
            raise Rejected(self._last_words()) from None
        return reply

    def _last_words(self) -> str:
        assert self.process
        status, errors = self.process.wait(), self.log.read_text(errors="replace").strip()
        if reported := re.findall(r"(?m)^.*?:\d+: error: (.*)", errors):
            return str(reported[0])
        if status < 0:
            return f"its replay was stopped: {signal.strsignal(-status)}"
        return errors.splitlines()[-1] if errors else f"its replay ended with status {status}"
