"""Room to walk deep trees recursively: generated C has expressions with thousands of terms."""

import functools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# The deepest that operators, brackets and statements may nest.
MAX_DEPTH = 20_000
_FRAMES = 25 * MAX_DEPTH
_STACK_BYTES = 512 << 20


def deep(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function on a thread with a stack that is large enough."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        outcome: Future[R] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(*args, **kwargs))
            except BaseException as error:  # raised again on the caller's thread
                outcome.set_exception(error)

        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
        usual = threading.stack_size(_STACK_BYTES)
        threading.Thread(target=run, daemon=True).start()
        threading.stack_size(usual)
        return outcome.result()

    return wrapper
