"""Says on stderr what a long verification is doing: in one line on a terminal, and now and then in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable

_QUIET_SECONDS = 2
_LOG_SECONDS = 10


class Progress:
    def __init__(self) -> None:
        self.doing: Callable[[], str] = lambda: "translating"
        self._started, self._stop = time.monotonic(), threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def say(self, text: str) -> None:
        self.doing = lambda: text

    def __enter__(self) -> Progress:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _show(self) -> None:
        on_terminal = sys.stderr.isatty()
        erase, shown = "\r\x1b[K" * on_terminal, False
        while not self._stop.wait((0.2 if shown else _QUIET_SECONDS) if on_terminal else _LOG_SECONDS):
            text = f"{erase}hicupy: {time.monotonic() - self._started:.0f} s: {self.doing()}"
            print(text, end="" if on_terminal else "\n", file=sys.stderr, flush=True)
            shown = True
        print(erase * shown, end="", file=sys.stderr, flush=True)
