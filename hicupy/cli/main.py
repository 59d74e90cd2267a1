"""The entry points, and the one place where errors become exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from hicupy.diagnostics import ProgramError, UsageError

# Modules and trees make little garbage, and each collection would go through all of them again.
gc.set_threshold(100_000)


class _Interrupted(BaseException):
    """Holds the signal's number."""


def _interrupt(number: int, _frame: object) -> NoReturn:
    raise _Interrupted(number)


def _guarded(command: Callable[[], int]) -> int:
    try:
        status = command()
        sys.stdout.flush()
        return status
    except SystemExit as request:
        return int(request.code or 0)
    except ProgramError as error:
        print(error, file=sys.stderr)
        return 1
    except UsageError as error:
        print(f"hicupy: error: {error}", file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would complain again as it exits
        return 1
    except OSError as error:
        print(
            f"hicupy: error: {f'{error.filename}: ' * bool(error.filename)}{error.strerror}", file=sys.stderr
        )
    return 2


def _exit_with(command: Callable[[], int]) -> NoReturn:
    sys.stderr.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        status = _guarded(command)
        gc.freeze()  # or Python would collect everything as it exits
        sys.exit(status)
    except _Interrupted as stop:
        # The scratch files are gone by now. A shell or make stops only if the signal itself ends us.
        signal.signal(stop.args[0], signal.SIG_DFL)
        signal.raise_signal(stop.args[0])
        sys.exit(128 + stop.args[0])


def hicupy_cc() -> NoReturn:
    from hicupy.cli import cc

    _exit_with(lambda: cc.main(sys.argv[1:]))


def hicupy() -> NoReturn:
    if sys.argv[1:2] == ["cc"]:
        del sys.argv[1]
        hicupy_cc()
    if sys.argv[1:2] == ["bench"]:
        from hicupy.cli import bench

        _exit_with(lambda: bench.main(sys.argv[2:]))
    from hicupy.cli import commands

    _exit_with(lambda: commands.main(sys.argv[1:]))


def hicuda() -> NoReturn:
    from hicupy.cli import commands

    _exit_with(lambda: commands.hicuda(sys.argv[1:]))
