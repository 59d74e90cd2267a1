"""A progress bar on stderr, where that is a terminal. A log gets the time of each long activity."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_NOTICEABLE_SECONDS = 5


@contextmanager
def progress(activity: str, steps: int) -> Iterator[Callable[[], None]]:
    """Gives the function that counts one step."""
    if not sys.stderr.isatty():
        started = time.monotonic()
        yield lambda: None
        if (seconds := time.monotonic() - started) >= _NOTICEABLE_SECONDS:
            print(f"hicupy: {activity} took {seconds:.0f} s", file=sys.stderr)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (activity, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(activity, total=steps)
        yield lambda: bar.advance(task)
