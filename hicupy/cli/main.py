"""The entry points, and the one place where errors become exit statuses."""

import sys
from collections.abc import Callable
from typing import NoReturn

from hicupy.diagnostics import ProgramError, UsageError


def _guarded(command: Callable[[], int]) -> int:
    try:
        return command()
    except SystemExit as request:
        return int(request.code or 0)
    except ProgramError as error:
        print(error, file=sys.stderr)
        return 1
    except UsageError as error:
        print(f"hicupy: error: {error}", file=sys.stderr)
    except BrokenPipeError:
        return 1
    except OSError as error:
        print(f"hicupy: error: {error.filename or 'system'}: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2


def _exit_with(command: Callable[[], int]) -> NoReturn:
    sys.stderr.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    sys.exit(_guarded(command))


def hicupy_cc() -> NoReturn:
    from hicupy.cli import cc

    _exit_with(lambda: cc.main(sys.argv[1:]))


def hicupy() -> NoReturn:
    if sys.argv[1:2] == ["cc"]:
        del sys.argv[1]
        hicupy_cc()
    from hicupy.cli import commands

    _exit_with(lambda: commands.main(sys.argv[1:]))


def hicuda() -> NoReturn:
    from hicupy.cli import commands

    _exit_with(lambda: commands.hicuda(sys.argv[1:]))
