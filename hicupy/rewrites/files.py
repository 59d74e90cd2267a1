"""From the paths after `--rules` to checked text that an object can carry."""

import os
import re
from functools import cache

from hicupy import tools
from hicupy.diagnostics import UsageError
from hicupy.frontend.lexer import LINE_MARKER, marker_file
from hicupy.rewrites.reading import rules_in
from hicupy.steering import RuleFile

_MOST_BYTES = 1 << 20


@cache
def load(paths: tuple[str, ...], compiler: tuple[str, ...]) -> tuple[RuleFile, ...]:
    """A file that is named twice counts once."""
    distinct = {os.path.realpath(path): path for path in paths}
    files = tuple(_preprocessed(path, compiler) for path in distinct.values())
    rules_in(files)
    return files


def _preprocessed(path: str, compiler: tuple[str, ...]) -> RuleFile:
    if not path:
        raise UsageError("'--rules' needs a file name")
    if not os.path.isfile(path):
        raise UsageError(f"{path}: {'is not a file' if os.path.exists(path) else 'no such rule file'}")
    if os.path.getsize(path) > _MOST_BYTES:
        raise UsageError(f"{path} is over {_MOST_BYTES >> 20} MiB, which is too large for a rule file")
    path = "./" * path.startswith(("-", "@")) + path
    text = tools.output([*compiler, "-E", "-w", "-x", "c", path])
    markers = filter(None, map(LINE_MARKER.match, re.findall(r"(?m)^#.*", text)))
    entered = (marker_file(marker[2]) for marker in markers if marker[3].split() == ["1"])
    return RuleFile(path, text, tuple(dict.fromkeys(filter(os.path.isfile, entered))))
