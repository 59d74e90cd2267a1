"""`hicupy annotate`."""

import shutil
import sys
from pathlib import Path

from hicupy import tools
from hicupy.annotate.result import annotate
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source


def run(sources: list[Source], output: Path | None, diff: bool) -> int:
    source, *others = sources
    if others or not source.path.endswith(".c"):
        raise UsageError("'annotate' takes one C source file at a time")
    to_file = output is not None and str(output) != "-"
    if output and to_file:
        tools.check_writable(output)
    result = annotate(source)
    if output and to_file:
        # The file may be the source itself, or a link to it.
        with tools.replacing(output if tools.is_stream(output) else output.resolve()) as path:
            path.write_bytes(result.after)
            if output.is_file() and not tools.is_stream(output):
                shutil.copymode(output, path)
    if diff or not to_file:
        sys.stdout.buffer.write(result.diff() if diff else result.after)
        sys.stdout.flush()
    print("\n".join(result.notes), file=sys.stderr)
    return 0
