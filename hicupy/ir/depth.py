"""Room to walk deep trees recursively: generated C has expressions with thousands of terms."""

import functools
import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# The deepest that operators and statements may nest, counting each term of a sum and each `else if`.
MAX_DEPTH = 10_000
_FRAMES = 50 * MAX_DEPTH
_STACK_BYTES = 512 << 20
_ALLOCATIONS_PER_COLLECTION = 100_000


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
        # Trees have no cycles, and each collection would go through all of them again.
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        usual = threading.stack_size(_STACK_BYTES)
        threading.Thread(target=run, daemon=True).start()
        threading.stack_size(usual)
        return outcome.result()

    return wrapper
