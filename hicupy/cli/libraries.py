"""Find the objects and libraries of a link command, as the linker will."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hicupy import tools
from hicupy.backends import objects
from hicupy.cli.gcc_arguments import Argument, CommandLine

_STATIC = ("-static", "-static-pie", "-Wl,-Bstatic", "-Wl,-static", "-Wl,-dn")
_DYNAMIC = ("-Wl,-Bdynamic", "-Wl,-dy")
_C_LIBRARY = ("m", "c", "dl", "rt", "pthread")


@cache
def _system_folders(driver: tuple[str, ...]) -> list[str]:
    """Where an installed library may be. The linker itself adds the last."""
    listed = re.findall(r"(?m)^libraries: =(.*)", tools.capture([*driver, "-print-search-dirs"]).stdout)
    return [*os.environ.get("LIBRARY_PATH", "").split(":"), *":".join(listed).split(":"), "/usr/local/lib"]


def _candidates(name: str, static: bool, line: CommandLine, driver: tuple[str, ...]) -> Iterator[Path]:
    files = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"][static:]
    yield from (Path(folder, file) for folder in line.values("-L") + line.values("-Wl,-L") for file in files)
    if name not in _C_LIBRARY:
        yield from (Path(folder, file) for folder in _system_folders(driver) if folder for file in files)


def marked_inputs(line: CommandLine, driver: tuple[str, ...]) -> dict[Argument, objects.Binary]:
    """Those that hold something compiled by hicupy."""
    inputs, static = {}, "-static" in line.words("link")
    for argument in line.arguments:
        word = "".join(argument.words)
        static = word in _STATIC or (static and word not in _DYNAMIC)
        bare = word.removeprefix("-Wl,")
        if argument.role == "link" and bare.startswith("-l"):
            paths = _candidates(bare[2:], static, line, driver)
        elif argument.role == "input" or (word.startswith("-Wl,") and word.endswith((".a", ".o"))):
            paths = iter([Path(bare)])
        else:
            continue
        if (path := next(filter(os.path.isfile, paths), None)) and (binary := objects.read(path)).marks:
            inputs[argument] = binary
    return inputs
