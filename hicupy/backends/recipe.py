"""What `hicupy-cc --verify` leaves in a program, from which `verify` and `tune` build it again."""

from __future__ import annotations

import json
import os
import zlib
from pathlib import Path
from typing import NamedTuple

from hicupy import tools
from hicupy.backends import elf, objects
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source

_SECTION = ".hicupy.recipe"
_VERSION = 1


class Recipe(NamedTuple):
    """The link is `driver`, the sources' objects, then `libraries`, which hold all else that it was given."""

    sources: list[Source]
    driver: list[str]
    libraries: list[str]


def embed(program: Path, recipe: Recipe, work: Path) -> None:
    sources = [objects.fields_of(source) for source in recipe.sources]
    fields = recipe._asdict() | {"version": _VERSION, "folder": os.getcwd(), "sources": sources}
    (work / _SECTION).write_bytes(zlib.compress(json.dumps(fields).encode(), 1))
    tools.output(["objcopy", "--add-section", f"{_SECTION}={work / _SECTION}", program.absolute()])


def is_program(path: str) -> bool:
    if not os.path.isfile(path) or path.endswith(".o"):
        return False
    with open(path, "rb") as file:
        return file.read(len(elf.ELF)) == elf.ELF


def read(program: Path) -> Recipe:
    again = "build it again with 'hicupy-cc --verify', as in: make clean && make CC='hicupy-cc --verify'"
    with elf.mapped(program) as data:
        if (section := elf.sections(data).get(_SECTION)) is None:
            raise UsageError(f"{program} does not hold its sources, or has no directive; {again}")
        try:
            fields = json.loads(zlib.decompress(data[section]))
        except zlib.error as error:
            raise UsageError(f"{program} is damaged; {again}") from error
    if fields["version"] != _VERSION:
        raise UsageError(f"{program} was built by a newer hicupy; {again}")
    # The link's other inputs are named from the folder that it ran in.
    there = ["env", "-C", fields["folder"]] * os.path.isdir(fields["folder"])
    return Recipe(
        list(map(objects.source_of, fields["sources"])), there + fields["driver"], fields["libraries"]
    )
